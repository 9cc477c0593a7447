/* Integer terms as indices. Terms wrap and indices do not, so each use is shown to fit first. */
#include "schedule/import/importer.h"

static const tn_index *congruent(tn_importer *im, const tn_term *term, tn_reading reading);

/* Notes for the proofs which term an atom stands for. */
static const tn_index *stand_for(tn_importer *im, const tn_index *index, tn_opaque meaning) {
    const tn_atom *atom = tn_index_as_atom(index);
    if (!atom || atom->var || index == meaning.unwrapped)
        return index;
    const void **known = tn_map_slot(im->c, &im->opaques, atom, im->stage);
    if (!*known || (meaning.reading == TN_READING_CHECKED &&
                    ((const tn_opaque *)*known)->reading != TN_READING_CHECKED))
        *known = tn_duplicate(im->c, &meaning, sizeof meaning);
    return index;
}

static const tn_index *opaque(tn_importer *im, const tn_term *term, tn_reading reading,
                              const tn_index *unwrapped) {
    const tn_node *value = tn_node_cast(im->c, TN_I64, tn_import_node(im, term));
    return stand_for(im, tn_index_value(im->c, value), (tn_opaque){term, reading, unwrapped});
}

static const tn_index *apply(tn_importer *im, tn_reading reading, tn_atom_kind kind,
                             const tn_index *a, const tn_index *b) {
    return reading == TN_READING_VERBATIM ? tn_index_apply_verbatim(im->c, kind, a, b)
                                          : tn_index_apply(im->c, kind, a, b);
}

/* The term as an opaque value, with bounds that it is known to keep written around it. */
static const tn_index *bounded(tn_importer *im, const tn_term *term, tn_reading reading,
                               const tn_index *lower, const tn_index *upper) {
    return tn_index_max(im->c, tn_index_min(im->c, opaque(im, term, reading, NULL), upper), lower);
}

/* Only the least i64 has no negative. */
static bool can_negate(tn_importer *im, const tn_index *a, tn_reading reading) {
    return tn_index_least(im->c, a) > INT64_MIN || tn_import_has_room(im, a, reading);
}

static const tn_index *import_operand(tn_importer *im, const tn_term *term, int at,
                                      tn_reading reading) {
    return tn_import_exact(im, term->operands.items[at], reading);
}

static const tn_index *of_choice(tn_importer *im, const tn_term *term, tn_reading reading) {
    tn_context *c = im->c;
    int first = term->op == TN_OP_SELECT;
    const tn_node *test = first ? tn_import_node(im, term->operands.items[0]) : NULL;
    if (test && test->op == TN_OP_CONSTANT)
        return import_operand(im, term, tn_node_is_true(test) ? 1 : 2, reading);
    const tn_index *a = import_operand(im, term, first, reading);
    const tn_index *b = import_operand(im, term, first + 1, reading);
    if (term->op == TN_OP_MIN && !a != !b)
        return bounded(im, term, reading, tn_index_constant(c, 0), a ? a : b);
    if (!a || !b)
        return NULL;
    if (a == b)
        return a;
    if (term->op != TN_OP_SELECT)
        return apply(im, reading, term->op == TN_OP_MIN ? TN_ATOM_MIN : TN_ATOM_MAX, a, b);
    const tn_index *lower = apply(im, reading, TN_ATOM_MIN, a, b);
    return stand_for(im, bounded(im, term, reading, lower, apply(im, reading, TN_ATOM_MAX, a, b)),
                     (tn_opaque){term, reading, NULL});
}

/* The remainder of a dividend that was left opaque because it may wrap; or null. */
static const tn_index *of_wrapping_sum(tn_importer *im, const tn_term *dividend,
                                       const tn_index *exact, const tn_index *divisor) {
    const tn_index *sum = congruent(im, dividend, TN_READING_UNCHECKED);
    return dividend->type == TN_I64 && sum != exact ? tn_wrapped_remainder(im->c, sum, divisor)
                                                    : NULL;
}

