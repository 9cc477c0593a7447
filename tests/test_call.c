/* Calls with DLPack tensors. */
#include "tests/support/modules.h"

#include <tenon/call.h>

#define SHAPE(...)                                                                                 \
    .ndim = TN_COUNT(((int64_t[]){__VA_ARGS__})), .shape = (int64_t[]) {                           \
        __VA_ARGS__                                                                                \
    }
#define STRIDES(...)                                                                               \
    .strides = (int64_t[]) {                                                                       \
        __VA_ARGS__                                                                                \
    }
#define TENSOR(code, bits, ...)                                                                    \
    (&(DLTensor){.device = {kDLCPU, 0}, .dtype = {code, bits, 1}, .data = __VA_ARGS__})
#define F32(...) TENSOR(kDLFloat, 32, __VA_ARGS__)
#define SIZE(value) TENSOR(kDLInt, 64, &(int64_t){value})
#define LIST(...) (const DLTensor *[]){__VA_ARGS__}, TN_COUNT(((const DLTensor *[]){__VA_ARGS__}))
#define NAMED(...) (tn_named_tensor[]){__VA_ARGS__}, TN_COUNT(((tn_named_tensor[]){__VA_ARGS__}))
#define expect_floats(array, ...)                                                                  \
    assert_memory_equal(array, ((float[]){__VA_ARGS__}), sizeof((float[]){__VA_ARGS__}))

static _Alignas(64) float a[32], b[32], c[32];
static tn_call_error error;

static int reset(void **state) {
    (void)state;
    for (int i = 0; i < TN_COUNT(a); i++) {
        a[i] = (float)(i + 1);
        b[i] = (float)(10 * i);
        c[i] = -1;
    }
    return 0;
}

static void expect_call(const tn_module *module, const DLTensor *const *tensors, int count) {
    if (tn_call(module, tensors, count, &error))
        fail_msg("%s", error.text);
}

static void expect_refused(const tn_module *module, const DLTensor *const *tensors, int count,
                           int result, int argument, const char *text) {
    assert_int_equal(tn_call(module, tensors, count, NULL), result);
    assert_int_equal(tn_call(module, tensors, count, &error), result);
    assert_string_equal(error.text, text);
    assert_int_equal(error.argument, argument);
    assert_true(c[0] == -1);
}

#define PRODUCT                                                                                    \
    "kernel mv(s: f32, A: f32[M, K], B: f32[K]) -> (C: f32[M]) {"                                  \
    "  C[i] = s * sum(A[i, k] * B[k] for k in K) }"
#define TWO F32(&(float){2})

TEST(takes_sizes_from_the_tensors) {
    tn_module *m = compile_text(PRODUCT, NULL);
    expect_call(m, LIST(TWO, F32(a, SHAPE(2, 3)), F32(b, SHAPE(3)), F32(c, SHAPE(2))));
    expect_floats(c, 160, 340, -1);
    expect_call(m, LIST(TWO, F32(a, SHAPE(1, 2), STRIDES(77, 1)),
                        F32(b, SHAPE(2), .byte_offset = 4), F32(c, SHAPE(1), STRIDES(0))));
    expect_floats(c, 100, 340);
    expect_call(
        m, LIST(TWO, F32(NULL, SHAPE(2, 0), STRIDES(5, 5)), F32(NULL, SHAPE(0)), F32(c, SHAPE(2))));
    expect_floats(c, 0, 0, -1);
    tn_module_free(m);
}

TEST(appends_to_a_strided_cache) {
    tn_module *m =
        compile_text("kernel append(X: f32[T], at: i64) -> (C: f32[S] strides(step)) {"
                     "  G: f32[2] = [1, 10]  C[t in at..at + T] = X[t - at] * G[t % 2] }",
                     NULL);
    const DLTensor *X = F32(a, SHAPE(2)), *C = F32(c, SHAPE(4), STRIDES(2));
    assert_int_equal(tn_call(m, LIST(X, SIZE(3), C), NULL), TN_ERROR_BOUNDS);
    expect_call(m, LIST(X, SIZE(1), C));
    expect_floats(c, -1, -1, 10, -1, 2, -1, -1, -1);
    tn_module_free(m);
}

