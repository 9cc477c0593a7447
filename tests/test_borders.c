/* Rows of run-time length whose reads are clamped, reflected, padded, wrapped or selected. */
#include "tests/support/modules.h"

#include <string.h>

#define ALONG_X "o, n = Y.split(x, 8); Y.vectorize(n)"

static const char *const reads[] = {
    "X[y, clamp(x - 2, 0, W - 1)] + 3 * X[y, clamp(x + 3, 0, W - 1)]",
    "X[y, reflect(x - 3, W)] - X[y, reflect(x + 1, W)]",
    "pad(X[y - 1, x - 1], 7) + pad(X[y, x + 2], 0)",
    "X[y, (x - 1) % W] + 2 * X[y, (x + 2) % W]",
    "X[y, (x + 21) % W]",
    "X[y, (x - 14) % W]",
    "select(x < H, X[y, x], 2 * X[y, W - 1 - x])",
    "sum(i32(r) * X[y, clamp(x + r - 2, 0, W - 1)] for r in 5)",
    "X[y, clamp(x / 2 - 1, 0, W - 1)]",
    "Y[y, x] + X[y, min(x + 1, W - 1)]",
};

static const char *kernel_of(const char *value) {
    return test_format("kernel f(X: i32[H, W]) -> (Y: i32[H, W]) { Y[y, x] = %s }", value);
}

/* Each width, up to several tiles, takes its own mix of end tiles, masks and single elements. */
TEST(every_width_agrees) {
    for (int i = 0; i < TN_COUNT(reads); i++)
        for (int width = i % 2; width <= 34; width += 1 + (width > 14) * 2)
            expect_trial(.kernel = kernel_of(reads[i]), .schedule = ALONG_X,
                         .sizes = test_format("?H=11 ?W=%d", width));
}

TEST(on_each_target_with_automatic_schedules) {
    for (int i = 0; i < TN_COUNT(reads); i++)
        expect_everywhere(.kernel = kernel_of(reads[i]), .sizes = "?H=11 ?W=37");
}

TEST(no_border_takes_a_gather) {
    for (int i = 0; i < TN_COUNT(reads) - 2; i++) {
        const char *code = show_after("vectorize", kernel_of(reads[i]), ALONG_X);
        expect_contains(code, " : 8]");
        expect_lacks(code, "gather");
    }
}

static const char *roll_of(const char *index, const char *divisor) {
    return test_format("kernel f(X: i16[H, %s], s: i64, t: i32) -> (Y: i16[H, Q]) {\n"
                       "  Y[y, x] = X[y, (%s) %% %s]\n}\n",
                       divisor, index, divisor);
}

static const char *const rolls[] = {"x + s", "x - s", "x + i64(t)", "x - y + 2 * s - 3"};

/* Near the ends of an i64, the sum wraps in the middle of a row. */
TEST(rolls_by_a_scalar_agree) {
    static const char *const divisors[] = {"W", "W", "64", "7"};
    static const int64_t shifts[] = {0,         5,         -1001,         INT64_MAX - 20,
                                     INT64_MAX, INT64_MIN, INT64_MIN + 9, INT64_MAX / 2 - 8};
    for (int r = 0; r < TN_COUNT(rolls); r++)
        for (int d = 0; d < TN_COUNT(divisors); d++)
            for (int s = (r + d) % 2; s < TN_COUNT(shifts); s += 1 + (r > 0))
                expect_trial(.kernel = roll_of(rolls[r], divisors[d]),
                             .schedule = s % 3 ? NULL : ALONG_X,
                             .sizes = d < 2 ? "H=3 Q=83 W=45" : "H=3 Q=83", .at_run_time = d % 2,
                             .inputs = test_format("s = %lld; t = %d", (long long)shifts[s],
                                                   13 * s - 40));
}

