#include "frontend/command/comparison.h"

#include "frontend/command/command.h"
#include "frontend/command/tolerance.h"
#include "frontend/tuner/timing.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct comparison {
    tn_context *c;
    const char *subject;
    tn_workload *before, expected, actual;
    tn_estimate **estimates; /* null until some element differs */
    tn_agreement *agreement;
} comparison;

static _Noreturn void refuse(const comparison *m, const char *fault) {
    const char *settings = tn_settings_text(m->before);
    tn_fail(m->c, m->before->request.kernel->where, "%s: %s%s%s", m->subject, fault,
            *settings ? "\n  with " : "", settings);
}

static const char *value_text(tn_context *c, tn_type type, tn_word value) {
    if (tn_type_is_float(type))
        return tn_format(c, "%.*g", type == TN_F64 ? 17 : 9, tn_word_to_real(type, value));
    return tn_type_is_signed(type) ? tn_format(c, "%" PRId64, (int64_t)value)
                                   : tn_format(c, "%" PRIu64, value);
}

static const char *indices_text(tn_context *c, const tn_shape *shape, int64_t n) {
    const char *text = "";
    for (int d = shape->rank - 1; d >= 0; n /= shape->extents[d--])
        text = tn_format(c, "%" PRId64 "%s%s", n % shape->extents[d], *text ? ", " : "", text);
    return text;
}

static void compare_element(comparison *m, int p, const tn_array *array, int64_t n) {
    const tn_shape *shape = &m->expected.operands[p].shape;
    tn_type type = array->type;
    tn_word wanted = tn_word_load(type, tn_operand_element(&m->expected.operands[p], n));
    char *address = tn_operand_element(&m->actual.operands[p], n);
    tn_word found = tn_word_load(type, address);
    tn_word_store(type, address, wanted); /* so that only stray writes remain */
    double distance = tn_distance(type, wanted, found);
    if (distance == 0)
        return;
    if (!m->estimates)
        m->estimates = tn_estimate_stages(m->before);
    double radius = m->estimates[array->id][tn_shape_nth_offset(shape, n) - shape->start].radius;
    if (distance > radius)
        refuse(m, tn_format(m->c, "%s[%s] is %s, but should be %s%s", array->name,
                            indices_text(m->c, shape, n), value_text(m->c, type, found),
                            value_text(m->c, type, wanted),
                            radius > 0 ? tn_format(m->c, " to within %.2g", radius) : ""));
    ++*(isinf(radius) ? &m->agreement->undecided : &m->agreement->rounded);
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
        if (memcmp(expected->storage, m->actual.operands[parameter_at].storage, expected->bytes) !=
            0)
            refuse(m, tn_format(m->c,
                                is_output ? "memory beside the elements of '%s' was written"
                                          : "the input '%s' was written",
                                array->name));
    }
}

void tn_compare(tn_compilation *compilation, const tn_module *module, tn_workload *before,
                tn_flavour flavour, const char *subject, tn_agreement *agreement) {
    tn_context *c = &compilation->context;
    tn_workload_fill(before, flavour, &(tn_random){.seed = (uint64_t)agreement->compared});
    comparison m = {c,
                    subject,
                    before,
                    tn_workload_copy(before),
                    tn_workload_copy(before),
                    .agreement = agreement};
    tn_result result = tn_interpret(c, before->request.kernel, m.expected.interpreter_arguments);
    if (result)
        refuse(&m, tn_format(c, "the interpreter found that %s", tn_result_text((int)result)));
    compare_run(&m, tn_module_call(module, m.actual.arguments));
    if (!before->signature.prepared_count)
        return;
    m.subject = tn_format(c, "%s, once prepared", subject);
    tn_workload_restore(&m.actual, before);
    tn_runner *runner = tn_runner_make(compilation, module, &m.actual);
    tn_runner_call(runner);
    compare_run(&m, runner->result);
}
