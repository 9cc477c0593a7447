/* Building indices in normal form. */
#include "ir/index.h"

#include "ir/integer.h"
#include "ir/node.h"

#include <string.h>

enum {
    MOST_SUMMANDS = 128,
    MOST_EXPANDED = 36, /* a product with more summands than this is left as a product */
    MOST_FACTORS = 32,
};

/* An index being built. The constant and the summands in use are its key in the pool, which stores
 * the tn_index just after them; `room` lets it copy that many bytes even when all are in use. */
typedef struct sum {
    int64_t constant;
    tn_summand summands[MOST_SUMMANDS];
    tn_index room;
    int count;
} sum;

static int64_t add(tn_context *c, int64_t a, int64_t b) {
    int64_t result;
    c->overflowed |= __builtin_add_overflow(a, b, &result);
    return result;
}

static int64_t multiply(tn_context *c, int64_t a, int64_t b) {
    int64_t result;
    c->overflowed |= __builtin_mul_overflow(a, b, &result);
    return result;
}

static void start(sum *s, int64_t constant) {
    s->constant = constant;
    s->count = 0;
}

static void append(tn_context *c, sum *s, int64_t factor, const tn_atom *atom) {
    if (s->count == MOST_SUMMANDS)
        c->overflowed = true;
    else if (factor)
        s->summands[s->count++] = (tn_summand){factor, atom};
}

static const tn_index *finish(tn_context *c, sum *s) {
    size_t key_bytes = sizeof s->constant + (size_t)s->count * sizeof *s->summands;
    bool is_new;
    char *stored = tn_intern(c, &c->indices, s, key_bytes, key_bytes + sizeof(tn_index), &is_new);
    tn_index *index = (tn_index *)(stored + key_bytes);
    if (is_new) {
        *index = (tn_index){.id = ++c->last_id, .constant = s->constant, .count = s->count};
        index->summands = (const tn_summand *)(stored + sizeof s->constant);
        for (int i = 0; i < s->count; i++)
            index->uses = tn_uses_join(index->uses, s->summands[i].atom->uses);
    }
    return index;
}

const tn_index *tn_index_constant(tn_context *c, int64_t value) {
    sum s;
    start(&s, value);
    return finish(c, &s);
}

const tn_index *tn_index_atom(tn_context *c, const tn_atom *atom) {
    sum s;
    start(&s, 0);
    append(c, &s, 1, atom);
    return finish(c, &s);
}

const tn_atom *tn_index_as_atom(const tn_index *index) {
    bool is_atom = index->count == 1 && !index->constant && index->summands[0].factor == 1;
    return is_atom ? index->summands[0].atom : NULL;
}

bool tn_index_distance(const tn_index *from, const tn_index *to, int64_t *distance) {
    return from->count == to->count &&
           !memcmp(from->summands, to->summands, (size_t)from->count * sizeof *from->summands) &&
           !__builtin_sub_overflow(to->constant, from->constant, distance);
}

bool tn_index_mirrors(const tn_index *a, const tn_index *b, int64_t *sum) {
    if (a->count != b->count)
        return false;
    for (int i = 0; i < a->count; i++)
        if (a->summands[i].atom != b->summands[i].atom ||
            __builtin_add_overflow(a->summands[i].factor, b->summands[i].factor, sum) || *sum)
            return false;
    return !__builtin_add_overflow(a->constant, b->constant, sum);
}

static const tn_index *make_atom(tn_context *c, tn_atom form, tn_uses uses) {
    bool is_new;
    tn_atom *atom = tn_intern(c, &c->atoms, &form, offsetof(tn_atom, id), sizeof form, &is_new);
    if (is_new) {
        atom->id = ++c->last_id;
        atom->uses = uses;
    }
    return tn_index_atom(c, atom);
}

static const tn_index *compound(tn_context *c, tn_atom_kind kind, const tn_index *left,
                                const tn_index *right) {
    return make_atom(c, (tn_atom){.kind = kind, .left = left, .right = right},
                     tn_uses_join(left->uses, right->uses));
}

