/* A test on a kernel's scalars and sizes, copied from its nodes into a list of operations. It
 * outlives them, and is evaluated with no allocation and no recursion. */
#ifndef TN_DRIVER_PREDICATE_H
#define TN_DRIVER_PREDICATE_H

#include "ir/interpreter/arithmetic.h"
#include "ir/node.h"

/* Each operation comes after its operands, and the last gives the result. */
typedef TN_LIST(struct tn_predicate_operation) tn_predicate;

/* `arguments` has the variable of each argument of the kernel, or null. */
tn_predicate tn_predicate_make(tn_context *c, const tn_node *test, tn_vars arguments);
tn_predicate tn_predicate_copy(tn_context *c, tn_predicate predicate);

typedef enum tn_verdict {
    TN_VERDICT_HOLDS,
    TN_VERDICT_FAILS,
    TN_VERDICT_OVERFLOWS, /* it fails, and so does a FITS in it */
} tn_verdict;

/* Takes the arguments as tn_module_call does. */
tn_verdict tn_predicate_test(tn_predicate predicate, void *const *arguments);

#endif
