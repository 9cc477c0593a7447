#include "tools/checker/draws.h"

#include "driver/unit.h"
#include "driver/workload/work.h"
#include "ir/size_terms.h"
#include "tools/checker/comparison.h"
#include "tools/checker/guess.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    STRIDE_GAP = 3,        /* unused elements between rows, where strides are given at run time */
    LATE_ATTEMPTS = 12,    /* after this many, a draw changes between such gaps and none */
    MOST_MARGIN = 1 << 16, /* bytes */
    RUN_OVERHEAD = 250,    /* points */
};

/* A run is given up when ranges that come from the data make it this many times as costly. */
enum { MOST_SURPRISE = 64 };

/* Costs are in points: evaluations of a definition's body by the interpreter. */
static const double most_points_of_a_draw = 3e7;

/* Draws of one kind. An attempt is a guess, which counts as a draw if the kernel accepts it and it
 * is cheap enough. */
typedef struct series {
    tn_guess_kind kind;
    int draws, attempts;
    double most_points; /* of one run; it doubles every 200 attempts */
    int least_runs;     /* each with the next kind of input */
    double budget;      /* for a draw, up to which it gets more runs than that */
} series;

/* Small draws come first: their failures are the easiest to read, and stray writes stay near. */
static const series small_draws = {TN_GUESS_SMALL, 3, 24, 1e4, TN_INPUT_KIND_COUNT, 5e4},
                    first_draw = {TN_GUESS_ORDINARY, 1, 3000, 3e5, TN_INPUT_KIND_COUNT, 2e5},
                    further_draws = {TN_GUESS_ORDINARY, 2, 3000, 1e6, 3, 0},
                    scalar_draws = {TN_GUESS_SCALARS, 24, 72, 1e5, 3, 0},
                    arm_draw = {TN_GUESS_ORDINARY, 1, 400, 1e5, 2, 0},
                    long_draw = {TN_GUESS_LONG, 1, 36, 1e6, 2, 5e5};

typedef struct check {
    tn_check_task task;
    tn_examination examination;
    tn_schedules schedules;
    tn_guesser guesser;
    tn_demands demands;
    char refusal[512]; /* why the kernel refused a draw, the last time that it did */

    /* How far it has come: */
    series series;
    int arm; /* that the sizes must choose, counted from 1; or 0 */
    int schedule, long_size, attempt, draws;
} check;

static double cost_of(const tn_workload *w) {
    double bytes = 0; /* all are filled and compared, however few the kernel touches */
    TN_EACH (parameter, w->request.kernel->parameters)
        if (parameter.array)
            bytes += (double)w->measured->shapes[parameter.array->id].count *
                     tn_type_size(parameter.array->type);
    return tn_workload_work(w).steps + bytes / 4;
}

/* Whether the wanted arm is the first of its chain whose test holds. */
static bool chooses_arm(const check *k, const tn_workload *w) {
    if (!k->arm)
        return true;
    const tn_schedule *schedule = &k->schedules.items[k->schedule];
    tn_schedules chain = {0};
    for (int i = 0; i < k->arm; i++)
        if (schedule->arms.items[i].block == schedule->arms.items[k->arm - 1].block)
            TN_PUSH(w->c, chain, (tn_schedule){.when = schedule->arms.items[i].when});
    return tn_workload_schedule(w, chain) == chain.count - 1;
}

static bool is_worth_trying(const check *k, tn_workload *w) {
    if (tn_workload_schedule(w, k->schedules) != k->schedule || !chooses_arm(k, w))
        return false;
    if (!k->guesser.size_count && k->series.kind == TN_GUESS_ORDINARY)
        return true;
    bool takes_empty =
        k->attempt > first_draw.attempts / 2; /* sizes at which nothing is computed */
    return cost_of(w) <= k->series.most_points * exp2(k->attempt / 200.0) &&
           (tn_workload_work(w).points > 0 || takes_empty);
}

/* Code that takes one stride for another should land in a margin, and not in this
 * program's data. */
static size_t margin_for_mistaken_strides(const tn_workload *w) {
    double stride = 0, extent = 0;
    TN_EACH (parameter, w->request.kernel->parameters) {
        if (!parameter.array || !parameter.array->strides.count)
            continue;
        tn_array_shape shape = w->measured->shapes[parameter.array->id];
        for (int d = 0; d < shape.rank; d++) {
            stride = fmax(stride, fabs((double)shape.strides[d]));
            extent = fmax(extent, (double)shape.extents[d]);
        }
    }
    return (size_t)fmin(stride * extent * sizeof(double), MOST_MARGIN);
}

static int count_runs(const series *s, const tn_workload *w, double cost) {
    cost += (double)w->extra_margin / 16 + RUN_OVERHEAD;
    double wanted = fmax(s->least_runs, s->budget / cost);
    return (int)fmax(fmin(wanted, most_points_of_a_draw / cost), 1);
}

static void note_refusal(check *k, const tn_workload *w, int result) {
    snprintf(k->refusal, sizeof k->refusal, "%s", tn_workload_explain(w, &k->demands, result));
}

