/* Bounds, which follow from a plan: the region of each stage that is computed, where it is stored,
 * and a counter for each of its loops. */
#ifndef TN_LOWER_BOUNDS_H
#define TN_LOWER_BOUNDS_H

#include "schedule/graph.h"
#include "schedule/match/match.h"

typedef struct tn_bounded_stage tn_bounded_stage;

typedef struct tn_bounded_loop {
    const tn_loop *loop;
    tn_bounded_stage *owner;
    const char *name;
    bool reduces;
    tn_loop_kind kind;
    tn_place marked;                /* where it was given its kind */
    const tn_index *start, *extent; /* of an axis; they may depend on the loops around the stage */
    const tn_index *span;           /* at least the extent, and dependent on sizes alone */
    const tn_var *counter;          /* of a loop that runs, unless it has just one iteration */
    int position;                   /* in the nest; of its innermost part, if it has been split */
    /* A vectorized `for` that holds other stages is placed and checked as a parallel loop is. */
    bool is_spread;
} tn_bounded_loop;

typedef TN_LIST(tn_bounded_loop *) tn_bounded_loops;

/* Iterations with slack < 0 lie beyond the end of `loop`. Splitting 20 by 8 leaves the slack
 * 19 - 8 * outer - inner. */
typedef struct tn_tail {
    const tn_index *slack;
    const tn_loop *loop; /* null for the edge of a pack */
    bool is_limit;       /* it is a tn_range_limit, with `loop` as its axis */
} tn_tail;

typedef TN_LIST(tn_tail) tn_tails;

/* Where elements lie: at the sum of (index - origin) * stride. */
typedef struct tn_memory {
    const tn_buffer *buffer;
    tn_indices origins, strides, shape;
    int folded; /* with `is_folded`, the index of this dimension wraps round at its extent */
    bool is_folded;
} tn_memory;

struct tn_bounded_stage {
    const tn_stage *stage; /* that of a pack is rewritten over its own axes */
    const tn_stage_schedule *schedule;
    tn_bounded_stage *result; /* see tn_stage */
    tn_memory memory;

    tn_bounded_loop *computed, *stored; /* loops of other stages; null for the root */
    tn_bindings outer; /* the variables of the `for`s around it, over their counters */
    int depth;         /* that of the variables around its loops */
    TN_LIST(tn_bounded_stage *) inner_stages; /* computed or stored in its loops, the last first */
    TN_LIST(tn_interval) requested;           /* if it slides: what each iteration reads of it */
    const tn_buffer *boxes; /* likewise: the bounds of the last two boxes that are computed */
    tn_indices edges;       /* of a pack: slacks, over its axes, beyond which nothing reads it */

    tn_bounded_loop *loops; /* by id */
    const tn_index **spans; /* likewise */
    tn_bounded_loops nest;  /* the loops that run, outermost first */
    int vector_start;       /* the position of the first that is vectorized or tensorized */
    int last_carrier; /* the position of the last whose iterations must keep their order, or -1 */
    const tn_loop **partners; /* the loop for each axis of its intrinsic */
    const tn_loop *shifted;   /* starts `shift` early, so that streamed stores are aligned */
    const tn_index *shift;

    tn_bindings values; /* of its axes, and of the loops that packs run along, over the counters */
    tn_ranges ranges;   /* what the variables in its reads run over */
    tn_tails tails;
};

typedef struct tn_bounds {
    tn_context *c;
    const tn_plan *plan;
    const tn_graph *graph;
    tn_pool stages;
    /* Inference stops at a stage whose loops are not those of its intrinsic. */
    const tn_bounded_stage *mismatched;
    tn_mismatch mismatch;
} tn_bounds;

/* Infers the bounds of each stage that runs, consumers first. Fails if the steps do not fit
 * together. `graph` is the result of linking the plan. */
tn_bounds *tn_infer_bounds(const tn_plan *plan, const tn_graph *graph);

/* The bounds of one stage alone, if it had this schedule and all were computed at the root. */
tn_bounds *tn_infer_bounds_alone(const tn_plan *plan, const tn_graph *graph,
                                 const tn_stage_schedule *schedule);

/* The stage with this id. Until its bounds are inferred, it is whole and has no nest. */
tn_bounded_stage *tn_bounded(tn_bounds *bounds, int id);

static inline tn_bounded_loop *tn_bounded_loop_of(const tn_bounded_stage *b, const tn_loop *loop) {
    return loop ? &b->loops[loop->id] : NULL;
}

static inline bool tn_loop_is_tiled(const tn_bounded_loop *loop) {
    return loop->kind == TN_LOOP_UNROLLED || loop->kind == TN_LOOP_VECTOR;
}

/* Whether it is one of the loops that its stage's intrinsic stands for. */
static inline bool tn_loop_is_replaced(const tn_bounded_loop *loop) {
    return loop->owner->schedule->pattern && loop->position >= loop->owner->vector_start;
}

static inline bool tn_loop_is_threaded(const tn_bounded_loop *loop) {
    return loop->kind == TN_LOOP_PARALLEL && !loop->is_spread;
}

/* The depth of the innermost variable that is fixed inside `site`, which is null for the root. */
static inline int tn_site_depth(const tn_bounded_loop *site) {
    return site ? site->owner->depth + site->position + 1 : 0;
}

/* Whether the stage's loops give memory to its result, which is then a temporary's
 * first version. */
static inline bool tn_owns_memory(const tn_bounded_stage *b) {
    const tn_stage *result = b->result->stage;
    return !result->old && !result->tensor->argument && result->kind != TN_STAGE_LOOP;
}

/* A temporary buffer for the stage, of a size that is bounded by the sizes alone. */
const tn_buffer *tn_scratch_new(tn_context *c, const tn_stage *stage, const char *name,
                                const tn_index *size);

_Noreturn void tn_refuse_unbounded(tn_context *c, const tn_stage *stage, const char *name);

/* Fails at the stage if any index arithmetic has overflowed. */
void tn_check_offsets(tn_context *c, const tn_bounded_stage *b);

/* A table of the values of the stage's loops. `given` is a table of those that are known, or null;
 * the others follow from them and from the counters. */
const tn_index **tn_loop_values(tn_context *c, const tn_bounded_stage *b, const tn_index **given);

/* The stage's `values`, were `loop` to have this value. */
tn_bindings tn_values_if(tn_context *c, const tn_bounded_stage *b, const tn_loop *loop,
                         const tn_index *value);

/* The element of `producer` at these indices, with `values` for the variables in them. */
tn_element tn_element_at(tn_context *c, const tn_bounded_stage *producer, tn_indices indices,
                         tn_bindings values);

/* The element that the stage computes, in itself or in its result. */
tn_element tn_stored_element(tn_context *c, const tn_bounded_stage *b,
                             const tn_bounded_stage *target, tn_bindings values);

#endif
