/* Parsing expressions, with Python's precedence. */
#include "frontend/parser/parser.h"

#include <string.h>

static tn_draft *parse_above(tn_parser *p, int precedence);

static tn_expr checked(tn_parser *p, tn_expr value) {
    tn_check_kernel(p);
    return value;
}

/* Handles are large, so this keeps them out of the frames that recur for each precedence. */
__attribute__((noinline)) static tn_draft *apply(tn_parser *p, tn_place where, tn_op op,
                                                 tn_draft *a, tn_draft *b) {
    tn_expr operands[] = {{.kernel = p->kernel, .draft = a}, {.kernel = p->kernel, .draft = b}};
    tn_exprs list = {operands, tn_operators[op].arity};
    return checked(p, tn_dsl_apply(where, tn_operators[op].name, list)).draft;
}

static void enter_scope(tn_parser *p, tn_place where, const char *name, tn_expr value) {
    tn_name_binding *binding = tn_name_binding_of(p, name);
    if (binding->value.kernel)
        tn_fail(p->c, where, "'%s' is already in use here; names cannot be shadowed", name);
    TN_PUSH(p->c, p->scope, binding);
    binding->value = (tn_tensor){value.kernel, value.draft};
}

void tn_leave_scope(tn_parser *p, int height) {
    while (p->scope.count > height)
        p->scope.items[--p->scope.count]->value = (tn_tensor){0};
}

void tn_push_axis(tn_parser *p, tn_place where, const char *name, tn_expr extent, int height) {
    if (p->stack.count - height == TN_MAX_RANK)
        tn_fail(p->c, where, "too many axes; the limit is %d", TN_MAX_RANK);
    tn_axis axis = checked(p, tn_dsl_axis(where, p->kernel, name, extent));
    enter_scope(p, where, name, axis);
    TN_PUSH(p->c, p->stack, axis);
}

typedef struct look_up {
    const char *name;
    const tn_meaning *meaning;
} look_up;

static void find_meaning(tn_builder *b, void *data) {
    look_up *l = data;
    l->meaning = tn_meaning_of(b, l->name);
}

static const tn_meaning *meaning_of(tn_parser *p, const char *name) {
    look_up l = {name, NULL};
    tn_kernel_try(p->kernel, find_meaning, &l);
    tn_check_kernel(p);
    return l.meaning;
}

tn_tensor tn_find_tensor(tn_parser *p, const char *name) {
    return (tn_tensor){p->kernel, meaning_of(p, name)->tensor};
}

void tn_refuse_tensor(tn_parser *p, tn_place where, const char *name) {
    const tn_draft *value = meaning_of(p, name)->value;
    if (value && value->kind == TN_DRAFT_SYMBOL)
        tn_fail(p->c, where, "'%s' is a %s, not a tensor", name,
                value->symbol->kind == TN_SYMBOL_SIZE ? "size" : "scalar");
    tn_names names = {0};
    TN_EACH (array, p->kernel->arrays)
        TN_PUSH(p->c, names, array->name);
    tn_fail(p->c, where, "unknown tensor '%s'%s", name,
            tn_suggest(p->c, name, names.items, names.count));
}

static _Noreturn void refuse_value(tn_parser *p, tn_place where, const char *name) {
    const tn_meaning *meaning = meaning_of(p, name);
    if (meaning->tensor)
        tn_fail(p->c, where, "'%s' is a tensor; read an element, as in %s[%s]", name, name,
                meaning->tensor->operands.count ? "..." : "");
    tn_names names = {0};
    TN_EACH (binding, p->scope)
        TN_PUSH(p->c, names, binding->name);
    TN_EACH (symbol, p->kernel->symbols)
        if (symbol->kind != TN_SYMBOL_AXIS)
            TN_PUSH(p->c, names, symbol->name);
    const char *hint = meaning->value ? "an axis is known only in its own stage or reduction"
                                      : "a size name must appear in the signature";
    const char *suggestion = tn_suggest(p->c, name, names.items, names.count);
    if (*suggestion || *name == '$')
        tn_fail(p->c, where, "unknown name '%s'%s", name, suggestion);
    tn_fail(p->c, where, "unknown name '%s'\n  hint: %s", name, hint);
}

