/* split, reorder, fuse, unroll, vectorize and parallel. */
#include "schedule/steps/action.h"

#include <string.h>

static const char *const kind_names[] = {"serial", "parallel", "unrolled", "vectorized"};

/* Refuses to change a loop that an intrinsic has replaced. */
static void check_untensorized(const tn_action *a, const tn_loop *loop) {
    tn_site tensorized = a->schedule->tensorized;
    tn_loop_list loops = a->schedule->loops;
    if (tensorized.loop && tn_loop_find(loops, loop) >= tn_loop_find(loops, tensorized.loop))
        TN_REFUSE_ACTION(a, "loop '%s' has been replaced by '%s'", loop->name,
                         tensorized.step->other);
}

void tn_action_check_unmixed(const tn_action *a) {
    if (a->loop->is_mixed)
        TN_REFUSE_ACTION(a,
                         "'%s' joins a reduction loop with another loop, and can only run as it is",
                         a->loop->name);
}

void tn_action_check_reduces(const tn_action *a) {
    tn_action_check_unmixed(a);
    if (!a->loop->reduces)
        TN_REFUSE_ACTION(a, "'%s' is not a reduction loop", a->loop->name);
}

static void check_unmarked(const tn_action *a, const tn_loop *loop) {
    check_untensorized(a, loop);
    tn_loop_kind kind = tn_mark_of(a->schedule, loop).kind;
    if (kind != TN_LOOP_SERIAL)
        TN_REFUSE_ACTION(a, "loop '%s' is already %s", loop->name, kind_names[kind]);
}

static bool is_taken(const tn_action *a, const char *name) {
    TN_EACH (loop, a->schedule->loops)
        if (!strcmp(loop->name, name) && tn_loop_find(a->loops, loop) < 0)
            return true;
    return false;
}

/* Adds the loop that is the step's result number `which`. */
static const tn_loop *add_result(const tn_action *a, int which, const char *suffix, tn_loop form) {
    const char *name = a->step->results[which];
    if (name && is_taken(a, name))
        TN_REFUSE_ACTION(a, "'%s' already has a loop '%s'", a->stage->name, name);
    if (!name)
        for (name = tn_format(a->c, "%s%s", a->loop->name, suffix); is_taken(a, name);)
            name = tn_format(a->c, "%s_", name);
    form.name = name;
    form.stage = a->stage->id;
    return tn_loop_new(a->c, &a->schedule->all_loops, form);
}

/* Puts `first`, and `second` if there is one, where the step's loops were. */
static void replace_loops(const tn_action *a, const tn_loop *first, const tn_loop *second) {
    tn_loop_list loops = {0};
    TN_EACH (loop, a->schedule->loops) {
        if (loop == a->loop || tn_loop_find(a->loops, loop) < 0)
            TN_PUSH(a->c, loops, loop == a->loop ? first : loop);
        if (loop == a->loop && second)
            TN_PUSH(a->c, loops, second);
    }
    a->schedule->loops = loops;
}

void tn_apply_split(const tn_action *a) {
    check_unmarked(a, a->loop);
    tn_action_check_unmixed(a);
    if (a->step->amount < 1)
        TN_REFUSE_ACTION(a, "the factor for '%s' must be at least 1", a->loop->name);
    /* No extent reaches 2^61, so a wider split means the same. */
    tn_loop half = {.reduces = a->loop->reduces,
                    .level = a->loop->level,
                    .is_ordered = a->loop->is_ordered,
                    .parent = a->loop,
                    .factor = tn_smaller(a->step->amount, (int64_t)1 << 61)};
    half.outer = add_result(a, 0, "_outer", half);
    const tn_loop *inner = add_result(a, 1, "_inner", half);
    if (!strcmp(half.outer->name, inner->name))
        TN_REFUSE_ACTION(a, "both results are named '%s'", inner->name);
    replace_loops(a, half.outer, inner);
}

void tn_apply_reorder(const tn_action *a) {
    int next = 0;
    tn_loop_list loops = {0};
    TN_EACH (loop, a->schedule->loops) {
        const tn_loop *placed = tn_loop_find(a->loops, loop) < 0 ? loop : a->loops.items[next++];
        if (placed != loop)
            check_untensorized(a, loop);
        TN_PUSH(a->c, loops, placed);
    }
    a->schedule->loops = loops;
    a->schedule->reordering = a->step;
}

void tn_apply_fuse(const tn_action *a) {
    if (a->loops.count < 2)
        TN_REFUSE_ACTION(a, "it takes at least %d loops", 2);
    tn_loop fused = {.level = a->loop->level, .parts = a->loops};
    int first = tn_loop_find(a->schedule->loops, a->loop);
    TN_EACH (loop, a->loops) {
        check_unmarked(a, loop);
        if (tn_loop_find(a->schedule->loops, loop) != first + loop_at)
            TN_REFUSE_ACTION(a,
                             "loops '%s' and '%s' are not adjacent, with '%s' outside\n"
                             "  hint: reorder them first",
                             a->loops.items[loop_at - 1]->name, loop->name,
                             a->loops.items[loop_at - 1]->name);
        if (loop->level != fused.level)
            TN_REFUSE_ACTION(a, "only one of '%s' and '%s' belongs to the embedded sum",
                             a->loop->name, loop->name);
        fused.is_mixed |= loop->is_mixed || loop->reduces != a->loop->reduces;
        fused.reduces |= loop->reduces;
        fused.is_ordered |= loop->is_ordered;
    }
    replace_loops(a, add_result(a, 0, "_fused", fused), NULL);
}

void tn_apply_mark(const tn_action *a) {
    tn_loop_kind kind = a->step->kind == TN_STEP_UNROLL      ? TN_LOOP_UNROLLED
                        : a->step->kind == TN_STEP_VECTORIZE ? TN_LOOP_VECTOR
                                                             : TN_LOOP_PARALLEL;
    if (kind == TN_LOOP_PARALLEL && a->loop->reduces)
        TN_REFUSE_ACTION(a, "iterations of '%s' add into the same element; rfactor it first",
                         a->loop->name);
    tn_action_check_unmixed(a);
    if (kind == TN_LOOP_PARALLEL)
        a->schedule->thread_points = a->step->amount;
    if (tn_mark_of(a->schedule, a->loop).kind == kind)
        return;
    check_unmarked(a, a->loop);
    TN_PUSH(a->c, a->schedule->marks, (tn_mark){a->loop, kind, a->step->where});
}
