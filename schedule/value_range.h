/* The values that an integer expression of a stage can take. */
#ifndef TN_SCHEDULE_VALUE_RANGE_H
#define TN_SCHEDULE_VALUE_RANGE_H

#include "schedule/plan.h"

/* Doubles hold the bounds that matter exactly, and the others without overflow. */
typedef struct tn_value_range {
    double least, greatest;
} tn_value_range;

/* Remembers its answers. It needs only `plan` to start with. */
typedef struct tn_range_finder {
    const tn_plan *plan;
    tn_pool known;
    int stages_entered;
} tn_range_finder;

/* For u8 x, the range of i32(x >> 4) - 8 is -8 to 7. A read has that of its stage's expression. */
tn_value_range tn_range_of(tn_range_finder *finder, const tn_node *node);

static inline tn_value_range tn_range_in(const tn_plan *plan, const tn_node *node) {
    return tn_range_of(&(tn_range_finder){.plan = plan}, node);
}

bool tn_range_fits(tn_value_range range, tn_type type);
tn_value_range tn_range_join(tn_value_range a, tn_value_range b);

/* The greatest size that a product of the two can have. */
double tn_largest_product(const tn_plan *plan, const tn_node *a, const tn_node *b);

/* How many products of the two can be summed in 16 bits, whatever their values. */
int64_t tn_products_in_16_bits(const tn_plan *plan, const tn_node *a, const tn_node *b);

/* The fewest bits, as a power of two, that hold every number from 0 to `greatest`. */
int tn_bits_for(double greatest);

#endif
