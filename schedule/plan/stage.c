/* Making stages and their loops, and finding them again. */
#include "schedule/plan/plan.h"

#include <math.h>
#include <string.h>

/* Names are kept with room for their stage after them. */
static tn_stage **name_slot(tn_plan *plan, const char *name) {
    size_t length = strlen(name);
    size_t padded = (size_t)tn_round_up((int64_t)length, sizeof(tn_stage *));
    size_t bytes = padded + sizeof(tn_stage *);
    char *entry = strncpy(tn_allocate(plan->c, bytes), name, padded);
    bool is_new;
    return (tn_stage **)((char *)tn_intern(plan->c, &plan->names, entry, length, bytes, &is_new) +
                         padded);
}

void tn_plan_name_stage(tn_plan *plan, const char *name, tn_stage *stage) {
    *name_slot(plan, name) = stage;
}

tn_stage *tn_plan_find_stage(tn_plan *plan, const char *name) {
    return *name_slot(plan, name);
}

const char *tn_plan_fresh_name(tn_plan *plan, const char *name) {
    const char *fresh = name;
    for (int number = 2; tn_plan_find_stage(plan, fresh); number++)
        fresh = tn_format(plan->c, "%s%d", name, number);
    return fresh;
}

tn_stage *tn_plan_add_stage(tn_plan *plan, const char *name, tn_stage_kind kind, tn_type type,
                            tn_place where, const tn_stage *before) {
    tn_stage *stage =
        TN_MAKE(plan->c, tn_stage, .name = name, .kind = kind, .type = type, .where = where);
    stage->result = stage->writer = stage;
    tn_plan_name_stage(plan, name, stage);
    TN_PUSH(plan->c, plan->stages, stage);
    for (int at = plan->stages.count - 1; before; at--) {
        plan->stages.items[at] = plan->stages.items[at - 1];
        plan->stages.items[at - 1] = stage;
        before = plan->stages.items[at] == before ? NULL : before;
    }
    return stage;
}

tn_loop *tn_stage_new_loop(tn_context *c, tn_stage *stage, const char *name, bool reduces) {
    tn_loop *loop = TN_MAKE(c, tn_loop, .name = name, .stage = stage, .reduces = reduces);
    loop->var = tn_var_new(c, name, tn_index_constant(c, 0), NULL, 1);
    TN_PUSH(c, stage->all_loops, loop);
    return loop;
}

tn_loop *tn_stage_add_axis(tn_context *c, tn_stage *stage, const char *name, const tn_index *extent,
                           bool reduces) {
    tn_loop *axis = tn_stage_new_loop(c, stage, name, reduces);
    axis->start = tn_index_constant(c, 0);
    axis->extent = axis->span = extent;
    axis->var = tn_var_new(c, name, extent ? axis->start : NULL,
                           extent ? tn_index_plus(c, extent, -1) : NULL, 1);
    if (reduces)
        TN_PUSH(c, stage->reduction_axes, axis);
    else
        TN_PUSH(c, stage->axes, axis);
    TN_PUSH(c, stage->loops, axis);
    return axis;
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

void tn_stage_allocate(tn_context *c, tn_stage *stage, tn_indices shape) {
    const tn_index *size;
    stage->memory.strides = tn_dense_strides(c, shape, &size);
    stage->memory.buffer = tn_buffer_new(c, stage->name, stage->type, TN_STORAGE_SCRATCH, size);
}

tn_indices tn_stage_stored_indices(tn_context *c, const tn_stage *stage, tn_indices declared) {
    if (!stage->array || !stage->array->stored.count)
        return declared;
    tn_indices stored = {0};
    TN_EACH (part, stage->array->stored) {
        const tn_index *index = tn_index_floor_div(c, declared.items[part.dimension], part.divisor);
        TN_PUSH(c, stored,
                part.block ? tn_index_mod(c, index, tn_index_constant(c, part.block)) : index);
    }
    return stored;
}

tn_indices tn_stage_own_indices(tn_context *c, const tn_stage *stage, const tn_stage *target) {
    /* An epilogue may take the axes in another order; linking has put them in its order. */
    const tn_loop_list *axes = target == stage ? &stage->axes : &stage->result_axes;
    tn_indices declared = {0};
    TN_EACH (axis, *axes)
        TN_PUSH(c, declared, axis->var->index);
    return tn_stage_stored_indices(c, target, declared);
}

const tn_index *tn_memory_offset(tn_context *c, const tn_memory *memory, tn_indices indices) {
    const tn_index *offset = tn_index_constant(c, 0);
    TN_EACH (index, indices) {
        const tn_index *step =
            memory->origins.count ? tn_index_sub(c, index, memory->origins.items[index_at]) : index;
        offset = tn_index_add(c, offset, tn_index_mul(c, step, memory->strides.items[index_at]));
    }
    return tn_index_collapse(c, offset);
}

const tn_index *tn_stage_reach(tn_context *c, const tn_stage *stage, int sign) {
    const tn_index *zero = tn_index_constant(c, 0), *reach = zero;
    TN_EACH (stride, stage->memory.strides) {
        const tn_index *last =
            tn_index_max(c, tn_index_plus(c, stage->shape.items[stride_at], -1), zero);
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