static const tn_index *of_division(tn_importer *im, const tn_term *term, tn_reading reading) {
    tn_context *c = im->c;
    bool is_remainder = term->op == TN_OP_MOD;
    /* A remainder is bounded whatever its dividend, which a hash wraps on purpose. */
    const tn_index *a = import_operand(im, term, 0, is_remainder ? TN_READING_UNCHECKED : reading);
    const tn_index *b = import_operand(im, term, 1, reading);
    bool negates = b && tn_index_least(c, b) < 0 && (!is_remainder || !b->count);
    if (!b || (!a && tn_index_least(c, b) < 0) || (a && negates && !can_negate(im, a, reading)))
        return NULL;
    const tn_index *rolled = is_remainder && reading != TN_READING_VERBATIM
                                 ? of_wrapping_sum(im, term->operands.items[0], a, b)
                                 : NULL;
    if (rolled)
        return rolled;
    if (a)
        return apply(im, reading, is_remainder ? TN_ATOM_MOD : TN_ATOM_DIV, a, b);
    const tn_index *zero = tn_index_constant(c, 0);
    return is_remainder ? bounded(im, term, reading, zero, tn_index_plus(c, b, -1)) : NULL;
}

static const tn_index *of_bits(tn_importer *im, const tn_term *term, tn_reading reading) {
    tn_context *c = im->c;
    if (term->op == TN_OP_BIT_AND) {
        for (int side = 0; side < 2; side++) {
            const tn_index *mask = import_operand(im, term, side, TN_READING_UNCHECKED);
            if (mask && tn_index_is_natural(c, mask) && tn_index_is_constant(mask))
                return bounded(im, term, reading, tn_index_constant(c, 0), mask);
        }
        return NULL;
    }
    const tn_index *count = import_operand(im, term, 1, TN_READING_UNCHECKED);
    if (!count || count->count || count->constant < 0 || count->constant > 62 ||
        count->constant >= 8 * (int64_t)tn_type_size(term->type))
        return NULL;
    int64_t power = (int64_t)1 << count->constant;
    if (term->op == TN_OP_SHL)
        return tn_index_times(c, congruent(im, term->operands.items[0], reading), power);
    /* A hash that is taken from the top of 32 bits wraps on purpose. */
    bool takes_top = tn_type_size(term->type) == 4 && count->constant >= 16;
    const tn_index *a = import_operand(im, term, 0, takes_top ? TN_READING_UNCHECKED : reading);
    if (a || power == 1)
        return a ? tn_index_floor_div(c, a, power) : NULL;
    return bounded(im, term, reading, tn_index_constant(c, 0),
                   tn_index_constant(c, (int64_t)(UINT64_MAX >> count->constant)));
}

/* Neither | nor ^ sets a bit above those of its operands. */
static const tn_index *of_mixed_bits(tn_importer *im, const tn_term *term, tn_reading reading) {
    int64_t greatest = 0;
    for (int side = 0; side < 2; side++) {
        const tn_index *operand = import_operand(im, term, side, TN_READING_UNCHECKED);
        if (!operand || !tn_index_is_natural(im->c, operand))
            return NULL;
        greatest = tn_larger(greatest, tn_index_greatest(im->c, operand));
    }
    if (greatest >= INT32_MAX / 2)
        return NULL;
    return bounded(im, term, reading, tn_index_constant(im->c, 0),
                   tn_index_constant(im->c, tn_power_of_two(greatest + 1) - 1));
}

static const tn_index *of_cast(tn_importer *im, const tn_term *term, tn_reading reading) {
    tn_context *c = im->c;
    const tn_term *operand = term->operands.items[0];
    if (!tn_type_is_integer(operand->type))
        return NULL;
    if (term->op == TN_OP_CAST && tn_type_size(term->type) <= tn_type_size(operand->type))
        return congruent(im, operand, reading);
    const tn_index *a = tn_import_exact(im, operand, reading);
    /* The limits of an i64 bound nothing, and arithmetic on them would overflow. */
    if (!a || term->op == TN_OP_CAST || term->type == TN_I64)
        return a;
    a = apply(im, reading, TN_ATOM_MAX, a, tn_index_constant(c, tn_type_least(term->type)));
    if (term->type == TN_U64)
        return a;
    return apply(im, reading, TN_ATOM_MIN, a, tn_index_constant(c, tn_type_greatest(term->type)));
}

