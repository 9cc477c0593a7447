/* Tails. A tile is whole, or has one of the few remainders that fixed sizes leave, or else repeats
 * its last row and takes its columns one vector at a time. */
#include "lower/vector/tile_edges.h"

enum { FEW_OPERATIONS = 10 }; /* for each column, as tn_unrolled_size counts them */

static const tn_node *clamp_load(tn_rewriter *r, const tn_node *node) {
    const tn_binding *row = r->data;
    if (node->op != TN_OP_LOAD || !tn_node_uses(r->c, node->operands[0], row->var))
        return NULL;
    return tn_node_substitute(r->c, node, TN_BIND(row->var, row->value));
}

/* A test or a loop's end that depends on the row may be what keeps the loads under it in bounds. It
 * says nothing of another row, so those loads keep their masks. */
static const tn_statement *clamp_loads(void *data, const tn_statement *s) {
    tn_rewriter *r = data;
    const tn_binding *row = r->data;
    if (!s->body && s->kind != TN_BLOCK)
        return tn_rewrite_statement(r, s);
    TN_EACH_OF (node, tn_statement_nodes(r->c, s))
        if (tn_node_uses(r->c, node, row->var))
            return s;
    return tn_statement_map(r->c, s, clamp_loads, r);
}

/* Surplus rows read the last row again, which spares the loads their masks. */
static const tn_statement *clamp_rows(tn_context *c, const tn_statement *s, const tn_edge *e) {
    const tn_atom *row = tn_index_as_atom(e->part);
    if (!row || e->has_lanes)
        return s;
    tn_binding clamped = {row->var, tn_index_min(c, e->part, tn_index_plus(c, e->room, -1))};
    return clamp_loads(&(tn_rewriter){.c = c, .node = clamp_load, .data = &clamped}, s);
}

/* Says that the element at `start` exists, which spares each access a test for an empty mask. */
static const tn_statement *starting_at(tn_context *c, const tn_statement *s, const tn_edge *e,
                                       const tn_index *start) {
    const tn_index *room =
        tn_index_max(c, tn_index_sub(c, e->room, start), tn_index_constant(c, 1));
    return tn_statement_replace(c, s, e->tests,
                                tn_node_less(c, tn_index_sub(c, e->part, start), room));
}

static bool is_light(tn_context *c, const tn_statement *s, const tn_edge *e) {
    return tn_unrolled_size(c, s) <= FEW_OPERATIONS * e->whole;
}

/* A tile in pieces along the outermost loop of an edge. A piece is one vector of a vector loop, or
 * one iteration of an unrolled one. */
typedef struct pieces {
    const tn_var *var;
    int64_t iterations; /* of that loop, in each piece */
    int64_t count;
    int64_t room; /* of the edge, that each piece takes */
} pieces;

/* Their count is 1 if the tile is to stay whole. */
static pieces find_pieces(const tn_tile_edges *t, const tn_statement *s, const tn_edge *e) {
    tn_summand widest = e->part->summands[0];
    for (int i = 1; i < e->part->count; i++)
        widest = e->part->summands[i].factor > widest.factor ? e->part->summands[i] : widest;
    const tn_statement *loop = tn_loop_over(t->loops, widest.atom->var);
    bool is_vector = loop->loop.kind == TN_LOOP_VECTOR;
    int64_t count = loop->loop.end->constant, piece = is_vector ? loop->loop.lanes : 1;
    /* A single total would spend each step of a light reduction in waiting for the one before. */
    bool would_wait = t->loops.count == 1 && (t->is_deep || t->steps > 1) && is_light(t->c, s, e);
    if ((is_vector && (t->nests_lanes || loop->loop.is_rigid)) || would_wait || count <= piece ||
        count % piece || e->whole > widest.factor * count)
        return (pieces){.count = 1};
    return (pieces){widest.atom->var, piece, count / piece, widest.factor * piece};
}

static const tn_statement *piece_at(tn_context *c, const tn_statement *s, pieces p,
                                    const tn_index *turn) {
    const tn_var *narrow = tn_var_new(c, p.var->name, tn_index_constant(c, 0),
                                      tn_index_constant(c, p.iterations - 1), p.var->depth);
    return tn_move_lanes(c, s, p.var, tn_index_add_scaled(c, narrow->index, p.iterations, turn),
                         narrow);
}

