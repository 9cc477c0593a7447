/* Steps on statements, ranges and `for`s: which are refused, and what the others make of
 * the loops. */
#include "tests/support/expect.h"

#include <string.h>

#define MATRIX(body) "kernel f(X: f32[M, N]) -> (Y: f32[M, N]) {" body "}"
#define SCAN MATRIX("for j in 1..N { Y[i, j] += Y[i, j - 1] }")
#define WAVE                                                                                       \
    MATRIX("for i in 1..M, j in 1..N { Y[i, j] = max(Y[i - 1, j], Y[i, j - 1]) + X[i, j] }")
#define SKEWED MATRIX("for i in 1..M, j in N - 1 { Y[i, j] += Y[i - 1, j + 1] }")
#define FAR_BACK MATRIX("for j in 8..N { Y[i, j] += Y[i, j - 8] }")
#define ROWS                                                                                       \
    MATRIX("for i in M { T[j in N] = X[i, j] + 1  Y[i, j] = T[N - 1 - j]  Y[i, 0] += T[0] }")
#define MEANS                                                                                      \
    "kernel f(X: i32[M, N]) -> (Count: i32[4], Y: i32[4, N]) {\n  for i in M {\n"                  \
    "    Count[X[i, 0] & 3] += 1\n    total[j in N] = sum(X[i, j] * i32(k) for k in 5)\n"          \
    "    Y[X[i, 0] & 3, j] += total[j]\n  }\n}\n"
#define CHAINED MATRIX("for i in 1..M { Y[i, j] = Y[i - 1, j]  Y[i, 0] += X[i, 1] }")
#define SHIFT MATRIX("T[i in M, j in N] = pad(Y[i - 1, j], 0)  Y[i, j] = T[i, j] + X[i, j]")
#define SAVED                                                                                      \
    "kernel f(X: f32[M, N]) -> (Y: f32[M, N], Z: f32[M, N]) {"                                     \
    "  T[i in M, j in N] = Y[i, j] + 1  Y[i, j] = X[i, j]  Z[i, j] = T[i, j] }"
#define SOLVE                                                                                      \
    MATRIX("for j in N { Y[i, j] = X[i, j] - max(Y[i, k] for k in max(j - 3, 0)..max(j, 1)) }")
#define HISTOGRAM                                                                                  \
    "kernel f(I: u8[M, N]) -> (Y: f32[256]) { for i in M, j in N { Y[I[i, j]] += f32(j) } }"
#define SPARSE                                                                                     \
    "kernel f(P: u32[M + 1], V: f32[N]) -> (Y: f32[M]) {"                                          \
    "  Y[i] = sum(pad(V[p], 1) for p in i64(P[i]) % 16..i64(P[i + 1]) % 64) }"
#define ENDLESS                                                                                    \
    "kernel f(P: i32[M + 1], V: f32[N]) -> (Y: f32[M]) {"                                          \
    "  Y[i] = sum(pad(V[p], 1) for p in i64(P[i])..i64(P[i + 1])) }"
#define TRIANGLE                                                                                   \
    "kernel f(A: f32[M, M], B: f32[M, N]) -> (Y: f32[M, N]) {"                                     \
    "  Y[i, j] = sum(A[i, k] * B[k, j] for k in i + 1) }"
#define ADD_ROW "intrinsic add_row(a: f32[4]) -> (c: f32[4]) order(i) { c[i] = a[i] + c[i] }"
#define SIZES "M=19 N=37"

