/* The variables that stand for a kernel's sizes and scalars. */
#include "schedule/import/importer.h"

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

static const tn_node *import_size(tn_pipeline *pipeline, const tn_symbol *size, bool is_extent) {
    tn_context *c = pipeline->c;
    for (int i = 0; i < pipeline->define_count; i++) {
        tn_define fixed = pipeline->defines[i];
        if (strcmp(fixed.name, size->name) != 0)
            continue;
        if (is_extent && fixed.value < 0)
            tn_fail(c, size->where, "the size '%s' is negative: %" PRId64, size->name, fixed.value);
        return tn_node_integer(c, TN_I64, fixed.value);
    }
    tn_size_range range = pipeline->premises.sizes ? pipeline->premises.sizes[size->id]
                          : is_extent              ? (tn_size_range){0, TN_MAX_SIZE, 1}
                                                   : (tn_size_range){INT64_MIN, INT64_MAX, 1};
    if (range.least == range.most)
        return tn_node_integer(c, TN_I64, range.least);
    const tn_var *var = tn_var_new(
        c, range.multiple > 1 ? tn_format(c, "%s.blocks", size->name) : size->name,
        range.least > INT64_MIN ? tn_index_constant(c, range.least / range.multiple) : NULL,
        range.most < INT64_MAX ? tn_index_constant(c, range.most / range.multiple) : NULL, 0);
    TN_PUSH(c, pipeline->open_sizes, var);
    return tn_node_index(c, tn_index_times(c, var->index, range.multiple));
}

void tn_import_symbols(tn_pipeline *pipeline) {
    tn_context *c = pipeline->c;
    const tn_kernel *kernel = pipeline->kernel;
    pipeline->symbols = TN_NEW(c, const tn_node *, kernel->symbols.count);
    const bool *is_extent = tn_sizes_in(c, kernel, false, false);
    TN_EACH (size, kernel->sizes)
        pipeline->symbols[size->id] = import_size(pipeline, size, is_extent[size->id]);
    TN_EACH (parameter, kernel->parameters) {
        if (!parameter.scalar)
            continue;
        if (pipeline->general) {
            pipeline->symbols[parameter.scalar->id] =
                pipeline->general->symbols[parameter.scalar->id];
            continue;
        }
        tn_var *var = tn_var_typed(c, parameter.scalar->name, parameter.scalar->type);
        var->is_scalar = true;
        pipeline->symbols[parameter.scalar->id] =
            var->index ? tn_node_index(c, var->index) : tn_node_symbol(c, var);
    }
}
