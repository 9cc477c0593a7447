/* A stage: one definition, over indices and nodes, with its reads proved in bounds. It says what is
 * computed and never how, and it does not change once a pipeline or a plan holds it. */
#ifndef TN_SCHEDULE_STAGE_H
#define TN_SCHEDULE_STAGE_H

#include "ir/kernel.h"
#include "schedule/loop.h"

/* What all the versions of a tensor have in common. Its indices start at 0, even if those that its
 * author wrote do not. The extents of a temporary may depend on scalars and on the `for`s around
 * it. */
typedef struct tn_tensor_desc {
    const tn_array *array;     /* null for a tensor of Tenon's making */
    tn_indices extents, shape; /* as declared, and as stored */
    tn_indices spans;          /* at least the shape, and dependent on sizes alone */
    tn_indices strides;        /* when it is stored whole */
    const tn_buffer *argument; /* of a parameter or a table */
    int first;                 /* the stage of its first version */
    bool is_updated;           /* it is not just given, or defined once and whole */
} tn_tensor_desc;

static inline bool tn_tensor_has_layout(const tn_tensor_desc *tensor) {
    return tensor->array && tensor->array->stored.count;
}

typedef enum tn_stage_kind {
    TN_STAGE_INPUT, /* a parameter, a table, or what an iteration of a `for` starts with */
    TN_STAGE_DEFINED,
    TN_STAGE_PACK,
    TN_STAGE_WINDOW,
    TN_STAGE_PADDING,  /* zeroes the unused part of the last blocks of its result */
    TN_STAGE_SNAPSHOT, /* copies what a statement reads of the tensor that it overwrites */
    TN_STAGE_LOOP,     /* a `for` of several statements: it has loops, and computes nothing */
} tn_stage_kind;

/* A stage runs over the box of its axes, but only where each limit's slack is at least 0. For
 * sum(... for k in i + 1), k has the extent of i, and the slack is i - k. */
typedef struct tn_range_limit {
    const tn_index *slack;
    const tn_loop *axis; /* the one whose range it is; null for the stage as a whole */
} tn_range_limit;

typedef TN_LIST(tn_range_limit) tn_range_limits;

enum { TN_NO_STAGE = -1 };

/* Computes a new version of a tensor, at each point of its axes:
 *
 *   result[result_axes] = finish(initial `reduction` body `reduction` body ...)
 *
 * with one `body` for each point of the reduction axes. With no reduction, the value is `body`.
 *
 * A `for` around one statement is a part of that statement's stage, as its first axes. The stages
 * in a `for` have as their `home` the stage that holds its axes, and may use those. */
typedef struct tn_stage {
    int id;
    const char *name;
    tn_stage_kind kind;
    tn_type type;
    tn_place where;
    const tn_tensor_desc *tensor;
    const tn_tensor_version *version; /* what reads of the stage point at */
    const struct tn_stage *old;       /* the version before, which it overwrites; or null */
    bool is_read;                     /* by something other than the `+=` that overwrites it */

    int home; /* TN_NO_STAGE outside all `for`s */
    tn_loop_list all_axes, for_axes, axes, reduction_axes;
    tn_range_limits limits;
    tn_indices indices; /* of its store, as stored; empty if those are just its axes */
    tn_op accumulation; /* the + of S[i] = S[i] + e in a `for`, which may run in any order */
    bool is_pinned;     /* a range reads it, so it is computed whole, where it was written */
    bool is_shared;     /* likewise, as the code for another `when` reads it or computes it */
    bool is_foreign;    /* the code for another `when` computes it */
    bool is_unbounded;  /* no box holds what is read of it, so it can only be inlined */
    tn_op reduction;
    tn_op arg_reduction; /* ARGMAX or ARGMIN, if it was written as one; see schedule/tracking.h */
    const tn_node *body, *initial;
    /* What `body` was before it wrapped in 16 bits, which hides its range. */
    const tn_node *wide_body;

    /* A reduction with an epilogue computes that stage too, as `finish`. */
    const tn_node *finish;
    const tn_var *total;      /* stands for the reduction's value in `finish` */
    int result;               /* the stage whose tensor it stores to, which is mostly itself */
    tn_loop_list result_axes; /* its axes, in the order of that tensor's dimensions */

    int consumer; /* of a pack or window: the stage that it is made for */
} tn_stage;

typedef TN_LIST(const tn_stage *) tn_stages;

tn_stage *tn_stage_new(tn_context *c, int id, const char *name, tn_stage_kind kind, tn_type type,
                       tn_place where);

