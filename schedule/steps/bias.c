/* unbias, unsign and sign bring an integer sum of products to the bytes that an instruction takes.
 * All rest on sum((x + z) * y) = sum(x * y) + z * sum(y), which is exact as integers wrap. A zero
 * point is such a z, and so is the 128 between an i8 and a u8. */
#include "schedule/inner_sum.h"
#include "schedule/steps/action.h"
#include "schedule/steps/rewrites.h"
#include "schedule/value_range.h"

enum { SIGN_BIT = 128 };

/* a + b or a - b, where a null `a` is 0. */
static const tn_node *add(tn_context *c, tn_op op, const tn_node *a, const tn_node *b) {
    a = a ? a : tn_node_zero(c, b->type);
    if (a->op == TN_OP_CONSTANT && b->op == TN_OP_CONSTANT)
        return tn_node_integer(
            c, TN_I32,
            (int32_t)(a->constant.integer + (op == TN_OP_ADD ? 1 : -1) * b->constant.integer));
    return op == TN_OP_ADD && a == tn_node_zero(c, b->type) ? b : tn_node_binary(c, op, a, b);
}

tn_biased_factor tn_split_bias(tn_context *c, const tn_stage *sum, const tn_node *factor) {
    for (int side = 1; side >= 0; side--)
        if ((factor->op == TN_OP_ADD || (factor->op == TN_OP_SUB && side)) &&
            factor->type == TN_I32 &&
            !tn_uses_any(c, factor->operands[side], sum->reduction_axes)) {
            tn_biased_factor rest = tn_split_bias(c, sum, factor->operands[!side]);
            rest.bias = add(c, factor->op, rest.bias, factor->operands[side]);
            return rest;
        }
    return (tn_biased_factor){factor, NULL};
}

bool tn_is_integer_product(const tn_stage *sum) {
    return sum->reduction == TN_OP_ADD && sum->type == TN_I32 && sum->body->op == TN_OP_MUL &&
           !sum->limits.count && !sum->for_axes.count;
}

const tn_node *tn_byte_read(const tn_plan *plan, tn_biased_factor factor) {
    const tn_node *node = factor.value;
    if (node->op != TN_OP_CAST)
        return NULL;
    while (node->op == TN_OP_CAST || node->op == TN_OP_BITCAST) {
        node = node->operands[0];
        if (!tn_type_is_integer(node->type) || tn_type_size(node->type) != 1)
            return NULL;
    }
    bool is_plain =
        node->op == TN_OP_READ && !tn_stage_is_pack_or_window(tn_producer(plan, node)) &&
        !tn_producer(plan, node)->is_unbounded && tn_node_is_true(tn_read_predicate(node));
    return is_plain ? node : NULL;
}

/* bias * sum(other), by a new stage. A constant bias goes into that stage, which spares the tile
 * a multiplication. */
static const tn_node *correction(const tn_action *a, const tn_stage *sum, const tn_node *bias,
                                 const tn_node *other) {
    tn_context *c = a->c;
    if (!tn_stands_alone(a->plan, other) || !tn_stands_alone(a->plan, bias))
        TN_REFUSE_ACTION(a,
                         "the other factor of '%s' is packed, or in bounds only for some sizes, so "
                         "it cannot be summed alone",
                         sum->name);
    const char *name = tn_plan_fresh_name(a->plan, tn_format(c, "%s.offset", sum->name));
    tn_loop_list kept = {0};
    TN_EACH (axis, sum->axes)
        if (tn_node_uses(c, other, axis->var))
            TN_PUSH(c, kept, axis);
    if (kept.count > TN_MAX_RANK)
        TN_REFUSE_ACTION(a, "the new stage would have more than %d dimensions", TN_MAX_RANK);
    bool is_constant = bias->op == TN_OP_CONSTANT;
    const tn_node *total =
        tn_action_add_part(a, name, is_constant ? tn_node_binary(c, TN_OP_MUL, other, bias) : other,
                           kept, sum->reduction_axes);
    return is_constant ? total : tn_node_binary(c, TN_OP_MUL, total, bias);
}

