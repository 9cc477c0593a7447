/* The steps that change a definition keep its values, and the automatic schedule takes them. */
#include "tests/support/expect.h"

#include <string.h>

#define CHAIN                                                                                      \
    "kernel f(A: f32[M, J], B: f32[J, K], x: f32[K]) -> (y: f32[M]) {\n"                           \
    "  y[i] = sum(A[i, j] * B[j, k] * x[k] for j in J, k in K)\n}\n"
#define FROM_THE_LEFT                                                                              \
    "kernel f(A: f32[M, J], B: f32[J, K], x: f32[K]) -> (y: f32[M]) {\n"                           \
    "  T[i in M, k in K] = sum(A[i, j] * B[j, k] for j in J)\n"                                    \
    "  y[i] = sum(T[i, k] * x[k] for k in K)\n}\n"
#define ROWS(first, second)                                                                        \
    "kernel f(X: i32[M, N]) -> (S: i32[M], T: i32[M]) {\n"                                         \
    "  S[i] = " first "\n  T[i] = " second "\n}\n"
#define EXTREMES ROWS("min(X[i, k] for k in N)", "max(X[i, k] for k in N)")
#define SCALED                                                                                     \
    "kernel f(X: f32[M, N], s: f32[N]) -> (Y: f32[M, N]) { Y[i, j] = X[i, j] * abs(s[j] + 1) }\n"
#define FLATTENED                                                                                  \
    "kernel f(A: f32[6, K], B: f32[K, 4]) -> (Y: f32[24]) {\n"                                     \
    "  Y[x] = sum(A[x / 4, k] * B[k, x % 4] for k in K)\n}\n"
#define CAUSAL                                                                                     \
    "kernel f(X: f32[N]) -> (Y: f32[N]) { Y[i] = sum(select(k <= i, X[k], 0) for k in N) }\n"

static const char *chosen_for(const char *kernel, const char *sizes) {
    expect_trial(.kernel = kernel, .sizes = sizes);
    return expect_shown(TN_SHOW_SCHEDULE, .kernel = kernel, .sizes = sizes);
}

TEST(factor) {
    expect_steps(CHAIN, "T = y.factor(k)", "M=5 J=7 K=19");
    expect_steps(CHAIN, "T = y.factor(j); U = y.factor(k)", "M=5 J=7 K=19");
    expect_steps(CHAIN, "T = y.factor(k)", "M=0 J=7 K=19");
    expect_refusal(CHAIN, "T = y.factor(i)", "'i' is not a reduction axis");
    expect_refusal(CHAIN, "y.reorder(k, j); T = y.factor(k)", "rewrite it first");
    expect_refusal(EXTREMES, "U = S.factor(k)", "'S' is not a sum");
    expect_contains(chosen_for(CHAIN, "M=40 J=40 K=40"), "y.factor(k)");
}

TEST(an_empty_mean_stays_zero) {
    const char *mean = "kernel f(X: f32[2, J, N]) -> (y: f32[2]) {\n"
                       "  y[i] = sum(X[i, j, k] / f32(N) for j in J, k in N)\n}\n";
    const char *const steps[] = {"", "T = y.factor(k)", "T = y.factor(j, k)"};
    for (int i = 0; i < TN_COUNT(steps); i++)
        expect_both_ways(.kernel = mean, .schedule = steps[i], .sizes = "J=3 N=0",
                         .outputs = "y = 0 0");
}

TEST(a_norm_that_is_scaled_to_stay_in_range_does) {
    static const char *const terms[] = {"(X[k] / $s) * (X[k] / $s)", "T[k] * T[k]",
                                        "X[k] / $s * X[k] / $s",
                                        "X[k] * (1 / $s) * (X[k] * (1 / $s))"};
    for (int i = 0; i < TN_COUNT(terms); i++)
        expect_both_ways(.kernel = test_format("kernel f(x: f32[N], top: f32[]) -> (y: f32[]) {\n"
                                               "  X[k in 64 * N] = x[k / 64]\n"
                                               "  T[k in 64 * N] = X[k] / top[]\n"
                                               "  y[] = sum(($s = top[], %s) for k in 64 * N)\n}\n",
                                               terms[i]),
                         .sizes = "N=2",
                         .inputs = "x = 2.5353012e30 1.2676506e30; top = 1.2676506e30",
                         .outputs = "y = 320");
}

