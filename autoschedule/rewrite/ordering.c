/* The order of a product of several operands. Summing over an axis needs only the factors that use
 * it, and leaves one factor in their place: in sum(A[i, j] * B[j, k] * x[k]), taking k first makes
 * two products of a matrix and a vector. A search tries each axis as the first, and so on. */
#include "autoschedule/phases.h"
#include "schedule/steps/rewrites.h"

#include <math.h>

enum {
    MOST_FACTORS = 32,
    MOST_TRIES = 3000,
    MOST_POINTS = 1 << 27, /* of a new stage, unless it is at most GROWTH times an operand */
    GROWTH = 4,
    STORE_COST = 4,   /* of an element of a new stage, in multiplications */
    STAGE_COST = 400, /* and of starting its loops */
};

/* Sets of the stage's axes, by their positions. */
typedef uint32_t axis_set;

typedef struct product {
    axis_set factors[MOST_FACTORS];
    int count;
    axis_set summed;
} product;

typedef struct search {
    double extents[2 * TN_MAX_RANK];
    axis_set free;
    axis_set pinned;    /* a range ties them to other axes, so they stay in the stage */
    double most_points; /* of a new stage */
    bool can_take_all;
    int tries;
} search;

static double points(const search *s, axis_set axes) {
    double count = 1;
    for (; axes; axes &= axes - 1)
        count *= s->extents[__builtin_ctz(axes)];
    return count;
}

/* The multiplications at each point. A factor that has no axis beyond another's joins that one. */
static double multiplications(const product *p) {
    int count = 0;
    for (int i = 0; i < p->count; i++) {
        bool is_within = false;
        for (int j = 0; j < p->count; j++)
            is_within |=
                !(p->factors[i] & ~p->factors[j]) && (p->factors[i] != p->factors[j] || j < i);
        count += !is_within;
    }
    return fmax(count - 1, 1);
}

/* Divides the product into `inner`, the sum over `axis` and all that can go with it, and the rest.
 */
static axis_set split(const search *s, const product *p, axis_set axis, product *inner,
                      product *rest) {
    axis_set used = axis, outside = 0;
    *inner = *rest = (product){0};
    for (int i = 0; i < p->count; i++) {
        product *to = p->factors[i] & axis ? inner : rest;
        to->factors[to->count++] = p->factors[i];
        *(to == inner ? &used : &outside) |= p->factors[i];
    }
    inner->summed = p->summed & used & ~outside & ~s->pinned;
    rest->summed = p->summed & ~inner->summed;
    rest->factors[rest->count++] = used & ~inner->summed;
    return used;
}

/* The least cost, and in `first` the axes to sum first for that; none if it is best as it is. */
static double cheapest(search *s, const product *p, axis_set *first) {
    double least = points(s, s->free | p->summed) * multiplications(p);
    axis_set tried = s->pinned;
    *first = 0;
    for (axis_set left = p->summed; left && s->tries++ < MOST_TRIES; left &= left - 1) {
        product inner, rest;
        if (left & -left & tried)
            continue;
        axis_set used = split(s, p, left & -left, &inner, &rest), next;
        bool takes_all = !rest.summed;
        tried |= left & -left;
        if ((takes_all &&
             (!s->can_take_all || (rest.count == 1 && used == (s->free | p->summed)))) ||
            points(s, used & ~inner.summed) > s->most_points ||
            __builtin_popcount(used & ~inner.summed) > TN_MAX_RANK)
            continue;
        double cost = points(s, used) * multiplications(&inner);
        /* A sum that keeps all the results has what is left as its epilogue, which costs nothing.
         */
        if (takes_all && used == (s->free | p->summed))
            cost *= 0.99;
        else if (cost < least)
            cost += STORE_COST * points(s, used & ~inner.summed) + STAGE_COST +
                    cheapest(s, &rest, &next);
        if (cost < least) {
            least = cost;
            *first = inner.summed;
        }
    }
    return least;
}

static double order_stage(const tn_scheduler *s, const tn_stage *stage, axis_set *first) {
    tn_factors factors = tn_factors_of(s->c, stage);
    search t = {.can_take_all = stage->reduction && !stage->initial->uses.buffers};
    TN_EACH (limit, stage->limits)
        t.can_take_all &= tn_limit_is_on_sizes(limit);
    product p = {.count = factors.count};
    if (factors.count >= MOST_FACTORS || stage->all_axes.count > TN_COUNT(t.extents))
        return INFINITY;
    TN_EACH (axis, stage->all_axes) {
        axis_set own = (axis_set)1 << axis_at;
        t.extents[axis_at] = (double)tn_larger(tn_typical_value(s, axis->span), 1);
        *(axis->reduces ? &p.summed : &t.free) |= own;
        TN_EACH (factor, factors)
            p.factors[factor_at] |= tn_node_uses(s->c, factor.value, axis->var) ? own : 0;
        TN_EACH (limit, stage->limits)
            t.pinned |= (limit.axis == axis && !tn_limit_is_on_sizes(limit)) ||
                                tn_index_uses(s->c, limit.slack, axis->var)
                            ? own
                            : 0;
    }
    t.most_points = fmax(MOST_POINTS, GROWTH * points(&t, t.free));
    for (int i = 0; i < p.count; i++)
        t.most_points = fmax(t.most_points, GROWTH * points(&t, p.factors[i]));
    return cheapest(&t, &p, first);
}

double tn_least_multiplications(const tn_scheduler *s, const tn_stage *stage) {
    return order_stage(s, stage, &(axis_set){0});
}

tn_loop_list tn_choose_first_sum(const tn_scheduler *s, const tn_stage *stage) {
    tn_loop_list axes = {0};
    axis_set first = 0;
    order_stage(s, stage, &first);
    TN_EACH (axis, stage->all_axes)
        if (first >> axis_at & 1)
            TN_PUSH(s->c, axes, axis);
    return axes;
}
