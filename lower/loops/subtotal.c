/* The subtotal step keeps rounding errors small however long a sum is. Each visit to the tile sums
 * from zero, and adds that subtotal to the running total. After 1,024 visits the running total is
 * carried into a level of its own and starts again, as the digits of a counter do: level 0 takes
 * 1,024 running totals, level 1 takes 1,024 of level 0's, and so on. Before the last visit all the
 * levels come back into the running total, so the tile and its epilogue know nothing of them. */
#include "lower/loops/nest.h"

/* The top level takes its 1,024th term only after 2^40 visits. */
enum { RADIX = 1024, MOST_LEVELS = 3, SMALL_BYTES = 4 << 10 };

/* The number of the present visit to the tile, counted for each element, and how many there are. */
static const tn_index *visit_number(const tn_nest *n, const tn_index **count) {
    tn_context *c = n->c;
    const tn_index *number = tn_index_constant(c, 0);
    *count = tn_index_constant(c, 1);
    bool has_bound = true;
    for (int p = n->totals.innermost_pass; p >= n->totals.outermost_pass; p--) {
        const tn_bounded_loop *loop = n->loops.items[p];
        if (!loop->reduces || !loop->counter)
            continue;
        number = tn_index_add(c, number, tn_index_mul(c, loop->counter->index, *count));
        /* A loop with no bound counts for an odd number, so that carries fall in all rows alike. */
        bool is_endless = tn_loop_is_endless(loop->loop);
        has_bound &= !is_endless;
        *count = tn_index_mul(c, *count,
                              is_endless ? tn_index_constant(c, RADIX + 1)
                                         : tn_index_plus(c, loop->counter->upper, 1));
    }
    *count = has_bound ? *count : tn_index_constant(c, TN_MAX_SIZE);
    return number;
}

void tn_nest_place_subtotals(tn_nest *n) {
    tn_context *c = n->c;
    tn_site site = n->b->schedule->subtotal;
    if (tn_bounded_loop_of(n->b, site.loop)->position >= n->b->vector_start)
        TN_REFUSE(c, site.step, "loop '%s' is vectorized or tensorized, or lies in such a loop",
                  site.loop->name);
    if (tn_pattern_is_extern(n->pattern))
        n->totals.subtotal = tn_nest_local_buffer(n, tn_format(c, "%s.subtotal", n->stage->name),
                                                  n->b->vector_start - 1);
    if (n->totals.outermost_pass < 0)
        return;
    const tn_index *visits, *zero = tn_index_constant(c, 0), *one = tn_index_constant(c, 1);
    visit_number(n, &visits);
    const tn_index *full = tn_index_max(c, tn_index_plus(c, visits, -1), zero);
    n->totals.levels = zero;
    for (int level = 0; level < MOST_LEVELS; level++) {
        full = tn_index_floor_div(c, full, RADIX);
        n->totals.levels = tn_index_add(c, n->totals.levels, tn_index_min(c, full, one));
    }
    if (n->totals.levels == zero)
        return;

    const char *name = tn_format(c, "%s.carried", n->stage->name);
    tn_element level = tn_nest_local_buffer(n, name, n->totals.outermost_pass);
    n->totals.level_size = level.buffer->size;
    /* A constant size puts a small buffer on the stack. */
    bool is_small = tn_index_greatest(c, n->totals.level_size) <=
                    SMALL_BYTES / MOST_LEVELS / tn_type_size(n->stage->type);
    const tn_index *room =
        is_small ? tn_index_constant(c, tn_index_greatest(c, n->totals.levels)) : n->totals.levels;
    n->totals.carried =
        (tn_element){tn_scratch_new(c, n->stage, name, tn_index_mul(c, room, n->totals.level_size)),
                     level.offset};
}

static const tn_var *new_counter(const tn_nest *n, const char *name, int position) {
    return tn_var_new(n->c, name, tn_index_constant(n->c, 0), NULL, n->b->depth + position + 1);
}

const tn_statement *tn_nest_allocate_carries(const tn_nest *n, const tn_statement *passes) {
    tn_context *c = n->c;
    const tn_totals *totals = &n->totals;
    const tn_var *at = new_counter(n, "carry", totals->outermost_pass);
    const tn_statement *clear = tn_statement_for(
        c, at, at->lower, tn_index_mul(c, totals->levels, totals->level_size),
        tn_statement_store(c, totals->carried.buffer, at->index, tn_nest_identity(n), NULL));
    return tn_statement_allocate(c, totals->carried.buffer, tn_statement_pair(c, clear, passes));
}

/* Adds `from` into `to`, and leaves it empty. */
static const tn_statement *pour(const tn_nest *n, tn_element from, tn_element to) {
    tn_context *c = n->c;
    const tn_node *sum = tn_node_binary(c, n->stage->reduction, tn_element_load(c, to, NULL),
                                        tn_element_load(c, from, NULL));
    return tn_statement_pair(
        c, tn_statement_store(c, to.buffer, to.offset, sum, NULL),
        tn_statement_store(c, from.buffer, from.offset, tn_nest_identity(n), NULL));
}

