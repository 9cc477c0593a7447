/* The steps that rewrite whole statements keep their values, and the automatic schedule takes them.
 */
#include "tests/support/expect.h"

#define PRODUCT                                                                                    \
    "kernel f(A: f32[M, K], B: f32[K, N]) -> (C: f32[M, N]) {\n"                                   \
    "  for i in M, j in N {\n"                                                                     \
    "    s[] = 0.0\n"                                                                              \
    "    for k in K { s[] += A[i, k] * B[k, j] }\n"                                                \
    "    C[i, j] = s[]\n"                                                                          \
    "  }\n}\n"
#define ITERATED                                                                                   \
    "kernel f(X: i32[N]) -> (Y: i32[N]) {\n"                                                       \
    "  for n in N {\n"                                                                             \
    "    a[] = X[n]; b[] = i32(1)\n"                                                               \
    "    for t in 5 { a[] = a[] * 3 + b[]; b[] = b[] ^ a[] }\n"                                    \
    "    Y[n] = a[] - b[]\n"                                                                       \
    "  }\n}\n"
#define STATISTICS                                                                                 \
    "kernel f(X: i32[N]) -> (S: i32[3]) {\n"                                                       \
    "  for n in N { S[0] += X[n]; S[1] = max(S[1], X[n]); S[2] = S[2] - X[n] * X[n] }\n}\n"
#define FIELDS(first, second)                                                                      \
    "kernel f(X: i32[N]) -> (Y: i32[N, 3]) {\n  " first "\n  " second "\n}\n"
#define STEPPED                                                                                    \
    "kernel f(X: i32[H, W]) -> (Y: i32[H, W]) {\n"                                                 \
    "  T[y in H, x in W] = X[y, x]\n"                                                              \
    "  for t in 3 { T[y, x] = T[y, x] * 3 + pad(T[y, x - 1], 1) }\n"                               \
    "  Y[y, x] = T[y, x]\n}\n"

static const char *chosen_for(const char *kernel, const char *sizes) {
    expect_both_ways(.kernel = kernel, .sizes = sizes);
    const char *steps = expect_shown(TN_SHOW_SCHEDULE, .kernel = kernel, .sizes = sizes);
    assert_string_equal(
        expect_shown(TN_SHOW_LOOPS, .kernel = test_format("%s%s", kernel, steps), .sizes = sizes),
        expect_shown(TN_SHOW_LOOPS, .kernel = kernel, .sizes = sizes));
    return steps;
}

TEST(distribute) {
    expect_steps(PRODUCT, "s.update.distribute(k)", "M=3 K=5 N=19");
    expect_steps(PRODUCT, "s.distribute(i)", "M=3 K=0 N=19");
    expect_steps(PRODUCT, "s.update.distribute(k, 2); s.distribute(j, 4)", "M=3 K=5 N=19");
    expect_steps(ITERATED, "a.distribute(n, 16)", "N=37");
    expect_steps(ITERATED, "a.distribute(n)", "N=0");
    expect_both_ways(.kernel = STATISTICS, .schedule = "S.distribute(n)", .sizes = "N=3",
                     .inputs = "X = 1 5 2; S = 10 3 0", .outputs = "S = 18 5 -30");
    expect_steps("kernel f(X: i32[N]) -> (Y: i32[2 * N]) {\n"
                 "  for i in N { Y[2 * i] = X[i]; Y[2 * i + 1] = Y[2 * i] + 1 }\n}\n",
                 "Y.distribute(i)", "N=21");
}

TEST(a_range_that_names_an_axis_stays_with_that_axis) {
    const char *kernel = "kernel f() -> (Y: i32[4, 2]) {\n"
                         "  Y[i, 1] = 1\n  Y[k, j in 0..min(k + 1, 1)] = 2\n}\n";
    expect_trial(.kernel = kernel);
    expect_refusal(kernel, "Y.update.enclose(Y.update, j, 1)", "one range over sizes");
    expect_refusal(kernel, "Y.weave()", "must store each field");
}

