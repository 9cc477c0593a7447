#include "frontend/parser/lexer.h"

#include "frontend/builder/names.h"

#include <ctype.h>
#include <string.h>

typedef struct lexer {
    tn_context *c;
    const tn_source *source;
    const char *at;
    tn_place where;
    TN_LIST(tn_token) tokens;
    int open[TN_MAX_BRACKETS]; /* the tokens of the brackets that are open */
    int depth;
} lexer;

static const char openers[] = "([{", closers[] = ")]}";

bool tn_token_is(const tn_token *token, const char *text) {
    return !strncmp(token->start, text, token->length) && !text[token->length];
}

static void advance(lexer *l, size_t bytes) {
    for (const char *end = l->at + bytes; l->at < end; l->at += tn_character_length(l->at))
        l->where.column++;
}

static void skip_space(lexer *l) {
    for (bool is_comment = false; l->at < l->source->end;) {
        if (tn_line_break(l->at)) {
            l->at += tn_line_break(l->at);
            l->where.line++;
            l->where.column = 1;
            is_comment = false;
        } else if ((is_comment |= *l->at == '#') || (*l->at && strchr(" \t\f\v", *l->at))) {
            advance(l, 1);
        } else {
            return;
        }
    }
}

/* Takes in any letters too, so that 1.5f is one wrong number, and 16cNCHW one word. */
static size_t measure_number(const char *at) {
    bool is_hexadecimal = at[0] == '0' && (at[1] == 'x' || at[1] == 'X');
    for (size_t length = 1;; length++) {
        length += tn_name_length(at + length);
        char next = at[length];
        bool is_exponent_sign = (next == '+' || next == '-') && !is_hexadecimal &&
                                strchr("eE", at[length - 1]) &&
                                isdigit((unsigned char)at[length + 1]);
        bool is_point = next == '.' && at[length + 1] != '.';
        if (!is_point && !is_exponent_sign)
            return length;
    }
}

static size_t measure_string(const lexer *l) {
    size_t length = 1 + strcspn(l->at + 1, "\"\r\n");
    if (l->at[length] != '"')
        tn_fail(l->c, l->where, "the string is not closed on its line");
    return length + 1;
}

static size_t measure_mark(const lexer *l) {
    static const char *const pairs[] = {"->", "+=", "==", "!=", "<=", ">=", "<<", ">>", ".."};
    static const struct {
        const char *mark, *hint;
    } foreign[] = {
        {"**", "use pow(x, y)"},
        {"//", "'/' floors on integers, and '#' starts a comment"},
        {"&&", "use 'and'"},
        {"||", "use 'or'"},
        {"-=", "write it out, as in Y[i] = Y[i] - x"},
        {"*=", "write it out, as in Y[i] = Y[i] * x"},
        {"/=", "write it out, as in Y[i] = Y[i] / x"},
        {"!", "use 'not'"},
        {"?", "use select(test, a, b)"},
    };
    for (int i = 0; i < TN_COUNT(pairs); i++)
        if (!strncmp(l->at, pairs[i], 2))
            return 2;
    for (int i = 0; i < TN_COUNT(foreign); i++)
        if (!strncmp(l->at, foreign[i].mark, strlen(foreign[i].mark)))
            tn_fail(l->c, l->where, "there is no operator '%s'\n  hint: %s", foreign[i].mark,
                    foreign[i].hint);
    if (*l->at && strchr("()[]{},;:.=+-*/%<>&|^", *l->at))
        return 1;
    int length = tn_character_length(l->at);
    if (length > 1 || (*l->at > ' ' && *l->at <= '~'))
        tn_fail(l->c, l->where, "unexpected character '%.*s'", length, l->at);
    tn_fail(l->c, l->where, "unexpected byte 0x%02x", (unsigned char)*l->at);
}

static tn_token_kind measure(const lexer *l, size_t *length) {
    const char *at = l->at;
    if (isdigit((unsigned char)*at) || (*at == '.' && isdigit((unsigned char)at[1]))) {
        *length = measure_number(at);
        return TN_TOKEN_NUMBER;
    }
    if ((*length = tn_name_length(at))) {
        if (*length == 3 && (!strncmp(at, "inf", 3) || !strncmp(at, "nan", 3)))
            return TN_TOKEN_NUMBER;
        return tn_is_reserved_word(at, *length) ? TN_TOKEN_MARK : TN_TOKEN_NAME;
    }
    if (*at == '$' && tn_name_length(at + 1)) {
        *length = 1 + tn_name_length(at + 1);
        return TN_TOKEN_ALIAS;
    }
    *length = *at == '"' ? measure_string(l) : measure_mark(l);
    return *at == '"' ? TN_TOKEN_STRING : TN_TOKEN_MARK;
}

static void close_bracket(lexer *l, const tn_token *opener, char closer) {
    if (!opener)
        tn_fail(l->c, l->where, "'%c' closes no bracket", closer);
    char wanted = closers[strchr(openers, *opener->start) - openers];
    if (closer != wanted)
        tn_fail(l->c, l->where, "expected '%c' to close the '%c' at %d:%d, but found '%c'", wanted,
                *opener->start, opener->line, opener->column, closer);
    l->depth--;
}

/* A reduction names its axes after its body, so the parser has to be able to jump to them. */
static void match_brackets(lexer *l, const tn_token *token) {
    tn_token *opener = l->depth ? &l->tokens.items[l->open[l->depth - 1]] : NULL;
    if (strchr(openers, *token->start)) {
        if (l->depth == TN_MAX_BRACKETS)
            tn_fail(l->c, l->where, "brackets are nested too deeply; the limit is %d",
                    TN_MAX_BRACKETS);
        l->open[l->depth++] = l->tokens.count;
    } else if (strchr(closers, *token->start)) {
        close_bracket(l, opener, *token->start);
    } else if (opener && *opener->start == '(' && !opener->for_offset &&
               tn_token_is(token, "for")) {
        opener->for_offset = l->tokens.count - l->open[l->depth - 1];
    }
}

const tn_token *tn_tokenize(tn_context *c, const tn_source *source) {
    lexer l = {c, source, source->text, {source->file, 1, 1}, .depth = 0};
    tn_place end = l.where;
    for (skip_space(&l); l.at < source->end; skip_space(&l)) {
        size_t length;
        tn_token_kind kind = measure(&l, &length);
        if (length > TN_MAX_WORD)
            tn_fail(c, l.where, "a name, number or string is longer than %d characters",
                    TN_MAX_WORD);
        tn_check_limit(c, l.where, l.tokens.count + 1, TN_MAX_TOKENS, "tokens");
        tn_token token = {l.at, l.where.line, l.where.column, 0, (uint16_t)length, (uint8_t)kind};
        match_brackets(&l, &token);
        TN_PUSH(c, l.tokens, token);
        advance(&l, length);
        end = l.where;
    }
    if (l.depth) {
        const tn_token *opener = &l.tokens.items[l.open[l.depth - 1]];
        tn_fail(c, (tn_place){source->file, opener->line, opener->column}, "'%c' is never closed",
                *opener->start);
    }
    TN_PUSH(c, l.tokens, (tn_token){l.at, end.line, end.column, .kind = TN_TOKEN_END});
    return l.tokens.items;
}
