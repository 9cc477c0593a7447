#include "ir/kernel_reads.h"

tn_symbols tn_definition_axes(tn_context *c, const tn_definition *definition) {
    const tn_symbols lists[] = {definition->loops, definition->axes, definition->reduction_axes};
    tn_symbols all = {0};
    for (int i = 0; i < TN_COUNT(lists); i++)
        TN_EACH (axis, lists[i])
            TN_PUSH(c, all, axis);
    return all;
}

static void collect_reads(tn_context *c, const tn_term *term, tn_pool *seen, tn_terms *reads) {
    if (!term || term->op == TN_OP_SYMBOL || term->op == TN_OP_CONSTANT ||
        !tn_set_add(c, seen, term))
        return;
    if (term->op == TN_OP_READ) {
        TN_PUSH(c, *reads, term);
        collect_reads(c, term->fill, seen, reads);
    }
    TN_EACH (operand, term->operands)
        collect_reads(c, operand, seen, reads);
}

tn_terms tn_definition_reads(tn_context *c, const tn_definition *definition) {
    tn_pool seen = {0};
    tn_terms reads = {0};
    collect_reads(c, definition->body, &seen, &reads);
    TN_EACH (index, definition->indices)
        collect_reads(c, index, &seen, &reads);
    tn_symbols axes = tn_definition_axes(c, definition);
    TN_EACH (axis, axes) {
        collect_reads(c, axis->start, &seen, &reads);
        collect_reads(c, axis->end, &seen, &reads);
    }
    return reads;
}
