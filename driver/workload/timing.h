/* Calling and timing compiled kernels. */
#ifndef TN_DRIVER_WORKLOAD_TIMING_H
#define TN_DRIVER_WORKLOAD_TIMING_H

#include "driver/clock.h"
#include "driver/workload/workload.h"

/* Something to time, and what is known of it so far. */
typedef struct tn_stopwatch {
    void (*job)(void *data);
    void *data;
    int64_t repeats;           /* how many calls fill one batch; 0 at first */
    void (*reset)(void *data); /* undoes what calls have changed, and is not timed; may be null */
} tn_stopwatch;

/* The seconds that one call takes, over one batch of about a millisecond or one call. */
double tn_time_batch(tn_stopwatch *watch);

/* The least of that over `seconds`, and over at least two batches. */
double tn_time_best(tn_stopwatch watch, double seconds);

/* A module bound to its arguments. With const inputs, it calls NAME_run on a prepared state. */
typedef struct tn_runner {
    const tn_module *module;
    void *state;
    const tn_workload *workload;
    void **arguments;
    int result; /* of the latest call, or of preparing */
} tn_runner;

/* The state lasts as long as the compilation; the module and `w` must last until it ends. */
tn_runner *tn_runner_make(tn_compilation *compilation, const tn_module *module,
                          const tn_workload *w);

void tn_runner_call(tn_runner *runner);

/* Times its calls. Outputs that the kernel reads get their first content back every few calls, so
 * that they do not drift to subnormals, or change how long a range is. */
tn_stopwatch tn_runner_stopwatch(tn_runner *runner);

/* Allocates and fills a workload whose extents are known. */
void tn_workload_prepare_timing(tn_workload *w);

#endif
