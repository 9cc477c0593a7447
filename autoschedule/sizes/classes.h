/* The search for size classes: first the candidates, and then the stages that each concerns. */
#ifndef TN_AUTOSCHEDULE_SIZE_CLASSES_H
#define TN_AUTOSCHEDULE_SIZE_CLASSES_H

#include "autoschedule/phases.h"

enum { TN_LAST_RANK = 9 };

typedef struct tn_class_candidate {
    const tn_term *test;
    const tn_symbol *size; /* that it tests; null if there are several */
    const tn_stage *stage; /* that asks for it; null for the class of small sizes */
    int rank;              /* the lower, the more often it is met */
    tn_breadth breadth;
} tn_class_candidate;

typedef struct tn_class_search {
    tn_context *c;
    tn_context *kept; /* for the result */
    const tn_pipeline *own;
    const tn_plan *plan;
    const tn_scheduler_options *options;
    tn_pool contractions;
    tn_pool bounded; /* the sizes that have a class of up to a vector */
    tn_pool small;   /* those that `are_small` tests */
    const tn_term *are_small, *are_tiny;
    /* The test that `tracked`, the length of an argmax, lets its places have 32 bits. The classes
     * of other single sizes test that too. */
    const tn_term *are_narrow;
    const tn_symbol *tracked;
    TN_LIST(tn_class_candidate) candidates;
} tn_class_search;

/* The size that an extent is, give or take a constant; or null. */
const tn_symbol *tn_size_of(const tn_class_search *s, const tn_index *extent);

/* large.c: adds a candidate if the stage is an output that could be streamed. */
void tn_find_large_output(tn_class_search *s, const tn_stage *stage);
/* huge.c: likewise for a temporary that would be stored whole, and could dwarf the arguments. */
void tn_find_huge_temporary(tn_class_search *s, const tn_stage *stage);
/* Whether the plan stores any such temporary. */
bool tn_may_store_huge_temporary(const tn_plan *plan);

/* stages.c: those of the candidates that can have an arm, the likeliest first. */
tn_size_classes tn_assign_stages(const tn_class_search *s, tn_steps steps);

#endif
