#include "schedule/graph.h"

static void add_reads(tn_context *c, tn_graph *graph, const tn_stage *stage, const tn_node *node) {
    TN_EACH_OF (read, tn_reads_in(c, node)) {
        tn_flow *producer = &graph->flows.items[read->version->id];
        tn_stages *consumers = &producer->consumers;
        TN_PUSH(c, graph->flows.items[stage->id].reads, read);
        producer->is_live = graph->flows.items[producer->writer].is_live = true;
        if (!consumers->count || consumers->items[consumers->count - 1] != stage)
            TN_PUSH(c, *consumers, stage);
    }
}

static tn_graph make_graph(const tn_plan *plan) {
    tn_context *c = plan->c;
    int count = plan->order.count;
    tn_graph graph = {.flows = {TN_NEW(c, tn_flow, count), count, count}};
    const bool *is_constant = tn_find_constants(plan);
    TN_EACH (id, plan->order) {
        const tn_stage *stage = tn_plan_stage(plan, id),
                       *result = tn_plan_stage(plan, stage->result);
        TN_PUSH(c, graph.stages, stage);
        bool is_live = tn_stage_is_output(stage) || tn_stage_is_output(result) ||
                       result->tensor->is_updated || result->is_shared ||
                       stage->kind == TN_STAGE_LOOP;
        graph.flows.items[id] = (tn_flow){id_at, is_live, is_constant[id], .writer = id};
    }
    TN_EACH (stage, graph.stages)
        if (stage->finish)
            graph.flows.items[stage->result].writer = stage->id;

    for (int i = graph.stages.count - 1; i >= 0; i--) {
        const tn_stage *stage = graph.stages.items[i];
        if (!tn_stage_runs(&graph, stage))
            continue;
        tn_nodes expressions = tn_stage_expressions(c, stage);
        if (stage->finish)
            TN_EACH_OF (index, tn_stage_store_indices(c, stage, tn_plan_stage(plan, stage->result)))
                TN_PUSH(c, expressions, tn_node_index(c, index));
        TN_EACH (expression, expressions) {
            bool is_old_total = expression == stage->initial && expression->op == TN_OP_READ &&
                                tn_same_tensor(tn_producer(plan, expression), stage);
            if (!is_old_total)
                add_reads(c, &graph, stage, expression);
        }
    }
    return graph;
}

static bool is_whole_box(const tn_plan *plan, const tn_stage *stage) {
    const tn_stage *result = tn_plan_stage(plan, stage->result);
    return stage->kind == TN_STAGE_DEFINED && stage->home == TN_NO_STAGE && !stage->limits.count &&
           !stage->for_axes.count && !tn_placement_obstacle(result) &&
           !tn_tensor_has_layout(result->tensor);
}

const char *tn_following_obstacle(const tn_plan *plan, const tn_graph *graph, const tn_stage *stage,
                                  const tn_stage *host, int shared) {
    const tn_stage *result = tn_plan_stage(plan, stage->result);
    if (!tn_stage_is_output(result) || (stage->finish && tn_stage_is_output(stage)))
        return "the first must compute just one output";
    if (!is_whole_box(plan, stage) || !is_whole_box(plan, host) || result->old->is_read ||
        tn_plan_schedule(plan, host->id)->computed.loop)
        return "each must be defined once, whole, at the root and with no layout";
    if (tn_plan_stage(plan, host->result)->tensor->argument &&
        tn_plan_stage(plan, host->result)->old->is_read)
        return "the old values of the second are read";
    if (tn_flow_of(graph, result).consumers.count)
        return "another stage reads the first";
    if (!tn_stage_runs(graph, host) ||
        tn_flow_of(graph, host).order <= tn_flow_of(graph, stage).order)
        return "the second must come later, and have loops";
    TN_EACH (axis, host->result_axes) {
        if (axis_at >= shared && tn_index_least(plan->c, axis->extent) < 1)
            return "the second may be empty when the first is not";
        if (axis_at < shared && (axis_at >= stage->result_axes.count ||
                                 stage->result_axes.items[axis_at]->extent != axis->extent))
            return "the axes outside that loop must be the first of both, with equal extents";
    }
    return NULL;
}

/* A reduction needs all that its epilogue reads, so it moves to just before that stage. */
static void move_to_epilogues(tn_plan *plan, const tn_graph *graph) {
    plan->order.count = 0;
    TN_EACH (stage, graph->stages) {
        int writer = tn_flow_of(graph, stage).writer;
        if (writer != stage->id)
            TN_PUSH(plan->c, plan->order, writer);
        if (!tn_plan_stage(plan, stage->id)->finish)
            TN_PUSH(plan->c, plan->order, stage->id);
    }
}

tn_graph tn_plan_link(tn_plan *plan) {
    TN_EACH (id, plan->order)
        if (!tn_plan_schedule(plan, id)->inlining)
            tn_expand_stage(plan, id, NULL);
    tn_graph graph = make_graph(plan);
    TN_EACH (stage, graph.stages) {
        if (!graph.flows.items[stage->id].is_live)
            continue;
        if (tn_plan_schedule(plan, stage->id)->epilogue && !stage->finish)
            tn_absorb_epilogue(plan, &graph, stage);
        tn_widen_copy(plan, &graph, stage);
    }
    move_to_epilogues(plan, &graph);
    return make_graph(plan);
}
