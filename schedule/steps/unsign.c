/* unsign: sum(x * y) = sum((x + 128) * y) - 128 * sum(y), which is exact as integers wrap. It lets
 * an instruction that wants one unsigned operand multiply two signed ones. */
#include "schedule/steps/steps.h"

enum { BIAS = 128 };

const tn_node *tn_signed_factor(const tn_stage *stage, int side) {
    const tn_node *body = stage->body;
    if (stage->reduction != TN_OP_ADD || body->type != TN_I32 || body->op != TN_OP_MUL ||
        body->operands[side]->op != TN_OP_CAST)
        return NULL;
    const tn_node *read = body->operands[side]->operands[0];
    return read->op == TN_OP_READ && read->type == TN_I8 && read->stage->kind != TN_STAGE_PACK &&
                   read->stage->kind != TN_STAGE_WINDOW && tn_node_is_true(read->operands[0])
               ? read
               : NULL;
}

bool tn_stands_alone(tn_context *c, const tn_node *node) {
    tn_nodes reads = tn_reads_in(c, node);
    TN_EACH (read, reads)
        if (read->stage->kind == TN_STAGE_PACK || read->stage->kind == TN_STAGE_WINDOW ||
            !tn_read_is_safe(c, read))
            return false;
    return true;
}

static tn_stage *add_stage(const tn_action *a, const char *name, tn_type type) {
    return tn_plan_add_stage(a->plan, name, TN_STAGE_DEFINED, type, a->step->where, a->stage);
}

static void finish_stage(tn_context *c, tn_stage *stage) {
    TN_EACH (axis, stage->axes)
        TN_PUSH(c, stage->extents, axis->extent);
    stage->shape = stage->extents;
    tn_stage_allocate(c, stage, stage->shape);
}

/* An inlined stage that holds the tensor with the bias added. */
static tn_stage *add_biased(const tn_action *a) {
    tn_context *c = a->c;
    tn_stage *biased = add_stage(a, tn_action_result_name(a, "unsigned"), TN_U8);
    tn_indices own = {0};
    TN_EACH (extent, a->other->shape)
        TN_PUSH(c, own,
                tn_stage_add_axis(c, biased, tn_format(c, "d%d", extent_at), extent, false)
                    ->var->index);
    biased->body = tn_node_binary(c, TN_OP_BIT_XOR,
                                  tn_node_cast(c, TN_U8, tn_read_new(c, a->other, own, NULL)),
                                  tn_node_integer(c, TN_U8, BIAS));
    biased->mention = biased->inlining = a->step;
    finish_stage(c, biased);
    return biased;
}

/* A read of a new stage that sums the other factor. */
static const tn_node *add_sums(const tn_action *a, const tn_node *factor) {
    tn_context *c = a->c;
    tn_stage *sums = add_stage(
        a, tn_plan_fresh_name(a->plan, tn_format(c, "%s.offset", a->stage->name)), TN_I32);
    tn_bindings axes = {0};
    tn_indices indices = {0};
    TN_EACH (axis, a->stage->all_loops) {
        if (!tn_loop_is_axis(axis) || (!axis->reduces && !tn_node_uses(c, factor, axis->var)))
            continue;
        TN_PUSH(
            c, axes,
            (tn_binding){
                axis->var,
                tn_stage_add_axis(c, sums, axis->name, axis->extent, axis->reduces)->var->index});
        if (!axis->reduces)
            TN_PUSH(c, indices, axis->var->index);
    }
    sums->reduction = TN_OP_ADD;
    sums->initial = tn_node_zero(c, TN_I32);
    sums->body = tn_node_substitute(c, factor, axes);
    finish_stage(c, sums);
    return tn_read_new(c, sums, indices, NULL);
}

void tn_apply_unsign(const tn_action *a) {
    tn_context *c = a->c;
    tn_stage *stage = a->stage;
    stage->body = tn_expand_inlined(c, stage->body, a->other);
    int side = tn_signed_factor(stage, 1) && tn_signed_factor(stage, 1)->stage == a->other;
    const tn_node *read = tn_signed_factor(stage, side);
    if (!read || read->stage != a->other)
        TN_REFUSE(c, a->step,
                  "'%s' is not a sum of i32(%s[...]) times another factor, with '%s' an i8 tensor",
                  stage->name, a->other->name, a->other->name);
    const tn_node *other = stage->body->operands[1 - side];
    if (!tn_stands_alone(c, other))
        TN_REFUSE(c, a->step,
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