TEST(distribute_refuses_what_depends_on_the_order) {
    expect_refusal(ITERATED, "a.update.distribute(t)", "iterations of 't' may meet");
    expect_refusal(ITERATED, "Y.distribute(t)", "'Y' is in no `for` over 't'");
    expect_refusal(ITERATED, "Z.distribute(n)", "there is no statement 'Z'");
    expect_refusal(ITERATED, "a.distribute(n, -1)", "a block must have from 1");
    expect_refusal(ITERATED, "Y.compute_root(); a.distribute(n)", "it must come before");
    static const char *const bodies[] = {
        "Y[i + 1] = Y[i] + 1",        "Y[i] = 1; Y[i + 1] = 2",        "Y[0] += 1; Y[i + 1] = Y[0]",
        "Y[0] += 1; Y[0] = Y[0] * 2", "Y[0] = Y[0] + Y[1]; Y[1] += 1", "Y[i / 2] = i32(i)"};
    for (int i = 0; i < TN_COUNT(bodies); i++)
        expect_refusal(test_format("kernel f() -> (Y: i32[9]) { for i in 8 { %s } }", bodies[i]),
                       "Y.distribute(i)", "may meet at one element, in the store to Y[");
    expect_refusal("kernel f() -> (Y: i32[8]) { for i in 8, t in i { Y[i] = Y[i] * 2 + 1 } }",
                   "Y.distribute(i)", "has a range that differs along 'i'");
}

TEST(a_total_of_no_terms_is_not_stored) {
    const char *kernel = "kernel f(X: i32[K]) -> (Y: i32[N], Z: i32[]) {\n"
                         "  for k in K { Y[5] += X[k]; Z[] += X[k] }\n}\n";
    expect_both_ways(.kernel = kernel, .sizes = "K=0 N=1");
    expect_refusal_of("may meet", .kernel = kernel, .schedule = "Y.distribute(k)",
                      .sizes = "?K=0 ?N=1");
}

TEST(a_rewritten_kernel_checks_the_same_bounds) {
    expect_trial(.kernel = "kernel f(X: i32[M]) -> (Y: i32[N]) {\n"
                           "  for i in N { t[] = X[i]; Y[i] = t[] * t[] }\n}\n",
                 .sizes = "?M=3 ?N=4", .result = TN_ERROR_BOUNDS);
}

TEST(loops_in_the_manner_of_c_become_a_product) {
    const char *steps = chosen_for(PRODUCT, "M=40 K=30 N=70");
    expect_contains(steps, "distribute(i)");
    expect_contains(steps, "epilogue(C)");
    expect_contains(chosen_for(STATISTICS, "N=1000"), "vectorize");
}

TEST(an_inner_for_runs_on_blocks_in_registers) {
    expect_contains(chosen_for(ITERATED, "N=1003"), "a.distribute(n, 64)");
    const char *steps =
        expect_shown(TN_SHOW_SCHEDULE, .kernel = ITERATED, .sizes = "N=1000003", .threads = 4);
    expect_contains(steps, "a.parallel(n_block");
    expect_trial(.kernel = ITERATED, .sizes = "?N=100003", .threads = 4);
}

TEST(a_schedule_keeps_the_statements_that_it_names) {
    const char *steps = expect_shown(TN_SHOW_SCHEDULE, .kernel = ITERATED, .sizes = "N=1003",
                                     .schedule = "o, l = a.split(n, 8); a.vectorize(l)");
    expect_lacks(steps, "distribute");
}

TEST(each_schedule_has_its_own_statements) {
    const char *text = ITERATED "schedule f when(N < 10) { a.distribute(n) }\n"
                                "schedule f when(N < 100) { o, l = a.split(n, 4); a.unroll(l) }\n";
    expect_trial(.kernel = text, .sizes = "?N=9");
    expect_trial(.kernel = text, .sizes = "?N=99");
    expect_trial(.kernel = text, .sizes = "?N=999");
}

