/* The layout type. */
#include "ir/layout.h"
#include "tests/support/expect.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A parsed layout that lasts as long as the enclosing block. */
#define LAYOUT(name) ((const tn_layout[]){tn_layout_parse(name)})
#define NUMBERS(...) ((const int64_t[]){__VA_ARGS__})

static void expect_name(tn_layout layout, const char *name) {
    assert_string_equal(layout.error, "");
    assert_string_equal(tn_layout_name(&layout), name);
    assert_true(tn_layout_equal(&layout, LAYOUT(name)));
}

static void expect_error(tn_layout layout, const char *error) {
    assert_non_null(tn_layout_error(&layout));
    assert_string_equal(tn_layout_error(&layout), error);
    assert_false(tn_layout_is_defined(&layout));
    assert_false(tn_layout_equal(&layout, &layout));
}

TEST(answers_questions) {
    const tn_layout *layout = LAYOUT("NCHW16c");
    char text[TN_LAYOUT_PART_BYTES];
    assert_int_equal(tn_layout_rank(layout), 5);
    assert_int_equal(tn_layout_letter(layout, 4), 'c');
    assert_int_equal(tn_layout_letter(layout, 5), 0);
    assert_int_equal(tn_layout_letter(layout, -1), 0);
    assert_string_equal(tn_layout_describe(layout, 4, text), "16c");
    assert_string_equal(tn_layout_describe(layout, 1, text), "C");
    assert_string_equal(tn_layout_describe(layout, 5, text), "");
    assert_int_equal(tn_layout_index_of(layout, 'C'), 1);
    assert_int_equal(tn_layout_index_of(layout, 'c'), 4);
    assert_int_equal(tn_layout_index_of(layout, 'h'), -1);
    assert_int_equal(tn_layout_block_size(layout, 'C'), 16);
    assert_int_equal(tn_layout_block_size(layout, 'c'), 16);
    assert_int_equal(tn_layout_block_size(layout, 'H'), -1);
    assert_int_equal(tn_layout_block_size(layout, '?'), -1);
    assert_int_equal(tn_layout_block_size(LAYOUT("OIHW4i16o4i"), 'I'), 16);
    assert_true(tn_layout_contains(layout, 'c'));
    assert_false(tn_layout_contains(layout, 'D'));
    assert_false(tn_layout_equal(layout, LAYOUT("NCHW8c")));
    expect_name(tn_layout_parse("NCHW016c"), "NCHW16c");
    expect_name(tn_layout_parse("C2147483647c"), "C2147483647c");
}

TEST(converts_letters) {
    assert_true(tn_letter_is_dimension('C') && !tn_letter_is_dimension('c'));
    assert_true(tn_letter_is_block('c') && !tn_letter_is_block('C') && !tn_letter_is_block('1'));
    assert_int_equal(tn_letter_to_block('C'), 'c');
    assert_int_equal(tn_letter_to_block('c'), 'c');
    assert_int_equal(tn_letter_to_dimension('z'), 'Z');
    assert_int_equal(tn_letter_to_dimension('Z'), 'Z');
    assert_int_equal(tn_letter_to_dimension('_'), 0);
    assert_int_equal(tn_letter_to_block('_'), 0);
}

TEST(iterates_both_ways) {
    const tn_layout *layouts[] = {LAYOUT("16cNCHW"), LAYOUT("__undef__")};
    char letters[16] = "", *end = letters;
    for (int i = 0; i < TN_COUNT(layouts); i++) {
        TN_LAYOUT_EACH (part, layouts[i])
            *end++ = part->letter;
        TN_LAYOUT_EACH_REVERSED (part, layouts[i])
            *end++ = part->letter;
    }
    assert_string_equal(letters, "cNCHWWHCNc");
}

TEST(has_an_undefined_layout) {
    const tn_layout *undefined = LAYOUT("__undef__"), *nchw = LAYOUT("NCHW");
    assert_int_equal(tn_layout_rank(undefined), 0);
    assert_false(tn_layout_is_defined(undefined));
    expect_name(tn_layout_undefined(), "__undef__");
    expect_name(tn_layout_append(undefined, nchw), "NCHW");
    expect_name(tn_layout_append(nchw, undefined), "NCHW");
    expect_name(tn_layout_append(undefined, undefined), "__undef__");
    expect_name(tn_layout_reverse(undefined), "__undef__");
    assert_false(tn_layout_convertible(undefined, undefined));
    assert_false(tn_layout_convertible(nchw, undefined));
}

