/* What the parts of bounds inference share. */
#ifndef TN_LOWER_BOUNDS_INFERENCE_H
#define TN_LOWER_BOUNDS_INFERENCE_H

#include "lower/bounds/bounds.h"

/* Needs the start, extent and span of each axis. Leaves the nest, values, ranges and tails; or else
 * the mismatch. */
void tn_bound_loops(tn_bounds *bounds, tn_bounded_stage *b);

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

/* Refuses the steps if they break a dependence, and finds each stage's `last_carrier`. */
void tn_check_dependences(tn_bounds *bounds);

/* An index of the stage that uses none of its axes, over the counters around it and with loads. */
const tn_index *tn_outer_index(tn_bounds *bounds, const tn_bounded_stage *b, const tn_index *index);

/* Gives a temporary dense memory of this shape. */
void tn_allocate_dense(tn_context *c, tn_bounded_stage *b, tn_indices shape);

/* A bound on an extent that depends on sizes alone: a constant if there is one, else the extent
 * itself or `whole`; or null. */
const tn_index *tn_span_of(tn_context *c, const tn_index *extent, const tn_index *whole);

/* The last value of an axis. */
static inline const tn_index *tn_axis_last(tn_context *c, const tn_bounded_loop *axis) {
    return tn_index_plus(c, tn_index_add(c, axis->start, axis->extent), -1);
}

#endif
