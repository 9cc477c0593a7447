/* The loops in which a stage is computed and stored: those that steps chose, or else the innermost
 * one of the `for` around it. */
#include "lower/bounds/inference.h"

/* Whether `loop`, if it has parts on both sides of `position`, has the slow ones outside. */
static bool is_cut_in_blocks(const tn_bounded_stage *host, const tn_loop *loop, int position) {
    bool is_inside = false, is_outer_inside = false;
    TN_EACH (running, host->nest) {
        is_inside |= running_at > position && tn_loop_descends(running->loop, loop);
        is_outer_inside |=
            running_at > position && loop->outer && tn_loop_descends(running->loop, loop->outer);
    }
    TN_EACH (running, host->nest)
        if (running_at <= position && tn_loop_descends(running->loop, loop) &&
            (is_outer_inside || (is_inside && loop->parts.count)))
            return false;
    return true;
}

/* For compute_with: how many of the host's first axes the loops down to `site` run along. */
static int count_followed_axes(tn_context *c, const tn_bounded_loop *site, const tn_step *step) {
    const tn_bounded_stage *host = site->owner;
    int count = 0;
    for (int p = 0; p <= site->position; p++) {
        if (host->nest.items[p]->reduces)
            TN_REFUSE(c, step, "loop '%s' reduces, so it would repeat the work",
                      host->nest.items[p]->name);
        TN_EACH (axis, host->stage->result_axes)
            if (axis_at >= count && tn_loop_descends(host->nest.items[p]->loop, axis))
                count = axis_at + 1;
    }
    return count;
}

/* Leaves the stage with the part of its first axes that one iteration of `site` has of the host's.
 * Those parts must not overlap, as threads may compute them at once. */
static void follow_host(tn_bounds *bounds, tn_bounded_stage *b, const tn_bounded_loop *site) {
    tn_context *c = bounds->c;
    const tn_bounded_stage *host = site->owner;
    const tn_step *step = b->schedule->computed.step;
    int shared = count_followed_axes(c, site, step);
    const char *obstacle =
        tn_following_obstacle(bounds->plan, bounds->graph, b->stage, host->stage, shared);
    bool has_blocks = !b->schedule->stored.step;
    TN_EACH (loop, host->schedule->all_loops)
        has_blocks &= is_cut_in_blocks(host, loop, site->position);
    for (int d = 0; host->shifted && d < shared; d++)
        has_blocks &= !tn_loop_descends(host->shifted, host->stage->result_axes.items[d]);
    if (!obstacle && !has_blocks)
        obstacle = "each iteration must have a block of its own, and store it to the output";
    if (obstacle)
        TN_REFUSE(c, step, "'%s' cannot go with '%s': %s", b->stage->name, host->stage->name,
                  obstacle);
    for (int d = 0; d < shared; d++) {
        tn_bounded_loop *axis = tn_bounded_loop_of(b, b->stage->result_axes.items[d]);
        tn_interval part = tn_index_interval(c, host->stage->result_axes.items[d]->var->index,
                                             host->ranges, tn_site_depth(site));
        axis->start = part.lower;
        axis->extent = tn_interval_extent(c, part);
        axis->span = tn_span_of(c, axis->extent, axis->span);
    }
}

/* The loop that a step has placed the stage in. */
static tn_bounded_loop *find_site(tn_bounds *bounds, tn_bounded_stage *b, tn_site site) {
    tn_context *c = bounds->c;
    const tn_stage *stage = b->stage, *result = b->result->stage;
    if (!site.loop)
        return NULL;
    const tn_bounded_stage *host = tn_bounded(bounds, site.loop->stage);
    bool follows = site.step->kind == TN_STEP_COMPUTE_WITH;
    if (!follows && (tn_stage_is_output(stage) || tn_stage_is_output(result)))
        TN_REFUSE(c, site.step, "'%s' is an output, which must be computed whole",
                  tn_stage_is_output(stage) ? stage->name : result->name);
    if (tn_placement_obstacle(result))
        TN_REFUSE(c, site.step, "%s'%s' %s, so it is computed whole, in its turn",
                  result->id == stage->id ? "" : "its epilogue ", result->name,
                  tn_placement_obstacle(result));
    if (!tn_stage_runs(bounds->graph, host->stage) ||
        tn_flow_of(bounds->graph, host->stage).order <= tn_flow_of(bounds->graph, stage).order)
        TN_REFUSE(c, site.step, "'%s' %s '%s'", host->stage->name,
                  follows ? "has no loops that come after" : "does not read", result->name);
    tn_bounded_loop *loop = tn_bounded_loop_of(host, site.loop);
    if (loop->position >= host->vector_start)
        TN_REFUSE(c, site.step,
                  "loop '%s' of '%s' is vectorized or tensorized, or lies in such a loop, so "
                  "nothing can be computed there",
                  loop->name, host->stage->name);
    if (follows)
        follow_host(bounds, b, loop);
    return loop;
}

const tn_bounded_loop *tn_site_in(const tn_bounded_loop *site, int host) {
    while (site && site->owner->stage->id != host)
        site = site->owner->computed;
    return site;
}

/* Whether `site` lies at or inside `outer`. */
static bool lies_in(const tn_bounded_loop *site, const tn_bounded_loop *outer) {
    site = tn_site_in(site, outer->owner->stage->id);
    return site && site->position >= outer->position;
}

