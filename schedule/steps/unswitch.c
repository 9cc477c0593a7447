/* unswitch: a select whose test stays the same through a sum goes outside it.
 *
 *   S = sum(select(t, a, b) for k)    becomes    select(t, sum(a for k), sum(b for k)) */
#include "schedule/steps/action.h"
#include "schedule/steps/rewrites.h"

bool tn_can_unswitch(tn_context *c, const tn_stage *stage) {
    return stage->reduction == TN_OP_ADD && tn_is_plain_reduction(stage) &&
           stage->body->op == TN_OP_SELECT &&
           !tn_uses_any(c, stage->body->operands[0], stage->reduction_axes);
}

void tn_apply_unswitch(const tn_action *a) {
    tn_context *c = a->c;
    const tn_stage *stage = tn_action_begin_rewrite(a);
    if (!tn_can_unswitch(c, stage))
        TN_REFUSE_ACTION(a,
                         "'%s' is not a sum of select(test, a, b) whose test uses no reduction "
                         "axis, or it has ranges or adds to old values",
                         stage->name);
    const tn_node *sums[2], *test = stage->body->operands[0];
    for (int side = 0; side < 2; side++) {
        const tn_node *term = stage->body->operands[side + 1];
        sums[side] = term == tn_node_zero(c, stage->type)
                         ? term
                         : tn_action_split_off(a, term, stage->reduction_axes);
    }
    test = tn_action_keep_in_bounds(a, test, stage->reduction_axes);
    tn_action_take_from(a, stage->id, tn_node_select(c, test, sums[0], sums[1]));
}
