/* Whether two executions of statements can be at one element, as far as the solver can tell. */
#include "schedule/statements/edit.h"

enum { SOLVER_STEPS = 20000 };

const tn_index *tn_execution_index(const tn_execution *x, const tn_term *term) {
    const tn_index *index = tn_editor_index(x->e, term);
    return index ? tn_index_substitute(x->e->c, index, x->variables) : NULL;
}

void tn_execution_require(tn_execution *x, const tn_index *low, int64_t gap, const tn_index *high) {
    tn_context *c = x->e->c;
    if (low && high)
        x->holds = tn_constraint_and(c, x->holds, tn_constraint_order(c, low, gap, high));
}

tn_execution tn_execution_of(tn_editor *e, const tn_definition *definition, int depth) {
    tn_context *c = e->c;
    tn_execution x = {e, .definition = definition};
    TN_EACH_OF (axis, tn_definition_axes(c, x.definition)) {
        if (axis_at < depth)
            continue;
        const tn_index *own = tn_var_new(c, axis->name, NULL, NULL, 1)->index;
        if (tn_end_of(axis)) {
            tn_execution_require(&x, tn_execution_index(&x, tn_start_of(c, axis)), 0, own);
            tn_execution_require(&x, own, 1, tn_execution_index(&x, tn_end_of(axis)));
        }
        TN_PUSH(c, x.variables, (tn_binding){tn_editor_variable(e, axis), own});
        TN_PUSH(c, x.scopes, x.holds);
        x.iteration = axis_at == depth ? own : x.iteration;
    }
    x.holds = NULL;
    return x;
}

/* Assumes only the ranges up to the last variable that the indices use. An inner range may be empty
 * while the store still happens, as with a sum of no terms. */
static const tn_constraint *find_scope(const tn_execution *x, tn_terms indices) {
    tn_context *c = x->e->c;
    int last = 0;
    TN_EACH (term, indices) {
        const tn_index *index = tn_editor_index(x->e, term);
        TN_EACH (variable, x->variables)
            if (index && variable_at > last && tn_index_uses(c, index, variable.var))
                last = variable_at;
    }
    return tn_constraint_and(c, x->holds, x->scopes.items[last]);
}

bool tn_may_meet(const tn_execution *a, tn_terms in_a, const tn_execution *b, tn_terms in_b) {
    tn_context *c = a->e->c;
    bool had_overflowed = c->overflowed;
    const tn_constraint *all = tn_constraint_and(c, find_scope(a, in_a), find_scope(b, in_b));
    TN_EACH (term, in_a) {
        const tn_index *own = tn_execution_index(a, term),
                       *other = tn_execution_index(b, in_b.items[term_at]);
        if (own && other)
            all = tn_constraint_and(c, all, tn_constraint_equal(c, own, other));
    }
    bool may = c->overflowed ||
               tn_constraint_solve(&(tn_solver){c, .steps = SOLVER_STEPS}, all, false).count;
    may |= c->overflowed;
    c->overflowed = had_overflowed;
    return may;
}

const char *tn_find_overwrite(const tn_execution *reader, int at, tn_terms reads,
                              tn_store_order when, const tn_index *bound) {
    tn_editor *e = reader->e;
    tn_statement_run loop = tn_innermost_loop(e, at);
    for (int other = loop.first; other < loop.end; other++) {
        tn_execution store = tn_execution_of(e, tn_editor_statement(e, other), loop.depth);
        const tn_array *array = store.definition->array;
        if (when == TN_BEFORE) {
            tn_execution_require(&store, bound, 0, store.iteration);
            tn_execution_require(&store, store.iteration, other >= at, reader->iteration);
        } else {
            tn_execution_require(&store, reader->iteration, other < at, store.iteration);
            tn_execution_require(&store, store.iteration, 0, bound);
        }
        TN_EACH (read, reads)
            if (read->array->id == array->id &&
                (tn_declares(e, other) || tn_may_meet(reader, read->operands, &store,
                                                      tn_stored_terms(e->c, store.definition))))
                return tn_format(
                    e->c, "%s may meet within a block",
                    tn_uses_text(
                        e, array,
                        (tn_element_use){store.definition, tn_stored_terms(e->c, store.definition)},
                        (tn_element_use){reader->definition, read->operands}, true));
    }
    return NULL;
}

int tn_direction_of(tn_editor *e, const tn_term *term, const tn_symbol *variable) {
    const tn_index *index = tn_editor_index(e, term);
    const tn_index *stride =
        index ? tn_index_stride(e->c, index, tn_editor_variable(e, variable)) : NULL;
    if (!stride || stride->count)
        return TN_NOT_LINEAR;
    return (stride->constant > 0) - (stride->constant < 0);
}
