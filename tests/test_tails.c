/* What run-time sizes leave over of a tile: its last rows, and its last columns. */
#include "tests/support/modules.h"

#define IN_ROWS                                                                                    \
    "p, q = Y.split(y, 4); o, n = Y.split(x, 8); Y.reorder(p, o, q, n); Y.unroll(q); "             \
    "Y.vectorize(n)"

static const char *kernel_of(const char *statements) {
    return test_format("kernel f(X: i32[H, W]) -> (Y: i32[H, W]) { %s }", statements);
}

TEST(leftover_rows_go_one_by_one) {
    static const char *const statements[] = {
        "Y[y, x] = X[clamp(y - 1, 0, H - 1), x] + 2 * X[clamp(y + 1, 0, H - 1), (x + 1) % W]",
        "Y[y, x] = pad(X[y - 2, x + 1], 3) - pad(X[y + 1, x - 1], 0)",
        "Y[y, x] = Y[y, x] + X[reflect(y + 2, H), x]",
    };
    for (int i = 0; i < TN_COUNT(statements); i++)
        for (int height = 0; height <= 9; height++)
            expect_trial(.kernel = kernel_of(statements[i]),
                         .schedule = height % 2 ? IN_ROWS : IN_ROWS "; Y.parallel(p)",
                         .sizes = test_format("?H=%d ?W=%d", height, 5 + 2 * height));
    expect_contains(show_after("remainder", kernel_of(statements[0]), IN_ROWS),
                    "for q in H - 4 * p:");
}

TEST(leftover_rows_of_a_short_reduction_and_of_a_producer) {
    const char *kernel = kernel_of("T[y in H, x in W] = sum(pad(X[y + r - 1, x], 1) for r in 3)\n"
                                   "Y[y, x] = T[y, x] - T[max(y - 1, 0), x]");
    const char *steps =
        "b, i = Y.split(y, 6); T.compute_at(Y, b); p, q = T.split(y, 4);"
        "o, n = T.split(x, 8); T.reorder(p, o, r, q, n); T.unroll(q); T.vectorize(n)";
    for (int height = 1; height <= 14; height++)
        expect_trial(.kernel = kernel, .schedule = steps,
                     .sizes = test_format("?H=%d ?W=11", height));
    expect_contains(show_after("remainder", kernel, steps), "q.only");
}

TEST(a_leftover_row_may_have_no_columns) {
    for (int height = 1; height <= 7; height++) {
        const char *sizes = test_format("?H=%d ?W=%d", height, height + 2);
        expect_trial(.kernel = kernel_of("Y[y in H, x in 0..min(y, W)] += X[y, x]"),
                     .schedule = IN_ROWS, .sizes = sizes);
        expect_trial(.kernel = kernel_of("Y[y, x] += X[y, x]"),
                     .schedule = "a, b = Y.split(x, 8); g = Y.fuse(y, a); p, q = Y.split(g, 6);"
                                 "o, n = Y.split(b, 4); Y.reorder(p, o, q, n); Y.unroll(q);"
                                 "Y.vectorize(n)",
                     .sizes = sizes);
    }
}

TEST(a_wide_tile_ends_in_whole_vectors_and_one_masked_one) {
    static const char *const values[] = {"X[y, W - 1 - x]", "X[y, x / 2]",
                                         "sum(X[r, x] for r in H)"};
    const char *steps = "o, n = Y.split(x, 64); Y.vectorize(n)";
    for (int i = 0; i < TN_COUNT(values); i++)
        for (int width = 1; width < 130; width += 15)
            expect_trial(.kernel = kernel_of(test_format("Y[y, x] = %s", values[i])),
                         .schedule = i < 2 ? steps : test_format("%s; Y.reorder(r, n)", steps),
                         .sizes = test_format("?H=3 ?W=%d", width));
    expect_contains(show_after("edges", kernel_of("Y[y, x] = X[y, x]"), steps),
                    "16 * n.piece + n] = X[");
}

