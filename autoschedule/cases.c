/* Expands a kernel's schedules into cases: each `when` and arm gets the kernel imported again with
 * what its test tells of the sizes, and the automatic steps for whatever its own leave out. */
#include "autoschedule/cases.h"

#include "ir/size_terms.h"
#include "schedule/import/pipeline.h"
#include "schedule/premises.h"
#include "schedule/statements/statements.h"

typedef struct expansion {
    tn_context *c;
    const tn_pipeline *general;
    tn_case_options options;
    tn_cases cases;
    int schedule; /* the position of the one in hand */
} expansion;

/* Some of the calls of a kernel. */
typedef struct calls {
    const tn_node *known; /* the tests around them, which tell of their sizes */
    const tn_node *exact; /* with those of the earlier cases, which must have failed */
} calls;

typedef struct narrowing {
    const tn_pipeline *general, *made;
    tn_premises premises;
} narrowing;

static void import_narrow(void *data) {
    narrowing *job = data;
    job->made = tn_pipeline_under(job->general->c, job->general, job->premises);
}

/* Fixing a size may show that a read is out of bounds, which otherwise only a call would; or it may
 * spare a stage that another part counts on. The case then does without that knowledge. */
static const tn_pipeline *find_pipeline(expansion *e, calls own, tn_premises premises) {
    if (tn_node_is_true(own.exact) && !premises.parts)
        return e->general;
    narrowing job = {e->general, NULL, premises};
    job.premises.sizes = tn_find_size_ranges(e->general, own.known);
    bool had_overflowed = e->c->overflowed;
    bool is_fit = !tn_node_is_true(own.known) && tn_try(e->c, import_narrow, &job) &&
                  (!premises.parts || tn_can_share_stages(e->general, job.made));
    e->c->overflowed = had_overflowed;
    return is_fit ? job.made : tn_pipeline_under(e->c, e->general, premises);
}

static const tn_node *test_of(const expansion *e, const tn_term *when) {
    const tn_probe *probe = &e->options.probe;
    if (when && probe->holds && !probe->holds(probe->data, when))
        return tn_node_test(e->c, false);
    return when ? tn_pipeline_test(e->general, when) : tn_node_test(e->c, true);
}

/* Those of the calls that are `left` for which the test holds. */
static calls select_calls(expansion *e, calls left, const tn_node *test, bool tells) {
    return (calls){tells ? tn_node_and(e->c, left.known, test) : left.known,
                   tn_node_and(e->c, left.exact, test)};
}

/* Takes the calls from those that are left, but for any that only the case's own pipeline would
 * refuse. */
static void take_calls(expansion *e, calls *left, calls *own, const tn_node *test,
                       const tn_pipeline *pipeline) {
    tn_context *c = e->c;
    if (!tn_node_is_true(test))
        test = tn_node_and(c, test, tn_own_conditions(e->general, pipeline));
    own->exact = tn_node_and(c, left->exact, test);
    left->exact = e->options.probe.holds ? tn_node_test(c, false)
                                         : tn_node_and(c, left->exact, tn_node_not(c, test));
}

static tn_steps complete(expansion *e, const tn_pipeline *pipeline, calls own, tn_steps steps) {
    tn_scheduler_options options = e->options.scheduler;
    options.sizes = tn_guess_sizes(e->general, own.known);
    return tn_complete_schedule(pipeline, steps, options);
}

static void add_case(expansion *e, calls own, const tn_plan *plan) {
    TN_PUSH(e->c, e->cases, (tn_case){own.exact, own.known, plan, e->schedule});
}

/* The steps for a block's stages, if one of its arms is taken. */
static tn_steps steps_of(tn_context *c, const tn_schedule *schedule, tn_parts parts, int block,
                         int arm) {
    tn_steps steps = {0};
    TN_EACH (step, schedule->steps)
        if ((parts.of_step[step_at] == block && (!step.arm || step.arm == arm)) ||
            (step.kind == TN_STEP_PARTITION && !step.arm))
            TN_PUSH(c, steps, step);
    return steps;
}

static void append_steps(tn_context *c, tn_schedule *schedule, tn_steps steps, int arm) {
    TN_EACH (step, steps) {
        /* A `partition` outside the arms serves them all. */
        if (arm && !step.arm && step.kind == TN_STEP_PARTITION)
            continue;
        step.arm = arm;
        TN_PUSH(c, schedule->steps, step);
    }
}

/* Sets the premises that select the block's stages; they need no parts if it has every stage. False
 * if it has no stage. */
