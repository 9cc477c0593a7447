/* Sizes and shapes for a call with no outputs yet. The Python package's tests allocate by them. */
#include "tests/support/modules.h"

#include <tenon/infer.h>

enum { X, Y, M, N, LD };
enum { SIZE_COUNT = 3 };

static int compile(void **module) {
    *module = compile_text("kernel f(X: f32[M + 1]) -> (Y: f32[M, N] strides(1, ld)) {"
                           "  Y[i, j] = X[i] }",
                           &(tn_options){.threads = 1});
    return 0;
}

static int release(void **module) {
    tn_module_free(*module);
    return 0;
}

static void sizes_and_shapes_follow_from_the_inputs(void **module) {
    float data[4] = {0};
    DLTensor x = {data, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, .shape = &(int64_t){4}};
    DLTensor n = {&(int64_t){5}, {kDLCPU, 0}, 0, .dtype = {kDLInt, 64, 1}};
    const DLTensor *tensors[] = {[X] = &x, [N] = &n};
    int64_t sizes[SIZE_COUNT];
    tn_shape shape;
    tn_call_error error;

    assert_int_equal(tn_infer_sizes(*module, tensors, 1, sizes, NULL), TN_OK);
    assert_memory_equal(sizes, ((int64_t[]){3, TN_UNKNOWN_SIZE, 3}), sizeof sizes);
    assert_int_equal(tn_infer_shape(*module, sizes, Y, &shape, &error), TN_ERROR_ARGUMENT);
    assert_string_equal(error.text, "f: argument 'N' is unknown");

    assert_int_equal(tn_infer_sizes(*module, tensors, N + 1, sizes, NULL), TN_OK);
    assert_int_equal(tn_infer_shape(*module, sizes, Y, &shape, NULL), TN_OK);
    assert_memory_equal(shape.extents, ((int64_t[]){3, 5}), 2 * sizeof(int64_t));
    assert_memory_equal(shape.strides, ((int64_t[]){1, 3}), 2 * sizeof(int64_t));
    assert_int_equal(shape.alignment, sizeof(float));
}

TEST(a_shared_stride_suits_the_widest_output) {
    tn_module *module =
        compile_text("kernel f() -> (A: f32[2, 4] strides(ld, 1), B: f32[2, 8] strides(ld, 1)) {"
                     "  A[i, j] = 1; B[i, j] = 2 }",
                     &(tn_options){.threads = 1});
    int64_t stride;
    assert_int_equal(tn_infer_sizes(module, NULL, 0, &stride, NULL), TN_OK);
    assert_int_equal(stride, 8);
    tn_module_free(module);
}

static void wrong_requests_are_refused(void **module) {
    int64_t sizes[SIZE_COUNT] = {INT64_C(1) << 40, INT64_C(1) << 40, 1};
    const DLTensor *tensors[LD + 2] = {0};
    tn_shape shape;
    tn_call_error error;
    assert_int_equal(tn_infer_shape(*module, sizes, Y, &shape, &error), TN_ERROR_SIZE);
    assert_int_equal(error.argument, Y);
    assert_int_equal(tn_infer_shape(*module, sizes, LD + 1, &shape, NULL), TN_ERROR_ARGUMENT);
    assert_int_equal(tn_infer_shape(*module, NULL, Y, &shape, NULL), TN_ERROR_ARGUMENT);
    assert_int_equal(tn_infer_shape(NULL, sizes, Y, &shape, NULL), TN_ERROR_ARGUMENT);
    assert_int_equal(tn_infer_sizes(*module, tensors, LD + 2, sizes, NULL), TN_ERROR_ARGUMENT);
    assert_int_equal(tn_infer_sizes(*module, NULL, 1, sizes, NULL), TN_ERROR_ARGUMENT);
    assert_int_equal(tn_infer_sizes(NULL, tensors, 1, sizes, &error), TN_ERROR_ARGUMENT);
    assert_string_equal(error.text, "tenon: the module is null");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_and_shapes_follow_from_the_inputs),
        cmocka_unit_test(a_shared_stride_suits_the_widest_output),
        cmocka_unit_test(wrong_requests_are_refused),
    };
    return cmocka_run_group_tests(tests, compile, release);
}
