/* Kernels with no schedule: the automatic one is right, and is an ordinary schedule. */
#include "tests/support/kernels.h"
#include "tests/support/modules.h"

#include <stdlib.h>
#include <string.h>
#include <tenon/runtime.h>
#include <tenon/tenon.h>

typedef struct workload {
    const char *kernel, *sizes;
    double tolerance;
} workload;

#define SOFTMAX                                                                                    \
    "kernel softmax(X: f32[M, N]) -> (Y: f32[M, N]) {\n"                                           \
    "  top[i in M] = max(X[i, r] for r in N)\n"                                                    \
    "  E[i in M, j in N] = exp(X[i, j] - top[i])\n"                                                \
    "  Y[i, j] = E[i, j] / sum(E[i, r] for r in N)\n"                                              \
    "}\n"

#define ATTENTION                                                                                  \
    "kernel attention(Q: f32[H, L, D], K: f32[H, L, D], V: f32[H, L, D]) -> (Y: f32[H, L, D]) {\n" \
    "  S[h in H, i in L, j in L] = sum(Q[h, i, d] * K[h, j, d] for d in D) * 0.125\n"              \
    "  top[h in H, i in L] = max(S[h, i, j] for j in L)\n"                                         \
    "  E[h in H, i in L, j in L] = exp(S[h, i, j] - top[h, i])\n"                                  \
    "  total[h in H, i in L] = sum(E[h, i, j] for j in L)\n"                                       \
    "  Y[h, i, d] = sum(E[h, i, j] * V[h, j, d] for j in L) / total[h, i]\n"                       \
    "}\n"

static const workload workloads[] = {
    {MATMUL, "M=37 N=70 K=45", 0},
    {MATMUL, "M=1 N=50 K=33", 0},
    {MATMUL, "M=50 N=1 K=33", 0},
    {LINEAR, "M=9 N=20 K=700", 0},
    {"kernel f(A: f64[B, K, M], W: f64[B, N, K]) -> (C: f64[B, M, N]) {"
     "  C[b, i, j] += sum(A[b, k, i] * W[b, j, k] for k in K) }",
     "B=3 M=9 N=10 K=11", 0},
    {CONVOLUTION, "H=7 W=7 C=5 O=20", 0},
    {"kernel f(X: f32[C, 2 * H + 3, 2 * W + 3], F: f32[O, C, 3, 3]) -> (Y: f32[O, H, W]) {"
     "  Y[o, y, x] = sum(X[c, 2 * y + 2 * r, 2 * x + 2 * s] * F[o, c, r, s]"
     "                   for c in C, r in 3, s in 3) }",
     "C=3 O=5 H=4 W=18", 0},
    {"kernel f(X: f32[C, H, W] layout(CHW -> CHW8c), F: f32[3, 3, C])"
     "    -> (Y: f32[C, H, W] layout(CHW -> CHW8c)) {"
     "  Y[c, y, x] = sum(pad(X[c, y + r - 1, x + s - 1], 0) * F[r, s, c] for r in 3, s in 3) }",
     "C=13 H=6 W=9", 0},
    {"kernel f(X: i16[A, B, C]) -> (Y: i32[B], Z: i16[A, C]) {"
     "  Y[b] = sum(i32(X[a, b, c]) for a in A, c in C)  Z[a, c] = min(X[a, b, c] for b in B) }",
     "A=5 B=6 C=41", 0},
    {BLUR, "H=37 W=70", 0},
    {TRANSPOSE, "M=37 N=70", 0},
    {SOFTMAX, "M=5 N=77", 1e-6},
    {"kernel layernorm(X: f32[M, N], g: f32[N]) -> (Y: f32[M, N]) {"
     "  mean[i in M] = sum(X[i, r] for r in N) / f32(N)"
     "  D[i in M, j in N] = X[i, j] - mean[i]"
     "  scale[i in M] = rsqrt(sum(D[i, r] * D[i, r] for r in N) / f32(N) + 1e-5)"
     "  Y[i, j] = D[i, j] * scale[i] * g[j] }",
     "M=5 N=70", 1e-5},
    {ATTENTION, "H=2 L=21 D=16", 1e-5},
};

static trial trial_of(workload w) {
    return (trial){.kernel = w.kernel, .sizes = w.sizes, .tolerance = w.tolerance};
}

TEST(each_kind_of_work_is_right) {
    for (int i = 0; i < TN_COUNT(workloads); i++) {
        trial t = trial_of(workloads[i]);
        expect_both_ways_at(TEST_PLACE, t);
        t.target = i % 2 ? "x86-64-v3" : "aarch64";
        expect_trial_at(TEST_PLACE, t);
    }
}

