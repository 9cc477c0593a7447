/* Statements as lines that fit a screen. */
#ifndef TN_IR_PRINT_H
#define TN_IR_PRINT_H

#include "ir/statement.h"

typedef struct tn_line {
    const tn_statement *statement;
    const char *text; /* indented, and without a line break */
} tn_line;

typedef TN_LIST(tn_line) tn_lines;

/* What a statement is for, where its own text would not tell. All zero leaves it as it is. */
typedef struct tn_gloss {
    const char *comment; /* goes before it */
    const char *line;    /* goes in place of its own; an empty one is left out */
    bool is_whole;       /* `line` stands for the statements inside it too */
} tn_gloss;

typedef tn_gloss tn_glosser(void *data, const tn_statement *statement);

/* A line that is too long first names its repeated parts $1, $2, ..., and is then broken. `gloss`
 * may be null. */
tn_lines tn_statement_lines(tn_context *c, const tn_statement *statement, int indent,
                            tn_glosser *gloss, void *data);

#endif
