/* What the parts that build one stage's loop nest share. */
#ifndef TN_LOWER_NEST_H
#define TN_LOWER_NEST_H

#include "lower/analysis/linear.h"
#include "lower/loops/loops.h"
#include "lower/narrow/sum.h"

/* Where a reduction keeps its running totals between visits to the tile. */
typedef struct tn_totals {
    int outermost_pass, innermost_pass;  /* the reduction loops outside the tile; -1 if none */
    int cache_position;                  /* -1 without a write cache */
    tn_element cache;                    /* within an iteration of the loop there */
    tn_element partial;                  /* otherwise */
    bool has_own_partial;                /* `partial` is not the result itself */
    tn_element subtotal;                 /* where an extern function takes one, for its tile */
    tn_element carried;                  /* the first level of those that `subtotal` sets aside */
    const tn_index *levels, *level_size; /* how many there are, and the elements of each */
} tn_totals;

/* A stage that reads what it stored a few iterations ago keeps those values in registers. */
typedef struct tn_recurrence {
    const tn_bounded_loop *serial;   /* it runs along this loop just outside the tile, or null; */
    const tn_bounded_loop *unrolled; /* and along this one in the tile, or null */
    int depth;                       /* how far back it reads; 0 if it keeps nothing */
    tn_element history;              /* the oldest of those values */
    const tn_index *points;          /* how many there are for each iteration */
} tn_recurrence;

/* A nest ends in its tile: the innermost loops that are unrolled, vectorized or reducing. A
 * reduction keeps the tile's totals in registers. With loops ko, io, ki, ii (unrolled) and j
 * (vector), the tile starts at ki, and each iteration of ko is a pass that visits every
 * tile once. */
typedef struct tn_nest {
    tn_context *c;
    tn_bounds *bounds;
    const tn_bounded_stage *b;
    const tn_stage *stage;
    const tn_pattern *pattern;
    tn_bounded_loops loops;
    int tile;                /* the position at which the tile starts */
    int lanes;               /* of one vector */
    const tn_index *threads; /* the most that a parallel loop may use */
    bool streams;

    const tn_index **begins, **ends; /* by position */
    const tn_node **tests;           /* by position: what an iteration must pass to run at all */
    const tn_node *is_needed;        /* the stage has anything to compute */
    const tn_node *has_terms;        /* this visit to the tile has anything to add */
    const tn_node *mask;             /* the element exists */
    tn_tails tails;                  /* those of its bounds, and its limits */
    tn_tails masked_tails;           /* those that ends and tests do not enforce */
    tn_nodes met_limits;             /* the tests of the limits that they do enforce */

    int level;                /* of the sum that `stage` and `tile` stand for */
    const tn_node *inner_sum; /* the value of the one in its term */
    bool is_in_halves;        /* as tn_nest_sums_in_halves has found */

    tn_narrow_sum narrow; /* of a nest whose vectors are as long as its instruction takes */

    tn_totals totals;
    tn_recurrence recurrence;
} tn_nest;

/* nest.c */

/* Makes all the choices about a nest, and builds none of it. */
tn_nest tn_nest_new(tn_bounds *bounds, const tn_bounded_stage *b, const tn_index *threads);

/* The nest as an embedded sum sees it: its tile starts at its own first loop. */
tn_nest tn_nest_at_level(const tn_nest *n, int level);

static inline bool tn_nest_is_tiled(const tn_nest *n, const tn_bounded_loop *loop) {
    return loop->position >= n->tile && tn_loop_is_tiled(loop);
}

static inline const tn_node *tn_nest_identity(const tn_nest *n) {
    return tn_reduction_identity(n->c, n->stage->reduction, n->stage->type);
}

/* The loop around `body`, with nothing else that belongs in it. */
const tn_statement *tn_nest_loop(const tn_nest *n, const tn_bounded_loop *loop,
                                 const tn_statement *body);

/* Likewise, all the loops from `position` inwards that do not reduce. */
const tn_statement *tn_nest_plain_loops(const tn_nest *n, int position, const tn_statement *body);

/* The unrolled loops, innermost first, along which a store runs on where its vectors do not: the
 * channels, if each vector holds one channel of several pixels. */
tn_bounded_loops tn_nest_crossing_loops(const tn_nest *n, const tn_index *offset);

/* expression.c */

/* An expression of the stage's definition, over its counters and with loads for its reads. */
const tn_node *tn_nest_lower(const tn_nest *n, const tn_node *node);

/* The stored indices of the element that the stage computes, in itself or in its result. */
tn_indices tn_nest_store_indices(const tn_nest *n, const tn_bounded_stage *target);
tn_element tn_nest_own_element(const tn_nest *n, const tn_bounded_stage *target);

/* One of the reads in it. */
tn_load tn_nest_load(const tn_nest *n, const tn_node *read);

