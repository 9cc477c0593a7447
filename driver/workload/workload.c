#include "driver/workload/workload.h"

#include "ir/interpreter/arithmetic.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MARGIN_BYTES = 64 };

static tn_word word_of_setting(tn_context *c, const tn_argument *argument, const char *text) {
    tn_type type = argument->type;
    tn_word word;
    char *end;
    errno = 0;
    bool fits;
    if (tn_type_is_float(type)) {
        double real = type == TN_F32 ? strtof(text, &end) : strtod(text, &end);
        word = tn_word_from_real(type, real);
        fits = !isinf(tn_word_to_real(type, word)) || (isinf(real) && !errno);
    } else {
        word =
            tn_type_is_signed(type) ? (tn_word)strtoll(text, &end, 10) : strtoull(text, &end, 10);
        fits = !errno && tn_word_cast(type, TN_U64, word) == word &&
               (tn_type_is_signed(type) || *text != '-');
    }
    if (!fits || end == text || *end || isspace((unsigned char)*text))
        tn_fail(c, TN_NOWHERE, "'%s' takes a value of type %s, not '%s'", argument->name,
                tn_type_name(type), text);
    return word;
}

static _Noreturn void refuse_setting(const tn_workload *w, const char *name) {
    if (tn_fixed_size(&w->request, name))
        tn_fail(w->c, TN_NOWHERE, "'%s' is given a value, but it is already fixed", name);
    tn_names names = {0};
    TN_EACH (slot, w->signature.slots)
        if (strcmp(slot.argument.name, name) != 0)
            TN_PUSH(w->c, names, slot.argument.name);
    tn_fail(w->c, TN_NOWHERE, "kernel '%s' has no scalar or size named '%s'%s", w->signature.name,
            name, tn_suggest(w->c, name, names.items, names.count));
}

static void apply_setting(tn_workload *w, tn_setting setting) {
    TN_EACH (slot, w->signature.slots) {
        bool is_size = slot.argument.kind == TN_ARGUMENT_SIZE;
        if ((!is_size && slot.argument.kind != TN_ARGUMENT_SCALAR) ||
            strcmp(slot.argument.name, setting.name) != 0)
            continue;
        int id = slot_at - w->signature.parameter_count;
        if (is_size ? w->is_known[id] : w->scalars[slot_at] != NULL)
            tn_fail(w->c, TN_NOWHERE, "'%s' is given twice", setting.name);
        tn_word word = word_of_setting(w->c, &slot.argument, setting.value);
        if (is_size) {
            w->values[id] = (int64_t)word;
            w->is_known[id] = true;
        } else {
            w->scalars[slot_at] = setting.value;
        }
        return;
    }
    refuse_setting(w, setting.name);
}

tn_workload tn_workload_begin(tn_context *c, const tn_request *request, tn_settings settings) {
    tn_workload w = {c, *request, .signature = tn_signature_make(c, request)};
    w.values = TN_NEW(c, int64_t, w.signature.formulas.terms.count);
    w.is_known = TN_NEW(c, bool, w.signature.formulas.terms.count);
    w.scalars = TN_NEW(c, const char *, w.signature.parameter_count);
    TN_EACH (setting, settings)
        apply_setting(&w, setting);
    return w;
}

void tn_workload_require_extents(const tn_workload *w) {
    TN_EACH (slot, w->signature.slots)
        if (slot.is_in_extent && !w->is_known[slot_at - w->signature.parameter_count])
            tn_fail(w->c, w->request.kernel->where,
                    "the size '%s' has no value\n"
                    "  hint: pass %s=N to give it at run time, or -D %s=N to fix it",
                    slot.argument.name, slot.argument.name, slot.argument.name);
}

bool tn_workload_measure(tn_workload *w) {
    const tn_kernel *kernel = w->request.kernel;
    w->measured = tn_interpreter_new(w->c, kernel);
    int open = 0;
    TN_EACH (size, kernel->sizes) {
        const tn_define *fixed = tn_fixed_size(&w->request, size->name);
        w->measured->values[size->id] = fixed ? fixed->value : w->values[open++];
    }
    TN_EACH (parameter, kernel->parameters)
        if (w->scalars[parameter_at])
            w->measured->values[parameter.scalar->id] = (int64_t)word_of_setting(
                w->c, &w->signature.slots.items[parameter_at].argument, w->scalars[parameter_at]);
    tn_find_extents(w->measured); /* it is for the kernel to refuse those of its reductions */
    return tn_find_shapes(w->measured);
}

bool tn_workload_passes(const tn_workload *w, const tn_term *when) {
    if (!when)
        return true;
    tn_formula_builder b = tn_formulas_begin(w->c, &w->request);
    int test = tn_formula_of(&b, when)->id;
    int64_t *values = TN_NEW(w->c, int64_t, b.formulas.terms.count);
    memcpy(values, w->values, (size_t)b.formulas.size_count * sizeof *values);
    tn_formulas_evaluate(&b.formulas, values);
    return values[test] != 0;
}

