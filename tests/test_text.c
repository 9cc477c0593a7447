/* What texts mean, as shown by the kernels that they print as. */
#include "tests/fuzz/round_trip.h"
#include "tests/support/parsing.h"
#include "tests/support/text_file.h"

#include "frontend/builder/kernel.h"

#include <math.h>

#define SIGNATURE "kernel f(X: f32[M, N], V: f32[N], I: i32[M], n: i64) -> (Y: f32[M, N]) {\n"
#define COPY "kernel f(X: f32[N]) -> (Y: f32[N]) {\n  Y[i] = X[i]\n}\n"

static void expect_stages(const char *written, const char *meant) {
    expect_printed(tn_kernel_parse(test_format(SIGNATURE "%s }", written)),
                   test_format(SIGNATURE "  %s\n}\n", meant));
}

static void expect_term(const char *written, const char *meant) {
    expect_stages(test_format("Y[i, j] = f32(%s)", written),
                  test_format("Y[i, j] = f32(%s)", meant));
}

TEST(operators_have_pythons_precedence) {
    expect_term("(i | (j ^ (n & (i << (j + (n * (-i)))))))", "i | j ^ n & i << j + n * -i");
    expect_term("((((((-i) * j) + n) << i) & j) ^ n) | i", "-i * j + n << i & j ^ n | i");
    expect_term("(((((i | j) ^ n) & i) << j) + n) * -(i + 1)",
                "(((((i | j) ^ n) & i) << j) + n) * -(i + 1)");
    expect_term("(i - j) - (n - i)", "i - j - (n - i)");
    expect_term("(i > 0) or ((not ((i | 1) == j)) and (j < n))",
                "i > 0 or not i | 1 == j and j < n");
    expect_term("0 <= i < j != n", "0 <= i and i < j and j != n");
    expect_term("clamp(i, 1, n,)", "min(max(i, 1), n)");
}

TEST(literals_take_a_type_from_around_them) {
    expect_stages("Y[i, j] = X[i, j] * (1 / 2)", "Y[i, j] = X[i, j] * (1.0 / 2.0)");
    expect_stages("Y[i, j] = select(i < j, 1, 0)", "Y[i, j] = select(i < j, f32(1.0), 0.0)");
    expect_stages("Y[i, j] = sum(1 for k in N)", "Y[i, j] = sum(f32(1.0) for k in N)");
    expect_term("f64(1 / 3)", "f64(1.0) / 3.0");
    expect_term("1 << 3", "i64(1) << 3");
    expect_term("i32(2.5)", "i32(f32(2.5))");
    expect_term("sat_u8(300)", "sat_u8(i64(300))");
    expect_term("f16(1.0 / 3)", "f16(f32(1.0) / 3.0)");
    expect_term("1 < 2.5", "f32(1.0) < 2.5");
}

static tn_constant constant_of(const char *type, const char *literal) {
    tn_kernel *kernel =
        tn_kernel_parse(test_format("kernel f() -> (Y: %s[]) { Y[] = %s }", type, literal));
    assert_true(survives_round_trip(kernel));
    const tn_term body = *kernel->definitions.items[0]->body;
    tn_kernel_free(kernel);
    assert_int_equal(body.op, TN_OP_CONSTANT);
    return body.constant;
}

TEST(integer_literals_reach_the_ends_of_their_types) {
    assert_int_equal(constant_of("i8", "-128").integer, -128);
    assert_int_equal(constant_of("u8", "0xFf").integer, 255);
    assert_int_equal(constant_of("i32", "010").integer, 10);
    assert_int_equal(constant_of("i64", "-9223372036854775808").integer, INT64_MIN);
    assert_int_equal(constant_of("u64", "18446744073709551615").integer, UINT64_MAX);
}

