/* Turns a stage's tails into the ends of its loops wherever it can, into tests on iterations
 * elsewhere, and into masks inside the tile. */
#include "lower/loops/nest.h"

enum { MOST_COMPARED_POINTS = 64 };

static bool is_used(tn_context *c, const tn_index *slack, const tn_bounded_loop *loop) {
    return loop->counter && tn_index_uses(c, slack, loop->counter);
}

static const tn_index *at_value(tn_context *c, const tn_index *slack, const tn_bounded_loop *loop,
                                const tn_index *value) {
    return tn_index_substitute(c, slack, TN_BIND(loop->counter, value));
}

/* A limit may grow along a loop, as a triangle's does, or be read for each row of a tile. */
static const tn_index *best_of_limit(tn_context *c, const tn_index *slack,
                                     const tn_bounded_loop *loop, int64_t *points) {
    const tn_index *stride = tn_index_stride(c, slack, loop->counter), *last = loop->counter->upper;
    if (stride && tn_index_is_natural(c, stride) && !tn_loop_is_endless(loop->loop))
        return at_value(c, slack, loop, last);
    *points = tn_saturating_mul(*points, last->constant + 1);
    if (!tn_loop_is_tiled(loop) || last->count || *points > MOST_COMPARED_POINTS)
        return NULL;
    const tn_index *best = at_value(c, slack, loop, last);
    for (int64_t i = 0; i < last->constant; i++)
        best = tn_index_max(c, best, at_value(c, slack, loop, tn_index_constant(c, i)));
    return best;
}

const tn_index *tn_nest_best_slack(const tn_nest *n, tn_tail tail, int position) {
    tn_context *c = n->c;
    const tn_index *slack = tail.slack;
    int64_t points = 1;
    /* First the loops that it is linear in, as the others leave a max that has no stride. */
    for (int only_linear = 1; only_linear >= 0; only_linear--)
        for (int p = position + 1; slack && p < n->loops.count; p++) {
            const tn_bounded_loop *loop = n->loops.items[p];
            if (!is_used(c, slack, loop))
                continue;
            const tn_index *stride = tn_index_stride(c, slack, loop->counter);
            if (stride && tn_index_greatest(c, stride) <= 0)
                slack = at_value(c, slack, loop, tn_index_constant(c, 0));
            else if (!tail.is_limit)
                return NULL;
            else if (stride || !only_linear)
                slack = best_of_limit(c, slack, loop, &points);
        }
    return slack;
}

static void require(tn_context *c, const tn_node **test, const tn_index *slack) {
    if (slack)
        *test = tn_node_and(c, *test, tn_node_holds(c, slack));
}

/* Makes the loop start or end where the slack does, if that changes evenly along it. */
static bool cut(tn_nest *n, const tn_bounded_loop *loop, tn_tail tail, const tn_index *slack) {
    tn_context *c = n->c;
    int at = loop->position;
    if (!slack || tn_loop_is_tiled(loop))
        return false;
    const tn_index *end = tn_tail_end(c, slack, loop->counter);
    if (end)
        n->ends[at] = tn_index_min(c, n->ends[at], end);
    const tn_index *begin =
        tail.is_limit && !end
            ? tn_tail_end(c, tn_index_plus(c, tn_index_times(c, slack, -1), -1), loop->counter)
            : NULL;
    if (begin)
        n->begins[at] = tn_index_max(c, n->begins[at], begin);
    return end || begin;
}

/* Enforces the tail by the ends of the loops that it depends on, or else by tests and masks. True
 * if the ends alone keep the loops from any iteration beyond it. */
