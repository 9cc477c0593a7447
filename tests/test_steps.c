/* Each step gives right results with tails, and refuses what it cannot do, with the reason. */
#include "tests/support/expect.h"
#include "tests/support/kernels.h"

#include <string.h>

#define TWO_READERS                                                                                \
    "kernel f(A: f32[M, K]) -> (Y: f32[M], Z: f32[M]) {\n"                                         \
    "  T[i in M] = sum(A[i, k] for k in K)\n  Y[i] = T[i] + 1\n  Z[i] = T[M - 1 - i]\n}\n"

TEST(names_are_checked) {
    expect_refusal(MATMUL, "D.unroll(i)", "there is no tensor or stage 'D'");
    expect_refusal(MATMUL, "A.unroll(i)", "'A' is an input, not a stage");
    expect_refusal(MATMUL, "C.unroll(x)", "hint: its loops are i, j, k");
    expect_refusal(MATMUL, "outer, inner = C.split(i, 2); C.unroll(iner)", "did you mean 'inner'?");
    expect_refusal(MATMUL, "o, n = C.split(i, 2); C.unroll(i)", "has been split into 'o' and 'n'");
    expect_refusal(MATMUL, "f = C.fuse(i, j); C.parallel(j)", "has been fused into 'f'");
    expect_refusal(MATMUL, "B = C.pack(A, i)", "there is already a tensor or stage 'B'");
    expect_refusal(MATMUL, "C.reorder(j, i)\n  C.parallel(k)", "test.tn:7:3: error: parallel: ");
}

TEST(split) {
    expect_steps(MATMUL, "io, ii = C.split(i, 8); ko, ki = C.split(k, 1)", "M=17 N=5 K=3");
    expect_steps(MATMUL, "o, n = C.split(j, 9223372036854775807); P = C.pack(B, o)", "M=2 N=5 K=3");
    expect_refusal(MATMUL, "o, n = C.split(i, 0)", "at least 1");
    expect_refusal(MATMUL, "j, n = C.split(i, 2)", "'C' already has a loop 'j'");
    expect_refusal(MATMUL, "n, n = C.split(i, 2)", "'n'");
    expect_refusal(MATMUL, "C.parallel(i); o, n = C.split(i, 2)", "loop 'i' is already parallel");
}

TEST(reorder) {
    expect_steps(MATMUL, "o, n = C.split(j, 4); C.reorder(k, n, o, i)", "M=3 N=10 K=4");
    expect_refusal(MATMUL, "C.reorder(k, j, k)", "reorder: loop 'k' is named twice");
}

TEST(fuse) {
    expect_steps(MATMUL, "f = C.fuse(i, j, k)", "M=3 N=5 K=4");
    expect_steps(CONVOLUTION, "f = Y.fuse(r, s, c); a, b = Y.split(f, 4); Y.vectorize(b)",
                 "H=3 W=4 C=3 O=2");
    expect_refusal(MATMUL, "f = C.fuse(i, k)", "loops 'i' and 'k' are not adjacent");
    expect_refusal(MATMUL, "f = C.fuse(j, i)", "loops 'j' and 'i' are not adjacent");
    expect_refusal(MATMUL, "f = C.fuse(j, k); o, n = C.split(f, 2)",
                   "'f' joins a reduction loop with another loop");
}

TEST(a_fused_loop_may_have_tiles_past_its_region) {
    expect_steps(
        "kernel f(X: f32[1, N]) -> (Y: f32[1, N]) {\n"
        "  T[i in 1, j in N] = X[i, j]\n  Y[i, j] = T[0, j]\n}\n",
        "o, n = Y.split(j, 7); T.compute_at(Y, o); f = T.fuse(i, j); a, b = T.split(f, 1)\n"
        "g = T.fuse(a, b); p, q = T.split(g, 2); T.vectorize(q)",
        "N=1");
}

