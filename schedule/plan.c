#include "schedule/plan.h"

#include "schedule/names.h"
#include "schedule/read.h"

#include <string.h>

struct tn_plan_family {
    int epoch; /* counts the copies; a schedule made since the last one belongs to a single plan */
    tn_pool spellings, named, patterns;
};

/* The stages that have had one name. Copies of a plan may have given it to different ones. */
typedef struct namesake {
    int id;
    const struct namesake *next;
} namesake;

static const namesake **namesakes(const tn_plan *plan, const char *name) {
    const char *spelling = tn_name_intern(plan->c, &plan->family->spellings, name, NULL);
    return (const namesake **)tn_map_slot(plan->c, &plan->family->named, spelling, NULL);
}

void tn_plan_register_name(tn_plan *plan, const char *name, int id) {
    const namesake **first = namesakes(plan, name);
    *first = TN_MAKE(plan->c, namesake, id, *first);
}

const tn_stage *tn_plan_find(const tn_plan *plan, const char *name) {
    for (const namesake *n = *namesakes(plan, name); n; n = n->next) {
        const tn_stage_schedule *s =
            n->id < plan->schedules.count ? plan->schedules.items[n->id] : NULL;
        if (s && (!strcmp(s->stage->name, name) || (s->cache_name && !strcmp(s->cache_name, name))))
            return s->stage;
    }
    return NULL;
}

const char *tn_plan_fresh_name(const tn_plan *plan, const char *name) {
    const char *fresh = name;
    for (int number = 2; tn_plan_find(plan, fresh); number++)
        fresh = tn_format(plan->c, "%s%d", name, number);
    return fresh;
}

static void unshare_lists(tn_stage_schedule *s) {
    TN_UNSHARE(s->all_loops);
    TN_UNSHARE(s->packed);
    TN_UNSHARE(s->marks);
    TN_UNSHARE(s->prefetches);
}

tn_stage_schedule *tn_plan_add(tn_plan *plan, const tn_stage *stage, int before) {
    tn_context *c = plan->c;
    TN_ASSERT(c, stage->id == plan->schedules.count);
    tn_stage_schedule *schedule = TN_MAKE(c, tn_stage_schedule, stage, stage->all_axes,
                                          stage->all_axes, .epoch = plan->family->epoch);
    unshare_lists(schedule);
    TN_PUSH(c, plan->schedules, schedule);
    /* A tensor's name means its first statement, and the loops of a `for` go by those in it. */
    if (stage->kind != TN_STAGE_LOOP && (stage->kind != TN_STAGE_INPUT || !stage->old))
        tn_plan_register_name(plan, stage->name, stage->id);
    if (stage->is_unbounded)
        schedule->first_step = schedule->inlining =
            TN_MAKE(c, tn_step, TN_STEP_INLINE, .where = stage->where);

    int position = before == TN_NO_STAGE ? plan->order.count : tn_plan_position(plan, before);
    TN_PUSH(c, plan->order, stage->id);
    for (int at = plan->order.count - 1; at > position; at--)
        plan->order.items[at] = plan->order.items[at - 1];
    plan->order.items[position] = stage->id;
    return schedule;
}

tn_plan *tn_plan_new(const tn_pipeline *pipeline) {
    tn_context *c = pipeline->c;
    tn_plan *plan = TN_MAKE(c, tn_plan, c, pipeline, .family = TN_NEW(c, struct tn_plan_family, 1));
    TN_EACH (stage, pipeline->stages)
        tn_plan_add(plan, stage, TN_NO_STAGE);
    TN_EACH (id, pipeline->order)
        plan->order.items[id_at] = id;
    return plan;
}

const bool *tn_find_constants(const tn_plan *plan) {
    bool *is_constant = TN_NEW(plan->c, bool, plan->schedules.count), has_any = false;
    /* Tables, and inlined stages that read no more than those, leave their readers constant. */
    bool *is_neutral = TN_NEW(plan->c, bool, plan->schedules.count);
    TN_EACH (stage, plan->pipeline->stages)
        has_any |= stage->tensor->array && stage->tensor->array->is_const;
    for (int i = 0; has_any && i < plan->order.count; i++) {
        int id = plan->order.items[i];
        const tn_stage *stage = tn_plan_stage(plan, id);
        /* The answer must be the same before and after the plan is linked. */
        bool is_inlined = tn_plan_schedule(plan, id)->inlining;
        is_constant[id] = stage->tensor->array && stage->tensor->array->is_const;
        is_neutral[id] = tn_stage_is_table(stage);
        if (!stage->body ||
            (!is_inlined && (tn_stage_is_output(stage) || stage->tensor->is_updated ||
                             stage->home != TN_NO_STAGE)))
            continue;
        bool reads_others = false;
        TN_EACH_OF (read, tn_reads_in(plan->c, stage->body)) {
            is_constant[id] |= is_constant[read->version->id];
            reads_others |= !is_constant[read->version->id] && !is_neutral[read->version->id];
        }
        is_constant[id] &= !reads_others;
        is_neutral[id] |= is_inlined && !reads_others;
    }
    return is_constant;
}

tn_plan *tn_plan_copy(const tn_plan *plan) {
    tn_context *c = plan->c;
    tn_plan *copy = TN_MAKE(c, tn_plan, c, plan->pipeline, .family = plan->family);
    TN_EACH (id, plan->order) {
        TN_PUSH(c, copy->order, id);
        TN_PUSH(c, copy->schedules, plan->schedules.items[id_at]);
    }
    plan->family->epoch++;
    return copy;
}

tn_stage_schedule *tn_plan_edit(tn_plan *plan, int id) {
    tn_stage_schedule **schedule = &plan->schedules.items[id];
    if ((*schedule)->epoch != plan->family->epoch) {
        *schedule = tn_duplicate(plan->c, *schedule, sizeof **schedule);
        (*schedule)->epoch = plan->family->epoch;
        unshare_lists(*schedule);
    }
    return *schedule;
}

tn_stage *tn_plan_redefine(tn_plan *plan, int id) {
    tn_stage *stage = tn_duplicate(plan->c, tn_plan_stage(plan, id), sizeof *stage);
    tn_plan_edit(plan, id)->stage = stage;
    return stage;
}

const struct tn_pattern **tn_plan_pattern(const tn_plan *plan, const void *intrinsic) {
    return (const struct tn_pattern **)tn_map_slot(plan->c, &plan->family->patterns, intrinsic,
                                                   NULL);
}

tn_mark tn_mark_of(const tn_stage_schedule *schedule, const tn_loop *loop) {
    for (int i = schedule->marks.count - 1; i >= 0; i--)
        if (schedule->marks.items[i].loop == loop)
            return schedule->marks.items[i];
    return (tn_mark){loop, TN_LOOP_SERIAL, TN_NOWHERE};
}

const tn_index **tn_whole_spans(tn_context *c, const tn_stage_schedule *schedule) {
    const tn_index **spans = tn_loop_table(c, schedule->all_loops);
    tn_derive_spans(c, schedule->all_loops, schedule->tensorized.loop, spans);
    return spans;
}
