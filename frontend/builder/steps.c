/* Recording schedules. Whether a step is legal is decided when the kernel is compiled. The letters
 * of a step's arguments are explained at tn_step_form. */
#include "frontend/builder/builder.h"

#include <string.h>

enum { MOST_ARMS = 256 };

static void check_schedulable(tn_builder *b, tn_place where) {
    if (b->implementation)
        TN_BUILDER_FAIL(b, where, "'%s' is an intrinsic, which has no schedule", b->kernel.name);
}

static void count_step(tn_builder *b, tn_place where) {
    check_schedulable(b, where);
    if (b->steps_left-- <= 0)
        TN_BUILDER_FAIL(b, where, "too many steps; the limit is %d", TN_MAX_STEPS);
}

static const tn_term *checked_test(tn_builder *b, tn_place where, const tn_term *when) {
    count_step(b, where);
    if (when)
        tn_check_sizes_only(b, where, when, TN_BOOL, "when()");
    return when ? tn_instantiate_size(b, when) : NULL;
}

void tn_check_arms_ended(tn_builder *b) {
    if (b->open_arm)
        TN_BUILDER_FAIL(b, b->arm_start, "this 'when' is never ended");
}

void tn_start_schedule(tn_builder *b, tn_place where, const tn_term *when) {
    tn_check_arms_ended(b);
    TN_PUSH(&b->context, b->kernel.schedules,
            (tn_schedule){.when = checked_test(b, where, when), .where = where});
}

static tn_schedule *latest_schedule(tn_builder *b, tn_place where) {
    if (!b->kernel.schedules.count)
        tn_start_schedule(b, where, NULL);
    return &b->kernel.schedules.items[b->kernel.schedules.count - 1];
}

void tn_start_arm(tn_builder *b, tn_place where, const tn_term *when, bool is_else) {
    tn_schedule *schedule = latest_schedule(b, where);
    tn_arm last =
        schedule->arms.count ? schedule->arms.items[schedule->arms.count - 1] : (tn_arm){0};
    if (b->open_arm && !is_else)
        TN_BUILDER_FAIL(
            b, where, "a 'when' cannot stand inside another\n  hint: join their tests with 'and'");
    if (is_else && (!b->open_arm || !last.when))
        TN_BUILDER_FAIL(b, where, "this 'else' follows no 'when'");
    tn_check_limit(&b->context, where, schedule->arms.count + 1, MOST_ARMS,
                   "'when's and 'else's in one schedule");
    TN_PUSH(&b->context, schedule->arms,
            (tn_arm){checked_test(b, where, when), last.block + !is_else});
    b->open_arm = schedule->arms.count;
    b->arm_start = is_else ? b->arm_start : where;
}

void tn_end_arms(tn_builder *b, tn_place where) {
    if (!b->open_arm)
        TN_BUILDER_FAIL(b, where, "there is no 'when' to end");
    b->open_arm = 0;
}

void tn_remove_schedules(tn_builder *b) {
    b->open_arm = 0;
    b->kernel.schedules = (tn_schedules){0};
    b->steps_left = TN_MAX_STEPS;
    b->terms_left += b->schedule_terms;
    b->schedule_terms = 0;
    TN_EACH (intrinsic, b->intrinsics)
        tn_meaning_of(b, intrinsic->name)->is_replaceable = true;
}

tn_step_kind tn_find_step(tn_context *c, tn_place where, const char *name) {
    const char *names[TN_STEP_COUNT];
    tn_check_name(c, where, name, TN_NAME_PLAIN, "a step");
    for (int kind = 0; kind < TN_STEP_COUNT; kind++)
        if (!strcmp(names[kind] = tn_step_forms[kind].name, name))
            return (tn_step_kind)kind;
    tn_fail(c, where, "unknown step '%s'%s", name, tn_suggest(c, name, names, TN_STEP_COUNT));
}

static const char *keep_name(tn_builder *b, tn_place where, const char *name, const char *what) {
    tn_check_name(&b->context, where, name, TN_NAME_DOTTED, what);
    tn_meaning *meaning = tn_meaning_of(b, name);
    meaning->is_in_schedule = true;
    meaning->is_replaceable = false;
    return meaning->name;
}

