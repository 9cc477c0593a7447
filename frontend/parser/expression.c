/* Parsing expressions, with Python's precedence. */
#include "frontend/parser/parser.h"

#include <string.h>

static const tn_term *parse_above(tn_parser *p, int precedence);

/* axis = NAME "in" expression [".." expression] */
const tn_term *tn_parse_axis(tn_parser *p) {
    tn_place where = tn_here(p);
    const char *name = tn_take(p, TN_TOKEN_NAME, "an axis");
    tn_expect(p, "in");
    p->is_on_left = false;
    const tn_term *start = NULL, *end = tn_parse_expression(p);
    if (tn_accept(p, "..")) {
        start = end;
        end = tn_parse_expression(p);
    }
    const char *own_name = p->function ? tn_free_axis_name(p->b, name, p->axes) : name;
    const tn_term *axis = tn_declare_axis(p->b, where, own_name, start, end);
    tn_enter_scope(p, where, name, axis);
    return axis;
}

/* TN_NO_TYPE if the name is not an element type's. */
static tn_type find_type(const char *name) {
    for (tn_type type = TN_F16; type <= TN_U64; type++)
        if (!strcmp(name, tn_type_name(type)))
            return type;
    return TN_NO_TYPE;
}

/* expressions = [expression {"," expression} [","]] */
tn_terms tn_parse_list(tn_parser *p, const char *closer) {
    tn_terms list = {0};
    TN_EACH_ITEM (p, closer) {
        tn_check_list_length(p->b, tn_here(p), list.count + 1);
        TN_PUSH(p->c, list, tn_parse_expression(p));
    }
    return list;
}

/* reduction = NAME "(" expression "for" axis {("," | "for") axis} ")"
 * The axes are read first, so that they are in scope for the body. */
static const tn_term *parse_reduction(tn_parser *p, tn_place where, const char *name) {
    const tn_token *body = p->token + 1, *ranges = p->token + p->token->for_offset;
    int scope_height = p->scope.count;
    tn_terms axes = {0};
    p->token = ranges + 1;
    do {
        tn_check_limit(p->c, tn_here(p), axes.count + 1, TN_MAX_RANK, "axes");
        TN_PUSH(p->c, axes, tn_parse_axis(p));
    } while (tn_accept(p, "for") || tn_list_continues(p, false, ")"));
    const tn_token *after = p->token;
    p->token = body;
    const tn_term *value = tn_parse_expression(p);
    if (p->token != ranges)
        tn_expected(p, "'for'", NULL, 0);
    p->token = after;
    tn_leave_scope(p, scope_height);
    return tn_term_reduction(p->b, where, tn_find_reduction(p->c, where, name), value, axes);
}

static void check_not_reduction(tn_parser *p, tn_place where, const char *name) {
    static const tn_op reductions[] = {TN_OP_ADD, TN_OP_MUL, TN_OP_ARGMAX, TN_OP_ARGMIN};
    for (int i = 0; i < TN_COUNT(reductions); i++)
        if (!strcmp(name, tn_reduction_name(reductions[i])))
            tn_fail(p->c, where, "'%s' needs an axis, as in %s(X[k] for k in K)", name, name);
}

/* Fails for a name that is no function, if the text's own items explain the mistake. The builder
 * refuses the rest. */
static void check_known(tn_parser *p, tn_place where, const char *name) {
    const tn_item *item = tn_find_item(p->contents, name);
    if (item && item->kind == TN_ITEM_TABLE)
        tn_fail(p->c, where, "'%s' is a table; read an element, as in %s[...]", name, name);
    if (item)
        tn_fail(p->c, where,
                "'%s' gives tensors, so it cannot be called in an expression\n"
                "  hint: make the call a statement, as in T = %s(...), and read T; or define a "
                "value, as in function %s(x) = ...",
                name, name, name);
    tn_check_not_foreign(p->c, where, name);
    const char *suggestion = tn_suggest_item(p, name, TN_ITEM_TERM_FUNCTION, TN_ITEM_TERM_FUNCTION);
    if (*suggestion)
        tn_fail(p->c, where, "unknown function '%s'%s", name, suggestion);
}

/* The conversion of this name, such as "sat_u8", and its type; or TN_OP_NONE. */
static tn_op find_conversion(const char *name, tn_type *type) {
    for (tn_op op = TN_OP_CAST; op <= TN_OP_BITCAST; op++) {
        const char *prefix = tn_conversion_prefix(op);
        size_t length = strlen(prefix);
        if (!strncmp(name, prefix, length) && (*type = find_type(name + length)))
            return op;
    }
    return TN_OP_NONE;
}

