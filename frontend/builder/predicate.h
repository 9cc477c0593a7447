/* A reduction inside a select becomes a stage of its own, and must take the select's test along:
 *
 *     Y[i] = select(i + 1 < N, sum(X[i + k] for k in 2), 0)
 *     Y.sum[i] = sum(select(i + 1 < N, X[i + k], 0) for k in 2)
 *
 * Without that predicate, Y.sum would read past the end of X. */
#ifndef TN_FRONTEND_BUILDER_PREDICATE_H
#define TN_FRONTEND_BUILDER_PREDICATE_H

#include "frontend/builder/builder.h"

/* What a term as written has become at one type, in one scope: a stage's body, or an extent. */
typedef struct tn_instance {
    const tn_term *written;
    int scope;
    tn_type type;
    const tn_term *term;
    struct tn_paths *paths; /* from the body to this term; kept under TN_NO_TYPE */
} tn_instance;

tn_instance *tn_instance_of(tn_builder *b, const tn_term *written, int scope, tn_type type);

/* Notes the predicates of the outermost reductions in a stage's body. */
void tn_find_predicates(tn_builder *b, int scope, const tn_term *body);

/* The reduction, giving its identity wherever none of its uses in this scope is selected; or the
 * same term, if it needs no predicate. */
const tn_term *tn_predicate_reduction(tn_builder *b, int scope, const tn_term *reduction,
                                      tn_type type);

/* A bound of one of the reduction's axes. If the reduction was given a predicate, the bound's reads
 * are under that too. */
const tn_term *tn_predicated_bound(tn_builder *b, const tn_term *reduction, const tn_term *bound);

#endif
