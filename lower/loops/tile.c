/* The innermost loops of a stage: a register for each element, loaded, updated and stored. */
#include "lower/loops/nest.h"
#include "schedule/inner_sum.h"

/* What the registers cannot hold goes on the stack, of which a kernel may take little. */
enum { MOST_TOTAL_BYTES = 32 << 10 };

/* The registers, and the loops that run over them: one element for each lane of a vector loop, even
 * a reducing one. */
typedef struct registers {
    tn_element element;
    TN_LIST(tn_statement) loops; /* without bodies */
    TN_LIST(bool) reduces;
} registers;

static void lay_out(const tn_nest *n, registers *r) {
    tn_context *c = n->c;
    const tn_index *size = tn_index_constant(c, 1);
    r->element.offset = tn_index_constant(c, 0);
    for (int i = r->loops.count - 1; i >= 0; i--) {
        const tn_statement *loop = &r->loops.items[i];
        r->element.offset =
            tn_index_add(c, r->element.offset, tn_index_mul(c, loop->loop.var->index, size));
        size = tn_index_mul(c, size, loop->loop.end);
    }
    const char *name = tn_format(c, n->level ? "%s.inner%d" : "%s.total", n->stage->name, n->level);
    r->element.buffer = tn_buffer_new(c, name, n->stage->type, TN_STORAGE_REGISTER, size);
}

static registers make_registers(const tn_nest *n) {
    registers r = {0};
    const tn_statement *anything = tn_statement_check(n->c, tn_node_test(n->c, false), TN_OK);
    TN_EACH (loop, n->loops) {
        bool has_lanes = loop->kind == TN_LOOP_VECTOR && !tn_pattern_is_instruction(n->pattern);
        if (loop_at < n->tile || !loop->counter || (loop->reduces && !has_lanes))
            continue;
        TN_PUSH(n->c, r.loops, *tn_nest_loop(n, loop, anything));
        TN_PUSH(n->c, r.reduces, loop->reduces);
    }
    lay_out(n, &r);
    if (tn_index_greatest(n->c, r.element.buffer->size) >
        MOST_TOTAL_BYTES / tn_type_size(n->stage->type))
        tn_fail(n->c, tn_stage_tiled_at(n->b),
                "unrolling and vectorizing '%s' would keep more than %d bytes of totals in "
                "registers, the limit",
                n->stage->name, MOST_TOTAL_BYTES);
    return r;
}

static const tn_statement *over_registers(const tn_nest *n, const registers *r,
                                          const tn_statement *s) {
    for (int i = r->loops.count - 1; i >= 0; i--) {
        tn_statement loop = r->loops.items[i];
        loop.body = s;
        s = tn_statement_new(n->c, loop);
    }
    return s;
}

static const tn_statement *assign(const tn_nest *n, const registers *r, const tn_node *value) {
    return over_registers(
        n, r, tn_statement_store(n->c, r->element.buffer, r->element.offset, value, n->mask));
}

/* The running total goes to the first of the lanes that share it. */
static const tn_statement *start(const tn_nest *n, void *data, const tn_node *total) {
    tn_context *c = n->c;
    const registers *r = data;
    const tn_node *identity = tn_reduction_identity(c, n->stage->reduction, n->stage->type);
    TN_EACH (loop, r->loops)
        if (r->reduces.items[loop_at])
            total = tn_node_select(c, tn_node_holds(c, tn_index_times(c, loop.loop.var->index, -1)),
                                   total, identity);
    return assign(n, r, total);
}

/* Joins what the registers have summed from zero with the running total. */
static const tn_statement *add_subtotal(const tn_nest *n, void *data, const tn_node *total) {
    tn_context *c = n->c;
    const registers *r = data;
    if (total == tn_reduction_identity(c, n->stage->reduction, n->stage->type))
        return tn_statement_nothing();
    return assign(
        n, r, tn_node_binary(c, n->stage->reduction, total, tn_element_load(c, r->element, NULL)));
}

/* Joins the two halves of a reducing vector loop until one lane is left, then stores that. It is
 * halved at a power of two, where no vector is cut. */
static const tn_statement *fold_and_store(const tn_nest *n, registers r) {
    tn_context *c = n->c;
    int at = r.loops.count - 1;
    while (at >= 0 && !r.reduces.items[at])
        at--;
    if (at < 0)
        return tn_statement_pair(
            c, n->b->schedule->subtotal.loop ? tn_nest_resume(n, n->tile, add_subtotal, &r) : NULL,
            tn_nest_suspend(n, n->tile, tn_element_load(c, r.element, NULL)));
    tn_statement whole = r.loops.items[at], half = whole;
    int64_t count = whole.loop.end->constant, kept = tn_larger(tn_power_of_two(count) / 2, 1);
    half.loop.end = tn_index_constant(c, kept);
    half.loop.var = tn_var_new(c, whole.loop.var->name, whole.loop.begin,
                               tn_index_constant(c, kept - 1), whole.loop.var->depth);
    registers folded = {0};
    TN_EACH (loop, r.loops) {
        if (loop_at == at && kept == 1)
            continue;
        TN_PUSH(c, folded.loops, loop_at == at ? half : loop);
        TN_PUSH(c, folded.reduces, r.reduces.items[loop_at]);
    }
    lay_out(n, &folded);
    const tn_index *low = kept == 1 ? whole.loop.begin : half.loop.var->index;
    const tn_index *high = tn_index_plus(c, low, kept);
    const tn_node *is_paired = tn_node_less(c, high, whole.loop.end);
    const tn_node *a =
        tn_node_substitute(c, tn_element_load(c, r.element, NULL), TN_BIND(whole.loop.var, low));
    const tn_node *b = tn_node_load(
        c, r.element.buffer,
        tn_index_substitute(c, r.element.offset, TN_BIND(whole.loop.var, high)), 1, is_paired);
    const tn_node *value =
        tn_node_select(c, is_paired, tn_node_binary(c, n->stage->reduction, a, b), a);
    return tn_statement_allocate(
        c, folded.element.buffer,
        tn_statement_pair(c, assign(n, &folded, value), fold_and_store(n, folded)));
}