/* a op b, with a float product fused into a sum. */
const tn_node *tn_combine(tn_context *c, tn_op op, const tn_node *a, const tn_node *b);

static inline const tn_node *tn_element_load(tn_context *c, tn_element element,
                                             const tn_node *mask) {
    return tn_node_load(c, element.buffer, element.offset, 1, mask);
}

/* tails.c */

/* Finds the ends and tests of the loops, and the tails that are left for masks. */
void tn_nest_place_tails(tn_nest *n);

/* The tail's greatest slack over the loops inside `position`, or null if that is not known. */
const tn_index *tn_nest_best_slack(const tn_nest *n, tn_tail tail, int position);

static inline bool tn_tail_reduces(tn_tail tail) {
    return tail.loop && tail.loop->reduces;
}

/* totals.c */

void tn_nest_place_totals(tn_nest *n);

/* A buffer for the elements of the loops inside `position`, laid out in their order. */
tn_element tn_nest_local_buffer(const tn_nest *n, const char *name, int position);

/* The reduction loops from `first` up to `end` are all at their first, or last, iteration. */
const tn_node *tn_nest_is_at(const tn_nest *n, int first, int end, bool last);

/* Stores a value for each element of the loops from `position` inwards. */
const tn_statement *tn_nest_assign(const tn_nest *n, int position, tn_element to,
                                   const tn_node *value);

/* Gives the statement that takes one running total for each element. */
typedef const tn_statement *tn_nest_move(const tn_nest *n, void *data, const tn_node *total);

/* Calls `move` with the running total, as the reduction loops outside `position` have left it. */
const tn_statement *tn_nest_resume(const tn_nest *n, int position, tn_nest_move *move, void *data);

/* Puts the running total where those loops will look for it, or finishes it. */
const tn_statement *tn_nest_suspend(const tn_nest *n, int position, const tn_node *total);

/* subtotal.c */

void tn_nest_place_subtotals(tn_nest *n);
/* A sum of unknown length mostly fits one block. For a small tile, this tests for that, and then
 * runs `visit` once in place of `passes`, the loop over blocks with its carries. */
const tn_statement *tn_nest_single_block(const tn_nest *n, const tn_statement *visit,
                                         const tn_statement *passes);

/* Gives `passes`, the outermost of those loops, empty levels to carry totals into. */
const tn_statement *tn_nest_allocate_carries(const tn_nest *n, const tn_statement *passes);

/* Carries the totals that are due, at the start of an iteration of the innermost pass. */
const tn_statement *tn_nest_carry(const tn_nest *n);

/* recurrence.c */

void tn_nest_find_recurrence(tn_nest *n);

/* Loads the history, and then runs `body`: the serial loop if there is one, or else the tile. */
const tn_statement *tn_nest_begin_recurrence(const tn_nest *n, const tn_statement *body);

const tn_statement *tn_nest_recurrent_tile(const tn_nest *n);

/* tile.c */

const tn_statement *tn_nest_tile(const tn_nest *n);

/* intrinsic.c */

/* Matches the loops with the stage's intrinsic, or refuses it. */
tn_match tn_nest_match(const tn_nest *n);

/* extern_call.c */

/* Calls the extern function on whole tiles, and runs `otherwise` on the rest. */
const tn_statement *tn_nest_call(const tn_nest *n, const tn_statement *otherwise);

/* instruction.c */

/* What the instruction makes of the tile's `old` value, where it `applies`. */
const tn_node *tn_nest_instruction(const tn_nest *n, const tn_node *old, const tn_node **applies);

/* Whether the nest is of an embedded sum so small that the 16-bit halves of its instruction can
 * hold all of it. Its totals then start at zero, and are joined only at the end. */
bool tn_nest_sums_in_halves(const tn_nest *n);

/* `start` plus both halves. */
const tn_node *tn_nest_join_halves(const tn_nest *n, const tn_node *start, const tn_node *halves);

/* prefetch.c */

/* What is prefetched in each iteration of the loop at `position`; or at -1, before the loops. */
const tn_statement *tn_nest_prefetches(const tn_nest *n, int position);

/* slide.c */

/* For a stage whose storage outlasts its loop: tn_slide computes only what is not there yet, and
 * tn_slide_begin gives `body` a record of what is, which starts empty. */
const tn_statement *tn_slide(tn_context *c, const tn_bounded_stage *b, const tn_statement *compute);
const tn_statement *tn_slide_begin(tn_context *c, const tn_bounded_stage *b,
                                   const tn_statement *body);

/* spread.c */

/* Runs the iterations of a serial loop, which are independent, as the lanes of vectors. */
const tn_statement *tn_spread_loop(tn_context *c, const tn_target *target,
                                   const tn_statement *loop);

#endif
