/* Writing steps, with names that a person could have chosen. */
#include "schedule/automatic/scheduler.h"

#include <string.h>

static void emit(tn_scheduler *s, tn_step step, const tn_stage *stage, const tn_loop *loop) {
    step.stage = stage->name;
    step.where = stage->where;
    if (loop)
        TN_PUSH(s->c, step.loops, loop->name);
    const tn_step *kept = tn_duplicate(s->c, &step, sizeof step);
    tn_step_apply(s->plan, kept);
    TN_PUSH(s->c, s->steps, kept);
}

void tn_write(tn_scheduler *s, tn_step_kind kind, tn_stage *stage, const char *other,
              const tn_loop *loop) {
    emit(s, (tn_step){kind, .other = other}, stage, loop);
}

static const char *loop_name(tn_context *c, const tn_stage *stage, const char *stem,
                             const char *suffix) {
    const char *name = tn_format(c, "%.24s%s", stem, suffix);
    for (int number = 2;; number++) {
        bool is_taken = !strcmp(name, "in") || !strcmp(name, "or");
        TN_EACH (loop, stage->all_loops)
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

tn_halves tn_write_split(tn_scheduler *s, tn_loop *loop, int64_t factor) {
    const tn_stage *stage = loop->stage;
    emit(s,
         (tn_step){TN_STEP_SPLIT, .amount = factor,
                   .results = {loop_name(s->c, stage, loop->name, "o"),
                               loop_name(s->c, stage, loop->name, "i")}},
         stage, loop);
    return (tn_halves){loop->outer, loop->inner};
}

void tn_write_mark(tn_scheduler *s, tn_step_kind kind, tn_loop *loop) {
    if (loop)
        tn_write(s, kind, loop->stage, NULL, loop);
}

void tn_write_shared_out(tn_scheduler *s, int first) {
    for (int i = first; i < s->shared_out.count; i++) {
        tn_parallel_loops parallel = s->shared_out.items[i];
        const tn_loop *loop = tn_write_fuse(s, parallel.loops);
        if (loop)
            emit(s,
                 (tn_step){TN_STEP_PARALLEL,
                           .amount = tn_thread_points(s, loop->stage, parallel.cycles)},
                 loop->stage, loop);
    }
    s->shared_out.count = first;
}

void tn_write_stream(tn_scheduler *s, tn_stage *stage, int64_t bytes) {
    emit(s, (tn_step){TN_STEP_STREAM, .amount = bytes}, stage, NULL);
}

static tn_names names_of(tn_context *c, tn_loop_list loops) {
    tn_names names = {0};
    TN_EACH (loop, loops)
        TN_PUSH(c, names, loop->name);
    return names;
}

tn_loop *tn_write_fuse(tn_scheduler *s, tn_loop_list loops) {
    if (loops.count < 2)
        return loops.count ? loops.items[0] : NULL;
    const tn_loop *first = loops.items[0];
    const char *name = loop_name(s->c, first->stage, first->name, "f");
    emit(s, (tn_step){TN_STEP_FUSE, .loops = names_of(s->c, loops), .results = {name}},
         first->stage, NULL);
    return first->fused;
}

void tn_add_loop(tn_scheduler *s, tn_loop_list *loops, tn_loop *loop) {
    if (loop)
        TN_PUSH(s->c, *loops, loop);
}

void tn_write_order(tn_scheduler *s, tn_stage *stage, tn_loop_list loops) {
    tn_loop_list order = {0};
    TN_EACH (loop, stage->loops)
        if (tn_loop_find(loops, loop) < 0)
            TN_PUSH(s->c, order, loop);
    TN_EACH (loop, loops)
        TN_PUSH(s->c, order, loop);
    int same = 0;
    while (same < order.count && order.items[same] == stage->loops.items[same])
        same++;
    if (same < order.count)
        emit(s,
             (tn_step){TN_STEP_REORDER,
                       .loops = names_of(
                           s->c, (tn_loop_list){order.items + same, order.count - same, 0})},
             stage, NULL);
}

tn_stage *tn_write_copy(tn_scheduler *s, tn_step_kind kind, tn_stage *stage, const tn_stage *source,
                        const tn_loop *loop) {
    const char *name = stage_name(s, stage, source->name);
    emit(s, (tn_step){kind, .other = source->name, .results = {name}}, stage, loop);
    return tn_plan_find_stage(s->plan, name);
}

tn_stage *tn_write_rfactor(tn_scheduler *s, tn_loop *loop) {
    const char *name = stage_name(s, loop->stage, "parts");
    emit(s, (tn_step){TN_STEP_RFACTOR, .results = {name}}, loop->stage, loop);
    return tn_plan_find_stage(s->plan, name);
}

void tn_write_prefetch(tn_scheduler *s, const tn_stage *source, tn_loop *loop, int64_t distance) {
    if (loop)
        emit(s, (tn_step){TN_STEP_PREFETCH, .other = source->name, .amount = distance}, loop->stage,
             loop);
}
