/* The program as text, after any pass. */
#ifndef TN_LOWER_PRINT_H
#define TN_LOWER_PRINT_H

#include "ir/print.h"
#include "lower/lower.h"

/* The last thing that the passes have made: the functions if there are any, and else each case's
 * code, bounds or plan. */
const char *tn_program_text(tn_context *c, tn_lowered_cases cases, tn_functions functions);

/* The code of a stage at the root, with its buffer. With `explains`, the bookkeeping of a sliding
 * window is put in words, and each prefetch says what it is for. */
tn_lines tn_root_lines(tn_bounds *bounds, tn_bounded_stage *root, const tn_statement *code,
                       bool explains, int indent);

#endif
