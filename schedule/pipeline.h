/* A pipeline: a kernel's stages for one target and one set of fixed sizes. It never changes. */
#ifndef TN_SCHEDULE_PIPELINE_H
#define TN_SCHEDULE_PIPELINE_H

#include "ir/target.h"
#include "schedule/read.h"

/* What must hold on entry, and what the kernel returns if it does not. */
typedef struct tn_condition {
    const tn_node *test;
    tn_result result;
} tn_condition;

typedef TN_LIST(tn_condition) tn_conditions;

typedef struct tn_pipeline {
    tn_context *c;
    const tn_kernel *kernel;
    const tn_target *target;
    const tn_define *defines;
    int define_count;
    const tn_node **symbols;        /* the value of each size and scalar, by id; null for an axis */
    const tn_tensor_desc **tensors; /* by the id of the array */
    tn_vars open_sizes;             /* those that are passed at run time */
    tn_stages stages;               /* by id */
    TN_LIST(int) order;       /* in which they run; a `for`'s stage comes after those inside it */
    tn_conditions conditions; /* under which all sizes fit, and all reads are in bounds */
} tn_pipeline;

#endif