TEST(names_the_argument_at_fault) {
    tn_module *m = compile_text(PRODUCT, NULL);
    const DLTensor *A = F32(a, SHAPE(2, 3)), *B = F32(b, SHAPE(3)), *C = F32(c, SHAPE(2));
    DLTensor on_gpu = *B;
    on_gpu.device.device_type = kDLCUDA;
    const struct {
        const DLTensor *b;
        const char *text;
    } cases[] = {
        {TENSOR(kDLFloat, 64, b, SHAPE(3)), "must have type f32, but has f64"},
        {TENSOR(kDLInt, 32, b, SHAPE(3)), "must have type f32, but has i32"},
        {TENSOR(kDLComplex, 32, b, SHAPE(3)),
         "must have type f32, but has code 5, 32 bits and 1 lanes"},
        {F32(b, SHAPE(3, 1)), "must have rank 1, as f32[K], but has rank 2"},
        {F32(b, SHAPE(4)), "has extent 4 in dimension 0, but K is 3 (from 'A')"},
        {F32(b, SHAPE(-3)), "has a negative extent in dimension 0"},
        {F32(b, SHAPE(3), STRIDES(2)),
         "must be dense and row-major, but has stride 2 in dimension 0, not 1"},
        {F32(b, SHAPE(3), .byte_offset = 2), "is not aligned to its elements' 4 bytes"},
        {F32(NULL, SHAPE(3)), "has no data"},
        {F32(b, .ndim = 1), "has no shape"},
        {&on_gpu, "must be on the CPU, but is on device type 2"},
        {NULL, "is missing"},
    };
    for (int i = 0; i < TN_COUNT(cases); i++)
        expect_refused(m, LIST(TWO, A, cases[i].b, C), TN_ERROR_ARGUMENT, 2,
                       test_format("mv: argument 'B' %s", cases[i].text));
    expect_refused(m, LIST(TWO, A, B), TN_ERROR_ARGUMENT, 3, "mv: argument 'C' is missing");
    expect_refused(m, LIST(TWO, A, B, C, NULL, NULL, NULL), TN_ERROR_ARGUMENT, -1,
                   "mv: takes 4 arguments and 2 sizes, but was given 7");
    expect_refused(m, LIST(TWO, A, B, C, SIZE(5)), TN_ERROR_ARGUMENT, 1,
                   "mv: argument 'A' has extent 2 in dimension 0, but M is 5");
    expect_refused(m, LIST(TWO, A, B, F32(a + 5, SHAPE(2))), TN_ERROR_OVERLAP, 3,
                   "mv: argument 'C' overlaps 'A'");
    expect_refused(NULL, LIST(A), TN_ERROR_ARGUMENT, -1, "the module is null");
    tn_module_free(m);
}

TEST(calls_by_name) {
    tn_module *m = compile_text(PRODUCT, NULL);
    const DLTensor *A = F32(a, SHAPE(2, 3)), *B = F32(b, SHAPE(3)), *C = F32(c, SHAPE(2));
    assert_int_equal(tn_call_named(m, NAMED({"C", C}, {"B", B}, {"s", TWO}, {"A", A}), NULL),
                     TN_OK);
    expect_floats(c, 160, 340, -1);
    assert_int_equal(tn_call_named(m, NAMED({"A", A}, {"AB", B}), &error), TN_ERROR_ARGUMENT);
    assert_string_equal(error.text, "mv: has no argument named 'AB'");
    assert_int_equal(tn_call_named(m, NAMED({"A", A}, {"A", A}), &error), TN_ERROR_ARGUMENT);
    assert_string_equal(error.text, "mv: argument 'A' is given twice");
    assert_int_equal(tn_call_named(m, NAMED({"A", A}, {"B", B}, {"C", C}), &error),
                     TN_ERROR_ARGUMENT);
    assert_string_equal(error.text, "mv: argument 's' is missing");
    tn_module_free(m);
}

TEST(solves_extents_for_their_sizes) {
    tn_module *m = compile_text("kernel f(A: f32[2 * (N + K) - 2], B: f32[9 - K]) -> "
                                "(C: f32[N + 2]) { C[i] = f32(100 * N + K) }",
                                NULL);
    expect_call(m, LIST(F32(a, SHAPE(8)), F32(b, SHAPE(5)), F32(c + 1, SHAPE(3))));
    expect_floats(c, -1, 104, 104, 104, -1);
    expect_refused(m, LIST(F32(a, SHAPE(9)), F32(b, SHAPE(5)), F32(c, SHAPE(3))), TN_ERROR_ARGUMENT,
                   0, "f: argument 'A' has extent 9 in dimension 0, but 2 * (N + K) - 2 is 8");
    tn_module_free(m);
}

