/* tensorize with no loop: the scheduler fits any product to any tile, or says why it cannot.
 * TENON_FITTINGS=N draws that many pairs, in place of 16. */
#include "tests/support/dice.h"
#include "tests/support/expect.h"
#include "tests/support/externs.h"
#include "tests/support/kernels.h"

#include <string.h>

#define TILE                                                                                       \
    "intrinsic tile(a: f32[4, K] strides(lda, 1), b: f32[K, 8] strides(ldb, 1))\n"                 \
    "    -> (c: f32[4, 8] strides(ldc, 1)) extern(my_tile) {\n"                                    \
    "  c[m, n] += sum(a[m, k] * b[k, n] for k in K)\n}\n"

/* An operand over two axes, in either order, dense or with a free stride. */
static const char *declare(dice *d, const char *name, const char *const axes[2],
                           const char *const extents[2], const char **element) {
    int first = dice_chance(d, 50);
    *element = test_format("%s[%s, %s]", name, axes[first], axes[!first]);
    return test_format("%s: f32[%s, %s]%s", name, extents[first], extents[!first],
                       dice_chance(d, 50) ? test_format(" strides(ld%s, 1)", name) : "");
}

static const char *random_tile(dice *d) {
    const char *m = DICE_WORD(d, "1", "2", "3", "4", "R"), *n = DICE_WORD(d, "4", "8", "6", "W");
    const char *k = DICE_WORD(d, "D", "D", "D", "4"), *a, *b, *c, *order[] = {"m", "n", "k"};
    const char *first = declare(d, "a", (const char *[]){"m", "k"}, (const char *[]){m, k}, &a);
    const char *second = declare(d, "b", (const char *[]){"k", "n"}, (const char *[]){k, n}, &b);
    const char *output = declare(d, "c", (const char *[]){"m", "n"}, (const char *[]){m, n}, &c);
    dice_shuffle(d, order, 3);
    return test_format("intrinsic tile(%s, %s)\n -> (%s) order(%s, %s, %s) %s {\n"
                       "  %s += sum(%s * %s for k in %s)\n}\n",
                       first, second, output, order[0], order[1], order[2],
                       dice_chance(d, 80) ? "extern(my_tile)" : "", c, a, b, k);
}

static const char *const PRODUCTS[] = {
    "kernel f(A: f32[M, K], B: %s f32[K, N]) -> (C: f32[M, N]) {\n"
    "  C[i, j] = sum(A[i, k] * B[k, j] for k in K) }",
    "kernel f(A: f32[K, M], B: %s f32[N, K]) -> (C: f32[N, M]) {\n"
    "  C[j, i] += sum(B[j, k] * A[k, i] for k in K) }",
    "kernel f(A: f32[2, M, K], B: %s f32[2, N, K], b: f32[N]) -> (Y: f16[2, M, N]) {\n"
    "  C[h in 2, i in M, j in N] = sum(A[h, i, k] * B[h, j, k] for k in K)\n"
    "  Y[h, i, j] = f16(clamp(C[h, i, j] + b[j], 0, 100)) }",
    "kernel f(A: f32[M, K], B: %s f32[K, N]) -> (C: f32[M, N]) {\n"
    "  T[i in M, k in K] = A[i, k] + 1\n"
    "  C[i, j] = sum(T[i, k] * B[k, j] for k in K) }",
    "kernel f(X: f32[3, M, K], W: %s f32[3, 3, K, N]) -> (C: f32[3, M, N]) {\n"
    "  C[y, x, o] = sum(pad(X[y + r - 1, x + s - 1, c], 0) * W[r, s, c, o]\n"
    "                   for r in 3, s in 3, c in K) }",
    "kernel f(X: f32[K, 4, 2 * M + 1], W: %s f32[N, K, 2, 3]) -> (C: f32[N, 3, M]) {\n"
    "  C[o, y, x] = sum(X[c, y + r, 2 * x + s] * W[o, c, r, s] for c in K, r in 2, s in 3) }",
    "kernel f(A: f32[M, K], B: %s f32[K, N]) -> (C: f32[M, N]) {\n"
    "  C[i, j] = sum(A[i, k] * B[k, j] for k in min(i + 1, K)) }",
};

