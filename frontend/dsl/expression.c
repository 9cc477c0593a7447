/* The DSL's expressions. */
#include "frontend/dsl/call.h"

#include <string.h>

static void apply(tn_builder *b, tn_dsl_call *call) {
    call->result = tn_term_call(b, call->where, call->name, tn_open_list(b, call, tn_open_value));
}

static tn_expr defer_application(const char *name, tn_exprs operands) {
    if (name && !strcmp(name, "clamp") && operands.items && operands.count == 3) {
        tn_expr raised = tn_record(TN_OP_MAX, TN_NO_TYPE, (tn_exprs){operands.items, 2});
        return tn_record(TN_OP_MIN, TN_NO_TYPE, TN_AXES(raised, operands.items[2]));
    }
    tn_op op = tn_find_operator(name, operands.count);
    return tn_record(tn_operators[op].arity == operands.count ? op : TN_OP_NONE, TN_NO_TYPE,
                     operands);
}

tn_expr tn_dsl_apply(tn_place where, const char *name, tn_exprs operands) {
    tn_dsl_call call = {where, .name = name, .list = operands};
    return tn_dsl_find_kernel(&call) ? tn_dsl_run(apply, call) : defer_application(name, operands);
}

static void cast(tn_builder *b, tn_dsl_call *call) {
    call->result = tn_term_cast(b, call->where, (tn_op)call->number, call->type,
                                tn_open_value(b, call->where, call->value));
}

static tn_expr run_cast(tn_place where, tn_op op, tn_type type, tn_expr value) {
    if (!value.kernel)
        return tn_record(op, type, (tn_exprs){&value, 1});
    return tn_dsl_run(cast, (tn_dsl_call){where, .type = type, .number = op, .value = value});
}

tn_expr tn_dsl_cast(tn_place where, tn_type type, tn_expr value) {
    return run_cast(where, TN_OP_CAST, type, value);
}

tn_expr tn_dsl_saturate(tn_place where, tn_type type, tn_expr value) {
    return run_cast(where, TN_OP_SATURATE, type, value);
}

tn_expr tn_dsl_bitcast(tn_place where, tn_type type, tn_expr value) {
    return run_cast(where, TN_OP_BITCAST, type, value);
}

static void literal(tn_builder *b, tn_dsl_call *call) {
    call->result = tn_term_number(b, call->where, call->name);
}

tn_expr tn_dsl_literal(tn_place where, tn_kernel *kernel, const char *text) {
    return tn_dsl_run(literal, (tn_dsl_call){where, kernel, .name = text});
}

static void at(tn_builder *b, tn_dsl_call *call) {
    const tn_array *tensor = tn_open_tensor(b, call->where, call->tensor);
    call->result = tn_term_read(b, call->where, tensor, tn_open_list(b, call, tn_open_value));
}

tn_expr tn_dsl_at(tn_place where, tn_tensor tensor, tn_exprs indices) {
    return tn_dsl_run(at, (tn_dsl_call){where, .tensor = tensor, .list = indices});
}

static void reduce(tn_builder *b, tn_dsl_call *call) {
    const tn_term *value = tn_open_value(b, call->where, call->value);
    tn_op op = tn_find_reduction(&b->context, call->where, call->name);
    call->result = tn_term_reduction(b, call->where, op, value, tn_open_list(b, call, tn_open_any));
}

tn_expr tn_dsl_reduce(tn_place where, const char *name, tn_expr value, tn_exprs axes) {
    return tn_dsl_run(reduce, (tn_dsl_call){where, .name = name, .value = value, .list = axes});
}

static void has(tn_builder *b, tn_dsl_call *call) {
    call->result = tn_term_has(b, call->where, call->name);
}

tn_expr tn_dsl_has(tn_place where, tn_kernel *kernel, const char *feature) {
    return tn_dsl_run_on_schedules(has, (tn_dsl_call){where, kernel, .name = feature});
}
