/* Indices and tests that are linear in a loop's counter, and the iteration at which such a test
 * changes. */
#ifndef TN_LOWER_LINEAR_H
#define TN_LOWER_LINEAR_H

#include "ir/node.h"

/* Whether the index grows by a constant when `var` grows by 1, which is then in `slope`. */
bool tn_index_slope(tn_context *c, const tn_index *index, const tn_var *var, int64_t *slope);

/* Likewise for the index of a test index >= 0. False for any other test. */
bool tn_test_slope(tn_context *c, const tn_node *test, const tn_var *var, int64_t *slope);

/* Solves slack >= 0 for `var`, along which it has that slope, other than 0: the first value that
 * passes if the slack grows, or that fails if it shrinks. For 19 - 8 * o >= 0, that is 3. */
const tn_index *tn_turning_point(tn_context *c, const tn_index *slack, const tn_var *var,
                                 int64_t slope);

/* That point if the slack shrinks evenly with the counter, and so ends its loop; else null. */
const tn_index *tn_tail_end(tn_context *c, const tn_index *slack, const tn_var *counter);

#endif
