/* The tensorize step. It finds the intrinsic; whether that fits shows once strides are known. */
#include "schedule/import/pipeline.h"
#include "schedule/steps/action.h"

#include <string.h>

const tn_micro_kernel tn_micro_kernels[TN_MICRO_KERNEL_COUNT] = {
    {"multiply_tile", "a sum of products, accumulated in registers", true, 1},
    {"transpose_1xw", "copies rows into panels, a vector at a time", false, 1},
    {"interleave", "weaves several rows into one", false, 2},
    {"transpose_tile", "transposes a tile in registers", false, 2},
};

static void mark_micro_kernel(const tn_action *a, const tn_micro_kernel *kernel) {
    const tn_stage *stage = a->stage;
    tn_stage_schedule *schedule = a->schedule;
    if (stage->reduction != (kernel->reduces ? TN_OP_ADD : TN_OP_NONE))
        TN_REFUSE_ACTION(a, "'%s' needs %s, which '%s' is not", kernel->name,
                         kernel->reduces ? "a sum" : "an elementwise stage", stage->name);
    int vectors = 0;
    for (int i = schedule->loops.count - 1; i >= tn_loop_find(schedule->loops, a->loop); i--) {
        const tn_loop *loop = schedule->loops.items[i];
        if (loop->reduces)
            continue;
        tn_loop_kind kind = tn_mark_of(schedule, loop).kind;
        if (vectors++ < kernel->vector_loops)
            kind = TN_LOOP_VECTOR;
        else if (kernel->reduces && kind == TN_LOOP_SERIAL)
            kind = TN_LOOP_UNROLLED;
        TN_PUSH(a->c, schedule->marks, (tn_mark){loop, kind, a->step->where});
    }
    if (vectors < kernel->vector_loops)
        TN_REFUSE_ACTION(a, "'%s' needs %d loop%s over the elements of '%s' from '%s' inwards",
                         kernel->name, kernel->vector_loops, kernel->vector_loops > 1 ? "s" : "",
                         stage->name, a->loop->name);
}

static const tn_pattern *make_pattern(const tn_plan *plan, const tn_kernel *intrinsic) {
    tn_context *c = plan->c;
    const tn_pipeline *pipeline = tn_pipeline_new(c, intrinsic, plan->pipeline->target, NULL, 0);
    tn_pattern *pattern = TN_MAKE(c, tn_pattern, intrinsic, .pipeline = pipeline);
    TN_EACH (stage, pipeline->stages)
        pattern->stage = tn_stage_is_output(stage) ? stage : pattern->stage;
    const tn_stage *stage = pattern->stage;
    TN_EACH (symbol, intrinsic->implementation->order)
        TN_EACH (axis, stage->all_axes)
            if (!strcmp(axis->name, symbol->name))
                TN_PUSH(c, pattern->axes, axis);
    pattern->output = tn_read_new(c, stage->old, tn_stage_store_indices(c, stage, stage), NULL);
    return pattern;
}

const tn_pattern *tn_pattern_of(const tn_plan *plan, const tn_kernel *intrinsic) {
    if (!*tn_plan_pattern(plan, intrinsic))
        *tn_plan_pattern(plan, intrinsic) = make_pattern(plan, intrinsic);
    return *tn_plan_pattern(plan, intrinsic);
}

static const tn_instruction *instruction_named(const tn_target *target, const char *name) {
    TN_EACH (instruction, target->known_instructions)
        if (!strcmp(instruction->name, name))
            return instruction;
    return NULL;
}

static const tn_pattern *built_in_pattern(const tn_action *a) {
    const tn_target *target = a->plan->pipeline->target;
    const tn_instruction *instruction = instruction_named(target, a->step->other);
    if (!instruction) {
        tn_names names = {0};
        TN_EACH (known, target->known_instructions)
            TN_PUSH(a->c, names, known->name);
        for (int i = 0; i < TN_MICRO_KERNEL_COUNT; i++)
            TN_PUSH(a->c, names, tn_micro_kernels[i].name);
        TN_REFUSE_ACTION(
            a, "unknown intrinsic '%s'%s\n  hint: `tenon targets` lists the built-in ones",
            a->step->other, tn_suggest(a->c, a->step->other, names.items, names.count));
    }
    const tn_pattern **known = tn_plan_pattern(a->plan, instruction);
    if (!*known)
        *known = make_pattern(a->plan, tn_instruction_intrinsic(a->c, instruction));
    return *known;
}