static tn_element level_element(const tn_nest *n, const tn_index *level) {
    return (tn_element){n->totals.carried.buffer,
                        tn_index_add(n->c, n->totals.carried.offset,
                                     tn_index_mul(n->c, level, n->totals.level_size))};
}

static const tn_node *is_last_visit(const tn_nest *n) {
    return tn_nest_is_at(n, 0, n->tile, true);
}

/* For one element: pours the `full` lowest levels into its running total, which `running` loads,
 * and that into the next level. */
static const tn_statement *carry_element(const tn_nest *n, void *full, const tn_node *running) {
    tn_context *c = n->c;
    if (running->op != TN_OP_LOAD ||
        (running->buffer != n->totals.partial.buffer && running->buffer != n->totals.cache.buffer))
        return tn_statement_nothing();
    tn_element total = {running->buffer, running->index};
    const tn_var *level = new_counter(n, "level", n->loops.count);
    const tn_statement *lower = tn_statement_for(c, level, level->lower, full,
                                                 pour(n, level_element(n, level->index), total));
    return tn_statement_pair(c, lower,
                             tn_statement_if(c, tn_node_not(c, is_last_visit(n)),
                                             pour(n, total, level_element(n, full)), NULL));
}

static const tn_node *is_multiple(tn_context *c, const tn_index *index, int64_t factor) {
    return tn_node_holds(
        c, tn_index_times(c, tn_index_mod(c, index, tn_index_constant(c, factor)), -1));
}

const tn_statement *tn_nest_carry(const tn_nest *n) {
    tn_context *c = n->c;
    int position = n->totals.innermost_pass;
    const tn_index *visits, *visit = visit_number(n, &visits);
    const tn_node *levels = tn_node_integer(c, TN_I64, 0);
    int64_t period = RADIX;
    for (int level = 1; level < MOST_LEVELS; level++) {
        period *= RADIX;
        levels = tn_node_select(c, is_multiple(c, visit, period), tn_node_integer(c, TN_I64, level),
                                levels);
    }
    levels = tn_node_select(c, is_last_visit(n), tn_node_index(c, n->totals.levels), levels);
    const tn_var *full = new_counter(n, "full", position);

    /* It happens so rarely that scalar loops will do. */
    const tn_statement *s = tn_statement_if(
        c, n->mask, tn_nest_resume(n, n->tile, carry_element, (void *)full->index), NULL);
    for (int p = n->loops.count - 1; p > position; p--) {
        const tn_bounded_loop *loop = n->loops.items[p];
        if (!loop->reduces && loop->counter)
            s = tn_statement_for(c, loop->counter, n->begins[p], n->ends[p],
                                 tn_statement_if(c, n->tests[p], s, NULL));
    }
    const tn_node *is_due = tn_node_or(c, is_multiple(c, visit, RADIX), is_last_visit(n));
    s = tn_statement_if(c, is_due, tn_statement_let(c, full, levels, s), NULL);
    return tn_statement_if(c, tn_node_holds(c, tn_index_plus(c, visit, -RADIX)), s, NULL);
}

/* Whether a second copy of the tile is little code. */
static bool is_small_tile(const tn_nest *n) {
    enum { MOST_VECTORS = 8 };
    int64_t points = 1;
    TN_EACH (loop, n->loops)
        if (tn_loop_is_tiled(loop))
            points = tn_saturating_mul(points, tn_index_greatest(n->c, loop->span));
    return points <= (int64_t)MOST_VECTORS * n->lanes && !n->pattern &&
           !n->b->schedule->tensorized.step && !n->b->inner_stages.count && !n->recurrence.depth;
}

const tn_statement *tn_nest_single_block(const tn_nest *n, const tn_statement *visit,
                                         const tn_statement *passes) {
    tn_context *c = n->c;
    int position = n->totals.outermost_pass;
    const tn_bounded_loop *loop = n->loops.items[position];
    bool has_unknown_length = n->ends[position]->count && tn_index_is(n->begins[position], 0);
    bool is_only_pass = position + 1 == n->tile && loop->kind == TN_LOOP_SERIAL;
    if (!has_unknown_length || !is_only_pass || !is_small_tile(n))
        return passes;
    const tn_index *more = tn_index_plus(c, n->ends[position], -1);
    const tn_node *is_single =
        tn_node_and(c, tn_node_holds(c, more), tn_node_holds(c, tn_index_times(c, more, -1)));
    visit = tn_statement_if(c, n->tests[position], visit, NULL);
    visit = tn_statement_substitute(c, visit, TN_BIND(loop->counter, tn_index_constant(c, 0)));
    return tn_statement_if(c, is_single, visit, passes);
}
