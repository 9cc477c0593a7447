/* Which names are allowed. */
#ifndef TN_FRONTEND_BUILDER_NAMES_H
#define TN_FRONTEND_BUILDER_NAMES_H

#include "ir/context.h"

enum {
    TN_MAX_NAME = 128,  /* an identifier that declares something */
    TN_MAX_WORD = 1024, /* any other name, number or string; generated names may be long */
};

typedef enum tn_name_kind {
    TN_NAME_PLAIN,  /* an identifier that the text form does not reserve */
    TN_NAME_DOTTED, /* such identifiers, joined by dots */
    TN_NAME_SYMBOL, /* a plain name that is no keyword of C or C++ */
    TN_NAME_EXPORT, /* a symbol that a program may define */
    TN_NAME_LLVM,   /* letters, digits, '_', '.' and '-' */
} tn_name_kind;

/* Fails unless `name` can name `what`, such as "a tensor". */
void tn_check_name(tn_context *c, tn_place where, const char *name, tn_name_kind kind,
                   const char *what);

/* How many letters, digits and '_' the text starts with. */
size_t tn_name_length(const char *text);
bool tn_is_reserved_word(const char *word, size_t length);

#endif
