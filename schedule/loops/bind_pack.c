/* Turns a pack into an ordinary stage over the loops that it spans. */
#include "schedule/loops/bind.h"
#include "schedule/steps/steps.h"

/* Whether the reader takes the loop's iterations at once, those beyond its end included. */
static bool is_padded(const tn_loop *spanned) {
    const tn_stage *reader = spanned->stage;
    TN_EACH (leaf, reader->nest)
        if (tn_loop_descends(leaf, spanned) &&
            (tn_loop_is_tiled(leaf) || (reader->intrinsic && leaf_at >= reader->sealed)))
            return true;
    return false;
}

static tn_loop_cuts make_axes(tn_context *c, tn_stage *pack) {
    tn_loop_cuts cuts = {0};
    TN_EACH (axis, pack->axes) {
        const tn_loop *spanned = axis->spans;
        axis->start = spanned->start ? spanned->start : axis->start;
        axis->extent = axis->span = spanned->span;
        axis->var = tn_var_new(c, axis->name, axis->start,
                               tn_index_plus(c, tn_index_add(c, axis->start, axis->span), -1), 1);
        TN_PUSH(c, cuts, (tn_loop_cut){spanned, tn_index_sub(c, axis->var->index, axis->start)});
        TN_PUSH(c, pack->shape, axis->span);
        TN_PUSH(c, pack->memory.origins, axis->start);
    }
    tn_stage_allocate(c, pack, pack->shape);
    return cuts;
}

/* Copies nothing beyond the edge but what fills the last panel, which the result says to zero. */
static const tn_node *add_edge(tn_context *c, tn_stage *pack, const tn_index *slack) {
    const tn_index *trimmed = slack;
    TN_EACH (axis, pack->axes) {
        if (!is_padded(axis->spans))
            continue;
        const tn_index *stride = tn_index_stride(c, slack, axis->var);
        if (!stride || tn_index_greatest(c, stride) > 0)
            return tn_node_holds(c, slack);
        trimmed = tn_index_substitute(c, trimmed, TN_BIND(axis->var, axis->start));
    }
    TN_PUSH(c, pack->edges, trimmed);
    return trimmed == slack ? tn_node_test(c, true) : tn_node_holds(c, slack);
}

/* Whether its reads are safe even if the reader has nothing to compute. */
static bool is_always_safe(tn_context *c, const tn_stage *pack) {
    TN_EACH (read, pack->reads) {
        if (read->stage->kind == TN_STAGE_WINDOW)
            continue;
        const tn_node *within = tn_within(c, tn_read_indices(c, read), read->stage->shape);
        if (!tn_node_is_true(within) && within != read->operands[0])
            return false;
    }
    return true;
}

static void check_site(tn_context *c, tn_stage *pack, const tn_node *uses) {
    const tn_stage *reader = pack->reader;
    const tn_step *step = pack->computed.step;
    int position = pack->computed.loop ? pack->computed.loop->position : -1;
    TN_EACH (leaf, reader->nest)
        if (leaf_at > position && leaf->counter && tn_node_uses(c, uses, leaf->counter))
            TN_REFUSE(c, step,
                      "'%s' was made for one value of loop '%s', which a later step moved inside "
                      "it\n  hint: pack after that step",
                      pack->name, leaf->name);
    bool is_fixed = true;
    TN_EACH (axis, reader->axes)
        is_fixed &= !tn_node_uses(c, pack->body, axis->var) ||
                    !(axis->start->uses.depth || axis->extent->uses.depth);
    if (pack->computed.loop || is_fixed)
        return;
    if (reader->needed.count)
        TN_REFUSE(c, step, "'%s' slides, so the pack needs one of its loops", reader->name);
    pack->computed.loop = reader->computed.loop;
}

void tn_bind_pack(tn_plan *plan, tn_stage *pack) {
    tn_context *c = plan->c;
    const tn_stage *reader = pack->reader;
    tn_loop_cuts cuts = make_axes(c, pack);
    bool is_safe = is_always_safe(c, pack);
    tn_bindings values = {0};
    const tn_node *is_inside = tn_node_test(c, true), *uses = is_inside;
    TN_EACH (axis, reader->all_loops) {
        if (!tn_loop_is_axis(axis))
            continue;
        if (!tn_node_uses(c, pack->body, axis->var)) {
            if (!is_safe && axis->var->upper)
                TN_PUSH(c, pack->edges, axis->var->upper);
            continue;
        }
        const tn_index *count = tn_loop_value(c, axis, cuts);
        const tn_index *value = tn_index_add(c, axis->start, count);
        const tn_index *last = tn_index_plus(c, tn_index_add(c, axis->start, axis->extent), -1);
        is_inside = tn_node_and(c, is_inside, add_edge(c, pack, tn_index_sub(c, last, value)));
        uses = tn_node_and(
            c, uses, tn_node_binary(c, TN_OP_EQ, tn_node_index(c, value), tn_node_index(c, last)));
        TN_PUSH(c, values, (tn_binding){axis->var, value});
        TN_PUSH(c, pack->ranges, (tn_range){axis->var, {value, tn_index_min(c, value, last)}});
    }
    check_site(c, pack, uses);
    const tn_node *body = tn_guard_reads(c, tn_node_substitute(c, pack->body, values), is_inside);
    pack->body = tn_node_select(c, is_inside, body, tn_node_zero(c, pack->type));
}
