/* What the functions that apply steps share. */
#ifndef TN_SCHEDULE_ACTION_H
#define TN_SCHEDULE_ACTION_H

#include "schedule/steps/steps.h"

/* A step, with its names looked up. In `S.pack(X, i)`, S is `stage`, X is `other` and i
 * is `loop`. */
typedef struct tn_action {
    tn_plan *plan;
    tn_context *c;
    const tn_step *step;
    const tn_stage *stage, *other;
    tn_stage_schedule *schedule; /* of `stage` */
    tn_loop_list loops;
    const tn_loop *loop; /* the first of them, if any */
} tn_action;

#define TN_REFUSE_ACTION(a, ...) TN_REFUSE((a)->c, (a)->step, __VA_ARGS__)

/* The name that the step gives to a stage it makes, or one made from `suffix`. */
const char *tn_action_result_name(const tn_action *a, const char *suffix);

/* A stage for the step to fill in, and then to put before its own with tn_plan_add. */
tn_stage *tn_action_new_stage(const tn_action *a, const char *name, tn_stage_kind kind,
                              tn_type type);

/* Refuses a step on a loop that was fused from reducing and other loops; or that does
 * not reduce. */
void tn_action_check_unmixed(const tn_action *a);
void tn_action_check_reduces(const tn_action *a);

/* How many partial results rfactor keeps: a bound on its loop that depends on sizes alone. */
const tn_index *tn_action_count_parts(const tn_action *a);

/* rfactor on the loop of a `for` that scatters totals. */
void tn_privatize(const tn_action *a);

/* A step that rewrites its stage changes the duplicate that the first of these gives. If it changes
 * the axes, the second makes loops of them. */
tn_stage *tn_action_begin_rewrite(const tn_action *a);
void tn_action_end_rewrite(const tn_action *a, const tn_stage *stage);

/* The step's other stage, with the inlined stages that it reads substituted into it. */
const tn_stage *tn_action_expand_other(const tn_action *a);

/* Redefines a reduction as `value`, which reads the stage that has taken over its terms. */
void tn_action_take_from(const tn_action *a, int id, const tn_node *value);

/* The name, with underscores added until no axis of the stage has it. */
const char *tn_fresh_axis_name(tn_context *c, const tn_stage *stage, const char *name);

/* A part of the stage's expression, for use outside the axes that it has `left`. Its reads were
 * proved in bounds only where none of those is empty, so they get that as a predicate if need be.
 */
const tn_node *tn_action_keep_in_bounds(const tn_action *a, const tn_node *node, tn_loop_list left);

/* Adds a stage over the axes `kept` that holds `body`, summed over `summed`. Gives a read of it. */
const tn_node *tn_action_add_part(const tn_action *a, const char *name, const tn_node *body,
                                  tn_loop_list kept, tn_loop_list summed);

/* Likewise, over the axes that `body` uses, in the order in which what it reads has them. */
const tn_node *tn_action_split_off(const tn_action *a, const tn_node *body, tn_loop_list summed);

void tn_apply_factor(const tn_action *a);
void tn_apply_hoist(const tn_action *a);
void tn_apply_reshape(const tn_action *a);
void tn_apply_write_out(const tn_action *a);
void tn_apply_narrow(const tn_action *a);
void tn_apply_skew(const tn_action *a);
void tn_apply_unswitch(const tn_action *a);
void tn_apply_track(const tn_action *a);
void tn_apply_absorb(const tn_action *a);
void tn_apply_pair(const tn_action *a);
void tn_apply_share(const tn_action *a);
void tn_apply_split(const tn_action *a);
void tn_apply_reorder(const tn_action *a);
void tn_apply_fuse(const tn_action *a);
void tn_apply_mark(const tn_action *a);
void tn_apply_rfactor(const tn_action *a);
void tn_apply_recode(const tn_action *a);
void tn_apply_unbias(const tn_action *a);
void tn_apply_embed(const tn_action *a);
void tn_apply_condense(const tn_action *a);
void tn_apply_squeeze(const tn_action *a);
void tn_apply_pack(const tn_action *a);
void tn_apply_window(const tn_action *a);
void tn_apply_tensorize(const tn_action *a);

#endif
