/* rfactor: a new stage takes over the reduction, but for one loop, which becomes an axis of it. */
#include "schedule/steps/steps.h"

static void check(const tn_action *a) {
    tn_action_check_unmixed(a);
    if (!a->loop->reduces)
        TN_REFUSE(a->c, a->step, "'%s' is not a reduction loop", a->loop->name);
    const tn_stage *stage = a->stage;
    bool is_tied =
        stage->tensorized || stage->cached.step || stage->subtotal.step || stage->prefetches.count;
    TN_EACH (other, a->plan->stages)
        is_tied |= other->reader == stage ||
                   (other->computed.loop && other->computed.loop->stage == stage) ||
                   (other->stored.loop && other->stored.loop->stage == stage);
    if (is_tied)
        TN_REFUSE(a->c, a->step,
                  "other steps already refer to the loops of '%s'\n  hint: rfactor it first",
                  stage->name);
    TN_EACH (loop, stage->loops)
        if (loop->is_mixed)
            TN_REFUSE(a->c, a->step, "'%s' joins a reduction loop with another loop", loop->name);
}

static tn_loop *copy_of(const tn_stage *stage, tn_loop **copies, const tn_loop *loop) {
    return loop ? copies[tn_loop_find(stage->all_loops, loop)] : NULL;
}

/* Gives `partial` the stage's own axes, split and fused alike. Returns each loop's copy. */
static tn_loop **copy_plain_loops(tn_context *c, const tn_stage *stage, tn_stage *partial) {
    tn_loop **copies = TN_NEW(c, tn_loop *, stage->all_loops.count);
    TN_EACH (loop, stage->all_loops)
        if (!loop->reduces)
            copies[loop_at] = tn_loop_is_axis(loop)
                                  ? tn_stage_add_axis(c, partial, loop->name, loop->extent, false)
                                  : tn_stage_new_loop(c, partial, loop->name, false);
    TN_EACH (loop, stage->all_loops) {
        tn_loop *copy = copies[loop_at];
        if (!copy)
            continue;
        copy->factor = loop->factor;
        copy->parent = copy_of(stage, copies, loop->parent);
        copy->outer = copy_of(stage, copies, loop->outer);
        copy->inner = copy_of(stage, copies, loop->inner);
        copy->fused = copy_of(stage, copies, loop->fused);
        TN_EACH (part, loop->parts)
            TN_PUSH(c, copy->parts, copy_of(stage, copies, part));
    }
    return copies;
}

/* The stage's body over the axes of `partial`, giving the identity beyond the reduction's end. */
static const tn_node *partial_body(tn_context *c, const tn_stage *stage, tn_loop **copies,
                                   tn_loop_cuts cuts) {
    tn_bindings axes = {0};
    const tn_node *is_inside = tn_node_test(c, true);
    TN_EACH (loop, stage->all_loops) {
        if (!loop->reduces) {
            TN_PUSH(c, axes, (tn_binding){loop->var, copies[loop_at]->var->index});
            continue;
        }
        const tn_index *value = tn_loop_value(c, loop, cuts);
        TN_PUSH(c, axes, (tn_binding){loop->var, value});
        if (loop->outer && (!loop->parent || loop->parent->inner == loop))
            is_inside = tn_node_and(c, is_inside, tn_node_less(c, value, loop->span));
    }
    const tn_node *body = tn_guard_reads(c, tn_node_substitute(c, stage->body, axes), is_inside);
    return tn_node_select(c, is_inside, body,
                          tn_reduction_identity(c, stage->reduction, stage->type));
}

/* Leaves the stage with one reduction loop, over the partial results. */
static void reduce_partials(const tn_action *a, tn_stage *partial, const tn_loop *kept) {
    tn_context *c = a->c;
    tn_stage *stage = a->stage;
    tn_loop_list leaves = stage->loops, all = stage->all_loops;
    stage->all_loops = stage->reduction_axes = stage->loops = (tn_loop_list){0};
    TN_EACH (loop, all)
        if (!loop->reduces)
            TN_PUSH(c, stage->all_loops, loop);
    tn_loop *over = tn_stage_add_axis(c, stage, kept->name, kept->extent, true);
    stage->loops.count = 0;
    TN_EACH (loop, leaves)
        if (!loop->reduces || loop == a->loop)
            TN_PUSH(c, stage->loops, loop->reduces ? over : loop);
    tn_indices indices = {0};
    int next = 0;
    TN_EACH (axis, partial->axes)
        TN_PUSH(c, indices, (axis == kept ? over : stage->axes.items[next++])->var->index);
    stage->body = tn_read_new(c, partial, indices, NULL);
}

void tn_apply_rfactor(const tn_action *a) {
    check(a);
    tn_context *c = a->c;
    tn_stage *stage = a->stage;
    tn_stage_measure(c, stage);
    tn_stage *partial = tn_plan_add_stage(a->plan, tn_action_result_name(a, "partial"),
                                          TN_STAGE_DEFINED, stage->type, a->step->where, stage);
    partial->mention = a->step;
    /* The new axis is stored innermost if it runs innermost. */
    bool is_innermost = stage->loops.items[stage->loops.count - 1] == a->loop;
    tn_loop *kept =
        is_innermost ? NULL : tn_stage_add_axis(c, partial, a->loop->name, a->loop->span, false);
    tn_loop **copies = copy_plain_loops(c, stage, partial);
    kept = kept ? kept : tn_stage_add_axis(c, partial, a->loop->name, a->loop->span, false);

    tn_loop_cuts cuts = {0};
    tn_loop_list leaves = {0};
    TN_EACH (loop, stage->loops) {
        tn_loop *copy = loop == a->loop ? kept
                        : loop->reduces
                            ? tn_stage_add_axis(c, partial, loop->name, loop->span, true)
                            : copy_of(stage, copies, loop);
        copy->kind = loop->kind;
        copy->marked = loop->marked;
        TN_PUSH(c, cuts, (tn_loop_cut){loop, copy->var->index});
        TN_PUSH(c, leaves, copy);
    }
    partial->loops = leaves;
    TN_EACH (axis, partial->axes)
        TN_PUSH(c, partial->extents, axis->extent);
    partial->shape = partial->extents;
    tn_stage_allocate(c, partial, partial->shape);
    partial->body = partial_body(c, stage, copies, cuts);
    if (partial->reduction_axes.count) {
        partial->reduction = stage->reduction;
        partial->initial = tn_reduction_identity(c, stage->reduction, stage->type);
    }
    reduce_partials(a, partial, kept);
}
