/* A text that kernels were parsed from, kept so that errors can quote it. */
#ifndef TN_FRONTEND_BUILDER_SOURCE_H
#define TN_FRONTEND_BUILDER_SOURCE_H

#include "ir/context.h"

#include <stdatomic.h>

typedef struct tn_source {
    atomic_int owners;
    const char *file;
    const char *text, *end; /* without a byte order mark, and terminated */
} tn_source;

/* Copies both strings. Null if there is no memory. */
tn_source *tn_source_new(const char *text, size_t size, const char *file);
void tn_source_release(tn_source *source);

/* The length of the line break at `at`: LF, CRLF or CR, else 0. */
int tn_line_break(const char *at);
/* The length of the UTF-8 character at `at`; 1 for a byte that starts none. */
int tn_character_length(const char *at);

/* Appends the line of a place, and under it a caret, each after a line break. */
void tn_source_quote(tn_context *c, tn_text *text, const tn_source *source, tn_place where);

#endif
