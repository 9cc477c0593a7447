/* Terms as nodes. Selects become eager, so a read that one protects gets a predicate. */
#include "schedule/import/importer.h"

tn_imported *tn_imported_of(tn_importer *im, const tn_term *term) {
    const tn_imported nothing = {term, .stamp = im->stamp};
    tn_imported *known =
        tn_intern(im->c, &im->terms, &nothing, offsetof(tn_imported, stamp), sizeof nothing, NULL);
    if (known->stamp != im->stamp)
        *known = nothing;
    return known;
}

static const tn_index *index_along(tn_importer *im, const tn_term *read, int dimension) {
    const tn_index *extent = im->arrays[read->array->id].ranges
                                 ? NULL
                                 : im->pipeline->tensors[read->array->id]->extents.items[dimension];
    return tn_import_index(im, read->operands.items[dimension], extent, TN_READING_CHECKED);
}

/* The test that the element exists. */
static const tn_node *exists(tn_importer *im, const tn_term *read) {
    tn_context *c = im->c;
    const tn_node *test = tn_node_test(c, true);
    for (int d = 0; d < read->operands.count; d++) {
        tn_interval range = tn_import_dimension(im, read, d, true);
        const tn_index *index = index_along(im, read, d);
        if (!range.lower)
            continue;
        /* A range may itself be read, at the indices before it. */
        const tn_node *from = tn_node_holds(c, tn_index_sub(c, index, range.lower));
        const tn_node *to = tn_node_less(c, index, range.upper);
        bool is_loaded = range.lower->uses.buffers || range.upper->uses.buffers;
        test = tn_node_and(
            c, tn_node_and(c, test, is_loaded ? tn_predicate_reads(c, from, test) : from),
            is_loaded ? tn_predicate_reads(c, to, test) : to);
    }
    return test;
}

tn_interval tn_import_dimension(tn_importer *im, const tn_term *read, int dimension, bool is_kept) {
    tn_context *c = im->c;
    const tn_array_history *state = &im->arrays[read->array->id];
    const tn_dimension_range *ranges = is_kept ? state->kept_ranges : state->ranges;
    if (!ranges)
        return (tn_interval){tn_index_constant(c, 0),
                             im->pipeline->tensors[read->array->id]->extents.items[dimension]};
    tn_bindings earlier = {0};
    for (int d = 0; d < dimension; d++)
        TN_PUSH(c, earlier,
                (tn_binding){ranges[d].var,
                             tn_index_sub(c, index_along(im, read, d), ranges[d].origin)});
    return (tn_interval){tn_index_substitute(c, ranges[dimension].start, earlier),
                         tn_index_substitute(c, ranges[dimension].end, earlier)};
}

/* The predicate of a read that no select protects. The stage runs over a box, but the read was
 * proved only within its limits, so it tests those. If the bounds test `within` shares no axis with
 * the limits, it tests that instead, and so stays invariant along their axes. */
static const tn_node *own_predicate(tn_context *c, const tn_stage *stage, const tn_node *within) {
    const tn_node *limits = tn_within_limits(c, stage);
    bool is_apart = !within->uses.buffers && !tn_node_is_true(limits);
    TN_EACH_OF (var, tn_node_vars(c, within))
        is_apart &= !var->depth || !tn_node_uses(c, limits, var);
    return is_apart && limits->uses.depth ? within : limits;
}

static const tn_node *import_read(tn_importer *im, const tn_term *term, tn_imported *known) {
    tn_context *c = im->c;
    const tn_array_history *array = &im->arrays[term->array->id];
    tn_indices indices = {0};
    if (array->plane)
        TN_PUSH(c, indices, array->plane);
    for (int d = 0; d < term->operands.count; d++) {
        const tn_index *index = index_along(im, term, d);
        TN_PUSH(c, indices,
                array->ranges ? tn_index_sub(c, index, array->ranges[d].origin) : index);
    }
    const tn_node *within = exists(im, term);
    if (c->overflowed)
        tn_fail(c, term->where, "an index of '%s' overflows 64 bits", term->array->name);
    tn_stage *producer = array->latest;
    indices = tn_stored_indices(c, producer->tensor, indices);
    producer->is_read |= term != im->store;
    if (!term->fill) {
        known->needs_proof |= !tn_node_is_true(within);
        bool is_tested = known->is_under_select || tn_node_is_true(within);
        /* An element that is read in any case is one value for the proofs, under a select too. */
        const void **made =
            tn_map_slot(c, &im->certain_reads, tn_read_new(c, producer, indices, NULL), NULL);
        if (!is_tested)
            *made = tn_read_new(c, producer, indices, own_predicate(c, im->stage, within));
        return *made ? *made : tn_read_new(c, producer, indices, within);
    }
    const tn_node *fill = tn_import_node(im, term->fill);
    known->needs_proof |= tn_imported_of(im, term->fill)->needs_proof;
    return tn_node_select(c, within, tn_read_new(c, producer, indices, within), fill);
}

