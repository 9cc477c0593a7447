/* Stages as text, for the passes that come before there are statements. */
#ifndef TN_LOWER_PRINT_H
#define TN_LOWER_PRINT_H

#include "lower/bounds/bounds.h"

/* The definition, with its loops and place. */
void tn_print_schedule(tn_text *text, const tn_plan *plan, const tn_stage_schedule *schedule,
                       int indent);

/* Likewise, with its region, memory, counters and tails. */
void tn_print_bounds(tn_text *text, const tn_bounds *bounds, const tn_bounded_stage *b, int indent);

#endif