TEST(combines_layouts) {
    const tn_layout *blocked = LAYOUT("NCHW16c");
    expect_name(tn_layout_split(LAYOUT("NCHW"), 'C', 4, 16), "NCHW16c");
    expect_name(tn_layout_split(LAYOUT("NCHW"), 'C', 0, 16), "16cNCHW");
    expect_name(tn_layout_reverse(blocked), "16cWHCN");
    expect_name(tn_layout_sublayout(blocked, 1, 4), "CHW16c");
    expect_name(tn_layout_sublayout(blocked, 1, INT32_MAX), "CHW16c");
    expect_name(tn_layout_sublayout(blocked, 1, 0), "__undef__");
    expect_name(tn_layout_sublayout(blocked, 5, 1), "__undef__");
    expect_name(tn_layout_sublayout(blocked, INT32_MAX, INT32_MAX), "__undef__");
    expect_name(tn_layout_append(LAYOUT("NC"), LAYOUT("HW")), "NCHW");
    assert_true(tn_layout_convertible(blocked, LAYOUT("NHWC")));
    assert_false(tn_layout_convertible(LAYOUT("NCHW"), LAYOUT("CHW")));
    assert_false(tn_layout_convertible(LAYOUT("CHW"), LAYOUT("NCHW")));
}

TEST(names_what_is_wrong_with_a_string) {
    static const char *const cases[][2] = {
        {"", "it is empty; the undefined layout is '__undef__'"},
        {"NCHWc", "block 'c' has no factor before it"},
        {"NCHW0c", "block 'c' has a factor of 0"},
        {"N16CHW", "a factor stands before the dimension 'C'; only a block has one"},
        {"N0CHW", "a factor stands before the dimension 'C'; only a block has one"},
        {"NCHWC", "dimension 'C' appears twice"},
        {"NHW16c", "block 'c' is missing its dimension 'C'"},
        {"NC_HW", "'_' is neither a letter nor a digit"},
        {"NC\xc3\xa9", "the byte 0xc3 is neither a letter nor a digit"},
        {"NCHW16", "the factor 16 has no letter after it"},
        {"NCHW4294967312c", "a factor overflows: the largest is 2147483647"},
        {"C99999999999999999999999c", "a factor overflows: the largest is 2147483647"},
        {"C65536c32768c", "the factors of 'c' overflow: their product exceeds 2147483647"},
    };
    for (int i = 0; i < TN_COUNT(cases); i++) {
        char error[TN_MESSAGE_BYTES];
        snprintf(error, sizeof error, "layout '%s': %s", cases[i][0], cases[i][1]);
        expect_error(tn_layout_parse(cases[i][0]), error);
    }
    expect_error(tn_layout_parse(NULL), "layout: the name is null");
}

TEST(holds_every_letter_with_a_block_and_no_more) {
    char name[TN_LAYOUT_NAME_BYTES], *end = name;
    for (int letter = 0; letter < 26; letter++)
        end += sprintf(end, "%c2147483647%c", 'A' + letter, 'a' + letter);
    expect_name(tn_layout_parse(name), name);
    sprintf(end, "1a");
    expect_contains(LAYOUT(name)->error, "...': it has more than 52 dimensions and blocks");
}

TEST(names_what_is_wrong_with_a_call) {
    const tn_layout *blocked = LAYOUT("NCHW16c");
    expect_error(tn_layout_sublayout(blocked, 2, 3),
                 "layout 'HW16c': block 'c' is missing its dimension 'C'");
    expect_error(tn_layout_sublayout(blocked, -1, 3), "sublayout: the position is negative");
    expect_error(tn_layout_sublayout(blocked, 1, -3), "sublayout: the length is negative");
    expect_error(tn_layout_append(blocked, LAYOUT("C")),
                 "layout 'NCHW16cC': dimension 'C' appears twice");
    expect_error(tn_layout_split(blocked, 'D', 0, 2),
                 "split: dimension 'D' is absent from 'NCHW16c'");
    expect_error(tn_layout_split(blocked, 'C', 0, 2),
                 "split: dimension 'C' is already split in 'NCHW16c'");
    expect_error(tn_layout_split(blocked, 'h', 0, 2),
                 "split: a dimension is named by a capital letter");
    expect_error(tn_layout_split(blocked, 'H', 6, 2), "split: position 6 is outside 0 to 5");
    expect_error(tn_layout_split(blocked, 'H', 0, 0), "split: the size 0 is not positive");
    expect_error(tn_layout_split(LAYOUT("H"), 'H', 1, INT64_C(1) << 32),
                 "layout 'H4294967296h': a factor overflows: the largest is 2147483647");
}

TEST(passes_an_error_on) {
    const tn_layout *bad = LAYOUT("NN"), *good = LAYOUT("C");
    expect_error(tn_layout_append(bad, good), bad->error);
    expect_error(tn_layout_append(good, bad), bad->error);
    expect_error(tn_layout_sublayout(bad, 0, 1), bad->error);
    expect_error(tn_layout_reverse(bad), bad->error);
    expect_error(tn_layout_split(bad, 'N', 0, 2), bad->error);
}

