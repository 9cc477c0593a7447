/* Turns a pack into an ordinary stage. It comes as its consumer's read, say B[k, j], with an axis
 * along each of the consumer's loops k and ji. It leaves as P[k, ji] = B[k, 8 * jo + ji], with
 * zeros where 8 * jo + ji is past the end of j. */
#include "lower/bounds/inference.h"

typedef struct packing {
    tn_context *c;
    tn_bounds *bounds;
    tn_bounded_stage *pack, *consumer;
    /* While the body is simplified, each axis has a variable that knows its range. */
    const tn_var **ranged; /* by the id of the axis */
    tn_bindings unranged;
    const tn_index *fields; /* how many iterations of a squeezed axis there are */
    tn_loop_list ended;     /* the consumer's axes at whose ends the copy stops */
} packing;

/* Whether the loop runs to its whole extent, even past a tail. */
static bool runs_whole(const tn_bounded_loop *loop) {
    return tn_loop_is_tiled(loop) || tn_loop_is_replaced(loop);
}

/* Whether the consumer takes the loop's iterations at once, those beyond its end included. */
static bool is_padded(const packing *p, const tn_loop *packed) {
    if (p->pack->schedule->squeezed && p->pack->schedule->squeezed->packed == packed)
        return true;
    TN_EACH (loop, p->consumer->nest)
        if (tn_loop_descends(loop->loop, packed) && runs_whole(loop))
            return true;
    return false;
}

/* Whether the consumer's loop stops where its axis ends. It runs on, under a mask, if another
 * part of that axis was fused into the tile: the end then differs from lane to lane. */
static bool stops_with_axis(const packing *p, const tn_loop *packed) {
    const tn_loop *axis = tn_loop_axis(packed);
    TN_EACH (loop, p->consumer->nest)
        if (tn_loop_axis(loop->loop) != axis && tn_loop_descends(loop->loop, axis) &&
            runs_whole(loop))
            return false;
    return !is_padded(p, packed);
}

/* Whether the range of the consumer's axis changes while the pack stays the same. */
static bool moves(const packing *p, const tn_loop *loop) {
    const tn_bounded_loop *axis = tn_bounded_loop_of(p->consumer, loop);
    int depth = tn_site_depth(p->pack->computed);
    return axis->start && (axis->start->uses.depth > depth || axis->extent->uses.depth > depth);
}

/* Whether the pack runs along a whole axis that moves, and so has to cover all its places. */
static bool covers(const packing *p, const tn_loop *axis) {
    bool is_packed = false;
    TN_EACH (own, p->pack->stage->axes)
        is_packed |= own->packed == axis;
    return is_packed && axis->var->upper && moves(p, axis);
}

static void cover(const packing *p, tn_bounded_loop *axis, const tn_bounded_loop *packed) {
    tn_context *c = p->c;
    const tn_var *whole = packed->loop->var;
    int depth = tn_site_depth(p->pack->computed);
    tn_interval box = {packed->start, tn_axis_last(c, packed)};
    box = tn_interval_widen(c, box, (tn_ranges){0}, depth);
    axis->start = box.lower ? tn_index_max(c, box.lower, whole->lower) : whole->lower;
    const tn_index *upper = tn_outer_index(p->bounds, p->consumer, whole->upper);
    const tn_index *last = box.upper ? tn_index_min(c, box.upper, upper) : upper;
    axis->extent = tn_interval_extent(c, (tn_interval){axis->start, last});
    axis->span = tn_span_of(c, axis->extent, packed->loop->span);
}

/* No more iterations than a run-time extent has, however widely it was split. */
static const tn_index *tight_span(const packing *p, const tn_loop *loop) {
    const tn_index *span = p->consumer->spans[loop->id];
    if (!loop->parent)
        return span;
    const tn_index *whole = tight_span(p, loop->parent);
    return loop->outer ? tn_index_min(p->c, span, whole)
                       : tn_index_ceil_div(p->c, whole, loop->factor);
}

/* Gives a table of the values that the consumer's loops take along the pack's axes. */
static const tn_index **bound_axes(packing *p) {
    tn_context *c = p->c;
    tn_bounded_stage *pack = p->pack;
    bool is_outside = !pack->computed || pack->computed->owner != p->consumer;
    const tn_index **given = tn_loop_table(c, p->consumer->schedule->all_loops);
    tn_indices shape = {0};
    TN_EACH (loop, pack->stage->axes) {
        tn_bounded_loop *axis = tn_bounded_loop_of(pack, loop);
        const tn_bounded_loop *packed = tn_bounded_loop_of(p->consumer, loop->packed);
        if (tn_loop_is_endless(loop->packed))
            tn_refuse_unbounded(c, pack->stage, pack->stage->name);
        const tn_index *origin = axis->start = packed->start ? packed->start : axis->start;
        axis->extent = axis->span = packed->span;
        if (covers(p, loop->packed) && !is_padded(p, loop->packed))
            cover(p, axis, packed);
        else if (is_outside && stops_with_axis(p, loop->packed))
            axis->extent = axis->span = tight_span(p, loop->packed);
        const tn_var *var = p->ranged[loop->id] =
            tn_var_new(c, axis->name, axis->start, tn_axis_last(c, axis), 1);
        TN_PUSH(c, p->unranged, (tn_binding){var, loop->var->index});
        if (loop == pack->schedule->squeezed) {
            p->fields = axis->span;
            axis->extent = axis->span = tn_index_constant(c, 1);
        }
        given[loop->packed->id] = tn_index_sub(c, var->index, origin);
        TN_PUSH(c, shape, axis->span);
        TN_PUSH(c, pack->memory.origins, axis->start);
    }
    tn_allocate_dense(c, pack, shape);
    return tn_loop_values(c, p->consumer, given);
}

