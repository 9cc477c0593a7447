/* The DSL's axes, statements and calls. */
#include "frontend/dsl/call.h"

/* The list has no bound, an end, or a start and an end. */
static void axis(tn_builder *b, tn_dsl_call *call) {
    tn_terms bounds = tn_open_list(b, call, tn_open_value);
    call->result =
        tn_declare_axis(b, call->where, call->name, bounds.count == 2 ? bounds.items[0] : NULL,
                        bounds.count ? bounds.items[bounds.count - 1] : NULL);
}

tn_axis tn_dsl_axis(tn_place where, tn_kernel *kernel, const char *name, tn_expr extent) {
    return tn_dsl_run(axis, (tn_dsl_call){where, kernel, name, .list = {&extent, 1}});
}

tn_axis tn_dsl_axis_range(tn_place where, tn_kernel *kernel, const char *name, tn_expr start,
                          tn_expr end) {
    return tn_dsl_run(axis, (tn_dsl_call){where, kernel, name, .list = TN_AXES(start, end)});
}

tn_axis tn_dsl_axis_unbounded(tn_place where, tn_kernel *kernel, const char *name) {
    return tn_dsl_run(axis, (tn_dsl_call){where, kernel, .name = name});
}

static void define_tensor(tn_builder *b, tn_dsl_call *call) {
    const tn_term *value = tn_open_value(b, call->where, call->value);
    const tn_array *tensor = tn_define_tensor(b, call->where, call->name, (tn_role)call->number,
                                              tn_open_list(b, call, tn_open_any), value);
    call->result = tn_term_tensor(b, call->where, tensor);
}

tn_tensor tn_dsl_output(tn_place where, tn_kernel *kernel, const char *name, tn_exprs axes,
                        tn_expr value) {
    return tn_dsl_run_tensor(
        define_tensor,
        (tn_dsl_call){where, kernel, name, .number = TN_ROLE_OUTPUT, .value = value, .list = axes});
}

tn_tensor tn_dsl_temporary(tn_place where, tn_kernel *kernel, const char *name, tn_exprs axes,
                           tn_expr value) {
    return tn_dsl_run_tensor(define_tensor,
                             (tn_dsl_call){where, kernel, name, .number = TN_ROLE_TEMPORARY,
                                           .value = value, .list = axes});
}

static void assign(tn_builder *b, tn_dsl_call *call) {
    tn_array *tensor = tn_open_tensor(b, call->where, call->tensor);
    const tn_term *value = tn_open_value(b, call->where, call->value);
    tn_store(b, call->where, tensor, tn_open_list(b, call, tn_open_value), value);
}

tn_tensor tn_dsl_assign(tn_place where, tn_tensor tensor, tn_exprs indices, tn_expr value) {
    return tn_dsl_run_tensor(
        assign, (tn_dsl_call){where, .tensor = tensor, .value = value, .list = indices});
}

tn_tensor tn_dsl_accumulate(tn_place where, tn_tensor tensor, tn_exprs indices, tn_expr value) {
    tn_expr old = tn_dsl_at(where, tensor, indices);
    return tn_dsl_assign(where, tensor, indices, tn_dsl_apply(where, "+", TN_AXES(old, value)));
}

static void begin_for(tn_builder *b, tn_dsl_call *call) {
    tn_begin_for(b, call->where, tn_open_any(b, call->where, call->value));
}

void tn_dsl_for(tn_place where, tn_axis axis) {
    tn_dsl_run(begin_for, (tn_dsl_call){where, .value = axis});
}

static void end_for(tn_builder *b, tn_dsl_call *call) {
    tn_finish_for(b, call->where);
}

void tn_dsl_end_for(tn_place where, tn_kernel *kernel) {
    tn_dsl_run(end_for, (tn_dsl_call){where, .kernel = kernel});
}

static void new_result(tn_builder *b, tn_dsl_call *call) {
    call->result = tn_term_name(b, call->where, call->name);
}

tn_tensor tn_dsl_new_result(tn_place where, tn_kernel *kernel, const char *name) {
    return tn_dsl_run_tensor(new_result, (tn_dsl_call){where, kernel, .name = name});
}

static void named_size(tn_builder *b, tn_dsl_call *call) {
    call->result =
        tn_term_named_size(b, call->where, call->name, tn_open_value(b, call->where, call->value));
}

tn_expr tn_dsl_named_size(tn_place where, tn_kernel *kernel, const char *name, tn_expr value) {
    return tn_dsl_run(named_size, (tn_dsl_call){where, kernel, name, .value = value});
}

static const tn_term *open_argument(tn_builder *b, tn_place where, tn_expr handle) {
    bool is_value = !handle.term || handle.term->op != TN_OP_NONE;
    return (is_value ? tn_open_value : tn_open_any)(b, where, handle);
}

/* `extra` is a call that has the callee and the arguments. */
static void invoke(tn_builder *b, tn_dsl_call *call) {
    const tn_dsl_call *inner = call->extra;
    tn_terms results = tn_open_list(b, call, tn_open_any);
    tn_call_kernel(b, call->where, inner->kernel, results, tn_open_list(b, inner, open_argument));
}

void tn_dsl_invoke(tn_place where, tn_kernel *callee, tn_exprs results, tn_exprs arguments) {
    tn_dsl_call call = {where, .list = results,
                        .extra = &(tn_dsl_call){where, callee, .list = arguments}};
    if (!tn_dsl_find_kernel(&call))
        call.kernel = tn_dsl_find_kernel(&(tn_dsl_call){.list = arguments});
    tn_dsl_run(invoke, call);
}