static tn_expr find_value(tn_parser *p, tn_place where, const char *name) {
    tn_tensor bound = tn_name_binding_of(p, name)->value;
    if (bound.kernel)
        return tn_dsl_tensor(bound);
    tn_draft *value = meaning_of(p, name)->value;
    if (value && value->kind == TN_DRAFT_SYMBOL)
        return (tn_expr){.kernel = p->kernel, .draft = value};
    if (!p->declares_sizes || *name == '$')
        refuse_value(p, where, name);
    return checked(p, tn_dsl_size(where, p->kernel, name));
}

/* TN_NO_TYPE if the name is not an element type's. */
static tn_type find_type(const char *name) {
    for (tn_type type = TN_F16; type <= TN_U64; type++)
        if (!strcmp(name, tn_type_name(type)))
            return type;
    return TN_NO_TYPE;
}

tn_exprs tn_parse_list(tn_parser *p, const char *closer) {
    int height = p->stack.count;
    TN_EACH_ITEM (p, closer) {
        if (p->stack.count - height == TN_MAX_STEP_LOOPS)
            tn_fail(p->c, tn_here(p), "a list has too many items; the limit is %d",
                    TN_MAX_STEP_LOOPS);
        TN_PUSH(p->c, p->stack, tn_parse_expression(p));
    }
    return tn_pop_list(p, height);
}

/* reduction = NAME "(" expression "for" NAME "in" expression {("," | "for") NAME "in" expression}
 * ")" */
static tn_expr parse_reduction(tn_parser *p, tn_place where, const char *name) {
    const tn_token *body = p->token + 1, *axes = p->token + p->token->link;
    int scope_height = p->scope.count, height = p->stack.count;
    p->token = axes + 1;
    do {
        tn_place axis_place = tn_here(p);
        const char *axis = tn_take(p, TN_TOKEN_NAME, "an axis");
        tn_expect(p, "in");
        tn_push_axis(p, axis_place, axis, tn_parse_expression(p), height);
    } while (tn_accept(p, "for") || tn_list_continues(p, false, ")"));
    const tn_token *after = p->token;
    p->token = body;
    tn_expr value = tn_parse_expression(p);
    if (p->token != axes)
        tn_expected(p, "'for'", NULL, 0);
    p->token = after;
    tn_leave_scope(p, scope_height);
    return tn_dsl_reduce(where, name, value, tn_pop_list(p, height));
}

static void check_not_reduction(tn_parser *p, tn_place where, const char *name) {
    static const tn_op reductions[] = {TN_OP_ADD, TN_OP_MUL, TN_OP_ARGMAX, TN_OP_ARGMIN};
    for (int i = 0; i < TN_COUNT(reductions); i++)
        if (!strcmp(name, tn_reduction_name(reductions[i])))
            tn_fail(p->c, where, "'%s' needs an axis, as in %s(X[k] for k in K)", name, name);
}

/* call = NAME "(" expressions ")" | "has" "(" STRING ")" */
static tn_expr parse_call(tn_parser *p, tn_place where, const char *name) {
    tn_expect(p, "(");
    if (!strcmp(name, "has")) {
        const char *feature = tn_take(p, TN_TOKEN_STRING, "a feature in quotes");
        tn_accept(p, ",");
        tn_expect(p, ")");
        return tn_dsl_has(where, p->kernel, feature);
    }
    check_not_reduction(p, where, name);
    if (tn_looking_at(p, ")"))
        tn_expected(p, "an argument", NULL, 0);
    tn_exprs operands = tn_parse_list(p, ")");
    bool saturates = !strncmp(name, "sat_", strlen("sat_"));
    tn_type type = find_type(saturates ? name + strlen("sat_") : name);
    if (!type)
        return tn_dsl_apply(where, name, operands);
    if (operands.count != 1)
        tn_fail(p->c, where, "'%s' takes 1 argument, not %d", name, operands.count);
    return (saturates ? tn_dsl_saturate : tn_dsl_cast)(where, type, operands.items[0]);
}

