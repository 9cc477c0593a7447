/* The search for a stage's tile. lanes.c tries which dimensions fill the lanes and with how many
 * vectors, unrolling.c what is unrolled around them, and ranking.c keeps the cheapest. */
#ifndef TN_AUTOSCHEDULE_TILING_SEARCH_H
#define TN_AUTOSCHEDULE_TILING_SEARCH_H

#include "autoschedule/nest.h"
#include "autoschedule/product.h"

enum { TN_MOST_VECTORS = 8 }; /* in one row of a tile */

typedef struct tn_ranked_tile {
    tn_tiling tiling;
    tn_levels levels;
    double cycles;
} tn_ranked_tile;

/* The cheapest tile first. The tuner may ask for one of the runners-up. */
typedef struct tn_ranking {
    tn_ranked_tile items[2 * TN_KNOB_REACH + 1];
    int count, wanted;
} tn_ranking;

typedef struct tn_tile_search {
    const tn_model *m;
    tn_tiling t;       /* the one in hand */
    tn_ranking tiles;  /* with the lanes in hand, by their cycles with all data close */
    tn_ranking chosen; /* by their whole price */
    double least_traffic;
    bool needs_roles;      /* only the tile of a product will do */
    bool takes_one_vector; /* it tries no wider tile, and unrolls nothing */
} tn_tile_search;

/* A width above 1 outside the lanes unrolls the dimension. */
static inline void tn_set_width(tn_tiling *t, const tn_dimension *d, int64_t width) {
    t->widths[d->number] = (int)width;
    if (!(t->lanes & tn_set_of(d->number)))
        t->unrolled =
            width > 1 ? t->unrolled | tn_set_of(d->number) : t->unrolled & ~tn_set_of(d->number);
}

/* lanes.c: each tries the tiles of one family. */

void tn_try_dimensions(tn_tile_search *s);
void tn_try_transposing(tn_tile_search *s, int access);
void tn_try_folding_rows(tn_tile_search *s);

/* unrolling.c */

/* Tries the lanes in hand with each choice of unrolled loops. False if they are too large alone. */
bool tn_try_unrolling(tn_tile_search *s);

/* ranking.c */

/* Prices the tile in hand, and ranks it among `tiles`. False if the stage cannot have it. */
bool tn_try_tile(tn_tile_search *s);
/* Ranks the tile among the `chosen`, with its best order of loops. It takes at least `cycles`. */
void tn_choose_tile(tn_tile_search *s, const tn_tiling *t, double cycles);
/* Does that for each of `tiles`. */
void tn_choose_tiles(tn_tile_search *s);

#endif