static const tn_statement *update_with(const tn_nest *n, tn_element total, tn_summed term) {
    tn_context *c = n->c;
    const tn_node *old = tn_element_load(c, total, NULL), *value = tn_nest_lower(n, term.value);
    value = tn_combine(c, term.is_negated ? TN_OP_SUB : n->stage->reduction, old, value);
    const tn_node *exists = tn_node_test(c, true);
    TN_EACH (tail, n->masked_tails)
        if (tn_tail_reduces(tail) && tail.loop->level <= n->level)
            exists = tn_node_and(c, exists, tn_node_holds(c, tail.slack));
    return tn_statement_store(c, total.buffer, total.offset, tn_node_select(c, exists, value, old),
                              n->mask);
}

static const tn_statement *loops_around(const tn_nest *n, int first, int end,
                                        const tn_statement *s) {
    for (int p = end - 1; p >= first; p--)
        s = tn_nest_loop(n, n->loops.items[p],
                         tn_statement_pair(n->c, tn_nest_prefetches(n, p), s));
    return s;
}

/* Each product of a sum of them has a pass over the registers, which then hold only its operands.
 */
static const tn_statement *update_from_definition(const tn_nest *n, tn_element total) {
    int first = n->loops.count;
    while (first > n->tile && (n->loops.items[first - 1]->kind == TN_LOOP_VECTOR ||
                               !n->loops.items[first - 1]->reduces))
        first--;
    tn_summed_terms terms = tn_stage_products(n->c, n->stage);
    tn_statements updates = {0};
    TN_EACH (term, terms)
        TN_PUSH(n->c, updates, loops_around(n, first, n->loops.count, update_with(n, total, term)));
    return loops_around(n, n->tile, first, tn_statement_block(n->c, updates));
}

/* The instruction where it applies, and its definition, with the reduction unrolled, elsewhere. */
static const tn_statement *update_by_instruction(const tn_nest *n, tn_element total) {
    tn_context *c = n->c;
    const tn_node *applies;
    const tn_node *value = tn_nest_instruction(n, tn_element_load(c, total, NULL), &applies);
    const tn_statement *whole =
        loops_around(n, n->b->vector_start, n->loops.count,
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
    registers r = make_registers(&inner);
    outer.inner_sum = tn_element_load(c, r.element, NULL);
    tn_statements parts = {0};
    TN_PUSH(c, parts, assign(&inner, &r, tn_nest_lower(&inner, inner.stage->initial)));
    TN_PUSH(c, parts, update(&inner, r.element));
    TN_EACH_OF (term, tn_stage_products(c, n->stage))
        TN_PUSH(c, parts, over_registers(&inner, &r, update_with(&outer, total, term)));
    return loops_around(n, n->tile, inner.tile,
                        tn_statement_allocate(c, r.element.buffer, tn_statement_block(c, parts)));
}

static const tn_statement *update(const tn_nest *n, tn_element total) {
    if (n->level < tn_inner_levels(n->b->stage))
        return update_with_inner_sum(n, total);
    return tn_pattern_is_instruction(n->pattern)
               ? loops_around(n, n->tile, n->b->vector_start, update_by_instruction(n, total))
               : update_from_definition(n, total);
}

/* Whether an elementwise tile is better computed whole, and then woven together to be stored. */
static bool crosses_registers(const tn_nest *n) {
    enum { MOST_WOVEN_BYTES = 4 << 10 };
    int64_t bytes = tn_type_size(n->stage->type);
    for (int p = n->tile; p < n->loops.count; p++)
        bytes = tn_saturating_mul(bytes, n->ends[p]->constant);
    return !n->pattern && !n->stage->for_axes.count && bytes <= MOST_WOVEN_BYTES &&
           tn_nest_crossing_loops(n, tn_nest_own_element(n, n->b->result).offset).count;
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
    if (!crosses_registers(n))
        return tn_statement_pair(c, prefetches, tn_nest_suspend(n, n->tile, value));
    registers r = make_registers(n);
    const tn_statement *store = tn_nest_suspend(n, n->tile, tn_element_load(c, r.element, NULL));
    return tn_statement_pair(
        c, prefetches,
        tn_statement_allocate(c, r.element.buffer,
                              tn_statement_pair(c, assign(n, &r, value), store)));
}

const tn_statement *tn_nest_tile(const tn_nest *n) {
    tn_context *c = n->c;
    const tn_stage *stage = n->stage;
    if (!stage->reduction)
        return plain_tile(n);
    registers r = make_registers(n);
    const tn_node *identity = tn_reduction_identity(c, stage->reduction, stage->type);
    const tn_statement *parts[] = {
        n->b->schedule->subtotal.loop ? assign(n, &r, identity)
                                      : tn_nest_resume(n, n->tile, start, &r),
        tn_statement_if(c, n->has_terms, update(n, r.element), NULL), fold_and_store(n, r)};
    return tn_statement_allocate(c, r.element.buffer,
                                 tn_statement_block(c, (tn_statements){parts, TN_COUNT(parts), 0}));
}
