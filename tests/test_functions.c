/* The built-in functions as a user writes them. test_math.c has their accuracy. */
#include "tests/support/expect.h"

#include <tenon/tenon.h>

static const char *map(const char *from, const char *to, const char *formula) {
    return test_format("kernel f(X: %s[4]) -> (Y: %s[4]) { Y[i] = ($x = X[i], %s) }", from, to,
                       formula);
}

TEST(each_name_means_its_function) {
    static const char *const rows[][2] = {
        {"exp2($x)", "1.414213562 0.25 inf 1"},
        {"expm1($x)", "0.6487212707 -0.8646647168 inf 0"},
        {"log2($x)", "-1 nan inf -inf"},
        {"log10($x)", "-0.3010299957 nan inf -inf"},
        {"log1p($x)", "0.4054651081 nan inf 0"},
        {"cbrt($x)", "0.793700526 -1.25992105 inf 0"},
        {"tan($x)", "0.5463024898 2.185039863 nan 0"},
        {"asin($x)", "0.5235987756 nan nan 0"},
        {"acos($x)", "1.047197551 nan nan 1.570796327"},
        {"atan($x)", "0.463647609 -1.107148718 1.570796327 0"},
        {"atan2($x, -1)", "2.677945045 -2.034443936 1.570796327 3.141592654"},
        {"sinh($x)", "0.5210953055 -3.626860408 inf 0"},
        {"cosh($x)", "1.127625965 3.762195691 inf 1"},
        {"erfc($x)", "0.4795001222 1.995322265 0 1"},
        {"trunc($x * 1.4)", "0 -2 inf 0"},
        {"copysign(3, -$x)", "-3 3 -3 -3"},
        {"f32(isnan(sqrt($x)))", "0 1 0 0"},
    };
    for (int i = 0; i < TN_COUNT(rows); i++)
        expect_trial(.kernel = map("f32", "f32", rows[i][0]), .inputs = "X = 0.5 -2 inf 0",
                     .outputs = test_format("Y = %s", rows[i][1]), .ulps = 4);
}

TEST(bits_are_counted_within_their_type) {
    expect_values(map("i8", "i8", "popcount($x)"), "X = 0 -1 5 -128", "Y = 0 8 2 1");
    expect_values(map("i16", "i16", "leading_zeros($x)"), "X = 0 -1 5 256", "Y = 16 0 13 7");
    expect_values(map("u64", "u64", "leading_zeros($x)"), "X = 0 1 2 4294967296",
                  "Y = 64 63 62 31");
}

TEST(a_count_of_bits_is_a_bounded_index) {
    const char *text = "kernel f(X: u32[19], T: f32[%d]) -> (Y: f32[19]) {"
                       "  Y[i] = T[popcount(X[i])] - T[leading_zeros(X[i])] }";
    expect_everywhere(.kernel = test_format(text, 33), .inputs = "X = 0 4294967295 6");
    expect_refusal(test_format(text, 32), NULL, "bounds");
    expect_both_ways(.kernel = "kernel f(X: f32[N]) -> (Y: f32[popcount(N)]) { Y[i] = f32(i) }",
                     .sizes = "N=11", .outputs = "Y = 0 1 2");
}

TEST(bits_become_another_type) {
    expect_values(map("f32", "u32", "as_u32($x)"), "X = 1 -0.0 inf #7f800001",
                  "Y = 1065353216 2147483648 2139095040 2139095041");
    expect_values(map("f32", "i32", "as_i32($x) >> 31"), "X = 1 -0.0 -2 0", "Y = 0 -1 -1 0");
    expect_values(map("u8", "i8", "as_i8($x)"), "X = 1 127 128 255", "Y = 1 127 -128 -1");
    expect_values(map("f16", "f32", "f32(as_bf16($x))"), "X = #3f80 #c000 0 #7f80",
                  "Y = 1 -2 0 inf");
    expect_values(map("f32", "f32", "$x * as_f32(0x40000000)"), "X = 1 2 3 4", "Y = 2 4 6 8");
    expect_values(map("u64", "u64", "$x + (as_u64(1.0) >> 52)"), "X = 0 1 0 1",
                  "Y = 1023 1024 1023 1024");
}

