/* Ranges, statements, loops and tables in the text form: what they build, and what is refused. */
#include "tests/fuzz/round_trip.h"
#include "tests/support/parsing.h"

#define SIGNATURE "kernel f(X: f32[N], P: i64[N], n: i64) -> (Y: f32[N]) {"

static tn_kernel *parse_body(const char *body) {
    return tn_kernel_parse(test_format(SIGNATURE "%s}", body));
}

static void expect_body(const char *body, const char *printed) {
    expect_printed(parse_body(body), test_format(SIGNATURE "\n%s}\n", printed));
}

/* Each stage's name, with a * if it stores only a part. */
static void expect_stages(const char *body, const char *names) {
    tn_kernel *kernel = parse_body(body);
    assert_true(survives_round_trip(kernel));
    const char *found = "";
    TN_EACH (stage, kernel->definitions)
        found = test_format("%s%s%s%s", found, stage_at ? " " : "",
                            stage->name ? stage->name : stage->array->name,
                            stage->indices.count ? "*" : "");
    tn_kernel_free(kernel);
    assert_string_equal(found, names);
}

TEST(a_range_binds_loosely_and_ends_a_number) {
    expect_body("Y[i] = sum(X[k] for j in 1..3, k in j + 1..i | 2) Y[i] = sum(1 for k in n)",
                "  Y[i] = sum(X[k] for j in 1..3, k in j + 1..i | 2)\n"
                "  Y[i] = sum(f32(1.0) for k in 0..n)\n");
}

TEST(stages_are_named_after_their_tensor) {
    expect_stages("Y[i] = 0 Y[0] = 1 Y[i] = -sum(X[k] for k in i)",
                  "Y Y.update* Y.update2.sum Y.update2");
    expect_stages("Y.update[] = 1 Y[i] = 0 Y[i] += 1", "Y.update Y Y.update2");
    expect_stages("Y[i] = 0 Y[i] += 1 Y.update[] = 1.0 Y[0] = Y.update[]",
                  "Y Y.update Y.update2 Y.update3*");
    expect_stages("for t in n { T[] = 1 } for t in n { T[] = 1.5 Y[i] = T[] }", "T T2 Y");
}

TEST(a_statement_is_whole_if_its_axes_cover_the_tensor) {
    expect_stages("Y[i in 0..N] = 0 Y[i in 1..N] = 0 Y[i in 0..n] = 0 Y[i in N + 1 - 1] = 0",
                  "Y Y.update* Y.update2* Y.update3");
    expect_stages("T[i in N, j in i..N] = 0 T[a, b] += 1 T[0, b] = 2 T[a, b in a + 1..N] = 3 "
                  "Y[i] = 0",
                  "T T.update T.update2* T.update3* Y");
}

TEST(a_lone_axis_takes_the_range_at_the_earlier_indices) {
    expect_body("T[i in N, j in i..N] = X[j] for k in N - 1 { T[k + 1, j] = 2 } Y[i] = T[i, i]",
                "  T[i in N, j in i..N] = X[j]\n"
                "  for k in N - 1 {\n"
                "    T[k + 1, j in k + 1..N] = f32(2.0)\n"
                "  }\n"
                "  Y[i] = T[i, i]\n");
}

TEST(a_reduction_stays_in_its_for_and_keeps_the_ranges_that_it_needs) {
    expect_body("for t in n { T[i in t..N, j in i, c in 2] = -sum(X[k] for k in j) } Y[i] = 0",
                "  for t in 0..n {\n"
                "    T.sum[i in t..N, j in 0..i] = sum(X[k] for k in 0..j)\n"
                "    T[i in t..N, j in 0..i, c in 2] = -T.sum[i, j]\n"
                "  }\n"
                "  Y[i] = f32(0.0)\n");
}

TEST(a_guard_covers_the_bounds_of_a_reduction) {
    expect_values("kernel f(P: u8[3]) -> (Y: i64[3]) {"
                  "  Y[i] = select(i < 2, sum(k for k in i64(P[i + 1])), -1) }",
                  "P = 9 3 5", "Y = 3 10 -1");
}

TEST(neighbouring_fors_stay_apart) {
    expect_body("for t in 2 { Y[0] = 1 } for t in 2, u in t { Y[u] += X[t] }",
                "  for t in 2 {\n    Y[0] = f32(1.0)\n  }\n"
                "  for t in 2 {\n    for u in 0..t {\n      Y[u] = Y[u] + X[t]\n    }\n  }\n");
}

TEST(reflect_folds_any_integer) {
    expect_values("kernel f(I: i8[9]) -> (Y: i64[9], Z: i64[9]) {"
                  "  Y[i] = reflect(I[i], 4)  Z[i] = reflect(I[i], 1) }",
                  "I = -128 -4 -1 0 3 4 6 7 127", "Y = 2 2 1 0 3 2 0 1 1; Z = 0");
}

TEST(a_table_is_computed_in_its_type) {
    expect_body("G: f32[2, 2] = [[1 / 4, -inf], [sqrt(9), select(1 < 2, 5, 6)],]"
                "B: u8[2] = [7 / 2, 255 + 2]  S: f16[] = 0.1  Y[i] = G[0, 0]",
                "  G: f32[2, 2] = [[0.25, -inf], [3.0, 5.0]]\n"
                "  B: u8[2] = [3, 1]\n"
                "  S: f16[] = 0.1\n"
                "  Y[i] = G[0, 0]\n");
}

TEST(no_new_word_is_reserved) {
    expect_values("kernel reflect(function: f32[2], while: f32) -> (if: f32[2]) {"
                  "  return[reflect in 2] = function[reflect] * while  if[step] = return[step] }",
                  "function = 1 2; while = 3", "if = 3 6");
}

