/* Building the loop nest of a bound stage. */
#ifndef TN_SCHEDULE_NEST_H
#define TN_SCHEDULE_NEST_H

#include "schedule/loops/bind.h"

/* The statement that computes a stage, and the stages in its loops. Unrolled and vector loops run
 * their whole constant extent, with a mask on each access that could be beyond the end. */
const tn_statement *tn_stage_statement(tn_plan *plan, tn_stage *stage, bool is_in_parallel);

/* As many lanes as a register holds of the widest value. Index arithmetic does not count. */
int tn_stage_lanes(const tn_plan *plan, const tn_stage *stage);

/* Where its innermost unrolled or vector loop was marked. */
tn_place tn_stage_tiled_at(const tn_stage *stage);

/* One element of a buffer, over the stage's counters. A null buffer is none. */
typedef struct tn_element {
    const tn_buffer *buffer;
    const tn_index *offset;
} tn_element;

/* A nest ends in its tile: the innermost loops that are unrolled, vectorized or reducing. A
 * reduction keeps the tile in registers, and between visits to it in `cache` or else `partial`. */
typedef struct tn_nest {
    tn_plan *plan;
    tn_context *c;
    tn_stage *stage;
    int tile;  /* the position at which the tile starts */
    int lanes; /* of one vector */
    bool is_in_parallel, streams;

    const tn_index **ends;         /* by position */
    const tn_node **tests;         /* by position: what an iteration must pass to run at all */
    const tn_node *is_needed;      /* the stage has anything to compute */
    const tn_node *has_terms;      /* this visit to the tile has anything to add */
    const tn_node *mask;           /* the element exists */
    TN_LIST(tn_guard) open_guards; /* those that ends and tests do not enforce */

    int cache_position; /* -1 without a write cache */
    tn_element partial, cache;
    const tn_buffer *own_partial;       /* set if `partial` is not the result itself */
    int outermost_pass, innermost_pass; /* the reduction loops outside the tile; -1 if none */
    tn_element carries; /* the first level of the totals that `subtotal` sets aside */
    const tn_index *carry_levels, *carry_stride;
} tn_nest;

/* The slack at the first iteration of the loops inside `position`, which none of the others
 * exceeds; or null if one might. */
const tn_index *tn_nest_best_slack(const tn_nest *n, const tn_index *slack, int position);
/* The first value of the counter with no slack, if the slack shrinks evenly with it; else null. */
const tn_index *tn_guard_end(tn_context *c, const tn_index *slack, const tn_var *counter);

/* Finds the ends and tests of the loops, and the guards that are left for masks. */
void tn_nest_place_guards(tn_nest *n);

/* An expression of the stage's definition, over its counters and with loads for its reads. */
const tn_node *tn_nest_lower(const tn_nest *n, const tn_node *node);
/* a op b, with a float product fused into a sum. */
const tn_node *tn_combine(tn_context *c, tn_op op, const tn_node *a, const tn_node *b);

static inline bool tn_nest_is_tiled(const tn_nest *n, const tn_loop *loop) {
    return loop->position >= n->tile && tn_loop_is_tiled(loop);
}

/* The loop around `body`, with nothing else that belongs in it. */
const tn_statement *tn_nest_loop(const tn_nest *n, const tn_loop *loop, const tn_statement *body);
/* Likewise, all the loops from `position` inwards that do not reduce. */
const tn_statement *tn_nest_plain_loops(const tn_nest *n, int position, const tn_statement *body);
/* What is prefetched in each iteration of the loop at `position`. */
const tn_statement *tn_nest_prefetches(const tn_nest *n, int position);

/* Chooses where partial results are kept. */
void tn_nest_place_partials(tn_nest *n);
/* A buffer for the elements of the loops inside `position`, laid out in their order. */
tn_element tn_nest_local_buffer(const tn_nest *n, const char *name, int position);

/* The reduction loops from `first` up to `end` are all at their first, or last, iteration. */
const tn_node *tn_nest_is_at(const tn_nest *n, int first, int end, bool last);

/* For the subtotal step: makes room for totals that are set aside, and sets them aside at the start
 * of an iteration of the loop at `position`. */
void tn_nest_place_carries(tn_nest *n);
const tn_statement *tn_nest_carry(const tn_nest *n, int position);

/* Gives `passes`, the outermost reduction loop outside the tile, the memory for its totals. */
const tn_statement *tn_nest_allocate_totals(const tn_nest *n, const tn_statement *passes);

/* Stores a value for each element of the loops from `position` inwards. */
const tn_statement *tn_nest_assign(const tn_nest *n, int position, tn_element to,
                                   const tn_node *value);

/* Gives the statement that moves one value for each element of the loops being accumulated. */
typedef const tn_statement *tn_nest_move(const tn_nest *n, void *data, const tn_node *value);
/* Calls `move` with the running total, as the reduction loops outside `position` have left it. */
const tn_statement *tn_nest_resume(const tn_nest *n, int position, tn_nest_move *move, void *data);
/* Puts the running total where those loops will look for it, or finishes it. */
const tn_statement *tn_nest_suspend(const tn_nest *n, int position, const tn_node *total);

const tn_statement *tn_nest_tile(const tn_nest *n);

/* For a stage whose storage outlasts its loop: computes only what is not there yet. `state` says
 * what is, and tn_slide_reset empties it. */
const tn_buffer *tn_slide_state(tn_context *c, const tn_stage *stage);
const tn_statement *tn_slide_reset(tn_context *c, const tn_stage *stage);
const tn_statement *tn_slide(tn_context *c, const tn_stage *stage, const tn_statement *compute);

static inline const tn_node *tn_element_load(tn_context *c, tn_element element,
                                             const tn_node *mask) {
    return tn_node_load(c, element.buffer, element.offset, 1, mask);
}

#endif
