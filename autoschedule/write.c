/* Writing steps, with names that a person could have chosen. */
#include "autoschedule/write.h"

#include <string.h>

/* A part that a step has taken out of a stage is the scheduler's too. */
static void adopt(tn_scheduler *s, const tn_stage *part) {
    tn_set_add(s->c, &s->free, part->version);
    if (part->home == TN_NO_STAGE && tn_is_constant(s, part->body))
        tn_set_add(s->c, &s->constants, part->version);
}

static void emit(tn_scheduler *s, tn_step step, const tn_stage *stage, const tn_loop *loop) {
    step.stage = stage->name;
    step.where = step.where.line ? step.where : stage->where;
    if (loop)
        TN_PUSH(s->c, step.loops, loop->name);
    const tn_step *kept = tn_duplicate(s->c, &step, sizeof step);
    int made = s->plan->schedules.count;
    tn_plan_apply(s->plan, kept);
    for (; made < s->plan->schedules.count; made++)
        if (tn_plan_stage(s->plan, made)->kind == TN_STAGE_DEFINED && step.kind != TN_STEP_RFACTOR)
            adopt(s, tn_plan_stage(s->plan, made));
    TN_PUSH(s->c, s->steps, kept);
}

static const tn_stage *stage_of(const tn_scheduler *s, const tn_loop *loop) {
    return tn_plan_stage(s->plan, loop->stage);
}

static const tn_loop *newest_loop(const tn_scheduler *s, const tn_stage *stage) {
    tn_loop_list all = tn_schedule_of(s, stage)->all_loops;
    return all.items[all.count - 1];
}

void tn_write(tn_scheduler *s, tn_step_kind kind, const tn_stage *stage, const char *other,
              const tn_loop *loop) {
    emit(s, (tn_step){kind, .other = other}, stage, loop);
}

static const char *loop_name(const tn_scheduler *s, const tn_loop *of, const char *suffix) {
    tn_context *c = s->c;
    const char *stem = of->name, *name = tn_format(c, "%.24s%s", stem, suffix);
    for (int number = 2;; number++) {
        bool is_taken = !strcmp(name, "in") || !strcmp(name, "or");
        TN_EACH (loop, tn_plan_schedule(s->plan, of->stage)->all_loops)
            is_taken |= !strcmp(loop->name, name);
        if (!is_taken)
            return name;
        name = tn_format(c, "%.24s%s%d", stem, suffix, number);
    }
}

static const char *stage_name(tn_scheduler *s, const tn_stage *stage, const char *suffix) {
    char *name = tn_format(s->c, "%.40s_%.40s", stage->name, suffix);
    for (char *dot = strchr(name, '.'); dot; dot = strchr(dot, '.'))
        *dot = '_';
    return tn_plan_fresh_name(s->plan, name);
}

tn_halves tn_write_split(tn_scheduler *s, const tn_loop *loop, int64_t factor) {
    const tn_stage *stage = stage_of(s, loop);
    emit(s,
         (tn_step){TN_STEP_SPLIT, .amount = factor,
                   .results = {loop_name(s, loop, "o"), loop_name(s, loop, "i")}},
         stage, loop);
    const tn_loop *inner = newest_loop(s, stage);
    return (tn_halves){inner->outer, inner};
}

void tn_write_mark(tn_scheduler *s, tn_step_kind kind, const tn_loop *loop) {
    if (loop)
        tn_write(s, kind, stage_of(s, loop), NULL, loop);
}

void tn_write_deferred(tn_scheduler *s, int first) {
    for (int i = first; i < s->deferred.count; i++) {
        tn_parallel_loops parallel = s->deferred.items[i];
        const tn_loop *loop = tn_write_fuse(s, parallel.loops);
        if (loop)
            emit(s,
                 (tn_step){TN_STEP_PARALLEL,
                           .amount = tn_thread_points(s, stage_of(s, loop), parallel.cycles)},
                 stage_of(s, loop), loop);
    }
    s->deferred.count = first;
}

void tn_write_tensorize(tn_scheduler *s, const tn_step *pending, const tn_loop *loop) {
    emit(s,
         (tn_step){TN_STEP_TENSORIZE, pending->where, .other = pending->other,
                   .intrinsic = pending->intrinsic},
         stage_of(s, loop), loop);
}

void tn_write_stream(tn_scheduler *s, const tn_stage *stage, int64_t bytes) {
    emit(s, (tn_step){TN_STEP_STREAM, .amount = bytes}, stage, NULL);
}

