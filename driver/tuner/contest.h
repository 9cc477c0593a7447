/* Candidate schedules, each checked against the default one and raced against the best so far. */
#ifndef TN_DRIVER_TUNER_CONTEST_H
#define TN_DRIVER_TUNER_CONTEST_H

#include "driver/workload/timing.h"

#include <tenon/tune.h>

typedef struct tn_candidate {
    tn_schedules schedules;
    int knobs[TN_KNOB_COUNT];
} tn_candidate;

typedef struct tn_contest {
    tn_compilation *compilation;
    tn_tuning tuning;
    tn_tune_status status;
    double start;
    bool is_stopped;
    tn_workload before, expected, actual;
    tn_pool seen;                              /* the text of each schedule that has been tried */
    tn_module **default_module, **best_module; /* the second is null while the default is best */
    tn_schedules default_schedules, best_schedules; /* with the automatic steps written out */
    double best_ratio; /* the time of the best over that of the default */
} tn_contest;

void tn_contest_begin(tn_contest *contest, tn_compilation *compilation, const tn_tuning *tuning,
                      tn_settings settings);

/* Whether the budget is spent, or the caller has asked to stop. */
bool tn_contest_is_over(const tn_contest *contest);

/* The candidate's time over the default's; it becomes the best if it is. Infinite if it is refused,
 * wrong or a repeat, or if the contest is over. Its schedules last as long as the compilation. */
double tn_contest_enter(tn_contest *contest, const tn_candidate *candidate);

/* The best schedules, if they beat the default ones once more, or else those. */
tn_schedules tn_contest_end(tn_contest *contest);

#endif
