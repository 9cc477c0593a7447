/* Places where tensor compilers are known to go wrong. */
#include "tests/support/kernels.h"
#include "tests/support/modules.h"

#include <sys/mman.h>
#include <tenon/tenon.h>

static void expect_at_each(const char *kernel, const char *schedule, const char *const *sizes) {
    for (; *sizes; sizes++)
        expect_both_ways(.kernel = kernel, .schedule = schedule, .sizes = *sizes);
}

#define SIZES(...) ((const char *[]){__VA_ARGS__, NULL})

TEST(an_inner_split_may_be_wider_than_its_loop) {
    expect_at_each(MATMUL, "jo, ji = C.split(j, 4); a, b = C.split(ji, 7); C.vectorize(b)",
                   SIZES("M=3 N=10 K=2"));
    expect_at_each(MATMUL, "ko, ki = C.split(k, 3); a, b = C.split(ki, 8); C.reorder(a, ko, b)",
                   SIZES("M=2 N=3 K=7"));
}

TEST(nested_tails_under_compute_at) {
    expect_at_each(BLUR,
                   "yo, yi = Y.split(y, 5); ya, yb = Y.split(yi, 3); xo, xi = Y.split(x, 6);"
                   "Y.reorder(yo, xo, ya, yb, xi); T.compute_at(Y, ya); T.store_at(Y, xo);"
                   "to, ti = T.split(x, 4); T.vectorize(ti)",
                   SIZES("H=13 W=11", "H=1 W=1"));
}

TEST(nested_tails_under_fuse) {
    expect_at_each(MATMUL,
                   "io, ii = C.split(i, 4); jo, ji = C.split(j, 3); C.reorder(io, jo, ii, ji);"
                   "f = C.fuse(ii, ji); fo, fi = C.split(f, 5); g = C.fuse(io, jo, fo);"
                   "C.parallel(g); C.vectorize(fi)",
                   SIZES("M=7 N=8 K=3"));
}

TEST(nested_tails_under_rfactor) {
    expect_at_each(TOTAL, "o, n = S.split(r, 10); a, b = S.split(n, 4); R = S.rfactor(b)",
                   SIZES("N=27", "N=2", "N=0"));
    expect_both_ways(.kernel = "kernel f(A: i32[N]) -> (S: i32[]) { S[] = max(A[r] for r in N) }",
                     .schedule = "o, n = S.split(r, 4); R = S.rfactor(n)", .sizes = "N=3",
                     .inputs = "A = -7 -5 -6", .outputs = "S = -5");
}

TEST(a_tile_may_be_larger_than_its_tensor) {
    expect_at_each(
        LINEAR,
        "io, ii = C.split(i, 6); jo, ji = C.split(j, 32); ko, ki = C.split(k, 4);"
        "C.reorder(jo, ko, io, ki, ii, ji); P = C.pack(W, ko); C.unroll(ii);"
        "C.vectorize(ji); C.parallel(jo); C.epilogue(Y)",
        SIZES("M=2 N=3 K=2", "M=1 N=1 K=1", "M=0 N=3 K=2", "M=2 N=0 K=2", "M=2 N=3 K=0"));
}

TEST(a_sum_starts_from_zero_once) {
    static const char *const schedules[] = {
        "o, n = S.split(i, 20)",
        "o, n = S.split(i, 20); S.reorder(r, o, n)",
        "o, n = S.split(i, 20); a, b = S.split(r, 3); S.reorder(b, n, a, o)",
        "o, n = S.split(i, 20); S.reorder(o, r, n); S.vectorize(n)",
        "a, b = S.split(r, 4); S.reorder(a, i, b); S.vectorize(b)",
        "S.reorder(r, i); f = S.fuse(r, i)",
    };
    for (int i = 0; i < TN_COUNT(schedules); i++)
        expect_both_ways(.kernel = TOTAL, .schedule = schedules[i], .sizes = "N=10",
                         .inputs = "A = 1 2 3 4 5 6 7 8 9 10; S = 1000", .outputs = "S = 55");
}

