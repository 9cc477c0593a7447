/* Functions of terms and of tensors: what a call means, and what is refused. */
#include "tests/support/parsing.h"

/* The two texts give the same kernel. */
static void expect_expansion(const char *text, const char *expanded) {
    expect_same(tn_kernel_parse(text), expanded);
}

TEST(a_function_of_terms_takes_its_types_from_each_use) {
    expect_values("kernel f(X: f32[1], I: i32[1]) -> (Y: f32[2], Z: i32[1]) {"
                  "  Y[0] = half(X[0])  Y[1] = scale(X[0], 1 / 2)  Z[0] = half(I[0]) }"
                  "function half(x) = x / 2  function scale(x, by) = x * by",
                  "X = 7; I = 7", "Y = 3.5 3.5; Z = 3");
    expect_values("function pick(t, a, b) = select(t and not 0 > 1, pad(a, b), b)"
                  "function more(n) = n + 1 "
                  "kernel f(X: f32[2]) -> (Y: f32[more(2)]) { Y[i] = pick(i > 0, X[i], 9) }",
                  "X = 1 2", "Y = 9 2 9");
}

TEST(a_function_keeps_its_names_apart_from_the_callers) {
    expect_expansion("G: f32[2] = [1, 2]  function dot(v) = sum(G[i] * v for i in 2, n in 3)"
                     "kernel f(G: f32[4], n: i64) -> (Y: f32[4]) { Y[i] = dot(G[i]) }",
                     "kernel f(G: f32[4], n: i64) -> (Y: f32[4]) { G2: f32[2] = [1, 2]"
                     "  Y[i] = sum(G2[i2] * G[i] for i2 in 2, n2 in 3) }");
    expect_expansion("function g(X: f32[N]) -> (Y: f32[N]) { Y[i] = sum(X[i2] for i2 in i) }"
                     "kernel f(X: f32[4]) -> (Y: f32[4]) { for i in 2 { Y = g(X) } }",
                     "kernel f(X: f32[4]) -> (Y: f32[4]) {"
                     "  for i in 2 { Y[i2] = sum(X[i22] for i22 in i2) } }");
}

TEST(a_function_of_terms_hides_a_built_in_but_a_kernel_does_not) {
    expect_values("function tan(x) = x + 1 "
                  "kernel max(X: f32[1]) -> (Y: f32[1]) { Y[i] = max(tan(X[i]), 0) }",
                  "X = 2", "Y = 3");
}

#define BLUR                                                                                       \
    "function blur(X: f32[N + 2]) -> (Y: f32[N]) {"                                                \
    "  V[i in N + 1] = X[i] + X[i + 1]  Y[i] = V[i + 1] / sum(V[k] for k in N) }"

TEST(stages_are_named_after_the_result) {
    expect_expansion(BLUR "kernel f(X: f32[M]) -> (Z: f32[M - 4]) { B = blur(X)  Z = blur(B) }",
                     "kernel f(X: f32[M]) -> (Z: f32[M - 4]) {"
                     "  B.V[i in M - 2 + 1] = X[i] + X[i + 1]"
                     "  B[i in M - 2] = B.V[i + 1] / sum(B.V[k] for k in M - 2)"
                     "  Z.V[i in M - 4 + 1] = B[i] + B[i + 1]"
                     "  Z[i] = Z.V[i + 1] / sum(Z.V[k] for k in M - 4) }");
    expect_matches_interpreter(BLUR "kernel f(X: f32[M]) -> (Z: f32[M - 2]) { Z = blur(X) }",
                               "Z.V.inline() Z.vectorize(i)", "M=10");
}