/* named = NAME | NAME "[" expressions "]" | call | reduction */
static tn_expr parse_named(tn_parser *p) {
    tn_place where = tn_here(p);
    const char *name = tn_take_dotted(p, "an expression");
    if (tn_looking_at(p, "("))
        return p->token->link ? parse_reduction(p, where, name) : parse_call(p, where, name);
    if (!tn_accept(p, "["))
        return find_value(p, where, name);
    tn_tensor tensor = tn_find_tensor(p, name);
    if (!tensor.draft)
        tn_refuse_tensor(p, where, name);
    return tn_dsl_at(where, tensor, tn_parse_list(p, "]"));
}

/* group = "(" {ALIAS "=" expression ","} expression ")" */
static tn_expr parse_group(tn_parser *p) {
    int scope_height = p->scope.count;
    if (p->token->link)
        tn_fail(p->c, tn_here(p), "'for' belongs in a reduction, as in sum(X[k] for k in K)");
    tn_expect(p, "(");
    while (p->token->kind == TN_TOKEN_ALIAS && tn_token_is(p->token + 1, "=")) {
        tn_place where = tn_here(p);
        const char *name = tn_take(p, TN_TOKEN_ALIAS, "an alias");
        tn_expect(p, "=");
        enter_scope(p, where, name, tn_parse_expression(p));
        tn_expect(p, ",");
    }
    tn_expr value = tn_parse_expression(p);
    tn_expect(p, ")");
    tn_leave_scope(p, scope_height);
    return value;
}

/* primary = NUMBER | ALIAS | group | named */
__attribute__((noinline)) static tn_draft *parse_primary(tn_parser *p) {
    tn_place where = tn_here(p);
    tn_expr value;
    if (p->token->kind == TN_TOKEN_NUMBER)
        value = tn_dsl_literal(where, p->kernel, tn_take(p, TN_TOKEN_NUMBER, "a number"));
    else if (p->token->kind == TN_TOKEN_ALIAS)
        value = find_value(p, where, tn_take(p, TN_TOKEN_ALIAS, "an alias"));
    else
        value = tn_looking_at(p, "(") ? parse_group(p) : parse_named(p);
    tn_check_kernel(p);
    return value.draft;
}

/* The next token's operator, if it has this arity and binds more tightly than `precedence`. */
static tn_op find_operator(const tn_parser *p, int arity, int precedence) {
    for (tn_op op = TN_OP_ADD; p->token->kind == TN_TOKEN_MARK && op <= TN_OP_NOT; op++)
        if (tn_operators[op].arity == arity && tn_operators[op].precedence > precedence &&
            tn_looking_at(p, tn_operators[op].name))
            return op;
    return TN_OP_NONE;
}

/* prefixed = ("-" | "not") operand | primary */
static tn_draft *parse_prefixed(tn_parser *p, int precedence) {
    tn_place where = tn_here(p);
    tn_op op = find_operator(p, 1, precedence);
    if (!op)
        return parse_primary(p);
    if (p->prefix_depth++ == TN_MAX_BRACKETS)
        tn_fail(p->c, where, "prefix operators are nested too deeply; the limit is %d",
                TN_MAX_BRACKETS);
    p->token++;
    tn_draft *operand = parse_above(p, tn_operators[op].precedence - 1);
    p->prefix_depth--;
    return apply(p, where, op, operand, NULL);
}

static bool is_comparison(tn_op op) {
    return op >= TN_OP_EQ && op <= TN_OP_GE;
}

/* expression = prefixed {OPERATOR expression}, where a < b < c means a < b and b < c */
static tn_draft *parse_above(tn_parser *p, int precedence) {
    tn_draft *value = parse_prefixed(p, precedence), *right = NULL;
    for (tn_op op, last = TN_OP_NONE; (op = find_operator(p, 2, precedence)); last = op) {
        tn_place where = tn_here(p);
        bool is_chained = is_comparison(op) && is_comparison(last);
        p->token++;
        tn_draft *left = is_chained ? right : value;
        right = parse_above(p, tn_operators[op].precedence);
        tn_draft *result = apply(p, where, op, left, right);
        value = is_chained ? apply(p, where, TN_OP_AND, value, result) : result;
    }
    return value;
}

tn_expr tn_parse_expression(tn_parser *p) {
    tn_draft *draft = parse_above(p, 0);
    return (tn_expr){.kernel = p->kernel, .draft = draft};
}
