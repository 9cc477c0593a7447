/* Evaluating a scalar expression at several points of a tile at once. */
#ifndef TN_LOWER_LANES_H
#define TN_LOWER_LANES_H

#include "lower/vector/passes.h"

/* Where one element of a register buffer lives. */
typedef struct tn_lane_home {
    const tn_buffer *vector;
    int lane;
} tn_lane_home;

typedef struct tn_vectorizer {
    tn_context *c;
    int line_bytes;           /* of the target's caches */
    const tn_statement *nest; /* the vector loops in hand */
    tn_pool known;            /* what has been worked out, by what and for which tile or lanes */
} tn_vectorizer;

/* The iterations of some vector loops, numbered in row-major order. */
typedef struct tn_tile {
    tn_vectorizer *v;
    tn_vars vars;
    int points;
    int width; /* the lanes of one register */
} tn_tile;

enum { TN_NO_POINT = -1 }; /* a lane whose value does not matter */

typedef struct tn_lanes {
    const tn_tile *tile;
    int count; /* a power of two */
    int *points;
} tn_lanes;

/* With a width of 0, the whole tile is one register. */
const tn_tile *tn_tile_new(tn_vectorizer *v, tn_vars vars, int width);
int tn_tile_extent(const tn_tile *tile, int dimension);
/* How far apart neighbours along a dimension are numbered. */
int tn_tile_step(const tn_tile *tile, int dimension);
bool tn_tile_varies(const tn_tile *tile, const tn_node *node);
/* Whether the index holds a value that differs from point to point, such as a load or a rounded
 * float. */
bool tn_varies_with_data(const tn_tile *tile, const tn_index *index);
tn_bindings tn_tile_point(const tn_tile *tile, int point);
const tn_node *tn_node_at(const tn_tile *tile, const tn_node *node, int point);

/* `count` points, `step` apart, and lanes with no point up to a power of two. */
tn_lanes *tn_lanes_new(const tn_tile *tile, int first, int count, int step);
/* The lanes without the points at which the mask is known to fail. */
const tn_lanes *tn_lanes_within(const tn_lanes *lanes, const tn_node *mask);
/* The first lane that has a point, or -1. */
int tn_lanes_first(const tn_lanes *lanes);
/* An index at each lane that has a point; null if it varies with data. */
const tn_index **tn_lanes_indices(const tn_lanes *lanes, const tn_index *index);
/* By how much the indices grow from lane to lane, if that is a constant. */
bool tn_lanes_step(const tn_lanes *lanes, const tn_index *const *indices, int64_t *step);
/* How far each lane's index is from the first one's, as a vector; null unless all are close. */
const tn_node *tn_lanes_distances(const tn_lanes *lanes, const tn_index *const *indices,
                                  tn_type type);
const tn_node *tn_lanes_integer(const tn_lanes *lanes, tn_type type, int64_t value);
const tn_node *tn_vector_of(tn_context *c, const tn_node *const *scalars, int count);
/* The node itself if it has that many lanes already. */
const tn_node *tn_broadcast_to(tn_context *c, const tn_node *node, int lanes);

/* By offset; null for an element that nothing has been stored to. */
tn_lane_home *tn_register_homes(tn_vectorizer *v, const tn_buffer *buffer);

/* widen.c */

/* The node at each lane. */
const tn_node *tn_widen(const tn_lanes *lanes, const tn_node *node);
/* As an i64, or its low bits as an i32. */
const tn_node *tn_widen_index(const tn_lanes *lanes, const tn_index *index, tn_type type);
/* A node that is the same in all lanes, with its registers looked up. */
const tn_node *tn_scalar(tn_vectorizer *v, const tn_node *node);

/* mask.c */

/* A test, or index >= 0, at each lane; as a scalar if it is the same in all. */
const tn_node *tn_widen_test(const tn_lanes *lanes, const tn_node *test);
const tn_node *tn_widen_holds(const tn_lanes *lanes, const tn_index *index);
/* A scalar or vector mask that also turns off the lanes with no point; with `spans_gaps`, perhaps
 * not those between two that are on. */
const tn_node *tn_widen_mask(const tn_lanes *lanes, const tn_node *mask, bool spans_gaps);

/* division.c */

/* A quotient or remainder by a run-time size; null if each lane must be divided. */
const tn_node *tn_widen_division(const tn_lanes *lanes, const tn_atom *atom, tn_type type);
/* Whether that serves some atom of the index. */
bool tn_has_lane_division(const tn_lanes *lanes, const tn_index *index);

/* partial_sums.c */

const tn_node *tn_widen_partial_sums(const tn_lanes *lanes, const tn_node *node);

/* load.c */

const tn_node *tn_widen_load(const tn_lanes *all, const tn_node *load);

/* gather.c */

/* How many elements can be read, or null. Only a parameter's run-time size is sure to be known
 * wherever it is read. */
const tn_index *tn_readable_elements(tn_context *c, const tn_buffer *buffer);
/* `offsets` are those of tn_lanes_indices. */
const tn_node *tn_gather(const tn_lanes *lanes, const tn_node *load,
                         const tn_index *const *offsets);

/* shuffle.c */

/* Lane `lane` of `vector`; a null vector is any value. */
typedef struct tn_pick {
    const tn_node *vector;
    int lane;
} tn_pick;

/* A vector of these lanes, in few shuffles. */
const tn_node *tn_assemble(tn_context *c, tn_type type, const tn_pick *picks, int count);

/* Transposes in registers. Each row is a vector of as many columns as there are results; each
 * result has a lane for each row. */
const tn_node **tn_transpose(tn_context *c, const tn_node *const *rows, int row_count);

#endif
