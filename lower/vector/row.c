#include "lower/vector/row.h"

static bool are_same(tn_context *c, const tn_statement *a, const tn_statement *b) {
    tn_statements first = tn_statements_in(c, a), second = tn_statements_in(c, b);
    bool is_same = first.count == second.count;
    for (int i = 0; is_same && i < first.count; i++) {
        tn_nodes own = tn_statement_nodes(c, first.items[i]),
                 other = tn_statement_nodes(c, second.items[i]);
        is_same = own.count == other.count;
        TN_EACH (node, own)
            is_same = is_same && node == other.items[node_at];
    }
    return is_same;
}

/* The tile is a function of x if it comes back when x becomes what it stood for. */
static bool follows_lanes(const tn_statement *loop, const tn_statement *lanes, tn_row *row) {
    tn_context *c = row->c;
    const tn_var *counter = loop->loop.var;
    const tn_index *zero = tn_index_constant(c, 0);
    row->lane = lanes->loop.var;
    row->width = lanes->loop.end->constant;
    row->x = tn_var_new(c, counter->name, zero,
                        tn_index_add_scaled(c, row->lane->upper, row->width, counter->upper),
                        counter->depth);
    /* In the other order, the first tile's own lanes would decide a test such as x < 100. */
    row->tile = tn_statement_substitute(
        c, tn_move_lanes(c, loop->body, row->lane, row->x->index, row->lane),
        TN_BIND(counter, zero));
    const tn_index *position = tn_index_add_scaled(c, row->lane->index, row->width, counter->index);
    return are_same(c, tn_statement_substitute(c, row->tile, TN_BIND(row->x, position)),
                    loop->body);
}

/* Whether each position stores to elements of its own, and reads no others of those buffers. */
static bool has_own_elements(tn_row *row, const tn_statement *store) {
    tn_context *c = row->c;
    const tn_index *stride = tn_index_stride(c, store->store.offset, row->x);
    if (!stride || tn_index_is(stride, 0) || store->store.offset->uses.buffers)
        return false;
    TN_EACH_OF (s, tn_statements_in(c, row->tile))
        TN_EACH_OF (root, tn_statement_nodes(c, s))
            TN_EACH_OF (node, tn_node_parts(c, root)) {
                if (node->op != TN_OP_LOAD || node->buffer != store->store.buffer)
                    continue;
                if (node->index != store->store.offset)
                    return false;
                row->can_repeat = false;
            }
    return true;
}

/* Moves the tests along x from the masks of the stores into the row's own ends. */
static bool take_tails(tn_row *row) {
    tn_context *c = row->c;
    tn_nodes tails = {0};
    const tn_node *mask = NULL;
    TN_EACH_OF (s, tn_statements_in(c, row->tile)) {
        if (s->kind != TN_STORE || tn_is_register(s->store.buffer))
            continue;
        if ((mask && mask != s->store.mask) || !has_own_elements(row, s))
            return false;
        mask = s->store.mask;
    }
    tn_nodes tests = {0};
    if (mask)
        tn_node_conjuncts(c, mask, &tests);
    TN_EACH (test, tests) {
        if (!tn_node_uses(c, test, row->x))
            continue;
        int64_t slope;
        if (!tn_test_slope(c, test, row->x, &slope) || (slope != 1 && slope != -1) ||
            !tn_row_is_uniform(row, test))
            return false;
        const tn_index *at = tn_turning_point(c, test->index, row->x, slope);
        if (slope > 0)
            row->begin = tn_index_max(c, row->begin, at);
        else
            row->end = tn_index_min(c, row->end, at);
        TN_PUSH(c, tails, test);
    }
    row->tile = tn_statement_replace(c, row->tile, tails, tn_node_test(c, true));
    return mask != NULL;
}

bool tn_row_is_uniform(const tn_row *row, const tn_node *node) {
    TN_EACH_OF (s, tn_statements_in(row->c, row->tile))
        if (s->kind == TN_FOR && tn_node_uses(row->c, node, s->loop.var))
            return false;
    return !node->uses.buffers;
}

static const tn_index *note_period(tn_rewriter *r, const tn_atom *atom) {
    tn_row *row = r->data;
    if ((atom->kind != TN_ATOM_DIV && atom->kind != TN_ATOM_MOD) || atom->right->count ||
        atom->uses.buffers)
        return NULL;
    const tn_index *stride = tn_index_stride(r->c, atom->left, row->x);
    int64_t period =
        atom->right->constant /
        (stride && !stride->count ? tn_gcd(atom->right->constant, stride->constant) : 1);
    if (period <= row->width)
        row->period =
            tn_smaller(row->period / tn_gcd(row->period, period) * period, 2 * row->width);
    return NULL;
}

