/* A tile of several unrolled rows, in a run-time number of them. Whole blocks of rows get a nest
 * with no test on a row, in which every tile can share loads between its rows. The rows that remain
 * go one at a time. */
#include "lower/vector/tile_edges.h"

/* A longer reduction needs all its rows, to hide the wait for each total and to reuse its loads. */
enum { MOST_STEPS = 16 };

/* Rebinds the counter of the blocks, the innermost one in the test, with the upper bound that the
 * test gives it. Where 8 * o + 8 <= H, min(8 * o + 3, H - 1) then loses its clamp. */
static const tn_statement *within_whole_blocks(tn_context *c, const tn_statement *nest,
                                               const tn_index *slack) {
    const tn_var *block = NULL;
    TN_EACH_OF (var, tn_node_vars(c, tn_node_index(c, slack)))
        block = var->depth > (block ? block->depth : 0) ? var : block;
    const tn_index *end = block && !slack->uses.buffers ? tn_tail_end(c, slack, block) : NULL;
    if (!end)
        return nest;
    const tn_index *last = tn_index_plus(c, end, -1);
    const tn_var *whole =
        tn_var_new(c, block->name, block->lower,
                   block->upper ? tn_index_min(c, block->upper, last) : last, block->depth);
    return tn_statement_let(c, whole, tn_node_index(c, block->index),
                            tn_statement_substitute(c, nest, TN_BIND(block, whole->index)));
}

static const tn_statement *row_by_row(tn_context *c, const tn_statement *nest, const tn_var *row,
                                      const tn_edge *e) {
    const tn_index *zero = tn_index_constant(c, 0);
    int depth = e->room->uses.depth + 1;
    const tn_var *counter = tn_var_new(c, row->name, zero, tn_index_plus(c, e->room, -1), depth);
    const tn_var *only = tn_var_new(c, tn_format(c, "%s.only", row->name), zero, zero, row->depth);
    return tn_statement_for(c, counter, zero, e->room,
                            tn_move_lanes(c, nest, row, counter->index, only));
}

/* Null unless the edge is one of independent rows, and the same in all the nest's loops. */
static const tn_var *find_row(const tn_tile_edges *t, const tn_edge *e, tn_statements around) {
    const tn_atom *row = tn_index_as_atom(e->part);
    if (!row || e->has_lanes || e->is_exact ||
        !tn_loop_over(t->loops, row->var)->loop.is_independent)
        return NULL;
    TN_EACH (loop, around)
        if (tn_index_uses(t->c, e->room, loop->loop.var))
            return NULL;
    /* Another test on the row, as a triangle has, may leave one row empty. No tile may be that. */
    int tests = 0;
    TN_EACH (test, t->tests)
        tests += tn_node_uses(t->c, test, row->var);
    return tests == e->tests.count ? row->var : NULL;
}

static const tn_statement *separate(void *data, const tn_statement *s) {
    tn_context *c = data;
    tn_statements around = {0};
    const tn_statement *tile = s;
    for (; tile->kind == TN_FOR && tile->loop.kind == TN_LOOP_SERIAL; tile = tile->body)
        TN_PUSH(c, around, tile);
    if (!tn_is_tile(tile))
        return tn_statement_map(c, s, separate, c);
    tn_tile_edges t = tn_find_edges(c, tile);
    if (t.is_deep || t.carries || t.is_opaque || t.steps > MOST_STEPS)
        return s;
    TN_EACH (e, t.edges) {
        const tn_var *row = find_row(&t, e, around);
        if (!row)
            continue;
        const tn_statement *nest = tn_with_room(c, s, e, e->whole);
        const tn_index *slack = tn_index_plus(c, e->room, -e->whole);
        return tn_statement_if(c, tn_node_holds(c, slack), within_whole_blocks(c, nest, slack),
                               row_by_row(c, nest, row, e));
    }
    return around.count ? tn_statement_map(c, s, separate, c) : s;
}

const tn_statement *tn_separate_remainders(tn_context *c, const tn_statement *s) {
    return separate(c, s);
}
