/* One meaning everywhere: each operator gives values worked out by hand, in the interpreter, in
 * scalar and vector code on every target, and when it is folded. */
#include "tests/support/expect.h"
#include "tests/support/listing.h"

#include <string.h>

/* Enough for whole vectors and a tail. */
enum { LENGTH = 37 };

/* `expression` is over a and b, and its values at each pair of theirs are `results`. */
typedef struct row {
    const char *type, *expression, *results;
} row;

typedef struct table {
    const char *type, *a, *b;
    const row *rows;
    int count;
    double ulps;
} table;

#define ROWS(...) (row[]){__VA_ARGS__}, (int)(sizeof((row[]){__VA_ARGS__}) / sizeof(row))

/* Replaces the one-letter names a and b. */
static const char *substitute(const char *expression, const char *a, const char *b) {
    tn_text text = {0};
    for (const char *at = expression; *at;) {
        int length = (int)strspn(at, "abcdefghijklmnopqrstuvwxyz_0123456789");
        if (length == 1 && (*at == 'a' || *at == 'b'))
            tn_append(test_context(), &text, "%s", *at == 'a' ? a : b);
        else
            tn_append(test_context(), &text, "%.*s", length ? length : 1, at);
        at += length ? length : 1;
    }
    return text.items;
}

static tn_names words_of(const char *values) {
    return listing_parse(test_context(), test_format("x = %s", values)).items[0].values;
}

/* The expression with literals for operands, chosen by the axis; null if one is given as bits. */
static const char *folded(table t, row r) {
    if (strchr(t.a, '#'))
        return NULL;
    tn_names a = words_of(t.a), b = words_of(t.b ? t.b : "0");
    const char *text = NULL;
    TN_EACH (word, a) {
        const char *value = substitute(r.expression, test_format("%s(%s)", t.type, word),
                                       test_format("%s(%s)", t.type, b.items[word_at % b.count]));
        text = text ? test_format("select(i == %d, %s, %s)", word_at, value, text) : value;
    }
    return text;
}

typedef struct draft {
    tn_text parameters, definitions, steps, outputs;
} draft;

static void add_output(draft *d, row r, int length, const char *value, bool is_vector) {
    tn_context *c = test_context();
    const char *name = test_format("Y%d", d->parameters.count);
    tn_append(c, &d->parameters, "%s: %s[%d], ", name, r.type, length);
    tn_append(c, &d->definitions, "  %s[i] = %s\n", name, value);
    tn_append(c, &d->outputs, "%s = %s; ", name, r.results);
    if (is_vector)
        tn_append(c, &d->steps, "o%s, v%s = %s.split(i, 16); %s.vectorize(v%s)\n", name, name, name,
                  name, name);
    else
        tn_append(c, &d->steps, "%s.compute_root()\n", name);
}

static trial trial_of(table t, const draft *d) {
    return (trial){.kernel =
                       test_format("kernel f(A: %s[%d], B: %s[%d]) -> (%s) {\n%s}", t.type, LENGTH,
                                   t.type, LENGTH, d->parameters.items, d->definitions.items),
                   .schedule = d->steps.items,
                   .inputs = test_format("A = %s; B = %s", t.a, t.b ? t.b : "0"),
                   .outputs = d->outputs.items,
                   .ulps = t.ulps};
}

#define expect_table(...) expect_table_at(TEST_PLACE, (table){.type = __VA_ARGS__})

static void expect_table_at(tn_place where, table t) {
    draft computed = {0}, constant = {0};
    for (int i = 0; i < t.count; i++) {
        row r = t.rows[i];
        const char *value = substitute(r.expression, "A[i]", "B[i]");
        add_output(&computed, r, LENGTH, value, false);
        add_output(&computed, r, LENGTH, value, true);
        if (folded(t, r))
            add_output(&constant, r, words_of(t.a).count, folded(t, r), false);
    }
    expect_everywhere_at(where, trial_of(t, &computed));
    if (constant.parameters.count)
        expect_trial_at(where, trial_of(t, &constant));
}

TEST(integers_wrap) {
    expect_table(
        "i8", "127 -128 100 -128 16", "1 1 -100 -1 16",
        ROWS({"i8", "a + b", "-128 -127 0 127 32"}, {"i8", "a - b", "126 127 -56 -127 0"},
             {"i8", "a * b", "127 -128 -16 -128 0"}, {"i8", "-a", "-127 -128 -100 -128 -16"},
             {"i8", "abs(a)", "127 -128 100 -128 16"}, {"i32", "i32(a + b < a)", "1 0 1 0 0"}));
    expect_table("i64", "9223372036854775807 -9223372036854775808 4294967296", "1 -1 4294967297",
                 ROWS({"i64", "a + b", "-9223372036854775808 9223372036854775807 8589934593"},
                      {"i64", "a * b", "9223372036854775807 -9223372036854775808 4294967296"},
                      {"i64", "a / b", "9223372036854775807 -9223372036854775808 0"},
                      {"i64", "a % b", "0 0 4294967296"}, {"u8", "u8(a + b > a)", "0 1 1"}));
}

