/* Cutting an axis, or the variable of a `for`, in blocks. */
#include "schedule/statements/edit.h"

#include <string.h>

static const char *name_counter(tn_context *c, const tn_symbol *axis, tn_symbols around) {
    const char *name = tn_format(c, "%s_block", axis->name);
    TN_EACH (variable, around)
        if (!strcmp(variable->name, name))
            name = tn_format(c, "%s_block%d", axis->name, variable_at + 2);
    return name;
}

tn_axis_blocks tn_cut_in_blocks(tn_editor *e, const tn_symbol *axis, int64_t size,
                                tn_symbols around) {
    tn_context *c = e->c;
    const tn_term *step = tn_size_constant(c, size), *one = tn_size_constant(c, 1);
    const tn_term *last =
        tn_size_term(c, TN_OP_SUB, tn_size_term(c, TN_OP_SUB, tn_end_of(axis), axis->start), one);
    const tn_symbol *counter = tn_editor_add_axis(
        e, (tn_symbol){name_counter(c, axis, around), .start = tn_size_constant(c, 0),
                       tn_size_term(c, TN_OP_ADD, tn_size_term(c, TN_OP_DIV, last, step), one),
                       .where = axis->where});
    const tn_term *start = tn_size_term(
        c, TN_OP_ADD, axis->start, tn_size_term(c, TN_OP_MUL, tn_symbol_term(c, counter), step));
    return (tn_axis_blocks){
        counter, start,
        tn_size_term(c, TN_OP_MIN, tn_size_term(c, TN_OP_ADD, start, step), tn_end_of(axis))};
}

tn_axis_blocks tn_split_for(tn_editor *e, tn_statement_run loop, int64_t size) {
    tn_symbols around = tn_editor_statement(e, loop.first)->loops;
    const tn_symbol *variable = around.items[loop.depth];
    tn_axis_blocks blocks = tn_cut_in_blocks(e, variable, size, around);
    variable = tn_axis_between(e->c, variable, blocks.start, blocks.end);
    for (int at = loop.first; at < loop.end; at++) {
        tn_definition *definition = tn_editor_edit(e, at);
        definition->loops = tn_with_axis(e->c, definition->loops, loop.depth, blocks.counter);
        definition->loops.items[loop.depth + 1] = variable;
    }
    return blocks;
}
