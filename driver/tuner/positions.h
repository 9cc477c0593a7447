/* Which integer tensors hold positions in other tensors, so that random content can be valid. */
#ifndef TN_DRIVER_TUNER_POSITIONS_H
#define TN_DRIVER_TUNER_POSITIONS_H

#include "driver/tuner/workload.h"

typedef struct tn_positions {
    int64_t greatest; /* valid value; 0 if the tensor holds no positions */
    bool are_offsets; /* it gives both ends of a range, as for the rows of a sparse matrix */
} tn_positions;

/* By array id. The workload has been measured. */
const tn_positions *tn_find_positions(const tn_workload *w);

#endif
