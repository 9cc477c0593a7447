/* Keeps in registers what a loop stores to the same place in each iteration, such as a running
 * average, and the small temporaries that are only used at fixed places.
 *
 *   for i in N:                       registers a.kept = a[0]
 *     a[0] = 0.9 * a[0] + X[i]   ->   for i in N: a.kept = 0.9 * a.kept + X[i]
 *                                     a[0] = a.kept */
#include "lower/vector/passes.h"

enum { MOST_PLACES = 16, MOST_BYTES = 64 * MOST_PLACES, MOST_STATEMENTS = 256 };

/* Some elements of a buffer, which every access takes whole or not at all. */
typedef struct place {
    const tn_index *offset;
    int lanes;
    bool is_loaded, is_always_stored;
    const tn_buffer *kept;
} place;

typedef struct promotion {
    tn_context *c;
    const tn_buffer *buffer;
    TN_LIST(place) places;
    bool is_possible;
} promotion;

static place *place_at(const promotion *p, const tn_index *offset) {
    TN_EACH (known, p->places)
        if (known.offset == offset)
            return &p->places.items[known_at];
    return NULL;
}

static place *note_access(promotion *p, const tn_index *offset, int lanes, const tn_node *mask) {
    p->is_possible &=
        tn_node_is_true(mask) && !offset->uses.buffers && p->places.count < MOST_PLACES;
    for (int i = 0; p->is_possible && i < p->places.count; i++) {
        place other = p->places.items[i];
        int64_t distance;
        p->is_possible =
            tn_index_distance(other.offset, offset, &distance) &&
            (distance ? distance >= other.lanes || distance <= -lanes : lanes == other.lanes);
    }
    if (p->is_possible && !place_at(p, offset))
        TN_PUSH(p->c, p->places, (place){offset, .lanes = lanes});
    return p->is_possible ? place_at(p, offset) : NULL;
}

static promotion find_places(tn_context *c, const tn_buffer *buffer, tn_statements all) {
    promotion p = {c, buffer, .is_possible = !tn_is_register(buffer)};
    for (int i = 0; p.is_possible && i < all.count; i++) {
        const tn_statement *s = all.items[i];
        if ((s->kind == TN_STORE || s->kind == TN_PREFETCH) && s->store.buffer == buffer) {
            p.is_possible = s->kind == TN_STORE && s->store.streaming == TN_CACHED &&
                            note_access(&p, s->store.offset, s->store.value->lanes, s->store.mask);
        }
        TN_EACH_OF (root, tn_statement_nodes(c, s)) {
            if (!(root->uses.buffers & tn_uses_bit(buffer->id)))
                continue;
            TN_EACH_OF (node, tn_node_parts(c, root)) {
                p.is_possible &= node->op != TN_OP_GATHER || node->buffer != buffer;
                place *own = node->op == TN_OP_LOAD && node->buffer == buffer
                                 ? note_access(&p, node->index, node->lanes, node->operands[0])
                                 : NULL;
                if (own)
                    own->is_loaded = true;
            }
        }
    }
    return p;
}

static const tn_node *load_place(tn_rewriter *r, const tn_node *node) {
    const promotion *p = r->data;
    return node->op == TN_OP_LOAD && node->buffer == p->buffer
               ? tn_register_load(r->c, place_at(p, node->index)->kept)
               : NULL;
}

static const tn_statement *store_place(void *data, const tn_statement *s) {
    const promotion *p = data;
    if (s->kind != TN_STORE || s->store.buffer != p->buffer)
        return tn_statement_map(p->c, s, store_place, data);
    return tn_statement_store(p->c, place_at(p, s->store.offset)->kept, tn_index_constant(p->c, 0),
                              s->store.value, NULL);
}

