#include "schedule/stage.h"

#include <math.h>

tn_stage *tn_stage_new(tn_context *c, int id, const char *name, tn_stage_kind kind, tn_type type,
                       tn_place where) {
    static const tn_tensor_desc unknown;
    return TN_MAKE(c, tn_stage, id, name, kind, type, where, &unknown,
                   TN_MAKE(c, tn_tensor_version, name, id), .result = id);
}

tn_loop *tn_stage_add_axis(tn_context *c, tn_stage *stage, const char *name, const tn_index *extent,
                           bool reduces) {
    tn_loop *axis = tn_loop_new(c, &stage->all_axes,
                                (tn_loop){name, stage->id, .reduces = reduces,
                                          .start = tn_index_constant(c, 0), extent, extent});
    TN_PUSH(c, *(reduces ? &stage->reduction_axes : &stage->axes), axis);
    stage->result_axes = stage->axes;
    return axis;
}

void tn_stage_add_tensor(tn_context *c, tn_stage *stage) {
    tn_indices shape = {0};
    TN_EACH (axis, stage->axes)
        TN_PUSH(c, shape, axis->extent);
    const tn_index *size;
    stage->tensor = TN_MAKE(c, tn_tensor_desc, NULL, shape, shape,
                            .strides = tn_dense_strides(c, shape, &size));
}

tn_indices tn_axis_indices(tn_context *c, tn_loop_list axes) {
    tn_indices indices = {0};
    TN_EACH (axis, axes)
        TN_PUSH(c, indices, axis->var->index);
    return indices;
}

tn_indices tn_stored_indices(tn_context *c, const tn_tensor_desc *tensor, tn_indices declared) {
    if (!tensor->array || !tensor->array->stored.count)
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
    tn_loop_list axes = target->id == stage->id ? stage->axes : stage->result_axes;
    return tn_stored_indices(c, target->tensor, tn_axis_indices(c, axes));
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
