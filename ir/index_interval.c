/* Symbolic bounds of an index over some of its variables. */
#include "ir/integer.h"
#include "ir/node.h"

typedef struct query {
    tn_context *c;
    tn_ranges ranges;
    uint64_t ranged; /* the mask of the variables in `ranges` */
    int depth, visit;
} query;

static tn_interval interval_of(query *q, const tn_index *index);

static bool is_surely_fixed(const query *q, tn_uses uses) {
    return !uses.buffers && uses.depth <= q->depth && !(uses.vars & q->ranged);
}

static bool is_point(tn_interval a) {
    return a.lower && a.lower == a.upper;
}

static bool is_natural(query *q, tn_interval a) {
    return a.lower && tn_index_is_natural(q->c, a.lower);
}

static const tn_index *apply(query *q, tn_atom_kind kind, const tn_index *a, const tn_index *b) {
    return a && b ? tn_index_apply(q->c, kind, a, b) : NULL;
}

/* Where either bound will do: min(a, b) is at most a, even if b has no upper bound. */
static const tn_index *apply_to_known(query *q, tn_atom_kind kind, const tn_index *a,
                                      const tn_index *b) {
    return a && b ? tn_index_apply(q->c, kind, a, b) : a ? a : b;
}

static tn_interval between(query *q, tn_interval bounds) {
    return (tn_interval){interval_of(q, bounds.lower).lower, interval_of(q, bounds.upper).upper};
}

static tn_interval of_var(query *q, const tn_var *var) {
    TN_EACH (range, q->ranges)
        if (range.var == var)
            return between(q, range.interval);
    if (var->depth > q->depth)
        return between(q, (tn_interval){var->lower, var->upper});
    return (tn_interval){var->index, var->index};
}

static tn_interval of_value(query *q, const tn_atom *atom) {
    bool varies = atom->uses.buffers || atom->uses.depth > q->depth;
    TN_EACH (range, q->ranges)
        varies = varies || tn_node_uses(q->c, atom->value, range.var);
    const tn_index *itself = varies ? NULL : tn_index_atom(q->c, atom);
    return (tn_interval){itself, itself};
}

static tn_interval of_product(query *q, tn_interval a, tn_interval b) {
    if (is_natural(q, a) && is_natural(q, b))
        return (tn_interval){apply(q, TN_ATOM_MUL, a.lower, b.lower),
                             apply(q, TN_ATOM_MUL, a.upper, b.upper)};
    const tn_index *corners[] = {
        apply(q, TN_ATOM_MUL, a.lower, b.lower), apply(q, TN_ATOM_MUL, a.lower, b.upper),
        apply(q, TN_ATOM_MUL, a.upper, b.lower), apply(q, TN_ATOM_MUL, a.upper, b.upper)};
    tn_interval result = {corners[0], corners[0]};
    for (int i = 1; i < TN_COUNT(corners); i++)
        result = (tn_interval){apply(q, TN_ATOM_MIN, result.lower, corners[i]),
                               apply(q, TN_ATOM_MAX, result.upper, corners[i])};
    return result;
}

static tn_interval of_quotient(query *q, tn_interval a, tn_interval b) {
    if (!is_point(b))
        return is_natural(q, a) && is_natural(q, b)
                   ? (tn_interval){tn_index_constant(q->c, 0), a.upper}
                   : (tn_interval){0};
    tn_interval ends = {apply(q, TN_ATOM_DIV, a.lower, b.lower),
                        apply(q, TN_ATOM_DIV, a.upper, b.lower)};
    if (is_natural(q, b))
        return ends;
    return (tn_interval){apply(q, TN_ATOM_MIN, ends.lower, ends.upper),
                         apply(q, TN_ATOM_MAX, ends.lower, ends.upper)};
}

