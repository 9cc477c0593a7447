/* A statement's own line of text, however long, without the statements inside it. */
#ifndef TN_IR_PRINT_LINE_H
#define TN_IR_PRINT_LINE_H

#include "ir/statement.h"
#include "ir/step.h"

const char *tn_statement_line(tn_context *c, const tn_statement *statement);

/* The same with $1, $2, ... for long parts that repeat. Each gets a definition, "$1 = ...". */
const char *tn_abbreviated_line(tn_context *c, const tn_statement *statement,
                                tn_names *definitions);

static inline bool tn_indents_body(const tn_statement *s) {
    return s->kind == TN_FOR || s->kind == TN_IF || s->kind == TN_OUTLINE;
}

#endif
