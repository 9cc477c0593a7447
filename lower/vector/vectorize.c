/* Expands unrolled and vector loops into stores of single vectors. */
#include "lower/vector/lanes.h"

enum { SMALLEST_STREAMED_BYTES = 16 };

typedef TN_LIST(const tn_buffer *) vectors;

static vectors *vectors_of(tn_vectorizer *v, const tn_buffer *buffer) {
    return (vectors *)*tn_map_slot(v->c, &v->known, buffer, v);
}

/* The first store to some elements makes them a vector, and later ones write the same vector. */
static const tn_statement *store_register(const tn_lanes *lanes, const tn_statement *s) {
    tn_vectorizer *v = lanes->tile->v;
    tn_context *c = v->c;
    const tn_buffer *buffer = s->store.buffer;
    const tn_index **offsets = tn_lanes_indices(lanes, s->store.offset);
    tn_lane_home *homes = tn_register_homes(v, buffer);
    const tn_node *value = tn_widen(tn_lanes_within(lanes, s->store.mask), s->store.value);
    const tn_buffer *vector = homes[offsets[0]->constant].vector;
    if (!vector) {
        const tn_buffer *fresh = tn_register_new(c, buffer->name, buffer->type, lanes->count);
        TN_PUSH(c, *vectors_of(v, buffer), fresh);
        for (int i = 0; i < lanes->count && offsets[i]; i++)
            homes[offsets[i]->constant] = (tn_lane_home){fresh, i};
        vector = fresh;
    }
    for (int i = 0; i < lanes->count && offsets[i]; i++)
        TN_ASSERT(c, homes[offsets[i]->constant].vector == vector &&
                         homes[offsets[i]->constant].lane == i);
    return tn_statement_store(c, vector, tn_index_constant(c, 0), value, NULL);
}

static const tn_statement *store_run(const tn_lanes *run, const tn_statement *s,
                                     const tn_index *offset, const tn_node *value) {
    tn_context *c = run->tile->v->c;
    const tn_statement *plain = tn_statement_store(c, s->store.buffer, offset, value,
                                                   tn_widen_mask(run, s->store.mask, false));
    int bytes = value->lanes * tn_type_size(value->type);
    /* At the edge, the rest of a cache line might be stored under a mask, and so through the cache.
     * A line that goes both ways is very slow. */
    int least = tn_node_is_true(s->store.mask) ? SMALLEST_STREAMED_BYTES : run->tile->v->line_bytes;
    if (plain->kind != TN_STORE || s->store.streaming == TN_CACHED ||
        !tn_node_is_true(plain->store.mask) || bytes < least)
        return plain;
    tn_statement streamed = *plain;
    bool is_aligned = tn_index_is(tn_buffer_misalignment(c, s->store.buffer, offset, bytes), 0);
    streamed.store.streaming = is_aligned ? TN_STREAMED_ALIGNED : TN_STREAMED;
    return tn_statement_new(c, streamed);
}

/* The lanes from `first` on that one store takes: those that lie side by side in memory, or with
 * `has_gaps` all that a vector spans. `picks` gets the lane for each element, or -1. Gives the lane
 * after the last. */
static int find_run(const tn_lanes *lanes, const tn_index *const *offsets, int first, bool has_gaps,
                    int *picks, int *length) {
    int end = first + 1;
    picks[0] = first;
    *length = 1;
    for (int64_t distance;
         end < lanes->count && offsets[end] &&
         tn_index_distance(offsets[first], offsets[end], &distance) && distance >= *length &&
         distance < (has_gaps ? lanes->count : *length + 1);
         end++) {
        while (*length < distance)
            picks[(*length)++] = -1;
        picks[(*length)++] = end;
    }
    return end;
}

static bool loads_from(tn_context *c, const tn_node *value, const tn_buffer *buffer) {
    TN_EACH_OF (node,
                tn_node_parts(c, value->uses.buffers & tn_uses_bit(buffer->id) ? value : NULL))
        if ((node->op == TN_OP_LOAD || node->op == TN_OP_GATHER) && node->buffer == buffer)
            return true;
    return false;
}

