/* What the parts of bounds inference share. */
#ifndef TN_LOWER_BOUNDS_INFERENCE_H
#define TN_LOWER_BOUNDS_INFERENCE_H

#include "lower/bounds/bounds.h"
#include "schedule/dependence.h"

/* Needs the start, extent and span of each axis. Leaves the nest, values, ranges and tails; or else
 * the mismatch. */
void tn_bound_loops(tn_bounds *bounds, tn_bounded_stage *b);

/* Needs the stage's sites, and the bounds of its consumers. Leaves its axes with the part that
 * those read, and its result with memory for that. */
void tn_bound_region(tn_bounds *bounds, tn_bounded_stage *b);

/* Needs the bounds of the pack's consumer. Leaves the pack with extents, memory and a body over its
 * own axes. */
void tn_bound_pack(tn_bounds *bounds, tn_bounded_stage *pack);

/* Needs the loops from `vector_start` on. Gives them the kinds and order that the
 * intrinsic wants. */
tn_mismatch tn_fit_loops_to_intrinsic(const tn_bounds *bounds, tn_bounded_stage *b);

/* Finds the loops that the stage is computed and stored in, or refuses them. */
void tn_place_stage(tn_bounds *bounds, tn_bounded_stage *b);
/* Likewise, once a pack has found its own. */
void tn_check_sites(tn_bounds *bounds, const tn_bounded_stage *b);

/* `site` if it is a loop of the stage `host`, or else the loop of that stage around it; or null. */
const tn_bounded_loop *tn_site_in(const tn_bounded_loop *site, int host);

/* The loops that run inside the stage's storage and around its computation. */
tn_bounded_loops tn_sliding_loops(tn_context *c, const tn_bounded_stage *b);

/* Refuses the steps if they break a dependence, and finds each stage's `last_carrier`. */
void tn_check_dependences(tn_bounds *bounds);

/* A reference that is made while some stage's loops run, over the axes of that stage. */
typedef struct tn_use {
    tn_reference reference;
    const tn_stage *tensor; /* the version that it reads or stores */
    int position; /* of the loop that its stage is computed in; past the last for the stage's own */
    const tn_step *moved; /* what put it there, if anything did */
} tn_use;

/* Whether the loops of the stage's `for` no longer just run as they were written. */
bool tn_has_changed_order(const tn_bounded_stage *b);

/* Refuses the step that breaks the order of the two in the stage's loops, if one does. Raises the
 * stage's `last_carrier`. */
void tn_check_order(tn_context *c, tn_bounded_stage *b, tn_use store, tn_use other);

/* Whether iterations of the `for` that store to one element stay in order. If so, raises the
 * stage's `last_carrier`. */
bool tn_keeps_stores_in_order(tn_context *c, tn_bounded_stage *b, tn_use store);

/* An index of the stage that uses none of its axes, over the counters around it and with loads. */
const tn_index *tn_outer_index(tn_bounds *bounds, const tn_bounded_stage *b, const tn_index *index);

/* Gives a temporary dense memory of this shape. */
void tn_allocate_dense(tn_context *c, tn_bounded_stage *b, tn_indices shape);

/* A bound on an extent that depends on sizes alone: a constant if there is one, else the extent
 * itself or `whole`; or null. */
const tn_index *tn_span_of(tn_context *c, const tn_index *extent, const tn_index *whole);

static inline const tn_index *tn_interval_extent(tn_context *c, tn_interval range) {
    return tn_index_plus(c, tn_index_sub(c, range.upper, range.lower), 1);
}

/* The last value of an axis. */
static inline const tn_index *tn_axis_last(tn_context *c, const tn_bounded_loop *axis) {
    return tn_index_plus(c, tn_index_add(c, axis->start, axis->extent), -1);
}

#endif
