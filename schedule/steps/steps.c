/* Looks up a step's names, and applies the steps that only record a choice. */
#include "schedule/steps/action.h"

#include <string.h>

enum { MOST_LOOPS = 96 }; /* of one stage, split and fused ones included */

static const tn_stage *find_stage(const tn_action *a, const char *name) {
    const tn_stage *stage = tn_plan_find(a->plan, name);
    if (stage)
        return stage;
    tn_names names = {0};
    TN_EACH (id, a->plan->order)
        TN_PUSH(a->c, names, tn_plan_stage(a->plan, id)->name);
    TN_REFUSE_ACTION(a, "there is no tensor or stage '%s'%s", name,
                     tn_suggest(a->c, name, names.items, names.count));
}

static bool has_loop(const tn_action *a, const tn_stage *stage, const char *name) {
    TN_EACH (loop, tn_plan_schedule(a->plan, stage->id)->all_loops)
        if (!strcmp(loop->name, name))
            return true;
    return false;
}

/* The stage itself, unless the loop is that of a `for` around it. */
static const tn_stage *find_owner(const tn_action *a, const tn_stage *stage, const char *name) {
    const tn_stage *owner = stage;
    while (!has_loop(a, owner, name) && owner->home != TN_NO_STAGE)
        owner = tn_plan_stage(a->plan, owner->home);
    return has_loop(a, owner, name) ? owner : stage;
}

static const tn_loop *find_loop(const tn_action *a, const tn_stage *stage, const char *name) {
    const tn_stage_schedule *schedule = tn_plan_schedule(a->plan, stage->id);
    tn_names names = {0};
    tn_text list = {0};
    TN_EACH (loop, schedule->loops) {
        if (!strcmp(loop->name, name))
            return loop;
        TN_PUSH(a->c, names, loop->name);
    }
    TN_EACH (loop, schedule->all_loops) {
        if (loop->outer && !strcmp(loop->parent->name, name))
            TN_REFUSE_ACTION(a, "loop '%s' of '%s' has been split into '%s' and '%s'", name,
                             stage->name, loop->outer->name, loop->name);
        TN_EACH (part, loop->parts)
            if (!strcmp(part->name, name))
                TN_REFUSE_ACTION(a, "loop '%s' of '%s' has been fused into '%s'", name, stage->name,
                                 loop->name);
    }
    TN_EACH (known, names)
        tn_append(a->c, &list, "%s%s", known_at ? ", " : "\n  hint: its loops are ", known);
    TN_REFUSE_ACTION(a, "'%s' has no loop '%s'%s%s", stage->name, name,
                     tn_suggest(a->c, name, names.items, names.count),
                     list.items ? list.items : "");
}

const char *tn_action_result_name(const tn_action *a, const char *suffix) {
    const char *name = a->step->results[0];
    if (!name)
        return tn_plan_fresh_name(a->plan, tn_format(a->c, "%s.%s", a->stage->name, suffix));
    if (tn_plan_find(a->plan, name))
        TN_REFUSE_ACTION(a, "there is already a tensor or stage '%s'", name);
    return name;
}

tn_stage *tn_action_new_stage(const tn_action *a, const char *name, tn_stage_kind kind,
                              tn_type type) {
    tn_stage *stage =
        tn_stage_new(a->c, a->plan->schedules.count, name, kind, type, a->step->where);
    tn_stage_set_home(stage, a->stage->home);
    return stage;
}

static void check_movable(const tn_action *a) {
    const tn_stage *stage = a->stage;
    if (tn_stage_is_output(stage) || stage->kind == TN_STAGE_PADDING)
        TN_REFUSE_ACTION(a, "'%s' is an output, which must be computed whole", stage->name);
    if (tn_placement_obstacle(stage))
        TN_REFUSE_ACTION(a, "'%s' %s, so it is computed whole, in its turn", stage->name,
                         tn_placement_obstacle(stage));
    if (stage->is_unbounded)
        TN_REFUSE_ACTION(
            a, "the sizes do not bound what is read of '%s', so it is computed at each read",
            stage->name);
    if (stage->kind == TN_STAGE_PACK &&
        (a->step->kind != TN_STEP_COMPUTE_AT || a->schedule->computed.loop ||
         a->other->id == stage->consumer))
        TN_REFUSE_ACTION(a, "'%s' is a pack, which stays at the loop it was made for", stage->name);
    if (a->schedule->inlining)
        TN_REFUSE_ACTION(a, "'%s' is inlined", stage->name);
}

