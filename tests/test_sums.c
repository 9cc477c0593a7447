/* Float sums under the automatic schedule: accurate at any length, and the same on any threads. */
#include "tests/support/dice.h"
#include "tests/support/listing.h"
#include "tests/support/modules.h"

#include <math.h>
#include <sched.h>
#include <string.h>
#include <tenon/runtime.h>
#include <tenon/tenon.h>

enum { MOST_ARGUMENTS = 12, MOST_ELEMENTS = 1 << 23, DRAWS = 3 };

/* All inputs are one array of f32, and the only output is another. */
static float input[MOST_ELEMENTS + 16], output[MOST_ELEMENTS];

typedef struct setting {
    const char *kernel, *sizes;
    bool at_run_time;
    int threads, pool_threads, skew;
} setting;

/* Runs the kernel, and gives the number of elements in its output. */
static int64_t run(setting s, bool is_interpreted) {
    tn_context *c = test_context();
    tn_kernel *kernel = tn_kernel_parse(s.kernel);
    listing sizes = listing_parse(c, s.sizes);
    tn_define defines[MOST_ARGUMENTS];
    void *arguments[MOST_ARGUMENTS];
    int64_t *values = TN_NEW(c, int64_t, kernel->symbols.count), count = 1;
    TN_EACH (parameter, kernel->parameters)
        arguments[parameter_at] = parameter.array->role == TN_ROLE_INPUT ? input + s.skew : output;
    TN_EACH (size, kernel->sizes) {
        listed_store(c, listing_find(sizes, size->name), 0, TN_I64, &values[size->id]);
        defines[size_at] = (tn_define){size->name, values[size->id]};
        arguments[kernel->parameters.count + size_at] = &values[size->id];
    }
    TN_EACH (extent, kernel->parameters.items[kernel->parameters.count - 1].array->extents)
        count *= values[extent->symbol->id];
    memset(output, 0, (size_t)count * sizeof *output);

    if (is_interpreted) {
        assert_int_equal(tn_interpret(c, kernel, arguments), TN_OK);
    } else {
        tn_module *module = compile_text(
            s.kernel, &(tn_options){.threads = s.threads,
                                    .defines = defines,
                                    .define_count = s.at_run_time ? 0 : kernel->sizes.count});
        tn_set_thread_count(s.pool_threads);
        assert_int_equal(tn_module_call(module, arguments), TN_OK);
        tn_set_thread_count(0);
        tn_module_free(module);
    }
    tn_kernel_free(kernel);
    return count;
}

#define TOTAL "kernel f(X: f32[N]) -> (Y: f32[]) { Y[] = sum(X[i] for i in N) }"
#define ROWS "kernel f(X: f32[M, N]) -> (Y: f32[M]) { Y[i] = sum(X[i, j] for j in N) }"
#define COLUMNS "kernel f(X: f32[M, N]) -> (Y: f32[N]) { Y[j] = sum(X[i, j] for i in M) }"
#define CHANNELS                                                                                   \
    "kernel f(X: f32[B, C, N]) -> (Y: f32[C]) { Y[c] = sum(X[b, c, n] for b in B, n in N) }"
#define PRODUCT                                                                                    \
    "kernel f(A: f32[M, K], B: f32[K, N]) -> (C: f32[M, N]) {"                                     \
    "  C[i, j] = sum(A[i, k] * B[k, j] for k in K) }"
#define DOTS                                                                                       \
    "kernel f(A: f32[M, K], B: f32[N, K]) -> (C: f32[M, N]) {"                                     \
    "  C[i, j] += sum(A[i, k] * B[j, k] for k in K) }"

/* Equal terms are the worst, as their rounding errors all have one sign. Taken in a row, 100,000
 * tenths are 1.4e-4 off, and a million 1e-2. */