TEST(asks_for_a_size_that_the_shapes_leave_open) {
    tn_module *m = compile_text("kernel f(A: f32[L] layout(L -> L4l)) -> (C: f32[]) {"
                                "  C[] = sum(A[i] for i in L) }",
                                NULL);
    const DLTensor *A = F32(a, SHAPE(2, 4)), *C = F32(c);
    expect_refused(m, LIST(A, C), TN_ERROR_ARGUMENT, 2,
                   "f: argument 'L' is missing, and the shapes do not determine it");
    expect_refused(m, LIST(A, C, SIZE(9)), TN_ERROR_ARGUMENT, 0,
                   "f: argument 'A' has extent 2 in dimension 0, but ceil(L / 4) is 3");
    expect_call(m, LIST(A, C, SIZE(5)));
    expect_floats(c, 15);
    assert_int_equal(tn_call_named(m, NAMED({"L", SIZE(6)}, {"A", A}, {"C", C}), NULL), TN_OK);
    expect_floats(c, 21);
    tn_module_free(m);
}

TEST(takes_strides_from_the_tensors) {
    tn_module *m = compile_text("kernel f(A: f32[M, N] strides(lda, s)) -> "
                                "(C: f32[M, N] strides(ldc, 1)) { C[i, j] = A[i, j] }",
                                NULL);
    const DLTensor *A = F32(a + 1, SHAPE(2, 2), STRIDES(4, -1));
    expect_refused(m, LIST(A, F32(c, SHAPE(2, 2), STRIDES(4, 2))), TN_ERROR_ARGUMENT, 1,
                   "f: argument 'C' has stride 2 in dimension 1, but must have 1");
    expect_refused(m, LIST(A, F32(c, SHAPE(2, 2), STRIDES(1, 1))), TN_ERROR_OVERLAP, 1,
                   "f: argument 'C' has strides that make it overlap itself");
    expect_refused(m, LIST(F32(c, SHAPE(2, 2)), F32(c + 1, SHAPE(2, 2), STRIDES(8, 1))),
                   TN_ERROR_OVERLAP, 1, "f: argument 'C' overlaps 'A'");
    expect_call(m, LIST(A, F32(c, SHAPE(2, 2), STRIDES(3, 1))));
    expect_floats(c, 2, 1, -1, 6, 5, -1);
    expect_call(m, LIST(F32(b + 1, SHAPE(1, 1)), F32(c, SHAPE(1, 1))));
    expect_floats(c, 10, 1);
    /* Two blocks of one matrix interleave. */
    expect_call(m,
                LIST(F32(a, SHAPE(2, 2), STRIDES(4, 1)), F32(a + 2, SHAPE(2, 2), STRIDES(4, 1))));
    expect_floats(a, 1, 2, 1, 2, 5, 6, 5, 6, 9);
    tn_module_free(m);
}

TEST(explains_the_kernels_own_refusals) {
    tn_module *m =
        compile_text("kernel f(A: f32[N] align(64)) -> (C: f32[M]) { C[i] = A[i] }", NULL);
    expect_refused(m, LIST(F32(a + 1, SHAPE(4)), F32(c, SHAPE(4))), TN_ERROR_ALIGNMENT, 0,
                   "f: argument 'A' is not aligned to 64 bytes");
    expect_refused(m, LIST(F32(a, SHAPE(3)), F32(c, SHAPE(4))), TN_ERROR_BOUNDS, -1,
                   "f: requires M <= N, for the read of A; here N = 3, M = 4");
    tn_module_free(m);
}

