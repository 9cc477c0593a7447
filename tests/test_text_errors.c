/* Each way in which a text is refused, with the exact cause. */
#include "tests/support/parsing.h"

#define COPY "kernel copy(X: f32[N]) -> (Y: f32[N]) { Y[i] = X[i] }\n"

#define SIGNATURE                                                                                  \
    "kernel f(X: f32[rows], I: i32[rows], H: f16[rows], alpha: f32, n: i64) -> (Y: f32[rows]) {"

TEST(expressions) {
    static const text_refusal cases[] = {
        {"X[i] + I[i]", "'+' mixes f32 and i32"},
        {"f32(i * 0.5)", "'*' mixes i64 and a float literal"},
        {"clamp(X[i], 0, n)", "'clamp' mixes f32 and i64"},
        {"X[i] * (1 << 2)", "'*' mixes f32 and integer arithmetic"},
        {"f32(H[i] * 2)", "'*' cannot compute with f16, which is only for storage"},
        {"f32(max(H[k] for k in rows))",
         "'max' cannot compute with f16, which is only for storage"},
        {"X[i] & 1", "'&' takes integers, not f32"},
        {"f32(sqrt(i))", "'sqrt' takes floats, not i64"},
        {"f32(i and n)", "'and' takes tests, not i64"},
        {"(i < 1) * 2", "'*' takes numbers, not a test"},
        {"select(i, 1, 0)", "'select' takes a test first, not i64"},
        {"i < n", "a test cannot be stored in 'Y'"},
        {"I[i]", "'Y' holds f32, but is given i32"},
        {"f32(u8(256))", "256 is out of range for u8"},
        {"f32(u32(i) + -1)", "-1 is out of range for u32"},
        {"f32(i + 9223372036854775808)", "9223372036854775808 is out of range for i64"},
        {"f32(u64(18446744073709551616))", "this number is out of range for u64"},
        {"f32(f16(65520))", "65520 is out of range for f16"},
        {"3.5e38", "3.5e+38 is out of range for f32"},
        {"f32(f64(1e999))", "this number is out of range for f64"},
        {"1.5f", "'1.5f' is not a number"},
        {"X[i, i]", "'X' has rank 1, but is read with 2 indices"},
        {"X[alpha]", "index 1 of 'X' must be an integer, not f32"},
        {"X", "'X' is a tensor; read an element, as in X[...]"},
        {"alpha[]", "'alpha' is a scalar, not a tensor"},
        {"x[i]", "unknown tensor 'x'; did you mean 'X'?"},
        {"alhpa", "unknown name 'alhpa'; did you mean 'alpha'?"},
        {"($a = 1, $a) + $a", "unknown name '$a'"},
        {"sqtr(X[i])", "unknown function 'sqtr'; did you mean 'sqrt'?"},
        {"cumsum(X)[i]", "unknown function 'cumsum'"},
        {"rand()", "unknown function 'rand'"},
        {"max(X[i])", "'max' takes 2 arguments, not 1"},
        {"f32(i, n)", "'f32' takes 1 argument, not 2"},
        {"sat_f32(i)", "only a cast to an integer type can saturate, not one to f32"},
        {"pad(X[i] + 1, 0)", "'pad' takes the read of a tensor first, as in pad(X[i - 1], 0)"},
        {"pad(X[i], n)", "'pad' mixes f32 and i64"},
        {"f32(has(\"avx\"))", "has() can only be used in when()"},
        {"X[i] ** 2", "there is no operator '**'"},
        {"X[i] +", "expected an expression, but found '}'"},
        {"X[i)", "expected ']' to close the '[' at 2:9, but found ')'"},
        {"\xc3\xa9", "unexpected character '\xc3\xa9'"},
        {"\x01", "unexpected byte 0x01"},
        {"sum(X[i])", "'sum' needs an axis, as in sum(X[k] for k in K)"},
        {"sun(X[k] for k in 2)", "unknown reduction 'sun'; did you mean 'sum'?"},
        {"sum(X[k] for k in rwos)", "unknown name 'rwos'; did you mean 'rows'?"},
        {"sum(X[k] for k in I[0])", "a bound must be an i64, not i32"},
        {"sum(X[i] for i in 2)", "'i' is already in use here; names cannot be shadowed"},
        {"sum(1 for rows in 2)", "'rows' already names a size"},
        {"sum(X[k] for k in 2) + X[k]", "unknown name 'k'"},
        {"f32(argmax(X[k] for k in 2, r in 2))", "'argmax' takes one axis, not 2"},
    };
    expect_causes(SIGNATURE "\nY[i] = ", cases, TN_COUNT(cases), "}");
}

