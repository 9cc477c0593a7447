/* How far a right result may lie from the interpreter's. */
#ifndef TN_TOOLS_TOLERANCE_H
#define TN_TOOLS_TOLERANCE_H

#include "driver/workload/elements.h"
#include "driver/workload/workload.h"
#include "tools/checker/tolerance_rules.h"

/* Follows the errors through the kernel, from the content of `before`. */
typedef struct tn_error_bounds tn_error_bounds;
tn_error_bounds *tn_bound_errors(const tn_workload *before);

/* Of the output's nth stored element. One that was never stored to is exact. */
tn_ball tn_ball_of(const tn_error_bounds *bounds, const tn_array *output, int64_t n);

/* Lines such as "  x[3] = nan", with the first few inputs that this element is computed from.
 * The bounds are then used up. */
const char *tn_sources_text(tn_error_bounds *bounds, const tn_array *output, int64_t n);

#endif
