/* Extents, strides and offsets, once the sizes are known. */
#include "ir/interpreter.h"
#include "ir/interpreter/arithmetic.h"

typedef struct known_size {
    const tn_term *term;
    int64_t value;
} known_size;

typedef struct size_evaluation {
    const int64_t *values;
    tn_context arena; /* untouched by a bare name or literal, which most extents are */
    tn_pool known;
    const tn_term *root;
    int64_t result;
    bool is_invalid;
} size_evaluation;

static bool overflows(tn_op op, int64_t a, int64_t b) {
    int64_t result;
    switch (op) {
    case TN_OP_ADD: return __builtin_add_overflow(a, b, &result);
    case TN_OP_SUB: return __builtin_sub_overflow(a, b, &result);
    case TN_OP_MUL: return __builtin_mul_overflow(a, b, &result);
    case TN_OP_DIV: return a == INT64_MIN && b == -1;
    case TN_OP_NEG:
    case TN_OP_ABS: return a == INT64_MIN;
    case TN_OP_SHL:
        return a && b >= 0 && (b > 62 || __builtin_mul_overflow(a, (int64_t)1 << b, &result));
    default: return false;
    }
}

static int64_t size_of(size_evaluation *e, const tn_term *term);

static int64_t size_of_operation(size_evaluation *e, const tn_term *term) {
    const tn_term *const *operands = term->operands.items;
    tn_type type = operands[0]->type;
    int64_t a = size_of(e, operands[0]);
    if (term->op == TN_OP_SELECT)
        return size_of(e, operands[a ? 1 : 2]);
    if (term->op == TN_OP_CAST)
        return (int64_t)tn_word_cast(term->type, type, (tn_word)a);
    if (term->op == TN_OP_SATURATE)
        return (int64_t)tn_word_saturate(term->type, type, (tn_word)a);
    int64_t b = term->operands.count > 1 ? size_of(e, operands[1]) : 0;
    e->is_invalid |= type == TN_I64 && overflows(term->op, a, b);
    return (int64_t)tn_word_apply(term->op, type, (tn_word)a, (tn_word)b);
}

static int64_t size_of(size_evaluation *e, const tn_term *term) {
    if (term->op == TN_OP_CONSTANT && !tn_type_is_float(term->type))
        return term->constant.integer;
    if (term->op == TN_OP_SYMBOL && term->symbol->kind == TN_SYMBOL_SIZE)
        return e->values[term->symbol->id];
    if (term->op == TN_OP_READ || !term->operands.count) {
        e->is_invalid = true;
        return 0;
    }
    bool is_new;
    known_size *known = tn_intern(&e->arena, &e->known, &(known_size){.term = term},
                                  offsetof(known_size, value), sizeof *known, &is_new);
    if (is_new)
        known->value = size_of_operation(e, term);
    return known->value;
}

static void evaluate_root(void *data) {
    size_evaluation *e = data;
    e->result = size_of(e, e->root);
}

bool tn_evaluate_size(const tn_term *term, const int64_t *values, int64_t *result) {
    size_evaluation e = {.values = values, .root = term};
    bool is_valid = tn_try(&e.arena, evaluate_root, &e) && !e.is_invalid;
    tn_context_release(&e.arena);
    *result = e.result;
    return is_valid;
}

static tn_stored_dimension stored_dimension(const tn_array *array, int d) {
    return array->stored.count ? array->stored.items[d] : (tn_stored_dimension){d, 1, 0};
}

static bool find_extents(const tn_array *array, const int64_t *values, tn_shape *shape) {
    TN_EACH (extent, array->extents) {
        int64_t *declared = &shape->declared[extent_at];
        if (!tn_evaluate_size(extent, values, declared) || *declared < 0)
            return false;
    }
    shape->rank = array->stored.count ? array->stored.count : array->extents.count;
    for (int d = 0; d < shape->rank; d++) {
        tn_stored_dimension part = stored_dimension(array, d);
        int64_t whole = shape->declared[part.dimension];
        int64_t blocks = whole / part.divisor + (whole % part.divisor != 0);
        shape->extents[d] = part.block ? part.block : blocks;
    }
    return true;
}

static bool find_strides(const tn_array *array, const int64_t *values, tn_shape *shape) {
    shape->count = 1;
    for (int d = shape->rank - 1; d >= 0; d--) {
        shape->strides[d] = shape->count;
        if (__builtin_mul_overflow(shape->count, shape->extents[d], &shape->count))
            return false;
    }
    TN_EACH (stride, array->strides)
        if (!tn_evaluate_size(stride, values, &shape->strides[stride_at]))
            return false;
    return true;
}

static bool find_span(const tn_array *array, tn_shape *shape) {
    if (!shape->count)
        return true;
    shape->end = 1;
    int64_t reach;
    for (int d = 0; d < shape->rank; d++) {
        int64_t *side = shape->strides[d] < 0 ? &shape->start : &shape->end;
        if (__builtin_mul_overflow(shape->extents[d] - 1, shape->strides[d], &reach) ||
            __builtin_add_overflow(*side, reach, side))
            return false;
    }
    return !__builtin_sub_overflow(shape->end, shape->start, &reach) &&
           !__builtin_mul_overflow(reach, tn_type_size(array->type), &reach);
}

bool tn_shape_find(const tn_array *array, const int64_t *values, tn_shape *shape) {
    *shape = (tn_shape){0};
    return find_extents(array, values, shape) && find_strides(array, values, shape) &&
           find_span(array, shape);
}

int64_t tn_shape_offset(const tn_array *array, const tn_shape *shape, const int64_t *indices) {
    int64_t offset = 0;
    if (!array->stored.count)
        for (int d = 0; d < shape->rank; d++)
            offset += indices[d] * shape->strides[d];
    TN_EACH (part, array->stored) {
        int64_t index = indices[part.dimension] / part.divisor;
        offset += (part.block ? index % part.block : index) * shape->strides[part_at];
    }
    return offset;
}

int64_t tn_shape_nth_offset(const tn_shape *shape, int64_t n) {
    int64_t offset = 0;
    for (int d = shape->rank - 1; d >= 0; n /= shape->extents[d--])
        offset += n % shape->extents[d] * shape->strides[d];
    return offset;
}

bool tn_shape_nth_is_padding(const tn_array *array, const tn_shape *shape, int64_t n) {
    int64_t indices[TN_MAX_RANK] = {0};
    for (int d = array->stored.count - 1; d >= 0; n /= shape->extents[d--]) {
        tn_stored_dimension part = array->stored.items[d];
        indices[part.dimension] += n % shape->extents[d] * part.divisor;
        if (indices[part.dimension] >= shape->declared[part.dimension])
            return true;
    }
    return false;
}
