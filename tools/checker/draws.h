/* Checks one kernel on many draws. A draw is one choice of the sizes and scalars that the user has
 * left open, and is run on several kinds of input. Each schedule, and each arm of one, gets draws
 * that choose it. */
#ifndef TN_TOOLS_DRAWS_H
#define TN_TOOLS_DRAWS_H

#include "driver/workload/workload.h"

typedef struct tn_check_task {
    const char *name;    /* starts each line of output, and seeds the random numbers */
    const char *subject; /* what a failure blames */
    tn_request request;
    tn_settings given;
    bool is_intrinsic;
} tn_check_task;

/* Compiles the request, and prints what agreed with the interpreter and what was left unchecked.
 * Fails for a difference, or if the kernel accepts no draw. */
void tn_check_draws(tn_compilation *compilation, const tn_check_task *task);

#endif