TEST(renaming) {
    const char *kernel = "kernel f(X: i32[M, N]) -> (Y: i32[M], Z: i32[M]) {\n"
                         "  Y[i] = X[i, 0]\n  Z[i] = Y[M - 1 - i]\n"
                         "  Y[i] += sum(X[i, k] for k in N)\n}\n";
    expect_steps(kernel, "Y.rename()", "M=21 N=5");
    expect_steps(kernel, "Y.rename(); Y.first.inline()", "M=21 N=5");
    expect_refusal(kernel, "Z.rename()", "must each cover all of it");
    expect_refusal(FIELDS("Y[n, c] = X[n]", "Y[n, 0] = 1"), "Y.rename()", "must each cover");
}

TEST(weave) {
    const char *kernel = FIELDS("Y[n, 2] = X[n] + Y[n, 0]", "Y[n, c in 0..2] += X[n] * i32(c)");
    expect_both_ways(.kernel = kernel, .schedule = "Y.weave()", .sizes = "N=1",
                     .inputs = "X = 5; Y = 1 2 3", .outputs = "Y = 1 7 6");
    expect_contains(chosen_for(FIELDS("Y[n, 0] = X[n]", "Y[n, c in 1..3] = -X[n]"), "N=100"),
                    "Y.weave()");
    expect_refusal(FIELDS("Y[n, 0] = X[n]", "Y[n, 1] = 1"), "Y.weave()", "each field");
    expect_refusal(FIELDS("Y[n in 1..N, 0] = X[n]", "Y[n, c in 1..3] = 1"), "Y.weave()",
                   "the same elements");
    expect_refusal(FIELDS("Y[n, 0] = X[n]", "Y[n, c in 1..3] = Y[n, 0]"), "Y.weave()",
                   "has just been stored");
}

TEST(enclose) {
    expect_steps(STEPPED, "T.enclose(Y, y, 4)", "H=11 W=19");
    expect_steps(STEPPED, "T.enclose(Y, y, 1); T.parallel(y_block)", "H=11 W=19");
    expect_steps(STEPPED, "T.enclose(Y, y, 4)", "H=0 W=19");
    expect_refusal(STEPPED, "T.enclose(Y, x, 4)",
                   "values of 'x' may meet at one element, in the store to T[y, x] in 'T' and the "
                   "read of T[y, x - 1] in 'T.update'");
    expect_refusal(STEPPED, "T.enclose(T.update, y, 4)", "'T' would last for one block only");
    expect_refusal(STEPPED, "Y.enclose(T, y, 4)", "'T' comes before 'Y'");
    expect_refusal(STEPPED, "T.enclose(Y, z, 4)", "each statement needs an axis 'z'");
    expect_contains(chosen_for(STEPPED, "H=300 W=300"), "T.enclose(Y, y");
}

#define SOLVE(terms)                                                                               \
    "kernel f(L: i32[M, M], B: i32[M, N]) -> (X: i32[M, N]) {\n"                                   \
    "  for i in M { X[i, j] = B[i, j] - sum(" terms ") }\n}\n"
#define ELIMINATE(term)                                                                            \
    "kernel f() -> (F: i32[N, N]) {\n  for k in N {\n"                                             \
    "    F[i in k + 1..N, k] = F[i, k] + F[k, k]\n"                                                \
    "    F[i in k + 1..N, j in k + 1..N] = F[i, j] - " term "\n  }\n}\n"

TEST(advance) {
    const char *solve = SOLVE("L[i, k] * X[k, j] for k in i");
    expect_steps(solve, "X.sum.advance(i, 4)", "M=11 N=19");
    expect_trial(.kernel = solve, .schedule = "X.sum.advance(i, 2)", .sizes = "M=3 N=1",
                 .inputs = "L = 0 0 0 2 0 0 3 4 0; B = 1 5 20", .outputs = "X = 1 3 5");
    expect_refusal(
        SOLVE("L[i, k] * X[i - 1 - k, j] for k in i"), "X.sum.advance(i, 4)",
        "the store to X[i, j] in 'X' and the read of X[i - k - 1, j] in 'X.sum' may meet");
    expect_refusal(SOLVE("L[i, k] * X[k, j] for k in M"), "X.sum.advance(i, 4)",
                   "whose range grows with 'i'");
    expect_refusal(solve, "X.sum.advance(i, 0)", "a block must have from 1");
    expect_contains(chosen_for(solve, "M=70 N=20"), "X.sum.advance(i, 16)");
}

