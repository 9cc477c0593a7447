#include "driver/result.h"

#define RESULT(name, text) [name] = {#name, text}

static const struct {
    const char *name, *text;
} results[TN_RESULT_COUNT] = {
    RESULT(TN_OK, "no error"),
    RESULT(TN_ERROR_SIZE, "an extent is negative, or an extent, bound or index overflows"),
    RESULT(TN_ERROR_BOUNDS, "these sizes or scalars would go out of bounds"),
    RESULT(TN_ERROR_OVERLAP, "an output overlaps itself or another argument"),
    RESULT(TN_ERROR_ALIGNMENT, "a pointer breaks its align() promise"),
    RESULT(TN_ERROR_MEMORY, "there is not enough memory for temporaries"),
    RESULT(TN_ERROR_CPU, "the code was built for a newer CPU"),
    RESULT(TN_ERROR_ARGUMENT, "an argument does not match its declaration"),
};

const char *tn_result_name(tn_result result) {
    return results[result].name;
}

const char *tn_result_text(int result) {
    return result >= 0 && result < TN_RESULT_COUNT ? results[result].text : "an unknown result";
}
