/* Run-time sizes: what a `when` tells the compiler, the arms of a schedule, and size classes. */
#include "tests/support/kernels.h"
#include "tests/support/modules.h"

#include <string.h>
#include <tenon/tenon.h>

#define BLEND "kernel f(X: f32[N, C], G: f32[C]) -> (Y: f32[N, C]) { Y[i, c] = X[i, c] * G[c] }\n"
#define TWO_PARTS                                                                                  \
    "kernel f(X: f32[M, C], Z: f32[N]) -> (Y: f32[M, C], W: f32[N]) {\n"                           \
    "  S[i in M] = sum(X[i, c] for c in C)\n  T[n in N] = 2 * Z[n]\n"                              \
    "  Y[i, c] = X[i, c] - S[i]\n  W[n] = T[n] + sum(S[i] for i in M)\n}\n"
#define PROJECT                                                                                    \
    "kernel f(X: f32[M, K], W: const f32[K, N]) -> (Y: f32[M, N]) {\n"                             \
    "  Y[i, j] = sum(X[i, k] * W[k, j] for k in K)\n}\n"

static const char *shown(tn_view view, const char *kernel, const char *steps) {
    return expect_shown(view, .kernel = kernel, .schedule = steps, .target = "x86-64-v4",
                        .threads = 1);
}

static const char *arm_of(const char *schedule, const char *test) {
    expect_contains(schedule, test);
    const char *arm = strstr(schedule, test);
    return test_format("%.*s", (int)strcspn(arm, "}"), arm);
}

TEST(a_prepared_pack_may_run_along_loops_that_are_fused_later) {
    expect_trial(.kernel =
                     "kernel f(W: const f32[J, K, 6, R], X: f32[R, K]) -> (Y: f32[6, J, K]) {\n"
                     "  Y[i, j, k] = sum(W[j, k, i, r] * X[r, k] for r in R)\n}\n",
                 .schedule = "P = Y.pack(W); Y.reorder(k, i, j); g = Y.fuse(k, i); Y.parallel(g)",
                 .sizes = "?J=8 ?K=18 ?R=3");
}

TEST(a_size_that_is_tested_for_is_as_good_as_fixed) {
    const char *fixed = expect_shown(TN_SHOW_SCHEDULE, .kernel = BLEND, .sizes = "C=3 ?N=1",
                                     .target = "x86-64-v4", .threads = 1);
    const char *hinted = shown(TN_SHOW_SCHEDULE, BLEND "schedule f when(C == 3) { }", NULL);
    expect_contains(hinted, strchr(fixed, '{'));
    /* The class has no second arm among the automatic ones. */
    assert_int_equal(count_occurrences(hinted, "C == 3"), 1);
    for (int c = 2; c <= 4; c++)
        expect_trial(.kernel = BLEND "schedule f when(C == 3) { Y.vectorize(c) }",
                     .sizes = test_format("?N=9 ?C=%d", c));
    expect_refusal(BLEND "schedule f when(C >= 3) { Y.vectorize(c) }", NULL, "not constant");
}

TEST(a_hint_streams_only_what_fixed_sizes_would) {
    const char *fixed = expect_shown(TN_SHOW_SCHEDULE, .kernel = BLEND, .sizes = "N=1200 C=1024",
                                     .target = "x86-64-v4", .threads = 1);
    expect_contains(
        shown(TN_SHOW_SCHEDULE, BLEND "schedule f when(N == 1200 and C == 1024) { }", NULL),
        strchr(fixed, '{'));
}

/* The case for W == 1 has its own test that the triangle is in bounds, which mentions `steps`. So a
 * scalar helps to choose the case, and NAME_scratch_size is given no scalars. */