TEST(defer) {
    const char *eliminate = ELIMINATE("F[i, k] * F[k, j]");
    expect_steps(eliminate, "F.update.defer(k, 4)", "N=11");
    expect_trial(.kernel = eliminate, .schedule = "F.update.defer(k, 2)", .sizes = "N=3",
                 .inputs = "F = 1 1 1 1 3 3 2 4 9", .outputs = "F = 1 1 1 2 1 1 3 2 4");
    expect_refusal(ELIMINATE("F[i, k] * F[N - 1, j]"), "F.update.defer(k, 4)",
                   "the store to F[i, j] in 'F.update' and the read of F[N - 1, j] in 'F.update'");
    expect_refusal("kernel f(X: i32[N]) -> (Y: i32[N], s: i32[]) {\n"
                   "  for k in N { s[] = X[k]; Y[i in k + 1..N] = Y[i] - s[] }\n}\n",
                   "Y.defer(k, 4)", "the store to s[] in 's' and the read of s[] in 'Y' may meet");
    expect_contains(expect_shown(TN_SHOW_SCHEDULE, .kernel = eliminate, .sizes = "N=200"),
                    "F.update.defer(k, 16)");
}

TEST(an_elimination_in_the_manner_of_c_becomes_a_product) {
    const char *form = "kernel f() -> (F: i32[N, N]) {\n"
                       "  for k in N, i in k + 1..N {\n"
                       "    F[i, k] = F[i, k] + F[k, k]\n"
                       "    for j in %s..N { F[i, j] = F[i, j] - F[i, k] * F[k, j] }\n  }\n}\n";
    expect_steps(test_format(form, "k + 1"), "F.update.distribute(j); F.distribute(i)", "N=9");
    expect_contains(chosen_for(test_format(form, "k + 1"), "N=115"), ".defer(k");
    expect_refusal(test_format(form, "k"), "F.update.distribute(j)", "may meet at one element");
}

TEST(a_sum_of_no_terms_is_a_store_too) {
    expect_refusal_of(
        "may meet at one element",
        .kernel = "kernel f() -> (A: i32[2]) { for p in 2 { A[p] = sum(A[k] for k in p) } }",
        .schedule = "A.distribute(p)");
}

TEST(a_triangle_whose_rows_start_at_an_element_has_a_box) {
    expect_values("kernel f(P: i32[2]) -> (Y: i32[4]) {\n"
                  "  T[i in max(i64(P[0]), 0)..min(i64(P[1]), 4), j in i + 1] = i32(10 * i + j)\n"
                  "  Y[q] = pad(T[q, q], 7)\n}\n",
                  "P = 2 9", "Y = 7 7 22 33");
}

TEST(expand) {
    const char *filter = "kernel f(a: i32[3]) -> (Y: i32[N, C]) {\n  for t in 3..N {\n"
                         "    s[] = i32(t)\n"
                         "    Y[t, c] += s[] * sum(a[k] * Y[t - 1 - k, c] for k in 3)\n  }\n}\n";
    expect_both_ways(.kernel = filter, .schedule = "Y.sum.expand(); s.expand()", .sizes = "N=4 C=1",
                     .inputs = "a = 1 10 100; Y = 1 2 3 4", .outputs = "Y = 1 2 3 373");
    expect_refusal(filter, "s.expand()", "'Y' uses it otherwise");
    expect_refusal(SOLVE("X[k, j] for k in i"), "X.sum.expand()", "terms in fixed ranges");
    expect_contains(chosen_for(filter, "N=40 C=2"), "s.expand()");
    const char *loops = expect_shown(TN_SHOW_LOOPS, .kernel = filter, .schedule = "Y.sum.expand()",
                                     .sizes = "N=9 C=1");
    expect_in_order(loops, "a[2]", "a[0]");
}

