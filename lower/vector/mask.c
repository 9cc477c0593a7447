/* Turns tests into masks. A test on indices becomes a constant, a scalar or a mask of leading lanes
 * where it can: 8 * o + n < N is the first N - 8 * o lanes. Only otherwise are lanes compared. */
#include "lower/vector/lanes.h"

static const tn_node *first_lanes(tn_context *c, const tn_index *count, int lanes) {
    if (lanes == 1)
        return tn_node_holds(c, tn_index_plus(c, count, -1));
    return tn_node_make(
        c, (tn_node){.op = TN_OP_FIRST, .type = TN_BOOL, .lanes = lanes, .index = count}, NULL);
}

static const tn_node *constant_mask(tn_context *c, const bool *is_on, int lanes) {
    int prefix = 0;
    bool is_prefix = true;
    const tn_node **bits = TN_NEW(c, const tn_node *, lanes);
    for (int i = 0; i < lanes; i++) {
        is_prefix &= !is_on[i] || prefix == i;
        prefix += is_on[i];
        bits[i] = tn_node_test(c, is_on[i]);
    }
    return is_prefix ? first_lanes(c, tn_index_constant(c, prefix), lanes)
                     : tn_vector_of(c, bits, lanes);
}

/* The mask if the test is decided in each lane, or null. */
static const tn_node *decide(const tn_lanes *lanes, const tn_index *const *slacks) {
    tn_context *c = lanes->tile->v->c;
    bool *is_on = TN_NEW(c, bool, lanes->count), is_all = true;
    for (int i = 0; i < lanes->count; i++) {
        is_on[i] = slacks[i] && tn_index_is_natural(c, slacks[i]);
        if (slacks[i] && !is_on[i] && tn_index_greatest(c, slacks[i]) >= 0)
            return NULL;
        is_all &= is_on[i] || !slacks[i];
    }
    return is_all ? tn_node_test(c, true) : constant_mask(c, is_on, lanes->count);
}

/* index >= 0 in each lane. For x <= N with an i32 x, that is x <= min(N, INT32_MAX) in 32 bits. */
static const tn_node *compare_lanes(const tn_lanes *lanes, const tn_index *index) {
    tn_context *c = lanes->tile->v->c;
    const tn_index *varying = tn_index_constant(c, 0);
    for (int i = 0; i < index->count; i++) {
        const tn_index *atom = tn_index_atom(c, index->summands[i].atom);
        if (atom->uses.buffers || tn_tile_varies(lanes->tile, tn_node_index(c, atom)))
            varying = tn_index_add_scaled(c, varying, index->summands[i].factor, atom);
    }
    bool falls = varying->count == 1 && varying->summands[0].factor == -1;
    const tn_index *bound = tn_index_times(c, tn_index_sub(c, index, varying), falls ? 1 : -1);
    varying = falls ? tn_index_times(c, varying, -1) : varying;
    bound = falls ? tn_index_min(c, bound, tn_index_constant(c, INT32_MAX))
                  : tn_index_max(c, bound, tn_index_constant(c, INT32_MIN));
    if (!tn_index_fits_i32(c, varying) || !tn_index_fits_i32(c, bound))
        return tn_node_binary(c, TN_OP_GE, tn_widen_index(lanes, index, TN_I64),
                              tn_lanes_integer(lanes, TN_I64, 0));
    return tn_node_binary(
        c, falls ? TN_OP_LE : TN_OP_GE, tn_widen_index(lanes, varying, TN_I32),
        tn_node_broadcast(c, tn_node_cast(c, TN_I32, tn_node_index(c, bound)), lanes->count));
}

/* Whether the slacks fall by one after every `period` lanes, counted from lane `origin`. */
static bool is_staircase(const tn_lanes *lanes, const tn_index *const *slacks, int origin,
                         int period) {
    int first = tn_lanes_first(lanes);
    for (int i = first; i < lanes->count; i++) {
        int64_t distance;
        if (slacks[i] && (!tn_index_distance(slacks[first], slacks[i], &distance) ||
                          distance != -((i - origin) / period)))
            return false;
    }
    return true;
}

/* A tail of records, such as the pixels of an RGB row, tests several lanes alike. That is a mask of
 * leading lanes too; null for any other test. */
