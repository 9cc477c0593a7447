/* The DSL's schedules. Steps go by name, so whatever a step makes is given a fresh one. */
#include "frontend/dsl/call.h"

#include <string.h>

/* Generated names keep this much of the names that they come from. */
enum { STEM_LENGTH = 40 };

static tn_tensor run_for_tensor(tn_dsl_job *job, tn_dsl_call call) {
    call.change = TN_CHANGES_SCHEDULES;
    return tn_dsl_run_tensor(job, call);
}

/* A stage that only a schedule knows has a name, but no type. */
static const tn_term *stage_named(tn_builder *b, tn_place where, const char *name) {
    const tn_term *named = tn_term_name(b, where, name);
    const tn_array *array = tn_meaning_of(b, name)->tensor;
    return array && !strcmp(array->name, name) ? tn_term_tensor(b, where, array) : named;
}

static void tensor_named(tn_builder *b, tn_dsl_call *call) {
    call->result = stage_named(b, call->where, call->name);
}

tn_tensor tn_dsl_tensor_named(tn_place where, tn_kernel *kernel, const char *name) {
    return run_for_tensor(tensor_named, (tn_dsl_call){where, kernel, .name = name});
}

static void loop_named(tn_builder *b, tn_dsl_call *call) {
    call->result = tn_term_loop(b, call->where, call->name);
}

tn_axis tn_dsl_loop_named(tn_place where, tn_kernel *kernel, const char *name) {
    return tn_dsl_run_on_schedules(loop_named, (tn_dsl_call){where, kernel, .name = name});
}

static void start_schedule(tn_builder *b, tn_dsl_call *call) {
    tn_start_schedule(b, call->where,
                      call->number ? tn_open_value(b, call->where, call->value) : NULL);
}

void tn_dsl_when(tn_place where, tn_kernel *kernel, tn_expr test) {
    tn_dsl_run_on_schedules(start_schedule,
                            (tn_dsl_call){where, kernel, .number = true, .value = test});
}

void tn_dsl_otherwise(tn_place where, tn_kernel *kernel) {
    tn_dsl_run_on_schedules(start_schedule, (tn_dsl_call){where, .kernel = kernel});
}

static void start_arm(tn_builder *b, tn_dsl_call *call) {
    tn_start_arm(b, call->where, tn_open_value(b, call->where, call->value), call->number);
}

void tn_dsl_begin_when(tn_place where, tn_kernel *kernel, tn_expr test, bool is_else) {
    tn_dsl_run_on_schedules(start_arm,
                            (tn_dsl_call){where, kernel, .number = is_else, .value = test});
}

static void start_last_arm(tn_builder *b, tn_dsl_call *call) {
    tn_start_arm(b, call->where, NULL, true);
}

void tn_dsl_else(tn_place where, tn_kernel *kernel) {
    tn_dsl_run_on_schedules(start_last_arm, (tn_dsl_call){where, .kernel = kernel});
}

static void end_arms(tn_builder *b, tn_dsl_call *call) {
    tn_end_arms(b, call->where);
}

void tn_dsl_end_when(tn_place where, tn_kernel *kernel) {
    tn_dsl_run_on_schedules(end_arms, (tn_dsl_call){where, .kernel = kernel});
}

static void clear_schedules(tn_builder *b, tn_dsl_call *call) {
    (void)call;
    tn_remove_schedules(b);
}

void tn_dsl_clear_schedules(tn_place where, tn_kernel *kernel) {
    if (kernel)
        tn_builder_of(kernel)->refusal = NULL;
    tn_dsl_run_on_schedules(clear_schedules, (tn_dsl_call){where, .kernel = kernel});
}

static const char *derive_name(tn_builder *b, const char *from, const char *joint,
                               const char *suffix) {
    char *stem =
        tn_format(&b->context, "%.*s%s%.*s", STEM_LENGTH, from, joint, STEM_LENGTH, suffix);
    for (char *dot = stem; (dot = strchr(dot, '.'));)
        *dot = '_';
    return tn_fresh_name(b, stem);
}

static void name_results(tn_builder *b, tn_step *step) {
    static const char *const suffixes[TN_STEP_COUNT] = {
        [TN_STEP_PACK] = "packed",     [TN_STEP_WINDOW] = "window", [TN_STEP_UNSIGN] = "unsigned",
        [TN_STEP_FACTOR] = "sum",      [TN_STEP_HOIST] = "part",    [TN_STEP_RESHAPE] = "reshaped",
        [TN_STEP_PAIR] = "pair",       [TN_STEP_SHARE] = "shared",  [TN_STEP_CACHE_WRITE] = "local",
        [TN_STEP_RFACTOR] = "partial", [TN_STEP_SIGN] = "signed"};
    const tn_names *loops = &step->loops;
    const char **results = step->results, *suffix = suffixes[step->kind];
    if (step->kind == TN_STEP_SPLIT && loops->count) {
        results[0] = derive_name(b, loops->items[0], "", "o");
        results[1] = derive_name(b, loops->items[0], "", "i");
    } else if (step->kind == TN_STEP_FUSE && loops->count) {
        results[0] = derive_name(b, loops->items[0], "_", loops->items[loops->count - 1]);
    } else if (suffix) {
        results[0] = derive_name(b, step->other ? step->other : step->stage, "_", suffix);
    }
}

