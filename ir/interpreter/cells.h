/* The elements of a temporary that is not a plain box: a hash table from indices to cells. */
#ifndef TN_IR_INTERPRETER_CELLS_H
#define TN_IR_INTERPRETER_CELLS_H

#include "ir/context.h"

typedef struct tn_cells {
    int rank;
    size_t cell_bytes, count, capacity;
    int64_t *rows; /* from malloc. Each has a mark of use, the indices and the cell. */
} tn_cells;

/* Null if there is none. */
char *tn_cells_find(const tn_cells *cells, const int64_t *indices);

/* Makes a cell for indices that have none. The others may move. */
char *tn_cells_add(tn_context *c, tn_cells *cells, const int64_t *indices);

size_t tn_cells_bytes(const tn_cells *cells);
void tn_cells_clear(tn_cells *cells);

/* As calloc, but it fails rather than return null. */
void *tn_allocate_outside_arena(tn_context *c, size_t count, size_t bytes);

#endif
