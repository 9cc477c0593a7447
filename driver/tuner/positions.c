#include "driver/tuner/positions.h"

#include "ir/kernel_reads.h"

/* Past this many operators, a value is no longer taken for the position itself. */
enum { MOST_OPERATORS = 5 };

/* For a range whose axis indexes nothing. */
enum { PLAIN_LENGTH = 16 };

typedef struct search {
    const tn_workload *w;
    tn_positions *positions;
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

const tn_positions *tn_find_positions(const tn_workload *w) {
    const tn_kernel *kernel = w->request.kernel;
    search s = {w, TN_NEW(w->c, tn_positions, kernel->arrays.count),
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
