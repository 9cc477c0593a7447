/* Where a reduction keeps its running totals between visits to a tile, and how it finishes them. */
#include "lower/loops/nest.h"

/* The loops from `position` inwards, but those of an extern function as its output has them. */
static tn_bounded_loops storage_order(const tn_nest *n, int position) {
    tn_loop_list last = {0};
    if (tn_pattern_is_extern(n->pattern))
        TN_EACH_OF (axis, tn_pattern_storage_order(n->c, n->pattern, n->pattern->output))
            TN_PUSH(n->c, last, n->b->partners[tn_loop_find(n->pattern->axes, axis)]);
    tn_bounded_loops order = {0};
    TN_EACH (loop, n->loops)
        if (loop_at >= position && tn_loop_find(last, loop->loop) < 0)
            TN_PUSH(n->c, order, loop);
    TN_EACH (loop, last)
        if (loop && tn_bounded_loop_of(n->b, loop)->position >= position)
            TN_PUSH(n->c, order, tn_bounded_loop_of(n->b, loop));
    return order;
}

tn_element tn_nest_local_buffer(const tn_nest *n, const char *name, int position) {
    tn_context *c = n->c;
    const tn_index *size = tn_index_constant(c, 1), *offset = tn_index_constant(c, 0);
    tn_bounded_loops order = storage_order(n, position + 1);
    for (int i = order.count - 1; i >= 0; i--) {
        const tn_bounded_loop *loop = order.items[i];
        if (loop->reduces || !loop->counter)
            continue;
        offset = tn_index_add(c, offset, tn_index_mul(c, loop->counter->index, size));
        if (tn_loop_is_endless(loop->loop))
            tn_refuse_unbounded(c, n->stage, name);
        size = tn_index_mul(c, size, loop->span);
    }
    return (tn_element){tn_scratch_new(c, n->stage, name, size), offset};
}

/* Whether the target's memory can hold the running totals: not if it has another type, or if its
 * old values are still to be read. */
static bool can_hold_totals(const tn_stage *stage, const tn_stage *target) {
    return target->type == stage->type &&
           (!stage->reduction || !target->old || !target->old->is_read);
}

const tn_node *tn_nest_is_at(const tn_nest *n, int first, int end, bool last) {
    tn_context *c = n->c;
    const tn_node *test = tn_node_test(c, true);
    for (int p = first; p < end; p++) {
        const tn_bounded_loop *loop = n->loops.items[p];
        if (!loop->reduces || !loop->counter)
            continue;
        const tn_index *count = loop->counter->index;
        if (last) {
            const tn_index *next = tn_index_plus(c, count, 1);
            test = tn_node_and(c, test, tn_node_holds(c, tn_index_sub(c, next, n->ends[p])));
            continue;
        }
        test = tn_node_and(c, test, tn_node_holds(c, tn_index_sub(c, n->begins[p], count)));
    }
    return test;
}

static bool reduces_in(const tn_nest *n, int first, int end) {
    return !tn_node_is_true(tn_nest_is_at(n, first, end, false));
}

void tn_nest_place_totals(tn_nest *n) {
    const tn_stage *stage = n->stage;
    tn_totals *totals = &n->totals;
    tn_site cached = n->b->schedule->cached;
    bool is_extern = tn_pattern_is_extern(n->pattern);
    /* At the loop of a `for` around the stage, the cache holds all its partial totals. */
    bool is_around = cached.loop && cached.loop->stage != stage->id;
    int position = cached.loop && !is_around ? tn_bounded_loop_of(n->b, cached.loop)->position : -1;
    if (is_extern && cached.loop && position >= n->b->vector_start)
        TN_REFUSE(n->c, cached.step, "loop '%s' has been replaced by '%s'", cached.loop->name,
                  n->pattern->intrinsic->name);
    totals->outermost_pass = totals->innermost_pass = -1;
    for (int p = 0; p < n->tile; p++) {
        if (!reduces_in(n, p, p + 1))
            continue;
        totals->outermost_pass = totals->outermost_pass < 0 ? p : totals->outermost_pass;
        totals->innermost_pass = p;
    }

    /* With no pass between it and the tile, the registers are the cache. */
    totals->cache_position = is_extern || totals->innermost_pass > position ? position : -1;
    if (totals->cache_position >= 0)
        totals->cache = tn_nest_local_buffer(n, n->b->schedule->cache_name, position);

    if (!is_around && tn_stage_is_output(stage) && can_hold_totals(stage, stage)) {
        totals->partial = tn_nest_own_element(n, n->b);
    } else if (!is_around && can_hold_totals(stage, n->b->result->stage)) {
        totals->partial = tn_nest_own_element(n, n->b->result);
    } else if (totals->cache.buffer ? reduces_in(n, 0, position + 1)
                                    : is_extern || totals->outermost_pass >= 0) {
        totals->partial = tn_nest_local_buffer(n, tn_format(n->c, "%s.partial", stage->name),
                                               is_extern ? -1 : totals->outermost_pass);
        totals->has_own_partial = true;
    }
}