const char *tn_step_missing_feature(const tn_step *step, const tn_target *target) {
    if (step->kind != TN_STEP_TENSORIZE)
        return NULL;
    if (step->intrinsic) {
        TN_EACH (feature, step->intrinsic->implementation->features)
            if (!tn_target_has(target, feature))
                return feature;
        return NULL;
    }
    const tn_instruction *instruction = instruction_named(target, step->other);
    return instruction && !tn_target_has(target, instruction->feature) ? instruction->feature
                                                                       : NULL;
}

static void check_usable(const tn_action *a, const tn_kernel *intrinsic) {
    const tn_pipeline *pipeline = a->plan->pipeline;
    const char *feature = tn_step_missing_feature(a->step, pipeline->target);
    if (feature)
        TN_REFUSE_ACTION(a, "'%s' requires the feature '%s', which the target %s lacks",
                         intrinsic->name, feature, pipeline->target->name);
    if (intrinsic->is_relaxed && !pipeline->kernel->is_relaxed)
        TN_REFUSE_ACTION(a, "'%s' flushes subnormals, so only a relaxed kernel may use it",
                         intrinsic->name);
}

static const tn_pattern *find_pattern(const tn_action *a) {
    const tn_pattern *pattern =
        a->step->intrinsic ? tn_pattern_of(a->plan, a->step->intrinsic) : built_in_pattern(a);
    check_usable(a, pattern->intrinsic);
    return pattern;
}

static const tn_micro_kernel *find_micro_kernel(const tn_step *step) {
    for (int i = 0; !step->intrinsic && i < TN_MICRO_KERNEL_COUNT; i++)
        if (!strcmp(step->other, tn_micro_kernels[i].name))
            return &tn_micro_kernels[i];
    return NULL;
}

/* The automatic scheduler answers with more steps, and last with a tensorize that has a loop. */
static void ask_for_intrinsic(const tn_action *a) {
    const char *name = a->stage->name, *sum = tn_format(a->c, "%s.sum", name);
    if (find_micro_kernel(a->step))
        TN_REFUSE_ACTION(a, "'%s' has no size of its own, so it needs a loop", a->step->other);
    a->schedule->pending.pattern = find_pattern(a);
    a->schedule->pending.step = a->step;
    if (!a->stage->reduction)
        TN_REFUSE_ACTION(a, "'%s' is not a product or a convolution\n  hint: %s", name,
                         tn_plan_find(a->plan, sum)
                             ? tn_format(a->c, "its sum is the stage '%s'", sum)
                             : "name the loop that the intrinsic replaces");
}

void tn_apply_tensorize(const tn_action *a) {
    tn_stage_schedule *schedule = a->schedule;
    const tn_step *earlier = schedule->tensorized.step, *pending = schedule->pending.step;
    if (pending && !(a->loop && !strcmp(pending->other, a->step->other)))
        earlier = pending;
    if (earlier)
        TN_REFUSE_ACTION(a, "'%s' is already tensorized onto '%s'", a->stage->name, earlier->other);
    if (!a->loop) {
        ask_for_intrinsic(a);
        return;
    }
    for (int i = tn_loop_find(schedule->loops, a->loop); i < schedule->loops.count; i++) {
        const tn_loop *loop = schedule->loops.items[i];
        if (tn_mark_of(schedule, loop).kind == TN_LOOP_PARALLEL || loop->is_mixed)
            TN_REFUSE_ACTION(a, "loop '%s' %s", loop->name,
                             loop->is_mixed ? "joins a reduction loop with another loop"
                                            : "is parallel");
    }
    schedule->tensorized = (tn_site){a->loop, a->step};
    if (find_micro_kernel(a->step))
        mark_micro_kernel(a, find_micro_kernel(a->step));
    else
        schedule->pattern = find_pattern(a);
}
