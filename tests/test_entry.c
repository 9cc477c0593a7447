/* What a compiled function checks on entry. After an error, no output has been touched. */
#include "tests/support/kernels.h"
#include "tests/support/modules.h"

#include <tenon/tenon.h>

static void expect_result(tn_result result, const char *kernel, const char *sizes,
                          const char *inputs) {
    expect_trial(.kernel = kernel, .sizes = sizes, .inputs = inputs, .at_run_time = true,
                 .result = result);
}

TEST(a_negative_extent) {
    expect_result(TN_ERROR_SIZE, MATMUL, "M=2 N=3 K=-1", NULL);
    expect_result(TN_ERROR_SIZE, MATMUL, "M=-2 N=-3 K=0", NULL);
    expect_result(TN_ERROR_SIZE, BLUR, "H=-1 W=3", NULL);
    static const char SHORTER[] = "kernel f(A: f32[N]) -> (B: f32[N], C: f32[]) {"
                                  "  B[i] = A[i]  C[] = sum(A[r] for r in N - 3) }";
    expect_result(TN_ERROR_SIZE, SHORTER, "N=2", NULL);
    expect_result(TN_OK, SHORTER, "N=3", NULL);
}

TEST(a_size_that_overflows) {
    expect_result(TN_ERROR_SIZE, MATMUL, "M=4294967296 N=4294967296 K=1", NULL);
    expect_result(TN_ERROR_SIZE, TOTAL, "N=4611686018427387904", NULL);
    expect_result(TN_ERROR_SIZE, BLUR, "H=9223372036854775807 W=1", NULL);
    expect_result(TN_ERROR_SIZE, "kernel f(A: u8[3] strides(S)) -> (B: u8[3]) { B[i] = A[i] }",
                  "S=4611686018427387904", NULL);
    expect_result(TN_ERROR_SIZE, "kernel f(A: u8[4 * N]) -> (B: u8[]) { B[] = pad(A[0], 0) }",
                  "N=4611686018427387904", NULL);
}

TEST(a_read_that_depends_on_sizes) {
    static const char PREFIX[] = "kernel f(A: f32[M]) -> (B: f32[N], C: f32[N]) {"
                                 "  B[i] = 1  C[i] = A[2 * i] }";
    expect_result(TN_OK, PREFIX, "M=5 N=3", NULL);
    expect_result(TN_OK, PREFIX, "M=0 N=0", NULL);
    expect_result(TN_ERROR_BOUNDS, PREFIX, "M=4 N=3", NULL);
}

TEST(a_read_that_depends_on_a_scalar) {
    static const char SHIFTED[] =
        "kernel f(A: f32[8], at: i64) -> (B: f32[N]) { B[i] = A[i + at] }";
    expect_result(TN_OK, SHIFTED, "N=3", "at = 5");
    expect_result(TN_OK, SHIFTED, "N=0", "at = 100");
    expect_result(TN_ERROR_BOUNDS, SHIFTED, "N=3", "at = 6");
    expect_result(TN_ERROR_BOUNDS, SHIFTED, "N=3", "at = -1");
    expect_result(TN_ERROR_SIZE, SHIFTED, "N=3", "at = 9223372036854775807");
    static const char STEPPED[] =
        "kernel f(A: f32[8], by: i64) -> (B: f32[5]) { B[i] = A[i * by] }";
    expect_result(TN_OK, STEPPED, NULL, "by = 1");
    expect_result(TN_ERROR_BOUNDS, STEPPED, NULL, "by = 2");
    expect_result(TN_ERROR_SIZE, STEPPED, NULL, "by = 4611686018427387904");
}

TEST(clamp_and_remainder_prove_nothing_of_an_empty_tensor) {
    static const char *const indices[] = {"clamp(i, 0, N - 1)", "i % N", "i64(I[i]) % N"};
    for (int i = 0; i < TN_COUNT(indices); i++) {
        const char *kernel = test_format(
            "kernel f(A: f32[N], I: i8[3]) -> (B: f32[3]) { B[i] = A[%s] }", indices[i]);
        expect_result(TN_OK, kernel, "N=1", NULL);
        expect_result(TN_ERROR_BOUNDS, kernel, "N=0", NULL);
    }
}

static _Alignas(64) int32_t memory[64];

/* Calls with pointers into `memory`, then the sizes. */
static void expect_call(tn_result result, const tn_module *module, const int *offsets, int count,
                        int64_t first_size, int64_t second_size) {
    int32_t before[TN_COUNT(memory)];
    for (int i = 0; i < TN_COUNT(memory); i++)
        before[i] = memory[i] = i;
    void *arguments[8] = {0};
    for (int i = 0; i < count; i++)
        arguments[i] = &memory[offsets[i]];
    arguments[count] = &first_size;
    arguments[count + 1] = &second_size;
    assert_int_equal(tn_module_call(module, arguments), result);
    if (result != TN_OK)
        assert_memory_equal(memory, before, sizeof memory);
}

