/* A chain is the dependent operations that lead to one stored value. Those of neighbouring stores
 * can be emitted together, in step or staggered. */
#ifndef TN_CODEGEN_CHAINS_CHAINS_H
#define TN_CODEGEN_CHAINS_CHAINS_H

#include "codegen/emitter.h"
#include "ir/integer.h"

enum { TN_MOST_CHAINS = 16 };

static inline bool tn_is_chained(tn_op op) {
    return (op >= TN_OP_ADD && op <= TN_OP_BITCAST) || op == TN_OP_MUL_ADD;
}

/* Whether two different nodes are computed by the same instructions. */
bool tn_are_alike(const tn_node *a, const tn_node *b);

/* These take values that do not depend on each other's stores. The first emits up to four, and
 * gives their number. The second emits all, or none if they share too little. */
int tn_emit_in_step(tn_emitter *e, const tn_node *const *values, int count);
bool tn_emit_staggered(tn_emitter *e, const tn_node *const *values, int count);

#endif
