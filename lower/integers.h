#ifndef TN_LOWER_INTEGERS_H
#define TN_LOWER_INTEGERS_H

#include "schedule/plan.h"

/* The stage's body in 16 bits, if that gives the same values and fills a vector with more lanes;
 * otherwise the body as it is. For bytes a and b, u8((i32(a) + i32(b) + 1) >> 1) needs no more. */
const tn_node *tn_shrink_integers(const tn_plan *plan, const tn_stage *stage);

#endif
