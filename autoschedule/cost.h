/* The cost model. A candidate is a tiling, which is the code in the innermost loop, and an order of
 * the loops around it. The first is priced by the instructions that it issues and the registers
 * that it holds, and the second by the bytes that cross each cache. Costs are in cycles. */
#ifndef TN_AUTOSCHEDULE_COST_H
#define TN_AUTOSCHEDULE_COST_H

#include "autoschedule/view.h"
#include "lower/narrow/sum.h"

#include <math.h>

enum { TN_MOST_DIMENSIONS = 32 };

/* Sets of dimensions, by their numbers, and of accesses, by their positions. */
typedef uint64_t tn_set;

static inline tn_set tn_set_of(int member) {
    return (tn_set)1 << member;
}

/* Instructions, by what can run them. */
typedef struct tn_work {
    double multiplies, shuffles, operations; /* the last are all the others on vectors */
    double loads, stores, scalars;
} tn_work;

static inline void tn_add_work(tn_work *total, double times, tn_work work) {
    total->multiplies += times * work.multiplies;
    total->shuffles += times * work.shuffles;
    total->operations += times * work.operations;
    total->loads += times * work.loads;
    total->stores += times * work.stores;
    total->scalars += times * work.scalars;
}

/* The operations of an expression that vary along just these dimensions, for one vector. */
typedef struct tn_operation_class {
    tn_set varies;
    tn_work work;
} tn_operation_class;

/* All that the model knows of a stage, whatever the candidate. */
typedef struct tn_model {
    tn_stage_view *v;
    const tn_rates *rates;
    tn_dimensions dimensions; /* by number: the plain ones, the carrier, then those that reduce */
    tn_set reducing;
    tn_set *varies; /* by access */
    TN_LIST(tn_operation_class) classes;
    /* By dimension: the share of the reads, and of the operations, that the next iteration makes
     * too. It is 2 / 3 of the reads for X[i - 1] + X[i] + X[i + 1]. */
    double shared_reads[TN_MOST_DIMENSIONS], shared_operations[TN_MOST_DIMENSIONS];
    const tn_stage *sum; /* the innermost that is embedded in the stage, or else the stage */
    tn_set operands;     /* the reads in its term */
    int products;        /* in each term of the reduction */
    tn_narrow_sum narrow;
    double narrow_operations; /* that make its two operands */
    double epilogue;          /* its operations */
    const struct tn_footprint *footprints;
    int footprint_count;
} tn_model;

/* A reduction seen as a matrix product: the reads `a` are broadcast, row by row, against vectors of
 * the reads `b`, whatever is then done with the two. */
typedef struct tn_roles {
    tn_set a, b;
    int largest_a, largest_b;
    tn_set rows, columns;      /* the dimensions along which only `a` varies, and only `b` */
    const tn_dimension *terms; /* the one that an instruction would take several of at once */
    int64_t height, width, depth;
    bool b_is_constant;
    bool are_resident; /* L2 holds all the operands, and not the output */
} tn_roles;

/* How an intrinsic that a schedule asks for lies on the stage. */
typedef struct tn_fitting {
    const tn_step *step;
    const tn_pattern *pattern;
    int dimensions[TN_MAX_RANK]; /* by its axes: their numbers, or -1 for an axis of extent 1 */
    int accesses[3];             /* by its operands, as tn_pattern_operands lists them */
    tn_set fused;  /* further dimensions that its one reduction axis runs along, as taps are */
    tn_set copied; /* the accesses that need a pack, or a write cache, to fit */
} tn_fitting;

typedef struct tn_tiling {
    int widths[TN_MOST_DIMENSIONS]; /* the iterations of each dimension in a tile */
    tn_set lanes, unrolled;         /* the dimensions that are vectors, and the others in it */
    const tn_dimension *across;     /* of the lanes, the outermost; or null for scalar code */
    /* Null, or the reduction whose two unrolled taps lie a whole vector apart. In X[i + r], the
     * second then reads the vectors that the first does, but for one. */
    const tn_dimension *spaced;
    const tn_instruction *instruction;
    const tn_fitting *fitting;
    int transposed;          /* the input that is transposed in registers, or 0 */
    const tn_roles *roles;   /* null unless the operands are reused enough for blocks and packs */
    const tn_work *accesses; /* for one vector of each, as it lies */
    double cycles;
    double visit_cycles; /* of those, for getting the totals in and out once */
} tn_tiling;

static inline tn_tiling tn_unit_tiling(void) {
    tn_tiling t = {0};
    for (int i = 0; i < TN_MOST_DIMENSIONS; i++)
        t.widths[i] = 1;
    return t;
}

/* model/model.c */

static inline bool tn_can_model(const tn_stage_view *v) {
    return tn_length(v->s->c, v->stage->body) <= TN_LONG && v->accesses.count <= TN_MOST_ACCESSES &&
           v->plain.count + v->reducing.count < TN_MOST_DIMENSIONS;
}

tn_model tn_model_new(tn_stage_view *v);

static inline const tn_access *tn_access_of(const tn_model *m, int access) {
    return &m->v->accesses.items[access];
}

/* model/access_cost.c */

/* Needs the lanes and their widths. Gives the tiling its `accesses`. */
void tn_price_accesses(const tn_model *m, tn_tiling *t);

tn_work tn_price_store(const tn_model *m, const tn_tiling *t);

/* The share of a contiguous access's vectors that lie in two cache lines, and so cost twice. */
double tn_straddling(const tn_model *m, const tn_tiling *t, int access);

/* model/cost.c */

double tn_count_instructions(tn_work w);

/* The cycles that the work takes, if it cannot take fewer than `least`. */
double tn_issue_cycles(const tn_rates *r, tn_work w, double least);

/* Gives the tiling its cycles, with all data close at hand. False if it needs too many registers,
 * or too much code. */
bool tn_price_tiling(const tn_model *m, tn_tiling *t);

/* The unrolled taps whose reads the tile's other copies make too, as r and y do in X[y + r]. */
tn_set tn_sliding_taps(const tn_model *m, const tn_tiling *t);

/* Where the lanes reduce, the innermost loop that is unrolled around them may be marked as a vector
 * too. Its totals are then folded into one vector, and not each into a scalar. Gives its width if
 * so, and else 0. */
int tn_rows_folded_together(const tn_model *m, const tn_tiling *t);

/* How many iterations of a dimension are left around the tile. */
static inline int64_t tn_tiles_along(const tn_tiling *t, const tn_dimension *d) {
    return tn_ceil_div(d->extent, t->widths[d->number]);
}

/* The product of the tile's widths along some dimensions. */
int tn_tile_points(const tn_tiling *t, tn_set dimensions);

/* model/traffic.c */

/* A loop around the tile. A dimension that is cut in blocks has two. */
typedef struct tn_level {
    tn_dimension *d;
    int64_t count;
} tn_level;

typedef TN_LIST(tn_level) tn_levels;

void tn_find_footprints(tn_model *m);

/* The time that data takes to reach the core, with these loops around the tile, outermost first. */
double tn_traffic_cycles(const tn_model *m, const tn_tiling *t, tn_levels levels);

/* The same, if each byte had to come only once. */
double tn_least_traffic_cycles(const tn_model *m);

/* The factor by which data from afar comes more slowly, as prefetchers follow the tile poorly. */
double tn_striding(const tn_model *m, const tn_tiling *t);

/* The time for both, which overlap only in part. */
static inline double tn_overlap(double computing, double moving) {
    return computing > moving ? computing + moving / 4 : moving + computing / 4;
}

#endif