/* Gives the sum this factor, without its bias. */
static void replace_factor(const tn_action *a, tn_stage *stage, int side, tn_biased_factor factor) {
    tn_context *c = a->c;
    const tn_stage *sum = tn_innermost_sum(c, stage);
    const tn_node *other = sum->body->operands[!side], *initial = sum->initial;
    if (factor.bias && factor.bias != tn_node_zero(c, TN_I32))
        initial = add(c, TN_OP_ADD, initial, correction(a, sum, factor.bias, other));
    tn_replace_innermost_sum(
        c, stage, initial,
        tn_node_binary(c, TN_OP_MUL, side ? other : factor.value, side ? factor.value : other));
}

static tn_biased_factor factor_of(tn_context *c, const tn_stage *stage, int side) {
    const tn_stage *sum = tn_innermost_sum(c, stage);
    return tn_split_bias(c, sum, sum->body->operands[side]);
}

static tn_stage *begin(const tn_action *a) {
    tn_expand_stage(a->plan, a->stage->id, a->other);
    tn_stage *stage = tn_plan_redefine(a->plan, a->stage->id);
    if (stage->limits.count || stage->for_axes.count)
        TN_REFUSE_ACTION(a, "'%s' does not run over a box that stays the same", stage->name);
    return stage;
}

void tn_apply_unbias(const tn_action *a) {
    tn_context *c = a->c;
    tn_stage *stage = begin(a);
    int side = -1;
    for (int i = 0; i < 2 && tn_is_integer_product(tn_innermost_sum(c, stage)); i++)
        if (factor_of(c, stage, i).bias && tn_node_reads(c, factor_of(c, stage, i).value, a->other))
            side = i;
    if (side < 0)
        TN_REFUSE_ACTION(a,
                         "'%s' is not a sum of (i32(%s[...]) - z) times another factor, with a z "
                         "that stays the same through the sum",
                         stage->name, a->other->name);
    replace_factor(a, stage, side, factor_of(c, stage, side));
}

/* An inlined stage that holds the tensor's bytes as `type`, with the sign bit flipped or not. */
static const tn_stage *add_recoded(const tn_action *a, tn_type type, bool flips) {
    tn_context *c = a->c;
    tn_stage *recoded = tn_action_new_stage(
        a, tn_action_result_name(a, type == TN_U8 ? "unsigned" : "signed"), TN_STAGE_DEFINED, type);
    const tn_tensor_desc *tensor = a->other->tensor;
    tn_indices element = tn_stage_add_dimensions(c, recoded, tensor->shape, tensor->spans);
    recoded->body = tn_node_cast(c, type, tn_read_new(c, a->other, element, NULL));
    if (flips)
        recoded->body =
            tn_node_binary(c, TN_OP_BIT_XOR, recoded->body,
                           tn_node_integer(c, type, type == TN_U8 ? SIGN_BIT : -SIGN_BIT));
    tn_stage_add_tensor(c, recoded);
    tn_stage_schedule *schedule = tn_plan_add(a->plan, recoded, a->stage->id);
    schedule->first_step = schedule->inlining = a->step;
    return recoded;
}

void tn_apply_recode(const tn_action *a) {
    tn_context *c = a->c;
    tn_stage *stage = begin(a);
    const tn_stage *sum = tn_innermost_sum(c, stage);
    tn_type from = a->step->kind == TN_STEP_SIGN ? TN_U8 : TN_I8,
            to = from == TN_U8 ? TN_I8 : TN_U8;
    int side = -1;
    for (int i = 0; i < 2 && tn_is_integer_product(sum); i++) {
        const tn_node *read = tn_byte_read(a->plan, factor_of(c, stage, i));
        if (read && tn_reads(read, a->other) &&
            factor_of(c, stage, i).value->operands[0]->type == from)
            side = i;
    }
    if (side < 0)
        TN_REFUSE_ACTION(
            a, "'%s' is not a sum of i32(%s[...]) times another factor, with '%s' %s %s tensor",
            stage->name, a->other->name, a->other->name, from == TN_U8 ? "a" : "an",
            tn_type_name(from));
    tn_biased_factor factor = factor_of(c, stage, side);
    const tn_node *read = tn_byte_read(a->plan, factor);
    bool flips = to == TN_U8 || !tn_range_fits(tn_range_in(a->plan, factor.value), to);
    if (flips)
        factor.bias = add(c, to == TN_U8 ? TN_OP_SUB : TN_OP_ADD, factor.bias,
                          tn_node_integer(c, TN_I32, SIGN_BIT));
    factor.value = tn_node_cast(
        c, TN_I32, tn_read_new(c, add_recoded(a, to, flips), tn_read_indices(c, read), NULL));
    replace_factor(a, stage, side, factor);
}
