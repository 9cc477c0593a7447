/* Which candidates to try, and in what order: the likeliest first, as the budget may end. */
#include "driver/tuner/tune.h"

#include "driver/tuner/contest.h"
#include "ir/size_terms.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { SMALL_FACTOR = 16, LARGEST_FACTOR = 1 << 24 };

/* One knob at one position, and its time over the default's. */
typedef struct trial {
    tn_knob knob;
    int position;
    double ratio;
} trial;

static int compare_trials(const void *a, const void *b) {
    double x = ((const trial *)a)->ratio, y = ((const trial *)b)->ratio;
    return (x > y) - (x < y);
}

/* Tries each knob alone, and then adds up those that gained, the best first. `plain_ratio` is the
 * time with no knob turned. */
static void try_knobs(tn_contest *contest, tn_schedules schedules, double plain_ratio) {
    trial trials[2 * TN_KNOB_REACH * TN_KNOB_COUNT];
    int count = 0;
    for (int distance = 1; distance <= TN_KNOB_REACH; distance++)
        for (tn_knob knob = 0; knob < TN_KNOB_COUNT; knob++)
            for (int position = distance; position >= -distance; position -= 2 * distance) {
                tn_candidate single = {.schedules = schedules};
                single.knobs[knob] = position;
                double ratio = tn_contest_enter(contest, &single);
                if (ratio < plain_ratio)
                    trials[count++] = (trial){knob, position, ratio};
            }
    if (!count)
        return;

    qsort(trials, (size_t)count, sizeof *trials, compare_trials);
    tn_candidate combined = {.schedules = schedules};
    combined.knobs[trials[0].knob] = trials[0].position;
    double combined_ratio = trials[0].ratio;
    for (int i = 1; i < count; i++) {
        tn_candidate more = combined;
        more.knobs[trials[i].knob] = trials[i].position;
        double ratio = tn_contest_enter(contest, &more);
        if (ratio < combined_ratio) {
            combined = more;
            combined_ratio = ratio;
        }
    }
}

/* Tries the best schedules with step `at` of one replaced by `count` steps. True if that wins. */
static bool try_steps(tn_contest *contest, int which, int at, const tn_step *steps, int count) {
    tn_context *c = &contest->compilation->context;
    tn_steps old = contest->best_schedules.items[which].steps, edited = {0};
    TN_EACH (step, old)
        for (int i = 0; i < (step_at == at ? count : 1); i++)
            TN_PUSH(c, edited, step_at == at ? steps[i] : step);
    tn_candidate changed = {0};
    TN_EACH (schedule, contest->best_schedules) {
        if (schedule_at == which)
            schedule.steps = edited;
        TN_PUSH(c, changed.schedules, schedule);
    }
    double before = contest->best_ratio;
    tn_contest_enter(contest, &changed);
    return contest->best_ratio < before;
}

static bool try_factors(tn_contest *contest, int which, int at, tn_step split) {
    int64_t n = split.amount;
    if (n > LARGEST_FACTOR)
        return false;
    int64_t step = n < SMALL_FACTOR ? 1 : (n + 3) / 4;
    int64_t factors[] = {2 * n, n / 2, n + step, n - step};
    for (int i = 0; i < TN_COUNT(factors); i++) {
        split.amount = factors[i];
        if (split.amount > 0 && try_steps(contest, which, at, &split, 1))
            return true;
    }
    return false;
}

/* Tries to unroll the inner loop of a small split, by a step at the end of the same arm. */
static bool try_unrolling(tn_contest *contest, int which, tn_step split) {
    tn_steps steps = contest->best_schedules.items[which].steps;
    if (split.amount > SMALL_FACTOR || !split.results[1])
        return false;
    TN_EACH (step, steps)
        if (step.kind == TN_STEP_UNROLL && step.arm == split.arm &&
            !strcmp(step.stage, split.stage) && !strcmp(step.loops.items[0], split.results[1]))
            return false;
    int last = steps.count - 1;
    while (steps.items[last].arm != split.arm)
        last--;
    tn_step last_two[2] = {steps.items[last],
                           {TN_STEP_UNROLL, split.where, .stage = split.stage, .arm = split.arm}};
    TN_PUSH(&contest->compilation->context, last_two[1].loops, split.results[1]);
    return try_steps(contest, which, last, last_two, 2);
}

