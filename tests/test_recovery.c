/* A kernel outlives a refused schedule or compilation, but not an error in its definition. */
#include "tests/support/modules.h"

#include <tenon/tenon.h>

/* The error sticks until the schedules are cleared, and its text for longer. */
static void expect_recovery(tn_kernel *k, const char *part) {
    const char *error = tn_error(k);
    assert_non_null(error);
    assert_null(tn_jit(k, NULL));
    assert_false(tn_add_schedule(k, "Y.unknown()"));
    assert_ptr_equal(tn_error(k), error);
    tn_clear_schedules(k);
    assert_null(tn_error(k));
    tn_module *module = tn_jit(k, NULL);
    assert_true(module && increments(module));
    tn_module_free(module);
    expect_contains(error, part);
}

TEST(after_text_that_is_refused) {
    static const char *const cases[][2] = {
        {"Y.spilt(i, 2)", "unknown step"},
        {"o, n = Y.split(i, 2); Y.unroll(", "'('"},
        {"schedule other { }", "the schedule is for 'other'"},
        {"schedule increment when (N > 1.5) { }", "float"},
        {"schedule increment when (Q > 1) { }", "unknown name 'Q'"},
        {"schedule increment when (X[0] > 1) { }", "when()"},
        {"intrinsic t(a: f32[4]) -> (b: f32[4]) { b[i] = c[i] }", "unknown tensor 'c'"},
        {NULL, "the text is null"}};
    tn_kernel *k = tn_kernel_parse(INCREMENT);
    for (int i = 0; i < TN_COUNT(cases); i++) {
        assert_false(tn_add_schedule(k, cases[i][0]));
        expect_recovery(k, cases[i][1]);
    }
    tn_kernel_free(k);
}

TEST(after_a_step_in_c_that_is_refused) {
    tn_kernel *k = tn_kernel_parse(INCREMENT);
    tn_tensor y = tn_tensor_named(k, "Y");
    tn_unroll(y, tn_split(y, tn_loop_named(k, "no loop"), 2).inner);
    expect_recovery(k, "a loop");
    tn_when(k, tn_has(k, NULL));
    expect_recovery(k, "feature");
    tn_use_intrinsic(k, NULL);
    expect_recovery(k, "the intrinsic is null");
    tn_kernel_free(k);
}

TEST(after_each_way_of_compiling) {
    tn_kernel *k = tn_kernel_parse(INCREMENT), *first = tn_kernel_parse(INCREMENT);
    const char *path = test_format("%s/k.o", temporary_folder());
    tn_tuning tuning = {.values = &(tn_define){"N", 8}, .value_count = 1};
    for (int way = 0; way < 4; way++) {
        assert_true(tn_add_schedule(k, "Y.unroll(nowhere)"));
        assert_false(way == 0   ? tn_jit(k, NULL) != NULL
                     : way == 1 ? tn_show(k, TN_SHOW_LOOPS, NULL) != NULL
                     : way == 2 ? tn_build(k, path, NULL)
                                : tn_tune(k, NULL, &tuning) != NULL);
        expect_recovery(k, "nowhere");
    }
    assert_null(tn_jit(k, &(tn_options){.threads = -1}));
    assert_false(tn_build_all((tn_kernel *[]){first, k}, 2, path, NULL));
    expect_recovery(first, "'threads' is negative");
    expect_recovery(k, "'threads' is negative");
    tn_kernel_free(k);
    tn_kernel_free(first);
}

static const char *with_tile(const char *body) {
    return test_format("intrinsic tile(a: i32[4]) -> (b: i32[4]) { b[n] = %s }\n"
                       "schedule increment { o, n = Y.split(i, 4); Y.tensorize(n, tile) }",
                       body);
}

