/* partition: hands whole stages to a provider's intrinsics. */
#include "schedule/steps/steps.h"
#include "schedule/tensorize/match.h"

enum { MOST_PERMUTED_LOOPS = 5 };

void tn_apply_partition(const tn_action *a) {
    const tn_request *request = a->plan->request;
    request->find_provider(request->data, a->step->other, a->step->where);
    TN_PUSH(a->c, a->plan->partitions, a->step);
}

typedef struct trial {
    tn_plan *plan;
    tn_stage *stage;
} trial;

static void try_building(void *data) {
    trial *t = data;
    tn_bind_loops(t->plan, t->stage);
    tn_stage_statement(t->plan, t->stage, false);
}

/* Tries the intrinsic on the stage's loops as they are now, and leaves no trace of that. */
static bool accepts(tn_plan *plan, tn_stage *stage) {
    stage->tensorized = stage->loops.items[0];
    tn_stage before = *stage;
    bool is_accepted = tn_try(plan->c, try_building, &(trial){plan, stage});
    *stage = before;
    plan->mismatched = NULL;
    TN_EACH (loop, stage->loops)
        loop->kind = TN_LOOP_SERIAL;
    if (!is_accepted && !plan->c->error_place.file)
        tn_rethrow(plan->c);
    plan->c->error = NULL;
    return is_accepted;
}

static void swap(tn_loop_list loops, int a, int b) {
    tn_loop *loop = loops.items[a];
    loops.items[a] = loops.items[b];
    loops.items[b] = loop;
}

static bool accepts_some_order(tn_plan *plan, tn_stage *stage, int fixed) {
    if (fixed == stage->loops.count)
        return accepts(plan, stage);
    for (int i = fixed; i < stage->loops.count; i++) {
        swap(stage->loops, fixed, i);
        if (accepts_some_order(plan, stage, fixed + 1))
            return true;
        swap(stage->loops, fixed, i);
    }
    return false;
}

static void offer(tn_plan *plan, tn_stage *stage, const tn_step *step, tn_intrinsics intrinsics) {
    stage->tensorization = step;
    TN_EACH (intrinsic, intrinsics) {
        const tn_definition *definition = intrinsic->definitions.items[0];
        stage->intrinsic = intrinsic;
        if (definition->axes.count + definition->reduction_axes.count <= stage->loops.count &&
            accepts_some_order(plan, stage, 0)) {
            stage->mention = stage->loop_step = step;
            return;
        }
    }
    stage->intrinsic = NULL;
    stage->tensorized = NULL;
    stage->tensorization = NULL;
}

void tn_plan_partition(tn_plan *plan) {
    const tn_request *request = plan->request;
    TN_EACH (step, plan->partitions) {
        tn_plan_link(plan);
        tn_intrinsics intrinsics = request->find_provider(request->data, step->other, step->where);
        TN_EACH (stage, plan->stages) {
            bool is_free =
                tn_stage_runs(stage) && stage->kind == TN_STAGE_DEFINED && !stage->mention;
            if (is_free && stage->loops.count && stage->loops.count <= MOST_PERMUTED_LOOPS)
                offer(plan, stage, step, intrinsics);
        }
    }
    plan->partitions.count = 0;
}
