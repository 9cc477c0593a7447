/* `tenon check` */
#include "driver/links.h"
#include "driver/unit.h"
#include "driver/workload/work.h"
#include "schedule/steps/steps.h"
#include "tools/checker/comparison.h"
#include "tools/checker/guess.h"
#include "tools/command/command.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { STRIDE_GAP = 3, LATE_ATTEMPTS = 12, MOST_MARGIN = 1 << 16, RUN_OVERHEAD = 250 };

/* A run is given up when ranges that come from the data make it this many times as costly. */
enum { MOST_SURPRISE = 64 };

/* Costs are in points: evaluations of a definition's body by the interpreter. */
static const double most_points_of_a_draw = 3e7;

/* A draw is one choice of the open sizes and scalars, which is run on several kinds of input. */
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
    const char *name;
    tn_examination examination;
    tn_request request;
    bool is_intrinsic;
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

static bool chooses_arm(const check *k, const tn_workload *w) {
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
    return cost_of(w) <= k->series.most_points * exp2(k->attempt / 200.0) &&
           (tn_workload_work(w).points > 0 || k->attempt > first_draw.attempts / 2);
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
    return (int)fmax(fmin(fmax(s->least_runs, s->budget / cost), most_points_of_a_draw / cost), 1);
}

static void note_refusal(check *k, const tn_workload *w, int result) {
    snprintf(k->refusal, sizeof k->refusal, "%s", tn_workload_explain(w, &k->demands, result));
}

static void attempt(tn_compilation *compilation, void *data) {
    check *k = data;
    tn_context *c = &compilation->context;
    tn_workload w = tn_workload_begin(
        c, &k->request, tn_guess(c, &k->guesser, k->series.kind, k->long_size, k->attempt));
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
        printf("%s: agrees with %s\n", k->name, settings);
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
    if (k->is_intrinsic)
        stretched.most_points *= 5;
    else
        stretched.most_points /= fmax(g->size_count, 1);
    for (k->long_size = 0; k->long_size < g->size_count; k->long_size++)
        run_series(compilation, k, stretched);
    return true;
}

static bool is_automatic(const tn_term *when) {
    return when && when->id < 0;
}

static void check_arms(tn_compilation *compilation, check *k, tn_text *missed) {
    const tn_schedule *schedule = &k->schedules.items[k->schedule];
    TN_EACH (arm, schedule->arms) {
        int before = k->draws;
        k->arm = arm_at + 1;
        run_series(compilation, k, arm_draw);
        if (k->draws == before && arm.when && !is_automatic(arm.when))
            tn_append(&compilation->context, missed,
                      "%s: the `when` on line %d is not checked, as no sizes tried chose it\n",
                      k->name, arm.when->where.line);
    }
    k->arm = 0;
}

static void print_agreement(const check *k) {
    const tn_agreement *a = &k->examination.agreement;
    printf("%s: ok, %" PRId64 " elements compared", k->name, a->compared);
    if (a->rounded)
        printf(", %" PRId64 " differ as rounding allows", a->rounded);
    if (a->undecided)
        printf(", %" PRId64 " are too sensitive to rounding to judge", a->undecided);
    putchar('\n');
}

static void load(tn_compilation *compilation, check *k, const tn_lowered *lowered) {
    tn_context *c = &compilation->context;
    if (tn_target_runs_here(c, k->request.target)) {
        tn_module **module = tn_hold_module(compilation);
        k->examination.module = *module = tn_module_make(compilation, &k->request, lowered);
        k->demands = (*module)->demands;
    } else {
        k->examination.emulator =
            tn_emulator_start(compilation, k->request.target, lowered->functions);
        k->demands = tn_demands_find(c, &k->request);
    }
}

static tn_request request_for(tn_compilation *compilation, const tn_command *command) {
    tn_request request = tn_request_for(compilation, command->checked_target);
    if (!tn_target_runs_here(&compilation->context, request.target))
        request.threads = 1; /* an emulator has no runtime */
    return request;
}

static void check_request(tn_compilation *compilation, check *k, tn_settings given) {
    tn_context *c = &compilation->context;
    tn_workload w = tn_workload_begin(c, &k->request, given);
    tn_lowered lowered = tn_translate(&k->request);
    load(compilation, k, &lowered);
    TN_EACH (demand, k->demands.stated)
        printf("%s: requires %s\n", k->name, demand);
    k->schedules = lowered.schedules;
    k->guesser = tn_guesser_make(&w, given, k->schedules);
    k->examination.random.seed = XXH3_64bits(k->name, strlen(k->name));
    k->guesser.random.seed = ~k->examination.random.seed;

    tn_text missed = {0};
    bool has_run = false;
    int count = 0, position = 0;
    TN_EACH (schedule, k->schedules)
        count += !is_automatic(schedule.when);
    TN_EACH (schedule, k->schedules) {
        k->schedule = schedule_at;
        position += !is_automatic(schedule.when);
        if (check_schedule(compilation, k)) {
            has_run = true;
            check_arms(compilation, k, &missed);
        } else if (!is_automatic(schedule.when)) {
            tn_append(c, &missed,
                      "%s: schedule %d of %d is not checked, as no sizes tried chose it\n", k->name,
                      position, count);
        }
    }
    if (!has_run)
        tn_fail(c, k->request.kernel->where,
                "%s: %s\n  hint: give values as NAME=VALUE, and clamp an index or bound that comes "
                "from a tensor",
                k->guesser.open.count ? "found no sizes that the kernel accepts"
                                      : "the kernel refused its arguments",
                *k->refusal ? k->refusal : tn_result_text(TN_ERROR_SIZE));
    if (missed.count)
        fputs(missed.items, stdout);
    print_agreement(k);
}