static void check_consumers(tn_bounds *bounds, const tn_bounded_stage *b) {
    const tn_bounded_loop *site = b->computed;
    TN_EACH (stage, tn_flow_of(bounds->graph, b->result->stage).consumers) {
        const tn_bounded_stage *consumer = tn_bounded(bounds, stage->id);
        if (consumer != site->owner && !lies_in(consumer->computed, site))
            TN_REFUSE(bounds->c, b->schedule->computed.step,
                      "loop '%s' of '%s' does not enclose '%s', which reads '%s'", site->name,
                      site->owner->stage->name, stage->name, b->result->stage->name);
    }
}

tn_bounded_loops tn_sliding_loops(tn_context *c, const tn_bounded_stage *b) {
    tn_bounded_loops loops = {0};
    for (const tn_bounded_loop *site = b->computed;; site = site->owner->computed) {
        bool is_last = site->owner == b->stored->owner;
        for (int p = is_last ? b->stored->position + 1 : 0; p <= site->position; p++)
            TN_PUSH(c, loops, site->owner->nest.items[p]);
        if (is_last)
            return loops;
    }
}

static void check_storage(tn_context *c, const tn_bounded_stage *b) {
    const tn_bounded_loop *stored = b->stored;
    const tn_step *step = b->schedule->stored.step;
    if (!lies_in(b->computed, stored))
        TN_REFUSE(c, step, "'%s' is not computed inside loop '%s' of '%s'", b->stage->name,
                  stored->name, stored->owner->stage->name);
    TN_EACH_OF (loop, tn_sliding_loops(c, b))
        if (loop->kind == TN_LOOP_PARALLEL)
            TN_REFUSE(c, step, "the %s loop '%s' would share the storage of '%s'",
                      loop->is_spread ? "lanes of vector" : "threads of parallel", loop->name,
                      b->stage->name);
}

static tn_bounded_loop *home_site(tn_bounds *bounds, const tn_stage *stage) {
    if (stage->home == TN_NO_STAGE)
        return NULL;
    const tn_bounded_stage *host = tn_bounded(bounds, stage->home);
    tn_bounded_loop *site = NULL;
    TN_EACH (loop, host->nest)
        site = loop->loop->is_ordered ? loop : site;
    TN_ASSERT(bounds->c, site != NULL);
    tn_site tensorized = host->schedule->tensorized;
    if (tensorized.loop && (site->kind == TN_LOOP_VECTOR || site->position >= host->vector_start))
        TN_REFUSE(
            bounds->c, tensorized.step,
            "each iteration of loop '%s' needs '%s' to be computed in it first\n  hint: where no "
            "iteration depends on another, write it as an axis, not as a `for`",
            site->name, stage->name);
    return site;
}

static _Noreturn void refuse_outside(tn_bounds *bounds, const tn_bounded_stage *b,
                                     const tn_step *step, const tn_bounded_loop *home) {
    tn_context *c = bounds->c;
    const tn_stage *stage = b->stage, *reader = stage->kind == TN_STAGE_PACK
                                                    ? tn_plan_stage(bounds->plan, stage->consumer)
                                                    : stage;
    TN_EACH (read, tn_flow_of(bounds->graph, stage).reads) {
        const tn_stage *source = tn_producer(bounds->plan, read);
        TN_EACH (store, bounds->graph->stages)
            if (source->home != TN_NO_STAGE && store->kind == TN_STAGE_DEFINED &&
                tn_same_tensor(store, source) &&
                (store->id == source->id || (store->old && store->old->id == source->id)))
                TN_REFUSE(c, step, "'%s' must stay inside loop '%s', as %s may depend on %s",
                          stage->name, home->name,
                          tn_reference_text(c, tn_read_reference(c, reader, read), source),
                          tn_reference_text(c, tn_store_reference(c, store, store), source));
    }
    TN_REFUSE(c, step, "'%s' belongs to one iteration of loop '%s', and must stay inside it",
              stage->name, home->name);
}

void tn_place_stage(tn_bounds *bounds, tn_bounded_stage *b) {
    const tn_stage *stage = b->stage;
    const tn_stage_schedule *schedule = b->schedule;
    tn_bounded_loop *home = home_site(bounds, stage);
    b->computed = find_site(bounds, b, schedule->computed);
    b->stored = find_site(bounds, b, schedule->stored);
    if (!home)
        return;
    bool is_hoisted = stage->kind == TN_STAGE_PACK && stage->home == stage->consumer;
    if (b->computed ? !lies_in(b->computed, home) : is_hoisted)
        refuse_outside(bounds, b, schedule->computed.step, home);
    if (b->stored && !lies_in(b->stored, home))
        refuse_outside(bounds, b, schedule->stored.step, home);
    b->computed = b->computed ? b->computed : home;

    const tn_bounded_stage *host = home->owner;
    TN_EACH (binding, host->outer)
        TN_PUSH(bounds->c, b->outer, binding);
    /* Any of the loops of a `for` of several statements may pick a private copy. */
    bool has_copies = host->stage->kind == TN_STAGE_LOOP;
    tn_loop_list lists[] = {host->stage->for_axes,
                            has_copies ? host->schedule->packed : (tn_loop_list){0}};
    for (int i = 0; i < TN_COUNT(lists); i++)
        TN_EACH (loop, lists[i])
            TN_PUSH(bounds->c, b->outer,
                    (tn_binding){loop->var,
                                 tn_index_substitute(bounds->c, loop->var->index, host->values)});
}

void tn_check_sites(tn_bounds *bounds, const tn_bounded_stage *b) {
    if (b->schedule->computed.loop)
        check_consumers(bounds, b);
    if (b->stored)
        check_storage(bounds->c, b);
}
