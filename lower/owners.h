/* Which stage each statement works for, once stages have been put in each other's loops. */
#ifndef TN_LOWER_OWNERS_H
#define TN_LOWER_OWNERS_H

#include "lower/bounds/bounds.h"

/* The owner of each statement in `code`, and of each buffer that it stores to. `code` is that of
 * `root`, after any pass. A statement that holds several stages belongs to the last of them. */
tn_pool tn_find_owners(tn_context *c, tn_bounded_stage *root, const tn_statement *code);

/* Null for what is not in the code. */
static inline tn_bounded_stage *tn_owner_of(tn_context *c, tn_pool *owners, const void *part) {
    return (tn_bounded_stage *)*tn_map_slot(c, owners, part, NULL);
}

/* The dimension of a sliding stage that starts at `var`, or -1. */
int tn_sliding_dimension(const tn_bounded_stage *b, const tn_var *var);

#endif