static tn_var *new_var(tn_context *c, const char *name, tn_type type, int depth) {
    tn_var *var =
        TN_MAKE(c, tn_var, .name = name, .type = type, .id = ++c->last_id, .depth = depth);
    if (type == TN_I64)
        var->index = make_atom(c, (tn_atom){.kind = TN_ATOM_VAR, .var = var},
                               (tn_uses){.vars = tn_uses_bit(var->id), .depth = depth});
    return var;
}

const tn_var *tn_var_new(tn_context *c, const char *name, const tn_index *lower,
                         const tn_index *upper, int depth) {
    tn_var *var = new_var(c, name, TN_I64, depth);
    var->lower = lower;
    var->upper = upper;
    return var;
}

tn_var *tn_var_typed(tn_context *c, const char *name, tn_type type) {
    return new_var(c, name, type, 0);
}

const tn_index *tn_index_value(tn_context *c, const tn_node *value) {
    if (value->op == TN_OP_INDEX)
        return value->index;
    if (value->op == TN_OP_CONSTANT)
        return tn_index_constant(c, value->constant.integer);
    return make_atom(c, (tn_atom){.kind = TN_ATOM_VALUE, .value = value}, value->uses);
}

const tn_index *tn_index_add_scaled(tn_context *c, const tn_index *a, int64_t factor,
                                    const tn_index *b) {
    if (!factor || tn_index_is(b, 0))
        return a;
    sum s;
    start(&s, add(c, a->constant, multiply(c, factor, b->constant)));
    for (int i = 0, j = 0; i < a->count || j < b->count;) {
        bool a_first =
            j == b->count || (i < a->count && a->summands[i].atom->id <= b->summands[j].atom->id);
        const tn_atom *atom = a_first ? a->summands[i].atom : b->summands[j].atom;
        int64_t total = a_first ? a->summands[i++].factor : 0;
        if (j < b->count && b->summands[j].atom == atom)
            total = add(c, total, multiply(c, factor, b->summands[j++].factor));
        append(c, &s, total, atom);
    }
    return finish(c, &s);
}

const tn_index *tn_index_add(tn_context *c, const tn_index *a, const tn_index *b) {
    return tn_index_add_scaled(c, a, 1, b);
}

const tn_index *tn_index_sub(tn_context *c, const tn_index *a, const tn_index *b) {
    return tn_index_add_scaled(c, a, -1, b);
}

const tn_index *tn_index_plus(tn_context *c, const tn_index *a, int64_t b) {
    return tn_index_add(c, a, &(tn_index){.constant = b});
}

const tn_index *tn_index_times(tn_context *c, const tn_index *a, int64_t b) {
    return tn_index_add_scaled(c, tn_index_constant(c, 0), b, a);
}

const tn_index *tn_index_slack(tn_context *c, const tn_index *value, const tn_index *end) {
    return tn_index_plus(c, tn_index_sub(c, end, value), -1);
}

/* Inserts the factors of `atom` among `count` that are sorted by id, and gives the new count. */
static int gather_factors(const tn_atom *atom, const tn_atom **factors, int count) {
    const tn_atom *left = atom->kind == TN_ATOM_MUL ? tn_index_as_atom(atom->left) : NULL;
    const tn_atom *right = left ? tn_index_as_atom(atom->right) : NULL;
    if (count >= MOST_FACTORS)
        return MOST_FACTORS + 1;
    if (right)
        return gather_factors(right, factors, gather_factors(left, factors, count));
    int at = count;
    for (; at && factors[at - 1]->id > atom->id; at--)
        factors[at] = factors[at - 1];
    factors[at] = atom;
    return count + 1;
}

/* A product is a chain in order of id, as in (M * N) * i. Sizes and outer loops are made first, so
 * their part of it can be hoisted. */
static const tn_index *multiply_atoms(tn_context *c, const tn_atom *a, const tn_atom *b) {
    const tn_atom *factors[MOST_FACTORS];
    int count = gather_factors(b, factors, gather_factors(a, factors, 0));
    if (count > MOST_FACTORS) {
        c->overflowed = true;
        return tn_index_atom(c, a);
    }
    const tn_index *product = tn_index_atom(c, factors[0]);
    for (int i = 1; i < count; i++)
        product = compound(c, TN_ATOM_MUL, product, tn_index_atom(c, factors[i]));
    return product;
}