/* One store for each run of lanes. One field of some records goes under a mask, if that takes at
 * least four of them. */
static const tn_statement *store_memory(const tn_lanes *all, const tn_statement *s) {
    enum { FEWEST_MASKED = 4 };
    tn_context *c = all->tile->v->c;
    const tn_lanes *lanes = tn_lanes_within(all, s->store.mask);
    const tn_index **offsets = tn_lanes_indices(lanes, s->store.offset),
                   *zero = tn_index_constant(c, 0);
    const tn_node *whole = tn_widen(lanes, s->store.value), *value = whole;
    const tn_statement *nest = all->tile->v->nest;
    int64_t step;
    bool is_even = tn_lanes_step(lanes, offsets, &step);
    bool has_gaps = nest->kind == TN_FOR && nest->loop.has_masks && is_even && step > 1 &&
                    step <= lanes->count / FEWEST_MASKED;
    /* The first store would otherwise have the value loaded and computed again for the next. */
    tn_buffer *held = NULL;
    tn_statements stores = {0};
    if (lanes->count > 1 && !(is_even && step == 1) && loads_from(c, whole, s->store.buffer)) {
        held = tn_register_new(c, tn_format(c, "%s.new", s->store.buffer->name), whole->type,
                               whole->lanes);
        TN_PUSH(c, stores, tn_statement_store(c, held, zero, whole, NULL));
        value = tn_register_load(c, held);
    }
    for (int first = 0, end, length; first < lanes->count; first = end) {
        end = first + 1;
        if (!offsets[first])
            continue;
        int *picks = TN_NEW(c, int, lanes->count);
        end = find_run(lanes, offsets, first, has_gaps, picks, &length);
        tn_lanes *run = tn_lanes_new(lanes->tile, TN_NO_POINT, length, 0);
        for (int i = 0; i < run->count; i++) {
            picks[i] = i < length ? picks[i] : -1;
            run->points[i] = picks[i] < 0 ? TN_NO_POINT : lanes->points[picks[i]];
        }
        TN_PUSH(
            c, stores,
            store_run(run, s, offsets[first], tn_node_shuffle(c, value, value, run->count, picks)));
    }
    const tn_statement *block = tn_statement_block(c, stores);
    return held ? tn_statement_allocate(c, held, block) : block;
}

/* Makes the loop that runs along the stored elements the last. */
static void order_for_store(tn_context *c, tn_vars vars, const tn_index *offset) {
    for (int i = 0; i < vars.count - 1; i++) {
        if (!tn_index_is(tn_index_stride(c, offset, vars.items[i]), 1))
            continue;
        const tn_var *var = vars.items[i];
        vars.items[i] = vars.items[i + 1];
        vars.items[i + 1] = var;
    }
}

/* How many points make a row, which is cut into vectors. Short loops share vectors with those
 * around them, as long as the stored elements follow on. */
static int row_length(const tn_tile *tile, const tn_statement *s) {
    int length = 1;
    for (int d = tile->vars.count - 1; d >= 0; d--) {
        const tn_index *stride = tn_index_stride(tile->v->c, s->store.offset, tile->vars.items[d]);
        bool joins = tn_is_register(s->store.buffer)
                         ? length < tile->width
                         : length % tile->width && tn_index_is(stride, length);
        if (length > 1 && !joins)
            break;
        length *= tn_tile_extent(tile, d);
    }
    return length;
}

static const tn_statement *vectorize(void *data, const tn_statement *s);

/* Where each lane's element is read from a tensor, the lanes run one by one. */
static const tn_statement *scatter(const tn_tile *tile, const tn_statement *store) {
    tn_context *c = tile->v->c;
    tn_statements stores = {0};
    for (int point = 0; point < tile->points; point++)
        TN_PUSH(c, stores,
                vectorize(tile->v, tn_statement_substitute(c, store, tn_tile_point(tile, point))));
    return tn_statement_block(c, stores);
}

