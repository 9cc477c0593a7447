/* The state of the automatic scheduler, and the questions that all its parts ask of a stage. */
#ifndef TN_AUTOSCHEDULE_SCHEDULER_H
#define TN_AUTOSCHEDULE_SCHEDULER_H

#include "autoschedule/autoschedule.h"
#include "lower/loops/loops.h"
#include "schedule/steps/steps.h"
#include "schedule/tracking.h"

typedef struct tn_group tn_group;

/* An output of this size or more counts as large. */
enum { TN_CACHED_BYTES = 4 << 20 };

/* A temporary of this size is worth some speed to avoid. */
enum { TN_HUGE_BYTES = 64 << 20 };

/* An argmax down longer columns than this may have to go by blocks, and so take two passes. */
enum { TN_LONG_COLUMN = 256 };

/* From here on, the unaligned ends of a streamed row hardly count. */
enum { TN_LONG_ROW_VECTORS = 32 };

/* Rows that lie a multiple of this apart compete for a few cache sets. */
enum { TN_ALIASING_BYTES = 1024 };

/* The span of a prefetcher, and of the sets of L1. */
enum { TN_PAGE_BYTES = 4096 };

/* The threads to plan for where their number must not matter, or is not known. */
enum { TN_TYPICAL_THREADS = 8 };

/* Adjacent loops to fuse and run in parallel. */
typedef struct tn_parallel_loops {
    tn_loop_list loops;
    int64_t cycles;
} tn_parallel_loops;

/* Each step is applied to the plan as it is written, so later choices see its effect. */
typedef struct tn_scheduler {
    tn_context *c;
    tn_plan *plan;
    tn_graph graph;    /* as of the last link */
    tn_bounds *bounds; /* null until only packs and windows are left to schedule */
    const tn_target *target;
    const int *knobs;
    int threads;
    bool is_large;       /* as in tn_size_guesses */
    tn_bindings guesses; /* a typical value for each run-time size */
    TN_LIST(const tn_step *) steps;
    /* Written last, so that packs span the loops as they were, and copy nothing twice. */
    TN_LIST(tn_parallel_loops) deferred;
    /* Sets of stages, by their versions. */
    tn_pool free;        /* that no step of the user's names */
    tn_pool named;       /* that one does, and the `for`s around those */
    tn_pool constants;   /* const inputs, and what is made of those alone */
    tn_pool overwritten; /* by a later statement */
    tn_pool members;     /* a map, to their places in groups */
    /* Hoisted parts that are far larger than what they read, and must never be computed whole. */
    tn_pool bulky;
    bool has_bulk_at_root; /* no group took one of those, so the scheduler must start again */
    bool avoids_bulk;      /* it has done so, and now hoists no such part */
    tn_pool parts; /* the stages that hold the parts of a deep product, for threads to share */
    tn_pool contractions; /* as they were before they read packs */
    tn_pool freed;        /* the loops of `for`s that are scheduled like any other */
} tn_scheduler;

/* Stages that are computed together, a few rows at a time, so that their results stay in cache. */
struct tn_group {
    const tn_stage *sink;
    tn_stages members;
    int shared, row; /* that many axes of the sink run outside, and `row` among them in blocks */
    int64_t rows;
    bool has_stencil, has_contraction;
    const tn_loop *site,
        *batch_site; /* each block of rows; all the rows of one batch, if it has a loop */
};

/* How one stage takes part in a group. */
typedef struct tn_member {
    tn_group *group;
    const tn_loop *axes[TN_MAX_RANK]; /* its own for each shared axis */
    int64_t first, end; /* the rows that a row in the middle of the sink needs of it */
} tn_member;

static inline const tn_member *tn_member_of(tn_scheduler *s, const tn_stage *stage) {
    return *tn_map_slot(s->c, &s->members, stage->version, NULL);
}
/* Whether the user's steps left the stage to the scheduler. */
static inline bool tn_is_free(tn_scheduler *s, const tn_stage *stage) {
    return tn_set_has(s->c, &s->free, stage->version);
}
/* Whether the stage is a const input, or is made of those alone. */
static inline bool tn_is_prepared(tn_scheduler *s, const tn_stage *stage) {
    return tn_set_has(s->c, &s->constants, stage->version);
}

/* A step may replace a stage, so these go by its id, and give what the plan has now. */
static inline const tn_stage_schedule *tn_schedule_of(const tn_scheduler *s,
                                                      const tn_stage *stage) {
    return tn_plan_schedule(s->plan, stage->id);
}

/* Whether a tensorize with no loop is still to be answered. Such a stage is not free: its term
 * must stay the one that the intrinsic computes. */
static inline bool tn_has_pending_intrinsic(const tn_scheduler *s, const tn_stage *stage) {
    return tn_schedule_of(s, stage)->pending.step && !tn_schedule_of(s, stage)->tensorized.step;
}