#define AT(...) (int[]){__VA_ARGS__}, (int)(sizeof((int[]){__VA_ARGS__}) / sizeof(int))

TEST(an_output_that_overlaps_another_argument) {
    tn_module *m = compile_text("kernel f(A: i32[N], unused: i32[N]) -> (B: i32[N], C: i32[N]) {"
                                "  B[i] = A[i] + 100  C[i] = A[i] + 200 }",
                                NULL);
    expect_call(TN_OK, m, AT(0, 0, 4, 8), 4, 0);
    assert_int_equal(memory[11], 203);
    expect_call(TN_OK, m, AT(0, 0, 0, 0), 0, 0);
    expect_call(TN_ERROR_OVERLAP, m, AT(0, 20, 0, 8), 4, 0);
    expect_call(TN_ERROR_OVERLAP, m, AT(0, 20, 3, 8), 4, 0);
    expect_call(TN_ERROR_OVERLAP, m, AT(11, 20, 4, 8), 4, 0);
    expect_call(TN_ERROR_OVERLAP, m, AT(0, 20, 4, 7), 4, 0);
    expect_call(TN_ERROR_OVERLAP, m, AT(0, 9, 4, 8), 4, 0);
    tn_module_free(m);
}

TEST(an_output_that_overlaps_itself) {
    tn_module *m =
        compile_text("kernel f(A: i32[]) -> (B: i32[3, 4] strides(S, T)) { B[i, j] = A[] }", NULL);
    expect_call(TN_OK, m, AT(63, 0), 4, 1);
    expect_call(TN_OK, m, AT(63, 0), 1, 3);
    expect_call(TN_OK, m, AT(63, 20), -5, -1);
    expect_call(TN_ERROR_OVERLAP, m, AT(63, 0), 3, 1);
    expect_call(TN_ERROR_OVERLAP, m, AT(63, 0), 4, 0);
    expect_call(TN_ERROR_OVERLAP, m, AT(63, 20), -2, 2);
    tn_module_free(m);
}

TEST(blocks_of_one_matrix_may_interleave) {
    tn_module *m =
        compile_text("kernel f(A: i32[4, 4] strides(8, 1)) -> (B: i32[4, 4] strides(8, 1)) {"
                     "  B[i, j] = A[j, i] }",
                     NULL);
    expect_call(TN_OK, m, AT(0, 4), 0, 0);
    assert_int_equal(memory[4 + 8 * 1 + 2], 8 * 2 + 1);
    tn_module_free(m);
}

TEST(a_broken_promise_of_alignment) {
    tn_module *m = compile_text(
        "kernel f(A: i32[4] align(32)) -> (B: i32[4] align(16)) { B[i] = A[i] }", NULL);
    expect_call(TN_OK, m, AT(8, 4), 0, 0);
    expect_call(TN_ERROR_ALIGNMENT, m, AT(4, 16), 0, 0);
    expect_call(TN_ERROR_ALIGNMENT, m, AT(0, 6), 0, 0);
    tn_module_free(m);
}

/* The sanitizer is to refuse a huge allocation as libc does, and not end the program. */
const char *__asan_default_options(void);
__attribute__((visibility("default"))) const char *__asan_default_options(void) {
    return "allocator_may_return_null=1";
}

TEST(no_memory_for_a_temporary) {
    tn_module *m =
        compile_text("kernel f(A: i32[N] strides(0)) -> (B: i32[], C: i32[]) {"
                     "  B[] = 100  T[i in N] = A[i] + i32(i)  C[] = sum(T[r] for r in N) }"
                     "schedule f { B.compute_root(); T.compute_root(); C.compute_root() }",
                     NULL);
    expect_call(TN_OK, m, AT(1, 2, 3), 4, 0);
    assert_int_equal(memory[3], 10);
    expect_call(TN_ERROR_MEMORY, m, AT(1, 2, 3), (int64_t)1 << 47, 0);
    tn_module_free(m);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_negative_extent),
        cmocka_unit_test(a_size_that_overflows),
        cmocka_unit_test(a_read_that_depends_on_sizes),
        cmocka_unit_test(a_read_that_depends_on_a_scalar),
        cmocka_unit_test(clamp_and_remainder_prove_nothing_of_an_empty_tensor),
        cmocka_unit_test(an_output_that_overlaps_another_argument),
        cmocka_unit_test(an_output_that_overlaps_itself),
        cmocka_unit_test(blocks_of_one_matrix_may_interleave),
        cmocka_unit_test(a_broken_promise_of_alignment),
        cmocka_unit_test(no_memory_for_a_temporary),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
