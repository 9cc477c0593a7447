#include "driver/tuner/contest.h"

#include "driver/workload/inputs.h"

#include <math.h>
#include <string.h>

enum { DEFAULT_SECONDS = 10 };

/* The rounds of a race: for a first look, to confirm a gain, and for the winner against the
 * default. */
enum { FIRST_ROUNDS = 3, CONFIRMING_ROUNDS = 9, FINAL_ROUNDS = 27 };

/* Ratios of two times. A gain smaller than the first is noise, and a loss larger than the second
 * needs no second look. */
static const double least_gain = 0.98, sure_loss = 1.5;
/* A race stops early once it has taken this share of the budget. */
static const double longest_race = 0.05;

static bool holds_for_workload(const void *workload, const tn_term *when) {
    return tn_workload_passes(workload, when);
}

/* Only what the workload's sizes will run is compiled. */
static tn_request request_for(const tn_contest *contest, tn_compilation *compilation,
                              const tn_candidate *candidate) {
    tn_request request = tn_request_for(compilation, tn_jit_target(compilation));
    request.probe = (tn_probe){holds_for_workload, &contest->before};
    request.schedules = candidate->schedules;
    memcpy(request.knobs, candidate->knobs, sizeof request.knobs);
    return request;
}

/* Records the schedules as tried. False if they already were: many knobs change no step. */
static bool note_tried(tn_contest *contest, tn_context *c, tn_schedules schedules) {
    const char *text = tn_schedules_text(c, contest->compilation->kernel, schedules);
    bool is_first;
    size_t bytes = strlen(text) + 1;
    tn_intern(&contest->compilation->context, &contest->seen, text, bytes, bytes, &is_first);
    return is_first;
}

/* An element may differ from the expected x by absolute + relative * |x|. */
typedef struct tolerance {
    double absolute, relative;
} tolerance;

/* Schedules may round differently. With coarse inputs that moves a float by a small part of its own
 * or a typical magnitude, and an integer made from a float by one. */
static tolerance tolerance_of(const tn_kernel *kernel, const tn_operand *expected) {
    tn_type type = expected->type;
    bool has_floats = false, has_singles = false;
    TN_EACH (array, kernel->arrays) {
        has_floats |= tn_type_is_float(array->type);
        has_singles |= tn_type_is_float(array->type) && array->type != TN_F64;
    }
    if (!tn_type_is_float(type))
        return (tolerance){.absolute = has_floats};
    double relative = tn_type_is_storage(type)        ? 0x1p-6
                      : type == TN_F32 || has_singles ? 0x1p-12
                                                      : 0x1p-32;
    double total = 0;
    for (int64_t n = 0; n < expected->shape.count; n++) {
        double value = tn_element_get(type, tn_operand_element(expected, n));
        total += isfinite(value) ? fabs(value) : 0;
    }
    return (tolerance){relative * total / (double)expected->shape.count, relative};
}

static bool is_close(const tn_kernel *kernel, const tn_operand *expected,
                     const tn_operand *actual) {
    if (!memcmp(expected->storage, actual->storage, expected->bytes))
        return true;
    tolerance allowed = tolerance_of(kernel, expected);
    if (allowed.absolute == 0 && allowed.relative == 0)
        return false;
    for (int64_t n = 0; n < expected->shape.count; n++) {
        tn_type type = expected->type;
        tn_word wanted = tn_word_load(type, tn_operand_element(expected, n));
        double size = fabs(tn_word_to_real(type, wanted));
        if (tn_distance(type, wanted, tn_word_load(type, tn_operand_element(actual, n))) >
            (isfinite(size) ? allowed.absolute + allowed.relative * size : 0))
            return false;
    }
    return true;
}

static bool is_right(tn_contest *contest, tn_runner *runner) {
    tn_workload_restore(&contest->actual, &contest->before);
    tn_runner_call(runner);
    for (int p = 0; p < contest->actual.signature.parameter_count; p++)
        if (!is_close(contest->compilation->kernel, &contest->expected.operands[p],
                      &contest->actual.operands[p]))
            return false;
    return !runner->result;
}

/* The holder is the module to beat. */
typedef struct race {
    tn_stopwatch challenger, holder;
    double challenger_seconds, holder_seconds; /* the best so far */
} race;

static tn_stopwatch stopwatch_of(tn_contest *contest, tn_compilation *owner,
                                 const tn_module *module) {
    return tn_runner_stopwatch(tn_runner_make(owner, module, &contest->actual));
}

/* Gives the challenger's time over the holder's. The two take turns, so that a slow spell of the
 * machine hits both. A holder whose one call outlasts a whole race is not run again, if its
 * `earlier` time leaves no doubt of the winner. */
static double run_rounds(const tn_contest *contest, race *r, double earlier, int rounds) {
    double seconds = longest_race * contest->tuning.seconds, end = tn_now() + seconds;
    for (int round = 0; round < rounds && (!round || tn_now() < end); round++) {
        r->challenger_seconds = fmin(r->challenger_seconds, tn_time_batch(&r->challenger));
        double ratio = r->challenger_seconds / earlier;
        if (earlier > seconds && fmax(ratio, 1 / ratio) > sure_loss)
            return ratio;
        r->holder_seconds = fmin(r->holder_seconds, tn_time_batch(&r->holder));
        if (round && r->challenger_seconds > sure_loss * r->holder_seconds)
            break;
    }
    return r->challenger_seconds / r->holder_seconds;
}

