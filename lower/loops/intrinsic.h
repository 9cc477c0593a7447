/* What matching an intrinsic shares with calling an extern function or an instruction. */
#ifndef TN_LOWER_INTRINSIC_H
#define TN_LOWER_INTRINSIC_H

#include "lower/loops/nest.h"

/* The loop that stands for this axis of the intrinsic, or null. */
tn_bounded_loop *tn_nest_partner(const tn_nest *n, int axis);

/* The element that an extern function works on. */
tn_element tn_extern_output(const tn_nest *n);

/* Whether the slack depends on one of the replaced loops, other than `except`. */
bool tn_replaced_loops_move(const tn_nest *n, const tn_index *slack, const tn_bounded_loop *except);

/* The nest with all the stage's limits taken to hold, as an intrinsic takes only such tiles. */
tn_nest tn_nest_within_limits(const tn_nest *n);

/* How many steps of an instruction that gives halves can add to the same ones. */
int64_t tn_steps_in_halves(const tn_nest *n);

/* Whether `found` reads a pack that holds zeros beyond the tail. It has none where the intrinsic
 * can stop at any depth. */
bool tn_is_zeroed_beyond(const tn_nest *n, const tn_node *found, tn_tail tail);

#endif
