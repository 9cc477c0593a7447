/* What the parts that measure a case share. */
#ifndef TN_DRIVER_REPORT_MEASURE_H
#define TN_DRIVER_REPORT_MEASURE_H

#include "driver/report/report.h"

/* values.c: indices and tests as numbers. What depends on memory is NaN. */

typedef struct tn_values {
    tn_context *c;
    tn_pool variables, results;
    int64_t epoch;    /* rises when a variable is set, which makes the remembered results stale */
    bool has_assumed; /* some extent was taken to be TN_ASSUMED_RANGE */
} tn_values;

/* `sizes` is by the id of the symbol. A variable that is not set has its least value. */
tn_values tn_values_new(const tn_pipeline *pipeline, const int64_t *sizes);
void tn_set_value(tn_values *v, const tn_var *var, double value);
double tn_index_number(tn_values *v, const tn_index *index);
double tn_node_number(tn_values *v, const tn_node *node);
/* Likewise for a number of iterations, which is assumed if it is not known. */
double tn_extent_number(tn_values *v, const tn_index *extent);

typedef struct tn_meter {
    tn_context *c;
    const tn_target *target;
    tn_bounds *bounds;
    int threads;
    tn_values values;
    tn_stage_cost *stages; /* by id */
    tn_pool owners;        /* the stage of each statement and buffer of the root being measured */
    tn_pool runs;          /* what tn_runs_of and tn_iterations_of give */
} tn_meter;

/* runs.c */

/* Counts how often each statement runs, and the points of the stages whose buffers it allocates. */
void tn_count_runs(tn_meter *m, const tn_statement *code);
double tn_runs_of(tn_meter *m, const tn_statement *s);
/* `loop` is a statement, or a counter for all the loops over it. */
double tn_iterations_of(tn_meter *m, const void *loop);

/* instructions.c */

/* Gives the stages in vectorized code, whose runs are counted, their cycles of computing, their
 * threads, registers and scratch memory. */
void tn_price_code(tn_meter *m, const tn_statement *code);

/* accesses.c */

/* Gives the stage, whose runs are counted, its lanes in use, its scattered accesses and its cycles
 * of moving data. */
void tn_price_memory(tn_meter *m, tn_stage_cost *cost);

#endif