/* The long ones lie so near a tie that rounding to f64 first would land on it. */
TEST(float_literals_round_once) {
    static const struct {
        const char *type, *literal;
        double value;
    } cases[] = {
        {"f32", "1.00000005960464477539062500001", 1 + 0x1p-23},
        {"f32", "1.000000059604644775390625", 1},
        {"f32", "1.00000017881393432617187499999", 1 + 0x1p-23},
        {"f32", "1152921573326323713", 0x1p60 + 0x1p37},
        {"f32", "100000000000000000000", 1e20F},
        {"f32", "3.4028235e38", 0x1.fffffep127},
        {"f32", "1e-45", 0x1p-149},
        {"f32", "1e-999", 0},
        {"f32", "-0", -0.0},
        {"f32", "-inf", -INFINITY},
        {"f16", "1.00048828125000000000001", 1 + 0x1p-10},
        {"f16", "0.4999", 0.5},
        {"f16", "65519.9", 65504},
        {"f16", "3e-8", 0x1p-24},
        {"bf16", "1.00390625000000000000001", 1 + 0x1p-7},
        {"f64", ".1", 0.1},
        {"f64", "5e-324", 0x1p-1074},
        {"f64", "9007199254740993", 0x1p53},
    };
    for (int i = 0; i < TN_COUNT(cases); i++) {
        tn_constant wanted = {.real = cases[i].value};
        assert_int_equal(constant_of(cases[i].type, cases[i].literal).integer, wanted.integer);
    }
    assert_true(isnan(constant_of("bf16", "nan").real));
}

TEST(inner_reductions_become_stages) {
    expect_stages(
        "Y[i, j] = sum(X[i, k] for k in N) + sum(V[k] for k in N) * max(X[k, j] for k in M)",
        "Y.sum[i in M] = sum(X[i, k] for k in N)\n"
        "  Y.sum2[] = sum(V[k] for k in N)\n"
        "  Y.max[j in N] = max(X[k, j] for k in M)\n"
        "  Y[i, j] = Y.sum[i] + Y.sum2[] * Y.max[j]");
    expect_stages(
        "Y[i, j] = -sum(V[j] * X[i, k] for k in N)",
        "Y.sum[i in M, j in N] = sum(V[j] * X[i, k] for k in N)\n  Y[i, j] = -Y.sum[i, j]");
    expect_stages("Y[i, j] = sum(min(X[r, k] * V[j] for r in M) for k in N for c in 2)",
                  "Y.min[j in N, k in N] = min(X[r, k] * V[j] for r in M)\n"
                  "  Y[i, j] = sum(Y.min[j, k] for k in N, c in 2)");
    expect_stages("Y[i, j] = ($m = max(X[i, k] for k in N), $m / sum(X[i, k] - $m for k in N))",
                  "Y.max[i in M] = max(X[i, k] for k in N)\n"
                  "  Y.sum[i in M] = sum(X[i, k] - Y.max[i] for k in N)\n"
                  "  Y[i, j] = Y.max[i] / Y.sum[i]");
}

TEST(a_reduction_keeps_the_guards_that_its_reads_need) {
    expect_stages("Y[i, j] = select(i > 0, select(j < n, 0, max(X[i - 1, k] for k in N)), 2)",
                  "Y.max[i in M, j in N] = max(select(i > 0, select(j < n, -inf, X[i - 1, k]), "
                  "-inf) for k in N)\n"
                  "  Y[i, j] = select(i > 0, select(j < n, 0.0, Y.max[i, j]), 2.0)");
    expect_stages(
        "Y[i, j] = select(j > 0, sum(X[i, k] for k in N), 2)",
        "Y.sum[i in M] = sum(X[i, k] for k in N)\n  Y[i, j] = select(j > 0, Y.sum[i], 2.0)");
    expect_stages("Y[i, j] = select(i > 0 and Y[i, j] > 0, sum(X[i - 1, k] for k in N), 2)",
                  "Y.sum[i in M] = sum(select(i > 0, X[i - 1, k], 0.0) for k in N)\n"
                  "  Y[i, j] = select(i > 0 and Y[i, j] > 0.0, Y.sum[i], 2.0)");
    expect_stages("Y[i, j] = ($s = sum(X[i - 1, k] for k in N), select(i == 1, $s, 0) + select(i > "
                  "2, $s, 0))",
                  "Y.sum[i in M] = sum(($1 = X[i - 1, k], select(i == 1, $1, select(i > 2, $1, "
                  "0.0))) for k in N)\n"
                  "  Y[i, j] = ($1 = Y.sum[i], select(i == 1, $1, 0.0) + select(i > 2, $1, 0.0))");
}