static const tn_node *compare_indices(tn_context *c, tn_op op, const tn_index *a,
                                      const tn_index *b) {
    switch (op) {
    case TN_OP_LT: return tn_node_less(c, a, b);
    case TN_OP_GT: return tn_node_less(c, b, a);
    case TN_OP_LE: return tn_node_holds(c, tn_index_sub(c, b, a));
    case TN_OP_GE: return tn_node_holds(c, tn_index_sub(c, a, b));
    case TN_OP_EQ: return tn_node_equal(c, a, b);
    default: return tn_node_not(c, tn_node_equal(c, a, b));
    }
}

/* A comparison of indices, which loops can be split at; or null. */
static const tn_node *import_comparison(tn_importer *im, const tn_term *term,
                                        const tn_node *const *operands) {
    tn_context *c = im->c;
    if (!tn_type_is_integer(operands[0]->type) || operands[0]->uses.buffers ||
        operands[1]->uses.buffers)
        return NULL;
    if (operands[0]->op == TN_OP_CONSTANT && operands[1]->op == TN_OP_CONSTANT &&
        operands[0]->type != TN_U64) {
        int64_t a = operands[0]->constant.integer, b = operands[1]->constant.integer;
        return compare_indices(c, term->op, tn_index_constant(c, (a > b) - (a < b)),
                               tn_index_constant(c, 0));
    }
    const tn_index *sides[2];
    for (int i = 0; i < 2; i++) {
        sides[i] = tn_import_exact(im, term->operands.items[i], TN_READING_UNCHECKED);
        if (!sides[i] || tn_index_least(c, sides[i]) < INT64_MIN / 4 ||
            tn_index_greatest(c, sides[i]) > INT64_MAX / 4)
            return NULL;
    }
    return compare_indices(c, term->op, sides[0], sides[1]);
}

static const tn_node *import_operator(tn_importer *im, const tn_term *term, tn_imported *known) {
    tn_nodes operands = {0};
    TN_EACH (operand, term->operands) {
        TN_PUSH(im->c, operands, tn_import_node(im, operand));
        known->needs_proof |= tn_imported_of(im, operand)->needs_proof;
    }
    if (term->op == TN_OP_READ)
        return import_read(im, term, known);
    if (term->op >= TN_OP_EQ && term->op <= TN_OP_GE && operands.count == 2) {
        const tn_node *comparison = import_comparison(im, term, operands.items);
        if (comparison)
            return comparison;
    }
    return tn_node_make(im->c,
                        (tn_node){.op = term->op, .type = term->type, .count = operands.count},
                        operands.items);
}

const tn_node *tn_import_node(tn_importer *im, const tn_term *term) {
    tn_imported *known = tn_imported_of(im, term);
    if (known->node)
        return known->node;
    if (term->op == TN_OP_CONSTANT)
        known->node = tn_node_integer(im->c, term->type, term->constant.integer);
    else if (term->op == TN_OP_HAS)
        known->node = tn_node_test(im->c, tn_target_has(im->pipeline->target, term->feature));
    else if (term->op != TN_OP_SYMBOL)
        known->node = import_operator(im, term, known);
    else if (term->symbol->kind == TN_SYMBOL_AXIS)
        known->node = tn_node_index(im->c, im->axes[term->symbol->id]);
    else
        known->node = im->pipeline->symbols[term->symbol->id];
    return known->node;
}

static void mark_selected(tn_importer *im, const tn_term *term, bool is_under_select) {
    tn_imported *known = tn_imported_of(im, term);
    if (known->is_marked && (known->is_under_select || !is_under_select))
        return;
    known->is_marked = true;
    known->is_under_select = is_under_select;
    TN_EACH (operand, term->operands)
        mark_selected(im, operand, is_under_select || (term->op == TN_OP_SELECT && operand_at));
    if (term->op == TN_OP_READ && term->fill)
        mark_selected(im, term->fill, is_under_select);
}

const tn_node *tn_import_expression(tn_importer *im, const tn_term *term, bool stands_alone) {
    im->stamp++;
    im->certain_reads = (tn_pool){0};
    mark_selected(im, term, stands_alone);
    const tn_node *node = tn_import_node(im, term);
    /* An edited kernel keeps the conditions of the original, unless a `when` narrows its sizes. */
    bool is_proved = im->pipeline->is_edited && !im->pipeline->premises.sizes;
    if (!im->is_survey && !is_proved)
        tn_prove_reads(im, term);
    return node;
}
