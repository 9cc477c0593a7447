/* From plans to functions of the loop IR, through one table of passes. */
#ifndef TN_LOWER_LOWER_H
#define TN_LOWER_LOWER_H

#include "schedule/plan.h"

/* One of a kernel's schedules. The first whose test holds is used, and the last one's
 * always does. */
typedef struct tn_branch {
    const tn_node *when;
    const tn_plan *plan;
} tn_branch;

/* All the plans are of one pipeline. */
typedef struct tn_lowering_job {
    TN_LIST(tn_branch) branches;
    int threads; /* as in tn_options */
    bool wants_scratch_entries;
} tn_lowering_job;

/* The kernel's functions, in order of tn_entry. Each stage computed at the root is an outline of
 * its own, directly under the function's allocations, unless it is the only one. `intrinsics` gets
 * the extern and llvm intrinsics that they use. */
tn_functions tn_lower(const tn_lowering_job *job, tn_intrinsics *intrinsics);

/* The program as text, just after the pass with this name. Fails, listing them, if there
 * is none. */
const char *tn_lower_until(const tn_lowering_job *job, const char *name);

#endif
