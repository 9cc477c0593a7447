/* Constant bounds of an index. Interval arithmetic on its summands gives a first bound. Replacing
 * atoms by their symbolic bounds then tightens it: for i < N, that shows i - N to be at most -1. */
#include "ir/integer.h"
#include "ir/node.h"

/* How many cases one proof may try before it falls back on plain interval arithmetic. */
enum { PROOF_STEPS = 96 };

#define UNKNOWN INT64_MAX

static int64_t negate_bound(int64_t bound) {
    return bound == UNKNOWN ? INT64_MIN : bound == INT64_MIN ? UNKNOWN : -bound;
}

/* Inclusive. INT64_MIN and UNKNOWN leave an end open. */
typedef struct bounds {
    int64_t least, greatest;
} bounds;

static bounds bounds_of(tn_context *c, const tn_index *index) {
    return (bounds){tn_index_least(c, index), tn_index_greatest(c, index)};
}

static int64_t multiply_bounds(int64_t a, int64_t b) {
    bool is_open = a == UNKNOWN || a == INT64_MIN || b == UNKNOWN || b == INT64_MIN;
    if (is_open && a && b)
        return (a < 0) != (b < 0) ? INT64_MIN : UNKNOWN;
    return tn_saturating_mul(a, b);
}

static bounds bounds_of_product(bounds a, bounds b) {
    int64_t corners[] = {multiply_bounds(a.least, b.least), multiply_bounds(a.least, b.greatest),
                         multiply_bounds(a.greatest, b.least),
                         multiply_bounds(a.greatest, b.greatest)};
    bounds result = {corners[0], corners[0]};
    for (int i = 1; i < TN_COUNT(corners); i++)
        result =
            (bounds){tn_smaller(result.least, corners[i]), tn_larger(result.greatest, corners[i])};
    /* A product too large for i64 is still bounded on its near side. */
    return (bounds){tn_smaller(result.least, UNKNOWN - 1),
                    tn_larger(result.greatest, INT64_MIN + 1)};
}

static bounds bounds_of_quotient(bounds a, bounds b) {
    if (b.least == b.greatest && b.least > 0)
        return (bounds){a.least == INT64_MIN ? INT64_MIN : tn_floor_div(a.least, b.least),
                        a.greatest == UNKNOWN ? UNKNOWN : tn_floor_div(a.greatest, b.least)};
    if (b.least >= 0)
        return (bounds){tn_smaller(a.least, 0), tn_larger(a.greatest, 0)};
    int64_t magnitude = tn_larger(a.greatest, negate_bound(a.least));
    return (bounds){negate_bound(magnitude), magnitude};
}

/* The mean of the operands lies between their min and their max. So abs(x), which is max(x, -x),
 * is at least 0. */
static bounds bounds_of_extreme(const tn_atom *atom, bounds a, bounds b) {
    int64_t sum;
    bool has_mean = tn_index_mirrors(atom->left, atom->right, &sum);
    if (atom->kind == TN_ATOM_MIN)
        return (bounds){tn_smaller(a.least, b.least),
                        tn_smaller(tn_smaller(a.greatest, b.greatest),
                                   has_mean ? tn_floor_div(sum, 2) : UNKNOWN)};
    return (bounds){
        tn_larger(tn_larger(a.least, b.least), has_mean ? tn_ceil_div(sum, 2) : INT64_MIN),
        tn_larger(a.greatest, b.greatest)};
}

static bounds bounds_of_atom(tn_context *c, const tn_atom *atom) {
    if (atom->kind == TN_ATOM_VAR)
        return (bounds){atom->var->lower ? tn_index_least(c, atom->var->lower) : INT64_MIN,
                        atom->var->upper ? tn_index_greatest(c, atom->var->upper) : UNKNOWN};
    if (atom->kind == TN_ATOM_VALUE)
        return (bounds){tn_node_least(atom->value), tn_node_greatest(atom->value)};
    bounds a = bounds_of(c, atom->left), b = bounds_of(c, atom->right);
    switch (atom->kind) {
    case TN_ATOM_MUL: return bounds_of_product(a, b);
    case TN_ATOM_DIV: return bounds_of_quotient(a, b);
    case TN_ATOM_MOD:
        return (bounds){b.least < 0 ? b.least + (b.least != INT64_MIN) : 0,
                        b.greatest > 0 ? b.greatest - (b.greatest != UNKNOWN) : 0};
    default: return bounds_of_extreme(atom, a, b);
    }
}

