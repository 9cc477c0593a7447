/* The flow of data between a plan's stages, once inlining and epilogues have been carried out. */
#ifndef TN_SCHEDULE_GRAPH_H
#define TN_SCHEDULE_GRAPH_H

#include "schedule/plan.h"

typedef struct tn_flow {
    int order;        /* the stage's position among all */
    bool is_live;     /* some output depends on it */
    bool is_constant; /* see tn_find_constants */
    int writer; /* the stage that computes it: itself, or the reduction whose epilogue it is */
    tn_nodes reads;
    tn_stages consumers;
} tn_flow;

/* It describes the plan as it was when the graph was made. */
typedef struct tn_graph {
    tn_stages stages;       /* in order */
    TN_LIST(tn_flow) flows; /* by id */
} tn_graph;

/* Substitutes inlined stages into their consumers and epilogues into their reductions, lets packs
 * widen their elements, and gives the graph of what is left. More steps and calls may follow. */
tn_graph tn_plan_link(tn_plan *plan);

/* A stage that is newer than the graph has no reads or consumers in it. */
static inline tn_flow tn_flow_of(const tn_graph *graph, const tn_stage *stage) {
    return stage->id < graph->flows.count ? graph->flows.items[stage->id]
                                          : (tn_flow){.writer = stage->id};
}

/* Whether the stage has loops of its own in the program. */
static inline bool tn_stage_runs(const tn_graph *graph, const tn_stage *stage) {
    tn_flow flow = tn_flow_of(graph, stage);
    return flow.is_live && stage->kind != TN_STAGE_INPUT && !stage->is_foreign &&
           flow.writer == stage->id;
}

static inline bool tn_is_prepared_pack(const tn_plan *plan, const tn_graph *graph,
                                       const tn_stage *stage) {
    return stage->kind == TN_STAGE_PACK && tn_flow_of(graph, stage).is_constant &&
           !tn_plan_schedule(plan, stage->id)->computed.loop;
}

/* Why the output that `stage` computes cannot follow the first `shared` axes of `host`, which is
 * what compute_with has it do; or null. */
const char *tn_following_obstacle(const tn_plan *plan, const tn_graph *graph, const tn_stage *stage,
                                  const tn_stage *host, int shared);

/* Replaces the stage's reads of inlined stages, other than `kept`, by their definitions. */
void tn_expand_stage(tn_plan *plan, int id, const tn_stage *kept);

/* Merges the epilogue that a step has given the stage into it, or refuses that step. */
void tn_absorb_epilogue(tn_plan *plan, tn_graph *graph, const tn_stage *stage);

/* The one read of `stage` by `consumer`, if that takes each element once, at its own axes in any
 * order; else null. `axes` gets the stage's axis for each of the consumer's. */
const tn_node *tn_elementwise_read(tn_context *c, const tn_graph *graph, const tn_stage *stage,
                                   const tn_stage *consumer, tn_loop_list *axes);

/* If the stage is a pack or window that its consumer only widens, has it hold the wider type. */
void tn_widen_copy(tn_plan *plan, const tn_graph *graph, const tn_stage *stage);

/* The wider float that the stage casts the read to, if it does nothing else with it; or no type. A
 * pack holds that type, so that each element is converted once. */
tn_type tn_float_made_of(tn_context *c, const tn_stage *stage, const tn_node *read);

#endif
