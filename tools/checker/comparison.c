#include "tools/checker/comparison.h"

#include "driver/files.h"
#include "driver/workload/timing.h"
#include "tools/checker/tolerance.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct comparison {
    tn_context *c;
    const char *subject, *inputs;
    const tn_workload *before;
    tn_workload expected, actual;
    tn_error_bounds *bounds; /* null until some element differs */
    tn_agreement *agreement;
} comparison;

static const char *fault_text(const comparison *m, const char *fault) {
    const char *settings = tn_settings_text(m->before);
    return tn_format(m->c, "%s: %s%s%s\n  on inputs of this kind: %s", m->subject, fault,
                     *settings ? "\n  with " : "", settings, m->inputs);
}

static _Noreturn void refuse(const comparison *m, const char *fault) {
    tn_fail(m->c, m->before->request.kernel->where, "%s", fault_text(m, fault));
}

static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
static struct sigaction usual_actions[TN_COUNT(crash_signals)];
static char last_words[4096]; /* not on the heap, which stray writes may have ruined */

static void report_crash(int number) {
    (void)number;
    tn_write_all(STDERR_FILENO, (tn_bytes){last_words, strlen(last_words)});
    _exit(EXIT_FAILURE);
}

/* The code under test may crash, as when an intrinsic confuses its strides. */
static void watch_for_crash(const comparison *m) {
    tn_place where = m->before->request.kernel->where;
    snprintf(last_words, sizeof last_words, "%s:%d:%d: error: %s\n", where.file, where.line,
             where.column, fault_text(m, "it crashed"));
    fflush(stdout);
    for (int i = 0; i < TN_COUNT(crash_signals); i++)
        sigaction(crash_signals[i], &(struct sigaction){.sa_handler = report_crash},
                  &usual_actions[i]);
}

static void stop_watching(void) {
    for (int i = 0; i < TN_COUNT(crash_signals); i++)
        sigaction(crash_signals[i], &usual_actions[i], NULL);
}

static int call_emulator(const comparison *m, const tn_emulator *emulator, const tn_workload *w,
                         bool prepares) {
    int result = tn_emulator_call(emulator, w, prepares);
    if (result == TN_EMULATOR_CRASHED)
        refuse(m, "it crashed");
    return result;
}

static int call(const comparison *m, const tn_examination *e, const tn_workload *w) {
    if (e->emulator)
        return call_emulator(m, e->emulator, w, false);
    watch_for_crash(m);
    int result = tn_module_call(e->module, w->arguments);
    stop_watching();
    return result;
}

static int prepare_and_run(tn_compilation *compilation, const comparison *m,
                           const tn_examination *e) {
    if (e->emulator)
        return call_emulator(m, e->emulator, &m->actual, true);
    watch_for_crash(m);
    tn_runner *runner = tn_runner_make(compilation, e->module, &m->actual);
    tn_runner_call(runner);
    stop_watching();
    return runner->result;
}

int tn_examine_sizes(const tn_examination *e, const tn_workload *w) {
    return call(&(comparison){w->c, e->subject, "zeros", .before = w}, e, w);
}

static void compare_element(comparison *m, int p, const tn_array *array, int64_t n) {
    const tn_array_shape *shape = &m->expected.operands[p].shape;
    tn_type type = array->type;
    tn_word wanted = tn_word_load(type, tn_operand_element(&m->expected.operands[p], n));
    char *address = tn_operand_element(&m->actual.operands[p], n);
    tn_word found = tn_word_load(type, address);
    tn_word_store(type, address, wanted); /* so that only stray writes remain */
    if (tn_distance(type, wanted, found) == 0)
        return;
    if (!m->bounds)
        m->bounds = tn_bound_errors(m->before);
    tn_ball right = tn_ball_of(m->bounds, array, n);
    if (tn_distance(type, right.value, found) > right.radius)
        refuse(m,
               tn_format(m->c, "%s[%s] is %s, but should be %s%s%s", array->name,
                         tn_indices_text(m->c, shape->extents, shape->rank, n),
                         tn_word_text(m->c, type, found), tn_word_text(m->c, type, wanted),
                         right.radius > 0 ? tn_format(m->c, " to within %.2g", right.radius) : "",
                         tn_sources_text(m->bounds, array, n)));
    ++*(isinf(right.radius) ? &m->agreement->undecided : &m->agreement->rounded);
}

static void compare_run(comparison *m, int result) {
    if (result)
        refuse(m, tn_result_text(result));
    TN_EACH (parameter, m->before->request.kernel->parameters) {
        const tn_operand *expected = &m->expected.operands[parameter_at];
        const tn_array *array = parameter.array;
        if (!array)
            continue;
        bool is_output = array->role == TN_ROLE_OUTPUT;
        for (int64_t n = 0; is_output && n < expected->shape.count; n++)
            compare_element(m, parameter_at, array, n);
        m->agreement->compared += is_output ? expected->shape.count : 0;
        const tn_operand *actual = &m->actual.operands[parameter_at];
        if (memcmp(expected->storage, actual->storage, expected->bytes) != 0)
            refuse(m, tn_format(m->c,
                                is_output ? "memory beside the elements of '%s' was written"
                                          : "the input '%s' was written",
                                array->name));
    }
}

bool tn_examine(tn_compilation *compilation, tn_examination *e, tn_workload *before, int run) {
    tn_context *c = &compilation->context;
    tn_input_kind kind = (tn_input_kind)(run % TN_INPUT_KIND_COUNT);
    if (e->is_too_slow[kind] && kind != TN_INPUTS_COARSE)
        return false;
    tn_workload_fill(before, kind, run / TN_INPUT_KIND_COUNT, &e->random);
    comparison m = {c,
                    e->subject,
                    tn_input_kind_text(kind),
                    before,
                    tn_workload_copy(before),
                    tn_workload_copy(before),
                    .agreement = &e->agreement};
    tn_interpreter *in = tn_interpreter_new(c, before->request.kernel);
    tn_interpreter_take(in, m.expected.interpreter_arguments);
    in->most_points = (uint64_t)fmin(e->most_points, 0x1p63);
    tn_result result = tn_interpreter_run(in);
    e->is_too_slow[kind] = in->point > in->most_points;
    if (e->is_too_slow[kind])
        return false;
    if (result)
        refuse(&m, tn_format(c, "the interpreter found that %s", tn_result_text((int)result)));
    compare_run(&m, call(&m, e, &m.actual));
    if (!before->signature.prepared_count)
        return true;
    m.subject = tn_format(c, "%s, once prepared", e->subject);
    tn_workload_restore(&m.actual, before);
    compare_run(&m, prepare_and_run(compilation, &m, e));
    return true;
}