TEST(the_printed_schedule_gives_the_same_code) {
    static const char *const targets[] = {"x86-64-v4", "aarch64", "x86-64-v3"};
    for (int i = 0; i < TN_COUNT(workloads); i++) {
        trial t = trial_of(workloads[i]);
        t.target = targets[i % TN_COUNT(targets)];
        t.at_run_time = i % 2;
        const char *code = expect_shown_at(TEST_PLACE, TN_SHOW_LLVM, t);
        const char *schedule = expect_shown_at(TEST_PLACE, TN_SHOW_SCHEDULE, t);
        t.kernel = test_format("%s\n%s", t.kernel, schedule);
        assert_string_equal(expect_shown_at(TEST_PLACE, TN_SHOW_SCHEDULE, t), schedule);
        if (strcmp(expect_shown_at(TEST_PLACE, TN_SHOW_LLVM, t), code) != 0)
            fail_msg("this gives other code than its kernel alone:\n%s", t.kernel);
    }
}

TEST(unmentioned_stages_are_scheduled_around_the_mentioned) {
    trial t = {.kernel = LINEAR, .schedule = "o, n = Y.split(i, 3)", .sizes = "M=20 N=70 K=9"};
    expect_both_ways_at(TEST_PLACE, t);
    const char *schedule = expect_shown_at(TEST_PLACE, TN_SHOW_SCHEDULE, t);
    expect_contains(schedule, "o, n = Y.split(i, 3)");
    expect_contains(schedule, "C.split(");
    expect_lacks(schedule, "Y.vectorize");
}

TEST(threads_are_used_only_where_they_pay) {
    expect_contains(expect_shown(TN_SHOW_SCHEDULE, .kernel = MATMUL, .sizes = "M=512 N=512 K=512"),
                    "parallel");
    expect_lacks(expect_shown(TN_SHOW_SCHEDULE, .kernel = MATMUL, .sizes = "M=8 N=8 K=8"),
                 "parallel");
}

TEST(threads_write_whole_rows_of_an_unaligned_transposition) {
    trial t = {.kernel = "kernel f(X: f32[M, N]) -> (Y: f32[N, M]) { Y[n, m] = X[m, n] }",
               .sizes = "M=701 N=310"};
    expect_contains(expect_shown_at(TEST_PLACE, TN_SHOW_SCHEDULE, t), "Y.parallel(no");
    expect_trial_at(TEST_PLACE, t);
}

TEST(a_tile_of_short_odd_rows_fits_the_registers) {
    trial t = {.kernel = "kernel f(X: u8[M, 40]) -> (Y: u8[M, 31]) { Y[m, n] = X[m, n] + 1 }",
               .sizes = "M=1000"};
    expect_trial_at(TEST_PLACE, t);
    t.target = "x86-64-v4";
    expect_lacks(expect_shown_at(TEST_PLACE, TN_SHOW_ASM, t), "(%rsp)");
}

TEST(a_wide_halo_is_not_computed_again_for_each_block) {
    const char *kernel = "kernel f(X: f32[600, 64], R0: f32[R]) -> (Y: f32[600, 64]) {\n"
                         "  T[y in 600, x in 64] = sqrt(X[y, x] * X[y, x]) / 2\n"
                         "  Y[y, x] = T[y, x] + pad(T[y - R, x], 0)\n}\n";
    expect_contains(expect_shown(TN_SHOW_SCHEDULE, .kernel = kernel, .sizes = "R=2"), "compute_at");
    expect_lacks(expect_shown(TN_SHOW_SCHEDULE, .kernel = kernel, .sizes = "R=200"), "compute_at");
}

TEST(a_deep_product_with_few_results_is_cut_in_parts) {
    trial t = {.kernel = MATMUL, .sizes = "M=8 N=16 K=4608", .threads = 2};
    expect_trial_at(TEST_PLACE, t);
    expect_contains(expect_shown_at(TEST_PLACE, TN_SHOW_SCHEDULE, t), "C.reshape(k, 512)");
}

TEST(a_cut_loop_may_decide_the_threads_of_one_inside_it) {
    expect_both_ways(.kernel =
                         "kernel f(X: i64[1, N + 1]) -> (A: i64[N, 2, 2]) {\n  for p in 1..3 {\n"
                         "    A[i in p..N, p - 1, k in 0..min(A[i, 1, 1] + 1, 1)] =\n        "
                         "pad(X[p - 1, i], 1)\n  }\n}\n",
                     .sizes = "N=5");
}

