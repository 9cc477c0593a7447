/* Whether the values of an axis are independent: each has its own slice of every tensor that is
 * stored to. With Y[i, j] and Y[i, j - 1] that holds for i, and so it does with Y[2 * i] and
 * Y[2 * i + 1]. */
#include "schedule/statements/edit.h"

#include <stdlib.h>

tn_stored_arrays tn_find_stored_arrays(tn_editor *e, tn_statement_run run) {
    tn_context *c = e->c;
    tn_stored_arrays stored = {.by_id = TN_NEW(c, tn_stored_array *, e->kernel.arrays.count)};
    for (int at = run.first; at < run.end; at++) {
        const tn_definition *definition = tn_editor_statement(e, at);
        tn_stored_array **own = &stored.by_id[definition->array->id];
        if (!*own) {
            *own = TN_MAKE(c, tn_stored_array, definition->array,
                           .declaration = tn_declares(e, at) ? definition : NULL);
            TN_PUSH(c, stored.all, *own);
        }
        TN_PUSH(c, (*own)->uses, (tn_element_use){definition, tn_stored_terms(c, definition)});
        (*own)->stores++;
    }
    for (int at = run.first; at < run.end; at++) {
        const tn_definition *definition = tn_editor_statement(e, at);
        TN_EACH_OF (read, tn_definition_reads(c, definition))
            if (stored.by_id[read->array->id])
                TN_PUSH(c, stored.by_id[read->array->id]->uses,
                        (tn_element_use){definition, read->operands});
    }
    return stored;
}

/* An index as factor * axis + rest, where the rest stays the same inside the run. */
typedef struct slice {
    int64_t factor;
    const tn_index *rest;
} slice;

static slice slice_of(tn_editor *e, tn_element_use use, int dimension, const char *name,
                      int depth) {
    tn_context *c = e->c;
    const tn_symbol *axis = tn_axis_named(use.statement, name);
    axis = axis ? axis : use.statement->loops.items[depth];
    const tn_index *index = tn_editor_index(e, use.indices.items[dimension]),
                   *value = e->axes.items[axis->id];
    const tn_index *stride = index ? tn_index_stride(c, index, tn_index_as_atom(value)->var) : NULL;
    if (!stride || stride->count || stride->constant == INT64_MIN)
        return (slice){0};
    TN_EACH_OF (inner, tn_definition_axes(c, use.statement))
        if (inner_at >= depth && inner != axis &&
            tn_index_uses(c, index, tn_editor_variable(e, inner)))
            return (slice){0};
    return (slice){stride->constant, tn_index_add_scaled(c, index, -stride->constant, value)};
}

bool tn_has_own_slices(tn_editor *e, const tn_stored_array *stored, const char *axis, int depth) {
    for (int d = 0; d < stored->array->extents.count; d++) {
        slice first = slice_of(e, stored->uses.items[0], d, axis, depth);
        int64_t least = 0, most = 0, distance = 0;
        bool is_own = first.factor != 0;
        for (int i = 1; is_own && i < stored->uses.count; i++) {
            slice other = slice_of(e, stored->uses.items[i], d, axis, depth);
            is_own = other.factor == first.factor &&
                     tn_index_distance(first.rest, other.rest, &distance) &&
                     llabs(distance / 2) < INT32_MAX;
            least = tn_smaller(least, distance);
            most = tn_larger(most, distance);
        }
        if (is_own && most - least < llabs(first.factor))
            return true;
    }
    return false;
}

static bool may_meet_apart(tn_editor *e, tn_element_use a, tn_element_use b, int depth) {
    tn_execution first = tn_execution_of(e, a.statement, depth),
                 second = tn_execution_of(e, b.statement, depth);
    first.holds = tn_constraint_and(
        e->c, first.holds,
        tn_constraint_or(e->c, tn_constraint_order(e->c, first.iteration, 1, second.iteration),
                         tn_constraint_order(e->c, second.iteration, 1, first.iteration)));
    return tn_may_meet(&first, a.indices, &second, b.indices);
}

bool tn_iterations_stay_apart(tn_editor *e, const tn_stored_array *stored, const char *variable,
                              int depth) {
    enum { MOST_USES = 16 }; /* for the solver, which takes each pair */
    if (tn_has_own_slices(e, stored, variable, depth))
        return true;
    tn_stored_array stores = *stored;
    stores.uses.count = stored->stores;
    bool are_apart =
        stored->uses.count <= MOST_USES && tn_has_own_slices(e, &stores, variable, depth);
    for (int read = stored->stores; are_apart && read < stored->uses.count; read++)
        TN_EACH (store, stores.uses)
            are_apart = are_apart && !may_meet_apart(e, store, stored->uses.items[read], depth);
    return are_apart;
}

static const char *use_text(tn_editor *e, const tn_array *array, tn_element_use use, bool is_read) {
    tn_text text = {0};
    tn_append(e->c, &text, "the %s %s[", is_read ? "read of" : "store to", array->name);
    TN_EACH (term, use.indices) {
        const tn_index *index = tn_editor_index(e, term);
        tn_append(e->c, &text, "%s%s", term_at ? ", " : "",
                  index ? tn_index_text(e->c, index) : "...");
    }
    tn_append(e->c, &text, "] in '%s'", tn_definition_name(use.statement));
    return text.items;
}

const char *tn_uses_text(tn_editor *e, const tn_array *array, tn_element_use store,
                         tn_element_use other, bool is_read) {
    bool is_same = !is_read && other.statement == store.statement;
    return tn_format(e->c, "%s and %s", use_text(e, array, store, false),
                     is_same ? "the same store in another iteration"
                             : use_text(e, array, other, is_read));
}

const char *tn_meeting_text(tn_editor *e, const tn_stored_array *stored, const char *axis,
                            int depth) {
    /* The reads come last, and are the likelier cause. */
    int at = stored->uses.count - 1;
    for (; at > 0; at--) {
        tn_stored_array pair = {
            stored->array,
            .uses = {(tn_element_use[]){stored->uses.items[0], stored->uses.items[at]}, 2, 0}};
        if (!tn_has_own_slices(e, &pair, axis, depth))
            break;
    }
    return tn_uses_text(e, stored->array, stored->uses.items[0], stored->uses.items[at],
                        at >= stored->stores);
}