bool tn_find_row(tn_context *c, const tn_statement *loop, tn_row *row) {
    if (loop->kind != TN_FOR || loop->loop.kind != TN_LOOP_SERIAL || !loop->loop.var->upper ||
        loop->loop.end->uses.buffers || loop->loop.begin->uses.buffers || !tn_is_tile(loop->body))
        return false;
    tn_captures captures = tn_statement_captures(c, loop->body);
    TN_EACH (buffer, captures.buffers)
        if (tn_is_register(buffer))
            return false;
    tn_statements all = tn_statements_in(c, loop->body);
    TN_EACH (s, all)
        if (s->kind == TN_CALL || s->kind == TN_OUTLINE || s->kind == TN_LET ||
            (s->kind == TN_ALLOCATE && !tn_is_register(s->memory.buffer)) ||
            (s->kind == TN_FOR && s->loop.is_rigid))
            return false;
    tn_pool tried = {0};
    TN_EACH (s, all) {
        *row = (tn_row){c, .period = 1, .can_repeat = true};
        if (s->kind != TN_FOR || s->loop.kind != TN_LOOP_VECTOR ||
            !tn_set_add(c, &tried, s->loop.var) || !follows_lanes(loop, s, row))
            continue;
        /* All that moves along the row must lie in the lanes. */
        TN_EACH_OF (inner, tn_statements_in(c, row->tile))
            TN_EACH_OF (node, tn_statement_nodes(c, inner))
                if (inner->kind != TN_STORE && inner->kind != TN_PREFETCH &&
                    tn_node_uses(c, node, row->x))
                    return false;
        row->begin = tn_index_times(c, loop->loop.begin, row->width);
        row->end = tn_index_times(c, loop->loop.end, row->width);
        tn_rewrite_statement(&(tn_rewriter){.c = c, .atom = note_period, .data = row}, row->tile);
        return take_tails(row) && row->width % row->period == 0;
    }
    return false;
}

tn_row tn_row_within(tn_row row, const tn_index *least, const tn_index *most) {
    const tn_var *x = tn_var_new(row.c, row.x->name, least, most, row.x->depth);
    row.tile = tn_statement_substitute(row.c, row.tile, TN_BIND(row.x, x->index));
    row.x = x;
    return row;
}

const tn_statement *tn_row_tile(const tn_row *row, const tn_index *start) {
    return tn_statement_substitute(row->c, row->tile,
                                   TN_BIND(row->x, tn_index_add(row->c, start, row->lane->index)));
}

typedef struct masking {
    tn_rewriter loads;
    const tn_var *x;
    const tn_node *test;
} masking;

static const tn_node *mask_load(tn_rewriter *r, const tn_node *node) {
    const masking *m = r->data;
    if (node->op != TN_OP_LOAD || tn_is_register(node->buffer) || !tn_node_uses(r->c, node, m->x))
        return NULL;
    return tn_node_load(r->c, node->buffer, tn_rewrite_index(r, node->index), 1,
                        tn_node_and(r->c, tn_rewrite_node(r, node->operands[0]), m->test));
}

static const tn_statement *mask_stores(void *data, const tn_statement *s) {
    masking *m = data;
    tn_statement masked = *s;
    if (s->kind == TN_STORE)
        masked.store.mask = tn_node_and(m->loads.c, s->store.mask, m->test);
    return tn_statement_map(m->loads.c, &masked, mask_stores, m);
}

const tn_statement *tn_row_tiles(const tn_row *row, const tn_index *begin, const tn_index *end) {
    tn_context *c = row->c;
    const tn_index *zero = tn_index_constant(c, 0);
    const tn_index *count = tn_index_ceil_div(c, tn_index_sub(c, end, begin), row->width);
    const tn_var *counter =
        tn_var_new(c, row->x->name, zero, tn_index_plus(c, count, -1), row->x->depth);
    bool is_single = tn_index_greatest(c, count) <= 1;
    const tn_index *start =
        is_single ? begin : tn_index_add_scaled(c, begin, row->width, counter->index);
    masking m = {{.c = c, .node = mask_load, .data = &m},
                 row->x,
                 tn_node_less(c, tn_index_add(c, start, row->lane->index), end)};
    tn_row masked = *row;
    masked.tile = mask_stores(&m, tn_rewrite_statement(&m.loads, row->tile));
    const tn_statement *tile = tn_row_tile(&masked, start);
    return is_single ? tn_statement_if(c, tn_node_less(c, begin, end), tile, NULL)
                     : tn_statement_for(c, counter, zero, count, tile);
}

static bool picks_registers(tn_context *c, const tn_statement *loop) {
    TN_EACH_OF (s, tn_statements_in(c, loop))
        TN_EACH_OF (root, tn_statement_nodes(c, s)) {
            if (s->kind == TN_STORE && tn_is_register(s->store.buffer) &&
                tn_index_uses(c, s->store.offset, loop->loop.var))
                return true;
            TN_EACH_OF (node, tn_node_parts(c, root))
                if (node->op == TN_OP_LOAD && tn_is_register(node->buffer) &&
                    tn_index_uses(c, node->index, loop->loop.var))
                    return true;
        }
    return false;
}

static const tn_statement *roll_up(void *data, const tn_statement *s) {
    tn_statement rolled = *s;
    if (s->kind == TN_FOR && s->loop.kind == TN_LOOP_UNROLLED && !picks_registers(data, s))
        rolled.loop.kind = TN_LOOP_SERIAL;
    return tn_statement_map(data, &rolled, roll_up, data);
}

const tn_statement *tn_row_elements(const tn_row *row, const tn_index *begin, const tn_index *end) {
    tn_context *c = row->c;
    const tn_index *zero = tn_index_constant(c, 0);
    const tn_var *only = tn_var_new(c, row->lane->name, zero, zero, row->lane->depth);
    const tn_statement *element =
        roll_up(c, tn_move_lanes(c, row->tile, row->lane, only->index, only));
    return tn_statement_for(c, row->x, begin, end, tn_statement_rare(c, element));
}