TEST(a_strided_window_is_vector_code) {
    expect_contains(
        expect_shown(TN_SHOW_SCHEDULE, .target = "x86-64-v4",
                     .kernel =
                         "kernel f(X: f32[64, 46, 96]) -> (Y: f32[32, 23, 96]) {\n"
                         "  Y[h, w, c] = max(X[2 * h + r, 2 * w + s, c] for r in 2, s in 2)\n}\n"),
        "Y.vectorize(c");
}

TEST(const_inputs_are_prepared_once) {
    static const char *const kernels[] = {
        "kernel f(X: f32[M, K], W: const f32[K, N], bias: const f32[N]) -> (Y: f32[M, N]) {"
        "  Y[i, j] = sum(X[i, k] * W[k, j] for k in K) + bias[j] }",
        "kernel f(W: const i8[N, K], X: u8[M, K], zero: i32) -> (Y: i32[M, N], S: i32[N]) {"
        "  S[j] = sum(i32(W[j, k]) for k in K)"
        "  Y[i, j] = sum(i32(X[i, k]) * i32(W[j, k]) for k in K) - zero * S[j] }"};
    for (int i = 0; i < TN_COUNT(kernels); i++)
        expect_both_ways(.kernel = kernels[i], .sizes = "M=9 N=37 K=22");
}

static size_t scratch_bytes;

void *__real_tn_scratch_acquire(size_t bytes);
void *__wrap_tn_scratch_acquire(size_t bytes);
void *__wrap_tn_scratch_acquire(size_t bytes) {
    scratch_bytes += bytes;
    return __real_tn_scratch_acquire(bytes);
}

/* Of one call on zeros, for a kernel whose `tensors` are each no larger than `elements`. */
static size_t scratch_of(const char *text, int tensors, size_t elements, int64_t *sizes) {
    tn_module *module = compile_text(text, &(tn_options){.threads = 2});
    tn_context c = {0};
    void *arguments[8];
    for (int i = 0; i < tn_module_argument_count(module); i++)
        arguments[i] = i < tensors ? (void *)TN_NEW(&c, float, elements) : &sizes[i - tensors];
    scratch_bytes = 0;
    assert_int_equal(tn_module_call(module, arguments), TN_OK);
    tn_context_release(&c);
    tn_module_free(module);
    return scratch_bytes;
}

TEST(the_scratch_of_attention_grows_linearly) {
    size_t shorter = scratch_of(ATTENTION, 4, 1 << 15, (int64_t[]){1, 512, 16});
    size_t longer = scratch_of(ATTENTION, 4, 1 << 15, (int64_t[]){1, 2048, 16});
    assert_in_range(longer, 1, 5 * shorter);
    assert_true(longer < sizeof(float) * 2048 * 2048 / 4);
}

TEST(scratch_stays_in_proportion_to_the_tensors) {
    static const char *const kernels[] = {
        "kernel f(Q: f32[8, N, 16], K: f32[2, N, 16]) -> (S: f32[8, N]) {"
        "  P[h in 8, i in N, j in N] = sum(Q[h, i, d] * K[h / 4, j, d] for d in 16)"
        "  S[h, i] = max(P[h, i, j] for j in N) }",
        "kernel f(X: f32[M], Z: f32[N], V: f32[N, 16]) -> (Y: f32[M, 16]) {"
        "  Y[i, d] = sum(exp(-abs(X[i] - Z[k])) * V[k, d] for k in N) }",
        "kernel f(X: f32[M], Z: f32[N], V: f32[16, N]) -> (Y: f32[16, M]) {"
        "  Y[d, i] = sum(exp(-abs(X[i] - Z[k])) * V[d, k] for k in N) }"};
    for (int i = 0; i < TN_COUNT(kernels); i++)
        assert_in_range(scratch_of(kernels[i], 3 + (i > 0), 1 << 18, (int64_t[]){2048, 2048}), 0,
                        4 << 20);
}

TEST(long_expressions_and_scalar_strides_are_scheduled_too) {
    tn_text terms = {0};
    for (int n = 1; n <= 150; n++)
        tn_append(test_context(), &terms, " + (X[i + r, j + s] ^ %d)", n);
    expect_matches_interpreter(test_format("kernel f(X: i32[16, 34]) -> (Y: i32[14, 32]) { Y[i, j] "
                                           "= sum(0 %s for r in 3, s in 3) }",
                                           terms.items),
                               NULL, "");
    expect_matches_interpreter(
        "kernel f(X: f32[40, 8], W: f32[3, 8, 32], step: i32) -> (Y: f32[20, 32]) {"
        "Y[i, o] = sum(pad(X[i * i64(step) + r, c], 0) * W[r, c, o] for r in 3, c in 8) }",
        NULL, "");
}

