/* Small programs whose results were worked out by hand. The interpreter must give them, and so must
 * the code for each kind of target. */
#include "tests/support/expect.h"

typedef struct example {
    const char *kernel, *sizes, *inputs, *outputs;
} example;

static void expect_examples(const example *examples, int count) {
    for (const example *e = examples; e < examples + count; e++)
        expect_everywhere(.kernel = test_format("kernel f%s", e->kernel), .sizes = e->sizes,
                          .inputs = e->inputs, .outputs = e->outputs);
}

TEST(ranges) {
    static const example examples[] = {
        {"(X: i64[3]) -> (y: i64[3]) { y[i] = argmin(k for k in X[i]..1) }", "", "X = -2 1 7",
         "y = -2 1 7"},
        {"(X: i64[2], at: i64) -> (y: i32[3]) { E[i] = X[i % 2]  y[i] = 0  y[i in 0..E[at] % 4] = "
         "1 }",
         "", "X = 1 2; at = -5", "y = 1 1 0"},
        {"(X: i16[2], Z: u16[2]) -> (y: i64[2]) { E[i, j] = i * j  y[i] = E[X[i], Z[i]] }", "",
         "X = -300 7; Z = 60000 2", "y = -18000000 14"},
        {"(P: i8[2], J: u16[4], X: i32[3]) -> (y: i32[1]) { y[i] = sum(select(J[p] < 3, X[J[p]], "
         "100) for p in max(i64(P[i]), 0)..min(i64(P[i + 1]), 4)) }",
         "", "P = 1 9; J = 0 2 7 1; X = 1 2 3", "y = 105"},
        {"(S: u64[1], X: i32[N]) -> (y: i32[1]) { y[i] = sum(X[k + 1] for k in sat_i64(S[i]) % "
         "2..2) }",
         "?N=3", "S = 3; X = 1 2 3", "y = 3"},
        {"(X: f32[4, 4]) -> (y: f32[4]) { y[0] = 0  for i in 1..4 { y[i] = 1 + sum(1 * X[i, k] for "
         "k in i..4) } }",
         "", "X = 1 2 3 4", "y = 0 10 8 5"},
        {"(E: u16[1]) -> (y: i8[M, N]) { y[i, j] = 1  y[0, j in 1..min(i64(E[0]), N)] = y[clamp(j, "
         "0, M - 1), j - 1] + 1 }",
         "?M=1 ?N=3", "E = 9", "y = 1 2 2"},
        {"(L: i32[N, N], x: i32[N]) -> (y: i32[N]) { y[i] = sum(L[i, k] * x[k] for k in i + 1) }",
         "N=3", "L = 1 9 9 2 3 9 4 5 6; x = 1 10 100", "y = 1 32 654"},
        {"(P: i32[M + 1], V: f32[Z]) -> (y: f32[M], top: i64[M]) {"
         "  y[i] = sum(V[p] for p in max(i64(P[i]), 0)..min(i64(P[i + 1]), Z))"
         "  top[i] = argmax(V[p] for p in max(i64(P[i]), 0)..min(i64(P[i + 1]), Z)) }",
         "M=4 Z=5", "P = -3 2 2 9 1; V = 1 2 4 16 8", "y = 3 0 28 0; top = 1 2 3 9"},
        {"(low: i64, high: i64) -> (Y: i64[3]) { Y[0] = sum(k for k in low..high)"
         "  Y[1] = argmin(k * k for k in low..high)  Y[2] = prod(k for k in high..low) }",
         "", "low = -3; high = 2", "Y = -5 0 1"},
        {"(X: i32[N]) -> (Y: i32[N, N]) { T[i in N, j in i + 1..N] = X[j] - X[i]"
         "  T[i, j] += 1  Y[i, j] = pad(T[i, j], -1) }",
         "N=3", "X = 1 10 100", "Y = -1 10 100 -1 -1 91 -1 -1 -1"},
        {"(X: i32[N]) -> (Y: i32[N]) { T[i in -2..N - 2] = X[i + 2]  Y[i] = pad(T[i - 1], 7) }",
         "N=4", "X = 1 2 3 4", "Y = 2 3 4 7"},
        /* The body changes what the range was read from. */
        {"() -> (Y: i64[2]) { for t in Y[0] { Y[0] += 1  Y[1] += t } }", "", "Y = 4 0", "Y = 8 6"},
    };
    expect_examples(examples, TN_COUNT(examples));
}

TEST(statements) {
    static const example examples[] = {
        {"(K: f32[T, 2], at: i64) -> (C: f32[S, 2]) { C[t in at..at + T, d] = K[t - at, d] }",
         "T=2 S=4", "K = 1 2 3 4; at = 1; C = 9", "C = 9 9 1 2 3 4 9 9"},
        {"() -> (Y: i32[N]) { Y[i] = Y[N - 1 - i]  Y[i in 1..N] = Y[i - 1] }", "N=4", "Y = 1 2 3 4",
         "Y = 4 4 3 2"},
        {"() -> (Y: i32[N, N]) { Y[i, j] = sum(Y[i, k] * Y[k, j] for k in N)  Y[i, j] = Y[j, i] }",
         "N=2", "Y = 1 2 3 4", "Y = 7 15 10 22"},
        {"() -> (Y: f32[N]) { Y[i] = Y[i] / Y[0] }", "N=3", "Y = 2 4 6", "Y = 1 2 3"},
        {"(X: i32[N]) -> (A: i32[N], B: i32[N]) { T[i in N] = X[i]  A[i] = T[i]  T[1] = 0"
         "  T[i] += A[i]  B[i] = T[i] }",
         "N=3", "X = 1 2 3", "A = 1 2 3; B = 2 2 6"},
        /* Only the whole store zeroes the padding. */
        {"() -> (A: u8[N] layout(C -> C4c), B: u8[N] layout(C -> C4c)) { A[c in 1..N] = 1  B[c] = "
         "1  B[0] = 2 }",
         "N=3", "A = 9; B = 9", "A = 9 1 1 9; B = 2 1 1 0"},
    };
    expect_examples(examples, TN_COUNT(examples));
}

