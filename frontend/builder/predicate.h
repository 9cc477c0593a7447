/* A reduction inside a select becomes a stage of its own, and must take the select's test along:
 *
 *     Y[i] = select(i + 1 < N, sum(X[i + k] for k in 2), 0)
 *     Y.sum[i] = sum(select(i + 1 < N, X[i + k], 0) for k in 2)
 *
 * Without that predicate, Y.sum would read past the end of X. */
#ifndef TN_FRONTEND_BUILDER_PREDICATE_H
#define TN_FRONTEND_BUILDER_PREDICATE_H

#include "frontend/builder/builder.h"

/* For each reduction in a stage's body, the tests of the selects on the way to it. */
typedef struct tn_predicates tn_predicates;

/* Looks only at the outermost reductions. Null if none of them can read out of bounds. */
tn_predicates *tn_find_predicates(tn_builder *b, const tn_term *body);

/* The reduction, giving its identity wherever none of its uses in the body is selected; or the
 * same term, if it needs no predicate. */
const tn_term *tn_predicate_reduction(tn_builder *b, tn_predicates *all, const tn_term *reduction,
                                      tn_type type);

/* A bound of one of the reduction's axes. If the reduction was given a predicate, the bound's reads
 * are under that too. */
const tn_term *tn_predicated_bound(tn_builder *b, const tn_term *reduction, const tn_term *bound);

#endif