TEST(halving_twice_gives_a_quarter) {
    const char *text = "function half(X: i32[N]) -> (Y: i32[(N + 1) / 2]) { Y[i] = X[2 * i] }"
                       "kernel f(X: i32[N]) -> (Y: i32[(N + %d) / 4]) { T = half(X)  Y = half(T) }";
    expect_both_ways(.kernel = test_format(text, 3), .sizes = "N=9",
                     .inputs = "X = 1 2 3 4 5 6 7 8 9", .outputs = "Y = 1 5 9");
    expect_refusal(test_format(text, 2), NULL, "has extent (N + 2) / 4");
}

TEST(a_shift_in_an_extent_is_a_product_or_quotient) {
    expect_both_ways(.kernel = "function half(X: i32[N << 1]) -> (Y: i32[N]) { Y[i] = X[2 * i] }"
                               "function crop(X: i32[N]) -> (Y: i32[N / 2]) { Y[i] = X[i] }"
                               "kernel f(X: i32[2 * M]) -> (Y: i32[M >> 1]) {"
                               "  T = half(X, N = M)  Y = crop(T) }",
                     .sizes = "M=5", .inputs = "X = 1 2 3 4 5 6 7 8 9 10", .outputs = "Y = 1 3");
}

TEST(sizes_come_from_extents_or_by_name) {
    expect_values("function sizes(X: u8[2 * A, 9 - B], s: i64) -> (Y: i64[K]) {"
                  "  Y[k] = 1000 * s + 100 * A + 10 * B + K }"
                  "kernel f(X: u8[6, 5]) -> (Y: i64[2], Z: i64[]) {"
                  "  Y = sizes(X, 1)  T = sizes(X, K = 7, 2)  Z[] = T[6] }",
                  "", "Y = 1342; Z = 2347");
    expect_values("function g(X: i64[N + 1]) -> (Y: i64[N]) { Y[i] = X[i] + X[i + 1] }"
                  "kernel f() -> (Y: i64[3]) { E[i] = i * i  Y = g(E) }",
                  "", "Y = 1 5 13");
}

TEST(a_call_reads_its_arguments_before_it_stores) {
#define START "kernel f(X: i32[3]) -> (Y: i32[3], Z: i32[3]) { Y[i] = X[i]  Z[i] = 10 * X[i] "
    expect_values(
        "function flip(X: i32[N]) -> (Y: i32[N]) { for i in N { Y[i] = X[N - 1 - i] } }" START
        "Y = flip(Y) }",
        "X = 1 2 3", "Y = 3 2 1");
    expect_values("function swap(A: i32[N], B: i32[N]) -> (C: i32[N], D: i32[N]) {"
                  "  C[i] = B[i]  D[i] = A[i] }" START "for t in 3 { Y, Z = swap(Y, Z) } }",
                  "X = 1 2 3", "Y = 10 20 30; Z = 1 2 3");
    expect_values("function twice(a: i32) -> (Y: i32[N]) { Y[i] = 2 * a  Y[i] += a }" START
                  "Y = twice(Y[1]) }",
                  "X = 1 2 3", "Y = 6");
    expect_expansion("function next(X: f32[N]) -> (Y: f32[N]) { Y[i] = X[N - 1 - i] }"
                     "kernel f() -> (U: f32[4]) { U = next(U) }",
                     "kernel f() -> (U: f32[4]) { U[i] = U[4 - 1 - i] }");
}

TEST(a_result_may_be_stored_in_parts) {
    expect_values("function scan(X: i32[N]) -> (Y: i32[N]) {"
                  "  Y[0] = X[0]  for i in 1..N { Y[i] = Y[i - 1] + X[i] } }"
                  "kernel f(X: i32[3]) -> (Y: i32[3]) { T = scan(X)  Y = scan(T) }",
                  "X = 1 2 3", "Y = 1 4 10");
    expect_trial(.kernel = "function blocks() -> (Y: i64[N]) {"
                           "  for b in N / 16 { Y[i in 16 * b..16 * b + 16] = b } }"
                           "kernel f() -> (Y: i64[M]) { Y = blocks() }",
                 .sizes = "M=16", .outputs = "Y = 0");
}

