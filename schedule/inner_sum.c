#include "schedule/inner_sum.h"

#include "schedule/read.h"

const tn_node *tn_inner_sum_new(tn_context *c, const tn_node *initial, const tn_node *term) {
    return tn_node_binary(c, TN_OP_SUM, initial, term);
}

const tn_node *tn_inner_sum_in(tn_context *c, const tn_node *term) {
    const tn_node *found = NULL;
    TN_EACH_OF (node, tn_node_parts(c, term))
        found = node->op == TN_OP_SUM ? node : found;
    return found;
}

const tn_stage *tn_sum_at_level(tn_context *c, const tn_stage *stage, int level) {
    if (!level)
        return stage;
    tn_stage *inner = tn_duplicate(c, stage, sizeof *stage);
    for (int i = 0; i < level; i++) {
        const tn_node *sum = tn_inner_sum_in(c, inner->body);
        inner->initial = sum->operands[0];
        inner->body = sum->operands[1];
    }
    inner->type = inner->body->type;
    inner->reduction = TN_OP_ADD;
    inner->axes = inner->reduction_axes = (tn_loop_list){0};
    TN_EACH (axis, stage->all_axes)
        TN_PUSH(c, *(axis->level < level ? &inner->axes : &inner->reduction_axes), axis);
    return inner;
}

void tn_replace_innermost_sum(tn_context *c, tn_stage *stage, const tn_node *initial,
                              const tn_node *term) {
    const tn_stage *old = tn_innermost_sum(c, stage);
    if (old == stage) {
        stage->initial = initial;
        stage->body = term;
        return;
    }
    stage->body = tn_replace_node(c, stage->body, tn_inner_sum_new(c, old->initial, old->body),
                                  tn_inner_sum_new(c, initial, term));
}
