/* The innermost loops of a stage: a register for each element, loaded, updated and stored. */
#include "lower/loops/registers.h"
#include "schedule/inner_sum.h"
#include "schedule/tracking.h"

static tn_registers make_registers(const tn_nest *n) {
    return tn_registers_new(n, n->level ? tn_format(n->c, "inner%d", n->level) : "total",
                            n->stage->type);
}

/* The running total goes to the first of the lanes that share it. */
static const tn_statement *start(const tn_nest *n, void *data, const tn_node *total) {
    tn_context *c = n->c;
    const tn_registers *r = data;
    const tn_node *identity = tn_nest_identity(n);
    TN_EACH (loop, r->loops)
        if (r->reduces.items[loop_at])
            total = tn_node_select(c, tn_node_holds(c, tn_index_times(c, loop.loop.var->index, -1)),
                                   total, identity);
    return tn_assign_registers(n, r, total);
}

/* Joins what the registers have summed from zero with the running total. */
static const tn_statement *add_subtotal(const tn_nest *n, void *data, const tn_node *total) {
    tn_context *c = n->c;
    const tn_registers *r = data;
    if (total == tn_nest_identity(n))
        return tn_statement_nothing();
    return tn_assign_registers(
        n, r, tn_node_binary(c, n->stage->reduction, total, tn_element_load(c, r->element, NULL)));
}

static const tn_statement *store_totals(const tn_nest *n, tn_registers *r, void *unused) {
    (void)unused;
    return tn_statement_pair(
        n->c, n->b->schedule->subtotal.loop ? tn_nest_resume(n, n->tile, add_subtotal, r) : NULL,
        tn_nest_suspend(n, n->tile, tn_element_load(n->c, r->element, NULL)));
}

const tn_node *tn_nest_term_exists(const tn_nest *n) {
    const tn_node *exists = tn_node_test(n->c, true);
    TN_EACH (tail, n->masked_tails)
        if (tn_tail_reduces(tail) && tail.loop->level <= n->level)
            exists = tn_node_and(n->c, exists, tn_node_holds(n->c, tail.slack));
    return exists;
}

static const tn_statement *update_with(const tn_nest *n, tn_element total, tn_summed term) {
    tn_context *c = n->c;
    const tn_node *old = tn_element_load(c, total, NULL), *value = tn_nest_lower(n, term.value);
    value = tn_combine(c, term.is_negated ? TN_OP_SUB : n->stage->reduction, old, value);
    return tn_statement_store(c, total.buffer, total.offset,
                              tn_node_select(c, tn_nest_term_exists(n), value, old), n->mask);
}

static const tn_statement *update_with_narrow_terms(const tn_nest *n, tn_element total) {
    tn_context *c = n->c;
    const tn_node *operands[] = {n->narrow.a, n->narrow.b};
    for (int i = 0; i < TN_COUNT(operands); i++)
        operands[i] = tn_node_select(c, tn_nest_term_exists(n), tn_nest_lower(n, operands[i]),
                                     tn_node_zero(c, operands[i]->type));
    tn_node form = {TN_OP_PARTIAL_SUMS, n->stage->type, .count = TN_COUNT(operands),
                    .instruction = n->narrow.instruction};
    const tn_node *value = tn_node_binary(c, TN_OP_ADD, tn_element_load(c, total, NULL),
                                          tn_node_make(c, form, operands));
    return tn_statement_store(c, total.buffer, total.offset, value, n->mask);
}

const tn_statement *tn_nest_loops_around(const tn_nest *n, int first, int end,
                                         const tn_statement *s) {
    for (int p = end - 1; p >= first; p--)
        s = tn_nest_loop(n, n->loops.items[p],
                         tn_statement_pair(n->c, tn_nest_prefetches(n, p), s));
    return s;
}

int tn_nest_first_register_loop(const tn_nest *n) {
    int first = n->loops.count;
    while (first > n->tile && (n->loops.items[first - 1]->kind == TN_LOOP_VECTOR ||
                               !n->loops.items[first - 1]->reduces))
        first--;
    return first;
}

