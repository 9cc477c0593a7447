/* The DSL's kernels, parameters, tables and intrinsics. */
#include "frontend/dsl/call.h"

static void name_kernel(tn_builder *b, tn_dsl_call *call) {
    tn_name_kernel(b, call->where, call->name, call->number);
}

static tn_kernel *new_kernel(tn_place where, const char *name, bool is_intrinsic) {
    return tn_dsl_run(name_kernel,
                      (tn_dsl_call){where, tn_kernel_create(), name, .number = is_intrinsic})
        .kernel;
}

tn_kernel *tn_dsl_kernel(tn_place where, const char *name) {
    return new_kernel(where, name, false);
}

tn_kernel *tn_dsl_intrinsic(tn_place where, const char *name) {
    return new_kernel(where, name, true);
}

static void relax(tn_builder *b, tn_dsl_call *call) {
    (void)call;
    b->kernel.is_relaxed = true;
}

void tn_dsl_relaxed(tn_place where, tn_kernel *kernel) {
    tn_dsl_run(relax, (tn_dsl_call){where, .kernel = kernel});
}

static void size(tn_builder *b, tn_dsl_call *call) {
    call->result = tn_declare_size(b, call->where, call->name);
}

tn_expr tn_dsl_size(tn_place where, tn_kernel *kernel, const char *name) {
    return tn_dsl_run(size, (tn_dsl_call){where, kernel, .name = name});
}

static void scalar(tn_builder *b, tn_dsl_call *call) {
    call->result = tn_declare_scalar(b, call->where, call->name, call->type);
}

tn_expr tn_dsl_scalar(tn_place where, tn_kernel *kernel, const char *name, tn_type type) {
    return tn_dsl_run(scalar, (tn_dsl_call){where, kernel, name, .type = type});
}

static void declare(tn_builder *b, tn_dsl_call *call) {
    const tn_array *tensor = tn_declare_tensor(b, call->where, call->name, (tn_role)call->number,
                                               call->type, tn_open_list(b, call, tn_open_value));
    call->result = tn_term_tensor(b, call->where, tensor);
}

tn_tensor tn_dsl_input(tn_place where, tn_kernel *kernel, const char *name, tn_type type,
                       tn_exprs extents) {
    return tn_dsl_run_tensor(declare, (tn_dsl_call){where, kernel, name, .type = type,
                                                    .number = TN_ROLE_INPUT, .list = extents});
}

tn_tensor tn_dsl_declare_output(tn_place where, tn_kernel *kernel, const char *name, tn_type type,
                                tn_exprs extents) {
    return tn_dsl_run_tensor(declare, (tn_dsl_call){where, kernel, name, .type = type,
                                                    .number = TN_ROLE_OUTPUT, .list = extents});
}

static void extent_of(tn_builder *b, tn_dsl_call *call) {
    tn_array *tensor = tn_open_tensor(b, call->where, call->tensor);
    if (call->number < 0 || call->number >= tensor->extents.count)
        TN_BUILDER_FAIL(b, call->where, "'%s' has no dimension %d", tensor->name,
                        (int)call->number);
    if (!tensor->extents.items[call->number])
        TN_BUILDER_FAIL(b, call->where, "dimension %d of '%s' has no extent", (int)call->number,
                        tensor->name);
    call->result = tensor->extents.items[call->number];
}

tn_expr tn_dsl_extent(tn_place where, tn_tensor tensor, int dimension) {
    return tn_dsl_run(extent_of, (tn_dsl_call){where, .number = dimension, .tensor = tensor});
}

static void set_strides(tn_builder *b, tn_dsl_call *call) {
    tn_array *tensor = tn_open_tensor(b, call->where, call->tensor);
    tn_set_strides(b, call->where, tensor, tn_open_list(b, call, tn_open_value));
}

tn_tensor tn_dsl_strides(tn_place where, tn_tensor tensor, tn_exprs strides) {
    return tn_dsl_run_tensor(set_strides, (tn_dsl_call){where, .tensor = tensor, .list = strides});
}