static const tn_index *of_operator(tn_importer *im, const tn_term *term, tn_reading reading) {
    tn_context *c = im->c;
    const tn_term *const *operands = term->operands.items;
    switch (term->op) {
    case TN_OP_ADD:
    case TN_OP_SUB:
    case TN_OP_MUL: {
        const tn_index *a = congruent(im, operands[0], reading),
                       *b = congruent(im, operands[1], reading);
        return term->op == TN_OP_MUL ? apply(im, reading, TN_ATOM_MUL, a, b)
                                     : tn_index_add_scaled(c, a, term->op == TN_OP_ADD ? 1 : -1, b);
    }
    case TN_OP_NEG: return tn_index_times(c, congruent(im, operands[0], reading), -1);
    case TN_OP_ABS: {
        const tn_index *a = import_operand(im, term, 0, reading);
        if (!a || !can_negate(im, a, reading))
            return NULL;
        const tn_index *magnitude = apply(im, reading, TN_ATOM_MAX, a, tn_index_times(c, a, -1));
        return apply(im, reading, TN_ATOM_MAX, magnitude, tn_index_constant(c, 0));
    }
    case TN_OP_MIN:
    case TN_OP_MAX:
    case TN_OP_SELECT: return of_choice(im, term, reading);
    case TN_OP_DIV:
    case TN_OP_MOD: return of_division(im, term, reading);
    case TN_OP_SHL:
    case TN_OP_SHR:
    case TN_OP_BIT_AND: return of_bits(im, term, reading);
    case TN_OP_BIT_OR:
    case TN_OP_BIT_XOR: return of_mixed_bits(im, term, reading);
    case TN_OP_POPCOUNT:
    case TN_OP_LEADING_ZEROS:
        return bounded(im, term, reading, tn_index_constant(c, 0),
                       tn_index_constant(c, (int64_t)8 * tn_type_size(term->type)));
    case TN_OP_CAST:
    case TN_OP_SATURATE: return of_cast(im, term, reading);
    default: return NULL;
    }
}

/* An index that equals the term, give or take multiples of the size of its type's range. */
static const tn_index *congruent(tn_importer *im, const tn_term *term, tn_reading reading) {
    tn_imported *known = tn_imported_of(im, term);
    if (known->congruent[reading])
        return known->congruent[reading];
    tn_context *c = im->c;
    bool had_overflowed = c->overflowed;
    c->overflowed = false;
    const tn_index *index = term->op == TN_OP_CONSTANT
                                ? tn_index_constant(c, term->constant.integer)
                                : of_operator(im, term, reading);
    known->has_overflowed = c->overflowed;
    TN_EACH (operand, term->operands)
        known->has_overflowed |= tn_imported_of(im, operand)->has_overflowed;
    bool chooses = term->op == TN_OP_MIN || term->op == TN_OP_MAX || term->op == TN_OP_MOD ||
                   term->op == TN_OP_SELECT;
    known->is_exact[reading] = chooses && index && !c->overflowed;
    known->congruent[reading] = index && !c->overflowed ? index : opaque(im, term, reading, NULL);
    c->overflowed = had_overflowed;
    return known->congruent[reading];
}

/* An element of a tensor may be anything, so a sum with one may well wrap, whatever the sizes. */
static bool holds_for_modest_sizes(tn_importer *im, const tn_node *test) {
    enum { MODEST = 1000 };
    tn_bindings sizes = {0};
    TN_EACH (size, im->pipeline->open_sizes)
        TN_PUSH(im->c, sizes, (tn_binding){size, tn_index_constant(im->c, MODEST)});
    return tn_node_is_true(tn_node_substitute(im->c, test, sizes));
}

/* The test on sizes that the index stays in a range, or null if there is no use in making it. */
static const tn_node *range_test(tn_importer *im, const tn_index *index, const tn_index *least,
                                 int64_t greatest) {
    tn_context *c = im->c;
    for (int i = 0; i < index->count; i++)
        if (index->summands[i].factor > INT32_MAX || index->summands[i].factor < -INT32_MAX)
            return NULL;
    tn_interval range = tn_index_interval(c, index, (tn_ranges){0}, 0);
    if (!range.lower || !range.upper)
        return NULL;
    const tn_node *test =
        tn_safely_holds(c, tn_index_sub(c, tn_index_constant(c, greatest), range.upper));
    if (!tn_index_is_natural(c, tn_index_sub(c, index, least)))
        test = tn_node_and(c, tn_safely_holds(c, tn_index_sub(c, range.lower, least)), test);
    bool is_useless = tn_node_is_false(test) || c->overflowed ||
                      (index->uses.buffers && !holds_for_modest_sizes(im, test));
    return is_useless ? NULL : test;
}