TEST(division_floors_and_a_zero_divisor_gives_zero) {
    expect_table(
        "i32", "7 -7 7 -7 5 -2147483648 -8", "2 2 -2 -2 0 -1 4",
        ROWS({"i32", "a / b", "3 -4 -4 3 0 -2147483648 -2"}, {"i32", "a % b", "1 1 -1 -1 0 0 0"},
             {"i32", "a / 4", "1 -2 1 -2 1 -536870912 -2"}, {"i32", "a % 3", "1 2 1 2 2 1 1"},
             {"i32", "a / -3", "-3 2 -3 2 -2 715827882 2"},
             {"i64", "i64(a) % -4", "-1 -3 -1 -3 -3 0 0"}));
    expect_table("u64", "18446744073709551615 7 9223372036854775808", "2 0 18446744073709551615",
                 ROWS({"u64", "a / b", "9223372036854775807 0 0"},
                      {"u64", "a % b", "1 0 9223372036854775808"},
                      {"u64", "min(a, b)", "2 0 9223372036854775808"},
                      {"u8", "u8(a > b)", "1 1 0"}));
}

TEST(a_shift_out_of_range_gives_zero_or_the_sign) {
    expect_table("i16", "1 -1 -32768 5 -5 3 -3", "15 16 15 -1 -1 64 1",
                 ROWS({"i16", "a << b", "-32768 0 0 0 0 0 -6"},
                      {"i16", "a >> b", "0 -1 -1 0 -1 0 -2"},
                      {"u16", "u16(a) >> u16(b)", "0 0 1 0 0 0 32766"},
                      {"i64", "i64(a) << i64(b)", "32768 -65536 -1073741824 0 0 0 -6"},
                      {"i16", "a & b | a ^ 6", "7 -7 -32762 7 -1 5 -5"}));
}

TEST(narrowing_wraps_or_saturates) {
    expect_table(
        "i32", "300 -1 -129 127 65536", NULL,
        ROWS({"u8", "u8(a)", "44 255 127 127 0"}, {"i8", "i8(a)", "44 -1 127 127 0"},
             {"u8", "sat_u8(a)", "255 0 0 127 255"}, {"i8", "sat_i8(a)", "127 -1 -128 127 127"},
             {"u64", "sat_u64(a)", "300 0 0 127 65536"},
             {"i32", "sat_i32(u32(a))", "300 2147483647 2147483647 127 65536"},
             {"u64", "u64(a)", "300 18446744073709551615 18446744073709551487 127 65536"}));
}

TEST(float_to_integer_truncates_and_saturates) {
    expect_table(
        "f32", "2.9 -2.9 nan inf -inf 2147483648 -0.5 255.5", NULL,
        ROWS({"i32", "i32(a)", "2 -2 0 2147483647 -2147483648 2147483647 0 255"},
             {"u8", "u8(a)", "2 0 0 255 0 255 0 255"},
             {"i8", "sat_i8(a)", "2 -2 0 127 -128 127 0 127"},
             {"u32", "u32(a)", "2 0 0 4294967295 0 2147483648 0 255"},
             {"i64", "i64(a)", "2 -2 0 9223372036854775807 -9223372036854775808 2147483648 0 255"},
             {"u64", "u64(f64(a) * 4294967296)",
              "12455405568 0 0 18446744073709551615 0 9223372036854775808 0 1097364144128"}));
}

TEST(nan_wins_min_and_max_from_either_side) {
    for (int wide = 0; wide < 2; wide++) {
        const char *type = wide ? "f64" : "f32";
        expect_table(type, "nan 1 nan 2 -inf", "1 nan nan 3 inf",
                     ROWS({type, "min(a, b)", "nan nan nan 2 -inf"},
                          {type, "max(a, b)", "nan nan nan 3 inf"},
                          {type, "max(a, 0)", "nan 1 nan 2 0"},
                          {type, "clamp(b, 0, 2)", "1 nan nan 2 2"},
                          {"u8", "u8(a != b) + 2 * u8(a <= b) + 4 * u8(not a > b)", "5 5 5 7 7"},
                          {type, "a * 0 + (b - b)", "nan nan nan 0 nan"}));
    }
}