/* For a sum of a * b + c * d, all totals take a * b first and then c * d, so that only one
 * product's operands need registers at a time. */
static const tn_statement *update_from_definition(const tn_nest *n, tn_element total) {
    int first = tn_nest_first_register_loop(n);
    tn_summed_terms terms = tn_stage_products(n->c, n->stage);
    tn_statements updates = {0};
    TN_EACH (term, terms)
        TN_PUSH(n->c, updates,
                tn_nest_loops_around(n, first, n->loops.count, update_with(n, total, term)));
    return tn_nest_loops_around(n, n->tile, first, tn_statement_block(n->c, updates));
}

/* The instruction where it applies, and its definition, with the reduction unrolled, elsewhere. */
static const tn_statement *update_by_instruction(const tn_nest *n, tn_element total) {
    tn_context *c = n->c;
    const tn_node *applies;
    const tn_node *value = tn_nest_instruction(n, tn_element_load(c, total, NULL), &applies);
    const tn_statement *whole =
        tn_nest_loops_around(n, n->b->vector_start, n->loops.count,
                             tn_statement_store(c, total.buffer, total.offset, value, n->mask));
    if (tn_node_is_true(applies))
        return whole;
    const tn_statement *partial = tn_nest_plain_loops(
        n, n->b->vector_start, update_with(n, total, (tn_summed){n->stage->body, false}));
    for (int p = n->b->vector_start; p < n->loops.count; p++) {
        const tn_bounded_loop *loop = n->loops.items[p];
        if (!loop->reduces)
            continue;
        tn_statement unrolled = *tn_nest_loop(n, loop, partial);
        unrolled.loop.kind = TN_LOOP_UNROLLED;
        partial = tn_statement_new(c, unrolled);
    }
    return tn_statement_if(c, applies, whole, partial);
}

static const tn_statement *update(const tn_nest *n, tn_element total);

/* An embedded sum has registers of its own, inside the reduction loops of the levels above it. */
static const tn_statement *update_with_inner_sum(const tn_nest *n, tn_element total) {
    tn_context *c = n->c;
    tn_nest inner = tn_nest_at_level(n, n->level + 1), outer = *n;
    tn_registers r = make_registers(&inner);
    outer.inner_sum = tn_element_load(c, r.element, NULL);
    tn_statements parts = {0};
    const tn_node *initial = tn_nest_lower(&inner, inner.stage->initial);
    inner.is_in_halves = tn_nest_sums_in_halves(&inner);
    TN_PUSH(c, parts,
            tn_assign_registers(&inner, &r,
                                inner.is_in_halves ? tn_node_zero(c, initial->type) : initial));
    TN_PUSH(c, parts, update(&inner, r.element));
    if (inner.is_in_halves)
        TN_PUSH(
            c, parts,
            tn_assign_registers(&inner, &r, tn_nest_join_halves(&inner, initial, outer.inner_sum)));
    TN_EACH_OF (term, tn_stage_products(c, n->stage))
        TN_PUSH(c, parts, tn_over_registers(&inner, &r, update_with(&outer, total, term)));
    return tn_nest_loops_around(
        n, n->tile, inner.tile,
        tn_statement_allocate(c, r.element.buffer, tn_statement_block(c, parts)));
}

static const tn_statement *update(const tn_nest *n, tn_element total) {
    if (n->level < tn_inner_levels(n->b->stage))
        return update_with_inner_sum(n, total);
    if (n->narrow.instruction)
        return tn_nest_loops_around(n, n->tile, n->loops.count, update_with_narrow_terms(n, total));
    return tn_pattern_is_instruction(n->pattern)
               ? tn_nest_loops_around(n, n->tile, n->b->vector_start,
                                      update_by_instruction(n, total))
               : update_from_definition(n, total);
}

/* Whether an elementwise tile is better computed whole before any of it is stored. Its vectors can
 * then be woven together. And the rows of U[i] = U[i - 1] + U[i + 1] can share their loads, which a
 * store to U would forbid. That is legal unless a loop of the tile belongs to a `for`. */
