/* The tuner. The kernels' speeds are set by an extern intrinsic that waits, and not by the CPU. */
#include "driver/workload/timing.h"
#include "tests/support/modules.h"

#include <string.h>
#include <tenon/dsl.h>
#include <tenon/tune.h>

#define KERNEL STEP_INTRINSIC INCREMENT
#define SCHEDULE "schedule increment {\n  o, v = Y.split(i, 8)\n  Y.tensorize(v, step)\n}\n"

static void wait_for(double seconds) {
    for (double end = tn_now() + seconds; tn_now() < end;)
        continue;
}

static void slowly(const int32_t *x, int32_t *y, int64_t count) {
    add_one(x, y, count);
    wait_for(1e-5);
}

static void slowly_and_wrongly(const int32_t *x, int32_t *y, int64_t count) {
    slowly(x, y, count);
    y[0] += count == 8;
}

typedef struct watcher {
    int reports, most_reports;
    tn_tune_status latest;
} watcher;

static bool watch(void *data, const tn_tune_status *status) {
    watcher *w = data;
    assert_true(status->best_seconds <= status->default_seconds);
    w->latest = *status;
    return ++w->reports < w->most_reports;
}

static const char *tuned(void (*outside)(const int32_t *, int32_t *, int64_t), watcher *w) {
    tn_kernel *kernel = tn_kernel_parse(KERNEL SCHEDULE);
    tn_options options = {.threads = 1,
                          .defines = &(tn_define){"N", 32},
                          .define_count = 1,
                          .links = &(tn_link){"add_one", (tn_function_pointer)outside},
                          .link_count = 1};
    const char *text = tn_tune(kernel, &options, &(tn_tuning){100, .progress = watch, .data = w});
    if (!text)
        fail_msg("%s", tn_error(kernel));
    text = test_format("%s", text);
    tn_kernel_free(kernel);
    return text;
}

TEST(finds_a_faster_schedule_that_compiles) {
    watcher w = {.most_reports = 4};
    const char *text = tuned(slowly, &w);
    expect_lacks(text, "tensorize(v, step)");
    assert_true(w.latest.best_seconds < w.latest.default_seconds / 2);
    assert_int_equal(w.reports, w.most_reports + 1);
    tn_module *module =
        compile_text(test_format("%s%s", KERNEL, text),
                     &(tn_options){.defines = &(tn_define){"N", 32}, .define_count = 1});
    int32_t x[32] = {[31] = 8}, y[32];
    assert_int_equal(tn_module_call(module, (void *[]){x, y}), TN_OK);
    assert_true(y[0] == 1 && y[31] == 9);
    tn_module_free(module);
}

TEST(drops_faster_schedules_with_other_results) {
    watcher w = {.most_reports = 1000};
    expect_contains(tuned(slowly_and_wrongly, &w), "Y.split(i, 8)\n  Y.tensorize(v, step)");
    assert_true(w.latest.wrong >= 4);
}

TEST(keeps_the_default_when_stopped_at_once) {
    watcher w = {.most_reports = 1};
    assert_string_equal(tuned(slowly, &w),
                        test_format("schedule increment when(N == 32) %s", strchr(SCHEDULE, '{')));
    assert_int_equal(w.latest.timed, 0);
}

TEST(needs_values_for_run_time_sizes) {
    tn_kernel *kernel = tn_kernel_parse(INCREMENT);
    tn_tuning tuning = {0.1, .values = &(tn_define){"N", 1000}, .value_count = 1};
    expect_contains(tn_tune(kernel, NULL, &tuning), "schedule increment");
    assert_null(tn_tune(kernel, NULL, NULL));
    expect_contains(tn_error(kernel), "the size 'N' has no value");
    tn_kernel_free(kernel);
}

TEST(an_intrinsic_with_no_loop_is_kept_however_slow) {
    tn_kernel *kernel =
        tn_kernel_parse("intrinsic slow(a: f32[1, 1], b: f32[1, 2]) -> (c: f32[1, 2]) {"
                        "  c[m, n] += sum(a[m, k] * b[k, n] for k in 1) }"
                        "kernel f(A: f32[64, 64], B: f32[64, 64]) -> (C: f32[64, 64]) {"
                        "  C[i, j] = sum(A[i, k] * B[k, j] for k in 64) }"
                        "schedule f { C.tensorize(slow) }");
    expect_contains(tn_tune(kernel, NULL, &(tn_tuning){.seconds = 0.3}), ", slow)");
    tn_kernel_free(kernel);
}

TEST(the_result_names_the_class_of_sizes_that_it_is_for) {
    static const char *const tests[] = {"when(C == 3) {", "when(not ("};
    tn_kernel *kernel = tn_kernel_parse(
        "kernel f(X: f32[N, C], G: f32[C]) -> (Y: f32[N, C]) { Y[i, c] = X[i, c] * G[c] }");
    for (int i = 0; i < TN_COUNT(tests); i++) {
        tn_tuning tuning = {0.05, .values = (tn_define[]){{"N", 100}, {"C", i ? 200 : 3}},
                            .value_count = 2};
        const char *text = tn_tune(kernel, NULL, &tuning);
        expect_contains(text, tests[i]);
        for (int c = 2; c <= 3; c++)
            expect_trial(.kernel = test_format("%s%s", tn_kernel_text(kernel), text),
                         .sizes = test_format("?N=9 ?C=%d", c));
    }
    tn_kernel_free(kernel);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_a_faster_schedule_that_compiles),
        cmocka_unit_test(drops_faster_schedules_with_other_results),
        cmocka_unit_test(keeps_the_default_when_stopped_at_once),
        cmocka_unit_test(needs_values_for_run_time_sizes),
        cmocka_unit_test(an_intrinsic_with_no_loop_is_kept_however_slow),
        cmocka_unit_test(the_result_names_the_class_of_sizes_that_it_is_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
