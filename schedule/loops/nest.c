/* The loops of a stage, down to its tile, with the stages that are computed in them. */
#include "schedule/loops/nest.h"

#include "schedule/tensorize/match.h"

const tn_node *tn_combine(tn_context *c, tn_op op, const tn_node *a, const tn_node *b) {
    const tn_node *product = b->op == TN_OP_MUL ? b : a->op == TN_OP_MUL ? a : NULL;
    if ((op != TN_OP_ADD && op != TN_OP_SUB) || !product || !tn_type_is_float(a->type))
        return tn_node_binary(c, op, a, b);
    const tn_node *operands[] = {product->operands[0], product->operands[1], product == b ? a : b};
    if (op == TN_OP_SUB) {
        const tn_node **negated = &operands[product == b ? 0 : 2];
        *negated =
            tn_node_make(c, (tn_node){.op = TN_OP_NEG, .type = a->type, .count = 1}, negated);
    }
    return tn_node_make(c, (tn_node){.op = TN_OP_MUL_ADD, .type = a->type, .count = 3}, operands);
}

static const tn_node *lower_read(tn_rewriter *r, const tn_node *read) {
    const tn_nest *n = r->data;
    tn_context *c = r->c;
    const tn_node *bound = tn_rewrite_parts(r, read), *mask = bound->operands[0];
    TN_EACH (guard, n->open_guards)
        if (!guard.loop || tn_node_varies_with(c, read, guard.loop))
            mask = tn_node_and(c, mask, tn_node_holds(c, guard.slack));
    const tn_memory *memory = &read->stage->memory;
    return tn_node_load(c, memory->buffer, tn_memory_offset(c, memory, tn_read_indices(c, bound)),
                        1, mask);
}

static const tn_node *lower_part(tn_rewriter *r, const tn_node *node) {
    if (node->op == TN_OP_READ)
        return lower_read(r, node);
    if (node->op != TN_OP_ADD && node->op != TN_OP_SUB)
        return NULL;
    const tn_node *a = tn_rewrite_node(r, node->operands[0]);
    return tn_combine(r->c, node->op, a, tn_rewrite_node(r, node->operands[1]));
}

const tn_node *tn_nest_lower(const tn_nest *n, const tn_node *node) {
    tn_rewriter r = {
        .c = n->c, .bindings = n->stage->values, .node = lower_part, .data = (void *)n};
    return tn_rewrite_node(&r, node);
}

