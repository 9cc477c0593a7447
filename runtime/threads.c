/* Parallel loops, on OpenMP or on the application's pool. */
#include <tenon/runtime.h>

#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
/* ThreadSanitizer cannot see the barriers inside libgomp, so it is told of them. */
#define ANNOUNCE(event) __tsan_release(event)
#define OBSERVE(event) __tsan_acquire(event)
#else
#define ANNOUNCE(event) (void)(event)
#define OBSERVE(event) (void)(event)
#endif

typedef struct loop {
    tn_task *task;
    void *closure;
    int64_t begin, count;
    int parts;
} loop;

static _Atomic(const tn_thread_pool *) own_pool;
static atomic_int chosen_count;
static atomic_bool is_forked;
static _Thread_local bool is_in_pool;

/* A forked child has none of its parent's threads, and libgomp would wait for them for ever. */
static void forget_threads(void) {
    is_forked = true;
    own_pool = NULL;
}

__attribute__((constructor)) static void watch_for_forks(void) {
    pthread_atfork(NULL, NULL, forget_threads);
}

static int threads_of(const tn_thread_pool *pool) {
    if (is_in_pool || (!pool && (is_forked || omp_in_parallel())))
        return 1;
    int chosen = chosen_count;
    if (!pool)
        return chosen > 0 ? chosen : omp_get_max_threads();
    if (chosen > 0 && chosen < pool->threads)
        return chosen;
    return pool->threads > 1 ? pool->threads : 1;
}

int tn_thread_count(void) {
    return threads_of(own_pool);
}

void tn_set_thread_count(int count) {
    chosen_count = count;
}

void tn_set_thread_pool(const tn_thread_pool *pool) {
    own_pool = pool;
}

/* The last parts take what is left over, since the very last iteration is often a short one. */
static void run_part(const loop *whole, int part) {
    int64_t share = whole->count / whole->parts, plain = whole->parts - whole->count % whole->parts;
    int64_t begin = whole->begin + part * share + (part > plain ? part - plain : 0);
    whole->task(whole->closure, begin, begin + share + (part >= plain), part);
}

static void run_in_pool(void *job, int part) {
    bool was_in_pool = is_in_pool;
    is_in_pool = true;
    run_part(job, part);
    is_in_pool = was_in_pool;
}

/* OpenMP may give fewer threads than are asked for; then some take several parts. */
__attribute__((no_sanitize("thread"))) static void run_on_openmp(loop *whole) {
    ANNOUNCE(&whole->task);
#pragma omp parallel num_threads(whole->parts)
    {
        OBSERVE(&whole->task);
        for (int part = omp_get_thread_num(); part < whole->parts; part += omp_get_num_threads())
            run_part(whole, part);
        ANNOUNCE(&whole->parts);
    }
    OBSERVE(&whole->parts);
}

void tn_parallel_for(tn_task *task, void *closure, int64_t begin, int64_t end, int64_t workers) {
    if (begin >= end)
        return;
    const tn_thread_pool *pool = own_pool;
    int64_t useful = workers < end - begin ? workers : end - begin;
    int threads = useful > 1 ? threads_of(pool) : 1;
    loop whole = {task, closure, begin, end - begin, useful < threads ? (int)useful : threads};
    if (whole.parts <= 1)
        task(closure, begin, end, 0);
    else if (pool)
        pool->run(pool->data, run_in_pool, &whole, whole.parts);
    else
        run_on_openmp(&whole);
}
