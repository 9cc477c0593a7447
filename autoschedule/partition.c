/* partition: hands whole stages to a provider's intrinsics, trying each order of their loops. */
#include "autoschedule/autoschedule.h"
#include "lower/loops/loops.h"
#include "schedule/steps/steps.h"

enum { MOST_PERMUTED_LOOPS = 5 };

static void swap(tn_loop_list loops, int a, int b) {
    const tn_loop *loop = loops.items[a];
    loops.items[a] = loops.items[b];
    loops.items[b] = loop;
}

/* Permutes the trial's loops from `fixed` on, until its intrinsic can replace them all. */
static bool find_order(const tn_plan *plan, const tn_graph *graph, tn_stage_schedule *trial,
                       int fixed) {
    if (fixed == trial->loops.count) {
        trial->tensorized.loop = trial->loops.items[0];
        tn_bounds *bounds = tn_infer_bounds_alone(plan, graph, trial);
        return !tn_find_mismatch(bounds, tn_bounded(bounds, trial->stage->id)).cause;
    }
    for (int i = fixed; i < trial->loops.count; i++) {
        swap(trial->loops, fixed, i);
        if (find_order(plan, graph, trial, fixed + 1))
            return true;
        swap(trial->loops, fixed, i);
    }
    return false;
}

static void offer(tn_plan *plan, const tn_graph *graph, int id, const tn_step *step) {
    tn_stage_schedule trial = *tn_plan_edit(plan, id);
    trial.first_step = trial.first_loop_step = trial.tensorized.step = step;
    trial.loops = (tn_loop_list){0};
    TN_EACH (axis, trial.stage->all_axes)
        TN_PUSH(plan->c, trial.loops, axis);
    TN_EACH (intrinsic, step->offered) {
        trial.pattern = tn_pattern_of(plan, intrinsic);
        if (trial.pattern->axes.count <= trial.loops.count && find_order(plan, graph, &trial, 0)) {
            *tn_plan_edit(plan, id) = trial;
            return;
        }
    }
}

tn_plan *tn_follow_steps(const tn_pipeline *pipeline, tn_steps steps) {
    tn_plan *plan = tn_plan_new(pipeline);
    tn_plan_apply_all(plan, steps);
    for (const tn_step *step = steps.items; step && step < steps.items + steps.count; step++) {
        if (step->kind != TN_STEP_PARTITION)
            continue;
        tn_graph graph = tn_plan_link(plan);
        TN_EACH (stage, graph.stages) {
            int loops = stage->all_axes.count;
            bool is_free = tn_stage_runs(&graph, stage) && stage->kind == TN_STAGE_DEFINED &&
                           !stage->for_axes.count && !stage->limits.count &&
                           !tn_plan_schedule(plan, stage->id)->first_step &&
                           !tn_plan_schedule(plan, stage->id)->pending.step;
            if (is_free && loops && loops <= MOST_PERMUTED_LOOPS)
                offer(plan, &graph, stage->id, step);
        }
    }
    return plan;
}
