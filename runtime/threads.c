/* Parallel loops, on OpenMP or on the application's pool. */
#include "runtime/system.h"

#include <fenv.h>
#include <limits.h>
#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <tenon/runtime.h>
#include <time.h>

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
/* ThreadSanitizer cannot see the barriers inside libgomp, so it is told of them. */
#define ANNOUNCE(event) __tsan_release(event)
#define OBSERVE(event) __tsan_acquire(event)
#else
#define ANNOUNCE(event) (void)(event)
#define OBSERVE(event) (void)(event)
#endif

/* Handing a piece to another thread costs some cache misses, so shorter ones are not worth it. */
enum { MOST_PIECES = 8, LEAST_PIECE_NANOSECONDS = 4000 };

typedef struct range {
    int64_t begin, end;
} range;

/* A loop is cut into one even share for each worker, and on OpenMP each share into pieces. */
typedef struct loop {
    tn_task *task;
    void *closure;
    range whole;
    int shares;
    femode_t modes;      /* the caller's */
    atomic_int *claimed; /* for each share, how many of the pieces after the first */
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

__attribute__((constructor)) static void set_up(void) {
    tn_openmp_pin();
    is_forked = tn_openmp_may_be_inherited();
    pthread_atfork(NULL, NULL, forget_threads);
}

static int processors, quota_cpus;

static void read_quota(void) {
    const char *chosen = getenv("OMP_NUM_THREADS");
    processors = omp_get_num_procs();
    quota_cpus = chosen && *chosen ? INT_MAX : tn_cgroup_cpus();
}

/* OpenMP's default is a thread for each processor, of which a quota may let only a few run. A
 * lower number was the program's own choice. */
static int openmp_threads(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_quota);
    int threads = omp_get_max_threads();
    return threads >= processors && threads > quota_cpus ? quota_cpus : threads;
}

/* A kernel that is called from inside a parallel loop runs on one thread. */
static int threads_of(const tn_thread_pool *pool) {
    if (is_in_pool || (!pool && (is_forked || omp_in_parallel())))
        return 1;
    int chosen = chosen_count;
    if (!pool)
        return chosen > 0 ? chosen : openmp_threads();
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

/* Part `index` of `parts` even ones: 10 iterations in 4 parts are 2, 2, 3 and 3. The longer parts
 * come last, since the very last iteration is often a short one. */
static range part_of(range whole, int parts, int index) {
    int64_t count = whole.end - whole.begin, size = count / parts, plain = parts - count % parts;
    int64_t begin = whole.begin + index * size + (index > plain ? index - plain : 0);
    return (range){begin, begin + size + (index >= plain)};
}

static void run_range(const loop *l, range r, int worker) {
    l->task(l->closure, r.begin, r.end, worker);
}

/* Gives the thread the caller's rounding and flush modes, and returns those that it had. */
static femode_t adopt_modes(const loop *l) {
    femode_t own;
    fegetmode(&own);
    fesetmode(&l->modes);
    return own;
}

static void run_in_pool(void *job, int share) {
    const loop *l = job;
    bool was_in_pool = is_in_pool;
    is_in_pool = true;
    femode_t own = adopt_modes(l);
    run_range(l, part_of(l->whole, l->shares, share), share);
    fesetmode(&own);
    is_in_pool = was_in_pool;
}

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static int count_pieces(range share) {
    return share.end - share.begin < MOST_PIECES ? (int)(share.end - share.begin) : MOST_PIECES;
}

/* Claims up to `wanted` pieces of the share and runs them; false if none was left. */
static bool run_pieces(const loop *l, int index, int wanted, int worker) {
    range share = part_of(l->whole, l->shares, index);
    int pieces = count_pieces(share);
    if (pieces == 1)
        return false;
    int first = 1 + atomic_fetch_add_explicit(&l->claimed[index], wanted, memory_order_relaxed);
    if (first >= pieces)
        return false;
    int last = (first + wanted < pieces ? first + wanted : pieces) - 1;
    run_range(l, (range){part_of(share, pieces, first).begin, part_of(share, pieces, last).end},
              worker);
    return true;
}

/* Runs the first piece of the share, which nobody else takes, and from its time judges whether
 * the loop is worth balancing. If not, the rest runs in one go. */
static bool start_share(const loop *l, int index, int worker) {
    range share = part_of(l->whole, l->shares, index);
    int64_t start = nanoseconds();
    run_range(l, part_of(share, count_pieces(share), 0), worker);
    if (nanoseconds() - start >= LEAST_PIECE_NANOSECONDS)
        return true;
    run_pieces(l, index, MOST_PIECES, worker);
    return false;
}

/* A thread keeps to its own share, which its cache may hold from the loop before, and then helps
 * with the others. OpenMP may give fewer threads than there are shares; then some own several. */
static void work_in_team(const loop *l, int worker, int threads) {
    femode_t own = adopt_modes(l);
    bool balances = false;
    for (int share = worker; share < l->shares; share += threads)
        balances |= start_share(l, share, worker);
    for (int i = 0; balances && i < l->shares; i++)
        while (run_pieces(l, (worker + i) % l->shares, 1, worker))
            continue;
    fesetmode(&own);
}

/* The whole team comes even if some have no share: libgomp would end the threads left out, and
 * make them again for the next loop. */
__attribute__((no_sanitize("thread"))) static void run_on_openmp(loop *l, int team) {
    atomic_int claimed[l->shares];
    for (int share = 0; share < l->shares; share++)
        atomic_init(&claimed[share], 0);
    l->claimed = claimed;
    ANNOUNCE(&l->task);
#pragma omp parallel num_threads(team)
    {
        OBSERVE(&l->task);
        if (omp_get_thread_num() < l->shares)
            work_in_team(l, omp_get_thread_num(), omp_get_num_threads());
        ANNOUNCE(&l->shares);
    }
    OBSERVE(&l->shares);
}

void tn_parallel_for(tn_task *task, void *closure, int64_t begin, int64_t end, int64_t workers,
                     int most_threads) {
    if (begin >= end)
        return;
    const tn_thread_pool *pool = own_pool;
    int64_t useful = workers < end - begin ? workers : end - begin;
    int team = useful > 1 ? threads_of(pool) : 1;
    if (most_threads >= workers && most_threads < team)
        team = most_threads;
    if (team > 1 && !pool)
        team = tn_team_reserve(team);
    if (team <= 1) {
        task(closure, begin, end, 0);
        return;
    }
    loop l = {task, closure, {begin, end}, .shares = useful < team ? (int)useful : team};
    fegetmode(&l.modes);
    if (pool)
        pool->run(pool->data, run_in_pool, &l, l.shares);
    else
        run_on_openmp(&l, team);
}
