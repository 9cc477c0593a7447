/* Whether one stage's loops keep two references to a tensor in their order. */
#ifndef TN_LOWER_BOUNDS_ORDER_H
#define TN_LOWER_BOUNDS_ORDER_H

#include "lower/bounds/bounds.h"
#include "schedule/dependence.h"

/* A reference that is made while some stage's loops run, over the axes of that stage. */
typedef struct tn_use {
    tn_reference reference;
    const tn_stage *tensor; /* the version that it reads or stores */
    int position; /* of the loop that its stage is computed in; past the last for the stage's own */
    const tn_step *moved; /* what put it there, if anything did */
} tn_use;

/* Whether the loops of the stage's `for` no longer just run as they were written. */
bool tn_has_changed_order(const tn_bounded_stage *b);

/* Refuses the step that breaks their order, if one does. Raises the stage's `last_carrier`. */
void tn_check_order(tn_context *c, tn_bounded_stage *b, tn_use store, tn_use other);

/* Whether iterations of the `for` that store to one element stay in order. If so, raises the
 * stage's `last_carrier`. */
bool tn_keeps_stores_in_order(tn_context *c, tn_bounded_stage *b, tn_use store);

#endif