#define SCATTER                                                                                    \
    "an index on the left is a new axis alone, or an expression with none, but this uses "
#define WHOLE "axis 'i' must have the extent that 'Y' declares for dimension 1"
#define FIRST "the first statement of 'T' must define all of it, with new axes only"
#define ENDED "'T' was defined in a 'for', on line 1, and lives for one iteration"

TEST(broken_rules_are_refused) {
    static const text_refusal cases[] = {
        {"Y[i + 1] = 1", SCATTER "'i'"},
        {"Y[P[i]] += 1", SCATTER "'i'"},
        {"T[i in N, j in N] = 0 T[i, i] = 1", SCATTER "'i'"},
        {"Y[X[0]] = 1", "index 1 of 'Y' must be an integer, not f32"},
        {"Y[i in n] = 1", WHOLE},
        {"Y[i in N - 1] = 1", WHOLE},
        {"Y[i in 0..1.5] = 1", "a bound must be an i64, not a float literal"},
        {"T[0] = 1", FIRST},
        {"for k in N { T[k] = 1 }", FIRST},
        {"T[i in N] = 1 T[0] = 0.5", "'T' holds i64, but is given a float literal"},
        {"for k in N { T[] = 1.0 } Y[i] = T[]", ENDED},
        {"for k in N { T[] = 1.0 } T[] += 1", ENDED},
        {"for k in N { } Y[i] = X[k]", "unknown name 'k'"},
        {"for k in N { Y[k in N] = 1 }", "'k' is already in use here; names cannot be shadowed"},
        {"T[i] = 1 T[0] = 2", "'T' has no extents, so it cannot be stored to again"},
        {"T[i] = 1.0 Y[i] = pad(T[i], 0)", "'T' has no extents, so it cannot be padded"},
        {"Q[] = n T[i in 0..min(Q[], 3)] = 1 T[i] = 2",
         "the range of 'T' reads a tensor that may have changed since"},
        {"Y[i] = -sum(1 for k in 2) Y.sum[] = 1",
         "'Y.sum' is the stage of a reduction, and cannot be written"},
        {"Y[i] = X[reflect(X[i], N)]", "'reflect' takes integers, not f32"},
        {"G: u8[1] = [1] G[0] = 2", "'G' is a table, and cannot be written"},
        {"X: u8[1] = [1]", "'X' already names a tensor"},
        {"G: u8[N] = [1]", "each extent of table 'G' must be a positive integer literal"},
        {"G: u8[2] = [1]", "dimension 1 of table 'G' has extent 2, but 1 item"},
        {"G: u8[1] = [1, 2]", "dimension 1 of table 'G' has extent 1, but more items"},
        {"G: u8[1, 2] = [1, 2]", "table 'G' has rank 2, so its brackets nest 2 deep"},
        {"G: u8[1] = [256]", "256 is out of range for u8"},
        {"G: u8[1] = [0.5]", "the table holds u8, but is given a float literal"},
        {"G: i64[1] = [N]", "a table's value is computed from literals alone"},
    };
    expect_causes(SIGNATURE, cases, TN_COUNT(cases), "}");
}

TEST(what_the_language_lacks_comes_with_the_way_to_say_it) {
    static const struct {
        const char *body, *hint;
    } cases[] = {
        {"while n > 0 { }", "run a 'for' up to a bound"},
        {"for k in N { break }", "run a 'for' up to a bound"},
        {"if (n > 0) { }", "choose a value with select"},
        {"Y[i] = 1 if n > 0 else 2", "choose a value with select"},
        {"Y[i] = (1 if n > 0 else 2)", "use select(test, a, b)"},
        {"return Y", "store to the outputs"},
        {"Y[1:3] = 0", "there are no slices"},
        {"Y[i] = X[:]", "there are no slices"},
        {"Y[1..3] = 0", "there are no slices"},
        {"s = 0", "store elements, as in s[] = ..."},
        {"s += 1", "store elements, as in s[] = ..."},
        {"s: f32 = 0", "store elements, as in s[] = ..."},
        {"Y = X + X", "store elements, as in Y[] = ... or Y[i in N] = ..."},
        {"let s = 0", "a tensor of rank 0"},
        {"Y[P[i]] += 1", "to scatter, put the statement in 'for i in n { ... }'"},
        {"for k in 0..N step 2 { }", "a range counts up by 1"},
        {"for k in range(N) { }", "write 'i in n' or 'i in lo..hi'"},
        {"for k in N: Y[k] = 0", "the body of a 'for' goes in braces"},
        {"Y[i] *= 2", "write it out"},
    };
    for (int i = 0; i < TN_COUNT(cases); i++)
        expect_contains(outcome_of(parse_body(cases[i].body)),
                        test_format("\n  hint: %s", cases[i].hint));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_range_binds_loosely_and_ends_a_number),
        cmocka_unit_test(stages_are_named_after_their_tensor),
        cmocka_unit_test(a_statement_is_whole_if_its_axes_cover_the_tensor),
        cmocka_unit_test(a_lone_axis_takes_the_range_at_the_earlier_indices),
        cmocka_unit_test(a_reduction_stays_in_its_for_and_keeps_the_ranges_that_it_needs),
        cmocka_unit_test(a_guard_covers_the_bounds_of_a_reduction),
        cmocka_unit_test(neighbouring_fors_stay_apart),
        cmocka_unit_test(reflect_folds_any_integer),
        cmocka_unit_test(a_table_is_computed_in_its_type),
        cmocka_unit_test(no_new_word_is_reserved),
        cmocka_unit_test(broken_rules_are_refused),
        cmocka_unit_test(what_the_language_lacks_comes_with_the_way_to_say_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