static trial random_pair(dice *d) {
    const char *product = PRODUCTS[dice_between(d, 0, TN_COUNT(PRODUCTS) - 1)];
    const char *hole = strstr(product, "%s"), *tile = random_tile(d), *sizes = "";
    const char *kernel = test_format("%s%.*s%s%s", tile, (int)(hole - product), product,
                                     dice_chance(d, 30) ? "const" : "", hole + 2);
    bool is_deep = dice_chance(d, 10);
    for (const char *name = "MNK"; *name; name++) {
        int most = !is_deep ? 40 : *name == 'K' ? 2500 : 9;
        const char *mark = dice_chance(d, 30) ? "?" : "";
        sizes = test_format("%s %s%c=%d", sizes, mark, *name,
                            dice_chance(d, 8) ? 1 : dice_between(d, 2, most));
    }
    return (trial){.kernel = kernel, .schedule = "C.tensorize(tile)", .sizes = sizes};
}

TEST(random_products_fit_random_tiles) {
    for (int i = 0; i < number_from_environment("TENON_FITTINGS", 16); i++)
        expect_trial_at(TEST_PLACE, random_pair(&(dice){(uint64_t)i, 0}));
}

TEST(every_whole_tile_goes_to_the_function) {
    for (int at_run_time = 0; at_run_time < 2; at_run_time++) {
        expect_trial(.kernel = TILE MATMUL, .schedule = "C.tensorize(tile)",
                     .sizes = "M=13 N=27 K=5", .at_run_time = at_run_time);
        assert_int_equal(externs_call_count(), 3 * 3 * PLACEMENT_COUNT);
        assert_int_equal(externs_last_size(0), 5);
    }
}

TEST(a_single_row_column_or_term_fits) {
    static const char *const sizes[] = {"M=1 N=19 K=5", "M=9 N=1 K=5", "M=9 N=19 K=1"};
    for (int i = 0; i < TN_COUNT(sizes); i++)
        expect_matches_interpreter(TILE MATMUL, "C.tensorize(tile)", sizes[i]);
}

TEST(the_printed_schedule_gives_the_same_loops) {
    trial t = {.kernel = TILE LINEAR, .schedule = "C.tensorize(tile)", .sizes = "M=90 N=70 ?K=3"};
    const char *loops = expect_shown_at(TEST_PLACE, TN_SHOW_LOOPS, t);
    const char *schedule = expect_shown_at(TEST_PLACE, TN_SHOW_SCHEDULE, t);
    expect_contains(schedule, "C.epilogue(Y)");
    t.kernel = test_format("%s\n%s", t.kernel, schedule);
    t.schedule = NULL;
    assert_string_equal(expect_shown_at(TEST_PLACE, TN_SHOW_LOOPS, t), loops);
}

static void in_a_row(const float *a, const float *b, float *c, int64_t depth, int64_t lda,
                     int64_t ldb, int64_t ldc) {
    for (int64_t k = 0; k < depth; k++)
        for (int at = 0; at < 4 * 8; at++)
            c[at / 8 * ldc + at % 8] += a[at / 8 * lda + k] * b[k * ldb + at % 8];
}

/* Taken in a row, these sums would be over 1,500 last places off. */
TEST(a_long_sum_reaches_the_function_in_blocks) {
    expect_both_ways(.kernel = TILE MATMUL, .schedule = "C.tensorize(tile)",
                     .sizes = "M=4 N=8 K=100000", .inputs = "A = 0.1; B = 1", .ulps = 200,
                     .links = &(tn_link){"my_tile", (tn_function_pointer)in_a_row},
                     .link_count = 1);
}

