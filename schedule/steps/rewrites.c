/* What the steps that rewrite a stage's definition share: when they may, how they begin and end,
 * and how a part of the expression gets a stage of its own. */
#include "schedule/steps/rewrites.h"

#include "schedule/inner_sum.h"
#include "schedule/steps/action.h"
#include "schedule/tracking.h"

#include <string.h>

const char *tn_rewrite_obstacle(tn_context *c, const tn_stage_schedule *schedule) {
    const tn_stage *stage = schedule->stage;
    if (stage->kind != TN_STAGE_DEFINED)
        return "is not a statement of the kernel";
    if (schedule->first_step)
        return "has been scheduled already\n  hint: rewrite it first";
    if (stage->for_axes.count)
        return "holds the loops of a `for`";
    if (tn_inner_levels(stage))
        return "has an embedded sum\n  hint: rewrite it before that step";
    if (tn_is_tracking(stage))
        return "tracks its extreme\n  hint: rewrite it before that step";
    return tn_stage_is_bounded(c, stage) ? NULL : "has a range that the sizes do not bound";
}

bool tn_is_plain_reduction(const tn_stage *stage) {
    return stage->reduction && !stage->limits.count && !stage->initial->uses.buffers;
}

int64_t tn_count_terms(const tn_stage *stage) {
    int64_t terms = 1;
    TN_EACH (axis, stage->reduction_axes) {
        if (!tn_index_is_constant(axis->extent))
            return INT64_MAX;
        terms = tn_saturating_mul(terms, tn_larger(axis->extent->constant, 1));
    }
    return terms;
}

tn_stage *tn_action_begin_rewrite(const tn_action *a) {
    const char *obstacle = tn_rewrite_obstacle(a->c, a->schedule);
    if (obstacle)
        TN_REFUSE_ACTION(a, "'%s' %s", a->stage->name, obstacle);
    tn_expand_stage(a->plan, a->stage->id, NULL);
    return tn_plan_redefine(a->plan, a->stage->id);
}

const tn_stage *tn_action_expand_other(const tn_action *a) {
    tn_expand_stage(a->plan, a->other->id, NULL);
    return tn_plan_stage(a->plan, a->other->id);
}

void tn_action_end_rewrite(const tn_action *a, const tn_stage *stage) {
    tn_loop_list axes = stage->all_axes;
    TN_UNSHARE(axes); /* so that new loops do not become axes */
    a->schedule->all_loops = a->schedule->loops = axes;
}

void tn_action_take_from(const tn_action *a, int id, const tn_node *value) {
    tn_stage *stage = tn_plan_redefine(a->plan, id);
    tn_stage_drop_reduction(stage, value);
    tn_action ended = *a;
    ended.schedule = tn_plan_edit(a->plan, id);
    tn_action_end_rewrite(&ended, stage);
}

const char *tn_fresh_axis_name(tn_context *c, const tn_stage *stage, const char *name) {
    TN_EACH (axis, stage->all_axes)
        if (!strcmp(axis->name, name))
            return tn_fresh_axis_name(c, stage, tn_format(c, "%s_", name));
    return name;
}

bool tn_uses_any(tn_context *c, const tn_node *node, tn_loop_list axes) {
    TN_EACH (axis, axes)
        if (tn_node_uses(c, node, axis->var))
            return true;
    return false;
}

bool tn_stands_alone(const tn_plan *plan, const tn_node *node) {
    TN_EACH_OF (read, tn_reads_in(plan->c, node)) {
        const tn_stage *producer = tn_producer(plan, read);
        if (tn_stage_is_pack_or_window(producer) || !tn_read_is_safe(plan->c, read, producer))
            return false;
    }
    return true;
}

const tn_node *tn_action_keep_in_bounds(const tn_action *a, const tn_node *node,
                                        tn_loop_list left) {
    tn_context *c = a->c;
    const tn_node *has_points = tn_node_test(c, true);
    TN_EACH (axis, left)
        has_points = tn_node_and(c, has_points, tn_node_holds(c, axis->var->upper));
    return tn_stands_alone(a->plan, node) ? node : tn_predicate_reads(c, node, has_points);
}

/* How close to the last dimension of some read the axis comes, where it takes small steps. */
static int depth_in_reads(tn_context *c, tn_nodes reads, const tn_loop *axis) {
    int depth = TN_MAX_RANK;
    TN_EACH (read, reads)
        for (int d = 1; d < read->count; d++) {
            const tn_index *stride =
                tn_index_stride(c, tn_index_value(c, read->operands[d]), axis->var);
            if (!stride || (!tn_index_is(stride, 0) && tn_index_greatest(c, stride) <= 2))
                depth = (int)tn_smaller(depth, read->count - 1 - d);
        }
    return depth;
}

const tn_node *tn_action_add_part(const tn_action *a, const char *name, const tn_node *body,
                                  tn_loop_list kept, tn_loop_list summed) {
    tn_context *c = a->c;
    body = tn_action_keep_in_bounds(
        a, body, tn_loops_without(c, tn_loops_without(c, a->stage->all_axes, kept), summed));
    tn_stage *part = tn_action_new_stage(a, name, TN_STAGE_DEFINED, body->type);
    tn_bindings axes = {0};
    for (int reduces = 0; reduces < 2; reduces++)
        TN_EACH (axis, reduces ? summed : kept) {
            tn_loop form = *axis;
            form.reduces = reduces;
            TN_PUSH(c, axes,
                    (tn_binding){axis->var, tn_stage_add_axis_like(c, part, form)->var->index});
        }
    part->body = tn_node_substitute(c, body, axes);
    if (summed.count) {
        part->reduction = TN_OP_ADD;
        part->initial = tn_node_zero(c, body->type);
    }
    tn_stage_add_tensor(c, part);
    tn_plan_add(a->plan, part, a->stage->id);
    return tn_read_new(c, part, tn_axis_indices(c, kept), NULL);
}

const tn_node *tn_action_split_off(const tn_action *a, const tn_node *body, tn_loop_list summed) {
    tn_context *c = a->c;
    tn_nodes reads = tn_reads_in(c, body);
    tn_loop_list kept = {0};
    for (int depth = TN_MAX_RANK; depth >= 0; depth--)
        TN_EACH (axis, a->stage->all_axes)
            if (tn_loop_find(summed, axis) < 0 && tn_node_uses(c, body, axis->var) &&
                depth_in_reads(c, reads, axis) == depth)
                TN_PUSH(c, kept, axis);
    if (kept.count > TN_MAX_RANK)
        TN_REFUSE_ACTION(a, "the new stage would have more than %d dimensions", TN_MAX_RANK);
    return tn_action_add_part(a, tn_action_result_name(a, "part"), body, kept, summed);
}