static void apply_inline(const tn_action *a) {
    tn_stage_schedule *schedule = a->schedule;
    const char *name = a->stage->name;
    if (schedule->inlining)
        return;
    check_movable(a);
    if (a->stage->reduction)
        TN_REFUSE_ACTION(
            a,
            "'%s' is a reduction\n  hint: compute_at or epilogue would keep it close to its "
            "reader",
            name);
    if (a->stage->kind != TN_STAGE_DEFINED)
        TN_REFUSE_ACTION(a, "'%s' is a %s, which is nothing but a copy", name,
                         a->stage->kind == TN_STAGE_WINDOW ? "window" : "snapshot");
    if (schedule->first_loop_step || schedule->computed.step || schedule->stored.step)
        TN_REFUSE_ACTION(a, "'%s' has been given loops or a place, which it would lose", name);
    schedule->inlining = a->step;
}

static void apply_compute_root(const tn_action *a) {
    if (tn_stage_is_output(a->stage) || a->stage->kind == TN_STAGE_PADDING ||
        tn_placement_obstacle(a->stage) ||
        (a->stage->kind == TN_STAGE_PACK && !a->schedule->computed.loop))
        return;
    check_movable(a);
    a->schedule->computed = (tn_site){NULL, a->step};
}

static void apply_place(const tn_action *a) {
    check_movable(a);
    if (a->other == a->stage)
        TN_REFUSE_ACTION(a, "'%s' cannot be placed in its own loops", a->stage->name);
    *(a->step->kind == TN_STEP_COMPUTE_AT ? &a->schedule->computed : &a->schedule->stored) =
        (tn_site){a->loop, a->step};
}

/* Whether the two fit together shows once epilogues are in place. */
static void apply_compute_with(const tn_action *a) {
    if (a->schedule->inlining || a->stage->kind != TN_STAGE_DEFINED)
        TN_REFUSE_ACTION(a, "'%s' does not compute an output", a->stage->name);
    a->schedule->computed = (tn_site){a->loop, a->step};
}

static void apply_epilogue(const tn_action *a) {
    if (!a->stage->reduction)
        TN_REFUSE_ACTION(a, "'%s' is not a reduction\n  hint: %s.inline() would do the same",
                         a->stage->name, a->stage->name);
    if (a->schedule->epilogue)
        TN_REFUSE_ACTION(a, "'%s' already has the epilogue '%s'", a->stage->name,
                         a->schedule->epilogue->other);
    if (a->other->reduction || a->other->kind != TN_STAGE_DEFINED)
        TN_REFUSE_ACTION(a, "'%s' is not an elementwise stage", a->other->name);
    a->schedule->epilogue = a->step;
}

/* The cache has no loops of its own, so its name stands for the stage that it serves. */
static void apply_cache_write(const tn_action *a) {
    if (a->schedule->cached.step)
        TN_REFUSE_ACTION(a, "'%s' already has a write cache", a->stage->name);
    a->schedule->cached = (tn_site){a->loop, a->step};
    a->schedule->cache_name = tn_action_result_name(a, "cache");
    tn_plan_register_name(a->plan, a->schedule->cache_name, a->stage->id);
}

static void apply_subtotal(const tn_action *a) {
    tn_action_check_reduces(a);
    if (a->schedule->subtotal.step)
        TN_REFUSE_ACTION(a, "'%s' already takes subtotals", a->stage->name);
    a->schedule->subtotal = (tn_site){a->loop, a->step};
}

