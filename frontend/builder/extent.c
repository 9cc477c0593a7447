/* Comparing extents and bounds. */
#include "frontend/builder/builder.h"
#include "ir/index.h"

/* Products that would have more summands, and taller terms, are not simplified. */
enum { MOST_SUMMANDS = 16, MOST_HEIGHT = 256, MOST_PRINTED_HEIGHT = 16 };

/* What tells a term from those that are spelt otherwise. It has no padding, so it is compared as
 * bytes. */
typedef struct spelling {
    tn_op op;
    tn_type type;
    uint64_t magnitude, is_negative; /* these three are a literal's */
    double odd;
    const void *array, *fill, *operands[TN_MAX_RANK];
} spelling;

/* An address that two terms share exactly if they are the same expression. The pool holds both the
 * spellings and a map from each term to its own, so that a shared term is walked once. */
static const void *canonical(tn_builder *b, const tn_term *term) {
    term = tn_without_typing_cast(term);
    if (term->op == TN_OP_SYMBOL)
        return term->symbol;
    if (term->axes.count)
        return term;
    const void **known = tn_map_slot(&b->context, &b->canonical, term, NULL);
    if (*known)
        return *known;
    spelling key = {term->op, .type = tn_default_type(term)};
    if (term->op == TN_OP_CONSTANT) {
        key.magnitude = term->literal->magnitude;
        key.is_negative = term->literal->is_negative;
        key.odd = term->literal->odd;
    } else if (term->op == TN_OP_READ) {
        key.array = term->array;
        key.fill = term->fill ? canonical(b, term->fill) : NULL;
    }
    TN_EACH (operand, term->operands)
        key.operands[operand_at] = canonical(b, operand);
    size_t bytes = offsetof(spelling, operands) + (size_t)term->operands.count * sizeof(void *);
    return *known = tn_intern(&b->context, &b->canonical, &key, bytes, bytes, NULL);
}

bool tn_same_extent(tn_builder *b, const tn_term *first, const tn_term *second) {
    return first == second || canonical(b, first) == canonical(b, second);
}

static const tn_index *index_of(tn_builder *b, const tn_term *term, const tn_index *sample);

/* Null for what the index algebra cannot see into. */
static const tn_index *convert(tn_builder *b, const tn_term *term, const tn_index *sample) {
    tn_context *c = &b->context;
    tn_constant constant;
    if (term->op == TN_OP_CONSTANT && tn_literal_convert(term->literal, TN_I64, &constant))
        return tn_index_constant(c, constant.integer);
    if (term->op == TN_OP_SYMBOL)
        return sample;
    if (term->operands.count != 2 || term->height > MOST_HEIGHT)
        return NULL;
    const tn_index *left = index_of(b, term->operands.items[0], sample);
    const tn_index *right = index_of(b, term->operands.items[1], sample);
    switch (term->op) {
    case TN_OP_ADD: return tn_index_add(c, left, right);
    case TN_OP_SUB: return tn_index_sub(c, left, right);
    case TN_OP_MUL:
        return left->count * right->count <= MOST_SUMMANDS ? tn_index_mul(c, left, right) : NULL;
    case TN_OP_DIV: return tn_index_div(c, left, right);
    case TN_OP_MOD: return tn_index_mod(c, left, right);
    case TN_OP_MIN: return tn_index_min(c, left, right);
    case TN_OP_MAX: return tn_index_max(c, left, right);
    case TN_OP_SHL:
    case TN_OP_SHR:
        if (right->count || right->constant < 0 || right->constant > 62)
            return NULL;
        return term->op == TN_OP_SHL ? tn_index_times(c, left, INT64_C(1) << right->constant)
                                     : tn_index_floor_div(c, left, INT64_C(1) << right->constant);
    default: return NULL;
    }
}

/* Each size is `sample`, or if that is null a variable, as is whatever cannot be converted. */
static const tn_index *index_of(tn_builder *b, const tn_term *term, const tn_index *sample) {
    tn_context *c = &b->context;
    const void **known = tn_map_slot(c, &b->size_indices, canonical(b, term), sample);
    if (!*known) {
        c->overflowed = false;
        const tn_index *index = convert(b, tn_without_typing_cast(term), sample);
        const char *name = term->op == TN_OP_SYMBOL ? term->symbol->name : "(...)";
        /* With a bound on N, N + 3 cannot wrap, and so ((N + 1) / 2 + 1) / 2 is (N + 3) / 4. */
        const tn_index *upper =
            term->op == TN_OP_SYMBOL ? tn_index_constant(c, INT64_C(1) << 61) : NULL;
        *known = index && !c->overflowed ? index : tn_var_new(c, name, NULL, upper, 0)->index;
    }
    return *known;
}

static bool is_plain_size(const tn_term *term) {
    return tn_is_over_sizes(term) && !(term->uses & TN_USES_OTHER_TYPE);
}

bool tn_equal_sizes(tn_builder *b, const tn_term *first, const tn_term *second) {
    return tn_same_extent(b, first, second) ||
           (is_plain_size(first) && is_plain_size(second) &&
            index_of(b, first, NULL) == index_of(b, second, NULL));
}

const char *tn_size_text(tn_builder *b, const tn_term *term) {
    /* A shared term is written out each time. */
    return term->height > MOST_PRINTED_HEIGHT ? "(...)"
                                              : tn_index_text(&b->context, index_of(b, term, NULL));
}

bool tn_sample_size(tn_builder *b, const tn_term *term, int64_t sample, int64_t *value) {
    if (!is_plain_size(term))
        return false;
    const tn_index *index = index_of(b, term, tn_index_constant(&b->context, sample));
    *value = index->constant;
    return tn_index_is_constant(index);
}
