/* From the roots of all cases to the one list of tasks that the kernel's functions run. */
#ifndef TN_LOWER_TASKS_H
#define TN_LOWER_TASKS_H

#include "lower/entry/entry.h"
#include "lower/lower.h"

/* Needs vectorized roots. Leaves each with its inner buffers placed, and as a function of its own
 * unless it is the only one. The tasks are in the order in which they run. */
tn_root_tasks tn_make_tasks(const tn_pipeline *general, tn_entry_options options,
                            tn_lowered_cases cases);

#endif
