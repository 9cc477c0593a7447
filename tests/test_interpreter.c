/* The interpreter by itself, on plain C arrays. The operators' values are in test_arithmetic.c. */
#include "frontend/builder/kernel.h"
#include "ir/interpreter.h"
#include "ir/interpreter/arithmetic.h"
#include "tests/support/expect.h"

#include <math.h>
#include <tenon/tenon.h>

static tn_result interpret(const char *text, void *const *arguments) {
    tn_kernel *kernel = tn_kernel_parse(text);
    if (tn_error(kernel))
        fail_msg("%s", tn_error(kernel));
    tn_result result = tn_interpret(test_context(), kernel, arguments);
    tn_kernel_free(kernel);
    return result;
}

#define ARGUMENTS(...) ((void *[]){__VA_ARGS__})
#define SIZE(n) (&(int64_t){n})
#define assert_elements(array, type, ...)                                                          \
    assert_memory_equal(array, ((type[]){__VA_ARGS__}), sizeof((type[]){__VA_ARGS__}))

TEST(multiplies_matrices) {
    float a[] = {1, 2, 3, 4, 5, 6}, b[] = {7, 8, 9, 10, 11, 12}, c[] = {1, 1, 1, 1}, alpha = 2;
    assert_int_equal(
        interpret("kernel f(alpha: f32, A: f32[M, K], B: f32[K, N]) -> (C: f32[M, N]) {"
                  "  T[i in M, j in N] = sum(A[i, k] * B[k, j] for k in K)"
                  "  C[i, j] = alpha * T[i, j] - C[i, j] }",
                  ARGUMENTS(&alpha, a, b, c, SIZE(2), SIZE(3), SIZE(2))),
        TN_OK);
    assert_elements(c, float, 115, 127, 277, 307);
}

TEST(follows_negative_and_zero_strides) {
    int16_t a[] = {1, 2, 3}, b[] = {9, 9, 9, 9, 9, 9, 9};
    assert_int_equal(
        interpret("kernel f(A: i16[2, 3] strides(0, S)) -> (B: i16[2, 3] strides(4, 1))"
                  "{ B[i, j] = A[i, j] + i16(10 * i) }",
                  ARGUMENTS(a + 2, b, SIZE(-1))),
        TN_OK);
    assert_elements(b, int16_t, 3, 2, 1, 9, 13, 12, 11);
}

