/* How each operation passes on the errors of its operands, and what it adds to them. */
#ifndef TN_TOOLS_TOLERANCE_RULES_H
#define TN_TOOLS_TOLERANCE_RULES_H

#include "driver/workload/elements.h"

/* As in ball arithmetic: a value, and a bound on how far reordering, fusing and rounding can move
 * it. The radius is infinite where anything could come out, as when rounding decides an index. */
typedef struct tn_ball {
    tn_word value;
    double radius;
    /* For the result of float arithmetic, a bound on its partial results in any order: for
     * c * (a + b), on a * c as well. It is 0 for a value that has only one way to be computed. */
    double ceiling;
} tn_ball;

/* A unary operation ignores `b`. */
tn_ball tn_ball_apply(tn_op op, tn_type type, tn_ball a, tn_ball b);
tn_ball tn_ball_cast(tn_op op, tn_type to, tn_type from, tn_ball a);

/* A running sum, whose terms may be added in any order. */
typedef struct tn_ball_sum {
    tn_ball total;
    double magnitudes, count; /* the sum of the terms' magnitudes, and their number */
    bool may_round, has_nan;
} tn_ball_sum;

void tn_ball_add(tn_ball_sum *sum, tn_type type, tn_ball term);
tn_ball tn_ball_total(const tn_ball_sum *sum, tn_type type);

#endif
