/* Recognises the stages that are products, however they are spelled. */
#include "autoschedule/scheduler.h"

enum { MOST_TAPS = 49, MOST_OPERANDS = 32 };

bool tn_is_contraction(tn_context *c, const tn_stage *stage) {
    if (!stage->reduction || !tn_stage_is_bounded(c, stage))
        return false;
    TN_LIST(uint32_t) operands = {0}; /* the free axes of each read that moves with the reduction */
    TN_EACH_OF (read, tn_reads_in(c, stage->body)) {
        uint32_t axes = 0;
        bool moves = false;
        TN_EACH (axis, stage->all_axes) {
            bool is_used = false;
            for (int d = 1; d < read->count; d++)
                is_used |= tn_node_uses(c, read->operands[d], axis->var);
            moves |= is_used && axis->reduces;
            axes |= (uint32_t)(is_used && !axis->reduces) << axis_at % 32;
        }
        if (moves && operands.count < MOST_OPERANDS)
            TN_PUSH(c, operands, axes);
    }
    /* A few weights that apply everywhere make a filter, which has nothing to block for. */
    int64_t taps = 1;
    TN_EACH (axis, stage->reduction_axes)
        taps = tn_saturating_mul(taps, tn_index_greatest(c, axis->extent));
    bool is_long_product = taps > MOST_TAPS && stage->body->op == TN_OP_MUL &&
                           operands.count == 2 && tn_cost(c, stage->body) <= 3;
    TN_EACH (a, operands)
        TN_EACH (b, operands)
            if (a & ~b && (b & ~a || is_long_product))
                return true;
    return false;
}

bool tn_is_product(tn_scheduler *s, const tn_stage *stage) {
    if (tn_is_contraction(s->c, stage))
        return true;
    if (stage->reduction != TN_OP_ADD || !stage->axes.count || tn_is_prepared(s, stage))
        return false;
    /* With const weights, even a single row gains from their being packed. */
    const tn_node *weights = NULL, *row = NULL;
    const tn_var *last = stage->reduction_axes.items[stage->reduction_axes.count - 1]->var;
    TN_EACH_OF (read, tn_reads_in(s->c, stage->body))
        if (tn_node_uses(s->c, read, last))
            *(tn_is_constant(s, read) ? &weights : &row) = read;
    TN_EACH (axis, stage->axes)
        if (weights && row && tn_node_uses(s->c, weights, axis->var) &&
            !tn_node_uses(s->c, row, axis->var))
            return tn_stage_is_bounded(s->c, stage);
    return false;
}

bool tn_feeds_product(tn_scheduler *s, const tn_stage *stage) {
    bool is_product = tn_is_product(s, stage);
    TN_EACH (read, tn_flow_of(&s->graph, stage).reads)
        is_product |= tn_is_product(s, tn_producer(s->plan, read));
    return is_product;
}
