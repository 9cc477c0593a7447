/* Puts an LLVM instruction in the place of the loops that it stands for. */
#include "lower/loops/intrinsic.h"
#include "schedule/inner_sum.h"

/* The operand as a vector along the loops of its dimensions, zero beyond the reduction's end. */
static const tn_node *spread(const tn_nest *n, const tn_match *match, tn_operand_pair operand) {
    tn_context *c = n->c;
    const tn_node *value = tn_nest_lower(n, operand.found);
    TN_EACH (tail, n->masked_tails)
        if (tn_tail_reduces(tail) && !tail.is_limit && tn_match_ignores_zeros(match) &&
            !tn_is_zeroed_beyond(n, operand.found, tail))
            value = tn_node_select(c, tn_node_holds(c, tail.slack), value,
                                   tn_node_zero(c, value->type));
    tn_nodes parts = {0};
    TN_PUSH(c, parts, value);
    for (int d = 1; d < operand.wanted->count; d++)
        TN_EACH (axis, n->pattern->axes)
            if (tn_nest_partner(n, axis_at) &&
                tn_node_uses(c, operand.wanted->operands[d], axis->var))
                TN_PUSH(c, parts, tn_node_index(c, tn_nest_partner(n, axis_at)->counter->index));
    return tn_node_make(c, (tn_node){.op = TN_OP_SPREAD, .type = value->type, .count = parts.count},
                        parts.items);
}

static const tn_node *instruction_operand(const tn_nest *n, const tn_match *match,
                                          tn_instruction_operand wanted, const tn_node *old) {
    if (!wanted.array)
        return tn_node_integer(n->c, TN_I64, wanted.immediate);
    if (wanted.array == n->pattern->stage->tensor->array)
        return old;
    TN_EACH (operand, match->operands)
        if (operand.wanted->op == TN_OP_READ &&
            tn_pattern_operand(n->pattern, operand.wanted)->tensor->array == wanted.array)
            return spread(n, match, operand);
    TN_REFUSE(n->c, n->b->schedule->tensorized.step,
              "'%s' passes '%s' to its instruction, but its definition does not read it",
              n->pattern->intrinsic->name, wanted.array->name);
}

static const tn_node *instruction_node(const tn_nest *n, const tn_kernel *intrinsic,
                                       tn_nodes operands) {
    tn_node form = {.op = TN_OP_INSTRUCTION, .type = n->stage->type, .count = operands.count};
    form.intrinsic = intrinsic;
    return tn_node_make(n->c, form, operands.items);
}

bool tn_nest_sums_in_halves(const tn_nest *n) {
    if (!n->level || n->level < tn_inner_levels(n->b->stage) ||
        !tn_pattern_is_instruction(n->pattern) || !n->pattern->intrinsic->implementation->joiner ||
        n->b->stage->limits.count)
        return false;
    tn_nest_match(n); /* refuses a term that is no product */
    int64_t steps = 1;
    for (int p = n->tile; p < n->b->vector_start; p++)
        if (n->loops.items[p]->reduces)
            steps = tn_saturating_mul(steps, tn_index_greatest(n->c, n->loops.items[p]->span));
    return steps <= tn_steps_in_halves(n);
}

const tn_node *tn_nest_join_halves(const tn_nest *n, const tn_node *start, const tn_node *halves) {
    enum { ONE_IN_EACH_HALF = 0x10001 };
    const tn_node *operands[] = {halves, tn_node_integer(n->c, TN_I32, ONE_IN_EACH_HALF)};
    return tn_node_binary(n->c, TN_OP_ADD, start,
                          instruction_node(n, n->pattern->intrinsic->implementation->joiner,
                                           (tn_nodes){operands, TN_COUNT(operands), 0}));
}

const tn_node *tn_nest_instruction(const tn_nest *n, const tn_node *old, const tn_node **applies) {
    tn_context *c = n->c;
    const tn_kernel *intrinsic = n->pattern->intrinsic;
    tn_nest inside = tn_nest_within_limits(n);
    n = &inside;
    tn_match match = tn_nest_match(n);
    *applies = tn_node_test(c, true);
    TN_EACH (tail, n->masked_tails) {
        if (!tail.is_limit && (!tn_tail_reduces(tail) || tn_match_ignores_zeros(&match)))
            continue;
        if (!n->stage->reduction)
            TN_REFUSE(c, n->b->schedule->tensorized.step,
                      "the range of '%s' ends inside the tile of '%s'",
                      tail.loop ? tail.loop->name : n->stage->name, intrinsic->name);
        const tn_index *least =
            tn_index_interval(c, tail.slack, (tn_ranges){0}, n->b->depth + n->b->vector_start)
                .lower;
        *applies =
            tn_node_and(c, *applies, least ? tn_node_holds(c, least) : tn_node_test(c, false));
    }
    tn_nodes operands = {0};
    TN_EACH (operand, intrinsic->implementation->operands)
        TN_PUSH(c, operands, instruction_operand(n, &match, operand, old));
    if (intrinsic->implementation->joiner) {
        TN_PUSH(c, operands, n->is_in_halves ? old : tn_node_zero(c, old->type));
        const tn_node *halves = instruction_node(n, intrinsic, operands);
        return n->is_in_halves ? halves : tn_nest_join_halves(n, old, halves);
    }
    const tn_node *value = instruction_node(n, intrinsic, operands);
    return intrinsic->implementation->is_added ? tn_node_binary(c, TN_OP_ADD, old, value) : value;
}