TEST(rounding_functions_and_float_remainders) {
    expect_table("f32", "0.5 1.5 2.5 -2.5 -0.25 8388609 -inf 7", "2 -2 1 2 1 4 1 0",
                 ROWS({"f32", "round(a)", "0 2 2 -2 0 8388609 -inf 7"},
                      {"f32", "floor(a)", "0 1 2 -3 -1 8388609 -inf 7"},
                      {"f32", "ceil(a)", "1 2 3 -2 0 8388609 -inf 7"},
                      {"f64", "round(f64(a))", "0 2 2 -2 0 8388609 -inf 7"},
                      {"f32", "a % b", "0.5 -0.5 0.5 1.5 0.75 1 nan nan"},
                      {"f32", "1 / ceil(a * 0.125)", "1 1 1 -inf -inf #357ffff0 0 1"}));
}

TEST(casts_to_floats_round_once) {
    /* Each of the first four lies just past a tie, by less than an f32 can hold. */
    expect_table(
        "f64",
        "1.000488281250001 1.003906250000001 2.9802322387695320e-8 65519.999999 0.4999 65520 nan",
        NULL,
        ROWS({"f16", "f16(a)", "#3c01 #3c04 #0001 #7bff 0.5 inf nan"},
             {"bf16", "bf16(a)", "#3f80 #3f81 #3300 #4780 0.5 #4780 nan"}));
    /* 2^62 + 2^38 + 1 and 2^62 + 2^54 + 1 do likewise for an f64, and 2^30 + 2^22 + 1 for
     * an f32. */
    expect_table("i64", "4611686293305294849 4629700416936869889 -1077936129 2049 2051", NULL,
                 ROWS({"f32", "f32(a)", "#5e800001 #5e808000 #ce808000 2049 2051"},
                      {"bf16", "bf16(a)", "#5e80 #5e81 #ce81 2048 2048"},
                      {"bf16", "bf16(i32(a))", "1 1 #ce81 2048 2048"},
                      {"f16", "f16(a)", "inf inf -inf 2048 2052"},
                      {"f32", "f32(u64(a))", "#5e800001 #5e808000 #5f800000 2049 2051"}));
}

TEST(halves_convert_on_cpus_without_the_instructions) {
    expect_table("f32", "0.4999 65504 65520 #33000000 #33000001 #7f7fffff #7f800001 #00400000",
                 NULL,
                 ROWS({"f16", "f16(a)", "0.5 #7bff inf 0 #0001 inf nan 0"},
                      {"bf16", "bf16(a)", "0.5 #4780 #4780 #3300 #3300 inf nan #0040"}));
    expect_table("f16", "#0001 #03ff #7bff #fc00 #7c01 #3555", NULL,
                 ROWS({"f32", "f32(a)", "0x1p-24 0x3ffp-24 65504 -inf nan 0.333251953125"},
                      {"bf16", "bf16(a)", "#3380 #3880 #4780 -inf nan #3eab"},
                      {"i16", "i16(a)", "0 0 32767 -32768 0 0"}));
}

TEST(math_functions_are_within_four_places) {
    expect_table("f32", "0 1 -2 inf -inf nan 100", "0 3 3 -1 2 0 0.5",
                 ROWS({"f32", "exp(a)", "1 2.718281828 0.1353352832 inf 0 nan inf"},
                      {"f32", "log(a)", "-inf 0 nan inf nan nan 4.605170186"},
                      {"f32", "tanh(a)", "0 0.761594156 -0.9640275801 1 -1 nan 1"},
                      {"f32", "erf(a)", "0 0.8427007929 -0.995322265 1 -1 nan 1"},
                      {"f32", "sin(a)", "0 0.8414709848 -0.9092974268 nan nan nan -0.5063656411"},
                      {"f32", "cos(a)", "1 0.5403023059 -0.4161468365 nan nan nan 0.8623188723"},
                      {"f32", "sqrt(a)", "0 1 nan inf nan nan 10"},
                      {"f32", "rsqrt(a)", "inf 1 nan 0 nan nan 0.1"},
                      {"f32", "pow(a, b)", "1 1 -8 0 inf 1 10"}),
                 .ulps = 4);
}

