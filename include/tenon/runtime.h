/* Threads and scratch memory for compiled kernels. This is all of the tenon-runtime library. */
#ifndef TENON_RUNTIME_H
#define TENON_RUNTIME_H

#include <tenon/base.h>

/* How many threads a kernel that is called from this thread may use. */
TN_API int tn_thread_count(void);

/* Sets that number for the whole process. With 0 it is the pool's again, or else OpenMP's within
 * the CPU quota. */
TN_API void tn_set_thread_count(int count);

/* An application's own threads. `run` calls `work(job, i)` once for each 0 <= i < count, on any
 * threads and in any order, and returns when all have returned. No call waits for another, and
 * count is at most `threads`. Kernels that run at the same time call `run` at the same time. */
typedef struct tn_thread_pool {
    void (*run)(void *data, void (*work)(void *job, int i), void *job, int count);
    void *data;
    int threads;
} tn_thread_pool;

/* Makes kernels use `pool` in place of OpenMP, or OpenMP again if it is null. The pool is not
 * copied: it must last until it has been replaced and the kernels that use it have returned. */
TN_API void tn_set_thread_pool(const tn_thread_pool *pool);

/* Gives back to the system the scratch memory that is kept for later calls. */
TN_API void tn_scratch_trim(void);

/* The rest is what compiled kernels call. */

typedef void tn_task(void *closure, int64_t begin, int64_t end, int64_t worker);

/* Covers begin <= i < end with calls of `task` on ranges that are not empty, in the caller's
 * floating-point modes. Calls that run at the same time have different `worker`s below `workers`.
 * `most_threads` is the limit for all of the kernel's loops, at least `workers`; or 0 for none. */
TN_API void tn_parallel_for(tn_task *task, void *closure, int64_t begin, int64_t end,
                            int64_t workers, int most_threads);

/* Memory that is aligned to 64 bytes, or null if there is none. */
TN_API void *tn_scratch_acquire(size_t bytes);
/* Takes back such memory, from any thread. Null is ignored. */
TN_API void tn_scratch_release(void *memory);

#endif
