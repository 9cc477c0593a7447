/* How far a right result may lie from the interpreter's. */
#ifndef TN_TOOLS_TOLERANCE_H
#define TN_TOOLS_TOLERANCE_H

#include "driver/tuner/elements.h"
#include "driver/tuner/workload.h"

/* A value, and a bound on how far the liberties of floating point can move it. The radius is
 * infinite where anything could come out, as when rounding decides an index. */
typedef struct tn_estimate {
    tn_word value;
    double radius;
    /* For the result of float arithmetic, a bound on its partial results in any order: for
     * c * (a + b), on a * c as well. It is 0 for a value that has only one way to be computed. */
    double ceiling;
} tn_estimate;

/* Follows the errors through the kernel, from the content of `before`. */
typedef struct tn_estimates tn_estimates;
tn_estimates *tn_estimate_stages(const tn_workload *before);

/* Of the output's nth stored element. Padding is exactly zero. */
tn_estimate tn_estimate_of(const tn_estimates *estimates, const tn_array *output, int64_t n);

/* Lines such as "  x[3] = nan", with the first few inputs that this element is computed from.
 * The estimates are then used up. */
const char *tn_sources_text(tn_estimates *estimates, const tn_array *output, int64_t n);

/* The rules for single operations. A unary one ignores `b`. */
tn_estimate tn_estimate_apply(tn_op op, tn_type type, tn_estimate a, tn_estimate b);
tn_estimate tn_estimate_cast(tn_op op, tn_type to, tn_type from, tn_estimate a);

/* A running sum, whose terms may be added in any order. */
typedef struct tn_sum_estimate {
    tn_estimate total;
    double magnitudes, count;
    bool may_round, has_nan;
} tn_sum_estimate;

void tn_estimate_add(tn_sum_estimate *sum, tn_type type, tn_estimate term);
tn_estimate tn_estimate_total(const tn_sum_estimate *sum, tn_type type);

#endif
