/* What kernels demand of their sizes and scalars, as modules state it. */
#include "tests/support/modules.h"

#include <stdio.h>

#define I64(value) (&(int64_t){value})

static void expect_demands(const char *text, const tn_options *options, const char *const *wanted) {
    tn_module *m = compile_text(text, options);
    int count = 0;
    for (; wanted[count]; count++) {
        assert_non_null(tn_module_demand(m, count));
        assert_string_equal(tn_module_demand(m, count), wanted[count]);
    }
    if (tn_module_demand(m, count))
        fail_msg("it also demands %s", tn_module_demand(m, count));
    assert_null(tn_module_demand(m, -1));
    tn_module_free(m);
}

#define EXPECT_DEMANDS(text, options, ...)                                                         \
    expect_demands(text, options, (const char *[]){__VA_ARGS__, NULL})

#define TRANSPOSED "kernel f(B: f32[K, N]) -> (C: f32[N]) { C[j] = sum(B[j, k] for k in K) }"

TEST(states_each_demand_once) {
    EXPECT_DEMANDS(INCREMENT, NULL, NULL);
    EXPECT_DEMANDS(TRANSPOSED, NULL, "N <= K, for the read of B", "K <= N, for the read of B");
    EXPECT_DEMANDS("kernel f(X: f32[N]) -> (Y: f32[M]) { Y[i] = X[i] + X[i + 3] + X[i + 1] }", NULL,
                   "M + 3 <= N, for the read of X");
    EXPECT_DEMANDS("kernel f(X: f32[N]) -> (Y: f32[N - 2]) { Y[i] = X[i + 2] }", NULL,
                   "N >= 2, for an extent of Y");
    EXPECT_DEMANDS("kernel f(X: f32[N], s: i64) -> (Y: f32[M]) { Y[i] = X[i * s] }", NULL,
                   "max(M * s - s, 0) < N, for the read of X",
                   "min(M * s - s, 0) >= 0, for the read of X");
    EXPECT_DEMANDS("kernel f(at: i64) -> (Y: f32[N]) { Y[at] = 1 }", NULL,
                   "at < N, for the store to Y", "at >= 0, for the store to Y");
}

TEST(a_cached_module_states_them_with_its_fixed_sizes) {
    tn_options options = {.defines = &(tn_define){"K", 4}, 1, .cache = temporary_folder()};
    for (int round = 0; round < 2; round++)
        EXPECT_DEMANDS(TRANSPOSED, &options, "N <= 4, for the read of B",
                       "N >= 4, for the read of B");
}

TEST(finds_the_broken_demand) {
    tn_module *m = compile_text(TRANSPOSED, NULL);
    assert_null(tn_module_broken_demand(m, (void *[]){NULL, NULL, I64(3), I64(3)}));
    assert_null(tn_module_broken_demand(m, (void *[]){NULL, NULL, I64(5), I64(0)}));
    assert_string_equal(tn_module_broken_demand(m, (void *[]){NULL, NULL, I64(5), I64(3)}),
                        "K <= N, for the read of B");
    expect_contains(
        tn_module_broken_demand(m, (void *[]){NULL, NULL, I64(1LL << 40), I64(1LL << 40)}),
        ", for the size of B");
    assert_null(tn_module_broken_demand(m, NULL));
    assert_null(tn_module_broken_demand(NULL, (void *[]){NULL}));
    assert_null(tn_module_demand(NULL, 0));
    tn_module_free(m);
}

/* The query and the generated checks are two evaluations of one test. */
TEST(agrees_with_the_kernel) {
    static const char *const bodies[] = {
        "Y[i] = X[i * s + i64(t)]",
        "Y[i] = X[i32(i) * t + 1] + X[(i + s) / 3]",
        "Y[i] = select(i < s, X[i + s % 5], X[min(i, i64(u8(t)))])",
        "Y[i in s..i64(t)] = X[2 * i - s]",
    };
    static const int64_t longs[] = {INT64_MIN, -3, 0, 1, 2, 7, 1LL << 62, INT64_MAX};
    static const int32_t ints[] = {INT32_MIN, -1, 0, 2, 5, 258, INT32_MAX};
    static const int64_t sizes[] = {-1, 0, 1, 4, 16};
    for (int b = 0; b < TN_COUNT(bodies); b++) {
        char text[256];
        snprintf(text, sizeof text, "kernel f(X: f32[N], s: i64, t: i32) -> (Y: f32[M]) { %s }",
                 bodies[b]);
        tn_module *m = compile_text(text, NULL);
        float x[16] = {0}, y[16];
        int accepted = 0, out_of_bounds = 0;
        for (int i = 0; i < TN_COUNT(longs) * TN_COUNT(ints); i++)
            for (int j = 0; j < TN_COUNT(sizes) * TN_COUNT(sizes); j++) {
                int64_t s = longs[i % TN_COUNT(longs)];
                int32_t t = ints[i / TN_COUNT(longs)];
                void *arguments[] = {
                    x, &s, &t, y, I64(sizes[j % TN_COUNT(sizes)]), I64(sizes[j / TN_COUNT(sizes)])};
                int result = tn_module_call(m, arguments);
                assert_int_equal(result != TN_OK, tn_module_broken_demand(m, arguments) != NULL);
                accepted += result == TN_OK;
                out_of_bounds += result == TN_ERROR_BOUNDS;
            }
        assert_true(accepted && out_of_bounds);
        tn_module_free(m);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(states_each_demand_once),
        cmocka_unit_test(a_cached_module_states_them_with_its_fixed_sizes),
        cmocka_unit_test(finds_the_broken_demand),
        cmocka_unit_test(agrees_with_the_kernel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
