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

/* Takes the steps of a hint. Where those end with a tensorize, it replaces the refused one. */
static const char *following(const char *message, const char *steps, const char *tensorize) {
    expect_contains(message, "\n  hint: ");
    const char *hint = strstr(message, "hint: ") + strlen("hint: ");
    hint = test_format("%.*s", (int)(strstr(hint, " would ") - hint), hint);
    return test_format("%s\n%s\n%s", steps, hint, strstr(hint, "tensorize") ? "" : tensorize);
}

#define PRODUCT(a, b, c)                                                                           \
    "kernel f(A: f32[24, 24], B: f32[24, 24]) -> (C: f32[24, 24]) {"                               \
    "  C[" c "] = sum(" a " * " b " for k in 24) }"

TEST(following_a_hint_mends_the_schedule) {
    static const struct {
        const char *kernel, *steps, *tensorize, *step;
    } cases[] = {
        {ADD_16("") ADD_3D, "Z.reorder(j, k, i)", "Z.tensorize(i, add16)", "Z.reorder("},
        {ROW_TILE PRODUCT("A[i, k]", "B[j, k]", "i, j"), TILED, "C.tensorize(k, tile)", "C.pack(B"},
        {ROW_TILE PRODUCT("A[i, k]", "B[k, j]", "i, j"), "", "C.tensorize(i, tile)", "C.split("},
        {ROW_TILE PRODUCT("A[i, k]", "B[k, j]", "i, j"), TILED "C.reorder(ii, k)",
         "C.tensorize(ii, tile)", "C.reorder("},
        {ROW_TILE PRODUCT("A[i, k]", "B[k, j]", "j, i"), TILED, "C.tensorize(k, tile)",
         "C.cache_write("},
        {ROW_TILE PRODUCT("A[i, k]", "pad(B[k, j - 1], 0)", "i, j"), TILED, "C.tensorize(k, tile)",
         "C.pack(B"},
        {BLOCK_COPY(""), "jo, ji = Y.split(j, 4); Y.reorder(jo, i)", "Y.tensorize(i, block)",
         "Y.pack(X"},
    };
    for (int i = 0; i < TN_COUNT(cases); i++) {
        const char *message = expect_refusal(
            cases[i].kernel, test_format("%s\n%s", cases[i].steps, cases[i].tensorize),
            "tensorize: ");
        expect_contains(message, cases[i].step);
        expect_matches_interpreter(cases[i].kernel,
                                   following(message, cases[i].steps, cases[i].tensorize), NULL);
        assert_true(externs_call_count() > 0);
    }
}

TEST(a_refusal_sets_what_is_wanted_beside_what_is_found) {
    const char *message =
        expect_refusal(ROW_TILE PRODUCT("A[i, k]", "B[j, k]", "i, j"), TILED "C.tensorize(k, tile)",
                       "'tile' needs stride 1 for 'b' along 'n', but 'B' has stride 24 along 'ji'");
    expect_contains(message, "b(k: ldb, m: 0, n: 1)");
    expect_contains(message, "B(k: 1, ii: 0, ji: 24)");
    expect_contains(message, "hint: C.pack(B, jo) would give it stride 1");
}

TEST(another_computation_is_refused) {
    static const char STEPS[] = TILED "C.tensorize(k, tile)";
    expect_refusal(ROW_TILE PRODUCT("A[i, k] + 2", "B[k, j]", "i, j"), STEPS,
                   "does not compute the same expression");
    expect_refusal(ROW_TILE PRODUCT("A[i, j]", "B[k, j]", "i, j"), STEPS,
                   "'A' has stride 0 along 'k'");
    expect_refusal(ROW_TILE "kernel f(A: f32[M, K], B: f32[K, N]) -> (C: f32[M, N]) {"
                            "  C[i, j] = max(A[i, k] * B[k, j] for k in K) }",
                   STEPS, "'tile' has sum, but 'C' has max");
    expect_refusal(ROW_TILE "kernel f(A: f64[M, K], B: f64[K, N]) -> (C: f64[M, N]) {"
                            "  C[i, j] = sum(A[i, k] * B[k, j] for k in K) }",
                   STEPS, "in the same types");
    expect_refusal("intrinsic dot(a: i32[4]) -> (s: i32[]) extern(my_dot) {"
                   "  s[] = sum(a[k] for k in 4) }\n" TOTAL,
                   "o, n = S.split(r, 4); S.tensorize(n, dot)", "must cover the whole reduction");
    expect_refusal(ROW_TILE MATMUL, TILED "C.tensorize(k, tile); C.unroll(ii)",
                   "loop 'ii' has been replaced by 'tile'");
}

