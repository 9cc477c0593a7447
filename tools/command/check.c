/* `tenon check`: which kernels and intrinsics are checked, and on which target. */
#include "driver/links.h"
#include "driver/unit.h"
#include "schedule/steps/steps.h"
#include "tools/checker/draws.h"
#include "tools/checker/emulator.h"
#include "tools/command/command.h"

#include <stdio.h>

static tn_request request_for(tn_compilation *compilation, const tn_command *command) {
    tn_request request = tn_request_for(compilation, command->checked_target);
    if (!tn_target_runs_here(request.target))
        request.threads = 1; /* an emulator has no runtime */
    return request;
}

static void check_kernel(tn_compilation *compilation, void *data) {
    const tn_kernel *kernel = compilation->kernel;
    tn_check_task task = {kernel->name, .request = request_for(compilation, data),
                          .given = tn_command_settings(data, kernel)};
    task.subject =
        tn_format(&compilation->context, "kernel '%s' differs from the interpreter", kernel->name);
    tn_check_draws(compilation, &task);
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
        tn_target_runs_here(request->target)
            ? tn_links_find(tn_links_gather(compilation, request->schedules), symbol) != NULL
            : tn_emulator_can_link(compilation, request->target, symbol);
    return is_defined ? NULL : tn_format(c, "no --link library defines '%s'", symbol);
}

static void check_intrinsic(tn_compilation *compilation, void *data) {
    const tn_command *command = data;
    tn_context *c = &compilation->context;
    const tn_kernel *intrinsic = compilation->kernel;
    tn_check_task task = {tn_format(c, "intrinsic %s", intrinsic->name),
                          .request = request_for(compilation, data), .is_intrinsic = true};
    task.subject =
        tn_format(c, "intrinsic '%s' does not do what its definition says", intrinsic->name);
    task.request.kernel = caller_of(c, intrinsic);
    task.request.schedules = task.request.kernel->schedules;
    const char *cause = obstacle(compilation, &task.request);
    if (!cause)
        tn_check_draws(compilation, &task);
    else if (command->kernels.count) /* a kernel that needs it will fail by itself */
        printf("%s: not checked, as %s\n", task.name, cause);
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
    const tn_target *native = tn_first_runnable(targets);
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
        bool has_code = implementation->symbol || implementation->instruction;
        bool is_chosen = !command->kernel_name || is_used(intrinsic, command->kernels.items[0]);
        if (has_code && implementation->order.count && is_chosen)
            tn_command_compile(command, intrinsic, check_intrinsic);
    }
    if (command->has_failed)
        return;
    TN_EACH (kernel, command->kernels)
        tn_command_compile(command, kernel, check_kernel);
}
