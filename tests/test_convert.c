/* Compiled conversions between layouts, Transpose1xW and Interleave4x4. */
#include "tests/support/expect.h"

#include <stdlib.h>
#include <string.h>
#include <tenon/convert.h>
#include <tenon/dsl.h>

#define NUMBERS(...) ((const int64_t[]){__VA_ARGS__})

enum { UNTOUCHED = 0xee };

static const tn_type type_of_each_size[] = {TN_U8, TN_F16, TN_F32, TN_I64};

static size_t element_count(int rank, const int64_t *shape) {
    size_t count = 1;
    for (int d = 0; d < rank; d++)
        count *= (size_t)shape[d];
    return count;
}

static size_t byte_count(const tn_tensor_info *info) {
    return element_count(info->rank, info->shape) * (size_t)tn_type_size(info->type);
}

static uint8_t *filled_bytes(size_t count, int value) {
    uint8_t *bytes = malloc(count + !count);
    assert_non_null(bytes);
    return memset(bytes, value, count);
}

/* None is zero, so that padding stands out. */
static uint8_t *random_bytes(size_t count) {
    uint8_t *bytes = filled_bytes(count, 0);
    for (size_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)(1 + rand() % 255);
    return bytes;
}

/* Where a dense tensor of the layout `plain` keeps its nth element when it is stored
 * as `layout`. */
static size_t stored_offset(const tn_layout *plain, const int64_t *shape, size_t n,
                            const tn_layout *layout) {
    int64_t index[TN_LAYOUT_MAX_RANK], stored[TN_LAYOUT_MAX_RANK], stored_shape[TN_LAYOUT_MAX_RANK];
    for (int d = plain->rank - 1; d >= 0; d--) {
        index[d] = (int64_t)n % shape[d];
        n /= (size_t)shape[d];
    }
    assert_null(tn_layout_map_index(plain, layout, index, stored));
    assert_null(tn_layout_map_shape(plain, layout, shape, stored_shape));
    int64_t offset = 0;
    for (int d = 0; d < layout->rank; d++)
        offset = offset * stored_shape[d] + stored[d];
    return (size_t)offset;
}

static size_t stored_count(const tn_layout *plain, const int64_t *shape, const tn_layout *layout) {
    int64_t stored_shape[TN_LAYOUT_MAX_RANK];
    assert_null(tn_layout_map_shape(plain, layout, shape, stored_shape));
    return element_count(layout->rank, stored_shape);
}

static void expect_conversion(tn_type type, const int64_t *shape, const char *from, const char *to,
                              bool has_run_time_extents) {
    char capitals[TN_LAYOUT_MAX_RANK + 1] = "", error[TN_MESSAGE_BYTES];
    int64_t compiled_shape[TN_INFO_MAX_RANK];
    void *arguments[2 + TN_INFO_MAX_RANK];
    int rank = 0;
    for (const char *letter = from; *letter; letter++) {
        if (!tn_letter_is_dimension(*letter))
            continue;
        compiled_shape[rank] = has_run_time_extents ? TN_RUN_TIME_EXTENT : shape[rank];
        arguments[2 + rank] = (void *)&shape[rank];
        capitals[rank++] = *letter;
    }
    tn_module *module = tn_convert_compile(type, rank, compiled_shape, from, to, NULL, error);
    if (!module)
        fail_msg("%s -> %s: %s", from, to, error);

    tn_layout plain = tn_layout_parse(capitals), in = tn_layout_parse(from),
              out = tn_layout_parse(to);
    size_t size = (size_t)tn_type_size(type), bytes = size * stored_count(&plain, shape, &out);
    uint8_t *source = random_bytes(size * stored_count(&plain, shape, &in));
    uint8_t *expected = filled_bytes(bytes, 0), *destination = filled_bytes(bytes, UNTOUCHED);
    for (size_t n = 0; n < element_count(rank, shape); n++)
        memcpy(expected + size * stored_offset(&plain, shape, n, &out),
               source + size * stored_offset(&plain, shape, n, &in), size);
    arguments[0] = source;
    arguments[1] = destination;
    assert_int_equal(tn_module_call(module, arguments), TN_OK);
    if (memcmp(destination, expected, bytes) != 0)
        fail_msg("%s -> %s of %s is wrong", from, to, tn_type_name(type));
    free(source);
    free(expected);
    free(destination);
    tn_module_free(module);
}

