/* A loop of tiles along a row, as a function of the position x in that row. Its tiles can then
 * start anywhere, and a narrower range for x lets the index algebra decide clamps and tests. */
#ifndef TN_LOWER_ROW_H
#define TN_LOWER_ROW_H

#include "lower/vector/passes.h"

typedef struct tn_row {
    tn_context *c;
    const tn_statement *tile; /* with `x` in its accesses to memory, and no tail along it */
    const tn_var *x;
    const tn_var *lane; /* of the tile's vector loops along x, which only its registers still use */
    const tn_index *begin, *end;
    int64_t width;   /* of a tile */
    int64_t period;  /* the accesses divide x by this, so tiles should start at its multiples */
    bool can_repeat; /* computing an element twice does no harm */
} tn_row;

/* False unless `loop` runs along such a row. */
bool tn_find_row(tn_context *c, const tn_statement *loop, tn_row *row);

/* Whether nothing inside the tile but x changes the node. */
bool tn_row_is_uniform(const tn_row *row, const tn_node *node);

/* The same row with a new x, which is known to lie within those bounds. */
tn_row tn_row_within(tn_row row, const tn_index *least, const tn_index *most);

/* One whole tile from `start` on. */
const tn_statement *tn_row_tile(const tn_row *row, const tn_index *start);

/* Tiles from `begin` up to `end`, the last of them masked. */
const tn_statement *tn_row_tiles(const tn_row *row, const tn_index *begin, const tn_index *end);

/* Likewise one element at a time, in little code. */
const tn_statement *tn_row_elements(const tn_row *row, const tn_index *begin, const tn_index *end);

#endif
