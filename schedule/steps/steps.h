/* Applying steps to a plan. Each is checked as far as it can be; bounds inference checks the rest.
 * To ask whether a step is legal, apply it to a copy of the plan. */
#ifndef TN_SCHEDULE_STEPS_H
#define TN_SCHEDULE_STEPS_H

#include "schedule/graph.h"
#include "schedule/pattern.h"

/* The plan keeps pointers to the steps. A refused step leaves it half changed. */
void tn_plan_apply(tn_plan *plan, const tn_step *step);
void tn_plan_apply_all(tn_plan *plan, tn_steps steps);

/* The pattern of a declared intrinsic. */
const tn_pattern *tn_pattern_of(const tn_plan *plan, const tn_kernel *intrinsic);

/* The built-in intrinsics that are generated for every target. Each only marks loops, and makes a
 * function of them, so it fits any strides. */
typedef struct tn_micro_kernel {
    const char *name, *summary;
    bool reduces;     /* it takes a sum, and unrolls the other loops over the results */
    int vector_loops; /* that many of its last loops over the results are vectorized */
} tn_micro_kernel;

enum { TN_MICRO_KERNEL_COUNT = 4 };
extern const tn_micro_kernel tn_micro_kernels[TN_MICRO_KERNEL_COUNT];

/* The first feature that the step's intrinsic needs and the target lacks, or null. */
const char *tn_step_missing_feature(const tn_step *step, const tn_target *target);

#endif
