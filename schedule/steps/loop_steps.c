/* split, reorder, fuse, unroll, vectorize and parallel. */
#include "schedule/steps/steps.h"

#include <string.h>

static const char *const kind_names[] = {"serial", "parallel", "unrolled", "vectorized"};

/* Refuses to change a loop that an intrinsic has replaced. */
static void check_untensorized(const tn_action *a, const tn_loop *loop) {
    const tn_stage *stage = a->stage;
    if (stage->tensorized &&
        tn_loop_find(stage->loops, loop) >= tn_loop_find(stage->loops, stage->tensorized))
        TN_REFUSE(a->c, a->step, "loop '%s' has been replaced by '%s'", loop->name,
                  stage->tensorization->other);
}

void tn_action_check_unmixed(const tn_action *a) {
    if (a->loop->is_mixed)
        TN_REFUSE(a->c, a->step,
                  "'%s' joins a reduction loop with another loop, and can only run as it is",
                  a->loop->name);
}

static void check_plain(const tn_action *a, const tn_loop *loop) {
    check_untensorized(a, loop);
    if (loop->kind != TN_LOOP_SERIAL)
        TN_REFUSE(a->c, a->step, "loop '%s' is already %s", loop->name, kind_names[loop->kind]);
}

static bool is_taken(const tn_action *a, const char *name) {
    TN_EACH (loop, a->stage->loops)
        if (!strcmp(loop->name, name) && tn_loop_find(a->loops, loop) < 0)
            return true;
    return false;
}

static tn_loop *make_result(const tn_action *a, int which, const char *suffix) {
    const char *name = a->step->results[which];
    if (name && is_taken(a, name))
        TN_REFUSE(a->c, a->step, "'%s' already has a loop '%s'", a->stage->name, name);
    if (!name)
        for (name = tn_format(a->c, "%s%s", a->loop->name, suffix); is_taken(a, name);)
            name = tn_format(a->c, "%s_", name);
    return tn_stage_new_loop(a->c, a->stage, name, a->loop->reduces);
}

/* Puts `first`, and `second` if there is one, where the step's loops were. */
static void replace_loops(const tn_action *a, tn_loop *first, tn_loop *second) {
    tn_loop_list loops = {0};
    TN_EACH (loop, a->stage->loops) {
        if (loop == a->loop || tn_loop_find(a->loops, loop) < 0)
            TN_PUSH(a->c, loops, loop == a->loop ? first : loop);
        if (loop == a->loop && second)
            TN_PUSH(a->c, loops, second);
    }
    a->stage->loops = loops;
}

void tn_apply_split(const tn_action *a) {
    tn_loop *loop = a->loop;
    check_plain(a, loop);
    tn_action_check_unmixed(a);
    if (a->step->amount < 1)
        TN_REFUSE(a->c, a->step, "the factor for '%s' must be at least 1", loop->name);
    /* No extent reaches this, so a wider split means the same. */
    loop->factor = tn_smaller(a->step->amount, (int64_t)1 << 61);
    loop->outer = make_result(a, 0, "_outer");
    loop->inner = make_result(a, 1, "_inner");
    loop->outer->parent = loop->inner->parent = loop;
    if (!strcmp(loop->outer->name, loop->inner->name))
        TN_REFUSE(a->c, a->step, "both results are named '%s'", loop->outer->name);
    replace_loops(a, loop->outer, loop->inner);
}

void tn_apply_reorder(const tn_action *a) {
    int next = 0;
    tn_loop_list loops = {0};
    TN_EACH (loop, a->stage->loops) {
        tn_loop *placed = tn_loop_find(a->loops, loop) < 0 ? loop : a->loops.items[next++];
        if (placed != loop)
            check_untensorized(a, loop);
        TN_PUSH(a->c, loops, placed);
    }
    a->stage->loops = loops;
}

void tn_apply_fuse(const tn_action *a) {
    if (a->loops.count < 2)
        TN_REFUSE(a->c, a->step, "it takes at least %d loops", 2);
    tn_loop *fused = make_result(a, 0, "_fused");
    int first = tn_loop_find(a->stage->loops, a->loop);
    TN_EACH (loop, a->loops) {
        check_plain(a, loop);
        if (tn_loop_find(a->stage->loops, loop) != first + loop_at)
            TN_REFUSE(a->c, a->step,
                      "loops '%s' and '%s' are not adjacent, with '%s' outside\n"
                      "  hint: reorder them first",
                      a->loops.items[loop_at - 1]->name, loop->name,
                      a->loops.items[loop_at - 1]->name);
        fused->is_mixed |= loop->is_mixed || loop->reduces != a->loop->reduces;
        fused->reduces |= loop->reduces;
        loop->fused = fused;
    }
    fused->parts = a->loops;
    replace_loops(a, fused, NULL);
}

void tn_apply_mark(const tn_action *a) {
    tn_loop_kind kind = a->step->kind == TN_STEP_UNROLL      ? TN_LOOP_UNROLLED
                        : a->step->kind == TN_STEP_VECTORIZE ? TN_LOOP_VECTOR
                                                             : TN_LOOP_PARALLEL;
    if (kind == TN_LOOP_PARALLEL && a->loop->reduces)
        TN_REFUSE(a->c, a->step, "iterations of '%s' add into the same element; rfactor it first",
                  a->loop->name);
    tn_action_check_unmixed(a);
    if (a->loop->kind != kind)
        check_plain(a, a->loop);
    if (kind == TN_LOOP_PARALLEL)
        a->stage->thread_points = a->step->amount;
    a->loop->kind = kind;
    a->loop->marked = a->step->where;
}
