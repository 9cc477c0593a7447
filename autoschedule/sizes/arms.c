/* Gives size classes their arms, as far as the time to compile them allows. */
#include "autoschedule/cases.h"
#include "autoschedule/sizes/classes.h"
#include "schedule/import/pipeline.h"

/* In the units of tn_measure_case, of which LLVM compiles some 40,000 a second. A portable object
 * takes three or four times as long. A larger kernel may still double for its first classes. */
enum { MOST_CODE = 16000, GROWTH_PERCENT = 120 };

static void append_steps(tn_context *c, tn_schedule *schedule, tn_steps steps, const int *blocks,
                         const bool *has_class, int block) {
    TN_EACH (step, steps) {
        step.arm = block ? schedule->arms.count : 0;
        if ((has_class[blocks[step_at]] ? blocks[step_at] : 0) == block)
            TN_PUSH(c, schedule->steps, step);
    }
}

tn_schedule tn_add_class_arms(tn_context *c, tn_schedule typical, tn_size_classes classes) {
    tn_schedule schedule = {typical.when, .where = typical.where};
    bool has_class[TN_MOST_CLASSES + 1] = {0};
    TN_EACH (class, classes.all)
        has_class[class.block] = true;
    append_steps(c, &schedule, typical.steps, classes.blocks, has_class, 0);
    for (int block = 1; block <= TN_MOST_CLASSES; block++) {
        if (!has_class[block])
            continue;
        for (tn_breadth breadth = TN_HUGE; breadth <= TN_NEARLY_ALL; breadth++)
            TN_EACH (class, classes.all)
                if (class.block == block && class.breadth == breadth)
                    TN_PUSH(c, schedule.arms, (tn_arm){class.test, block});
        TN_PUSH(c, schedule.arms, (tn_arm){.block = block});
        append_steps(c, &schedule, typical.steps, classes.blocks, has_class, block);
    }
    return schedule;
}

/* One class, or the typical sizes, compiled in a context that is thrown away. */
typedef struct rehearsal {
    tn_context c;
    const tn_pipeline *general;
    tn_case_options options;
    tn_schedule typical;
    tn_size_classes one;
    int64_t size;
    bool is_typical; /* it gets the very steps that it would have had without an arm */
    bool may_store_huge;
} rehearsal;

static bool always_holds(const void *data, const tn_term *when) {
    (void)data, (void)when;
    return true;
}

static tn_steps steps_in(tn_context *c, tn_steps steps, int arm) {
    tn_steps own = {0};
    TN_EACH (step, steps)
        if (step.arm == arm)
            TN_PUSH(c, own, step);
    return own;
}

static void rehearse(void *data) {
    rehearsal *r = data;
    tn_context *c = &r->c;
    const tn_pipeline *general = tn_pipeline_under(c, r->general, (tn_premises){0});
    tn_schedule schedule = tn_add_class_arms(c, r->typical, r->one);
    tn_schedules completed = {0};
    r->options.probe.holds = always_holds;
    tn_cases cases =
        tn_make_cases(general, (tn_schedules){&schedule, 1, 1}, r->options, &completed);
    r->size = tn_measure_case(general, cases.items[cases.count - 1], r->options.scheduler.threads);
    r->may_store_huge = tn_may_store_huge_temporary(cases.items[cases.count - 1].plan);
    r->is_typical =
        tn_steps_equal(steps_in(c, completed.items[0].steps, 1), steps_in(c, schedule.steps, 2));
}

static rehearsal measure(rehearsal r) {
    bool is_done = tn_try(&r.c, rehearse, &r);
    tn_context_release(&r.c);
    /* The compilation proper fails likewise, and says why. */
    r.size = is_done ? r.size : 0;
    return r;
}

tn_size_classes tn_afford_classes(const tn_pipeline *general, tn_schedule typical,
                                  tn_size_classes classes, tn_case_options options) {
    rehearsal form = {.general = general, options, typical, {.blocks = classes.blocks}};
    int64_t size = measure(form).size;
    int64_t room = tn_larger(MOST_CODE - size, size * GROWTH_PERCENT / 100);
    tn_size_classes kept = {.blocks = classes.blocks};
    TN_EACH (class, classes.all) {
        form.one.all.items = &class;
        form.one.all.count = 1;
        rehearsal r = measure(form);
        if (r.size > room)
            break;
        bool is_exact = class.breadth == TN_EXACT_TERMS || class.breadth == TN_ONE_EXACT;
        if ((r.is_typical && !is_exact) || (class.breadth == TN_HUGE && r.may_store_huge))
            continue;
        room -= r.size;
        TN_PUSH(general->c, kept.all, class);
    }
    return kept;
}
