/* Repeatable random content for a workload. */
#ifndef TN_FRONTEND_TUNER_INPUTS_H
#define TN_FRONTEND_TUNER_INPUTS_H

#include "frontend/tuner/workload.h"

typedef struct tn_random {
    uint64_t seed, draws;
} tn_random;

/* A number from 0 to `bound` - 1. */
int64_t tn_random_below(tn_random *random, int64_t bound);

typedef enum tn_flavour {
    TN_INPUTS_COARSE, /* eighths from -1 to 1, whose sums and products are exact; small integers */
    TN_INPUTS_FINE,   /* from -1 to 1 with every bit in use; integers over their whole range */
    TN_INPUTS_POSITIVE, /* from 1/2 to 3/2, for roots and logarithms; integers from 0 */
    TN_FLAVOUR_COUNT,
} tn_flavour;

/* Fills every parameter that has no setting, outputs included, and puts junk in padding, gaps and
 * margins. Integer scalars, which may be offsets, are 0. */
void tn_workload_fill(tn_workload *w, tn_flavour flavour, tn_random *random);

#endif
