#include "driver/workload/timing.h"

#include "driver/workload/inputs.h"
#include "ir/kernel_reads.h"

#include <math.h>
#include <string.h>

enum { MOST_CALLS_PER_RESET = 32 };

static const double batch_seconds = 1e-3, least_seconds = 1e-5;

static double time_calls(const tn_stopwatch *watch) {
    double start = tn_now();
    for (int64_t i = 0; i < watch->repeats; i++)
        watch->job(watch->data);
    return tn_now() - start;
}

/* Each reset is followed by just enough calls to hide the cost of reading the clock. */
static double time_with_resets(tn_stopwatch *watch) {
    double end = tn_now() + batch_seconds, seconds = 0, calls = 0;
    do {
        watch->reset(watch->data);
        double taken = time_calls(watch);
        seconds += taken;
        calls += (double)watch->repeats;
        if (taken < least_seconds && watch->repeats < MOST_CALLS_PER_RESET)
            watch->repeats *= 2;
    } while (tn_now() < end);
    return seconds / calls;
}

double tn_time_batch(tn_stopwatch *watch) {
    watch->repeats += !watch->repeats;
    if (watch->reset)
        return time_with_resets(watch);
    for (;; watch->repeats *= 4) {
        double seconds = time_calls(watch);
        if (seconds > batch_seconds / 2)
            return seconds / (double)watch->repeats;
    }
}

double tn_time_best(tn_stopwatch watch, double seconds) {
    double end = tn_now() + seconds, best = tn_time_batch(&watch);
    do
        best = fmin(best, tn_time_batch(&watch));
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
    tn_runner *runner =
        TN_MAKE(c, tn_runner, module, .workload = w, .arguments = arguments_where(c, w, false));
    if (w->signature.prepared_count) {
        *tn_hold(compilation, release_state) = runner;
        runner->result = tn_module_prepare(module, &runner->state, arguments_where(c, w, true));
    }
    return runner;
}

void tn_runner_call(tn_runner *runner) {
    if (runner->state)
        runner->result = tn_module_run(runner->module, runner->state, runner->arguments);
    else if (!runner->module->signature.prepared_count)
        runner->result = tn_module_call(runner->module, runner->arguments);
}

static void call_runner(void *data) {
    tn_runner_call(data);
}

static void reset_outputs(void *data) {
    const tn_workload *w = ((const tn_runner *)data)->workload;
    for (int p = 0; p < w->signature.parameter_count; p++)
        if (w->first_content[p])
            memcpy(w->operands[p].storage, w->first_content[p], w->operands[p].bytes);
}

tn_stopwatch tn_runner_stopwatch(tn_runner *runner) {
    tn_stopwatch watch = {call_runner, .data = runner};
    for (int p = 0; p < runner->workload->signature.parameter_count; p++)
        if (runner->workload->first_content[p])
            watch.reset = reset_outputs;
    return watch;
}

void tn_workload_prepare_timing(tn_workload *w) {
    tn_workload_choose_strides(w, 0);
    tn_workload_allocate(w);
    tn_workload_fill(w, TN_INPUTS_COARSE, 0, &(tn_random){0});
    const tn_old_values *old = tn_find_old_values(w->c, w->request.kernel);
    w->first_content = TN_NEW(w->c, const char *, w->signature.parameter_count);
    TN_EACH (parameter, w->request.kernel->parameters)
        if (parameter.array && old[parameter.array->id].may_be_read)
            w->first_content[parameter_at] = tn_duplicate(w->c, w->operands[parameter_at].storage,
                                                          w->operands[parameter_at].bytes);
}