/* `bound` plus the greatest value of the summand. */
static int64_t add_greatest(tn_context *c, int64_t bound, tn_summand x) {
    bounds s = bounds_of_atom(c, x.atom);
    int64_t part = multiply_bounds(x.factor, x.factor > 0 ? s.greatest : s.least), total;
    if (bound == UNKNOWN || part == UNKNOWN || __builtin_add_overflow(bound, part, &total))
        return UNKNOWN;
    return total;
}

static int64_t greatest(tn_context *c, const tn_index *index, int *steps);

/* The greatest value of scale * rest + factor * other. */
static int64_t greatest_with(tn_context *c, int64_t scale, const tn_index *rest, int64_t factor,
                             const tn_index *other, int *steps) {
    if (!other)
        return UNKNOWN;
    c->overflowed = false;
    const tn_index *sum = tn_index_add_scaled(c, tn_index_times(c, rest, scale), factor, other);
    return c->overflowed ? UNKNOWN : greatest(c, sum, steps);
}

/* Replaces the newest atom by what bounds it. No other atom contains that one, and the older atoms
 * that its bounds bring in can cancel against the rest. */
static int64_t eliminate_last(tn_context *c, const tn_index *index, int *steps) {
    tn_summand x = index->summands[index->count - 1];
    const tn_atom *atom = x.atom;
    if (x.factor == INT64_MIN)
        return UNKNOWN;
    const tn_index *rest = tn_index_add_scaled(c, index, -x.factor, tn_index_atom(c, atom));
    if (atom->kind == TN_ATOM_VAR)
        return greatest_with(c, 1, rest, x.factor,
                             x.factor > 0 ? atom->var->upper : atom->var->lower, steps);
    if (atom->kind == TN_ATOM_MIN || atom->kind == TN_ATOM_MAX) {
        int64_t left = greatest_with(c, 1, rest, x.factor, atom->left, steps);
        int64_t right = greatest_with(c, 1, rest, x.factor, atom->right, steps);
        bool either_bounds = (atom->kind == TN_ATOM_MIN) == (x.factor > 0);
        return either_bounds ? tn_smaller(left, right) : tn_larger(left, right);
    }
    int64_t bound = add_greatest(c, greatest(c, rest, steps), x);
    if (atom->kind == TN_ATOM_DIV && !atom->right->count && rest->count) {
        /* Multiply through by d: d * (x / d) lies from x - d + 1 to x. */
        int64_t divisor = atom->right->constant;
        c->overflowed = false;
        const tn_index *dividend = tn_index_plus(c, atom->left, x.factor > 0 ? 0 : 1 - divisor);
        int64_t scaled =
            c->overflowed ? UNKNOWN : greatest_with(c, divisor, rest, x.factor, dividend, steps);
        return scaled == UNKNOWN ? bound : tn_smaller(bound, tn_floor_div(scaled, divisor));
    }
    if (atom->kind == TN_ATOM_MOD && x.factor > 0 && tn_index_least(c, atom->right) > 0)
        return tn_smaller(
            bound, greatest_with(c, 1, rest, x.factor, tn_index_plus(c, atom->right, -1), steps));
    return bound;
}

static int64_t greatest(tn_context *c, const tn_index *index, int *steps) {
    if (!index->count)
        return index->constant;
    if (index->has_greatest)
        return index->greatest;
    int64_t bound = index->constant;
    for (int i = 0; i < index->count; i++)
        bound = add_greatest(c, bound, index->summands[i]);
    if (index->count > 1 && --*steps > 0)
        bound = tn_smaller(bound, eliminate_last(c, index, steps));
    if (*steps > 0) { /* a proof that was cut short may do better when it starts here */
        ((tn_index *)index)->has_greatest = true;
        ((tn_index *)index)->greatest = bound;
    }
    return bound;
}

int64_t tn_index_greatest(tn_context *c, const tn_index *index) {
    bool had_overflowed = c->overflowed;
    int steps = PROOF_STEPS;
    ((tn_index *)index)->greatest = greatest(c, index, &steps);
    ((tn_index *)index)->has_greatest = true;
    c->overflowed = had_overflowed;
    return index->greatest;
}

int64_t tn_index_least(tn_context *c, const tn_index *index) {
    if (!index->count)
        return index->constant;
    if (!index->has_least) {
        bool outer = tn_overflow_begin(c);
        const tn_index *negated = tn_index_times(c, index, -1);
        int64_t bound = tn_overflow_end(c, outer) ? UNKNOWN : tn_index_greatest(c, negated);
        ((tn_index *)index)->least = bound == INT64_MIN ? UNKNOWN - 1 : negate_bound(bound);
        ((tn_index *)index)->has_least = true;
    }
    return index->least;
}
