/* Input past a limit is refused within a second and 200 MB, and what is below it scales. */
#include "tests/support/expect.h"
#include "tests/support/kernels.h"

#include <string.h>
#include <sys/resource.h>
#include <time.h>

#ifdef __SANITIZE_ADDRESS__
enum { SECONDS = 5, MEGABYTES = 600 };
#else
enum { SECONDS = 1, MEGABYTES = 200 };
#endif

static double cpu_seconds(void) {
    return (double)clock() / CLOCKS_PER_SEC;
}

static long peak_megabytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss >> 10;
}

#define expect_quick_refusal(part, ...) quick_refusal_at(TEST_PLACE, part, (trial){__VA_ARGS__})

static void quick_refusal_at(tn_place where, const char *part, trial t) {
    double start = cpu_seconds();
    long peak = peak_megabytes();
    expect_refusal_at(where, part, t);
    if (cpu_seconds() - start > SECONDS || peak_megabytes() - peak > MEGABYTES)
        fail_msg("line %d took %.1f s and %ld MB", where.line, cpu_seconds() - start,
                 peak_megabytes() - peak);
}

TEST(a_million_nested_brackets) {
    enum { DEPTH = 1000000 };
    char *open = memset(tn_allocate(test_context(), DEPTH + 1), '(', DEPTH);
    char *close = memset(tn_allocate(test_context(), DEPTH + 1), ')', DEPTH);
    expect_quick_refusal(
        "256", .kernel = test_format("kernel f() -> (B: f32[]) { B[] = %s1%s }", open, close));
}

TEST(unrolling_everything) {
    static const char SIZES[] = "M=4096 N=4096 K=4096";
    expect_quick_refusal("limit", .kernel = MATMUL, .sizes = SIZES,
                         .schedule = "C.unroll(i); C.unroll(j); C.unroll(k)");
    expect_quick_refusal("limit", .kernel = MATMUL, .sizes = SIZES,
                         .schedule = "C.reorder(k, i, j); C.vectorize(i); C.vectorize(j)");
    expect_quick_refusal("limit", .kernel = MATMUL, .sizes = "M=1 N=1099511627776 K=1",
                         .schedule = "o, n = C.split(j, 1099511627776); C.vectorize(n)");
    expect_quick_refusal("bytes of totals", .kernel = MATMUL, .sizes = "M=1 N=16384 K=4",
                         .schedule = "C.vectorize(j)");
}

/* Each stage is unrolled a little, inside the next. */
TEST(unrolling_that_multiplies_across_stages) {
    enum { STAGES = 24 };
    tn_text stages = {0}, steps = {0};
    for (int n = 1; n <= STAGES; n++) {
        tn_append(test_context(), &stages, "T%d[i in 4] = T%d[i] + T%d[3 - i]\n", n, n - 1, n - 1);
        tn_append(test_context(), &steps, "T%d.unroll(i)\n", n);
        if (n > 1)
            tn_append(test_context(), &steps, "T%d.compute_at(T%d, i)\n", n - 1, n);
    }
    expect_quick_refusal(
        "limit", .schedule = steps.items,
        .kernel = test_format("kernel f(T0: f32[4]) -> (B: f32[4]) {\n%s B[i] = T%d[i] }",
                              stages.items, STAGES));
}

TEST(inlining_that_doubles_at_each_stage) {
    enum { STAGES = 40 };
    tn_text stages = {0}, steps = {0};
    for (int n = 1; n <= STAGES; n++) {
        tn_append(test_context(), &stages,
                  "T%d[i in N] = T%d[(2 * i) %% N] + T%d[(2 * i + 1) %% N]\n", n, n - 1, n - 1);
        tn_append(test_context(), &steps, "T%d.inline()\n", n);
    }
    expect_quick_refusal(
        "inline: ", .schedule = steps.items,
        .kernel = test_format("kernel f(T0: f32[N]) -> (B: f32[N]) {\n%s B[i] = T%d[i] }",
                              stages.items, STAGES));
}

TEST(splitting_without_end) {
    tn_text steps = {0};
    tn_append(test_context(), &steps, "a0, b0 = C.split(i, 2)\n");
    for (int n = 1; n < 5000; n++)
        tn_append(test_context(), &steps, "a%d, b%d = C.split(a%d, 2)\n", n, n, n - 1);
    expect_quick_refusal("loops, the limit", .kernel = MATMUL, .schedule = steps.items);
}

TEST(a_tensor_of_two_to_the_eighty_elements) {
    static const char SIZES[] = "M=1099511627776 N=1099511627776 K=1";
    expect_quick_refusal("'C'", .kernel = MATMUL, .sizes = SIZES);
    expect_quick_refusal("'T'", .sizes = SIZES,
                         .kernel = "kernel f(A: f32[M], B: f32[N]) -> (S: f32[]) {"
                                   "  T[i in M, j in N] = A[i] * B[j]"
                                   "  S[] = sum(T[i, j] for i in M, j in N) }",
                         .schedule = "T.compute_root()");
}

static double seconds_to_lower(int count) {
    tn_text stages = {0};
    for (int n = 1; n <= count; n++)
        tn_append(test_context(), &stages, "T%d[i in N] = sum(T%d[(i + r) %% N] for r in 3)\n", n,
                  n - 1);
    double start = cpu_seconds();
    expect_shown(TN_SHOW_LOOPS, .sizes = "N=100",
                 .kernel = test_format("kernel f(T0: f32[N]) -> (B: f32[N]) {\n%s B[i] = T%d[i] }",
                                       stages.items, count));
    return cpu_seconds() - start;
}

/* Quadratic growth would give 100. */
TEST(ten_times_the_stages_take_about_ten_times_as_long) {
    double few = seconds_to_lower(100), many = seconds_to_lower(1000);
    if (many > 35 * few)
        fail_msg("100 stages took %.3f s, and 1000 took %.3f s", few, many);
}

TEST(unrolling_that_adds_up_in_a_for) {
    expect_quick_refusal(
        "all the statements in the 'for' of 'Y'",
        .kernel = "kernel f() -> (Y: f32[60000]) { for t in 9 { Y[i] += 1  Y[i] += 2 } }",
        .schedule = "Y.unroll(i); Y.update.unroll(i)");
}

/* A check of each pair of statements would take gigabytes. */
TEST(a_parallel_for_of_many_statements_takes_little_memory) {
    tn_text body = {0};
    for (int n = 0; n < 400; n++)
        tn_append(test_context(), &body, "Y[t, j] = Y[t, j] * X[t, j] + %d\n", n);
    long peak = peak_megabytes();
    expect_shown(
        TN_SHOW_LOOPS, .sizes = "M=9 N=8", .schedule = "Y.parallel(t)",
        .kernel = test_format("kernel f(X: f32[M, N]) -> (Y: f32[M, N]) { for t in 1..M { %s } }",
                              body.items));
    assert_in_range(peak_megabytes() - peak, 0, MEGABYTES);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_million_nested_brackets),
        cmocka_unit_test(unrolling_everything),
        cmocka_unit_test(unrolling_that_multiplies_across_stages),
        cmocka_unit_test(inlining_that_doubles_at_each_stage),
        cmocka_unit_test(splitting_without_end),
        cmocka_unit_test(a_tensor_of_two_to_the_eighty_elements),
        cmocka_unit_test(ten_times_the_stages_take_about_ten_times_as_long),
        cmocka_unit_test(unrolling_that_adds_up_in_a_for),
        cmocka_unit_test(a_parallel_for_of_many_statements_takes_little_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