int tn_workload_schedule(const tn_workload *w, tn_schedules schedules) {
    TN_EACH (schedule, schedules)
        if (tn_workload_passes(w, schedule.when))
            return schedule_at;
    return -1;
}

static void allocate_operand(tn_workload *w, tn_operand *operand, const tn_slot *slot) {
    size_t width = (size_t)slot->element_bytes;
    size_t alignment = slot->alignment > MARGIN_BYTES ? (size_t)slot->alignment : MARGIN_BYTES;
    size_t margin = MARGIN_BYTES + w->extra_margin;
    size_t before = margin + (size_t)-operand->shape.start * width;
    operand->bytes = before + (size_t)operand->shape.end * width + margin;
    if (operand->bytes / (size_t)sysconf(_SC_PAGESIZE) > (size_t)sysconf(_SC_PHYS_PAGES) / 2)
        tn_fail(w->c, TN_NOWHERE, "'%s' needs %zu bytes, which is too much for this machine",
                slot->argument.name, operand->bytes);
    char *origin = (char *)tn_allocate(w->c, operand->bytes + alignment) + before;
    operand->origin = origin + -(uintptr_t)origin % alignment;
    operand->storage = operand->origin - before;
}

static void allocate_operands(tn_workload *w) {
    const tn_kernel *kernel = w->request.kernel;
    int count = kernel->parameters.count;
    w->operands = TN_NEW(w->c, tn_operand, count);
    w->arguments = TN_NEW(w->c, void *, w->signature.slots.count);
    w->interpreter_arguments = TN_NEW(w->c, void *, count + kernel->sizes.count);
    TN_EACH (parameter, kernel->parameters) {
        const tn_slot *slot = &w->signature.slots.items[parameter_at];
        tn_operand *operand = &w->operands[parameter_at];
        *operand =
            (tn_operand){slot->argument.type, parameter.array, .shape = {.count = 1, .end = 1}};
        if (parameter.array)
            operand->shape = w->measured->shapes[parameter.array->id];
        allocate_operand(w, operand, slot);
        if (w->scalars[parameter_at])
            tn_word_store(operand->type, operand->origin,
                          (tn_word)w->measured->values[parameter.scalar->id]);
        w->arguments[parameter_at] = w->interpreter_arguments[parameter_at] = operand->origin;
    }
    for (int i = 0; i < w->signature.formulas.size_count; i++)
        w->arguments[count + i] = &w->values[i];
    TN_EACH (size, kernel->sizes)
        w->interpreter_arguments[count + size_at] = &w->measured->values[size->id];
}

const char *tn_workload_explain(const tn_workload *w, const tn_demands *demands, int result) {
    enum { LONGEST = 1024 };
    void **arguments = w->arguments;
    if (!arguments) {
        arguments = TN_NEW(w->c, void *, w->signature.slots.count);
        TN_EACH (parameter, w->request.kernel->parameters)
            if (parameter.scalar)
                arguments[parameter_at] = &w->measured->values[parameter.scalar->id];
        for (int i = 0; i < w->signature.formulas.size_count; i++)
            arguments[w->signature.parameter_count + i] = &w->values[i];
    }
    char *text = tn_allocate(w->c, LONGEST);
    tn_explain_result(demands, &w->signature, arguments, result, text, LONGEST);
    return text;
}

static _Noreturn void refuse_arguments(const tn_workload *w, const tn_demands *demands,
                                       int result) {
    tn_fail(w->c, w->request.kernel->where, "the kernel refused its arguments: %s",
            tn_workload_explain(w, demands, result));
}

void tn_workload_allocate(tn_workload *w) {
    if (!tn_workload_measure(w)) {
        tn_demands demands = tn_demands_find(w->c, &w->request);
        refuse_arguments(w, &demands, TN_ERROR_SIZE);
    }
    allocate_operands(w);
}

void tn_workload_restore(tn_workload *w, const tn_workload *from) {
    for (int p = 0; p < w->signature.parameter_count; p++)
        memcpy(w->operands[p].storage, from->operands[p].storage, from->operands[p].bytes);
}

tn_workload tn_workload_copy(const tn_workload *w) {
    tn_workload copy = *w;
    allocate_operands(&copy);
    tn_workload_restore(&copy, w);
    return copy;
}

void tn_workload_call(const tn_workload *w, const tn_module *module) {
    int result = tn_module_call(module, w->arguments);
    if (result)
        refuse_arguments(w, &module->demands, result);
}

char *tn_operand_element(const tn_operand *operand, int64_t n) {
    return operand->origin + tn_shape_nth_offset(&operand->shape, n) * tn_type_size(operand->type);
}

const char *tn_settings_text(const tn_workload *w) {
    tn_text text = {0};
    TN_EACH (slot, w->signature.slots) {
        int size = slot_at - w->signature.parameter_count;
        const char *value =
            size < 0 ? w->scalars[slot_at] : tn_format(w->c, "%" PRId64, w->values[size]);
        if (value)
            tn_append(w->c, &text, "%s%s=%s", text.count ? " " : "", slot.argument.name, value);
    }
    return text.items ? text.items : "";
}
