/* Large texts within the limits parse, and those past them are refused in little memory. */
#include "tests/fuzz/round_trip.h"
#include "tests/support/parsing.h"

#define START "kernel f(X: f32[N]) -> (Y: f32[N]) {"

enum { MOST_BYTES = 200 << 20 };

static size_t bytes_asked;

void *__real_malloc(size_t bytes);
void *__wrap_malloc(size_t bytes) {
    bytes_asked += bytes;
    return __real_malloc(bytes);
}

static void expect_limit(const char *cause, const char *before, const char *middle,
                         const char *after) {
    const char *text = test_format("%s%s%s", before, middle, after);
    bytes_asked = 0;
    expect_cause(text, cause);
    assert_in_range(bytes_asked, 0, MOST_BYTES);
}

/* Gives the length of the printed kernel. */
static size_t expect_accepted(const char *before, const char *middle, const char *after) {
    tn_kernel *kernel = tn_kernel_parse(test_format("%s%s%s", before, middle, after));
    assert_true(survives_round_trip(kernel));
    return strlen(outcome_of(kernel));
}

TEST(real_sizes_are_accepted) {
    expect_accepted(START "Y[i] = X[i]", repeat(" + X[i] * @", 1000), "}");
    expect_accepted(START "Y[i] = ", repeat("abs(", 250),
                    test_format("X[i]%s }", repeat(")", 250)));
    expect_accepted(test_format("kernel f(%s T0: f32[N]) -> (Y: f32[N]) {",
                                repeat("W@: const f32[N, N@],", 400)),
                    repeat("T@[i in N] = max(sum(T~[k] * W1[k, i] for k in N), 0)", 1000),
                    "Y[i] = T1000[i] }");
}

TEST(shared_and_deep_terms_print_in_linear_space) {
    assert_in_range(
        expect_accepted(START "Y[i] = ($0 = X[i],", repeat("$@ = $~ * $~,", 2000), "$2000) }"), 0,
        50000);
    assert_in_range(
        expect_accepted(START "Y[i] = ($0 = X[i],", repeat("$@ = 1 - $~,", 2000), "$2000) }"), 0,
        50000);
    expect_accepted("kernel f() -> (Y: f32[($0 = N,", repeat("$@ = max($~, $~),", 500),
                    "$500)]) { Y[i] = 1 }");
}

TEST(guards_are_found_without_walking_each_path) {
    expect_accepted(START "Y[i] = ($0 = sum(X[i + k] for k in 2),",
                    repeat("$@ = select(i < @, $~, $~ + 1),", 1000), "$1000) }");
}

TEST(too_much_nesting_is_refused) {
    expect_limit("brackets are nested too deeply; the limit is 256",
                 START "Y[i] = ", repeat("(", 1000000), "");
    expect_limit("prefix operators are nested too deeply; the limit is 256",
                 START "Y[i] = ", repeat("-", 10000), "1 }");
    expect_limit("the expression is nested too deeply; the limit is 2048 operations",
                 START "Y[i] = 1", repeat("+1", 10000), "}");
}

TEST(too_many_parts_are_refused) {
    expect_limit("'X' has rank 13; the limit is 12", "kernel f(X: f32[", repeat("1,", 13), "])");
    expect_limit("too many axes; the limit is 12", START "Y[i] = sum(1 for ",
                 repeat("k@ in 2,", 13), ") }");
    expect_limit("too many parameters; the limit is 4096", "kernel f(", repeat("x@: f32,", 4097),
                 ")");
    expect_limit("too many stages; the limit is 4096", START, repeat("T@[] = 1;", 4097), "}");
    expect_limit("too many kernels; the limit is 1024", "",
                 repeat("kernel f@() -> (Y: u8[]) { Y[] = 1 }", 1025), "");
    expect_limit("too many steps; the limit is 100000", START "Y[i] = 1 } schedule f {",
                 repeat("Y.stream()", 100001), "}");
    expect_limit("the name of a tensor is longer than 128 characters", "kernel f(",
                 repeat("x", 129), ": u8[])");
}

TEST(loops_and_tables_have_limits) {
    expect_accepted(START, repeat("for k@ in 2 {", 12),
                    test_format("Y[i] = 1 %s", repeat("}", 13)));
    expect_limit("'for's are nested too deeply; the limit is 12 variables", START "for ",
                 repeat("k@ in 2,", 13), "{} }");
    expect_accepted(START "G: f32[65536] = [", repeat("@,", 65536), "] Y[i] = G[0] }");
    expect_limit("table 'G' has too many values; the limit is 65536", "G: u8[",
                 repeat("4294967296,", 4), "] = []");
    expect_limit("too many functions and tables; the limit is 1024", "",
                 repeat("function f@() = 1 ", 1025), "");
}

TEST(expansions_count_towards_the_limits) {
    expect_limit("functions expand to too many tokens; the limit is 1000000", "function f0(x) = x ",
                 repeat("function f@(x) = f~(f~(x)) ", 60), START "Y[i] = f60(X[i]) }");
    expect_limit("functions of terms are nested too deeply; the limit is 64", "function f0(x) = x ",
                 repeat("function f@(x) = f~(x) ", 64), START "Y[i] = f64(X[i]) }");
#define COPY "function f0(X: f32[N]) -> (Y: f32[N]) { Y[i] = X[i] }"
    expect_limit("too many stages; the limit is 4096", COPY,
                 repeat("function f@(X: f32[N]) -> (Y: f32[N]) { T = f~(X) Y = f~(T) }", 60),
                 START "Y = f60(X) }");
    expect_accepted(COPY, repeat("function f@(X: f32[N]) -> (Y: f32[N]) { Y = f~(X) }", 500),
                    START "Y = f500(X) }");
    expect_accepted(COPY START "T0 = f0(X)", repeat("T@ = f0(T~) ", 2000), "Y = f0(T2000) }");
}

TEST(too_much_text_is_refused) {
    expect_limit("the text is too long; the limit is 4194304 bytes", "",
                 test_format("%*s", TN_MAX_SOURCE_BYTES, ""), " ");
    expect_limit("too many tokens; the limit is 1000000", "", repeat(";", 1000001), "");
    const char *pattern = test_format("kernel f@() -> (Y: u8[]) { Y[] = 1%s }", repeat("+1", 1000));
    expect_limit("too many terms; the limit is about 200000", "", repeat(pattern, 400), "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(real_sizes_are_accepted),
        cmocka_unit_test(shared_and_deep_terms_print_in_linear_space),
        cmocka_unit_test(guards_are_found_without_walking_each_path),
        cmocka_unit_test(too_much_nesting_is_refused),
        cmocka_unit_test(too_many_parts_are_refused),
        cmocka_unit_test(loops_and_tables_have_limits),
        cmocka_unit_test(expansions_count_towards_the_limits),
        cmocka_unit_test(too_much_text_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
