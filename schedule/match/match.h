/* Whether some loops of a stage do what an intrinsic does. Nothing here changes a plan. */
#ifndef TN_SCHEDULE_MATCH_H
#define TN_SCHEDULE_MATCH_H

#include "schedule/pattern.h"

/* Why an intrinsic does not fit. */
typedef struct tn_mismatch {
    const char *cause;      /* follows the intrinsic's name; null if it fits */
    const tn_index *stride; /* the stride that it wants, if that is the cause */
    bool is_final;          /* no reordering or packing could mend it */
} tn_mismatch;

/* Gives each of the pattern's axes one of `loops` in `partners`, keeping the order of both. A loop
 * or axis of extent 1 may go without. `spans` are by the loops' ids. */
tn_mismatch tn_pair_loops(tn_context *c, const tn_pattern *pattern, tn_loop_list loops,
                          const tn_index *const *spans, const tn_loop **partners);

/* Whether each operand is a whole vector, with one axis along each dimension. */
tn_mismatch tn_check_vector_operands(tn_context *c, const tn_pattern *pattern);

/* One element of a buffer, over the counters of the loops around it. A null buffer is none. */
typedef struct tn_element {
    const tn_buffer *buffer;
    const tn_index *offset;
} tn_element;

/* What one of the subject's reads has become in memory. */
typedef struct tn_load {
    const tn_node *read;
    tn_element element;
    const tn_node *mask;
} tn_load;

/* The loop that one of the pattern's axes is paired with. A null name is none. */
typedef struct tn_partner {
    const char *name;
    const tn_var *counter;
    const tn_index *span, *extent; /* the extent is less in an edge tile */
} tn_partner;

/* The loops that an intrinsic is to replace. */
typedef struct tn_subject {
    const tn_stage *stage;
    tn_bindings values; /* of the stage's axes, over the counters */
    tn_vars counters;   /* of the loops to be replaced */
    const tn_partner *partners;
    TN_LIST(tn_load) loads;
    tn_element output;           /* where an extern function would keep its results */
    const char *outer_reduction; /* a reduction loop outside them, if there is one */
} tn_subject;

/* A read or scalar of the pattern, and what the subject has in its place. */
typedef struct tn_operand_pair {
    const tn_node *wanted, *found;
} tn_operand_pair;

typedef struct tn_match {
    tn_context *c;
    const tn_pattern *pattern;
    const tn_subject *subject;
    const tn_node *term; /* what the intrinsic computes, or adds to the running total */
    bool accumulates;    /* it starts from the output's old value */
    TN_LIST(tn_operand_pair) operands;
    tn_bindings sizes; /* the values of the intrinsic's size names */
    tn_mismatch mismatch;
} tn_match;

/* Finds the operands, and solves for the size names so that extents and strides agree. */
tn_match tn_match_pattern(tn_context *c, const tn_pattern *pattern, const tn_subject *subject);

/* The part of that which follows once the operands are known. It sets the sizes and the mismatch,
 * and gives a weight for how badly the operands fit: 0 if they do. */
int tn_match_strides(tn_match *match);

tn_load tn_subject_load(const tn_subject *subject, const tn_node *read);

/* Whether an expression of the subject's stage changes with the counter. */
bool tn_subject_varies(tn_context *c, const tn_subject *subject, const tn_node *node,
                       const tn_var *counter);

/* The offset to pass for an operand that lies at `offset`: where the intrinsic's indices are 0. */
const tn_index *tn_match_pointer(const tn_match *match, const tn_node *wanted,
                                 const tn_index *offset);

/* Whether the intrinsic sums products that zeros in its operands leave unchanged. */
bool tn_match_ignores_zeros(const tn_match *match);

#endif