TEST(moved_factors_keep_the_value_of_a_sum_of_nothing_or_of_zeros) {
    expect_both_ways(.kernel = CHAIN, .schedule = "T = y.factor(k)", .sizes = "M=1 J=2 K=0",
                     .inputs = "A = inf 1", .outputs = "y = 0");
    expect_both_ways(
            .kernel = "kernel f(X: f32[N]) -> (y: f32[]) { y[] = 1 / sum(-2 * X[k] for k in N) }",
            .sizes = "N=2", .inputs = "X = 0 0", .outputs = "y = inf");
}

TEST(a_factor_of_an_empty_sum_is_not_read) {
    expect_both_ways(
            .kernel = "kernel f(X: i32[N]) -> (y: i32[]) { y[] = sum(X[N - 1] * X[k] for k in N) }",
            .schedule = "T = y.factor(k)", .sizes = "N=0", .outputs = "y = 0");
}

TEST(a_division_in_a_sum_stays_one) {
    expect_trial(.kernel = "kernel f(x: f32[1]) -> (y: f32[64]) {\n"
                           "  X[i in 64, k in 64] = select(i == k, x[0], 0)\n"
                           "  s[k in 64] = select(k < 64, x[0], f32(k))\n"
                           "  y[i] = sum(X[i, k] / max(s[k], f32(-k)) for k in 64)\n}\n",
                 .inputs = "x = 1e-39");
}

TEST(absorb) {
    expect_steps(FROM_THE_LEFT, "y.absorb(T)", "M=5 J=7 K=19");
    expect_refusal(FROM_THE_LEFT, "T.compute_root(); y.absorb(T)", "an unscheduled temporary");
    expect_refusal("kernel f(X: f32[M, N]) -> (y: f32[1]) {\n"
                   "  T[i in M] = sum(X[i, k] for k in N)\n"
                   "  y[z] = sum(T[i] * T[i] for i in M)\n}\n",
                   "y.absorb(T)", "one factor of that");
    expect_contains(chosen_for(FROM_THE_LEFT, "M=40 J=40 K=40"), "y.absorb(T)");
}

TEST(hoist) {
    expect_steps(SCALED, "T = Y.hoist(i)", "M=5 N=19");
    expect_refusal(SCALED, "T = Y.hoist(j)", "nothing that stays the same along 'j'");
}

TEST(pair) {
    expect_steps(EXTREMES, "P = S.pair(T)", "M=5 N=19");
    expect_steps(EXTREMES, "P = S.pair(T)", "M=5 N=0");
    expect_steps(ROWS("sum(X[i, k] for k in N)", "sum(X[i, k] * X[i, k] for k in N)"),
                 "P = S.pair(T)", "M=5 N=19");
    expect_refusal(ROWS("sum(X[i, k] for k in N)", "max(X[i, k] for k in N)"), "P = S.pair(T)",
                   "of one kind");
    expect_refusal(ROWS("sum(X[i, k] for k in N)", "sum(X[i, k] - S[i] for k in N)"),
                   "P = S.pair(T)", "nothing that comes after the first");
}

TEST(share) {
    const char *twice = "kernel f(X: i32[M, N]) -> (Y: i32[N, M]) {\n"
                        "  S[i in M] = sum(X[i, k] * X[i, k] + 1 for k in N)\n"
                        "  Y[j, i] = (X[i, j] * X[i, j] + 1) * S[i]\n}\n";
    expect_steps(twice, "T = S.share(Y)", "M=5 N=19");
    expect_contains(expect_shown(TN_SHOW_LOOPS, .kernel = twice, .sizes = "M=5 N=19",
                                 .schedule = "T = S.share(Y); T.compute_root(); Y.compute_root()"),
                    "= T[j + 19 * i] * S[i]");
    expect_refusal(twice, "T = Y.share(S)", "must be a later, unscheduled stage");
    expect_refusal(EXTREMES, "U = S.share(T)", "compute something that 'S' does");
}

