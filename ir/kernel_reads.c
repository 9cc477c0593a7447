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
    TN_EACH (operand, term->operands)
        collect(c, operand, seen, found);
    if (term->op == TN_OP_READ)
        collect(c, term->fill, seen, found);
    TN_PUSH(c, *found, term);
}

tn_terms tn_subterms(tn_context *c, tn_pool *seen, tn_terms terms) {
    tn_terms found = {0};
    TN_EACH (term, terms)
        collect(c, term, seen, &found);
    return found;
}

tn_terms tn_term_reads(tn_context *c, tn_terms terms) {
    tn_terms all = tn_subterms(c, &(tn_pool){0}, terms), reads = {0};
    TN_EACH (term, all)
        if (term->op == TN_OP_READ)
            TN_PUSH(c, reads, term);
    return reads;
}

static tn_terms bounds_of(tn_context *c, const tn_definition *definition) {
    tn_symbols axes = tn_definition_axes(c, definition);
    tn_terms bounds = {0};
    TN_EACH (axis, axes) {
        TN_PUSH(c, bounds, axis->start);
        TN_PUSH(c, bounds, axis->extent ? axis->extent : axis->end);
    }
    return bounds;
}

tn_terms tn_range_terms(tn_context *c, const tn_definition *definition) {
    return tn_subterms(c, &(tn_pool){0}, bounds_of(c, definition));
}

tn_terms tn_definition_terms(tn_context *c, const tn_definition *definition) {
    tn_terms terms = bounds_of(c, definition);
    TN_PUSH(c, terms, definition->body);
    TN_EACH (index, definition->indices)
        TN_PUSH(c, terms, index);
    return terms;
}

tn_terms tn_definition_reads(tn_context *c, const tn_definition *definition) {
    return tn_term_reads(c, tn_definition_terms(c, definition));
}

bool tn_reads_own_element(const tn_definition *definition, const tn_term *term) {
    if (term->op != TN_OP_READ || term->array != definition->array)
        return false;
    TN_EACH (index, term->operands) {
        const tn_term *stored =
            definition->indices.count ? definition->indices.items[index_at] : NULL;
        const tn_symbol *axis = !stored                      ? definition->axes.items[index_at]
                                : stored->op == TN_OP_SYMBOL ? stored->symbol
                                                             : NULL;
        if (index != stored && (index->op != TN_OP_SYMBOL || index->symbol != axis))
            return false;
    }
    return true;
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