TEST(converts_between_the_usual_layouts) {
    expect_conversion(TN_F32, NUMBERS(2, 20, 5, 7), "NCHW", "NCHW16c", false);
    expect_conversion(TN_F32, NUMBERS(2, 20, 5, 7), "NCHW16c", "NHWC", true);
    expect_conversion(TN_BF16, NUMBERS(1, 21, 3, 3), "NCHW8c", "16cNCHW", false);
    expect_conversion(TN_I8, NUMBERS(40, 18, 3, 3), "OIHW", "OIHW4i16o4i", false);
    expect_conversion(TN_U8, NUMBERS(9, 37, 3), "HWC", "CHW", false);
    expect_conversion(TN_F64, NUMBERS(3, 0), "AB", "BA2a", false);
    expect_conversion(TN_F64, NUMBERS(5), "A", "A", true);
}

TEST(converts_between_random_layouts) {
    static const char *const orders[] = {"ABC", "ACB", "BAC", "BCA", "CAB", "CBA"};
    for (int round = 0; round < 12; round++) {
        tn_layout sides[2];
        for (int side = 0; side < 2; side++) {
            sides[side] = tn_layout_parse(orders[rand() % TN_COUNT(orders)]);
            for (int dimension = 'A'; dimension <= 'C'; dimension++) {
                int position = rand() % (sides[side].rank + 1);
                if (rand() % 3 == 0)
                    sides[side] =
                        tn_layout_split(&sides[side], (char)dimension, position, 1 + rand() % 8);
            }
        }
        expect_conversion(type_of_each_size[round % 4],
                          NUMBERS(1 + rand() % 20, 1 + rand() % 20, 1 + rand() % 20), sides[0].name,
                          sides[1].name, round % 3 == 0);
    }
}

TEST(takes_a_stored_shape) {
    const int32_t source[] = {1, 2, 5, 6, 3, 4, 7, 8}, expected[] = {1, 2, 3, 4, 5, 6, 7, 8};
    int32_t destination[8];
    tn_module *module = tn_convert_compile(TN_I32, 3, NUMBERS(2, 2, 2), "NK2n", "KN", NULL, NULL);
    assert_non_null(module);
    int (*convert)(const void *, void *) =
        (int (*)(const void *, void *))tn_module_function(module);
    assert_int_equal(convert(source, destination), TN_OK);
    assert_memory_equal(destination, expected, sizeof expected);
    tn_module_free(module);
}

static void expect_no_conversion(tn_type type, int rank, const int64_t *shape, const char *from,
                                 const char *to, const char *reason) {
    char error[TN_MESSAGE_BYTES];
    assert_null(tn_convert_compile(type, rank, shape, from, to, NULL, NULL));
    assert_null(tn_convert_compile(type, rank, shape, from, to, NULL, error));
    expect_contains(error, reason);
}

TEST(refuses_a_bad_conversion) {
    const int64_t *shape = NUMBERS(2, 3);
    expect_no_conversion(TN_BOOL, 2, shape, "AB", "BA", "the element type is unknown");
    expect_no_conversion(TN_F32, 2, shape, "AB", "BAb", "block 'b' has no factor");
    expect_no_conversion(TN_F32, 2, shape, NULL, "BA", "the name is null");
    expect_no_conversion(TN_F32, 2, shape, "AB", "AC", "'AB' is not convertible to 'AC'");
    expect_no_conversion(TN_F32, 1, shape, "AB", "BA", "rank 1, but layout 'AB' has 2 dimensions");
    expect_no_conversion(TN_F32, 2, NULL, "AB", "BA", "the shape is null");
    expect_no_conversion(TN_F32, 2, NUMBERS(2, -1), "AB", "BA", "extent of 'B' is negative: -1");
    expect_no_conversion(TN_F32, 2, shape, "A4a", "A", "a block differs from its factor");
    expect_no_conversion(TN_F32, 2, shape, "ABCDEFGHIJKLM", "ABCDEFGHIJKLM",
                         "more than 12 dimensions");
}

