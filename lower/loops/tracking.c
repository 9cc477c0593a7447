/* An argmax or argmin in one pass: each register has the extreme so far, and a twin its place. */
#include "schedule/tracking.h"
#include "lower/loops/registers.h"

/* A term, and how far along the axis it lies. */
typedef struct entry {
    const tn_node *value, *place;
} entry;

typedef struct leaders {
    tn_registers values, places;
} leaders;

static tn_op extreme_op(const tn_nest *n) {
    return n->stage->body->op == TN_OP_ARGMAX ? TN_OP_MAX : TN_OP_MIN;
}

static const tn_node *is_beyond(const tn_nest *n, const tn_node *a, const tn_node *b) {
    tn_context *c = n->c;
    bool is_max = extreme_op(n) == TN_OP_MAX;
    if (!tn_type_is_float(a->type))
        return tn_node_binary(c, is_max ? TN_OP_GT : TN_OP_LT, a, b);
    /* A NaN is beyond any number, and nothing is beyond a NaN. */
    return tn_node_and(c, tn_node_not(c, tn_node_binary(c, is_max ? TN_OP_LE : TN_OP_GE, a, b)),
                       tn_node_binary(c, TN_OP_EQ, b, b));
}

/* Of equals, the earlier wins. */
static const tn_node *beats(const tn_nest *n, entry rival, entry leader, bool may_be_earlier) {
    tn_context *c = n->c;
    const tn_node *wins = is_beyond(n, rival.value, leader.value);
    if (!may_be_earlier)
        return wins;
    return tn_node_or(c, wins,
                      tn_node_and(c, tn_node_not(c, is_beyond(n, leader.value, rival.value)),
                                  tn_node_binary(c, TN_OP_LT, rival.place, leader.place)));
}

/* Whether each register meets its terms in their order, as it does unless splits are reordered. */
static bool runs_in_order(const tn_nest *n, const tn_node *place) {
    int64_t reach = 0;
    for (int p = n->loops.count - 1; p >= n->tile; p--) {
        const tn_bounded_loop *loop = n->loops.items[p];
        if (!loop->reduces || !loop->counter || loop->kind == TN_LOOP_VECTOR)
            continue;
        int64_t stride;
        if (!tn_index_slope(n->c, tn_index_value(n->c, place), loop->counter, &stride) ||
            stride <= reach)
            return false;
        reach += tn_smaller(
            tn_saturating_mul(stride, tn_index_greatest(n->c, loop->counter->index)), TN_MAX_SIZE);
    }
    return true;
}

static entry load(const tn_nest *n, const leaders *l) {
    return (entry){tn_element_load(n->c, l->values.element, NULL),
                   tn_element_load(n->c, l->places.element, NULL)};
}

/* The place is stored first, as its test needs the old value. */
static const tn_statement *update(const tn_nest *n, const leaders *l) {
    tn_context *c = n->c;
    const tn_node *place =
        tn_nest_lower(n, tn_node_index(c, n->stage->reduction_axes.items[0]->var->index));
    entry leader = load(n, l), rival = {tn_nest_lower(n, n->stage->body->operands[0]),
                                        tn_node_cast(c, leader.place->type, place)};
    const tn_node *wins =
        tn_node_and(c, tn_nest_term_exists(n), beats(n, rival, leader, !runs_in_order(n, place)));
    tn_element to[] = {l->places.element, l->values.element};
    const tn_node *chosen[] = {tn_node_select(c, wins, rival.place, leader.place),
                               tn_node_select(c, wins, rival.value, leader.value)};
    int first = tn_nest_first_register_loop(n);
    const tn_statement *stores[2];
    for (int i = 0; i < 2; i++)
        stores[i] = tn_nest_loops_around(
            n, first, n->loops.count,
            tn_statement_store(c, to[i].buffer, to[i].offset, chosen[i], n->mask));
    return tn_nest_loops_around(n, n->tile, first, tn_statement_pair(c, stores[0], stores[1]));
}

static const tn_statement *store_places(const tn_nest *n, tn_registers *places, void *unused) {
    (void)unused;
    tn_context *c = n->c;
    const tn_node *place = tn_node_cast(c, TN_I64, tn_element_load(c, places->element, NULL));
    return tn_nest_suspend(
        n, n->tile, tn_node_binary(c, TN_OP_ADD, tn_nest_lower(n, n->stage->initial), place));
}

/* Of the lanes that have the extreme, the one with the least place wins. */
static const tn_statement *find_first(const tn_nest *n, tn_registers *extremes, void *data) {
    tn_context *c = n->c;
    leaders *l = data;
    if (extremes->element.buffer == l->values.element.buffer)
        return store_places(n, &l->places, NULL);
    entry own = load(n, l);
    const tn_node *loses = is_beyond(n, tn_element_load(c, extremes->element, NULL), own.value);
    const tn_node *never = tn_reduction_identity(c, TN_OP_MIN, own.place->type);
    return tn_statement_pair(
        c, tn_assign_registers(n, &l->places, tn_node_select(c, loses, never, own.place)),
        tn_fold_registers(n, l->places, TN_OP_MIN, store_places, NULL));
}

const tn_statement *tn_nest_tracking_tile(const tn_nest *n) {
    tn_context *c = n->c;
    for (int p = 0; p < n->tile; p++)
        if (n->loops.items[p]->reduces && n->loops.items[p]->counter)
            tn_fail(c, n->b->schedule->first_step->where,
                    "'%s' tracks its extreme in registers, so only its tile may lie inside loop "
                    "'%s': no other loop, stage, pack or subtotal\n  hint: move those outside "
                    "it, or leave out `track`",
                    n->stage->name, n->loops.items[p]->name);
    tn_type type = n->stage->body->operands[0]->type;
    leaders l = {.values = tn_registers_new(n, "extreme", type)};
    l.places = tn_registers_like(n, l.values, "place", tn_place_type(c, n->stage));
    /* If no term is beyond the identity, all equal it, and the first is the answer. */
    tn_op op = extreme_op(n);
    const tn_statement *parts[] = {
        tn_assign_registers(n, &l.values, tn_reduction_identity(c, op, type)),
        tn_assign_registers(n, &l.places, tn_node_zero(c, l.places.element.buffer->type)),
        tn_statement_if(c, n->has_terms, update(n, &l), NULL),
        tn_fold_registers(n, l.values, op, find_first, &l)};
    const tn_statement *body = tn_statement_block(c, (tn_statements){parts, TN_COUNT(parts), 0});
    return tn_statement_allocate(c, l.values.element.buffer,
                                 tn_statement_allocate(c, l.places.element.buffer, body));
}
