/* track: an argmax or argmin finds the extreme and its place in one pass. */
#include "schedule/steps/action.h"
#include "schedule/steps/rewrites.h"

/* The body is select(term == extreme or term != term, place, last), unless a step has changed it.
 */
const tn_node *tn_tracked_term(tn_context *c, const tn_stage *stage) {
    if (!stage->places || !stage->reduction || stage->reduction_axes.count != 1 ||
        stage->limits.count || stage->body->op != TN_OP_SELECT)
        return NULL;
    const tn_var *axis = stage->reduction_axes.items[0]->var;
    const tn_node *test = stage->body->operands[0], *place = stage->body->operands[1];
    if (test->op == TN_OP_OR)
        test = test->operands[test->operands[0]->op != TN_OP_EQ];
    if (test->op != TN_OP_EQ || place->op != TN_OP_INDEX ||
        !tn_index_is(tn_index_stride(c, place->index, axis), 1))
        return NULL;
    for (int side = 0; side < 2; side++)
        if (tn_node_uses(c, test->operands[side], axis))
            return test->operands[side];
    return NULL;
}

void tn_apply_track(const tn_action *a) {
    tn_context *c = a->c;
    tn_stage *stage = tn_action_begin_rewrite(a);
    const tn_node *term = tn_tracked_term(c, stage);
    if (!term)
        TN_REFUSE_ACTION(a, "'%s' is not an argmax or argmin over a range that sizes alone decide",
                         stage->name);
    stage->initial =
        tn_node_substitute(c, stage->body->operands[1],
                           TN_BIND(stage->reduction_axes.items[0]->var, tn_index_constant(c, 0)));
    stage->body =
        tn_node_make(c, (tn_node){.op = stage->places, .type = TN_I64, .count = 1}, &term);
}