static bool runs_in_parallel(const tn_nest *n, const tn_loop *loop) {
    if (n->is_in_parallel || n->plan->request->threads == 1)
        return false;
    TN_EACH (outer, n->stage->nest)
        if (outer->kind == TN_LOOP_PARALLEL && outer->counter)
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

static const tn_index *count_workers(const tn_nest *n) {
    tn_context *c = n->c;
    const tn_index *workers = n->plan->signature->pool_threads->index;
    if (n->plan->request->threads)
        workers = tn_index_min(c, workers, tn_index_constant(c, n->plan->request->threads));
    if (!n->stage->thread_points)
        return workers;
    tn_indices spans = {0};
    TN_EACH (axis, n->stage->all_loops)
        if (tn_loop_is_axis(axis))
            TN_PUSH(c, spans, axis->span);
    const tn_index *busy = tn_index_floor_div(c, capped_product(c, spans, INT32_MAX),
                                              tn_smaller(n->stage->thread_points, INT32_MAX / 2));
    return tn_index_min(c, workers, tn_index_max(c, busy, tn_index_constant(c, 1)));
}

const tn_statement *tn_nest_loop(const tn_nest *n, const tn_loop *loop, const tn_statement *body) {
    tn_context *c = n->c;
    if (!loop->counter)
        return body;
    tn_statement s = {TN_FOR, tn_statement_if(c, n->tests[loop->position], body, NULL),
                      .loop = {loop->counter, tn_index_constant(c, 0), n->ends[loop->position]}};
    s.loop.kind = tn_loop_is_tiled(loop) ? loop->kind : TN_LOOP_SERIAL;
    s.loop.lanes = n->lanes;
    if (loop->kind == TN_LOOP_VECTOR && tn_stage_uses_instruction(n->stage)) {
        s.loop.is_rigid = true;
        s.loop.lanes = loop->reduces ? 0 : n->lanes;
    }
    if (runs_in_parallel(n, loop)) {
        s.loop.kind = TN_LOOP_PARALLEL;
        s.loop.workers = count_workers(n);
        s.loop.worker = tn_var_new(c, "worker", s.loop.begin, NULL, loop->counter->depth);
    }
    return tn_statement_new(c, s);
}

/* The unrolled loop along which a store is contiguous, if its vector loop is not; or null. */
static const tn_loop *crossing_loop(const tn_nest *n, const tn_statement *store) {
    const tn_loop *found = NULL;
    bool has_vectors = false;
    TN_EACH (loop, n->stage->nest) {
        if (!loop->counter || loop->reduces || !tn_nest_is_tiled(n, loop))
            continue;
        has_vectors |= loop->kind == TN_LOOP_VECTOR;
        if (tn_index_is(tn_index_stride(n->c, store->store.offset, loop->counter), 1))
            found = loop->kind == TN_LOOP_UNROLLED ? loop : NULL;
    }
    return has_vectors ? found : NULL;
}

const tn_statement *tn_nest_plain_loops(const tn_nest *n, int position, const tn_statement *body) {
    /* Totals that lie across the registers are transposed there, rather than stored one by one. */
    bool stores_totals = n->stage->reduction && !n->stage->intrinsic && body->kind == TN_STORE;
    const tn_loop *crossing = stores_totals ? crossing_loop(n, body) : NULL;
    if (crossing) {
        tn_statement vector = *tn_nest_loop(n, crossing, body);
        vector.loop.kind = TN_LOOP_VECTOR;
        body = tn_statement_new(n->c, vector);
    }
    for (int p = n->stage->nest.count - 1; p >= position; p--)
        if (!n->stage->nest.items[p]->reduces && n->stage->nest.items[p] != crossing)
            body = tn_nest_loop(n, n->stage->nest.items[p], body);
    return body;
}

static bool is_at(tn_site site, const tn_stage *stage, int position) {
    return site.loop->stage == stage && site.loop->position == position;
}

static const tn_statement *add_guests(const tn_nest *n, int position, const tn_statement *body) {
    tn_context *c = n->c;
    bool is_in_parallel = n->is_in_parallel;
    bool is_unrolled = false;
    for (int p = 0; p <= position; p++) {
        is_in_parallel |= runs_in_parallel(n, n->stage->nest.items[p]);
        is_unrolled |= tn_loop_is_tiled(n->stage->nest.items[p]);
    }
    TN_EACH (guest, n->stage->guests) {
        if (guest->needed.count && !guest->kept)
            guest->kept = tn_slide_state(c, guest);
        if (!is_at(guest->computed, n->stage, position))
            continue;
        const tn_statement *compute = tn_stage_statement(n->plan, guest, is_in_parallel);
        /* The copies of an unrolled loop share the code of the stages in it. */
        if (is_unrolled)
            compute = tn_statement_outline(c, guest->name, compute);
        body = tn_statement_pair(c, guest->kept ? tn_slide(c, guest, compute) : compute, body);
    }
    TN_EACH (guest, n->stage->guests) {
        if (!is_at(guest->stored, n->stage, position))
            continue;
        if (guest->kept)
            body = tn_statement_allocate(c, guest->kept,
                                         tn_statement_pair(c, tn_slide_reset(c, guest), body));
        body = tn_statement_allocate(c, guest->result->memory.buffer, body);
    }
    return body;
}

static const tn_statement *loops_from(const tn_nest *n, int position) {
    tn_context *c = n->c;
    const tn_stage *stage = n->stage;
    const tn_statement *s;
    if (position == n->tile) {
        s = tn_nest_tile(n);
    } else {
        s = loops_from(n, position + 1);
        if (position == n->cache_position)
            s = tn_statement_allocate(c, n->cache.buffer, s);
        s = tn_statement_pair(c, tn_nest_prefetches(n, position), add_guests(n, position, s));
        s = tn_statement_pair(c, tn_nest_carry(n, position), s);
        s = tn_nest_loop(n, stage->nest.items[position], s);
        if (position == n->outermost_pass)
            s = tn_nest_allocate_totals(n, s);
    }
    if (stage->outline && position == tn_smaller(stage->sealed, n->tile))
        return tn_statement_outline(c, stage->outline, s);
    return tn_stage_calls(stage) && position == stage->sealed ? tn_nest_call(n, s) : s;
}

static int find_tile(const tn_stage *stage) {
    int first = tn_stage_calls(stage) ? stage->sealed : 0;
    if (stage->subtotal.loop)
        first = (int)tn_larger(first, stage->subtotal.loop->position + 1);
    TN_EACH (guest, stage->guests) {
        if (guest->computed.loop->stage == stage)
            first = (int)tn_larger(first, guest->computed.loop->position + 1);
        if (guest->stored.loop->stage == stage)
            first = (int)tn_larger(first, guest->stored.loop->position + 1);
    }
    TN_EACH (loop, stage->nest)
        if (loop->counter && !loop->reduces && !tn_loop_is_tiled(loop))
            first = (int)tn_larger(first, loop_at + 1);
    return first;
}

tn_place tn_stage_tiled_at(const tn_stage *stage) {
    tn_place where = stage->where;
    TN_EACH (loop, stage->nest)
        where = tn_loop_is_tiled(loop) ? loop->marked : where;
    return where;
}

int tn_stage_lanes(const tn_plan *plan, const tn_stage *stage) {
    tn_nodes nodes = {0};
    tn_node_collect(plan->c, stage->body, &nodes);
    int64_t widest = tn_type_size(stage->type);
    TN_EACH (node, nodes)
        if (node->type != TN_I64 || node->op == TN_OP_READ)
            widest = tn_larger(widest, tn_type_size(node->type));
    return (int)(plan->target->vector_bytes / widest);
}

static const tn_node *is_worth_streaming(tn_context *c, const tn_stage *stage) {
    int64_t elements = tn_smaller(
        tn_ceil_div(stage->streamed_bytes, tn_type_size(stage->result->type)), INT32_MAX);
    if (!elements)
        return tn_node_test(c, true);
    return tn_node_holds(
        c, tn_index_plus(c, capped_product(c, stage->result->shape, elements), -elements));
}

const tn_statement *tn_stage_statement(tn_plan *plan, tn_stage *stage, bool is_in_parallel) {
    tn_context *c = plan->c;
    tn_nest n = {.plan = plan,
                 .c = c,
                 .stage = stage,
                 .tile = find_tile(stage),
                 .lanes = tn_stage_lanes(plan, stage),
                 .is_in_parallel = is_in_parallel};
    tn_nest_place_guards(&n);
    tn_nest_place_partials(&n);
    tn_nest_place_carries(&n);
    if (stage->intrinsic && !tn_stage_calls(stage))
        tn_match_operands(&n, NULL);
    const tn_node *is_large = is_worth_streaming(c, stage);
    n.streams = stage->streams && !tn_node_is_false(is_large);
    const tn_statement *s = loops_from(&n, 0);
    if (n.streams && !tn_node_is_true(is_large)) {
        n.streams = false;
        s = tn_statement_if(c, is_large, s, loops_from(&n, 0));
    }
    if (n.own_partial && tn_stage_calls(stage))
        s = tn_statement_allocate(c, n.own_partial, s);
    if (c->overflowed)
        tn_fail(c, stage->where, "the offsets in '%s' overflow 64 bits", stage->name);
    return tn_statement_if(c, n.is_needed, s, NULL);
}
