/* Reductions whose operands are reused, as those of a matrix product are. */
#ifndef TN_AUTOSCHEDULE_PRODUCT_H
#define TN_AUTOSCHEDULE_PRODUCT_H

#include "autoschedule/cost.h"

/* About the steps of a reduction that one visit to a tile takes. */
enum { TN_TYPICAL_PASS = 512 };

/* product/roles.c */

/* The roles of the reads if these dimensions are the lanes; null unless there are some of each. */
const tn_roles *tn_find_roles(const tn_model *m, tn_set lanes);

/* How many of the values that the read can give would fit in one byte; 1 if it is no byte. */
int tn_fields_in_a_byte(const tn_scheduler *s, const tn_node *read);

/* Whether the tile of a product could keep its weights several to a byte. No other tile has a pack
 * to squeeze. */
bool tn_can_squeeze_weights(const tn_model *m);

/* Whether it pays to cut the operands in blocks, and to pack them. */
static inline bool tn_is_worth_blocks(const tn_roles *roles) {
    return roles->height > 1 || roles->b_is_constant;
}

/* With operands that stay in cache, what counts is to store the output in its own order. */
static inline bool tn_follows_output(const tn_tiling *t) {
    return t->roles && t->roles->are_resident && !t->instruction && !t->fitting;
}

/* The target's best instruction for the stage's term, or null. */
const tn_instruction *tn_find_instruction(const tn_model *m, const tn_roles *roles);

/* product/packing.c */

/* The reads that are copied into the order of the tile. */
tn_set tn_packed_reads(const tn_model *m, const tn_tiling *t);

/* Whether the read is padded, and can be copied as a box with its padding. It is so copied
 * (tn_is_windowed) if it is also the only operand along the rows. */
bool tn_can_window(const tn_model *m, const tn_roles *roles, int access);
bool tn_is_windowed(const tn_model *m, const tn_roles *roles, int access);

double tn_packing_cycles(const tn_model *m, const tn_tiling *t, tn_set packed);

/* The least time for one step of a tile of that many totals, if an operand must come from afar. */
double tn_panel_cycles(const tn_model *m, const tn_tiling *t, double totals);

/* product/product.c */

void tn_write_product(const tn_model *m, const tn_tiling *t);

#endif
