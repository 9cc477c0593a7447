/* From bounds to loop nests. */
#ifndef TN_LOWER_LOOPS_H
#define TN_LOWER_LOOPS_H

#include "lower/bounds/bounds.h"

/* The statement that computes a stage at the root, and the stages in its loops. Unrolled and vector
 * loops run their whole constant extent, with a mask on each access that could be beyond the end.
 * `threads` is the most that a parallel loop may use. */
const tn_statement *tn_build_loops(tn_bounds *bounds, tn_bounded_stage *b, const tn_index *threads);

/* Why the stage's intrinsic does not fit it, if it does not. */
tn_mismatch tn_find_mismatch(tn_bounds *bounds, tn_bounded_stage *b);

/* Fails at the stage's tensorize step, with `hint` after the cause. */
_Noreturn void tn_refuse_mismatch(tn_context *c, const tn_stage_schedule *schedule,
                                  tn_mismatch mismatch, const char *hint);

/* As many lanes as a register holds of the widest value. Index arithmetic does not count. */
int tn_stage_lanes(tn_context *c, const tn_target *target, const tn_stage *stage);

typedef struct tn_summed {
    const tn_node *value;
    bool is_negated;
} tn_summed;

typedef TN_LIST(tn_summed) tn_summed_terms;

/* What each iteration of a reduction joins to the total in turn: a * b and c * d for a sum of
 * a * b - c * d, and otherwise just the body. */
tn_summed_terms tn_stage_products(tn_context *c, const tn_stage *stage);

/* Where its innermost unrolled or vector loop was marked. */
tn_place tn_stage_tiled_at(const tn_bounded_stage *b);

#endif
