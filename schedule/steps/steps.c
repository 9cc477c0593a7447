/* Looks up a step's names, and applies the steps that only place a stage. */
#include "schedule/steps/steps.h"

#include <string.h>

enum { MOST_LOOPS = 96 }; /* of one stage, split and fused ones included */

static tn_stage *find_stage(tn_plan *plan, const tn_step *step, const char *name) {
    tn_stage *stage = tn_plan_find_stage(plan, name);
    if (stage)
        return stage;
    tn_names names = {0};
    TN_EACH (candidate, plan->stages)
        TN_PUSH(plan->c, names, candidate->name);
    TN_REFUSE(plan->c, step, "there is no tensor or stage '%s'%s", name,
              tn_suggest(plan->c, name, names.items, names.count));
}

static tn_loop *find_loop(tn_context *c, const tn_step *step, const tn_stage *stage,
                          const char *name) {
    tn_names names = {0};
    tn_text list = {0};
    TN_EACH (loop, stage->loops) {
        if (!strcmp(loop->name, name))
            return loop;
        TN_PUSH(c, names, loop->name);
    }
    TN_EACH (loop, stage->all_loops) {
        if (!strcmp(loop->name, name) && loop->outer)
            TN_REFUSE(c, step, "loop '%s' of '%s' has been split into '%s' and '%s'", name,
                      stage->name, loop->outer->name, loop->inner->name);
        if (!strcmp(loop->name, name) && loop->fused)
            TN_REFUSE(c, step, "loop '%s' of '%s' has been fused into '%s'", name, stage->name,
                      loop->fused->name);
    }
    TN_EACH (known, names)
        tn_append(c, &list, "%s%s", known_at ? ", " : "\n  hint: its loops are ", known);
    TN_REFUSE(c, step, "'%s' has no loop '%s'%s%s", stage->name, name,
              tn_suggest(c, name, names.items, names.count), list.items ? list.items : "");
}

const char *tn_action_result_name(const tn_action *a, const char *suffix) {
    const char *name = a->step->results[0];
    if (!name)
        return tn_plan_fresh_name(a->plan, tn_format(a->c, "%s.%s", a->stage->name, suffix));
    if (tn_plan_find_stage(a->plan, name))
        TN_REFUSE(a->c, a->step, "there is already a tensor or stage '%s'", name);
    return name;
}

static void check_movable(const tn_action *a) {
    const tn_stage *stage = a->stage;
    if (tn_stage_is_output(stage) || stage->kind == TN_STAGE_PADDING)
        TN_REFUSE(a->c, a->step, "'%s' is an output, which must be computed whole", stage->name);
    if (stage->kind == TN_STAGE_PACK &&
        (a->step->kind != TN_STEP_COMPUTE_AT || stage->computed.loop || a->other == stage->reader))
        TN_REFUSE(a->c, a->step, "'%s' is a pack, which stays at the loop it was made for",
                  stage->name);
    if (stage->inlining)
        TN_REFUSE(a->c, a->step, "'%s' is inlined", stage->name);
}

static void apply_inline(const tn_action *a) {
    tn_stage *stage = a->stage;
    if (stage->inlining)
        return;
    check_movable(a);
    if (stage->reduction)
        TN_REFUSE(a->c, a->step,
                  "'%s' is a reduction\n  hint: compute_at or epilogue would keep it close to its "
                  "reader",
                  stage->name);
    if (stage->kind == TN_STAGE_WINDOW)
        TN_REFUSE(a->c, a->step, "'%s' is a window, which is nothing but a copy", stage->name);
    if (stage->loop_step || stage->computed.step || stage->stored.step)
        TN_REFUSE(a->c, a->step, "'%s' has been given loops or a place, which it would lose",
                  stage->name);
    stage->inlining = a->step;
}

static void apply_compute_root(const tn_action *a) {
    if (tn_stage_is_output(a->stage) || a->stage->kind == TN_STAGE_PADDING ||
        (a->stage->kind == TN_STAGE_PACK && !a->stage->computed.loop))
        return;
    check_movable(a);
    a->stage->computed = (tn_site){NULL, a->step};
}

static void apply_site(const tn_action *a) {
    check_movable(a);
    if (a->other == a->stage)
        TN_REFUSE(a->c, a->step, "'%s' cannot be placed in its own loops", a->stage->name);
    *(a->step->kind == TN_STEP_COMPUTE_AT ? &a->stage->computed : &a->stage->stored) =
        (tn_site){a->loop, a->step};
}

static void apply_epilogue(const tn_action *a) {
    if (!a->stage->reduction)
        TN_REFUSE(a->c, a->step, "'%s' is not a reduction\n  hint: %s.inline() would do the same",
                  a->stage->name, a->stage->name);
    if (a->stage->epilogue)
        TN_REFUSE(a->c, a->step, "'%s' already has the epilogue '%s'", a->stage->name,
                  a->stage->epilogue->other);
    if (a->other->reduction || a->other->kind != TN_STAGE_DEFINED)
        TN_REFUSE(a->c, a->step, "'%s' is not an elementwise stage", a->other->name);
    a->stage->epilogue = a->step;
}

