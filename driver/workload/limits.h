/* The most that this machine can do: loops that only multiply, or only copy. `tenon bench` and the
 * benchmarks time them. They are written in the loop IR, so that no schedule can weaken them. */
#ifndef TN_DRIVER_WORKLOAD_LIMITS_H
#define TN_DRIVER_WORKLOAD_LIMITS_H

#include "driver/compilation.h"

#include <tenon/runtime.h>

/* Equal tasks, one for each thread. It is made for the target of a compilation, which needs no
 * kernel, and lasts as long as that. */
typedef struct tn_limit {
    const char *name;
    tn_task *task;
    void *closure;
    double work; /* of all tasks: operations, or bytes counted once */
} tn_limit;

/* The target's widest multiply-add for factors of `type`, on registers alone. */
tn_limit tn_peak_limit(tn_compilation *compilation, tn_type type, int tasks);

typedef enum tn_copy_way {
    TN_COPY_LIBC,
    TN_COPY_CACHED,
    TN_COPY_STREAMED,
    TN_COPY_WAYS
} tn_copy_way;

tn_limit tn_copy_limit(tn_compilation *compilation, tn_copy_way way, char *to, const char *from,
                       int64_t bytes, int tasks);

#endif
