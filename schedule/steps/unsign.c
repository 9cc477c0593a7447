/* unsign: sum(x * y) = sum((x + 128) * y) - 128 * sum(y), which is exact as integers wrap. It lets
 * an instruction that wants one unsigned operand multiply two signed ones. */
#include "schedule/steps/action.h"

enum { BIAS = 128 };

const tn_node *tn_signed_factor(const tn_plan *plan, const tn_stage *stage, int side) {
    const tn_node *body = stage->body;
    if (stage->reduction != TN_OP_ADD || body->type != TN_I32 || body->op != TN_OP_MUL ||
        body->operands[side]->op != TN_OP_CAST)
        return NULL;
    const tn_node *read = body->operands[side]->operands[0];
    bool is_plain = read->op == TN_OP_READ && !tn_stage_is_copy(tn_producer(plan, read)) &&
                    tn_node_is_true(tn_read_predicate(read));
    return is_plain && read->type == TN_I8 ? read : NULL;
}

bool tn_can_unsign(const tn_stage *stage) {
    return !stage->limits.count && !stage->for_axes.count;
}

bool tn_stands_alone(const tn_plan *plan, const tn_node *node) {
    TN_EACH_OF (read, tn_reads_in(plan->c, node)) {
        const tn_stage *producer = tn_producer(plan, read);
        if (tn_stage_is_copy(producer) || !tn_read_is_safe(plan->c, read, producer))
            return false;
    }
    return true;
}

/* An inlined stage that holds the tensor with the bias added. */
static const tn_stage *add_biased(const tn_action *a) {
    tn_context *c = a->c;
    tn_stage *biased =
        tn_action_new_stage(a, tn_action_result_name(a, "unsigned"), TN_STAGE_DEFINED, TN_U8);
    const tn_tensor_desc *tensor = a->other->tensor;
    tn_indices element = tn_stage_add_dimensions(c, biased, tensor->shape, tensor->spans);
    const tn_node *read = tn_read_new(c, a->other, element, NULL);
    biased->body = tn_node_binary(c, TN_OP_BIT_XOR, tn_node_cast(c, TN_U8, read),
                                  tn_node_integer(c, TN_U8, BIAS));
    tn_stage_add_tensor(c, biased);
    tn_stage_schedule *schedule = tn_plan_add(a->plan, biased, a->stage->id);
    schedule->first_step = schedule->inlining = a->step;
    return biased;
}

/* A read of a new stage that sums the other factor. */
static const tn_node *add_sums(const tn_action *a, const tn_node *factor) {
    tn_context *c = a->c;
    const char *name = tn_plan_fresh_name(a->plan, tn_format(c, "%s.offset", a->stage->name));
    tn_loop_list kept = {0};
    TN_EACH (axis, a->stage->axes)
        if (tn_node_uses(c, factor, axis->var))
            TN_PUSH(c, kept, axis);
    return tn_action_add_part(a, name, factor, kept, a->stage->reduction_axes);
}

void tn_apply_unsign(const tn_action *a) {
    tn_context *c = a->c;
    tn_expand_stage(a->plan, a->stage->id, a->other);
    tn_stage *stage = tn_plan_redefine(a->plan, a->stage->id);
    if (!tn_can_unsign(stage) || a->other->is_unbounded)
        TN_REFUSE_ACTION(a, "'%s' does not run over a box that stays the same", stage->name);
    const tn_node *second = tn_signed_factor(a->plan, stage, 1);
    int side = second && tn_reads(second, a->other);
    const tn_node *read = tn_signed_factor(a->plan, stage, side);
    if (!read || !tn_reads(read, a->other))
        TN_REFUSE_ACTION(
            a, "'%s' is not a sum of i32(%s[...]) times another factor, with '%s' an i8 tensor",
            stage->name, a->other->name, a->other->name);
    const tn_node *other = stage->body->operands[1 - side];
    if (!tn_stands_alone(a->plan, other))
        TN_REFUSE_ACTION(
            a,
            "the other factor of '%s' is packed, or in bounds only for some sizes, so it "
            "cannot be summed alone",
            stage->name);

    const tn_node *excess =
        tn_node_binary(c, TN_OP_MUL, add_sums(a, other), tn_node_integer(c, TN_I32, BIAS));
    stage->initial = tn_node_binary(c, TN_OP_SUB, stage->initial, excess);
    const tn_node *biased =
        tn_node_cast(c, TN_I32, tn_read_new(c, add_biased(a), tn_read_indices(c, read), NULL));
    stage->body = tn_node_binary(c, TN_OP_MUL, side ? other : biased, side ? biased : other);
}