static tn_interval of_remainder(query *q, tn_interval a, tn_interval b) {
    tn_context *c = q->c;
    if (is_point(b) && a.lower && a.upper &&
        tn_index_div(c, a.lower, b.lower) == tn_index_div(c, a.upper, b.lower))
        return (tn_interval){tn_index_mod(c, a.lower, b.lower), tn_index_mod(c, a.upper, b.lower)};
    const tn_index *zero = tn_index_constant(c, 0);
    tn_interval result = {b.lower ? tn_index_min(c, tn_index_plus(c, b.lower, 1), zero) : NULL,
                          b.upper ? tn_index_max(c, tn_index_plus(c, b.upper, -1), zero) : NULL};
    if (is_natural(q, a))
        result.upper = apply_to_known(q, TN_ATOM_MIN, result.upper, a.upper);
    return result;
}

static tn_interval of_atom(query *q, const tn_atom *atom) {
    if (atom->kind == TN_ATOM_VAR)
        return of_var(q, atom->var);
    if (atom->kind == TN_ATOM_VALUE)
        return of_value(q, atom);
    tn_atom_kind kind = (tn_atom_kind)atom->kind;
    tn_interval a = interval_of(q, atom->left), b = interval_of(q, atom->right);
    if (is_point(a) && is_point(b))
        return (tn_interval){apply(q, kind, a.lower, b.lower), apply(q, kind, a.lower, b.lower)};
    switch (kind) {
    case TN_ATOM_MUL: return of_product(q, a, b);
    case TN_ATOM_DIV: return of_quotient(q, a, b);
    case TN_ATOM_MOD: return of_remainder(q, a, b);
    case TN_ATOM_MIN:
        return (tn_interval){apply(q, kind, a.lower, b.lower),
                             apply_to_known(q, kind, a.upper, b.upper)};
    default:
        return (tn_interval){apply_to_known(q, kind, a.lower, b.lower),
                             apply(q, kind, a.upper, b.upper)};
    }
}

/* of_atom, once for each query, and with constant bounds where it finds none. */
static tn_interval remembered(query *q, const tn_atom *atom) {
    if (atom->visit == q->visit)
        return *(const tn_interval *)atom->visited;
    tn_context *c = q->c;
    tn_interval result = of_atom(q, atom);
    const tn_index *itself = tn_index_atom(c, atom);
    if (!result.lower && tn_index_least(c, itself) > INT64_MIN)
        result.lower = tn_index_constant(c, tn_index_least(c, itself));
    if (!result.upper && tn_index_greatest(c, itself) < INT64_MAX)
        result.upper = tn_index_constant(c, tn_index_greatest(c, itself));
    ((tn_atom *)atom)->visited = tn_duplicate(c, &result, sizeof result);
    ((tn_atom *)atom)->visit = q->visit;
    return result;
}

static const tn_index *add_bound(query *q, const tn_index *sum, int64_t factor,
                                 const tn_index *bound) {
    return sum && bound ? tn_index_add_scaled(q->c, sum, factor, bound) : NULL;
}

static tn_interval interval_of(query *q, const tn_index *index) {
    if (!index || is_surely_fixed(q, index->uses))
        return (tn_interval){index, index};
    const tn_index *constant = tn_index_constant(q->c, index->constant);
    tn_interval sum = {constant, constant};
    for (int i = 0; i < index->count; i++) {
        tn_summand x = index->summands[i];
        tn_interval part = remembered(q, x.atom);
        sum.lower = add_bound(q, sum.lower, x.factor, x.factor > 0 ? part.lower : part.upper);
        sum.upper = add_bound(q, sum.upper, x.factor, x.factor > 0 ? part.upper : part.lower);
    }
    return sum;
}

tn_interval tn_index_interval(tn_context *c, const tn_index *index, tn_ranges ranges, int depth) {
    query q = {.c = c, .ranges = ranges, .depth = depth, .visit = ++c->last_visit};
    TN_EACH (range, ranges)
        q.ranged |= tn_uses_bit(range.var->id);
    bool outer = tn_overflow_begin(c);
    tn_interval result = interval_of(&q, index);
    return tn_overflow_end(c, outer) ? (tn_interval){0} : result;
}

tn_interval tn_interval_widen(tn_context *c, tn_interval interval, tn_ranges ranges, int depth) {
    return (tn_interval){tn_index_interval(c, interval.lower, ranges, depth).lower,
                         tn_index_interval(c, interval.upper, ranges, depth).upper};
}
