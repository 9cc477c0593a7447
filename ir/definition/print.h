/* Printing many terms with one table. */
#ifndef TN_IR_DEFINITION_PRINT_H
#define TN_IR_DEFINITION_PRINT_H

#include "ir/kernel.h"

typedef struct tn_term_printer {
    tn_context *c;
    tn_text *text;
    tn_pool notes;
    int64_t expression; /* counts the expressions printed */
    tn_terms named;
} tn_term_printer;

/* Appends a whole expression. A constant gets a cast, unless it has the type `implied`, which the
 * surroundings give to a literal. */
void tn_print_expression(tn_term_printer *p, const tn_term *term, tn_type implied);

#endif