TEST(a_short_masked_load_may_be_spread_over_a_tile) {
    expect_everywhere(.kernel = "kernel f(X: u32[10, 8]) -> (Y: u32[8, 8]) {\n"
                                "  Y[i, j] = min(X[i + r, j] for r in 3)\n}\n",
                      .schedule = "f = Y.fuse(i, j); a, b = Y.split(f, 7); o, n = Y.split(b, 4)\n"
                                  "Y.vectorize(r); Y.vectorize(n)");
}

TEST(unroll_and_vectorize) {
    for (int width = 1; width < 70; width += 11)
        expect_steps(MATMUL,
                     test_format("o, n = C.split(j, %d); C.reorder(k, n); C.vectorize(n)", width),
                     "M=2 N=75 K=3");
    expect_steps(MATMUL, "o, n = C.split(k, 8); C.vectorize(n); a, b = C.split(i, 3); C.unroll(b)",
                 "M=5 N=3 K=21");
    expect_refusal(MATMUL, "C.unroll(i)", "constant");
    expect_refusal(MATMUL, "C.vectorize(j)", "constant");
    expect_refusal(MATMUL, "o, n = C.split(j, 4); C.unroll(n); C.vectorize(n)",
                   "loop 'n' is already unrolled");
}

TEST(two_vector_loops_make_a_register_tile) {
    trial t = {.kernel = TRANSPOSE,
               .schedule = "jo, ji = B.split(j, 8); io, ii = B.split(i, 8)\n"
                           "B.reorder(jo, io, ji, ii); B.vectorize(ji); B.vectorize(ii)",
               .sizes = "M=19 ?N=21",
               .only_copies = true};
    expect_everywhere_at(TEST_PLACE, t);
    t.sizes = "M=16 N=16";
    const char *code = expect_shown_at(TEST_PLACE, TN_SHOW_LLVM, t);
    expect_contains(code, "shufflevector");
    expect_lacks(code, "load float");
}

TEST(parallel) {
    expect_steps(BLUR, "o, n = Y.split(y, 4); Y.parallel(o); Y.parallel(n); T.compute_at(Y, o)",
                 "H=19 W=7");
    expect_steps(MATMUL, "C.reorder(k, i); C.parallel(i)", "M=5 N=3 K=3");
    expect_steps(MATMUL, "C.parallel(i, 40)", "M=5 N=3 K=3");
    expect_steps(MATMUL, "C.parallel(i, 40)", "M=9 N=5 K=3");
    expect_refusal(MATMUL, "C.parallel(k)", "iterations of 'k' add into the same element");
    expect_refusal(MATMUL, "f = C.fuse(j, k); C.parallel(f)",
                   "iterations of 'f' add into the same element");
    expect_refusal(MATMUL, "o, n = C.split(k, 4); C.reorder(o, j); f = C.fuse(i, o); C.parallel(f)",
                   "iterations of 'f' add into the same element");
}

TEST(inline_step) {
    expect_steps(BLUR, "T.inline(); o, n = Y.split(x, 8); Y.vectorize(n)", "H=3 W=19");
    expect_refusal(LINEAR, "C.inline()", "'C' is a reduction");
    expect_refusal(BLUR, "Y.inline()", "'Y' is an output");
    expect_refusal(BLUR, "T.inline(); T.parallel(y)", "'T' is inlined, and has no loops");
    expect_refusal(BLUR, "T.parallel(y); T.inline()", "'T' has been given loops or a place");
}

TEST(compute_at_and_store_at) {
    expect_steps(BLUR, "T.compute_at(Y, x)", "H=4 W=5");
    expect_steps(BLUR, "o, n = Y.split(y, 4); T.compute_at(Y, n); T.store_at(Y, o); Y.parallel(o)",
                 "H=11 W=5");
    expect_refusal(BLUR, "Y.compute_at(T, y)", "'Y' is an output");
    expect_refusal(BLUR, "T.compute_at(T, y)", "'T' cannot be placed in its own loops");
    expect_refusal(TWO_READERS, "T.compute_at(Y, i)", "'Z'");
    expect_refusal(BLUR, "T.compute_at(Y, y); T.store_at(Y, x)", "store_at: ");
    expect_refusal(BLUR, "o, n = Y.split(x, 4); Y.vectorize(n); T.compute_at(Y, n)", "vector");
}

