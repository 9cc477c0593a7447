/* What a program can ask about a kernel. */
#include "frontend/builder/builder.h"
#include "frontend/printer/printer.h"
#include "ir/interpreter.h"

#include <tenon/dsl.h>
#include <tenon/text.h>

const char *tn_kernel_name(const tn_kernel *kernel) {
    return kernel ? kernel->name : NULL;
}

static tn_parameter_info describe_tensor(tn_interpreter *in, const tn_array *array) {
    int rank = array->extents.count;
    int64_t *shape = TN_NEW(in->c, int64_t, rank);
    const char **extents = TN_NEW(in->c, const char *, rank);
    TN_EACH (extent, array->extents) {
        if (extent->uses & TN_USES_SIZE || !tn_evaluate_size(in, extent, &shape[extent_at]))
            shape[extent_at] = -1;
        tn_text text = {0};
        tn_term_print(in->c, &text, extent);
        extents[extent_at] = text.items;
    }
    tn_parameter_role role =
        array->role == TN_ROLE_OUTPUT ? TN_PARAMETER_OUTPUT : TN_PARAMETER_INPUT;
    return (tn_parameter_info){array->name, role,  array->type, array->is_const,
                               rank,        shape, extents};
}

static void describe_signature(tn_builder *b, void *unused) {
    (void)unused;
    if (b->signature)
        return;
    tn_interpreter *in = tn_interpreter_new(&b->context, &b->kernel);
    tn_parameter_info *signature =
        TN_NEW(&b->context, tn_parameter_info, b->kernel.parameters.count);
    TN_EACH (parameter, b->kernel.parameters) {
        if (parameter.array)
            signature[parameter_at] = describe_tensor(in, parameter.array);
        else
            signature[parameter_at] = (tn_parameter_info){
                parameter.scalar->name, TN_PARAMETER_SCALAR, .type = parameter.scalar->type};
    }
    b->signature = signature;
}

int tn_parameter_count(tn_kernel *kernel) {
    return tn_kernel_finish(kernel) ? kernel->parameters.count : 0;
}

const tn_parameter_info *tn_parameter_at(tn_kernel *kernel, int index) {
    if (index < 0 || index >= tn_parameter_count(kernel) ||
        !tn_kernel_try(kernel, describe_signature, NULL))
        return NULL;
    return &tn_builder_of(kernel)->signature[index];
}

int tn_size_count(tn_kernel *kernel) {
    return tn_kernel_finish(kernel) ? kernel->sizes.count : 0;
}

const char *tn_size_name(tn_kernel *kernel, int index) {
    return index >= 0 && index < tn_size_count(kernel) ? kernel->sizes.items[index]->name : NULL;
}

static void print_kernel(tn_builder *b, void *text) {
    tn_kernel_print(&b->context, text, &b->kernel);
}

const char *tn_kernel_text(tn_kernel *kernel) {
    tn_text text = {0};
    return tn_kernel_finish(kernel) && tn_kernel_try(kernel, print_kernel, &text) ? text.items
                                                                                  : NULL;
}
