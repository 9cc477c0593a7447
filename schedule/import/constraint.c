/* Tests, and integer terms that the algebra cannot see into, as constraints for the proofs. */
#include "schedule/import/importer.h"

/* a + gap <= b, decided here if it can never hold. */
static const tn_constraint *order(tn_context *c, const tn_index *a, int64_t gap,
                                  const tn_index *b) {
    const tn_constraint *is_ordered = tn_constraint_order(c, a, gap, b);
    return is_ordered && tn_index_greatest(c, is_ordered->index) < 0 ? tn_constraint_never(c)
                                                                     : is_ordered;
}

static const tn_constraint *is_negative(tn_context *c, const tn_index *a) {
    return order(c, a, 1, tn_index_constant(c, 0));
}

/* Likewise for values of a type. A large u64 is negative as an index, and above those that
 * are not. */
static const tn_constraint *order_as(tn_context *c, tn_type type, const tn_index *a, int64_t gap,
                                     const tn_index *b) {
    const tn_constraint *as_signed = order(c, a, gap, b);
    if (type != TN_U64)
        return as_signed;
    const tn_constraint *a_is_small = order(c, tn_index_constant(c, 0), 0, a);
    const tn_constraint *b_is_large = is_negative(c, b);
    return tn_constraint_or(
        c, tn_constraint_and(c, a_is_small, as_signed),
        tn_constraint_and(c, b_is_large, tn_constraint_or(c, a_is_small, as_signed)));
}

static const tn_index *operand_of(tn_importer *im, const tn_term *term, int at,
                                  tn_reading reading) {
    return tn_import_index(im, term->operands.items[at], NULL, reading);
}

static const tn_constraint *of_comparison(tn_importer *im, const tn_term *test, bool holds) {
    tn_context *c = im->c;
    const tn_index *a = operand_of(im, test, 0, TN_READING_CHECKED);
    const tn_index *b = operand_of(im, test, 1, TN_READING_CHECKED);
    if (test->op == (holds ? TN_OP_EQ : TN_OP_NE))
        return tn_constraint_equal(c, a, b);
    if (test->op == TN_OP_EQ || test->op == TN_OP_NE)
        return tn_constraint_or(c, order(c, a, 1, b), order(c, b, 1, a));
    bool is_strict = (test->op == TN_OP_LT || test->op == TN_OP_GT) == holds;
    bool a_is_less = (test->op == TN_OP_LT || test->op == TN_OP_LE) == holds;
    return order_as(c, test->operands.items[0]->type, a_is_less ? a : b, is_strict,
                    a_is_less ? b : a);
}

static const tn_constraint *of_test(tn_importer *im, const tn_term *test, bool holds) {
    const tn_term *const *operands = test->operands.items;
    if (test->op == TN_OP_NOT)
        return tn_import_constraint(im, operands[0], !holds);
    if (test->op == TN_OP_AND || test->op == TN_OP_OR) {
        const tn_constraint *a = tn_import_constraint(im, operands[0], holds);
        const tn_constraint *b = tn_import_constraint(im, operands[1], holds);
        return (test->op == TN_OP_AND) == holds ? tn_constraint_and(im->c, a, b)
                                                : tn_constraint_or(im->c, a, b);
    }
    bool compares = test->op >= TN_OP_EQ && test->op <= TN_OP_GE;
    return compares && tn_type_is_integer(operands[0]->type) ? of_comparison(im, test, holds)
                                                             : NULL;
}

const tn_constraint *tn_import_constraint(tn_importer *im, const tn_term *test, bool holds) {
    tn_imported *known = tn_imported_of(im, test);
    if (!known->has_constraint[holds])
        known->constraint[holds] = of_test(im, test, holds);
    known->has_constraint[holds] = true;
    return known->constraint[holds];
}

/* The value is `a` where `first` holds, and `b` where `second` does. */
static const tn_constraint *one_of(tn_context *c, const tn_index *value, const tn_constraint *first,
                                   const tn_index *a, const tn_constraint *second,
                                   const tn_index *b) {
    return tn_constraint_or(c, tn_constraint_and(c, first, tn_constraint_equal(c, value, a)),
                            tn_constraint_and(c, second, tn_constraint_equal(c, value, b)));
}