TEST(long_sums_do_not_drift) {
    static const struct {
        const char *kernel, *sizes;
        double value;
    } sums[] = {
        {TOTAL, "N=8000001", 800000.1},
        {ROWS, "M=2 N=4000000", 400000},
        {COLUMNS, "M=2500000 N=3", 250000},
        {COLUMNS, "M=40000 N=200", 4000},
        {CHANNELS, "B=400000 C=2 N=9", 360000},
        {CHANNELS, "B=3 C=2 N=1300000", 390000},
        {"kernel f(X: f32[H, 2, W, 2, C]) -> (Y: f32[C]) {"
         "  Y[c] = max(sum(X[h, 0, w, 1, c] for h in H, w in W), 0) }",
         "H=700 W=600 C=4", 42000},
        {PRODUCT, "M=5 K=400000 N=20", 4000},
        {PRODUCT, "M=1 K=40000 N=200", 400},
        {DOTS, "M=3 K=2000000 N=2", 20000},
        /* Over a million blocks, whose totals must not be taken in a row either. */
        {"kernel f(X: f32[N], W: f32[M]) -> (Y: f32[]) { Y[] = sum(X[i] + W[j] for j in M, i in N) "
         "}",
         "N=30000 M=30000", 1.8e8},
    };
    for (int i = 0; i < MOST_ELEMENTS; i++)
        input[i] = 0.1F;
    for (int i = 0; i < 2 * TN_COUNT(sums); i++) {
        setting s = {sums[i / 2].kernel, sums[i / 2].sizes, .at_run_time = i % 2};
        for (int64_t at = run(s, false) - 1; at >= 0; at--)
            if (!(fabs(output[at] / sums[i / 2].value - 1) < 4e-5))
                fail_msg("%s with %s%s gives %.9g", s.kernel, s.sizes,
                         s.at_run_time ? " at run time" : "", (double)output[at]);
    }
    run((setting){TOTAL, "N=1000000", .threads = 0}, true);
    assert_true(fabs(output[0] / 1e5 - 1) < 1e-6);
}

static void expect_same_bits(const char *kernel, const char *sizes, bool at_run_time) {
    static int skew;
    setting s = {kernel, sizes, at_run_time, .threads = 1, .skew = skew};
    size_t bytes = (size_t)run(s, false) * sizeof *output;
    const float *first = tn_duplicate(test_context(), output, bytes);
    assert_true(isfinite(first[0]) && first[0] != 0);
    static const int threads[] = {2, 0, 32};
    for (int t = 0; t < TN_COUNT(threads); t++) {
        s.threads = threads[t];
        s.pool_threads = 2 + t;
        memmove(input + t, input + s.skew, MOST_ELEMENTS * sizeof *input);
        skew = s.skew = t;
        run(s, false);
        if (memcmp(first, output, bytes) != 0)
            fail_msg("%s with %s differs on %d threads", kernel, sizes, s.threads);
    }
}

/* Short and long extents, with no more points in all than the arrays have elements. */
static const char *draw_sizes(dice *d, const char *names) {
    tn_text text = {0};
    int points = 1, count = (int)strlen(names), first = dice_between(d, 0, count - 1);
    for (int i = 0; i < count; i++) {
        int extent = dice_between(d, 1, DICE_INT(d, 8, 40, 300, 3000, 3000, 3000000));
        extent = (int)fmin(extent, floor((double)MOST_ELEMENTS / points));
        points *= extent;
        tn_append(test_context(), &text, "%c=%d ", names[(first + i) % count], extent);
    }
    return text.items;
}

/* The inputs are fractions, as whole numbers add up to the same in any order. */
TEST(the_bits_do_not_depend_on_threads_or_alignment) {
    static const struct {
        const char *text, *sizes, *names;
    } kernels[] = {
        {TOTAL, "N=3000001", "N"},
        {"kernel f(X: f32[N]) -> (Y: f32[]) { Y[] = prod(1 + X[i] / 4096 for i in N) }", "N=500000",
         "N"},
        {COLUMNS, "M=3000 N=700", "MN"},
        {CHANNELS, "B=40 C=6 N=3000", "BCN"},
        {PRODUCT, "M=150 K=2600 N=130", "MKN"},
        {DOTS, "M=30 K=3000 N=50", "MKN"},
        {"kernel f(Q: f32[L, D], K: f32[T, D], V: f32[T, D]) -> (Y: f32[L, D]) {"
         "  S[i in L, j in T] = sum(Q[i, d] * K[j, d] for d in D) / f32(D)"
         "  E[i in L, j in T] = exp(S[i, j])"
         "  Y[i, d] = sum(E[i, j] * V[j, d] for j in T) / sum(E[i, j] for j in T) }",
         "L=8 T=400 D=64", "LTD"},
    };
    dice d = {.seed = 1};
    for (int i = 0; i < TN_COUNT(input); i++)
        input[i] = (float)dice_between(&d, -99999, 99999) / 70001;
    for (int i = 0; i < TN_COUNT(kernels); i++) {
        expect_same_bits(kernels[i].text, kernels[i].sizes, false);
        expect_same_bits(kernels[i].text, kernels[i].sizes, true);
        for (int draw = 0; draw < DRAWS; draw++)
            expect_same_bits(kernels[i].text, draw_sizes(&d, kernels[i].names), false);
    }
}