TEST(a_called_kernel_may_update_the_callers_tensor) {
    expect_values("kernel add(X: i32[N] strides(s)) -> (Y: i32[N]) { Y[0] += 5  Y[i] += X[i] }"
                  "kernel f(X: i32[2]) -> (Y: i32[2]) { Y[i] = 100  Y = add(X)  Y = add(Y) }",
                  "X = 1 2", "Y = 217 204");
}

TEST(bad_calls_are_refused) {
    static const text_refusal cases[] = {
        {"B = pair(X, 1)", "'pair' gives 2 results, not 1"},
        {"B, C = pair(X)", "'pair' takes 2 arguments, not 1"},
        {"B, B = pair(X, 1, K = 1)", "'B' is given for two results"},
        {"B, C = pair(X, 1)", "the arguments do not give size 'K' of 'pair'"},
        {"B, C = pair(X, 1, k = 1)", "'pair' has no size 'k'; did you mean 'K'?"},
        {"B, C = pair(X, 1, K = 1, K = 2)", "size 'K' is given twice"},
        {"B, C = pair(X, 1, K = n)", "size 'K' cannot depend on a scalar, only on size names"},
        {"B, C = pair(X, n)", "'pair' takes a value of type f32 for 'a', not i64"},
        {"B, C = pair(X, X)", "'pair' takes a value of type f32 for 'a', not a tensor"},
        {"B, C = pair(X[0], 1)", "'pair' takes a tensor for 'A'"},
        {"B, C = pair(Q, 1)", "unknown tensor 'Q'"},
        {"B, C = pair(I, 1)", "'A' of 'pair' is f32 of rank 1, but 'I' is i32 of rank 1"},
        {"B, C = pair(X, 1, K = 1, N = 3)",
         "dimension 1 of 'X' has extent M, but 'A' of 'pair' needs 3"},
        {"X, C = pair(X, 1)", "'X' is an input, and cannot be written"},
        {"G, C = pair(X, 1)", "'G' is a table, and cannot be written"},
        {"G[i] = 1", "'G' is a table, and cannot be written"},
        {"T[i in 1..M] = 0.0 T = part(X)",
         "'T' has a range instead of an extent, so it cannot be a result"},
        {"Y = part(X)",
         "'part' must store all of its result 'Y', but leaves out Y[0] if that is f32[12]"},
        {"Y = adds(X)", "'adds' reads its result 'Y' before storing it"},
        {"E[i] = 0.0 Y = pads(E)", "'X' is padded here, so its argument 'E' needs extents"},
        {"Y = f(X, I, n)", "'f' is used in its own definition, and there is no recursion"},
        {"Y = tile()", "'tile' is an intrinsic, and cannot be called"},
        {"Y = pard(X)", "unknown function of tensors 'pard'; did you mean 'part'?"},
        {"Y = sort(X)", "unknown function 'sort'"},
        {"for i in M { i = i + 1 }", "the variable of a `for` cannot be assigned"},
        {"Y = half(X)", "'half' gives a value, not a tensor"},
        {"part(X)", "a call names its results, as in Y = part(...)"},
        {"Y[i] = part(X)", "'part' gives tensors, so it cannot be called in an expression"},
        {"Y[i] = hlaf(1)", "unknown function 'hlaf'; did you mean 'half'?"},
        {"Y[i] = half(1, 2)", "'half' takes 1 argument, not 2"},
        {"Y[i] = half(X)", "'X' is a tensor; read an element, as in X[...]"},
    };
    expect_causes(
        "function pair(A: f32[N], a: f32) -> (B: f32[N], C: f32[K]) { B[i] = A[i] C[k] = a }"
        "function part(X: f32[N]) -> (Y: f32[N]) { Y[i in 1..N] = X[i] }"
        "function adds(X: f32[N]) -> (Y: f32[N]) { for i in N { Y[i] += X[i] } }"
        "function pads(X: f32[N]) -> (Y: f32[N]) { Y[i] = pad(X[i + 1], 0) }"
        "function half(x) = x / 2  G: f32[1] = [1]  intrinsic tile() -> (c: f32[4]) { c[i] = 0 }"
        "kernel f(X: f32[M], I: i32[M], n: i64) -> (Y: f32[M]) {",
        cases, TN_COUNT(cases), "}");
}

