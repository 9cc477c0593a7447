/* A schedule step: data that names stages and loops, and can be printed and replayed. */
#ifndef TN_IR_STEP_H
#define TN_IR_STEP_H

#include "ir/context.h"

typedef enum tn_step_kind {
    TN_STEP_SPLIT,
    TN_STEP_REORDER,
    TN_STEP_FUSE,
    TN_STEP_UNROLL,
    TN_STEP_VECTORIZE,
    TN_STEP_PARALLEL,
    TN_STEP_INLINE,
    TN_STEP_COMPUTE_ROOT,
    TN_STEP_COMPUTE_AT,
    TN_STEP_STORE_AT,
    TN_STEP_EPILOGUE,
    TN_STEP_PACK,
    TN_STEP_WINDOW,
    TN_STEP_CACHE_WRITE,
    TN_STEP_RFACTOR,
    TN_STEP_SUBTOTAL,
    TN_STEP_PREFETCH,
    TN_STEP_STREAM,
    TN_STEP_TENSORIZE,
    TN_STEP_PARTITION,
    TN_STEP_UNSIGN,
    TN_STEP_SIGN,
    TN_STEP_UNBIAS,
    TN_STEP_COMPUTE_WITH,
    TN_STEP_FACTOR,
    TN_STEP_HOIST,
    TN_STEP_RESHAPE,
    TN_STEP_WRITE_OUT,
    TN_STEP_NARROW,
    TN_STEP_ABSORB,
    TN_STEP_PAIR,
    TN_STEP_SHARE,
    TN_STEP_TRACK,
    TN_STEP_CONDENSE,
    TN_STEP_EMBED,
    TN_STEP_SQUEEZE,
    TN_STEP_UNSWITCH,
    TN_STEP_SKEW,
    TN_STEP_DISTRIBUTE,
    TN_STEP_RENAME,
    TN_STEP_WEAVE,
    TN_STEP_EXPAND,
    TN_STEP_ENCLOSE,
    TN_STEP_ADVANCE,
    TN_STEP_DEFER,
    TN_STEP_COUNT,
} tn_step_kind;

typedef TN_LIST(const char *) tn_names;
typedef TN_LIST(const tn_kernel *) tn_intrinsics;

/* `results = stage.kind(other, loops..., amount)`, as far as the step's form has those. */
typedef struct tn_step {
    tn_step_kind kind;
    tn_place where;
    const char *stage; /* null for partition */
    const char *other; /* a tensor, a stage, an intrinsic or a provider */
    tn_names loops;
    int64_t amount;
    const char *results[2];     /* null where the author named none */
    const tn_kernel *intrinsic; /* what `other` names in tensorize; null for a built-in one */
    tn_intrinsics offered; /* in partition: those of the provider, once the driver has found it */
    int arm;               /* the one of its schedule that it stands in, counted from 1; or 0 */
} tn_step;

typedef TN_LIST(tn_step) tn_steps;

/* How a step is written. Each letter of `arguments` is one argument: `t` a tensor or stage, `i` an
 * intrinsic, `p` a provider, `n` a number, `#` a number or nothing, `l` a loop, `?` a loop or
 * nothing, `*` several loops. */
typedef struct tn_step_form {
    const char *name;
    const char *arguments;
    int result_count;
    bool joins;         /* it places its two stages together, or merges them */
    bool only_rewrites; /* it changes a definition, and leaves the loops to the scheduler */
    bool edits_kernel;  /* it rewrites whole statements, before they are imported */
} tn_step_form;

extern const tn_step_form tn_step_forms[TN_STEP_COUNT];

/* Whether they do the same, wherever they stand. */
bool tn_steps_equal(tn_steps a, tn_steps b);

/* Appends the step as the text form spells it, with no line break. */
void tn_step_print(tn_context *c, tn_text *text, const tn_step *step);

#endif