TEST(scratch_memory_suffices_whichever_case_a_scalar_picks) {
    const char *kernel = "kernel f(steps: i64, X: f32[H, W]) -> (A: f32[H, W], B: f32[H, W]) {\n"
                         "  for t in steps { A[i, j in 0..i] = 1 }\n"
                         "  T[i in 9000, j in W] = X[i % H, j] + 1\n"
                         "  B[i, j] = sum(T[r, j] * X[i, j] for r in 9000)\n}\n";
    static const char *const schedules[] = {
        "when(W == 1) { T.compute_root() } else { T.compute_root() }", NULL};
    for (int i = 0; i < 4; i++)
        expect_everywhere(.kernel = kernel, .schedule = schedules[i % 2], .seed = 1,
                          .sizes = i / 2 ? "?H=2 ?W=1" : "?H=3 ?W=5",
                          .inputs = i / 2 ? "steps = 0" : "steps = 2", .tolerance = 1);
}

TEST(a_tested_multiple_has_no_tail) {
    const char *steps = "{ o, n = Y.split(i, 16); Y.vectorize(n) }";
    const char *kernel = "kernel f(X: f32[N]) -> (Y: f32[N]) { Y[i] = X[i] + 1 }\n";
    const char *text = test_format(
        "%sschedule f when(N %% 32 == 0) %s schedule f { Y.compute_root() }", kernel, steps);
    assert_null(strstr(shown(TN_SHOW_LOOPS, text, NULL), "n if"));
    expect_contains(shown(TN_SHOW_LOOPS, test_format("%sschedule f %s", kernel, steps), NULL),
                    "n if");
    for (int n = 0; n <= 64; n += 16)
        expect_trial(.kernel = text, .sizes = test_format("?N=%d", n));
}

TEST(a_tested_stride_gets_the_dense_path) {
    const char *text = "kernel f(X: f32[N] strides(s)) -> (Y: f32[N]) { Y[i] = X[i] + 1 }\n";
    expect_contains(shown(TN_SHOW_SCHEDULE, text, NULL), "when(s == 1)");
    for (int s = -1; s <= 2; s++)
        expect_trial(.kernel = text, .sizes = test_format("?N=77 ?s=%d", s));
}

TEST(steps_that_need_the_size_open_still_apply) {
    /* With one row, the statement overwrites nothing that it has yet to read. */
    expect_trial(.kernel = "kernel f() -> (Y: f32[M, N]) { Y[i, j] = Y[M - 1 - i, j] + 1 }\n"
                           "schedule f when(M == 1) { Y.old.parallel(d0) }",
                 .sizes = "?M=1 ?N=5");
    expect_trial(.kernel = "kernel f(X: f32[N]) -> (Y: f32[2]) { Y[i] = X[i + 3] }\n"
                           "schedule f when(N == 3) { }",
                 .sizes = "?N=3", .result = TN_ERROR_BOUNDS);
}

TEST(each_block_chooses_for_its_own_stages) {
    const char *steps =
        "when(C == 3) { S.unroll(c); Y.vectorize(c) } else when(C < 3) { Y.parallel(i) }\n"
        "when(N >= 16) { o, n = W.split(n, 16); W.vectorize(n) } else { T.inline() }\n";
    for (int i = 0; i < 6; i++)
        expect_everywhere(.kernel = TWO_PARTS, .schedule = steps, .threads = 2,
                          .sizes = test_format("?M=7 ?C=%d ?N=%d", 2 + i % 3, i < 3 ? 5 : 21));
    /* Three arms and two make five cases, not six. */
    const char *loops = shown(TN_SHOW_LOOPS, TWO_PARTS, steps);
    assert_int_equal(count_occurrences(loops, "buffer S:"), 3);
    assert_int_equal(count_occurrences(loops, "buffer T:"), 1);

    const char *schedule = shown(TN_SHOW_SCHEDULE, TWO_PARTS, steps);
    expect_contains(schedule, "  } else when(C < 3) {\n    Y.parallel(i)\n");
    assert_string_equal(shown(TN_SHOW_SCHEDULE, test_format("%s%s", TWO_PARTS, schedule), NULL),
                        schedule);
}

