/* How far a right result may lie from the interpreter's. */
#ifndef TN_FRONTEND_COMMAND_TOLERANCE_H
#define TN_FRONTEND_COMMAND_TOLERANCE_H

#include "frontend/tuner/workload.h"
#include "ir/interpreter/arithmetic.h"

/* A value, and a bound on how far the liberties of floating point can move it. The radius is
 * infinite where anything could come out, as when rounding decides an index. */
typedef struct tn_estimate {
    tn_word value;
    double radius;
} tn_estimate;

/* Follows the errors through the kernel, from the content of `before`. Gives, by array id, the
 * estimates of each stage's elements, at their offsets from the shape's start. */
tn_estimate **tn_estimate_stages(const tn_workload *before);

/* The rules for single operations. A unary one ignores `b`. */
tn_estimate tn_estimate_apply(tn_op op, tn_type type, tn_estimate a, tn_estimate b);
tn_estimate tn_estimate_cast(tn_op op, tn_type to, tn_type from, tn_estimate a);

/* A running sum, whose terms may be added in any order. */
typedef struct tn_sum_estimate {
    tn_estimate total;
    double magnitudes, count;
    bool may_round;
} tn_sum_estimate;

void tn_estimate_add(tn_sum_estimate *sum, tn_type type, tn_estimate term);
tn_estimate tn_estimate_total(const tn_sum_estimate *sum, tn_type type);

/* |a - b|: 0 for two NaNs or equal infinities, and infinite for any other pair with one of those.
 */
double tn_distance(tn_type type, tn_word a, tn_word b);

#endif
