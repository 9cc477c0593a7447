/* From plans to functions of the loop IR, through one table of passes. */
#ifndef TN_LOWER_LOWER_H
#define TN_LOWER_LOWER_H

#include "lower/bounds/bounds.h"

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

/* A stage that is computed at the root, with the stages in its loops. */
typedef struct tn_root {
    tn_bounded_stage *stage;
    const tn_statement *code;            /* as the last pass left it */
    const tn_statement *loops, *vectors; /* as `loops` and `promote` did */
} tn_root;

/* What the passes have made of one case. */
typedef struct tn_lowered_case {
    tn_case form;
    tn_plan *plan;
    tn_graph graph;
    tn_bounds *bounds;
    TN_LIST(tn_root) roots;
} tn_lowered_case;

typedef TN_LIST(tn_lowered_case *) tn_lowered_cases;

/* The kernel's functions, in order of tn_entry. Each stage computed at the root is an outline of
 * its own, directly under the function's allocations, unless it is the only one. `intrinsics` gets
 * the extern and llvm intrinsics that they use, and `cases` what they were made from. */
tn_functions tn_lower(const tn_lowering_job *job, tn_intrinsics *intrinsics,
                      tn_lowered_cases *cases);

/* The tn_code_size of one case. */
int64_t tn_measure_case(const tn_pipeline *general, tn_case one, int threads);

/* The program as text, just after the pass with this name. Fails, listing them, if there
 * is none. */
const char *tn_lower_until(const tn_lowering_job *job, const char *name);

#endif