TEST(what_only_another_block_reads_is_still_computed) {
    expect_trial(.kernel = "kernel f(X: i32[N]) -> (Y: i32[M]) {\n"
                           "  A[j in M] = sum(X[r] for r in N)\n  B[j in M] = A[j] + 1\n"
                           "  Y[j] = sum(B[r] for r in j)\n}\n",
                 .schedule = "when(N == 3) { A.write_out() } else { A.compute_root() } when(M > 2) "
                             "{ Y.parallel(j) }",
                 .sizes = "?N=3 ?M=4");
    expect_trial(.kernel = "kernel f(X: i32[M, N]) -> (Y: i32[M]) {\n"
                           "  S[i in M] = sum(X[i, r] for r in N)\n  T[i in M] = S[i] + 1\n"
                           "  Y[i] = T[M - 1 - i]\n}\n",
                 .schedule = "when(N == 3) { S.epilogue(T) }", .sizes = "?N=3 ?M=4");
}

TEST(steps_outside_a_block_join_each_arm) {
    const char *steps = "o, n = Y.split(i, 4)\n"
                        "when(C == 3) { p, q = Y.split(c, 3) } else { p, q = Y.split(c, 2) }\n"
                        "Y.vectorize(q)";
    for (int c = 3; c <= 4; c++)
        expect_trial(.kernel = BLEND, .schedule = steps, .sizes = test_format("?N=9 ?C=%d", c));
    assert_int_equal(count_occurrences(shown(TN_SHOW_SCHEDULE, BLEND, steps), "Y.vectorize(q)"), 2);
}

TEST(blocks_are_checked) {
    static const char *const cases[][2] = {
        {"when(C == 3) { Y.unroll(c) } when(M > 2) { Y.parallel(i) }",
         "an earlier `when` chooses for 'Y'"},
        {"when(C == 3) { Y.unroll(c) } when(M > 2) { S.compute_at(Y, i) }",
         "an earlier `when` chooses"},
        {"when(C == 3) { when(M > 2) { } }", "cannot stand inside another"},
        {"else { Y.parallel(i) }", "follows no 'when'"},
        {"when(C == 3) { } else { } else { }", "follows no 'when'"},
        {"when(C == 3) { Q.unroll(c) }", "no tensor or stage 'Q'"},
        {"when(has(\"avx3\")) { Y.unroll(c) }", "avx3"},
        {"when(X[0, 0] > 0) { }", "cannot depend on a tensor"},
    };
    for (int i = 0; i < TN_COUNT(cases); i++)
        expect_refusal(TWO_PARTS, cases[i][0], cases[i][1]);
}

TEST(short_dimensions_get_arms_unasked) {
    const char *schedule = shown(TN_SHOW_SCHEDULE, BLEND, NULL);
    for (int c = 1; c <= 4; c++)
        expect_contains(schedule, test_format("when(C == %d)", c));
    expect_contains(schedule, "when(C == 8)");
    for (int c = 0; c <= 18; c += c < 5 ? 1 : 3) {
        expect_trial(.kernel = BLEND, .sizes = test_format("?N=37 ?C=%d", c));
        expect_trial(.kernel = TWO_PARTS, .sizes = test_format("?M=37 ?N=5 ?C=%d", c));
    }
    /* The stages that do not meet the size stand outside its block. */
    schedule = shown(TN_SHOW_SCHEDULE, TWO_PARTS, NULL);
    assert_true(strstr(schedule, "W.vectorize") < strstr(schedule, "when(C == 3)"));
    assert_null(strstr(shown(TN_SHOW_SCHEDULE, INCREMENT, NULL), " == "));
}

