/* A plan: a pipeline's stages, and what the steps of a schedule have made of them. */
#ifndef TN_SCHEDULE_PLAN_H
#define TN_SCHEDULE_PLAN_H

#include "schedule/pipeline.h"

/* A loop that a step has named. For a place, a null loop is the root, outside all loops. */
typedef struct tn_site {
    const tn_loop *loop;
    const tn_step *step; /* null if no step has chosen one */
} tn_site;

/* That a loop is parallel, unrolled or vectorized. */
typedef struct tn_mark {
    const tn_loop *loop;
    tn_loop_kind kind;
    tn_place where;
} tn_mark;

typedef struct tn_prefetch {
    int tensor; /* the id of the stage that is fetched */
    tn_site site;
} tn_prefetch;

/* How one stage is computed. Copies of a plan share its lists, so these only grow or
 * are replaced. */
typedef struct tn_stage_schedule {
    const tn_stage *stage;
    tn_loop_list all_loops; /* by rising id: its axes, and all that has been made of them */
    tn_loop_list loops;     /* those that will run, outermost first */
    tn_loop_list packed;    /* those that index its packs or its private copies */
    TN_LIST(tn_mark) marks; /* a later one overrides an earlier one */
    TN_LIST(tn_prefetch) prefetches;
    tn_site computed, stored, cached, subtotal, tensorized;
    const struct tn_pattern *pattern; /* the intrinsic at `tensorized`, if not a micro-kernel */
    struct {
        const tn_step *step; /* a tensorize with no loop */
        const struct tn_pattern *pattern;
    } pending;
    const tn_loop *squeezed; /* of a pack: the axis whose iterations share a byte */
    const char *cache_name;
    const tn_step *inlining, *epilogue, *reordering; /* the latest such steps; or null */
    const tn_step *first_step, *first_loop_step;     /* with none, it is left to the scheduler */
    bool streams;
    bool is_prefetched;     /* a prefetch step names it */
    int64_t streamed_bytes; /* the least size of a result that is streamed */
    int64_t thread_points;  /* the fewest iterations that are worth a thread; 0 for any */
    int epoch;              /* see tn_plan_edit */
} tn_stage_schedule;

typedef struct tn_plan {
    tn_context *c;
    const tn_pipeline *pipeline;
    TN_LIST(tn_stage_schedule *) schedules; /* by the id of the stage; steps add more */
    TN_LIST(int) order;                     /* of the stages: each after those that it reads */
    struct tn_plan_family *family;          /* what it shares with its copies */
} tn_plan;

/* The plan with no steps: each stage has plain loops, and is computed at the root. */
tn_plan *tn_plan_new(const tn_pipeline *pipeline);

/* A plan that can be changed apart from the original. It costs a pointer for each stage. */
tn_plan *tn_plan_copy(const tn_plan *plan);

static inline const tn_stage_schedule *tn_plan_schedule(const tn_plan *plan, int id) {
    return plan->schedules.items[id];
}

static inline const tn_stage *tn_plan_stage(const tn_plan *plan, int id) {
    return plan->schedules.items[id]->stage;
}

/* Where the stage comes in the order. */
static inline int tn_plan_position(const tn_plan *plan, int id) {
    int at = 0;
    while (plan->order.items[at] != id)
        at++;
    return at;
}

static inline const tn_stage *tn_producer(const tn_plan *plan, const tn_node *read) {
    return tn_plan_stage(plan, read->version->id);
}

/* A stage's schedule, to be changed. If a copy of the plan may share it, it is duplicated first. */
tn_stage_schedule *tn_plan_edit(tn_plan *plan, int id);

/* Replaces a stage by a duplicate, for the caller to rewrite at once. */
tn_stage *tn_plan_redefine(tn_plan *plan, int id);

/* Adds a stage with plain loops, just before another, or last for TN_NO_STAGE. Its id must be the
 * number of stages so far. */
tn_stage_schedule *tn_plan_add(tn_plan *plan, const tn_stage *stage, int before);

/* Lets `name`, which is that of a stage or of its write cache, find the stage. */
void tn_plan_register_name(tn_plan *plan, const char *name, int id);

/* Null if no stage has the name. */
const tn_stage *tn_plan_find(const tn_plan *plan, const char *name);

/* `name`, with a number after it if a stage has it already. */
const char *tn_plan_fresh_name(const tn_plan *plan, const char *name);

/* Where the plan and its copies keep what they have made of an intrinsic or instruction. */
const struct tn_pattern **tn_plan_pattern(const tn_plan *plan, const void *intrinsic);

/* By id, whether each stage is a const input, or a temporary made of those alone. */
const bool *tn_find_constants(const tn_plan *plan);

/* The mark of a loop, which is TN_LOOP_SERIAL if it has none. */
tn_mark tn_mark_of(const tn_stage_schedule *schedule, const tn_loop *loop);

/* The spans of the stage's loops, by id, if it is computed whole. */
const tn_index **tn_whole_spans(tn_context *c, const tn_stage_schedule *schedule);

/* Fails at the step, with its name in front of the message. */
#define TN_REFUSE(c, step, format, ...)                                                            \
    tn_fail(c, (step)->where, "%s: " format, tn_step_forms[(step)->kind].name, __VA_ARGS__)

#endif