/* Ends the copy where `slack` does, but for the rest of the last panel. Gives the test that fails
 * in that rest, which is filled with zeros. An intrinsic that takes any depth needs none along its
 * sum. */
static const tn_node *add_edge(const packing *p, const tn_index *slack) {
    tn_context *c = p->c;
    const tn_index *trimmed = slack;
    TN_EACH (axis, p->pack->stage->axes) {
        if (!is_padded(p, axis->packed) ||
            (axis->packed->reduces &&
             tn_pattern_takes_any_depth(c, p->consumer->schedule->pattern)))
            continue;
        const tn_var *var = p->ranged[axis->id];
        const tn_index *stride = tn_index_stride(c, slack, var);
        if (!stride || tn_index_greatest(c, stride) > 0)
            return tn_node_holds(c, slack);
        trimmed = tn_index_substitute(c, trimmed, TN_BIND(var, var->lower));
    }
    TN_PUSH(c, p->pack->edges, tn_index_substitute(c, trimmed, p->unranged));
    return trimmed == slack ? tn_node_test(c, true) : tn_node_holds(c, slack);
}

/* The slack of the fused loop that holds the whole axis, which needs no division; or else `own`. */
static const tn_index *plain_slack(const packing *p, const tn_loop *axis, const tn_index **along,
                                   const tn_index *own) {
    TN_EACH (loop, p->consumer->schedule->all_loops) {
        bool is_exact = tn_loop_find(loop->parts, axis) >= 0 && !loop->is_mixed &&
                        p->consumer->spans[loop->id]->count;
        TN_EACH (part, loop->parts) {
            const tn_bounded_loop *bounded = tn_bounded_loop_of(p->consumer, part);
            is_exact &= bounded->extent == bounded->span && !moves(p, part);
        }
        /* A loop that was fused after the pack was made has no value along it. */
        TN_EACH (other, p->pack->stage->axes)
            is_exact &= other->packed != axis;
        if (is_exact)
            return tn_index_slack(p->c, along[loop->id], p->consumer->spans[loop->id]);
    }
    return own;
}

/* A pack of no loop goes as far out as the part that its consumer computes stays the same. */
static void find_place(const packing *p) {
    tn_bounded_stage *pack = p->pack;
    if (pack->computed && pack->computed->owner == p->consumer)
        return;
    TN_EACH (axis, p->consumer->stage->axes) {
        if (!tn_node_uses(p->c, pack->stage->body, axis->var) || !moves(p, axis) ||
            (covers(p, axis) && !is_padded(p, axis)))
            continue;
        if (pack->schedule->computed.loop || p->consumer->requested.count)
            TN_REFUSE(p->c, pack->schedule->computed.step,
                      "'%s' cannot be made there: the part of '%s' that it serves moves along '%s'",
                      pack->stage->name, p->consumer->stage->name, axis->name);
        pack->computed = p->consumer->computed;
    }
}

static void check_loops(const packing *p, const tn_index *value) {
    const tn_bounded_loop *site = p->pack->computed;
    TN_EACH (loop, p->consumer->nest) {
        bool is_inside = !site || site->owner != p->consumer || loop_at > site->position;
        if (is_inside && loop->counter && tn_index_uses(p->c, value, loop->counter))
            TN_REFUSE(p->c, p->pack->schedule->computed.step,
                      "'%s' was made for one value of loop '%s', which a later step moved inside "
                      "it\n  hint: pack after that step",
                      p->pack->stage->name, loop->name);
    }
}

/* One byte with the body at each iteration of the squeezed axis, the first in the lowest bits. */
static const tn_node *join_fields(const packing *p, const tn_node *body) {
    tn_context *c = p->c;
    const tn_loop *axis = p->pack->schedule->squeezed;
    const tn_node *byte = tn_node_zero(c, TN_U8);
    for (int64_t i = 0; i < axis->packed->factor; i++) {
        const tn_index *at = tn_index_constant(c, i);
        const tn_node *exists = tn_node_less(c, at, p->fields);
        const tn_node *field = tn_predicate_reads(
            c, tn_node_substitute(c, body, TN_BIND(p->ranged[axis->id], at)), exists);
        field = tn_node_binary(c, TN_OP_SHL, tn_node_cast(c, TN_U8, field),
                               tn_node_integer(c, TN_U8, i * 8 / axis->packed->factor));
        byte = tn_node_select(c, exists, tn_node_binary(c, TN_OP_BIT_OR, byte, field), byte);
    }
    return tn_node_cast(c, body->type, byte);
}