TEST(a_roll_by_a_scalar_takes_no_gather) {
    static const char *const divisors[] = {"W", "500", "4096"};
    for (int r = 0; r < TN_COUNT(rolls); r++)
        for (int d = 0; d < TN_COUNT(divisors); d++) {
            expect_lacks(show_after("vectorize", roll_of(rolls[r], divisors[d]), NULL), "gather");
            expect_lacks(expect_shown(TN_SHOW_LLVM, .kernel = roll_of(rolls[r], divisors[d]),
                                      .sizes = d ? "H=9 Q=700" : "H=9 Q=700 W=700",
                                      .target = "x86-64-v4"),
                         "gather");
        }
}

static const char *reflection_of(const char *type, int rows) {
    return test_format("kernel f(X: %s[%d, 5000]) -> (Y: %s[%d, 5000]) {"
                       "Y[y, x] = X[y, reflect(x - 3, 5000)] + X[y, x] }",
                       type, rows, type, rows);
}

TEST(a_streamed_row_is_reflected_only_at_its_ends) {
    const char *kernel = reflection_of("i32", 5), *steps = ALONG_X "; Y.stream()";
    expect_trial(.kernel = kernel, .schedule = steps);
    expect_contains(show_after("vectorize", kernel, steps), " - 3 : 8]");
}

static bool is_streamed(const char *kernel) {
    return strstr(expect_shown(TN_SHOW_SCHEDULE, .kernel = kernel), "stream") != NULL;
}

TEST(reflected_bytes_and_concatenations_are_not_streamed) {
    assert_true(is_streamed(reflection_of("i32", 200000)));
    assert_false(is_streamed(reflection_of("u8", 200000)));
    assert_false(is_streamed("kernel f(X: i32[200000, 2500]) -> (Y: i32[200000, 5000]) {"
                             "Y[y, x] = select(x < 2500, X[y, x], X[y, x - 2500]) }"));
}

TEST(interleaved_channels_and_unrolled_rows) {
    for (int width = 1; width < 30; width += 4)
        expect_trial(
                .kernel = "kernel f(X: u8[H, W, 3]) -> (Y: u8[H, W, 3]) {\n"
                          "  Y[y, x, c] = max(X[reflect(y + r - 1, H), reflect(x + s - 1, W), c] "
                          "for r in 3, s in 3)\n}\n",
                .schedule =
                    "p, q = Y.split(y, 2); o, n = Y.split(x, 8); Y.reorder(p, o, r, s, q, n, c);"
                    "Y.unroll(q); Y.vectorize(n); Y.vectorize(c)",
                .sizes = test_format("?H=5 ?W=%d", width));
}

/* The tile's surplus rows pass the test for padding, which its last real row fails. */
TEST(surplus_rows_read_nothing_before_a_padded_tensor) {
    for (int rows = 1; rows <= 2; rows++)
        expect_everywhere(
                .kernel =
                    "kernel f(X: i16[N, 1], W: i16[2, 2, C]) -> (Y: i32[N, 1, C]) {\n"
                    "  Y[i, j, k] = sum(i32(W[r, s, k]) * i32(pad(X[i + r - 1, j + s - 1], 0))\n"
                    "    for r in 0..min(i + 1, 2), s in r..2)\n}\n",
                .sizes = test_format("?N=%d ?C=17", rows));
}

/* Divisors of 0, of 1, under a vector and over one. */
TEST(divisions_by_a_size_agree) {
    static const char *const values[] = {
        "X[y * H / P, x * W / Q]",
        "X[(3 * x + y) % H, (5 * x) % W]",
        "X[(2 * x - 7) % H, (Q - 1 - x) % W]",
        "i32(x / W + 100 * ((x + y) % H))",
        "i32((y - 4) / (H - 1) + 100 * ((y - 5) % (H - 1)) + 10000 * ((7 - 3 * y) / W))",
        "i32((x * x) / W) + i32(x / (H - 1)) + i32((3 * x) % (H - 1))",
    };
    static const char *const schedules[] = {NULL, ALONG_X, "Y.compute_root()"};
    for (int i = 0; i < 15 * TN_COUNT(values); i++)
        expect_trial(.kernel =
                         test_format("kernel f(X: i32[H, W]) -> (Y: i32[P, Q]) { Y[y, x] = %s }",
                                     values[i / 15]),
                     .schedule = schedules[i % 3],
                     .sizes =
                         test_format("?H=%d ?W=%d ?P=9 ?Q=%d", 1 + i % 5, 1 + i % 5 * 9, 70 + i));
}

