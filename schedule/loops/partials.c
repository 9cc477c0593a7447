/* Where a reduction keeps its running totals between visits to a tile, and how it finishes them. */
#include "schedule/loops/nest.h"
#include "schedule/tensorize/match.h"

tn_element tn_nest_local_buffer(const tn_nest *n, const char *name, int position) {
    tn_context *c = n->c;
    const tn_index *size = tn_index_constant(c, 1), *offset = tn_index_constant(c, 0);
    for (int p = n->stage->nest.count - 1; p > position; p--) {
        const tn_loop *loop = n->stage->nest.items[p];
        if (loop->reduces || !loop->counter)
            continue;
        offset = tn_index_add(c, offset, tn_index_mul(c, loop->counter->index, size));
        size = tn_index_mul(c, size, loop->span);
    }
    return (tn_element){tn_buffer_new(c, name, n->stage->type, TN_STORAGE_SCRATCH, size), offset};
}

static tn_element own_element(const tn_nest *n, const tn_stage *target) {
    return (tn_element){target->memory.buffer, tn_bound_own_offset(n->c, n->stage, target)};
}

static bool can_hold_partials(const tn_stage *stage, const tn_stage *target) {
    return target->type == stage->type &&
           (!stage->reduction || !target->old || !target->old->is_read);
}

const tn_node *tn_nest_is_at(const tn_nest *n, int first, int end, bool last) {
    tn_context *c = n->c;
    const tn_node *test = tn_node_test(c, true);
    for (int p = first; p < end; p++) {
        const tn_loop *loop = n->stage->nest.items[p];
        if (!loop->reduces || !loop->counter)
            continue;
        const tn_index *count = loop->counter->index;
        if (last) {
            const tn_index *next = tn_index_plus(c, count, 1);
            test = tn_node_and(c, test, tn_node_holds(c, tn_index_sub(c, next, n->ends[p])));
            continue;
        }
        test = tn_node_and(c, test, tn_node_holds(c, tn_index_times(c, count, -1)));
    }
    return test;
}

static bool reduces_in(const tn_nest *n, int first, int end) {
    return !tn_node_is_true(tn_nest_is_at(n, first, end, false));
}

void tn_nest_place_partials(tn_nest *n) {
    const tn_stage *stage = n->stage;
    bool calls = tn_stage_calls(stage);
    int position = stage->cached.loop ? stage->cached.loop->position : -1;
    if (calls && stage->cached.loop && position >= stage->sealed)
        TN_REFUSE(n->c, stage->cached.step, "loop '%s' has been replaced by '%s'",
                  stage->cached.loop->name, stage->intrinsic->name);
    n->outermost_pass = n->innermost_pass = -1;
    for (int p = 0; p < n->tile; p++) {
        if (!reduces_in(n, p, p + 1))
            continue;
        n->outermost_pass = n->outermost_pass < 0 ? p : n->outermost_pass;
        n->innermost_pass = p;
    }

    /* With no reduction loop between it and the tile, the registers are the cache. */
    n->cache_position = calls || reduces_in(n, position + 1, n->tile) ? position : -1;
    if (n->cache_position >= 0)
        n->cache = tn_nest_local_buffer(n, stage->cache_name, position);
    bool is_needed =
        n->cache.buffer ? reduces_in(n, 0, position + 1) : calls || reduces_in(n, 0, n->tile);
    if (tn_stage_is_output(stage) && can_hold_partials(stage, stage)) {
        n->partial = own_element(n, stage);
    } else if (can_hold_partials(stage, stage->result)) {
        n->partial = own_element(n, stage->result);
    } else if (is_needed) {
        n->partial = tn_nest_local_buffer(n, tn_format(n->c, "%s.partial", stage->name),
                                          calls ? -1 : n->outermost_pass);
        n->own_partial = n->partial.buffer;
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
        own = tn_nest_plain_loops(n, position, store(n, own_element(n, stage), total, true));
    if (stage->finish)
        total = tn_replace_node(c, tn_nest_lower(n, stage->finish), tn_node_symbol(c, stage->total),
                                total);
    const tn_statement *result = store(n, own_element(n, stage->result), total, true);
    return tn_statement_pair(c, own, tn_nest_plain_loops(n, position, result));
}

static const tn_statement *either(tn_context *c, const tn_node *test, const tn_statement *body,
                                  const tn_statement *otherwise) {
    return tn_statement_is_nothing(body) ? tn_statement_if(c, tn_node_not(c, test), otherwise, NULL)
                                         : tn_statement_if(c, test, body, otherwise);
}

const tn_statement *tn_nest_resume(const tn_nest *n, int position, tn_nest_move *move, void *data) {
    tn_context *c = n->c;
    int split = n->cache.buffer ? n->cache_position + 1 : position;
    const tn_statement *s = move(n, data, tn_nest_lower(n, n->stage->initial));
    if (reduces_in(n, 0, split))
        s = either(c, tn_nest_is_at(n, 0, split, false), s,
                   move(n, data, tn_element_load(c, n->partial, n->mask)));
    if (reduces_in(n, split, position))
        s = either(c, tn_nest_is_at(n, split, position, false), s,
                   move(n, data, tn_element_load(c, n->cache, n->mask)));
    return s;
}

const tn_statement *tn_nest_suspend(const tn_nest *n, int position, const tn_node *total) {
    tn_context *c = n->c;
    const tn_stage *stage = n->stage;
    int split = n->cache.buffer ? n->cache_position + 1 : position;
    const tn_statement *s = finish(n, position, total);
    if (reduces_in(n, 0, split) && (stage->finish || n->streams || n->own_partial))
        s = tn_statement_if(c, tn_nest_is_at(n, 0, split, true), s,
                            tn_nest_plain_loops(n, position, store(n, n->partial, total, false)));
    if (reduces_in(n, split, position))
        s = tn_statement_if(c, tn_nest_is_at(n, split, position, true), s,
                            tn_nest_plain_loops(n, position, store(n, n->cache, total, false)));
    return s;
}

const tn_statement *tn_nest_assign(const tn_nest *n, int position, tn_element to,
                                   const tn_node *value) {
    return tn_nest_plain_loops(n, position, store(n, to, value, false));
}
