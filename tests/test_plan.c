/* Plans are values: a copy changes apart from its original, and lowering changes neither. */
#include "autoschedule/autoschedule.h"
#include "codegen/codegen.h"
#include "lower/lower.h"
#include "schedule/import/pipeline.h"
#include "schedule/steps/steps.h"
#include "tests/support/expect.h"
#include "tests/support/kernels.h"

#include <tenon/tenon.h>

static tn_kernel *kernel;
static const tn_pipeline *pipeline;

static int import(__attribute__((unused)) void **state) {
    tn_context *c = test_context();
    kernel = tn_kernel_parse(
        LINEAR
        "schedule linear { o, n = C.split(j, 8); C.unroll(n); C.prefetch(X, i, 1) }"
        "schedule linear { C.epilogue(Y); P = C.pack(W, o); p, q = C.split(i, 2); C.unroll(q) }"
        "schedule linear { P = C.window(W); C.parallel(i); C.prefetch(X, o, 2) }"
        "schedule linear { p, q = C.split(i, 3); C.parallel(k) }");
    pipeline = tn_pipeline_new(c, kernel, tn_target_find(c, "x86-64-v3"), NULL, 0);
    return 0;
}

static int release(__attribute__((unused)) void **state) {
    tn_kernel_free(kernel);
    return 0;
}

static tn_steps steps(int which) {
    return kernel->schedules.items[which].steps;
}

static const char *text_after(const tn_plan *plan, const char *pass) {
    const tn_node *always = tn_node_test(plan->c, true);
    tn_lowering_job job = {.general = pipeline};
    TN_PUSH(plan->c, job.cases, (tn_case){always, always, .plan = plan});
    return tn_lower_until(&job, pass);
}

static const char *loops_of_fresh_plan(int first, int second) {
    tn_plan *plan = tn_follow_steps(pipeline, steps(first));
    tn_plan_apply_all(plan, steps(second));
    return text_after(plan, "loops");
}

TEST(a_plan_and_its_copies_change_apart) {
    tn_plan *original = tn_follow_steps(pipeline, steps(0));
    const char *before = text_after(original, "loops");
    tn_plan *packed = tn_plan_copy(original), *kept = tn_plan_copy(original);
    tn_plan_apply_all(packed, steps(1));
    assert_string_equal(text_after(original, "loops"), before);
    assert_null(tn_plan_find(original, "P"));

    /* Both give the name P, and the same id, to stages of their own. */
    tn_plan_apply_all(original, steps(2));
    assert_int_equal(tn_plan_find(packed, "P")->kind, TN_STAGE_PACK);
    assert_int_equal(tn_plan_find(original, "P")->kind, TN_STAGE_WINDOW);
    assert_string_equal(text_after(packed, "loops"), loops_of_fresh_plan(0, 1));
    assert_string_equal(text_after(original, "loops"), loops_of_fresh_plan(0, 2));
    assert_string_equal(text_after(kept, "loops"), before);
}

static void apply_illegal_steps(void *plan) {
    tn_plan_apply_all(plan, steps(3));
}

TEST(a_step_that_is_refused_on_a_copy_leaves_no_trace) {
    const tn_plan *plan = tn_follow_steps(pipeline, steps(0));
    const char *before = text_after(plan, "entries");
    assert_false(tn_try(plan->c, apply_illegal_steps, tn_plan_copy(plan)));
    expect_contains(plan->c->error, "rfactor it first");
    assert_string_equal(text_after(plan, "entries"), before);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plan_and_its_copies_change_apart),
        cmocka_unit_test(a_step_that_is_refused_on_a_copy_leaves_no_trace),
    };
    return cmocka_run_group_tests(tests, import, release);
}
