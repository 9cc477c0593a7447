/* enclose: statements that share an independent axis go in a `for` over blocks of it. What one has
 * stored is then still in the cache for the next, and their temporaries hold only one block.
 *
 *   T[i in N] = X[i]                 for i_block in N / 64 {
 *   for t in 9 { T[i] = f(T[i]) }      T[i in 64 * i_block..64 * i_block + 64] = X[i]
 *   Y[i] = T[i]                        ... */
#include "schedule/statements/edit.h"

const char *tn_enclose_obstacle(tn_editor *e, tn_statement_run run, const char *axis) {
    tn_context *c = e->c;
    const tn_symbol *model = tn_axis_named(tn_editor_statement(e, run.first), axis);
    const tn_index *start = model ? tn_editor_index(e, tn_start_of(c, model)) : NULL,
                   *end = model ? tn_editor_index(e, tn_end_of(model)) : NULL;
    bool is_outermost = start && end && !start->uses.depth && !end->uses.depth;
    for (int at = run.first; at < run.end; at++) {
        const tn_definition *definition = tn_editor_statement(e, at);
        const tn_symbol *own = tn_axis_named(definition, axis);
        if (!is_outermost || !own || !tn_have_one_range(e, own, model) ||
            definition->array->stored.count)
            return tn_format(c,
                             "each statement needs an axis '%s' with one range over sizes, and a "
                             "tensor with no layout; '%s' has not",
                             axis, tn_definition_name(definition));
    }
    tn_stored_arrays stored = tn_find_stored_arrays(e, run);
    TN_EACH (own, stored.all)
        if (!tn_has_own_slices(e, own, axis, 0))
            return tn_format(c, "values of '%s' may meet at one element, in %s", axis,
                             tn_meeting_text(e, own, axis, 0));
    for (int at = run.end; at < e->kernel.definitions.count; at++) {
        const tn_definition *later = tn_editor_statement(e, at);
        tn_terms uses = tn_definition_reads(c, later);
        TN_PUSH(c, uses, tn_element_term(c, later->array, (tn_terms){0}));
        TN_EACH (use, uses)
            if (stored.by_id[use->array->id] && stored.by_id[use->array->id]->declaration)
                return tn_format(c, "'%s' would last for one block only, and '%s' needs it",
                                 use->array->name, tn_definition_name(later));
    }
    return NULL;
}

void tn_enclose_run(tn_editor *e, tn_statement_run run, const char *axis, int64_t block) {
    tn_context *c = e->c;
    tn_stored_arrays stored = tn_find_stored_arrays(e, run);
    tn_axis_blocks blocks =
        tn_cut_in_blocks(e, tn_axis_named(tn_editor_statement(e, run.first), axis), block,
                         tn_editor_statement(e, run.first)->loops);
    TN_EACH (own, stored.all) {
        if (!own->declaration)
            continue;
        tn_array *part = tn_duplicate(c, own->array, sizeof *part);
        part->extents = (tn_terms){0};
        TN_EACH (other, own->declaration->axes)
            TN_PUSH(c, part->extents,
                    other == tn_axis_named(own->declaration, axis) ? NULL : other->extent);
        e->kernel.arrays.items[part->id] = part;
    }
    for (int at = run.first; at < run.end; at++) {
        tn_definition *definition = tn_editor_edit(e, at);
        const tn_symbol *own = tn_axis_named(definition, axis);
        if (!stored.by_id[definition->array->id]->declaration)
            definition->indices = tn_stored_terms(c, definition);
        definition->array = e->kernel.arrays.items[definition->array->id];
        definition->axes = tn_with_range(c, definition->axes, own, blocks.start, blocks.end);
        definition->loops = tn_with_axis(c, definition->loops, 0, blocks.counter);
    }
}