static const tn_node *mask_of_records(const tn_lanes *lanes, const tn_index *const *slacks) {
    tn_context *c = lanes->tile->v->c;
    int first = tn_lanes_first(lanes);
    for (int period = 2; period <= lanes->count; period++)
        for (int origin = first; origin > first - period; origin--) {
            if (!is_staircase(lanes, slacks, origin, period))
                continue;
            const tn_index *stairs =
                tn_index_max(c, tn_index_min(c, slacks[first], tn_index_constant(c, lanes->count)),
                             tn_index_constant(c, -1));
            return first_lanes(c,
                               tn_index_plus(c, tn_index_times(c, stairs, period), origin + period),
                               lanes->count);
        }
    return NULL;
}

const tn_node *tn_widen_holds(const tn_lanes *lanes, const tn_index *index) {
    tn_context *c = lanes->tile->v->c;
    const tn_index **slacks = tn_lanes_indices(lanes, index);
    const tn_node *decided = slacks ? decide(lanes, slacks) : NULL;
    if (decided)
        return decided;
    int first = tn_lanes_first(lanes);
    int64_t step;
    if (slacks && tn_lanes_step(lanes, slacks, &step)) {
        const tn_index *at_zero = tn_index_plus(c, slacks[first], -step * first);
        if (!step)
            return tn_node_holds(c, at_zero);
        const tn_node *before = first_lanes(c, tn_index_crossing(c, at_zero, step), lanes->count);
        return step < 0 ? before : tn_node_not(c, before);
    }
    const tn_node *ramp = slacks ? tn_lanes_distances(lanes, slacks, TN_I32) : NULL;
    if (!ramp)
        return compare_lanes(lanes, index);
    const tn_node *leading = mask_of_records(lanes, slacks);
    if (leading)
        return leading;
    const tn_index *lack = tn_index_times(c, slacks[first], -1);
    lack = tn_index_max(c, tn_index_min(c, lack, tn_index_constant(c, INT32_MAX)),
                        tn_index_constant(c, INT32_MIN));
    return tn_node_binary(
        c, TN_OP_GE, ramp,
        tn_node_broadcast(c, tn_node_cast(c, TN_I32, tn_node_index(c, lack)), lanes->count));
}

static const tn_node *both(tn_context *c, const tn_node *a, const tn_node *b) {
    if (tn_node_is_true(a) || tn_node_is_true(b))
        return tn_node_is_true(a) ? b : a;
    int lanes = a->lanes > b->lanes ? a->lanes : b->lanes;
    return tn_node_and(c, tn_broadcast_to(c, a, lanes), tn_broadcast_to(c, b, lanes));
}

const tn_node *tn_widen_test(const tn_lanes *lanes, const tn_node *test) {
    tn_vectorizer *v = lanes->tile->v;
    tn_nodes parts = {0};
    tn_node_conjuncts(v->c, test, &parts);
    const tn_node *scalar = tn_node_test(v->c, true), *vector = scalar;
    TN_EACH (part, parts) {
        const tn_node *wide = !tn_tile_varies(lanes->tile, part) ? tn_scalar(v, part)
                              : part->op == TN_OP_HOLDS ? tn_widen_holds(lanes, part->index)
                                                        : tn_widen(lanes, part);
        const tn_node **joined = wide->lanes == 1 ? &scalar : &vector;
        *joined = both(v->c, *joined, wide);
    }
    return both(v->c, vector, scalar);
}

const tn_node *tn_widen_mask(const tn_lanes *lanes, const tn_node *mask, bool spans_gaps) {
    tn_context *c = lanes->tile->v->c;
    if (tn_lanes_first(lanes) < 0)
        return tn_node_test(c, false);
    const tn_node *test = tn_widen_test(lanes, mask);
    bool *is_on = TN_NEW(c, bool, lanes->count), is_before_last = false;
    spans_gaps &= test->lanes == 1;
    for (int i = lanes->count - 1, first = tn_lanes_first(lanes); i >= first; i--) {
        is_before_last |= lanes->points[i] != TN_NO_POINT;
        is_on[i] = spans_gaps ? is_before_last : lanes->points[i] != TN_NO_POINT;
    }
    const tn_node *exists = constant_mask(c, is_on, lanes->count);
    if (test->op == TN_OP_FIRST && exists->op == TN_OP_FIRST)
        return first_lanes(c, tn_index_min(c, test->index, exists->index), lanes->count);
    return both(c, test, exists);
}
