/* The checks that have to wait for the whole kernel, and the order of its arguments. */
#include "frontend/builder/builder.h"

/* Adds the size names in the terms to the kernel's. `seen` has the terms and symbols met so far. */
static void find_sizes(tn_builder *b, tn_pool *seen, tn_terms terms) {
    TN_EACH_OF (term, tn_subterms(&b->context, seen, terms))
        if (term->op == TN_OP_SYMBOL && tn_set_add(&b->context, seen, term->symbol))
            TN_PUSH(&b->context, b->kernel.sizes, term->symbol);
}

static void list_sizes(tn_builder *b) {
    tn_context *c = &b->context;
    tn_pool seen = {0};
    b->kernel.sizes.count = 0;
    TN_EACH (parameter, b->kernel.parameters) {
        if (!parameter.array)
            continue;
        find_sizes(b, &seen, parameter.array->extents);
        find_sizes(b, &seen, parameter.array->strides);
    }
    TN_EACH (size, b->sizes) {
        if (!tn_set_has(c, &b->used_sizes, size) || tn_set_has(c, &seen, size))
            continue;
        tn_names names = {0};
        TN_EACH (known, b->kernel.sizes)
            TN_PUSH(c, names, known->name);
        tn_fail(c, size->where, "size '%s' is in no parameter's extents or strides%s", size->name,
                tn_suggest(c, size->name, names.items, names.count));
    }
}

/* The likely cause is a misspelt output, whose statement has defined a temporary instead. */
static _Noreturn void refuse_undefined(tn_builder *b, const tn_array *output) {
    TN_EACH (array, b->kernel.arrays) {
        const char *suggestion = tn_suggest(&b->context, array->name, &output->name, 1);
        if (tn_is_unbounded(array) && *suggestion)
            TN_BUILDER_FAIL(b, array->where,
                            "'%s' is a temporary, and output '%s' is never defined%s", array->name,
                            output->name, suggestion);
    }
    TN_BUILDER_FAIL(b, output->where, "output '%s' is never defined", output->name);
}

static void list_parameter(tn_builder *b, tn_parameter parameter) {
    const tn_array *array = parameter.array;
    if (array && array->strides.count && array->strides.count != tn_stored_rank(array))
        TN_BUILDER_FAIL(b, array->where,
                        "'%s' needs %d strides, one for each stored dimension, but has %d",
                        array->name, tn_stored_rank(array), array->strides.count);
    if (array && !array->is_defined)
        refuse_undefined(b, array);
    TN_PUSH(&b->context, b->kernel.parameters, parameter);
}

static void complete(tn_builder *b) {
    if (b->fors.count)
        TN_BUILDER_FAIL(b, b->fors.items[0].where, "the 'for' over '%s' is never ended",
                        b->fors.items[0].symbol->name);
    if (!b->outputs.count)
        TN_BUILDER_FAIL(b, b->kernel.where, "'%s' has no output", b->kernel.name);
    b->kernel.parameters.count = 0;
    TN_EACH (input, b->inputs)
        list_parameter(b, input);
    TN_EACH (output, b->outputs)
        list_parameter(b, output);
    list_sizes(b);
    if (b->implementation)
        tn_finish_intrinsic(b);
    tn_check_arms_ended(b);
    tn_resolve_intrinsics(b);
    b->signature = NULL;
    b->is_finished = true;
}

static void finish(tn_builder *b, void *unused) {
    (void)unused;
    if (!b->is_finished)
        complete(b);
    TN_EACH (intrinsic, b->used_intrinsics)
        if (!tn_kernel_finish(intrinsic))
            TN_BUILDER_FAIL(b, TN_NOWHERE, "%s", tn_error(intrinsic));
}

bool tn_kernel_finish(tn_kernel *kernel) {
    return tn_kernel_try(kernel, finish, NULL);
}
