#include "driver/workload/inputs.h"

#include "ir/kernel_reads.h"

#include <math.h>
#include <string.h>

/* All ones is a NaN in each float type, so it shows wherever it leaks into a result. */
enum { JUNK = 0xff };

/* How many operators may lie between an index and the read that it comes from, as min and i64 do
 * in X[min(i64(Ids[i]), N - 1)]. */
enum { MOST_OPERATORS = 5 };

/* The greatest bound of a range whose axis indexes nothing. */
enum { PLAIN_LENGTH = 16 };

/* An integer tensor may hold positions in other tensors, and then its content should be valid. */
typedef struct position_limits {
    int64_t greatest; /* valid value; 0 if the tensor holds no positions */
    bool are_offsets; /* it gives both ends of a range, as for the rows of a sparse matrix */
} position_limits;

typedef struct search {
    const tn_workload *w;
    position_limits *positions;
    int64_t *extents; /* by symbol id: of a dimension that the axis indexes, or 0 */
} search;

/* The integer read or the symbol that `term` is, apart from casts, clamps and offsets; or null. */
static const tn_term *origin_of(const tn_term *term, int depth) {
    if (!term || !tn_type_is_integer(term->type))
        return NULL;
    if (term->op == TN_OP_READ ||
        (term->op == TN_OP_SYMBOL && term->symbol->kind == TN_SYMBOL_AXIS))
        return term;
    bool is_kept = term->op == TN_OP_CAST || term->op == TN_OP_SATURATE || term->op == TN_OP_MIN ||
                   term->op == TN_OP_MAX || term->op == TN_OP_MOD || term->op == TN_OP_ADD;
    const tn_term *found = NULL;
    for (int i = 0; is_kept && depth && i < term->operands.count; i++) {
        const tn_term *origin = origin_of(term->operands.items[i], depth - 1);
        if (origin && (!found || found->op != TN_OP_READ))
            found = origin;
    }
    return found;
}

/* Lets the tensor that `origin` reads hold values up to `greatest`. */
static void allow(search *s, const tn_term *origin, int64_t greatest) {
    if (origin && origin->op == TN_OP_READ && s->positions[origin->array->id].greatest < greatest)
        s->positions[origin->array->id].greatest = greatest;
}

static void note_indices(search *s, const tn_array *array, tn_terms indices) {
    TN_EACH (index, indices) {
        int64_t extent = s->w->measured->shapes[array->id].declared[index_at];
        const tn_term *origin = origin_of(index, MOST_OPERATORS);
        allow(s, origin, extent - 1);
        if (origin && origin->op == TN_OP_SYMBOL && extent)
            s->extents[origin->symbol->id] = extent;
    }
}

static void note_range(search *s, const tn_symbol *axis) {
    const tn_term *start = origin_of(axis->start, MOST_OPERATORS),
                  *end = origin_of(axis->end, MOST_OPERATORS);
    int64_t extent = s->extents[axis->id] ? s->extents[axis->id] : PLAIN_LENGTH;
    allow(s, start, extent);
    allow(s, end, extent);
    if (start && end && start->op == TN_OP_READ && end->op == TN_OP_READ &&
        start->array == end->array)
        s->positions[start->array->id].are_offsets = true;
}

/* By array id. */
static const position_limits *find_positions(const tn_workload *w) {
    const tn_kernel *kernel = w->request.kernel;
    search s = {w, TN_NEW(w->c, position_limits, kernel->arrays.count),
                TN_NEW(w->c, int64_t, kernel->symbols.count)};
    TN_EACH (definition, kernel->definitions) {
        tn_terms reads = tn_definition_reads(w->c, definition);
        TN_EACH (read, reads)
            note_indices(&s, read->array, read->operands);
        note_indices(&s, definition->array, definition->indices);
    }
    TN_EACH (symbol, kernel->symbols)
        note_range(&s, symbol);
    return s.positions;
}

static void store_unless_padding(const tn_operand *operand, int64_t n, tn_word word) {
    if (!operand->array || !tn_shape_nth_is_padding(operand->array, &operand->shape, n))
        tn_word_store(operand->type, tn_operand_element(operand, n), word);
}

static void fill_operand(const tn_operand *operand, tn_input_kind kind, tn_random *random) {
    tn_word word = 0;
    for (int64_t n = 0; n < operand->shape.count; n++) {
        if (!n || kind != TN_INPUTS_UNIFORM)
            word = tn_random_word(operand->type, kind, random);
        store_unless_padding(operand, n, word);
    }
}

/* Offsets rise from 0 to the limit, in uneven steps. */
static void fill_with_positions(const tn_operand *operand, position_limits positions,
                                tn_random *random) {
    int64_t count = operand->shape.count;
    for (int64_t n = 0; n < count; n++) {
        double share = tn_random_unit(random);
        if (positions.are_offsets)
            share = n ? ((double)n + share - 0.5) / (double)(count - 1) : 0;
        double value = n && n == count - 1 && positions.are_offsets
                           ? INFINITY
                           : share * (double)(positions.greatest + 1);
        store_unless_padding(
            operand, n, tn_word_from_real(operand->type, fmin(value, (double)positions.greatest)));
    }
}

/* The parameters take turns. Each starts at its last element, and by steps of a prime comes to
 * each of its elements once. */
static void plant_nan(const tn_workload *w, int64_t turn) {
    enum { PRIME = 1000003 };
    int p = (int)(turn % w->signature.parameter_count);
    const tn_operand *operand = &w->operands[p];
    if (!tn_type_is_float(operand->type) || !operand->shape.count || w->scalars[p])
        return;
    int64_t step = turn / w->signature.parameter_count * PRIME;
    int64_t n = operand->shape.count - 1 - step % operand->shape.count;
    store_unless_padding(operand, n, tn_word_from_real(operand->type, NAN));
}

void tn_workload_fill(tn_workload *w, tn_input_kind kind, int64_t turn, tn_random *random) {
    bool is_ordinary = kind == TN_INPUTS_COARSE || kind == TN_INPUTS_LONE;
    const position_limits *positions = is_ordinary ? find_positions(w) : NULL;
    TN_EACH (parameter, w->request.kernel->parameters) {
        const tn_operand *operand = &w->operands[parameter_at];
        if (w->scalars[parameter_at])
            continue;
        memset(operand->storage, JUNK, operand->bytes);
        if (!parameter.array && tn_type_is_integer(operand->type))
            tn_word_store(operand->type, operand->origin, 0);
        else if (parameter.array && positions && positions[parameter.array->id].greatest > 0)
            fill_with_positions(operand, positions[parameter.array->id], random);
        else
            fill_operand(operand, kind, random);
    }
    if (kind == TN_INPUTS_LONE)
        plant_nan(w, turn);
}
