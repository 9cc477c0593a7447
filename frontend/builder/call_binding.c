/* Matching a call's results and arguments to the callee's parameters, and finding its sizes. */
#include "frontend/builder/call.h"

#include <string.h>

const tn_term *tn_term_named_size(tn_builder *b, tn_place where, const char *name,
                                  const tn_term *value) {
    tn_check_name(&b->context, where, name, TN_NAME_PLAIN, "a size");
    tn_check_sizes_only(b, where, value, TN_I64, tn_format(&b->context, "size '%s'", name));
    tn_term *named = tn_term_name(b, where, name);
    TN_PUSH(&b->context, named->operands, tn_term_cast(b, where, TN_OP_CAST, TN_I64, value));
    return named;
}

static void bind_named_size(tn_call_site *call, const tn_term *argument) {
    tn_substitution *s = &call->substitution;
    const tn_kernel *callee = &call->callee->kernel;
    const char *name = argument->array->name;
    tn_place where = tn_place_of(argument, call->where);
    tn_names names = {0};
    TN_EACH (size, callee->sizes) {
        TN_PUSH(&s->b->context, names, size->name);
        if (strcmp(size->name, name) != 0)
            continue;
        if (tn_substitution_find(s, size))
            TN_BUILDER_FAIL(s->b, where, "size '%s' is given twice", name);
        tn_substitution_add(s, size, argument->operands.items[0]);
        return;
    }
    TN_BUILDER_FAIL(s->b, where, "'%s' has no size '%s'%s\n  hint: only sizes are given by name",
                    callee->name, name, tn_suggest(&s->b->context, name, names.items, names.count));
}

static void bind_scalar(tn_call_site *call, const tn_symbol *scalar, const tn_term *argument) {
    tn_builder *b = call->substitution.b;
    tn_place where = tn_place_of(argument, call->where);
    bool is_tensor = argument->op == TN_OP_NONE;
    if (is_tensor || !tn_can_take(argument, scalar->type))
        TN_BUILDER_FAIL(b, where, "'%s' takes a value of type %s for '%s', not %s",
                        call->callee->kernel.name, tn_type_name(scalar->type), scalar->name,
                        is_tensor ? "a tensor" : tn_describe_type(argument));
    tn_check_closed(b, where, argument);
    tn_substitution_add(&call->substitution, scalar,
                        tn_term_cast(b, where, TN_OP_CAST, scalar->type, argument));
}

static void check_tensor(tn_call_site *call, const tn_array *parameter, const tn_term *given) {
    tn_builder *b = call->substitution.b;
    tn_place where = tn_place_of(given, call->where);
    const char *callee = call->callee->kernel.name;
    if (given->op != TN_OP_NONE || !given->array->type)
        TN_BUILDER_FAIL(b, where, "'%s' takes a tensor for '%s'\n  hint: %s", callee,
                        parameter->name, "define one with a statement, and pass its name");
    const tn_array *array = given->array;
    tn_check_alive(b, where, array);
    if (array->type != parameter->type || array->extents.count != parameter->extents.count)
        TN_BUILDER_FAIL(b, where, "'%s' of '%s' is %s of rank %d, but '%s' is %s of rank %d",
                        parameter->name, callee, tn_type_name(parameter->type),
                        parameter->extents.count, array->name, tn_type_name(array->type),
                        array->extents.count);
}

static void check_result(tn_call_site *call, int position) {
    tn_builder *b = call->substitution.b;
    const tn_term *result = call->results.items[position];
    tn_place where = tn_place_of(result, call->where);
    if (result->op != TN_OP_NONE || tn_is_named_size(result))
        TN_BUILDER_FAIL(b, where, "result %d is not a tensor", position + 1);
    const tn_array *array = result->array;
    for (int i = 0; i < position; i++)
        if (call->results.items[i]->array->name == array->name)
            TN_BUILDER_FAIL(b, where, "'%s' is given for two results", array->name);
    if (!array->type)
        return;
    tn_check_writable(b, where, array);
    check_tensor(call, call->callee->outputs.items[position].array, result);
    TN_EACH (extent, array->extents)
        if (!extent)
            TN_BUILDER_FAIL(b, where,
                            "'%s' has a range instead of an extent, so it cannot be a result",
                            array->name);
}

/* Whether all the sizes in this extent of the callee's are known. */
static bool is_known(tn_substitution *s, tn_pool *seen, const tn_term *term) {
    if (term->op == TN_OP_SYMBOL)
        return tn_substitution_find(s, term->symbol);
    if (tn_set_has(&s->b->context, seen, term))
        return true;
    TN_EACH (operand, term->operands)
        if (!is_known(s, seen, operand))
            return false;
    tn_set_add(&s->b->context, seen, term);
    return true;
}

/* Solves `extent` = `value` for its one unknown size, as N + 2 = M gives N = M - 2. A product is
 * undone by a division, which the later comparison of the extents accepts only if it is exact. */
