/* A pipeline: a kernel's stages for one target and what is known of the sizes. It never changes. */
#ifndef TN_SCHEDULE_PIPELINE_H
#define TN_SCHEDULE_PIPELINE_H

#include "ir/target.h"
#include "schedule/read.h"

/* What must hold on entry, and what the kernel returns if it does not. */
typedef struct tn_condition {
    const tn_node *test;
    tn_result result;
    /* The rest explains it, for a condition on sizes and scalars. */
    const char *use, *name; /* what needs it, such as "the read of" and "B"; the name may be null */
    const tn_node *demand;  /* `test` is `is_empty or demand` */
    const tn_node *is_empty; /* that the statement has nothing to do; may be null */
    bool is_size_check;      /* it keeps sizes from being negative or from overflowing 64 bits */
} tn_condition;

typedef TN_LIST(tn_condition) tn_conditions;

typedef struct tn_size_range {
    int64_t least, most, multiple;
} tn_size_range;

/* See premises.h. All zero takes nothing for granted. */
typedef struct tn_premises {
    const tn_size_range *sizes; /* by the id of the symbol */
    const int *parts;           /* by the id of the stage */
    int part;                   /* the one that is computed */
} tn_premises;

typedef struct tn_pipeline {
    tn_context *c;
    const tn_kernel *kernel;
    const tn_target *target;
    const tn_define *defines;
    int define_count;
    tn_premises premises;
    bool is_edited; /* steps have made `kernel` of another, whose reads have been proved */
    const struct tn_pipeline *general; /* whose scalars and addresses it shares; or null */
    const tn_node **symbols;        /* the value of each size and scalar, by id; null for an axis */
    const tn_tensor_desc **tensors; /* by the id of the array */
    tn_vars open_sizes;             /* those that are passed at run time */
    tn_stages stages;               /* by id */
    TN_LIST(int) order;       /* in which they run; a `for`'s stage comes after those inside it */
    tn_conditions conditions; /* under which all sizes fit, and all reads are in bounds */
} tn_pipeline;

#endif