TEST(steps_that_keep_every_order_give_the_same_values) {
    static const char *const cases[][2] = {
        {SCAN, "o, n = Y.split(i, 8); Y.reorder(o, j); Y.vectorize(n); Y.parallel(o)"},
        {SCAN, "o, n = Y.split(i, 8); p, q = Y.split(j, 8); Y.reorder(o, p, q, n); Y.unroll(q); "
               "Y.vectorize(n)"},
        {SCAN, "Y.reorder(i, j); P = Y.pack(Y, j)"},
        {WAVE, "o, n = Y.split(i, 4); p, q = Y.split(j, 8); Y.reorder(p, o, n, q); Y.unroll(q)"},
        {SKEWED, "p, q = Y.split(j, 8); Y.vectorize(q); Y.parallel(p)"},
        {FAR_BACK, "p, q = Y.split(j, 8); Y.vectorize(q)"},
        {ROWS, "o, n = T.split(i, 4); T.reorder(n, o); T.parallel(n)"},
        {ROWS, "T.inline(); o, n = Y.split(j, 8); Y.vectorize(n)"},
        {ROWS, "T.prefetch(X, i, 1); o, n = Y.split(i, 2); Y.update.prefetch(Y, o, 3)"},
        {MEANS, "R = Count.rfactor(i); S = Y.rfactor(i); R.parallel(i)"},
        {MEANS, "o, n = Y.split(i, 4); R = Y.rfactor(o); S = Count.rfactor(o); R.parallel(o)"},
        {MEANS, "o, n = Y.split(i, 4); R = Count.rfactor(n); S = Y.rfactor(n); R.vectorize(n)"},
        {MEANS, "total.reorder(k, j); L = total.cache_write(i)"},
        {CHAINED, "o, n = Y.split(i, 2); Y.unroll(n)"},
        {SHIFT, "Y.reorder(j, i); T.compute_at(Y, j)"},
        {SOLVE, "o, n = Y.split(i, 4); Y.reorder(o, j); Y.parallel(o)"},
        {HISTOGRAM, "Y.reorder(j, i)"},
        {HISTOGRAM, "o, n = Y.split(i, 5); R = Y.rfactor(o); R.parallel(o)"},
        {HISTOGRAM, "o, n = Y.split(j, 4); R = Y.rfactor(n); R.vectorize(n)"},
        {MATRIX("for j in N { Y[i, 0] = Y[i, 0] - X[i, j] }"),
         "o, n = Y.split(j, 8); R = Y.rfactor(n)"},
        {MATRIX("Y[i in 0..9, j in 0..4 - i] = sum(X[i + j, k] for k in N) + Y[8 - i, 0]"),
         "Y.sum.epilogue(Y)"},
        {SPARSE, "o, n = Y.split(i, 4); Y.reorder(p, n); Y.vectorize(n)"},
        {ENDLESS, "o, n = Y.split(p, 4); R = Y.rfactor(n)"},
        {TRIANGLE, "o, n = Y.split(i, 4); p, q = Y.split(k, 5); r, s = Y.split(j, 8); Y.reorder(p, "
                   "r, o, q, n, s); Y.unroll(n); Y.vectorize(s); P = Y.pack(B, r); Y.subtotal(p)"},
    };
    for (int i = 0; i < 2 * TN_COUNT(cases); i++)
        expect_everywhere(.kernel = cases[i / 2][0], .schedule = cases[i / 2][1], .sizes = SIZES,
                          .at_run_time = i % 2, .threads = 2);
}

#define OLD_VALUES                                                                                 \
    "kernel f(X: i32[M, M]) -> (Y: i32[M]) { R[j in M] = sum(X[j, k] * Y[k] for k in M)\n"         \
    "  S[i in M] = sum(R[j] * X[j, i] for j in M)  Y[i] += S[i] }"

