/* The loops of a stage, down to its tile, with the stages that are computed in them. */
#include "lower/loops/nest.h"

#include "schedule/inner_sum.h"
#include "schedule/tracking.h"

/* Only the outermost parallel loop gets threads. */
static bool runs_in_parallel(const tn_nest *n, const tn_bounded_loop *loop) {
    if (tn_index_is(n->threads, 1))
        return false;
    TN_EACH (outer, n->loops)
        if (tn_loop_is_threaded(outer) && outer->counter)
            return outer == loop;
    return false;
}

/* The product, or at least `enough` if it is more; it never overflows. */
static const tn_index *capped_product(tn_context *c, tn_indices factors, int64_t enough) {
    const tn_index *cap = tn_index_constant(c, tn_smaller(enough, INT32_MAX)),
                   *product = tn_index_constant(c, 1);
    TN_EACH (factor, factors)
        product = tn_index_min(c, tn_index_mul(c, product, tn_index_min(c, factor, cap)), cap);
    return product;
}

static const tn_index *count_workers(const tn_nest *n, const tn_bounded_loop *parallel) {
    tn_context *c = n->c;
    int64_t points = n->b->schedule->thread_points;
    if (!points)
        return n->threads;
    tn_indices spans = {0};
    TN_EACH (axis, n->stage->all_axes) {
        const tn_bounded_loop *own = tn_bounded_loop_of(n->b, axis);
        bool is_box = n->b->schedule->computed.loop || own->extent == own->span;
        /* The rows of a sparse matrix are mostly far shorter than their bound. */
        if (tn_range_is_read(n->stage, axis))
            TN_PUSH(c, spans, tn_index_constant(c, TN_TYPICAL_SPARSE_ROW));
        else if (!axis->is_ordered || own->position >= parallel->position)
            TN_PUSH(c, spans,
                    is_box ? own->span : tn_index_max(c, own->extent, tn_index_constant(c, 0)));
    }
    const tn_index *busy = tn_index_floor_div(c, capped_product(c, spans, INT32_MAX),
                                              tn_smaller(points, INT32_MAX / 2));
    return tn_index_min(c, n->threads, tn_index_max(c, busy, tn_index_constant(c, 1)));
}

/* Whether each iteration reads the same part of a pack that `prepare` makes. A size class for one
 * row would need a second pack, so `edges` gives such a loop a version for one row instead. */
static bool reuses_prepared_pack(const tn_nest *n, const tn_bounded_loop *loop) {
    bool reuses = false;
    TN_EACH (read, tn_flow_of(n->bounds->graph, n->stage).reads) {
        const tn_stage *source = tn_producer(n->bounds->plan, read);
        if (!tn_is_prepared_pack(n->bounds->plan, n->bounds->graph, source))
            continue;
        if (loop->reduces || tn_node_uses(n->c, read, loop->loop->var))
            return false;
        reuses = true;
    }
    return reuses;
}

const tn_statement *tn_nest_loop(const tn_nest *n, const tn_bounded_loop *loop,
                                 const tn_statement *body) {
    tn_context *c = n->c;
    if (!loop->counter)
        return body;
    tn_statement s = {TN_FOR, tn_statement_if(c, n->tests[loop->position], body, NULL),
                      .loop = {loop->counter, n->begins[loop->position], n->ends[loop->position]}};
    s.loop.kind = tn_loop_is_tiled(loop) ? loop->kind : TN_LOOP_SERIAL;
    s.loop.lanes = n->lanes;
    s.loop.has_masks = n->bounds->plan->pipeline->target->has_masks;
    if (loop->kind == TN_LOOP_VECTOR && tn_pattern_is_instruction(n->pattern)) {
        s.loop.is_rigid = true;
        s.loop.lanes = loop->reduces ? 0 : n->lanes;
    }
    /* With an epilogue, the tensor that is stored to is that of the result. */
    s.loop.is_independent = !loop->reduces && !n->stage->for_axes.count &&
                            !n->stage->tensor->is_updated &&
                            !n->b->result->stage->tensor->is_updated;
    s.loop.may_be_single = loop->kind == TN_LOOP_UNROLLED && reuses_prepared_pack(n, loop);
    const tn_index *workers = runs_in_parallel(n, loop) ? count_workers(n, loop) : NULL;
    if (workers && !tn_index_is(workers, 1)) {
        s.loop.kind = TN_LOOP_PARALLEL;
        s.loop.workers = workers;
        s.loop.worker =
            tn_var_new(c, "worker", tn_index_constant(c, 0), NULL, loop->counter->depth);
    }
    return tn_statement_new(c, s);
}