TEST(definitions) {
    static const text_refusal cases[] = {
        {"", "output 'Y' is never defined"},
        {"X[i] = 1", "'X' is an input, and cannot be written"},
        {"y[i] = 1", "'y' is a temporary, and output 'Y' is never defined; did you mean 'Y'?"},
        {"T[i in 2] += 1", "'T' has no old value for '+=' to add to"},
        {"T[i in 2] = T[i]", "'T' cannot be read in its own first statement"},
        {"T[i in row] = 1", "unknown name 'row'; did you mean 'rows'?"},
        {"Y[] = 1", "'Y' has rank 1, but is defined with 0 axes"},
        {"Y[i, j] = 1", "'Y' has rank 1, but is defined with more axes"},
        {"Y[i in 3] = 1", "axis 'i' must have the extent that 'Y' declares for dimension 1"},
        {"Y[in] = 1", "expected an expression, but found the reserved word 'in'"},
    };
    expect_causes(SIGNATURE, cases, TN_COUNT(cases), "}");
}

TEST(signatures) {
    static const text_refusal cases[] = {
        {"f(X: f23[2]) -> (Y: f32[])", "expected a type, but found 'f23'; did you mean 'f32'?"},
        {"f(Y: f32[2]) -> (Y: f32[])", "'Y' already names a tensor"},
        {"f(X: f32[n], n: i64) -> (Y: f32[])", "'n' already names a size"},
        {"f(n: i64, X: f32[n]) -> (Y: f32[])",
         "an extent cannot depend on a scalar, only on size names"},
        {"f(X: f32[-1]) -> (Y: f32[])", "an extent cannot be negative"},
        {"f(X: f32[1.5]) -> (Y: f32[])", "an extent must be an i64, not a float literal"},
        {"f(X: f32[i64(u8(N))]) -> (Y: f32[])", "an extent can only compute with i64"},
        {"f(X: f32[2, 2] strides(1)) -> (Y: f32[])",
         "'X' needs 2 strides, one for each stored dimension, but has 1"},
        {"f(X: f32[2] stride(1)) -> (Y: f32[])",
         "expected ',' or ')', but found 'stride'; did you mean 'strides'?"},
        {"f(X: f32[2] align(24)) -> (Y: f32[])",
         "align: 24 is not a power of two from 1 to 1073741824"},
        {"f(X: f32[2] align(8) align(8)) -> (Y: f32[])", "align is given twice for 'X'"},
        {"f() -> (Z: f32[2] strides(0), Y: f32[])", "output 'Z' cannot have a stride of 0"},
        {"f() -> (Y: const f32[])", "output 'Y' cannot be const"},
        {"f() -> (Y: f32)", "an output cannot be passed by value"},
        {"f() -> ()", "'f' has no output"},
        {"f() -> (Y: f32[]) extern(g)", "extern: 'f' is a kernel, not an intrinsic"},
        {"f() -> (Y: f32[]) relax", "expected '{', but found 'relax'; did you mean 'relaxed'?"},
        {"int() -> (Y: f32[])", "'int' cannot name a kernel: it is a keyword of C or C++"},
        {"class() -> (Y: f32[])", "'class' cannot name a kernel: it is a keyword of C or C++"},
    };
    expect_causes("kernel ", cases, TN_COUNT(cases), "{ Y[] = 1 }");
    static const char *const reserved[] = {"main",    "_Bool",    "a__b",   "memcpy", "expf",
                                           "int64_t", "INT8_MAX", "tn_jit", "NULL"};
    for (int i = 0; i < TN_COUNT(reserved); i++)
        expect_cause(test_format("kernel %s() -> (Y: f32[]) { Y[] = 1 }", reserved[i]),
                     test_format("'%s' cannot name a kernel: it is reserved in C", reserved[i]));
}

TEST(intrinsics) {
    static const text_refusal cases[] = {
        {"order(m)", "order: axis 'depth' is missing"},
        {"order(m, m)", "order: axis 'm' is named twice"},
        {"order(m, detph)", "order: 't' has no axis 'detph'; did you mean 'depth'?"},
        {"extern(g) extern(g)", "'t' already has an implementation"},
        {"extern(g) llvm(\"llvm.x\", a)", "'t' already has an implementation"},
        {"llvm(\"llvm.x\", b)", "unknown tensor 'b'"},
        {"llvm(\"llvm.x\", 1.5)", "llvm: an operand must be a tensor of 't', or an integer"},
        {"requires(\"a,+b\")",
         "'a,+b' cannot name a feature: it must be letters, digits, '_', '.' and '-'"},
        {"requires(\"a)", "the string is not closed on its line"},
    };
    expect_causes("intrinsic t(a: f32[4]) -> (c: f32[4]) ", cases, TN_COUNT(cases),
                  "{ c[m] += sum(a[depth] for depth in 4) }");
    static const text_refusal bodies[] = {
        {"c[i] = 0 c[i] += 1", "an intrinsic has one stage, but 't' has 'c' and 'c.update'"},
        {"for k in 2 { c[i] = 0 }",
         "an intrinsic is one definition over a box, so it cannot have a 'for'"},
        {"c[i in 1..4] = 0",
         "an intrinsic is one definition over a box, so it must store all of 'c'"},
        {"c[i] = sum(1 for k in i)",
         "an intrinsic is one definition over a box, so axis 'k' needs an extent, not a range"},
        {"G: f32[1] = [1] c[i] = G[0]", "an intrinsic cannot have a table"},
        {"c[i] = c[3 - i]", "an intrinsic can read the old value of 'c' only at the element being "
                            "written, and outside a reduction"},
    };
    expect_causes("intrinsic t() -> (c: f32[4]) {", bodies, TN_COUNT(bodies), "}");
    expect_cause("intrinsic t() -> (c: f32[]) { c[] = -sum(1 for k in 4) }",
                 "an intrinsic has one stage, but 't' has 'c.sum' and 'c'");
}

