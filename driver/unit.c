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

/* Whether both got the same steps and intrinsics. */
static bool decide_alike(tn_lowered a, tn_lowered b) {
    bool is_alike =
        a.schedules.count == b.schedules.count && a.intrinsics.count == b.intrinsics.count;
    TN_EACH (schedule, a.schedules)
        is_alike = is_alike && tn_steps_equal(schedule.steps, b.schedules.items[schedule_at].steps);
    TN_EACH (intrinsic, a.intrinsics)
        is_alike = is_alike && !strcmp(intrinsic->name, b.intrinsics.items[intrinsic_at]->name);
    return is_alike;
}

/* The features of `target` that `other` lacks. */
static tn_names features_beyond(tn_context *c, const tn_target *target, const tn_target *other) {
    tn_names names = {0};
    char *features = tn_format(c, "%s", target->features);
    for (const char *feature; (feature = strsep(&features, "+,"));)
        if (*feature && !tn_target_has(other, feature))
            TN_PUSH(c, names, feature);
    return names;
}

/* A feature that no dot instruction needs, such as avx512vbmi, may bring byte shuffles. LLVM uses
 * those by itself, so the same schedule can still give better code for a kernel with bytes. */
static bool could_shuffle_better(const attempt *better, const attempt *below) {
    bool has_bytes = false;
    TN_EACH (array, better->request.kernel->arrays)
        has_bytes |= tn_type_size(array->type) == 1;
    if (!has_bytes)
        return false;
    TN_EACH_OF (feature,
                features_beyond(better->c, better->request.target, below->request.target)) {
        bool is_explained = false;
        TN_EACH (instruction, better->request.target->instructions)
            is_explained |= !strcmp(instruction->feature, feature);
        if (!is_explained)
            return true;
    }
    return false;
}

static bool gains_nothing(const attempt *better, const attempt *below) {
    return only_adds_instructions(better->request.target, below->request.target) &&
           !could_shuffle_better(better, below) && decide_alike(better->lowered, below->lowered);
}

/* The kernel's functions for each target, from the baseline up. A target gets none if it lacks an
 * instruction that a step names, or would gain nothing over the last one that was kept. */
static tn_functions *lower_variants(tn_compilation *compilation, tn_targets targets,
                                    bool wants_scratch_entries, tn_intrinsics *externs) {
    tn_context *c = &compilation->context;
    tn_functions *variants = TN_NEW(c, tn_functions, targets.count);
    const attempt *below = NULL;
    for (int t = targets.count - 1; t >= 0; t--) {
        attempt *a =
            TN_MAKE(c, attempt, c, .request = tn_request_for(compilation, targets.items[t]));
        a->request.wants_scratch_entries = wants_scratch_entries;
        if (!tn_try(c, lower, a)) {
            bool is_last_chance = t == 0 && !below;
            if (!failed_for_a_feature(a) || is_last_chance)
                tn_rethrow(c);
        } else if (!below || !gains_nothing(a, below)) {
            variants[t] = a->lowered.functions;
            TN_EACH (intrinsic, a->lowered.intrinsics)
                if (intrinsic->implementation->symbol)
                    TN_PUSH(c, *externs, intrinsic);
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

tn_linkable tn_linkable_make(tn_compilation *compilation, tn_kernel *const *kernels, int count,
                             tn_targets targets, bool wants_scratch_entries) {
    tn_context *c = &compilation->context;
    tn_functions *variants = TN_NEW(c, tn_functions, targets.count);
    bool *is_used = TN_NEW(c, bool, targets.count);
    exports all = {0};
    tn_intrinsics externs = {0};
    for (int k = 0; k < count; k++) {
        compilation->kernel = kernels[k];
        const tn_functions *lowered =
            lower_variants(compilation, targets, wants_scratch_entries, &externs);
        add_kernel(compilation, variants, targets.count, lowered, &all);
        for (int t = 0; t < targets.count; t++)
            is_used[t] |= lowered[t].count > 0;
    }
    TN_EACH (intrinsic, externs) {
        const char *symbol = intrinsic->implementation->symbol;
        if ((compilation->kernel = exporter_of(all, symbol)))
            tn_fail(c, compilation->kernel->where,
                    "'%s' names both a function of this kernel and an extern symbol", symbol);
    }
    compilation->kernel = kernels[0];

    tn_unit unit = {kernels[0]->name,
                    .uses_runtime = targets.count > 1 || compilation->options.threads != 1};
    TN_EACH (target, targets)
        if (is_used[target_at])
            TN_PUSH(c, unit.variants, (tn_variant){target, variants[target_at]});
    return (tn_linkable){unit, externs};
}

tn_targets tn_unit_targets(tn_context *c, const tn_unit *unit, const tn_kernel *kernel) {
    tn_targets targets = {0};
    TN_EACH (variant, unit->variants)
        TN_EACH (function, variant.functions)
            if (function && !strcmp(function->name, kernel->name))
                TN_PUSH(c, targets, variant.target);
    return targets;
}

const char *tn_cpus_needed(tn_context *c, tn_targets targets) {
    const tn_target *baseline = tn_target_find(c, tn_target_architecture(targets.items[0]));
    tn_text text = {0};
    TN_EACH (target, targets) {
        tn_names features = features_beyond(c, target, baseline);
        if (!features.count)
            return NULL;
        bool is_covered = false; /* a later target runs on all of its CPUs */
        for (int later = target_at + 1; later < targets.count; later++)
            is_covered |= !features_beyond(c, targets.items[later], target).count;
        if (is_covered)
            continue;
        /* "host" would mean nothing on another machine. */
        bool is_host = !strncmp(target->name, "host", strlen("host"));
        tn_append(c, &text, "%s%s", text.count ? " or " : "",
                  is_host ? baseline->name : target->name);
        for (int i = 0; is_host && i < features.count; i++)
            tn_append(c, &text, "%s %s", i ? "," : " with", features.items[i]);
    }
    return text.items;
}
