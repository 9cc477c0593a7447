/* Threads for a `for` that holds several stages. */
#include "autoschedule/phases.h"

#include <math.h>

enum { MANY_ITERATIONS = 4 * TN_TYPICAL_THREADS, MOST_TRIALS = 16 };

typedef struct trial {
    const tn_plan *plan;
    tn_step step;
} trial;

static void try_parallel(void *data) {
    const trial *t = data;
    tn_plan *copy = tn_plan_copy(t->plan);
    tn_plan_apply(copy, &t->step);
    tn_graph graph = tn_plan_link(copy);
    tn_infer_bounds(copy, &graph);
}

static bool is_independent(tn_scheduler *s, const tn_stage *stage, const tn_loop *loop) {
    trial t = {s->plan, {TN_STEP_PARALLEL, stage->where, .stage = stage->name}};
    TN_PUSH(s->c, t.step.loops, loop->name);
    bool had_overflowed = s->c->overflowed, is_legal = tn_try(s->c, try_parallel, &t);
    if (!is_legal && tn_ran_out_of_memory(s->c))
        tn_rethrow(s->c);
    s->c->overflowed = had_overflowed;
    return is_legal;
}

/* The cycles of the stages in one outermost `for`. */
typedef struct work {
    double all, largest; /* the latter for one run of one stage */
} work;

static void add_work(const tn_scheduler *s, const tn_stage *stage, work *works) {
    double once =
        (double)tn_count_cycles(s, stage, (int64_t)fmin(tn_count_points(s, stage, NULL), 1e18));
    double all = fmax(once, 1);
    while (stage->home != TN_NO_STAGE) {
        stage = tn_plan_stage(s->plan, stage->home);
        TN_EACH (axis, stage->for_axes)
            all *= (double)tn_larger(tn_typical_value(s, axis->span), 1);
    }
    works[stage->id].all += all;
    works[stage->id].largest = fmax(works[stage->id].largest, once);
}

void tn_parallelize_fors(tn_scheduler *s) {
    work *works = TN_NEW(s->c, work, s->plan->schedules.count);
    TN_EACH (stage, s->graph.stages)
        if (stage->home != TN_NO_STAGE && stage->kind == TN_STAGE_DEFINED &&
            tn_stage_runs(&s->graph, stage))
            add_work(s, stage, works);
    int trials = 0;
    TN_EACH (stage, s->graph.stages) {
        const tn_stage_schedule *schedule = tn_schedule_of(s, stage);
        const tn_loop *loop = schedule->loops.count ? schedule->loops.items[0] : NULL;
        int64_t cycles = (int64_t)fmin(works[stage->id].all, 1e18);
        if (!cycles || !loop || !tn_carries(s, loop) || tn_set_has(s->c, &s->named, stage->version))
            continue;
        /* A few iterations of large stages are better off with threads in each of those. */
        bool has_shares = tn_index_least(s->c, loop->span) >= MANY_ITERATIONS ||
                          works[stage->id].largest < (double)tn_cycles_worth_threads(s);
        TN_EACH (axis, stage->for_axes)
            tn_set_add(s->c, &s->freed, axis);
        if (has_shares && tn_wants_threads(s, stage, cycles) && trials++ < MOST_TRIALS &&
            is_independent(s, stage, loop))
            TN_PUSH(s->c, s->deferred, (tn_parallel_loops){{schedule->loops.items, 1, 1}, cycles});
    }
    tn_write_deferred(s, 0);
}
