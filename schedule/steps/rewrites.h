/* What the steps that rewrite a stage's definition ask of it, so that they can be planned. */
#ifndef TN_SCHEDULE_REWRITES_H
#define TN_SCHEDULE_REWRITES_H

#include "schedule/plan.h"

/* Why no step can rewrite the stage, or null. */
const char *tn_rewrite_obstacle(tn_context *c, const tn_stage_schedule *schedule);

/* Whether the stage is a reduction over a box that starts from no old value, and so can be
 * replaced whole. */
bool tn_is_plain_reduction(const tn_stage *stage);

/* Whether the limit only says for which sizes a reduction has any terms. */
static inline bool tn_limit_is_on_sizes(tn_range_limit limit) {
    return limit.axis && limit.axis->reduces && !tn_uses_vary(limit.slack->uses);
}

/* How many terms the reduction has; INT64_MAX if that depends on run-time values. */
int64_t tn_count_terms(const tn_stage *stage);

/* Whether a part of a stage's expression can be computed apart from it: it reads no copy, and is in
 * bounds for any sizes. */
bool tn_stands_alone(const tn_plan *plan, const tn_node *node);

/* Whether the node uses any of the axes. */
bool tn_uses_any(tn_context *c, const tn_node *node, tn_loop_list axes);

/* factor.c */

typedef struct tn_factor {
    const tn_node *value;
    bool divides;
} tn_factor;

typedef TN_LIST(tn_factor) tn_factors;

/* Of the body a * b / c, they are a, b, and c, which divides and uses no reduction axis. */
tn_factors tn_factors_of(tn_context *c, const tn_stage *stage);

/* Whether the node is a read whose last index stays the same, as in X[i, 2]. To copy it apart from
 * the other fields counts as a little work. */
bool tn_reads_field(const tn_node *node);

/* The costliest part of the stage's body that has an axis, and stays the same along `axis`;
 * or null. `body` gets the body with that part in it, as a sum's factors may be regrouped. */
const tn_node *tn_invariant_part(tn_context *c, const tn_stage *stage, const tn_loop *axis,
                                 const tn_node **body);

/* reshape.c, skew.c, unswitch.c and track.c */

/* The tests on reduction axes where the term is otherwise the identity, as limits: for
 * sum(select(k <= i, e, 0) for k in N), the limit k <= i. */
tn_range_limits tn_hidden_limits(tn_context *c, const tn_stage *stage);

/* The range of a reduction axis, if it lies within `width` values from `start` on, wherever that
 * is. Else the width is null. */
typedef struct tn_sliding_range {
    const tn_index *start, *width;
} tn_sliding_range;

tn_sliding_range tn_find_sliding_range(tn_context *c, const tn_stage *stage, const tn_loop *axis);

/* Whether the stage sums a select whose test stays the same through the sum. */
bool tn_can_unswitch(tn_context *c, const tn_stage *stage);

/* Why track cannot take the stage, beyond tn_rewrite_obstacle; or null. */
const char *tn_track_obstacle(const tn_plan *plan, const tn_stage *stage);

/* merge.c and share.c */

/* The read of `inner` that absorb would replace with its terms; null if that step cannot. */
const tn_node *tn_absorbable_read(const tn_plan *plan, const tn_stage *stage,
                                  const tn_stage *inner);

/* The read of `inner` that embed would replace with its sum; null if that step cannot. */
const tn_node *tn_embeddable_read(const tn_plan *plan, const tn_stage *stage,
                                  const tn_stage *inner);

/* The second's term over the first's axes, as pair would take it; null if that step cannot. */
const tn_node *tn_paired_term(const tn_plan *plan, const tn_stage *first, const tn_stage *second);

/* The deepest part of the first's body that uses all its axes, and that the second computes too; or
 * null. */
const tn_node *tn_common_part(const tn_plan *plan, const tn_stage *first, const tn_stage *second);

/* condense.c */

/* Where an expression is best cut to be stored: the parts that need stages, and the bits that those
 * take, with what is read outside them. */
typedef struct tn_cut {
    tn_nodes parts;
    double bits;
} tn_cut;

/* The bits of the stage's tensor, with the same guess at run-time sizes as a cut's. */
double tn_stored_bits(const tn_stage *stage);

tn_cut tn_narrowest_cut(const tn_plan *plan, const tn_stage *stage, const tn_node *node);

/* What condense cuts: an elementwise stage's body, or the largest constant parts of a term. */
tn_nodes tn_condensed_roots(const tn_plan *plan, const tn_stage *stage);

/* bias.c */

/* A factor of a sum as value + bias. The bias stays the same through the sum, or is null. */
typedef struct tn_biased_factor {
    const tn_node *value, *bias;
} tn_biased_factor;

tn_biased_factor tn_split_bias(tn_context *c, const tn_stage *sum, const tn_node *factor);

/* Whether it sums products of two factors in i32, over a box. */
bool tn_is_integer_product(const tn_stage *sum);

/* The plain read of a byte that the factor's value only casts, as sign and unsign need; or null. */
const tn_node *tn_byte_read(const tn_plan *plan, tn_biased_factor factor);

#endif