static bool find_premises(const tn_pipeline *general, tn_parts parts, int block,
                          tn_premises *premises) {
    bool has_own = false, has_others = false;
    TN_EACH (stage, general->stages)
        if (stage->kind != TN_STAGE_INPUT)
            *(parts.of_stage[stage->id] == block ? &has_own : &has_others) = true;
    *premises = (tn_premises){.parts = has_others ? parts.of_stage : NULL, block};
    return has_own;
}

/* The arms from `first` on that make one block, and an `else` if they end without one. */
static int expand_block(expansion *e, const tn_schedule *schedule, tn_parts parts, calls left,
                        int first, tn_schedule *completed) {
    tn_context *c = e->c;
    int block = schedule->arms.items[first].block, end = first;
    tn_premises premises;
    bool has_stages = find_premises(e->general, parts, block, &premises);
    for (tn_arm arm = schedule->arms.items[first];; arm = (tn_arm){.block = block}) {
        bool is_written = end < schedule->arms.count && schedule->arms.items[end].block == block;
        arm = is_written ? schedule->arms.items[end++] : arm;
        tn_steps steps = steps_of(c, schedule, parts, block, is_written ? end : -1);
        const tn_node *test = test_of(e, arm.when);
        calls own = select_calls(e, left, test, true);
        if (!tn_node_is_false(own.exact) && (has_stages || steps.count)) {
            const tn_pipeline *pipeline = find_pipeline(e, own, premises);
            take_calls(e, &left, &own, test, pipeline);
            steps = complete(e, pipeline, own, steps);
            add_case(e, own, tn_follow_steps(pipeline, steps));
        }
        if (arm.when || steps.count) {
            TN_PUSH(c, completed->arms, arm);
            append_steps(c, completed, steps, completed->arms.count);
        }
        if (!arm.when)
            return end;
    }
}

static tn_schedule expand_parts(expansion *e, const tn_schedule *schedule, calls own) {
    tn_schedule completed = {schedule->when, .where = schedule->where};
    tn_parts parts = tn_find_parts(e->general, schedule);
    tn_steps steps = steps_of(e->c, schedule, parts, 0, 0);
    tn_premises premises;
    if (find_premises(e->general, parts, 0, &premises)) {
        const tn_pipeline *pipeline = find_pipeline(e, own, premises);
        steps = complete(e, pipeline, own, steps);
        add_case(e, own, tn_follow_steps(pipeline, steps));
    } else if (steps.count) {
        tn_follow_steps(e->general, steps); /* which name no stage, and may be refused for that */
    }
    append_steps(e->c, &completed, steps, 0);
    for (int arm = 0; arm < schedule->arms.count;)
        arm = expand_block(e, schedule, parts, own, arm, &completed);
    return completed;
}

/* The test of the probe's class, or else that it is in none. */
static const tn_term *class_of_probe(const expansion *e, tn_size_classes classes) {
    tn_context *c = e->c;
    const tn_term *any = NULL;
    const tn_size_class *best = NULL;
    TN_EACH (class, classes.all) {
        if (!tn_node_is_false(test_of(e, class.test)) && (!best || class.breadth < best->breadth))
            best = &classes.all.items[class_at];
        any = tn_size_term(c, TN_OP_OR, any, class.test);
    }
    return best ? best->test : tn_size_term(c, TN_OP_NOT, any, NULL);
}

static tn_schedule expand(expansion *e, tn_schedule schedule, calls *left, bool has_no_classes) {
    const tn_node *test = test_of(e, schedule.when);
    calls before = *left, own = select_calls(e, *left, test, !e->options.ignores_tests);
    const tn_pipeline *pipeline = find_pipeline(e, own, (tn_premises){0});
    take_calls(e, left, &own, test, pipeline);
    tn_size_classes classes = {0};
    tn_scheduler_options options = e->options.scheduler;
    options.sizes = tn_guess_sizes(e->general, own.known);
    options.classes = schedule.steps.count || has_no_classes ? NULL : &classes;
    if (schedule.arms.count)
        return expand_parts(e, &schedule, own);
    tn_schedule typical = schedule;
    typical.steps = tn_complete_schedule(pipeline, schedule.steps, options);
    if (classes.all.count)
        classes = tn_afford_classes(e->general, typical, classes, e->options);
    if (!classes.all.count) {
        add_case(e, own, tn_follow_steps(pipeline, typical.steps));
        return typical;
    }
    if (e->options.probe.holds) {
        schedule.when = tn_size_term(e->c, TN_OP_AND, schedule.when, class_of_probe(e, classes));
        *left = before;
        return expand(e, schedule, left, true);
    }
    schedule = tn_add_class_arms(e->c, typical, classes);
    return expand_parts(e, &schedule, own);
}