static int64_t store_step(const tn_nest *n, const tn_index *offset, const tn_bounded_loop *loop) {
    int64_t step;
    return tn_index_slope(n->c, offset, loop->counter, &step) && step > 0 ? step : INT64_MAX;
}

tn_bounded_loops tn_nest_crossing_loops(const tn_nest *n, const tn_index *offset) {
    tn_bounded_loops crossing = {0};
    int64_t lanes_step = 0, covered = 1;
    TN_EACH (loop, n->loops)
        if (loop->counter && !loop->reduces && loop->kind == TN_LOOP_VECTOR)
            lanes_step = lanes_step == 1 ? 1 : store_step(n, offset, loop);
    for (int p = 0; p < n->loops.count && covered < lanes_step; p++) {
        tn_bounded_loop *loop = n->loops.items[p];
        if (!loop->counter || loop->reduces || loop->kind != TN_LOOP_UNROLLED || p < n->tile ||
            store_step(n, offset, loop) != covered || n->ends[p]->constant < 2)
            continue;
        TN_PUSH(n->c, crossing, loop);
        covered *= n->ends[p]->constant;
        p = -1;
    }
    return crossing;
}

const tn_statement *tn_nest_plain_loops(const tn_nest *n, int position, const tn_statement *body) {
    /* Values that lie across the registers are transposed there, rather than stored one by one. */
    bool stores_registers =
        !tn_pattern_is_instruction(n->pattern) && body->kind == TN_STORE &&
        (n->stage->reduction || (body->store.value->op == TN_OP_LOAD &&
                                 body->store.value->buffer->storage == TN_STORAGE_REGISTER));
    tn_bounded_loops crossing =
        stores_registers ? tn_nest_crossing_loops(n, body->store.offset) : (tn_bounded_loops){0};
    tn_pool placed = {0};
    TN_EACH (loop, crossing) {
        tn_statement vector = *tn_nest_loop(n, loop, body);
        vector.loop.kind = TN_LOOP_VECTOR;
        body = tn_statement_new(n->c, vector);
        tn_set_add(n->c, &placed, loop);
    }
    for (int p = n->loops.count - 1; p >= position; p--)
        if (!n->loops.items[p]->reduces && !tn_set_has(n->c, &placed, n->loops.items[p]))
            body = tn_nest_loop(n, n->loops.items[p], body);
    return body;
}

static bool is_at(const tn_bounded_loop *site, const tn_nest *n, int position) {
    return site->owner == n->b && site->position == position;
}

/* Puts the stages that are computed at `position` before `body`, inside the buffers
 * stored there. */
static const tn_statement *add_inner_stages(const tn_nest *n, int position,
                                            const tn_statement *body) {
    tn_context *c = n->c;
    const tn_index *threads = n->threads;
    bool is_unrolled = false;
    for (int p = 0; p <= position; p++) {
        threads = runs_in_parallel(n, n->loops.items[p]) ? tn_index_constant(c, 1) : threads;
        is_unrolled |= tn_loop_is_tiled(n->loops.items[p]);
    }
    TN_EACH (inner, n->b->inner_stages) {
        if (!is_at(inner->computed, n, position))
            continue;
        const tn_statement *compute = tn_build_loops(n->bounds, inner, threads);
        /* The copies of an unrolled loop share the code of the stages in it. */
        if (is_unrolled)
            compute = tn_statement_outline(c, inner->stage->name, compute);
        if (inner->requested.count)
            compute = tn_slide(c, inner, compute);
        body = tn_statement_pair(c, compute, body);
    }
    TN_EACH (inner, n->b->inner_stages) {
        if (!is_at(inner->stored, n, position) || !tn_owns_memory(inner))
            continue;
        if (inner->requested.count)
            body = tn_slide_begin(c, inner, body);
        body = tn_statement_allocate(c, inner->result->memory.buffer, body);
    }
    return body;
}