TEST(loops) {
    static const example examples[] = {
        {"(X: f32[M, N]) -> (Y: f32[M, N]) { Y[i, j] = X[i, j]"
         "  for j in 1..N { Y[i, j] += Y[i, j - 1] }  for i in 1..M { Y[i, j] += Y[i - 1, j] } }",
         "M=2 N=3", "X = 1 2 3 4 5 6", "Y = 1 3 6 5 12 21"},
        {"() -> (F: i64[N]) { for n in 2..N { F[n] = F[n - 1] + F[n - 2] } }", "N=8", "F = 1",
         "F = 1 1 2 3 5 8 13 21"},
        {"(I: u8[H, W]) -> (Bins: i32[4], Last: i64[4]) { Bins[b] = 0"
         "  for y in H, x in W { Bins[I[y, x] & 3] += 1  Last[I[y, x] & 3] = y * W + x } }",
         "H=2 W=3", "I = 1 3 5 0 255 1; Last = -1", "Bins = 1 3 0 2; Last = 3 5 -1 4"},
        {"(steps: i64) -> (U: f32[N]) { for t in steps { U[i in 1..N - 1] = U[i - 1] + U[i + 1] } "
         "}",
         "N=5", "steps = 3; U = 1 0 0 0 10", "U = 1 12 11 21 10"},
        {"(steps: i64) -> (U: f32[N]) { for t in steps { U[i] = 0 } }", "N=2",
         "steps = -1; U = 5 6", "U = 5 6"},
        {"(A: f64[N, N]) -> (L: f64[N, N]) { for k in N {"
         "  L[k, k] = sqrt(A[k, k] - sum(L[k, j] * L[k, j] for j in k))"
         "  L[i in k + 1..N, k] = (A[i, k] - sum(L[i, j] * L[k, j] for j in k)) / L[k, k] } }",
         "N=3", "A = 4 2 6 2 17 11 6 11 14; L = 7", "L = 2 7 7 1 4 7 3 2 1"},
        {"() -> (Y: i32[N]) { for t in 2 { Old[i in N] = Y[i]"
         "  for i in N { Old[i] += 1  Y[N - 1 - i] = Old[i] * 2 } } }",
         "N=3", "Y = 0 1 2", "Y = 6 10 14"},
        {"() -> (Y: i64[]) { for a in 4, b in a..3 { Y[] = Y[] * 10 + a + b } }", "", "Y = 0",
         "Y = 12234"},
    };
    expect_examples(examples, TN_COUNT(examples));
}

TEST(stages_with_no_extents) {
    static const example examples[] = {
        {"(X: i32[N]) -> (Y: i32[N]) { G: i32[3] = [1, 10, 100]  E[x] = X[reflect(x, N)]"
         "  V[x] = sum(G[r + 1] * E[x + r] for r in -1..2)  Y[x] = V[x - 1] }",
         "N=3", "X = 1 2 3", "Y = 123 212 321"},
        {"(X: i32[N]) -> (Y: i32[9]) { Y[x] = X[reflect(x - 4, N)] }", "N=1", "X = 5", "Y = 5"},
        {"(X: i32[N]) -> (Y: i32[9]) { Y[x] = X[reflect(x - 4, N)] }", "N=3", "X = 1 2 3",
         "Y = 1 2 3 2 1 2 3 2 1"},
        {"() -> (Y: i32[N], Z: i32[N]) { E[x] = pad(Y[x], 0)  Y[i] = E[i - 1] + E[i + 1]  Z[i] = "
         "E[i] - Y[i] }",
         "N=3", "Y = 1 2 4", "Y = 2 5 2; Z = -1 -3 2"},
        {"() -> (Y: i64[N]) { for t in 1..3 { E[x] = t * x + pad(Y[x], 0)  Y[i] = E[i - 1] } }",
         "N=3", "Y = 0", "Y = -2 -1 2"},
        {"(I: i8[N]) -> (Y: i64[N]) { Square[x] = x * x  Y[i] = Square[I[i]] }", "N=3",
         "I = -128 3 127", "Y = 16384 9 16129"},
    };
    expect_examples(examples, TN_COUNT(examples));
}

TEST(functions) {
    expect_everywhere(.kernel = "G: i32[2, 2] = [[1, 2], [3, 4]]  function half(x) = x / 2\n"
                                "function turn(X: i32[N], by: i64) -> (Y: i32[N]) {"
                                "  T[i in N] = X[(i + by) % N]  Y[i] = T[i] + G[1, i % 2] }"
                                "kernel f(X: i32[N]) -> (Y: i32[N], Z: f32[N]) {"
                                "  Y = turn(X, 1)  for t in 2 { Y = turn(Y, t) }"
                                "  Z[i] = half(f32(half(Y[i]))) }",
                      .sizes = "N=3", .inputs = "X = 10 20 30",
                      .outputs = "Y = 41 20 29; Z = 10 5 7");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranges),    cmocka_unit_test(statements),
        cmocka_unit_test(loops),     cmocka_unit_test(stages_with_no_extents),
        cmocka_unit_test(functions), cmocka_unit_test(test_under_emulation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