TEST(a_step_that_could_break_a_dependence_names_it) {
    static const char *const cases[][3] = {
        {SCAN, "Y.parallel(j)",
         "parallel: iterations of 'j' meet at one element, in the store to Y[i, j] in 'Y' and the "
         "read of Y[i, j - 1] in 'Y'"},
        {SCAN, "p, q = Y.split(j, 4); Y.vectorize(q)", "vectorize: iterations of 'q' meet"},
        {SCAN, "p, q = Y.split(j, 4); Y.reorder(q, p)",
         "reorder: loop 'q' would change the order of the store to Y[i, j]"},
        {SCAN, "Y.reorder(i, j); P = Y.pack(Y, i)", "may depend on the store to Y[i, j] in 'Y'"},
        {"kernel f() -> (Y: i32[17]) { for j in 1..17 { Y[j] += Y[j - 1] } }",
         "p, q = Y.split(j, 4); Y.vectorize(p)", "vectorize: 'p' would run inside loop 'q'"},
        {OLD_VALUES, "S.absorb(R)", "move the read of Y[k] in 'R', and 'Y' stores to that tensor"},
        {OLD_VALUES, "S.embed(R)", "move the read of Y[k] in 'R', and 'Y' stores to that tensor"},
        {SCAN, "P = Y.pack(Y)", "pack: 'P' must stay inside loop 'j'"},
        {WAVE, "Y.parallel(j)", "the read of Y[i, j - 1]"},
        {SKEWED, "Y.reorder(j, i)", "the read of Y[i - 1, j + 1]"},
        {FAR_BACK, "p, q = Y.split(j, 9); Y.vectorize(q)", "the read of Y[i, j - 8]"},
        {ROWS, "T.reorder(j, i)", "cannot be taken together"},
        {ROWS, "T.tensorize(i, transpose_1xw)", "runs several statements"},
        {ROWS, "R = Y.update.rfactor(i)", "the store to Y[i, j] in 'Y' may depend on"},
        {CHAINED, "R = Y.update.rfactor(i)", "the read of Y[i - 1, j] in 'Y' may depend on"},
        {SCAN, "R = Y.rfactor(j)", "the read of Y[i, j - 1] in 'Y'"},
        {MEANS, "R = Count.rfactor(i); R.parallel(i)", "meet at one element, in the store to Y["},
        {CHAINED, "o, n = Y.split(i, 4); Y.vectorize(n)", "vectorize: iterations of 'n' meet"},
        {CHAINED, "Y.parallel(i)", "the read of Y[i - 1, j] in 'Y'"},
        {SHIFT, "T.inline(); Y.compute_root()",
         "inline: loop 'i' would change the order of the store to Y[i, j] in 'Y' and the read of "
         "Y[i - 1, j]"},
        {SHIFT, "T.compute_at(Y, i)", "compute_at: loop 'i' would change the order"},
        {SAVED, "T.inline()",
         "inline: the read of Y[i, j] in 'Z' would come after the store to Y[i, j] in 'Y'"},
        {SAVED, "T.compute_at(Z, i)", "compute_at: the read of Y[i, j] in 'T' would come after"},
        {SAVED, "T.compute_at(Z, i); o, n = T.split(i, 1); P = T.pack(Y)",
         "pack: the read of Y[i, j] in 'T' would come after"},
        {ADD_ROW MATRIX("for i in 1..M { Y[i, j] = X[i, j] + Y[i - 1, j] }"),
         "p, q = Y.split(j, 4); Y.tensorize(q, add_row)", "tensorize: 'add_row'"},
        {HISTOGRAM, "Y.parallel(i)", "rfactor gives each a copy"},
        {ENDLESS, "Y.reorder(p, i)", "loop 'p' of 'Y' would have no end"},
        {ENDLESS, "R = Y.rfactor(p)", "the sizes do not bound loop 'p'"},
        {ENDLESS, "Q = Y.pack(V, i)", "the sizes alone do not bound the memory of 'Q'"},
    };
    for (int i = 0; i < 2 * TN_COUNT(cases); i++)
        expect_refusal_of(cases[i / 2][2], .kernel = cases[i / 2][0], .schedule = cases[i / 2][1],
                          .sizes = SIZES, .at_run_time = i % 2);
}

#define ITERATED(body)                                                                             \
    "kernel f(X: i32[M, N]) -> (Y: i32[M], Z: i32[M]) {\n"                                         \
    "  for i in M {\n    Z[i] = X[i, 0]\n" body "\n    Y[i] = Z[i] + 1\n  }\n}\n"

TEST(independent_iterations_of_a_for_run_as_lanes) {
    static const char *const kernels[] = {
        ITERATED("for k in N { Z[i] = Z[i] * 3 + X[i, k] }"),
        ITERATED("T[j in 3] = X[i, 0] * i32(j); Z[i] += T[0] * T[2]"),
        ITERATED("for k in min(i, N) { Z[i] = Z[i] * 3 + X[i, k] }"),
        ITERATED("T[j in N] = X[i, j] * 2; Z[i] += max(T[k] for k in N)"),
    };
    const char *steps = "o, n = Z.split(i, 8); Z.vectorize(n)";
    for (int i = 0; i < 2 * TN_COUNT(kernels); i++)
        expect_everywhere(.kernel = kernels[i / 2], .schedule = steps, .sizes = SIZES,
                          .at_run_time = i % 2);
    expect_contains(expect_shown(TN_SHOW_LOOPS, .kernel = kernels[0], .schedule = steps,
                                 .sizes = "M=16 N=5", .target = "x86-64-v3"),
                    "for Z.update.k in 5:\n    vector n in 8:");
}

TEST(what_guards_a_store_is_computed_before_its_loops) {
    expect_refusal_of("is read by a range", .sizes = "M=3 N=4", .at_run_time = true,
                      .kernel = "kernel f(X: f32[M]) -> (B: f32[N]) {\n  A[i in M] = i64(X[i])\n"
                                "  for p in M, q in M { B[clamp(A[p], 0, N - 1)] += 1 }\n}\n",
                      .schedule = "r = B.fuse(p, q); A.compute_at(B, r)");
}

TEST(pad_sees_the_ranges_that_a_temporary_was_made_with) {
    expect_values("kernel f() -> (A: i32[3], Y: i32[3, 3]) {"
                  "  A[i] = i32(i)"
                  "  T[i in 3, j in clamp(i64(A[i]), 0, 3)..3] = i32(1)"
                  "  A[i] = 0"
                  "  Y[i, j] = pad(T[i, j], 7)"
                  "}",
                  "", "Y = 1 1 1 7 1 1 7 7 1");
}