TEST(an_index_that_rows_share_is_computed_once) {
    expect_contains(
        show_after("vectorize",
                   "kernel f(X: f32[H, W]) -> (Y: f32[H, Q]) { Y[y, x] = X[y, x * W / Q] }", NULL),
        "buffer Y_part: i64[Q]");
}

#define IN_TILES                                                                                   \
    "p, q = Y.split(y, 4); o, n = Y.split(x, 8); Y.reorder(p, o, q, n); Y.vectorize(q); "          \
    "Y.vectorize(n)"

/* Only the first two may store an element twice. */
TEST(last_tiles_that_overlap_agree) {
    static const char *const statements[] = {
        "Y[y, x] = X[x, y]",
        "Y[y, x] = X[x, y] + i32(100 * y + x)",
        "Y[y, x] = Y[y, x] + X[x, y]",
    };
    static const char *const schedules[] = {IN_TILES, IN_TILES "; Y.parallel(p)",
                                            IN_TILES "; P = Y.pack(X, p)"};
    for (int i = 0; i < TN_COUNT(statements); i++) {
        const char *kernel =
            test_format("kernel f(X: i32[W, H]) -> (Y: i32[H, W]) { %s }", statements[i]);
        for (int s = 0; s < TN_COUNT(schedules); s++)
            for (int n = 0; n < 5; n++)
                expect_trial(.kernel = kernel, .schedule = schedules[s],
                             .sizes = test_format("?H=%d ?W=%d", 3 + 2 * n, 7 + 3 * n));
        const char *code = show_after("vectorize", kernel, IN_TILES);
        assert_int_equal(strstr(code, "if 0 <= H - 4 and 0 <= W - 8:") != NULL, i < 2);
    }
}

TEST(concatenations_and_flattened_axes) {
    for (int i = 0; i < 12; i++) {
        expect_trial(
                .kernel =
                    "kernel f(P: i32[A], Q: i32[B], R: i32[C]) -> (Y: i32[A + B + C]) {\n"
                    "  Y[x] = select(x < A, P[x], select(x < A + B, Q[x - A], R[x - A - B]))\n}\n",
                .schedule = ALONG_X,
                .sizes = test_format("?A=%d ?B=%d ?C=%d", i * 7 % 20, i * 5 % 19, i % 3 * 9));
        expect_trial(.kernel =
                         "kernel f(X: i32[H, W + 1]) -> (Y: i32[H * W]) { Y[x] = X[x / W, x % W] }",
                     .schedule = ALONG_X, .sizes = test_format("?H=%d ?W=%d", i % 4, i * 2));
    }
}

TEST(a_concatenation_of_rows_has_a_nest_for_each_part) {
    const char *kernel =
        "kernel f(P: i32[A, W], Q: i32[B, W], R: i32[C, W]) -> (Y: i32[A + B + C, W]) {\n"
        "  Y[y, x] = 1 + select(y < A, P[y, x], select(y < A + B, Q[y - A, x], pad(R[y - A - B, x "
        "- 1], 5)))\n"
        "}\nschedule f { " ALONG_X " }";
    for (int i = 0; i < 8; i++)
        expect_trial(.kernel = kernel, .sizes = test_format("?A=%d ?B=%d ?C=%d ?W=%d", i % 2 * 3,
                                                            i / 2 % 2, i / 4 * 2, 3 * i + 2));
    const char *code = show_after("vectorize", kernel, NULL);
    expect_contains(code, "if y < A:");
    expect_lacks(code, "select(y < A");
}