/* With a null extent, the axis may take any value. */
tn_loop *tn_stage_add_axis(tn_context *c, tn_stage *stage, const char *name, const tn_index *extent,
                           bool reduces);

/* Adds an axis with the name, kind and range of `form`. */
tn_loop *tn_stage_add_axis_like(tn_context *c, tn_stage *stage, tn_loop form);

/* Adds an axis d0, d1, ... for each dimension of a shape, and gives their indices. */
tn_indices tn_stage_add_dimensions(tn_context *c, tn_stage *stage, tn_indices shape,
                                   tn_indices spans);

/* Gives the stage a dense temporary, with a dimension for each of its axes. */
tn_tensor_desc *tn_stage_add_tensor(tn_context *c, tn_stage *stage);

/* Puts the stage in the `for` whose axes `home` holds. */
void tn_stage_set_home(tn_stage *stage, int home);

/* Makes a reduction an elementwise stage with this body. It keeps its limits. */
void tn_stage_drop_reduction(tn_stage *stage, const tn_node *body);

/* All the expressions that it evaluates, those of its ranges and its store included. */
tn_nodes tn_stage_expressions(tn_context *c, const tn_stage *stage);

/* Rewrites them all, but for the extents of the axes. */
void tn_stage_rewrite(tn_rewriter *r, tn_stage *stage);

static inline bool tn_stage_is_output(const tn_stage *stage) {
    return stage->kind == TN_STAGE_DEFINED && stage->tensor->argument;
}

static inline bool tn_stage_is_table(const tn_stage *stage) {
    return stage->tensor->argument && stage->tensor->argument->values;
}

/* Whether it is a copy that a step has made for one consumer. */
static inline bool tn_stage_is_pack_or_window(const tn_stage *stage) {
    return stage->kind == TN_STAGE_PACK || stage->kind == TN_STAGE_WINDOW;
}

/* Whether it is that or a snapshot: only bounds inference says how large those are. */
static inline bool tn_stage_only_copies(const tn_stage *stage) {
    return tn_stage_is_pack_or_window(stage) || stage->kind == TN_STAGE_SNAPSHOT;
}

/* Whether the two are versions of one tensor. */
static inline bool tn_same_tensor(const tn_stage *a, const tn_stage *b) {
    return a->id == b->id || ((a->old || b->old) && a->tensor == b->tensor);
}

/* Why the stage must be computed whole, at its place among the statements; or null. */
static inline const char *tn_placement_obstacle(const tn_stage *stage) {
    return stage->is_pinned            ? "is read by a range"
           : stage->is_shared          ? "is read across the bounds of a `when`"
           : stage->tensor->is_updated ? "belongs to a tensor that is updated"
                                       : NULL;
}

static inline bool tn_limit_reduces(tn_range_limit limit) {
    return limit.axis && limit.axis->reduces;
}

/* The test that a point lies within all the stage's limits. */
const tn_node *tn_within_limits(tn_context *c, const tn_stage *stage);

/* Whether the sizes bound all the stage's loops, so that buffers can run along them. */
bool tn_stage_is_bounded(tn_context *c, const tn_stage *stage);

/* Whether a limit of the axis depends on the elements of a tensor. */
bool tn_range_is_read(const tn_stage *stage, const tn_loop *axis);

/* The variables of some axes, as indices. */
tn_indices tn_axis_indices(tn_context *c, tn_loop_list axes);

/* Binds the variable of each axis to the index at its position. */
tn_bindings tn_bind_axes(tn_context *c, tn_loop_list axes, tn_indices values);

/* The stored indices of an element, given the declared ones: (c / 16, h, c % 16) for (c, h). */
tn_indices tn_stored_indices(tn_context *c, const tn_tensor_desc *tensor, tn_indices declared);

/* The stored indices of the element that `stage` computes, in itself or in its result. */
tn_indices tn_stage_store_indices(tn_context *c, const tn_stage *stage, const tn_stage *target);

/* Row-major strides, and in `size` the number of elements. */
tn_indices tn_dense_strides(tn_context *c, tn_indices shape, const tn_index **size);

/* The sum of (index - origin) * stride. There may be no origins. */
const tn_index *tn_element_offset(tn_context *c, tn_indices indices, tn_indices origins,
                                  tn_indices strides);

/* How many elements a tensor reaches after (sign 1) or before (sign -1) its first one. */
const tn_index *tn_tensor_reach(tn_context *c, const tn_tensor_desc *tensor, int sign);

const tn_node *tn_reduction_identity(tn_context *c, tn_op reduction, tn_type type);

#endif
