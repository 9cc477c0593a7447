/* One statement as a stage, with the stages that serve it. */
#include "schedule/import/importer.h"
#include "schedule/write_out.h"

tn_stage *tn_import_begin_statement(tn_importer *im, const tn_definition *definition) {
    const tn_array *array = definition->array;
    return tn_import_new_stage(im, definition->name ? definition->name : array->name,
                               TN_STAGE_DEFINED, array->type, definition->where);
}

/* Gives the range of each axis over the results. With `is_stored`, they are a temporary's
 * dimensions. */
static tn_dimension_range *import_axes(tn_importer *im, tn_stage *stage,
                                       const tn_definition *definition, bool is_stored) {
    const tn_array *array = definition->array;
    tn_dimension_range *ranges = TN_NEW(im->c, tn_dimension_range, definition->axes.count);
    TN_EACH (symbol, definition->axes) {
        const tn_term *extent = definition->indices.count ? NULL : array->extents.items[symbol_at];
        tn_loop form = {.extent = extent ? tn_import_extent(im, extent, array->name) : NULL};
        bool is_free = !extent && !symbol->extent && !symbol->start;
        ranges[symbol_at] = is_free ? tn_import_free_axis(im, stage, definition, symbol_at).range
                                    : tn_import_axis(im, stage, symbol, form, is_stored).range;
    }
    tn_import_needs(im, stage, definition);
    return ranges;
}

/* Adds the reduction axes. Gives the last value of the innermost, which argmax and argmin need. */
static const tn_index *import_reduction_axes(tn_importer *im, tn_stage *stage,
                                             const tn_definition *definition) {
    const tn_index *last = NULL;
    TN_EACH (symbol, definition->reduction_axes)
        last = tn_import_axis(im, stage, symbol, (tn_loop){.reduces = true}, false).last;
    im->stage = stage;
    return last;
}

/* The first statement of a temporary gives it its memory. */
static void declare_temporary(tn_importer *im, tn_stage *stage, const tn_array *array,
                              const tn_dimension_range *ranges) {
    tn_context *c = im->c;
    tn_array_history *state = &im->arrays[array->id];
    TN_EACH (extent, array->extents)
        state->ranges = extent ? state->ranges : ranges;
    state->kept_ranges = state->ranges && !im->is_survey
                             ? tn_keep_ranges(im, stage, ranges, array->extents.count)
                             : state->ranges;
    tn_tensor_desc *tensor = TN_MAKE(c, tn_tensor_desc, .first = stage->id);
    if (stage->is_unbounded || (im->is_survey && state->ranges)) {
        for (int d = 0; d < array->extents.count; d++)
            TN_PUSH(c, tensor->shape, tn_index_constant(c, 0));
        tensor->extents = tensor->spans = tensor->strides = tensor->shape;
    } else {
        const tn_index *size;
        tensor = tn_stage_add_tensor(c, stage);
        tn_dense_strides(c, tensor->spans, &size);
        tn_require_addressable(im, array, size);
    }
    tensor->array = array;
    tensor->is_updated = state->is_updated;
    im->pipeline->tensors[array->id] = stage->tensor = tensor;
}

/* Proves the store in bounds, and gives a read of what is there before it. */
static const tn_node *import_store(tn_importer *im, tn_stage *stage,
                                   const tn_definition *definition) {
    tn_context *c = im->c;
    const tn_array_history *state = &im->arrays[definition->array->id];
    stage->tensor = state->latest->tensor;
    if (!definition->indices.count && !state->ranges && !state->plane)
        return tn_read_new(c, state->latest, tn_stage_store_indices(c, stage, stage), NULL);

    tn_term *store = TN_MAKE(c, tn_term, TN_OP_READ, stage->type, .where = definition->where,
                             .operands = definition->indices, .array = definition->array);
    for (int d = 0; !definition->indices.count && d < definition->axes.count; d++)
        TN_PUSH(c, store->operands,
                TN_MAKE(c, tn_term, TN_OP_SYMBOL, TN_I64, .symbol = definition->axes.items[d]));
    im->stage = stage;
    im->store = store;
    const tn_node *old = tn_import_expression(im, store, false);
    stage->indices = tn_read_indices(c, old);
    return old;
}

/* argmax takes two stages: the max, and then the least index at which the value is that or NaN. */
static const tn_stage *import_extreme(tn_importer *im, const tn_stage *stage,
                                      const tn_definition *definition) {
    tn_context *c = im->c;
    tn_op op = definition->reduction == TN_OP_ARGMAX ? TN_OP_MAX : TN_OP_MIN;
    tn_scope outer = im->scope;
    tn_stage *extreme =
        tn_import_new_stage(im, tn_import_fresh_name(im, stage->name, tn_operators[op].name),
                            TN_STAGE_DEFINED, definition->body->type, definition->where);
    import_axes(im, extreme, definition, true);
    import_reduction_axes(im, extreme, definition);
    extreme->body = tn_import_expression(im, definition->body, false);
    extreme->reduction = op;
    extreme->initial = tn_reduction_identity(c, op, extreme->type);
    if (extreme->is_unbounded) {
        tn_write_out_reduction(c, extreme);
        tn_add_snapshots(im, extreme);
    } else if (!im->is_survey) {
        tn_stage_add_tensor(c, extreme);
    }
    tn_import_finish(im, extreme);
    tn_import_set_scope(im, outer);
    return extreme;
}

