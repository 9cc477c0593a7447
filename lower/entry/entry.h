/* The functions that a kernel exports: their checks, their memory and their stages. */
#ifndef TN_LOWER_ENTRY_H
#define TN_LOWER_ENTRY_H

#include "schedule/pipeline.h"

/* What the kernel's functions are to be like. */
typedef struct tn_entry_options {
    int threads;                /* as in tn_options */
    bool wants_scratch_entries; /* NAME_scratch_size and NAME_with_scratch */
    const tn_var *pool_threads; /* how many threads the pool offers in the present call */
} tn_entry_options;

typedef TN_LIST(const tn_tensor_desc *) tn_tensor_descs;

/* What decides whether a case's tasks run. */
typedef struct tn_guard {
    const tn_pipeline *pipeline;
    int schedule;
    const tn_node *when;
    const tn_node *sizes_allow; /* as tn_sizes_allow gives it */
    const tn_node *may_hold;    /* the part of it that the const inputs decide */
    /* Flags, 1 where `when` and `may_hold` hold and else 0. Null for a case that always runs. */
    const tn_var *is_chosen, *is_possible;
    tn_bindings sizes; /* its own, over the function's */
} tn_guard;

/* A stage computed at the root, ready for codegen but for the scratch buffers it captures. */
typedef struct tn_root_task {
    const tn_statement *statement;
    const tn_buffer *result, *workspace;
    tn_captures captures;
    const tn_node *wants_threads; /* some parallel loop has work for a second thread */
    bool updates;                 /* other tasks store to its result too */
    const tn_guard *guard;
    int64_t rank; /* orders it among the tasks of other cases */
} tn_root_task;

typedef TN_LIST(tn_root_task) tn_root_tasks;

/* entries.c */

tn_functions tn_make_entries(const tn_pipeline *general, tn_entry_options options,
                             tn_root_tasks tasks);

/* cases.c */

/* A test on sizes alone that holds wherever `test` does, whatever the scalars are. */
const tn_node *tn_sizes_allow(const tn_pipeline *general, const tn_node *test);

const tn_guard *tn_guard_new(const tn_pipeline *general, const tn_pipeline *own, int schedule,
                             const tn_node *when);
/* Binds the flags and sizes around `body`. Prepare chooses each case that is possible. */
const tn_statement *tn_guard_bind(const tn_guard *guard, tn_entry entry, const tn_statement *body);
const tn_node *tn_flag_is_set(tn_context *c, const tn_var *flag);
/* For each buffer, an index that is 1 if a task that uses it runs, or with `is_kept` may run later;
 * and else 0. */
tn_pool tn_find_needs(tn_context *c, tn_root_tasks tasks, bool is_kept);
/* The variables of the const inputs' sizes. */
tn_vars tn_const_sizes(const tn_pipeline *pipeline);

/* checks.c */

/* What must hold on entry, in the order in which it can be checked. */
tn_conditions tn_entry_conditions(const tn_pipeline *pipeline);
const tn_node *tn_tensor_is_empty(tn_context *c, const tn_tensor_desc *tensor);

/* overlap.c */

/* Refuses an output that overlaps another of `tensors`, in which the inputs come first. Needs the
 * entry conditions to hold. */
const tn_statement *tn_check_overlap(tn_context *c, tn_tensor_descs tensors);

/* task.c */

/* Gives each scratch buffer inside the statement its place on the stack or in `workspace`. */
tn_root_task tn_root_task_new(tn_context *c, tn_entry_options options,
                              const tn_statement *statement, const tn_buffer *result);

/* Makes views of the buffers that `common` maps to others, so that the task captures those. */
void tn_root_task_share(tn_context *c, tn_root_task *task, tn_pool *common);

/* scratch.c */

/* Buffers laid out one after another in a block. A run-time offset gets a variable. */
typedef struct tn_block_layout {
    tn_context *c;
    tn_buffer *block;
    const tn_index *bytes;
    tn_pool offsets; /* by buffer */
    bool has_buffers;
    tn_bindings variables;
    tn_nodes tests; /* that the sizes can be computed, and could be allocated */
} tn_block_layout;

tn_block_layout tn_block_layout_new(tn_context *c, const char *name, tn_storage storage);
/* The offset of that many more bytes. */
const tn_index *tn_block_reserve(tn_block_layout *layout, const tn_index *bytes);
const tn_index *tn_buffer_bytes(tn_context *c, const tn_buffer *buffer);
/* Lays out the scratch buffers that the tasks capture and `other` does not hold. Buffers whose
 * lives do not overlap share their bytes. */
void tn_block_share(tn_block_layout *layout, tn_root_tasks tasks, tn_block_layout *other);
/* Makes the buffer a view of the block around `body`, if it lies there. */
const tn_statement *tn_block_view(tn_block_layout *layout, const tn_buffer *buffer,
                                  const tn_statement *body);
/* Checks the sizes and binds the offsets around `body`. */
const tn_statement *tn_block_measure(const tn_block_layout *layout, const tn_statement *body);

/* state.c */

/* The block that prepare fills and run reads. */
typedef struct tn_state {
    const tn_pipeline *pipeline;
    const tn_var *pool_threads;
    tn_pool constants; /* the const inputs, their sizes, and the tasks and results made of those */
    tn_pool inputs;    /* the tensor of each const input, by its buffer */
    tn_pool needs;     /* see tn_find_needs */
    tn_vars sizes;     /* of the const inputs; the block starts with them */
    tn_block_layout layout;
} tn_state;

/* Finds the constants, and makes room for those that run reads. False if no input is const. */
bool tn_state_lay_out(tn_state *state, tn_root_tasks tasks);
/* Allocates the block, copies sizes and inputs in, runs `tasks`, and puts its address in `out`. */
const tn_statement *tn_state_fill(tn_state *state, const tn_statement *tasks, const tn_buffer *out);
/* Views the block in `given`, and binds the const sizes around `body`. */
const tn_statement *tn_state_open(const tn_state *state, const tn_buffer *given,
                                  const tn_statement *body);

#endif
