/* rfactor: a new stage takes over the reduction, but for one loop, which becomes an axis of it.
 * For S[i] = sum over ko and ki, factoring ko gives R[ko, i] = sum over ki, and S[i] = sum of R. */
#include "schedule/inner_sum.h"
#include "schedule/steps/action.h"
#include "schedule/tracking.h"

static bool lies_in(tn_site site, const tn_stage *stage) {
    return site.loop && site.loop->stage == stage->id;
}

static void check(const tn_action *a) {
    if (!a->loop->is_ordered)
        tn_action_check_reduces(a);
    if (tn_inner_levels(a->stage))
        TN_REFUSE_ACTION(a, "'%s' has an embedded sum", a->stage->name);
    if (tn_is_tracking(a->stage))
        TN_REFUSE_ACTION(a, "'%s' tracks its extreme, which parts would lose", a->stage->name);
    const tn_stage_schedule *own = a->schedule;
    bool is_tied = own->tensorized.step || own->cached.step || own->subtotal.step ||
                   own->prefetches.count || own->packed.count;
    TN_EACH (other, a->plan->schedules)
        is_tied |=
            (tn_stage_is_pack_or_window(other->stage) && other->stage->consumer == a->stage->id) ||
            lies_in(other->computed, a->stage) || lies_in(other->stored, a->stage);
    if (is_tied)
        TN_REFUSE_ACTION(a,
                         "other steps already refer to the loops of '%s'\n  hint: rfactor it first",
                         a->stage->name);
    TN_EACH (loop, own->all_loops) {
        if (loop->is_mixed)
            TN_REFUSE_ACTION(a, "'%s' joins a reduction loop with another loop", loop->name);
        TN_EACH (part, loop->parts)
            if (part->is_ordered != loop->is_ordered)
                TN_REFUSE_ACTION(a, "'%s' joins the loop of a `for` with another loop", loop->name);
    }
}

const tn_index *tn_action_count_parts(const tn_action *a) {
    const tn_stage_schedule *owner = tn_plan_schedule(a->plan, a->loop->stage);
    const tn_index *count = tn_size_bound(a->c, tn_whole_spans(a->c, owner)[a->loop->id]);
    if (!count || tn_loop_is_endless(a->loop))
        TN_REFUSE_ACTION(a,
                         "the sizes do not bound loop '%s', each iteration of which would need "
                         "memory\n  hint: split it, and take the inner loop",
                         a->loop->name);
    return count;
}

/* Each loop of the stage has a twin in the partial stage, except reduction loops that do not run,
 * and those of a `for`, inside which it lies. */
typedef struct factoring {
    const tn_action *a;
    const tn_index **spans;
    tn_stage *partial;
    const tn_loop **twins; /* by id */
} factoring;

static void add_axis(factoring *f, const tn_loop *loop, bool reduces) {
    const tn_index *span = loop == f->a->loop         ? tn_action_count_parts(f->a)
                           : tn_loop_is_endless(loop) ? tn_index_constant(f->a->c, TN_MAX_SIZE)
                                                      : f->spans[loop->id];
    tn_loop form = {loop->name, .reduces = reduces, .extent = span, .span = span};
    f->twins[loop->id] = tn_stage_add_axis_like(f->a->c, f->partial, loop->reduces ? form : *loop);
}

static void add_axes(factoring *f) {
    const tn_action *a = f->a;
    /* The new axis is stored innermost if it runs innermost. */
    bool is_innermost = a->schedule->loops.items[a->schedule->loops.count - 1] == a->loop;
    if (!is_innermost)
        add_axis(f, a->loop, false);
    TN_EACH (axis, a->stage->axes)
        add_axis(f, axis, false);
    if (is_innermost)
        add_axis(f, a->loop, false);
    TN_EACH (loop, a->schedule->loops)
        if (loop->reduces && loop != a->loop)
            add_axis(f, loop, true);
}

/* Splits, fuses, orders and marks the partial stage's loops as the stage's own are. */
static void copy_loops(factoring *f, tn_stage_schedule *to) {
    tn_context *c = f->a->c;
    const tn_stage_schedule *from = f->a->schedule;
    TN_EACH (loop, from->all_loops) {
        if (loop->reduces || loop->is_ordered || tn_loop_is_axis(loop))
            continue;
        tn_loop form = tn_twin_form(c, f->twins, *loop, f->partial->id);
        f->twins[loop->id] = tn_loop_new(c, &to->all_loops, form);
    }
    to->loops = (tn_loop_list){0};
    TN_EACH (loop, from->loops)
        if (!loop->is_ordered)
            TN_PUSH(c, to->loops, f->twins[loop->id]);
    TN_EACH (mark, from->marks)
        if (!mark.loop->is_ordered)
            TN_PUSH(c, to->marks, (tn_mark){f->twins[mark.loop->id], mark.kind, mark.where});
}

