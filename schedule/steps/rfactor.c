/* rfactor: a new stage takes over the reduction, but for one loop, which becomes an axis of it.
 * For S[i] = sum over ko and ki, factoring ko gives R[ko, i] = sum over ki, and S[i] = sum of R. */
#include "schedule/steps/action.h"

static bool lies_in(tn_site site, const tn_stage *stage) {
    return site.loop && site.loop->stage == stage->id;
}

static void check(const tn_action *a) {
    tn_action_check_reduces(a);
    const tn_stage_schedule *own = a->schedule;
    bool is_tied =
        own->tensorized.step || own->cached.step || own->subtotal.step || own->prefetches.count;
    TN_EACH (other, a->plan->schedules)
        is_tied |= (tn_stage_is_copy(other->stage) && other->stage->consumer == a->stage->id) ||
                   lies_in(other->computed, a->stage) || lies_in(other->stored, a->stage);
    if (is_tied)
        TN_REFUSE_ACTION(a,
                         "other steps already refer to the loops of '%s'\n  hint: rfactor it first",
                         a->stage->name);
    TN_EACH (loop, own->loops)
        if (loop->is_mixed)
            TN_REFUSE_ACTION(a, "'%s' joins a reduction loop with another loop", loop->name);
}

/* Each loop of the stage has a twin in the partial stage, except reduction loops that do not run.
 */
typedef struct factoring {
    const tn_action *a;
    const tn_index **spans;
    tn_stage *partial;
    const tn_loop **twins; /* by position in the stage's `all_loops` */
} factoring;

static const tn_loop **twin_of(const factoring *f, const tn_loop *loop) {
    return &f->twins[tn_loop_find(f->a->schedule->all_loops, loop)];
}

static void add_axis(factoring *f, const tn_loop *loop, bool reduces) {
    *twin_of(f, loop) =
        tn_stage_add_axis(f->a->c, f->partial, loop->name, f->spans[loop->id], reduces);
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
        if (loop->reduces || tn_loop_is_axis(loop))
            continue;
        tn_loop twin = {loop->name, f->partial->id, .factor = loop->factor};
        twin.parent = loop->parent ? *twin_of(f, loop->parent) : NULL;
        twin.outer = loop->outer ? *twin_of(f, loop->outer) : NULL;
        TN_EACH (part, loop->parts)
            TN_PUSH(c, twin.parts, *twin_of(f, part));
        *twin_of(f, loop) = tn_loop_new(c, &to->all_loops, twin);
    }
    to->loops = (tn_loop_list){0};
    TN_EACH (loop, from->loops)
        TN_PUSH(c, to->loops, *twin_of(f, loop));
    TN_EACH (mark, from->marks)
        TN_PUSH(c, to->marks, (tn_mark){*twin_of(f, mark.loop), mark.kind, mark.where});
}

/* The stage's body over the partial stage's axes, giving the identity beyond the reduction's end.
 */
static const tn_node *partial_body(const factoring *f) {
    tn_context *c = f->a->c;
    const tn_stage *stage = f->a->stage;
    tn_loop_list all = f->a->schedule->all_loops;
    const tn_index **values = tn_loop_table(c, all);
    TN_EACH (loop, all)
        values[loop->id] = f->twins[loop_at] ? f->twins[loop_at]->var->index : NULL;
    tn_derive_values(c, all, f->spans, values);

    tn_bindings axes = {0};
    TN_EACH (axis, stage->all_axes)
        TN_PUSH(c, axes, (tn_binding){axis->var, values[axis->id]});
    const tn_node *is_inside = tn_node_test(c, true);
    TN_EACH (loop, all) {
        /* A split may overshoot its parent. If that is an outer half, so does the loop above it. */
        const tn_loop *split = loop->reduces && loop->outer ? loop->parent : NULL;
        if (split && (!split->parent || split->outer))
            is_inside =
                tn_node_and(c, is_inside, tn_node_less(c, values[split->id], f->spans[split->id]));
    }
    const tn_node *body =
        tn_predicate_reads(c, tn_node_substitute(c, stage->body, axes), is_inside);
    return tn_node_select(c, is_inside, body,
                          tn_reduction_identity(c, stage->reduction, stage->type));
}

/* Leaves the stage with one reduction loop, over the partial results. */
static void reduce_partials(const factoring *f) {
    const tn_action *a = f->a;
    tn_context *c = a->c;
    const tn_loop *kept = *twin_of(f, a->loop);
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
    stage->all_axes = stage->reduction_axes = (tn_loop_list){0};
    TN_EACH (axis, stage->axes)
        TN_PUSH(c, stage->all_axes, axis);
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
    tn_context *c = a->c;
    const tn_stage *stage = a->stage;
    tn_stage *partial =
        tn_action_new_stage(a, tn_action_result_name(a, "partial"), TN_STAGE_DEFINED, stage->type);
    factoring f = {a, tn_whole_spans(c, a->schedule), partial,
                   TN_NEW(c, const tn_loop *, a->schedule->all_loops.count)};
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
