/* Matches the innermost loops of a stage with its intrinsic, against the real strides. */
#include "lower/loops/intrinsic.h"

#include "schedule/inner_sum.h"
#include "schedule/value_range.h"

tn_bounded_loop *tn_nest_partner(const tn_nest *n, int axis) {
    return tn_bounded_loop_of(n->b, n->b->partners[axis]);
}

tn_element tn_extern_output(const tn_nest *n) {
    if (!tn_pattern_is_extern(n->pattern))
        return (tn_element){0};
    const tn_totals *totals = &n->totals;
    return totals->subtotal.buffer ? totals->subtotal
           : totals->cache.buffer  ? totals->cache
                                   : totals->partial;
}

bool tn_replaced_loops_move(const tn_nest *n, const tn_index *slack,
                            const tn_bounded_loop *except) {
    for (int p = n->b->vector_start; p < n->loops.count; p++)
        if (n->loops.items[p] != except && tn_index_uses(n->c, slack, n->loops.items[p]->counter))
            return true;
    return false;
}

/* The extent of the loop in an edge tile, as far as that depends on no other loop in the tile. */
static const tn_index *edge_extent(const tn_nest *n, const tn_bounded_loop *loop) {
    const tn_index *extent = loop->span;
    TN_EACH (tail, n->tails) {
        const tn_index *end = tn_replaced_loops_move(n, tail.slack, loop)
                                  ? NULL
                                  : tn_tail_end(n->c, tail.slack, loop->counter);
        extent = end ? tn_index_min(n->c, extent, end) : extent;
    }
    return extent;
}

tn_nest tn_nest_within_limits(const tn_nest *n) {
    tn_nest inside = *n;
    inside.met_limits = (tn_nodes){0};
    TN_EACH (limit, n->stage->limits)
        TN_PUSH(n->c, inside.met_limits, tn_node_holds(n->c, limit.slack));
    return inside;
}

/* With `takes_edges`, an axis whose extent is a size name is offered the edge tiles too. */
static tn_match match_loops(const tn_nest *n, bool takes_edges) {
    tn_context *c = n->c;
    tn_partner *partners = TN_NEW(c, tn_partner, n->pattern->axes.count);
    TN_EACH (axis, n->pattern->axes) {
        const tn_bounded_loop *loop = tn_nest_partner(n, axis_at);
        if (loop)
            partners[axis_at] = (tn_partner){
                loop->name, loop->counter, loop->span,
                takes_edges && axis->extent->count ? edge_extent(n, loop) : loop->span};
    }
    tn_subject *subject = TN_MAKE(c, tn_subject, n->stage, n->b->values, .partners = partners,
                                  .output = tn_extern_output(n));
    TN_EACH (loop, n->loops) {
        if (loop_at >= n->b->vector_start)
            TN_PUSH(c, subject->counters, loop->counter);
        else if (loop->reduces && loop->loop->level >= n->level && loop->counter &&
                 !subject->outer_reduction)
            subject->outer_reduction = loop->name;
    }
    tn_nest inside = tn_nest_within_limits(n);
    TN_EACH_OF (read, tn_reads_in(c, n->stage->body))
        TN_PUSH(c, subject->loads, tn_nest_load(&inside, read));
    return tn_match_pattern(c, n->pattern, subject);
}

int64_t tn_steps_in_halves(const tn_nest *n) {
    const tn_node *const *factors = n->stage->body->operands;
    return tn_products_in_16_bits(n->bounds->plan, factors[0], factors[1]) / 2;
}

static tn_match best_match(const tn_nest *n) {
    if (tn_pattern_is_extern(n->pattern)) {
        tn_match match = match_loops(n, true);
        if (!match.mismatch.cause)
            return match;
    }
    tn_match match = match_loops(n, false);
    if (!match.mismatch.cause && n->pattern->intrinsic->implementation->joiner &&
        !tn_steps_in_halves(n))
        match.mismatch = (tn_mismatch){
            tn_format(
                n->c,
                "adds two products in 16 bits, and those of '%s' are not known to be small enough",
                n->stage->name),
            .is_final = true};
    return match;
}

tn_mismatch tn_find_mismatch(tn_bounds *bounds, tn_bounded_stage *b) {
    if (bounds->mismatched)
        return bounds->mismatched == b ? bounds->mismatch : (tn_mismatch){0};
    if (!b->schedule->pattern)
        return (tn_mismatch){0};
    tn_nest n = tn_nest_new(bounds, b, tn_index_constant(bounds->c, 1));
    if (tn_pattern_is_instruction(n.pattern))
        n = tn_nest_at_level(&n, tn_inner_levels(n.stage));
    return best_match(&n).mismatch;
}

void tn_refuse_mismatch(tn_context *c, const tn_stage_schedule *schedule, tn_mismatch mismatch,
                        const char *hint) {
    TN_REFUSE(c, schedule->tensorized.step, "'%s' %s%s", schedule->pattern->intrinsic->name,
              mismatch.cause, hint);
}

tn_match tn_nest_match(const tn_nest *n) {
    tn_match match = best_match(n);
    if (match.mismatch.cause)
        tn_refuse_mismatch(n->c, n->b->schedule, match.mismatch, "");
    return match;
}

bool tn_is_zeroed_beyond(const tn_nest *n, const tn_node *found, tn_tail tail) {
    if (found->op != TN_OP_READ || !tail.loop || !tn_loop_is_axis(tail.loop) ||
        (tail.loop->reduces && tn_pattern_takes_any_depth(n->c, n->pattern)))
        return false;
    TN_EACH (axis, tn_producer(n->bounds->plan, found)->axes)
        if (axis->packed && tn_loop_descends(axis->packed, tail.loop) &&
            tn_node_uses(n->c, found, axis->packed->var))
            return true;
    return false;
}
