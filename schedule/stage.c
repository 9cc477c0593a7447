#include "schedule/stage.h"

#include <math.h>

tn_stage *tn_stage_new(tn_context *c, int id, const char *name, tn_stage_kind kind, tn_type type,
                       tn_place where) {
    static const tn_tensor_desc unknown;
    return TN_MAKE(c, tn_stage, id, name, kind, type, where, &unknown,
                   TN_MAKE(c, tn_tensor_version, name, .id = id), .home = TN_NO_STAGE,
                   .result = id);
}

tn_loop *tn_stage_add_axis_like(tn_context *c, tn_stage *stage, tn_loop form) {
    const tn_index *extent = form.var ? tn_index_plus(c, form.var->upper, 1) : form.extent;
    tn_loop *axis = tn_loop_new(c, &stage->all_axes,
                                (tn_loop){form.name, stage->id, .reduces = form.reduces,
                                          .is_ordered = form.is_ordered, tn_index_constant(c, 0),
                                          extent, form.span, form.origin});
    axis->extent = form.extent;
    if (!form.is_ordered)
        TN_PUSH(c, *(form.reduces ? &stage->reduction_axes : &stage->axes), axis);
    stage->result_axes = stage->axes;
    return axis;
}

tn_loop *tn_stage_add_axis(tn_context *c, tn_stage *stage, const char *name, const tn_index *extent,
                           bool reduces) {
    return tn_stage_add_axis_like(
        c, stage, (tn_loop){name, .reduces = reduces, .extent = extent, .span = extent});
}

tn_indices tn_stage_add_dimensions(tn_context *c, tn_stage *stage, tn_indices shape,
                                   tn_indices spans) {
    tn_indices indices = {0};
    TN_EACH (extent, shape) {
        tn_loop form = {tn_format(c, "d%d", extent_at), .extent = extent,
                        .span = spans.items[extent_at]};
        TN_PUSH(c, indices, tn_stage_add_axis_like(c, stage, form)->var->index);
    }
    return indices;
}

tn_tensor_desc *tn_stage_add_tensor(tn_context *c, tn_stage *stage) {
    tn_tensor_desc *tensor = TN_MAKE(c, tn_tensor_desc, .first = stage->id);
    TN_EACH (axis, stage->axes) {
        TN_PUSH(c, tensor->extents, tn_index_plus(c, axis->var->upper, 1));
        TN_PUSH(c, tensor->spans, axis->span);
    }
    const tn_index *size;
    tensor->shape = tensor->extents;
    tensor->strides = tn_dense_strides(c, tensor->spans, &size);
    stage->tensor = tensor;
    return tensor;
}

void tn_stage_set_home(tn_stage *stage, int home) {
    stage->home = home;
    ((tn_tensor_version *)stage->version)->is_in_loop = home != TN_NO_STAGE;
}

void tn_stage_drop_reduction(tn_stage *stage, const tn_node *body) {
    stage->body = body;
    stage->reduction = TN_OP_NONE;
    stage->initial = NULL;
    stage->all_axes = stage->axes;
    stage->reduction_axes = (tn_loop_list){0};
}

static void add_index(tn_context *c, tn_nodes *nodes, const tn_index *index) {
    if (index && index->uses.buffers)
        TN_PUSH(c, *nodes, tn_node_index(c, index));
}

tn_nodes tn_stage_expressions(tn_context *c, const tn_stage *stage) {
    tn_nodes nodes = {0};
    const tn_node *values[] = {stage->body, stage->finish, stage->initial};
    for (int i = 0; i < TN_COUNT(values); i++)
        if (values[i])
            TN_PUSH(c, nodes, values[i]);
    TN_EACH (index, stage->indices)
        add_index(c, &nodes, index);
    TN_EACH (limit, stage->limits)
        add_index(c, &nodes, limit.slack);
    TN_EACH (axis, stage->all_axes)
        add_index(c, &nodes, axis->extent);
    return nodes;
}

void tn_stage_rewrite(tn_rewriter *r, tn_stage *stage) {
    const tn_stage old = *stage;
    stage->body = tn_rewrite_node(r, old.body);
    stage->finish = tn_rewrite_node(r, old.finish);
    stage->initial = tn_rewrite_node(r, old.initial);
    stage->indices = (tn_indices){0};
    TN_EACH (index, old.indices)
        TN_PUSH(r->c, stage->indices, tn_rewrite_index(r, index));
    stage->limits = (tn_range_limits){0};
    TN_EACH (limit, old.limits)
        TN_PUSH(r->c, stage->limits,
                (tn_range_limit){tn_rewrite_index(r, limit.slack), limit.axis});
}

const tn_node *tn_within_limits(tn_context *c, const tn_stage *stage) {
    const tn_node *test = tn_node_test(c, true);
    TN_EACH (limit, stage->limits)
        test = tn_node_and(c, test, tn_node_holds(c, limit.slack));
    return test;
}