static void apply_prefetch(const tn_action *a) {
    enum { FARTHEST = 1 << 20 };
    if (a->step->amount < 0 || a->step->amount > FARTHEST)
        TN_REFUSE_ACTION(a, "the distance must be from 0 to %d iterations", FARTHEST);
    tn_plan_edit(a->plan, a->other->id)->is_prefetched = true;
    TN_PUSH(a->c, a->schedule->prefetches, (tn_prefetch){a->other->id, {a->loop, a->step}});
}

static void apply_stream(const tn_action *a) {
    a->schedule->streams = true;
    a->schedule->streamed_bytes = a->step->amount;
}

static void (*const appliers[TN_STEP_COUNT])(const tn_action *) = {
    [TN_STEP_SPLIT] = tn_apply_split,
    [TN_STEP_REORDER] = tn_apply_reorder,
    [TN_STEP_FUSE] = tn_apply_fuse,
    [TN_STEP_UNROLL] = tn_apply_mark,
    [TN_STEP_VECTORIZE] = tn_apply_mark,
    [TN_STEP_PARALLEL] = tn_apply_mark,
    [TN_STEP_INLINE] = apply_inline,
    [TN_STEP_COMPUTE_ROOT] = apply_compute_root,
    [TN_STEP_COMPUTE_AT] = apply_place,
    [TN_STEP_STORE_AT] = apply_place,
    [TN_STEP_EPILOGUE] = apply_epilogue,
    [TN_STEP_PACK] = tn_apply_pack,
    [TN_STEP_WINDOW] = tn_apply_window,
    [TN_STEP_CACHE_WRITE] = apply_cache_write,
    [TN_STEP_RFACTOR] = tn_apply_rfactor,
    [TN_STEP_SUBTOTAL] = apply_subtotal,
    [TN_STEP_UNSIGN] = tn_apply_recode,
    [TN_STEP_SIGN] = tn_apply_recode,
    [TN_STEP_UNBIAS] = tn_apply_unbias,
    [TN_STEP_PREFETCH] = apply_prefetch,
    [TN_STEP_STREAM] = apply_stream,
    [TN_STEP_TENSORIZE] = tn_apply_tensorize,
    [TN_STEP_COMPUTE_WITH] = apply_compute_with,
    [TN_STEP_FACTOR] = tn_apply_factor,
    [TN_STEP_HOIST] = tn_apply_hoist,
    [TN_STEP_RESHAPE] = tn_apply_reshape,
    [TN_STEP_WRITE_OUT] = tn_apply_write_out,
    [TN_STEP_TRACK] = tn_apply_track,
    [TN_STEP_UNSWITCH] = tn_apply_unswitch,
    [TN_STEP_NARROW] = tn_apply_narrow,
    [TN_STEP_SKEW] = tn_apply_skew,
    [TN_STEP_ABSORB] = tn_apply_absorb,
    [TN_STEP_PAIR] = tn_apply_pair,
    [TN_STEP_SHARE] = tn_apply_share,
    [TN_STEP_EMBED] = tn_apply_embed,
    [TN_STEP_CONDENSE] = tn_apply_condense,
    [TN_STEP_SQUEEZE] = tn_apply_squeeze,
};

/* Notes that the step names the stage, so that the automatic scheduler leaves that alone. Rewrites
 * do not count, nor does a tensorize with no loop, which asks the scheduler for help. */
static void mention(const tn_action *a, const tn_stage *stage, bool uses_loops) {
    tn_stage_schedule *schedule = tn_plan_edit(a->plan, stage->id);
    if (stage->kind == TN_STAGE_INPUT)
        TN_REFUSE_ACTION(a, "'%s' is an input, not a stage", stage->name);
    if (uses_loops && schedule->inlining)
        TN_REFUSE_ACTION(a, "'%s' is inlined, and has no loops", stage->name);
    if (schedule->all_loops.count > MOST_LOOPS)
        TN_REFUSE_ACTION(a, "'%s' has more than %d loops, the limit", stage->name, MOST_LOOPS);
    if (tn_step_forms[a->step->kind].only_rewrites ||
        (a->step->kind == TN_STEP_TENSORIZE && !uses_loops))
        return;
    if (!schedule->first_step)
        schedule->first_step = a->step;
    if (!schedule->first_loop_step && uses_loops)
        schedule->first_loop_step = a->step;
}

