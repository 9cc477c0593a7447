/* One run of a compiled kernel beside the interpreter. */
#ifndef TN_FRONTEND_COMMAND_COMPARISON_H
#define TN_FRONTEND_COMMAND_COMPARISON_H

#include "frontend/tuner/inputs.h"

typedef struct tn_agreement {
    int64_t compared, rounded; /* output elements; and those that differ as rounding allows */
    int64_t undecided;         /* those that differ where rounding could explain anything */
} tn_agreement;

/* Fills `before`, which is allocated, and adds to `agreement`. Fails, blaming `subject`, for a
 * wrong element or a change outside the outputs. A kernel with const inputs is run both ways. */
void tn_compare(tn_compilation *compilation, const tn_module *module, tn_workload *before,
                tn_flavour flavour, const char *subject, tn_agreement *agreement);

#endif
