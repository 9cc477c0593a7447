/* The names and meanings of a compiled kernel's results. */
#include "driver/build.h"

#define RESULT(name, text) [name] = {#name, text}

static const struct {
    const char *name, *text;
} results[] = {
    RESULT(TN_OK, "no error"),
    RESULT(TN_ERROR_SIZE, "an extent is negative, or an extent, bound or index overflows"),
    RESULT(TN_ERROR_BOUNDS, "these sizes or scalars would go out of bounds"),
    RESULT(TN_ERROR_OVERLAP, "an output overlaps itself or another argument"),
    RESULT(TN_ERROR_ALIGNMENT, "a pointer breaks its align() promise"),
    RESULT(TN_ERROR_MEMORY, "there is not enough memory for temporaries"),
    RESULT(TN_ERROR_CPU, "the code was built for a newer CPU"),
    RESULT(TN_ERROR_ARGUMENT, "an argument does not match its declaration"),
};

const char *tn_result_text(int result) {
    return result >= 0 && result < TN_COUNT(results) ? results[result].text : "an unknown result";
}

/* The guard is that of tenon/base.h, so that any number of these headers go with it. */
void tn_append_results(tn_context *c, tn_text *text) {
    tn_append(c, text,
              "/* What the functions return. On an error they have touched no output. */\n"
              "#ifndef TN_RESULT_DEFINED\n#define TN_RESULT_DEFINED\ntypedef enum tn_result {\n");
    for (int result = 0; result < TN_COUNT(results); result++)
        tn_append(c, text, "    %-24s /* %s */\n",
                  tn_format(c, "%s = %d%s", results[result].name, result,
                            result + 1 < TN_COUNT(results) ? "," : ""),
                  results[result].text);
    tn_append(c, text, "} tn_result;\n#endif\n");
}