TEST(copies_keep_every_bit) {
    static const char *const types[] = {"f16", "bf16", "f32", "f64"};
    static const char *const oddities[] = {"#7c01 #fe55 #8000 #0001", "#7f81 #ffd5 #8000 #0001",
                                           "#7f800001 #ffc12345 #80000000 #1",
                                           "#7ff0000000000001 #8000000000000000 #1"};
    for (int i = 0; i < TN_COUNT(types); i++)
        expect_everywhere(.kernel = test_format(
                              "kernel f(A: %s[5, 19], m: i8[19]) -> (B: %s[19, 5]) {"
                              "  B[j, i] = select(m[j] > 0, A[i, j], pad(A[i - 1, j], -0.0)) }",
                              types[i], types[i]),
                          .inputs = test_format("A = %s", oddities[i]), .only_copies = true);
}

static const char REDUCTIONS[] =
    "kernel f(A: f32[N], I: i8[N]) -> (s: f32[], p: f32[], hi: f32[], lo: f32[], at_hi: i64[],"
    "                                  at_lo: i64[], most: i8[], least: u8[], first: i64[]) {"
    "  s[] = sum(A[r] for r in N)        p[] = prod(A[r] for r in N)"
    "  hi[] = max(A[r] for r in N)       lo[] = min(A[r] for r in N)"
    "  at_hi[] = argmax(A[r] for r in N) at_lo[] = argmin(A[r] for r in N)"
    "  most[] = max(I[r] for r in N)     least[] = min(u8(I[r]) for r in N)"
    "  first[] = argmax(I[r] for r in N) }";

static void expect_reductions(const char *sizes, const char *inputs, const char *outputs) {
    static const char *const stages[] = {"s",     "p",    "hi",    "lo",   "at_hi",
                                         "at_lo", "most", "least", "first"};
    tn_text vectors = {0}, scalars = {0};
    for (int i = 0; i < TN_COUNT(stages); i++) {
        tn_append(test_context(), &vectors, "o%d, v%d = %s.split(r, 4); %s.vectorize(v%d)\n", i, i,
                  stages[i], stages[i], i);
        tn_append(test_context(), &scalars, "%s.compute_root()\n", stages[i]);
    }
    const char *schedules[] = {scalars.items, vectors.items, NULL};
    for (int i = 0; i < TN_COUNT(schedules); i++)
        expect_both_ways(.kernel = REDUCTIONS, .schedule = schedules[i], .sizes = sizes,
                         .inputs = inputs, .outputs = outputs);
}

TEST(an_empty_reduction_gives_its_identity) {
    expect_reductions("N=0", NULL,
                      "s=0 p=1 hi=-inf lo=inf at_hi=0 at_lo=0 most=-128 least=255 first=0");
}

TEST(shuffled_bytes_can_be_doubled) {
    static const char *const values[] = {"T[i] + T[i]", "2 * T[i]", "T[i] << 1", "X[i / 4] << 1",
                                         "T[i] - (0 - T[i])"};
    for (int i = 0; i < TN_COUNT(values); i++) {
        const char *kernel = test_format("kernel f(X: i8[256]) -> (Y: i8[256]) { T[i in 256] = X[i "
                                         "/ 4] + X[i / 4 + 2]  Y[i] = %s }",
                                         values[i]);
        const char *steps = "T.inline(); o, n = Y.split(i, 64); Y.vectorize(n)";
        expect_contains(
            expect_shown(TN_SHOW_ASM, .kernel = kernel, .schedule = steps, .target = "x86-64-v4"),
            "vpaddb");
        expect_trial(.kernel = kernel, .schedule = steps);
    }
}

/* The last tile's pixels take one shuffle, which is then the only use of what it spreads. */
TEST(computed_bytes_can_be_stored_in_one_channel) {
    static const char *const values[] = {"X[i] + 7", "max(X[i], 1)", "select(X[i] < 9, X[i], 9)",
                                         "u8(i32(X[i]) * 3)"};
    static const char *const targets[] = {"x86-64-v4", "x86-64-v4+avx512vbmi"};
    const char *steps = "o, n = Y.split(i, 64); Y.vectorize(n)";
    for (int channels = 3; channels <= 9; channels += 3)
        for (int i = 0; i < TN_COUNT(values); i++) {
            int pixels = 64 + 64 / channels;
            const char *kernel =
                test_format("kernel f(X: u8[%d]) -> (Y: u8[%d, %d]) { Y[i, 0] = %s }", pixels,
                            pixels, channels, values[i]);
            for (int t = 0; t < TN_COUNT(targets); t++)
                expect_contains(expect_shown(TN_SHOW_ASM, .kernel = kernel, .schedule = steps,
                                             .target = targets[t]),
                                "zmm");
            expect_trial(.kernel = kernel, .schedule = steps);
        }
}

