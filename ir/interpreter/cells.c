#include "ir/interpreter/cells.h"

#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

void *tn_allocate_outside_arena(tn_context *c, size_t count, size_t bytes) {
    void *memory = calloc(count + 1, bytes);
    if (!memory)
        tn_fail(c, TN_NOWHERE, "out of memory");
    return memory;
}

static size_t row_words(const tn_cells *cells) {
    return 1 + (size_t)cells->rank + (cells->cell_bytes + 7) / 8;
}

size_t tn_cells_bytes(const tn_cells *cells) {
    return cells->capacity * row_words(cells) * sizeof *cells->rows;
}

/* The row that has these indices, or else the free one where they belong. */
static int64_t *row_for(const tn_cells *cells, const int64_t *indices) {
    size_t bytes = (size_t)cells->rank * sizeof *indices;
    for (size_t at = XXH3_64bits(indices, bytes);; at++) {
        int64_t *row = cells->rows + (at & (cells->capacity - 1)) * row_words(cells);
        if (!*row || !memcmp(row + 1, indices, bytes))
            return row;
    }
}

char *tn_cells_find(const tn_cells *cells, const int64_t *indices) {
    int64_t *row = cells->count ? row_for(cells, indices) : NULL;
    return row && *row ? (char *)(row + 1 + cells->rank) : NULL;
}

static void grow(tn_context *c, tn_cells *cells) {
    tn_cells larger = *cells;
    size_t words = row_words(cells);
    larger.capacity = cells->capacity ? 2 * cells->capacity : 16;
    larger.rows = tn_allocate_outside_arena(c, larger.capacity, words * sizeof *cells->rows);
    for (size_t at = 0; at < cells->capacity; at++) {
        const int64_t *row = cells->rows + at * words;
        if (*row)
            memcpy(row_for(&larger, row + 1), row, words * sizeof *row);
    }
    free(cells->rows);
    *cells = larger;
}

char *tn_cells_add(tn_context *c, tn_cells *cells, const int64_t *indices) {
    if (2 * ++cells->count > cells->capacity)
        grow(c, cells);
    int64_t *row = row_for(cells, indices);
    *row = 1;
    memcpy(row + 1, indices, (size_t)cells->rank * sizeof *indices);
    return (char *)(row + 1 + cells->rank);
}

void tn_cells_clear(tn_cells *cells) {
    free(cells->rows);
    *cells = (tn_cells){cells->rank, .cell_bytes = cells->cell_bytes};
}
