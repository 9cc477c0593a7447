/* Parsing functions of terms, and calls. */
#include "frontend/parser/parser.h"

enum { MAX_CALL_DEPTH = 64 };

void tn_refuse_recursion(tn_parser *p, tn_place where, const tn_item *item) {
    tn_fail(p->c, where,
            "'%s' is used in its own definition, and there is no recursion\n"
            "  hint: repeat statements with 'for'",
            item->name);
}

const char *tn_suggest_item(tn_parser *p, const char *name, tn_item_kind kind, tn_item_kind other) {
    tn_names names = {0};
    TN_EACH (item, p->contents->items)
        if (item->kind == kind || item->kind == other)
            TN_PUSH(p->c, names, item->name);
    return tn_suggest(p->c, name, names.items, names.count);
}

/* function = "function" NAME "(" [NAME {"," NAME} [","]] ")" "=" expression
 * The name has been taken. Gives the number of parameters; those past the arguments are unknown. */
static int bind_parameters(tn_parser *p, tn_terms arguments) {
    int count = 0;
    tn_expect(p, "(");
    TN_EACH_ITEM (p, ")") {
        tn_place where = tn_here(p);
        const char *name = tn_take(p, TN_TOKEN_NAME, "a parameter");
        if (tn_looking_at(p, ":"))
            tn_fail(p->c, tn_here(p),
                    "a function of terms takes its types from each use\n"
                    "  hint: leave the type out; or for tensors, write -> (results) { ... }");
        tn_check_list_length(p->b, where, count + 1);
        tn_enter_scope(p, where, name,
                       count < arguments.count ? arguments.items[count]
                                               : tn_term_unknown(p->b, where));
        count++;
    }
    tn_expect(p, "=");
    return count;
}

static const tn_term *parse_value(tn_parser *p) {
    const tn_term *value = tn_parse_expression(p);
    if (p->token != p->function->end)
        tn_expected(p, "the end of the function", NULL, 0);
    return value;
}

void tn_check_function(tn_parser *p, const tn_item *function) {
    p->function = function;
    bind_parameters(p, (tn_terms){0});
    parse_value(p);
}

static void check_expansion(tn_parser *p, tn_place where, const tn_item *function) {
    p->contents->tokens_left -= (int)(function->end - function->start);
    if (p->contents->tokens_left < 0)
        tn_fail(p->c, where, "functions expand to too many tokens; the limit is %d", TN_MAX_TOKENS);
    int depth = 0;
    for (const tn_parser *outer = p; outer && outer->function; outer = outer->caller, depth++)
        if (outer->function == function)
            tn_refuse_recursion(p, where, function);
    if (depth == MAX_CALL_DEPTH)
        tn_fail(p->c, where, "functions of terms are nested too deeply; the limit is %d",
                MAX_CALL_DEPTH);
}

const tn_term *tn_expand_function(tn_parser *p, tn_place where, const tn_item *function,
                                  tn_terms arguments) {
    check_expansion(p, where, function);
    const char *file = tn_add_expansion(p->b, where, function->name, function->where.file);
    tn_parser inner = {p->c,
                       p->contents,
                       file,
                       function->start + 1,
                       p->b,
                       .axes = p->axes,
                       .function = function,
                       .caller = p,
                       .prefix_depth = p->prefix_depth};
    tn_check_arity(p->b, where, function->name, bind_parameters(&inner, arguments),
                   arguments.count);
    return parse_value(&inner);
}

/* Where a name is both a tensor's and a value's, or neither, the callee's parameter decides. */
static bool names_tensor(tn_parser *p, tn_place where, const char *name, bool wants_tensor) {
    if (tn_is_in_scope(p, name))
        return wants_tensor && tn_lookup_tensor(p, where, name);
    return wants_tensor || tn_lookup_tensor(p, where, name);
}

/* argument = dotted | NAME "=" expression | expression */
static const tn_term *parse_argument(tn_parser *p, bool wants_tensor) {
    const tn_token *first = p->token;
    tn_place where = tn_here(p);
    if (first->kind != TN_TOKEN_NAME)
        return tn_parse_expression(p);
    const char *name = tn_take_dotted(p, "an argument");
    if (tn_accept(p, "="))
        return tn_term_named_size(p->b, where, name, tn_parse_expression(p));
    bool is_alone = tn_looking_at(p, ",") || tn_looking_at(p, ")");
    if (is_alone && names_tensor(p, where, name, wants_tensor))
        return tn_term_tensor(p->b, where, tn_find_tensor(p, where, name));
    p->token = first;
    return tn_parse_expression(p);
}

static tn_terms parse_arguments(tn_parser *p, tn_kernel *callee) {
    tn_parameters inputs = tn_builder_of(callee)->inputs;
    tn_terms arguments = {0};
    int position = 0;
    tn_expect(p, "(");
    TN_EACH_ITEM (p, ")") {
        const tn_term *argument =
            parse_argument(p, position < inputs.count && inputs.items[position].array);
        position += !tn_is_named_size(argument);
        TN_PUSH(p->c, arguments, argument);
    }
    return arguments;
}

/* Takes the callee's name. `result` is the first. */
static tn_item *find_callee(tn_parser *p, const tn_term *result) {
    tn_place where = tn_here(p);
    if (p->token->kind != TN_TOKEN_NAME || !tn_token_is(p->token + 1, "(") ||
        p->token[1].for_offset)
        tn_refuse_local(p, result->where, result->array->name);
    const char *name = tn_take(p, TN_TOKEN_NAME, "a function");
    tn_item *item = tn_find_item(p->contents, name);
    if (item && tn_item_has_statements(item))
        return item;
    if (item ? item->kind == TN_ITEM_TERM_FUNCTION : tn_is_built_in(name))
        tn_fail(p->c, where,
                "'%s' gives a value, not a tensor\n"
                "  hint: apply it to elements, as in %s[i in N] = %s(X[i])",
                name, result->array->name, name);
    tn_check_not_foreign(p->c, where, name);
    tn_fail(p->c, where, "unknown function of tensors '%s'%s", name,
            tn_suggest_item(p, name, TN_ITEM_TENSOR_FUNCTION, TN_ITEM_KERNEL));
}

/* call = dotted {"," dotted} "=" NAME "(" [argument {"," argument} [","]] ")" */
void tn_parse_call(tn_parser *p) {
    tn_terms results = {0};
    do {
        tn_place where = tn_here(p);
        const char *name = tn_take_dotted(p, "a result");
        const tn_array *tensor = tn_lookup_tensor(p, where, name);
        TN_PUSH(p->c, results,
                tensor && !tn_state_of(tensor)->has_ended ? tn_term_tensor(p->b, where, tensor)
                                                          : tn_term_name(p->b, where, name));
    } while (tn_list_continues(p, false, "="));
    tn_place where = tn_here(p);
    tn_item *callee = find_callee(p, results.items[0]);
    tn_build_item(p, where, callee);
    tn_call_kernel(p->b, where, callee->kernel, results, parse_arguments(p, callee->kernel));
}
