/* Runs each definition in turn, one point at a time. */
#include "ir/interpreter.h"
#include "ir/interpreter/arithmetic.h"

#include <math.h>
#include <stdlib.h>

/* A term's value, which holds until the interpreter moves past the point with this number. */
typedef struct tn_memo {
    uint64_t point;
    tn_word value;
} tn_memo;

static tn_word evaluate(tn_interpreter *in, const tn_term *term);

static char *address_of(const tn_interpreter *in, const tn_array *array, int64_t offset) {
    return in->data[array->id] + offset * tn_type_size(array->type);
}

static tn_word read_element(tn_interpreter *in, const tn_term *read) {
    const tn_shape *shape = &in->shapes[read->array->id];
    int64_t indices[TN_MAX_RANK];
    bool exists = true;
    for (int d = 0; d < read->operands.count; d++) {
        indices[d] = (int64_t)evaluate(in, read->operands.items[d]);
        exists &= indices[d] >= 0 && indices[d] < shape->declared[d];
    }
    if (exists)
        return tn_word_load(
            read->type, address_of(in, read->array, tn_shape_offset(read->array, shape, indices)));
    if (read->fill)
        return evaluate(in, read->fill);
    in->is_out_of_bounds = true;
    return 0;
}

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

static tn_word compute(tn_interpreter *in, const tn_term *term) {
    if (term->op == TN_OP_READ)
        return read_element(in, term);
    if (term->op == TN_OP_CONSTANT)
        return tn_type_is_float(term->type) ? tn_word_from_real(term->type, term->constant.real)
                                            : (tn_word)term->constant.integer;
    const tn_term *const *operands = term->operands.items;
    tn_word first = evaluate(in, operands[0]);
    switch (term->op) {
    case TN_OP_SELECT: return evaluate(in, operands[first ? 1 : 2]);
    case TN_OP_CAST:
    case TN_OP_SATURATE:
    case TN_OP_BITCAST: return tn_word_convert(term->op, term->type, operands[0]->type, first);
    default: break;
    }
    /* In `i < N and X[i] > 0`, the read is skipped. In a size, either side may overflow. */
    if (term->op == (first ? TN_OP_OR : TN_OP_AND) && !in->is_in_size)
        return first;
    tn_word second = term->operands.count > 1 ? evaluate(in, operands[1]) : 0;
    in->has_overflowed |= in->is_in_size && overflows(term->op, (int64_t)first, (int64_t)second);
    return tn_word_apply(term->op, operands[0]->type, first, second);
}

static tn_word evaluate(tn_interpreter *in, const tn_term *term) {
    if (term->op == TN_OP_SYMBOL)
        return (tn_word)in->values[term->symbol->id];
    tn_memo *known = &in->memos[term->id];
    if (known->point < in->point) {
        known->value = compute(in, term);
        known->point = term->op == TN_OP_CONSTANT ? UINT64_MAX : in->point;
    }
    return known->value;
}

bool tn_evaluate_size(tn_interpreter *in, const tn_term *term, int64_t *result) {
    in->point++;
    in->is_in_size = true;
    in->has_overflowed = false;
    *result = (int64_t)evaluate(in, term);
    in->is_in_size = false;
    return !in->has_overflowed;
}

bool tn_find_extents(tn_interpreter *in) {
    bool are_valid = true;
    TN_EACH (symbol, in->kernel->symbols)
        if (symbol->kind == TN_SYMBOL_AXIS)
            are_valid &= tn_evaluate_size(in, symbol->extent, &in->extents[symbol->id]) &&
                         in->extents[symbol->id] >= 0;
    return are_valid;
}

/* Moves the axes to their first point, or the next one; false if there is none. */
static bool first_point(tn_interpreter *in, tn_symbols axes) {
    in->point++;
    TN_EACH (axis, axes) {
        in->values[axis->id] = 0;
        if (in->extents[axis->id] <= 0)
            return false;
    }
    return !in->is_out_of_bounds;
}

static bool next_point(tn_interpreter *in, tn_symbols axes) {
    in->point++;
    for (int d = axes.count - 1; d >= 0 && !in->is_out_of_bounds; d--) {
        int id = axes.items[d]->id;
        if (++in->values[id] < in->extents[id])
            return true;
        in->values[id] = 0;
    }
    return false;
}

static tn_word identity(tn_op reduction, tn_type type) {
    switch (reduction) {
    case TN_OP_MUL: return tn_word_from_real(type, 1);
    case TN_OP_MIN: return tn_word_from_real(type, INFINITY);
    case TN_OP_MAX: return tn_word_from_real(type, -INFINITY);
    default: return 0;
    }
}

/* Joins the terms in pairs, then pairs of pairs, so that rounding errors grow only with the
 * logarithm of their number. `pending[b]` holds 2^b terms while bit b of `count` is set. */
