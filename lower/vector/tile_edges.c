#include "lower/vector/tile_edges.h"

enum { MOST_REMAINDERS = 2, MOST_BODIES = 4 };

/* Adds the values below a whole tile that the room can take, as far as its factors tell. */
static void add_remainders(tn_context *c, tn_edge *e, const tn_index *room) {
    int64_t period = 0;
    for (int i = 0; i < room->count; i++)
        period = tn_gcd(period, room->summands[i].factor);
    int64_t least = tn_larger(tn_index_least(c, room), 1);
    int64_t greatest = tn_smaller(tn_index_greatest(c, room), e->whole - 1);
    int64_t value = period ? least + tn_floor_mod(room->constant - least, period) : least;
    for (; value <= greatest && e->is_exact; value += tn_larger(period, 1)) {
        bool is_known = false;
        TN_EACH (remainder, e->remainders)
            is_known |= remainder == value;
        if (!is_known)
            TN_PUSH(c, e->remainders, value);
        e->is_exact = e->remainders.count <= MOST_REMAINDERS;
    }
}

static tn_edge *edge_along(tn_tile_edges *t, const tn_index *part, const tn_index *room,
                           bool has_lanes) {
    TN_EACH (e, t->edges)
        if (e->part == part)
            return e;
    tn_edge *e = TN_MAKE(t->c, tn_edge, part, room, tn_index_greatest(t->c, part) + 1,
                         .is_exact = true, .has_lanes = has_lanes);
    TN_PUSH(t->c, t->edges, e);
    if (has_lanes) {
        t->edges.items[t->edges.count - 1] = t->edges.items[0];
        t->edges.items[0] = e;
    }
    return e;
}

static void add_test(tn_tile_edges *t, const tn_node *test) {
    tn_context *c = t->c;
    const tn_index *part = tn_index_constant(c, 0);
    bool has_lanes = false, may_be_single = false;
    TN_EACH (loop, t->loops) {
        int64_t slope;
        if (!tn_test_slope(c, test, loop->loop.var, &slope) || slope > 0)
            return;
        part = tn_index_add_scaled(c, part, -slope, loop->loop.var->index);
        has_lanes |= slope && loop->loop.kind == TN_LOOP_VECTOR;
        may_be_single |= slope && loop->loop.may_be_single;
    }
    const tn_index *room = tn_index_plus(c, tn_index_add(c, test->index, part), 1);
    if (!part->count || !room->count)
        return;
    tn_edge *e = edge_along(t, part, room, has_lanes);
    e->room = tn_index_min(c, e->room, room);
    e->may_be_single = may_be_single;
    TN_PUSH(c, e->tests, test);
    add_remainders(c, e, room);
}

tn_tile_edges tn_find_edges(tn_context *c, const tn_statement *s) {
    tn_tile_edges t = {.c = c, .steps = 1};
    TN_EACH_OF (inner, tn_statements_in(c, s)) {
        if (tn_is_tiled_loop(inner) && !tn_loop_over(t.loops, inner->loop.var))
            TN_PUSH(c, t.loops, inner);
        t.nests_lanes |= inner->kind == TN_FOR && inner->loop.kind == TN_LOOP_VECTOR &&
                         inner->body->kind == TN_FOR;
        t.is_opaque |= inner->kind == TN_CALL || inner->kind == TN_LET;
        t.is_deep |= inner->kind == TN_FOR && inner->loop.end->count;
        if (inner->kind == TN_FOR && !tn_is_tiled_loop(inner))
            t.steps = tn_saturating_mul(t.steps, inner->loop.end->constant);
        if (inner->kind == TN_STORE && inner->store.value->op == TN_OP_LOAD)
            t.carries |= inner->store.value->buffer->is_carried;
        /* The stores of one tile all have the same mask. */
        if (inner->kind == TN_STORE && !t.tests.count)
            tn_node_conjuncts(c, inner->store.mask, &t.tests);
    }
    TN_EACH (test, t.tests)
        add_test(&t, test);
    int bodies = 1;
    TN_EACH (e, t.edges) {
        bool can_be_whole = tn_index_greatest(c, e->room) >= e->whole;
        e->is_exact &= bodies * (can_be_whole + e->remainders.count) <= MOST_BODIES;
        bodies *= e->is_exact ? (int)tn_larger(can_be_whole + e->remainders.count, 1) : 2;
    }
    return t;
}

const tn_statement *tn_with_room(tn_context *c, const tn_statement *s, const tn_edge *e,
                                 int64_t room) {
    return tn_statement_replace(c, s, e->tests,
                                tn_node_less(c, e->part, tn_index_constant(c, room)));
}
