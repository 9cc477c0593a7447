#ifndef TN_LOWER_NARROW_INTEGERS_H
#define TN_LOWER_NARROW_INTEGERS_H

#include "schedule/plan.h"

/* The same value with no step wider than 16 bits, which fills a vector with more lanes; or null.
 * For bytes a and b, u8((i32(a) + i32(b) + 1) >> 1) needs no more. */
const tn_node *tn_in_16_bits(const tn_plan *plan, const tn_node *node);

/* The stage's body in that form if it has one, and otherwise as it is. */
const tn_node *tn_shrink_integers(const tn_plan *plan, const tn_stage *stage);

#endif