static tn_names names_of(tn_context *c, tn_loop_list loops) {
    tn_names names = {0};
    TN_EACH (loop, loops)
        TN_PUSH(c, names, loop->name);
    return names;
}

const tn_loop *tn_write_fuse(tn_scheduler *s, tn_loop_list loops) {
    if (loops.count < 2)
        return loops.count ? loops.items[0] : NULL;
    const tn_loop *first = loops.items[0];
    const char *name = loop_name(s, first, "f");
    emit(s, (tn_step){TN_STEP_FUSE, .loops = names_of(s->c, loops), .results = {name}},
         stage_of(s, first), NULL);
    return newest_loop(s, stage_of(s, first));
}

void tn_add_loop(tn_scheduler *s, tn_loop_list *loops, const tn_loop *loop) {
    if (loop)
        TN_PUSH(s->c, *loops, loop);
}

void tn_write_order(tn_scheduler *s, const tn_stage *stage, tn_loop_list loops) {
    tn_loop_list order = {0};
    TN_EACH (loop, tn_schedule_of(s, stage)->loops)
        if (tn_loop_find(loops, loop) < 0)
            TN_PUSH(s->c, order, loop);
    TN_EACH (loop, loops)
        TN_PUSH(s->c, order, loop);
    int same = 0;
    while (same < order.count && order.items[same] == tn_schedule_of(s, stage)->loops.items[same])
        same++;
    if (same < order.count)
        emit(s,
             (tn_step){TN_STEP_REORDER,
                       .loops = names_of(
                           s->c, (tn_loop_list){order.items + same, order.count - same, 0})},
             stage, NULL);
}

const tn_stage *tn_write_copy(tn_scheduler *s, tn_step_kind kind, const tn_stage *stage,
                              const tn_stage *source, const tn_loop *loop) {
    const char *name = stage_name(s, stage, source->name);
    /* What is copied may change from one iteration of a `for` to the next. */
    bool is_outermost = !loop && (kind == TN_STEP_PACK || kind == TN_STEP_WINDOW);
    TN_EACH (outer, tn_schedule_of(s, stage)->loops)
        loop = is_outermost && tn_carries(s, outer) ? outer : loop;
    emit(s, (tn_step){kind, .other = source->name, .results = {name}}, stage, loop);
    const tn_stage *copy = tn_plan_find(s->plan, name);
    /* What a group computes a block at a time is never whole, so it is copied with each block. */
    const tn_member *member =
        is_outermost && !loop ? tn_member_of(s, tn_writer_of(s, source)) : NULL;
    const tn_member *reader = member ? tn_member_of(s, stage) : NULL;
    if (reader && reader->group == member->group)
        tn_write(s, TN_STEP_COMPUTE_AT, copy, member->group->sink->name, member->group->site);
    return copy;
}

static const tn_stage *make_stage(tn_scheduler *s, tn_step step, const tn_stage *stage,
                                  const char *suffix) {
    step.results[0] = stage_name(s, stage, suffix);
    emit(s, step, stage, NULL);
    return tn_plan_find(s->plan, step.results[0]);
}

const tn_stage *tn_write_rewrite(tn_scheduler *s, tn_step_kind kind, const tn_stage *stage,
                                 tn_loop_list axes, int64_t amount) {
    return make_stage(s, (tn_step){kind, .loops = names_of(s->c, axes), .amount = amount}, stage,
                      kind == TN_STEP_FACTOR ? "sum" : "part");
}

const tn_stage *tn_write_merge(tn_scheduler *s, tn_step_kind kind, const tn_stage *first,
                               const tn_stage *second) {
    return make_stage(s, (tn_step){kind, .other = second->name}, first, second->name);
}

const tn_stage *tn_write_rfactor(tn_scheduler *s, const tn_loop *loop) {
    const char *name = stage_name(s, stage_of(s, loop), "parts");
    emit(s, (tn_step){TN_STEP_RFACTOR, .results = {name}}, stage_of(s, loop), loop);
    return tn_plan_find(s->plan, name);
}

void tn_write_prefetch(tn_scheduler *s, const tn_stage *source, const tn_loop *loop,
                       int64_t distance) {
    if (loop && !tn_schedule_of(s, source)->inlining)
        emit(s, (tn_step){TN_STEP_PREFETCH, .other = source->name, .amount = distance},
             stage_of(s, loop), loop);
}