static void check_loop_count(tn_builder *b, const tn_step *step) {
    const tn_step_form *form = &tn_step_forms[step->kind];
    bool takes_one = strchr(form->arguments, 'l'), takes_many = strchr(form->arguments, '*');
    bool may_take_one = strchr(form->arguments, '?');
    int least = takes_one || takes_many ? 1 : 0;
    int most = takes_many ? TN_MAX_STEP_LOOPS : takes_one || may_take_one ? 1 : 0;
    if (step->loops.count < least)
        TN_BUILDER_FAIL(b, step->where, "%s: a loop is missing", form->name);
    if (step->loops.count > most)
        TN_BUILDER_FAIL(b, step->where, "%s: too many loops; the limit is %d", form->name, most);
}

void tn_record_step(tn_builder *b, tn_step step) {
    const char *arguments = tn_step_forms[step.kind].arguments;
    tn_schedule *schedule = latest_schedule(b, step.where);
    step.arm = b->open_arm;
    count_step(b, step.where);
    check_loop_count(b, &step);
    if (step.kind != TN_STEP_PARTITION)
        step.stage = keep_name(b, step.where, step.stage, "a stage");
    if (strpbrk(arguments, "tip"))
        step.other = keep_name(b, step.where, step.other,
                               *arguments == 't'   ? "a tensor"
                               : *arguments == 'p' ? "a provider"
                                                   : "an intrinsic");
    tn_names loops = {0};
    TN_EACH (loop, step.loops)
        TN_PUSH(&b->context, loops, keep_name(b, step.where, loop, "a loop"));
    step.loops = loops;
    for (int i = 0; i < TN_COUNT(step.results) && step.results[i]; i++)
        step.results[i] = keep_name(b, step.where, step.results[i], "a result");
    TN_PUSH(&b->context, schedule->steps, step);
}

static void remove_intrinsic(tn_builder *b, tn_meaning *meaning) {
    int kept = 0;
    TN_EACH (intrinsic, b->intrinsics)
        if (intrinsic != meaning->intrinsic)
            b->intrinsics.items[kept++] = intrinsic;
    b->intrinsics.count = kept;
    tn_kernel_free(meaning->intrinsic);
    meaning->intrinsic = NULL;
}

void tn_add_intrinsic(tn_builder *b, tn_place where, tn_kernel *intrinsic) {
    check_schedulable(b, where);
    if (!intrinsic)
        TN_BUILDER_FAIL(b, where, "the intrinsic is null");
    if (tn_error(intrinsic))
        TN_BUILDER_FAIL(b, TN_NOWHERE, "%s", tn_error(intrinsic));
    if (!intrinsic->implementation)
        TN_BUILDER_FAIL(b, where, "'%s' is a kernel, not an intrinsic", intrinsic->name);
    tn_meaning *meaning = tn_meaning_of(b, intrinsic->name);
    if (meaning->is_replaceable && meaning->intrinsic != intrinsic)
        remove_intrinsic(b, meaning);
    meaning->is_replaceable = false;
    if (meaning->intrinsic == intrinsic)
        return;
    if (meaning->intrinsic || !strcmp(intrinsic->name, b->kernel.name))
        TN_BUILDER_FAIL(b, where, "'%s' already names %s", intrinsic->name,
                        meaning->intrinsic ? "another intrinsic" : "the kernel");
    tn_check_limit(&b->context, where, b->intrinsics.count + 1, TN_MAX_INTRINSICS, "intrinsics");
    TN_PUSH(&b->context, b->intrinsics, intrinsic);
    meaning->intrinsic = tn_kernel_retain(intrinsic);
}

void tn_resolve_intrinsics(tn_builder *b) {
    tn_pool seen = {0};
    b->used_intrinsics.count = 0;
    TN_EACH (schedule, b->kernel.schedules) {
        TN_EACH (step, schedule.steps) {
            tn_kernel *intrinsic =
                step.kind == TN_STEP_TENSORIZE ? tn_meaning_of(b, step.other)->intrinsic : NULL;
            schedule.steps.items[step_at].intrinsic = intrinsic;
            if (intrinsic && tn_set_add(&b->context, &seen, intrinsic))
                TN_PUSH(&b->context, b->used_intrinsics, intrinsic);
        }
    }
}
