/* Whether two references to a tensor can meet at an element, and how many iterations apart. */
#ifndef TN_SCHEDULE_DEPENDENCE_H
#define TN_SCHEDULE_DEPENDENCE_H

#include "schedule/read.h"

/* A read or store, made at each point of `axes` where all the slacks in `facts` are at least 0. */
typedef struct tn_reference {
    const tn_stage *stage;
    const tn_node *read; /* null for a store */
    tn_indices indices;
    tn_loop_list axes;
    tn_indices facts;
} tn_reference;

/* `target` is the stage itself or its result. */
tn_reference tn_store_reference(tn_context *c, const tn_stage *stage, const tn_stage *target);
tn_reference tn_read_reference(tn_context *c, const tn_stage *stage, const tn_node *read);

/* The same, at each point of the axes of a `for` around it too. */
tn_reference tn_reference_within(tn_context *c, tn_reference inner, const tn_stage *loop);

/* What a producer's reference comes to for the elements that `use`, a read of it, asks for; or with
 * a null producer, for any. */
tn_reference tn_reference_through(tn_context *c, tn_reference inner, const tn_stage *producer,
                                  tn_reference use);

typedef struct tn_distance {
    bool is_known;
    int64_t steps;
} tn_distance;

/* Gives null if the two never meet. Otherwise gives, for each of `axes`, by how much the second is
 * ahead of the first wherever they do: for Y[j] and Y[j - 1] that is 1. Both are taken in the same
 * iteration of `fixed`, and of any `for` that is not among their axes. */
const tn_distance *tn_dependence(tn_context *c, tn_reference first, tn_reference second,
                                 tn_loop_list axes, tn_loop_list fixed);

static inline bool tn_distance_is_zero(tn_distance distance) {
    return distance.is_known && !distance.steps;
}

/* "the read of Y[i, j - 1] in 'Y.update'", with the indices as they were written. `tensor` is any
 * version. */
const char *tn_reference_text(tn_context *c, tn_reference reference, const tn_stage *tensor);

#endif
