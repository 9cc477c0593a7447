/* The remainder of a sum that may wrap, as (x + s) % W does for an i64 scalar. Left opaque, it
 * would make a gather of a row that is only rolled.
 *
 * The sum wraps at most once along x, and then loses 2^64. So the remainder is that of
 * x + s % W - (2^64 % W) * wraps, where `wraps` is 0 or 1. That is written as a quotient of x, at
 * whose steps the lowering cuts the row. */
#include "schedule/import/importer.h"

#define SPAN (4 * TN_MAX_SIZE)

/* A sum as a part that moves, from 0 to under SPAN, and the wrapped value of the rest. */
typedef struct shifted {
    const tn_index *moving;
    const tn_node *shift;
} shifted;

static const tn_node *with_constant(tn_context *c, tn_op op, const tn_node *a, int64_t b) {
    bool is_neutral = op == TN_OP_MUL ? b == 1 : b == 0;
    return is_neutral ? a : tn_node_binary(c, op, a, tn_node_integer(c, TN_I64, b));
}

/* Its shift is null if the sum has no such form. */
static shifted take_apart(tn_context *c, const tn_index *sum) {
    shifted parts = {tn_index_constant(c, 0), NULL};
    for (int i = 0; i < sum->count; i++) {
        tn_summand x = sum->summands[i];
        const tn_index *atom = tn_index_atom(c, x.atom);
        if (tn_uses_vary(atom->uses)) {
            parts.moving = tn_index_add_scaled(c, parts.moving, x.factor, atom);
            continue;
        }
        /* As an index, a product is taken not to overflow. */
        if (x.atom->kind == TN_ATOM_MUL)
            return (shifted){0};
        const tn_node *part = with_constant(c, TN_OP_MUL, tn_node_index(c, atom), x.factor);
        parts.shift = parts.shift ? tn_node_binary(c, TN_OP_ADD, parts.shift, part) : part;
    }
    int64_t least = tn_index_least(c, parts.moving);
    if (!parts.shift || !parts.moving->count || parts.moving->uses.buffers || least <= -SPAN / 2 ||
        tn_index_greatest(c, parts.moving) >= SPAN / 2)
        return (shifted){0};
    parts.shift = with_constant(c, TN_OP_ADD, parts.shift, sum->constant);
    return (shifted){tn_index_plus(c, parts.moving, -least),
                     with_constant(c, TN_OP_ADD, parts.shift, least)};
}

/* 1 where the sum passes the greatest i64, and else 0. */
static const tn_index *count_wraps(tn_context *c, shifted parts) {
    int64_t safe = INT64_MAX - SPAN + 1;
    const tn_node *excess =
        with_constant(c, TN_OP_SUB, with_constant(c, TN_OP_MAX, parts.shift, safe), safe);
    /* The remainder changes nothing, but tells the algebra its range. */
    const tn_index *lead = tn_index_mod(c, tn_index_value(c, excess), tn_index_constant(c, SPAN));
    return tn_index_floor_div(c, tn_index_add(c, parts.moving, lead), SPAN);
}

const tn_index *tn_wrapped_remainder(tn_context *c, const tn_index *sum, const tn_index *divisor) {
    enum { ROOMS_IN_2_TO_64 = 8 };
    shifted parts = take_apart(c, sum);
    if (!parts.shift || tn_uses_vary(divisor->uses) || !tn_index_is_natural(c, divisor) ||
        tn_index_greatest(c, divisor) > SPAN)
        return NULL;
    const tn_index *shift = tn_index_mod(c, tn_index_value(c, parts.shift), divisor);
    const tn_index *loss = tn_index_mul(c, tn_index_mod(c, tn_index_constant(c, TN_ROOMY), divisor),
                                        count_wraps(c, parts));
    return tn_index_mod(
        c, tn_index_add_scaled(c, tn_index_add(c, parts.moving, shift), -ROOMS_IN_2_TO_64, loss),
        divisor);
}
