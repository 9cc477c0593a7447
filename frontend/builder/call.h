/* The parts of expanding a call of a kernel or a function of tensors. */
#ifndef TN_FRONTEND_BUILDER_CALL_H
#define TN_FRONTEND_BUILDER_CALL_H

#include "frontend/builder/builder.h"

/* Where the callee uses one of its tensors, as positions among its statements; -1 for nowhere. */
typedef struct tn_tensor_use {
    int first_read, last_read, first_store;
} tn_tensor_use;

typedef struct tn_call_site {
    tn_substitution substitution; /* from the callee's symbols and tensors to the caller's */
    tn_place where;
    const tn_builder *callee;
    tn_terms results, arguments; /* one for each of its outputs and inputs */
    tn_tensor_use *uses;         /* by the id of the callee's tensor */
    bool *is_symbol_used;        /* by id */
} tn_call_site;

/* call_binding.c */

/* Checks the results and arguments, and gives a replacement to each of the callee's inputs and to
 * the sizes that it needs. */
void tn_bind_call(tn_call_site *call, tn_terms arguments);

/* call_results.c */

void tn_find_uses(tn_call_site *call);
/* Whether the callee's first use of this result is to store all of it, outside any `for`. */
bool tn_starts_whole(const tn_call_site *call, const tn_array *result);
/* Fails if the callee plainly reads this result before storing it, or leaves a part unstored. */
void tn_check_stores_all(tn_call_site *call, const tn_array *result);

#endif
