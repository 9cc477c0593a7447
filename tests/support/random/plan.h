/* A random schedule while it is being written. It follows each stage's loops just well enough that
 * most steps are legal; the compiler has the last word. */
#ifndef TESTS_SUPPORT_RANDOM_PLAN_H
#define TESTS_SUPPORT_RANDOM_PLAN_H

#include "tests/support/random/random.h"

typedef struct loop {
    const char *name;
    int64_t extent;
    uint64_t axes; /* those that it comes from, by axis_bit */
    bool is_constant, is_reduction;
    bool is_mixed;  /* a reduction loop fused with an ordinary one */
    bool is_marked; /* unrolled, vectorized or parallel */
    bool is_vector;
    bool is_ordered; /* it comes from a `for`, and counts as a reduction if it carries a value */
} loop;

typedef TN_LIST(loop) loop_list;

/* A pack or window, inside so many loops. */
typedef struct copy {
    const tn_array *source;
    int depth;
} copy;

typedef struct nest {
    const char *name;
    const tn_definition *definition; /* null for a copy, and for a `for` of several statements */
    tn_terms reads;
    loop_list loops;
    int hosting; /* how many of its loops another stage may be computed in */
    TN_LIST(copy) copies;
    bool is_inlined, is_block;
    bool is_updated;   /* its tensor has other statements, or this one is partial */
    struct nest *home; /* the innermost `for` around it that has other statements too */
    struct nest *host, *epilogue;
    int depth;      /* how many of the host's loops enclose it */
    double repeats; /* how often it may be computed whole, at worst */
} nest;

typedef struct plan {
    tn_context *c;
    dice *dice;
    const tn_target *target;
    const sample *sample;
    TN_LIST(nest *) nests, blocks; /* of the statements; and of their homes, outermost first */
    tn_text steps, intrinsics;
    int name_count, extern_count;
    bool has_small_tiles;
} plan;

#define STEP(p, format, ...) tn_append((p)->c, &(p)->steps, "  " format "\n", __VA_ARGS__)

static inline uint64_t axis_bit(const tn_symbol *axis) {
    return (uint64_t)1 << axis->id % 64;
}

/* nests.c */
/* Fills the plan's `nests` and `blocks`, with the loops that they have before any step. */
void find_nests(plan *p);

/* loops.c */
uint64_t axes_in(const tn_term *term);
const char *plan_name(plan *p, char letter);
/* Splits a random loop of that kind over one of `axes`, and moves the inner part from the nest to
 * `tile`. A factor of 0 moves the whole loop. False if there is no such loop. */
bool split_for_tile(plan *p, nest *n, bool is_reduction, uint64_t axes, int factor,
                    loop_list *tile);
void put_innermost(plan *p, nest *n, loop_list tile);
/* Likewise, with random steps on the loops outside it, which are left for hosting. */
void put_inside_shaped_loops(plan *p, nest *n, loop_list tile);
void reorder_loops(plan *p, nest *n);
void shape_loops(plan *p, nest *n, int count);
/* Gives how many loops the tile has. */
int shape_tile(plan *p, nest *n);
void mark_loops(plan *p, nest *n, int percent);
void mark_parallel(plan *p, nest *n);

/* Gives the name of the new stage. */
const char *write_copy(plan *p, nest *n, const char *step, const tn_term *read, int depth);

/* intrinsics.c */
void unsign_factor(plan *p, nest *n);
/* Each shapes the loops and tensorizes them, if the stage is of the right kind. */
bool tensorize_with_own_intrinsic(plan *p, nest *n);
bool tensorize_with_instruction(plan *p, nest *n);
bool tensorize_with_micro_kernel(plan *p, nest *n);

#endif