/* call = NAME "(" expressions ")" | "has" "(" STRING ")" */
static const tn_term *parse_call(tn_parser *p, tn_place where, const char *name) {
    tn_expect(p, "(");
    const tn_item *item = tn_find_item(p->contents, name);
    if (item && item->kind == TN_ITEM_TERM_FUNCTION)
        return tn_expand_function(p, where, item, tn_parse_list(p, ")"));
    if (!strcmp(name, "has")) {
        const char *feature = tn_take(p, TN_TOKEN_STRING, "a feature in quotes");
        tn_close_clause(p);
        return tn_term_has(p->b, where, feature);
    }
    check_not_reduction(p, where, name);
    tn_type type;
    tn_op conversion = find_conversion(name, &type);
    if (!conversion && !tn_is_built_in(name))
        check_known(p, where, name);
    if (tn_looking_at(p, ")"))
        tn_expected(p, "an argument", NULL, 0);
    tn_terms operands = tn_parse_list(p, ")");
    if (!conversion)
        return tn_term_call(p->b, where, name, operands);
    tn_check_arity(p->b, where, name, 1, operands.count);
    return tn_term_cast(p->b, where, conversion, type, operands.items[0]);
}

/* named = NAME | NAME "[" expressions "]" | call | reduction */
static const tn_term *parse_named(tn_parser *p) {
    tn_place where = tn_here(p);
    const char *name = tn_take_dotted(p, "an expression");
    if (tn_looking_at(p, "("))
        return p->token->for_offset ? parse_reduction(p, where, name) : parse_call(p, where, name);
    if (!tn_accept(p, "["))
        return tn_find_value(p, where, name);
    const tn_array *tensor = tn_find_tensor(p, where, name);
    return tn_term_read(p->b, where, tensor, tn_parse_list(p, "]"));
}

/* group = "(" {ALIAS "=" expression ","} expression ")" */
static const tn_term *parse_group(tn_parser *p) {
    int scope_height = p->scope.count;
    if (p->token->for_offset)
        tn_fail(p->c, tn_here(p), "'for' belongs in a reduction, as in sum(X[k] for k in K)");
    tn_expect(p, "(");
    while (p->token->kind == TN_TOKEN_ALIAS && tn_token_is(p->token + 1, "=")) {
        tn_place where = tn_here(p);
        const char *name = tn_take(p, TN_TOKEN_ALIAS, "an alias");
        tn_expect(p, "=");
        tn_enter_scope(p, where, name, tn_parse_expression(p));
        tn_expect(p, ",");
    }
    const tn_term *value = tn_parse_expression(p);
    tn_expect(p, ")");
    tn_leave_scope(p, scope_height);
    return value;
}

/* primary = NUMBER | ALIAS | group | named */
static const tn_term *parse_primary(tn_parser *p) {
    tn_place where = tn_here(p);
    if (p->token->kind == TN_TOKEN_NUMBER)
        return tn_term_number(p->b, where, tn_take(p, TN_TOKEN_NUMBER, "a number"));
    if (p->token->kind == TN_TOKEN_ALIAS)
        return tn_find_value(p, where, tn_take(p, TN_TOKEN_ALIAS, "an alias"));
    return tn_looking_at(p, "(") ? parse_group(p) : parse_named(p);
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
static const tn_term *parse_prefixed(tn_parser *p, int precedence) {
    tn_place where = tn_here(p);
    tn_op op = find_operator(p, 1, precedence);
    if (!op)
        return parse_primary(p);
    if (p->prefix_depth++ == TN_MAX_BRACKETS)
        tn_fail(p->c, where, "prefix operators are nested too deeply; the limit is %d",
                TN_MAX_BRACKETS);
    p->token++;
    const tn_term *operand = parse_above(p, tn_operators[op].precedence - 1);
    p->prefix_depth--;
    return tn_term_operation(p->b, where, op, TN_TERMS(operand));
}

static bool is_comparison(tn_op op) {
    return op >= TN_OP_EQ && op <= TN_OP_GE;
}

/* expression = prefixed {OPERATOR expression}, where a < b < c means a < b and b < c */
static const tn_term *parse_above(tn_parser *p, int precedence) {
    const tn_term *value = parse_prefixed(p, precedence), *right = NULL;
    for (tn_op op, last = TN_OP_NONE; (op = find_operator(p, 2, precedence)); last = op) {
        tn_place where = tn_here(p);
        bool is_chained = is_comparison(op) && is_comparison(last);
        p->token++;
        const tn_term *left = is_chained ? right : value;
        right = parse_above(p, tn_operators[op].precedence);
        const tn_term *result = tn_term_operation(p->b, where, op, TN_TERMS(left, right));
        value = is_chained ? tn_term_operation(p->b, where, TN_OP_AND, TN_TERMS(value, result))
                           : result;
    }
    return value;
}

const tn_term *tn_parse_expression(tn_parser *p) {
    return parse_above(p, 0);
}

void tn_skip_expression(tn_parser *p) {
    for (;; p->token++) {
        while (find_operator(p, 1, 0))
            p->token++;
        if (p->token->kind != TN_TOKEN_MARK && p->token->kind != TN_TOKEN_END)
            p->token++;
        if (tn_looking_at(p, "(") || tn_looking_at(p, "["))
            tn_skip_brackets(p);
        if (!find_operator(p, 2, 0) && !tn_looking_at(p, "."))
            return;
    }
}
