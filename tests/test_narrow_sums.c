/* Sums of bytes, of their distances and of small products, whose lanes an instruction adds up. */
#include "tests/support/dice.h"
#include "tests/support/expect.h"

#include <string.h>

enum { DRAWS = 24 };

static const char *rows_of(const char *a, const char *b, const char *total, const char *term) {
    return test_format("function term(a, b) = %s\n"
                       "kernel f(A: %s[M, R, N], B: %s[M, R, N]) -> (Y: %s[M]) {\n"
                       "  Y[i] = sum(%s(term(A[i, r, k], B[i, r, k])) for r in R, k in N)\n"
                       "}\n",
                       term, a, b, total, total);
}

#define DISTANCE "abs(i32(a) - i32(b))"
#define PRODUCT "i32(a) * i32(b)"

static void expect_instruction(const char *instruction, const char *target, const char *kernel) {
    for (int is_open = 0; is_open < 2; is_open++)
        expect_contains(expect_shown(TN_SHOW_ASM, .kernel = kernel, .sizes = "M=5 R=1 N=300",
                                     .at_run_time = is_open, .target = target),
                        instruction);
}

TEST(automatic_schedules_reach_the_instructions) {
    expect_instruction("psadbw", "x86-64", rows_of("u8", "u8", "i32", DISTANCE));
    expect_instruction("psadbw", "x86-64-v3", rows_of("u8", "u8", "u64", "max(a, b) - min(a, b)"));
    expect_instruction("psadbw", "x86-64-v4", rows_of("u8", "u8", "i32", "popcount(a ^ b)"));
    expect_instruction("vpdpbusd", "x86-64:cascadelake", rows_of("i8", "u8", "i32", PRODUCT));
    expect_instruction("udot", "aarch64+dotprod", rows_of("u8", "u8", "i32", DISTANCE));
    expect_instruction("sdot", "aarch64+dotprod", rows_of("i8", "i8", "i32", PRODUCT));
}

TEST(the_largest_products_wrap_only_with_their_total) {
    const char *least = "A = -32768; B = -32768", *sizes = "M=1 R=1 N=66";
    expect_everywhere(.kernel = rows_of("i16", "i16", "i64", PRODUCT), .sizes = sizes,
                      .inputs = least, .outputs = "Y = 70866960384");
    expect_everywhere(.kernel = rows_of("i16", "i16", "i32", PRODUCT), .sizes = sizes,
                      .inputs = least, .outputs = "Y = -2147483648");
}

static const char *extremes_of(dice *d, const char *type) {
    int bits = strchr(type, '8') ? 8 : 16, least = *type == 'i' ? -(1 << (bits - 1)) : 0;
    int greatest = least + (1 << bits) - 1;
    const char *values = "";
    for (int i = 0; i < 37; i++)
        values = test_format("%s %d", values,
                             DICE_INT(d, least, greatest, dice_between(d, least, greatest)));
    return values;
}

static const char *draw_schedule(dice *d) {
    int width = DICE_INT(d, 8, 12, 16, 24, 32, 64, 100);
    const char *lanes = test_format("o, n = Y.split(k, %d); Y.vectorize(n)", width);
    switch (dice_between(d, 0, 4)) {
    case 0: return lanes;
    case 1:
        return test_format("%s; p, m = Y.split(i, 2); Y.reorder(p, r, o, m, n); Y.vectorize(m)",
                           lanes);
    case 2:
        return test_format("%s; p, m = Y.split(r, 3); Y.reorder(i, p, o, m, n); Y.vectorize(m)",
                           lanes);
    default: return NULL;
    }
}

/* Some of the terms wrap or leave the instructions' ranges, and must then not use them. */
TEST(drawn_sums_agree_with_the_interpreter) {
    dice d = {.seed = 1};
    for (int draw = 0; draw < DRAWS; draw++) {
        const char *a = DICE_WORD(&d, "u8", "u8", "u8", "i8", "i16", "u16");
        const char *b = DICE_WORD(&d, a, a, "u8", "i8");
        const char *term = DICE_WORD(&d, DISTANCE, PRODUCT, "a", "i32(a) + 1", "i16(a) * i16(b)",
                                     "abs(i16(a) - i16(b))", "abs(i8(a) - i8(b))", "u8(a) - u8(b)",
                                     "(i32(a) - i32(b)) * (i32(a) - i32(b))", "i32(a) * 3",
                                     "select(i32(a) > i32(b), 1, 0)");
        const char *first = extremes_of(&d, a);
        trial t = {.kernel = rows_of(a, b, DICE_WORD(&d, "i32", "u32", "i64", "u64"), term)};
        t.inputs = test_format("A = %s; B = %s", first, extremes_of(&d, b));
        t.schedule = draw_schedule(&d);
        t.sizes = test_format("M=3 R=4 N=%d", DICE_INT(&d, 1, 16, 33, 64, 150));
        t.at_run_time = dice_chance(&d, 40);
        expect_everywhere_at(TEST_PLACE, t);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(automatic_schedules_reach_the_instructions),
        cmocka_unit_test(the_largest_products_wrap_only_with_their_total),
        cmocka_unit_test(drawn_sums_agree_with_the_interpreter),
        cmocka_unit_test(test_under_emulation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
