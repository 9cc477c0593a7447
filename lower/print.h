/* Stages and their loops as text. */
#ifndef TN_LOWER_PRINT_H
#define TN_LOWER_PRINT_H

#include "ir/print.h"
#include "lower/bounds/bounds.h"

/* The definition, with its loops and place. */
void tn_print_schedule(tn_text *text, const tn_plan *plan, const tn_stage_schedule *schedule,
                       int indent);

/* Likewise, with its region, memory, counters and tails. */
void tn_print_bounds(tn_text *text, const tn_bounds *bounds, const tn_bounded_stage *b, int indent);

/* The code of a stage at the root, with its buffer. With `explains`, the bookkeeping of a sliding
 * window is put in words, and each prefetch says what it is for. */
tn_lines tn_root_lines(tn_bounds *bounds, tn_bounded_stage *root, const tn_statement *code,
                       bool explains, int indent);

#endif
