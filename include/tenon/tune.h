/* Searching for a faster schedule by timing candidates on this machine. */
#ifndef TENON_TUNE_H
#define TENON_TUNE_H

#include <tenon/compile.h>

typedef struct tn_tune_status {
    int timed;              /* candidates so far */
    int wrong;              /* candidates dropped because their results differed */
    double elapsed;         /* all times are in seconds */
    double default_seconds; /* one call, with the kernel's own or automatic schedule */
    double best_seconds;    /* one call, with the best schedule so far */
} tn_tune_status;

/* All zero, or a null pointer, means the defaults. */
typedef struct tn_tuning {
    double seconds; /* the budget; 0 means 10 */
    /* The values at which to time run-time sizes and integer scalars. Each size that stands in an
     * extent needs one. */
    const tn_define *values;
    int value_count;
    /* Called after each candidate, and once at the end. Returning false ends the search. */
    bool (*progress)(void *data, const tn_tune_status *status);
    void *data;
} tn_tuning;

/* The best schedule found, which is the default one unless another is faster, as text that the
 * kernel owns. Null on an error. The kernel's own schedules stay as they are. */
TN_API const char *tn_tune(tn_kernel *kernel, const tn_options *options, const tn_tuning *tuning);

#endif
