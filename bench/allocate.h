/* Memory that starts on a cache line. Each function ends the program if there is none. */
#ifndef BENCH_ALLOCATE_H
#define BENCH_ALLOCATE_H

#include <err.h>
#include <stdlib.h>
#include <string.h>

static inline void *bench_allocate(size_t bytes) {
    void *memory = aligned_alloc(64, (bytes / 64 + 1) * 64);
    if (!memory)
        err(1, "%zu bytes", bytes);
    return memory;
}

static inline void *bench_allocate_zeroed(size_t bytes) {
    return memset(bench_allocate(bytes), 0, bytes);
}

#endif
