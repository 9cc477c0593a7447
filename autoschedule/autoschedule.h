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

typedef struct tn_size_guesses {
    const int64_t *typical; /* by the id of each run-time size */
    bool is_large;          /* some output is sure to be too large for the cache */
} tn_size_guesses;

/* A narrower class may lie within a wider one, and so is tested first. Terms that are written out
 * leave no product, however tiny. Any class but the first might store a huge temporary whole. */
typedef enum tn_breadth {
    TN_HUGE,
    TN_EXACT_TERMS,
    TN_ALL_TINY,
    TN_ONE_EXACT,
    TN_ONE_BOUNDED,
    TN_WIDE,
    TN_NEARLY_ALL
} tn_breadth;

/* Sizes for which some stages need other code than typical ones do. */
typedef struct tn_size_class {
    const tn_term *test;
    int block;        /* classes that concern the same stages have the same one, from 1 on */
    bool is_prepared; /* it tests only sizes of const inputs */
    tn_breadth breadth;
} tn_size_class;

enum { TN_MOST_CLASSES = 12 };

typedef struct tn_size_classes {
    TN_LIST(tn_size_class) all; /* the likeliest first */
    int *blocks;                /* by step; 0 for one that suits every size */
} tn_size_classes;

typedef struct tn_scheduler_options {
    int threads;      /* as in tn_options */
    const int *knobs; /* by tn_knob: 0 is the model's choice; up to TN_KNOB_REACH either way */
    tn_size_guesses sizes;
    tn_size_classes *classes; /* if given, gets those that the steps would serve poorly */
    tn_terms taken;           /* the tests of earlier schedules, whose sizes need no class */
} tn_scheduler_options;

/* The steps, followed by steps for each stage that they do not mention. Fails if they tensorize
 * onto an intrinsic that does not fit, naming steps that would mend that. */
tn_steps tn_complete_schedule(const tn_pipeline *pipeline, tn_steps steps,
                              tn_scheduler_options options);

/* The plan that the steps give, once their providers have taken the stages that they can. */
tn_plan *tn_follow_steps(const tn_pipeline *pipeline, tn_steps steps);

#endif