TEST(a_recurrence_keeps_a_short_row_in_registers) {
    const char *kernel = "kernel f(X: f32[T, N]) -> (Y: f32[T, N]) {\n  Y[t in 0..1, i] = X[t, i]\n"
                         "  for t in 1..T { Y[t, i] = Y[t - 1, i] + X[t, i] }\n}\n";
    expect_contains(strstr(shown(TN_SHOW_SCHEDULE, kernel, NULL), "when(N <= 64)"),
                    "reorder(io, t, ii)");
    for (int n = 17; n <= 65; n += 16)
        expect_trial(.kernel = kernel, .sizes = test_format("?T=9 ?N=%d", n));
}

TEST(products_of_few_rows_or_columns_get_arms) {
    const char *schedule = shown(TN_SHOW_SCHEDULE, MATMUL, NULL);
    expect_contains(schedule, "when(M == 1)");
    expect_contains(schedule, "when(N == 1)");
    expect_contains(schedule, "K <= 12");
    static const char *const sizes[] = {"M=1 N=150 K=9",  "M=150 N=1 K=9",  "M=5 N=150 K=9",
                                        "M=150 N=11 K=9", "M=20 N=20 K=20", "M=13 N=131 K=7",
                                        "M=50 N=3 K=5"};
    for (int i = 0; i < TN_COUNT(sizes); i++)
        expect_trial(.kernel = MATMUL, .sizes = sizes[i], .at_run_time = true);
}

TEST(all_arms_share_one_prepared_state) {
    for (int n = 1; n <= 70; n += n < 5 ? 1 : 13)
        expect_trial(.kernel = PROJECT, .sizes = test_format("?M=%d ?K=9 ?N=%d", 1 + n % 7, n));
    /* Prepare cannot know the rows, and so they choose no arm. */
    const char *schedule = shown(TN_SHOW_SCHEDULE, PROJECT, NULL);
    expect_contains(schedule, "when(N == 1)");
    assert_null(strstr(schedule, "M =="));
    /* Nor does it run an arm's tasks on sizes that are not the arm's. */
    expect_trial(.kernel = "kernel f(X: f32[M], W: const f32[K]) -> (Y: f32[M]) {\n"
                           "  T[i in M] = 2 * W[i]\n  Y[i] = X[i] + T[i]\n}\n"
                           "schedule f when(M == 900) { T.compute_root() }",
                 .sizes = "?M=2 ?K=3");
}

/* The bound on the size of X must not make the choice depend on M, which prepare does not know. */
TEST(a_hint_that_prepare_can_test_rules_out_the_other_packs) {
    tn_kernel *kernel =
        tn_kernel_parse("kernel f(W: const f32[N, B], X: f32[M, B, 64]) -> (Y: f32[M, N]) {\n"
                        "  Y[i, j] = sum(W[j, b] * X[i, b, 0] for b in B)\n}\n"
                        "schedule f when(B == 256) { Y.compute_root() }");
    expect_contains(tn_show_after(kernel, "entries", &(tn_options){.target = "x86-64-v3"}),
                    "is_possible = select(not (0 <= B - 256 and B < 257)");
    tn_kernel_free(kernel);
}

TEST(an_extent_that_is_a_size_and_a_constant_gets_arms) {
    const char *kernel =
        "kernel f(X: u8[N, C]) -> (Y: u8[N, C + 1]) { Y[i, c] = pad(X[i, c], 255) }";
    expect_contains(shown(TN_SHOW_SCHEDULE, kernel, NULL), "when(C == 3)");
    for (int c = 0; c < 6; c++)
        expect_trial(.kernel = kernel, .sizes = test_format("?N=70 ?C=%d", c));
}

TEST(a_filter_of_any_length_has_its_results_in_the_lanes) {
    const char *kernel = "kernel f(X: f32[I + R - 1], W: f32[R]) -> (Y: f32[I]) {"
                         "  Y[i] = sum(X[i + r] * W[r] for r in R) }";
    expect_lacks(arm_of(shown(TN_SHOW_SCHEDULE, kernel, NULL), "else {"), "vectorize(ri)");
    expect_trial(.kernel = kernel, .sizes = "?I=150 ?R=5");
}