static const tn_statement *masked_piece_at(tn_context *c, const tn_statement *s, const tn_edge *e,
                                           pieces p, const tn_index *turn) {
    return piece_at(c, starting_at(c, s, e, tn_index_times(c, turn, p.room)), p, turn);
}

static const tn_statement *narrow_columns(const tn_tile_edges *t, const tn_statement *s,
                                          const tn_edge *e) {
    tn_context *c = t->c;
    const tn_index *zero = tn_index_constant(c, 0);
    pieces p = find_pieces(t, s, e);
    if (p.count == 1)
        return starting_at(c, s, e, zero);
    const tn_index *last = tn_index_constant(c, p.count - 1);
    const tn_var *turn =
        tn_var_new(c, tn_format(c, "%s.piece", p.var->name), zero, last, p.var->depth);
    const tn_index *final =
        tn_index_min(c, tn_index_floor_div(c, tn_index_plus(c, e->room, -1), p.room), last);
    if (t->is_deep || t->steps > 1 || !is_light(c, s, e))
        return tn_statement_for(c, turn, zero, tn_index_plus(c, final, 1),
                                masked_piece_at(c, s, e, p, turn->index));
    /* Working out a mask would cost as much as such a piece. So only the final one has a mask,
     * which the loops outside can then hoist. */
    return tn_statement_pair(
        c,
        tn_statement_for(c, turn, zero, final,
                         piece_at(c, tn_with_room(c, s, e, e->whole), p, turn->index)),
        masked_piece_at(c, s, e, p, final));
}

static const tn_statement *masked_version(const tn_tile_edges *t, const tn_statement *s,
                                          int first) {
    for (int i = first; i < t->edges.count; i++)
        s = clamp_rows(t->c, s, t->edges.items[i]);
    const tn_edge *e = t->edges.items[first];
    return e->has_lanes && !t->carries ? narrow_columns(t, s, e) : s;
}

/* Chooses among the versions of the tile for each edge from `first` on: whole, exact for each
 * remainder, or masked. */
static const tn_statement *versions(const tn_tile_edges *t, const tn_statement *s, int first) {
    tn_context *c = t->c;
    if (first == t->edges.count)
        return s;
    const tn_edge *e = t->edges.items[first];
    const tn_statement *rest = e->is_exact ? NULL : masked_version(t, s, first);
    bool serves_whole = rest && t->is_deep && !e->has_lanes && tn_index_as_atom(e->part);
    if (rest && e->may_be_single)
        rest = tn_statement_if(c, tn_node_equal(c, e->room, tn_index_constant(c, 1)),
                               versions(t, tn_with_room(c, s, e, 1), first + 1), rest);
    if (serves_whole)
        return rest;
    for (int i = 0; e->is_exact && i < e->remainders.count; i++) {
        const tn_index *room = tn_index_constant(c, e->remainders.items[i]);
        const tn_statement *exact = versions(t, tn_with_room(c, s, e, room->constant), first + 1);
        rest = rest ? tn_statement_if(c, tn_node_equal(c, e->room, room), exact, rest) : exact;
    }
    const tn_node *is_whole = tn_node_test(c, true);
    TN_EACH (test, e->tests)
        is_whole =
            tn_node_and(c, is_whole,
                        tn_node_holds(c, tn_index_plus(c, tn_index_add(c, test->index, e->part),
                                                       1 - e->whole)));
    if (tn_node_is_false(is_whole))
        return rest ? rest : tn_statement_nothing();
    const tn_statement *whole = versions(t, tn_with_room(c, s, e, e->whole), first + 1);
    return rest ? tn_statement_if(c, is_whole, whole, rest) : whole;
}

static const tn_statement *separate(void *data, const tn_statement *s) {
    if (s->kind == TN_IF && s->branch.is_interior)
        return s;
    if (!tn_is_tile(s))
        return s->is_rare ? s : tn_statement_map(data, s, separate, data);
    tn_tile_edges t = tn_find_edges(data, s);
    return s->is_rare && t.edges.count ? masked_version(&t, s, 0) : versions(&t, s, 0);
}

const tn_statement *tn_separate_edges(tn_context *c, const tn_statement *s) {
    return separate(c, s);
}
