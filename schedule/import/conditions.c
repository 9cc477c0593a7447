/* The conditions on sizes and scalars that a kernel checks on entry. */
#include "schedule/import/importer.h"

static const tn_node *is_always_negative(const tn_importer *im, const tn_index *index) {
    tn_context *c = im->c;
    const tn_index *most =
        tn_uses_vary(index->uses) ? tn_index_hull(c, index, im->scope.axes).upper : index;
    return most && !tn_uses_vary(most->uses) ? tn_node_less(c, most, tn_index_constant(c, 0))
                                             : tn_node_test(c, false);
}

const tn_node *tn_scope_is_empty(const tn_importer *im) {
    const tn_node *test = tn_node_test(im->c, false);
    TN_EACH (axis, im->scope.axes)
        test = tn_node_or(im->c, test, is_always_negative(im, axis->var->upper));
    TN_EACH (limit, im->scope.limits)
        test = tn_node_or(im->c, test, is_always_negative(im, limit.slack));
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

void tn_import_require(tn_importer *im, tn_condition condition) {
    const tn_node *test = condition.test =
        condition.is_empty ? tn_node_or(im->c, condition.is_empty, condition.demand)
                           : condition.demand;
    if (!im->is_survey && tn_set_add(im->c, &im->required, test) && !tn_node_is_true(test))
        TN_PUSH(im->c, im->pipeline->conditions, condition);
}

const tn_index *tn_import_extent(tn_importer *im, const tn_term *term, const char *owner) {
    tn_context *c = im->c;
    const tn_stage *stage = im->stage;
    im->stage = NULL; /* so that it is checked whether or not the stage has anything to do */
    const tn_index *extent = tn_import_size(im, term);
    im->stage = stage;
    const tn_node *test = tn_node_holds(c, extent);
    if (tn_node_is_false(test))
        tn_fail(c, term->where, "an extent of '%s' is negative: %s", owner,
                tn_index_text(c, extent));
    tn_import_require(im, (tn_condition){.result = TN_ERROR_SIZE, "an extent of", owner, test});
    return extent;
}

void tn_require_addressable(tn_importer *im, const tn_array *array, const tn_index *elements) {
    tn_context *c = im->c;
    const tn_index *most = tn_index_constant(c, ((int64_t)1 << 60) / tn_type_size(array->type));
    const tn_node *test = tn_safely_holds(c, tn_index_sub(c, most, elements));
    if (c->overflowed || tn_node_is_false(test))
        tn_fail(c, array->where, "'%s' is too large: its size overflows 2^60 bytes", array->name);
    tn_import_require(
        im, (tn_condition){
                .result = TN_ERROR_SIZE, "the size of", array->name, test, .is_size_check = true});
}