TEST(epilogue) {
    expect_steps(LINEAR, "ko, ki = C.split(k, 4); C.reorder(ko, i, ki, j); C.epilogue(Y)",
                 "M=3 N=5 K=10");
    expect_steps("kernel f(A: u8[M, K]) -> (Y: u8[M]) {"
                 "  Y[i] = sat_u8(sum(i32(A[i, k]) for k in K) / 4) }",
                 "o, n = Y.sum.split(k, 3); Y.sum.reorder(o, i); Y.sum.epilogue(Y)", "M=9 K=10");
    expect_values("kernel f(X: i32[2, 2, 1]) -> (A: i32[2, 2] layout(AB -> BA), B: i32[2, 2]) {"
                  "  A[i, j] = sum(X[i, j, r] for r in 1)  B[i, j] = A[i, j] }"
                  "schedule f { A.epilogue(B) }",
                  "X = 1 2 3 4", "A = 1 3 2 4; B = 1 2 3 4");
    expect_refusal(BLUR, "T.epilogue(Y)", "'T' is not a reduction");
    expect_refusal(TWO_READERS, "T.epilogue(Y)", "'Y' is not the only reader of 'T'");
    expect_refusal("kernel f(A: f32[M, K]) -> (Z: f32[M]) {"
                   "  T[i in M] = sum(A[i, k] for k in K)  Z[i] = T[M - 1 - i] }",
                   "T.epilogue(Z)", "'Z' is not elementwise in 'T'");
    expect_refusal(LINEAR, "C.epilogue(Y); Y.parallel(i)", "'Y' is the epilogue of 'C'");
}

TEST(pack) {
    expect_steps(MATMUL,
                 "o, n = C.split(j, 8); C.reorder(o, i, k, n); P = C.pack(B); Q = C.pack(A, i)",
                 "M=3 N=19 K=5");
    expect_steps(MATMUL,
                 "o, n = C.split(j, 8); C.reorder(o, i, k, n); P = C.pack(B, o); P.reorder(n, k)",
                 "M=3 N=19 K=5");
    expect_steps(BLUR, "T.inline(); P = Y.pack(T, y); Q = Y.pack(T, y)", "H=3 W=5");
    expect_steps(CONVOLUTION, "Y.reorder(y, o, x); P = Y.pack(X, y)", "H=3 W=4 C=2 O=3");
    expect_refusal(LINEAR, "P = C.pack(bias, i)", "'C' does not read 'bias'");
    expect_refusal(MATMUL, "P = C.pack(B, i); Q = C.pack(P, j)", "'P' is itself a pack");
    expect_refusal(MATMUL, "P = C.pack(B, i); P.compute_at(C, j)", "'P' is a pack, which stays");
}

TEST(window) {
    expect_steps(CONVOLUTION, "o1, n = Y.split(x, 3); P = Y.window(X, o1); P.reorder(d2, d0)",
                 "H=4 W=7 C=2 O=3");
    expect_steps(
        "kernel f(A: f32[N]) -> (B: f32[N]) { B[i] = pad(A[i - 2], 7) + pad(A[i + 2], 9) }",
        "o, n = B.split(i, 4); P = B.window(A, o)", "N=10");
    expect_refusal("kernel f(A: f32[4], I: i8[N]) -> (B: f32[N]) { B[i] = A[I[i] % 4] }",
                   "P = B.window(A, i)", "an index of 'A' comes from a tensor");
}

TEST(cache_write) {
    expect_steps(
        MATMUL, "o, n = C.split(j, 8); C.reorder(o, k, i, n); L = C.cache_write(o); L.vectorize(n)",
        "M=3 N=19 K=5");
    expect_refusal(MATMUL, "L = C.cache_write(i); M2 = C.cache_write(j)",
                   "already has a write cache");
}