const tn_index *tn_index_mul(tn_context *c, const tn_index *a, const tn_index *b) {
    if (!a->count)
        return tn_index_times(c, b, a->constant);
    if (!b->count)
        return tn_index_times(c, a, b->constant);
    if ((a->count + 1) * (b->count + 1) > MOST_EXPANDED)
        return a->id < b->id ? compound(c, TN_ATOM_MUL, a, b) : compound(c, TN_ATOM_MUL, b, a);
    const tn_index *product = tn_index_times(c, b, a->constant);
    for (int i = 0; i < a->count; i++) {
        tn_summand x = a->summands[i];
        product = tn_index_add_scaled(c, product, multiply(c, x.factor, b->constant),
                                      tn_index_atom(c, x.atom));
        for (int j = 0; j < b->count; j++)
            product = tn_index_add_scaled(c, product, multiply(c, x.factor, b->summands[j].factor),
                                          multiply_atoms(c, x.atom, b->summands[j].atom));
    }
    return product;
}

/* An index as divisor * quotient + rest. */
typedef struct parts {
    const tn_index *quotient, *rest;
    bool is_exact; /* 0 <= rest < divisor */
} parts;

/* For the divisor 4, 8 * i + j + 5 has the quotient 2 * i + 1 and the rest j + 1. */
static parts separate(tn_context *c, const tn_index *a, int64_t divisor) {
    sum quotient, rest;
    start(&quotient, tn_floor_div(a->constant, divisor));
    start(&rest, tn_floor_mod(a->constant, divisor));
    for (int i = 0; i < a->count; i++) {
        tn_summand x = a->summands[i];
        if (x.factor % divisor)
            append(c, &rest, x.factor, x.atom);
        else
            append(c, &quotient, x.factor / divisor, x.atom);
    }
    parts p = {finish(c, &quotient), finish(c, &rest), false};
    int64_t least = tn_index_least(c, p.rest), greatest = tn_index_greatest(c, p.rest);
    int64_t carry = tn_floor_div(least, divisor);
    if (least == INT64_MIN || greatest == INT64_MAX || carry != tn_floor_div(greatest, divisor))
        return p;
    return (parts){tn_index_plus(c, p.quotient, carry),
                   tn_index_add_scaled(c, p.rest, -carry, tn_index_constant(c, divisor)), true};
}

/* A factor of the divisor that `a` separates by exactly, as 4 does for (4i + j) / 16 with j < 4. */
static int64_t find_common_factor(tn_context *c, const tn_index *a, int64_t divisor, parts *p) {
    for (int i = 0; i < a->count; i++) {
        int64_t factor = tn_gcd(divisor, a->summands[i].factor);
        if (factor > 1 && (*p = separate(c, a, factor)).is_exact)
            return factor;
    }
    return 0;
}

static bool divides_by_constant(const tn_atom *atom, tn_atom_kind kind) {
    return atom->kind == kind && !atom->right->count;
}

const tn_index *tn_index_floor_div(tn_context *c, const tn_index *a, int64_t b) {
    parts whole = separate(c, a, b), p;
    if (whole.is_exact)
        return whole.quotient;
    const tn_index *rest = whole.rest;
    int64_t factor = find_common_factor(c, rest, b, &p);
    if (factor)
        return tn_index_add(c, whole.quotient, tn_index_floor_div(c, p.quotient, b / factor));
    /* (x / d + r) / b is (x + r * d) / (d * b). */
    const tn_atom *inner = rest->summands[0].atom;
    if (rest->count == 1 && rest->summands[0].factor == 1 &&
        divides_by_constant(inner, TN_ATOM_DIV) &&
        tn_saturating_mul(inner->right->constant, b) < INT32_MAX) {
        const tn_index *dividend =
            tn_index_add_scaled(c, inner->left, rest->constant, inner->right);
        if (tn_index_greatest(c, dividend) < INT64_MAX)
            return tn_index_add(c, whole.quotient,
                                tn_index_floor_div(c, dividend, inner->right->constant * b));
    }
    return tn_index_add(c, whole.quotient, compound(c, TN_ATOM_DIV, rest, tn_index_constant(c, b)));
}

