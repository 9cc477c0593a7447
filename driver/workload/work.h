/* The cost of a kernel's statements as written. */
#ifndef TN_DRIVER_WORKLOAD_WORK_H
#define TN_DRIVER_WORKLOAD_WORK_H

#include "driver/workload/workload.h"

typedef struct tn_work {
    double points;        /* how often a statement's value is evaluated */
    double steps;         /* those, and how often a range turns out to be empty */
    double operations;    /* arithmetic on values, leaving out indices and casts */
    double bytes;         /* of the parameters; of an output stored in part, at most its stores */
    tn_type type;         /* in which most of the operations are done */
    bool depends_on_data; /* some range reads a tensor */
} tn_work;

/* The workload has been measured. Ranges that vary are sampled, so long ones give an estimate.
 * Those that read a temporary, or a parameter that is not yet allocated, get a length of 8. */
tn_work tn_workload_work(const tn_workload *w);

#endif