TEST(batches_of_tiny_matrices_are_not_packed) {
    const char *kernel = "kernel f(A: f32[B, I, K], C: f32[B, K, J]) -> (Y: f32[B, I, J]) {\n"
                         "  Y[b, i, j] = sum(A[b, i, k] * C[b, k, j] for k in K)\n}";
    const char *schedule =
        expect_shown(TN_SHOW_SCHEDULE, .kernel = kernel, .target = "x86-64-v3", .threads = 1);
    expect_lacks(arm_of(schedule, "when(I <= 12 and J <= 12 and K <= 12)"), "pack");
    for (int n = 11; n <= 13; n++)
        expect_trial(.kernel = kernel, .sizes = test_format("?B=3 ?I=%d ?K=5 ?J=%d", n, 23 - n));
}

TEST(an_argmax_down_short_columns_takes_one_pass) {
    const char *kernel =
        "kernel f(X: u8[I, J]) -> (Y: i64[J]) { Y[j] = argmax(X[i, j] for i in I) }";
    const char *schedule =
        expect_shown(TN_SHOW_SCHEDULE, .kernel = kernel, .target = "x86-64-v3", .threads = 1);
    expect_contains(arm_of(schedule, "when(I <= 256)"), "Y.track()");
    for (int rows = 256; rows <= 257; rows++)
        expect_trial(.kernel = kernel, .sizes = test_format("?I=%d ?J=70", rows));
}

static const char *pairs_kernel(const char *qualifier, const char *pairs, const char *use) {
    return test_format("kernel f(A: f32[I, K], B: %s f32[J, K]) -> (Y: f32[I, K]) {\n"
                       "  D[i in I, j in J] = %s\n  %s\n}",
                       qualifier, pairs, use);
}

#define DOTS "sum(A[i, k] * B[j, k] for k in K)"
#define MIXED "Y[i, c] = sum(abs(D[i, j]) * B[j, c] for j in J)"

TEST(all_pairs_of_many_points_are_never_stored_at_once) {
    const char *kernels[] = {
        pairs_kernel("", DOTS, "M[i in I] = max(D[i, j] for j in J)  Y[i, c] = A[i, c] - M[i]"),
        pairs_kernel("", DOTS, MIXED),
        pairs_kernel("const", DOTS, MIXED),
        pairs_kernel("", "exp(A[i, 0] * B[j, 0])", MIXED),
    };
    for (int i = 0; i < TN_COUNT(kernels); i++) {
        const char *first = arm_of(shown(TN_SHOW_SCHEDULE, kernels[i], NULL), "when(");
        expect_contains(first, "when(I * J >= 16777216");
        expect_contains(first, "D.compute_at(");
    }
}

/* The layers of a network fail a test that prepare can make, and so keep one copy of their weights.
 */
TEST(only_narrow_const_inputs_are_packed_for_all_pairs) {
    const char *kernel = pairs_kernel("const", DOTS, MIXED);
    expect_contains(shown(TN_SHOW_SCHEDULE, kernel, NULL), " and J >= 16 * K");
    for (int j = 31; j <= 32; j++)
        expect_trial(.kernel = kernel, .sizes = test_format("?I=5 ?J=%d ?K=2", j));
}

/* B has no terms, and so A can finish C. As written, though, B reads A. */
TEST(an_epilogue_shares_its_arm_with_a_reader_that_reads_nothing) {
    expect_trial(
            .kernel =
                "kernel f(X: const bf16[M, K], Z: bf16[K, 32]) -> (B: i64[P, Q, 45], "
                "C: f32[M, 32]) {\n"
                "  A[i in M, j in 32] = sum(f32(X[i, r]) * f32(Z[r, j]) for r in K)\n"
                "  B[i, j, k] = argmax(A[k % M, j] for r in 0)\n"
                "  C[i, j] = A[i, j] - f32(select(j < P, B[j, clamp(i, 0, Q - 1), j + 2], 2))\n}",
            .sizes = "?M=16 ?K=31 ?P=10 ?Q=2");
}

