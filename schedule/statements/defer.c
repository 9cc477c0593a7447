/* defer: a statement that updates less with each iteration of its `for`. The part that no other
 * access of a block of iterations touches is updated once, after the block, which makes a matrix
 * product of most of an LU factorization.
 *
 *   for k in N {                          for k_block in N / 16 {    with b = 16 * k_block
 *     ...                                   for k in b..b + 16 {
 *     F[i in k + 1..N] = F[i] - e   ->        ...
 *   }                                         F[i in k + 1..b + 16] = F[i] - e
 *                                           }
 *                                           F[i in b + 16..N] += sum(-e for k in b..b + 16) */
#include "schedule/statements/edit.h"

/* Whether just the start of an axis moves inwards as the variable rises, just its end, or neither.
 */
typedef struct shrinkage {
    bool at_start, at_end, is_fixed;
} shrinkage;

static shrinkage shrinkage_of(tn_editor *e, const tn_symbol *axis, const tn_symbol *variable) {
    int start = tn_direction_of(e, tn_start_of(e->c, axis), variable),
        end = tn_direction_of(e, tn_end_of(axis), variable);
    return (shrinkage){start == 1 && !end, end == -1 && !start, !start && !end};
}

bool tn_has_shrinking_update(tn_editor *e, int at) {
    const tn_definition *definition = tn_editor_statement(e, at);
    if (!definition->loops.count || tn_update_operand(e, definition) < 0)
        return false;
    const tn_symbol *variable = definition->loops.items[definition->loops.count - 1];
    bool shrinks = false;
    TN_EACH (axis, definition->axes) {
        shrinkage s = shrinkage_of(e, axis, variable);
        if (!s.is_fixed && !s.at_start && !s.at_end)
            return false;
        shrinks |= !s.is_fixed;
    }
    return shrinks && tn_editor_count(e, variable) &&
           !tn_uses_axis(e->c, definition->indices, variable);
}

/* Whether an iteration up to `last` reads or stores what `last` still updates. */
static const char *find_use(const tn_execution *last, int at, tn_terms own_reads) {
    tn_editor *e = last->e;
    tn_context *c = e->c;
    const tn_array *array = last->definition->array;
    tn_statement_run loop = tn_innermost_loop(e, at);
    for (int other = loop.first; other < loop.end; other++) {
        tn_execution user = tn_execution_of(e, tn_editor_statement(e, other), loop.depth);
        tn_execution_require(&user, user.iteration, 0, last->iteration);
        tn_terms uses = other == at ? own_reads : tn_definition_reads(c, user.definition);
        if (other != at)
            TN_PUSH(
                c, uses,
                tn_element_term(c, user.definition->array, tn_stored_terms(c, user.definition)));
        TN_EACH (use, uses)
            if (use->array->id == array->id &&
                tn_may_meet(last, tn_stored_terms(c, last->definition), &user, use->operands))
                return tn_format(
                    c, "putting off the update would change the order of %s",
                    tn_uses_text(
                        e, array,
                        (tn_element_use){last->definition, tn_stored_terms(c, last->definition)},
                        (tn_element_use){user.definition, use->operands},
                        other == at || use_at < uses.count - 1));
    }
    return NULL;
}

const char *tn_defer_obstacle(tn_editor *e, int at) {
    tn_context *c = e->c;
    const tn_definition *definition = tn_editor_statement(e, at);
    int depth = definition->loops.count - 1;
    if (!tn_has_shrinking_update(e, at))
        return tn_format(c, "it needs a term that is joined to ranges that shrink as '%s' rises",
                         definition->loops.items[depth]->name);
    const tn_term *term = definition->body->operands.items[tn_update_operand(e, definition)];
    tn_terms reads = tn_term_reads(c, tn_with_term(c, definition->indices, 0, term));
    tn_execution last = tn_execution_of(e, definition, depth),
                 late = tn_execution_of(e, definition, depth);
    const char *obstacle = find_use(&last, at, reads);
    late.holds = last.scopes.items[last.scopes.count - 1];
    for (int i = 1; i < late.variables.count; i++)
        late.holds = tn_constraint_and(
            c, late.holds,
            tn_constraint_equal(c, late.variables.items[i].value, last.variables.items[i].value));
    return obstacle ? obstacle : tn_find_overwrite(&late, at, reads, TN_AFTER, last.iteration);
}

void tn_defer_update(tn_editor *e, int at, int64_t block) {
    tn_context *c = e->c;
    tn_statement_run loop = tn_innermost_loop(e, at);
    const tn_term *last =
        tn_size_term(c, TN_OP_SUB, tn_split_for(e, loop, block).end, tn_size_constant(c, 1));
    const tn_definition *whole = tn_editor_statement(e, at);
    const tn_symbol *variable = whole->loops.items[loop.depth + 1];
    /* Each axis that shrinks leaves a strip, of what the earlier strips have not taken. */
    tn_definition rest = *whole;
    rest.indices = tn_stored_terms(c, whole);
    int strips = 0;
    TN_EACH (axis, whole->axes) {
        shrinkage s = shrinkage_of(e, axis, variable);
        if (s.is_fixed)
            continue;
        const tn_term *start = tn_start_of(c, axis), *end = tn_end_of(axis),
                      *cut = tn_term_at(c, s.at_start ? start : end, variable, last);
        tn_definition strip = rest;
        strip.axes = tn_with_range(c, rest.axes, axis,
                                   s.at_start ? start : tn_size_term(c, TN_OP_MAX, start, cut),
                                   s.at_start ? tn_size_term(c, TN_OP_MIN, end, cut) : end);
        rest.axes =
            tn_with_range(c, rest.axes, axis, s.at_start ? cut : start, s.at_start ? end : cut);
        if (strips) {
            strip.name = tn_editor_add_name(e, whole, "strip");
            tn_editor_insert(e, at + strips, strip);
        } else {
            *tn_editor_edit(e, at) = strip;
        }
        strips++;
    }
    rest.name = tn_editor_add_name(e, whole, "deferred");
    rest.loops.count--;
    tn_editor_insert(e, loop.end + strips - 1, rest);
    tn_add_reduction(e, loop.end + strips - 1, variable);
}