TEST(adding_a_sum_to_the_old_value_is_one_stage) {
    const char *accumulation = "Y[i, j] += sum(X[i, k] for k in N)";
    expect_stages(accumulation, accumulation);
    expect_stages("Y[i, j] = Y[i, j] + sum(X[i, k] for k in N)", accumulation);
    expect_stages("Y[i, j] = sum(X[i, k] for k in N) + Y[i, j]", accumulation);
    expect_stages("Y[i, j] += V[j] - 1", "Y[i, j] = Y[i, j] + (V[j] - 1.0)");
    expect_stages("Y[i, j] += max(V[k] for k in N)",
                  "Y.max[] = max(V[k] for k in N)\n  Y[i, j] = Y[i, j] + Y.max[]");
}

TEST(an_extent_may_be_arithmetic_on_literals_alone) {
    const char *text = "kernel f() -> (Y: u8[34 - 2, 2 * 3]) {\n  Y[i, j] = u8(i)\n}\n";
    assert_string_equal(outcome_of(tn_kernel_parse(text)), text);
    const char *repeated = "kernel f() -> (Y: u8[34 - 2, 2 * 3]) { Y[i in 34 - 2, j] = u8(i) }";
    assert_string_equal(outcome_of(tn_kernel_parse(repeated)), text);
}

TEST(few_words_are_reserved) {
    const char *text = "kernel schedule(N: f32[N], sum: f32[N], int: f32) -> (kernel: f32[N]) {\n"
                       "  f32[max in N] = sum(sum[sum] * N[max] for sum in N)\n"
                       "  kernel[const] = f32[const] * int\n}\n";
    assert_string_equal(outcome_of(tn_kernel_parse(text)), text);
}

static const char *tour(void) {
    return text_file_read(test_context(), TENON_SOURCE_DIR "/tests/fuzz/tour.tn");
}

TEST(whole_programs_survive_printing) {
    const char *text = text_file_read(test_context(), TENON_SOURCE_DIR "/tests/fuzz/programs.tn");
    tn_program *program = tn_parse(text, strlen(text), "programs.tn");
    /* Functions are not among the kernels. */
    assert_int_equal(tn_program_kernel_count(program), 7);
    for (int i = 0; i < 7; i++)
        assert_true(survives_round_trip(tn_program_kernel_at(program, i)));
    tn_program_free(program);
}

TEST(a_program_lists_its_kernels_and_intrinsics) {
    tn_program *program = tn_parse(tour(), strlen(tour()), "tour.tn");
    assert_null(tn_program_error(program));
    assert_int_equal(tn_program_kernel_count(program), 4);
    assert_int_equal(tn_program_intrinsic_count(program), 2);
    assert_ptr_equal(tn_program_kernel_at(program, 1), tn_program_kernel(program, "softmax"));
    assert_null(tn_program_kernel(program, "tile"));
    assert_null(tn_program_kernel_at(program, 4));
    const tn_schedule *schedules = tn_program_kernel(program, "linear")->schedules.items;
    assert_ptr_equal(schedules[0].steps.items[4].intrinsic, tn_program_intrinsic(program, "tile"));
    assert_string_equal(schedules[1].steps.items[15].other, "sdot");
    assert_null(schedules[1].steps.items[15].intrinsic);
    for (int i = 0; i < 4; i++)
        assert_true(survives_round_trip(tn_program_kernel_at(program, i)));
    tn_program_free(program);
}