TEST(a_function_that_overwrites_gets_the_whole_sum) {
    expect_both_ways(.kernel = "intrinsic tile(a: f32[4, K] strides(lda, 1), b: f32[K, 8])"
                               "    -> (c: f32[4, 8]) extern(my_tile) {"
                               "  c[m, n] = sum(a[m, k] * b[k, n] for k in K) }\n" MATMUL,
                     .schedule = "C.tensorize(tile)", .sizes = "M=5 N=9 K=1500");
    assert_int_equal(externs_last_size(0), 1500);
}

#define BYTES(a, b)                                                                                \
    "kernel f(A: " #a "[M, K], B: " #b "[K, N]) -> (C: i32[M, N]) {"                               \
    "  C[i, j] = sum(i32(B[k, j]) * i32(A[i, k]) for k in K) }"

TEST(an_instruction_is_repeated_over_a_register_tile) {
    static const char *const cases[][3] = {
        {BYTES(i16, i16), "pmaddwd_128", "x86-64"},
        {BYTES(i8, i8), "smmla", "aarch64:neoverse-v2"},
        {"intrinsic dot(a: i8[4], b: i8[4, 4]) -> (c: i32[4])"
         "    llvm(\"llvm.aarch64.neon.sdot.v4i32.v16i8\", c, a, b) requires(\"dotprod\") {"
         "  c[n] += sum(i32(a[k]) * i32(b[n, k]) for k in 4) }\n" BYTES(i8, i8),
         "dot", "aarch64:neoverse-n1"}};
    for (int i = 0; i < TN_COUNT(cases); i++) {
        trial t = {.kernel = cases[i][0],
                   .schedule = test_format("C.tensorize(%s)", cases[i][1]),
                   .sizes = "M=21 N=37 K=27",
                   .target = cases[i][2]};
        expect_trial_at(TEST_PLACE, t);
        const char *schedule = expect_shown_at(TEST_PLACE, TN_SHOW_SCHEDULE, t);
        expect_contains(schedule, "C.unroll(");
        expect_contains(schedule, "C.pack(B");
    }
}

TEST(a_refusal_says_what_stands_in_the_way) {
    static const char *const cases[][3] = {
        {MATMUL, "C.tensorize(tile); C.parallel(i)", "the step parallel takes 'C' out of"},
        {MATMUL, "C.tensorize(tile); C.tensorize(tile)", "already tensorized onto 'tile'"},
        {MATMUL, "C.tensorize(multiply_tile)", "so it needs a loop"},
        {MATMUL, "C.tensorize(k)", "unknown intrinsic 'k'"},
        {BYTES(i8, i8), "C.tensorize(tile)", "the same expression, in the same types"},
        {TOTAL, "S.tensorize(tile)", "a term of two tensors"},
        {"kernel f(A: f32[M, K], x: f32[K]) -> (y: f32[M]) {"
         "  y[i] = sum(A[i, k] * x[k] for k in K) }",
         "y.tensorize(tile)", "each of its axes needs an axis there"},
        {"kernel f(A: f32[M, K], B: f32[K, N]) -> (C: f32[M, N]) {"
         "  C[i, j] = max(sum(A[i, k] * B[k, j] for k in K), 0) }",
         "C.tensorize(tile)", "its sum is the stage 'C.sum'"}};
    for (int i = 0; i < TN_COUNT(cases); i++)
        expect_refusal(test_format(TILE "%s", cases[i][0]), cases[i][1], cases[i][2]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_products_fit_random_tiles),
        cmocka_unit_test(every_whole_tile_goes_to_the_function),
        cmocka_unit_test(a_single_row_column_or_term_fits),
        cmocka_unit_test(the_printed_schedule_gives_the_same_loops),
        cmocka_unit_test(a_long_sum_reaches_the_function_in_blocks),
        cmocka_unit_test(a_function_that_overwrites_gets_the_whole_sum),
        cmocka_unit_test(an_instruction_is_repeated_over_a_register_tile),
        cmocka_unit_test(a_refusal_says_what_stands_in_the_way),
        cmocka_unit_test(test_under_emulation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