typedef struct entry {
    tn_contest *contest;
    const tn_candidate *candidate;
    tn_module **module;
    double ratio; /* to the best so far */
} entry;

/* Compiles, checks and races a candidate. Leaves the ratio infinite if it is a repeat or wrong. */
static void judge(tn_compilation *compilation, void *data) {
    entry *e = data;
    tn_contest *contest = e->contest;
    tn_context *c = &compilation->context;
    tn_request request = request_for(contest, compilation, e->candidate);
    tn_lowered lowered = tn_translate(&request);
    if (!note_tried(contest, c, lowered.schedules))
        return;
    *e->module = tn_module_make(compilation, &request, &lowered);
    tn_runner *challenger = tn_runner_make(compilation, *e->module, &contest->actual);
    if (!is_right(contest, challenger)) {
        contest->status.wrong++;
        tn_workload_restore(&contest->actual, &contest->before);
        return;
    }
    const tn_module *holder =
        *contest->best_module ? *contest->best_module : *contest->default_module;
    race r = {tn_runner_stopwatch(challenger), stopwatch_of(contest, compilation, holder), INFINITY,
              INFINITY};
    double earlier = contest->status.default_seconds * contest->best_ratio;
    e->ratio = run_rounds(contest, &r, earlier, FIRST_ROUNDS);
    if (e->ratio < 1)
        e->ratio = run_rounds(contest, &r, earlier, CONFIRMING_ROUNDS);
    contest->status.timed++;
}

static void report(tn_contest *contest) {
    tn_tune_status *status = &contest->status;
    status->elapsed = tn_now() - contest->start;
    status->best_seconds = status->default_seconds * contest->best_ratio;
    if (contest->tuning.progress && !contest->tuning.progress(contest->tuning.data, status))
        contest->is_stopped = true;
}

bool tn_contest_is_over(const tn_contest *contest) {
    return contest->is_stopped || tn_now() - contest->start >= contest->tuning.seconds;
}

double tn_contest_enter(tn_contest *contest, const tn_candidate *candidate) {
    if (tn_contest_is_over(contest))
        return INFINITY;
    tn_compilation *compilation = contest->compilation;
    entry e = {contest, candidate, tn_hold_module(compilation), INFINITY};
    if (!tn_compile_within(compilation, judge, &e))
        e.ratio = INFINITY;
    double ratio = e.ratio * contest->best_ratio;
    if (e.ratio < least_gain) {
        tn_module *loser = *contest->best_module;
        *contest->best_module = *e.module;
        *e.module = loser;
        contest->best_ratio = ratio;
        tn_request request = request_for(contest, compilation, candidate);
        contest->best_schedules = tn_translate(&request).schedules;
    }
    tn_module_free(*e.module);
    *e.module = NULL;
    report(contest);
    return ratio;
}

void tn_contest_begin(tn_contest *contest, tn_compilation *compilation, const tn_tuning *tuning,
                      tn_settings settings) {
    tn_context *c = &compilation->context;
    *contest = (tn_contest){compilation, *tuning, .start = tn_now(), .best_ratio = 1};
    if (!(tuning->seconds >= 0))
        tn_fail(c, TN_NOWHERE, "tune: the budget must not be negative");
    if (tuning->seconds == 0)
        contest->tuning.seconds = DEFAULT_SECONDS;

    tn_candidate as_written = {.schedules = compilation->kernel->schedules};
    tn_request request = request_for(contest, compilation, &as_written);
    contest->before = tn_workload_begin(c, &request, settings);
    tn_workload_require_extents(&contest->before);
    tn_workload_prepare_timing(&contest->before);
    tn_lowered lowered = tn_translate(&request);
    contest->default_schedules = contest->best_schedules = lowered.schedules;
    note_tried(contest, c, lowered.schedules);
    contest->best_module = tn_hold_module(compilation);
    contest->default_module = tn_hold_module(compilation);
    *contest->default_module = tn_module_make(compilation, &request, &lowered);

    contest->actual = tn_workload_copy(&contest->before);
    contest->expected = tn_workload_copy(&contest->before);
    double start = tn_now();
    tn_workload_call(&contest->expected, *contest->default_module);
    contest->status.default_seconds = tn_now() - start;
    if (contest->status.default_seconds < longest_race * contest->tuning.seconds)
        contest->status.default_seconds =
            tn_time_best(stopwatch_of(contest, compilation, *contest->default_module),
                         fmin(0.05, contest->tuning.seconds / 20));
    report(contest);
}

tn_schedules tn_contest_end(tn_contest *contest) {
    if (*contest->best_module) {
        race r = {stopwatch_of(contest, contest->compilation, *contest->best_module),
                  stopwatch_of(contest, contest->compilation, *contest->default_module), INFINITY,
                  INFINITY};
        contest->best_ratio =
            run_rounds(contest, &r, contest->status.default_seconds, FINAL_ROUNDS);
        contest->status.default_seconds = r.challenger_seconds / contest->best_ratio;
    }
    if (contest->best_ratio >= least_gain) {
        contest->best_ratio = 1;
        contest->best_schedules = contest->default_schedules;
    }
    report(contest);
    return contest->best_schedules;
}
