/* Making and replacing the terms of statements. */
#include "schedule/statements/edit.h"

const tn_term *tn_element_term(tn_context *c, const tn_array *array, tn_terms indices) {
    return TN_MAKE(c, tn_term, TN_OP_READ, array->type, .id = -1, array->where, indices,
                   .array = array, .is_in_range = true);
}

const tn_term *tn_joined_term(tn_context *c, tn_op op, const tn_term *a, const tn_term *b) {
    tn_term *joined = (tn_term *)tn_size_term(c, op, a, b);
    joined->type = a->type;
    return joined;
}

tn_terms tn_stored_terms(tn_context *c, const tn_definition *definition) {
    tn_terms indices = {0};
    TN_EACH (index, definition->indices)
        TN_PUSH(c, indices, index);
    for (int d = 0; !definition->indices.count && d < definition->axes.count; d++)
        TN_PUSH(c, indices, tn_symbol_term(c, definition->axes.items[d]));
    return indices;
}

bool tn_uses_axis(tn_context *c, tn_terms terms, const tn_symbol *axis) {
    TN_EACH_OF (term, tn_subterms(c, &(tn_pool){0}, terms))
        if (tn_is_axis_term(term, axis))
            return true;
    return false;
}

tn_terms tn_with_term(tn_context *c, tn_terms terms, int position, const tn_term *term) {
    tn_terms all = {0};
    for (int i = 0; i <= terms.count; i++)
        TN_PUSH(c, all, i == position ? term : terms.items[i - (i > position)]);
    return all;
}

tn_symbols tn_with_axis(tn_context *c, tn_symbols axes, int position, const tn_symbol *axis) {
    tn_symbols all = {0};
    for (int i = 0; i <= axes.count; i++)
        TN_PUSH(c, all, i == position ? axis : axes.items[i - (i > position)]);
    return all;
}

tn_terms tn_bounds_of(tn_context *c, tn_symbols axes) {
    tn_terms bounds = {0};
    TN_EACH (axis, axes) {
        TN_PUSH(c, bounds, axis->start);
        TN_PUSH(c, bounds, tn_end_of(axis));
    }
    return bounds;
}

const tn_symbol *tn_axis_between(tn_context *c, const tn_symbol *axis, const tn_term *start,
                                 const tn_term *end) {
    tn_symbol *part = tn_duplicate(c, axis, sizeof *axis);
    part->extent = NULL;
    part->start = start;
    part->end = end;
    return part;
}

tn_symbols tn_with_range(tn_context *c, tn_symbols axes, const tn_symbol *axis,
                         const tn_term *start, const tn_term *end) {
    tn_symbols changed = {0};
    TN_EACH (other, axes)
        TN_PUSH(c, changed, other->id == axis->id ? tn_axis_between(c, axis, start, end) : other);
    return changed;
}

typedef struct changing {
    tn_context *c;
    tn_read_change *change; /* may be null */
    void *data;
    const tn_symbol *axis; /* if set, `value` stands for it */
    const tn_term *value;
    tn_pool done; /* by term or symbol */
} changing;

static const tn_term *change_term(changing *g, const tn_term *term);

static tn_terms change_terms(changing *g, tn_terms terms) {
    tn_terms changed = {0};
    bool is_same = true;
    TN_EACH (term, terms) {
        TN_PUSH(g->c, changed, change_term(g, term));
        is_same &= changed.items[term_at] == term;
    }
    return is_same ? terms : changed;
}

static const tn_term *change_term(changing *g, const tn_term *term) {
    const void **done = term ? tn_map_slot(g->c, &g->done, term, NULL) : NULL;
    if (!term || *done)
        return term ? *done : NULL;
    if (g->axis && tn_is_axis_term(term, g->axis))
        return g->value;
    tn_term changed = *term;
    bool is_read = term->op == TN_OP_READ;
    changed.operands = change_terms(g, term->operands);
    if (is_read)
        changed.fill = change_term(g, term->fill);
    if (changed.operands.items != term->operands.items || (is_read && changed.fill != term->fill))
        term = tn_duplicate(g->c, &changed, sizeof changed);
    return *done = is_read && g->change ? g->change(g->data, term) : term;
}

const tn_term *tn_term_at(tn_context *c, const tn_term *term, const tn_symbol *axis,
                          const tn_term *value) {
    return change_term(&(changing){c, .axis = axis, .value = value}, term);
}

/* Statements are in one `for` if they point at one symbol, so each is replaced only once. */
static tn_symbols change_ranges(changing *g, tn_symbols axes, int first) {
    tn_symbols changed = {0};
    TN_EACH (axis, axes) {
        const void **done = tn_map_slot(g->c, &g->done, axis, NULL);
        if (!*done && axis_at >= first) {
            tn_symbol form = *axis;
            form.start = change_term(g, axis->start);
            form.end = change_term(g, axis->end);
            *done = tn_duplicate(g->c, &form, sizeof form);
        }
        TN_PUSH(g->c, changed, axis_at >= first ? *done : axis);
    }
    return changed;
}

void tn_change_reads(tn_editor *e, tn_statement_run run, tn_read_change *change, void *data) {
    changing g = {e->c, change, .data = data};
    for (int at = run.first; at < run.end; at++) {
        tn_definition *definition = tn_editor_edit(e, at);
        definition->loops = change_ranges(&g, definition->loops, run.depth);
        definition->axes = change_ranges(&g, definition->axes, 0);
        definition->reduction_axes = change_ranges(&g, definition->reduction_axes, 0);
        definition->indices = change_terms(&g, definition->indices);
        definition->body = change_term(&g, definition->body);
    }
}