/* Rewrites `s` to use registers. If it `moves` them, they are loaded before it and stored after. */
static const tn_statement *use_registers(promotion *p, const tn_statement *s, bool moves) {
    tn_context *c = p->c;
    TN_EACH (own, p->places) {
        tn_buffer *kept = tn_register_new(c, tn_format(c, "%s.kept", p->buffer->name),
                                          p->buffer->type, own.lanes);
        kept->stands_for = p->buffer;
        p->places.items[own_at].kept = kept;
    }
    s = store_place(p, tn_rewrite_statement(&(tn_rewriter){c, .node = load_place, .data = p}, s));
    TN_EACH (own, p->places) {
        const tn_statement *parts[] = {
            moves
                ? tn_statement_store(c, own.kept, tn_index_constant(c, 0),
                                     tn_node_load(c, p->buffer, own.offset, own.lanes, NULL), NULL)
                : NULL,
            s,
            moves
                ? tn_statement_store(c, p->buffer, own.offset, tn_register_load(c, own.kept), NULL)
                : NULL};
        s = tn_statement_allocate(
            c, own.kept, tn_statement_block(c, (tn_statements){parts, TN_COUNT(parts), 0}));
    }
    return s;
}

/* The statements in `s`; none if there are many, or if registers cannot reach some of them. */
static tn_statements plain_statements(tn_context *c, const tn_statement *s) {
    tn_statements all = tn_statements_in(c, s);
    TN_EACH (inner, all)
        if (inner->kind == TN_CALL || inner->kind == TN_OUTLINE || all.count > MOST_STATEMENTS ||
            (inner->kind == TN_FOR && inner->loop.kind == TN_LOOP_PARALLEL))
            return (tn_statements){0};
    return all;
}

/* Appends the stores that run whenever `s` does. */
static void find_sure_stores(tn_context *c, const tn_statement *s, tn_statements *stores) {
    if (s->kind == TN_STORE)
        TN_PUSH(c, *stores, s);
    else if (s->kind == TN_ALLOCATE)
        find_sure_stores(c, s->body, stores);
    else if (s->kind == TN_BLOCK)
        TN_EACH (inner, s->block)
            find_sure_stores(c, inner, stores);
}

/* Only a place that each iteration stores to is sure to exist, and to be this thread's. */
static bool is_worth_keeping(const promotion *p, tn_statements sure) {
    TN_EACH (store, sure)
        if (p->is_possible && store->store.buffer == p->buffer)
            place_at(p, store->store.offset)->is_always_stored = true;
    bool is_loaded = false, is_safe = p->is_possible;
    TN_EACH (own, p->places) {
        is_loaded |= own.is_loaded;
        is_safe &= own.is_always_stored;
    }
    return is_safe && is_loaded;
}

static const tn_statement *promote_in_loop(tn_context *c, const tn_statement *loop) {
    tn_statements sure = {0}, all = {0};
    find_sure_stores(c, loop->body, &sure);
    tn_pool tried = {0};
    const tn_statement *s = loop;
    TN_EACH (store, sure) {
        const tn_buffer *buffer = store->store.buffer;
        if (tn_is_register(buffer) || tn_index_uses(c, store->store.offset, loop->loop.var) ||
            !tn_set_add(c, &tried, buffer))
            continue;
        all = all.count ? all : plain_statements(c, loop);
        bool is_outer = all.count > 0;
        TN_EACH (inner, all)
            is_outer &= inner->kind != TN_ALLOCATE || inner->memory.buffer != buffer;
        promotion p = find_places(c, buffer, all);
        if (is_outer && is_worth_keeping(&p, sure))
            s = use_registers(&p, s, true);
    }
    return s == loop
               ? s
               : tn_statement_if(c, tn_node_less(c, loop->loop.begin, loop->loop.end), s, NULL);
}

static const tn_statement *promote_buffer(tn_context *c, const tn_statement *s) {
    const tn_buffer *buffer = s->memory.buffer;
    if (buffer->size->count || buffer->size->constant * tn_type_size(buffer->type) > MOST_BYTES)
        return s;
    promotion p = find_places(c, buffer, plain_statements(c, s->body));
    return p.is_possible && p.places.count && !p.places.items[0].offset->count
               ? use_registers(&p, s->body, false)
               : s;
}

static const tn_statement *promote(void *data, const tn_statement *s) {
    s = tn_statement_map(data, s, promote, data);
    if (s->kind == TN_ALLOCATE && s->memory.buffer->storage == TN_STORAGE_SCRATCH)
        return promote_buffer(data, s);
    return s->kind == TN_FOR && s->loop.kind == TN_LOOP_SERIAL ? promote_in_loop(data, s) : s;
}

const tn_statement *tn_promote_to_registers(tn_context *c, const tn_statement *s) {
    return promote(c, s);
}
