/* libFuzzer target: any bytes are refused, or give an array that survives writing and reading. */
#include "tools/command/npy.h"

#include <stdlib.h>
#include <string.h>

typedef struct input {
    tn_context context;
    const char *bytes;
    size_t size;
    bool was_accepted;
} input;

static void read_write_and_read(void *data) {
    input *in = data;
    tn_npy first = tn_npy_decode(&in->context, "fuzz.npy", in->bytes, in->size);
    in->was_accepted = true;
    size_t size;
    const char *written = tn_npy_encode(&in->context, &first, &size);
    tn_npy second = tn_npy_decode(&in->context, "again.npy", written, size);
    if ((first.type == TN_BF16 ? TN_U16 : first.type) != second.type || first.rank != second.rank ||
        memcmp(first.shape, second.shape, sizeof first.shape) != 0 ||
        memcmp(first.data, second.data, (size_t)(first.count * tn_type_size(first.type))) != 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    input in = {.bytes = (const char *)bytes, .size = size};
    if (!tn_try(&in.context, read_write_and_read, &in) && in.was_accepted)
        abort();
    tn_context_release(&in.context);
    return 0;
}