TEST(argmax_gives_the_first_of_equals) {
    expect_reductions("N=7", "A = 1 -2 3 3 -2 3 1; I = -128",
                      "s=7 p=108 hi=3 lo=-2 at_hi=2 at_lo=1 most=-128 least=128 first=0");
    expect_reductions("N=6", "A = -inf; I = -5 -4 -9 -3 -3 -3",
                      "s=-inf p=inf hi=-inf lo=-inf at_hi=0 at_lo=0 most=-3 least=247 first=3");
}

TEST(the_first_nan_is_the_extreme) {
    expect_reductions("N=7", "A = 1 inf -inf nan nan 9 nan",
                      "s=nan p=nan hi=nan lo=nan at_hi=3 at_lo=3");
}

TEST(long_chains_that_run_in_step_keep_their_values) {
    static const struct {
        const char *statements, *steps;
    } cases[] = {
        {"Y[i] = log(9 + X[i]) * rsqrt(9 - X[i])", "o, n = Y.split(i, 64); Y.vectorize(n)"},
        {"Y[i] = sum(tanh(X[i] + X[k]) for k in 3)",
         "o, n = Y.split(i, 64); Y.reorder(o, k, n); Y.vectorize(n)"},
        {"Y[i] = pow(1 + X[i] / 8, f32(i / 16 % 4) + 0.5)",
         "o, n = Y.split(i, 16); p, u = Y.split(o, 4); Y.unroll(u); Y.vectorize(n)"},
    };
    for (int i = 0; i < TN_COUNT(cases); i++)
        expect_everywhere(.kernel = test_format("kernel f(X: f32[150]) -> (Y: f32[150]) { %s }",
                                                cases[i].statements),
                          .schedule = cases[i].steps, .ulps = 16, .tolerance = 1e-6);
}

TEST(a_chain_waits_for_the_store_that_it_reads) {
    expect_trial(.kernel = "kernel f(X: f32[9, 16]) -> (Y: f32[9, 16]) {\n"
                           "  Y[t, i] = X[t, i]\n"
                           "  for s in 1..9 { Y[s, j in 16] = tanh(Y[s - 1, j] + X[s, j]) }\n}\n",
                 .schedule = "Y.update.unroll(s); Y.update.vectorize(j)", .tolerance = 1e-5);
}

TEST(a_vector_can_be_spread_out_and_half_used) {
    const char *kernel = "kernel f(X: f32[13, 7]) -> (C: f32[13, 7] layout(AB -> BA8a)) {\n"
                         "  C[i, j] = X[i, j] + X[1, j]\n}\n";
    expect_contains(expect_shown(TN_SHOW_ASM, .kernel = kernel, .target = "x86-64:znver4"), "zmm");
    expect_trial(.kernel = kernel);
}

TEST(half_a_vector_can_be_widened) {
    const char *kernel = "kernel f(C: u32[2, 4], D: i64[2]) -> (A: u32[4]) {\n"
                         "  A[k] = u32(sum(D[r] * i64(C[r, k % 3]) for r in 2))\n}\n";
    expect_contains(expect_shown(TN_SHOW_ASM, .kernel = kernel, .target = "x86-64:znver4"),
                    "vpmov");
    expect_trial(.kernel = kernel);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(half_a_vector_can_be_widened),
        cmocka_unit_test(a_vector_can_be_spread_out_and_half_used),
        cmocka_unit_test(long_chains_that_run_in_step_keep_their_values),
        cmocka_unit_test(a_chain_waits_for_the_store_that_it_reads),
        cmocka_unit_test(integers_wrap),
        cmocka_unit_test(division_floors_and_a_zero_divisor_gives_zero),
        cmocka_unit_test(a_shift_out_of_range_gives_zero_or_the_sign),
        cmocka_unit_test(narrowing_wraps_or_saturates),
        cmocka_unit_test(float_to_integer_truncates_and_saturates),
        cmocka_unit_test(nan_wins_min_and_max_from_either_side),
        cmocka_unit_test(rounding_functions_and_float_remainders),
        cmocka_unit_test(casts_to_floats_round_once),
        cmocka_unit_test(halves_convert_on_cpus_without_the_instructions),
        cmocka_unit_test(math_functions_are_within_four_places),
        cmocka_unit_test(copies_keep_every_bit),
        cmocka_unit_test(an_empty_reduction_gives_its_identity),
        cmocka_unit_test(argmax_gives_the_first_of_equals),
        cmocka_unit_test(shuffled_bytes_can_be_doubled),
        cmocka_unit_test(computed_bytes_can_be_stored_in_one_channel),
        cmocka_unit_test(the_first_nan_is_the_extreme),
        cmocka_unit_test(test_under_emulation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
