#include "driver/tuner/timing.h"

#include "driver/tuner/inputs.h"

#include <math.h>
#include <time.h>

static const double batch_seconds = 1e-3;

double tn_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double tn_time_batch(tn_stopwatch *watch) {
    for (watch->repeats += !watch->repeats;; watch->repeats *= 4) {
        double start = tn_now();
        for (int64_t i = 0; i < watch->repeats; i++)
            watch->job(watch->data);
        double seconds = tn_now() - start;
        if (seconds > batch_seconds / 2)
            return seconds / (double)watch->repeats;
    }
}

double tn_time_best(tn_stopwatch *watch, double seconds) {
    double end = tn_now() + seconds, best = tn_time_batch(watch);
    do
        best = fmin(best, tn_time_batch(watch));
    while (tn_now() < end);
    return best;
}

static void release_state(void *data) {
    const tn_runner *runner = data;
    tn_module_release(runner->module, runner->state);
}

static void **arguments_where(tn_context *c, const tn_workload *w, bool is_prepared) {
    void **arguments = TN_NEW(c, void *, w->signature.slots.count), **next = arguments;
    TN_EACH (slot, w->signature.slots)
        if (slot.argument.is_prepared == is_prepared)
            *next++ = w->arguments[slot_at];
    return arguments;
}

tn_runner *tn_runner_make(tn_compilation *compilation, const tn_module *module,
                          const tn_workload *w) {
    tn_context *c = &compilation->context;
    tn_runner *runner = TN_MAKE(c, tn_runner, module, .arguments = arguments_where(c, w, false));
    if (w->signature.prepared_count) {
        *tn_hold(compilation, release_state) = runner;
        runner->result = tn_module_prepare(module, &runner->state, arguments_where(c, w, true));
    }
    return runner;
}

void tn_runner_call(void *data) {
    tn_runner *runner = data;
    if (runner->state)
        runner->result = tn_module_run(runner->module, runner->state, runner->arguments);
    else if (!runner->module->signature.prepared_count)
        runner->result = tn_module_call(runner->module, runner->arguments);
}

void tn_workload_prepare_timing(tn_workload *w) {
    tn_workload_choose_strides(w, 0);
    tn_workload_allocate(w);
    tn_workload_fill(w, TN_INPUTS_COARSE, 0, &(tn_random){0});
}