TEST(a_corrected_intrinsic_may_keep_its_name) {
    tn_kernel *k = tn_kernel_parse(INCREMENT);
    tn_options options = {.defines = &(tn_define){"N", 8}, .define_count = 1};
    assert_true(tn_add_schedule(k, with_tile("a[n] * 2")));
    assert_null(tn_show(k, TN_SHOW_LOOPS, &options));
    expect_recovery(k, "tensorize");
    assert_true(tn_add_schedule(k, with_tile("a[n] + 1")));
    assert_non_null(tn_show(k, TN_SHOW_LOOPS, &options));

    tn_clear_schedules(k);
    assert_true(tn_add_schedule(k, "o, n = Y.split(i, 4); Y.tensorize(n, tile)"));
    assert_non_null(tn_show(k, TN_SHOW_LOOPS, &options));
    assert_false(tn_add_schedule(k, with_tile("a[n] * 2")));
    expect_recovery(k, "already names another intrinsic");
    tn_kernel_free(k);
}

TEST(a_schedule_gives_its_terms_back) {
    tn_kernel *k = tn_kernel_parse(INCREMENT);
    while (!tn_error(k))
        tn_loop_named(k, "i");
    expect_recovery(k, "too many terms");
    assert_true(tn_add_schedule(k, "schedule increment when (N > 3) { }"));
    tn_kernel_free(k);
}

TEST(the_definition_loses_nothing_meanwhile) {
    tn_kernel *k = tn_kernel_new("increment");
    tn_expr n = tn_size(k, "N");
    tn_tensor x = tn_input(k, "X", TN_I32, n);
    tn_partition(k, "no provider");
    tn_axis i = tn_axis_new(k, "i", n);
    tn_output(k, "Y", TN_AXES(i), tn_add(tn_at(x, i), 1));
    expect_recovery(k, "a provider");

    tn_partition(k, "no provider");
    tn_align(x, 3);
    expect_contains(tn_error(k), "a provider");
    tn_clear_schedules(k);
    expect_contains(tn_error(k), "power of two");
    tn_kernel_free(k);
}

TEST(an_error_in_the_definition_is_final) {
    tn_kernel *kernels[] = {tn_kernel_parse("kernel f("), tn_kernel_parse(""),
                            tn_kernel_new("no name"),
                            tn_convert_kernel("f", TN_F32, 1, NULL, "N", "N")};
    for (int i = 0; i < TN_COUNT(kernels); i++) {
        const char *error = tn_error(kernels[i]);
        assert_non_null(error);
        tn_clear_schedules(kernels[i]);
        assert_non_null(tn_error(kernels[i]));
        assert_string_equal(tn_error(kernels[i]), error);
        tn_kernel_free(kernels[i]);
    }
}

/* LLVM 22 takes a shuffle in the last tile for an extension, and then cannot select it. */
TEST(after_llvm_has_given_up) {
#ifdef __SANITIZE_ADDRESS__
    skip(); /* what LLVM held at that point is lost */
#endif
    const char *kernel = "kernel f(X: i32[3, 83]) -> (Y: i32[83, 2, 3]) {\n"
                         "  for p in 83 {\n"
                         "    Y[p, 1, 0] = 1; Y[p, 1, 1] = 1; Y[p, 1, 2] = 1\n"
                         "    Y[p, 0, k in 1..3] = X[k, p]\n"
                         "    Y[p, 0, 0] = Y[p, 0, 0]\n  }\n}\n";
    for (int i = 0; i < 2; i++)
        expect_contains(expect_shown(TN_SHOW_ASM, .kernel = kernel, .target = "x86-64-v4"), "zmm");
    expect_trial(.kernel = kernel);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(after_text_that_is_refused),
        cmocka_unit_test(after_a_step_in_c_that_is_refused),
        cmocka_unit_test(after_each_way_of_compiling),
        cmocka_unit_test(a_corrected_intrinsic_may_keep_its_name),
        cmocka_unit_test(a_schedule_gives_its_terms_back),
        cmocka_unit_test(the_definition_loses_nothing_meanwhile),
        cmocka_unit_test(an_error_in_the_definition_is_final),
        cmocka_unit_test(after_llvm_has_given_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
