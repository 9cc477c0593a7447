/* The DSL's expressions. */
#include "frontend/dsl/call.h"

#include <string.h>

static bool is_named(const char *name, const char *wanted) {
    return name && wanted && !strcmp(name, wanted);
}

/* Minus has two arities. Gives the operator of this arity, or else any of this name. */
static tn_op find_operator(const char *name, int arity) {
    tn_op found = TN_OP_NONE;
    for (tn_op op = TN_OP_ADD; op <= TN_OP_POW; op++)
        if (is_named(name, tn_operators[op].name) && (!found || tn_operators[op].arity == arity))
            found = op;
    return found;
}

static _Noreturn void refuse_function(tn_builder *b, const tn_dsl_call *call) {
    tn_context *c = &b->context;
    tn_check_name(c, call->where, call->name, TN_NAME_DOTTED, "a function");
    tn_names names = {0};
    TN_PUSH(c, names, "clamp");
    TN_PUSH(c, names, "pad");
    for (tn_op op = TN_OP_MIN; op <= TN_OP_POW; op++)
        TN_PUSH(c, names, tn_operators[op].name);
    for (tn_type type = TN_F16; type <= TN_U64; type++)
        TN_PUSH(c, names, tn_type_name(type));
    for (tn_type type = TN_I8; type <= TN_U64; type++)
        TN_PUSH(c, names, tn_format(c, "sat_%s", tn_type_name(type)));
    TN_BUILDER_FAIL(b, call->where, "unknown function '%s'%s", call->name,
                    tn_suggest(c, call->name, names.items, names.count));
}

static void check_arity(tn_builder *b, const tn_dsl_call *call, int arity) {
    if (call->list.count != arity)
        TN_BUILDER_FAIL(b, call->where, "'%s' takes %d argument%s, not %d", call->name, arity,
                        arity == 1 ? "" : "s", call->list.count);
}

static tn_draft *apply(tn_builder *b, const tn_dsl_call *call) {
    tn_drafts operands = tn_open_list(b, call, tn_open_value);
    if (is_named(call->name, "pad")) {
        check_arity(b, call, 2);
        return tn_draft_pad(b, call->where, operands.items[0], operands.items[1]);
    }
    if (is_named(call->name, "clamp")) {
        check_arity(b, call, 3);
        return tn_draft_clamp(b, call->where, operands.items[0], operands.items[1],
                              operands.items[2]);
    }
    tn_op op = find_operator(call->name, operands.count);
    if (!op)
        refuse_function(b, call);
    check_arity(b, call, tn_operators[op].arity);
    return tn_draft_operation(b, call->where, op, operands);
}

static tn_expr defer_application(const char *name, tn_exprs operands) {
    if (is_named(name, "clamp") && operands.items && operands.count == 3) {
        tn_expr raised = tn_defer(TN_OP_MAX, TN_NO_TYPE, (tn_exprs){operands.items, 2});
        return tn_defer(TN_OP_MIN, TN_NO_TYPE, TN_AXES(raised, operands.items[2]));
    }
    tn_op op = find_operator(name, operands.count);
    return tn_defer(tn_operators[op].arity == operands.count ? op : TN_OP_NONE, TN_NO_TYPE,
                    operands);
}

tn_expr tn_dsl_apply(tn_place where, const char *name, tn_exprs operands) {
    tn_dsl_call call = {where, .name = name, .list = operands};
    return tn_dsl_find_kernel(&call) ? tn_dsl_run(apply, call) : defer_application(name, operands);
}

static tn_draft *cast(tn_builder *b, const tn_dsl_call *call) {
    return tn_draft_cast(b, call->where, (tn_op)call->number, call->type,
                         tn_open_value(b, call->where, call->value));
}

static tn_expr run_cast(tn_place where, tn_op op, tn_type type, tn_expr value) {
    if (!value.kernel)
        return tn_defer(op, type, (tn_exprs){&value, 1});
    return tn_dsl_run(cast, (tn_dsl_call){where, .type = type, .number = op, .value = value});
}

tn_expr tn_dsl_cast(tn_place where, tn_type type, tn_expr value) {
    return run_cast(where, TN_OP_CAST, type, value);
}

tn_expr tn_dsl_saturate(tn_place where, tn_type type, tn_expr value) {
    return run_cast(where, TN_OP_SATURATE, type, value);
}

static tn_draft *literal(tn_builder *b, const tn_dsl_call *call) {
    tn_literal number;
    if (!call->name || !tn_literal_parse(call->name, &number))
        TN_BUILDER_FAIL(b, call->where, "'%.40s' is not a number", call->name ? call->name : "");
    return tn_draft_literal(b, call->where, number);
}

tn_expr tn_dsl_literal(tn_place where, tn_kernel *kernel, const char *text) {
    return tn_dsl_run(literal, (tn_dsl_call){where, kernel, .name = text});
}

static tn_draft *at(tn_builder *b, const tn_dsl_call *call) {
    tn_draft *tensor = tn_open_tensor(b, call->where, call->tensor);
    return tn_draft_read(b, call->where, tensor, tn_open_list(b, call, tn_open_value));
}

tn_expr tn_dsl_at(tn_place where, tn_tensor tensor, tn_exprs indices) {
    return tn_dsl_run(at, (tn_dsl_call){where, .tensor = tensor, .list = indices});
}

static tn_draft *reduce(tn_builder *b, const tn_dsl_call *call) {
    tn_draft *value = tn_open_value(b, call->where, call->value);
    tn_names names = {0};
    for (tn_op op = TN_OP_ADD; op <= TN_OP_ARGMIN; op++)
        if (is_named(call->name, tn_reduction_name(op)))
            return tn_draft_reduction(b, call->where, op, value,
                                      tn_open_list(b, call, tn_open_any));
    tn_check_name(&b->context, call->where, call->name, TN_NAME_DOTTED, "a reduction");
    for (tn_op op = TN_OP_ADD; op <= TN_OP_ARGMIN; op++)
        if (tn_reduction_name(op))
            TN_PUSH(&b->context, names, tn_reduction_name(op));
    TN_BUILDER_FAIL(b, call->where, "unknown reduction '%s'%s", call->name,
                    tn_suggest(&b->context, call->name, names.items, names.count));
}

tn_expr tn_dsl_reduce(tn_place where, const char *name, tn_expr value, tn_exprs axes) {
    return tn_dsl_run(reduce, (tn_dsl_call){where, .name = name, .value = value, .list = axes});
}

static tn_draft *has(tn_builder *b, const tn_dsl_call *call) {
    return tn_draft_has(b, call->where, call->name);
}

tn_expr tn_dsl_has(tn_place where, tn_kernel *kernel, const char *feature) {
    return tn_dsl_run_on_schedules(has, (tn_dsl_call){where, kernel, .name = feature});
}
