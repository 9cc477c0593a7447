#ifndef TN_DRIVER_CLOCK_H
#define TN_DRIVER_CLOCK_H

#include <time.h>

/* Seconds on a clock that only moves forwards. */
static inline double tn_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

#endif
