/* Moves one loop of a tile to other elements of memory, while its registers stay numbered from 0.
 * The pieces of a tile can so take turns in the same registers:
 *
 *   vector n in 32: total[n] += X[n]   ->   vector m in 8: total[m] += X[8 * piece + m] */
#include "lower/vector/passes.h"

typedef struct lane_move {
    tn_rewriter memory;
    tn_binding in_memory, in_registers;
    const tn_var *other;
} lane_move;

static const tn_node *move_register_load(tn_rewriter *r, const tn_node *node) {
    lane_move *m = r->data;
    if (node->op != TN_OP_LOAD || !tn_is_register(node->buffer))
        return NULL;
    return tn_node_substitute(r->c, node, (tn_bindings){&m->in_registers, 1, 1});
}

static const tn_statement *move_statement(void *data, const tn_statement *s) {
    lane_move *m = data;
    tn_context *c = m->memory.c;
    tn_statement copy = *s;
    if (s->kind == TN_STORE || s->kind == TN_PREFETCH) {
        copy = *tn_rewrite_statement(&m->memory, s);
        if (copy.kind == TN_STORE && tn_is_register(s->store.buffer))
            copy.store.offset =
                tn_index_substitute(c, s->store.offset, (tn_bindings){&m->in_registers, 1, 1});
        return tn_statement_new(c, copy);
    }
    if (s->kind == TN_IF)
        copy.branch.test = tn_rewrite_node(&m->memory, s->branch.test);
    if (s->kind == TN_FOR) {
        copy.loop.begin = tn_rewrite_index(&m->memory, s->loop.begin);
        copy.loop.end = tn_rewrite_index(&m->memory, s->loop.end);
    }
    if (s->kind == TN_FOR && s->loop.var == m->in_memory.var) {
        copy.loop.var = m->other;
        copy.loop.end = tn_index_plus(c, m->other->upper, 1);
    }
    return tn_statement_map(c, &copy, move_statement, m);
}

const tn_statement *tn_move_lanes(tn_context *c, const tn_statement *tile, const tn_var *lane,
                                  const tn_index *position, const tn_var *other) {
    lane_move m = {{c, {&m.in_memory, 1, 1}, .node = move_register_load, .data = &m},
                   {lane, position},
                   {lane, other->index},
                   other};
    return move_statement(&m, tile);
}