TEST(an_instruction_without_its_output_is_added_to_it) {
    for (int has_output = 0; has_output < 2; has_output++) {
        tn_kernel *dot =
            tn_kernel_parse(test_format("intrinsic dot(a: i32[4]) -> (c: i32[]) relaxed "
                                        "llvm(\"llvm.x\", %s, -1) { c[] += sum(a[k] for k in 4) }",
                                        has_output ? "c" : "a"));
        assert_int_equal(dot->implementation->is_added, !has_output);
        assert_true(dot->is_relaxed);
        assert_int_equal(dot->implementation->operands.items[1].immediate, -1);
        tn_kernel_free(dot);
    }
}

TEST(any_editors_file_reads_like_a_clean_one) {
    const char *texts[] = {
        "\xef\xbb\xbfkernel f(X: f32[N]) -> (Y: f32[N]) {\r\n\tY[i] = X[i] # caf\xc3\xa9\r\n}",
        "# caf\xe9\rkernel f(X: f32[N],)\r->\r(Y: f32[N,]) {;Y\r[i,] = X[i];};# end",
    };
    for (int i = 0; i < TN_COUNT(texts); i++)
        assert_string_equal(outcome_of(tn_kernel_parse(texts[i])), COPY);
}

TEST(schedules_can_be_added_as_text) {
    tn_kernel *kernel =
        tn_kernel_parse("intrinsic move(a: f32[4]) -> (b: f32[4]) { b[i] = a[i] }" COPY);
    assert_true(tn_add_schedule(kernel, "schedule f when(N > 4) { o, n = Y.split(i, 4) }"));
    assert_true(tn_add_schedule(kernel, "Y\n.tensorize(n, move)"));
    assert_true(tn_add_schedule(kernel, "schedule f {}"));
    assert_string_equal(
        outcome_of(kernel),
        "intrinsic move(a: f32[4]) -> (b: f32[4]) order(i) {\n  b[i] = a[i]\n}\n\n" COPY
        "\nschedule f when(N > 4) {\n  o, n = Y.split(i, 4)\n  Y.tensorize(n, move)\n}\n\nschedule "
        "f {\n}\n");
    kernel = tn_kernel_parse(COPY);
    assert_false(tn_add_schedule(kernel, "schedule g {}"));
    assert_string_equal(cause_of(outcome_of(kernel)),
                        "the schedule is for 'g', but the kernel is 'f'");
}

TEST(a_later_error_quotes_the_text_that_it_is_about) {
    tn_kernel *kernel = tn_kernel_parse(COPY);
    tn_add_schedule(kernel, "Y.stream()");
    tn_add_schedule(kernel, "\tY.unroll(q)");
    tn_kernel_report(kernel, kernel->schedules.items[0].steps.items[1].where, "no loop\n  hint: i");
    tn_kernel_report(kernel, TN_NOWHERE, "a second error");
    assert_string_equal(outcome_of(kernel),
                        "<schedule>:1:2: error: no loop\n\tY.unroll(q)\n\t^\n  hint: i");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_have_pythons_precedence),
        cmocka_unit_test(literals_take_a_type_from_around_them),
        cmocka_unit_test(integer_literals_reach_the_ends_of_their_types),
        cmocka_unit_test(float_literals_round_once),
        cmocka_unit_test(inner_reductions_become_stages),
        cmocka_unit_test(a_reduction_keeps_the_guards_that_its_reads_need),
        cmocka_unit_test(adding_a_sum_to_the_old_value_is_one_stage),
        cmocka_unit_test(an_extent_may_be_arithmetic_on_literals_alone),
        cmocka_unit_test(few_words_are_reserved),
        cmocka_unit_test(whole_programs_survive_printing),
        cmocka_unit_test(a_program_lists_its_kernels_and_intrinsics),
        cmocka_unit_test(an_instruction_without_its_output_is_added_to_it),
        cmocka_unit_test(any_editors_file_reads_like_a_clean_one),
        cmocka_unit_test(schedules_can_be_added_as_text),
        cmocka_unit_test(a_later_error_quotes_the_text_that_it_is_about),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