TEST(a_fused_loop_needs_its_producer_whole) {
    const char *kernel = "kernel f(X: f32[I, K, L]) -> (Y: f32[I, K, L]) {\n"
                         "  T[i in I, k in K, l in L] = 2 * X[i, k, l]\n"
                         "  Y[i, k, l] = T[i, k, l] + 1\n}\n";
    const char *steps =
        "f = Y.fuse(k, l); o, n = Y.split(f, 8); Y.vectorize(n); T.compute_at(Y, i)";
    const char *loops = shown(TN_SHOW_LOOPS, kernel, steps);
    expect_contains(loops, "for T.k in K:");
    expect_contains(loops, "for T.l in L:");
    for (int l = 0; l < 12; l += 3)
        expect_trial(.kernel = kernel, .schedule = steps,
                     .sizes = test_format("?I=2 ?K=5 ?L=%d", l));
}

TEST(a_large_transposition_streams_whatever_its_sizes) {
    const char *steps =
        expect_shown(TN_SHOW_SCHEDULE, .sizes = "?M=1 ?N=1", .target = "x86-64-v4",
                     .kernel = "kernel f(X: f32[M, N]) -> (Y: f32[N, M]) { Y[n, m] = X[m, n] }");
    expect_contains(steps, "Y.stream()");
}

TEST(a_large_map_streams_if_its_rows_are_long) {
    const char *kernel =
        "kernel f(X: f64[M, N], B: f64[N]) -> (Y: f64[M, N]) { Y[m, n] = X[m, n] + B[n] }";
    const char *steps = expect_shown(TN_SHOW_SCHEDULE, .kernel = kernel, .sizes = "?M=1 ?N=1",
                                     .target = "x86-64-v3");
    const char *arm = strstr(steps, "when(N >= 128 and M * N >= 2097152)");
    assert_non_null(arm);
    assert_true(strstr(steps, "stream") > arm && !strstr(strstr(arm, "} else"), "stream"));
    expect_trial(.kernel = kernel, .sizes = "?M=2003 ?N=1051");
}

TEST(a_long_sum_has_several_vectors_of_totals) {
    const char *kernel =
        "kernel f(A: f32[N], B: f32[N]) -> (Y: f32[]) { Y[] = sum(A[n] * B[n] for n in N) }";
    expect_contains(
        expect_shown(TN_SHOW_SCHEDULE, .kernel = kernel, .sizes = "?N=1", .target = "x86-64-v3"),
        "Y.split(n, 32)");
    expect_contains(
        expect_shown(TN_SHOW_SCHEDULE, .kernel = kernel, .sizes = "?N=1", .target = "aarch64"),
        "Y.split(n, 16)");
}

TEST(the_places_of_an_argmax_have_32_bits_in_every_class) {
    const char *kernel = "kernel f(A: f32[M, K], B: f32[N, K]) -> (Y: i64[M]) {\n"
                         "  Y[m] = argmin(sum(abs(A[m, k] - B[n, k]) for k in K) for n in N)\n}\n";
    const char *steps = expect_shown(TN_SHOW_SCHEDULE, .kernel = kernel, .sizes = "?M=1 ?K=1 ?N=1",
                                     .target = "x86-64-v3");
    expect_contains(steps, "when(K == 3 and N <= 1073741823)");
    expect_contains(steps, "when(N <= 1073741823)");
    expect_trial(.kernel = kernel, .sizes = "?M=37 ?K=3 ?N=150");
}

