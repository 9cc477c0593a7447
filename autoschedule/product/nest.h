/* The loops of a product, as its parts choose them. From the outside in:
 *
 *     tasks      batches, shares of the rows and blocks of the columns, for threads to share
 *     passes     the reduction, about a thousand terms at a time
 *     rows       a few rows of `a` stay in L1
 *     panels     of the block of `b` that stays in L2
 *     tile       the terms of one pass, the unrolled loops and the lanes */
#ifndef TN_AUTOSCHEDULE_PRODUCT_NEST_H
#define TN_AUTOSCHEDULE_PRODUCT_NEST_H

#include "autoschedule/product.h"

enum {
    TN_FEWEST_ROWS = 512, /* that make up for packing a block of `b` */
    TN_MANY_PANELS = 8,   /* along a row of `b`, enough to prefetch within it */
    TN_PACKED_ROWS = 96,  /* of `a`, in one pack */
};

typedef struct tn_product {
    const tn_model *m;
    const tn_tiling *t;
    const tn_roles *roles;
    tn_stage_view *v;
    tn_scheduler *s;
    tn_set packed;
    int64_t cycles;
    int64_t tile_rows, tile_columns;
    tn_dimension *row, *column;   /* the innermost of the tile's rows; the one that blocks cut */
    tn_loop_list unrolled, lanes; /* the tile; an instruction's loops count as its lanes */
    const tn_loop *partners[TN_MAX_RANK]; /* by the axes of a fitted intrinsic */
    tn_loop_list fused; /* those that its reduction axis takes, once they are one */
    tn_loop_list terms; /* the reduction within a tile */
    const tn_loop *unrolled_term;
    tn_loop_list unrolled_terms; /* those of an embedded sum, and the squeezed one */
    const tn_loop *squeezed;     /* the steps that share a byte of `b` */
    tn_loop_list passes;         /* the reduction outside it */
    int64_t pass_depth, panel_count, row_shares;
    tn_loop_list panels; /* of a block, innermost first */
    tn_dimensions tasks; /* batches, blocks of columns and shares of rows: all independent */
    tn_dimensions row_dimensions;
    tn_loop_list outermost; /* serial loops around the tasks */
    bool passes_go_outside; /* so that all the blocks of one pass meet the same rows */
    bool packs_a, packs_b, packs_a_once, prefetches, result_holds_totals;
} tn_product;

/* The first loop of each level of the nest. */
typedef struct tn_product_levels {
    const tn_loop *passes, *block, *rows, *tile;
} tn_product_levels;

/* Whether the tile is one call of a function that the schedule has asked for. */
static inline bool tn_tile_is_call(const tn_product *n) {
    return n->t->fitting && !tn_pattern_is_instruction(n->t->fitting->pattern);
}

/* For one column and one step of the reduction. */
static inline int64_t tn_b_element_bytes(const tn_product *n) {
    const tn_instruction *instruction = n->t->instruction;
    if (n->t->fitting)
        return n->v->accesses.items[n->roles->largest_b].size;
    return instruction ? tn_type_size(instruction->b) * instruction->depth
                       : tn_type_size(n->v->stage->type) *
                             __builtin_popcountll(n->roles->b & n->m->operands);
}

/* The rows of `a` and the totals pass through L2 as well, and another thread may share it. But a
 * small block does not repay fetching those rows from afar, so it then takes more of a small cache.
 */
static inline int64_t tn_block_bytes(const tn_product *n) {
    enum { WORTHWHILE_BYTES = 256 << 10 };
    int64_t l2 = n->s->target->l2_bytes;
    bool a_is_far = n->v->accesses.items[n->roles->largest_a].bytes > l2 / 2;
    return tn_larger(l2 / 4, a_is_far ? tn_smaller(l2 / 2, WORTHWHILE_BYTES) : 0);
}

/* An operand that is read where it lies, in long strides, is walked a few rows at a time. */
static inline bool tn_streams_b(const tn_product *n) {
    const tn_roles *roles = n->roles;
    const tn_access *b = &n->v->accesses.items[roles->largest_b];
    return !n->packs_b && roles->height < 4 * n->tile_rows && !tn_repeats_elements(b, 2) &&
           tn_saturating_mul(roles->depth, roles->width) >
               n->s->target->l2_bytes / 2 / tn_b_element_bytes(n) &&
           roles->width > 2 * n->tile_columns;
}

static inline int64_t tn_fixed_iterations(tn_dimensions dimensions) {
    int64_t count = 1;
    TN_EACH (d, dimensions)
        count = tn_saturating_mul(count, d->is_fixed ? d->extent : 1);
    return tn_smaller(count, INT32_MAX);
}

/* Of the tasks so far, how many differ only in their columns. */
static inline int64_t tn_count_column_tasks(const tn_product *n) {
    int64_t count = 1;
    TN_EACH (d, n->tasks)
        count = tn_saturating_mul(count, n->roles->columns & tn_set_of(d->number) ? d->extent : 1);
    return count;
}

/* The loop just outside `loop`, if the stage's schedule may put something there. */
static inline const tn_loop *tn_loop_outside(const tn_product *n, const tn_loop *loop) {
    tn_loop_list loops = tn_schedule_of(n->v->s, n->v->stage)->loops;
    int at = tn_loop_find(loops, loop);
    return at > 0 ? loops.items[at - 1] : NULL;
}

/* tile.c */

/* Splits off the loops of the tile, and leaves the rest of the reduction as the passes. */
void tn_split_product_tile(tn_product *n);

/* Unrolls, vectorizes or tensorizes those loops, of which `first` is the outermost. Gives the loop
 * that then stands in its place. */
const tn_loop *tn_mark_product_tile(tn_product *n, const tn_loop *first);

/* blocks.c */

/* Makes panels, rows and tasks of the dimensions that the tile has left. */
void tn_split_product_blocks(tn_product *n);

/* fetch.c */

bool tn_should_prefetch(const tn_product *n);
bool tn_should_pack_a_once(const tn_product *n);

/* Writes the packs, windows and prefetches of both operands. */
void tn_fetch_operands(tn_product *n, tn_product_levels at);

#endif
