/* A `when` block inside a schedule chooses for a part of the stages. Each arm is then compiled as a
 * kernel of its own that computes just those, so the arms of several blocks add up and do not
 * multiply. What passes from one part to another is computed whole, in its turn. */
#include "schedule/names.h"
#include "schedule/plan.h"
#include "schedule/premises.h"

#include <string.h>

/* Union-find over stages. The least id of a set stands for it. */
static int find(int *firsts, int id) {
    while (firsts[id] != id)
        id = firsts[id] = firsts[firsts[id]];
    return id;
}

static void tie(int *firsts, int a, int b) {
    if (a == TN_NO_STAGE || b == TN_NO_STAGE)
        return;
    a = find(firsts, a);
    b = find(firsts, b);
    firsts[tn_larger(a, b)] = (int)tn_smaller(a, b);
}

typedef TN_LIST(int) ids;

static ids sources_of(tn_context *c, const tn_stage *stage) {
    ids sources = {0};
    TN_EACH_OF (expression, tn_stage_expressions(c, stage))
        TN_EACH_OF (read, tn_reads_in(c, expression))
            TN_PUSH(c, sources, read->version->id);
    return sources;
}

/* `made` maps the name of a step's result to the pipeline's stage that it comes from. */
typedef struct origins {
    const tn_plan *plan;
    tn_pool spellings, made;
} origins;

static const void **made_slot(origins *o, const char *name) {
    tn_context *c = o->plan->c;
    return tn_map_slot(c, &o->made, tn_name_intern(c, &o->spellings, name, NULL), NULL);
}

/* The pipeline's stage that has the name, or that the stage of that name was made from. */
static int find_origin(origins *o, const char *name) {
    const tn_stage *stage = name ? *made_slot(o, name) : NULL;
    stage = name && !stage ? tn_plan_find(o->plan, name) : stage;
    /* What a step makes without being given a name is called after its stage, as C.offset is. */
    const char *dot = name && !stage ? strrchr(name, '.') : NULL;
    return dot     ? find_origin(o, tn_format(o->plan->c, "%.*s", (int)(dot - name), name))
           : stage ? stage->id
                   : TN_NO_STAGE;
}

/* A temporary that nothing needs is never computed. Left in another part than what it reads, it
 * would still have that computed whole. */
static void tie_unused_stages(const tn_pipeline *pipeline, int *firsts) {
    bool *is_needed = TN_NEW(pipeline->c, bool, pipeline->stages.count);
    for (int i = pipeline->order.count - 1; i >= 0; i--) {
        const tn_stage *stage = pipeline->stages.items[pipeline->order.items[i]];
        bool is_unused = stage->kind == TN_STAGE_DEFINED && !is_needed[stage->id] &&
                         !stage->tensor->argument && !stage->tensor->is_updated;
        TN_EACH_OF (id, sources_of(pipeline->c, stage)) {
            is_needed[id] |= !is_unused;
            if (is_unused && pipeline->stages.items[id]->kind != TN_STAGE_INPUT)
                tie(firsts, stage->id, id);
        }
    }
}

/* What ties stages together whatever the steps, and what moving one into its readers adds. */
static void tie_stages(const tn_pipeline *pipeline, const bool *is_moved, int *firsts) {
    tn_context *c = pipeline->c;
    const tn_stage **next = TN_NEW(c, const tn_stage *, pipeline->stages.count);
    TN_EACH (stage, pipeline->stages)
        if (stage->old)
            next[stage->old->id] = stage;
    TN_EACH (stage, pipeline->stages) {
        tie(firsts, stage->id, stage->home);
        tie(firsts, stage->id, stage->result);
        TN_EACH_OF (id, sources_of(c, stage)) {
            const tn_stage *source = pipeline->stages.items[id];
            if (is_moved[id] || source->is_unbounded || tn_stage_only_copies(source))
                tie(firsts, stage->id, id);
            /* Its steps may put the read off, and must be checked against the store. */
            if (next[id] && !tn_placement_obstacle(stage))
                for (const tn_stage *later = next[id]; later; later = next[later->id])
                    tie(firsts, stage->id, later->id);
        }
    }
}

tn_parts tn_find_ties(const tn_pipeline *general, tn_steps steps) {
    tn_context *c = general->c;
    int count = general->stages.count;
    tn_parts ties = {TN_NEW(c, int, count), TN_NEW(c, int, steps.count)};
    bool *is_moved = TN_NEW(c, bool, count);
    for (int id = 0; id < count; id++)
        ties.of_stage[id] = id;
    origins o = {.plan = tn_plan_new(general)};
    TN_EACH (step, steps) {
        int origin = ties.of_step[step_at] = find_origin(&o, step.stage);
        if (origin == TN_NO_STAGE)
            continue;
        /* It goes with all its readers as written, even if a rewrite removes their reads. */
        bool moves = step.kind == TN_STEP_INLINE || step.kind == TN_STEP_EPILOGUE ||
                     step.kind == TN_STEP_COMPUTE_AT;
        is_moved[origin] |= moves && tn_plan_find(o.plan, step.stage);
        if (tn_step_forms[step.kind].joins)
            tie(ties.of_stage, origin, find_origin(&o, step.other));
        if (step.results[0] && step.kind != TN_STEP_SPLIT && step.kind != TN_STEP_FUSE)
            *made_slot(&o, step.results[0]) = general->stages.items[origin];
    }
    tie_stages(general, is_moved, ties.of_stage);
    tie_unused_stages(general, ties.of_stage);
    for (int id = 0; id < count; id++)
        ties.of_stage[id] = find(ties.of_stage, id);
    for (int at = 0; at < steps.count; at++)
        ties.of_step[at] =
            ties.of_step[at] == TN_NO_STAGE ? TN_NO_STAGE : ties.of_stage[ties.of_step[at]];
    return ties;
}

