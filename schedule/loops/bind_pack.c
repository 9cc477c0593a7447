/* Turns a pack into an ordinary stage over the loops that it spans. */
#include "schedule/loops/bind.h"

/* Whether the reader takes the loop's iterations at once, those beyond its end included. */
static bool is_padded(const tn_loop *spanned) {
    const tn_stage *reader = spanned->stage;
    TN_EACH (leaf, reader->nest)
        if (tn_loop_descends(leaf, spanned) &&
            (tn_loop_is_tiled(leaf) || (reader->intrinsic && leaf_at >= reader->sealed)))
            return true;
    return false;
}

static bool moves_inside(const tn_loop *axis, int depth) {
    return axis->start->uses.depth > depth || axis->extent->uses.depth > depth;
}

/* Whether the pack lies outside its reader, and covers all the places of an axis that it spans
 * whole. */
static bool covers(const tn_stage *pack, const tn_loop *axis) {
    bool is_spanned = false;
    TN_EACH (own, pack->axes)
        is_spanned |= own->spans == axis;
    return is_spanned && axis->start && axis->var->upper &&
           moves_inside(axis, tn_site_depth(pack->computed));
}

static void cover(tn_context *c, const tn_stage *pack, tn_loop *axis) {
    const tn_loop *spanned = axis->spans;
    int depth = tn_site_depth(pack->computed);
    const tn_index *last = tn_index_plus(c, tn_index_add(c, spanned->start, spanned->extent), -1);
    tn_interval range = {tn_index_interval(c, spanned->start, (tn_ranges){0}, depth).lower,
                         tn_index_interval(c, last, (tn_ranges){0}, depth).upper};
    axis->start =
        range.lower ? tn_index_max(c, range.lower, spanned->var->lower) : spanned->var->lower;
    last = range.upper ? tn_index_min(c, range.upper, spanned->var->upper) : spanned->var->upper;
    axis->extent = tn_index_plus(c, tn_index_sub(c, last, axis->start), 1);
    axis->span = tn_span_of(c, axis->extent, tn_index_plus(c, spanned->var->upper, 1));
}

/* No more iterations than a run-time extent has, however widely it was split. */
static const tn_index *tight_span(tn_context *c, const tn_loop *loop) {
    if (!loop->parent)
        return loop->span;
    const tn_index *whole = tight_span(c, loop->parent);
    return loop == loop->parent->outer ? tn_index_ceil_div(c, whole, loop->parent->factor)
                                       : tn_index_min(c, loop->span, whole);
}

static tn_loop_cuts make_axes(tn_context *c, tn_stage *pack) {
    tn_loop_cuts cuts = {0};
    TN_EACH (axis, pack->axes) {
        const tn_loop *spanned = axis->spans;
        axis->start = spanned->start ? spanned->start : axis->start;
        axis->extent = axis->span = spanned->span;
        bool is_outside = !pack->computed.loop || pack->computed.loop->stage != pack->reader;
        if (covers(pack, spanned) && !is_padded(spanned))
            cover(c, pack, axis);
        else if (is_outside && !is_padded(spanned))
            axis->extent = axis->span = tight_span(c, spanned);
        axis->var = tn_var_new(c, axis->name, axis->start,
                               tn_index_plus(c, tn_index_add(c, axis->start, axis->extent), -1), 1);
        const tn_index *origin = spanned->start ? spanned->start : axis->start;
        TN_PUSH(c, cuts, (tn_loop_cut){spanned, tn_index_sub(c, axis->var->index, origin)});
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

/* A pack of no loop goes as far out as the part that its reader computes stays the same. */
static void settle(tn_context *c, tn_stage *pack) {
    const tn_stage *reader = pack->reader;
    if (pack->computed.loop && pack->computed.loop->stage == reader)
        return;
    TN_EACH (axis, reader->axes) {
        if (!tn_node_uses(c, pack->body, axis->var) ||
            !moves_inside(axis, tn_site_depth(pack->computed)) ||
            (covers(pack, axis) && !is_padded(axis)))
            continue;
        if (pack->computed.loop || reader->needed.count)
            TN_REFUSE(c, pack->computed.step,
                      "'%s' cannot be made there: the part of '%s' that it serves moves along '%s'",
                      pack->name, reader->name, axis->name);
        pack->computed.loop = reader->computed.loop;
    }
}

static void check_loops(tn_context *c, const tn_stage *pack, const tn_index *value) {
    const tn_loop *site = pack->computed.loop;
    TN_EACH (leaf, pack->reader->nest) {
        bool is_inside = !site || site->stage != pack->reader || leaf_at > site->position;
        if (is_inside && leaf->counter && tn_index_uses(c, value, leaf->counter))
            TN_REFUSE(c, pack->computed.step,
                      "'%s' was made for one value of loop '%s', which a later step moved inside "
                      "it\n  hint: pack after that step",
                      pack->name, leaf->name);
    }
}

void tn_bind_pack(tn_plan *plan, tn_stage *pack) {
    tn_context *c = plan->c;
    settle(c, pack);
    tn_loop_cuts cuts = make_axes(c, pack);
    bool is_safe = true;
    TN_EACH (read, pack->reads)
        is_safe &= tn_read_is_safe(c, read);
    tn_bindings values = {0};
    const tn_node *is_inside = tn_node_test(c, true);
    TN_EACH (axis, pack->reader->all_loops) {
        if (!tn_loop_is_axis(axis))
            continue;
        if (!tn_node_uses(c, pack->body, axis->var)) {
            if (!is_safe && axis->var->upper)
                TN_PUSH(c, pack->edges, axis->var->upper);
            continue;
        }
        const tn_index *value = tn_index_add(c, axis->start, tn_loop_value(c, axis, cuts));
        const tn_index *last = tn_index_plus(c, tn_index_add(c, axis->start, axis->extent), -1);
        check_loops(c, pack, value);
        if (covers(pack, axis))
            last = value;
        is_inside = tn_node_and(c, is_inside, add_edge(c, pack, tn_index_sub(c, last, value)));
        TN_PUSH(c, values, (tn_binding){axis->var, value});
        TN_PUSH(c, pack->ranges, (tn_range){axis->var, {value, tn_index_min(c, value, last)}});
    }
    const tn_node *body = tn_guard_reads(c, tn_node_substitute(c, pack->body, values), is_inside);
    pack->body = tn_node_select(c, is_inside, body, tn_node_zero(c, pack->type));
}
