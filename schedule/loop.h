/* Loops: a stage's axes, and what splitting and fusing make of them. */
#ifndef TN_SCHEDULE_LOOP_H
#define TN_SCHEDULE_LOOP_H

#include "ir/integer.h"
#include "ir/rewrite.h"

/* The greatest value of a size name that stands in an extent. */
#define TN_MAX_SIZE ((int64_t)1 << 47)

/* A bound this large comes from the range of a type, and says nothing of use. */
#define TN_USELESS_BOUND ((int64_t)1 << 30)

/* What an extent is taken to be if it is a run-time size, and if a tensor's elements give it. */
enum { TN_TYPICAL_SIZE = 512, TN_TYPICAL_SPARSE_ROW = 24 };

typedef struct tn_loop tn_loop;
typedef TN_LIST(const tn_loop *) tn_loop_list;

/* A loop never changes, and points only at the loops that it comes from, so plans can share it.
 * After `o, n = S.split(i, 8)`, the axis i is the `parent` of o and n, and its value is 8 * o + n.
 * Each loop counts from 0, and an axis adds its `start`. */
struct tn_loop {
    const char *name;
    int stage;         /* the id of its stage */
    int id;            /* greater than the ids of the loops that it comes from */
    const tn_var *var; /* stands for its value in the stage's definition */
    bool reduces;
    int level;       /* of the inner sum that it belongs to, if any; see schedule/inner_sum.h */
    bool is_ordered; /* it comes from a `for`, so its iterations may depend on earlier ones */

    /* Of an axis. Those of a pack or window have no extent until its bounds are inferred. */
    const tn_index *start, *extent;
    const tn_index *span;   /* at least the extent, and dependent on sizes alone if it can be */
    const tn_index *origin; /* for `k in 1..N` it is 1, and the stage has k + 1 wherever k stood */
    const tn_loop *packed;  /* in a pack: the consumer's loop that the axis runs along */

    /* Of either half of a split. */
    const tn_loop *parent;
    const tn_loop *outer; /* the other half, if this is the inner one */
    int64_t factor;

    /* Of a fused loop. */
    tn_loop_list parts;
    bool is_mixed; /* some of them reduce and some do not, so it runs as its parts */
};

/* The axis, or fused loop, that the loop was split from. */
static inline const tn_loop *tn_loop_axis(const tn_loop *loop) {
    while (loop->parent)
        loop = loop->parent;
    return loop;
}

static inline bool tn_loop_is_axis(const tn_loop *loop) {
    return !loop->parent && !loop->parts.count;
}

/* Whether nothing but a limit ends the loop, as in p in P[i]..P[i + 1]. */
bool tn_loop_is_endless(const tn_loop *loop);

/* Whether `loop` is `ancestor`, or comes from it. */
bool tn_loop_descends(const tn_loop *loop, const tn_loop *ancestor);

/* Whether the node depends on `loop`, or on a loop that it comes from. */
bool tn_node_varies_with(tn_context *c, const tn_node *node, const tn_loop *loop);

/* The position of `loop` in the list, or -1. */
int tn_loop_find(tn_loop_list loops, const tn_loop *loop);

tn_loop_list tn_loops_without(tn_context *c, tn_loop_list loops, tn_loop_list gone);

/* Appends a copy of `form` to `all`, the loops of its stage, with a new id and variable. */
tn_loop *tn_loop_new(tn_context *c, tn_loop_list *all, tn_loop form);

/* How many entries a table needs to have one for each of `all`, by id. */
static inline int tn_loop_id_limit(tn_loop_list all) {
    return all.count ? all.items[all.count - 1]->id + 1 : 0;
}

/* A table with an index for each of `all`, by id. Every entry starts as null. */
const tn_index **tn_loop_table(tn_context *c, tn_loop_list all);

/* A step that hands loops over to a new stage, as rfactor does, copies them. The table `twins` has
 * the copy of each, by the original's id. The first of these looks some loops up in it. The second
 * gives the form for a loop's copy, once its ancestors have theirs. */
tn_loop_list tn_twins_of(tn_context *c, const tn_loop *const *twins, tn_loop_list loops);
tn_loop tn_twin_form(tn_context *c, const tn_loop *const *twins, tn_loop loop, int stage);

/* Fills the gaps in a table of how many iterations each loop has at most. A split of 20 by 8 gives
 * 3 and 8. One of 5 by 8 gives 1 and 5, unless it `keeps_factors`, as an intrinsic needs. */
void tn_derive_spans(tn_context *c, tn_loop_list all, bool keeps_factors, const tn_index **spans);

/* Fills the gaps in a table of each loop's value, from those of the loops made of it. */
void tn_derive_values(tn_context *c, tn_loop_list all, const tn_index *const *spans,
                      const tn_index **values);

/* Bounds of the index over all values of the axes, each of which may depend on those before it.
 * Like those of tn_index_interval, they read no memory. */
tn_interval tn_index_hull(tn_context *c, const tn_index *index, tn_loop_list axes);

bool tn_depends_on_sizes_only(tn_context *c, const tn_index *index);

/* An upper bound that depends on sizes alone, as the size of scratch memory must; or null. */
const tn_index *tn_size_bound(tn_context *c, const tn_index *index);

#endif