static const tn_constraint *of_selection(tn_importer *im, const tn_index *value,
                                         const tn_term *test, const tn_index *a,
                                         const tn_index *b) {
    const tn_constraint *holds = tn_import_constraint(im, test, true);
    return one_of(im->c, value, holds, a, tn_import_constraint(im, test, false), b);
}

/* An operator on a u64 that may be too large for an index. */
static const tn_constraint *of_large_operand(tn_importer *im, const tn_index *value,
                                             const tn_term *term) {
    tn_context *c = im->c;
    const tn_index *zero = tn_index_constant(c, 0),
                   *a = operand_of(im, term, 0, TN_READING_UNCHECKED);
    const tn_index *b = term->operands.count > 1 ? operand_of(im, term, 1, TN_READING_UNCHECKED)
                                                 : zero,
                   *if_small;
    switch (term->op) {
    case TN_OP_MIN:
    case TN_OP_MAX:
        return one_of(c, value, order_as(c, TN_U64, a, 0, b), term->op == TN_OP_MIN ? a : b,
                      order_as(c, TN_U64, b, 1, a), term->op == TN_OP_MIN ? b : a);
    case TN_OP_MOD:
        return tn_constraint_or(
            c, is_negative(c, b),
            tn_constraint_and(c, order(c, zero, 0, value),
                              order(c, value, 0, tn_index_max(c, tn_index_plus(c, b, -1), zero))));
    case TN_OP_DIV: if_small = tn_index_div(c, a, b); break;
    case TN_OP_SHR:
        if (b->count || b->constant < 0 || b->constant > 62)
            return NULL;
        if_small = tn_index_floor_div(c, a, (int64_t)1 << b->constant);
        break;
    case TN_OP_SATURATE:
        if_small = term->type == TN_U64
                       ? a
                       : tn_index_min(c, a, tn_index_constant(c, tn_type_greatest(term->type)));
        break;
    default: return tn_constraint_equal(c, value, a);
    }
    return tn_constraint_or(c, tn_constraint_equal(c, value, if_small),
                            tn_constraint_or(c, is_negative(c, a), is_negative(c, b)));
}

/* The value is what `unwrapped` wraps to in the type. */
static const tn_constraint *of_wrapping(tn_context *c, const tn_index *value, tn_type type,
                                        const tn_index *unwrapped) {
    int bits = 8 * tn_type_size(type);
    if (bits < 64) {
        const tn_var *turns = tn_var_new(c, "turns", NULL, NULL, tn_uses_vary(value->uses));
        return tn_constraint_equal(c, unwrapped,
                                   tn_index_add_scaled(c, value, (int64_t)1 << bits, turns->index));
    }
    const tn_constraint *is_far =
        tn_constraint_or(c, order(c, unwrapped, 1, tn_index_constant(c, -TN_ROOMY)),
                         order(c, tn_index_constant(c, TN_ROOMY), 1, unwrapped));
    return tn_constraint_or(c, tn_constraint_equal(c, value, unwrapped), is_far);
}

const tn_constraint *tn_import_definition(void *importer, const tn_atom *atom) {
    tn_importer *im = importer;
    tn_context *c = im->c;
    const tn_opaque *opaque = *tn_map_slot(c, &im->opaques, atom, im->stage);
    if (!opaque)
        return NULL;
    const tn_term *term = opaque->term;
    const tn_index *value = tn_index_atom(c, atom);
    if (opaque->unwrapped)
        return of_wrapping(c, value, term->type, opaque->unwrapped);
    const tn_term *first = term->operands.count ? term->operands.items[0] : NULL;
    switch (first ? term->op : TN_OP_NONE) {
    case TN_OP_SELECT: {
        const tn_index *a = operand_of(im, term, 1, opaque->reading);
        return of_selection(im, value, first, a, operand_of(im, term, 2, opaque->reading));
    }
    case TN_OP_CAST:
        return first->type == TN_BOOL ? of_selection(im, value, first, tn_index_constant(c, 1),
                                                     tn_index_constant(c, 0))
                                      : NULL;
    case TN_OP_MIN:
    case TN_OP_MAX:
    case TN_OP_DIV:
    case TN_OP_MOD:
    case TN_OP_SHR:
    case TN_OP_ABS:
    case TN_OP_SATURATE: return first->type == TN_U64 ? of_large_operand(im, value, term) : NULL;
    default: return NULL;
    }
}
