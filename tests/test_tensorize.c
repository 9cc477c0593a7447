/* Matching intrinsics: what is the same computation is accepted, and what is not is explained. */
#include "tests/support/expect.h"
#include "tests/support/externs.h"
#include "tests/support/kernels.h"

#include <string.h>

#define ADD_3D                                                                                     \
    "kernel add(X: f32[16, 16, 16], Y: f32[16, 16, 16]) -> (Z: f32[16, 16, 16]) {\n"               \
    "  Z[i, j, k] = X[i, j, k] + Y[i, j, k]\n"                                                     \
    "}\n"

#define ADD_16(strides)                                                                            \
    "intrinsic add16(x: f32[16] " strides ", y: f32[16] " strides ") -> (z: f32[16] " strides ")"  \
    "    extern(add_16) { z[n] = x[n] + y[n] }\n"

/* The sizes are passed as K, then a's strides, b's and c's. */
#define TILE(rows, columns, a_strides, b_strides, c_strides, implementation)                       \
    "intrinsic tile(a: f32[" #rows ", K] strides" #a_strides ", b: f32[K, " #columns "] "          \
    "strides" #b_strides ")\n    -> (c: f32[" #rows ", " #columns "] strides" #c_strides ") "      \
    "order(k, m, n) " implementation " {\n  c[m, n] += sum(a[m, k] * b[k, n] for k in K)\n}\n"
#define ROW_TILE TILE(4, 8, (lda, 1), (ldb, 1), (ldc, 1), "extern(my_tile)")
#define FREE_TILE TILE(4, 8, (am, ak), (bk, bn), (cm, cn), "extern(my_tile)")

#define TILED "io, ii = C.split(i, 4); jo, ji = C.split(j, 8); C.reorder(io, jo, k, ii, ji)\n"

static struct {
    int calls;
    int64_t stride;
} seen;

static void add_16(const float *x, const float *y, float *z, int64_t stride) {
    for (int n = 0; n < 16; n++)
        z[n * stride] = x[n * stride] + y[n * stride];
    seen.calls++;
    seen.stride = stride;
}

/* A trial calls its kernel once for each placement. */
static void assert_calls(int count) {
    assert_int_equal(externs_call_count(), count * PLACEMENT_COUNT);
}

TEST(a_free_stride_matches_after_reorder) {
    expect_trial(.kernel = ADD_16("strides(s)") ADD_3D,
                 .schedule = "Z.reorder(j, k, i); Z.tensorize(i, add16)",
                 .links = &(tn_link){"add_16", (tn_function_pointer)add_16}, .link_count = 1);
    assert_int_equal(seen.stride, 256);
    assert_int_equal(seen.calls, 256 * PLACEMENT_COUNT);
}

TEST(a_fixed_stride_is_refused_with_both_numbers) {
    const char *message =
        expect_refusal(ADD_16("") ADD_3D, "Z.reorder(j, k, i); Z.tensorize(i, add16)",
                       "'add16' needs stride 1 for ");
    expect_contains(message, "has stride 256 along 'i'");
    expect_matches_interpreter(ADD_16("") ADD_3D, "Z.tensorize(k, add16)", NULL);
    assert_calls(256);
}

TEST(a_tail_comes_from_the_definition) {
    static const char KERNEL[] =
        "intrinsic wide(x: i32[128]) -> (y: i32[128]) extern(wide_triple) { y[n] = 3 * x[n] }\n"
        "kernel f(X: i32[N]) -> (Y: i32[N]) { Y[i] = X[i] * 3 }";
    for (int at_run_time = 0; at_run_time < 2; at_run_time++) {
        expect_trial(.kernel = KERNEL, .schedule = "o, n = Y.split(i, 128); Y.tensorize(n, wide)",
                     .sizes = "N=131", .at_run_time = at_run_time);
        assert_calls(1);
    }
}

TEST(matches_after_split_fuse_and_pack) {
    expect_matches_interpreter(ROW_TILE MATMUL, TILED "C.tensorize(k, tile)", "M=8 N=24 K=5");
    assert_calls(6);
    expect_both_ways(.kernel = ROW_TILE MATMUL, .sizes = "M=9 N=21 K=5",
                     .schedule =
                         TILED "f = C.fuse(io, jo); P = C.pack(B, f); C.tensorize(k, tile)");
    assert_int_equal(externs_last_size(2), 8);
    expect_matches_interpreter(ADD_16("") "kernel f(X: f32[6, 8], Y: f32[6, 8]) -> (Z: f32[6, 8]) {"
                                          "  Z[i, j] = X[i, j] + Y[i, j] }",
                               "f = Z.fuse(i, j); o, n = Z.split(f, 16); Z.tensorize(n, add16)",
                               NULL);
    assert_calls(3);
}

TEST(matches_through_layouts_and_run_time_strides) {
    expect_matches_interpreter(
        ROW_TILE "kernel f(A: f32[M, K] strides(S, 1), B: f32[K, N] layout(KN -> NK8n))"
                 "    -> (C: f32[M, N]) { C[i, j] = sum(A[i, k] * B[k, j] for k in K) }",
        TILED "C.tensorize(k, tile)", "M=4 N=16 K=5 ?S=-11");
    assert_calls(2);
    assert_int_equal(externs_last_size(1), -11);
    assert_int_equal(externs_last_size(2), 8);
}

