/* The copy of the kernel, and what the steps ask of it and add to it. */
#include "schedule/import/pipeline.h"
#include "schedule/names.h"
#include "schedule/statements/edit.h"

#include <string.h>

static const tn_index *index_of(tn_editor *e, const tn_term *term) {
    tn_context *c = e->c;
    if (!term || tn_term_reads(c, (tn_terms){&term, 1, 1}).count)
        return NULL;
    bool had_overflowed = c->overflowed;
    const tn_index *index = tn_pipeline_index(e->general, e->axes.items, term);
    index = c->overflowed ? NULL : index;
    c->overflowed = had_overflowed;
    return index;
}

const tn_index *tn_editor_index(tn_editor *e, const tn_term *term) {
    const tn_index *index = index_of(e, term);
    TN_EACH_OF (part, tn_subterms(e->c, &(tn_pool){0}, (tn_terms){&term, !!index, 0})) {
        const tn_index *axis = part->op == TN_OP_SYMBOL ? e->axes.items[part->symbol->id] : NULL;
        if (axis && !(axis->count && tn_index_uses(e->c, index, axis->summands[0].atom->var)))
            return NULL;
    }
    return index;
}

const tn_term *tn_start_of(tn_context *c, const tn_symbol *axis) {
    return axis->start ? axis->start : tn_size_constant(c, 0);
}

const tn_index *tn_editor_count(tn_editor *e, const tn_symbol *axis) {
    return tn_end_of(axis) ? index_of(e, tn_size_term(e->c, TN_OP_SUB, tn_end_of(axis),
                                                      tn_start_of(e->c, axis)))
                           : NULL;
}

bool tn_have_one_range(tn_editor *e, const tn_symbol *a, const tn_symbol *b) {
    const tn_index *start = tn_editor_index(e, tn_start_of(e->c, a)),
                   *end = tn_editor_index(e, tn_end_of(a));
    return start && end && start == tn_editor_index(e, tn_start_of(e->c, b)) &&
           end == tn_editor_index(e, tn_end_of(b));
}

/* A range may use the axes before it, whose symbols come earlier. */
static void add_variable(tn_editor *e, const tn_symbol *symbol) {
    tn_context *c = e->c;
    const tn_index *value = NULL;
    if (symbol->kind == TN_SYMBOL_AXIS) {
        const tn_index *start = tn_end_of(symbol) ? index_of(e, tn_start_of(c, symbol)) : NULL;
        const tn_index *end = index_of(e, tn_end_of(symbol));
        value =
            tn_var_new(c, symbol->name, start, end ? tn_index_plus(c, end, -1) : NULL, 1)->index;
    }
    e->axes.items[symbol->id] = value;
}

tn_editor *tn_editor_new(const tn_pipeline *general) {
    tn_context *c = general->c;
    const tn_kernel *kernel = general->kernel;
    tn_editor *e = TN_MAKE(c, tn_editor, c, general, .kernel = *kernel);
    e->kernel.symbols.capacity = kernel->symbols.count;
    e->kernel.arrays.count = e->kernel.arrays.capacity = 0;
    e->kernel.definitions.count = e->kernel.definitions.capacity = 0;
    TN_EACH (array, kernel->arrays) {
        TN_PUSH(c, e->kernel.arrays, array);
        tn_name_intern(c, &e->names, array->name, NULL);
    }
    e->axes.items = TN_NEW(c, const tn_index *, kernel->symbols.count);
    e->axes.count = e->axes.capacity = kernel->symbols.count;
    TN_EACH (definition, kernel->definitions) {
        TN_PUSH(c, e->kernel.definitions, definition);
        tn_name_intern(c, &e->names, tn_definition_name(definition), NULL);
        TN_EACH_OF (axis, tn_definition_axes(c, definition))
            if (!e->axes.items[axis->id])
                add_variable(e, axis);
    }
    return e;
}

tn_definition *tn_editor_edit(tn_editor *e, int at) {
    tn_definition *copy = tn_duplicate(e->c, tn_editor_statement(e, at), sizeof *copy);
    e->kernel.definitions.items[at] = copy;
    return copy;
}

void tn_editor_insert(tn_editor *e, int at, tn_definition definition) {
    TN_PUSH(e->c, e->kernel.definitions, NULL);
    const tn_definition **all = e->kernel.definitions.items;
    for (int i = e->kernel.definitions.count - 1; i > at; i--)
        all[i] = all[i - 1];
    all[at] = tn_duplicate(e->c, &definition, sizeof definition);
}

const char *tn_editor_add_name(tn_editor *e, const tn_definition *owner, const char *suffix) {
    return tn_name_fresh(e->c, &e->names, tn_definition_name(owner), suffix);
}