TEST(a_write_cache_inside_a_split_reduction) {
    static const char *const kernels[] = {MATMUL,
                                          "kernel f(A: f32[M, K], B: f32[K, N]) -> (C: f32[M, N]) {"
                                          "  C[i, j] += sum(A[i, k] * B[k, j] for k in K) }"};
    for (int i = 0; i < TN_COUNT(kernels); i++)
        expect_at_each(kernels[i],
                       "ko, ki = C.split(k, 3); C.reorder(ko, i, ki, j); L = C.cache_write(i)",
                       SIZES("M=3 N=5 K=8", "M=3 N=5 K=0"));
}

TEST(an_epilogue_keeps_the_old_value_from_partial_sums) {
    expect_at_each("kernel f(A: f32[M, K], B: f32[K, N]) -> (C: f32[M, N]) {"
                   "  T[i in M, j in N] = sum(A[i, k] * B[k, j] for k in K)"
                   "  C[i, j] = 2 * T[i, j] + 3 * C[i, j] }",
                   "ko, ki = T.split(k, 3); T.reorder(ko, i, j, ki); T.epilogue(C)",
                   SIZES("M=3 N=5 K=8"));
}

TEST(division_and_remainder_of_negatives) {
    static const char *const cases[][2] = {{"A[(i - 1) % 4]", "40 10 20 30"},
                                           {"A[(i - 3) / 2 + 2]", "10 20 20 30"},
                                           {"A[-i % 4]", "10 40 30 20"},
                                           {"A[i % -4 + 3]", "40 10 20 30"},
                                           {"A[i / -2 + 2]", "30 20 20 10"},
                                           {"A[(i - 5) % 4 / 2]", "20 10 10 20"},
                                           {"A[(3 * i - 7) % 8 % 4]", "20 10 40 30"}};
    for (int i = 0; i < TN_COUNT(cases); i++)
        for (int is_vector = 0; is_vector < 2; is_vector++)
            expect_trial(.kernel = test_format("kernel f(A: i32[4]) -> (B: i32[4]) { B[i] = %s }",
                                               cases[i][0]),
                         .schedule = is_vector ? "B.vectorize(i)" : "o, n = B.split(i, 3)",
                         .inputs = "A = 10 20 30 40",
                         .outputs = test_format("B = %s", cases[i][1]));
}

TEST(an_index_from_a_tensor_wraps_in_its_own_type) {
    expect_values("kernel f(A: i32[4], I: u8[3]) -> (B: i32[3]) { B[i] = pad(A[I[i] + 2], -1) }",
                  "A = 10 20 30 40; I = 255 1 2", "B = 20 40 -1");
    expect_values(
        "kernel f(A: i32[4], I: i64[3]) -> (B: i32[3], C: i32[3]) {"
        "  B[i] = A[(I[i] + 1) % 3]  C[i] = pad(A[I[i] * 4], -1) }",
        "A = 10 20 30 40; I = 9223372036854775807 -9223372036854775808 4611686018427387904",
        "B = 20 30 30; C = -1 10 10");
    expect_values("kernel f(A: i32[4], I: u64[2]) -> (B: i32[2]) { B[i] = A[min(I[i], 3)] }",
                  "A = 10 20 30 40; I = 18446744073709551615 1", "B = 40 20");
}

/* Only the few pages that hold elements are ever touched. */
static void expect_far_rows(const char *schedule, bool is_fixed) {
    int64_t stride = ((int64_t)1 << 31) + 64;
    size_t bytes = 2 * (size_t)stride + 64;
    uint8_t *a = reserve_memory(bytes), *b = reserve_memory(bytes);
    tn_kernel *k = tn_kernel_parse(
        "kernel f(A: u8[3, S]) -> (B: u8[3, 20] strides(S, 1)) { B[i, j] = A[2 - i, j] + u8(j) }");
    assert_true(!schedule || tn_add_schedule(k, schedule));
    tn_module *m =
        tn_jit(k, &(tn_options){.defines = &(tn_define){"S", stride}, .define_count = is_fixed});
    if (!m)
        fail_msg("%s", tn_error(k));
    for (int i = 0; i < 3; i++)
        a[i * stride + 19] = (uint8_t)(10 * i);
    assert_int_equal(tn_module_call(m, (void *[]){a, b, &stride}), TN_OK);
    for (int i = 0; i < 3; i++)
        assert_int_equal(b[i * stride + 19], 10 * (2 - i) + 19);
    tn_module_free(m);
    tn_kernel_free(k);
    munmap(a, bytes);
    munmap(b, bytes);
}

