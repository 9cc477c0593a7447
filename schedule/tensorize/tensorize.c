/* The tensorize step, and the generated micro-kernels. */
#include "schedule/steps/steps.h"
#include "schedule/tensorize/match.h"

#include <string.h>

/* A micro-kernel is a function of its own, whose last loops are vectors. */
typedef struct micro_kernel {
    const char *name;
    bool reduces; /* it also unrolls its other loops that do not reduce */
    int vector_loops;
} micro_kernel;

static const micro_kernel micro_kernels[] = {
    {"multiply_tile", true, 1},
    {"transpose_1xw", false, 1},
    {"interleave", false, 2},
    {"transpose_tile", false, 2},
};

static const micro_kernel *find_micro_kernel(const tn_step *step) {
    for (int i = 0; !step->intrinsic && i < TN_COUNT(micro_kernels); i++)
        if (!strcmp(step->other, micro_kernels[i].name))
            return &micro_kernels[i];
    return NULL;
}

bool tn_is_micro_kernel(const tn_step *step) {
    return find_micro_kernel(step) != NULL;
}

static void expand_micro_kernel(const tn_action *a, const micro_kernel *kernel) {
    tn_stage *stage = a->stage;
    if (kernel->reduces ? stage->reduction != TN_OP_ADD : stage->reduction != TN_OP_NONE)
        TN_REFUSE(a->c, a->step, "'%s' needs %s, which '%s' is not", kernel->name,
                  kernel->reduces ? "a sum" : "an elementwise stage", stage->name);
    int vectors = 0;
    for (int i = stage->loops.count - 1; i >= tn_loop_find(stage->loops, a->loop); i--) {
        tn_loop *loop = stage->loops.items[i];
        if (loop->reduces)
            continue;
        if (vectors++ < kernel->vector_loops)
            loop->kind = TN_LOOP_VECTOR;
        else if (kernel->reduces && loop->kind == TN_LOOP_SERIAL)
            loop->kind = TN_LOOP_UNROLLED;
        loop->marked = a->step->where;
    }
    if (vectors < kernel->vector_loops)
        TN_REFUSE(a->c, a->step, "'%s' needs %d loop%s over the elements of '%s' from '%s' inwards",
                  kernel->name, kernel->vector_loops, kernel->vector_loops > 1 ? "s" : "",
                  stage->name, a->loop->name);
    stage->outline = kernel->name;
}

static void check_usable(const tn_action *a, const tn_kernel *intrinsic) {
    TN_EACH (feature, intrinsic->implementation->features)
        if (!tn_target_has(a->plan->target, feature))
            TN_REFUSE(a->c, a->step, "'%s' requires the feature '%s', which the target %s lacks",
                      intrinsic->name, feature, a->plan->target->name);
    if ((intrinsic->implementation->is_relaxed || intrinsic->is_relaxed) &&
        !a->plan->signature->kernel->is_relaxed)
        TN_REFUSE(a->c, a->step, "'%s' flushes subnormals, so only a relaxed kernel may use it",
                  intrinsic->name);
}

void tn_apply_tensorize(const tn_action *a) {
    tn_stage *stage = a->stage;
    if (stage->tensorized)
        TN_REFUSE(a->c, a->step, "'%s' is already tensorized onto '%s'", stage->name,
                  stage->tensorization->other);
    for (int i = tn_loop_find(stage->loops, a->loop); i < stage->loops.count; i++) {
        const tn_loop *loop = stage->loops.items[i];
        if (loop->kind == TN_LOOP_PARALLEL || loop->is_mixed)
            TN_REFUSE(a->c, a->step, "loop '%s' %s", loop->name,
                      loop->is_mixed ? "joins a reduction loop with another loop" : "is parallel");
    }
    stage->tensorized = a->loop;
    stage->tensorization = a->step;
    stage->intrinsic = a->step->intrinsic;
    if (tn_is_micro_kernel(a->step)) {
        expand_micro_kernel(a, find_micro_kernel(a->step));
        return;
    }
    const tn_request *request = a->plan->request;
    if (!stage->intrinsic)
        stage->intrinsic = request->find_instruction(request->data, a->step->other, a->step->where);
    check_usable(a, stage->intrinsic);
}