TEST(takes_sizes_by_name) {
    tn_module *m = compile_text(PRODUCT, NULL);
    void *parameters[] = {&(float){2}, a, b, c};
    static const struct {
        tn_define sizes[2];
        int count, result;
        const char *text;
    } cases[] = {
        {{{"K", 3}}, 1, TN_ERROR_ARGUMENT, "mv: argument 'M' is missing"},
        {{{"K", 3}, {"K", 3}}, 2, TN_ERROR_ARGUMENT, "mv: argument 'K' is given twice"},
        {{{"K", 3}, {"A", 2}}, 2, TN_ERROR_ARGUMENT, "mv: has no run-time size named 'A'"},
        {{{NULL, 3}}, 1, TN_ERROR_ARGUMENT, "mv: size 0 lacks a name"},
        {{{"K", 3}},
         -1,
         TN_ERROR_ARGUMENT,
         "mv: the list of sizes is null, or its count is negative"},
        {{{"K", -3}, {"M", 2}},
         2,
         TN_ERROR_SIZE,
         "mv: requires 0 <= K <= 140737488355328, for a size in an extent; here K = -3"},
    };
    for (int i = 0; i < TN_COUNT(cases); i++) {
        assert_int_equal(tn_call_with_sizes(m, parameters, cases[i].sizes, cases[i].count, &error),
                         cases[i].result);
        assert_string_equal(error.text, cases[i].text);
        assert_true(c[0] == -1);
    }
    assert_int_equal(tn_call_with_sizes(m, NULL, NULL, 0, &error), TN_ERROR_ARGUMENT);
    assert_string_equal(error.text, "mv: the list of parameters is null");
    assert_int_equal(tn_call_with_sizes(NULL, parameters, NULL, 0, NULL), TN_ERROR_ARGUMENT);
    assert_int_equal(tn_call_with_sizes(m, parameters, (tn_define[]){{"K", 3}, {"M", 2}}, 2, NULL),
                     TN_OK);
    expect_floats(c, 160, 340, -1);
    tn_module_free(m);
}

/* DLManagedTensorVersioned as a producer lays it out, whatever this machine's header has. */
typedef struct produced {
    uint32_t major, minor;
    void *manager, *deleter;
    uint64_t flags;
    DLTensor tensor;
} produced;

TEST(honours_the_version_and_flags_of_managed_tensors) {
    enum { READ_ONLY = 1, COPIED = 2 };
    tn_module *m = compile_text("kernel f(A: f32[N]) -> (C: f32[N]) { C[i] = 2 * A[i] }", NULL);
    static const struct {
        uint32_t major, flags;
        const char *text;
    } cases[] = {{1, READ_ONLY | COPIED, "f: argument 'C' is an output, but is read-only"},
                 {2, 0, "f: argument 'C' must have DLPack version 1, but has 2.7"},
                 {0, 0, "f: argument 'C' must have DLPack version 1, but has 0.7"},
                 {1, COPIED, NULL}};
    for (int i = 0; i < 2 * TN_COUNT(cases); i++) {
        produced in = {1, 0, .flags = READ_ONLY, .tensor = *F32(a, SHAPE(2))};
        produced out = {cases[i / 2].major, 7, .flags = cases[i / 2].flags,
                        .tensor = *F32(c, SHAPE(2))};
        const struct DLManagedTensorVersioned *list[] = {(void *)&in, (void *)&out, NULL};
        tn_named_versioned_tensor named[] = {{"C", list[1]}, {"A", list[0]}};
        c[0] = c[1] = -1;
        int result = i % 2 ? tn_call_versioned_named(m, named, 2, &error)
                           : tn_call_versioned(m, list, 3, &error);
        assert_int_equal(result, cases[i / 2].text ? TN_ERROR_ARGUMENT : TN_OK);
        if (result) {
            assert_string_equal(error.text, cases[i / 2].text);
            assert_int_equal(error.argument, 1);
        }
        expect_floats(c, result ? -1 : 2, result ? -1 : 4);
    }
    tn_module_free(m);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(takes_sizes_from_the_tensors, reset),
        cmocka_unit_test_setup(appends_to_a_strided_cache, reset),
        cmocka_unit_test_setup(names_the_argument_at_fault, reset),
        cmocka_unit_test_setup(calls_by_name, reset),
        cmocka_unit_test_setup(solves_extents_for_their_sizes, reset),
        cmocka_unit_test_setup(asks_for_a_size_that_the_shapes_leave_open, reset),
        cmocka_unit_test_setup(takes_strides_from_the_tensors, reset),
        cmocka_unit_test_setup(explains_the_kernels_own_refusals, reset),
        cmocka_unit_test_setup(takes_sizes_by_name, reset),
        cmocka_unit_test_setup(honours_the_version_and_flags_of_managed_tensors, reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