TEST(transposes_1xw) {
    const float source[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
    const float expected[] = {1, 2, 3, 4, 6, 7, 8, 9, 5, 0, 0, 0, 10, 0, 0, 0};
    float destination[16];
    tn_tensor_info in = {TN_F32, 2, {2, 5}}, out = {0};
    tn_packer *packer = tn_transpose1xw_new(&in, &out, 0, NULL, NULL);
    assert_non_null(packer);
    assert_memory_equal(&out, (&(tn_tensor_info){TN_F32, 2, {2, 8}}), sizeof out);
    memset(destination, UNTOUCHED, sizeof destination);
    assert_int_equal(tn_packer_run(packer, source, destination, NULL), TN_OK);
    assert_memory_equal(destination, expected, sizeof expected);
    tn_packer_free(packer);
}

TEST(gives_shapes) {
    tn_tensor_info out;
    assert_true(tn_transpose1xw_shape(&(tn_tensor_info){TN_U8, 4, {2, 3, 5, 33}}, &out, 0, NULL));
    assert_memory_equal(&out, (&(tn_tensor_info){TN_U8, 4, {2, 3, 3, 80}}), sizeof out);
    assert_true(tn_transpose1xw_shape(&(tn_tensor_info){TN_F64, 1, {7}}, &out, 6, NULL));
    assert_memory_equal(&out, (&(tn_tensor_info){TN_F64, 2, {2, 6}}), sizeof out);
    assert_true(tn_interleave4x4_shape(&(tn_tensor_info){TN_I16, 3, {2, 9, 5}}, &out, NULL));
    assert_memory_equal(&out, (&(tn_tensor_info){TN_I16, 3, {2, 3, 20}}), sizeof out);
}

static void expect_invalid(const tn_tensor_info *source, tn_tensor_info *destination, int width,
                           const char *reason) {
    char error[TN_MESSAGE_BYTES];
    assert_false(tn_transpose1xw_validate(source, destination, width, error));
    assert_string_equal(error, reason);
    assert_null(tn_transpose1xw_new(source, destination, width, NULL, error));
    assert_string_equal(error, reason);
}

TEST(validates) {
    typedef tn_tensor_info info;
    info in = {TN_F32, 2, {2, 5}}, out = {TN_F32, 2, {2, 8}}, empty = {0};
    assert_true(tn_transpose1xw_validate(&in, &out, 0, NULL));
    assert_true(tn_transpose1xw_validate(&in, &empty, 0, NULL));
    assert_true(tn_interleave4x4_validate(&in, &(info){TN_F32, 2, {1, 20}}, NULL));
    assert_false(tn_interleave4x4_validate(&in, &out, NULL));
    expect_invalid(NULL, &out, 0, "the source is null");
    expect_invalid(&in, NULL, 0, "the destination is null");
    expect_invalid(&(info){TN_NO_TYPE, 2, {2, 5}}, &empty, 0, "the element type is unknown (0)");
    expect_invalid(&in, &(info){(tn_type)99, 2, {2, 8}}, 0, "the element type is unknown (99)");
    expect_invalid(&in, &(info){TN_I32, 2, {2, 8}}, 0,
                   "the destination has type i32, but the source has f32");
    expect_invalid(&in, &(info){TN_F32, 1, {16}}, 0, "the destination has rank 1, but needs 2");
    expect_invalid(&in, &out, 8, "extent 0 of the destination is 2, but must be 1");
    expect_invalid(&in, &empty, 6,
                   "the width 6 is no positive multiple of 4, which is 16 bytes of f32");
    expect_invalid(&(info){TN_F32, 13, {0}}, &empty, 0,
                   "the source has rank 13, which is outside 1 to 12");
    expect_invalid(&(info){TN_F32, 2, {2, -5}}, &empty, 0,
                   "extent 1 of the source is negative: -5");
    expect_invalid(&(info){TN_U8, 2, {INT64_MAX / 2, 1}}, &empty, 0,
                   "the size of the destination overflows");
    assert_null(tn_transpose1xw_new(&in, &empty, 0, &(tn_options){.target = "z80"}, NULL));
    assert_memory_equal(&empty, &(info){0}, sizeof empty);
}

/* Packs the elements in a window by the two formulas. A width of 0 stands for Interleave4x4. */
static void pack_by_formula(const tn_tensor_info *in, int64_t width, const tn_subrange window[3],
                            const uint8_t *source, uint8_t *destination) {
    int64_t rows = in->shape[1], columns = in->shape[2], size = tn_type_size(in->type);
    int64_t tall = width ? 1 : 4, wide = width ? width : 1;
    int64_t padded_rows = (rows + tall - 1) / tall * tall,
            padded_columns = (columns + wide - 1) / wide * wide;
    for (int64_t b = window[0].begin; b < window[0].end; b++)
        for (int64_t y = window[1].begin; y < window[1].end || y % tall; y++)
            for (int64_t x = window[2].begin; x < window[2].end || x % wide; x++) {
                int64_t at = width ? x / width * rows * width + y * width + x % width
                                   : y / 4 * columns * 4 + 4 * x + y % 4;
                uint8_t *element = destination + size * (b * padded_rows * padded_columns + at);
                if (y < rows && x < columns)
                    memcpy(element, source + size * ((b * rows + y) * columns + x), (size_t)size);
                else
                    memset(element, 0, (size_t)size);
            }
}

static void expect_packing(tn_tensor_info in, int width) {
    tn_tensor_info out = {0};
    char error[TN_MESSAGE_BYTES];
    tn_packer *packer = width ? tn_transpose1xw_new(&in, &out, width, NULL, error)
                              : tn_interleave4x4_new(&in, &out, NULL, error);
    if (!packer)
        fail_msg("%s", error);
    size_t bytes = byte_count(&out);
    uint8_t *source = random_bytes(byte_count(&in));
    uint8_t *expected = filled_bytes(bytes, UNTOUCHED), *found = filled_bytes(bytes, UNTOUCHED);

    /* After each of twelve windows, just the elements of those so far have been written. */
    const tn_subwindow whole = tn_packer_window(packer);
    for (int part = 0; part < 12; part++) {
        tn_subwindow window = {{tn_subrange_part(whole.ranges[0], part % 2, 2),
                                tn_subrange_part(whole.ranges[1], part / 2 % 2, 2),
                                tn_subrange_part(whole.ranges[2], part / 4, 3)}};
        assert_int_equal(tn_packer_run(packer, source, found, &window), TN_OK);
        pack_by_formula(&in, width, window.ranges, source, expected);
        assert_memory_equal(found, expected, bytes);
    }
    pack_by_formula(&in, width, whole.ranges, source, expected);
    assert_memory_equal(found, expected, bytes);

    memset(found, UNTOUCHED, bytes);
    assert_int_equal(tn_packer_run(packer, source, found, NULL), TN_OK);
    assert_memory_equal(found, expected, bytes);
    free(source);
    free(expected);
    free(found);
    tn_packer_free(packer);
}

TEST(packs_each_element_size_whole_and_in_windows) {
    for (int i = 0; i < TN_COUNT(type_of_each_size); i++) {
        tn_tensor_info in = {
            type_of_each_size[i], 3, {1 + rand() % 3, 1 + rand() % 40, 1 + rand() % 99}};
        expect_packing(in, 16 / tn_type_size(in.type));
        expect_packing(in, 0);
    }
    expect_packing((tn_tensor_info){TN_F32, 3, {2, 7, 150}}, 64);
    expect_packing((tn_tensor_info){TN_I16, 3, {1, 3, 5}}, 24);
    expect_packing((tn_tensor_info){TN_F32, 3, {2, 0, 5}}, 4);
}

TEST(refuses_a_window_outside_the_source_or_off_its_steps) {
    static const tn_subrange refused[] = {{-4, 4, 4}, {0, 12, 4}, {1, 4, 4}, {0, 6, 4}, {8, 4, 4}};
    const float source[10] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
    const float expected[12] = {[8] = 9, 10};
    float destination[12] = {0};
    tn_packer *packer = tn_transpose1xw_new(&(tn_tensor_info){TN_F32, 1, {10}},
                                            &(tn_tensor_info){0}, 0, NULL, NULL);
    for (int i = 0; i < TN_COUNT(refused); i++)
        assert_int_equal(tn_packer_run(packer, source, destination, &(tn_subwindow){{refused[i]}}),
                         TN_ERROR_BOUNDS);
    assert_int_equal(tn_packer_run(packer, NULL, destination, NULL), TN_ERROR_ARGUMENT);
    assert_int_equal(tn_packer_run(NULL, source, destination, NULL), TN_ERROR_ARGUMENT);
    assert_int_equal(tn_packer_run(packer, source, destination, &(tn_subwindow){{{8, 10, 4}}}),
                     TN_OK);
    assert_memory_equal(destination, expected, sizeof expected);
    tn_packer_free(packer);
}

TEST(shares_out_a_range_evenly) {
    static const int64_t bounds[] = {4, 8, 16, 22};
    for (int part = 0; part < 3; part++) {
        tn_subrange share = tn_subrange_part((tn_subrange){4, 22, 4}, part, 3);
        assert_int_equal(share.begin, bounds[part]);
        assert_int_equal(share.end, bounds[part + 1]);
    }
    assert_int_equal(tn_subrange_part((tn_subrange){4, 22, 4}, 3, 3).end, 4);
    assert_int_equal(tn_subrange_part((tn_subrange){0, INT64_MAX, 2}, 6, 7).end, INT64_MAX);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(converts_between_the_usual_layouts),
        cmocka_unit_test(converts_between_random_layouts),
        cmocka_unit_test(takes_a_stored_shape),
        cmocka_unit_test(refuses_a_bad_conversion),
        cmocka_unit_test(transposes_1xw),
        cmocka_unit_test(gives_shapes),
        cmocka_unit_test(validates),
        cmocka_unit_test(packs_each_element_size_whole_and_in_windows),
        cmocka_unit_test(refuses_a_window_outside_the_source_or_off_its_steps),
        cmocka_unit_test(shares_out_a_range_evenly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
