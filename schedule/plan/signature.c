/* The variables and buffers that stand for a kernel's sizes, scalars and tensors. */
#include "schedule/plan/plan.h"

#include <inttypes.h>
#include <string.h>

static void mark_sizes(const tn_term *term, bool *marks, bool *seen) {
    if (seen[term->id])
        return;
    seen[term->id] = true;
    if (term->op == TN_OP_SYMBOL)
        marks[term->symbol->id] = true;
    TN_EACH (operand, term->operands)
        mark_sizes(operand, marks, seen);
}

bool *tn_sizes_in(tn_context *c, const tn_kernel *kernel, bool only_const, bool with_strides) {
    bool *marks = TN_NEW(c, bool, kernel->symbols.count);
    bool *seen = TN_NEW(c, bool, kernel->term_count);
    TN_EACH (parameter, kernel->parameters) {
        const tn_array *array = parameter.array;
        if (!array || (only_const && !array->is_const))
            continue;
        TN_EACH (extent, array->extents)
            mark_sizes(extent, marks, seen);
        for (int d = 0; with_strides && d < array->strides.count; d++)
            mark_sizes(array->strides.items[d], marks, seen);
    }
    return marks;
}

const tn_signature *tn_signature_new(tn_context *c, const tn_kernel *kernel,
                                     const tn_define *defines, int define_count) {
    tn_signature *s = TN_MAKE(c, tn_signature, .kernel = kernel);
    s->symbols = TN_NEW(c, const tn_node *, kernel->symbols.count);
    s->buffers = TN_NEW(c, const tn_buffer *, kernel->arrays.count);
    s->pool_threads =
        tn_var_new(c, "threads", tn_index_constant(c, 1), tn_index_constant(c, INT32_MAX), 0);
    const bool *is_extent = tn_sizes_in(c, kernel, false, false);
    TN_EACH (size, kernel->sizes) {
        for (int i = 0; i < define_count; i++) {
            if (strcmp(defines[i].name, size->name) != 0)
                continue;
            if (is_extent[size->id] && defines[i].value < 0)
                tn_fail(c, size->where, "the size '%s' is negative: %" PRId64, size->name,
                        defines[i].value);
            s->symbols[size->id] = tn_node_integer(c, TN_I64, defines[i].value);
        }
        if (s->symbols[size->id])
            continue;
        const tn_var *var = is_extent[size->id] ? tn_var_new(c, size->name, tn_index_constant(c, 0),
                                                             tn_index_constant(c, TN_MAX_SIZE), 0)
                                                : tn_var_typed(c, size->name, TN_I64);
        s->symbols[size->id] = tn_node_index(c, var->index);
        TN_PUSH(c, s->open_sizes, var);
    }
    TN_EACH (parameter, kernel->parameters) {
        if (parameter.scalar) {
            tn_var *var = tn_var_typed(c, parameter.scalar->name, parameter.scalar->type);
            var->is_scalar = true;
            s->symbols[parameter.scalar->id] =
                var->index ? tn_node_index(c, var->index) : tn_node_symbol(c, var);
            continue;
        }
        const tn_array *array = parameter.array;
        tn_buffer *buffer = tn_buffer_new(c, array->name, array->type, TN_STORAGE_ARGUMENT, NULL);
        buffer->address =
            tn_var_new(c, tn_format(c, "%s.address", array->name),
                       tn_index_constant(c, INT64_MIN / 2), tn_index_constant(c, INT64_MAX / 2), 0);
        buffer->alignment = tn_larger(array->alignment, tn_type_size(array->type));
        buffer->is_dense = !array->strides.count;
        s->buffers[array->id] = buffer;
    }
    return s;
}
