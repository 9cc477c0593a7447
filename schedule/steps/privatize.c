/* Private copies of scattered totals. For `for y { Bins[I[y]] += 1 }` with y split into yo and yi,
 * R = Bins.update.rfactor(yo) gives three stages, in which no two values of yo meet:
 *
 *   R.start[yo, b] = 0
 *   for yo, yi { R[yo, I[y]] += 1 }
 *   Bins[b] += sum(R[yo, b] for yo) */
#include "schedule/steps/action.h"

/* `copy` among the others: last if its loop runs innermost, so that the lanes lie side by side. */
static tn_indices with_copy(const tn_action *a, tn_indices indices, const tn_index *copy) {
    tn_loop_list loops = a->schedule->loops;
    bool is_last = loops.items[loops.count - 1] == a->loop;
    tn_indices all = {0};
    if (!is_last)
        TN_PUSH(a->c, all, copy);
    TN_EACH (index, indices)
        TN_PUSH(a->c, all, index);
    if (is_last)
        TN_PUSH(a->c, all, copy);
    return all;
}

static const tn_stage *add_start(const tn_action *a, const char *name, const tn_index *count) {
    tn_context *c = a->c;
    const tn_stage *stage = a->stage;
    tn_stage *start =
        tn_action_new_stage(a, tn_plan_fresh_name(a->plan, tn_format(c, "%s.start", name)),
                            TN_STAGE_DEFINED, stage->type);
    tn_stage_add_dimensions(c, start, with_copy(a, stage->tensor->shape, count),
                            with_copy(a, stage->tensor->spans, count));
    tn_stage_add_tensor(c, start)->is_updated = true;
    /* Adding -0 changes nothing, not even an element that is -0. */
    start->body = stage->accumulation == TN_OP_ADD && tn_type_is_float(stage->type)
                      ? tn_node_real(c, stage->type, -0.0)
                      : tn_reduction_identity(c, stage->accumulation, stage->type);
    tn_plan_add(a->plan, start, stage->old->id);
    return start;
}

/* The loops of the stage, for another one. They keep their ids and variables. */
static const tn_loop **make_twins(tn_context *c, tn_loop_list all, int stage) {
    const tn_loop **twins = TN_NEW(c, const tn_loop *, tn_loop_id_limit(all));
    TN_EACH (loop, all) {
        tn_loop form = tn_twin_form(c, twins, *loop, stage);
        twins[loop->id] = tn_duplicate(c, &form, sizeof form);
    }
    return twins;
}

/* Points the one read of the old total, which is the start of a sum or an operand, at `read`. */
static void redirect_total(tn_context *c, tn_stage *scatter, const tn_stage *old,
                           const tn_stage *carried) {
    const tn_node **node = scatter->reduction ? &scatter->initial : &scatter->body;
    TN_EACH_OF (read, tn_reads_in(c, *node))
        if (tn_reads(read, old))
            *node = tn_replace_node(
                c, *node, read, tn_read_new(c, carried, scatter->indices, tn_read_predicate(read)));
}

static const tn_stage *add_scatter(const tn_action *a, const char *name, const tn_stage *start) {
    tn_context *c = a->c;
    const tn_stage *stage = a->stage;
    tn_stage *carried = tn_action_new_stage(a, name, TN_STAGE_INPUT, stage->type);
    carried->tensor = start->tensor;
    carried->old = start;
    carried->is_read = !stage->reduction;
    tn_stage_set_home(carried, carried->id + 1);
    tn_plan_add(a->plan, carried, stage->id);

    tn_stage *scatter = tn_action_new_stage(a, name, TN_STAGE_DEFINED, stage->type);
    const tn_loop **twins = make_twins(c, a->schedule->all_loops, scatter->id);
    scatter->tensor = start->tensor;
    scatter->old = carried;
    scatter->all_axes = tn_twins_of(c, twins, stage->all_axes);
    scatter->for_axes = tn_twins_of(c, twins, stage->for_axes);
    scatter->result_axes = scatter->axes = tn_twins_of(c, twins, stage->axes);
    scatter->reduction_axes = tn_twins_of(c, twins, stage->reduction_axes);
    TN_EACH (limit, stage->limits)
        TN_PUSH(c, scatter->limits,
                (tn_range_limit){limit.slack, limit.axis ? twins[limit.axis->id] : NULL});
    scatter->indices = with_copy(a, tn_stage_store_indices(c, stage, stage), a->loop->var->index);
    scatter->accumulation = stage->accumulation;
    scatter->reduction = stage->reduction;
    scatter->body = stage->body;
    scatter->initial = stage->initial;
    redirect_total(c, scatter, stage->old, carried);

    tn_stage_schedule *schedule = tn_plan_add(a->plan, scatter, stage->id);
    schedule->first_step = schedule->first_loop_step = a->step;
    schedule->all_loops = tn_twins_of(c, twins, a->schedule->all_loops);
    schedule->loops = tn_twins_of(c, twins, a->schedule->loops);
    schedule->reordering = a->schedule->reordering;
    TN_PUSH(c, schedule->packed, twins[a->loop->id]);
    TN_EACH (mark, a->schedule->marks)
        TN_PUSH(c, schedule->marks, (tn_mark){twins[mark.loop->id], mark.kind, mark.where});
    return scatter;
}

/* Leaves the stage with a loop over each dimension of its tensor, and one over the copies. */
static void join_copies(const tn_action *a, const tn_stage *scatter, const tn_index *count) {
    tn_context *c = a->c;
    tn_stage *join = tn_plan_redefine(a->plan, a->stage->id);
    join->all_axes = join->for_axes = join->axes = join->result_axes = join->reduction_axes =
        (tn_loop_list){0};
    join->limits = (tn_range_limits){0};
    join->indices = tn_stage_add_dimensions(c, join, join->tensor->shape, join->tensor->spans);
    const tn_loop *copy = tn_stage_add_axis(c, join, a->loop->name, count, true);
    join->reduction = join->accumulation;
    join->accumulation = TN_OP_NONE;
    join->initial = tn_read_new(c, join->old, join->indices, NULL);
    join->body = tn_read_new(c, scatter, with_copy(a, join->indices, copy->var->index), NULL);
    *a->schedule =
        (tn_stage_schedule){join, join->all_axes, join->all_axes,
                            .first_step = a->schedule->first_step, .epoch = a->schedule->epoch};
    a->schedule->all_loops.capacity = join->all_axes.count;
}

void tn_privatize(const tn_action *a) {
    const tn_stage *stage = a->stage;
    const tn_index *count = tn_action_count_parts(a);
    const char *name = tn_action_result_name(a, "partial");
    const tn_stage *scatter = add_scatter(a, name, add_start(a, name, count));
    TN_EACH (id, a->plan->order)
        if (tn_plan_stage(a->plan, id)->home == stage->id)
            tn_plan_redefine(a->plan, id)->home = id == stage->old->id ? stage->home : scatter->id;
    join_copies(a, scatter, count);
}
