/* Stands for many threads on a small machine: runs the parts of each parallel loop in turn. */
#include "clock.h"

#include <tenon/runtime.h>

#include <math.h>
#include <stddef.h>

static double overlap;

static void run_in_turn(void *data, void (*work)(void *job, int i), void *job, int count) {
    (void)data;
    double start = bench_now(), last = start, slowest = 0;
    for (int i = 0; i < count; i++) {
        work(job, i);
        double now = bench_now();
        slowest = fmax(slowest, now - last);
        last = now;
    }
    overlap += last - start - slowest;
}

TN_API void bench_install_pool(int threads) {
    static tn_thread_pool pool;
    pool = (tn_thread_pool){run_in_turn, NULL, threads};
    tn_set_thread_pool(&pool);
}

/* The seconds that real threads would have saved since the last call. */
TN_API double bench_take_overlap(void) {
    double seconds = overlap;
    overlap = 0;
    return seconds;
}
