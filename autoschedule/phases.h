/* The phases of the automatic scheduler, which autoschedule.c runs, and what they ask each other.
 */
#ifndef TN_AUTOSCHEDULE_PHASES_H
#define TN_AUTOSCHEDULE_PHASES_H

#include "autoschedule/write.h"

/* rewrite/rewrite.c */

bool tn_can_rewrite(tn_scheduler *s, const tn_stage *stage);
void tn_skew_windows(tn_scheduler *s);
void tn_write_out_short_reductions(tn_scheduler *s);
void tn_track_extremes(tn_scheduler *s);
void tn_simplify_sums(tn_scheduler *s);
void tn_divide_deep_products(tn_scheduler *s);

/* rewrite/merging.c */

void tn_absorb_reductions(tn_scheduler *s);
void tn_share_common_parts(tn_scheduler *s);
void tn_embed_block_sums(tn_scheduler *s);
void tn_pair_siblings(tn_scheduler *s);

/* rewrite/hoisting.c */

void tn_hoist_invariant_parts(tn_scheduler *s);

/* rewrite/narrowing.c */

void tn_condense_operands(tn_scheduler *s);
/* Whether the part is a byte, less any zero point, that the stage multiplies by another. */
bool tn_is_byte_factor(tn_scheduler *s, const tn_stage *stage, const tn_node *part);
/* Takes the zero points out of such factors, and gives them the signs that an instruction wants. */
void tn_recode_factors(tn_scheduler *s, const tn_stage *stage);
bool tn_needs_recoding(tn_scheduler *s, const tn_stage *stage);

/* rewrite/ordering.c */

/* The multiplications of a sum of products, in its cheapest order. */
double tn_least_multiplications(const tn_scheduler *s, const tn_stage *stage);
/* The reduction axes that the sum should take first, in a stage of their own; or none. */
tn_loop_list tn_choose_first_sum(const tn_scheduler *s, const tn_stage *stage);

/* inlining.c */

/* Whether the step that inlines the stage would be accepted, and change no value. */
bool tn_can_inline(tn_scheduler *s, const tn_stage *stage);
void tn_choose_inlining(tn_scheduler *s);
void tn_choose_epilogues(tn_scheduler *s);

/* group/: groups the stage with its producers, if that pays, and writes the loops that they share.
 */
void tn_form_group(tn_scheduler *s, const tn_stage *sink);

/* product/fitting.c: answers a tensorize with no loop, or refuses it. */
void tn_schedule_around_intrinsic(tn_scheduler *s, const tn_stage *stage);

/* parallel_for.c: gives threads the outermost loop of a `for` of several stages, if that pays. */
void tn_parallelize_fors(tn_scheduler *s);

/* sizes/classes.c. `steps` are all that the scheduler has written. The result lies in `kept`. */
tn_size_classes tn_find_size_classes(const tn_scheduler *scheduler,
                                     const tn_scheduler_options *options, tn_context *kept,
                                     tn_steps steps);

#endif
