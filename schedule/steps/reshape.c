/* reshape, write_out and narrow: steps that change the axes of a reduction, and not its terms. */
#include "schedule/steps/action.h"
#include "schedule/steps/rewrites.h"
#include "schedule/write_out.h"

static tn_stage *begin_replacing(const tn_action *a) {
    tn_stage *stage = tn_action_begin_rewrite(a);
    if (!tn_is_plain_reduction(stage))
        TN_REFUSE_ACTION(a, "'%s' %s", stage->name,
                         stage->reduction ? "has ranges, or adds to old values"
                                          : "is not a reduction");
    return stage;
}

void tn_apply_write_out(const tn_action *a) {
    tn_stage *stage = begin_replacing(a);
    if (tn_count_terms(stage) > TN_MOST_WRITTEN_TERMS)
        TN_REFUSE_ACTION(a, "'%s' must have a fixed number of terms, at most %d", stage->name,
                         TN_MOST_WRITTEN_TERMS);
    tn_write_out_reduction(a->c, stage);
    tn_action_end_rewrite(a, stage);
}

static const tn_index *add_half(const tn_action *a, tn_stage *reshaped, const char *suffix,
                                int64_t extent) {
    const char *name =
        tn_fresh_axis_name(a->c, a->stage, tn_format(a->c, "%s%s", a->loop->name, suffix));
    return tn_stage_add_axis(a->c, reshaped, name, tn_index_constant(a->c, extent),
                             a->loop->reduces)
        ->var->index;
}

/* For S[x] = sum(A[x / 4, k] * B[k, x % 4]), reshape(x, 4) gives T[x_outer, x_inner], whose reads
 * have no division, and S[x] = T[x / 4, x % 4]. */
void tn_apply_reshape(const tn_action *a) {
    tn_context *c = a->c;
    tn_stage *stage = begin_replacing(a);
    const tn_index *extent = a->loop->extent;
    int64_t width = a->step->amount;
    if (width < 1 || !tn_index_is_constant(extent) || extent->constant % width)
        TN_REFUSE_ACTION(a, "the extent of '%s' is %s, which is not a fixed multiple of the factor",
                         a->loop->name, tn_index_text(c, extent));
    if ((a->loop->reduces ? stage->reduction_axes : stage->axes).count >= TN_MAX_RANK)
        TN_REFUSE_ACTION(a, "the new stage would have more than %d such axes", TN_MAX_RANK);

    tn_stage *reshaped =
        tn_action_new_stage(a, tn_action_result_name(a, "reshaped"), TN_STAGE_DEFINED, stage->type);
    tn_indices values = {0}, indices = {0};
    TN_EACH (axis, stage->all_axes) {
        const tn_index *own = axis->var->index;
        if (axis == a->loop) {
            const tn_index *outer = add_half(a, reshaped, "_outer", extent->constant / width);
            TN_PUSH(c, values,
                    tn_index_add_scaled(c, add_half(a, reshaped, "_inner", width), width, outer));
        } else {
            TN_PUSH(c, values, tn_stage_add_axis_like(c, reshaped, *axis)->var->index);
        }
        if (axis == a->loop && !axis->reduces)
            TN_PUSH(c, indices, tn_index_floor_div(c, own, width));
        if (!axis->reduces)
            TN_PUSH(c, indices,
                    axis == a->loop ? tn_index_mod(c, own, tn_index_constant(c, width)) : own);
    }
    reshaped->reduction = stage->reduction;
    tn_bindings axes = tn_bind_axes(c, stage->all_axes, values);
    reshaped->initial = tn_node_substitute(c, stage->initial, axes);
    reshaped->body = tn_node_substitute(c, stage->body, axes);
    tn_stage_add_tensor(c, reshaped);
    tn_plan_add(a->plan, reshaped, stage->id);
    tn_action_take_from(a, stage->id, tn_read_new(c, reshaped, indices, NULL));
}

/* The term where `test` holds, if the body is the identity elsewhere; or null. */
static const tn_node *selected_term(tn_context *c, const tn_stage *stage, const tn_node **test) {
    const tn_node *body = stage->body;
    for (int side = 1; stage->reduction && body->op == TN_OP_SELECT && side <= 2; side++)
        if (body->operands[3 - side] == tn_reduction_identity(c, stage->reduction, stage->type)) {
            *test = side == 1 ? body->operands[0] : tn_node_not(c, body->operands[0]);
            return body->operands[side];
        }
    return NULL;
}

tn_range_limits tn_hidden_limits(tn_context *c, const tn_stage *stage) {
    tn_range_limits limits = {0};
    tn_nodes tests = {0};
    const tn_node *test = NULL;
    if (selected_term(c, stage, &test))
        tn_node_conjuncts(c, test, &tests);
    TN_EACH (part, tests) {
        const tn_loop *last = NULL;
        TN_EACH (axis, stage->reduction_axes)
            last = tn_node_uses(c, part, axis->var) ? axis : last;
        if (part->op != TN_OP_HOLDS || part->uses.buffers || !last)
            return (tn_range_limits){0};
        TN_PUSH(c, limits, (tn_range_limit){part->index, last});
    }
    return limits;
}

void tn_apply_narrow(const tn_action *a) {
    tn_stage *stage = tn_action_begin_rewrite(a);
    tn_range_limits hidden = tn_hidden_limits(a->c, stage);
    if (!hidden.count)
        TN_REFUSE_ACTION(a,
                         "'%s' is not a reduction of select(test, term, identity), with a test "
                         "on its reduction axes",
                         stage->name);
    stage->body = selected_term(a->c, stage, &(const tn_node *){NULL});
    TN_UNSHARE(stage->limits);
    TN_EACH (limit, hidden)
        TN_PUSH(a->c, stage->limits, limit);
}
