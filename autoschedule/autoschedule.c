/* The automatic scheduler: first the rewrites, then what is computed where, then the loops of each
 * stage, and last the copies that those loops asked for. */
#include "autoschedule/autoschedule.h"

#include "autoschedule/cost.h"
#include "autoschedule/phases.h"
#include "schedule/import/pipeline.h"
#include "schedule/inner_sum.h"
#include "schedule/premises.h"

#include <string.h>

void tn_schedule_plainly(tn_stage_view *v) {
    enum { MOST_LANE_OPERATIONS = 200000 };
    int64_t room = MOST_LANE_OPERATIONS / tn_length(v->s->c, v->stage->body);
    bool can_fold_lanes = v->reducing.count && !tn_inner_levels(v->stage);
    tn_dimension *along = v->plain.count   ? v->plain.items[v->plain.count - 1]
                          : can_fold_lanes ? v->reducing.items[v->reducing.count - 1]
                                           : NULL;
    const tn_loop *lanes =
        tn_split_off(v, along, tn_smaller(v->lanes, tn_power_of_two(room + 1) / 2));
    tn_loop_list inner = {0};
    TN_EACH (d, v->reducing)
        tn_add_loop(v->s, &inner, d->loop);
    tn_add_loop(v->s, &inner, lanes);
    tn_arrange(v, v->plain, inner, v->cycles);
    tn_write_mark(v->s, TN_STEP_VECTORIZE, lanes);
}

static void schedule_stage(tn_scheduler *s, const tn_stage *stage) {
    int written = s->steps.count;
    if (tn_is_contraction(s->c, tn_schedule_of(s, stage)->stage))
        tn_set_add(s->c, &s->contractions, stage->version);
    int made = s->plan->schedules.count;
    if (!tn_member_of(s, stage))
        tn_recode_factors(s, tn_schedule_of(s, stage)->stage);
    for (int end = s->plan->schedules.count; made < end; made++)
        if (tn_plan_stage(s->plan, made)->reduction)
            schedule_stage(s, tn_plan_stage(s->plan, made));
    int put_off = s->deferred.count;
    tn_stage_view view = tn_view_stage(s, stage);
    stage = view.stage;
    if (!tn_can_model(&view))
        tn_schedule_plainly(&view);
    else if (tn_only_moves(&view))
        tn_schedule_move(&view);
    else
        tn_schedule_tiles(&view);
    tn_block_long_sum(s, stage, NULL);
    tn_fetch_next_block(&view);
    tn_write_deferred(s, put_off);
    /* The printed schedule must leave nothing to choose. */
    if (s->steps.count == written && !tn_schedule_of(s, stage)->first_step &&
        !tn_schedule_of(s, stage)->computed.step)
        tn_write(s, TN_STEP_COMPUTE_ROOT, stage, NULL, NULL);
}

static void schedule_copies(tn_scheduler *s) {
    bool has_copies = false;
    TN_EACH (schedule, s->plan->schedules)
        has_copies |= tn_stage_only_copies(schedule->stage);
    if (!has_copies)
        return;
    s->graph = tn_plan_link(s->plan);
    s->bounds = tn_infer_bounds(tn_plan_copy(s->plan), &s->graph);
    if (s->bounds->mismatched)
        tn_refuse_mismatch(s->c, s->bounds->mismatched->schedule, s->bounds->mismatch, "");
    TN_EACH (stage, s->graph.stages)
        if (tn_stage_runs(&s->graph, stage) && tn_stage_only_copies(stage) &&
            !tn_schedule_of(s, stage)->first_loop_step)
            schedule_stage(s, stage);
}

/* Whether the phase wrote a step. */
static bool run_phase(tn_scheduler *s, void (*phase)(tn_scheduler *)) {
    int before = s->steps.count;
    phase(s);
    if (s->steps.count > before)
        s->graph = tn_plan_link(s->plan);
    return s->steps.count > before;
}

static bool merge(tn_scheduler *s, void (*phase)(tn_scheduler *)) {
    bool is_merged = run_phase(s, phase);
    if (is_merged)
        run_phase(s, tn_choose_inlining);
    return is_merged;
}

/* What one round inlines may bring the next temporary up to the product. */
static void condense(tn_scheduler *s) {
    for (int round = 0; round < TN_MAX_RANK && run_phase(s, tn_condense_operands);)
        round++;
}