static const char *loops_of(const char *kernel, const char *schedule) {
    return expect_shown(TN_SHOW_LOOPS, .kernel = kernel, .schedule = schedule, .sizes = SIZES,
                        .threads = 1);
}

TEST(a_statement_copies_only_what_it_would_overwrite_too_early) {
    expect_lacks(loops_of(MATRIX("Y[i, j] = Y[i, j] * X[i, j]"), NULL), "buffer");
    expect_lacks(loops_of(MATRIX("Y[i in 1..M, j] += Y[0, j]"), NULL), "buffer");
    expect_contains(loops_of(MATRIX("Y[i, j] += Y[0, j]"), NULL), "buffer Y.old: f32[37]\n");
}

TEST(time_steps_take_turns_in_two_planes) {
    const char *kernel = MATRIX("for t in 5 { Y[i in 1..M - 1, j] = Y[i - 1, j] - Y[i + 1, j] }");
    const char *loops = loops_of(kernel, NULL);
    expect_contains(loops, "buffer Y.planes: f32[1406]");
    expect_lacks(loops, "Y.old");
    expect_both_ways(.kernel = kernel, .sizes = SIZES);
}

TEST(a_carried_value_is_loaded_once) {
    const char *loop = strstr(loops_of(SCAN, "Y.reorder(i, j)"), "for j in");
    assert_non_null(loop);
    expect_contains(loop, "Y.line[1] = Y[37 * i + j + 1] + Y.line[0]");
}

TEST(a_sliding_stage_keeps_only_the_rows_that_it_needs) {
    const char *kernel =
        MATRIX("T[i, j] = X[reflect(i, M), j] + 1  Y[i, j] = T[i - 1, j] * T[i + 1, j]");
    const char *steps = "o, n = Y.split(i, 16); T.compute_at(Y, n); T.store_at(Y, o)";
    expect_contains(loops_of(kernel, steps), "buffer T: f32[148]");
    expect_both_ways(.kernel = kernel, .schedule = steps, .sizes = SIZES);
}

TEST(an_unrolled_table_is_folded_away) {
    const char *kernel =
        MATRIX("G: f32[3] = [2, 5, 7]  Y[i, j] = sum(G[r] * pad(X[i, j + r], 0) for r in 3)");
    expect_contains(expect_shown(TN_SHOW_LLVM, .kernel = kernel, .schedule = "Y.compute_root()",
                                 .sizes = SIZES),
                    "table.");
    expect_lacks(
        expect_shown(TN_SHOW_LLVM, .kernel = kernel, .schedule = "Y.unroll(r)", .sizes = SIZES),
        "table.");
}

TEST(a_read_in_the_index_of_a_store_keeps_a_loop_in_order) {
    expect_trial(.kernel = "kernel f(X: i32[11, 7]) -> (A: i32[11, 7]) {\n  A[i, j] = X[i, j]\n"
                           "  for p in 4 { A[p, i64(A[2 * p, 2 * p]) % 7] = 9 }\n}\n");
}

TEST(totals_in_a_padded_layout_can_have_copies) {
    expect_steps("kernel f(X: f32[P, M, N]) -> (A: f32[M, N] layout(AB -> BA4b4a)) {\n"
                 "  for p in P { A[i, j] += X[p, i, j] }\n}\n",
                 "R = A.rfactor(p)", "P=3 M=5 N=6");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_read_in_the_index_of_a_store_keeps_a_loop_in_order),
        cmocka_unit_test(totals_in_a_padded_layout_can_have_copies),
        cmocka_unit_test(steps_that_keep_every_order_give_the_same_values),
        cmocka_unit_test(a_step_that_could_break_a_dependence_names_it),
        cmocka_unit_test(a_statement_copies_only_what_it_would_overwrite_too_early),
        cmocka_unit_test(independent_iterations_of_a_for_run_as_lanes),
        cmocka_unit_test(what_guards_a_store_is_computed_before_its_loops),
        cmocka_unit_test(pad_sees_the_ranges_that_a_temporary_was_made_with),
        cmocka_unit_test(time_steps_take_turns_in_two_planes),
        cmocka_unit_test(a_carried_value_is_loaded_once),
        cmocka_unit_test(a_sliding_stage_keeps_only_the_rows_that_it_needs),
        cmocka_unit_test(an_unrolled_table_is_folded_away),
        cmocka_unit_test(test_under_emulation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