const tn_array *tn_editor_add_temporary(tn_editor *e, const tn_definition *owner,
                                        const char *suffix, tn_symbols axes) {
    tn_context *c = e->c;
    const char *name = tn_editor_add_name(e, owner, suffix);
    tn_array *array = TN_MAKE(c, tn_array, name, TN_ROLE_TEMPORARY, owner->array->type,
                              .is_defined = true, e->kernel.arrays.count, owner->where);
    TN_EACH (axis, axes)
        TN_PUSH(c, array->extents, axis->extent);
    TN_PUSH(c, e->kernel.arrays, array);
    return array;
}

const tn_symbol *tn_editor_add_axis(tn_editor *e, tn_symbol form) {
    form.kind = TN_SYMBOL_AXIS;
    form.type = TN_I64;
    form.id = e->kernel.symbols.count;
    const tn_symbol *axis = tn_duplicate(e->c, &form, sizeof form);
    TN_PUSH(e->c, e->kernel.symbols, axis);
    TN_PUSH(e->c, e->axes, NULL);
    add_variable(e, axis);
    return axis;
}

int tn_separate_sum(tn_editor *e, int at) {
    tn_context *c = e->c;
    tn_definition sum = *tn_editor_statement(e, at);
    if (!sum.accumulates)
        return 0;
    tn_definition *rest = tn_editor_edit(e, at);
    sum.array = tn_editor_add_temporary(e, rest, "sum", sum.axes);
    sum.name = NULL;
    sum.indices = (tn_terms){0};
    sum.accumulates = rest->accumulates = false;
    rest->reduction = TN_OP_NONE;
    rest->reduction_axes = (tn_symbols){0};
    rest->body =
        tn_joined_term(c, TN_OP_ADD, tn_element_term(c, rest->array, tn_stored_terms(c, rest)),
                       tn_element_term(c, sum.array, tn_stored_terms(c, &sum)));
    tn_editor_insert(e, at, sum);
    return 1;
}

void tn_notice_whole_store(tn_editor *e, tn_definition *definition) {
    tn_symbols axes = {0};
    TN_EACH (index, definition->indices)
        TN_EACH (axis, definition->axes)
            if (tn_is_axis_term(index, axis) &&
                tn_have_one_range(
                    e, axis, &(tn_symbol){.extent = definition->array->extents.items[index_at]}))
                TN_PUSH(e->c, axes, axis);
    TN_EACH (axis, axes)
        for (int i = 0; i < axis_at; i++)
            if (axes.items[i] == axis)
                return;
    /* To cover a tensor with a layout would zero its padding. */
    if (axes.count != definition->indices.count || definition->array->stored.count)
        return;
    definition->axes = axes;
    definition->indices = (tn_terms){0};
}

bool tn_declares(const tn_editor *e, int at) {
    const tn_array *array = tn_editor_statement(e, at)->array;
    for (int i = at - 1; i >= 0; i--)
        if (tn_editor_statement(e, i)->array->id == array->id)
            return false;
    return array->role == TN_ROLE_TEMPORARY;
}

static bool is_in_loop(const tn_editor *e, int at, const tn_symbol *variable, int depth) {
    if (at < 0 || at >= e->kernel.definitions.count)
        return false;
    tn_symbols loops = tn_editor_statement(e, at)->loops;
    return depth < loops.count && loops.items[depth]->id == variable->id;
}

tn_statement_run tn_editor_for_at(const tn_editor *e, int at, int depth) {
    tn_statement_run run = {at, at + 1, depth};
    tn_symbols loops = tn_editor_statement(e, at)->loops;
    while (depth < loops.count && is_in_loop(e, run.first - 1, loops.items[depth], depth))
        run.first--;
    while (depth < loops.count && is_in_loop(e, run.end, loops.items[depth], depth))
        run.end++;
    return run;
}

const tn_symbol *tn_axis_named(const tn_definition *definition, const char *name) {
    TN_EACH (axis, definition->axes)
        if (!strcmp(axis->name, name))
            return axis;
    return NULL;
}

static bool are_in_one_for(const tn_definition *a, const tn_definition *b) {
    int count = a->loops.count;
    return count == b->loops.count &&
           (!count || a->loops.items[count - 1]->id == b->loops.items[count - 1]->id);
}

int tn_next_store(const tn_editor *e, int at) {
    const tn_definition *first = tn_editor_statement(e, at);
    for (int next = at + 1; next < e->kernel.definitions.count; next++)
        if (tn_editor_statement(e, next)->array->id == first->array->id)
            return are_in_one_for(first, tn_editor_statement(e, next)) ? next : -1;
    return -1;
}

const tn_definition *tn_divert(tn_editor *e, int at, const char *suffix) {
    tn_definition *definition = tn_editor_edit(e, at);
    definition->array = tn_editor_add_temporary(e, definition, suffix, definition->axes);
    definition->indices = (tn_terms){0};
    definition->name = NULL;
    return definition;
}
