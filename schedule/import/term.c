/* Terms as nodes. Selects become eager, so a read that one protects gets a predicate. */
#include "schedule/import/importer.h"

tn_imported *tn_imported_of(tn_importer *im, const tn_term *term) {
    const tn_imported nothing = {term, .stamp = im->stamp};
    bool is_new;
    tn_imported *known = tn_intern(im->c, &im->terms, &nothing, offsetof(tn_imported, stamp),
                                   sizeof nothing, &is_new);
    if (known->stamp != im->stamp)
        *known = nothing;
    return known;
}

tn_indices tn_import_extents(tn_importer *im, const tn_array *array) {
    return im->pipeline->tensors[array->id]->extents;
}

const tn_node *tn_stage_is_empty(tn_context *c, const tn_stage *stage) {
    const tn_node *test = tn_node_test(c, false);
    TN_EACH (axis, stage->all_axes)
        test = tn_node_or(c, test, tn_node_holds(c, tn_index_times(c, axis->extent, -1)));
    return test;
}

static bool is_bounded(tn_context *c, const tn_index *index) {
    return tn_index_least(c, index) > INT64_MIN && tn_index_greatest(c, index) < INT64_MAX;
}

const tn_node *tn_safely_holds(tn_context *c, const tn_index *index) {
    if (!index)
        return tn_node_test(c, false);
    const tn_node *test = tn_node_holds(c, index);
    bool fits = is_bounded(c, index);
    for (int i = 0; i < index->count; i++)
        fits = fits && is_bounded(c, tn_index_atom(c, index->summands[i].atom));
    return fits || test->op == TN_OP_CONSTANT ? test : tn_node_and(c, tn_node_fits(c, index), test);
}

void tn_import_require(tn_importer *im, const tn_node *test, tn_result result) {
    if (tn_set_add(im->c, &im->required, test) && !tn_node_is_true(test))
        TN_PUSH(im->c, im->pipeline->conditions, (tn_condition){test, result});
}

static const tn_node *import_read(tn_importer *im, const tn_term *term, tn_imported *known) {
    tn_context *c = im->c;
    tn_stage *producer = im->latest[term->array->id];
    tn_indices indices = {0};
    TN_EACH (index, term->operands)
        TN_PUSH(c, indices,
                tn_import_index(im, index, producer->tensor->extents.items[index_at],
                                TN_READING_CHECKED));
    const tn_node *within = tn_within(c, indices, producer->tensor->extents);
    if (c->overflowed)
        tn_fail(c, term->where, "an index of '%s' overflows 64 bits", producer->name);
    indices = tn_stored_indices(c, producer->tensor, indices);
    producer->is_read |= producer->kind == TN_STAGE_INPUT;
    if (!term->fill) {
        known->needs_proof |= !tn_node_is_true(within);
        return tn_read_new(c, producer, indices, known->is_under_select ? within : NULL);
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
        known->node = tn_node_index(im->c, im->axes[term->symbol->id]->index);
    else
        known->node = im->pipeline->symbols[term->symbol->id];
    return known->node;
}
