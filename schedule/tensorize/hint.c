/* When an intrinsic does not fit, finds steps that make it fit, by trying them. */
#include "schedule/steps/steps.h"
#include "schedule/tensorize/match.h"

#include <string.h>

enum { MOST_TRIALS = 300, MOST_AXES = 5, MOST_PACKS = 3, MOST_STEPS = 9 };

typedef struct trial {
    tn_context *c;
    const tn_request *request;
    tn_steps steps;
    tn_plan *plan;
} trial;

static void build(void *data) {
    trial *t = data;
    const tn_request *request = t->request;
    t->plan = tn_plan_new(
        t->c, request,
        tn_signature_new(t->c, request->kernel, request->defines, request->define_count));
    tn_steps_apply(t->plan, t->steps);
    tn_plan_bind(t->plan);
    TN_EACH (stage, t->plan->stages)
        if (stage->intrinsic && tn_stage_runs(stage))
            tn_stage_statement(t->plan, stage, false);
}

typedef struct search {
    tn_context *c;
    const tn_request *request;
    tn_steps steps;
    const tn_step *tensorize;
    const tn_stage *stage;
    tn_loop_list axes;
    tn_stages sources;
    tn_loop *chosen[MOST_AXES];
    int step_count, trials;
    tn_steps remedy;
} search;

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
    TN_EACH (loop, s->stage->loops) {
        int at = tn_loop_find((tn_loop_list){s->chosen, s->axes.count, 0}, loop);
        const tn_index *extent = at < 0 ? NULL : s->axes.items[at]->extent;
        const char *outer = at < 0 ? loop->name : NULL, *name = loop->name;
        if (extent && !extent->count && extent != loop->span) {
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

/* The innermost of the outer loops along which the source is read, or null. */
static const char *pack_loop(search *s, const tn_stage *source, tn_names order,
                             tn_loop_list origins) {
    for (int i = (int)tn_smaller(origins.count, order.count) - 1; i >= 0 && order.items; i--)
        TN_EACH (read, s->stage->reads)
            if (read->stage == source && tn_node_varies_with(s->c, read, origins.items[i]))
                return order.items[i];
    return NULL;
}

static bool mends(search *s, tn_steps remedy, const tn_step *tensorize) {
    tn_steps steps = {0};
    for (int i = 0; i < s->steps.count; i++) {
        for (int j = 0; &s->steps.items[i] == s->tensorize && j < remedy.count; j++)
            TN_PUSH(s->c, steps, remedy.items[j]);
        TN_PUSH(s->c, steps, &s->steps.items[i] == s->tensorize ? *tensorize : s->steps.items[i]);
    }
    tn_context scratch = {0};
    bool fits = tn_try(&scratch, build, &(trial){&scratch, s->request, steps, NULL});
    tn_context_release(&scratch);
    return fits;
}

/* Each bit of `copies` packs one source; the next one adds a write cache. */
static bool try_choice(search *s, unsigned copies) {
    tn_names order = {0};
    tn_loop_list origins = {0};
    tn_steps remedy = arrange(s, &order, &origins);
    TN_EACH (source, s->sources)
        if (copies >> source_at & 1)
            add_step(s, &remedy, (tn_step){TN_STEP_PACK, .other = source->name},
                     pack_loop(s, source, order, origins));
    if (copies >> s->sources.count && !origins.count)
        return false;
    if (copies >> s->sources.count)
        add_step(s, &remedy, (tn_step){TN_STEP_CACHE_WRITE, .amount = 0},
                 order.items[origins.count - 1]);
    tn_step tensorize = *s->tensorize;
    tensorize.loops = (tn_names){order.items + origins.count, 1, 0};
    bool has_moved = strcmp(tensorize.loops.items[0], s->tensorize->loops.items[0]) != 0;
    if (remedy.count != s->step_count || s->trials++ > MOST_TRIALS || !mends(s, remedy, &tensorize))
        return false;
    if (has_moved)
        TN_PUSH(s->c, remedy, tensorize);
    s->remedy = remedy;
    return true;
}

static bool choose_loops(search *s, int count) {
    if (count == s->axes.count) {
        for (unsigned copies = 0; copies < 2U << s->sources.count; copies++)
            if (try_choice(s, copies))
                return true;
        return false;
    }
    /* Loops further out than this are not brought in. */
    int first = (int)tn_larger(s->stage->loops.count - MOST_AXES - 1, 0);
    for (int i = s->stage->loops.count - 1; i >= first; i--) {
        tn_loop *loop = s->stage->loops.items[i];
        s->chosen[count] = loop;
        if (loop->reduces == s->axes.items[count]->reduces &&
            tn_loop_find((tn_loop_list){s->chosen, count, 0}, loop) < 0 &&
            choose_loops(s, count + 1))
            return true;
    }
    return false;
}

static const char *find_hint(const trial *failed, const char *cause) {
    tn_context *c = failed->c;
    const tn_stage *stage = failed->plan->mismatched;
    search s = {c,     failed->request,    failed->steps, stage->tensorization,
                stage, stage->match->axes, .trials = 0};
    tn_pool seen = {0};
    TN_EACH (read, stage->reads)
        if (s.sources.count < MOST_PACKS && tn_set_add(c, &seen, read->stage))
            TN_PUSH(c, s.sources, read->stage);
    if (!s.axes.count || s.axes.count > MOST_AXES)
        return "";
    while (s.step_count <= MOST_STEPS && !choose_loops(&s, 0))
        s.step_count++;
    tn_text text = {0};
    TN_EACH (step, s.remedy) {
        tn_append(c, &text, "%s", step_at ? "; " : "\n  hint: ");
        tn_step_print(c, &text, &step);
    }
    const char *stride = strstr(cause, "needs stride "),
               *end = stride ? strstr(stride, " for '") : NULL;
    if (!text.items)
        return "";
    if (s.remedy.count > 1 || !end)
        return tn_format(c, "%s would make it fit", text.items);
    stride += strlen("needs ");
    return tn_format(c, "%s would give it %.*s", text.items, (int)(end - stride), stride);
}

void tn_check_tensorization(tn_context *c, const tn_request *request, tn_steps steps) {
    bool is_needed = false;
    TN_EACH (step, steps)
        is_needed |= step.kind == TN_STEP_TENSORIZE && !tn_is_micro_kernel(&step);
    trial t = {c, request, steps, NULL};
    if (!is_needed || tn_try(c, build, &t))
        return;
    if (!t.plan || !t.plan->mismatched)
        tn_rethrow(c);
    const char *cause = c->error;
    tn_fail(c, c->error_place, "%s%s", cause, find_hint(&t, cause));
}