/* Whether the index stays in a range, or the kernel now checks on entry that it does. */
static bool stays_within(tn_importer *im, const tn_index *index, const tn_index *least,
                         int64_t greatest, tn_reading reading) {
    tn_context *c = im->c;
    if (tn_index_least(c, index) >= tn_index_greatest(c, least) &&
        tn_index_greatest(c, index) <= greatest)
        return true;
    if (reading == TN_READING_UNCHECKED)
        return false;
    bool had_overflowed = c->overflowed;
    const tn_node *test = range_test(im, index, least, greatest);
    c->overflowed = had_overflowed;
    if (test)
        tn_import_require(im, (tn_condition){.result = TN_ERROR_SIZE,
                                             "integer arithmetic in",
                                             im->stage ? im->stage->name : "an extent",
                                             test,
                                             im->stage ? tn_scope_is_empty(im) : NULL,
                                             greatest >= TN_ROOMY});
    return test != NULL;
}

bool tn_import_has_room(tn_importer *im, const tn_index *index, tn_reading reading) {
    return stays_within(im, index, tn_index_constant(im->c, -TN_ROOMY), TN_ROOMY, reading);
}

/* A constant or a single atom fits in 64 bits. A sum or product may not. */
static bool cannot_overflow(const tn_index *index) {
    const tn_atom *atom = tn_index_as_atom(index);
    return !index->count || (atom && atom->kind != TN_ATOM_MUL);
}

const tn_index *tn_import_exact(tn_importer *im, const tn_term *term, tn_reading reading) {
    tn_context *c = im->c;
    const tn_index *index = congruent(im, term, reading);
    int size = tn_type_size(term->type);
    bool may_underflow = !tn_type_is_signed(term->type) && !tn_index_is_natural(c, index);
    if (tn_imported_of(im, term)->is_exact[reading] ||
        (size == 8 && cannot_overflow(index) && !may_underflow))
        return index;
    /* Unsigned values go below 0 on purpose, as in u32(i - 1) < u32(N). But a limit such as
     * u64(N - 1) is worth a check, as it would otherwise make all around it opaque. */
    bool wraps = size < 4 || (may_underflow && !(size == 8 && tn_depends_on_sizes_only(c, index)));
    if (stays_within(im, index,
                     tn_index_constant(c, tn_larger(tn_type_least(term->type), -TN_ROOMY)),
                     size == 8 ? TN_ROOMY : tn_type_greatest(term->type),
                     wraps ? TN_READING_UNCHECKED : reading))
        return index;
    return term->type == TN_U64 ? NULL : opaque(im, term, reading, index);
}

const tn_index *tn_import_index(tn_importer *im, const tn_term *term, const tn_index *extent,
                                tn_reading reading) {
    tn_context *c = im->c;
    const tn_index *index = congruent(im, term, reading);
    if (term->type == TN_U64)
        return cannot_overflow(index) || tn_import_has_room(im, index, reading)
                   ? index
                   : opaque(im, term, reading, index);
    if (term->type == TN_U32 && extent && !index->uses.buffers && !tn_index_is_natural(c, index)) {
        const tn_index *least =
            tn_index_min(c, tn_index_plus(c, extent, -((int64_t)1 << 32)), tn_index_constant(c, 0));
        if (stays_within(im, index, least, UINT32_MAX, reading))
            return index;
    }
    return tn_import_exact(im, term, reading);
}

const tn_index *tn_import_size(tn_importer *im, const tn_term *term) {
    const tn_index *size = congruent(im, term, TN_READING_CHECKED);
    if (tn_imported_of(im, term)->has_overflowed)
        tn_fail(im->c, term->where, "this size overflows 64 bits");
    if (tn_index_least(im->c, size) == INT64_MIN || tn_index_greatest(im->c, size) == INT64_MAX)
        tn_import_require(im, (tn_condition){.result = TN_ERROR_SIZE,
                                             "an extent or stride",
                                             .demand = tn_node_fits(im->c, size),
                                             .is_size_check = true});
    return size;
}