/* Finds the step's loops, which are those of `named` or of a `for` around it, and gives their
 * stage. */
static const tn_stage *find_loops(tn_action *a, const tn_stage *named) {
    const tn_stage *owner =
        a->step->loops.count ? find_owner(a, named, a->step->loops.items[0]) : named;
    mention(a, owner, a->step->loops.count > 0);
    TN_EACH (name, a->step->loops) {
        const tn_stage *other = has_loop(a, owner, name) ? owner : find_owner(a, named, name);
        if (other != owner && has_loop(a, other, name))
            TN_REFUSE_ACTION(a,
                             "loops '%s' and '%s' cannot be taken together: one is that of a "
                             "`for`, which runs other stages too",
                             a->loops.items[0]->name, name);
        const tn_loop *loop = find_loop(a, owner, name);
        if (tn_loop_find(a->loops, loop) >= 0)
            TN_REFUSE_ACTION(a, "loop '%s' is named twice", name);
        TN_PUSH(a->c, a->loops, loop);
    }
    a->loop = a->loops.count ? a->loops.items[0] : NULL;
    return owner;
}

static bool only_runs_loops(tn_step_kind kind) {
    return kind == TN_STEP_SPLIT || kind == TN_STEP_REORDER || kind == TN_STEP_FUSE ||
           kind == TN_STEP_UNROLL || kind == TN_STEP_VECTORIZE || kind == TN_STEP_PARALLEL;
}

/* The stage that a step on the loop of a `for` of several statements acts on: the whole `for`, or
 * the statement that the step names. */
static const tn_stage *choose_subject(const tn_action *a, const tn_stage *named) {
    tn_step_kind kind = a->step->kind;
    if (a->stage->kind != TN_STAGE_LOOP || only_runs_loops(kind))
        return a->stage;
    if (kind == TN_STEP_SUBTOTAL)
        tn_action_check_reduces(a);
    if (kind != TN_STEP_PREFETCH && kind != TN_STEP_CACHE_WRITE && kind != TN_STEP_RFACTOR)
        TN_REFUSE_ACTION(a,
                         "loop '%s' runs several statements, and this step takes the loops of one\n"
                         "  hint: where no iteration depends on another, write '%s' as an axis of "
                         "each statement",
                         a->loop->name, a->loop->name);
    mention(a, named, true);
    return named;
}

void tn_plan_apply(tn_plan *plan, const tn_step *step) {
    /* A provider is offered the stages that no step mentions, so that waits for the last step. */
    if (step->kind == TN_STEP_PARTITION)
        return;
    tn_action a = {.plan = plan, .c = plan->c, .step = step};
    /* These name a loop of the other stage. */
    bool is_placing = step->kind == TN_STEP_COMPUTE_AT || step->kind == TN_STEP_STORE_AT ||
                      step->kind == TN_STEP_COMPUTE_WITH;
    bool is_copying = step->kind == TN_STEP_PACK || step->kind == TN_STEP_WINDOW;
    const tn_stage *named = a.stage = find_stage(&a, step->stage);
    if (is_placing || is_copying)
        mention(&a, a.stage, is_copying);
    else
        a.stage = find_loops(&a, a.stage);
    if (strchr(tn_step_forms[step->kind].arguments, 't'))
        a.other = find_stage(&a, step->other);
    if (is_placing)
        a.other = find_loops(&a, a.other);
    else if (is_copying)
        find_loops(&a, a.stage);
    else if (step->kind == TN_STEP_EPILOGUE)
        mention(&a, a.other, false);
    a.stage = choose_subject(&a, named);
    a.schedule = tn_plan_edit(plan, a.stage->id);
    if (strchr(tn_step_forms[step->kind].arguments, '#') && step->amount < 0)
        TN_REFUSE_ACTION(&a, "the threshold %s", "is negative");
    appliers[step->kind](&a);
}

void tn_plan_apply_all(tn_plan *plan, tn_steps steps) {
    for (int i = 0; i < steps.count; i++)
        tn_plan_apply(plan, &steps.items[i]);
}
