/* Turns a stage's tails into the ends of its loops wherever it can, into tests on iterations
 * elsewhere, and into masks inside the tile. */
#include "lower/loops/nest.h"

static bool is_used(tn_context *c, const tn_index *slack, const tn_bounded_loop *loop) {
    return loop->counter && tn_index_uses(c, slack, loop->counter);
}

const tn_index *tn_nest_best_slack(const tn_nest *n, const tn_index *slack, int position) {
    tn_context *c = n->c;
    TN_EACH (loop, n->loops) {
        if (loop_at <= position || !is_used(c, slack, loop))
            continue;
        const tn_index *stride = tn_index_stride(c, slack, loop->counter);
        if (!stride || tn_index_greatest(c, stride) > 0)
            return NULL;
        slack = tn_index_substitute(c, slack, TN_BIND(loop->counter, tn_index_constant(c, 0)));
    }
    return slack;
}

const tn_index *tn_tail_end(tn_context *c, const tn_index *slack, const tn_var *counter) {
    const tn_index *stride = tn_index_stride(c, slack, counter);
    if (!stride || stride->count || stride->constant >= 0)
        return NULL;
    const tn_index *room =
        tn_index_add_scaled(c, tn_index_plus(c, slack, 1), -stride->constant, counter->index);
    return tn_index_ceil_div(c, room, -stride->constant);
}

static void require(tn_context *c, const tn_node **test, const tn_index *slack) {
    if (slack)
        *test = tn_node_and(c, *test, tn_node_holds(c, slack));
}

static void place_tail(tn_nest *n, tn_tail tail) {
    tn_context *c = n->c;
    bool reduces = tail.loop && tail.loop->reduces;
    int last_running = -1, last = -1;
    bool is_limited = true;
    TN_EACH (loop, n->loops) {
        if (!is_used(c, tail.slack, loop))
            continue;
        last = loop_at;
        if (tn_nest_is_tiled(n, loop))
            continue;
        last_running = loop_at;
        const tn_index *slack = tn_nest_best_slack(n, tail.slack, loop_at);
        const tn_index *end = slack ? tn_tail_end(c, slack, loop->counter) : NULL;
        if (end && !tn_loop_is_tiled(loop)) {
            n->ends[loop_at] = tn_index_min(c, n->ends[loop_at], end);
            continue;
        }
        is_limited = false;
        /* A reduction must reach its tile on its first and last iterations, whatever they add. */
        if (!reduces || loop_at >= n->tile)
            require(c, &n->tests[loop_at], slack);
    }
    if (reduces && last_running < n->tile && !is_limited)
        require(c, &n->has_terms, tn_nest_best_slack(n, tail.slack, last_running));
    if (!reduces && last_running < 0)
        require(c, &n->is_needed, tn_nest_best_slack(n, tail.slack, -1));
    if (last == last_running)
        return;
    TN_PUSH(c, n->masked_tails, tail);
    if (!reduces)
        require(c, &n->mask, tail.slack);
}

void tn_nest_place_tails(tn_nest *n) {
    tn_context *c = n->c;
    const tn_stage *stage = n->stage;
    const tn_index *one = tn_index_constant(c, 1);
    n->ends = TN_NEW(c, const tn_index *, n->loops.count);
    n->tests = TN_NEW(c, const tn_node *, n->loops.count);
    n->is_needed = n->has_terms = n->mask = tn_node_test(c, true);
    TN_EACH (loop, n->loops) {
        n->ends[loop_at] = tn_loop_is_tiled(loop) ? tn_index_max(c, loop->span, one) : loop->span;
        n->tests[loop_at] = n->mask;
    }
    TN_EACH (loop, stage->axes) {
        const tn_bounded_loop *axis = tn_bounded_loop_of(n->b, loop);
        /* Otherwise its loops simply have no iterations if it is empty. */
        if (axis->extent != axis->span || tn_index_is_constant(axis->span) || loop == n->b->shifted)
            require(c, &n->is_needed, tn_index_plus(c, axis->extent, -1));
    }
    TN_EACH (axis, stage->reduction_axes)
        require(c, &n->has_terms, tn_index_plus(c, axis->extent, -1));
    TN_EACH (tail, n->b->tails)
        place_tail(n, tail);
    TN_EACH (loop, n->loops)
        if (loop->reduces && loop_at < n->tile)
            n->ends[loop_at] = tn_index_max(c, n->ends[loop_at], one);
}
