/* Parsing the statements of a body. */
#include "frontend/parser/parser.h"

/* index = axis | NAME | expression. `tensor` is null if the statement makes a new one. */
static const tn_term *parse_index(tn_parser *p, const tn_array *tensor, tn_terms before) {
    const tn_token *first = p->token;
    if (first->kind != TN_TOKEN_NAME)
        return tn_parse_expression(p);
    if (tn_token_is(first + 1, "in"))
        return tn_parse_axis(p);
    tn_place where = tn_here(p);
    const char *name = tn_take(p, TN_TOKEN_NAME, "an index");
    if (tn_is_in_scope(p, name) || !(tn_looking_at(p, ",") || tn_looking_at(p, "]"))) {
        p->token = first;
        return tn_parse_expression(p);
    }
    const tn_term *axis = tensor ? tn_declare_whole_axis(p->b, where, name, tensor, before)
                                 : tn_declare_axis(p->b, where, name, NULL, NULL);
    tn_enter_scope(p, where, name, axis);
    return axis;
}

static tn_terms parse_indices(tn_parser *p, const char *name, const tn_array *tensor) {
    tn_terms indices = {0};
    TN_EACH_ITEM (p, "]") {
        tn_place where = tn_here(p);
        if (tensor && indices.count == tensor->extents.count)
            tn_fail(p->c, where, "'%s' has rank %d, but is defined with more axes", name,
                    indices.count);
        if (indices.count == TN_MAX_RANK)
            tn_fail(p->c, where, "too many axes; the limit is %d", TN_MAX_RANK);
        TN_PUSH(p->c, indices, parse_index(p, tensor, indices));
        tn_check_index(p->b, where, name, tensor, indices);
    }
    return indices;
}

/* store = dotted "[" [index {"," index}] "]" ("=" | "+=") expression
 * The name has been taken. */
static void parse_store(tn_parser *p, tn_place where, const char *name) {
    tn_array *tensor = tn_meaning_of(p->b, name)->tensor;
    if (tensor && tn_state_of(tensor)->has_ended)
        tensor = NULL;
    if (tensor)
        tn_check_writable(p->b, where, tensor);
    tn_expect(p, "[");
    tn_terms indices = parse_indices(p, name, tensor);
    bool accumulates = tn_accept(p, "+=");
    if (accumulates && !tensor)
        tn_fail(p->c, where, "'%s' has no old value for '+=' to add to", name);
    if (!accumulates)
        tn_expect(p, "=");
    const tn_term *value = tn_parse_expression(p);
    if (accumulates)
        value = tn_term_operation(p->b, where, TN_OP_ADD,
                                  TN_TERMS(tn_term_read(p->b, where, tensor, indices), value));
    if (tensor)
        tn_store(p->b, where, tensor, indices, value);
    else
        tn_define_tensor(p->b, where, name, TN_ROLE_TEMPORARY, indices, value);
}

/* for = "for" axis {("," | "for") axis} [","] "{" body
 * The first word has been taken. */
static void parse_for(tn_parser *p) {
    int depth = p->b->fors.count;
    do {
        tn_place where = tn_here(p);
        tn_begin_for(p->b, where, tn_parse_axis(p));
    } while (tn_accept(p, "for") || tn_list_continues(p, false, "{"));
    tn_parse_body(p);
    while (p->b->fors.count > depth)
        tn_end_for(p->b, tn_here(p));
}

/* statement = for | table | store */
static void parse_statement(tn_parser *p) {
    if (tn_accept(p, "for")) {
        parse_for(p);
        return;
    }
    const tn_token *first = p->token;
    tn_place where = tn_here(p);
    const char *name = tn_take_dotted(p, "a statement or '}'");
    if (tn_looking_at(p, ":")) {
        p->token = first;
        tn_parse_table(p);
    } else {
        parse_store(p, where, name);
    }
}

/* body = {statement | ";"} "}" */
void tn_parse_body(tn_parser *p) {
    int scope_height = p->scope.count;
    while (!tn_accept(p, "}")) {
        if (!tn_accept(p, ";"))
            parse_statement(p);
        tn_leave_scope(p, scope_height);
    }
}