TEST(saves_and_loads_json) {
    char json[TN_LAYOUT_JSON_BYTES];
    assert_true(tn_layout_save(LAYOUT("NCHW16c"), json));
    assert_string_equal(json, "\"NCHW16c\"");
    assert_true(tn_layout_save(LAYOUT("__undef__"), json));
    expect_name(tn_layout_load(json), "__undef__");
    assert_false(tn_layout_save(LAYOUT("NN"), json));
    assert_string_equal(json, "");
    expect_name(tn_layout_load(" \"N\\u0043\"\n"), "NC");
    expect_error(tn_layout_load("[\"NC\"]"), "layout: the JSON value is not a string");
    expect_error(tn_layout_load("\"NN\""), "layout 'NN': dimension 'N' appears twice");
    expect_error(tn_layout_load(NULL), "layout: the JSON text is null");
    static const char *const malformed[] = {"NCHW", "\"NC", "\"NC\" 1", "\"NC\\u0000HW\"", ""};
    for (int i = 0; i < TN_COUNT(malformed); i++) {
        tn_layout layout = tn_layout_load(malformed[i]);
        assert_ptr_equal(strstr(layout.error, "layout: invalid JSON: "), layout.error);
    }
}

typedef const char *mapping(const tn_layout *, const tn_layout *, const int64_t *, int64_t *);

static void expect_mapping(mapping *map, const char *from, const char *to, const int64_t *numbers,
                           const int64_t *expected) {
    int64_t result[TN_LAYOUT_MAX_RANK];
    assert_null(map(LAYOUT(from), LAYOUT(to), numbers, result));
    assert_memory_equal(result, expected, (size_t)LAYOUT(to)->rank * sizeof *result);
}

TEST(maps_shapes_and_indices) {
    const int64_t *shape = NUMBERS(64, 32, 3, 3), *stored_shape = NUMBERS(4, 2, 3, 3, 4, 16, 4);
    const int64_t *index = NUMBERS(37, 27, 1, 2), *stored_index = NUMBERS(2, 1, 1, 2, 2, 5, 3);
    expect_mapping(tn_layout_map_shape, "OIHW", "OIHW4i16o4i", shape, stored_shape);
    expect_mapping(tn_layout_map_shape, "OIHW4i16o4i", "OIHW", stored_shape, shape);
    expect_mapping(tn_layout_map_index, "OIHW", "OIHW4i16o4i", index, stored_index);
    expect_mapping(tn_layout_map_index, "OIHW4i16o4i", "OIHW", stored_index, index);
    expect_mapping(tn_layout_map_shape, "NC", "16cNC", NUMBERS(0, 17), NUMBERS(16, 0, 2));
    expect_mapping(tn_layout_map_index, "NC", "16cNC", NUMBERS(5, 17), NUMBERS(1, 5, 1));
    expect_mapping(tn_layout_map_shape, "C16c", "C3c", NUMBERS(2, 16), NUMBERS(11, 3));
    expect_mapping(tn_layout_map_shape, "C", "C2c", NUMBERS(INT64_MAX),
                   NUMBERS(INT64_C(1) << 62, 2));
}

static void expect_no_mapping(mapping *map, const char *to, const int64_t *numbers,
                              const char *reason) {
    int64_t result[2] = {-7, -7};
    assert_string_equal(map(LAYOUT("C4c"), LAYOUT(to), numbers, result), reason);
    assert_true(result[0] == -7 && result[1] == -7);
}

TEST(refuses_what_has_no_mapping) {
    mapping *shape = tn_layout_map_shape, *index = tn_layout_map_index;
    expect_no_mapping(shape, "N", NUMBERS(1, 4), "the layouts have different dimensions");
    expect_no_mapping(index, "__undef__", NUMBERS(1, 1), "a layout is undefined");
    expect_no_mapping(shape, "C", NULL, "an array is null");
    expect_no_mapping(shape, "C", NUMBERS(-1, 4), "an extent is negative");
    expect_no_mapping(shape, "C", NUMBERS(1, 3), "the extent of a block differs from its factor");
    expect_no_mapping(shape, "C", NUMBERS(INT64_MAX, 4), "an extent overflows");
    expect_no_mapping(index, "C", NUMBERS(0, -1), "an index is negative");
    expect_no_mapping(index, "C", NUMBERS(0, 4), "an index lies outside its block");
    expect_no_mapping(index, "C", NUMBERS(INT64_MAX, 0), "an index overflows");
}

typedef struct storage_case {
    tn_context context;
    const char *from, *to;
    int rank;
    tn_stored_dimension stored[TN_MAX_STORED_RANK];
} storage_case;

