/* From text to tokens, with every bracket matched. */
#ifndef TN_FRONTEND_PARSER_LEXER_H
#define TN_FRONTEND_PARSER_LEXER_H

#include "frontend/builder/source.h"

enum {
    TN_MAX_TOKENS = 1000000,
    TN_MAX_BRACKETS = 256, /* open at once; also prefix operators within each other */
};

typedef enum tn_token_kind {
    TN_TOKEN_END,
    TN_TOKEN_NAME,
    TN_TOKEN_ALIAS,  /* $name */
    TN_TOKEN_NUMBER, /* a word that starts like one, inf or nan */
    TN_TOKEN_STRING, /* with its quotes */
    TN_TOKEN_MARK,   /* punctuation, an operator or another reserved word */
} tn_token_kind;

typedef struct tn_token {
    const char *start;
    int line, column;
    /* Of the '(' of a reduction, as in sum(X[k] for k in K): how many tokens further on its 'for'
     * is. Else 0. */
    int for_offset;
    uint16_t length;
    uint8_t kind;
} tn_token;

/* The last token is TN_TOKEN_END. */
const tn_token *tn_tokenize(tn_context *c, const tn_source *source);

bool tn_token_is(const tn_token *token, const char *text);

#endif
