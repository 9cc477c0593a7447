/* The directions in which a tile may be cut short. */
#ifndef TN_LOWER_TILE_EDGES_H
#define TN_LOWER_TILE_EDGES_H

#include "lower/vector/passes.h"

/* One direction in which a tile may be cut short. The elements with part < room exist, and the
 * first always does. The mask 8 * o + n < 28 has the part n and the room 28 - 8 * o. */
typedef struct tn_edge {
    const tn_index *part, *room;
    int64_t whole; /* the room that a whole tile takes */
    tn_nodes tests;
    bool has_lanes;     /* it runs along a vector loop */
    bool may_be_single; /* its room is often 1, which is worth a version */
    bool is_exact;      /* its room is whole, or one of the `remainders` */
    TN_LIST(int64_t) remainders;
} tn_edge;

typedef struct tn_tile_edges {
    tn_context *c;
    tn_statements loops;      /* unrolled and vector ones, one for each counter */
    tn_nodes tests;           /* the conjuncts of its mask, edges or not */
    TN_LIST(tn_edge *) edges; /* those along vectors first */
    bool nests_lanes;         /* it has a vector loop around another */
    bool is_opaque;           /* it has calls or bindings, which tn_move_lanes leaves as they are */
    int64_t steps;            /* the iterations of its serial loops, unless it is deep */
    bool is_deep; /* it has a reduction of run-time length, which hides the cost of clamping rows */
    bool carries; /* its registers cannot take turns, as the next tile needs them all */
} tn_tile_edges;

tn_tile_edges tn_find_edges(tn_context *c, const tn_statement *s);

/* `s` for where the edge has just that room. */
const tn_statement *tn_with_room(tn_context *c, const tn_statement *s, const tn_edge *e,
                                 int64_t room);

#endif
