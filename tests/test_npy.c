/* Reading and writing .npy files. */
#include "tests/support/expect.h"
#include "tools/command/npy.h"

#include <string.h>

typedef struct decoding {
    const char *bytes;
    size_t size;
    tn_npy array;
} decoding;

static decoding file_of(int version, const char *header, const void *data, size_t data_bytes) {
    size_t length = strlen(header), width = version == 1 ? 2 : 4;
    char *bytes = tn_allocate(test_context(), 12 + length + data_bytes);
    char *at = mempcpy(bytes, (char[]){'\x93', 'N', 'U', 'M', 'P', 'Y', (char)version, 0}, 8);
    at = mempcpy(at, (uint8_t[]){(uint8_t)length, (uint8_t)(length >> 8), 0, 0}, width);
    at = mempcpy(mempcpy(at, header, length), data, data_bytes);
    return (decoding){bytes, .size = (size_t)(at - bytes)};
}

static void decode(void *data) {
    decoding *d = data;
    d->array = tn_npy_decode(test_context(), "x.npy", d->bytes, d->size);
}

static tn_npy expect_read(decoding d) {
    if (!tn_try(test_context(), decode, &d))
        fail_msg("%s", test_context()->error);
    return d.array;
}

static void expect_unread(decoding d, const char *message) {
    assert_false(tn_try(test_context(), decode, &d));
    expect_contains(test_context()->error, test_format("x.npy: %s", message));
}

#define HEADER(type, order, shape)                                                                 \
    "{'descr': '" type "', 'fortran_order': " order ", 'shape': " shape ", }  \n"

TEST(reads_each_version_and_order) {
    const int16_t rows[] = {1, 2, 3, 4, 5, 0x106};
    const uint8_t big_columns[] = {0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 1, 6};
    const decoding files[] = {
        file_of(1, HEADER("<i2", "False", "(2, 3)"), rows, sizeof rows),
        file_of(2, HEADER(">i2", "True", "(2L, 3L)"), big_columns, sizeof rows),
        file_of(3, "{\"shape\":(2,3,),\"fortran_order\":False,\"descr\":\"=i2\"}", rows,
                sizeof rows),
    };
    for (int i = 0; i < TN_COUNT(files); i++) {
        tn_npy array = expect_read(files[i]);
        assert_int_equal(array.type, TN_I16);
        assert_int_equal(array.rank, 2);
        assert_memory_equal(array.shape, ((int64_t[]){2, 3}), 2 * sizeof(int64_t));
        assert_memory_equal(array.data, rows, sizeof rows);
    }
    tn_npy cube = expect_read(file_of(1, HEADER("|u1", "True", "(2, 3, 2)"), "agciekbhdjfl", 12));
    assert_memory_equal(cube.data, "abcdefghijkl", 12);
    assert_int_equal(expect_read(file_of(1, HEADER("<f8", "False", "()"), rows, 8)).count, 1);
    assert_int_equal(expect_read(file_of(1, HEADER("<f2", "True", "(4, 0)"), "", 0)).count, 0);
}

/* The descriptions and bytes are those of NumPy 2.4 and ml_dtypes 0.7. */
TEST(reads_bool_and_bfloat16) {
    tn_npy mask = expect_read(file_of(1, HEADER("|b1", "False", "(3,)"), "\1\0\1", 3));
    assert_int_equal(mask.type, TN_U8);
    assert_memory_equal(mask.data, "\1\0\1", 3);
    const decoding files[] = {
        file_of(1, HEADER("<V2", "False", "()"), "\xc0\x3f", 2),
        file_of(1, HEADER(">V2", "False", "()"), "\x3f\xc0", 2),
        file_of(1, HEADER("|V2", "False", "()"), "\xc0\x3f", 2), /* once loaded and saved again */
    };
    for (int i = 0; i < TN_COUNT(files); i++) {
        tn_npy array = expect_read(files[i]);
        assert_int_equal(array.type, TN_BF16);
        assert_true(tn_element_get(TN_BF16, array.data) == 1.5);
    }
}

TEST(writes_what_numpy_writes) {
    tn_npy array = {TN_BF16, 1, {2}, 2, (char[]){1, 2, 3, 4}};
    size_t size;
    const char *bytes = tn_npy_encode(test_context(), &array, &size);
    decoding wanted = file_of(
        1, test_format("%-117s\n", "{'descr': '<u2', 'fortran_order': False, 'shape': (2,), }"),
        array.data, 4);
    assert_int_equal(size, wanted.size);
    assert_memory_equal(bytes, wanted.bytes, size);
}

TEST(refuses_what_is_not_an_array) {
    const char *const cases[][2] = {
        {HEADER("<c8", "False", "()"), "the element type '<c8' is not supported"},
        {HEADER("|O", "False", "()"), "the element type '|O' is not supported"},
        {HEADER("<V1", "False", "()"), "the element type '<V1' is not supported"},
        {"{'descr': [('a', '<f4')]}", "arrays of records are not supported"},
        {HEADER("<f4", "False", "(2,)"), "its shape needs 8 bytes of data, but it has 4"},
        {HEADER("|i1", "False", "(3,)"), "its shape needs 3 bytes of data, but it has 4"},
        {HEADER("<f4", "False", "(-1,)"), "the .npy header is damaged: expected an extent"},
        {HEADER("<f4", "Maybe", "()"), "the .npy header is damaged: expected 'False'"},
        {HEADER("<f4", "False", "(99999999999999999999,)"), "an extent is too large"},
        {HEADER("<f4", "False", "(4294967296, 4294967296)"), "the array is too large"},
        {HEADER("<f4", "False", "(1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1)"),
         "the rank is above the limit of 24"},
        {"{'shape': (), 'shape': ()}", "the .npy header is damaged: unexpected key 'shape'"},
        {"{'shape': ()}", "the .npy header is damaged: expected ','"},
    };
    for (int i = 0; i < TN_COUNT(cases); i++)
        expect_unread(file_of(1, cases[i][0], "1234", 4), cases[i][1]);
    expect_unread(file_of(4, "", "", 0), ".npy version 4.0 is not supported");
    expect_unread((decoding){"PK\3\4-", .size = 5}, "this is a zip archive, such as an .npz");
    expect_unread((decoding){"PK\5\6", .size = 4}, "this is a zip archive, such as an .npz");
    decoding whole = file_of(2, HEADER("<f4", "False", "()"), "1234", 4);
    for (size_t size = 0; size < whole.size; size++)
        expect_unread((decoding){whole.bytes, .size = size}, size < 8 ? "not a .npy file"
                                                             : size < whole.size - 4
                                                                 ? "the file ends inside its header"
                                                                 : "its shape needs 4 bytes");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_each_version_and_order),
        cmocka_unit_test(reads_bool_and_bfloat16),
        cmocka_unit_test(writes_what_numpy_writes),
        cmocka_unit_test(refuses_what_is_not_an_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
