/* From a kernel and its schedules to functions of the loop IR. */
#ifndef TN_SCHEDULE_SCHEDULE_H
#define TN_SCHEDULE_SCHEDULE_H

#include "ir/kernel.h"
#include "ir/statement.h"
#include "ir/target.h"

typedef TN_LIST(const tn_kernel *) tn_intrinsics;

/* The choices of the automatic scheduler that a tuner may vary. */
typedef enum tn_knob {
    TN_KNOB_TILE,    /* the shape of the register tile */
    TN_KNOB_DEPTH,   /* how much of a reduction one pass covers */
    TN_KNOB_BLOCK,   /* the size of a cache block */
    TN_KNOB_PACKING, /* whether operands are copied first */
    TN_KNOB_STREAM,  /* whether stores pass the cache */
    TN_KNOB_THREADS, /* how much work it takes to use threads */
    TN_KNOB_COUNT,
} tn_knob;

enum { TN_KNOB_REACH = 2 };

typedef struct tn_request {
    const tn_kernel *kernel;
    tn_schedules schedules; /* the kernel's own, or others to try */
    const tn_target *target;
    int threads; /* as in tn_options */
    const tn_define *defines;
    int define_count;
    bool wants_scratch_entries;
    int knobs[TN_KNOB_COUNT]; /* 0 is the model's choice; up to TN_KNOB_REACH either way */

    /* The front end supplies the intrinsics that the kernel did not declare. A built-in instruction
     * has the operands a[rows, depth], b[columns, depth] and c[rows, columns], in order(m, n, k);
     * with one row, it has no m. Both functions fail if they do not know the name. */
    const tn_kernel *(*find_instruction)(void *data, const char *name, tn_place where);
    tn_intrinsics (*find_provider)(void *data, const char *name, tn_place where);
    void *data;
} tn_request;

typedef struct tn_lowered {
    tn_functions functions;    /* in order of tn_entry; the same ones for every target */
    tn_schedules schedules;    /* those that can apply, with the automatic steps written out */
    const tn_statement *loops; /* the main function's loops as scheduled, for reading */
    tn_intrinsics intrinsics;  /* the extern and llvm intrinsics in use */
} tn_lowered;

/* Applies and completes the schedules, and builds the kernel's functions in `c`, which is not the
 * kernel's own context. Each stage computed at the root is an outline of its own, directly under
 * the function's allocations, unless it is the only one. */
tn_lowered tn_lower(tn_context *c, const tn_request *request);

#endif
