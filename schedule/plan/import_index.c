/* Integer terms as indices. Terms wrap and indices do not, so each use is shown to fit first. */
#include "schedule/plan/import.h"

/* Leaves room to add an extent to an index, or to take one from another. */
#define ROOMY ((int64_t)1 << 61)

static const tn_index *ring(tn_importer *im, const tn_term *term, bool may_check);

static const tn_index *opaque(tn_importer *im, const tn_term *term) {
    return tn_index_value(im->c, tn_node_cast(im->c, TN_I64, tn_import_node(im, term)));
}

/* The term as an opaque value, with bounds that it is known to keep written around it. */
static const tn_index *bounded(tn_importer *im, const tn_term *term, const tn_index *lower,
                               const tn_index *upper) {
    return tn_index_max(im->c, tn_index_min(im->c, opaque(im, term), upper), lower);
}

static const tn_index *import_operand(tn_importer *im, const tn_term *term, int at,
                                      bool may_check) {
    return tn_import_exact(im, term->operands.items[at], may_check);
}

static const tn_index *of_choice(tn_importer *im, const tn_term *term, bool may_check) {
    tn_context *c = im->c;
    int first = term->op == TN_OP_SELECT;
    const tn_index *a = import_operand(im, term, first, may_check);
    const tn_index *b = import_operand(im, term, first + 1, may_check);
    if (term->op == TN_OP_MIN && !a != !b)
        return bounded(im, term, tn_index_constant(c, 0), a ? a : b);
    if (!a || !b)
        return NULL;
    if (term->op == TN_OP_SELECT)
        return bounded(im, term, tn_index_min(c, a, b), tn_index_max(c, a, b));
    return term->op == TN_OP_MIN ? tn_index_min(c, a, b) : tn_index_max(c, a, b);
}

static const tn_index *of_division(tn_importer *im, const tn_term *term, bool may_check) {
    tn_context *c = im->c;
    bool is_remainder = term->op == TN_OP_MOD;
    /* A remainder is bounded whatever its dividend, which a hash wraps on purpose. */
    const tn_index *a = import_operand(im, term, 0, may_check && !is_remainder);
    const tn_index *b = import_operand(im, term, 1, may_check);
    /* Only the least i64 has no negative, which a negative divisor calls for. */
    bool negates = b && tn_index_least(c, b) < 0 && (!is_remainder || !b->count);
    if (!b || (!a && tn_index_least(c, b) < 0) ||
        (a && negates && tn_index_least(c, a) == INT64_MIN))
        return NULL;
    if (a)
        return is_remainder ? tn_index_mod(c, a, b) : tn_index_div(c, a, b);
    const tn_index *zero = tn_index_constant(c, 0);
    return is_remainder ? bounded(im, term, zero, tn_index_plus(c, b, -1)) : NULL;
}

static const tn_index *of_bits(tn_importer *im, const tn_term *term, bool may_check) {
    tn_context *c = im->c;
    if (term->op == TN_OP_BIT_AND) {
        for (int side = 0; side < 2; side++) {
            const tn_index *mask = import_operand(im, term, side, false);
            if (mask && tn_index_is_natural(c, mask) && tn_index_is_constant(mask))
                return bounded(im, term, tn_index_constant(c, 0), mask);
        }
        return NULL;
    }
    const tn_index *count = import_operand(im, term, 1, false);
    if (!count || count->count || count->constant < 0 || count->constant > 62 ||
        count->constant >= 8 * (int64_t)tn_type_size(term->type))
        return NULL;
    int64_t power = (int64_t)1 << count->constant;
    if (term->op == TN_OP_SHL)
        return tn_index_times(c, ring(im, term->operands.items[0], may_check), power);
    const tn_index *a = import_operand(im, term, 0, may_check);
    if (a || power == 1)
        return a ? tn_index_floor_div(c, a, power) : NULL;
    return bounded(im, term, tn_index_constant(c, 0),
                   tn_index_constant(c, (int64_t)(UINT64_MAX >> count->constant)));
}

/* Neither | nor ^ sets a bit above those of its operands. */
static const tn_index *of_mixed_bits(tn_importer *im, const tn_term *term) {
    int64_t greatest = 0;
    for (int side = 0; side < 2; side++) {
        const tn_index *operand = import_operand(im, term, side, false);
        if (!operand || !tn_index_is_natural(im->c, operand))
            return NULL;
        greatest = tn_larger(greatest, tn_index_greatest(im->c, operand));
    }
    if (greatest >= INT32_MAX / 2)
        return NULL;
    return bounded(im, term, tn_index_constant(im->c, 0),
                   tn_index_constant(im->c, tn_power_of_two(greatest + 1) - 1));
}

static const tn_index *of_cast(tn_importer *im, const tn_term *term, bool may_check) {
    tn_context *c = im->c;
    const tn_term *operand = term->operands.items[0];
    if (!tn_type_is_integer(operand->type))
        return NULL;
    if (term->op == TN_OP_CAST && tn_type_size(term->type) <= tn_type_size(operand->type))
        return ring(im, operand, may_check);
    const tn_index *a = tn_import_exact(im, operand, may_check);
    if (!a || term->op == TN_OP_CAST)
        return a;
    a = tn_index_max(c, a, tn_index_constant(c, tn_type_least(term->type)));
    if (term->type == TN_U64)
        return a;
    return tn_index_min(c, a, tn_index_constant(c, tn_type_greatest(term->type)));
}