TEST(reshape) {
    expect_steps(FLATTENED, "T = Y.reshape(x, 4)", "K=9");
    expect_trial(
            .kernel =
                "kernel f(X: f32[65]) -> (Y: i64[1]) { Y[i] = argmax(X[r / 2] for r in 130 - i) }",
            .schedule = "T = Y.reshape(r, 2)");
    expect_refusal(FLATTENED, "T = Y.reshape(x, 5)", "not a fixed multiple of the factor");
    expect_contains(chosen_for(FLATTENED, "K=64"), "Y.reshape(x, 4)");
}

TEST(write_out) {
    expect_trial(.kernel = FROM_THE_LEFT, .schedule = "T.write_out(); T.inline()",
                 .sizes = "M=5 J=7 K=19");
    expect_refusal_of("at most 128", .kernel = FROM_THE_LEFT, .schedule = "T.write_out()",
                      .sizes = "M=5 J=129 K=3");
}

TEST(narrow) {
    expect_steps(CAUSAL, "Y.narrow()", "N=19");
    expect_refusal(CHAIN, "y.narrow()", "select(test, term, identity)");
    expect_contains(chosen_for(CAUSAL, "N=100"), "Y.narrow()");
}

TEST(skew) {
    const char *window = "kernel f(X: i32[N]) -> (Y: i32[N]) {\n"
                         "  Y[i] = max(X[j] for j in max(i - 1, 0)..min(i + 2, N))\n}\n";
    expect_both_ways(.kernel = window, .schedule = "Y.skew(j)", .sizes = "N=4",
                     .inputs = "X = -4 -3 -1 -2", .outputs = "Y = -3 -1 -1 -1");
    expect_contains(chosen_for(window, "N=100"), "Y.skew(j)");
    expect_contains(
        chosen_for("kernel f(X: f32[N]) -> (Y: f32[N]) {\n"
                   "  Y[i] = sum(select(j <= i and j > i - 20, X[j], 0) for j in N)\n}\n",
                   "N=100"),
        "Y.skew(j)");
    expect_refusal(CAUSAL, "Y.narrow(); Y.skew(k)", "'k' is no reduction axis whose range");
}

TEST(compute_with) {
    expect_steps(EXTREMES, "o, n = T.split(i, 4); S.compute_with(T, o); T.parallel(o)", "M=9 N=19");
    expect_refusal(
        "kernel f(X: f32[N]) -> (S: f32[N], T: f32[N]) { S[i] = T[N - 1 - i]  T[i] = X[i] }\n",
        "o, n = T.split(i, 8); S.compute_with(T, o)", "the old values of the second are read");
    expect_refusal(EXTREMES, "S.compute_with(T, k)", "loop 'k' reduces");
    expect_refusal(EXTREMES, "T.compute_with(S, i)", "has no loops that come after");
    expect_refusal(EXTREMES, "o, n = T.split(i, 4); T.reorder(n, o); S.compute_with(T, n)",
                   "a block of its own");
}

