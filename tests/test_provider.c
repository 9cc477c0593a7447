/* Providers: one of this test's own, and CBLAS. */
#include "driver/links.h"
#include "tests/support/dice.h"
#include "tests/support/modules.h"

#include <string.h>
#include <sys/mman.h>
#include <tenon/dsl.h>
#include <tenon/provider.h>

static int products;

static void multiply(const float *a, const float *b, float *c, int64_t m, int64_t k, int64_t n) {
    products++;
    for (int64_t i = 0; i < m * n; i++) {
        c[i] = 0;
        for (int64_t r = 0; r < k; r++)
            c[i] += a[i / n * k + r] * b[r * n + i % n];
    }
}

static const char *dense_intrinsics(void) {
    return "intrinsic dense(a: f32[M, K], b: f32[K, N]) -> (c: f32[M, N]) extern(dense_multiply) {"
           "  c[m, n] = sum(a[m, k] * b[k, n] for k in K) }";
}

static tn_function_pointer dense_symbol(const char *symbol) {
    return strcmp(symbol, "dense_multiply") ? NULL : (tn_function_pointer)multiply;
}

static const char *broken_intrinsics(void) {
    return "intrinsic oops(";
}

static const tn_provider dense = {"dense", dense_intrinsics, dense_symbol};

static int register_providers(void **state) {
    (void)state;
    static const tn_provider broken = {"broken", broken_intrinsics, dense_symbol};
    return tn_provider_register(&dense) || tn_provider_register(&broken);
}

TEST(refuses_bad_providers) {
    static const tn_provider twin = {"dense", dense_intrinsics, dense_symbol};
    assert_null(tn_provider_register(&dense));
    assert_string_equal(tn_provider_register(&twin), "another provider has that name");
    expect_contains(tn_provider_register(&(tn_provider){.name = "bare"}), "both of its functions");
    expect_jit_refusal(INCREMENT "schedule increment { partition(dence) }", NULL,
                       "unknown provider 'dence'; did you mean 'dense'?");
    expect_jit_refusal(INCREMENT "schedule increment { partition(broken) }", NULL,
                       "cannot read the intrinsics of 'broken': broken:1:15:");
}

/* A graph on which MXNet's partitioning swapped the inputs k and h. */
#define GRAPH                                                                                      \
    "kernel graph(c: f32[M, 3], e: f32[3, 4], f: f32[4, 5], spare: u8[7], k: f32[5], "             \
    "             h: f32[M, 3]) -> (a: f32[M, 5]) {"                                               \
    "  d[x in 3, y in 5] = sum(e[x, r] * f[r, y] for r in 4)"                                      \
    "  b[x in M, y in 5] = sum(c[x, r] * d[r, y] for r in 3)"                                      \
    "  g[x in M, y in 5] = sum(h[x, r] * d[r, y] for r in 3)"                                      \
    "  j[x in M, y in 5] = k[y] + g[x, y]"                                                         \
    "  a[x, y] = b[x, y] + j[x, y] }"

static const tn_link link = {"dense_multiply", (tn_function_pointer)multiply};

static const char *arguments_of(const char *text) {
    tn_module *module = compile_text(text, &(tn_options){.links = &link, .link_count = 1});
    tn_text list = {0};
    for (int i = 0; i < tn_module_argument_count(module); i++)
        tn_append(test_context(), &list, "%s%s: %s", i ? ", " : "",
                  tn_module_argument(module, i)->name, tn_module_argument(module, i)->description);
    tn_module_free(module);
    return list.items;
}

TEST(partitioning_leaves_the_arguments_alone) {
    assert_string_equal(arguments_of(GRAPH "schedule graph { partition(dense) }"),
                        "c: f32[M, 3], e: f32[3, 4], f: f32[4, 5], spare: u8[7], k: f32[5], "
                        "h: f32[M, 3], a: f32[M, 5], M: i64");
    products = 0;
    expect_matches_interpreter(GRAPH, "partition(dense)", "?M=2");
    assert_int_equal(products, 3 * PLACEMENT_COUNT);

    /* A stage that asks for an intrinsic keeps it. */
    products = 0;
    expect_matches_interpreter("intrinsic tile(a: f32[2, K], b: f32[K, 4]) -> (c: f32[2, 4]) {"
                               "  c[m, n] += sum(a[m, k] * b[k, n] for k in K) }\n" GRAPH,
                               "g.tensorize(tile); partition(dense)", "?M=2");
    assert_int_equal(products, 2 * PLACEMENT_COUNT);
}