/* Records the step that the call names, and gives it back with the names of its results. */
static tn_step record(tn_builder *b, const tn_dsl_call *call, const char *other) {
    tn_step step = {tn_find_step(&b->context, call->where, call->name), call->where, .other = other,
                    .amount = call->number};
    if (step.kind != TN_STEP_PARTITION)
        step.stage = tn_open_tensor(b, call->where, call->tensor)->name;
    if (strchr(tn_step_forms[step.kind].arguments, 't'))
        step.other = tn_open_tensor(b, call->where, call->other_tensor)->name;
    tn_terms loops = tn_open_list(b, call, tn_open_loop);
    TN_EACH (loop, loops)
        TN_PUSH(&b->context, step.loops, loop->symbol->name);
    name_results(b, &step);
    tn_record_step(b, step);
    return step;
}

/* Gives the stage that the step makes, or else the one that it applies to. */
static void step(tn_builder *b, tn_dsl_call *call) {
    tn_step done = record(b, call, call->other_name);
    bool makes_stage = done.results[0] && done.kind != TN_STEP_SPLIT && done.kind != TN_STEP_FUSE;
    if (makes_stage)
        call->result = stage_named(b, call->where, done.results[0]);
}

tn_tensor tn_dsl_step(tn_place where, const char *name, tn_tensor stage, tn_exprs loops) {
    return run_for_tensor(step, (tn_dsl_call){where, .name = name, .tensor = stage, .list = loops});
}

tn_tensor tn_dsl_step_with(tn_place where, const char *name, tn_tensor stage, tn_tensor other,
                           tn_exprs loops, int64_t amount) {
    return run_for_tensor(step,
                          (tn_dsl_call){where, .name = name, .number = amount, .tensor = stage,
                                        .other_tensor = other, .list = loops});
}

/* Gives the first loop that the step makes, and leaves a second one in the handle at `extra`. */
static void loop_step(tn_builder *b, tn_dsl_call *call) {
    tn_step done = record(b, call, NULL);
    if (done.results[1])
        ((tn_axis *)call->extra)->term = tn_term_loop(b, call->where, done.results[1]);
    call->result = tn_term_loop(b, call->where, done.results[0]);
}

tn_loops tn_dsl_split(tn_place where, tn_tensor stage, tn_axis loop, int64_t factor) {
    tn_axis inner = {0};
    tn_axis outer = tn_dsl_run_on_schedules(
        loop_step, (tn_dsl_call){where, .name = "split", .number = factor, .tensor = stage,
                                 .list = {&loop, 1}, .extra = &inner});
    inner.kernel = outer.kernel;
    return (tn_loops){outer, inner};
}

tn_axis tn_dsl_fuse(tn_place where, tn_tensor stage, tn_exprs loops) {
    return tn_dsl_run_on_schedules(
        loop_step, (tn_dsl_call){where, .name = "fuse", .tensor = stage, .list = loops});
}

static void use_intrinsic(tn_builder *b, tn_dsl_call *call) {
    tn_add_intrinsic(b, call->where, (tn_kernel *)call->extra);
}

void tn_dsl_use_intrinsic(tn_place where, tn_kernel *kernel, tn_kernel *intrinsic) {
    tn_dsl_run_on_schedules(use_intrinsic, (tn_dsl_call){where, kernel, .extra = intrinsic});
}

void tn_dsl_tensorize_named(tn_place where, tn_tensor stage, tn_exprs loops, const char *name) {
    tn_dsl_run_on_schedules(step, (tn_dsl_call){where, .name = "tensorize", .other_name = name,
                                                .tensor = stage, .list = loops});
}

void tn_dsl_tensorize(tn_place where, tn_tensor stage, tn_exprs loops, tn_kernel *intrinsic) {
    tn_dsl_use_intrinsic(where, stage.kernel, intrinsic);
    tn_dsl_tensorize_named(where, stage, loops, tn_kernel_name(intrinsic));
}

void tn_dsl_partition(tn_place where, tn_kernel *kernel, const char *provider) {
    tn_dsl_run_on_schedules(step,
                            (tn_dsl_call){where, kernel, "partition", .other_name = provider});
}