static bool is_computed_first(const tn_nest *n, const tn_node *value) {
    enum { MOST_BYTES = 4 << 10 };
    int64_t bytes = tn_type_size(n->stage->type);
    bool has_rows = false, is_ordered = n->recurrence.depth;
    for (int p = n->tile; p < n->loops.count; p++) {
        bytes = tn_saturating_mul(bytes, n->ends[p]->constant);
        has_rows |= n->loops.items[p]->kind == TN_LOOP_UNROLLED;
        is_ordered |= n->loops.items[p]->loop->is_ordered;
    }
    if (n->pattern || is_ordered || bytes > MOST_BYTES)
        return false;
    tn_element own = tn_nest_own_element(n, n->b->result);
    TN_EACH_OF (node, tn_node_parts(n->c, has_rows ? value : NULL))
        if (node->op == TN_OP_LOAD && node->buffer == own.buffer)
            return true;
    return !n->stage->for_axes.count && tn_nest_crossing_loops(n, own.offset).count;
}

static const tn_statement *plain_tile(const tn_nest *n) {
    tn_context *c = n->c;
    const tn_stage *stage = n->stage;
    const tn_node *value, *applies;
    if (tn_pattern_is_instruction(n->pattern)) {
        tn_element own = tn_nest_own_element(n, n->b);
        value = tn_nest_instruction(n, tn_element_load(c, own, n->mask), &applies);
    } else {
        value = tn_nest_lower(n, stage->body);
    }
    const tn_statement *prefetches = NULL;
    for (int p = n->loops.count - 1; p >= n->tile; p--)
        prefetches = tn_nest_loop(n, n->loops.items[p],
                                  tn_statement_pair(c, tn_nest_prefetches(n, p), prefetches));
    if (!is_computed_first(n, value))
        return tn_statement_pair(c, prefetches, tn_nest_suspend(n, n->tile, value));
    tn_registers r = make_registers(n);
    const tn_statement *store = tn_nest_suspend(n, n->tile, tn_element_load(c, r.element, NULL));
    return tn_statement_pair(
        c, prefetches,
        tn_statement_allocate(c, r.element.buffer,
                              tn_statement_pair(c, tn_assign_registers(n, &r, value), store)));
}

/* The nest with longer vectors, if its last loops are lanes of a narrow sum. */
static tn_nest with_narrow_terms(const tn_nest *n) {
    int64_t terms = 1;
    for (int p = n->loops.count - 1;
         p >= n->tile && n->loops.items[p]->kind == TN_LOOP_VECTOR && n->loops.items[p]->reduces;
         p--)
        terms *= n->ends[p]->constant;
    tn_nest narrow = *n;
    if (n->pattern || terms == 1)
        return narrow;
    narrow.narrow = tn_find_narrow_sum(n->bounds->plan, n->stage);
    narrow.lanes = tn_narrow_sum_lanes(narrow.narrow, terms, n->lanes);
    return narrow.lanes ? narrow : *n;
}

const tn_statement *tn_nest_tile(const tn_nest *n) {
    tn_context *c = n->c;
    const tn_stage *stage = n->stage;
    if (!stage->reduction)
        return plain_tile(n);
    if (tn_is_tracking(stage))
        return tn_nest_tracking_tile(n);
    tn_nest summing = with_narrow_terms(n);
    /* The totals are summed in the long vectors of a narrow sum, and folded in the usual ones. */
    tn_registers r = make_registers(&summing), folded = make_registers(n);
    folded.element = r.element;
    const tn_node *identity = tn_nest_identity(n);
    const tn_statement *parts[] = {
        n->b->schedule->subtotal.loop ? tn_assign_registers(n, &r, identity)
                                      : tn_nest_resume(n, n->tile, start, &r),
        tn_statement_if(c, n->has_terms, update(&summing, r.element), NULL),
        tn_fold_registers(n, folded, stage->reduction, store_totals, NULL)};
    return tn_statement_allocate(c, r.element.buffer,
                                 tn_statement_block(c, (tn_statements){parts, TN_COUNT(parts), 0}));
}
