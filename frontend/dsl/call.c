#include "frontend/dsl/call.h"

tn_expr tn_dsl_tensor(tn_tensor tensor) {
    return (tn_expr){.kernel = tensor.kernel, .term = tensor.term};
}

tn_expr tn_dsl_same(tn_expr value) {
    return value;
}

tn_exprs tn_dsl_list(const tn_expr *items, int count) {
    return (tn_exprs){items, count};
}

tn_place tn_dsl_place(const char *file, int line) {
    return (tn_place){file, line, 0};
}

tn_kernel *tn_dsl_find_kernel(const tn_dsl_call *call) {
    tn_kernel *const kernels[] = {call->kernel, call->tensor.kernel, call->other_tensor.kernel,
                                  call->value.kernel};
    for (int i = 0; i < TN_COUNT(kernels); i++)
        if (kernels[i])
            return kernels[i];
    for (int i = 0; call->list.items && i < call->list.count; i++)
        if (call->list.items[i].kernel)
            return call->list.items[i].kernel;
    return NULL;
}

static void run_job(tn_builder *b, void *data) {
    tn_dsl_call *call = data;
    call->job(b, call);
    call->result = call->result ? call->result : call->tensor.term;
}

tn_expr tn_dsl_run(tn_dsl_job *job, tn_dsl_call call) {
    tn_kernel *kernel = tn_dsl_find_kernel(&call);
    call.job = job;
    tn_kernel_edit(kernel, call.change, run_job, &call);
    return (tn_expr){.kernel = kernel, .term = call.result};
}

tn_expr tn_dsl_run_on_schedules(tn_dsl_job *job, tn_dsl_call call) {
    call.change = TN_CHANGES_SCHEDULES;
    return tn_dsl_run(job, call);
}

tn_tensor tn_dsl_run_tensor(tn_dsl_job *job, tn_dsl_call call) {
    tn_expr result = tn_dsl_run(job, call);
    return (tn_tensor){result.kernel, result.term};
}

const tn_term *tn_open_any(tn_builder *b, tn_place where, tn_expr handle) {
    if (handle.codes[0])
        return tn_replay(b, where, &handle);
    if (handle.kernel && handle.kernel != &b->kernel)
        TN_BUILDER_FAIL(b, where, "a handle belongs to another kernel");
    if (!handle.term)
        TN_BUILDER_FAIL(b, where, "a handle is null");
    return handle.term;
}

const tn_term *tn_open_value(tn_builder *b, tn_place where, tn_expr handle) {
    const tn_term *term = tn_open_any(b, where, handle);
    if (term->op == TN_OP_NONE)
        TN_BUILDER_FAIL(b, where, "'%s' is a tensor; read an element with tn_at()",
                        term->array->name);
    if (term->op == TN_OP_SYMBOL && !term->type)
        TN_BUILDER_FAIL(b, where, "'%s' is a loop of a schedule, which has no value",
                        term->symbol->name);
    return term;
}

const tn_term *tn_open_loop(tn_builder *b, tn_place where, tn_expr handle) {
    const tn_term *term = tn_open_any(b, where, handle);
    if (term->op != TN_OP_SYMBOL || term->symbol->kind != TN_SYMBOL_AXIS)
        TN_BUILDER_FAIL(b, where, "expected an axis or a loop");
    return term;
}

tn_array *tn_open_tensor(tn_builder *b, tn_place where, tn_tensor handle) {
    return (tn_array *)tn_open_any(b, where, tn_dsl_tensor(handle))->array;
}

tn_terms tn_open_list(tn_builder *b, const tn_dsl_call *call, tn_dsl_opener *open) {
    if (call->list.count < 0 || (call->list.count && !call->list.items))
        TN_BUILDER_FAIL(b, call->where, "a list is null, or has a negative length");
    tn_check_list_length(b, call->where, call->list.count);
    tn_terms terms = {0};
    for (int i = 0; i < call->list.count; i++)
        TN_PUSH(&b->context, terms, open(b, call->where, call->list.items[i]));
    return terms;
}
