/* Integers can be added in any order. So where all the lanes of a vector go into one total, an
 * instruction may add up neighbours as it widens them: one psadbw does for 32 bytes what takes
 * twenty instructions in lanes of 32 bits. */
#ifndef TN_LOWER_NARROW_SUM_H
#define TN_LOWER_NARROW_SUM_H

#include "schedule/plan.h"

/* A stage's term as a * b, or as |a - b|, in the types that the instruction takes. */
typedef struct tn_narrow_sum {
    const tn_instruction *instruction; /* null if the target has none that fits */
    const tn_node *a, *b;
} tn_narrow_sum;

tn_narrow_sum tn_find_narrow_sum(const tn_plan *plan, const tn_stage *stage);

/* The lanes of one vector of terms, if that many in a row share a total. It is 0 where the
 * instruction would take fewer than the `usual` lanes. */
int tn_narrow_sum_lanes(tn_narrow_sum sum, int64_t terms, int usual);

#endif