static const tn_statement *vectorize_nest(tn_vectorizer *v, const tn_statement *s) {
    tn_context *c = v->c;
    const tn_statement *store = tn_tile_store(s);
    TN_ASSERT(c, store != NULL);
    tn_vars vars = {0};
    bool is_rigid = s->kind == TN_FOR && s->loop.is_rigid;
    for (const tn_statement *loop = s; loop != store; loop = loop->body)
        if (loop->loop.lanes)
            TN_PUSH(c, vars, loop->loop.var);
    bool is_register = tn_is_register(store->store.buffer);
    if (!is_register && !is_rigid)
        order_for_store(c, vars, store->store.offset);
    v->nest = s;
    const tn_tile *tile = tn_tile_new(v, vars, is_rigid || s == store ? 0 : s->loop.lanes);
    if (tn_varies_with_data(tile, store->store.offset))
        return scatter(tile, store);
    int row = is_rigid ? tile->points : row_length(tile, store);
    tn_statements stores = {0};
    for (int first = 0, count; first < tile->points; first += count) {
        count = (int)tn_smaller(tile->width, row - first % row);
        const tn_lanes *lanes = tn_lanes_new(tile, first, count, 1);
        if (tn_lanes_first(tn_lanes_within(lanes, store->store.mask)) < 0)
            continue;
        TN_PUSH(c, stores, is_register ? store_register(lanes, store) : store_memory(lanes, store));
    }
    return tn_statement_block(c, stores);
}

static bool has_outline(tn_context *c, const tn_statement *s) {
    TN_EACH_OF (inner, tn_statements_in(c, s))
        if (inner->kind == TN_OUTLINE)
            return true;
    return false;
}

static const tn_statement *unroll(tn_vectorizer *v, const tn_statement *s) {
    tn_context *c = v->c;
    const tn_statement *shared = has_outline(c, s->body) ? vectorize(v, s->body) : NULL;
    tn_statements copies = {0};
    for (int64_t i = 0; i < s->loop.end->constant; i++) {
        const tn_index *value = tn_index_constant(c, i);
        TN_PUSH(c, copies,
                shared ? tn_statement_let(c, s->loop.var, tn_node_index(c, value), shared)
                       : vectorize(
                             v, tn_statement_substitute(c, s->body, TN_BIND(s->loop.var, value))));
    }
    return tn_statement_block(c, copies);
}

static const tn_statement *allocate_registers(tn_vectorizer *v, const tn_statement *s) {
    tn_context *c = v->c;
    const tn_buffer *buffer = s->memory.buffer;
    *tn_map_slot(c, &v->known, buffer, NULL) = TN_NEW(c, tn_lane_home, buffer->size->constant);
    *tn_map_slot(c, &v->known, buffer, v) = TN_NEW(c, vectors, 1);
    const tn_statement *body = vectorize(v, s->body);
    TN_EACH (vector, *vectors_of(v, buffer))
        body = tn_statement_allocate(c, vector, body);
    return body;
}

static const tn_statement *vectorize(void *data, const tn_statement *s) {
    tn_vectorizer *v = data;
    if (s->kind == TN_STORE || (s->kind == TN_FOR && s->loop.kind == TN_LOOP_VECTOR))
        return vectorize_nest(v, s);
    if (s->kind == TN_FOR && s->loop.kind == TN_LOOP_UNROLLED)
        return unroll(v, s);
    if (s->kind == TN_ALLOCATE && tn_is_register(s->memory.buffer))
        return allocate_registers(v, s);
    return tn_statement_map(v->c, s, vectorize, v);
}

const tn_statement *tn_vectorize_loops(tn_context *c, const tn_target *target,
                                       const tn_statement *s) {
    return vectorize(&(tn_vectorizer){c, .line_bytes = target->line_bytes}, s);
}