TEST(schedules) {
    static const text_refusal cases[] = {
        {"schedule cpoy {}", "unknown kernel 'cpoy'; did you mean 'copy'?"},
        {"shedule copy {}",
         "expected 'kernel', 'function', 'intrinsic', 'schedule' or a table, but found 'shedule'; "
         "did you mean 'schedule'?"},
        {"schedule copy { Y.vectorise(i) }", "unknown step 'vectorise'; did you mean 'vectorize'?"},
        {"schedule copy { Y.split(i) }", "split takes a loop and an integer"},
        {"schedule copy { Y.split(i, 2.5) }", "expected an integer, but found '2.5'"},
        {"schedule copy { Y.inline(i) }", "inline takes no arguments"},
        {"schedule copy { Y.reorder() }", "reorder: a loop is missing"},
        {"schedule copy { a = Y.split(i, 2) }", "split gives two results, not 1"},
        {"schedule copy { a = Y.unroll(i) }", "unroll gives no result, not 1"},
        {"schedule copy { unroll(i) }", "unroll needs a stage, as in S.unroll(...)"},
        {"schedule copy { Y.partition(p) }",
         "partition applies to the whole kernel, not to a stage"},
        {"schedule copy when(N) {}", "when() must be a test, not i64"},
        {"schedule copy when(X[0] > 0) {}", "when() cannot depend on a tensor, only on size names"},
        {"schedule copy when(n > 0) {}", "unknown name 'n'; did you mean 'N'?"},
        {"schedule copy {", "'{' is never closed"},
        {"schedule copy", "expected '{', but the text ends"},
        {"intrinsic t() -> (c: f32[]) { c[] = 1 } schedule t {}",
         "'t' is an intrinsic, which has no schedule"},
        {COPY, "'copy' is already declared, on line 1"},
    };
    expect_causes(COPY, cases, TN_COUNT(cases), "");
}

static const char *error_of(const char *text) {
    tn_program *program = tn_parse(text, strlen(text), "a.tn");
    const char *error = test_format("%s", tn_program_error(program));
    assert_int_equal(tn_program_kernel_count(program), 0);
    tn_program_free(program);
    return error;
}

TEST(an_error_has_a_place_the_line_a_caret_and_a_hint) {
    assert_string_equal(
        error_of("\xef\xbb\xbf" SIGNATURE " # \xc3\xa9\r\n\tY[i] =\tX[i] + I[i]\r\n}"),
        "a.tn:2:14: error: '+' mixes f32 and i32\n\tY[i] =\tX[i] + I[i]\n\t      \t     ^\n"
        "  hint: types never mix silently; cast one side");
    assert_string_equal(
        error_of("\"\xc3\xa9\xc3\xa9\" @ \x1b\xff"),
        "a.tn:1:6: error: unexpected character '@'\n\"\xc3\xa9\xc3\xa9\" @ ??\n     ^");
}

TEST(a_long_line_is_clipped_around_the_caret) {
    assert_string_equal(
        error_of(test_format("%1000s%1000s", "@", "x")),
        test_format("a.tn:1:1000: error: unexpected character '@'\n...%81s%39s...\n%84s", "@", "",
                    "^"));
}

TEST(one_kernel_is_expected_of_tn_kernel_parse) {
    assert_string_equal(outcome_of(tn_kernel_parse("")),
                        "expected a text with one kernel, but it has 0");
    assert_string_equal(outcome_of(tn_kernel_parse(NULL)), "the text is null");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expressions),
        cmocka_unit_test(definitions),
        cmocka_unit_test(signatures),
        cmocka_unit_test(intrinsics),
        cmocka_unit_test(schedules),
        cmocka_unit_test(an_error_has_a_place_the_line_a_caret_and_a_hint),
        cmocka_unit_test(a_long_line_is_clipped_around_the_caret),
        cmocka_unit_test(one_kernel_is_expected_of_tn_kernel_parse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
