/* Vectorizing a `for` that holds several stages. Its iterations are independent, so the loop can
 * sink to each store, once every lane has its own copy of the temporaries:
 *
 *   for n in 8:                    buffer T: f32[8]
 *     buffer T: f32[1]             vector n in 8: T[n] = X[n]
 *     T[0] = X[n]            ->    for k in K:
 *     for k in K:                    vector n in 8: T[n] = T[n] * T[n]
 *       T[0] = T[0] * T[0]
 *
 * What the lanes cannot do together, such as a loop whose length differs, they do in turn. */
#include "lower/loops/nest.h"

enum { MOST_REGISTER_BYTES = 32 << 10 };

typedef struct spreading {
    tn_context *c;
    const tn_var *lane;
    const tn_index *count;
    int vector_bytes;
} spreading;

/* A temporary with a copy for each lane. */
typedef struct copies {
    tn_rewriter rewriter;
    const tn_buffer *single, *all;
    const tn_index *start;
    int64_t stride;
} copies;

static const tn_index *offset_in_copy(const copies *k, const tn_index *offset) {
    return tn_index_add_scaled(k->rewriter.c, k->start, k->stride, offset);
}

static const tn_node *load_copy(tn_rewriter *r, const tn_node *node) {
    const copies *k = r->data;
    if (node->op != TN_OP_LOAD || node->buffer != k->single)
        return NULL;
    return tn_node_load(r->c, k->all, offset_in_copy(k, tn_rewrite_index(r, node->index)), 1,
                        tn_rewrite_node(r, node->operands[0]));
}

static const tn_statement *store_to_copy(void *data, const tn_statement *s) {
    const copies *k = data;
    tn_statement changed = *s;
    if ((s->kind == TN_STORE || s->kind == TN_PREFETCH) && s->store.buffer == k->single) {
        changed.store.buffer = k->all;
        changed.store.offset = offset_in_copy(k, s->store.offset);
    }
    return tn_statement_map(k->rewriter.c, &changed, store_to_copy, data);
}

/* Whether the statement itself, apart from those inside it, can serve all the lanes at once. */
static bool is_uniform(const spreading *p, const tn_statement *s) {
    if (s->kind == TN_STORE)
        return !tn_node_uses(p->c, s->store.mask, p->lane);
    if (s->kind == TN_CALL || s->kind == TN_OUTLINE || s->kind == TN_PREFETCH ||
        (s->kind == TN_FOR && s->loop.kind != TN_LOOP_SERIAL))
        return false;
    TN_EACH_OF (node, tn_statement_nodes(p->c, s))
        if (tn_node_uses(p->c, node, p->lane))
            return false;
    return true;
}

/* The allocation with a copy for each lane, or null. The lanes' elements alternate, unless the
 * buffer has vectors of its own. Registers cannot be picked by a lane that takes its turn. */
static const tn_statement *allocate_copies(const spreading *p, const tn_statement *s) {
    tn_context *c = p->c;
    const tn_buffer *single = s->memory.buffer;
    tn_statements inside = {0};
    tn_statement_collect(c, s->body, &inside);
    bool has_vectors = false, is_register = single->storage == TN_STORAGE_REGISTER;
    TN_EACH (inner, inside) {
        has_vectors |= inner->kind == TN_FOR && inner->loop.kind == TN_LOOP_VECTOR;
        if (inner->kind == TN_CALL)
            return NULL;
        TN_EACH_OF (node, inner->kind == TN_STORE ? (tn_nodes){0} : tn_statement_nodes(c, inner))
            if (is_register && node->uses.buffers & tn_uses_bit(single->id))
                return NULL;
        if (is_register && (inner->kind == TN_ALLOCATE || !is_uniform(p, inner)))
            return NULL;
    }
    tn_buffer *all = tn_buffer_new(c, single->name, single->type, single->storage,
                                   tn_index_mul(c, single->size, p->count));
    if (is_register && all->size->constant * tn_type_size(all->type) > MOST_REGISTER_BYTES)
        return NULL;
    copies k = {
        {.c = c, .node = load_copy, .data = &k}, single, all, p->lane->index, p->count->constant};
    if (has_vectors) {
        k.start = tn_index_mul(c, k.start, single->size);
        k.stride = 1;
    }
    return tn_statement_allocate(c, all,
                                 store_to_copy(&k, tn_rewrite_statement(&k.rewriter, s->body)));
}

static const tn_statement *spread(void *data, const tn_statement *s) {
    const spreading *p = data;
    tn_statement loop = {TN_FOR, s, .loop = {p->lane, tn_index_constant(p->c, 0), p->count}};
    const tn_statement *shared = !is_uniform(p, s)        ? NULL
                                 : s->kind == TN_ALLOCATE ? allocate_copies(p, s)
                                                          : s;
    if (shared && s->kind != TN_STORE)
        return tn_statement_map(p->c, shared, spread, data);
    if (shared) {
        loop.loop.kind = TN_LOOP_VECTOR;
        loop.loop.lanes = p->vector_bytes / tn_type_size(s->store.buffer->type);
    }
    return tn_statement_new(p->c, loop);
}

const tn_statement *tn_spread_loop(tn_context *c, const tn_target *target,
                                   const tn_statement *loop) {
    if (loop->kind != TN_FOR)
        return loop;
    tn_captures captures = tn_statement_captures(c, loop);
    TN_EACH (buffer, captures.buffers)
        if (buffer->storage == TN_STORAGE_REGISTER)
            return loop;
    const tn_var *counter = loop->loop.var;
    const tn_index *zero = tn_index_constant(c, 0),
                   *last = tn_index_constant(c, tn_index_greatest(c, counter->index));
    spreading p = {c, tn_var_new(c, counter->name, zero, last, counter->depth),
                   tn_index_plus(c, last, 1), target->vector_bytes};
    const tn_node *is_whole =
        tn_node_and(c, tn_node_holds(c, tn_index_times(c, loop->loop.begin, -1)),
                    tn_node_less(c, last, loop->loop.end));
    const tn_statement *body =
        tn_statement_substitute(c, loop->body, TN_BIND(counter, p.lane->index));
    return tn_statement_if(c, is_whole, spread(&p, body), loop);
}