/* A micro-kernel, and an intrinsic that Tenon generates, is a function of its own. */
static const tn_statement *apply_intrinsic(const tn_nest *n, int position, const tn_statement *s) {
    const tn_step *step = n->b->schedule->tensorized.step;
    if (tn_pattern_is_extern(n->pattern))
        return position == n->b->vector_start ? tn_nest_call(n, s) : s;
    bool starts = step && !tn_pattern_is_instruction(n->pattern) &&
                  position == tn_smaller(n->b->vector_start, n->tile);
    return starts ? tn_statement_outline(n->c, step->other, s) : s;
}

static const tn_statement *loops_from(const tn_nest *n, int position) {
    tn_context *c = n->c;
    const tn_totals *totals = &n->totals;
    const tn_recurrence *recurrence = &n->recurrence;
    if (position == n->tile && recurrence->depth)
        return recurrence->serial ? tn_nest_recurrent_tile(n)
                                  : tn_nest_begin_recurrence(n, tn_nest_recurrent_tile(n));
    if (position == n->tile)
        return n->stage->kind == TN_STAGE_LOOP ? tn_statement_nothing()
                                               : apply_intrinsic(n, position, tn_nest_tile(n));
    const tn_statement *s = loops_from(n, position + 1);
    if (position == totals->cache_position)
        s = tn_statement_allocate(c, totals->cache.buffer, s);
    s = tn_statement_pair(c, tn_nest_prefetches(n, position), add_inner_stages(n, position, s));
    const tn_statement *visit = s;
    if (position == totals->innermost_pass && totals->carried.buffer)
        s = tn_statement_pair(c, tn_nest_carry(n), s);
    s = tn_nest_loop(n, n->loops.items[position], s);
    if (n->loops.items[position]->is_spread && n->loops.items[position]->counter)
        s = tn_spread_loop(c, n->bounds->plan->pipeline->target, s);
    if (recurrence->serial == n->loops.items[position])
        s = tn_nest_begin_recurrence(n, s);
    if (position == totals->outermost_pass && totals->carried.buffer)
        s = tn_nest_allocate_carries(n, s);
    if (position == totals->outermost_pass && n->b->schedule->subtotal.loop)
        s = tn_nest_single_block(n, visit, s);
    if (position == totals->outermost_pass && totals->has_own_partial &&
        !tn_pattern_is_extern(n->pattern))
        s = tn_statement_allocate(c, totals->partial.buffer, s);
    return apply_intrinsic(n, position, s);
}

/* The tile starts inside each serial loop over the results, and each loop that a step has put
 * something in. */
static int find_tile(const tn_bounded_stage *b) {
    int64_t first = tn_pattern_is_extern(b->schedule->pattern) ? b->vector_start : 0;
    if (b->stage->kind == TN_STAGE_LOOP)
        return b->nest.count;
    if (b->stage->reduction)
        first = tn_larger(first, b->last_carrier + 1);
    if (b->schedule->subtotal.loop)
        first = tn_larger(first, tn_bounded_loop_of(b, b->schedule->subtotal.loop)->position + 1);
    TN_EACH (inner, b->inner_stages) {
        if (inner->computed->owner == b)
            first = tn_larger(first, inner->computed->position + 1);
        if (inner->stored->owner == b)
            first = tn_larger(first, inner->stored->position + 1);
    }
    TN_EACH (loop, b->nest)
        if (loop->counter && !loop->reduces && !tn_loop_is_tiled(loop))
            first = tn_larger(first, loop_at + 1);
    return (int)first;
}

tn_place tn_stage_tiled_at(const tn_bounded_stage *b) {
    tn_place where = b->stage->where;
    TN_EACH (loop, b->nest)
        where = tn_loop_is_tiled(loop) ? loop->marked : where;
    return where;
}

/* Whether the read is of wide integers that stay the same along the result's rows, as an
 * embedding's ids do. */
static bool picks_row(tn_context *c, const tn_stage *stage, const tn_node *read) {
    return tn_type_is_integer(read->type) && tn_type_size(read->type) >= 4 &&
           stage->axes.count > 1 &&
           !tn_node_uses(c, read, stage->axes.items[stage->axes.count - 1]->var);
}

int tn_stage_lanes(tn_context *c, const tn_target *target, const tn_stage *stage) {
    tn_nodes nodes = {0};
    if (stage->body)
        tn_node_collect(c, stage->body, &nodes);
    int64_t widest = tn_type_size(tn_is_tracking(stage) ? tn_place_type(c, stage) : stage->type);
    TN_EACH (node, nodes)
        if (node->op == TN_OP_READ ? !picks_row(c, stage, node) : node->type != TN_I64)
            widest = tn_larger(widest, tn_type_size(node->type));
    return (int)(target->vector_bytes / widest);
}