TEST(an_index_of_any_type_is_kept_in_bounds_by_a_remainder_or_clamp) {
    static const char *const reads[][2] = {
        {"i32", "X[J[i] % i32(N)]"},  {"u32", "X[J[i] % u32(N)]"},
        {"i64", "X[J[i] % (N - 2)]"}, {"i32", "X[clamp(J[i], 0, i32(N) - 2) + 1]"},
        {"u8", "X[(i % 4) ^ 5]"},     {"i32", "pad(X[J[i] + i32(N)], 7)"}};
    for (int i = 0; i < TN_COUNT(reads); i++)
        expect_matches_interpreter(
            test_format("kernel f(X: f32[N], J: %s[M]) -> (Y: f32[M]) { Y[i] = %s }", reads[i][0],
                        reads[i][1]),
            NULL, "?N=9 ?M=37");
}

TEST(scratch_memory_does_not_depend_on_a_scalar) {
    static const char KERNEL[] = "kernel f(X: f32[N], at: i64) -> (Y: f32[N]) {"
                                 "  T[i in N] = X[i] * 2; Y[i] = T[0] + T[at] }";
    expect_refusal(KERNEL, "Y.window(T)", "no bounding box that the sizes alone determine");
}

TEST(offsets_go_past_four_gigabytes) {
    for (int is_fixed = 0; is_fixed < 2; is_fixed++) {
        expect_far_rows(NULL, is_fixed);
        expect_far_rows("B.reorder(j, i); B.vectorize(i)", is_fixed);
        expect_far_rows("f = B.fuse(i, j); B.parallel(f)", is_fixed);
    }
}

/* Every trial runs on a stack of 128 KiB. */
TEST(large_temporaries_stay_off_the_stack) {
    expect_at_each(BLUR, "T.compute_root(); Y.compute_root()", SIZES("H=200 W=200"));
    expect_at_each(BLUR, "T.compute_at(Y, y); Y.parallel(y)", SIZES("H=2 W=12000"));

    tn_text stages = {0}, steps = {0}, sum = {0};
    for (int i = 0; i < 48; i++) {
        tn_append(test_context(), &stages, "T%d[j in 500] = A[j] + %d\n", i, i);
        tn_append(test_context(), &steps, "T%d.compute_at(B, i)\n", i);
        tn_append(test_context(), &sum, " + T%d[499 - j]", i);
    }
    expect_matches_interpreter(test_format("kernel f(A: f64[500]) -> (B: f64[2, 500]) {"
                                           "%s B[i, j] = A[j]%s }",
                                           stages.items, sum.items),
                               test_format("B.reorder(i, j)\n%s", steps.items), NULL);
}

TEST(an_input_and_an_output_cannot_share_a_name) {
    expect_refusal("kernel f(A: f32[4]) -> (A: f32[4]) { A[i] = 1 }", NULL, "'A'");
}

TEST(names_may_be_those_of_c_or_of_generated_things) {
    static const char KERNEL[] =
        "kernel f(int: f32[errno, NULL], state: f32[NULL], scratch: f32, arguments: f32[])"
        "    -> (return: f32[errno], f: f32[errno], EOF: f32[]) {"
        "  sum[linux in errno, worker in NULL] = int[linux, worker] * state[worker] + scratch"
        "  return[first] = 1 + sum(sum[first, last] for last in NULL)"
        "  f[d0] = return[d0] + arguments[]"
        "  EOF[] = max(f[i_outer] for i_outer in errno) }";
    expect_everywhere(.kernel = KERNEL, .sizes = "?errno=5 ?NULL=19");
    /* The automatic scheduler has to invent names that are not these. */
    expect_both_ways(
            .kernel =
                "kernel f(P: f32[io, ko], L: f32[ko, jo]) -> (R: f32[io, jo]) {"
                "  R[i, j] = sum(P[i, k] * L[k, j] + f32(ii + ji) for k in ko, ii in 1, ji in 1) }",
            .sizes = "io=20 jo=40 ko=9");
}

