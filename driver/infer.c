/* Sizes and shapes for a call whose outputs do not exist yet. */
#include "driver/arguments.h"
#include "driver/module.h"

#include <tenon/infer.h>

#include <inttypes.h>
#include <stdlib.h>

_Static_assert(TN_SHAPE_MAX_RANK - TN_MAX_STORED_RANK >= 0, "a shape holds any tensor");

static int refuse(const tn_module *module, tn_call_error *error, int result, const char *cause) {
    static const tn_call_signature none = {.name = "tenon"};
    tn_argument_check check = {module ? &module->signature : &none, .error = error};
    tn_refuse_argument(&check, -1, "%s", module ? cause : "the module is null");
    return result;
}

static bool is_known(const tn_argument_check *check, tn_measure measure) {
    return measure.id < 0 || check->is_known[measure.id];
}

/* The elements from a tensor's first to its last, along the dimensions that are known so far. */
static int64_t known_span(const tn_argument_check *check, const tn_slot *slot) {
    uint64_t span = 1;
    for (int d = 0; d < slot->argument.rank; d++) {
        if (!is_known(check, slot->extents[d]) || !is_known(check, slot->strides[d]))
            continue;
        int64_t extent = tn_measure_value(slot->extents[d], check->values);
        int64_t stride = tn_measure_value(slot->strides[d], check->values);
        if (extent > 0)
            span += tn_stride_magnitude(stride) * (uint64_t)(extent - 1);
    }
    return (int64_t)span;
}

static int64_t longest_span(const tn_argument_check *check, int stride_id) {
    int64_t longest = 1;
    for (int p = 0; p < check->signature->parameter_count; p++) {
        const tn_slot *slot = &check->signature->slots.items[p];
        for (int d = 0; slot->strides && d < slot->argument.rank; d++)
            if (slot->strides[d].id == stride_id)
                longest = tn_larger(longest, known_span(check, slot));
    }
    return longest;
}

/* For f32[M, N], strides(ld, 1) gives ld = N, and strides(1, ld) gives ld = M. */
static void choose_open_strides(const tn_argument_check *check, const tn_slot *slot) {
    const tn_call_signature *s = check->signature;
    for (int d = slot->argument.rank - 1; slot->strides && d >= 0; d--) {
        int id = slot->strides[d].id;
        if (is_known(check, slot->strides[d]) || id >= s->formulas.size_count ||
            s->slots.items[s->parameter_count + id].is_in_extent)
            continue;
        check->values[id] = longest_span(check, id);
        check->is_known[id] = true;
        tn_formulas_solve(&s->formulas, check->values, check->is_known);
    }
}

static int find_sizes(const tn_argument_check *check, int64_t *sizes) {
    const tn_call_signature *s = check->signature;
    if (!tn_check_arguments(check))
        return TN_ERROR_ARGUMENT;
    for (int p = 0; p < s->parameter_count; p++)
        choose_open_strides(check, &s->slots.items[p]);
    for (int i = 0; i < s->formulas.size_count; i++)
        sizes[i] = check->is_known[i] ? check->values[i] : TN_UNKNOWN_SIZE;
    return TN_OK;
}

int tn_infer_sizes(const tn_module *module, const DLTensor *const *tensors, int count,
                   int64_t *sizes, tn_call_error *error) {
    if (!module || count < 0 || count > module->signature.slots.count || (count && !tensors) ||
        (module->signature.formulas.size_count && !sizes))
        return refuse(module, error, TN_ERROR_ARGUMENT, "a list is null, or its count is wrong");
    const tn_call_signature *s = &module->signature;
    size_t formulas = (size_t)s->formulas.terms.count + 1;
    const DLTensor **all = calloc((size_t)s->slots.count + 1, sizeof(const DLTensor *));
    tn_argument_check check = {s, all, calloc(formulas, sizeof(int64_t)),
                               calloc(formulas, sizeof(bool)), .error = error};
    for (int p = 0; all && p < count; p++)
        all[p] = tensors[p];
    int result = all && check.values && check.is_known
                     ? find_sizes(&check, sizes)
                     : refuse(module, error, TN_ERROR_MEMORY, "out of memory");
    free(all);
    free(check.values);
    free(check.is_known);
    return result;
}

static int find_shape(const tn_argument_check *check, const int64_t *sizes, int position,
                      tn_shape *shape) {
    const tn_call_signature *s = check->signature;
    for (int i = 0; i < s->formulas.size_count; i++) {
        if (sizes[i] == TN_UNKNOWN_SIZE) {
            tn_refuse_argument(check, s->parameter_count + i, "is unknown");
            return TN_ERROR_ARGUMENT;
        }
        check->values[i] = sizes[i];
    }
    tn_formulas_evaluate(&s->formulas, check->values);

    const tn_slot *slot = &s->slots.items[position];
    tn_shape found = {.alignment = tn_larger(slot->alignment, slot->element_bytes)};
    int64_t dense = 1;
    for (int d = slot->argument.rank - 1; d >= 0; d--) {
        int64_t extent = found.extents[d] = tn_measure_value(slot->extents[d], check->values);
        found.strides[d] =
            slot->strides ? tn_measure_value(slot->strides[d], check->values) : dense;
        if (extent < 0 || __builtin_mul_overflow(dense, extent, &dense)) {
            tn_refuse_argument(check, position,
                               "cannot have extent %s = %" PRId64 " in dimension %d",
                               slot->extents[d].text, extent, d);
            return TN_ERROR_SIZE;
        }
    }
    *shape = found;
    return TN_OK;
}

int tn_infer_shape(const tn_module *module, const int64_t *sizes, int position, tn_shape *shape,
                   tn_call_error *error) {
    if (!tn_module_argument(module, position) || !shape ||
        (module->signature.formulas.size_count && !sizes))
        return refuse(module, error, TN_ERROR_ARGUMENT,
                      "a pointer is null, or the position is out of range");
    const tn_call_signature *s = &module->signature;
    int64_t *values = calloc((size_t)s->formulas.terms.count + 1, sizeof *values);
    int result = values ? find_shape(&(tn_argument_check){s, .values = values, .error = error},
                                     sizes, position, shape)
                        : refuse(module, error, TN_ERROR_MEMORY, "out of memory");
    free(values);
    return result;
}
