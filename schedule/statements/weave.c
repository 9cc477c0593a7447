/* weave: statements that store the fields of a tensor's elements become temporaries, and one store
 * to all the fields, which can be whole vectors.
 *
 *   Y[i, 0] = a         Y.field[i] = a
 *   Y[i, 1] = b    ->   Y.update.field[i] = b
 *                       Y[i, c] = select(c == 0, Y.field[i], Y.update.field[i]) */
#include "schedule/statements/edit.h"

enum { MOST_FIELDS = 16 };

/* The fields of a tensor's elements are its last dimensions, while those are short and fixed. */
typedef struct record {
    int first;                    /* of those dimensions */
    int64_t extents[TN_MAX_RANK]; /* by dimension */
    int count;                    /* of the fields */
} record;

static record record_of(tn_editor *e, const tn_array *array) {
    record r = {array->extents.count, .count = 1};
    for (; r.first > 1; r.first--) {
        const tn_index *extent = tn_editor_index(e, array->extents.items[r.first - 1]);
        if (!extent || extent->count || extent->constant < 1 ||
            extent->constant > MOST_FIELDS / r.count)
            break;
        r.extents[r.first - 1] = extent->constant;
        r.count *= (int)extent->constant;
    }
    return r;
}

/* A bit for each field that the indices may pick. */
static unsigned fields_at(tn_editor *e, const record *r, tn_terms indices) {
    unsigned fields = (1U << r->count) - 1;
    for (int d = indices.count - 1, step = 1; d >= r->first; step *= (int)r->extents[d--]) {
        const tn_index *index = tn_editor_index(e, indices.items[d]);
        for (int field = 0; index && field < r->count; field++) {
            int64_t value = field / step % r->extents[d];
            if (value < tn_index_least(e->c, index) || value > tn_index_greatest(e->c, index))
                fields &= ~(1U << field);
        }
    }
    return fields;
}

static const tn_symbol *axis_of_dimension(const tn_definition *definition, int dimension) {
    TN_EACH (axis, definition->axes)
        if (tn_is_axis_term(definition->indices.items[dimension], axis))
            return axis;
    return NULL;
}

static bool is_fixed(const tn_index *index) {
    return index && !index->count;
}

/* Whether the statement stores fixed fields of the same elements as the first does. */
static bool stores_fields(tn_editor *e, const record *r, const tn_definition *first,
                          const tn_definition *part) {
    int axes = 0;
    TN_EACH (term, part->indices) {
        const tn_symbol *axis = axis_of_dimension(part, term_at),
                        *model = axis_of_dimension(first, term_at);
        const tn_index *index = tn_editor_index(e, term);
        bool fits;
        if (term_at >= r->first)
            fits = axis ? is_fixed(tn_editor_index(e, tn_start_of(e->c, axis))) &&
                              is_fixed(tn_editor_index(e, tn_end_of(axis)))
                        : is_fixed(index);
        else if (axis)
            fits = model && tn_have_one_range(e, axis, model);
        else
            fits = index && index == tn_editor_index(e, first->indices.items[term_at]);
        if (!fits)
            return false;
        axes += axis != NULL;
    }
    return part->indices.count && axes == part->axes.count;
}

const char *tn_weave_obstacle(tn_editor *e, int at, int *end) {
    tn_context *c = e->c;
    const tn_definition *first = tn_editor_statement(e, at);
    const tn_array *array = first->array;
    record r = record_of(e, array);
    unsigned stored = 0, all = (1U << r.count) - 1;
    *end = at;
    for (int next = at; stored != all; next = tn_next_store(e, next)) {
        const tn_definition *part = next < 0 ? NULL : tn_editor_statement(e, next);
        unsigned own = part && !array->stored.count && stores_fields(e, &r, first, part)
                           ? fields_at(e, &r, part->indices)
                           : 0;
        if (!own || own == all || own & stored)
            return tn_format(c,
                             "the statements from '%s' on must store each field of the same "
                             "elements once; those are up to %d, in the last dimensions of a "
                             "tensor with no layout",
                             tn_definition_name(first), MOST_FIELDS);
        for (; *end <= next; ++*end)
            TN_EACH_OF (read, tn_definition_reads(c, tn_editor_statement(e, *end)))
                if (read->array->id == array->id && fields_at(e, &r, read->operands) & stored)
                    return tn_format(c, "'%s' reads a field of '%s' that has just been stored",
                                     tn_definition_name(tn_editor_statement(e, *end)), array->name);
        stored |= own;
    }
    return NULL;
}

/* The value of the part's fields in `whole`, and `otherwise` in the others. */
static const tn_term *choose_part(tn_editor *e, const record *r, const tn_definition *whole, int at,
                                  const tn_term *otherwise) {
    tn_context *c = e->c;
    const tn_definition *part = tn_editor_statement(e, at);
    const tn_term *test = NULL;
    tn_terms indices = {TN_NEW(c, const tn_term *, part->axes.count), part->axes.count, 0};
    TN_EACH (index, whole->indices) {
        const tn_symbol *own = axis_of_dimension(part, index_at);
        TN_EACH (other, part->axes)
            indices.items[other_at] = other == own ? index : indices.items[other_at];
        if (index_at < r->first)
            continue;
        const tn_term *picks =
            own ? tn_size_term(c, TN_OP_AND, tn_size_term(c, TN_OP_GE, index, tn_start_of(c, own)),
                               tn_size_term(c, TN_OP_LT, index, tn_end_of(own)))
                : tn_size_term(c, TN_OP_EQ, index, part->indices.items[index_at]);
        test = tn_size_term(c, TN_OP_AND, test, picks);
    }
    tn_term *value = (tn_term *)tn_element_term(c, tn_divert(e, at, "field")->array, indices);
    /* A select keeps the read within the part's range, and a pad does where there is none. */
    if (!otherwise) {
        value->fill = TN_MAKE(c, tn_term, TN_OP_CONSTANT, value->type, .id = -1);
        return value;
    }
    tn_term *choice = TN_MAKE(c, tn_term, TN_OP_SELECT, value->type, .id = -1);
    TN_PUSH(c, choice->operands, test);
    TN_PUSH(c, choice->operands, value);
    TN_PUSH(c, choice->operands, otherwise);
    return choice;
}

void tn_weave_fields(tn_editor *e, int at, int end) {
    tn_context *c = e->c;
    const tn_definition *first = tn_editor_statement(e, at);
    const tn_array *array = first->array;
    record r = record_of(e, array);
    tn_definition whole = {array, .where = first->where, .loops = first->loops,
                           .name = tn_definition_name(first)};
    TN_EACH (index, first->indices) {
        const tn_symbol *axis =
            index_at < r.first
                ? axis_of_dimension(first, index_at)
                : tn_editor_add_axis(e, (tn_symbol){tn_format(c, "field%d", index_at),
                                                    .extent = array->extents.items[index_at]});
        if (axis)
            TN_PUSH(c, whole.axes, axis);
        TN_PUSH(c, whole.indices, axis ? tn_symbol_term(c, axis) : index);
    }
    for (int i = at; i < end; i++) {
        if (tn_editor_statement(e, i)->array->id != array->id)
            continue;
        int added = tn_separate_sum(e, i);
        i += added;
        end += added;
        whole.body = choose_part(e, &r, &whole, i, whole.body);
    }
    tn_notice_whole_store(e, &whole);
    tn_editor_insert(e, end, whole);
}
