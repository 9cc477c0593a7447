/* One call of `int probeN(a, b, out, n)` in the runner's file. The buffers follow it, padded. */
#ifndef TESTS_CODEGEN_RECORD_H
#define TESTS_CODEGEN_RECORD_H

#include <stdint.h>

enum { RECORD_BUFFERS = 3, RECORD_NOT_RUN = -1 };

typedef struct record {
    int64_t probe, n;
    int64_t guards_start; /* rather than the end of each buffer */
    uint64_t bytes[RECORD_BUFFERS];
    int64_t result;
} record;

static inline uint64_t record_padded(uint64_t bytes) {
    return (bytes + 7) / 8 * 8;
}

#endif