bool tn_stage_is_bounded(tn_context *c, const tn_stage *stage) {
    TN_EACH (axis, stage->all_axes)
        if (!axis->is_ordered && axis->span &&
            (tn_loop_is_endless(axis) || !tn_depends_on_sizes_only(c, axis->span)))
            return false;
    return true;
}

bool tn_range_is_read(const tn_stage *stage, const tn_loop *axis) {
    TN_EACH (limit, stage->limits)
        if (limit.axis == axis && limit.slack->uses.buffers)
            return true;
    return false;
}

tn_indices tn_axis_indices(tn_context *c, tn_loop_list axes) {
    tn_indices indices = {0};
    TN_EACH (axis, axes)
        TN_PUSH(c, indices, axis->var->index);
    return indices;
}

tn_bindings tn_bind_axes(tn_context *c, tn_loop_list axes, tn_indices values) {
    tn_bindings bindings = {0};
    TN_EACH (axis, axes)
        TN_PUSH(c, bindings, (tn_binding){axis->var, values.items[axis_at]});
    return bindings;
}

tn_indices tn_stored_indices(tn_context *c, const tn_tensor_desc *tensor, tn_indices declared) {
    if (!tn_tensor_has_layout(tensor))
        return declared;
    tn_indices stored = {0};
    TN_EACH (part, tensor->array->stored) {
        const tn_index *index = tn_index_floor_div(c, declared.items[part.dimension], part.divisor);
        TN_PUSH(c, stored,
                part.block ? tn_index_mod(c, index, tn_index_constant(c, part.block)) : index);
    }
    return stored;
}

tn_indices tn_stage_store_indices(tn_context *c, const tn_stage *stage, const tn_stage *target) {
    if (target->id == stage->id && stage->indices.count)
        return stage->indices;
    tn_loop_list axes = target->id == stage->id ? stage->axes : stage->result_axes;
    if (!target->indices.count || stage->kind == TN_STAGE_PADDING)
        return tn_stored_indices(c, target->tensor, tn_axis_indices(c, axes));
    tn_bindings own = tn_bind_axes(c, target->axes, tn_axis_indices(c, axes));
    tn_indices indices = {0};
    TN_EACH (index, target->indices)
        TN_PUSH(c, indices, tn_index_substitute(c, index, own));
    return indices;
}

tn_indices tn_dense_strides(tn_context *c, tn_indices shape, const tn_index **size) {
    tn_indices strides = {TN_NEW(c, const tn_index *, shape.count), shape.count, shape.count};
    /* An empty tensor has the strides of one with an element, as long as those can be counted. */
    bool is_empty = false, had_overflowed = c->overflowed;
    *size = tn_index_constant(c, 1);
    for (int d = shape.count - 1; d >= 0; d--) {
        strides.items[d] = *size;
        is_empty |= tn_index_is(shape.items[d], 0);
        *size = tn_index_is(shape.items[d], 0) ? *size : tn_index_mul(c, *size, shape.items[d]);
    }
    if (is_empty) {
        *size = tn_index_constant(c, 0);
        for (int d = 0; d < shape.count && c->overflowed; d++)
            strides.items[d] = *size;
        c->overflowed = had_overflowed;
    }
    return strides;
}

const tn_index *tn_element_offset(tn_context *c, tn_indices indices, tn_indices origins,
                                  tn_indices strides) {
    const tn_index *offset = tn_index_constant(c, 0);
    TN_EACH (index, indices) {
        const tn_index *step =
            origins.count ? tn_index_sub(c, index, origins.items[index_at]) : index;
        offset = tn_index_add(c, offset, tn_index_mul(c, step, strides.items[index_at]));
    }
    return tn_index_collapse(c, offset);
}

const tn_index *tn_tensor_reach(tn_context *c, const tn_tensor_desc *tensor, int sign) {
    const tn_index *zero = tn_index_constant(c, 0), *reach = zero;
    TN_EACH (stride, tensor->strides) {
        const tn_index *last =
            tn_index_max(c, tn_index_plus(c, tensor->shape.items[stride_at], -1), zero);
        reach = tn_index_add(
            c, reach,
            tn_index_mul(c, last, tn_index_max(c, tn_index_times(c, stride, sign), zero)));
    }
    return reach;
}

const tn_node *tn_reduction_identity(tn_context *c, tn_op reduction, tn_type type) {
    bool is_float = tn_type_is_float(type);
    if (reduction == TN_OP_MIN)
        return is_float ? tn_node_real(c, type, INFINITY)
                        : tn_node_integer(c, type, tn_type_greatest(type));
    if (reduction == TN_OP_MAX)
        return is_float ? tn_node_real(c, type, -INFINITY)
                        : tn_node_integer(c, type, tn_type_least(type));
    return is_float ? tn_node_real(c, type, reduction == TN_OP_MUL)
                    : tn_node_integer(c, type, reduction == TN_OP_MUL);
}