TEST(the_side_and_dimension_order_of_operands_do_not_matter) {
    expect_matches_interpreter(FREE_TILE
                               "kernel f(A: f32[K, M], B: f32[N, 2, K]) -> (C: f32[N, M]) {"
                               "  C[j, i] = sum(B[j, 1, k] * A[k, i] for k in K) }",
                               TILED "C.tensorize(k, tile)", "M=8 N=8 K=3");
    assert_calls(2);
    const int64_t sizes[] = {3, 1, 8, 1, 6, 1, 8};
    for (int i = 0; i < TN_COUNT(sizes); i++)
        assert_int_equal(externs_last_size(i), sizes[i]);
}

TEST(loops_of_extent_one_are_used_or_passed_over) {
    expect_matches_interpreter(TILE(1, 16, (lda, 1), (ldb, 1), (ldc, 1), "extern(my_tile)") MATMUL,
                               "C.reorder(k, i, j); C.tensorize(k, tile)", "M=1 N=16 K=16");
    assert_calls(1);
    expect_matches_interpreter(
        "intrinsic row(a: f32[16], b: f32[16, 16]) -> (c: f32[16]) extern(my_row) {"
        "  c[n] = sum(a[k] * b[k, n] for k in 16) }\n" MATMUL,
        "C.tensorize(i, row)", "M=1 N=16 K=16");
    assert_calls(1);
}

TEST(a_strided_convolution_uses_a_plain_tile) {
    expect_matches_interpreter(
        ROW_TILE "kernel f(X: f32[2 * W + 1, K], F: f32[3, K, O]) -> (C: f32[W, O]) {"
                 "  C[i, j] = sum(X[2 * i + s, k] * F[s, k, j] for s in 3, k in K) }",
        "io, ii = C.split(i, 4); jo, ji = C.split(j, 8); C.reorder(io, jo, s, k, ii, ji);"
        "C.tensorize(k, tile)",
        "W=8 K=5 O=8");
    assert_calls(6);
    assert_int_equal(externs_last_size(1), 10);
}

TEST(the_reduction_may_be_split_outside) {
    static const char SPLIT[] =
        TILED "ko, ki = C.split(k, 4); C.reorder(ko, io, jo); C.tensorize(ki, tile)\n";
    expect_both_ways(.kernel = ROW_TILE MATMUL, .schedule = SPLIT, .sizes = "M=4 N=8 K=10");
    assert_calls(3);
    assert_int_equal(externs_last_size(0), 2);
    expect_both_ways(.kernel = ROW_TILE MATMUL, .schedule = SPLIT, .sizes = "M=4 N=8 K=0");
    expect_both_ways(.kernel = ROW_TILE LINEAR, .schedule = test_format("%s C.epilogue(Y)", SPLIT),
                     .sizes = "M=9 N=17 K=10");
}

#define BLOCK_COPY(strides)                                                                        \
    "intrinsic block(x: f32[4, 4] " strides ") -> (y: f32[4, 4] strides(ldy, 1)) extern(copy) {"   \
    "  y[m, n] = x[m, n] }\n"                                                                      \
    "kernel f(X: f32[4, 8]) -> (Y: f32[4, 8]) { Y[i, j] = X[i, j] }"

TEST(a_tile_of_a_wider_matrix_gets_its_row_stride) {
    static const char STEPS[] = "jo, ji = Y.split(j, 4); Y.reorder(jo, i); Y.tensorize(i, block)";
    expect_matches_interpreter(BLOCK_COPY("strides(ldx, 1)"), STEPS, NULL);
    assert_int_equal(externs_last_size(0), 8);
    expect_refusal(BLOCK_COPY(""), STEPS,
                   "'block' needs stride 4 for 'x' along 'm', but 'X' has stride 8 along 'i'");
}

TEST(extern_and_generated_intrinsics_work_on_every_target) {
    expect_everywhere(.kernel = FREE_TILE MATMUL, .schedule = TILED "C.tensorize(k, tile)",
                      .sizes = "M=9 N=19 ?K=5");
    expect_everywhere(.kernel = TILE(4, 8, (lda, 1), (ldb, 1), (ldc, 1), "") MATMUL,
                      .schedule = TILED "C.tensorize(k, tile)", .sizes = "?M=9 ?N=19 K=5");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_free_stride_matches_after_reorder),
        cmocka_unit_test(a_fixed_stride_is_refused_with_both_numbers),
        cmocka_unit_test(a_tail_comes_from_the_definition),
        cmocka_unit_test(matches_after_split_fuse_and_pack),
        cmocka_unit_test(matches_through_layouts_and_run_time_strides),
        cmocka_unit_test(the_side_and_dimension_order_of_operands_do_not_matter),
        cmocka_unit_test(loops_of_extent_one_are_used_or_passed_over),
        cmocka_unit_test(a_strided_convolution_uses_a_plain_tile),
        cmocka_unit_test(the_reduction_may_be_split_outside),
        cmocka_unit_test(a_tile_of_a_wider_matrix_gets_its_row_stride),
        cmocka_unit_test(extern_and_generated_intrinsics_work_on_every_target),
        cmocka_unit_test(test_under_emulation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