TEST(a_quantized_block_needs_no_type_of_its_own) {
    expect_everywhere(
            .kernel =
                "kernel f(W: u8[5, 18]) -> (Y: f32[5, 32]) {"
                "  scale[b in 5] = f32(as_f16(u16(W[b, 0]) | u16(W[b, 1]) << 8))"
                "  Y[b, k] = scale[b] * f32(i32(W[b, 2 + k % 16] >> u8(4 * (k / 16)) & 15) - 8) }",
            .inputs = "W = 0 56 1 35 69 103 137 171 205 239 16 50 84 118 152 186 220 254");
}

TEST(wrong_operands_are_refused) {
    static const char *const rows[][2] = {
        {"as_f64($x)", "'as_f64' takes a number of 64 bits, not f32"},
        {"as_u8($x > 0)", "'as_u8' takes a number of 8 bits, not a test"},
        {"as_u16(1.0)", "'as_u16' takes a number of 16 bits, not a float literal"},
        {"as_u32($x, $x)", "'as_u32' takes 1 argument, not 2"},
        {"as_u33($x)", "did you mean 'as_u32'"},
        {"popcount($x)", "'popcount' takes integers, not f32"},
        {"f32(isnan(i))", "'isnan' takes floats, not i64"},
        {"atan2($x)", "'atan2' takes 2 arguments, not 1"},
    };
    for (int i = 0; i < TN_COUNT(rows); i++)
        expect_refusal(map("f32", "f32", rows[i][0]), NULL, rows[i][1]);
    expect_refusal("kernel f() -> (Y: f32[select(isnan(1), 1, 2)]) { Y[i] = 0 }", NULL,
                   "can only compute with i64");
}

TEST(no_name_is_reserved) {
    expect_trial(.kernel = "kernel popcount(tan: f32[log2], as_u32: f32) -> (erfc: f32[log2]) {"
                           "  trunc[isnan in log2] = trunc(tan[isnan] / as_u32)"
                           "  erfc[cbrt] = trunc[cbrt] }",
                 .sizes = "log2=2", .inputs = "tan = 7 -7; as_u32 = 2", .outputs = "erfc = 3 -3");
}

TEST(each_has_a_call_in_c) {
    tn_kernel *k = tn_kernel_new("f");
    tn_expr x = tn_scalar(k, "x", TN_F32);
    tn_expr a = tn_exp2(tn_expm1(tn_log2(tn_log10(tn_log1p(tn_cbrt(tn_trunc(x)))))));
    tn_expr b = tn_tan(tn_asin(tn_acos(tn_atan(tn_sinh(tn_cosh(tn_erfc(x)))))));
    tn_output(k, "A", TN_AXES(), tn_atan2(a, tn_copysign(b, tn_as(TN_F32, 7))));
    tn_output(k, "B", TN_AXES(),
              tn_select(tn_isnan(x), tn_popcount(tn_leading_zeros(tn_as(TN_U32, x))), 0));
    const char *text = tn_kernel_text(k);
    expect_contains(text, "atan2(exp2(expm1(log2(log10(log1p(cbrt(trunc(x))))))), "
                          "copysign(tan(asin(acos(atan(sinh(cosh(erfc(x))))))), as_f32(u32(7))))");
    expect_contains(text, "select(isnan(x), popcount(leading_zeros(as_u32(x))), 0)");
    tn_kernel_free(k);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_name_means_its_function),
        cmocka_unit_test(bits_are_counted_within_their_type),
        cmocka_unit_test(a_count_of_bits_is_a_bounded_index),
        cmocka_unit_test(bits_become_another_type),
        cmocka_unit_test(a_quantized_block_needs_no_type_of_its_own),
        cmocka_unit_test(wrong_operands_are_refused),
        cmocka_unit_test(no_name_is_reserved),
        cmocka_unit_test(each_has_a_call_in_c),
        cmocka_unit_test(test_under_emulation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
