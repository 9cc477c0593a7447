/* Applying steps to a plan. Each is checked as far as it can be; binding checks the rest. */
#ifndef TN_SCHEDULE_STEPS_H
#define TN_SCHEDULE_STEPS_H

#include "schedule/plan/plan.h"

/* The plan keeps the pointer. */
void tn_step_apply(tn_plan *plan, const tn_step *step);

/* Applies the steps, and then offers the stages that they leave unmentioned to any providers. */
void tn_steps_apply(tn_plan *plan, tn_steps steps);
void tn_plan_partition(tn_plan *plan);

/* A step, with its names looked up. */
typedef struct tn_action {
    tn_plan *plan;
    tn_context *c;
    const tn_step *step;
    tn_stage *stage, *other;
    tn_loop_list loops;
    tn_loop *loop; /* the first of them, if any */
} tn_action;

/* The name that the step gives to a stage it makes, or one made from `suffix`. */
const char *tn_action_result_name(const tn_action *a, const char *suffix);

void tn_apply_split(const tn_action *a);
void tn_apply_reorder(const tn_action *a);
void tn_apply_fuse(const tn_action *a);
void tn_apply_mark(const tn_action *a);
void tn_apply_rfactor(const tn_action *a);
void tn_apply_unsign(const tn_action *a);
void tn_apply_pack(const tn_action *a);
void tn_apply_window(const tn_action *a);
void tn_apply_tensorize(const tn_action *a);
void tn_apply_partition(const tn_action *a);

/* What unsign needs: the read of an i8 that is one factor of a sum in i32, or null; and another
 * factor that can be computed apart from its stage. */
const tn_node *tn_signed_factor(const tn_stage *stage, int side);
bool tn_stands_alone(tn_context *c, const tn_node *node);

/* Refuses a step on a loop that was fused from reducing and other loops. */
void tn_action_check_unmixed(const tn_action *a);

#endif
