/* Taking tokens. */
#include "frontend/parser/parser.h"

#include <string.h>

tn_place tn_here(const tn_parser *p) {
    return (tn_place){p->file, p->token->line, p->token->column};
}

bool tn_looking_at(const tn_parser *p, const char *text) {
    return tn_token_is(p->token, text);
}

bool tn_accept(tn_parser *p, const char *text) {
    bool is_there = tn_looking_at(p, text);
    p->token += is_there;
    return is_there;
}

/* For what other languages would allow here. */
static const char *find_hint(const char *what, const char *found) {
    static const char slice[] =
        "there are no slices; give an axis a range, as in Y[i in lo..hi] = X[i]";
    static const char step[] = "a range counts up by 1; compute the index, as in X[N - 1 - 2 * i]";
    static const struct {
        const char *what, *found, *hint; /* a null `what` is any */
    } hints[] = {
        {"',' or ']'", ":", slice},
        {"',' or ']'", "..", slice},
        {"an expression", ":", slice},
        {"an expression", "..", "a range has both bounds, as in 'i in 0..n'"},
        {"an expression", "[", "values in brackets make a table, as in G: f32[2] = [1, 2]"},
        {"',' or '{'", ":", "the body of a 'for' goes in braces"},
        {"a statement or '}'", "[", "all indices go in one pair of brackets, as in X[i, j]"},
        {NULL, "step", step},
        {NULL, "by", step},
        {NULL, "if", "use select(test, a, b)"},
    };
    for (int i = 0; i < TN_COUNT(hints); i++)
        if (!strcmp(found, hints[i].found) && (!hints[i].what || !strcmp(what, hints[i].what)))
            return hints[i].hint;
    return NULL;
}

void tn_expected(tn_parser *p, const char *what, const char *const *words, int count) {
    if (p->token->kind == TN_TOKEN_END)
        tn_fail(p->c, tn_here(p), "expected %s, but the text ends", what);
    if (p->token->kind == TN_TOKEN_STRING)
        tn_fail(p->c, tn_here(p), "expected %s, but found a string", what);
    const char *found = tn_format(p->c, "%.*s", p->token->length, p->token->start);
    const char *hint = find_hint(what, found);
    tn_fail(p->c, tn_here(p), "expected %s, but found %s'%.40s'%s", what,
            tn_is_reserved_word(found, p->token->length) ? "the reserved word " : "", found,
            hint ? tn_format(p->c, "\n  hint: %s", hint) : tn_suggest(p->c, found, words, count));
}

void tn_expect(tn_parser *p, const char *text) {
    if (!tn_accept(p, text))
        tn_expected(p, tn_format(p->c, "'%s'", text), NULL, 0);
}

bool tn_list_continues(tn_parser *p, bool is_first, const char *closer) {
    if (!is_first && !tn_looking_at(p, closer) && !tn_accept(p, ","))
        tn_expected(p, tn_format(p->c, "',' or '%s'", closer), NULL, 0);
    return !tn_accept(p, closer);
}

void tn_close_clause(tn_parser *p) {
    tn_accept(p, ",");
    tn_expect(p, ")");
}

void tn_skip_brackets(tn_parser *p) {
    int depth = 0;
    do {
        char first = *p->token++->start;
        depth += (first == '(' || first == '[' || first == '{') -
                 (first == ')' || first == ']' || first == '}');
    } while (depth > 0);
}

const char *tn_take(tn_parser *p, tn_token_kind kind, const char *what) {
    if (p->token->kind != kind)
        tn_expected(p, what, NULL, 0);
    const tn_token *token = p->token++;
    size_t quotes = kind == TN_TOKEN_STRING;
    char *text = tn_allocate(p->c, token->length + 1U);
    return memcpy(text, token->start + quotes, token->length - 2 * quotes);
}

/* dotted = NAME {"." NAME} */
const char *tn_take_dotted(tn_parser *p, const char *what) {
    tn_place where = tn_here(p);
    const char *first = tn_take(p, TN_TOKEN_NAME, what);
    if (!tn_looking_at(p, "."))
        return first;
    tn_text name = {0};
    tn_append(p->c, &name, "%s", first);
    while (tn_accept(p, ".")) {
        tn_append(p->c, &name, ".%s", tn_take(p, TN_TOKEN_NAME, "a name"));
        if (name.count > TN_MAX_WORD)
            tn_fail(p->c, where, "a name is longer than %d characters", TN_MAX_WORD);
    }
    return name.items;
}

/* integer = ["-"] NUMBER */
int64_t tn_take_integer(tn_parser *p) {
    tn_place where = tn_here(p);
    bool is_negative = tn_accept(p, "-");
    const char *text = tn_take(p, TN_TOKEN_NUMBER, "an integer");
    tn_literal literal;
    tn_constant constant;
    if (!tn_literal_parse(text, &literal) || literal.is_real)
        tn_fail(p->c, where, "expected an integer, but found '%.40s'", text);
    literal.is_negative = is_negative;
    if (!tn_literal_convert(&literal, TN_I64, &constant))
        tn_fail(p->c, where, "%s is out of range for i64", tn_literal_text(p->c, &literal));
    return constant.integer;
}