/* Changes one step at a time, for as long as that helps. */
static void vary_steps(tn_contest *contest) {
    for (bool has_gained = true; has_gained && !tn_contest_is_over(contest);) {
        has_gained = false;
        int which = tn_workload_schedule(&contest->before, contest->best_schedules);
        for (int at = 0;
             which >= 0 && which < contest->best_schedules.count &&
             at < contest->best_schedules.items[which].steps.count && !tn_contest_is_over(contest);
             at++) {
            tn_step step = contest->best_schedules.items[which].steps.items[at];
            if (step.kind == TN_STEP_SPLIT)
                has_gained |=
                    try_factors(contest, which, at, step) || try_unrolling(contest, which, step);
            else if (step.kind == TN_STEP_UNROLL)
                has_gained |= try_steps(contest, which, at, NULL, 0);
        }
    }
}

/* A tensorize with no loop asks for the best schedule around that intrinsic, and for no other. */
static bool asks_for_intrinsic(tn_schedules schedules) {
    TN_EACH (schedule, schedules)
        TN_EACH (step, schedule.steps)
            if (step.kind == TN_STEP_TENSORIZE && !step.loops.count)
                return true;
    return false;
}

/* Steps that were found for fixed sizes may suit no others, and so their `when` says so. */
static tn_schedules for_fixed_sizes(const tn_contest *contest, tn_schedules schedules) {
    tn_context *c = &contest->compilation->context;
    const tn_request *request = &contest->before.request;
    const tn_term *test = NULL;
    TN_EACH (size, request->kernel->sizes) {
        const tn_define *fixed = tn_fixed_size(request, size->name);
        if (fixed)
            test = tn_size_term(c, TN_OP_AND, test, tn_size_test(c, size, TN_OP_EQ, fixed->value));
    }
    tn_schedules tested = {0};
    TN_EACH (schedule, schedules) {
        schedule.when = tn_size_term(c, TN_OP_AND, test, schedule.when);
        TN_PUSH(c, tested, schedule);
    }
    return tested;
}

const char *tn_search(tn_compilation *compilation, const tn_tuning *tuning, tn_settings settings) {
    tn_contest contest;
    tn_contest_begin(&contest, compilation, tuning, settings);
    tn_schedules own = compilation->kernel->schedules;
    double automatic_ratio =
        own.count && !asks_for_intrinsic(own) ? tn_contest_enter(&contest, &(tn_candidate){0}) : 1;
    if (automatic_ratio < 1)
        try_knobs(&contest, (tn_schedules){0}, automatic_ratio);
    try_knobs(&contest, own, 1);
    vary_steps(&contest);
    return tn_schedules_text(&compilation->context, compilation->kernel,
                             for_fixed_sizes(&contest, tn_contest_end(&contest)));
}

typedef struct tuning_call {
    tn_tuning tuning;
    const char *text;
} tuning_call;

static void tune(tn_compilation *compilation, void *data) {
    tuning_call *call = data;
    tn_context *c = &compilation->context;
    const tn_define *values = call->tuning.values;
    tn_settings settings = {0};
    for (int i = 0; i < call->tuning.value_count; i++) {
        if (!values || !values[i].name)
            tn_fail(c, TN_NOWHERE, "tune: value %d has no name", i);
        TN_PUSH(c, settings,
                (tn_setting){values[i].name, tn_format(c, "%" PRId64, values[i].value)});
    }
    call->text = tn_give_to_kernel(compilation, tn_search(compilation, &call->tuning, settings));
}

const char *tn_tune(tn_kernel *kernel, const tn_options *options, const tn_tuning *tuning) {
    tuning_call call = {.tuning = tuning ? *tuning : (tn_tuning){0}};
    tn_compile(&kernel, 1, options, tune, &call);
    return call.text;
}
