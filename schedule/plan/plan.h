/* A plan: a kernel's stages for one set of sizes, with the loops that steps have given them. */
#ifndef TN_SCHEDULE_PLAN_H
#define TN_SCHEDULE_PLAN_H

#include "ir/integer.h"
#include "ir/rewrite.h"
#include "schedule/schedule.h"

/* The greatest value of a size name that stands in an extent. */
#define TN_MAX_SIZE ((int64_t)1 << 47)

typedef struct tn_stage tn_stage;
typedef struct tn_loop tn_loop;
typedef TN_LIST(tn_stage *) tn_stages;
typedef TN_LIST(tn_loop *) tn_loop_list;

/* The loops of a stage form a forest: axes at the roots, and the loops that will run at the leaves.
 * A loop counts from 0; an axis adds its start. */
struct tn_loop {
    const char *name;
    tn_stage *stage;
    const tn_var *var; /* stands for its value in the stage's definition */
    bool reduces;
    bool is_mixed; /* fused from reducing and other loops; it runs as its parts */
    tn_loop_kind kind;
    tn_place marked; /* where it was given its kind */

    tn_loop *parent; /* the loop it was split from */
    tn_loop_list parts;
    tn_loop *outer, *inner, *fused;
    int64_t factor;
    bool is_spanned; /* a pack runs along it */
    tn_loop *spans;  /* for an axis of a pack, the reader's loop that it runs along */

    const tn_index *start, *extent; /* of an axis; they may depend on the loops around the stage */
    const tn_index *span;           /* at least the extent, and dependent on sizes only */

    /* Set by binding. */
    const tn_var *counter; /* of a leaf, unless it has just one iteration */
    const tn_index *shift; /* how far before 0 it starts, so that streamed stores are aligned */
    int64_t lead;          /* the most that `shift` can be */
    int position;          /* that of its innermost leaf */
};

/* A place in a loop nest: in each iteration of `loop`, or at the root if that is null. */
typedef struct tn_site {
    tn_loop *loop;
    const tn_step *step; /* null unless a step chose it */
} tn_site;

/* Iterations with slack < 0 lie beyond the end of `loop`. */
typedef struct tn_guard {
    const tn_index *slack;
    const tn_loop *loop; /* null for the edge of a pack */
} tn_guard;

/* Where elements lie: at the sum of (index - origin) * stride. */
typedef struct tn_memory {
    const tn_buffer *buffer;
    tn_indices origins, strides;
} tn_memory;

typedef enum tn_stage_kind {
    TN_STAGE_INPUT, /* an input, or the old value of an output */
    TN_STAGE_DEFINED,
    TN_STAGE_PACK,
    TN_STAGE_WINDOW,
    TN_STAGE_PADDING, /* zeroes the unused part of its result's last blocks */
} tn_stage_kind;

struct tn_stage {
    const char *name;
    tn_stage_kind kind;
    tn_type type;
    tn_place where;
    const tn_array *array;     /* null for a stage of Tenon's making */
    tn_indices extents, shape; /* as declared, and as stored */
    tn_memory memory;
    tn_stage *old; /* of an output */
    bool is_read;  /* of an old value: more than the start of a sum reads it */

    /* result[axes] = body, or finish(the reduction of body, from `initial`). */
    tn_loop_list axes, reduction_axes;
    tn_op reduction;
    const tn_node *body, *initial, *finish;
    const tn_var *total;      /* stands for the reduction's value in `finish` */
    tn_stage *result;         /* itself, unless it has an epilogue or is padding */
    tn_loop_list result_axes; /* the axes in the order of a result other than itself */
    tn_stage *writer;         /* the stage whose result it is */
    tn_stage *reader;         /* of a pack or window */

    tn_loop_list loops;     /* the leaves, outermost first */
    tn_loop_list all_loops; /* each after those it comes from */
    const tn_step *mention, *loop_step, *inlining, *epilogue, *tensorization;
    tn_loop *tensorized;
    const tn_kernel *intrinsic;
    tn_site computed, stored, cached, subtotal;
    const char *cache_name;
    bool streams, is_prefetched;
    int64_t streamed_bytes; /* a smaller result stays in the cache */
    int64_t thread_points;  /* the fewest iterations that are worth a thread; 0 for any */
    TN_LIST(struct tn_prefetch) prefetches;

