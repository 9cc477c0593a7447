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
    TN_EACH (schedule, kernel->schedules)
        check_features(&compilation->context, schedule.when, &seen);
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

/* The steps, with each partition given the intrinsics of its provider. */
static tn_steps find_providers(tn_compilation *compilation, tn_steps steps) {
    tn_steps found = {0};
    TN_EACH (step, steps) {
        if (step.kind == TN_STEP_PARTITION)
            step.offered = tn_provider_intrinsics(compilation, step.other, step.where);
        TN_PUSH(&compilation->context, found, step);
    }
    return found;
}

/* Makes a plan of each schedule that can apply, and leaves those in `completed`. After the kernel's
 * own come the automatic ones: perhaps one for large sizes, and one that always applies. */
static tn_lowering_job make_plans(const tn_request *request, tn_schedules *completed) {
    tn_context *c = &request->compilation->context;
    const tn_pipeline *pipeline = tn_pipeline_new(c, request->kernel, request->target,
                                                  request->defines, request->define_count);
    tn_lowering_job job = {.threads = request->threads,
                           .wants_scratch_entries = request->wants_scratch_entries};
    for (int i = 0;; i++) {
        tn_scheduler_options options = {request->threads, request->knobs, false};
        tn_schedule schedule = i < request->schedules.count
                                   ? request->schedules.items[i]
                                   : (tn_schedule){.where = request->kernel->where};
        if (i == request->schedules.count) {
            schedule.when = tn_large_case(pipeline, options);
            options.is_large = schedule.when != NULL;
        }
        const tn_node *when =
            schedule.when ? tn_pipeline_test(pipeline, schedule.when) : tn_node_test(c, true);
        if (tn_node_is_false(when))
            continue;
        schedule.steps = tn_complete_schedule(
            pipeline, find_providers(request->compilation, schedule.steps), options);
        TN_PUSH(c, *completed, schedule);
        TN_PUSH(c, job.branches, (tn_branch){when, tn_follow_steps(pipeline, schedule.steps)});
        if (tn_node_is_true(when))
            return job;
    }
}

tn_lowered tn_translate(const tn_request *request) {
    tn_lowered result = {0};
    tn_lowering_job job = make_plans(request, &result.schedules);
    result.functions = tn_lower(&job, &result.intrinsics);
    return result;
}

const char *tn_translate_until(const tn_request *request, const char *pass) {
    tn_lowering_job job = make_plans(request, &(tn_schedules){0});
    return tn_lower_until(&job, pass);
}