/* The cast changes no value, and once put the least i64 into the range of the store. */
TEST(a_range_may_saturate_to_i64) {
    const char *start = "sat_i64(select(p >= 0 and p < N - 2, pad(D[p, p], 0), 2)) % 50";
    expect_trial(.kernel = test_format("kernel f(v: i64, X: i8[N, N, 8]) -> (A: i8[N, N]) {"
                                       "  for p in v / 3 + 3 {"
                                       "    C[i, j] = select(p < j + 2, 1,"
                                       "                     pad(X[j, i, 2 * p - 1], 3) * A[i, j])"
                                       "    D[i in N - 2, j in N - 2] = C[i, j] + C[i + 2, j + 2]"
                                       "    A[i in clamp(%s, 0, 99)..min(%s + 1, N), j] ="
                                       "      A[i, j] * pad(D[j, i], 0)"
                                       "  }"
                                       "}",
                                       start, start),
                 .sizes = "N=2", .inputs = "v = 4");
}

/* The inner reduction has the ranges of its statement, however hard they are to reason about. */
TEST(a_reduction_under_ranges_that_read_each_other) {
    expect_trial(.kernel = "kernel f(s: i16[], P: u64[17], Q: u32[16, 4], X: u32[4, 4, 4, 16])"
                           "    -> (A: u32[16, 4, 4]) {"
                           "  A[i, j, k] = 1"
                           "  A[i in clamp(i64(s[]) % 50, 0, 99)..16,"
                           "    j in max(i64(P[i]), 0)..min(i64(P[i + 1]), 4),"
                           "    k in clamp(sat_i64(Q[i, j]) % 50, 0, 99)..min(sat_i64(Q[i, j]) % "
                           "50 + 20, 4)] ="
                           "    A[i, j, k] + max(A[i, j, k] * X[j, k, r, i]"
                           "                     for r in max(j - 3, 0)..min(j + 1, 4))"
                           "}");
}

TEST(a_mask_of_one_lane_is_not_taken_for_empty) {
    expect_everywhere(
            .kernel = "GE: u8[5] = [1, 1, 1, 0, 0]\n"
                      "kernel f(A: u8[2]) -> (F: u8[2]) {\n  C[i] = A[1]\n"
                      "  D[i] = min(C[i + r] * select(r >= 0 and r < 1, GE[r], 1) for r in -2..1)\n"
                      "  F[i] = sum(D[i + r] for r in -1..0)\n}\n",
            .schedule = "D.reorder(r, i); o, n = D.split(r, 2); D.vectorize(n); D.unroll(o); "
                        "C.compute_at(D, o)");
}

TEST(a_test_that_all_lanes_share_widens_like_any_other) {
    expect_everywhere(
            .kernel = "kernel f(X: i16[M, N]) -> (Y: i16[M, N]) { Y[i, j] = i16(i < 5) + X[i, j] }",
            .schedule = "p, q = Y.split(i, 16); o, n = Y.split(j, 32); Y.reorder(p, o, q, n); "
                        "Y.vectorize(q); Y.vectorize(n)",
            .sizes = "M=32 N=64");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mask_of_one_lane_is_not_taken_for_empty),
        cmocka_unit_test(a_test_that_all_lanes_share_widens_like_any_other),
        cmocka_unit_test(a_reduction_under_ranges_that_read_each_other),
        cmocka_unit_test(a_range_may_saturate_to_i64),
        cmocka_unit_test(an_inner_split_may_be_wider_than_its_loop),
        cmocka_unit_test(nested_tails_under_compute_at),
        cmocka_unit_test(nested_tails_under_fuse),
        cmocka_unit_test(nested_tails_under_rfactor),
        cmocka_unit_test(a_tile_may_be_larger_than_its_tensor),
        cmocka_unit_test(a_sum_starts_from_zero_once),
        cmocka_unit_test(a_write_cache_inside_a_split_reduction),
        cmocka_unit_test(an_epilogue_keeps_the_old_value_from_partial_sums),
        cmocka_unit_test(division_and_remainder_of_negatives),
        cmocka_unit_test(an_index_from_a_tensor_wraps_in_its_own_type),
        cmocka_unit_test(an_index_of_any_type_is_kept_in_bounds_by_a_remainder_or_clamp),
        cmocka_unit_test(scratch_memory_does_not_depend_on_a_scalar),
        cmocka_unit_test(offsets_go_past_four_gigabytes),
        cmocka_unit_test(large_temporaries_stay_off_the_stack),
        cmocka_unit_test(an_input_and_an_output_cannot_share_a_name),
        cmocka_unit_test(names_may_be_those_of_c_or_of_generated_things),
        cmocka_unit_test(test_under_emulation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