/* Gives the partial stage the limits of the stage, and adds those of the reduction to `holds`. */
static const tn_node *copy_limits(const factoring *f, tn_bindings axes, const tn_node *holds) {
    tn_context *c = f->a->c;
    const tn_stage *stage = f->a->stage;
    tn_range_limits limits = {0};
    TN_EACH (axis, stage->reduction_axes)
        if (axis->extent != axis->span ||
            (axis == f->a->loop && tn_action_count_parts(f->a) != axis->span))
            TN_PUSH(c, limits,
                    (tn_range_limit){tn_index_slack(c, axis->var->index, axis->extent), axis});
    TN_EACH (limit, stage->limits)
        TN_PUSH(c, limits, limit);
    tn_loop_list over = f->partial->reduction_axes;
    TN_EACH (limit, limits) {
        /* A range may be read at an earlier axis, whose loops may now go beyond its end. */
        const tn_node *slack = tn_node_substitute(c, tn_node_index(c, limit.slack), axes);
        bool is_exposed = false;
        TN_EACH (axis, stage->reduction_axes)
            is_exposed |= axis != limit.axis && tn_index_uses(c, limit.slack, axis->var);
        limit.slack = tn_index_value(c, is_exposed ? tn_predicate_reads(c, slack, holds) : slack);
        if (tn_limit_reduces(limit))
            holds = tn_node_and(c, holds, tn_node_holds(c, limit.slack));
        if (tn_limit_reduces(limit) && over.count)
            TN_PUSH(c, f->partial->limits,
                    (tn_range_limit){limit.slack, over.items[over.count - 1]});
        else if (!tn_limit_reduces(limit) && !(limit.axis && limit.axis->is_ordered))
            TN_PUSH(c, f->partial->limits,
                    (tn_range_limit){limit.slack, limit.axis ? f->twins[limit.axis->id] : NULL});
    }
    return holds;
}

/* The stage's body over the partial stage's axes, giving the identity beyond the
 * reduction's end. */
static const tn_node *partial_body(const factoring *f) {
    tn_context *c = f->a->c;
    const tn_stage *stage = f->a->stage;
    tn_loop_list all = f->a->schedule->all_loops;
    const tn_index **values = tn_loop_table(c, all);
    TN_EACH (loop, all)
        values[loop->id] = f->twins[loop->id] ? f->twins[loop->id]->var->index : NULL;
    tn_derive_values(c, all, f->spans, values);

    tn_bindings axes = {0};
    TN_EACH (axis, stage->all_axes)
        if (!axis->is_ordered)
            TN_PUSH(c, axes, (tn_binding){axis->var, values[axis->id]});
    const tn_node *is_inside = tn_node_test(c, true);
    TN_EACH (loop, all) {
        /* A split may overshoot its parent. If that is an outer half, so does the loop above it. */
        const tn_loop *split = loop->reduces && loop->outer ? loop->parent : NULL;
        if (split && (!split->parent || split->outer))
            is_inside =
                tn_node_and(c, is_inside, tn_node_less(c, values[split->id], f->spans[split->id]));
    }
    is_inside = copy_limits(f, axes, is_inside);
    const tn_node *body =
        tn_predicate_reads(c, tn_node_substitute(c, stage->body, axes), is_inside);
    return tn_node_select(c, is_inside, body,
                          tn_reduction_identity(c, stage->reduction, stage->type));
}

/* Leaves the stage with one reduction loop, over the partial results. */
static void reduce_partials(const factoring *f) {
    const tn_action *a = f->a;
    tn_context *c = a->c;
    const tn_loop *kept = f->twins[a->loop->id];
    tn_stage_schedule old = *a->schedule, *schedule = a->schedule;
    schedule->all_loops = schedule->loops = (tn_loop_list){0};
    schedule->marks.items = NULL;
    schedule->marks.count = schedule->marks.capacity = 0;
    TN_EACH (loop, old.all_loops)
        if (!loop->reduces)
            TN_PUSH(c, schedule->all_loops, loop);
    tn_loop form = *kept;
    form.stage = a->stage->id;
    form.reduces = true;
    const tn_loop *over = tn_loop_new(c, &schedule->all_loops, form);
    TN_EACH (loop, old.loops)
        if (!loop->reduces || loop == a->loop)
            TN_PUSH(c, schedule->loops, loop->reduces ? over : loop);
    TN_EACH (mark, old.marks)
        if (!mark.loop->reduces)
            TN_PUSH(c, schedule->marks, mark);

    tn_stage *stage = tn_plan_redefine(a->plan, a->stage->id);
    stage->all_axes = stage->reduction_axes = stage->for_axes = (tn_loop_list){0};
    stage->limits = (tn_range_limits){0};
    TN_EACH (axis, a->stage->all_axes) {
        if (!axis->reduces)
            TN_PUSH(c, stage->all_axes, axis);
        if (axis->is_ordered)
            TN_PUSH(c, stage->for_axes, axis);
    }
    TN_EACH (limit, a->stage->limits)
        if (!tn_limit_reduces(limit))
            TN_PUSH(c, stage->limits, limit);
    TN_PUSH(c, stage->all_axes, over);
    TN_PUSH(c, stage->reduction_axes, over);
    tn_indices indices = {0};
    int next = 0;
    TN_EACH (axis, f->partial->axes)
        TN_PUSH(c, indices, (axis == kept ? over : stage->axes.items[next++])->var->index);
    stage->body = tn_read_new(c, f->partial, indices, NULL);
}

void tn_apply_rfactor(const tn_action *a) {
    check(a);
    if (a->loop->is_ordered) {
        tn_action_check_unmixed(a);
        tn_privatize(a);
        return;
    }
    tn_context *c = a->c;
    const tn_stage *stage = a->stage;
    tn_stage *partial =
        tn_action_new_stage(a, tn_action_result_name(a, "partial"), TN_STAGE_DEFINED, stage->type);
    TN_EACH (axis, stage->for_axes)
        if (axis->is_ordered)
            tn_stage_set_home(partial, stage->id);
    factoring f = {a, tn_whole_spans(c, a->schedule), partial,
                   TN_NEW(c, const tn_loop *, tn_loop_id_limit(a->schedule->all_loops))};
    add_axes(&f);
    tn_stage_add_tensor(c, partial);
    partial->body = partial_body(&f);
    if (partial->reduction_axes.count) {
        partial->reduction = stage->reduction;
        partial->initial = tn_reduction_identity(c, stage->reduction, stage->type);
    }
    tn_stage_schedule *schedule = tn_plan_add(a->plan, partial, stage->id);
    schedule->first_step = a->step;
    copy_loops(&f, schedule);
    reduce_partials(&f);
}