TEST(a_read_that_the_entry_checks_is_reused_along_a_triangle) {
    const char *kernel = "kernel f(L: f32[H, N, N], V: f32[H / 3, N, 64]) -> (Y: f32[H, N, 64]) {\n"
                         "  Y[h, i, d] = sum(L[h, i, j] * V[h / 3, j, d] for j in i + 1)\n}\n";
    const char *steps = "io, ii = Y.split(i, 4); Y.reorder(h, io, j, ii, d); P = Y.pack(V, h)";
    expect_steps(kernel, steps, "H=6 N=9");
    expect_contains(
        expect_shown(TN_SHOW_LOOPS, .kernel = kernel, .schedule = steps, .sizes = "?H=6 N=9"),
        "buffer P: f32[576]");
}

TEST(a_transposition_of_short_rows_is_right_and_streams_no_part_of_a_line) {
    const char *kernel = "kernel f(X: u8[M, N]) -> (Y: u8[N, M]) { Y[n, m] = X[m, n] }";
    const char *steps = expect_shown(TN_SHOW_SCHEDULE, .kernel = kernel, .sizes = "?M=1 ?N=1",
                                     .target = "x86-64-v4");
    const char *arm = strstr(steps, "when(M <= 63)");
    assert_non_null(arm);
    assert_true(strstr(arm, "} else") < strstr(arm, "stream"));
    static const char *const sizes[] = {"?M=7 ?N=70", "?M=21 ?N=70", "?M=70 ?N=7", "?M=7 ?N=7"};
    for (int i = 0; i < TN_COUNT(sizes); i++)
        expect_trial(.kernel = kernel, .sizes = sizes[i], .only_copies = true);
}

TEST(short_rows_are_reduced_into_several_vectors) {
    const char *kernel = "kernel f(X: i32[M, N]) -> (Y: i32[N]) { Y[n] = sum(X[m, n] for m in M) }";
    static const char *const sizes[] = {"?M=1 ?N=5", "?M=30 ?N=7", "?M=33 ?N=16", "?M=0 ?N=6"};
    for (int i = 0; i < TN_COUNT(sizes); i++)
        expect_trial(.kernel = kernel, .sizes = sizes[i]);
}

TEST(rows_of_at_most_a_vector_are_permuted) {
    const char *kernel =
        "kernel f(X: f32[A, B, F]) -> (Y: f32[B, A, F]) { Y[b, a, f] = X[a, b, f] }";
    static const char *const sizes[] = {"?A=19 ?B=5 ?F=7", "?A=3 ?B=18 ?F=16", "?A=2 ?B=2 ?F=0"};
    for (int i = 0; i < TN_COUNT(sizes); i++)
        expect_trial(.kernel = kernel, .sizes = sizes[i], .only_copies = true);
}

TEST(a_temporary_that_nothing_needs_does_not_pin_what_it_reads) {
    expect_trial(.kernel = "kernel f(X: f32[M, 9], W: f32[9, 16]) -> (Y: f32[M, 16]) {\n"
                           "  A[i in M, j in 16] = sum(X[i, k] * W[k, j] for k in 9)\n"
                           "  U[i in M] = max(A[i, j] for j in 16)\n"
                           "  Y[i, j] = A[i, j] + 1\n}\n",
                 .schedule = "when(M == 1) { Y.compute_root() } else { A.epilogue(Y) }",
                 .sizes = "?M=7");
    expect_trial(.kernel =
                     "kernel f(X: f32[M, 9], W: f32[9, 16]) -> (A: f32[M, 16], Y: f32[M, 16]) {\n"
                     "  A[i, j] = sum(X[i, k] * W[k, j] for k in 9)\n"
                     "  U[i in M] = max(A[i, j] for j in 16)\n"
                     "  Y[i, j] = A[i, j] + 1\n}\n",
                 .schedule = "when(M == 1) { Y.compute_root() } else { A.epilogue(Y) }",
                 .sizes = "?M=7");
}