tn_nest tn_nest_at_level(const tn_nest *n, int level) {
    tn_nest inner = *n;
    inner.level = level;
    inner.stage = tn_sum_at_level(n->c, n->b->stage, level);
    int end = n->pattern ? n->b->vector_start : n->loops.count;
    while (level && inner.tile < end && n->loops.items[inner.tile]->loop->level < level)
        inner.tile++;
    return inner;
}

/* An embedded sum must be complete, in registers, before the term around it is taken. */
static void check_inner_sums(const tn_nest *n) {
    int deepest = tn_inner_levels(n->stage);
    const tn_bounded_loop *last = NULL;
    for (int p = 0; deepest && p < n->loops.count; p++) {
        const tn_bounded_loop *loop = n->loops.items[p];
        if (!loop->reduces)
            continue;
        int level = loop->loop->level;
        bool is_replaced = n->pattern && p >= n->b->vector_start;
        const char *fault =
            is_replaced && level < deepest
                ? "cannot be tensorized, as it has an embedded sum inside"
            : !is_replaced && loop->kind == TN_LOOP_VECTOR
                ? "cannot be vectorized, as the stage has an embedded sum"
            : last && last->loop->level > level
                ? tn_format(n->c, "must stay outside '%s', of the embedded sum", last->name)
            : level && p < n->tile
                ? "belongs to an embedded sum, so only the tile may lie inside it"
                : NULL;
        if (fault)
            tn_fail(n->c, n->b->schedule->first_step->where, "loop '%s' of '%s' %s", loop->name,
                    n->stage->name, fault);
        last = loop;
    }
}

tn_nest tn_nest_new(tn_bounds *bounds, const tn_bounded_stage *b, const tn_index *threads) {
    tn_nest n = {bounds->c,
                 bounds,
                 b,
                 b->stage,
                 b->schedule->pattern,
                 b->nest,
                 find_tile(b),
                 tn_stage_lanes(bounds->c, bounds->plan->pipeline->target, b->stage),
                 .threads = threads};
    check_inner_sums(&n);
    tn_nest_place_tails(&n);
    tn_nest_place_totals(&n);
    if (b->schedule->subtotal.loop)
        tn_nest_place_subtotals(&n);
    return n;
}

static const tn_node *is_worth_streaming(tn_context *c, const tn_bounded_stage *b) {
    const tn_stage *result = b->result->stage;
    int64_t elements =
        tn_smaller(tn_ceil_div(b->schedule->streamed_bytes, tn_type_size(result->type)), INT32_MAX);
    if (!b->schedule->streams || !elements)
        return tn_node_test(c, b->schedule->streams);
    tn_indices shape = tn_stage_is_pack_or_window(result) ? b->memory.shape : result->tensor->spans;
    return tn_node_holds(c, tn_index_plus(c, capped_product(c, shape, elements), -elements));
}

const tn_statement *tn_build_loops(tn_bounds *bounds, tn_bounded_stage *b,
                                   const tn_index *threads) {
    tn_context *c = bounds->c;
    tn_nest n = tn_nest_new(bounds, b, threads);
    /* An intrinsic that Tenon generates is these very loops, so it only has to fit. */
    if (n.pattern && !tn_pattern_is_extern(n.pattern) && !tn_pattern_is_instruction(n.pattern))
        tn_nest_match(&n);
    tn_nest_find_recurrence(&n);
    const tn_node *is_large = is_worth_streaming(c, b);
    n.streams = !tn_node_is_false(is_large);
    const tn_statement *s = loops_from(&n, 0);
    if (n.streams && !tn_node_is_true(is_large)) {
        n.streams = false;
        s = tn_statement_if(c, is_large, s, loops_from(&n, 0));
    }
    if (n.totals.has_own_partial && tn_pattern_is_extern(n.pattern))
        s = tn_statement_allocate(c, n.totals.partial.buffer, s);
    tn_check_offsets(c, b);
    return tn_statement_if(c, n.is_needed, tn_statement_pair(c, tn_nest_prefetches(&n, -1), s),
                           NULL);
}