static bool solve(tn_call_site *call, tn_pool *known, const tn_term *extent, const tn_term *value) {
    tn_substitution *s = &call->substitution;
    if (is_known(s, known, extent))
        return false;
    if (extent->op == TN_OP_SYMBOL) {
        tn_substitution_add(s, extent->symbol, value);
        return true;
    }
    if (extent->op != TN_OP_ADD && extent->op != TN_OP_SUB && extent->op != TN_OP_MUL)
        return false;
    bool is_left_known = is_known(s, known, extent->operands.items[0]);
    if (!is_left_known && !is_known(s, known, extent->operands.items[1]))
        return false;
    const tn_term *unknown = extent->operands.items[is_left_known ? 1 : 0];
    const tn_term *other = tn_substitute(s, extent->operands.items[is_left_known ? 0 : 1]);
    bool is_subtracted = extent->op == TN_OP_SUB && is_left_known; /* 9 - N = M gives N = 9 - M */
    tn_op inverse = extent->op == TN_OP_MUL                    ? TN_OP_DIV
                    : extent->op == TN_OP_ADD || is_subtracted ? TN_OP_SUB
                                                               : TN_OP_ADD;
    return solve(
        call, known, unknown,
        tn_term_operation(s->b, call->where, inverse,
                          is_subtracted ? TN_TERMS(other, value) : TN_TERMS(value, other)));
}

/* The caller's tensor for a parameter; null for a scalar. A new result has no extents. */
static const tn_term *given_for(const tn_call_site *call, int position) {
    if (!call->callee->kernel.parameters.items[position].array)
        return NULL;
    int inputs = call->arguments.count;
    return position < inputs ? call->arguments.items[position]
                             : call->results.items[position - inputs];
}

/* One sweep over the extents, or with `only_names` over those that are a size name alone. False if
 * it learns of no size. */
static bool solve_sizes(tn_call_site *call, tn_pool *known, bool only_names) {
    bool has_learnt = false;
    TN_EACH (parameter, call->callee->kernel.parameters) {
        const tn_term *given = given_for(call, parameter_at);
        if (!given)
            continue;
        TN_EACH (extent, given->array->extents) {
            const tn_term *wanted = parameter.array->extents.items[extent_at];
            if (extent && (!only_names || wanted->op == TN_OP_SYMBOL))
                has_learnt |= solve(call, known, wanted, extent);
        }
    }
    return has_learnt;
}

static void check_extents(tn_call_site *call, const tn_array *parameter, const tn_term *given) {
    tn_builder *b = call->substitution.b;
    tn_terms wanted = tn_substitute_all(&call->substitution, parameter->extents);
    TN_EACH (extent, given->array->extents)
        if (extent && !tn_equal_sizes(b, extent, wanted.items[extent_at]))
            TN_BUILDER_FAIL(b, tn_place_of(given, call->where),
                            "dimension %d of '%s' has extent %.200s, but '%s' of '%s' needs %.200s",
                            extent_at + 1, given->array->name, tn_size_text(b, extent),
                            parameter->name, call->callee->kernel.name,
                            tn_size_text(b, wanted.items[extent_at]));
}

static void bind_sizes(tn_call_site *call) {
    const tn_kernel *callee = &call->callee->kernel;
    tn_pool known = {0};
    solve_sizes(call, &known, true);
    while (solve_sizes(call, &known, false))
        continue;
    TN_EACH (size, callee->sizes)
        if (call->is_symbol_used[size->id] && !tn_substitution_find(&call->substitution, size))
            TN_BUILDER_FAIL(call->substitution.b, call->where,
                            "the arguments do not give size '%s' of '%s'\n"
                            "  hint: give it by name, as in %s(..., %s = 3)",
                            size->name, callee->name, callee->name, size->name);
    TN_EACH (parameter, callee->parameters)
        if (parameter.array)
            check_extents(call, parameter.array, given_for(call, parameter_at));
}

void tn_bind_call(tn_call_site *call, tn_terms arguments) {
    tn_builder *b = call->substitution.b;
    const tn_builder *callee = call->callee;
    TN_EACH (argument, arguments) {
        if (tn_is_named_size(argument))
            bind_named_size(call, argument);
        else
            TN_PUSH(&b->context, call->arguments, argument);
    }
    tn_check_arity(b, call->where, callee->kernel.name, callee->inputs.count,
                   call->arguments.count);
    if (call->results.count != callee->outputs.count)
        TN_BUILDER_FAIL(b, call->where, "'%s' gives %d result%s, not %d", callee->kernel.name,
                        callee->outputs.count, callee->outputs.count == 1 ? "" : "s",
                        call->results.count);
    TN_EACH (argument, call->arguments) {
        tn_parameter input = callee->inputs.items[argument_at];
        if (input.scalar) {
            bind_scalar(call, input.scalar, argument);
        } else {
            check_tensor(call, input.array, argument);
            tn_substitution_add(&call->substitution, input.array, argument->array);
        }
    }
    for (int i = 0; i < call->results.count; i++)
        check_result(call, i);
    bind_sizes(call);
}