TEST(an_integer_that_wraps_is_not_moved_into_an_index) {
    const char *kernel = "kernel f(X: i32[N]) -> (Y: i32[N]) {\n  for t in 1..N {\n"
                         "    h[] = i32(t) * 1103515245\n"
                         "    Y[t] = Y[t - 1] + X[clamp(i64(h[]), 0, N - 1)]\n  }\n}\n";
    expect_both_ways(.kernel = kernel, .sizes = "N=20");
    expect_refusal(kernel, "h.expand()", "it is an integer in an index or a range of 'Y'");
}

TEST(one_field_is_updated_with_few_stores) {
    const char *kernel = "kernel f(X: f32[N]) -> (Y: f32[N, 3]) { Y[n, 1] += X[n] }";
    expect_everywhere(.kernel = kernel, .schedule = "o, l = Y.split(n, 16); Y.vectorize(l)",
                      .sizes = "?N=37");
}

TEST(a_running_value_stays_in_a_register) {
    const char *kernel = "kernel f(X: i32[N]) -> (Y: i32[N], h: i32[]) {\n"
                         "  for i in N { h[] = h[] * 31 + X[i]; Y[i] = h[] }\n}\n";
    expect_both_ways(.kernel = kernel, .sizes = "N=2", .inputs = "X = 1 2; h = 1",
                     .outputs = "Y = 32 994; h = 994");
    expect_both_ways(.kernel = kernel, .sizes = "N=0", .inputs = "h = 7", .outputs = "h = 7");
    expect_contains(expect_shown(TN_SHOW_LLVM, .kernel = kernel, .sizes = "N=99"), "phi i32");
}

TEST(an_update_that_reads_a_row_and_a_column_copies_only_those) {
    const char *kernel = "kernel f() -> (D: i32[N, N]) {\n"
                         "  for k in N { D[i, j] = min(D[i, j], D[i, k] + D[k, j]) }\n}\n";
    const char *steps = chosen_for(kernel, "N=20");
    expect_contains(steps, "D.old");
    expect_lacks(steps, "D.planes");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(distribute),
        cmocka_unit_test(a_range_that_names_an_axis_stays_with_that_axis),
        cmocka_unit_test(distribute_refuses_what_depends_on_the_order),
        cmocka_unit_test(a_total_of_no_terms_is_not_stored),
        cmocka_unit_test(a_rewritten_kernel_checks_the_same_bounds),
        cmocka_unit_test(loops_in_the_manner_of_c_become_a_product),
        cmocka_unit_test(an_inner_for_runs_on_blocks_in_registers),
        cmocka_unit_test(a_schedule_keeps_the_statements_that_it_names),
        cmocka_unit_test(each_schedule_has_its_own_statements),
        cmocka_unit_test(renaming),
        cmocka_unit_test(weave),
        cmocka_unit_test(enclose),
        cmocka_unit_test(advance),
        cmocka_unit_test(defer),
        cmocka_unit_test(a_sum_of_no_terms_is_a_store_too),
        cmocka_unit_test(a_triangle_whose_rows_start_at_an_element_has_a_box),
        cmocka_unit_test(expand),
        cmocka_unit_test(an_integer_that_wraps_is_not_moved_into_an_index),
        cmocka_unit_test(an_elimination_in_the_manner_of_c_becomes_a_product),
        cmocka_unit_test(one_field_is_updated_with_few_stores),
        cmocka_unit_test(a_running_value_stays_in_a_register),
        cmocka_unit_test(an_update_that_reads_a_row_and_a_column_copies_only_those),
        cmocka_unit_test(test_under_emulation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
