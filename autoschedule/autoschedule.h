/* Everything that chooses steps: the automatic scheduler, partition, and hints for tensorize. */
#ifndef TN_AUTOSCHEDULE_H
#define TN_AUTOSCHEDULE_H

#include "schedule/plan.h"

/* The choices of the automatic scheduler that a tuner may vary. */
typedef enum tn_knob {
    TN_KNOB_TILE,    /* the shape of the register tile */
    TN_KNOB_DEPTH,   /* how much of a reduction one pass covers */
    TN_KNOB_BLOCK,   /* the size of a cache block */
    TN_KNOB_PACKING, /* whether operands are copied first */
    TN_KNOB_STREAM,  /* whether stores pass the cache */
    TN_KNOB_THREADS, /* how much work it takes to use threads */
    TN_KNOB_COUNT,
} tn_knob;

enum { TN_KNOB_REACH = 2 };

typedef struct tn_scheduler_options {
    int threads;      /* as in tn_options */
    const int *knobs; /* by tn_knob: 0 is the model's choice; up to TN_KNOB_REACH either way */
    bool is_large;    /* schedule for the sizes that tn_large_case tests for */
} tn_scheduler_options;

/* The steps, followed by steps for each stage that they do not mention. Fails if they tensorize
 * onto an intrinsic that does not fit, naming steps that would mend that. */
tn_steps tn_complete_schedule(const tn_pipeline *pipeline, tn_steps steps,
                              tn_scheduler_options options);

/* The test for run-time sizes that deserve a schedule of their own, or null. */
const tn_term *tn_large_case(const tn_pipeline *pipeline, tn_scheduler_options options);

/* The plan that the steps give, once their providers have taken the stages that they can. */
tn_plan *tn_follow_steps(const tn_pipeline *pipeline, tn_steps steps);

#endif
