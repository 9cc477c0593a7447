/* Constraints on indices, and the sizes for which they have no solution. */
#ifndef TN_IR_INDEX_CONSTRAINT_H
#define TN_IR_INDEX_CONSTRAINT_H

#include "ir/index.h"

/* An inequality, or two constraints of which both or either hold. Null always holds. There is no
 * negation, so leaving out what is unknown can only add solutions. */
typedef struct tn_constraint {
    const tn_index *index; /* it is at least 0 */
    bool is_choice;
    const struct tn_constraint *left, *right;
} tn_constraint;

/* a + gap <= b, or null if that overflows. */
const tn_constraint *tn_constraint_order(tn_context *c, const tn_index *a, int64_t gap,
                                         const tn_index *b);
const tn_constraint *tn_constraint_equal(tn_context *c, const tn_index *a, const tn_index *b);
const tn_constraint *tn_constraint_never(tn_context *c);
const tn_constraint *tn_constraint_and(tn_context *c, const tn_constraint *a,
                                       const tn_constraint *b);
const tn_constraint *tn_constraint_or(tn_context *c, const tn_constraint *a,
                                      const tn_constraint *b);

typedef struct tn_solver {
    tn_context *c;
    tn_ranges ranges; /* for products, and other atoms that only have bounds */
    /* What the owner knows of an atom, to use instead of its form; or null. */
    const tn_constraint *(*define)(void *data, const tn_atom *atom);
    void *data;
    int steps; /* what it may still spend; each question takes its share */
} tn_solver;

/* Each list is of inequalities on sizes and scalars. */
typedef TN_LIST(tn_indices) tn_solutions;

/* Eliminates the variables of loops and whatever is read from memory; and sizes and scalars too,
 * unless it `keeps_sizes`. Wherever the constraint has a solution, all the inequalities of some
 * case hold. The converse is true too, if the constraint is piecewise linear and the steps last.
 * For 0 <= i < M and i >= N, there is one case: M - 1 >= 0 and M - N - 1 >= 0. */
tn_solutions tn_constraint_solve(tn_solver *solver, const tn_constraint *constraint,
                                 bool keeps_sizes);

#endif
