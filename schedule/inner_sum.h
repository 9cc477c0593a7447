/* Sums that `embed` has put inside the term of a reduction. After S.embed(T),
 *
 *   S[i] = sum(w[b] * f32(T[i, b]) for b),  T[i, b] = sum(e for k)
 *
 * is one stage with the reduction axes b and k, and the term w[b] * f32(SUM(0, e)). The axis k has
 * level 1, and so do the loops made of it. A SUM inside that one runs over the axes of level 2. */
#ifndef TN_SCHEDULE_INNER_SUM_H
#define TN_SCHEDULE_INNER_SUM_H

#include "schedule/stage.h"

/* How many sums lie inside each other in the stage's term. */
static inline int tn_inner_levels(const tn_stage *stage) {
    tn_loop_list axes = stage->reduction_axes;
    return axes.count ? axes.items[axes.count - 1]->level : 0;
}

const tn_node *tn_inner_sum_new(tn_context *c, const tn_node *initial, const tn_node *term);

/* The outermost SUM in the term, or null. */
const tn_node *tn_inner_sum_in(tn_context *c, const tn_node *term);

/* The sum at a level from 1 on, as a stage with its type, start and term. Its `axes` are all that
 * stay the same within it. Level 0 is the stage itself. */
const tn_stage *tn_sum_at_level(tn_context *c, const tn_stage *stage, int level);

static inline const tn_stage *tn_innermost_sum(tn_context *c, const tn_stage *stage) {
    return tn_sum_at_level(c, stage, tn_inner_levels(stage));
}

void tn_replace_innermost_sum(tn_context *c, tn_stage *stage, const tn_node *initial,
                              const tn_node *term);

#endif
