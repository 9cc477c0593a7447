/* rename and weave: statements that store to one tensor become temporaries that are defined once,
 * which can be inlined, computed in blocks and rewritten.
 *
 *   Y[i] = a; Y[i] = f(Y[i])    Y.rename()   Y.first[i] = a; Y[i] = f(Y.first[i])
 *   Y[i, 0] = a; Y[i, 1] = b    Y.weave()    Y.field[i] = a; Y.field2[i] = b
 *                                            Y[i, c] = select(c == 0, Y.field[i], Y.field2[i]) */
#include "schedule/statements/edit.h"

enum { MOST_FIELDS = 16 };

static bool are_in_one_for(const tn_definition *a, const tn_definition *b) {
    int count = a->loops.count;
    return count == b->loops.count &&
           (!count || a->loops.items[count - 1]->id == b->loops.items[count - 1]->id);
}

/* The next statement that stores to the same tensor, if it has the same `for`s; or -1. */
static int next_store(const tn_editor *e, int at) {
    const tn_definition *first = tn_editor_statement(e, at);
    for (int next = at + 1; next < e->kernel.definitions.count; next++)
        if (tn_editor_statement(e, next)->array->id == first->array->id)
            return are_in_one_for(first, tn_editor_statement(e, next)) ? next : -1;
    return -1;
}

/* Has the statement define a new temporary over its axes, in place of its store. */
static const tn_definition *divert(tn_editor *e, int at, const char *suffix) {
    tn_definition *definition = tn_editor_edit(e, at);
    definition->array = tn_editor_add_temporary(e, definition, suffix, definition->axes);
    definition->indices = (tn_terms){0};
    definition->name = NULL;
    return definition;
}

const char *tn_rename_obstacle(tn_editor *e, int at, int *next) {
    const tn_definition *first = tn_editor_statement(e, at);
    *next = first->indices.count ? -1 : next_store(e, at);
    if (*next < 0 || tn_editor_statement(e, *next)->indices.count)
        return tn_format(e->c,
                         "'%s' and the next store to '%s' must each cover all of it, in one `for`",
                         tn_definition_name(first), first->array->name);
    return NULL;
}

typedef struct renaming {
    tn_context *c;
    const tn_array *from, *to;
} renaming;

static const tn_term *read_renamed(void *data, const tn_term *read) {
    const renaming *r = data;
    if (read->array->id != r->from->id)
        return read;
    tn_term *renamed = tn_duplicate(r->c, read, sizeof *read);
    renamed->array = r->to;
    return renamed;
}

void tn_rename_version(tn_editor *e, int at, int next) {
    next += tn_separate_sum(e, next);
    int added = tn_separate_sum(e, at);
    const tn_definition *first = tn_editor_statement(e, at + added);
    renaming r = {e->c, first->array, divert(e, at + added, "first")->array};
    tn_change_reads(e, (tn_statement_run){at + added + 1, next + added + 1, first->loops.count},
                    read_renamed, &r);
}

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

static const tn_symbol *axis_at(const tn_definition *definition, int dimension) {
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
        const tn_symbol *axis = axis_at(part, term_at), *model = axis_at(first, term_at);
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
    for (int next = at; stored != all; next = next_store(e, next)) {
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
        const tn_symbol *own = axis_at(part, index_at);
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
    tn_term *value = (tn_term *)tn_element_term(c, divert(e, at, "field")->array, indices);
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
                ? axis_at(first, index_at)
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