static void set_layout(tn_builder *b, tn_dsl_call *call) {
    tn_set_layout(b, call->where, tn_open_tensor(b, call->where, call->tensor), call->name,
                  call->other_name);
}

tn_tensor tn_dsl_stored_as(tn_place where, tn_tensor tensor, const char *from, const char *to) {
    return tn_dsl_run_tensor(
        set_layout, (tn_dsl_call){where, .name = from, .other_name = to, .tensor = tensor});
}

static void set_alignment(tn_builder *b, tn_dsl_call *call) {
    tn_set_alignment(b, call->where, tn_open_tensor(b, call->where, call->tensor), call->number);
}

tn_tensor tn_dsl_align(tn_place where, tn_tensor tensor, int64_t bytes) {
    return tn_dsl_run_tensor(set_alignment,
                             (tn_dsl_call){where, .number = bytes, .tensor = tensor});
}

static void set_const(tn_builder *b, tn_dsl_call *call) {
    tn_set_const(b, call->where, tn_open_tensor(b, call->where, call->tensor));
}

tn_tensor tn_dsl_const(tn_place where, tn_tensor tensor) {
    return tn_dsl_run_tensor(set_const, (tn_dsl_call){where, .tensor = tensor});
}

static void table(tn_builder *b, tn_dsl_call *call) {
    tn_terms extents = tn_open_list(b, call, tn_open_value);
    tn_array *array =
        tn_declare_tensor(b, call->where, call->name, TN_ROLE_TABLE, call->type, extents);
    int size = tn_table_size(b, call->where, array->name, extents);
    if (!call->extra)
        TN_BUILDER_FAIL(b, call->where, "the values of table '%s' are null", array->name);
    tn_constant *values = TN_NEW(&b->context, tn_constant, size);
    const char *element = call->extra;
    for (int i = 0; i < size; i++, element += tn_type_size(call->type))
        values[i] = tn_table_element(call->type, element);
    array->values = values;
    call->result = tn_term_tensor(b, call->where, array);
}

tn_tensor tn_dsl_table(tn_place where, tn_kernel *kernel, const char *name, tn_type type,
                       const void *values, tn_exprs extents) {
    return tn_dsl_run_tensor(
        table, (tn_dsl_call){where, kernel, name, .type = type, .list = extents, .extra = values});
}

static void set_order(tn_builder *b, tn_dsl_call *call) {
    tn_set_order(b, call->where, tn_open_list(b, call, tn_open_loop));
}

void tn_dsl_order(tn_place where, tn_kernel *intrinsic, tn_exprs axes) {
    tn_dsl_run(set_order, (tn_dsl_call){where, intrinsic, .list = axes});
}

static void set_extern(tn_builder *b, tn_dsl_call *call) {
    tn_set_extern(b, call->where, call->name, *(const tn_function_pointer *)call->extra);
}

void tn_dsl_extern(tn_place where, tn_kernel *intrinsic, const char *symbol,
                   tn_function_pointer address) {
    tn_dsl_run(set_extern,
               (tn_dsl_call){where, intrinsic, symbol, .extra = (const void *)&address});
}

static void set_instruction(tn_builder *b, tn_dsl_call *call) {
    tn_set_instruction(b, call->where, call->name, tn_open_list(b, call, tn_open_any));
}

void tn_dsl_llvm(tn_place where, tn_kernel *intrinsic, const char *name, tn_exprs operands) {
    tn_dsl_run(set_instruction, (tn_dsl_call){where, intrinsic, name, .list = operands});
}

static void add_feature(tn_builder *b, tn_dsl_call *call) {
    tn_add_feature(b, call->where, call->name);
}

void tn_dsl_requires(tn_place where, tn_kernel *intrinsic, const char *feature) {
    tn_dsl_run(add_feature, (tn_dsl_call){where, intrinsic, .name = feature});
}