/* The bounds of an index of the consumer, over the pack's own axes. */
static tn_interval over_own_axes(const packing *p, tn_interval bounds) {
    tn_context *c = p->c;
    const tn_loop *squeezed = p->pack->schedule->squeezed;
    if (squeezed) {
        const tn_var *var = p->ranged[squeezed->id];
        bounds.lower = tn_index_substitute(c, bounds.lower, TN_BIND(var, var->lower));
        bounds.upper = tn_index_substitute(c, bounds.upper, TN_BIND(var, var->upper));
    }
    return (tn_interval){tn_index_substitute(c, bounds.lower, p->unranged),
                         tn_index_substitute(c, bounds.upper, p->unranged)};
}

/* Whether both the copy and the consumer stop within the last block of this inner half of a split.
 * What was split must not come from an inner half itself, whose tail the copy ignores. And the
 * consumer's tail must end this very loop, so the outer half cannot run inside it. */
static bool ends_with_axis(const packing *p, const tn_loop *inner) {
    for (const tn_loop *whole = inner->parent; whole; whole = whole->parent)
        if (whole->outer)
            return false;
    bool is_last = false;
    TN_EACH (loop, p->consumer->nest)
        is_last = loop->loop == inner || (is_last && !tn_loop_descends(loop->loop, inner->outer));
    return is_last && stops_with_axis(p, inner) && stops_with_axis(p, inner->outer) &&
           tn_loop_find(p->ended, tn_loop_axis(inner)) >= 0;
}

/* Where both halves of a split lie side by side, the last block needs no room beyond the end of the
 * axis. With K = 1100 in blocks of 1024, P[ko, ki] has 1100 elements, and not 2048. */
static void trim_last_blocks(const packing *p) {
    tn_context *c = p->c;
    tn_memory *memory = &p->pack->memory;
    tn_loop_list axes = p->pack->stage->axes;
    const tn_index *size = tn_index_constant(c, 1);
    for (int at = axes.count - 1; at >= 0; at--) {
        const tn_loop *inner = axes.items[at]->packed;
        bool is_pair = at && inner->outer == axes.items[at - 1]->packed &&
                       memory->shape.items[at - 1]->count && ends_with_axis(p, inner);
        memory->strides.items[at] = size;
        if (is_pair)
            memory->strides.items[--at] = tn_index_times(c, size, inner->factor);
        size =
            tn_index_mul(c, size, is_pair ? tight_span(p, inner->parent) : memory->shape.items[at]);
    }
    memory->buffer = tn_scratch_new(c, p->pack->stage, p->pack->stage->name, size);
}

void tn_bound_pack(tn_bounds *bounds, tn_bounded_stage *pack) {
    tn_context *c = bounds->c;
    tn_stage *stage = tn_duplicate(c, pack->stage, sizeof *stage);
    packing p = {c, bounds, pack, tn_bounded(bounds, stage->consumer),
                 .ranged = TN_NEW(c, const tn_var *, stage->axes.count)};
    find_place(&p);
    const tn_index **along = bound_axes(&p);
    bool is_safe = true;
    TN_EACH (read, tn_flow_of(bounds->graph, stage).reads)
        is_safe &= tn_read_is_safe(c, read, tn_producer(bounds->plan, read));

    tn_bindings values = {0};
    const tn_node *is_inside = tn_node_test(c, true);
    TN_EACH (loop, p.consumer->stage->all_axes) {
        const tn_bounded_loop *axis = tn_bounded_loop_of(p.consumer, loop);
        if (!tn_node_uses(c, stage->body, loop->var)) {
            /* The read was proved in bounds only for sizes that leave no axis empty. */
            if (!is_safe && loop->var->upper)
                TN_PUSH(c, pack->edges, tn_outer_index(bounds, p.consumer, loop->var->upper));
            continue;
        }
        const tn_index *value = tn_index_add(c, axis->start, along[loop->id]);
        const tn_index *last = covers(&p, loop) ? value : tn_axis_last(c, axis);
        check_loops(&p, value);
        const tn_index *slack = plain_slack(&p, loop, along, tn_index_sub(c, last, value));
        check_loops(&p, slack);
        int edges = pack->edges.count;
        is_inside = tn_node_and(c, is_inside, add_edge(&p, slack));
        if (pack->edges.count > edges && !moves(&p, loop))
            TN_PUSH(c, p.ended, loop);
        TN_PUSH(c, values, (tn_binding){loop->var, value});
        TN_PUSH(c, pack->ranges,
                (tn_range){loop->var,
                           over_own_axes(&p, (tn_interval){value, tn_index_min(c, value, last)})});
    }
    const tn_node *body =
        tn_predicate_reads(c, tn_node_substitute(c, stage->body, values), is_inside);
    body = tn_node_select(c, is_inside, body, tn_node_zero(c, stage->type));
    body = pack->schedule->squeezed ? join_fields(&p, body) : body;
    stage->body = tn_node_substitute(c, body, p.unranged);
    pack->stage = stage;
    if (!pack->computed)
        trim_last_blocks(&p);
}