TEST(rfactor) {
    expect_steps(TOTAL, "o, n = S.split(r, 16); R = S.rfactor(o); R.parallel(o)", "N=100");
    expect_steps(MATMUL,
                 "o, n = C.split(k, 8); R = C.rfactor(n); R.vectorize(n); R.compute_at(C, j)",
                 "M=2 N=3 K=21");
    expect_both_ways(.kernel =
                         "kernel f(A: f32[N]) -> (B: i64[]) { B[] = argmax(A[r] for r in N) }",
                     .schedule = "o, n = B.split(r, 4); R = B.rfactor(n)", .sizes = "N=7",
                     .inputs = "A = 1 2 3 9 9 9 0", .outputs = "B = 3");
    expect_refusal(MATMUL, "R = C.rfactor(j)", "'j' is not a reduction loop");
    expect_refusal(MATMUL, "P = C.pack(B, i); R = C.rfactor(k)", "hint: rfactor it first");
}

TEST(subtotal) {
    expect_steps(MATMUL, "o, n = C.split(k, 4); C.subtotal(o)", "M=3 N=5 K=11");
    expect_steps(MATMUL, "o, n = C.split(k, 4); C.subtotal(o)", "M=3 N=5 K=0");
    /* Past 1,024 subtotals the running totals are set aside, wherever they are kept. */
    static const char *const places[] = {
        "C.subtotal(k)",
        "o, n = C.split(j, 4); C.reorder(k, i, o, n); C.vectorize(n); C.parallel(i); C.subtotal(k)",
        "o, n = C.split(k, 7); C.reorder(o, i, n, j); L = C.cache_write(i); C.subtotal(n)"};
    for (int i = 0; i < TN_COUNT(places); i++) {
        expect_steps(MATMUL, places[i], "M=3 N=5 K=1025");
        expect_steps(LINEAR, test_format("%s; C.epilogue(Y)", places[i]), "M=3 N=5 K=2500");
    }
    expect_steps("kernel f(A: u8[N]) -> (S: i64[]) { S[] += sum(i64(A[i]) + i for i in N) }",
                 "S.subtotal(i)", "N=1050000");
    expect_refusal(MATMUL, "C.subtotal(j)", "'j' is not a reduction loop");
    expect_refusal(MATMUL, "o, n = C.split(k, 4); C.vectorize(n); C.subtotal(n)", "is vectorized");
    expect_refusal(MATMUL, "C.subtotal(k); C.subtotal(k)", "already takes subtotals");
}

TEST(unsign) {
    static const char KERNEL[] = "kernel f(A: i8[M, K], B: i8[K, N]) -> (C: i32[M, N]) {"
                                 "  C[i, j] += sum(i32(A[i, k]) * i32(B[k, j]) for k in K) }";
    expect_steps(KERNEL, "U = C.unsign(A); o, n = C.split(k, 4); C.reorder(o, i); P = C.pack(U, o)",
                 "M=3 N=5 K=10");
    expect_trial(.kernel = KERNEL, .schedule = "U = C.unsign(B)", .sizes = "M=1 N=1 K=2",
                 .inputs = "A = -128 127; B = -128 -1; C = 5", .outputs = "C = 16262");
    expect_refusal(MATMUL, "U = C.unsign(A)", "with 'A' an i8 tensor");
    expect_refusal(KERNEL, "P = C.pack(B); U = C.unsign(A)", "the other factor of 'C' is packed");
}