const tn_index *tn_index_ceil_div(tn_context *c, const tn_index *a, int64_t b) {
    return tn_index_floor_div(c, tn_index_plus(c, a, b - 1), b);
}

const tn_index *tn_index_crossing(tn_context *c, const tn_index *rest, int64_t slope) {
    return slope > 0 ? tn_index_ceil_div(c, tn_index_times(c, rest, -1), slope)
                     : tn_index_ceil_div(c, tn_index_plus(c, rest, 1), -slope);
}

static const tn_index *floor_mod(tn_context *c, const tn_index *a, int64_t b) {
    parts whole = separate(c, a, b), p;
    const tn_index *rest = whole.rest;
    if (whole.is_exact)
        return rest;
    /* Under a remainder by b, a remainder by a multiple of b changes nothing. */
    for (int i = 0; i < rest->count; i++) {
        tn_summand x = rest->summands[i];
        if (divides_by_constant(x.atom, TN_ATOM_MOD) && x.atom->right->constant % b == 0 &&
            (x.factor == 1 || x.factor == -1)) {
            const tn_index *change = tn_index_sub(c, x.atom->left, tn_index_atom(c, x.atom));
            const tn_index *plain = tn_index_add_scaled(c, rest, x.factor, change);
            if (tn_index_least(c, plain) > INT64_MIN && tn_index_greatest(c, plain) < INT64_MAX)
                return floor_mod(c, plain, b);
        }
    }
    int64_t factor = find_common_factor(c, rest, b, &p);
    if (factor)
        return tn_index_add_scaled(c, p.rest, factor, floor_mod(c, p.quotient, b / factor));
    return compound(c, TN_ATOM_MOD, rest, tn_index_constant(c, b));
}

const tn_index *tn_index_div(tn_context *c, const tn_index *a, const tn_index *b) {
    if (tn_index_is(a, 0) || tn_index_is(b, 0))
        return tn_index_constant(c, 0);
    if (b->count)
        return compound(c, TN_ATOM_DIV, a, b);
    if (b->constant > 0)
        return tn_index_floor_div(c, a, b->constant);
    c->overflowed |= b->constant == INT64_MIN;
    return tn_index_floor_div(c, tn_index_times(c, a, -1), -tn_larger(b->constant, -INT64_MAX));
}

/* No remainder is needed where the quotient is known to be -1, 0 or 1: for 0 <= i < N, (i + N) % N
 * is i. */
static const tn_index *mod_by_variable(tn_context *c, const tn_index *a, const tn_index *b) {
    bool cannot_overflow = tn_index_least(c, a) > INT64_MIN / 4 &&
                           tn_index_greatest(c, a) < INT64_MAX / 4 && tn_index_least(c, b) > 0 &&
                           tn_index_greatest(c, b) < INT64_MAX / 4;
    int reach = cannot_overflow ? 1 : 0;
    for (int quotient = -reach; quotient <= reach; quotient++) {
        const tn_index *rest = tn_index_add_scaled(c, a, -quotient, b);
        if (tn_index_is_natural(c, rest) && tn_index_greatest(c, tn_index_sub(c, rest, b)) < 0)
            return rest;
    }
    return compound(c, TN_ATOM_MOD, a, b);
}

const tn_index *tn_index_mod(tn_context *c, const tn_index *a, const tn_index *b) {
    if (tn_index_is(a, 0) || tn_index_is(b, 0))
        return tn_index_constant(c, 0);
    if (b->count)
        return mod_by_variable(c, a, b);
    if (b->constant > 0)
        return floor_mod(c, a, b->constant);
    c->overflowed |= b->constant == INT64_MIN;
    return tn_index_times(
        c, floor_mod(c, tn_index_times(c, a, -1), -tn_larger(b->constant, -INT64_MAX)), -1);
}

/* A reflection that goes past each end at most once needs no remainder: for x from -m / 2 to m,
 * min(x % m, m - x % m) is max(min(x, m - x), -x). Null for any other minimum. */