TEST(a_function_is_checked_even_if_it_is_never_called) {
    static const text_refusal cases[] = {
        {"function g(x) = h(x) function h(x) = g(x)",
         "'g' is used in its own definition, and there is no recursion"},
        {"function g() -> (Y: u8[]) { Y = h() } function h() -> (Y: u8[]) { Y = g() }",
         "'g' is used in its own definition, and there is no recursion"},
        {"function g(x) = x + N", "unknown name 'N'"},
        {"function g(x) = X[x]", "unknown tensor 'X'"},
        {"function g(x, x) = x", "'x' is already in use here; names cannot be shadowed"},
        {"function g(x: f32) = x", "a function of terms takes its types from each use"},
        {"function g(x) = x +", "expected an expression, but the text ends"},
        {"function g() -> (Y: u8[]) { }", "output 'Y' is never defined"},
        {"function g() -> (Y: u8[]) { Y[] = 1 } schedule g { }",
         "'g' is a function, which has no schedule"},
        {"function f(x) = x", "'f' is already declared, on line 1"},
        {"G: u8[1] = [256]", "256 is out of range for u8"},
    };
    expect_causes("kernel f(X: f32[N]) -> (Y: f32[N]) { Y[i] = X[i] }", cases, TN_COUNT(cases), "");
}

TEST(an_error_names_the_place_and_each_call) {
    assert_string_equal(
        outcome_of(tn_kernel_parse("function half(x) = x * 0.5\n"
                                   "function twice(x) = half(x)\n"
                                   "kernel f(n: i64) -> (Y: i64[]) { Y[] = twice(n) }")),
        "<text>:1:22: error: '*' mixes i64 and a float literal\n"
        "function half(x) = x * 0.5\n"
        "                     ^\n"
        "  hint: types never mix silently; cast one side\n"
        "  note: in 'half', called at <text>:2:21\n"
        "  note: in 'twice', called at <text>:3:40");
}

TEST(so_does_an_error_that_only_compiling_finds) {
    const char *error = expect_refusal_of(
        ":1:49: error: ", .kernel = "function next(X: f32[N]) -> (Y: f32[N]) { Y[i] =X[i + 1] }\n"
                                    "function outer(X: f32[N]) -> (Y: f32[N]) { Y = next(X) }\n"
                                    "kernel f(X: f32[4]) -> (Y: f32[4]) { Y = outer(X) }");
    expect_contains(error, ":2:48\n  note: in 'outer', called at ");
    expect_contains(error, ":3:42");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_function_of_terms_takes_its_types_from_each_use),
        cmocka_unit_test(a_function_keeps_its_names_apart_from_the_callers),
        cmocka_unit_test(a_function_of_terms_hides_a_built_in_but_a_kernel_does_not),
        cmocka_unit_test(stages_are_named_after_the_result),
        cmocka_unit_test(halving_twice_gives_a_quarter),
        cmocka_unit_test(a_shift_in_an_extent_is_a_product_or_quotient),
        cmocka_unit_test(sizes_come_from_extents_or_by_name),
        cmocka_unit_test(a_call_reads_its_arguments_before_it_stores),
        cmocka_unit_test(a_result_may_be_stored_in_parts),
        cmocka_unit_test(a_called_kernel_may_update_the_callers_tensor),
        cmocka_unit_test(bad_calls_are_refused),
        cmocka_unit_test(a_function_is_checked_even_if_it_is_never_called),
        cmocka_unit_test(an_error_names_the_place_and_each_call),
        cmocka_unit_test(so_does_an_error_that_only_compiling_finds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