static tn_word reduce(tn_interpreter *in, const tn_definition *stage, tn_word total) {
    tn_symbols axes = stage->reduction_axes;
    tn_type type = stage->body->type;
    tn_word pending[64];
    uint64_t count = 0;
    for (bool more = first_point(in, axes); more; more = next_point(in, axes), count++) {
        tn_word joined = evaluate(in, stage->body);
        int bit = 0;
        for (; count >> bit & 1; bit++)
            joined = tn_word_apply(stage->reduction, type, pending[bit], joined);
        pending[bit] = joined;
    }
    for (int bit = 0; count >> bit; bit++)
        if (count >> bit & 1)
            total = tn_word_apply(stage->reduction, type, total, pending[bit]);
    return total;
}

/* The first index of the extreme, where NaN is beyond every number. */
static tn_word find_extreme(tn_interpreter *in, const tn_definition *stage) {
    tn_symbols axes = stage->reduction_axes;
    tn_type type = stage->body->type;
    tn_op is_no_better = stage->reduction == TN_OP_ARGMAX ? TN_OP_LE : TN_OP_GE;
    tn_word best = 0, best_index = 0, index = 0;
    for (bool more = first_point(in, axes); more; more = next_point(in, axes), index++) {
        tn_word value = evaluate(in, stage->body);
        if (index && (tn_word_apply(TN_OP_NE, type, best, best) ||
                      tn_word_apply(is_no_better, type, value, best)))
            continue;
        best = value;
        best_index = index;
    }
    return best_index;
}

static tn_word element_value(tn_interpreter *in, const tn_definition *stage, const void *old) {
    tn_type type = stage->array->type;
    if (stage->reduction == TN_OP_NONE)
        return evaluate(in, stage->body);
    if (stage->reduction == TN_OP_ARGMAX || stage->reduction == TN_OP_ARGMIN)
        return find_extreme(in, stage);
    return reduce(in, stage,
                  stage->accumulates ? tn_word_load(type, old) : identity(stage->reduction, type));
}

static void run_stage(tn_interpreter *in, const tn_definition *stage) {
    const tn_array *array = stage->array;
    const tn_shape *shape = &in->shapes[array->id];
    for (bool more = first_point(in, stage->axes); more; more = next_point(in, stage->axes)) {
        int64_t indices[TN_MAX_RANK];
        TN_EACH (axis, stage->axes)
            indices[axis_at] = in->values[axis->id];
        char *element = address_of(in, array, tn_shape_offset(array, shape, indices));
        tn_word_store(array->type, element, element_value(in, stage, element));
    }
    for (int64_t n = 0; array->stored.count && n < shape->count; n++)
        if (tn_shape_nth_is_padding(array, shape, n))
            tn_word_store(array->type, address_of(in, array, tn_shape_nth_offset(shape, n)), 0);
}

tn_interpreter *tn_interpreter_new(tn_context *c, const tn_kernel *kernel) {
    return TN_MAKE(
        c, tn_interpreter, c, kernel, TN_NEW(c, int64_t, kernel->symbols.count),
        TN_NEW(c, int64_t, kernel->symbols.count), TN_NEW(c, tn_shape, kernel->arrays.count),
        TN_NEW(c, char *, kernel->arrays.count), .memos = TN_NEW(c, tn_memo, kernel->term_count));
}

void tn_interpreter_take(tn_interpreter *in, void *const *arguments) {
    TN_EACH (parameter, in->kernel->parameters) {
        const tn_symbol *scalar = parameter.scalar;
        if (scalar)
            in->values[scalar->id] = (int64_t)tn_word_load(scalar->type, *arguments++);
        else
            in->data[parameter.array->id] = *arguments++;
    }
    TN_EACH (size, in->kernel->sizes)
        in->values[size->id] = (int64_t)tn_word_load(TN_I64, *arguments++);
}

/* Temporaries can be large, so they are freed at once rather than left in the arena. */
static tn_result run_with_temporaries(tn_interpreter *in) {
    bool has_memory = true;
    TN_EACH (array, in->kernel->arrays)
        if (array->role == TN_ROLE_TEMPORARY && has_memory) {
            size_t count = (size_t)in->shapes[array->id].count + 1;
            in->data[array->id] = calloc(count, (size_t)tn_type_size(array->type));
            has_memory = in->data[array->id] != NULL;
        }
    if (has_memory)
        TN_EACH (stage, in->kernel->definitions)
            run_stage(in, stage);
    TN_EACH (array, in->kernel->arrays)
        if (array->role == TN_ROLE_TEMPORARY)
            free(in->data[array->id]);
    if (!has_memory)
        return TN_ERROR_MEMORY;
    return in->is_out_of_bounds ? TN_ERROR_BOUNDS : TN_OK;
}

static void allocate_tables(void *data) {
    tn_interpreter *in = data;
    *in = *tn_interpreter_new(in->c, in->kernel);
}

tn_result tn_interpret(tn_context *c, const tn_kernel *kernel, void *const *arguments) {
    tn_interpreter in = {.c = c, .kernel = kernel};
    if (!tn_try(c, allocate_tables, &in))
        return TN_ERROR_MEMORY;
    tn_interpreter_take(&in, arguments);
    return tn_find_shapes(&in) && tn_find_extents(&in) ? run_with_temporaries(&in) : TN_ERROR_SIZE;
}