static void schedule_plan(tn_scheduler *s) {
    s->graph = tn_plan_link(s->plan);
    TN_EACH (stage, s->graph.stages) {
        if (!tn_schedule_of(s, stage)->first_step && stage->kind != TN_STAGE_INPUT &&
            !stage->is_foreign && stage->kind != TN_STAGE_LOOP &&
            !tn_has_pending_intrinsic(s, stage))
            tn_set_add(s->c, &s->free, stage->version);
        for (const tn_stage *home = stage;
             tn_schedule_of(s, stage)->first_step && !stage->is_unbounded && home;
             home = home->home == TN_NO_STAGE ? NULL : tn_plan_stage(s->plan, home->home))
            tn_set_add(s->c, &s->named, home->version);
        if (tn_flow_of(&s->graph, stage).is_constant)
            tn_set_add(s->c, &s->constants, stage->version);
        if (stage->old)
            tn_set_add(s->c, &s->overwritten, stage->old->version);
    }
    run_phase(s, tn_track_extremes);
    run_phase(s, tn_skew_windows);
    /* Terms that are written out no longer show what they have in common. */
    run_phase(s, tn_absorb_reductions);
    run_phase(s, tn_share_common_parts);
    run_phase(s, tn_write_out_short_reductions);
    run_phase(s, tn_choose_inlining);
    bool is_rewritten = false;
    for (int round = 0; round < TN_MAX_RANK && run_phase(s, tn_absorb_reductions); round++)
        is_rewritten = true;
    condense(s);
    is_rewritten |= run_phase(s, tn_simplify_sums);
    if (is_rewritten) {
        run_phase(s, tn_write_out_short_reductions);
        run_phase(s, tn_choose_inlining);
    }
    /* Stages that read two merged ones may turn out the same in their turn. */
    for (int round = 0, merges = 1; round < TN_MAX_RANK && merges; round++) {
        merges = merge(s, tn_share_common_parts);
        merges += merge(s, tn_pair_siblings);
    }
    if (run_phase(s, tn_hoist_invariant_parts))
        condense(s);
    run_phase(s, tn_embed_block_sums);
    if (run_phase(s, tn_divide_deep_products))
        run_phase(s, tn_choose_inlining);
    run_phase(s, tn_choose_epilogues);

    for (int i = s->graph.stages.count - 1; i >= 0; i--) {
        const tn_stage *stage = s->graph.stages.items[i];
        if (tn_stage_runs(&s->graph, stage) && tn_has_pending_intrinsic(s, stage)) {
            int put_off = s->deferred.count;
            tn_schedule_around_intrinsic(s, stage);
            tn_write_deferred(s, put_off);
        }
        if (!tn_stage_runs(&s->graph, stage) || tn_stage_only_copies(stage) ||
            !tn_is_free(s, stage) || tn_schedule_of(s, stage)->inlining)
            continue;
        if (!tn_member_of(s, stage)) {
            s->has_bulk_at_root |= tn_set_has(s->c, &s->bulky, stage->version);
            tn_form_group(s, stage);
        }
        schedule_stage(s, stage);
    }
    tn_write_deferred(s, 0);
    tn_parallelize_fors(s);
    schedule_copies(s);
}

/* The scheduler works in a context of its own. The order of an index's terms follows the order in
 * which they were first made, so only then does replaying its steps give the very same code. */
typedef struct job {
    const tn_pipeline *outer;
    tn_steps steps;
    tn_scheduler_options options;
    tn_context own;
    tn_scheduler scheduler;
} job;

static void run(void *data) {
    job *j = data;
    tn_context *c = &j->own;
    const tn_target *target = j->outer->target;
    const tn_pipeline *pipeline = tn_pipeline_under(c, j->outer, j->outer->premises);
    tn_scheduler *s = &j->scheduler;
    *s = (tn_scheduler){c,
                        tn_follow_steps(pipeline, j->steps),
                        .target = target,
                        j->options.knobs,
                        j->options.threads,
                        j->options.sizes.is_large,
                        .guesses = tn_bind_sizes(pipeline, j->options.sizes.typical)};
    tn_check_tensorization(s->plan, j->steps);
    if (!s->threads)
        s->threads = (int)tn_larger(target->cores, TN_TYPICAL_THREADS);
    tn_scheduler second = *s;
    second.plan = tn_plan_copy(s->plan);
    second.avoids_bulk = true;
    schedule_plan(s);
    if (s->has_bulk_at_root) {
        *s = second;
        schedule_plan(s);
    }
}

static const char *keep(tn_context *c, const char *text) {
    return text ? tn_format(c, "%s", text) : NULL;
}

static void find_classes(void *data) {
    job *j = data;
    *j->options.classes = tn_find_size_classes(&j->scheduler, &j->options, j->outer->c, j->steps);
}

static void run_and_keep(void *data) {
    job *j = data;
    tn_context *c = j->outer->c;
    if (!tn_try(&j->own, run, j))
        tn_fail(c, j->own.error_place, "%s", j->own.error);
    tn_steps steps = {0};
    TN_EACH (step, j->steps)
        TN_PUSH(c, steps, step);
    TN_EACH (written, j->scheduler.steps) {
        tn_step step = {written->kind,
                        written->where,
                        keep(c, written->stage),
                        keep(c, written->other),
                        .amount = written->amount,
                        .results = {keep(c, written->results[0]), keep(c, written->results[1])},
                        .intrinsic = written->intrinsic};
        TN_EACH (loop, written->loops)
            TN_PUSH(c, step.loops, keep(c, loop));
        TN_PUSH(c, steps, step);
    }
    j->steps = steps;
    if (j->options.classes && !tn_try(&j->own, find_classes, j))
        tn_fail(c, j->own.error_place, "%s", j->own.error);
}

tn_steps tn_complete_schedule(const tn_pipeline *pipeline, tn_steps steps,
                              tn_scheduler_options options) {
    tn_context *c = pipeline->c;
    job j = {pipeline, steps, .options = options};
    bool is_done = tn_try(c, run_and_keep, &j);
    tn_context_release(&j.own);
    if (!is_done)
        tn_rethrow(c);
    return j.steps;
}