TEST(track) {
    static const char *const inputs[] = {"X = 1 -2 3 3 -2 3 1", "X = -inf", "X = 0 -0.0 -1",
                                         "X = 1 inf -inf 2 2 2 9 9 9 9 9 nan nan 9 nan 3 3"};
    static const char *const loops[] = {
        "", "o, n = Y.split(k, 32); Y.vectorize(n)",
        "o, n = Y.split(i, 8); Y.reorder(o, k, n); Y.vectorize(n)",
        "o, n = Y.split(k, 5); Y.reorder(n, o)",
        "o, n = Y.split(k, 8); p, u = Y.split(o, 2); Y.reorder(u, p); Y.vectorize(n)"};
    for (int i = 0; i < TN_COUNT(loops); i++)
        for (int j = 0; j < TN_COUNT(inputs); j++)
            expect_trial(.kernel = test_format("kernel f(X: f32[M, N]) -> (Y: i64[M]) {\n"
                                               "  Y[i] = %s(X[i, k] for k in 2..N)\n}\n",
                                               (i + j) % 2 ? "argmax" : "argmin"),
                         .schedule = test_format("Y.track(); %s", loops[i]), .inputs = inputs[j],
                         .sizes = j % 2 ? "M=11 N=53" : "?M=11 ?N=53");
    const char *kernel =
        "kernel f(X: u8[M, N]) -> (Y: i64[M]) { Y[i] = argmax(X[i, k] for k in N) }";
    expect_everywhere(.kernel = kernel, .sizes = "M=70 N=37");
    expect_trial(.kernel = kernel, .sizes = "M=3 ?N=0", .schedule = "Y.track()");
    expect_contains(chosen_for(kernel, "M=70 N=37"), "Y.track()");
    expect_refusal_of("only its tile may lie inside loop 'k'", .kernel = kernel, .sizes = "M=9 N=9",
                      .schedule = "Y.track(); Y.reorder(k, i)");
    expect_refusal_of("tracks its extreme", .kernel = kernel, .sizes = "M=9 N=9",
                      .schedule = "Y.track(); P = Y.rfactor(k)");
    expect_lacks(expect_shown(TN_SHOW_SCHEDULE, .kernel = kernel, .sizes = "M=70 N=37",
                              .schedule = "Y.max.parallel(i)"),
                 "track");
    expect_refusal_of("which has been scheduled", .kernel = kernel, .sizes = "M=9 N=9",
                      .schedule = "Y.max.parallel(i); Y.track()");
    expect_refusal(CHAIN, "y.track()", "is not an argmax or argmin");
}

/* Narrow terms have their places in 16 bits, up to a length. */
TEST(the_last_place_fits_its_type) {
    static const int lengths[] = {16383, 16384, 40000};
    for (int i = 0; i < TN_COUNT(lengths); i++)
        expect_trial(.kernel = "kernel f(X: u8[2, N]) -> (Y: i64[2]) {"
                               "  Y[i] = argmax(X[i, k] >> 1 | u8(k / (N - 1) * 128) for k in N) }",
                     .schedule = "Y.track(); o, n = Y.split(k, 64); Y.vectorize(n)",
                     .sizes = test_format("N=%d", lengths[i]),
                     .outputs = test_format("Y = %d", lengths[i] - 1));
}

TEST(unswitch) {
    const char *complex =
        "kernel f(A: f32[M, K, 2], B: f32[K, N, 2]) -> (C: f32[M, N, 2]) {\n"
        "  C[i, j, c] = sum(select(c == 0, A[i, k, 0] * B[k, j, 0] - A[i, k, 1] * B[k, j, 1],\n"
        "                          A[i, k, 0] * B[k, j, 1] + A[i, k, 1] * B[k, j, 0]) for k in "
        "K)\n}";
    const char *masked = "kernel f(A: f32[M, K], B: f32[N, K], T: u8[M, N]) -> (C: f32[M, N]) {\n"
                         "  C[i, j] = sum(select(T[i, j] > 1, A[i, k] * B[j, k], 0) for k in K)\n}";
    expect_steps(complex, "C.unswitch()", "M=5 N=19 K=7");
    expect_steps(masked, "C.unswitch()", "M=5 N=19 K=7");
    expect_trial(.kernel = masked, .schedule = "C.unswitch()", .sizes = "M=5 N=19 ?K=0");
    expect_contains(chosen_for(complex, "M=50 N=60 K=70"), "C.unswitch()");
    expect_refusal(CAUSAL, "Y.unswitch()", "uses no reduction axis");
}

TEST(all_pairs_are_never_stored_at_once) {
    const char *kernel = "kernel f(P: f32[3, N]) -> (F: f32[3, N]) {\n"
                         "  D[i in N, j in N] = sum(abs(P[k, j] - P[k, i]) for k in 3)\n"
                         "  F[c, i] = sum((P[c, j] - P[c, i]) / (1 + D[i, j]) for j in N)\n}\n";
    const char *steps = expect_shown(TN_SHOW_SCHEDULE, .kernel = kernel, .sizes = "N=20000");
    assert_true(strstr(steps, "D.compute_at") || strstr(steps, "D.inline"));
}

