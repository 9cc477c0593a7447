#include "driver/translation.h"

#include "driver/provider.h"
#include "lower/lower.h"
#include "schedule/import/pipeline.h"

/* A misspelt feature would otherwise switch its schedule off without a word. */
static void check_features(tn_context *c, const tn_term *term, tn_pool *seen) {
    if (!term || !(term->uses & TN_USES_FEATURE) || !tn_set_add(c, seen, term))
        return;
    if (term->op == TN_OP_HAS)
        tn_feature_check(c, term->where, term->feature);
    TN_EACH (operand, term->operands)
        check_features(c, operand, seen);
}

tn_request tn_request_for(tn_compilation *compilation, const tn_target *target) {
    const tn_options *options = &compilation->options;
    const tn_kernel *kernel = compilation->kernel;
    tn_pool seen = {0};
    TN_EACH (schedule, kernel->schedules) {
        check_features(&compilation->context, schedule.when, &seen);
        TN_EACH (arm, schedule.arms)
            check_features(&compilation->context, arm.when, &seen);
    }
    TN_LIST(tn_define) own = {0};
    TN_EACH (size, kernel->sizes) {
        const tn_define *fixed =
            tn_define_find(options->defines, options->define_count, size->name);
        if (fixed)
            TN_PUSH(&compilation->context, own, *fixed);
    }
    return (tn_request){.compilation = compilation,
                        .kernel = kernel,
                        .schedules = kernel->schedules,
                        .target = target,
                        .threads = options->threads,
                        .defines = own.items,
                        .define_count = own.count};
}

/* The schedule, with each partition given the intrinsics of its provider. */
static tn_schedule find_providers(tn_compilation *compilation, tn_schedule schedule) {
    tn_steps found = {0};
    TN_EACH (step, schedule.steps) {
        if (step.kind == TN_STEP_PARTITION)
            step.offered = tn_provider_intrinsics(compilation, step.other, step.where);
        TN_PUSH(&compilation->context, found, step);
    }
    schedule.steps = found;
    return schedule;
}

typedef struct translation {
    const tn_request *request;
    const tn_pipeline *general;
    const char *pass; /* after which to print the program; null to lower it all the way */
    bool ignores_tests;
    tn_lowered lowered;
    const char *text;
} translation;

static void lower(void *data) {
    translation *t = data;
    const tn_request *request = t->request;
    tn_schedules schedules = {0};
    TN_EACH (schedule, request->schedules) {
        bool is_off =
            schedule.when && tn_node_is_false(tn_pipeline_test(t->general, schedule.when));
        if (!is_off)
            TN_PUSH(t->general->c, schedules, find_providers(request->compilation, schedule));
    }
    t->lowered = (tn_lowered){.general = t->general};
    tn_case_options options = {
        {request->threads, .knobs = request->knobs}, request->probe, t->ignores_tests};
    tn_lowering_job job = {t->general,
                           tn_make_cases(t->general, schedules, options, &t->lowered.schedules),
                           request->threads, request->wants_scratch_entries};
    if (t->pass)
        t->text = tn_lower_until(&job, t->pass);
    else
        t->lowered.functions = tn_lower(&job, &t->lowered.intrinsics, &t->lowered.cases);
}

/* Written steps may fail once their `when` has fixed a size: under when(C == 1), a snapshot that
 * they name may not exist. So a failed lowering is tried again with those sizes left open. If
 * that fails too, the first error stands. */
static translation translate(const tn_request *request, const char *pass) {
    tn_context *c = &request->compilation->context;
    translation t = {request,
                     tn_pipeline_new(c, request->kernel, request->target, request->defines,
                                     request->define_count),
                     .pass = pass};
    if (tn_try(c, lower, &t))
        return t;
    const char *error = c->error;
    tn_place where = c->error_place;
    TN_EACH (schedule, request->schedules)
        t.ignores_tests |=
            schedule.when && schedule.when->uses & TN_USES_SIZE && schedule.steps.count;
    c->overflowed = false;
    if (!t.ignores_tests || !tn_try(c, lower, &t))
        tn_fail(c, where, "%s", error);
    return t;
}

tn_lowered tn_translate(const tn_request *request) {
    return translate(request, NULL).lowered;
}

const char *tn_translate_until(const tn_request *request, const char *pass) {
    return translate(request, pass).text;
}