TEST(zeroes_the_padding_of_a_layout) {
    float a[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, b[16];
    for (int i = 0; i < 16; i++)
        b[i] = NAN;
    assert_int_equal(interpret("kernel f(A: f32[2, 5]) -> (B: f32[2, 5] layout(KN -> NK4n))"
                               "{ B[k, n] = A[k, n] }",
                               ARGUMENTS(a, b)),
                     TN_OK);
    assert_elements(b, float, 1, 2, 3, 4, 6, 7, 8, 9, 5, 0, 0, 0, 10, 0, 0, 0);
}

TEST(reads_only_what_select_and_pad_allow) {
    int32_t a[] = {10, 20, 30}, b[3];
    assert_int_equal(interpret("kernel f(A: i32[3]) -> (B: i32[3]) {"
                               "  B[i] = select(i > 0, A[i - 1], 1) + pad(A[i + 1], 5) }",
                               ARGUMENTS(a, b)),
                     TN_OK);
    assert_elements(b, int32_t, 21, 40, 25);
}

TEST(a_read_out_of_bounds_is_an_error) {
    const char *text = "kernel f(A: i32[4], at: i64) -> (B: i32[2]) { B[i] = A[i + at] }";
    int32_t a[] = {1, 2, 3, 4}, b[2];
    assert_int_equal(interpret(text, ARGUMENTS(a, SIZE(2), b)), TN_OK);
    assert_elements(b, int32_t, 3, 4);
    const int64_t offsets[] = {3, -1, (int64_t)1 << 40, INT64_MIN, INT64_MAX};
    for (int i = 0; i < TN_COUNT(offsets); i++)
        assert_int_equal(interpret(text, ARGUMENTS(a, SIZE(offsets[i]), b)), TN_ERROR_BOUNDS);
}

TEST(bad_sizes_touch_nothing) {
    const char *text = "kernel f(A: u8[N] strides(0)) -> (B: u8[]) {"
                       "  T[i in N, j in N] = A[i]  B[] = sum(T[i, i] for i in N - 1) }";
    uint8_t a = 3, b = 7;
    assert_int_equal(interpret(text, ARGUMENTS(&a, &b, SIZE(-1))), TN_ERROR_SIZE);
    assert_int_equal(interpret(text, ARGUMENTS(&a, &b, SIZE(0))), TN_ERROR_SIZE);
    assert_int_equal(interpret(text, ARGUMENTS(&a, &b, SIZE((int64_t)1 << 40))), TN_ERROR_SIZE);
    assert_int_equal(b, 7);
    assert_int_equal(interpret(text, ARGUMENTS(&a, &b, SIZE(5))), TN_OK);
    assert_int_equal(b, 12);
}

TEST(a_shared_term_is_computed_once) {
    tn_kernel *k = tn_kernel_new("doubling");
    tn_tensor A = tn_input(k, "A", TN_F64, 1);
    tn_axis i = tn_axis_new(k, "i", 1);
    tn_expr x = tn_at(A, i);
    for (int n = 0; n < 100; n++)
        x = tn_add(x, x);
    tn_output(k, "B", TN_AXES(i), x);
    assert_true(tn_kernel_finish(k));
    double a = 1, b = 0;
    assert_int_equal(tn_interpret(test_context(), k, ARGUMENTS(&a, &b)), TN_OK);
    assert_true(b == 0x1p100);
    tn_kernel_free(k);
}

TEST(a_stage_with_no_extents_is_computed_once_for_each_index) {
    const char *text = "kernel f() -> (Y: f64[]) { T0[x] = f64(x * 0 + 1)";
    for (int n = 0; n < 100; n++)
        text = test_format("%s T%d[x] = T%d[x - 1] + T%d[x + 1]", text, n + 1, n, n);
    double y = 0;
    assert_int_equal(interpret(test_format("%s Y[] = T100[0] }", text), ARGUMENTS(&y)), TN_OK);
    assert_true(y == 0x1p100);
}

TEST(a_store_out_of_bounds_is_an_error) {
    int32_t y[] = {1, 2, 3};
    assert_int_equal(
        interpret("kernel f(at: i64) -> (Y: i32[2]) { Y[at] = 0 }", ARGUMENTS(SIZE(2), y)),
        TN_ERROR_BOUNDS);
    assert_elements(y, int32_t, 1, 2, 3);
}

TEST(an_untyped_term_takes_a_type_at_each_use) {
    int32_t whole = 10;
    float single = 0;
    double y = 0;
    assert_int_equal(interpret("kernel f(n: i32, x: f32) -> (Y: f64[]) {"
                               "  Y[] = ($q = 7 / 3, f64(n * $q) + f64(x + $q) + $q) }",
                               ARGUMENTS(&whole, &single, &y)),
                     TN_OK);
    assert_true(y == 20 + (double)(7.0F / 3) + 7.0 / 3);
}

TEST(gives_stored_shapes) {
    tn_kernel *k =
        tn_kernel_parse("kernel f(W: f32[O, 32, 3, (O - 58) / 2] layout(OIHW -> OIHW4i16o4i))"
                        "-> (B: f32[]) { B[] = W[0, 0, 0, 0] }");
    assert_null(tn_error(k));
    const tn_array *w = k->parameters.items[0].array;
    tn_interpreter *in = tn_interpreter_new(test_context(), k);
    in->values[k->sizes.items[0]->id] = 64;
    tn_array_shape shape;
    assert_true(tn_shape_find(in, w, &shape));
    assert_elements(shape.extents, int64_t, 4, 2, 3, 3, 4, 16, 4);
    assert_int_equal(tn_shape_offset(w, &shape, (int64_t[]){37, 27, 1, 2}),
                     (((((2 * 2 + 1) * 3 + 1) * 3 + 2) * 4 + 2) * 16 + 5) * 4 + 3);
    in->values[k->sizes.items[0]->id] = 57;
    assert_false(tn_shape_find(in, w, &shape));
    in->values[k->sizes.items[0]->id] = INT64_MIN;
    int64_t extent;
    assert_false(tn_evaluate_size(in, w->extents.items[3], &extent));
    tn_kernel_free(k);
}

/* Each pair of neighbours: a tie goes to the even one, and the least push decides otherwise. */
static void check_rounding(tn_type type, tn_word infinity) {
    for (tn_word bits = 0; bits + 1 < infinity; bits++) {
        double low = tn_word_to_real(type, bits), high = tn_word_to_real(type, bits + 1);
        double tie = (low + high) / 2;
        assert_true(low < high);
        assert_int_equal(tn_word_from_real(type, -low), bits | 0x8000);
        assert_int_equal(tn_word_from_real(type, tie), bits + bits % 2);
        assert_int_equal(tn_word_from_real(type, nextafter(tie, 0)), bits);
        assert_int_equal(tn_word_from_real(type, nextafter(tie, INFINITY)), bits + 1);
    }
}

TEST(every_half_rounds_to_nearest_even) {
    check_rounding(TN_F16, 0x7c00);
    check_rounding(TN_BF16, 0x7f80);
    assert_true(tn_word_to_real(TN_F16, 0x0001) == 0x1p-24);
    assert_true(tn_word_to_real(TN_F16, 0x3c01) == 1 + 0x1p-10);
    assert_true(tn_word_to_real(TN_F16, 0x7bff) == 65504);
    for (tn_word bits = 0; bits < 0x7f80; bits++)
        assert_int_equal(tn_word_cast(TN_F32, TN_BF16, bits), bits << 16);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(multiplies_matrices),
        cmocka_unit_test(follows_negative_and_zero_strides),
        cmocka_unit_test(zeroes_the_padding_of_a_layout),
        cmocka_unit_test(reads_only_what_select_and_pad_allow),
        cmocka_unit_test(a_read_out_of_bounds_is_an_error),
        cmocka_unit_test(bad_sizes_touch_nothing),
        cmocka_unit_test(a_shared_term_is_computed_once),
        cmocka_unit_test(a_stage_with_no_extents_is_computed_once_for_each_index),
        cmocka_unit_test(a_store_out_of_bounds_is_an_error),
        cmocka_unit_test(an_untyped_term_takes_a_type_at_each_use),
        cmocka_unit_test(gives_stored_shapes),
        cmocka_unit_test(every_half_rounds_to_nearest_even),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
