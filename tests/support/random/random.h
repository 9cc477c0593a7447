/* Random kernels with random schedules, and the shrinking of those that go wrong. */
#ifndef TESTS_SUPPORT_RANDOM_RANDOM_H
#define TESTS_SUPPORT_RANDOM_RANDOM_H

#include "ir/step.h"
#include "ir/target.h"
#include "tests/support/dice.h"
#include "tests/support/trial.h"

/* What a kernel may have beyond a list of definitions over boxes. */
typedef enum feature {
    FEATURE_AXIS_RANGE,
    FEATURE_SCALAR_RANGE,
    FEATURE_ELEMENT_RANGE,
    FEATURE_RAGGED,
    FEATURE_UPDATE,
    FEATURE_PARTIAL_STORE,
    FEATURE_IN_PLACE,
    FEATURE_SCAN,
    FEATURE_RUNNING_TOTAL,
    FEATURE_SCATTER,
    FEATURE_TIME_STEPS,
    FEATURE_SWEEP,
    FEATURE_NESTED_FOR,
    FEATURE_LOCAL,
    FEATURE_NO_EXTENTS,
    FEATURE_REFLECT,
    FEATURE_TABLE,
    FEATURE_TERM_FUNCTION,
    FEATURE_TENSOR_FUNCTION,
    FEATURE_INDEPENDENT_FOR,
    FEATURE_FIELDS,
    FEATURE_TRIANGLE,
    FEATURE_COUNT,
} feature;

extern const char *const FEATURE_NAMES[FEATURE_COUNT];

typedef enum kernel_kind {
    KERNEL_DEFINITIONS,
    KERNEL_PROGRAM,
    KERNEL_LIKE_C, /* a program that the steps on whole statements are likely to suit */
} kernel_kind;

/* A kernel and its sizes, with about `points` points in its largest stage. Its reads are in bounds
 * and its floats are whole and small, so that no liberty of a schedule changes a bit. Only a
 * program has features, and each sets its bit in `features`. */
trial random_kernel(tn_context *c, dice *d, int points, kernel_kind kind, unsigned *features);

/* Gives the trial a schedule, one step to a line, and puts any intrinsics before its kernel. */
void random_schedule(tn_context *c, dice *d, const tn_target *target, trial *t);

/* Likewise, if `first`, which is compute_with or a rewrite, suits the kernel. Other rewrites may
 * follow. */
void random_rewrites(tn_context *c, dice *d, const tn_target *target, tn_step_kind first, trial *t);

/* Likewise with steps that rewrite whole statements, if any suit the kernel. */
void random_edits(tn_context *c, dice *d, const tn_target *target, trial *t);

/* The trial's schedule with some of its steps in the arms of `when`s; null with no open size. */
const char *random_arms(tn_context *c, dice *d, const trial *t);

/* One more than its new lines, so a schedule of 3 steps counts 4. */
int count_lines(const char *text);

/* Drops the step that the message points at, or else the last one. */
void drop_refused_step(tn_context *c, trial *t, const char *message);

/* A random read may be in bounds only because it is not made at the trial's sizes. With open sizes
 * it is rightly refused, as it would fail whenever it was. False if that is not the message's
 * cause. */
bool fix_sizes_if_refused(tn_context *c, trial *t, const char *message);

/* Runs a trial in a process of its own, where a crash or a hang is just a fault. */
typedef outcome trial_runner(const trial *t);

/* A trial, as small as can be found, that has the same kind of fault. */
trial shrink(tn_context *c, trial t, trial_runner *run, outcome *fault);

#endif
