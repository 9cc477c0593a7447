/* expand: a statement of a `for` has its few terms written out, and if it defines a temporary, that
 * is replaced by its value. A `for` with a single store keeps what it carries in registers. The
 * terms that have just been stored come last, so that the others need not wait for them.
 *
 *   for t in 2..N {                                for t in 2..N {
 *     S[] = sum(Y[t - 1 - k] for k in 2)     ->      Y[t] = X[t] - (Y[t - 2] + Y[t - 1])
 *     Y[t] = X[t] - S[]                            }
 *   } */
#include "schedule/statements/edit.h"

enum { MOST_TERMS = 16 };

/* The number of the statement's terms if it is fixed and from 1 to MOST_TERMS; else 0. */
static int64_t count_terms(tn_editor *e, const tn_definition *definition) {
    int64_t terms = definition->reduction != TN_OP_ARGMAX && definition->reduction != TN_OP_ARGMIN;
    TN_EACH (axis, definition->reduction_axes) {
        const tn_index *count = tn_editor_count(e, axis),
                       *start = tn_editor_index(e, tn_start_of(e->c, axis));
        bool is_fixed = count && start && !count->count && !start->count && count->constant > 0;
        terms = is_fixed ? tn_saturating_mul(terms, count->constant) : 0;
    }
    return terms <= MOST_TERMS ? terms : 0;
}

/* Arithmetic in an index or a range must not wrap, which the temporary's own was free to do. */
static bool decides_index(tn_context *c, const tn_array *array, const tn_definition *reader) {
    tn_terms indices = tn_bounds_of(c, tn_definition_axes(c, reader));
    TN_EACH (index, reader->indices)
        TN_PUSH(c, indices, index);
    TN_EACH_OF (read, tn_definition_reads(c, reader))
        TN_EACH (index, read->operands)
            TN_PUSH(c, indices, index);
    TN_EACH_OF (read, tn_term_reads(c, indices))
        if (read->array->id == array->id)
            return true;
    return false;
}

const char *tn_expand_obstacle(tn_editor *e, int at, int reader) {
    tn_context *c = e->c;
    const tn_definition *definition = tn_editor_statement(e, at);
    if (!definition->loops.count || !count_terms(e, definition))
        return tn_format(c,
                         "it needs a statement in a `for`, with at most %d terms in fixed ranges",
                         MOST_TERMS);
    if (!tn_declares(e, at))
        return definition->reduction ? NULL : "it is neither a reduction nor a temporary";
    tn_statement_run loop = tn_innermost_loop(e, at);
    for (int other = at + 1; other < loop.end; other++) {
        const tn_definition *later = tn_editor_statement(e, other);
        if (tn_type_is_integer(definition->array->type) &&
            decides_index(c, definition->array, later))
            return tn_format(c, "it is an integer in an index or a range of '%s'",
                             tn_definition_name(later));
        bool may_read = other <= reader && later->loops.count == definition->loops.count;
        bool fits = later->array->id != definition->array->id;
        TN_EACH_OF (read, tn_definition_reads(c, later))
            fits &= read->array->id != definition->array->id ||
                    (may_read && (read->is_in_range || !read->operands.count));
        if (!fits)
            return tn_format(c,
                             "only the next statement may use it, and it must be a scalar or a "
                             "reduction in that; '%s' uses it otherwise",
                             tn_definition_name(later));
    }
    return NULL;
}

static bool is_along_axis(tn_context *c, const tn_definition *store, int dimension) {
    TN_EACH (axis, store->axes)
        if (tn_uses_axis(c, (tn_terms){&store->indices.items[dimension], 1, 1}, axis))
            return true;
    return false;
}

/* How many iterations ago the `for` stored the newest element that the term reads; at most
 * MOST_TERMS. */
static int age_of(tn_editor *e, const tn_term *term, const tn_definition *store) {
    tn_context *c = e->c;
    const tn_var *variable = tn_editor_variable(e, store->loops.items[store->loops.count - 1]);
    for (int age = 1; age < MOST_TERMS; age++)
        TN_EACH_OF (read, tn_term_reads(c, (tn_terms){&term, 1, 1})) {
            bool is_same = read->array->id == store->array->id;
            for (int d = 0; is_same && d < store->indices.count; d++) {
                const tn_index *stored = tn_editor_index(e, store->indices.items[d]);
                if (stored && !is_along_axis(c, store, d))
                    is_same =
                        tn_editor_index(e, read->operands.items[d]) ==
                        tn_index_substitute(
                            c, stored, TN_BIND(variable, tn_index_plus(c, variable->index, -age)));
            }
            if (is_same)
                return age;
        }
    return MOST_TERMS;
}

static void write_terms(tn_editor *e, int at) {
    tn_context *c = e->c;
    const tn_definition *store = tn_editor_statement(e, tn_innermost_loop(e, at).end - 1);
    tn_definition *definition = tn_editor_edit(e, at);
    const tn_term *terms[MOST_TERMS];
    int ages[MOST_TERMS], count = (int)count_terms(e, definition);
    for (int i = 0; i < count; i++) {
        terms[i] = definition->body;
        int64_t rest = i;
        for (int a = definition->reduction_axes.count - 1; a >= 0; a--) {
            const tn_symbol *axis = definition->reduction_axes.items[a];
            int64_t extent = tn_editor_count(e, axis)->constant,
                    start = tn_editor_index(e, tn_start_of(c, axis))->constant;
            terms[i] = tn_term_at(c, terms[i], axis, tn_size_constant(c, start + rest % extent));
            rest /= extent;
        }
        ages[i] = age_of(e, terms[i], store);
    }
    /* A sum starts from 0 all the same, so that it is never -0. */
    const tn_term *total =
        definition->accumulates
            ? tn_element_term(c, definition->array, tn_stored_terms(c, definition))
        : definition->reduction == TN_OP_ADD
            ? TN_MAKE(c, tn_term, TN_OP_CONSTANT, definition->body->type, .id = -1)
            : NULL;
    for (int age = MOST_TERMS; age > 0; age--)
        for (int i = 0; i < count; i++)
            if (ages[i] == age)
                total =
                    total ? tn_joined_term(c, definition->reduction, total, terms[i]) : terms[i];
    definition->body = total;
    definition->reduction = TN_OP_NONE;
    definition->reduction_axes = (tn_symbols){0};
    definition->accumulates = false;
}

typedef struct substitution {
    tn_context *c;
    const tn_definition *definition;
} substitution;

static const tn_term *value_of(void *data, const tn_term *read) {
    const substitution *s = data;
    if (read->array->id != s->definition->array->id)
        return read;
    const tn_term *value = s->definition->body;
    TN_EACH (axis, s->definition->axes)
        value = tn_term_at(s->c, value, axis, read->operands.items[axis_at]);
    return value;
}

void tn_expand_statement(tn_editor *e, int at) {
    if (tn_editor_statement(e, at)->reduction)
        write_terms(e, at);
    if (!tn_declares(e, at))
        return;
    substitution s = {e->c, tn_editor_statement(e, at)};
    if (at + 1 < tn_innermost_loop(e, at).end)
        tn_change_reads(
            e, (tn_statement_run){at + 1, at + 2, tn_editor_statement(e, at + 1)->loops.count},
            value_of, &s);
    e->kernel.definitions.count--;
    for (int i = at; i < e->kernel.definitions.count; i++)
        e->kernel.definitions.items[i] = e->kernel.definitions.items[i + 1];
}
