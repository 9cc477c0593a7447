/* Schedules of the steps that rewrite definitions, or join two outputs. Few kernels suit any one of
 * them, so many are drawn, and those are kept that a copy of the plan accepts. */
#include "tests/support/random/random.h"

#include "schedule/import/pipeline.h"
#include "schedule/statements/statements.h"
#include "schedule/steps/steps.h"

enum { DRAWS = 40, FURTHER_DRAWS = 12 };

typedef struct rewriter {
    sample sample;
    dice *dice;
    const tn_target *target;
    tn_step_kind wanted;
    tn_plan *plan;
    tn_editor *editor;
    const tn_step *step; /* the one on trial */
    tn_text steps;
    int count;
} rewriter;

static void apply(void *data) {
    rewriter *r = data;
    if (tn_step_forms[r->step->kind].edits_kernel) {
        tn_editor_apply(r->editor, r->step);
        return;
    }
    tn_plan *copy = tn_plan_copy(r->plan);
    tn_plan_apply(copy, r->step);
    r->plan = copy;
}

static bool try_step(rewriter *r, tn_step step) {
    tn_context *c = &r->sample.context;
    r->step = tn_duplicate(c, &step, sizeof step);
    if (!tn_try(c, apply, r))
        return false;
    tn_append(c, &r->steps, "  ");
    tn_step_print(c, &r->steps, &step);
    tn_append(c, &r->steps, "\n");
    r->count++;
    return true;
}

static const tn_stage *any_stage(const rewriter *r) {
    return DICE_ITEM(r->dice, r->plan->schedules)->stage;
}

static void draw_rewrite(rewriter *r, tn_step_kind kind) {
    tn_context *c = &r->sample.context;
    const tn_stage *stage = any_stage(r);
    tn_step step = {kind, .stage = stage->name, .other = any_stage(r)->name,
                    .amount = DICE_INT(r->dice, 2, 3, 4)};
    const tn_step_form *form = &tn_step_forms[step.kind];
    if (form->result_count)
        step.results[0] = tn_format(c, "W%d", r->count);
    if (*form->arguments == 'l' && stage->all_axes.count)
        TN_PUSH(c, step.loops, DICE_ITEM(r->dice, stage->all_axes)->name);
    TN_EACH (axis, stage->reduction_axes)
        if (*form->arguments == '*' && dice_chance(r->dice, 60))
            TN_PUSH(c, step.loops, axis->name);
    if (step.loops.count || !*form->arguments || *form->arguments == 't')
        try_step(r, step);
}

static tn_names one_name(tn_context *c, const char *name) {
    tn_names names = {0};
    TN_PUSH(c, names, name);
    return names;
}

static void draw_shared_loop(rewriter *r) {
    tn_context *c = &r->sample.context;
    const tn_stage *stage = any_stage(r), *host = any_stage(r);
    tn_graph graph = tn_plan_link(tn_plan_copy(r->plan));
    if (!stage->body || !host->axes.count ||
        tn_following_obstacle(r->plan, &graph, stage, host, 1) ||
        !try_step(r, (tn_step){TN_STEP_SPLIT, .stage = host->name,
                               .loops = one_name(c, host->axes.items[0]->name),
                               .amount = DICE_INT(r->dice, 1, 2, 5), .results = {"block", "row"}}))
        return;
    try_step(r, (tn_step){TN_STEP_COMPUTE_WITH, .stage = stage->name, .other = host->name,
                          .loops = one_name(c, "block")});
    if (dice_chance(r->dice, 40))
        try_step(r,
                 (tn_step){TN_STEP_PARALLEL, .stage = host->name, .loops = one_name(c, "block")});
}

static const tn_pipeline *import(rewriter *r) {
    sample *s = &r->sample;
    sample_parse(s);
    return tn_pipeline_new(&s->context, s->kernel, r->target, s->options.defines,
                           s->options.define_count);
}

static void draw_edit(rewriter *r) {
    tn_context *c = &r->sample.context;
    const tn_definition *first = DICE_ITEM(r->dice, r->editor->kernel.definitions),
                        *last = DICE_ITEM(r->dice, r->editor->kernel.definitions);
    tn_step step = {(tn_step_kind)dice_between(r->dice, TN_STEP_DISTRIBUTE, TN_STEP_COUNT - 1),
                    .stage = tn_definition_name(first), .other = tn_definition_name(last)};
    bool has_loop = *tn_step_forms[step.kind].arguments;
    tn_symbols loops = step.kind == TN_STEP_ENCLOSE ? first->axes : first->loops;
    if (has_loop && !loops.count)
        return;
    if (has_loop)
        step.loops = one_name(c, DICE_ITEM(r->dice, loops)->name);
    if (has_loop && (step.kind != TN_STEP_DISTRIBUTE || dice_chance(r->dice, 30)))
        step.amount = DICE_INT(r->dice, 1, 2, 3, 16);
    try_step(r, step);
}

static void draw_edits(void *data) {
    rewriter *r = data;
    r->editor = tn_editor_new(import(r));
    for (int i = 0, most = dice_between(r->dice, 1, 6); i < DRAWS && r->count < most; i++)
        draw_edit(r);
}

static void draw_steps(void *data) {
    rewriter *r = data;
    r->plan = tn_plan_new(import(r));
    for (int i = 0; i < DRAWS && !r->count; i++)
        if (r->wanted == TN_STEP_COMPUTE_WITH)
            draw_shared_loop(r);
        else
            draw_rewrite(r, r->wanted);
    for (int i = 0; i < FURTHER_DRAWS && r->count && r->wanted != TN_STEP_COMPUTE_WITH; i++)
        draw_rewrite(r, (tn_step_kind)dice_between(r->dice, TN_STEP_FACTOR, TN_STEP_SKEW));
}

static void write_schedule(tn_context *c, rewriter r, void (*draw)(void *data), trial *t) {
    r.sample.trial = *t;
    if (tn_try(&r.sample.context, draw, &r) && r.count)
        t->schedule = tn_format(c, "%s", r.steps.items);
    sample_release(&r.sample);
}

void random_rewrites(tn_context *c, dice *d, const tn_target *target, tn_step_kind first,
                     trial *t) {
    write_schedule(c, (rewriter){.dice = d, .target = target, .wanted = first}, draw_steps, t);
}

void random_edits(tn_context *c, dice *d, const tn_target *target, trial *t) {
    write_schedule(c, (rewriter){.dice = d, .target = target}, draw_edits, t);
}