typedef struct edit {
    const tn_pipeline *general, *made;
    tn_steps steps;
} edit;

static void import_edited(void *data) {
    edit *job = data;
    tn_editor *editor = tn_editor_new(job->general);
    for (int i = 0; i < job->steps.count; i++)
        tn_editor_apply(editor, &job->steps.items[i]);
    job->made = tn_pipeline_edited(job->general, &editor->kernel);
}

/* Takes the steps that rewrite whole statements off the schedule's front, or else chooses some. A
 * choice is given up if it leaves a temporary with no box to be stored in. */
static edit edit_kernel(const expansion *e, tn_schedule *schedule) {
    tn_context *c = e->c;
    edit job = {e->general, .made = e->general};
    tn_steps rest = {0};
    TN_EACH (step, schedule->steps) {
        if (tn_step_forms[step.kind].edits_kernel && (rest.count || step.arm))
            TN_REFUSE(c, &step, "it must come before all steps on %s, and outside any `when`",
                      "stages and loops");
        TN_PUSH(c, *(tn_step_forms[step.kind].edits_kernel ? &job.steps : &rest), step);
    }
    schedule->steps = rest;
    if (job.steps.count) {
        import_edited(&job);
        return job;
    }
    if (!e->general->is_edited)
        job.steps = tn_choose_statement_steps(
            e->general, rest, tn_guess_sizes(e->general, test_of(e, schedule->when)));
    bool had_overflowed = c->overflowed;
    if (job.steps.count && !tn_try(c, import_edited, &job)) {
        if (tn_ran_out_of_memory(c))
            tn_rethrow(c);
        job.steps = (tn_steps){0};
    }
    c->overflowed = had_overflowed;
    return job;
}

static tn_schedule complete_edited(expansion *e, tn_schedule schedule, calls *left,
                                   bool has_no_classes) {
    edit job = edit_kernel(e, &schedule);
    e->general = job.made;
    schedule = expand(e, schedule, left, has_no_classes);
    e->general = job.general;
    TN_EACH (step, schedule.steps)
        TN_PUSH(e->c, job.steps, step);
    schedule.steps = job.steps;
    return schedule;
}

/* After the written schedules come automatic ones: for dense rows everywhere, for those of the
 * outputs alone, and for any call. */
static tn_schedules add_automatic(const tn_pipeline *general, tn_schedules written) {
    tn_context *c = general->c;
    tn_schedules all = {0};
    tn_pool tests = {0};
    TN_EACH (schedule, written) {
        TN_PUSH(c, all, schedule);
        tn_set_add(c, &tests, schedule.when ? tn_pipeline_test(general, schedule.when) : NULL);
    }
    for (int of_inputs_too = 1; of_inputs_too >= 0; of_inputs_too--) {
        const tn_term *test = tn_test_for_dense_rows(general, of_inputs_too);
        if (test && tn_set_add(c, &tests, tn_pipeline_test(general, test)))
            TN_PUSH(c, all, (tn_schedule){test, .where = general->kernel->where});
    }
    TN_PUSH(c, all, (tn_schedule){.where = general->kernel->where});
    return all;
}

tn_cases tn_make_cases(const tn_pipeline *general, tn_schedules schedules, tn_case_options options,
                       tn_schedules *completed) {
    tn_context *c = general->c;
    expansion e = {c, general, .options = options};
    calls left = {tn_node_test(c, true), tn_node_test(c, true)};
    TN_EACH_OF (schedule, add_automatic(general, schedules)) {
        bool is_written = schedule_at < schedules.count;
        e.schedule = schedule_at;
        /* Only the likeliest automatic schedule is worth size classes. */
        if (!tn_node_is_false(left.exact) && !tn_node_is_false(test_of(&e, schedule.when)))
            TN_PUSH(c, *completed,
                    complete_edited(&e, schedule, &left, schedule_at > schedules.count));
        else if (is_written && options.probe.holds &&
                 (!completed->count || completed->items[completed->count - 1].when))
            TN_PUSH(c, *completed, schedule);
        if (schedule.when)
            TN_PUSH(c, e.options.scheduler.taken, schedule.when);
    }
    return e.cases;
}
