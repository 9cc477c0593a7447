/* advance: a reduction over what the earlier iterations of its `for` have stored. The terms that
 * are known when a block of iterations starts are reduced for the whole block at once, which makes
 * a matrix product of most of a triangular solve or a Cholesky factorization.
 *
 *   for i in N {                          for i_block in N / 16 {    with b = 16 * i_block
 *     S[j] = sum(e for k in i)              S.early[i in b..b + 16, j] = sum(e for k in b)
 *     X[i, j] = ...                 ->      for i in b..b + 16 {
 *   }                                         S.late[j] = sum(e for k in b..i)
 *                                             S[j] = S.early[i, j] + S.late[j]
 *                                             X[i, j] = ... */
#include "schedule/statements/edit.h"

/* The reduction axis that gains terms with each iteration, at its end or else at its start. */
typedef struct growth {
    const tn_symbol *axis;
    bool is_at_end;
} growth;

static growth find_growth(tn_editor *e, const tn_definition *definition) {
    const tn_symbol *variable = definition->loops.items[definition->loops.count - 1];
    TN_EACH (axis, definition->reduction_axes) {
        bool is_at_end = tn_direction_of(e, tn_end_of(axis), variable) == 1;
        if (is_at_end || tn_direction_of(e, tn_start_of(e->c, axis), variable) == -1)
            return (growth){axis, is_at_end};
    }
    return (growth){0};
}

const tn_symbol *tn_growing_axis(tn_editor *e, int at) {
    const tn_definition *definition = tn_editor_statement(e, at);
    return definition->loops.count ? find_growth(e, definition).axis : NULL;
}

static const tn_term *growing_edge(growth g) {
    return g.is_at_end ? tn_end_of(g.axis) : g.axis->start;
}

const char *tn_advance_obstacle(tn_editor *e, int at) {
    tn_context *c = e->c;
    const tn_definition *definition = tn_editor_statement(e, at);
    tn_statement_run loop = tn_innermost_loop(e, at);
    const tn_symbol *variable = definition->loops.items[loop.depth];
    growth g = find_growth(e, definition);
    if (!g.axis || tn_op_gives_place(definition->reduction))
        return tn_format(c, "it needs a sum, product, min or max whose range grows with '%s'",
                         variable->name);
    bool has_ranges = tn_editor_count(e, variable) && definition->axes.count < TN_MAX_RANK;
    TN_EACH (axis, definition->axes)
        has_ranges &= tn_editor_count(e, axis) != NULL;
    if (!has_ranges)
        return tn_format(c, "'%s' and up to %d axes need ranges that read no tensor",
                         variable->name, TN_MAX_RANK - 1);

    tn_execution early = tn_execution_of(e, definition, loop.depth);
    const tn_index *first = tn_var_new(c, "first", NULL, NULL, 1)->index,
                   *term = tn_execution_index(&early, tn_symbol_term(c, g.axis)),
                   *cut =
                       tn_index_substitute(c, tn_execution_index(&early, growing_edge(g)),
                                           TN_BIND(tn_index_as_atom(early.iteration)->var, first));
    tn_execution_require(&early, g.is_at_end ? term : cut, g.is_at_end, g.is_at_end ? cut : term);
    tn_terms terms = tn_bounds_of(c, definition->reduction_axes);
    TN_PUSH(c, terms, definition->body);
    return tn_find_overwrite(&early, at, tn_term_reads(c, terms), TN_BEFORE, first);
}

/* A temporary that takes the statement's terms from `start` up to `end` of the axis. */
static tn_definition take_terms(tn_editor *e, tn_definition part, const char *suffix,
                                const tn_symbol *axis, const tn_term *start, const tn_term *end) {
    part.array = tn_editor_add_temporary(e, &part, suffix, part.axes);
    part.reduction_axes = tn_with_range(e->c, part.reduction_axes, axis, start, end);
    part.indices = (tn_terms){0};
    part.name = NULL;
    return part;
}

void tn_advance_terms(tn_editor *e, int at, int64_t block) {
    tn_context *c = e->c;
    tn_separate_sum(e, at);
    tn_statement_run loop = tn_innermost_loop(e, at);
    const tn_symbol *variable = tn_editor_statement(e, at)->loops.items[loop.depth];
    /* An earlier step may have cut the loop already. */
    const tn_term *first = tn_index_greatest(c, tn_editor_count(e, variable)) <= block
                               ? tn_start_of(c, variable)
                               : tn_split_for(e, loop, block).start;
    tn_definition *whole = tn_editor_edit(e, at), outside = *whole;
    outside.axes = tn_with_axis(c, whole->axes, 0, whole->loops.items[--outside.loops.count]);

    growth g = find_growth(e, whole);
    const tn_term *start = tn_start_of(c, g.axis), *end = tn_end_of(g.axis),
                  *cut = tn_term_at(c, growing_edge(g), variable, first);
    tn_definition early = g.is_at_end ? take_terms(e, outside, "early", g.axis, start, cut)
                                      : take_terms(e, outside, "early", g.axis, cut, end);
    tn_definition late =
        g.is_at_end
            ? take_terms(e, *whole, "late", g.axis, tn_size_term(c, TN_OP_MAX, start, cut), end)
            : take_terms(e, *whole, "late", g.axis, start, tn_size_term(c, TN_OP_MIN, end, cut));
    whole->body = tn_joined_term(c, whole->reduction,
                                 tn_element_term(c, early.array, tn_stored_terms(c, &early)),
                                 tn_element_term(c, late.array, tn_stored_terms(c, &late)));
    whole->reduction = TN_OP_NONE;
    whole->reduction_axes = (tn_symbols){0};
    tn_editor_insert(e, at, late);
    tn_editor_insert(e, loop.first, early);
}
