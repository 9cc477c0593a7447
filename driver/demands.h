/* What a kernel demands of its sizes and scalars: in words, and in a form that outlives the kernel
 * and can be tested with no allocation. The kernel makes its own checks; this explains them. */
#ifndef TN_DRIVER_DEMANDS_H
#define TN_DRIVER_DEMANDS_H

#include "driver/signature.h"

typedef struct tn_demand tn_demand;

typedef struct tn_demands {
    TN_LIST(const tn_demand *) all; /* in the order in which the kernel checks them */
    /* Such as "K <= N, for the read of B". It leaves out the limits that all kernels have, and a
     * demand that is plainly weaker than another. */
    tn_names stated;
} tn_demands;

/* Imports the kernel anew, as a module from the cache is never lowered. */
tn_demands tn_demands_find(tn_context *c, const tn_request *request);

/* A copy that lies wholly in `c`. */
tn_demands tn_demands_copy(tn_context *c, const tn_demands *demands);

/* All zero if nothing is broken. */
typedef struct tn_breach {
    const tn_demand *demand;
    const char *text;
} tn_breach;

/* The first demand that these arguments of the kernel break. It reads only scalars and sizes. */
tn_breach tn_demands_test(const tn_demands *demands, void *const *arguments);

/* Writes why a call gave `result`: "requires K <= N, for the read of B; here K = 5, N = 3", or
 * tn_result_text if it broke no demand. */
void tn_explain_result(const tn_demands *demands, const tn_call_signature *signature,
                       void *const *arguments, int result, char *text, size_t capacity);

#endif
