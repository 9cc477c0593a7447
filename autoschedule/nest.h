/* The loops around a tile whose operands are read where they lie. */
#ifndef TN_AUTOSCHEDULE_NEST_H
#define TN_AUTOSCHEDULE_NEST_H

#include "autoschedule/cost.h"

/* In the order of the output, with the reduction innermost. */
tn_levels tn_plain_levels(const tn_model *m, const tn_tiling *t);

/* The cheapest order and blocks that a short search finds; `cycles` gets the whole price. */
tn_levels tn_choose_levels(const tn_model *m, const tn_tiling *t, double *cycles);

void tn_write_nest(const tn_model *m, const tn_tiling *t, tn_levels levels);

/* Splits off the tile's loops along these dimensions, and appends them. Lanes that reduce go
 * outside the others. */
void tn_split_tile(const tn_model *m, const tn_tiling *t, tn_set dimensions, tn_loop_list *loops);

#endif