/* Leaves out a store of what is already there. */
static const tn_statement *store(const tn_nest *n, tn_element to, const tn_node *value,
                                 bool is_final) {
    if (!to.buffer ||
        (value->op == TN_OP_LOAD && value->buffer == to.buffer && value->index == to.offset))
        return tn_statement_nothing();
    tn_streaming streaming = is_final && n->streams ? TN_STREAMED : TN_CACHED;
    return tn_statement_new(
        n->c, (tn_statement){TN_STORE, .store = {to.buffer, to.offset, value, n->mask, streaming}});
}

/* Each store has loops of its own, as vectorizing wants. */
static const tn_statement *finish(const tn_nest *n, int position, const tn_node *total) {
    tn_context *c = n->c;
    const tn_stage *stage = n->stage;
    const tn_statement *own = NULL;
    if (stage->finish && tn_stage_is_output(stage))
        own = tn_nest_plain_loops(n, position, store(n, tn_nest_own_element(n, n->b), total, true));
    if (stage->finish)
        total = tn_replace_node(c, tn_nest_lower(n, stage->finish), tn_node_symbol(c, stage->total),
                                total);
    const tn_statement *result = store(n, tn_nest_own_element(n, n->b->result), total, true);
    return tn_statement_pair(c, own, tn_nest_plain_loops(n, position, result));
}

static const tn_statement *either(tn_context *c, const tn_node *test, const tn_statement *body,
                                  const tn_statement *otherwise) {
    return tn_statement_is_nothing(body) ? tn_statement_if(c, tn_node_not(c, test), otherwise, NULL)
                                         : tn_statement_if(c, test, body, otherwise);
}

const tn_statement *tn_nest_resume(const tn_nest *n, int position, tn_nest_move *move, void *data) {
    tn_context *c = n->c;
    int split = n->totals.cache.buffer ? n->totals.cache_position + 1 : position;
    const tn_statement *s = move(n, data, tn_nest_lower(n, n->stage->initial));
    if (reduces_in(n, 0, split))
        s = either(c, tn_nest_is_at(n, 0, split, false), s,
                   move(n, data, tn_element_load(c, n->totals.partial, n->mask)));
    if (reduces_in(n, split, position))
        s = either(c, tn_nest_is_at(n, split, position, false), s,
                   move(n, data, tn_element_load(c, n->totals.cache, n->mask)));
    return s;
}

const tn_statement *tn_nest_suspend(const tn_nest *n, int position, const tn_node *total) {
    tn_context *c = n->c;
    const tn_stage *stage = n->stage;
    int split = n->totals.cache.buffer ? n->totals.cache_position + 1 : position;
    const tn_statement *s = finish(n, position, total);
    if (reduces_in(n, 0, split) && (stage->finish || n->streams || n->totals.has_own_partial))
        s = tn_statement_if(
            c, tn_nest_is_at(n, 0, split, true), s,
            tn_nest_plain_loops(n, position, store(n, n->totals.partial, total, false)));
    if (reduces_in(n, split, position))
        s = tn_statement_if(
            c, tn_nest_is_at(n, split, position, true), s,
            tn_nest_plain_loops(n, position, store(n, n->totals.cache, total, false)));
    return s;
}

const tn_statement *tn_nest_assign(const tn_nest *n, int position, tn_element to,
                                   const tn_node *value) {
    return tn_nest_plain_loops(n, position, store(n, to, value, false));
}
