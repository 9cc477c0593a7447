/* The index algebra: integer polynomials over variables, with division, remainder, min and max.
 * Indices are kept in a normal form and stored once, so equal ones have equal addresses.
 *
 * The normal form is a linear sum of atoms, which are the parts that are not linear. So
 * 2 * (i + 1) + min(j, N) is the constant 2, with the summands 2 * i and 1 * min(j, N). */
#ifndef TN_IR_INDEX_H
#define TN_IR_INDEX_H

#include "ir/context.h"

typedef struct tn_index tn_index;
typedef struct tn_node tn_node;

typedef struct tn_var {
    const char *name;
    tn_type type;   /* only an i64 stands in an index */
    bool is_scalar; /* an input passed by value, as opposed to a size */
    int id;
    const tn_index *index;         /* the variable by itself */
    const tn_index *lower, *upper; /* inclusive, and true wherever it is in scope; null if open */
    int depth;                     /* how many loops enclose its uses, at least; 0 for a size */
} tn_var;

typedef enum tn_atom_kind {
    TN_ATOM_VAR,
    TN_ATOM_VALUE, /* a scalar i64 node that the algebra cannot see into */
    TN_ATOM_MUL,
    TN_ATOM_DIV, /* these two floor, and give 0 for a divisor of 0 */
    TN_ATOM_MOD,
    TN_ATOM_MIN,
    TN_ATOM_MAX,
} tn_atom_kind;

/* What an index or node depends on. Each variable or buffer sets bit `id % 64` of its mask. So a
 * clear bit shows that it is not used, and a set bit only that it may be. */
typedef struct tn_uses {
    uint64_t vars, buffers;
    int depth; /* that of its deepest variable */
} tn_uses;

static inline uint64_t tn_uses_bit(int id) {
    return (uint64_t)1 << (id & 63);
}
static inline tn_uses tn_uses_join(tn_uses a, tn_uses b) {
    return (tn_uses){a.vars | b.vars, a.buffers | b.buffers, a.depth > b.depth ? a.depth : b.depth};
}

/* Whether it depends on a loop or on memory, and not on sizes and scalars alone. */
static inline bool tn_uses_vary(tn_uses uses) {
    return uses.depth || uses.buffers;
}

typedef struct tn_atom {
    int64_t kind; /* a tn_atom_kind, widened so that the key has no padding */
    const tn_var *var;
    const tn_node *value;
    const tn_index *left, *right;
    /* The fields above are its key in the pool. */
    int id; /* greater than the id of any atom in it or in its bounds */
    tn_uses uses;
    int visit;           /* the number of the latest traversal to reach it */
    const void *visited; /* what that one made of it */
} tn_atom;

typedef struct tn_summand {
    int64_t factor;
    const tn_atom *atom;
} tn_summand;

/* constant + the sum of factor * atom, in order of the atoms' ids. */
struct tn_index {
    int id;
    tn_uses uses;
    bool has_least, has_greatest; /* whether the next two have been worked out yet */
    int64_t least, greatest;
    int64_t constant;
    int count;
    const tn_summand *summands;
};

typedef TN_LIST(const tn_index *) tn_indices;
typedef TN_LIST(const tn_var *) tn_vars;

/* An i64 with bounds, such as a loop's counter; and a variable of any type, with none. */
const tn_var *tn_var_new(tn_context *c, const char *name, const tn_index *lower,
                         const tn_index *upper, int depth);
tn_var *tn_var_typed(tn_context *c, const char *name, tn_type type);

const tn_index *tn_index_constant(tn_context *c, int64_t value);
const tn_index *tn_index_atom(tn_context *c, const tn_atom *atom);
const tn_index *tn_index_value(tn_context *c, const tn_node *value);
/* a + factor * b */
const tn_index *tn_index_add_scaled(tn_context *c, const tn_index *a, int64_t factor,
                                    const tn_index *b);
const tn_index *tn_index_add(tn_context *c, const tn_index *a, const tn_index *b);
const tn_index *tn_index_sub(tn_context *c, const tn_index *a, const tn_index *b);
const tn_index *tn_index_plus(tn_context *c, const tn_index *a, int64_t b);
const tn_index *tn_index_times(tn_context *c, const tn_index *a, int64_t b);
/* end - 1 - value, which is at least 0 where `value` is below `end`. */
const tn_index *tn_index_slack(tn_context *c, const tn_index *value, const tn_index *end);
const tn_index *tn_index_mul(tn_context *c, const tn_index *a, const tn_index *b);
const tn_index *tn_index_div(tn_context *c, const tn_index *a, const tn_index *b);
const tn_index *tn_index_mod(tn_context *c, const tn_index *a, const tn_index *b);
const tn_index *tn_index_floor_div(tn_context *c, const tn_index *a, int64_t b);
const tn_index *tn_index_ceil_div(tn_context *c, const tn_index *a, int64_t b);
/* Where the test rest + slope * x >= 0 changes: the first x that passes it if the slope is
 * positive, and the first that fails it if that is negative. For 27 - 8 * x >= 0, that is 4. */