#define SPREAD(high)                                                                               \
    "kernel f(X: u8[66, 258], Z: u8[66, 258]) -> (Y: u8[64, 256]) {\n"                             \
    "  L[y in 64, x in 258] = min(min(X[y, x], X[y + 1, x]), X[y + 2, x])\n"                       \
    "  H[y in 64, x in 258] = max(max(" high "[y, x], " high "[y + 1, x]), " high "[y + 2, x])\n"  \
    "  Y[y, x] = max(max(L[y, x], L[y, x + 1]), L[y, x + 2])\n"                                    \
    "    - min(min(H[y, x], H[y, x + 1]), H[y, x + 2])\n}\n"

TEST(temporaries_that_share_their_work_are_inlined_together) {
    expect_contains(chosen_for(SPREAD("X"), NULL), "H.inline()");
    expect_lacks(chosen_for(SPREAD("Z"), NULL), "inline");
    expect_trial(.kernel = SPREAD("X"));
}

TEST(the_passes_of_an_argmax_do_not_depend_on_threads) {
    const char *kernel = "kernel f(X: f32[N]) -> (Y: i64[]) { Y[] = argmax(X[k] for k in N) }";
    bool tracks[2];
    for (int i = 0; i < 2; i++)
        tracks[i] = strstr(expect_shown(TN_SHOW_SCHEDULE, .kernel = kernel, .sizes = "N=4000000",
                                        .threads = 1 + 3 * i),
                           "track");
    assert_int_equal(tracks[0], tracks[1]);
}

TEST(a_stage_is_constant_whether_or_not_inlining_has_been_carried_out) {
    const char *kernel = "kernel f(W: const i32[N, 3], X: i32[M, N]) -> (Y: i32[M]) {\n"
                         "  Z[k in N] = i32(0)\n"
                         "  C[k in N] = Z[k] + sum(W[k, q] for q in 3)\n"
                         "  Y[i] = sum(C[k] * C[k] * X[i, k] for k in N)\n}\n";
    expect_steps(kernel, "Z.inline(); Y.condense(); Y.part.compute_root()", "M=3 N=5");
}

TEST(a_short_sum_shares_its_terms_before_it_is_written_out) {
    const char *softmax = "kernel f(X: f32[M, 4]) -> (Y: f32[M, 4]) {\n"
                          "  Y[i, j] = exp(X[i, j]) / sum(exp(X[i, r]) for r in 4)\n}\n";
    expect_trial(.kernel = softmax, .sizes = "M=300", .tolerance = 1e-6);
    expect_contains(expect_shown(TN_SHOW_SCHEDULE, .kernel = softmax, .sizes = "M=300"), ".share(");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_passes_of_an_argmax_do_not_depend_on_threads),
        cmocka_unit_test(all_pairs_are_never_stored_at_once),
        cmocka_unit_test(temporaries_that_share_their_work_are_inlined_together),
        cmocka_unit_test(the_last_place_fits_its_type),
        cmocka_unit_test(unswitch),
        cmocka_unit_test(track),
        cmocka_unit_test(factor),
        cmocka_unit_test(an_empty_mean_stays_zero),
        cmocka_unit_test(a_norm_that_is_scaled_to_stay_in_range_does),
        cmocka_unit_test(moved_factors_keep_the_value_of_a_sum_of_nothing_or_of_zeros),
        cmocka_unit_test(a_division_in_a_sum_stays_one),
        cmocka_unit_test(a_factor_of_an_empty_sum_is_not_read),
        cmocka_unit_test(absorb),
        cmocka_unit_test(hoist),
        cmocka_unit_test(pair),
        cmocka_unit_test(share),
        cmocka_unit_test(reshape),
        cmocka_unit_test(write_out),
        cmocka_unit_test(narrow),
        cmocka_unit_test(skew),
        cmocka_unit_test(compute_with),
        cmocka_unit_test(a_short_sum_shares_its_terms_before_it_is_written_out),
        cmocka_unit_test(a_stage_is_constant_whether_or_not_inlining_has_been_carried_out),
        cmocka_unit_test(test_under_emulation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
