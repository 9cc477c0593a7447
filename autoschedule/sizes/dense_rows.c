/* A tensor whose last stride is passed at run time mostly has 1 there, and then deserves vectors.
 */
#include "autoschedule/cases.h"
#include "ir/size_terms.h"

/* The size that is the tensor's last stride, if it has no stride of 1 already. */
static const tn_symbol *last_stride(const tn_pipeline *general, const tn_array *array) {
    tn_indices strides = general->tensors[array->id]->strides;
    TN_EACH (stride, strides)
        if (tn_index_is(stride, 1))
            return NULL;
    const tn_term *last =
        array->strides.count ? array->strides.items[array->strides.count - 1] : NULL;
    return last && last->op == TN_OP_SYMBOL && strides.items[strides.count - 1]->count
               ? last->symbol
               : NULL;
}

const tn_term *tn_test_for_dense_rows(const tn_pipeline *general, bool of_inputs_too) {
    tn_context *c = general->c;
    /* `prepare` cannot know the other strides, and would pack its matrices for each case. */
    bool may_pack = false;
    TN_EACH (parameter, general->kernel->parameters)
        may_pack |=
            parameter.array && parameter.array->is_const && parameter.array->extents.count > 1;
    const tn_term *test = NULL;
    tn_pool tested = {0};
    TN_EACH (parameter, general->kernel->parameters) {
        const tn_array *array = parameter.array;
        const tn_symbol *size = array ? last_stride(general, array) : NULL;
        if (size && (of_inputs_too || array->role == TN_ROLE_OUTPUT) &&
            (!may_pack || array->is_const) && tn_set_add(c, &tested, size))
            test = tn_size_term(c, TN_OP_AND, test, tn_size_test(c, size, TN_OP_EQ, 1));
    }
    return test;
}