static const tn_index *reflect_once(tn_context *c, const tn_index *phase, const tn_index *mirror) {
    const tn_atom *atom = tn_index_as_atom(phase);
    int64_t period;
    if (!atom || !divides_by_constant(atom, TN_ATOM_MOD) ||
        !tn_index_mirrors(phase, mirror, &period) || period != atom->right->constant ||
        period > INT32_MAX || !tn_index_fits_i32(c, atom->left))
        return NULL;
    int64_t periods = tn_floor_div(tn_index_least(c, atom->left) + period / 2, period);
    const tn_index *x = tn_index_plus(c, atom->left, -periods * period),
                   *opposite = tn_index_times(c, x, -1);
    if (tn_index_greatest(c, x) > period)
        return NULL;
    return tn_index_max(c, tn_index_min(c, x, tn_index_plus(c, opposite, period)), opposite);
}

static const tn_index *extreme(tn_context *c, tn_atom_kind kind, const tn_index *a,
                               const tn_index *b) {
    bool outer = tn_overflow_begin(c);
    const tn_index *difference = tn_index_sub(c, a, b);
    bool is_known = !tn_overflow_end(c, outer);
    if (is_known && tn_index_greatest(c, difference) <= 0)
        return kind == TN_ATOM_MIN ? a : b;
    if (is_known && tn_index_is_natural(c, difference))
        return kind == TN_ATOM_MIN ? b : a;
    for (int side = 0; kind == TN_ATOM_MIN && side < 2; side++) {
        const tn_index *reflection = side ? reflect_once(c, b, a) : reflect_once(c, a, b);
        if (reflection)
            return reflection;
    }
    bool is_ordered = !b->count || (a->count && a->id < b->id);
    return is_ordered ? compound(c, kind, a, b) : compound(c, kind, b, a);
}

const tn_index *tn_index_min(tn_context *c, const tn_index *a, const tn_index *b) {
    return extreme(c, TN_ATOM_MIN, a, b);
}

const tn_index *tn_index_max(tn_context *c, const tn_index *a, const tn_index *b) {
    return extreme(c, TN_ATOM_MAX, a, b);
}

const tn_index *tn_index_apply(tn_context *c, tn_atom_kind kind, const tn_index *a,
                               const tn_index *b) {
    switch (kind) {
    case TN_ATOM_MUL: return tn_index_mul(c, a, b);
    case TN_ATOM_DIV: return tn_index_div(c, a, b);
    case TN_ATOM_MOD: return tn_index_mod(c, a, b);
    default: return extreme(c, kind, a, b);
    }
}

const tn_index *tn_index_apply_verbatim(tn_context *c, tn_atom_kind kind, const tn_index *a,
                                        const tn_index *b) {
    bool loses_nothing = (!tn_uses_vary(a->uses) && !tn_uses_vary(b->uses)) ||
                         (kind == TN_ATOM_MUL && (!a->count || !b->count));
    if (loses_nothing)
        return tn_index_apply(c, kind, a, b);
    /* A constant divisor in an atom is positive. */
    if ((kind != TN_ATOM_DIV && kind != TN_ATOM_MOD) || b->count || b->constant > 0)
        return compound(c, kind, a, b);
    if (!b->constant || b->constant == INT64_MIN)
        return tn_index_apply(c, kind, a, b);
    const tn_index *negated = tn_index_times(c, a, -1);
    return tn_index_times(c, compound(c, kind, negated, tn_index_times(c, b, -1)),
                          kind == TN_ATOM_DIV ? 1 : -1);
}

const tn_index *tn_index_collapse(tn_context *c, const tn_index *index) {
    for (int i = 0; i < index->count; i++) {
        tn_summand x = index->summands[i];
        if (!divides_by_constant(x.atom, TN_ATOM_MOD))
            continue;
        const tn_index *quotient = tn_index_div(c, x.atom->left, x.atom->right);
        /* Write x % d as x - d * (x / d), and keep that if the quotient cancels. */
        const tn_index *spelled =
            tn_index_add_scaled(c, x.atom->left, -x.atom->right->constant, quotient);
        const tn_index *joined = tn_index_add_scaled(
            c, index, x.factor, tn_index_sub(c, spelled, tn_index_atom(c, x.atom)));
        bool has_quotient = false;
        for (int j = 0; j < joined->count; j++)
            has_quotient |= joined->summands[j].atom == tn_index_as_atom(quotient);
        if (tn_index_as_atom(quotient) && !has_quotient)
            return tn_index_collapse(c, joined);
    }
    return index;
}
