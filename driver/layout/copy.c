#include "driver/layout/copy.h"

#include <tenon/dsl.h>

static void describe_storage(tn_tensor tensor, const tn_layout *declared,
                             const tn_copy_side *side) {
    if (!tn_layout_equal(declared, &side->layout))
        tn_dsl_stored_as(TN_NOWHERE, tensor, declared->name, side->layout.name);
    if (side->strides) {
        tn_expr strides[TN_MAX_STORED_RANK];
        for (int position = 0; position < side->layout.rank; position++)
            strides[position] = tn_dsl_signed(side->strides[position]);
        tn_dsl_strides(TN_NOWHERE, tensor, tn_dsl_list(strides, side->layout.rank));
    }
}

tn_kernel *tn_copy_kernel(const char *name, const tn_copy *copy) {
    tn_kernel *kernel = tn_dsl_kernel(TN_NOWHERE, name);
    tn_layout declared = tn_layout_dimensions(&copy->source.layout);
    tn_expr extents[TN_MAX_RANK], axes[TN_MAX_RANK];
    for (int d = 0; d < declared.rank; d++) {
        char size[] = {declared.name[d], '\0'};
        char axis[] = {tn_letter_to_block(declared.name[d]), '\0'};
        extents[d] = copy->extents[d] == TN_RUN_TIME_EXTENT ? tn_dsl_size(TN_NOWHERE, kernel, size)
                                                            : tn_dsl_signed(copy->extents[d]);
        axes[d] = tn_dsl_axis(TN_NOWHERE, kernel, axis, extents[d]);
    }
    tn_exprs shape = tn_dsl_list(extents, declared.rank), index = tn_dsl_list(axes, declared.rank);
    tn_tensor source = tn_dsl_input(TN_NOWHERE, kernel, "source", copy->type, shape);
    tn_tensor destination =
        tn_dsl_declare_output(TN_NOWHERE, kernel, "destination", copy->type, shape);
    describe_storage(source, &declared, &copy->source);
    describe_storage(destination, &declared, &copy->destination);
    tn_dsl_assign(TN_NOWHERE, destination, index, tn_dsl_at(TN_NOWHERE, source, index));
    return kernel;
}

tn_module *tn_compile_once(tn_kernel *kernel, const tn_options *options, char *error) {
    tn_module *module = tn_jit(kernel, options);
    if (!module)
        tn_explain(error, "%s", tn_error(kernel));
    tn_kernel_free(kernel);
    return module;
}

bool tn_copy_accepts_type(tn_type type, char *error) {
    return tn_type_is_float(type) || tn_type_is_integer(type) ||
           tn_explain(error, "the element type is unknown (%d)", (int)type);
}
