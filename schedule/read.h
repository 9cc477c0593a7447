/* Reads of one stage by another. Each has a predicate: it is safe wherever that holds, and is not
 * made elsewhere. pad(X[i - 1], 0) is select(p, X[i - 1] if p, 0), with p = 0 <= i - 1 < N. */
#ifndef TN_SCHEDULE_READ_H
#define TN_SCHEDULE_READ_H

#include "schedule/stage.h"

/* The indices are the stored ones. A null predicate always holds. */
const tn_node *tn_read_new(tn_context *c, const tn_stage *producer, tn_indices indices,
                           const tn_node *predicate);

static inline bool tn_reads(const tn_node *node, const tn_stage *producer) {
    return node->op == TN_OP_READ && node->version == producer->version;
}

static inline const tn_node *tn_read_predicate(const tn_node *read) {
    return read->operands[0];
}

/* Whether the node is a read where its predicate holds, and a constant elsewhere. */
static inline bool tn_is_filled_read(const tn_node *node) {
    return node->op == TN_OP_SELECT && node->operands[1]->op == TN_OP_READ &&
           node->operands[0] == tn_read_predicate(node->operands[1]) &&
           node->operands[2]->op == TN_OP_CONSTANT;
}

tn_indices tn_read_indices(tn_context *c, const tn_node *read);

/* The test that each index lies within its extent. */
const tn_node *tn_within(tn_context *c, tn_indices indices, tn_indices extents);

/* Whether the read is in bounds for any sizes, even those that leave its stage nothing to do. */
bool tn_read_is_safe(tn_context *c, const tn_node *read, const tn_stage *producer);

/* Whether the read's predicate may fail for some terms of its stage, as that of a pad does. One
 * that a range has brought with it does not count. */
bool tn_read_is_padded(tn_context *c, const tn_node *read, const tn_stage *reader);

/* The distinct reads in an expression, which may be null. Those in indices come first. */
tn_nodes tn_reads_in(tn_context *c, const tn_node *node);

/* Whether any of those is of the producer. */
bool tn_node_reads(tn_context *c, const tn_node *node, const tn_stage *producer);

/* Whether the node reads the very element that the stage is about to store. */
bool tn_is_old_value(tn_context *c, const tn_stage *stage, const tn_node *node);

/* For S[...] = S[...] + e, with `old` that read and no other of S in e, gives e and sets `op` to
 * the sum, product, minimum or maximum. Else gives null. */
const tn_node *tn_accumulated_term(tn_context *c, const tn_stage *stage, const tn_node *old,
                                   tn_op *op);

/* The expression with `predicate` added to that of each read. */
const tn_node *tn_predicate_reads(tn_context *c, const tn_node *node, const tn_node *predicate);

/* The expression with `replacement` wherever it had `old`. */
const tn_node *tn_replace_node(tn_context *c, const tn_node *node, const tn_node *old,
                               const tn_node *replacement);

#endif
