/* Repeatable random content for a workload. */
#ifndef TN_DRIVER_WORKLOAD_INPUTS_H
#define TN_DRIVER_WORKLOAD_INPUTS_H

#include "driver/workload/elements.h"
#include "driver/workload/random.h"
#include "driver/workload/workload.h"

/* Fills every parameter that has no setting, outputs included, and puts junk in padding, gaps and
 * margins. Integer scalars, which may be offsets, are 0. In coarse inputs and beside a lone NaN,
 * tensors of indices and offsets hold ones that are valid. `turn` counts the earlier fills with
 * this kind, and moves the lone NaN. */
void tn_workload_fill(tn_workload *w, tn_input_kind kind, int64_t turn, tn_random *random);

#endif