TEST(a_scalar_parameter_takes_what_stays_the_same) {
    static const char KERNEL[] =
        "intrinsic axpy(s: f32, x: f32[8]) -> (y: f32[8]) { y[n] += s * x[n] }\n"
        "kernel f(A: f32[8, 8], S: f32[8]) -> (Y: f32[8, 8]) { Y[i, j] += (S[i] + 1) * A[i, j] }";
    expect_matches_interpreter(KERNEL, "Y.tensorize(j, axpy)", NULL);
}

static trial with_instruction(const char *implementation, const char *target) {
    return (trial){
        .kernel = test_format(
            "intrinsic least(a: f32[4], b: f32[4]) -> (c: f32[4]) %s {"
            "  c[n] = min(a[n], b[n]) }\n"
            "kernel f(A: f32[11], B: f32[11]) -> (C: f32[11]) { C[i] = min(A[i], B[i]) }",
            implementation),
        .schedule = "o, n = C.split(i, 4); C.tensorize(n, least)",
        .target = target};
}

TEST(a_user_may_name_an_llvm_instruction) {
    expect_trial_at(TEST_PLACE, with_instruction("llvm(\"llvm.x86.sse.min.ps\", a, b)", "x86-64"));
    trial t = with_instruction("llvm(\"llvm.aarch64.neon.fmin.v4f32\", a, b)", "aarch64");
    expect_trial_at(TEST_PLACE, t);
    expect_contains(expect_shown_at(TEST_PLACE, TN_SHOW_ASM, t), "fmin");
}

TEST(a_bad_instruction_is_an_error_and_not_the_end) {
    static const char *const cases[][2] = {
        {"llvm(\"llvm.x86.no.such.thing\", a, b)", "llvm.x86.no.such.thing"},
        {"llvm(\"llvm.x86.sse.min.ps\", a)", "llvm.x86.sse.min.ps"},
        {"llvm(\"llvm.x86.sse.min.ps\", a, 3)", "llvm.x86.sse.min.ps"},
        {"llvm(\"llvm.aarch64.neon.fmin.v4f32\", a, b)", "llvm.aarch64.neon.fmin"},
        {"llvm(\"llvm.x86.sse41.dpps\", a, b, 1)", "llvm.x86.sse41.dpps"},
        {"llvm(\"llvm.x86.sse.min.ps\", a, b) requires(\"avx2\")", "'avx2'"}};
    for (int i = 0; i < TN_COUNT(cases); i++)
        expect_refusal_at(TEST_PLACE, cases[i][1], with_instruction(cases[i][0], "x86-64"));
    expect_refusal(MATMUL, "C.tensorize(k, multiply_tiles)", "did you mean 'multiply_tile'?");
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
        cmocka_unit_test(following_a_hint_mends_the_schedule),
        cmocka_unit_test(a_refusal_sets_what_is_wanted_beside_what_is_found),
        cmocka_unit_test(another_computation_is_refused),
        cmocka_unit_test(a_scalar_parameter_takes_what_stays_the_same),
        cmocka_unit_test(a_user_may_name_an_llvm_instruction),
        cmocka_unit_test(a_bad_instruction_is_an_error_and_not_the_end),
        cmocka_unit_test(test_under_emulation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
