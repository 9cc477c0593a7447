#include "ir/kernel_reads.h"

tn_symbols tn_definition_axes(tn_context *c, const tn_definition *definition) {
    const tn_symbols lists[] = {definition->loops, definition->axes, definition->reduction_axes};
    tn_symbols all = {0};
    for (int i = 0; i < TN_COUNT(lists); i++)
        TN_EACH (axis, lists[i])
            TN_PUSH(c, all, axis);
    return all;
}

static void collect(tn_context *c, const tn_term *term, tn_pool *seen, tn_terms *found) {
    if (!term || !tn_set_add(c, seen, term))
        return;
    TN_PUSH(c, *found, term);
    TN_EACH (operand, term->operands)
        collect(c, operand, seen, found);
    if (term->op == TN_OP_READ)
        collect(c, term->fill, seen, found);
}

tn_terms tn_subterms(tn_context *c, tn_terms terms) {
    tn_pool seen = {0};
    tn_terms found = {0};
    TN_EACH (term, terms)
        collect(c, term, &seen, &found);
    return found;
}

static tn_terms bounds_of(tn_context *c, const tn_definition *definition) {
    tn_symbols axes = tn_definition_axes(c, definition);
    tn_terms bounds = {0};
    TN_EACH (axis, axes) {
        TN_PUSH(c, bounds, axis->start);
        TN_PUSH(c, bounds, axis->end);
    }
    return bounds;
}

tn_terms tn_range_terms(tn_context *c, const tn_definition *definition) {
    return tn_subterms(c, bounds_of(c, definition));
}

tn_terms tn_definition_reads(tn_context *c, const tn_definition *definition) {
    tn_terms roots = bounds_of(c, definition), reads = {0};
    TN_PUSH(c, roots, definition->body);
    TN_EACH (index, definition->indices)
        TN_PUSH(c, roots, index);
    tn_terms all = tn_subterms(c, roots);
    TN_EACH (term, all)
        if (term->op == TN_OP_READ)
            TN_PUSH(c, reads, term);
    return reads;
}

const tn_old_values *tn_find_old_values(tn_context *c, const tn_kernel *kernel) {
    tn_old_values *old = TN_NEW(c, tn_old_values, kernel->arrays.count);
    TN_EACH (array, kernel->arrays)
        old[array->id].may_be_kept = array->role == TN_ROLE_OUTPUT;
    TN_EACH (definition, kernel->definitions) {
        tn_terms reads = tn_definition_reads(c, definition);
        TN_EACH (read, reads)
            old[read->array->id].may_be_read |= old[read->array->id].may_be_kept;
        tn_old_values *own = &old[definition->array->id];
        own->may_be_read |= own->may_be_kept && definition->accumulates;
        own->may_be_kept &= definition->indices.count || definition->loops.count; /* may be empty */
    }
    return old;
}
