/* A stage: one definition, over indices and nodes, with its reads proved in bounds. It says what is
 * computed and never how, and it does not change once a pipeline or a plan holds it. */
#ifndef TN_SCHEDULE_STAGE_H
#define TN_SCHEDULE_STAGE_H

#include "ir/kernel.h"
#include "schedule/loop.h"

/* What all the versions of a tensor have in common. */
typedef struct tn_tensor_desc {
    const tn_array *array;     /* null for a tensor of Tenon's making */
    tn_indices extents, shape; /* as declared, and as stored */
    tn_indices strides;        /* when it is stored whole */
    const tn_buffer *argument; /* null for a temporary */
} tn_tensor_desc;

typedef enum tn_stage_kind {
    TN_STAGE_INPUT, /* what the caller passes: an input, or the old value of an output */
    TN_STAGE_DEFINED,
    TN_STAGE_PACK,
    TN_STAGE_WINDOW,
    TN_STAGE_PADDING, /* zeroes the unused part of the last blocks of its result */
} tn_stage_kind;

/* Computes a new version of a tensor, at each point of its axes:
 *
 *   result[result_axes] = finish(initial `reduction` body `reduction` body ...)
 *
 * with one `body` for each point of the reduction axes. With no reduction, the value is `body`. */
typedef struct tn_stage {
    int id;
    const char *name;
    tn_stage_kind kind;
    tn_type type;
    tn_place where;
    const tn_tensor_desc *tensor;
    const tn_tensor_version *version; /* what reads of the stage point at */
    const struct tn_stage *old;       /* of an output: the version that the caller passes */
    bool is_read;                     /* of an input: more than the start of a sum reads it */

    tn_loop_list all_axes, axes, reduction_axes;
    tn_op reduction;
    const tn_node *body, *initial;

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

/* Gives the stage a dense temporary, with a dimension for each of its axes. */
void tn_stage_add_tensor(tn_context *c, tn_stage *stage);

static inline bool tn_stage_is_output(const tn_stage *stage) {
    return stage->old != NULL;
}

static inline bool tn_stage_is_copy(const tn_stage *stage) {
    return stage->kind == TN_STAGE_PACK || stage->kind == TN_STAGE_WINDOW;
}

/* The variables of some axes, as indices. */
tn_indices tn_axis_indices(tn_context *c, tn_loop_list axes);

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