    /* Set by linking. */
    int order;
    bool is_live;
    tn_nodes reads;
    tn_stages readers;

    /* Set by binding. */
    tn_loop_list nest; /* the leaves as they will run */
    tn_bindings values;
    tn_ranges ranges; /* what the variables in `reads` run over */
    TN_LIST(tn_guard) guards;
    TN_LIST(tn_interval) needed; /* of a sliding stage: what each iteration reads of it */
    const tn_buffer *kept;       /* of a sliding stage: the boxes that have been computed */
    tn_indices edges; /* of a pack: slacks, over its axes, beyond which nothing reads it */
    int sealed;       /* the first position of the nest at which nothing else can be computed */
    tn_stages guests; /* those computed or stored in its loops, the last first */
    int depth;        /* that of the variables around its loops */
    const char *outline;
    struct tn_match *match;
};

typedef struct tn_prefetch {
    tn_stage *source;
    tn_loop *loop;
    const tn_step *step;
} tn_prefetch;

/* What must hold on entry. */
typedef struct tn_condition {
    const tn_node *test;
    tn_result result;
} tn_condition;

typedef TN_LIST(tn_condition) tn_conditions;

/* What all plans of a kernel share: its sizes, scalars and tensors. */
typedef struct tn_signature {
    const tn_kernel *kernel;
    const tn_node **symbols;   /* by id; null for an axis */
    const tn_buffer **buffers; /* by the id of the array; null for a temporary */
    tn_vars open_sizes;
    const tn_var *pool_threads; /* how many threads the pool offers */
} tn_signature;

typedef struct tn_plan {
    tn_context *c;
    const tn_request *request;
    const tn_target *target;
    const tn_signature *signature;
    tn_stages stages; /* each after those it reads */
    tn_stage **by_array;
    tn_pool names, required;
    tn_conditions conditions;
    TN_LIST(const tn_step *) partitions; /* those not yet carried out */
    const tn_stage *mismatched; /* the stage whose intrinsic was refused for its loops or strides */
} tn_plan;

const tn_signature *tn_signature_new(tn_context *c, const tn_kernel *kernel,
                                     const tn_define *defines, int define_count);

/* Marks, by symbol id, the sizes in the extents of the parameters, and perhaps in their strides. */
bool *tn_sizes_in(tn_context *c, const tn_kernel *kernel, bool only_const, bool with_strides);

/* The kernel's stages with plain loops. Fails unless its conditions keep each read in bounds. */
tn_plan *tn_plan_new(tn_context *c, const tn_request *request, const tn_signature *signature);

/* A test that the scheduler writes numbers its terms after the kernel's, and has at most this
 * many. */
enum { TN_SPARE_TERMS = 48 };

/* The test of a schedule's `when`. */
const tn_node *tn_plan_import_test(tn_plan *plan, const tn_term *test);

/* Fails at the step, with its name in front of the message. */
#define TN_REFUSE(c, step, format, ...)                                                            \
    tn_fail(c, (step)->where, "%s: " format, tn_step_forms[(step)->kind].name, __VA_ARGS__)

/* Adds a stage in front of `before`, or at the end. */
tn_stage *tn_plan_add_stage(tn_plan *plan, const char *name, tn_stage_kind kind, tn_type type,
                            tn_place where, const tn_stage *before);
void tn_plan_name_stage(tn_plan *plan, const char *name, tn_stage *stage);
tn_stage *tn_plan_find_stage(tn_plan *plan, const char *name);
/* `name`, with a number after it if a stage has it already. */
const char *tn_plan_fresh_name(tn_plan *plan, const char *name);

tn_loop *tn_stage_new_loop(tn_context *c, tn_stage *stage, const char *name, bool reduces);
/* With a null extent, the axis may take any value, and binding finds its range. */
tn_loop *tn_stage_add_axis(tn_context *c, tn_stage *stage, const char *name, const tn_index *extent,
                           bool reduces);