static const tn_index *of_operator(tn_importer *im, const tn_term *term, bool may_check) {
    tn_context *c = im->c;
    const tn_term *const *operands = term->operands.items;
    switch (term->op) {
    case TN_OP_ADD:
    case TN_OP_SUB:
    case TN_OP_MUL: {
        const tn_index *a = ring(im, operands[0], may_check), *b = ring(im, operands[1], may_check);
        return term->op == TN_OP_MUL ? tn_index_mul(c, a, b)
                                     : tn_index_add_scaled(c, a, term->op == TN_OP_ADD ? 1 : -1, b);
    }
    case TN_OP_NEG: return tn_index_times(c, ring(im, operands[0], may_check), -1);
    case TN_OP_ABS: {
        const tn_index *a = import_operand(im, term, 0, may_check);
        bool can_negate = a && tn_index_least(c, a) > INT64_MIN;
        return can_negate ? tn_index_max(c, a, tn_index_times(c, a, -1)) : NULL;
    }
    case TN_OP_MIN:
    case TN_OP_MAX:
    case TN_OP_SELECT: return of_choice(im, term, may_check);
    case TN_OP_DIV:
    case TN_OP_MOD: return of_division(im, term, may_check);
    case TN_OP_SHL:
    case TN_OP_SHR:
    case TN_OP_BIT_AND: return of_bits(im, term, may_check);
    case TN_OP_BIT_OR:
    case TN_OP_BIT_XOR: return of_mixed_bits(im, term);
    case TN_OP_CAST:
    case TN_OP_SATURATE: return of_cast(im, term, may_check);
    default: return NULL;
    }
}

/* An index that equals the term, give or take multiples of the size of its type's range. */
static const tn_index *ring(tn_importer *im, const tn_term *term, bool may_check) {
    tn_imported *known = tn_imported_of(im, term);
    if (known->ring[may_check])
        return known->ring[may_check];
    tn_context *c = im->c;
    bool had_overflowed = c->overflowed;
    c->overflowed = false;
    const tn_index *index = term->op == TN_OP_CONSTANT
                                ? tn_index_constant(c, term->constant.integer)
                                : of_operator(im, term, may_check);
    known->has_overflowed = c->overflowed;
    TN_EACH (operand, term->operands)
        known->has_overflowed |= tn_imported_of(im, operand)->has_overflowed;
    bool chooses = term->op == TN_OP_MIN || term->op == TN_OP_MAX || term->op == TN_OP_MOD ||
                   term->op == TN_OP_SELECT;
    known->is_exact[may_check] = chooses && index && !c->overflowed;
    known->ring[may_check] = index && !c->overflowed ? index : opaque(im, term);
    c->overflowed = had_overflowed;
    return known->ring[may_check];
}

/* An element of a tensor may be anything, so a sum with one may well wrap, whatever the sizes. */
static bool holds_for_modest_sizes(tn_importer *im, const tn_node *test) {
    enum { MODEST = 1000 };
    tn_bindings sizes = {0};
    TN_EACH (size, im->plan->signature->open_sizes)
        TN_PUSH(im->c, sizes, (tn_binding){size, tn_index_constant(im->c, MODEST)});
    return tn_node_is_true(tn_node_substitute(im->c, test, sizes));
}

/* Makes the kernel check on entry that the index stays in a range, if that can be checked. */
static bool require_range(tn_importer *im, const tn_index *index, int64_t least, int64_t greatest) {
    tn_context *c = im->c;
    for (int i = 0; i < index->count; i++)
        if (index->summands[i].factor > INT32_MAX || index->summands[i].factor < -INT32_MAX)
            return false;
    tn_interval range = tn_index_interval(c, index, (tn_ranges){0}, 0);
    if (!range.lower || !range.upper)
        return false;
    const tn_node *test = tn_node_and(
        c, tn_safely_holds(c, tn_index_plus(c, range.lower, -least)),
        tn_safely_holds(c, tn_index_sub(c, tn_index_constant(c, greatest), range.upper)));
    if (tn_node_is_false(test) || c->overflowed ||
        (index->uses.buffers && !holds_for_modest_sizes(im, test)))
        return false;
    tn_plan_require(im->plan,
                    im->stage ? tn_node_or(c, tn_stage_is_empty(c, im->stage), test) : test,
                    TN_ERROR_SIZE);
    return true;
}

const tn_index *tn_import_exact(tn_importer *im, const tn_term *term, bool may_check) {
    tn_context *c = im->c;
    const tn_index *index = ring(im, term, may_check);
    int size = tn_type_size(term->type);
    int64_t least = tn_larger(tn_type_least(term->type), -ROOMY);
    int64_t greatest = size == 8 ? ROOMY : tn_type_greatest(term->type);
    if (tn_imported_of(im, term)->is_exact[may_check] ||
        (tn_index_least(c, index) >= least && tn_index_greatest(c, index) <= greatest))
        return index;
    const tn_atom *atom = tn_index_as_atom(index);
    bool is_whole = !index->count || (atom && atom->kind != TN_ATOM_MUL);
    if (is_whole && size == 8 && (term->type == TN_I64 || tn_index_is_natural(c, index)))
        return index;
    bool had_overflowed = c->overflowed;
    bool is_checked = may_check && size >= 4 && require_range(im, index, least, greatest);
    c->overflowed = had_overflowed;
    return is_checked ? index : term->type == TN_U64 ? NULL : opaque(im, term);
}

const tn_index *tn_import_index(tn_importer *im, const tn_term *term) {
    const tn_index *index = tn_import_exact(im, term, true);
    return index ? index : opaque(im, term);
}

const tn_index *tn_import_size(tn_importer *im, const tn_term *term) {
    const tn_index *size = ring(im, term, true);
    if (tn_imported_of(im, term)->has_overflowed)
        tn_fail(im->c, term->where, "this size overflows 64 bits");
    if (tn_index_least(im->c, size) == INT64_MIN || tn_index_greatest(im->c, size) == INT64_MAX)
        tn_plan_require(im->plan, tn_node_fits(im->c, size), TN_ERROR_SIZE);
    return size;
}