TEST(temporaries_that_do_not_meet_share_scratch) {
    enum { STAGES = 8, LENGTH = 1 << 16 };
    tn_text stages = {0}, steps = {0};
    for (int n = 1; n <= STAGES; n++) {
        tn_append(test_context(), &stages, "T%d[i in N] = T%d[N - 1 - i] + 1\n", n, n - 1);
        tn_append(test_context(), &steps, "T%d.compute_root()\n", n);
    }
    const char *text = test_format("kernel f(T0: f32[N]) -> (B: f32[N]) { %s B[i] = T%d[i] }"
                                   "schedule f { %s }",
                                   stages.items, STAGES, steps.items);
    size_t one = sizeof(float) * LENGTH;
    assert_in_range(scratch_of(text, 2, LENGTH, (int64_t[]){LENGTH}), 2 * one, 3 * one - 1);
    expect_matches_interpreter(text, NULL, "?N=100");
}

TEST(a_pack_of_what_a_group_computes_stays_in_the_group) {
    expect_trial(.kernel =
                     "kernel f(X: f32[24, 8, 11], W: f32[2, 11] strides(2, 5), V: i16[2, 10])\n"
                     "    -> (C: i32[24, 8, 10]) {\n"
                     "  A[i in 24, j in 8, k in 11] = f32(i * 2 <= 5) - X[i, j, k]\n"
                     "  B[i in 24, j in 8, k in 2] =\n"
                     "      sum(select(r <= k + 1, A[i, j, r] * W[k, r], 0) for r in 11)\n"
                     "  C[i, j, k] = sum(i32(B[i, j, r]) * i32(V[r, k]) for r in 2)\n}\n",
                 .threads = 2);
}

TEST(an_embedded_sum_may_leave_no_axis_for_the_lanes) {
    expect_trial(.kernel =
                     "kernel f(X: const f64[5, 3, 3, 4], W: f64[3, 3]) -> (A: f64[5, 5]) {\n"
                     "  for p in 5 { for q in 3 {\n"
                     "    B[i in 2, j in 2, k in 2] = A[q + k, p]\n"
                     "    C[i in 3] = sum(X[p, q, i, s + i] + B[r, s, r] for r in 2, s in 2)\n"
                     "    A[q, p] = min(C[(r - 2) % 3] * W[q, r] for r in 3) - A[p, 0]\n"
                     "  } }\n}\n");
}

TEST(the_rows_of_a_written_out_stencil_are_right_and_spill_nothing) {
    const char *terms = "0";
    for (int i = 0; i < 25; i++)
        terms = test_format("%s + %d * X[y + %d, x + %d]", terms, i % 3 + 2, i / 5, i % 5);
    const char *kernel =
        test_format("kernel f(X: f32[H + 4, W + 4]) -> (Y: f32[H, W]) { Y[y, x] = %s }", terms);
    const char *steps = "p, m = Y.split(y, 8); o, n = Y.split(x, 16); Y.reorder(p, o, m, n)\n"
                        "Y.unroll(m); Y.vectorize(n)";
    expect_trial(.kernel = kernel, .schedule = steps, .sizes = "H=11 W=37");
    const char *code = expect_shown(TN_SHOW_ASM, .kernel = kernel, .schedule = steps,
                                    .sizes = "H=16 W=64", .target = "x86-64-v4");
    expect_contains(code, "zmm");
    expect_lacks(code, "(%rsp)");
}

TEST(a_concatenation_of_many_parts_goes_row_by_row) {
    const char *inputs = "", *value = "X7[i, j - 7 * N]";
    for (int i = 7; i >= 0; i--) {
        inputs = test_format("X%d: f32[M, N]%s%s", i, *inputs ? ", " : "", inputs);
        if (i < 7)
            value = test_format("select(j < %d * N, X%d[i, j - %d * N], %s)", i + 1, i, i, value);
    }
    const char *kernel =
        test_format("kernel f(%s) -> (Y: f32[M, 8 * N]) { Y[i, j] = %s }", inputs, value);
    expect_trial(.kernel = kernel, .sizes = "M=3 N=20");
    const char *loops = expect_shown(TN_SHOW_LOOPS, .kernel = kernel, .sizes = "M=2000 N=48",
                                     .target = "x86-64-v4", .threads = 1);
    assert_ptr_equal(strstr(loops, "for i in 2000:\n"), loops);
}

