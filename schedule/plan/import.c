/* Making a plan from a kernel. */
#include "schedule/plan/import.h"

static const tn_index *import_extent(tn_importer *im, const tn_term *term, const char *owner) {
    tn_context *c = im->c;
    const tn_index *extent = tn_import_size(im, term);
    const tn_node *test = tn_node_holds(c, extent);
    if (tn_node_is_false(test))
        tn_fail(c, term->where, "an extent of '%s' is negative: %s", owner,
                tn_index_text(c, extent));
    tn_plan_require(im->plan, test, TN_ERROR_SIZE);
    return extent;
}

/* Every offset in bytes must fit, with room for tails. */
static void require_addressable(tn_plan *plan, const tn_stage *stage, const tn_index *elements) {
    tn_context *c = plan->c;
    const tn_index *most = tn_index_constant(c, ((int64_t)1 << 60) / tn_type_size(stage->type));
    const tn_node *test = tn_safely_holds(c, tn_index_sub(c, most, elements));
    if (c->overflowed || tn_node_is_false(test))
        tn_fail(c, stage->array->where, "'%s' is too large: its size overflows 2^60 bytes",
                stage->name);
    tn_plan_require(plan, test, TN_ERROR_SIZE);
}

static void import_memory(tn_importer *im, tn_stage *stage) {
    tn_context *c = im->c;
    const tn_array *array = stage->array;
    TN_EACH (extent, array->extents)
        TN_PUSH(c, stage->extents, import_extent(im, extent, array->name));
    TN_EACH (part, array->stored)
        TN_PUSH(c, stage->shape,
                part.block
                    ? tn_index_constant(c, part.block)
                    : tn_index_ceil_div(c, stage->extents.items[part.dimension], part.divisor));
    if (!array->stored.count)
        stage->shape = stage->extents;
    if (array->strides.count) {
        TN_EACH (stride, array->strides)
            TN_PUSH(c, stage->memory.strides, tn_import_size(im, stride));
        require_addressable(im->plan, stage, tn_stage_reach(c, stage, 1));
        require_addressable(im->plan, stage, tn_stage_reach(c, stage, -1));
    } else {
        tn_stage_allocate(c, stage, stage->shape);
        require_addressable(im->plan, stage, stage->memory.buffer->size);
    }
    if (array->role != TN_ROLE_TEMPORARY)
        stage->memory.buffer = im->plan->signature->buffers[array->id];
}

static void import_array(tn_importer *im, const tn_array *array) {
    tn_stage *stage = TN_MAKE(im->c, tn_stage, .name = array->name, .type = array->type,
                              .where = array->where, .array = array);
    stage->result = stage->writer = stage;
    im->plan->by_array[array->id] = stage;
    tn_plan_name_stage(im->plan, array->name, stage);
    import_memory(im, stage);
    if (array->role == TN_ROLE_OUTPUT) {
        stage->old = tn_duplicate(im->c, stage, sizeof *stage);
        stage->old->result = stage->old->writer = stage->old;
    }
    if (array->role != TN_ROLE_TEMPORARY)
        TN_PUSH(im->c, im->plan->stages, stage->old ? stage->old : stage);
}

static void mark_selected(tn_importer *im, const tn_term *term, bool is_under_select) {
    tn_imported *known = tn_imported_of(im, term);
    if (known->is_marked && (known->is_under_select || !is_under_select))
        return;
    known->is_marked = true;
    known->is_under_select = is_under_select;
    TN_EACH (operand, term->operands)
        mark_selected(im, operand, is_under_select || (term->op == TN_OP_SELECT && operand_at));
    if (term->op == TN_OP_READ && term->fill)
        mark_selected(im, term->fill, is_under_select);
}

static void import_body(tn_importer *im, tn_stage *stage, const tn_definition *definition) {
    im->stamp++;
    im->stage = NULL;
    tn_indices extents = tn_import_extents(im, definition->array);
    TN_EACH (axis, definition->axes)
        im->axes[axis->id] =
            tn_stage_add_axis(im->c, stage, axis->name, extents.items[axis_at], false)->var;
    TN_EACH (axis, definition->reduction_axes) {
        const tn_index *extent = import_extent(im, axis->extent, axis->name);
        im->axes[axis->id] = tn_stage_add_axis(im->c, stage, axis->name, extent, true)->var;
    }
    im->stage = stage;
    mark_selected(im, definition->body, false);
    stage->body = tn_import_node(im, definition->body);
    tn_prove_reads(im, definition->body);
}

