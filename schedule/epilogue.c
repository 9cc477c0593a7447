/* Epilogues: with S[i] = sum(...) and Y[i] = max(S[i], 0), the stage S can store max(total, 0) to Y
 * itself. Y then has no loops, and S no memory. */
#include "schedule/graph.h"

/* The declared indices of a read. Behind a layout, only the consumer's own axes are recognised. */
static tn_indices declared_indices(tn_context *c, const tn_node *read, const tn_stage *stage,
                                   const tn_stage *consumer) {
    if (!tn_tensor_has_layout(stage->tensor))
        return tn_read_indices(c, read);
    tn_indices own = tn_axis_indices(c, consumer->axes);
    const tn_node *at_own =
        tn_read_new(c, stage, tn_stored_indices(c, stage->tensor, own), tn_read_predicate(read));
    return at_own == read ? own : (tn_indices){0};
}

/* The consumer's limits, given the stage's axis for each of its own. */
static tn_range_limits limits_over(tn_context *c, const tn_stage *consumer, tn_loop_list axes) {
    tn_bindings values = tn_bind_axes(c, consumer->axes, tn_axis_indices(c, axes));
    tn_range_limits limits = {0};
    TN_EACH (limit, consumer->limits)
        TN_PUSH(c, limits,
                (tn_range_limit){tn_index_substitute(c, limit.slack, values),
                                 limit.axis ? axes.items[tn_loop_find(consumer->axes, limit.axis)]
                                            : NULL});
    return limits;
}

static bool has_limit(tn_range_limits limits, const tn_index *slack) {
    TN_EACH (limit, limits)
        if (limit.slack == slack)
            return true;
    return false;
}

/* The stage must cover its consumer, and may be cut down to it unless it is an output. */
static bool has_same_ranges(const tn_stage *stage, tn_range_limits wanted) {
    TN_EACH (limit, stage->limits)
        if (limit.axis && !limit.axis->reduces && !has_limit(wanted, limit.slack))
            return false;
    return !wanted.count || !tn_stage_is_output(stage);
}

const tn_node *tn_elementwise_read(tn_context *c, const tn_graph *graph, const tn_stage *stage,
                                   const tn_stage *consumer, tn_loop_list *axes) {
    const tn_node *found = NULL;
    int count = 0;
    TN_EACH (read, tn_flow_of(graph, consumer).reads) {
        found = tn_reads(read, stage) ? read : found;
        count += tn_reads(read, stage);
    }
    if (!found || count != 1 || stage->axes.count != consumer->axes.count ||
        stage->home != consumer->home || consumer->for_axes.count || tn_placement_obstacle(stage))
        return NULL;
    tn_indices indices = declared_indices(c, found, stage, consumer);
    *axes = (tn_loop_list){0};
    TN_EACH (axis, consumer->axes)
        TN_EACH (index, indices)
            if (index == axis->var->index && stage->axes.items[index_at]->extent == axis->extent &&
                axes->count == axis_at)
                TN_PUSH(c, *axes, stage->axes.items[index_at]);
    if (axes->count != consumer->axes.count ||
        !has_same_ranges(stage, limits_over(c, consumer, *axes)))
        return NULL;
    /* Only the value that is stored may depend on it. */
    tn_stage rest = *consumer;
    rest.body = NULL;
    TN_EACH_OF (other, tn_stage_expressions(c, &rest))
        if (tn_replace_node(c, other, found, tn_node_zero(c, found->type)) != other)
            return NULL;
    return found;
}

static void check(const tn_plan *plan, const tn_graph *graph, const tn_stage *stage,
                  const tn_stage *epilogue) {
    tn_context *c = plan->c;
    const tn_step *step = tn_plan_schedule(plan, stage->id)->epilogue;
    const tn_stage_schedule *other = tn_plan_schedule(plan, epilogue->id);
    if (other->inlining)
        TN_REFUSE(c, step, "'%s' is inlined; name the stage that reads it", epilogue->name);
    if (tn_placement_obstacle(stage))
        TN_REFUSE(c, step, "'%s' %s, so it is computed whole, in its turn", stage->name,
                  tn_placement_obstacle(stage));
    if (stage->home != epilogue->home || epilogue->for_axes.count)
        TN_REFUSE(c, step,
                  "the stores of '%s' %s '%s'\n"
                  "  hint: compute_at keeps them close, and distribute turns a `for` into axes",
                  epilogue->name,
                  epilogue->for_axes.count
                      ? "keep the order of its `for`, and would lose it in the loops of"
                      : "are not in the same `for` as",
                  stage->name);
    int writer = tn_flow_of(graph, epilogue).writer;
    if (writer != epilogue->id)
        TN_REFUSE(c, step, "'%s' is already the epilogue of '%s'", epilogue->name,
                  tn_plan_stage(plan, writer)->name);
    if (other->first_loop_step)
        TN_REFUSE(c, other->first_loop_step,
                  "'%s' is the epilogue of '%s', and runs in that stage's loops", epilogue->name,
                  stage->name);
    tn_stages consumers = tn_flow_of(graph, stage).consumers;
    TN_EACH (consumer, consumers)
        if (consumer->id != epilogue->id)
            TN_REFUSE(c, step, "'%s' is not the only reader of '%s': '%s' reads it too",
                      epilogue->name, stage->name, consumer->name);
    if (!consumers.count)
        TN_REFUSE(c, step, "'%s' does not read '%s'", epilogue->name, stage->name);
}

static void share_site(tn_context *c, tn_site *own, tn_site other, const tn_stage *stage) {
    if (own->step && other.step && own->loop != other.loop)
        TN_REFUSE(c, other.step, "'%s' and its epilogue are placed differently", stage->name);
    if (other.step)
        *own = other;
}

void tn_absorb_epilogue(tn_plan *plan, tn_graph *graph, const tn_stage *stage) {
    tn_context *c = plan->c;
    tn_stage_schedule *schedule = tn_plan_edit(plan, stage->id);
    const tn_stage *epilogue = tn_plan_find(plan, schedule->epilogue->other);
    check(plan, graph, stage, epilogue);

    tn_stage *merged = tn_plan_redefine(plan, stage->id);
    const tn_node *read = tn_elementwise_read(c, graph, stage, epilogue, &merged->result_axes);
    if (!read)
        TN_REFUSE(c, schedule->epilogue,
                  "'%s' is not elementwise in '%s': it must have the same extents, and "
                  "read each element just at its own axes",
                  epilogue->name, stage->name);
    tn_bindings axes = tn_bind_axes(c, epilogue->axes, tn_axis_indices(c, merged->result_axes));
    merged->total = tn_var_typed(c, stage->name, stage->type);
    merged->finish = tn_node_substitute(
        c, tn_replace_node(c, epilogue->body, read, tn_node_symbol(c, merged->total)), axes);
    merged->result = epilogue->id;
    merged->limits = limits_over(c, epilogue, merged->result_axes);
    TN_EACH (limit, stage->limits)
        if (!has_limit(merged->limits, limit.slack))
            TN_PUSH(c, merged->limits, limit);
    graph->flows.items[epilogue->id].writer = stage->id;

    const tn_stage_schedule *other = tn_plan_schedule(plan, epilogue->id);
    schedule->streams |= other->streams;
    schedule->streamed_bytes = tn_larger(schedule->streamed_bytes, other->streamed_bytes);
    share_site(c, &schedule->computed, other->computed, stage);
    share_site(c, &schedule->stored, other->stored, stage);
}