/* Gives each lone temporary that no step names to the block that has all its readers. */
static void follow_readers(const tn_pipeline *general, const int *firsts, bool *stays,
                           int *blocks) {
    tn_context *c = general->c;
    TN_EACH (stage, general->stages)
        if (firsts[stage->id] != stage->id)
            stays[stage->id] = stays[firsts[stage->id]] = true;
    bool *is_read = TN_NEW(c, bool, general->stages.count);
    for (int i = general->order.count - 1; i >= 0; i--) {
        const tn_stage *stage = general->stages.items[general->order.items[i]];
        int block = blocks[firsts[stage->id]];
        TN_EACH_OF (id, sources_of(c, stage)) {
            const tn_tensor_desc *tensor = general->stages.items[id]->tensor;
            if (!stays[id] && !tensor->argument && !tensor->is_updated)
                blocks[id] = !is_read[id] || blocks[id] == block ? block : 0;
            is_read[id] = true;
        }
    }
}

/* The first block with no steps, or 0. */
static int find_empty_block(tn_context *c, const tn_schedule *schedule) {
    bool *has_steps = TN_NEW(c, bool, schedule->arms.count + 1);
    TN_EACH (step, schedule->steps)
        has_steps[step.arm ? schedule->arms.items[step.arm - 1].block : 0] = true;
    TN_EACH (arm, schedule->arms)
        if (!has_steps[arm.block])
            return arm.block;
    return 0;
}

tn_parts tn_find_parts(const tn_pipeline *general, const tn_schedule *schedule) {
    tn_context *c = general->c;
    tn_parts parts = tn_find_ties(general, schedule->steps);
    int *blocks = TN_NEW(c, int, general->stages.count);
    bool *is_named = TN_NEW(c, bool, general->stages.count);
    TN_EACH (step, schedule->steps) {
        int first = parts.of_step[step_at];
        if (first == TN_NO_STAGE)
            continue;
        is_named[first] = true;
        int block = step.arm ? schedule->arms.items[step.arm - 1].block : blocks[first];
        if (blocks[first] && blocks[first] != block)
            TN_REFUSE(
                c, &step,
                "an earlier `when` chooses for '%s', or for a stage that is computed with it\n"
                "  hint: join the two, as in when(a and b) { } else when(a) { }",
                step.stage);
        blocks[first] = block;
    }
    int rest = find_empty_block(c, schedule);
    for (int id = 0; id < general->stages.count; id++)
        blocks[id] = is_named[id] ? blocks[id] : rest;
    follow_readers(general, parts.of_stage, is_named, blocks);
    TN_EACH (step, schedule->steps)
        parts.of_step[step_at] = step.arm ? schedule->arms.items[step.arm - 1].block
                                 : parts.of_step[step_at] == TN_NO_STAGE
                                     ? 0
                                     : blocks[parts.of_step[step_at]];
    for (int id = 0; id < general->stages.count; id++)
        parts.of_stage[id] = blocks[parts.of_stage[id]];
    return parts;
}

void tn_mark_parts(tn_pipeline *pipeline) {
    tn_context *c = pipeline->c;
    const int *parts = pipeline->premises.parts;
    tn_pool shared = {0};
    TN_EACH (stage, pipeline->stages) {
        ids sources = sources_of(c, stage);
        if (stage->old)
            TN_PUSH(c, sources, stage->old->id);
        TN_EACH (id, sources)
            if (parts[id] != parts[stage->id] &&
                (pipeline->stages.items[id]->kind != TN_STAGE_INPUT ||
                 pipeline->stages.items[id]->old))
                tn_set_add(c, &shared, pipeline->stages.items[id]->tensor);
    }
    TN_EACH (stage, pipeline->stages) {
        ((tn_stage *)stage)->is_shared = tn_set_has(c, &shared, stage->tensor);
        ((tn_stage *)stage)->is_foreign = parts[stage->id] != pipeline->premises.part;
    }
}

bool tn_can_share_stages(const tn_pipeline *general, const tn_pipeline *narrow) {
    tn_context *c = general->c;
    tn_bindings sizes = tn_translate_sizes(general, narrow);
    bool can = general->stages.count == narrow->stages.count;
    for (int id = 0; can && id < general->stages.count; id++) {
        const tn_stage *wide = general->stages.items[id], *own = narrow->stages.items[id];
        can = !strcmp(wide->name, own->name) && wide->kind == own->kind &&
              wide->home == own->home && wide->is_unbounded == own->is_unbounded &&
              wide->axes.count == own->axes.count;
        if (!can || !own->is_shared || own->tensor->argument || own->old)
            continue;
        TN_EACH (span, wide->tensor->spans)
            can &= tn_index_substitute(c, span, sizes) == own->tensor->spans.items[span_at];
        TN_EACH (axis, wide->axes)
            can &= tn_index_substitute(c, axis->origin, sizes) == own->axes.items[axis_at]->origin;
    }
    return can;
}
