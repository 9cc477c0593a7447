/* The checks that have to wait for the whole kernel, and the order of its arguments. */
#include "ir/definition/builder.h"

typedef struct size_search {
    tn_builder *b;
    bool *is_term_seen, *is_size_seen;
} size_search;

static void find_sizes(const size_search *search, const tn_term *term) {
    if (search->is_term_seen[term->id])
        return;
    search->is_term_seen[term->id] = true;
    if (term->op == TN_OP_SYMBOL && !search->is_size_seen[term->symbol->id]) {
        search->is_size_seen[term->symbol->id] = true;
        TN_PUSH(&search->b->context, search->b->kernel.sizes, term->symbol);
    }
    TN_EACH (operand, term->operands)
        find_sizes(search, operand);
}

static _Noreturn void refuse_size(tn_builder *b, const tn_draft *size) {
    tn_names names = {0};
    TN_EACH (known, b->kernel.sizes)
        TN_PUSH(&b->context, names, known->name);
    TN_BUILDER_FAIL(b, size->where, "size '%s' is in no parameter's extents or strides%s",
                    size->name, tn_suggest(&b->context, size->name, names.items, names.count));
}

static void list_sizes(tn_builder *b) {
    tn_kernel *kernel = &b->kernel;
    size_search search = {b, TN_NEW(&b->context, bool, kernel->term_count),
                          TN_NEW(&b->context, bool, kernel->symbols.count)};
    kernel->sizes.count = 0;
    TN_EACH (parameter, kernel->parameters) {
        if (!parameter.array)
            continue;
        TN_EACH (extent, parameter.array->extents)
            find_sizes(&search, extent);
        TN_EACH (stride, parameter.array->strides)
            find_sizes(&search, stride);
    }
    TN_EACH (size, b->sizes)
        if (size->is_used && !search.is_size_seen[size->symbol->id])
            refuse_size(b, size);
}

static void list_parameter(tn_builder *b, const tn_draft *parameter) {
    if (parameter->kind == TN_DRAFT_SYMBOL) {
        TN_PUSH(&b->context, b->kernel.parameters, (tn_parameter){.scalar = parameter->symbol});
        return;
    }
    const tn_array *array = parameter->array;
    int stored_rank = array->stored.count ? array->stored.count : array->extents.count;
    if (array->strides.count && array->strides.count != stored_rank)
        TN_BUILDER_FAIL(b, array->where,
                        "'%s' needs %d strides, one for each stored dimension, but has %d",
                        array->name, stored_rank, array->strides.count);
    if (!parameter->is_defined)
        TN_BUILDER_FAIL(b, array->where, "output '%s' is never defined", array->name);
    TN_PUSH(&b->context, b->kernel.parameters, (tn_parameter){.array = array});
}

static void complete(tn_builder *b) {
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
            TN_BUILDER_FAIL(b, TN_NOWHERE, "%s", tn_kernel_error(intrinsic));
}

bool tn_kernel_finish(tn_kernel *kernel) {
    return tn_kernel_try(kernel, finish, NULL);
}
