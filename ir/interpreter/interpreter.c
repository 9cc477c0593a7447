/* The values of terms and of reductions, one point at a time. */
#include "ir/interpreter.h"
#include "ir/interpreter/arithmetic.h"
#include "ir/interpreter/program.h"

#include <math.h>

/* A term's value, which holds until the interpreter moves past the point with this number. */
typedef struct tn_memo {
    uint64_t point;
    tn_word value;
} tn_memo;

static tn_word evaluate(tn_interpreter *in, const tn_term *term);

static tn_word read_element(tn_interpreter *in, const tn_term *read) {
    int64_t indices[TN_MAX_RANK];
    bool exists = true;
    TN_EACH (index, read->operands) {
        indices[index_at] = (int64_t)evaluate(in, index);
        exists &= index->type != TN_U64 || indices[index_at] >= 0;
    }
    const char *cell = exists ? tn_find_cell(in, read->array, indices) : NULL;
    if (cell)
        return tn_word_load(read->type, cell);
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
        return tn_word_from_constant(term->type, term->constant);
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
        if (symbol->kind == TN_SYMBOL_AXIS && symbol->extent)
            are_valid &= tn_evaluate_size(in, symbol->extent, &in->extents[symbol->id]) &&
                         in->extents[symbol->id] >= 0;
    return are_valid;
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
    tn_cursor at;
    for (tn_first_point(in, &at, axes); at.is_valid; tn_next_point(in, &at), count++) {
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
    const int64_t *index = &in->values[axes.items[0]->id];
    tn_cursor at;
    tn_first_point(in, &at, axes);
    int64_t start = *index, best_index = start;
    for (tn_word best = 0; at.is_valid; tn_next_point(in, &at)) {
        tn_word value = evaluate(in, stage->body);
        if (*index != start && (tn_word_apply(TN_OP_NE, type, best, best) ||
                                tn_word_apply(is_no_better, type, value, best)))
            continue;
        best = value;
        best_index = *index;
    }
    return (tn_word)best_index;
}

static tn_word element_value(tn_interpreter *in, const tn_definition *stage, const void *old) {
    tn_type type = stage->array->type;
    if (stage->reduction == TN_OP_NONE)
        return evaluate(in, stage->body);
    if (tn_op_gives_place(stage->reduction))
        return find_extreme(in, stage);
    return reduce(in, stage,
                  stage->accumulates ? tn_word_load(type, old) : identity(stage->reduction, type));
}

static void fill_cell(tn_interpreter *in, const tn_definition *stage, const void *old, void *cell) {
    tn_word_store(stage->array->type, cell, element_value(in, stage, old));
}

int64_t tn_evaluate_integer(tn_interpreter *in, const tn_term *term) {
    return (int64_t)evaluate(in, term);
}

static char *table_data(tn_context *c, const tn_array *table, const tn_array_shape *shape) {
    int width = tn_type_size(table->type);
    char *data = TN_NEW(c, char, shape->count *width);
    for (int64_t n = 0; n < shape->count; n++)
        tn_word_store(table->type, data + n * width,
                      tn_word_from_constant(table->type, table->values[n]));
    return data;
}

tn_interpreter *tn_interpreter_new(tn_context *c, const tn_kernel *kernel) {
    static const tn_domain values = {0, tn_evaluate_integer, fill_cell};
    tn_interpreter *in = TN_MAKE(
        c, tn_interpreter, c, kernel, TN_NEW(c, int64_t, kernel->symbols.count),
        TN_NEW(c, int64_t, kernel->symbols.count), TN_NEW(c, tn_array_shape, kernel->arrays.count),
        TN_NEW(c, char *, kernel->arrays.count), .memos = TN_NEW(c, tn_memo, kernel->term_count),
        .domain = &values, .most_points = UINT64_MAX);
    tn_array_shape shape;
    TN_EACH (array, kernel->arrays)
        if (array->role == TN_ROLE_TABLE && tn_shape_find(in, array, &shape))
            in->data[array->id] = table_data(c, array, &shape);
    return in;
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

tn_result tn_interpreter_run(tn_interpreter *in) {
    if (!tn_find_shapes(in) || !tn_find_extents(in))
        return TN_ERROR_SIZE;
    if (!tn_run_program(in))
        return TN_ERROR_MEMORY;
    return in->is_out_of_bounds ? TN_ERROR_BOUNDS : TN_OK;
}

static void make_interpreter(void *data) {
    tn_interpreter *in = data;
    *in = *tn_interpreter_new(in->c, in->kernel);
}

tn_result tn_interpret(tn_context *c, const tn_kernel *kernel, void *const *arguments) {
    tn_interpreter in = {.c = c, .kernel = kernel};
    if (!tn_try(c, make_interpreter, &in))
        return TN_ERROR_MEMORY;
    tn_interpreter_take(&in, arguments);
    return tn_interpreter_run(&in);
}
