/* A contraction seen as a matrix product: `a` is broadcast, row by row, against vectors of `b`. */
#ifndef TN_AUTOSCHEDULE_PRODUCT_H
#define TN_AUTOSCHEDULE_PRODUCT_H

#include "autoschedule/scheduler.h"

typedef struct tn_product {
    tn_stage_view *v;
    int a, b; /* accesses */
    const tn_node *a_value, *b_value;
    const tn_instruction *instruction;
    tn_dimension *column, *row; /* the tile's; there may be no row */
    tn_dimension *next_column;  /* takes over the tile's vectors if `column` is a single one */
    int64_t lanes;
    int64_t rows, vectors;        /* of the tile */
    int64_t height, width, depth; /* all the rows, columns and terms of one matrix */
    bool packs_b;
    int64_t cycles;
} tn_product;

/* Whether the rows of `a` must be copied before they can be broadcast well. */
bool tn_product_packs_a(const tn_product *p);

/* The cheapest way to tile the stage; false if it is better done without. */
bool tn_product_choose(tn_stage_view *v, tn_product *best);

#endif