static inline const tn_stage *tn_result_of(const tn_scheduler *s, const tn_stage *stage) {
    return tn_plan_stage(s->plan, stage->result);
}

static inline const tn_stage *tn_writer_of(const tn_scheduler *s, const tn_stage *stage) {
    return tn_plan_stage(s->plan, tn_flow_of(&s->graph, stage).writer);
}

static inline tn_loop_kind tn_kind_of(const tn_scheduler *s, const tn_loop *loop) {
    return tn_mark_of(tn_plan_schedule(s->plan, loop->stage), loop).kind;
}

/* estimate.c */

/* Whether the loop comes from one of a `for` that must keep its order. */
bool tn_carries(tn_scheduler *s, const tn_loop *loop);

/* Whether a temporary can be computed later, in or for this consumer, and give the same values. */
bool tn_can_put_off(tn_scheduler *s, const tn_stage *stage, const tn_stage *consumer);

/* Whether the loop must stay outside another, whose range cannot be known before it has
 * its value. */
bool tn_decides_range(tn_context *c, const tn_stage *stage, const tn_loop *loop);

/* The loop, with the start, extent and span that it has as far as bounds are known yet. */
tn_loop tn_measure_loop(const tn_scheduler *s, const tn_loop *loop);

/* Whether the node reads something, and nothing but const inputs and what is made of them. */
bool tn_is_constant(tn_scheduler *s, const tn_node *node);

/* The iterations of those of the stage's axes that the node uses; of all, if it is null. */
double tn_count_points(const tn_scheduler *s, const tn_stage *stage, const tn_node *node);

/* Whether some run-time sizes would make the stage far larger than the arguments, as those of two
 * sets of points do the distances of all pairs: no one argument has all the sizes that it has. */
bool tn_may_dwarf_arguments(tn_context *c, const tn_pipeline *pipeline, const tn_stage *stage);

int64_t tn_typical_value(const tn_scheduler *s, const tn_index *index);
/* The size of the stage's whole tensor, at the typical sizes. */
int64_t tn_typical_bytes(const tn_scheduler *s, const tn_stage *stage);
/* The value, doubled or halved for each notch of the knob. */
int64_t tn_scale_by_knob(const tn_scheduler *s, tn_knob knob, int64_t value);
/* About how many cycles one vector of the expression takes to compute, not counting reads. */
int64_t tn_cost(tn_context *c, const tn_node *node);
/* About how many cycles that many points of the stage take, not counting memory. */
int64_t tn_count_cycles(const tn_scheduler *s, const tn_stage *stage, int64_t points);

/* The nodes in an expression. Above TN_LONG, a tile of copies of it would be too much code. */
int tn_length(tn_context *c, const tn_node *node);
enum { TN_LONG = 300 };
/* A split of about `most`, a multiple of `unit`, that leaves no sliver of `extent`. */
int64_t tn_balance(int64_t extent, int64_t most, int64_t unit);
int64_t tn_cycles_worth_threads(const tn_scheduler *s);
/* Whether a stage that takes that many cycles is, or with other run-time sizes could be, worth
 * threads. */
bool tn_is_worth_threads(const tn_scheduler *s, const tn_stage *stage, int64_t cycles);

/* Likewise, and the kernel may use threads. No choice that affects rounding may ask this. */
bool tn_wants_threads(const tn_scheduler *s, const tn_stage *stage, int64_t cycles);
/* The fewest of its iterations that are worth a thread; 0 if their number is fixed. */
int64_t tn_thread_points(const tn_scheduler *s, const tn_stage *stage, int64_t cycles);

/* contraction.c */

/* Whether it reduces reads that are each reused along some axis, as a matrix product does. */
bool tn_is_contraction(tn_context *c, const tn_stage *stage);

/* Likewise, or it multiplies a single row by const weights. */
bool tn_is_product(tn_scheduler *s, const tn_stage *stage);

/* Whether it is a product or reads one, as the sum over its blocks does. */
bool tn_feeds_product(tn_scheduler *s, const tn_stage *stage);

/* long_sums.c */

/* About the most terms that a float total takes in a row. */
enum { TN_BLOCK_TERMS = 1024 };

/* Whether the order of the stage's reduction shows in its result. */
bool tn_rounds_by_order(const tn_stage *stage);

/* Has a float sum, whose loops are in place, take its terms in blocks if there can be many. A
 * block is the loops from `block` inwards; if that is null, one is cut out of the tile. */
void tn_block_long_sum(tn_scheduler *s, const tn_stage *stage, const tn_loop *block);

/* hint.c */

/* The mismatch of the first stage whose intrinsic does not fit; it has no cause if all fit. */
tn_mismatch tn_find_misfit(const tn_plan *plan);

/* Fails if the plan has an intrinsic that does not fit, naming steps that would mend that. `steps`
 * are those that made the plan. */
void tn_check_tensorization(const tn_plan *plan, tn_steps steps);

#endif
