/* From plans to functions of the loop IR, through one table of passes. */
#ifndef TN_LOWER_LOWER_H
#define TN_LOWER_LOWER_H

#include "schedule/plan.h"

/* What is computed in the calls for which `when` holds. Of one schedule, a call takes a case for
 * each of its parts (schedule/premises.h). */
typedef struct tn_case {
    const tn_node *when;
    const tn_node *known; /* the part of `when` that was written */
    const tn_plan *plan;
    int schedule;
} tn_case;

typedef TN_LIST(tn_case) tn_cases;

typedef struct tn_lowering_job {
    const tn_pipeline *general; /* that knows nothing of the open sizes, and has the arguments */
    tn_cases cases;             /* by schedule */
    int threads;                /* as in tn_options */
    bool wants_scratch_entries;
} tn_lowering_job;

/* The kernel's functions, in order of tn_entry. Each stage computed at the root is an outline of
 * its own, directly under the function's allocations, unless it is the only one. `intrinsics` gets
 * the extern and llvm intrinsics that they use. */
tn_functions tn_lower(const tn_lowering_job *job, tn_intrinsics *intrinsics);

/* The tn_code_size of one case. */
int64_t tn_measure_case(const tn_pipeline *general, tn_case one, int threads);

/* The program as text, just after the pass with this name. Fails, listing them, if there
 * is none. */
const char *tn_lower_until(const tn_lowering_job *job, const char *name);

#endif
