#include "driver/unit.h"

#include "schedule/steps/steps.h"

#include <string.h>

tn_targets tn_targets_named(tn_context *c, const char *name) {
    const char *colon = strchr(name, ':');
    if (!strcmp(colon ? colon + 1 : name, "portable"))
        return tn_target_variants(c,
                                  colon ? tn_format(c, "%.*s", (int)(colon - name), name) : NULL);
    tn_targets one = {0};
    TN_PUSH(c, one, tn_target_find(c, name));
    return one;
}

typedef struct attempt {
    tn_context *c;
    tn_request request;
    tn_lowered lowered;
} attempt;

static void lower(void *data) {
    attempt *a = data;
    a->lowered = tn_translate(&a->request);
}

/* Whether the context's error is that of a step whose instruction the target lacks. */
static bool failed_for_a_feature(const attempt *a) {
    tn_place where = a->c->error_place;
    TN_EACH (schedule, a->request.schedules)
        TN_EACH (step, schedule.steps)
            if (step.where.line == where.line && step.where.column == where.column &&
                tn_step_missing_feature(&step, a->request.target))
                return true;
    return false;
}

static bool only_adds_instructions(const tn_target *more, const tn_target *less) {
    return more->instructions.count > less->instructions.count &&
           more->vector_bytes == less->vector_bytes &&
           more->vector_registers == less->vector_registers && more->has_fma == less->has_fma &&
           more->has_masks == less->has_masks && more->has_lane_fma == less->has_lane_fma;
}

static const char *decisions_of(const attempt *a) {
    tn_text text = {0};
    tn_append(a->c, &text, "%s", tn_schedules_text(a->c, a->request.kernel, a->lowered.schedules));
    TN_EACH (intrinsic, a->lowered.intrinsics)
        tn_append(a->c, &text, "%s\n", intrinsic->name);
    return text.items;
}

/* LLVM finds uses of its own for the byte shuffles that come with newer instructions. */
static bool could_shuffle_better(const attempt *better, const attempt *below) {
    bool has_bytes = false;
    TN_EACH (array, better->request.kernel->arrays)
        has_bytes |= tn_type_size(array->type) == 1;
    char *features = tn_format(better->c, "%s", better->request.target->features);
    for (const char *feature; has_bytes && (feature = strsep(&features, "+,"));) {
        bool is_explained = !*feature || tn_target_has(below->request.target, feature);
        TN_EACH (instruction, better->request.target->instructions)
            is_explained |= !strcmp(instruction->feature, feature);
        if (!is_explained)
            return true;
    }
    return false;
}

static bool gains_nothing(const attempt *better, const attempt *below) {
    return only_adds_instructions(better->request.target, below->request.target) &&
           !could_shuffle_better(better, below) &&
           !strcmp(decisions_of(better), decisions_of(below));
}

/* The kernel's functions for each target: none where it cannot run or would gain nothing. */
static tn_functions *lower_variants(tn_compilation *compilation, tn_targets targets,
                                    bool wants_scratch_entries, tn_names *externs) {
    tn_context *c = &compilation->context;
    tn_functions *variants = TN_NEW(c, tn_functions, targets.count);
    const attempt *below = NULL;
    for (int t = targets.count - 1; t >= 0; t--) {
        attempt *a =
            TN_MAKE(c, attempt, c, .request = tn_request_for(compilation, targets.items[t]));
        a->request.wants_scratch_entries = wants_scratch_entries;
        if (!tn_try(c, lower, a)) {
            if (!failed_for_a_feature(a) || (!t && !below))
                tn_rethrow(c);
        } else if (!below || !gains_nothing(a, below)) {
            variants[t] = a->lowered.functions;
            TN_EACH (intrinsic, a->lowered.intrinsics)
                if (intrinsic->implementation->symbol)
                    TN_PUSH(c, *externs, intrinsic->implementation->symbol);
            below = a;
        }
    }
    return variants;
}

typedef struct exported {
    const char *name;
    tn_kernel *kernel;
} exported;

typedef TN_LIST(exported) exports;

/* The kernel that defines a function of that name, or null. */
static tn_kernel *exporter_of(exports all, const char *name) {
    TN_EACH (function, all)
        if (!strcmp(function.name, name))
            return function.kernel;
    return NULL;
}

/* Appends one kernel's functions to each variant, with nulls in those that leave it out. */
static void add_kernel(tn_compilation *compilation, tn_functions *variants, int variant_count,
                       const tn_functions *lowered, exports *all) {
    tn_context *c = &compilation->context;
    tn_kernel *kernel = compilation->kernel;
    const tn_functions *some = lowered;
    while (!some->count)
        some++;
    TN_EACH (function, *some) {
        const tn_kernel *other = exporter_of(*all, function->name);
        if (other)
            tn_fail(c, kernel->where, "kernels '%s' and '%s' would both define the function '%s'",
                    other->name, kernel->name, function->name);
        TN_PUSH(c, *all, (exported){function->name, kernel});
        for (int t = 0; t < variant_count; t++)
            TN_PUSH(c, variants[t], lowered[t].count ? lowered[t].items[function_at] : NULL);
    }
}

tn_unit tn_unit_make(tn_compilation *compilation, tn_kernel *const *kernels, int count,
                     tn_targets targets, bool wants_scratch_entries) {
    tn_context *c = &compilation->context;
    tn_functions *variants = TN_NEW(c, tn_functions, targets.count);
    bool *is_used = TN_NEW(c, bool, targets.count);
    exports all = {0};
    tn_names externs = {0};
    for (int k = 0; k < count; k++) {
        compilation->kernel = kernels[k];
        const tn_functions *lowered =
            lower_variants(compilation, targets, wants_scratch_entries, &externs);
        add_kernel(compilation, variants, targets.count, lowered, &all);
        for (int t = 0; t < targets.count; t++)
            is_used[t] |= lowered[t].count > 0;
    }
    TN_EACH (symbol, externs)
        if ((compilation->kernel = exporter_of(all, symbol)))
            tn_fail(c, compilation->kernel->where,
                    "'%s' names both a function of this kernel and an extern symbol", symbol);
    compilation->kernel = kernels[0];

    tn_unit unit = {kernels[0]->name,
                    .uses_runtime = targets.count > 1 || compilation->options.threads != 1};
    TN_EACH (target, targets)
        if (is_used[target_at])
            TN_PUSH(c, unit.variants, (tn_variant){target, variants[target_at]});
    return unit;
}