/* argmax is the least index at which the value equals the max, or is NaN. */
static void import_position(tn_importer *im, tn_stage *stage, const tn_definition *definition) {
    tn_context *c = im->c;
    tn_op op = definition->reduction == TN_OP_ARGMAX ? TN_OP_MAX : TN_OP_MIN;
    const char *name = tn_format(c, "%s.%s", stage->name, tn_operators[op].name);
    tn_stage *extreme =
        tn_plan_add_stage(im->plan, tn_plan_fresh_name(im->plan, name), TN_STAGE_DEFINED,
                          definition->body->type, stage->where, NULL);
    extreme->extents = extreme->shape = stage->extents;
    tn_stage_allocate(c, extreme, extreme->shape);
    import_body(im, extreme, definition);
    extreme->reduction = op;
    extreme->initial = tn_reduction_identity(c, op, extreme->type);

    import_body(im, stage, definition);
    tn_indices own = {0};
    TN_EACH (axis, stage->axes)
        TN_PUSH(c, own, axis->var->index);
    const tn_node *value = stage->body;
    const tn_node *is_extreme =
        tn_node_binary(c, TN_OP_EQ, value, tn_read_new(c, extreme, own, NULL));
    if (tn_type_is_float(value->type))
        is_extreme = tn_node_or(c, is_extreme, tn_node_binary(c, TN_OP_NE, value, value));
    const tn_var *axis = stage->reduction_axes.items[0]->var;
    stage->reduction = TN_OP_MIN;
    stage->initial = tn_node_index(c, tn_index_max(c, axis->upper, axis->lower));
    stage->body = tn_node_select(c, is_extreme, tn_node_index(c, axis->index), stage->initial);
}

/* For each blocked dimension, a stage that zeroes what its last block holds beyond the extent. */
static void add_padding(tn_plan *plan, tn_stage *stage) {
    tn_context *c = plan->c;
    tn_indices padded = {TN_NEW(c, const tn_index *, stage->extents.count), stage->extents.count,
                         0};
    TN_EACH (part, stage->array->stored)
        if (!part.block)
            padded.items[part.dimension] =
                tn_index_times(c, stage->shape.items[part_at], part.divisor);
    TN_EACH (part, stage->array->stored) {
        const tn_index *extent = stage->extents.items[part.dimension];
        const tn_index *rest =
            tn_index_mod(c, tn_index_times(c, extent, -1), tn_index_constant(c, part.divisor));
        if (part.block || tn_index_is(rest, 0))
            continue;
        const char *name = tn_plan_fresh_name(plan, tn_format(c, "%s.padding", stage->name));
        tn_stage *padding =
            tn_plan_add_stage(plan, name, TN_STAGE_PADDING, stage->type, stage->where, NULL);
        TN_EACH (axis, stage->axes)
            tn_stage_add_axis(c, padding, axis->name, padded.items[axis_at], false);
        tn_loop *axis = padding->axes.items[part.dimension];
        axis->start = extent;
        axis->extent = rest;
        axis->span = tn_index_constant(c, tn_index_greatest(c, rest));
        padding->result = stage;
        padding->result_axes = padding->axes;
        padding->body = tn_node_zero(c, stage->type);
    }
}

static void import_definition(tn_importer *im, const tn_definition *definition) {
    tn_context *c = im->c;
    tn_stage *stage = im->plan->by_array[definition->array->id];
    stage->kind = TN_STAGE_DEFINED;
    stage->where = definition->where;
    if (definition->reduction == TN_OP_ARGMAX || definition->reduction == TN_OP_ARGMIN) {
        import_position(im, stage, definition);
    } else {
        import_body(im, stage, definition);
        stage->reduction = definition->reduction;
        if (definition->accumulates)
            stage->initial =
                tn_read_new(c, stage->old, tn_stage_own_indices(c, stage, stage), NULL);
        else if (stage->reduction)
            stage->initial = tn_reduction_identity(c, stage->reduction, stage->type);
    }
    TN_PUSH(c, im->plan->stages, stage);
    add_padding(im->plan, stage);
}

tn_plan *tn_plan_new(tn_context *c, const tn_request *request, const tn_signature *signature) {
    const tn_kernel *kernel = signature->kernel;
    tn_plan *plan = TN_MAKE(c, tn_plan, .c = c, .request = request, .target = request->target,
                            .signature = signature);
    plan->by_array = TN_NEW(c, tn_stage *, kernel->arrays.count);
    tn_importer im = {plan, c, .axes = TN_NEW(c, const tn_var *, kernel->symbols.count)};
    TN_EACH (array, kernel->arrays)
        import_array(&im, array);
    TN_EACH (definition, kernel->definitions)
        import_definition(&im, definition);
    return plan;
}

const tn_node *tn_plan_import_test(tn_plan *plan, const tn_term *test) {
    tn_importer im = {.plan = plan, .c = plan->c};
    return tn_import_node(&im, test);
}