static void find_storage(void *data) {
    storage_case *s = data;
    s->rank = tn_layout_storage(&s->context, TN_NOWHERE, s->from, s->to, s->rank, s->stored);
}

static void expect_no_storage(const char *from, const char *to, int rank, const char *error) {
    storage_case s = {.from = from, .to = to, .rank = rank};
    assert_false(tn_try(&s.context, find_storage, &s));
    assert_string_equal(s.context.error, error);
    tn_context_release(&s.context);
}

TEST(describes_a_parameters_storage) {
    static const tn_stored_dimension expected[] = {{1, 8, 0}, {1, 4, 2}, {0, 1, 0}, {1, 1, 4}};
    storage_case s = {.from = "KN", .to = "N2nK4n", .rank = 2};
    assert_true(tn_try(&s.context, find_storage, &s));
    assert_int_equal(s.rank, TN_COUNT(expected));
    for (int i = 0; i < TN_COUNT(expected); i++) {
        assert_int_equal(s.stored[i].dimension, expected[i].dimension);
        assert_int_equal(s.stored[i].divisor, expected[i].divisor);
        assert_int_equal(s.stored[i].block, expected[i].block);
    }
    expect_no_storage("KN", "NK", 3, "layout 'KN' has rank 2, but the tensor has rank 3");
    expect_no_storage("KN", "NM", 2, "layouts 'KN' and 'NM' have different dimensions");
    expect_no_storage("N4n", "N", 2,
                      "layout 'N4n' names the declared dimensions, so it cannot have blocks");
    expect_no_storage("N", "__undef__", 1,
                      "layout '__undef__' is undefined, and cannot describe a tensor");
}

/* Some order of the dimensions A, B and C, with up to four blocks anywhere among them. */
static tn_layout random_layout(void) {
    char parts[7][3] = {"A", "B", "C"}, name[16] = "", *end = name;
    int count = 3 + rand() % 5;
    for (int i = 3; i < count; i++)
        sprintf(parts[i], "%c%c", '1' + rand() % 4, 'a' + rand() % 3);
    for (; count; count--) {
        int chosen = rand() % count;
        end = stpcpy(end, parts[chosen]);
        memmove(parts[chosen], parts[count - 1], sizeof *parts);
    }
    return tn_layout_parse(name);
}

TEST(random_layouts_survive_round_trips) {
    for (int round = 0; round < 500; round++) {
        tn_layout layout = random_layout(), reversed = tn_layout_reverse(&layout);
        char json[TN_LAYOUT_JSON_BYTES];
        expect_name(tn_layout_reverse(&reversed), layout.name);
        expect_name(tn_layout_sublayout(&layout, 0, layout.rank), layout.name);
        assert_true(tn_layout_convertible(&layout, &reversed));
        assert_true(tn_layout_save(&layout, json));
        expect_name(tn_layout_load(json), layout.name);
    }
}

TEST(random_mappings_fit_commute_and_invert) {
    const tn_layout *plain = LAYOUT("ABC");
    for (int round = 0; round < 2000; round++) {
        tn_layout first = random_layout(), second = random_layout();
        int64_t shape[3], index[3], stored_shape[7], in_first[7], in_second[7];
        for (int d = 0; d < 3; d++) {
            shape[d] = 1 + rand() % 40;
            index[d] = rand() % shape[d];
        }
        assert_null(tn_layout_map_shape(plain, &first, shape, stored_shape));
        assert_null(tn_layout_map_index(plain, &first, index, in_first));
        for (int position = 0; position < first.rank; position++)
            assert_in_range(in_first[position], 0, stored_shape[position] - 1);
        assert_null(tn_layout_map_index(plain, &second, index, in_second));
        expect_mapping(tn_layout_map_index, first.name, second.name, in_first, in_second);
        expect_mapping(tn_layout_map_index, second.name, "ABC", in_second, index);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(answers_questions),
        cmocka_unit_test(converts_letters),
        cmocka_unit_test(iterates_both_ways),
        cmocka_unit_test(has_an_undefined_layout),
        cmocka_unit_test(combines_layouts),
        cmocka_unit_test(names_what_is_wrong_with_a_string),
        cmocka_unit_test(holds_every_letter_with_a_block_and_no_more),
        cmocka_unit_test(names_what_is_wrong_with_a_call),
        cmocka_unit_test(passes_an_error_on),
        cmocka_unit_test(saves_and_loads_json),
        cmocka_unit_test(maps_shapes_and_indices),
        cmocka_unit_test(refuses_what_has_no_mapping),
        cmocka_unit_test(describes_a_parameters_storage),
        cmocka_unit_test(random_layouts_survive_round_trips),
        cmocka_unit_test(random_mappings_fit_commute_and_invert),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
