/* `tenon check` */
#include "frontend/command/command.h"
#include "frontend/command/comparison.h"
#include "frontend/command/guess.h"
#include "frontend/driver/intrinsics.h"
#include "frontend/driver/links.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { DRAWS_PER_SCHEDULE = 3, MOST_ATTEMPTS = 3000, STRIDE_GAP = 3 };

/* Guessed sizes keep the interpreter to about this many points, at first. Past ten times as many,
 * one flavour of input has to do. */
static const double modest_points = 1e6;

typedef struct check {
    const char *name, *subject;
    tn_request request;
    tn_schedules schedules;
    const tn_module *module;
    tn_guesser guesser;
    int schedule, attempt, draws;
    int refusal; /* the kernel's latest */
    tn_agreement agreement;
} check;

static bool is_worth_trying(const check *k, tn_workload *w) {
    if (!tn_workload_measure(w))
        return !k->guesser.open.count;
    int chosen = tn_workload_schedule(w, k->schedules);
    if ((chosen < 0 ? k->schedules.count : chosen) != k->schedule)
        return false;
    tn_work work = tn_workload_work(w);
    double limit = modest_points * exp2(k->attempt / 200.0);
    return !k->guesser.size_count || (work.points + work.bytes / 4 <= limit &&
                                      (work.points > 0 || k->attempt > MOST_ATTEMPTS / 2));
}

static void attempt(tn_compilation *compilation, void *data) {
    check *k = data;
    tn_context *c = &compilation->context;
    tn_workload w = tn_workload_begin(c, &k->request, tn_guess(c, &k->guesser, k->attempt));
    tn_workload_choose_strides(&w, k->draws % 2 ? 0 : STRIDE_GAP);
    if (!is_worth_trying(k, &w))
        return;
    tn_workload_allocate(&w);
    int result = tn_module_call(k->module, w.arguments);
    if (result) {
        k->refusal = result;
        return;
    }
    int flavours = tn_workload_work(&w).points > 10 * modest_points ? 1 : TN_FLAVOUR_COUNT;
    for (int flavour = 0; flavour < flavours; flavour++)
        tn_compare(compilation, k->module, &w, (tn_flavour)flavour, k->subject, &k->agreement);
    k->draws++;
    const char *settings = tn_settings_text(&w);
    if (*settings)
        printf("%s: agrees with %s\n", k->name, settings);
}

/* False if it finds no arguments that the kernel accepts and that choose this schedule. */
static bool check_schedule(tn_compilation *compilation, check *k) {
    bool has_choice = k->guesser.open.count > 0;
    k->draws = 0;
    for (k->attempt = 0;
         k->attempt < (has_choice ? MOST_ATTEMPTS : 1) && k->draws < DRAWS_PER_SCHEDULE;
         k->attempt++)
        if (!tn_compile_within(compilation, attempt, k))
            tn_rethrow(&compilation->context);
    return k->draws > 0;
}

static void print_agreement(const check *k) {
    const tn_agreement *a = &k->agreement;
    printf("%s: ok, %" PRId64 " elements compared", k->name, a->compared);
    if (a->rounded)
        printf(", %" PRId64 " differ as rounding allows", a->rounded);
    if (a->undecided)
        printf(", %" PRId64 " are too sensitive to rounding to judge", a->undecided);
    putchar('\n');
}

static void check_request(tn_compilation *compilation, check *k, tn_settings given) {
    tn_context *c = &compilation->context;
    tn_workload w = tn_workload_begin(c, &k->request, given);
    tn_lowered lowered = tn_lower(c, &k->request);
    tn_module **module = tn_hold_module(compilation);
    k->module = *module = tn_module_make(compilation, &k->request, &lowered);
    k->schedules = lowered.schedules;
    k->guesser = tn_guesser_make(&w, given, k->schedules);

    int count = k->schedules.count;
    count += !count || k->schedules.items[count - 1].when;
    tn_text missed = {0};
    bool has_run = false;
    for (k->schedule = 0; k->schedule < count; k->schedule++)
        if (check_schedule(compilation, k))
            has_run = true;
        else if (k->schedule < k->schedules.count)
            tn_append(c, &missed,
                      "%s: schedule %d of %d is not checked, as no sizes tried chose it\n", k->name,
                      k->schedule + 1, k->schedules.count);
    if (!has_run)
        tn_fail(c, k->request.kernel->where, "%s: %s\n  hint: give values as NAME=VALUE",
                k->guesser.open.count ? "found no sizes that the kernel accepts"
                                      : "the kernel refused its arguments",
                tn_result_text(k->refusal ? k->refusal : TN_ERROR_SIZE));
    if (missed.count)
        fputs(missed.items, stdout);
    print_agreement(k);
}

static void check_kernel(tn_compilation *compilation, void *data) {
    const tn_kernel *kernel = compilation->kernel;
    check k = {
        kernel->name,
        tn_format(&compilation->context, "kernel '%s' differs from the interpreter", kernel->name),
        .request = tn_request_for(compilation, tn_jit_target(compilation))};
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
        const char *feature = tn_step_missing_feature(c, &step, request->target);
        if (feature)
            return tn_format(c, "target '%s' lacks %s", request->target->name, feature);
    }
    if (symbol && !tn_links_find(tn_links_gather(compilation, request->schedules), symbol))
        return tn_format(c, "no --link library defines '%s'", symbol);
    return NULL;
}

static void check_intrinsic(tn_compilation *compilation, void *data) {
    const tn_command *command = data;
    tn_context *c = &compilation->context;
    const tn_kernel *intrinsic = compilation->kernel;
    check k = {tn_format(c, "intrinsic %s", intrinsic->name),
               tn_format(c, "intrinsic '%s' does not do what its definition says", intrinsic->name),
               .request = tn_request_for(compilation, tn_jit_target(compilation))};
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

void tn_command_check(tn_command *command) {
    for (int i = 0; i < tn_program_intrinsic_count(command->program) && !command->has_failed; i++) {
        tn_kernel *intrinsic = tn_program_intrinsic_at(command->program, i);
        const tn_implementation *implementation = intrinsic->implementation;
        if ((implementation->symbol || implementation->instruction) &&
            implementation->order.count &&
            (!command->kernel_name || is_used(intrinsic, command->kernels.items[0])))
            tn_command_compile(command, intrinsic, check_intrinsic, command);
    }
    if (command->has_failed)
        return;
    TN_EACH (kernel, command->kernels)
        tn_command_compile(command, kernel, check_kernel, command);
}