TEST(a_tail_of_pixels_is_a_count_of_lanes) {
    const char *kernel = "kernel f(X: u8[W, 3]) -> (Y: u8[W, 2, 3]) { Y[x, k, c] = X[x, c] }";
    const char *steps = "o, n = Y.split(x, 64); Y.vectorize(n); Y.vectorize(k); Y.vectorize(c)";
    for (int width = 1; width <= 70; width += 3)
        expect_trial(.kernel = kernel, .schedule = steps, .sizes = test_format("?W=%d", width),
                     .only_copies = true);
    const char *code = show_after("vectorize", kernel, steps);
    expect_contains(code, "first(");
    expect_lacks(code, ">=");
}

TEST(a_pack_spans_a_loop_whose_axis_ends_inside_a_fused_tile) {
    static const char *const values[] = {"X[y, x] + 1", "sum(X[y, x] * i32(r) for r in 3)"};
    for (int i = 0; i < TN_COUNT(values); i++)
        expect_trial(.kernel = kernel_of(test_format("Y[y, x] = %s", values[i])),
                     .schedule = test_format("a, b = Y.split(x, 4096); g = Y.fuse(y, a);"
                                             "o, n = Y.split(g, 4); Y.reorder(o, b, %s n);"
                                             "Y.vectorize(n); Y.pack(X)",
                                             i ? "r," : ""),
                     .sizes = "H=2 ?W=1");
}

/* Guard pages lie at both ends of each tensor, so the first and last rows must not be read whole.
 */
TEST(short_rows_of_narrow_elements_stay_inside_their_tensor) {
    static const char *const values[] = {"X[y, x]", "pad(X[y, x - 3], 5) + pad(X[y, x + 2], 1)",
                                         "select(x < 40, X[y, x], X[y, max(x - 40, 0)])"};
    for (int i = 0; i < TN_COUNT(values); i++)
        for (int width = 1; width < 50; width += 8)
            expect_everywhere(.kernel = test_format("kernel f(X: %s[H, W]) -> (Y: %s[H, W]) {"
                                                    "  Y[y, x] = %s }",
                                                    i % 2 ? "i16" : "u8", i % 2 ? "i16" : "u8",
                                                    values[i]),
                              .schedule = "o, n = Y.split(x, 32); Y.vectorize(n)",
                              .sizes = test_format("?H=5 ?W=%d", width + i));
}

TEST(a_row_is_cut_at_a_constant_past_its_first_tile) {
    const char *kernel = kernel_of("Y[y, x] = select(x < 100, X[y, x], 2 * X[y, W - 1 - x])");
    const char *steps = "o, n = Y.split(x, 16); Y.vectorize(n)";
    for (int width = 99; width < 120; width += 10)
        expect_trial(.kernel = kernel, .schedule = steps,
                     .sizes = test_format("?H=2 ?W=%d", width));
    expect_lacks(show_after("borders", kernel, steps), "select(");
}

TEST(the_products_of_a_sum_share_one_peeled_tail) {
    const char *kernel = "kernel f(X: f32[4, 45]) -> (Y: f32[1]) {"
                         "  Y[i] = sum(X[0, k] * X[1, k] + X[2, k] * X[3, k] for k in 45) }";
    const char *steps = "o, n = Y.split(k, 16); Y.vectorize(n)";
    expect_trial(.kernel = kernel, .schedule = steps);
    expect_contains(show_after("peel", kernel, steps), "for o in 2:");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(leftover_rows_go_one_by_one),
        cmocka_unit_test(leftover_rows_of_a_short_reduction_and_of_a_producer),
        cmocka_unit_test(a_leftover_row_may_have_no_columns),
        cmocka_unit_test(a_wide_tile_ends_in_whole_vectors_and_one_masked_one),
        cmocka_unit_test(a_tail_of_pixels_is_a_count_of_lanes),
        cmocka_unit_test(a_pack_spans_a_loop_whose_axis_ends_inside_a_fused_tile),
        cmocka_unit_test(short_rows_of_narrow_elements_stay_inside_their_tensor),
        cmocka_unit_test(a_row_is_cut_at_a_constant_past_its_first_tile),
        cmocka_unit_test(the_products_of_a_sum_share_one_peeled_tail),
        cmocka_unit_test(test_under_emulation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
