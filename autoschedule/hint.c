/* When an intrinsic does not fit, finds steps that make it fit, by trying them. */
#include "autoschedule/scheduler.h"

#include <string.h>

enum { MOST_TRIALS = 300, MOST_AXES = 5, MOST_PACKS = 3, MOST_STEPS = 9, MOST_BYTES = 256 << 20 };

typedef struct search {
    tn_context *c;
    const tn_plan *before; /* as it is just before the tensorize step */
    const tn_step *tensorize;
    tn_steps later;           /* the steps after that */
    tn_loop_list loops, axes; /* of the stage, and of the intrinsic */
    const tn_index **spans;
    tn_nodes reads; /* the first of each tensor that might be packed */
    const tn_loop *chosen[MOST_AXES];
    int step_count, trials;
    tn_steps remedy;
} search;

/* A plan, and the first stage in it that does not fit its intrinsic. */
typedef struct verdict {
    tn_plan *plan;
    tn_graph graph;
    const tn_stage_schedule *misfit;
    tn_mismatch mismatch;
} verdict;

static void judge(verdict *v) {
    v->graph = tn_plan_link(v->plan);
    tn_bounds *bounds = tn_infer_bounds(v->plan, &v->graph);
    TN_EACH (stage, v->graph.stages) {
        if (v->misfit || !tn_stage_runs(&v->graph, stage))
            continue;
        v->mismatch = tn_find_mismatch(bounds, tn_bounded(bounds, stage->id));
        v->misfit = v->mismatch.cause ? tn_plan_schedule(v->plan, stage->id) : NULL;
    }
}

tn_mismatch tn_find_misfit(const tn_plan *plan) {
    verdict v = {.plan = tn_plan_copy(plan)};
    judge(&v);
    return v.mismatch;
}

static void add_step(search *s, tn_steps *steps, tn_step step, const char *loop) {
    step.stage = s->tensorize->stage;
    step.where = s->tensorize->where;
    if (loop)
        TN_PUSH(s->c, step.loops, loop);
    TN_PUSH(s->c, *steps, step);
}

/* Splits the chosen loops to the intrinsic's extents and puts them last. Leaves the new order. */
static tn_steps arrange(search *s, tn_names *order, tn_loop_list *origins) {
    tn_context *c = s->c;
    tn_steps steps = {0};
    tn_names before = {0};
    const char *inner[MOST_AXES] = {0};
    TN_EACH (loop, s->loops) {
        int at = tn_loop_find((tn_loop_list){s->chosen, s->axes.count, 0}, loop);
        const tn_index *extent = at < 0 ? NULL : s->axes.items[at]->extent;
        const char *outer = at < 0 ? loop->name : NULL, *name = loop->name;
        if (extent && !extent->count && extent != s->spans[loop->id]) {
            outer = tn_format(c, "%so", loop->name);
            name = tn_format(c, "%si", loop->name);
            add_step(s, &steps,
                     (tn_step){TN_STEP_SPLIT, .amount = extent->constant, .results = {outer, name}},
                     loop->name);
        }
        if (outer) {
            TN_PUSH(c, before, outer);
            TN_PUSH(c, *order, outer);
            TN_PUSH(c, *origins, loop);
        }
        if (at >= 0) {
            TN_PUSH(c, before, name);
            inner[at] = name;
        }
    }
    for (int i = 0; i < s->axes.count; i++)
        TN_PUSH(c, *order, inner[i]);
    int same = 0;
    while (same < before.count && same < order->count && order->items[same] == before.items[same])
        same++;
    if (same < order->count)
        add_step(s, &steps,
                 (tn_step){TN_STEP_REORDER, .loops = {order->items + same, order->count - same, 0}},
                 NULL);
    return steps;
}

/* The innermost of the outer loops along which the read moves, or null. */
static const char *pack_loop(search *s, const tn_node *read, tn_names order, tn_loop_list origins) {
    for (int i = (int)tn_smaller(origins.count, order.count) - 1; i >= 0 && order.items; i--)
        if (tn_node_varies_with(s->c, read, origins.items[i]))
            return order.items[i];
    return NULL;
}

typedef struct trial {
    const search *s;
    tn_steps remedy;
    const tn_step *tensorize;
    verdict verdict;
} trial;

static void run_trial(void *data) {
    trial *t = data;
    tn_plan *plan = t->verdict.plan = tn_plan_copy(t->s->before);
    tn_plan_apply_all(plan, t->remedy);
    tn_plan_apply(plan, t->tensorize);
    tn_plan_apply_all(plan, t->s->later);
    judge(&t->verdict);
}

