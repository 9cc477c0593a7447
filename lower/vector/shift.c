/* A tile with tails in two directions, as a transposition's is, would need a mask for each of its
 * rows, and a stencil's for each of its reads. If storing an element twice does no harm, the last
 * tiles are instead shifted back to end where their axes do. Masks are then left to tensors that
 * are smaller than one tile. */
#include "lower/vector/passes.h"

typedef struct nest {
    tn_context *c;
    tn_statements loops; /* with nothing but each other in them, and at last the store */
    const tn_statement *store;
    tn_nodes tails;
    int loads; /* that need a mask */
} nest;

/* Whether one more of `outer` does the same as `count` more of `lane`. In a pack it does not. */
static bool is_one_axis(const nest *n, const tn_var *outer, const tn_var *lane, int64_t count) {
    tn_context *c = n->c;
    tn_binding moved[] = {{outer, tn_index_plus(c, outer->index, 1)},
                          {lane, tn_index_plus(c, lane->index, -count)}};
    tn_bindings both = {moved, 2, 2};
    return tn_index_substitute(c, n->store->store.offset, both) == n->store->store.offset &&
           tn_node_substitute(c, n->store->store.value, both) == n->store->store.value;
}

/* For a tail `start + lane < extent`, in which the nest's loops make up the start, gives the loop
 * of the lane and the extent. Else gives null. */
static const tn_statement *read_tail(const nest *n, const tn_node *tail, const tn_index **extent) {
    const tn_statement *lanes = NULL;
    const tn_index *slack = tail->op == TN_OP_HOLDS ? tail->index : NULL;
    for (int i = 0; slack && i < slack->count; i++) {
        const tn_statement *loop = tn_loop_over(n->loops, slack->summands[i].atom->var);
        if (loop && tn_is_tiled_loop(loop) && slack->summands[i].factor == -1)
            lanes = loop;
    }
    if (!lanes || lanes->loop.kind != TN_LOOP_VECTOR)
        return NULL;
    *extent = tn_index_add(n->c, tn_index_plus(n->c, slack, 1), lanes->loop.var->index);
    for (int i = 0; i < slack->count; i++) {
        tn_summand x = slack->summands[i];
        const tn_statement *loop = tn_loop_over(n->loops, x.atom->var);
        if (!loop || loop == lanes)
            continue;
        if (tn_is_tiled_loop(loop) || x.factor > 0 ||
            !is_one_axis(n, loop->loop.var, lanes->loop.var, -x.factor))
            return NULL;
        *extent = tn_index_add_scaled(n->c, *extent, -x.factor, loop->loop.var->index);
    }
    return (*extent)->count && !tn_uses_vary((*extent)->uses) ? lanes : NULL;
}

/* The tile with these of its tails shifted away, in the calls whose sizes allow that; else
 * `otherwise`. Null if one of them cannot be shifted. */
static const tn_statement *shift_tails(const nest *n, const tn_statement *tile, tn_nodes tails,
                                       bool is_rare, const tn_statement *otherwise) {
    tn_context *c = n->c;
    const tn_node *fits = tn_node_test(c, true);
    tn_bindings shifts = {0};
    TN_EACH (tail, tails) {
        const tn_index *extent;
        const tn_statement *lanes = read_tail(n, tail, &extent);
        if (!lanes)
            return NULL;
        const tn_var *lane = lanes->loop.var;
        TN_EACH (earlier, shifts)
            if (earlier.var == lane)
                return NULL;
        const tn_index *last = tn_index_plus(c, lanes->loop.end, -1);
        const tn_index *shift = tn_index_min(
            c, tn_index_substitute(c, tail->index, TN_BIND(lane, last)), tn_index_constant(c, 0));
        TN_PUSH(c, shifts, (tn_binding){lane, tn_index_add(c, lane->index, shift)});
        fits = tn_node_and(c, fits, tn_node_less(c, last, extent));
    }
    const tn_statement *whole = tn_statement_replace(c, tile, tails, tn_node_test(c, true));
    whole = tn_statement_substitute(c, whole, shifts);
    return tn_statement_if(c, fits, is_rare ? tn_statement_rare(c, whole) : whole, otherwise);
}

/* Where the source's rows are too short, the last tail alone still spares each load a test. */
static const tn_statement *shift_tile(const nest *n, const tn_statement *tile) {
    enum { MANY_LOADS = 3 };
    const tn_statement *masked = tn_statement_rare(n->c, tile), *shifted = NULL;
    tn_nodes last = {n->tails.items + n->tails.count - 1, 1, 1};
    const tn_statement *partly =
        n->tails.count > 1 ? shift_tails(n, tile, last, true, masked) : NULL;
    if (partly)
        shifted = shift_tails(n, tile, n->tails, false, partly);
    if (!shifted && n->loads >= MANY_LOADS)
        shifted = shift_tails(n, tile, last, false, masked);
    return shifted ? shifted : tile;
}

static const tn_statement *find_tile(void *data, const tn_statement *s) {
    nest *n = data;
    return tn_tile_store(s) ? shift_tile(n, s) : tn_statement_map(n->c, s, find_tile, n);
}

static const tn_statement *shift(void *data, const tn_statement *s) {
    nest n = {data, .store = s};
    for (; n.store->kind == TN_OUTLINE ||
           (n.store->kind == TN_FOR && tn_index_is(n.store->loop.begin, 0));
         n.store = n.store->body)
        if (n.store->kind == TN_FOR)
            TN_PUSH(n.c, n.loops, n.store);
    if (n.store->kind != TN_STORE)
        return tn_statement_map(n.c, s, shift, n.c);
    const tn_buffer *buffer = n.store->store.buffer;
    bool can_repeat = !n.store->store.streaming && !tn_is_register(buffer);
    TN_EACH_OF (part, tn_node_parts(n.c, n.store->store.value)) {
        can_repeat &=
            part->op != TN_OP_LOAD || (part->buffer != buffer && !tn_is_register(part->buffer));
        n.loads += part->op == TN_OP_LOAD && !tn_node_is_true(part->operands[0]) &&
                   !part->index->uses.buffers;
    }
    tn_node_conjuncts(n.c, n.store->store.mask, &n.tails);
    return can_repeat && !n.store->store.offset->uses.buffers && n.tails.count ? find_tile(&n, s)
                                                                               : s;
}

const tn_statement *tn_shift_last_tiles(tn_context *c, const tn_statement *s) {
    return shift(c, s);
}