static void check_kernel(tn_compilation *compilation, void *data) {
    const tn_kernel *kernel = compilation->kernel;
    check k = {kernel->name, .request = request_for(compilation, data)};
    k.examination.subject =
        tn_format(&compilation->context, "kernel '%s' differs from the interpreter", kernel->name);
    check_request(compilation, &k, tn_command_settings(data, kernel));
}

/* The intrinsic's definition as a kernel, with a schedule that hands all of it to the intrinsic. */
static const tn_kernel *caller_of(tn_context *c, const tn_kernel *intrinsic) {
    tn_step reorder = {TN_STEP_REORDER, intrinsic->where,
                       .stage = intrinsic->definitions.items[0]->array->name};
    tn_step tensorize = {TN_STEP_TENSORIZE, reorder.where, reorder.stage, intrinsic->name,
                         .intrinsic = intrinsic};
    TN_EACH (axis, intrinsic->implementation->order)
        TN_PUSH(c, reorder.loops, axis->name);
    TN_PUSH(c, tensorize.loops, intrinsic->implementation->order.items[0]->name);
    tn_schedule schedule = {.where = intrinsic->where};
    if (reorder.loops.count > 1)
        TN_PUSH(c, schedule.steps, reorder);
    TN_PUSH(c, schedule.steps, tensorize);

    tn_kernel *caller = tn_duplicate(c, intrinsic, sizeof *intrinsic);
    caller->name = tn_format(c, "tn_check_%s", intrinsic->name);
    caller->implementation = NULL;
    caller->schedules = (tn_schedules){0};
    TN_PUSH(c, caller->schedules, schedule);
    return caller;
}

/* Why the intrinsic cannot be run here, or null. */
static const char *obstacle(tn_compilation *compilation, const tn_request *request) {
    tn_context *c = &compilation->context;
    const char *symbol = compilation->kernel->implementation->symbol;
    TN_EACH (step, request->schedules.items[0].steps) {
        const char *feature = tn_step_missing_feature(&step, request->target);
        if (feature)
            return tn_format(c, "target '%s' lacks %s", request->target->name, feature);
    }
    if (!symbol)
        return NULL;
    bool is_defined =
        tn_target_runs_here(c, request->target)
            ? tn_links_find(tn_links_gather(compilation, request->schedules), symbol) != NULL
            : tn_emulator_can_link(compilation, request->target, symbol);
    return is_defined ? NULL : tn_format(c, "no --link library defines '%s'", symbol);
}

static void check_intrinsic(tn_compilation *compilation, void *data) {
    const tn_command *command = data;
    tn_context *c = &compilation->context;
    const tn_kernel *intrinsic = compilation->kernel;
    check k = {tn_format(c, "intrinsic %s", intrinsic->name),
               .request = request_for(compilation, data), .is_intrinsic = true};
    k.examination.subject =
        tn_format(c, "intrinsic '%s' does not do what its definition says", intrinsic->name);
    k.request.kernel = caller_of(c, intrinsic);
    k.request.schedules = k.request.kernel->schedules;
    const char *cause = obstacle(compilation, &k.request);
    if (!cause)
        check_request(compilation, &k, (tn_settings){0});
    else if (command->kernels.count) /* a kernel that needs it will fail by itself */
        printf("%s: not checked, as %s\n", k.name, cause);
    else
        tn_fail(c, intrinsic->where, "cannot check intrinsic '%s': %s", intrinsic->name, cause);
}

static bool is_used(const tn_kernel *intrinsic, const tn_kernel *kernel) {
    TN_EACH (schedule, kernel->schedules)
        TN_EACH (step, schedule.steps)
            if (step.intrinsic == intrinsic)
                return true;
    return false;
}

/* The best variant of the target that this CPU runs, or else that qemu does. */
static const tn_target *choose_target(tn_compilation *compilation) {
    tn_context *c = &compilation->context;
    const char *name = compilation->options.target;
    tn_targets targets = tn_targets_named(c, name ? name : "host");
    const tn_target *native = tn_first_runnable(c, targets);
    if (native)
        return native;
    const char *qemu = tn_qemu_for(c, targets.items[0]);
    TN_EACH (target, targets)
        if (tn_emulator_can_run(compilation, target)) {
            printf("code for %s runs under %s, on one thread\n", target->name, qemu);
            return target;
        }
    tn_fail(c, TN_NOWHERE,
            "code for target '%s' cannot run on this CPU, and %s lacks some of its features too",
            name, qemu);
}

void tn_command_check(tn_command *command) {
    command->checked_target = choose_target(&command->root);
    for (int i = 0; i < tn_program_intrinsic_count(command->program); i++) {
        tn_kernel *intrinsic = tn_program_intrinsic_at(command->program, i);
        const tn_implementation *implementation = intrinsic->implementation;
        if ((implementation->symbol || implementation->instruction) &&
            implementation->order.count &&
            (!command->kernel_name || is_used(intrinsic, command->kernels.items[0])))
            tn_command_compile(command, intrinsic, check_intrinsic);
    }
    if (command->has_failed)
        return;
    TN_EACH (kernel, command->kernels)
        tn_command_compile(command, kernel, check_kernel);
}
