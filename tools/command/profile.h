/* Where a kernel's time goes. */
#ifndef TN_TOOLS_PROFILE_H
#define TN_TOOLS_PROFILE_H

#include "driver/tuner/workload.h"

typedef struct tn_share {
    const char *stage;
    double share; /* of the time of all of them */
} tn_share;

typedef TN_LIST(tn_share) tn_shares;

/* The stages that are computed at the root, in order, each with all that is computed inside it.
 * Compiles the kernel again with a clock around each. Empty if there is only one. */
tn_shares tn_profile(tn_compilation *compilation, const tn_lowered *lowered, const tn_workload *w,
                     double seconds);

#endif