TEST(takes_a_product_in_a_loop_but_no_triangle) {
    const char *head = "kernel f(A: f32[N, N], B: f32[N, N]) -> (Y: f32[N, N])";
    products = 0;
    expect_matches_interpreter(test_format("%s { for t in 2 { P[i in N, j in N] = sum(A[i, k] * "
                                           "Y[k, j] for k in N)  Y[i, j] = P[i, j] - B[i, j] } }",
                                           head),
                               "partition(dense)", "?N=3");
    assert_int_equal(products, 2 * PLACEMENT_COUNT);
    products = 0;
    expect_matches_interpreter(
        test_format("%s { Y[i, j] = sum(A[i, k] * B[k, j] for k in i + 1) }", head),
        "partition(dense)", "?N=3");
    assert_int_equal(products, 0);
    /* The routine would overwrite what it has still to read. */
    expect_matches_interpreter(
        test_format("%s { Y[i, j] = sum(Y[i, k] * B[k, j] for k in N) }", head), "partition(dense)",
        "?N=3");
    expect_matches_interpreter(
        test_format("%s { Y[i in 1..N, j] = sum(A[i, k] * B[k, j] for k in N) }", head),
        "partition(dense)", "N=3");
}

/* A chain of products and sums over inputs that are declared in a random order, some unused. The
 * trial passes them as declared, and their unequal shapes lie against guard pages. */
TEST(arguments_survive_any_partition_inlining_or_tensorize) {
    enum { CASES = 12, LINKS = 3 };
    tn_context *c = test_context();
    for (dice d = {0}; d.seed < CASES; d.seed++) {
        int width = dice_between(&d, 2, 6);
        const char *inputs[2 * LINKS + 2] = {test_format("S0: f32[4, %d]", width), "idle: i16[9]"};
        tn_text body = {0}, steps = {0};
        tn_append(c, &steps, "%s", dice_chance(&d, 70) ? "partition(dense)\n" : "");
        for (int n = 1; n <= LINKS; n++) {
            int depth = width;
            width = dice_between(&d, 2, 6);
            inputs[2 * (size_t)n] = test_format("W%d: f32[%d, %d]", n, depth, width);
            inputs[2 * n + 1] = test_format("b%d: f32[%d]", n, width);
            tn_append(c, &body, "P%d[x in 4, y in %d] = sum(S%d[x, r] * W%d[r, y] for r in %d)\n",
                      n, width, n - 1, n, depth);
            tn_append(c, &body, "S%d[x in 4, y in %d] = P%d[x, y] + %s\n", n, width, n,
                      dice_chance(&d, 70) ? test_format("b%d[y]", n) : "1");
            if (dice_chance(&d, 40))
                tn_append(c, &steps, "S%d.inline()\n", n);
            else if (n == 1 && dice_chance(&d, 60))
                tn_append(c, &steps, "P1.tensorize(x, dense)\n");
        }
        dice_shuffle(&d, inputs, TN_COUNT(inputs));
        tn_text declared = {0};
        for (int i = 0; i < TN_COUNT(inputs); i++)
            tn_append(c, &declared, "%s%s", i ? ", " : "", inputs[i]);
        const char *text =
            test_format("%s kernel chain(%s) -> (Y: f32[4, %d]) { %s Y[x, y] = S%d[x, y] }",
                        dense_intrinsics(), declared.items, width, body.items, LINKS);
        expect_trial(.kernel = text, .schedule = steps.items, .links = &link, .link_count = 1);
        assert_string_equal(
            arguments_of(test_format("%s schedule chain { %s }", text, steps.items)),
            test_format("%s, Y: f32[4, %d]", declared.items, width));
    }
}

#ifdef TENON_CBLAS

static tn_function_pointer cblas_symbol(const char *symbol) {
    return tn_library_find(test_context(), TENON_CBLAS, symbol);
}

static void expect_cblas(const char *kernel, const char *sizes, const char *symbol) {
    assert_null(
        tn_provider_register(((const tn_provider *(*)(void))cblas_symbol("tn_cblas_provider"))()));
    trial t = {kernel, "partition(cblas)", .sizes = sizes};
    expect_contains(expect_shown_at(TEST_PLACE, TN_SHOW_LLVM, t),
                    test_format("@tn_cblas_%s", symbol));
    expect_trial_at(TEST_PLACE, t);
}