TEST(short_rows_are_folded_together) {
    const char *kernel = "kernel f(X: f32[M, N]) -> (Y: f32[M]) { Y[i] = min(X[i, j] for j in N) }";
    expect_both_ways(.kernel = kernel, .sizes = "M=37 N=40");
    const char *steps = expect_shown(TN_SHOW_SCHEDULE, .kernel = kernel, .sizes = "M=384 N=40",
                                     .target = "x86-64-v4");
    expect_contains(steps, "Y.vectorize(ii)");
    expect_contains(steps, "Y.vectorize(ji)");
}

TEST(wide_ids_leave_an_embedding_its_whole_vectors) {
    const char *kernel = "kernel f(T: f32[9, 64], I: i64[4, 10]) -> (Y: f32[4, 64]) {\n"
                         "  Y[i, k] = sum(T[clamp(I[i, b], 0, 8), k] for b in 10)\n}\n";
    expect_trial(.kernel = kernel);
    expect_contains(expect_shown(TN_SHOW_LLVM, .kernel = kernel, .target = "x86-64-v4"),
                    "fadd <16 x float>");
}

TEST(a_long_filter_takes_taps_a_vector_apart_together) {
    const char *kernel = "kernel f(X: f32[N + R - 1], W: f32[R]) -> (Y: f32[N]) {\n"
                         "  Y[i] = sum(X[i + r] * W[r] for r in R)\n}\n";
    expect_contains(expect_shown(TN_SHOW_SCHEDULE, .kernel = kernel, .sizes = "R=32 N=4000",
                                 .target = "x86-64-v3"),
                    "Y.split(r, 8)");
    static const char *const sizes[] = {"R=32 N=333", "R=31 N=300", "R=13 ?N=201", "R=1500 N=130"};
    for (int i = 0; i < TN_COUNT(sizes); i++)
        expect_everywhere(.kernel = kernel, .sizes = sizes[i], .threads = 2);
}

TEST(narrow_ids_leave_the_rows_whole_vectors) {
    const char *kernel = "kernel f(X: u8[9, 64], I: i32[5]) -> (Y: u8[5, 64]) {\n"
                         "  Y[i, j] = X[clamp(i64(I[i]), 0, 8), j]\n}\n";
    expect_contains(expect_shown(TN_SHOW_LLVM, .kernel = kernel, .target = "x86-64-v3"),
                    "<32 x i8>");
    expect_everywhere(.kernel = kernel);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_filter_takes_taps_a_vector_apart_together),
        cmocka_unit_test(narrow_ids_leave_the_rows_whole_vectors),
        cmocka_unit_test(an_embedded_sum_may_leave_no_axis_for_the_lanes),
        cmocka_unit_test(a_pack_of_what_a_group_computes_stays_in_the_group),
        cmocka_unit_test(each_kind_of_work_is_right),
        cmocka_unit_test(the_printed_schedule_gives_the_same_code),
        cmocka_unit_test(unmentioned_stages_are_scheduled_around_the_mentioned),
        cmocka_unit_test(threads_are_used_only_where_they_pay),
        cmocka_unit_test(threads_write_whole_rows_of_an_unaligned_transposition),
        cmocka_unit_test(a_tile_of_short_odd_rows_fits_the_registers),
        cmocka_unit_test(a_wide_halo_is_not_computed_again_for_each_block),
        cmocka_unit_test(a_deep_product_with_few_results_is_cut_in_parts),
        cmocka_unit_test(a_cut_loop_may_decide_the_threads_of_one_inside_it),
        cmocka_unit_test(a_strided_window_is_vector_code),
        cmocka_unit_test(const_inputs_are_prepared_once),
        cmocka_unit_test(the_scratch_of_attention_grows_linearly),
        cmocka_unit_test(scratch_stays_in_proportion_to_the_tensors),
        cmocka_unit_test(long_expressions_and_scalar_strides_are_scheduled_too),
        cmocka_unit_test(temporaries_that_do_not_meet_share_scratch),
        cmocka_unit_test(the_rows_of_a_written_out_stencil_are_right_and_spill_nothing),
        cmocka_unit_test(a_concatenation_of_many_parts_goes_row_by_row),
        cmocka_unit_test(short_rows_are_folded_together),
        cmocka_unit_test(wide_ids_leave_an_embedding_its_whole_vectors),
        cmocka_unit_test(test_under_emulation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