TEST(inner_rows_do_not_test_for_the_rows_around_them) {
    const char *kernel = "kernel f(X: i32[9, 64]) -> (Y: i32[9, 64]) {"
                         "  Y[y, x] = pad(X[y + 1, x], 0) - pad(X[y - 1, x], 0) }";
    expect_trial(.kernel = kernel, .schedule = ALONG_X);
    expect_contains(show_after("interiors", kernel, ALONG_X),
                    "= X[64 * y + 8 * o + n + 64] - X[64 * y + 8 * o + n - 64]");
}

TEST(a_reflection_is_right_in_rows_of_every_short_length) {
    for (int w = 1; w <= 12; w++)
        expect_trial(.kernel = "kernel f(X: u8[3, W]) -> (Y: u8[3, W + 4]) {\n"
                               "  Y[h, w] = X[h, reflect(w - 2, W)]\n}\n",
                     .sizes = test_format("?W=%d", w), .only_copies = true);
}

TEST(the_last_tile_of_a_stencil_is_shifted_unless_it_updates) {
    for (int updates = 0; updates < 2; updates++) {
        const char *kernel =
            test_format("kernel f(X: i32[H, W + 2]) -> (Y: i32[H, W]) {\n"
                        "  Y[y, x] %s X[y, x] + 2 * X[y, x + 1] + 3 * X[y, x + 2]\n}\n"
                        "schedule f { " ALONG_X " }",
                        updates ? "+=" : "=");
        for (int width = 7; width <= 9; width++)
            expect_trial(.kernel = kernel, .sizes = test_format("?H=2 ?W=%d", width));
        assert_int_equal(strstr(show_after("vectorize", kernel, NULL), "if 0 <= W - 8:") != NULL,
                         !updates);
    }
}

TEST(the_fields_of_the_last_records_share_their_loads) {
    const char *kernel = "kernel f(X: i32[N, 3]) -> (Y: i32[N]) { Y[i] = X[i, 0] - X[i, 1] }\n"
                         "schedule f { o, n = Y.split(i, 16); Y.vectorize(n) }";
    for (int n = 1; n <= 31; n += 5)
        expect_trial(.kernel = kernel, .sizes = test_format("?N=%d", n));
    const char *code = show_after("vectorize", kernel, NULL);
    expect_contains(code, "X[48 * (N / 16) + 16 : 16 if");
    expect_lacks(code, "X[48 * (N / 16) + 1 :");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_concatenation_of_rows_has_a_nest_for_each_part),
        cmocka_unit_test(inner_rows_do_not_test_for_the_rows_around_them),
        cmocka_unit_test(a_reflection_is_right_in_rows_of_every_short_length),
        cmocka_unit_test(every_width_agrees),
        cmocka_unit_test(on_each_target_with_automatic_schedules),
        cmocka_unit_test(no_border_takes_a_gather),
        cmocka_unit_test(a_streamed_row_is_reflected_only_at_its_ends),
        cmocka_unit_test(reflected_bytes_and_concatenations_are_not_streamed),
        cmocka_unit_test(rolls_by_a_scalar_agree),
        cmocka_unit_test(a_roll_by_a_scalar_takes_no_gather),
        cmocka_unit_test(surplus_rows_read_nothing_before_a_padded_tensor),
        cmocka_unit_test(interleaved_channels_and_unrolled_rows),
        cmocka_unit_test(divisions_by_a_size_agree),
        cmocka_unit_test(an_index_that_rows_share_is_computed_once),
        cmocka_unit_test(last_tiles_that_overlap_agree),
        cmocka_unit_test(concatenations_and_flattened_axes),
        cmocka_unit_test(the_last_tile_of_a_stencil_is_shifted_unless_it_updates),
        cmocka_unit_test(the_fields_of_the_last_records_share_their_loads),
        cmocka_unit_test(test_under_emulation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