/* Gives a temporary dense memory of this shape. */
void tn_stage_allocate(tn_context *c, tn_stage *stage, tn_indices shape);
tn_indices tn_dense_strides(tn_context *c, tn_indices shape, const tn_index **size);

static inline bool tn_stage_is_output(const tn_stage *stage) {
    return stage->old != NULL;
}
/* Its axes in the order of its result's dimensions. */
static inline tn_loop_list tn_stage_result_axes(const tn_stage *stage) {
    return stage->result == stage ? stage->axes : stage->result_axes;
}
/* Whether it has loops of its own. */
static inline bool tn_stage_runs(const tn_stage *stage) {
    return stage->is_live && stage->kind != TN_STAGE_INPUT && stage->writer == stage;
}

/* The stored indices of an element, given the declared ones. */
tn_indices tn_stage_stored_indices(tn_context *c, const tn_stage *stage, tn_indices declared);
/* The stored indices of the element that a stage computes. */
tn_indices tn_stage_own_indices(tn_context *c, const tn_stage *stage, const tn_stage *target);
const tn_index *tn_memory_offset(tn_context *c, const tn_memory *memory, tn_indices indices);
/* How many elements a tensor reaches after (sign 1) or before (-1) its first one. */
const tn_index *tn_stage_reach(tn_context *c, const tn_stage *stage, int sign);
const tn_node *tn_reduction_identity(tn_context *c, tn_op reduction, tn_type type);

/* A read is safe wherever its guard holds, and is not made elsewhere. */
const tn_node *tn_read_new(tn_context *c, tn_stage *source, tn_indices indices,
                           const tn_node *guard);
tn_indices tn_read_indices(tn_context *c, const tn_node *read);
const tn_node *tn_within(tn_context *c, tn_indices indices, tn_indices extents);
/* Whether the read is in bounds for any sizes, even those that leave its stage nothing to do. */
bool tn_read_is_safe(tn_context *c, const tn_node *read);
/* The distinct reads in an expression, those in indices first. */
tn_nodes tn_reads_in(tn_context *c, const tn_node *node);
const tn_node *tn_guard_reads(tn_context *c, const tn_node *node, const tn_node *guard);
const tn_node *tn_replace_node(tn_context *c, const tn_node *node, const tn_node *old,
                               const tn_node *replacement);
/* Replaces each read of an inlined stage, other than `kept`, by that stage's definition. */
const tn_node *tn_expand_inlined(tn_context *c, const tn_node *node, const tn_stage *kept);

/* Carries out inlining and epilogues, and finds what reads what. May be called again. */
void tn_plan_link(tn_plan *plan);

/* Values for some loops, which stand in for what their leaves would give. */
typedef struct tn_loop_cut {
    const tn_loop *loop;
    const tn_index *value;
} tn_loop_cut;
typedef TN_LIST(tn_loop_cut) tn_loop_cuts;

/* Works out the spans of all loops from those of the axes. */
void tn_stage_measure(tn_context *c, tn_stage *stage);
/* A loop's value, from the cuts and the counters of the other leaves. */
const tn_index *tn_loop_value(tn_context *c, const tn_loop *loop, tn_loop_cuts cuts);
/* Whether `loop` is `ancestor`, or comes from it. */
bool tn_loop_descends(const tn_loop *loop, const tn_loop *ancestor);
int tn_loop_find(tn_loop_list loops, const tn_loop *loop);

static inline bool tn_loop_is_axis(const tn_loop *loop) {
    return !loop->parent && !loop->parts.count;
}
/* Whether the node depends on `loop`, or on a loop that it comes from. */
bool tn_node_varies_with(tn_context *c, const tn_node *node, const tn_loop *loop);

static inline bool tn_loop_is_tiled(const tn_loop *loop) {
    return loop->kind == TN_LOOP_UNROLLED || loop->kind == TN_LOOP_VECTOR;
}

#endif