TEST(a_padded_filter_keeps_its_taps) {
    const char *schedule = shown(TN_SHOW_SCHEDULE,
                                 "kernel f(X: u8[N]) -> (Y: u8[N]) {\n"
                                 "  Y[i] = max(pad(X[i + r - 3], 0) for r in 7)\n}\n",
                                 NULL);
    expect_contains(schedule, "Y.write_out()");
    assert_null(strstr(schedule, "narrow"));
}

TEST(written_out_terms_come_before_tiny_products) {
    const char *schedule = shown(TN_SHOW_SCHEDULE,
                                 "kernel f(X: f32[N, D], C: f32[K, D]) -> (Y: f32[N, K]) {\n"
                                 "  Y[i, k] = sum(abs(X[i, d] - C[k, d]) for d in D)\n}\n",
                                 NULL);
    expect_contains(schedule, "when(D == 3)");
    expect_contains(strstr(schedule, "when(D == 3)"), "when(K <= 16 and D <= 12)");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_prepared_pack_may_run_along_loops_that_are_fused_later),
        cmocka_unit_test(a_temporary_that_nothing_needs_does_not_pin_what_it_reads),
        cmocka_unit_test(rows_of_at_most_a_vector_are_permuted),
        cmocka_unit_test(short_rows_are_reduced_into_several_vectors),
        cmocka_unit_test(a_transposition_of_short_rows_is_right_and_streams_no_part_of_a_line),
        cmocka_unit_test(a_large_transposition_streams_whatever_its_sizes),
        cmocka_unit_test(a_large_map_streams_if_its_rows_are_long),
        cmocka_unit_test(a_long_sum_has_several_vectors_of_totals),
        cmocka_unit_test(the_places_of_an_argmax_have_32_bits_in_every_class),
        cmocka_unit_test(a_read_that_the_entry_checks_is_reused_along_a_triangle),
        cmocka_unit_test(a_hint_that_prepare_can_test_rules_out_the_other_packs),
        cmocka_unit_test(an_extent_that_is_a_size_and_a_constant_gets_arms),
        cmocka_unit_test(a_filter_of_any_length_has_its_results_in_the_lanes),
        cmocka_unit_test(batches_of_tiny_matrices_are_not_packed),
        cmocka_unit_test(an_argmax_down_short_columns_takes_one_pass),
        cmocka_unit_test(only_narrow_const_inputs_are_packed_for_all_pairs),
        cmocka_unit_test(all_pairs_of_many_points_are_never_stored_at_once),
        cmocka_unit_test(an_epilogue_shares_its_arm_with_a_reader_that_reads_nothing),
        cmocka_unit_test(a_fused_loop_needs_its_producer_whole),
        cmocka_unit_test(a_size_that_is_tested_for_is_as_good_as_fixed),
        cmocka_unit_test(a_hint_streams_only_what_fixed_sizes_would),
        cmocka_unit_test(scratch_memory_suffices_whichever_case_a_scalar_picks),
        cmocka_unit_test(a_tested_multiple_has_no_tail),
        cmocka_unit_test(a_tested_stride_gets_the_dense_path),
        cmocka_unit_test(steps_that_need_the_size_open_still_apply),
        cmocka_unit_test(each_block_chooses_for_its_own_stages),
        cmocka_unit_test(what_only_another_block_reads_is_still_computed),
        cmocka_unit_test(steps_outside_a_block_join_each_arm),
        cmocka_unit_test(blocks_are_checked),
        cmocka_unit_test(short_dimensions_get_arms_unasked),
        cmocka_unit_test(a_recurrence_keeps_a_short_row_in_registers),
        cmocka_unit_test(products_of_few_rows_or_columns_get_arms),
        cmocka_unit_test(all_arms_share_one_prepared_state),
        cmocka_unit_test(a_padded_filter_keeps_its_taps),
        cmocka_unit_test(written_out_terms_come_before_tiny_products),
        cmocka_unit_test(test_under_emulation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
