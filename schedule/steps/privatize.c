/* Private copies of scattered totals. For `for y { Bins[I[y]] += 1 }` with y split into yo and yi,
 * R = Bins.update.rfactor(yo) gives three stages, in which no two values of yo meet:
 *
 *   R.start[yo, b] = 0
 *   for yo, yi { R[yo, I[y]] += 1 }
 *   Bins[b] += sum(R[yo, b] for yo)
 *
 * The `for` may hold other statements too, which stay where they are. */
#include "schedule/dependence.h"
#include "schedule/steps/action.h"

/* The indices with one more, which picks the private copy. It comes first, unless its loop runs
 * innermost: the lanes then lie side by side. */
static tn_indices with_copy(const tn_action *a, tn_indices indices, const tn_index *copy) {
    tn_loop_list loops = tn_plan_schedule(a->plan, a->loop->stage)->loops;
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

/* Whether the stage lies in the `for` of the step's loop, or holds it. */
static bool is_in_loop(const tn_action *a, const tn_stage *stage) {
    while (stage->id != a->loop->stage && stage->home != TN_NO_STAGE)
        stage = tn_plan_stage(a->plan, stage->home);
    return stage->id == a->loop->stage;
}

static const char *text_of(const tn_action *a, tn_reference reference) {
    for (const tn_stage *inner = reference.stage; inner->home != TN_NO_STAGE;) {
        inner = tn_plan_stage(a->plan, inner->home);
        reference = tn_reference_within(a->c, reference, inner);
    }
    return tn_reference_text(a->c, reference, a->stage);
}

static _Noreturn void refuse(const tn_action *a, tn_reference other) {
    TN_REFUSE_ACTION(a, "%s may depend on %s, so the iterations of '%s' cannot have copies",
                     text_of(a, other), text_of(a, tn_store_reference(a->c, a->stage, a->stage)),
                     a->loop->name);
}

/* How the stage joins a value to each element. Nothing else in the `for` may touch its tensor. */
static tn_op find_accumulation(const tn_action *a) {
    tn_context *c = a->c;
    const tn_stage *stage = a->stage;
    const tn_node *total = NULL;
    TN_EACH_OF (read, tn_reads_in(c, stage->reduction ? stage->initial : stage->body))
        if (tn_is_old_value(c, stage, read))
            total = read;
    tn_op op = TN_OP_NONE;
    const tn_node *term = total ? tn_accumulated_term(c, stage, total, &op) : NULL;
    TN_EACH (id, a->plan->order) {
        const tn_stage *other = tn_plan_stage(a->plan, id);
        if (other->kind == TN_STAGE_INPUT || !is_in_loop(a, other))
            continue;
        tn_stage rest = *other;
        rest.body = term && id == stage->id ? term : rest.body;
        rest.initial = term && id == stage->id ? NULL : rest.initial;
        TN_EACH_OF (expression, tn_stage_expressions(c, &rest))
            TN_EACH_OF (read, tn_reads_in(c, expression))
                if (tn_same_tensor(tn_producer(a->plan, read), stage) &&
                    (read != total || term || id != stage->id))
                    refuse(a, tn_read_reference(c, other, read));
        if (id != stage->id && tn_same_tensor(other, stage))
            refuse(a, tn_store_reference(c, other, other));
    }
    if (!term && total)
        refuse(a, tn_read_reference(c, stage, total));
    if (!term)
        TN_REFUSE_ACTION(a, "'%s' is not a reduction loop, as '%s' adds to nothing in it",
                         a->loop->name, stage->name);
    return op;
}

/* The versions of the tensor that an iteration of each `for` starts with, the outermost first. */
static tn_stages find_carried(const tn_action *a) {
    tn_stages carried = {0};
    TN_EACH (id, a->plan->order) {
        const tn_stage *version = tn_plan_stage(a->plan, id);
        if (version->kind == TN_STAGE_INPUT && tn_same_tensor(version, a->stage) &&
            is_in_loop(a, version))
            TN_PUSH(a->c, carried, version);
    }
    return carried;
}

static const tn_stage *add_start(const tn_action *a, const char *name, const tn_index *count,
                                 tn_op op, const tn_stage *first) {
    tn_context *c = a->c;
    const tn_stage *stage = a->stage;
    tn_stage *start =
        tn_action_new_stage(a, tn_plan_fresh_name(a->plan, tn_format(c, "%s.start", name)),
                            TN_STAGE_DEFINED, stage->type);
    tn_stage_set_home(start, tn_plan_stage(a->plan, a->loop->stage)->home);
    tn_stage_add_dimensions(c, start, with_copy(a, stage->tensor->shape, count),
                            with_copy(a, stage->tensor->spans, count));
    tn_stage_add_tensor(c, start)->is_updated = true;
    /* Adding -0 changes nothing, not even an element that is -0. */
    start->body = op == TN_OP_ADD && tn_type_is_float(stage->type)
                      ? tn_node_real(c, stage->type, -0.0)
                      : tn_reduction_identity(c, op, stage->type);
    tn_plan_add(a->plan, start, first->id);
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

static const tn_stage *add_scatter(const tn_action *a, const char *name, const tn_stage *start,
                                   tn_stages versions) {
    tn_context *c = a->c;
    const tn_stage *stage = a->stage, *carried = start;
    int id = a->plan->schedules.count + versions.count;
    TN_EACH (version, versions) {
        tn_stage *next = tn_action_new_stage(a, name, TN_STAGE_INPUT, stage->type);
        next->tensor = start->tensor;
        next->old = carried;
        next->is_read = !stage->reduction;
        tn_stage_set_home(next, version->home == stage->id ? id : version->home);
        carried = tn_plan_add(a->plan, next, version->id)->stage;
    }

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
    if (a->loop->stage == stage->id)
        TN_PUSH(c, schedule->packed, twins[a->loop->id]);
    else
        TN_PUSH(c, tn_plan_edit(a->plan, a->loop->stage)->packed, a->loop);
    TN_EACH (mark, a->schedule->marks)
        TN_PUSH(c, schedule->marks, (tn_mark){twins[mark.loop->id], mark.kind, mark.where});
    return scatter;
}

/* Leaves the stage with a loop over each dimension of its tensor, and one over the copies. */
static void join_copies(const tn_action *a, const tn_stage *scatter, const tn_index *count,
                        tn_op op) {
    tn_context *c = a->c;
    tn_stage *join = tn_plan_redefine(a->plan, a->stage->id);
    join->all_axes = join->for_axes = join->axes = join->result_axes = join->reduction_axes =
        (tn_loop_list){0};
    join->limits = (tn_range_limits){0};
    join->indices = tn_stage_add_dimensions(c, join, join->tensor->shape, join->tensor->spans);
    const tn_loop *copy = tn_stage_add_axis(c, join, a->loop->name, count, true);
    join->reduction = op;
    join->accumulation = TN_OP_NONE;
    join->initial = tn_read_new(c, join->old, join->indices, NULL);
    join->body = tn_read_new(c, scatter, with_copy(a, join->indices, copy->var->index), NULL);
    *a->schedule =
        (tn_stage_schedule){join, join->all_axes, join->all_axes,
                            .first_step = a->schedule->first_step, .epoch = a->schedule->epoch};
    a->schedule->all_loops.capacity = join->all_axes.count;
}

/* Takes a stage out of the `for`. The step's own also moves behind it, where the copies are
 * complete. */
static void move_out(const tn_action *a, int id) {
    tn_plan *plan = a->plan;
    int end = tn_plan_position(plan, a->loop->stage), at = tn_plan_position(plan, id);
    tn_plan_redefine(plan, id)->home = tn_plan_stage(plan, a->loop->stage)->home;
    for (; id == a->stage->id && at < end; at++) {
        plan->order.items[at] = plan->order.items[at + 1];
        plan->order.items[at + 1] = id;
    }
}

void tn_privatize(const tn_action *a) {
    const tn_stage *stage = a->stage;
    tn_op op = find_accumulation(a);
    const tn_index *count = tn_action_count_parts(a);
    const char *name = tn_action_result_name(a, "partial");
    tn_stages versions = find_carried(a);
    const tn_stage *scatter =
        add_scatter(a, name, add_start(a, name, count, op, versions.items[0]), versions);
    TN_EACH (version, versions)
        move_out(a, version->id);
    TN_EACH (id, a->plan->order)
        if (tn_plan_stage(a->plan, id)->home == stage->id)
            tn_plan_redefine(a->plan, id)->home = scatter->id;
    move_out(a, stage->id);
    join_copies(a, scatter, count, op);
}
