/* Reads that are not contiguous give the right elements on each target, and touch no others. */
#include "tests/support/expect.h"

#define ALONG(axis, width) "o, n = Y.split(" axis ", " #width "); Y.vectorize(n)"

TEST(tables_of_each_size) {
    static const char *const types[] = {"u8", "i16", "f32", "f64"};
    static const int sizes[] = {5, 16, 33, 64, 129, 256, 300};
    for (int t = 0; t < TN_COUNT(types); t++)
        for (int s = 0; s < TN_COUNT(sizes); s++)
            expect_everywhere(.kernel =
                                  test_format("kernel f(T: %s[N], I: u8[70]) -> (Y: %s[70]) {\n"
                                              "  Y[i] = T[(i64(I[i]) * 37 + i) %% N]\n}\n",
                                              types[t], types[t]),
                              .schedule = ALONG("i", 64), .sizes = test_format("N=%d", sizes[s]));
}

TEST(resampling_up_down_and_backwards) {
    static const char *const scales[] = {"0.5", "1.25", "7.75", "-2.5"};
    for (int s = 0; s < TN_COUNT(scales); s++)
        for (int pads = 0; pads < 2; pads++)
            expect_everywhere(
                    .kernel = test_format(
                        "kernel f(X: u8[3, 150]) -> (Y: i32[3, 90]) {\n"
                        "  Y[y, x] = ($at = i64(i32(floor(f32(x - 30) * %s))) + 1, i32(%s))\n}\n",
                        scales[s], pads ? "pad(X[y, $at], 7)" : "X[y, clamp($at, 0, 149)]"),
                    .schedule = ALONG("x", 16));
}

TEST(a_warp_reaches_the_first_and_last_bytes) {
    static const char *const reads[] = {"pad(X[$y, $x, c], 9)",
                                        "X[clamp($y, 0, 6), clamp($x + 1, 0, 8), c]"};
    for (int r = 0; r < TN_COUNT(reads); r++)
        expect_everywhere(.kernel = test_format(
                              "kernel f(X: u8[7, 9, 3]) -> (Y: i32[12, 20, 3]) {\n"
                              "  Y[y, x, c] = ($y = i64(i32(f32(y + x) * 0.5)) - 2,\n"
                              "    $x = i64(i32(f32(3 * x - y) * 0.25)) - 1, i32(%s))\n}\n",
                              reads[r]),
                          .schedule = ALONG("x", 16) "; Y.reorder(c, n); Y.unroll(c)");
}

TEST(a_warp_of_run_time_size_may_be_shorter_than_a_word) {
    static const char *const types[] = {"u8", "i8", "i16"};
    for (int i = 0; i < 6 * TN_COUNT(types); i++)
        expect_everywhere(
                .kernel = test_format(
                    "kernel f(X: %s[H, W]) -> (Y: i32[5, 20]) {\n"
                    "  Y[y, x] = ($y = i64(i32(f32(y + x) * 0.25)) - 1,\n"
                    "    $x = i64(i32(f32(3 * x - y) * 0.125)) - 1, i32(pad(X[$y, $x], 9)))\n}\n",
                    types[i / 6]),
                .schedule = ALONG("x", 16),
                .sizes = test_format("?H=%d ?W=%d", 1 + i % 6 / 5 * 4, i % 6));
}

TEST(fields_of_records) {
    for (int fields = 2; fields <= 8; fields++)
        expect_everywhere(.kernel = "kernel f(X: i16[N, F]) -> (Y: i16[N]) {\n"
                                    "  Y[i] = X[i, 0] - 3 * X[i, F - 1]\n}\n",
                          .schedule = ALONG("i", 32),
                          .sizes = test_format("%sN=64 F=%d", fields % 2 ? "?" : "", fields));
}

TEST(the_last_record_of_a_tile_may_be_missing) {
    expect_everywhere(.kernel = "kernel f(X: i64[3, 4], I: i32[3]) -> (Y: i64[3]) {\n"
                                "  T[i in 3, k in (i64(I[i]) + i) % 2..4] = X[i, k]\n"
                                "  Y[i] = pad(T[i, 0], 7)\n}\n",
                      .schedule = "T.compute_root(); Y.vectorize(i)");
}

TEST(offsets_of_a_single_bit) {
    expect_everywhere(.kernel = "kernel f(X: i32[N], I: i32[8]) -> (Y: i32[N, 8]) {\n"
                                "  T[i in N, j in 2] = X[i] + i32(j)\n"
                                "  Y[i, j] = T[0, clamp(i64(I[j]), 0, 1)]\n}\n",
                      .schedule =
                          "T.compute_root(); o, n = Y.split(i, 8); Y.unroll(n); Y.vectorize(j)",
                      .sizes = "?N=3", .inputs = "I = 0 1 1 1 0 1 1 0");
}

TEST(reflections_and_wraps_of_each_reach) {
    for (int reach = 0; reach < 50; reach += 7)
        expect_both_ways(.kernel = "kernel f(X: f32[N], pad_by: f32[R]) -> (Y: f32[N + 2 * R]) {\n"
                                   "  Y[i] = X[reflect(i - R, N)] + 2 * X[(i - R) % N]\n}\n",
                         .sizes = test_format("N=22 R=%d", reach));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables_of_each_size),
        cmocka_unit_test(resampling_up_down_and_backwards),
        cmocka_unit_test(a_warp_reaches_the_first_and_last_bytes),
        cmocka_unit_test(a_warp_of_run_time_size_may_be_shorter_than_a_word),
        cmocka_unit_test(fields_of_records),
        cmocka_unit_test(the_last_record_of_a_tile_may_be_missing),
        cmocka_unit_test(offsets_of_a_single_bit),
        cmocka_unit_test(reflections_and_wraps_of_each_reach),
        cmocka_unit_test(test_under_emulation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