TEST(cblas_takes_each_transposition) {
    for (int form = 0; form < 16; form++) {
        const char *type = form & 8 ? "f64" : "f32";
        expect_cblas(test_format("kernel f(A: %s[%s], B: %s[%s]) -> (C: %s[%s]) {"
                                 "  C[%s] %s sum(A[%s] * B[%s] for k in K) }",
                                 type, form & 1 ? "K, M" : "M, K", type, form & 2 ? "N, K" : "K, N",
                                 type, form & 4 ? "N, M" : "M, N", form & 4 ? "j, i" : "i, j",
                                 form % 3 ? "=" : "+=", form & 1 ? "k, i" : "i, k",
                                 form & 2 ? "j, k" : "k, j"),
                     "M=5 N=7 ?K=3", form & 8 ? "dgemm" : "sgemm");
    }
}

TEST(cblas_is_right_for_any_strides) {
    const char *gemm =
        "kernel f(A: f32[M, K] strides(p, 1), B: f32[K, N] strides(1, q)) -> "
        "(C: f32[M, N] strides(r, 1)) { C[i, j] = sum(A[i, k] * B[k, j] for k in K) }";
    const char *const sizes[] = {
        "?M=4 ?N=5 ?K=3 ?p=9 ?q=4 ?r=6", "?M=4 ?N=5 ?K=3 ?p=-3 ?q=3 ?r=-5",
        "?M=4 ?N=5 ?K=3 ?p=0 ?q=1 ?r=5", "?M=1 ?N=1 ?K=3 ?p=0 ?q=-7 ?r=1",
        "?M=4 ?N=5 ?K=0 ?p=0 ?q=0 ?r=5", "?M=0 ?N=5 ?K=1 ?p=1 ?q=1 ?r=5",
        "?M=4 ?N=5 ?K=1 ?p=1 ?q=2 ?r=5", "?M=1 ?N=5 ?K=3 ?p=5000000000 ?q=3 ?r=5000000000"};
    for (int i = 0; i < TN_COUNT(sizes); i++)
        expect_cblas(gemm, sizes[i], "sgemm");
    const char *const steps[] = {"?s=1 ?t=1", "?s=-2 ?t=-3", "?s=0 ?t=2"};
    for (int i = 0; i < 2 * TN_COUNT(steps); i++)
        expect_cblas(test_format("kernel f(A: f64[%s], X: f64[3] strides(s)) -> (Y: f64[4] "
                                 "strides(t)) { Y[i] %s sum(A[%s] * X[k] for k in 3) }",
                                 i % 2 ? "3, 4" : "4, 3",
                                 i < 3 ? "=" : "+=", i % 2 ? "k, i" : "i, k"),
                     steps[i / 2], "dgemv");
}

TEST(cblas_is_right_past_an_int) {
    const int64_t far = (int64_t)3 << 30;
    size_t bytes = (size_t)(far + 2) * sizeof(float);
    float *a = reserve_memory(bytes);
    a[0] = 1, a[1] = 2, a[far] = 3, a[far + 1] = 4;
    float c[4];
    typedef void gemm(const float *, const float *, float *, int64_t, int64_t, int64_t, int64_t,
                      int64_t, int64_t);
    ((gemm *)cblas_symbol("tn_cblas_sgemm_nn"))(a, a, c, 2, 2, far, 2, far, 2);
    assert_memory_equal(c, ((float[]){7, 10, 15, 22}), sizeof c);
    munmap(a, bytes);
}

#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refuses_bad_providers),
        cmocka_unit_test(partitioning_leaves_the_arguments_alone),
        cmocka_unit_test(takes_a_product_in_a_loop_but_no_triangle),
        cmocka_unit_test(arguments_survive_any_partition_inlining_or_tensorize),
#ifdef TENON_CBLAS
        cmocka_unit_test(cblas_takes_each_transposition),
        cmocka_unit_test(cblas_is_right_for_any_strides),
        cmocka_unit_test(cblas_is_right_past_an_int),
#endif
    };
    return cmocka_run_group_tests(tests, register_providers, NULL);
}
