/* One run of a compiled kernel beside the interpreter. */
#ifndef TN_TOOLS_COMPARISON_H
#define TN_TOOLS_COMPARISON_H

#include "driver/workload/inputs.h"
#include "tools/checker/emulator.h"

typedef struct tn_agreement {
    int64_t compared, rounded; /* output elements; and those that differ as rounding allows */
    int64_t undecided;         /* those that differ where rounding could explain anything */
} tn_agreement;

/* What the runs of one kernel share. */
typedef struct tn_examination {
    const tn_module *module; /* one of these two has the code */
    const tn_emulator *emulator;
    const char *subject;                   /* what a failure blames */
    double most_points;                    /* for the interpreter to visit in a run */
    bool is_too_slow[TN_INPUT_KIND_COUNT]; /* a run on such inputs has gone past that */
    tn_random random;
    tn_agreement agreement;
} tn_examination;

/* Calls the kernel on zeros, and gives its result. `w` is allocated. */
int tn_examine_sizes(const tn_examination *e, const tn_workload *w);

/* Fills `before`, which is allocated, with the next kind for each `run`, and adds to the
 * agreement. Fails for a wrong element or a change outside the outputs. A kernel with const inputs
 * is run both ways. False if the run would take too long, and is left out. */
bool tn_examine(tn_compilation *compilation, tn_examination *e, tn_workload *before, int run);

#endif