static bool place_tail(tn_nest *n, tn_tail tail) {
    tn_context *c = n->c;
    bool reduces = tn_tail_reduces(tail);
    int last_running = -1, last = -1;
    bool is_cut = true;
    TN_PUSH(c, n->tails, tail);
    TN_EACH (loop, n->loops) {
        if (!is_used(c, tail.slack, loop))
            continue;
        last = loop_at;
        if (tn_nest_is_tiled(n, loop))
            continue;
        last_running = loop_at;
        const tn_index *slack = tn_nest_best_slack(n, tail, loop_at);
        /* An element whose reduction has no terms is stored all the same. */
        if (loop->reduces == reduces && cut(n, loop, tail, slack))
            continue;
        is_cut = false;
        /* A reduction must reach its tile on its first and last iterations, whatever they add. */
        if (!reduces || loop_at >= n->tile)
            require(c, &n->tests[loop_at], slack);
    }
    if (reduces && last_running < n->tile && (!is_cut || tail.is_limit))
        require(c, &n->has_terms, tn_nest_best_slack(n, tail, last_running));
    if (!reduces && last_running < 0)
        require(c, &n->is_needed, tn_nest_best_slack(n, tail, -1));
    if (last == last_running)
        return is_cut && !reduces && last >= 0;
    TN_PUSH(c, n->masked_tails, tail);
    if (!reduces)
        require(c, &n->mask, tail.slack);
    return false;
}

/* A limit may read memory, as k in offsets[i + 1] does. The loops may run beyond the `exposed`
 * tails, so those mask such reads. */
static void place_limits(tn_nest *n, tn_tails exposed) {
    tn_nest outside = *n;
    outside.masked_tails = exposed;
    TN_EACH (limit, n->stage->limits) {
        int masked = n->masked_tails.count;
        const tn_index *slack =
            tn_index_value(n->c, tn_nest_lower(&outside, tn_node_index(n->c, limit.slack)));
        if (!tn_index_is_natural(n->c, slack))
            place_tail(n, (tn_tail){slack, limit.axis, .is_limit = true});
        if (n->masked_tails.count == masked)
            TN_PUSH(n->c, n->met_limits, tn_node_holds(n->c, limit.slack));
    }
    TN_EACH (loop, n->loops) {
        const tn_stage_schedule *schedule = n->b->schedule;
        if (tn_loop_is_endless(loop->loop) && n->ends[loop_at] == loop->span &&
            loop->span->constant > TN_USELESS_BOUND)
            tn_fail(n->c,
                    schedule->first_loop_step ? schedule->first_loop_step->where : n->stage->where,
                    "loop '%s' of '%s' would have no end, as its range is not known yet where it "
                    "starts\n  hint: keep it inside the loops that its range depends on, or clamp "
                    "that range",
                    loop->name, n->stage->name);
    }
}

void tn_nest_place_tails(tn_nest *n) {
    tn_context *c = n->c;
    const tn_index *zero = tn_index_constant(c, 0), *one = tn_index_constant(c, 1);
    n->begins = TN_NEW(c, const tn_index *, n->loops.count);
    n->ends = TN_NEW(c, const tn_index *, n->loops.count);
    n->tests = TN_NEW(c, const tn_node *, n->loops.count);
    n->is_needed = n->has_terms = n->mask = tn_node_test(c, true);
    TN_EACH (loop, n->loops) {
        n->begins[loop_at] = zero;
        n->ends[loop_at] = tn_loop_is_tiled(loop) ? tn_index_max(c, loop->span, one) : loop->span;
        n->tests[loop_at] = n->mask;
    }
    TN_EACH (loop, n->stage->all_axes) {
        const tn_bounded_loop *axis = tn_bounded_loop_of(n->b, loop);
        if (loop->reduces)
            require(c, &n->has_terms, tn_index_plus(c, axis->extent, -1));
        /* Otherwise its loops simply have no iterations if it is empty. */
        else if (axis->extent != axis->span || tn_index_is_constant(axis->span) ||
                 loop == n->b->shifted)
            require(c, &n->is_needed, tn_index_plus(c, axis->extent, -1));
    }
    tn_tails exposed = {0};
    TN_EACH (tail, n->b->tails)
        if (!place_tail(n, tail))
            TN_PUSH(c, exposed, tail);
    place_limits(n, exposed);
    TN_EACH (loop, n->loops) {
        if (!loop->reduces || loop_at >= n->tile)
            continue;
        n->ends[loop_at] = tn_index_max(c, n->ends[loop_at], one);
        if (n->begins[loop_at] != zero)
            n->begins[loop_at] =
                tn_index_min(c, n->begins[loop_at], tn_index_plus(c, n->ends[loop_at], -1));
    }
}
