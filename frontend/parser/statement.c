/* Parsing the statements of a body. */
#include "frontend/parser/parser.h"

#include <string.h>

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
        tn_check_limit(p->c, where, indices.count + 1, TN_MAX_RANK, "axes");
        p->is_on_left = true;
        TN_PUSH(p->c, indices, parse_index(p, tensor, indices));
        p->is_on_left = false;
        tn_check_index(p->b, where, name, tensor, indices);
    }
    return indices;
}

/* `ended` is a tensor of this name whose `for` has ended, or null. */
static _Noreturn void refuse_update(tn_parser *p, tn_place where, const char *name,
                                    const tn_array *ended) {
    if (ended)
        tn_check_alive(p->b, where, ended);
    tn_names names = {0};
    TN_EACH (array, p->b->kernel.arrays)
        if (array->role == TN_ROLE_OUTPUT || array->role == TN_ROLE_TEMPORARY)
            TN_PUSH(p->c, names, array->name);
    tn_fail(p->c, where,
            "'%s' has no old value for '+=' to add to%s\n  hint: start with %s[i in N, ...] = 0",
            name, tn_suggest(p->c, name, names.items, names.count), name);
}

/* store = dotted "[" [index {"," index}] "]" ("=" | "+=") expression
 * The name has been taken. */
static void parse_store(tn_parser *p, tn_place where, const char *name) {
    tn_array *named = (tn_array *)tn_lookup_tensor(p, where, name);
    tn_array *tensor = named && !tn_state_of(named)->has_ended ? named : NULL;
    if (tensor)
        tn_check_writable(p->b, where, tensor);
    tn_parser ahead = *p;
    tn_skip_brackets(&ahead);
    if (!tensor && tn_looking_at(&ahead, "+="))
        refuse_update(p, where, name, named);
    tn_expect(p, "[");
    tn_terms indices = parse_indices(p, name, tensor);
    bool accumulates = tn_accept(p, "+=");
    if (!accumulates)
        tn_expect(p, "=");
    p->defining = tensor ? NULL : name;
    const tn_term *value = tn_parse_expression(p);
    p->defining = NULL;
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
        tn_finish_for(p->b, tn_here(p));
}

void tn_refuse_local(tn_parser *p, tn_place where, const char *name) {
    TN_EACH (variable, p->b->fors)
        if (!strcmp(variable.symbol->name, name))
            tn_fail(p->c, where,
                    "the variable of a `for` cannot be assigned\n  hint: for a step, compute the "
                    "index from it, as in X[2 * %s]",
                    name);
    tn_fail(p->c, where,
            "there are no local scalars, and no operations on whole tensors\n"
            "  hint: store elements, as in %s[] = ... or %s[i in N] = ...; or name a term, as in "
            "($%s = ..., ...)",
            name, name, name);
}

/* Fails if the statement starts with a word that other languages have. None is reserved. */
static void check_foreign(tn_parser *p, tn_place where, const char *word) {
    static const char choose[] = "choose a value with select(test, a, b), or narrow a range";
    static const char bound[] = "run a 'for' up to a bound, and keep finished values with select()";
    static const char local[] = "a tensor of rank 0 holds one value, as in x[] = 0";
    static const char outside[] = "declare it outside the body";
    static const struct {
        const char *word, *hint;
    } foreign[] = {
        {"if", choose},
        {"else", choose},
        {"elif", choose},
        {"while", bound},
        {"break", bound},
        {"continue", bound},
        {"do", bound},
        {"let", local},
        {"var", local},
        {"function", outside},
        {"kernel", outside},
        {"schedule", outside},
        {"return", "store to the outputs"},
    };
    for (int i = 0; i < TN_COUNT(foreign); i++)
        if (!strcmp(word, foreign[i].word))
            tn_fail(p->c, where, "there is no '%s' statement\n  hint: %s", word, foreign[i].hint);
}

/* statement = for | table | call | store */
static void parse_statement(tn_parser *p) {
    if (tn_accept(p, "for")) {
        parse_for(p);
        return;
    }
    const tn_token *first = p->token;
    tn_place where = tn_here(p);
    if (first->kind == TN_TOKEN_ALIAS)
        tn_refuse_local(p, where, tn_take(p, TN_TOKEN_ALIAS, "an alias") + 1);
    const char *name = tn_take_dotted(p, "a statement or '}'");
    if (tn_looking_at(p, "[")) {
        parse_store(p, where, name);
    } else if (tn_looking_at(p, "=") || tn_looking_at(p, ",")) {
        p->token = first;
        tn_parse_call(p);
    } else if (tn_looking_at(p, ":")) {
        p->token = first;
        tn_parse_table(p);
    } else if (tn_looking_at(p, "+=")) {
        tn_refuse_local(p, where, name);
    } else {
        check_foreign(p, where, name);
        if (tn_looking_at(p, "("))
            tn_fail(p->c, where, "a call names its results, as in Y = %s(...)", name);
        tn_expected(p, "'['", NULL, 0);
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