/* The cache has no loops of its own: its name stands for the stage whose loops it spans. */
static void apply_cache_write(const tn_action *a) {
    if (a->stage->cached.step)
        TN_REFUSE(a->c, a->step, "'%s' already has a write cache", a->stage->name);
    a->stage->cached = (tn_site){a->loop, a->step};
    a->stage->cache_name = tn_action_result_name(a, "cache");
    tn_plan_name_stage(a->plan, a->stage->cache_name, a->stage);
}

static void apply_subtotal(const tn_action *a) {
    tn_action_check_unmixed(a);
    if (!a->loop->reduces)
        TN_REFUSE(a->c, a->step, "'%s' is not a reduction loop", a->loop->name);
    if (a->stage->subtotal.step)
        TN_REFUSE(a->c, a->step, "'%s' already takes subtotals", a->stage->name);
    a->stage->subtotal = (tn_site){a->loop, a->step};
}

static void apply_prefetch(const tn_action *a) {
    enum { FARTHEST = 1 << 20 };
    if (a->step->amount < 0 || a->step->amount > FARTHEST)
        TN_REFUSE(a->c, a->step, "the distance must be from 0 to %d iterations", FARTHEST);
    a->other->is_prefetched = true;
    TN_PUSH(a->c, a->stage->prefetches, (tn_prefetch){a->other, a->loop, a->step});
}

static void apply_stream(const tn_action *a) {
    a->stage->streams = true;
    a->stage->streamed_bytes = a->step->amount;
}

static void (*const appliers[TN_STEP_COUNT])(const tn_action *) = {
    [TN_STEP_SPLIT] = tn_apply_split,         [TN_STEP_REORDER] = tn_apply_reorder,
    [TN_STEP_FUSE] = tn_apply_fuse,           [TN_STEP_UNROLL] = tn_apply_mark,
    [TN_STEP_VECTORIZE] = tn_apply_mark,      [TN_STEP_PARALLEL] = tn_apply_mark,
    [TN_STEP_INLINE] = apply_inline,          [TN_STEP_COMPUTE_ROOT] = apply_compute_root,
    [TN_STEP_COMPUTE_AT] = apply_site,        [TN_STEP_STORE_AT] = apply_site,
    [TN_STEP_EPILOGUE] = apply_epilogue,      [TN_STEP_PACK] = tn_apply_pack,
    [TN_STEP_WINDOW] = tn_apply_window,       [TN_STEP_CACHE_WRITE] = apply_cache_write,
    [TN_STEP_RFACTOR] = tn_apply_rfactor,     [TN_STEP_UNSIGN] = tn_apply_unsign,
    [TN_STEP_PREFETCH] = apply_prefetch,      [TN_STEP_STREAM] = apply_stream,
    [TN_STEP_TENSORIZE] = tn_apply_tensorize, [TN_STEP_PARTITION] = tn_apply_partition,
    [TN_STEP_SUBTOTAL] = apply_subtotal,
};

static void mention(const tn_action *a, tn_stage *stage, bool uses_loops) {
    if (stage->kind == TN_STAGE_INPUT)
        TN_REFUSE(a->c, a->step, "'%s' is an input, not a stage", stage->name);
    if (uses_loops && stage->inlining)
        TN_REFUSE(a->c, a->step, "'%s' is inlined, and has no loops", stage->name);
    if (stage->all_loops.count > MOST_LOOPS)
        TN_REFUSE(a->c, a->step, "'%s' has more than %d loops, the limit", stage->name, MOST_LOOPS);
    stage->mention = stage->mention ? stage->mention : a->step;
    stage->loop_step = stage->loop_step || !uses_loops ? stage->loop_step : a->step;
}

void tn_step_apply(tn_plan *plan, const tn_step *step) {
    tn_action a = {.plan = plan, .c = plan->c, .step = step};
    bool is_placing = step->kind == TN_STEP_COMPUTE_AT || step->kind == TN_STEP_STORE_AT;
    if (step->stage) {
        a.stage = find_stage(plan, step, step->stage);
        mention(&a, a.stage,
                !is_placing && (step->loops.count || step->kind == TN_STEP_PACK ||
                                step->kind == TN_STEP_WINDOW));
    }
    if (strchr(tn_step_forms[step->kind].arguments, 't'))
        a.other = find_stage(plan, step, step->other);
    if (is_placing || step->kind == TN_STEP_EPILOGUE)
        mention(&a, a.other, is_placing);
    TN_EACH (name, step->loops) {
        tn_loop *loop = find_loop(a.c, step, is_placing ? a.other : a.stage, name);
        if (tn_loop_find(a.loops, loop) >= 0)
            TN_REFUSE(a.c, step, "loop '%s' is named twice", name);
        TN_PUSH(a.c, a.loops, loop);
    }
    if (strchr(tn_step_forms[step->kind].arguments, '#') && step->amount < 0)
        TN_REFUSE(a.c, step, "the threshold %s", "is negative");
    a.loop = a.loops.count ? a.loops.items[0] : NULL;
    appliers[step->kind](&a);
}

void tn_steps_apply(tn_plan *plan, tn_steps steps) {
    for (int i = 0; i < steps.count; i++)
        tn_step_apply(plan, &steps.items[i]);
    tn_plan_partition(plan);
}