static bool mends(search *s, tn_steps remedy, const tn_step *tensorize) {
    if (s->trials++ > MOST_TRIALS || s->c->allocated > MOST_BYTES)
        return false;
    trial t = {s, remedy, .tensorize = tensorize};
    s->c->overflowed = false;
    return tn_try(s->c, run_trial, &t) && !t.verdict.misfit;
}

/* Each bit of `copies` packs one read; the next one adds a write cache. */
static bool try_choice(search *s, unsigned copies) {
    tn_names order = {0};
    tn_loop_list origins = {0};
    tn_steps remedy = arrange(s, &order, &origins);
    TN_EACH (read, s->reads)
        if (copies >> read_at & 1)
            add_step(s, &remedy, (tn_step){TN_STEP_PACK, .other = read->version->name},
                     pack_loop(s, read, order, origins));
    if (copies >> s->reads.count && !origins.count)
        return false;
    if (copies >> s->reads.count)
        add_step(s, &remedy, (tn_step){TN_STEP_CACHE_WRITE, .amount = 0},
                 order.items[origins.count - 1]);
    tn_step tensorize = *s->tensorize;
    tensorize.loops = (tn_names){order.items + origins.count, 1, 0};
    bool has_moved = strcmp(tensorize.loops.items[0], s->tensorize->loops.items[0]) != 0;
    if (remedy.count != s->step_count || !mends(s, remedy, &tensorize))
        return false;
    if (has_moved)
        TN_PUSH(s->c, remedy, tensorize);
    s->remedy = remedy;
    return true;
}

static bool choose_loops(search *s, int count) {
    if (count == s->axes.count) {
        for (unsigned copies = 0; copies < 2U << s->reads.count; copies++)
            if (try_choice(s, copies))
                return true;
        return false;
    }
    /* Loops further out than this are not brought in. */
    int first = (int)tn_larger(s->loops.count - MOST_AXES - 1, 0);
    for (int i = s->loops.count - 1; i >= first; i--) {
        const tn_loop *loop = s->loops.items[i];
        s->chosen[count] = loop;
        if (loop->reduces == s->axes.items[count]->reduces &&
            tn_loop_find((tn_loop_list){s->chosen, count, 0}, loop) < 0 &&
            choose_loops(s, count + 1))
            return true;
    }
    return false;
}

static const char *find_hint(const verdict *v, tn_steps steps) {
    tn_context *c = v->plan->c;
    const tn_stage_schedule *misfit = v->misfit;
    search s = {c, .tensorize = misfit->tensorized.step, .loops = misfit->loops,
                .axes = misfit->pattern->axes, .spans = tn_whole_spans(c, misfit)};
    if (v->mismatch.is_final || s.tensorize->kind != TN_STEP_TENSORIZE || !s.axes.count ||
        s.axes.count > MOST_AXES)
        return "";
    int at = (int)(s.tensorize - steps.items);
    tn_plan *before = tn_plan_new(v->plan->pipeline);
    tn_plan_apply_all(before, (tn_steps){steps.items, at, 0});
    s.before = before;
    s.later = (tn_steps){steps.items + at + 1, steps.count - at - 1, 0};
    tn_pool seen = {0};
    TN_EACH (read, tn_flow_of(&v->graph, misfit->stage).reads)
        if (s.reads.count < MOST_PACKS && tn_set_add(c, &seen, read->version))
            TN_PUSH(c, s.reads, read);
    while (s.step_count <= MOST_STEPS && !choose_loops(&s, 0))
        s.step_count++;

    tn_text text = {0};
    TN_EACH (step, s.remedy) {
        tn_append(c, &text, "%s", step_at ? "; " : "\n  hint: ");
        tn_step_print(c, &text, &step);
    }
    if (s.remedy.count == 1 && v->mismatch.stride)
        return tn_format(c, "%s would give it stride %s", text.items,
                         tn_index_text(c, v->mismatch.stride));
    return text.items ? tn_format(c, "%s would make it fit", text.items) : "";
}

void tn_check_tensorization(const tn_plan *plan, tn_steps steps) {
    bool is_needed = false;
    TN_EACH (schedule, plan->schedules) {
        is_needed |= schedule->pattern && schedule->tensorized.step->kind == TN_STEP_TENSORIZE;
        if (schedule->pending.step && schedule->first_step && !schedule->tensorized.step)
            TN_REFUSE(plan->c, schedule->pending.step,
                      "the step %s takes '%s' out of the automatic scheduler's hands\n  hint: "
                      "leave that out, or name the loop that '%s' replaces",
                      tn_step_forms[schedule->first_step->kind].name, schedule->stage->name,
                      schedule->pending.step->other);
    }
    if (!is_needed)
        return;
    verdict v = {.plan = tn_plan_copy(plan)};
    judge(&v);
    if (v.misfit)
        tn_refuse_mismatch(plan->c, v.misfit, v.mismatch, find_hint(&v, steps));
}