static void attempt(tn_compilation *compilation, void *data) {
    check *k = data;
    tn_context *c = &compilation->context;
    tn_workload w = tn_workload_begin(
        c, &k->task.request, tn_guess(c, &k->guesser, k->series.kind, k->long_size, k->attempt));
    /* Late attempts have the other kind of strides, which the schedule may be waiting for. */
    tn_workload_choose_strides(&w, (k->draws + k->attempt / LATE_ATTEMPTS) % 2 ? 0 : STRIDE_GAP);
    if (!tn_workload_measure(&w)) {
        note_refusal(k, &w, TN_ERROR_SIZE);
        return;
    }
    if (!is_worth_trying(k, &w))
        return;
    w.extra_margin = margin_for_mistaken_strides(&w);
    double cost = cost_of(&w);
    k->examination.most_points =
        tn_workload_work(&w).depends_on_data ? MOST_SURPRISE * cost + 2e6 : INFINITY;
    tn_workload_allocate(&w);
    int result = tn_examine_sizes(&k->examination, &w);
    if (result) {
        note_refusal(k, &w, result);
        return;
    }
    bool has_run = false;
    for (int run = 0, count = count_runs(&k->series, &w, cost); run < count; run++)
        has_run |= tn_examine(compilation, &k->examination, &w, run);
    if (!has_run)
        return;
    k->draws++;
    const char *settings = tn_settings_text(&w);
    if (*settings && k->series.kind != TN_GUESS_SCALARS)
        printf("%s: agrees with %s\n", k->task.name, settings);
}

static void run_series(tn_compilation *compilation, check *k, series s) {
    k->series = s;
    int end = k->draws + s.draws, attempts = k->guesser.open.count ? s.attempts : s.draws;
    for (k->attempt = 0; k->attempt < attempts && k->draws < end; k->attempt++)
        if (!tn_compile_within(compilation, attempt, k))
            tn_rethrow(&compilation->context);
}

/* False if it finds no arguments that the kernel accepts and that choose this schedule. */
static bool check_schedule(tn_compilation *compilation, check *k) {
    const tn_guesser *g = &k->guesser;
    k->draws = 0;
    if (g->size_count)
        run_series(compilation, k, small_draws);
    run_series(compilation, k, first_draw);
    if (!k->draws)
        return false;
    if (g->open.count)
        run_series(compilation, k, further_draws);
    if (g->scalars.count)
        run_series(compilation, k, scalar_draws);

    /* An intrinsic's limits are unknown, whereas a kernel's sizes can share what one gets. */
    series stretched = long_draw;
    if (k->task.is_intrinsic)
        stretched.most_points *= 5;
    else
        stretched.most_points /= fmax(g->size_count, 1);
    for (k->long_size = 0; k->long_size < g->size_count; k->long_size++)
        run_series(compilation, k, stretched);
    return true;
}

static void check_arms(tn_compilation *compilation, check *k, tn_text *missed) {
    const tn_schedule *schedule = &k->schedules.items[k->schedule];
    TN_EACH (arm, schedule->arms) {
        int before = k->draws;
        k->arm = arm_at + 1;
        run_series(compilation, k, arm_draw);
        if (k->draws == before && arm.when && !tn_term_is_automatic(arm.when))
            tn_append(&compilation->context, missed,
                      "%s: the `when` on line %d is not checked, as no sizes tried chose it\n",
                      k->task.name, arm.when->where.line);
    }
    k->arm = 0;
}

static void print_agreement(const check *k) {
    const tn_agreement *a = &k->examination.agreement;
    printf("%s: ok, %" PRId64 " elements compared", k->task.name, a->compared);
    if (a->rounded)
        printf(", %" PRId64 " differ as rounding allows", a->rounded);
    if (a->undecided)
        printf(", %" PRId64 " are too sensitive to rounding to judge", a->undecided);
    putchar('\n');
}

static void load(tn_compilation *compilation, check *k, const tn_lowered *lowered) {
    tn_context *c = &compilation->context;
    if (tn_target_runs_here(k->task.request.target)) {
        tn_module **module = tn_hold_module(compilation);
        k->examination.module = *module = tn_module_make(compilation, &k->task.request, lowered);
        k->demands = (*module)->demands;
    } else {
        k->examination.emulator =
            tn_emulator_start(compilation, k->task.request.target, lowered->functions);
        k->demands = tn_demands_find(c, &k->task.request);
    }
}

void tn_check_draws(tn_compilation *compilation, const tn_check_task *task) {
    tn_context *c = &compilation->context;
    check *k = &(check){*task, .examination.subject = task->subject};
    tn_workload w = tn_workload_begin(c, &k->task.request, task->given);
    tn_lowered lowered = tn_translate(&k->task.request);
    load(compilation, k, &lowered);
    TN_EACH (demand, k->demands.stated)
        printf("%s: requires %s\n", k->task.name, demand);
    k->schedules = lowered.schedules;
    k->guesser = tn_guesser_make(&w, task->given, k->schedules);
    k->examination.random.seed = XXH3_64bits(k->task.name, strlen(k->task.name));
    k->guesser.random.seed = ~k->examination.random.seed;

    tn_text missed = {0};
    bool has_run = false;
    int count = 0, position = 0;
    TN_EACH (schedule, k->schedules)
        count += !tn_term_is_automatic(schedule.when);
    TN_EACH (schedule, k->schedules) {
        k->schedule = schedule_at;
        position += !tn_term_is_automatic(schedule.when);
        if (check_schedule(compilation, k)) {
            has_run = true;
            check_arms(compilation, k, &missed);
        } else if (!tn_term_is_automatic(schedule.when)) {
            tn_append(c, &missed,
                      "%s: schedule %d of %d is not checked, as no sizes tried chose it\n",
                      k->task.name, position, count);
        }
    }
    if (!has_run)
        tn_fail(c, k->task.request.kernel->where,
                "%s: %s\n  hint: give values as NAME=VALUE, and clamp an index or bound that comes "
                "from a tensor",
                k->guesser.open.count ? "found no sizes that the kernel accepts"
                                      : "the kernel refused its arguments",
                *k->refusal ? k->refusal : tn_result_text(TN_ERROR_SIZE));
    if (missed.count)
        fputs(missed.items, stdout);
    print_agreement(k);
}