const tn_index *tn_index_crossing(tn_context *c, const tn_index *rest, int64_t slope);
const tn_index *tn_index_min(tn_context *c, const tn_index *a, const tn_index *b);
const tn_index *tn_index_max(tn_context *c, const tn_index *a, const tn_index *b);
/* One of mul, div, mod, min and max, by its kind. */
const tn_index *tn_index_apply(tn_context *c, tn_atom_kind kind, const tn_index *a,
                               const tn_index *b);
/* Likewise, but the operands stay whole, and a min, max or remainder stays even where it changes
 * nothing. The intervals of such an index are those of interval arithmetic on what was written. */
const tn_index *tn_index_apply_verbatim(tn_context *c, tn_atom_kind kind, const tn_index *a,
                                        const tn_index *b);

static inline bool tn_index_is_constant(const tn_index *index) {
    return !index->count;
}
static inline bool tn_index_is(const tn_index *index, int64_t value) {
    return index && !index->count && index->constant == value;
}
/* Joins quotients and remainders that add up to their dividend: 4 * (i / 4) + i % 4 becomes i. */
const tn_index *tn_index_collapse(tn_context *c, const tn_index *index);

/* The atom that `index` consists of, or null. */
const tn_atom *tn_index_as_atom(const tn_index *index);

/* Whether `to` - `from` is a constant, which is then in `distance`. */
bool tn_index_distance(const tn_index *from, const tn_index *to, int64_t *distance);

/* Whether `a` + `b` is a constant, which is then in `sum`. */
bool tn_index_mirrors(const tn_index *a, const tn_index *b, int64_t *sum);

bool tn_index_uses(tn_context *c, const tn_index *index, const tn_var *var);

/* How much `index` grows when `var` grows by 1, or null if that is not always the same. */
const tn_index *tn_index_stride(tn_context *c, const tn_index *index, const tn_var *var);

/* Constant bounds, wherever the variables are in scope. INT64_MIN and INT64_MAX mean unknown. */
int64_t tn_index_least(tn_context *c, const tn_index *index);
int64_t tn_index_greatest(tn_context *c, const tn_index *index);

static inline bool tn_index_is_natural(tn_context *c, const tn_index *index) {
    return tn_index_least(c, index) >= 0;
}

/* Whether it is like i / N or i % N: the dividend varies, and the divisor is a run-time size. */
static inline bool tn_divides_by_size(const tn_atom *atom) {
    return (atom->kind == TN_ATOM_DIV || atom->kind == TN_ATOM_MOD) && atom->right->count &&
           !tn_uses_vary(atom->right->uses) && tn_uses_vary(atom->left->uses);
}

static inline bool tn_index_fits_i32(tn_context *c, const tn_index *index) {
    return tn_index_least(c, index) >= INT32_MIN && tn_index_greatest(c, index) <= INT32_MAX;
}

/* What a clamp, a reflection or a wrap comes to away from the borders: i for min(i, N - 1), for
 * min(i, M - i) and, unless it wraps many times, for i % M. Null for any other atom. An operand
 * "moves" if it depends on the loops that the caller cares about. */
const tn_index *tn_unclamped_operand(tn_context *c, const tn_atom *atom, bool left_moves,
                                     bool right_moves);

/* Inclusive symbolic bounds; null means unknown. */
typedef struct tn_interval {
    const tn_index *lower, *upper;
} tn_interval;

typedef struct tn_range {
    const tn_var *var;
    tn_interval interval;
} tn_range;

typedef TN_LIST(tn_range) tn_ranges;

/* The bounds of an index while the variables in `ranges` run over those, and any deeper than
 * `depth` run between their own bounds. The result uses neither those variables nor memory.
 * With j from 0 to 7, 8 * i + j lies from 8 * i to 8 * i + 7. A null index has no bounds. */
tn_interval tn_index_interval(tn_context *c, const tn_index *index, tn_ranges ranges, int depth);

/* Likewise for all that lies between two indices. */
tn_interval tn_interval_widen(tn_context *c, tn_interval interval, tn_ranges ranges, int depth);

const char *tn_index_text(tn_context *c, const tn_index *index);

#endif
