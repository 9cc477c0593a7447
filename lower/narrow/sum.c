#include "lower/narrow/sum.h"

#include "ir/integer.h"
#include "lower/narrow/integers.h"
#include "schedule/inner_sum.h"
#include "schedule/value_range.h"

static const tn_node *without_widening(const tn_plan *plan, const tn_node *node) {
    while (node->op == TN_OP_CAST && tn_type_is_integer(node->operands[0]->type) &&
           tn_range_fits(tn_range_in(plan, node->operands[0]), node->type))
        node = node->operands[0];
    return node;
}

/* The same value in `type`, computed without wide lanes; or null. */
static const tn_node *narrowed(const tn_plan *plan, const tn_node *node, tn_type type) {
    if (!tn_range_fits(tn_range_in(plan, node), type))
        return NULL;
    return tn_in_16_bits(plan, tn_node_cast(plan->c, type, without_widening(plan, node)));
}

static tn_narrow_sum as_operands_of(const tn_plan *plan, const tn_instruction *instruction,
                                    const tn_node *a, const tn_node *b) {
    a = instruction ? narrowed(plan, a, instruction->a) : NULL;
    b = a ? narrowed(plan, b, instruction->b) : NULL;
    return (tn_narrow_sum){b ? instruction : NULL, a, b};
}

/* Neither the product in its own type nor the instruction's sum may wrap, unless the total does
 * so at the same width. */
static tn_narrow_sum as_product(const tn_plan *plan, tn_type total, tn_type own, const tn_node *a,
                                const tn_node *b) {
    double largest = tn_largest_product(plan, a, b);
    bool is_natural = tn_range_in(plan, a).least >= 0 && tn_range_in(plan, b).least >= 0;
    if (own != total && !tn_range_fits((tn_value_range){is_natural ? 0 : -largest, largest}, own))
        return (tn_narrow_sum){0};
    TN_EACH (instruction, plan->pipeline->target->instructions) {
        if (instruction->c != TN_I32 || instruction->rows > 1 || instruction->joiner ||
            (tn_type_size(total) > 4 && largest * instruction->depth > INT32_MAX))
            continue;
        tn_narrow_sum sum = as_operands_of(plan, instruction, a, b);
        sum = sum.instruction ? sum : as_operands_of(plan, instruction, b, a);
        if (sum.instruction)
            return sum;
    }
    return (tn_narrow_sum){0};
}

/* In a type that can hold the difference of two bytes. */
static bool is_absolute_difference(const tn_node *term) {
    if (term->op != TN_OP_ABS)
        return false;
    const tn_node *inner = term->operands[0];
    return inner->op == TN_OP_SUB && tn_type_is_signed(inner->type) && inner->type != TN_I8;
}

static bool is_max_minus_min(const tn_node *term) {
    if (term->op != TN_OP_SUB || term->operands[0]->op != TN_OP_MAX ||
        term->operands[1]->op != TN_OP_MIN)
        return false;
    const tn_node *const *high = term->operands[0]->operands;
    const tn_node *const *low = term->operands[1]->operands;
    return (high[0] == low[0] && high[1] == low[1]) || (high[0] == low[1] && high[1] == low[0]);
}

tn_narrow_sum tn_find_narrow_sum(const tn_plan *plan, const tn_stage *stage) {
    tn_context *c = plan->c;
    tn_narrow_sum sum = {0};
    if (stage->reduction != TN_OP_ADD || !tn_type_is_integer(stage->type) ||
        tn_type_size(stage->type) < 4 || tn_inner_levels(stage))
        return sum;
    const tn_instruction *distance = plan->pipeline->target->distance;
    const tn_node *term = without_widening(plan, stage->body);
    if (is_absolute_difference(term) || is_max_minus_min(term))
        sum = as_operands_of(plan, distance, term->operands[0]->operands[0],
                             term->operands[0]->operands[1]);
    if (term->op == TN_OP_MUL)
        sum = as_product(plan, stage->type, term->type, term->operands[0], term->operands[1]);
    /* Any other term is its own distance from 0, or its own product with 1. */
    if (!sum.instruction)
        sum = as_operands_of(plan, distance, term, tn_node_zero(c, TN_U8));
    if (!sum.instruction)
        sum = as_product(plan, stage->type, stage->type, term, tn_node_integer(c, TN_U8, 1));
    return sum;
}

int tn_narrow_sum_lanes(tn_narrow_sum sum, int64_t terms, int usual) {
    if (!sum.instruction || terms < tn_larger(usual, sum.instruction->depth))
        return 0;
    int64_t most = (int64_t)sum.instruction->columns * sum.instruction->depth;
    return tn_power_of_two(tn_smaller(terms, most) + 1) / 2;
}