TEST(prefetch) {
    /* T's own loop has one iteration, and the next rows belong to later iterations of Y's. */
    expect_contains(expect_shown(TN_SHOW_LOOPS,
                                 .kernel = "kernel f(X: f32[9, 16]) -> (Y: f32[9]) {"
                                           "  T[i in 9] = sum(X[i, k] for k in 16)  Y[i] = T[i] }",
                                 .schedule = "T.compute_at(Y, i); T.prefetch(X, i, 4)"),
                    "prefetch X[16 * i + 16 * T.k + 64]");
    expect_contains(
        expect_shown(
            TN_SHOW_LOOPS,
            .kernel = "kernel f(X: f32[8, 16]) -> (Y: f32[8]) { Y[i] = sum(X[i, k] for k in 16) }",
            .schedule = "P = Y.pack(X, i); Y.prefetch(P, i, 2)"),
        "prefetch X[16 * i + 16 * k + 32]");
    trial t = {.kernel = MATMUL, .schedule = "C.prefetch(A, i, 1000)", .sizes = "M=3 N=4 K=40"};
    expect_both_ways_at(TEST_PLACE, t);
    expect_contains(expect_shown_at(TEST_PLACE, TN_SHOW_LLVM, t), "llvm.prefetch");
    expect_refusal(MATMUL, "C.prefetch(A, i, 99999999)", "the distance must be from 0 to");
    expect_refusal(LINEAR, "C.prefetch(bias, i, 1)", "'C' does not read 'bias'");
}

TEST(stream) {
    trial t = {.kernel = "kernel f(A: f32[M, N]) -> (B: f32[M, N]) { B[i, j] = A[i, j] }",
               .schedule = "o, n = B.split(j, 16); B.vectorize(n); B.stream()",
               .sizes = "M=3 ?N=83",
               .only_copies = true};
    expect_everywhere_at(TEST_PLACE, t);
    t.target = "x86-64-v3";
    expect_contains(expect_shown_at(TEST_PLACE, TN_SHOW_ASM, t), "movnt");
    t.schedule = "o, n = B.split(j, 16); B.vectorize(n); B.stream(900)";
    t.sizes = "M=3 N=70";
    expect_lacks(expect_shown_at(TEST_PLACE, TN_SHOW_ASM, t), "movnt");
    expect_both_ways_at(TEST_PLACE, t);
    t.sizes = "M=3 N=83";
    expect_contains(expect_shown_at(TEST_PLACE, TN_SHOW_ASM, t), "movnt");
    expect_both_ways_at(TEST_PLACE, t);
}

TEST(the_first_schedule_that_holds_is_used) {
    static const char KERNEL[] =
        MATMUL "schedule matmul when(has(\"avx512f\") and M > 1) { wide, n = C.split(j, 16) }\n"
               "schedule matmul when(M > 1) { tall, n = C.split(i, 2) }\n"
               "schedule matmul { flat, n = C.split(k, 2) }\n";
    static const char *const cases[][3] = {
        {"x86-64-v4", "M=5", "wide"}, {"aarch64", "M=5", "tall"}, {"x86-64-v4", "M=1", "flat"}};
    for (int i = 0; i < TN_COUNT(cases); i++) {
        const char *sizes = test_format("%s N=40 K=6", cases[i][1]);
        const char *loops =
            expect_shown(TN_SHOW_LOOPS, .kernel = KERNEL, .sizes = sizes, .target = cases[i][0]);
        for (int other = 0; other < TN_COUNT(cases); other++)
            assert_int_equal(strstr(loops, cases[other][2]) != NULL, other == i);
        expect_steps(KERNEL, NULL, sizes);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_checked),
        cmocka_unit_test(split),
        cmocka_unit_test(reorder),
        cmocka_unit_test(fuse),
        cmocka_unit_test(a_fused_loop_may_have_tiles_past_its_region),
        cmocka_unit_test(a_short_masked_load_may_be_spread_over_a_tile),
        cmocka_unit_test(unroll_and_vectorize),
        cmocka_unit_test(two_vector_loops_make_a_register_tile),
        cmocka_unit_test(parallel),
        cmocka_unit_test(inline_step),
        cmocka_unit_test(compute_at_and_store_at),
        cmocka_unit_test(epilogue),
        cmocka_unit_test(pack),
        cmocka_unit_test(window),
        cmocka_unit_test(cache_write),
        cmocka_unit_test(rfactor),
        cmocka_unit_test(subtotal),
        cmocka_unit_test(unsign),
        cmocka_unit_test(prefetch),
        cmocka_unit_test(stream),
        cmocka_unit_test(the_first_schedule_that_holds_is_used),
        cmocka_unit_test(test_under_emulation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