/* Makes the stage min(select(term == extreme or term != term, value, last)). */
static void find_position(tn_importer *im, tn_stage *stage, const tn_stage *extreme,
                          const tn_index *value, const tn_index *last) {
    tn_context *c = im->c;
    const tn_node *term = stage->body;
    const tn_node *is_extreme = tn_node_binary(
        c, TN_OP_EQ, term, tn_read_new(c, extreme, tn_axis_indices(c, stage->axes), NULL));
    if (tn_type_is_float(term->type))
        is_extreme = tn_node_or(c, is_extreme, tn_node_binary(c, TN_OP_NE, term, term));
    stage->arg_reduction = stage->reduction;
    stage->reduction = TN_OP_MIN;
    stage->initial = tn_node_index(c, last);
    stage->body = tn_node_select(c, is_extreme, tn_node_index(c, value), stage->initial);
}

/* For each blocked dimension, a stage that zeroes what its last block holds beyond the extent. */
static void add_padding(tn_importer *im, const tn_stage *stage) {
    tn_context *c = im->c;
    const tn_tensor_desc *tensor = stage->tensor;
    const tn_index *padded[TN_MAX_RANK] = {0};
    TN_EACH (part, tensor->array->stored)
        if (!part.block)
            padded[part.dimension] = tn_index_times(c, tensor->shape.items[part_at], part.divisor);

    TN_EACH (part, tensor->array->stored) {
        const tn_index *extent = tensor->extents.items[part.dimension];
        const tn_index *rest =
            tn_index_mod(c, tn_index_times(c, extent, -1), tn_index_constant(c, part.divisor));
        if (part.block || tn_index_is(rest, 0))
            continue;
        tn_stage *padding =
            tn_import_new_stage(im, tn_import_fresh_name(im, stage->name, "padding"),
                                TN_STAGE_PADDING, stage->type, stage->where);
        TN_EACH (whole, stage->axes) {
            tn_loop *axis = tn_stage_add_axis(c, padding, whole->name, padded[whole_at], false);
            if (whole_at != part.dimension)
                continue;
            axis->start = extent;
            axis->extent = rest;
            axis->span = tn_index_constant(c, tn_index_greatest(c, rest));
        }
        padding->result = stage->id;
        padding->body = tn_node_zero(c, stage->type);
        tn_import_finish(im, padding);
    }
}

void tn_import_statement(tn_importer *im, tn_stage *stage, const tn_definition *definition) {
    tn_context *c = im->c;
    const tn_array *array = definition->array;
    tn_array_history *state = &im->arrays[array->id];
    tn_scope outer = im->scope;
    bool is_position = tn_op_gives_place(definition->reduction);
    const tn_stage *extreme = is_position ? import_extreme(im, stage, definition) : NULL;
    const tn_dimension_range *ranges =
        import_axes(im, stage, definition, !state->latest || extreme);
    const tn_node *old = state->latest ? import_store(im, stage, definition) : NULL;
    const tn_index *last = import_reduction_axes(im, stage, definition);
    stage->body = tn_import_expression(im, definition->body, false);
    stage->reduction = definition->reduction;
    if (extreme)
        find_position(im, stage, extreme, im->axes[definition->reduction_axes.items[0]->id], last);
    else if (stage->reduction)
        stage->initial =
            definition->accumulates ? old : tn_reduction_identity(c, stage->reduction, stage->type);

    if (stage->is_unbounded && stage->reduction)
        tn_write_out_reduction(c, stage);
    if (!old)
        declare_temporary(im, stage, array, ranges);
    tn_import_overwrite(im, stage, array);
    /* A double-buffered tensor is stored to its other plane, which later reads then see. */
    if (old && state->plane)
        state->plane = stage->indices.items[0] =
            tn_index_sub(c, tn_index_constant(c, 1), state->plane);
    if (old && stage->for_axes.count)
        tn_import_accumulation(im, stage, definition, old);
    bool copies_whole =
        (stage->is_unbounded || (old && stage->old->is_read)) && tn_add_snapshots(im, stage);
    if (im->is_survey)
        *tn_finding_of(im, definition) =
            (tn_finding){stage, outer.axes, copies_whole,
                         .reducing_loops = tn_finding_of(im, definition)->reducing_loops};
    tn_import_finish(im, stage);
    if (!definition->indices.count && array->stored.count)
        add_padding(im, stage);
    tn_import_set_scope(im, outer);
}