/* Subtotals inside a pass would send the totals through memory every few instructions. */
TEST(an_instruction_takes_subtotals_only_between_passes) {
    tn_kernel *kernel =
        tn_kernel_parse("kernel f(A: bf16[96, K], B: bf16[K, 128]) -> (C: f32[96, 128]) relaxed {"
                        "  C[i, j] = sum(f32(A[i, k]) * f32(B[k, j]) for k in K) }");
    for (int64_t passes = 1; passes <= 4; passes *= 4) {
        tn_options options = {.target = "x86-64-v4+avx512bf16",
                              .threads = 1,
                              .defines = &(tn_define){"K", 2048 * passes},
                              .define_count = 1};
        const char *schedule = tn_show(kernel, TN_SHOW_SCHEDULE, &options);
        expect_contains(schedule, "vdpbf16ps");
        assert_int_equal(strstr(schedule, "subtotal") != NULL, passes > 1);
    }
    tn_kernel_free(kernel);
}

static void count_parts(void *data, void (*work)(void *job, int i), void *job, int count) {
    *(int *)data = count;
    for (int i = 0; i < count; i++)
        work(job, i);
}

/* Its tile rounds l up to 32, and so seems to take more terms than one block should. */
TEST(a_product_of_one_pass_needs_no_blocks) {
    trial t = {.kernel =
                   "kernel f(A: f32[16, 63, 17], B: f32[54, 17, 18, 63]) -> (Y: f32[16, 18, 54]) {"
                   "  Y[i, q, j] = sum(A[i, k, l] * B[j, l, q, k] for k in 63, l in 17) }"};
    expect_trial_at(TEST_PLACE, t);
    t.target = "x86-64-v3";
    expect_contains(expect_shown_at(TEST_PLACE, TN_SHOW_SCHEDULE, t),
                    "tensorize(k, multiply_tile)");
}

/* The second run has every core, and takes the first one's code from the disk cache. */
TEST(by_default_the_pool_decides_even_if_one_core_compiles) {
    cpu_set_t all, one;
    assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    const char *cache = temporary_folder();
    int parts[2] = {0};
    for (int is_cached = 0; is_cached <= 1; is_cached++) {
        assert_int_equal(sched_setaffinity(0, sizeof all, is_cached ? &all : &one), 0);
        tn_module *module = compile_text(PRODUCT, &(tn_options){.cache = cache});
        assert_int_equal(tn_module_is_cached(module), is_cached);
        int64_t size = 256;
        tn_thread_pool pool = {count_parts, &parts[is_cached], 4};
        tn_set_thread_pool(&pool);
        int result = tn_module_call(module, (void *[]){input, input, output, &size, &size, &size});
        tn_set_thread_pool(NULL);
        assert_int_equal(result, TN_OK);
        tn_module_free(module);
    }
    assert_int_equal(parts[1], 4);
    assert_int_equal(parts[0], 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(long_sums_do_not_drift),
        cmocka_unit_test(the_bits_do_not_depend_on_threads_or_alignment),
        cmocka_unit_test(an_instruction_takes_subtotals_only_between_passes),
        cmocka_unit_test(a_product_of_one_pass_needs_no_blocks),
        cmocka_unit_test(by_default_the_pool_decides_even_if_one_core_compiles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
