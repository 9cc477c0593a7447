/* Products of narrow weights: the steps that they take, and random formats under random schedules.
 * TENON_FORMATS=N draws that many of each, in place of a few dozen. */
#include "tests/support/dice.h"
#include "tests/support/expect.h"

#include <string.h>

#define BLOCKS                                                                                     \
    "kernel f(W: const u8[N, B, 9], q: i8[M, B, 16], d: f32[M, B]) -> (Y: f32[M, N]) {\n"          \
    "  scale[j in N, b in B] = f32(W[j, b, 0] & 3)\n"                                              \
    "  value[j in N, b in B, k in 16] = i32(W[j, b, 1 + k % 8] >> u8(k / 8 * 4) & 15) - 8\n"       \
    "  T[i in M, j in N, b in B] = sum(value[j, b, k] * i32(q[i, b, k]) for k in 16)\n"            \
    "  Y[i, j] = sum(scale[j, b] * d[i, b] * f32(T[i, j, b]) for b in B)\n}\n"
#define ZERO_POINTS                                                                                \
    "kernel f(X: u8[M, K], W: const u8[N, K], z: const u8[N], x0: i32) -> (Y: i32[M, N]) {\n"      \
    "  Y[i, j] = sum((i32(X[i, k]) - x0) * (i32(W[j, k]) - i32(z[j])) for k in K)\n}\n"
#define BYTES "W = 0 255 128 127 17 240 99 201 15 66 131 8 250"
#define VNNI "x86-64-v4+avx512vnni"

TEST(embed) {
    const char *const schedules[] = {
        "Y.embed(T); Y.compute_root()",
        "Y.embed(T); o, n = Y.split(j, 8); Y.reorder(o, b, k, i, n); Y.reorder(i, o, b, k); "
        "Y.vectorize(n)",
        "Y.embed(T); o, n = Y.split(k, 5); Y.unroll(n); p, m = Y.split(b, 2); Y.unroll(m)",
        "Y.embed(T); Y.reorder(b, i, j); L = Y.cache_write(b)"};
    for (int i = 0; i < TN_COUNT(schedules); i++)
        expect_both_ways(.kernel = BLOCKS, .schedule = schedules[i], .sizes = "M=3 N=11 B=5",
                         .inputs = BYTES);
    expect_steps(BLOCKS, "Y.embed(T); Y.compute_root()", "M=3 N=2 B=0");
    expect_refusal(BLOCKS, "Y.embed(value)", "'value' must be an unscheduled temporary that sums");
    expect_refusal(BLOCKS, "Y.embed(T); Y.reorder(k, b)", "must stay outside 'k'");
    expect_refusal(BLOCKS, "Y.embed(T); Y.reorder(b, k, j)", "only the tile may lie inside it");
    expect_refusal(BLOCKS, "Y.embed(T); Y.vectorize(k)", "cannot be vectorized");
    expect_refusal(BLOCKS, "Y.embed(T); f = Y.fuse(b, k)", "only one of 'b' and 'k' belongs");
    expect_refusal(BLOCKS, "Y.embed(T); R = Y.rfactor(b)", "has an embedded sum");
    expect_refusal(BLOCKS, "Y.embed(T); U = Y.factor(b)", "rewrite it before that step");
}

TEST(a_sum_that_starts_from_a_read_keeps_that_stage) {
    expect_both_ways(.kernel = ZERO_POINTS, .schedule = "U = Y.sign(W)", .sizes = "M=3 N=5 K=7",
                     .inputs = BYTES);
    expect_both_ways(.kernel = BLOCKS, .sizes = "M=3 N=5 B=2", .inputs = BYTES,
                     .schedule = "value.condense(); value.inline(); T.unbias(value.part)");
}

TEST(unbias_and_sign) {
    const char *const schedules[] = {"Y.unbias(X)", "Y.unbias(W)", "Y.unbias(X); U = Y.sign(W)",
                                     "U = Y.sign(X); V = Y.sign(W)"};
    for (int i = 0; i < TN_COUNT(schedules); i++)
        expect_both_ways(.kernel = ZERO_POINTS, .schedule = schedules[i], .sizes = "M=3 N=5 K=7",
                         .inputs = BYTES "; X = 255 0 3 200 128; z = 255 0 77; x0 = 2147483647");
    expect_refusal(ZERO_POINTS, "Y.unbias(X); Y.unbias(X)", "with a z that stays the same");
    expect_refusal(ZERO_POINTS, "U = Y.unsign(W)", "with 'W' an i8 tensor");
    expect_refusal(BLOCKS, "U = T.sign(q)", "with 'q' a u8 tensor");
}

TEST(squeeze) {
    const char *start = "value.condense(); value.inline(); o, n = T.split(k, %d)\n"
                        "P = T.pack(value.part); P.squeeze(%s)";
    expect_both_ways(.kernel = BLOCKS, .schedule = test_format(start, 2, "n"),
                     .sizes = "M=3 N=5 B=2", .inputs = BYTES);
    expect_refusal(BLOCKS, test_format(start, 4, "n"), "not known to hold bytes from 0 to 3");
    expect_refusal(BLOCKS, test_format(start, 2, "o"), "the inner loop of a split by 2, 4 or 8");
    expect_refusal(BLOCKS, "T.squeeze(k)", "'T' must be a pack");
}

static const char *chosen_for(const char *kernel, const char *sizes, const char *target) {
    return expect_shown(TN_SHOW_SCHEDULE, .kernel = kernel, .sizes = sizes, .target = target);
}

TEST(blocks_and_zero_points_reach_each_dot_instruction) {
    static const char *const targets[][3] = {{VNNI, "vpdpbusd_512_swapped", "vpdpbusd_512"},
                                             {"x86-64-v3", "pmaddubsw_256_swapped", "pmaddwd_256"},
                                             {"aarch64:neoverse-n1", "sdot", "udot"},
                                             {"aarch64:neoverse-v2", "smmla", "ummla"}};
    for (int i = 0; i < TN_COUNT(targets); i++) {
        const char *steps = chosen_for(BLOCKS, "?M=9 N=96 B=8", targets[i][0]);
        expect_contains(steps, "Y.embed(T)");
        expect_contains(steps, ".squeeze(");
        expect_contains(steps, test_format(", %s)", targets[i][1]));
        expect_contains(chosen_for(ZERO_POINTS, "M=64 N=96 K=128", targets[i][0]),
                        test_format(", %s)", targets[i][2]));
    }
    expect_everywhere(.kernel = BLOCKS, .sizes = "?M=1 N=70 B=5", .inputs = BYTES);
    expect_everywhere(.kernel = BLOCKS, .sizes = "M=11 N=70 B=5", .inputs = BYTES);
    expect_everywhere(.kernel = ZERO_POINTS, .sizes = "M=11 N=37 K=45",
                      .inputs = BYTES "; X = 255 0 3 200 128; z = 255 0 77; x0 = 121");
}

/* 16 products of 15 and -128 just fit 16 bits, and so do 2 of 127 and -128. */
TEST(sums_in_16_bits_never_overflow) {
    static const int cases[][2] = {{15, 32}, {15, 33}, {15, 64},  {31, 16},
                                   {31, 32}, {63, 12}, {127, 32}, {255, 32}};
    for (int i = 0; i < TN_COUNT(cases); i++) {
        int greatest = cases[i][0], terms = cases[i][1];
        const char *kernel = test_format(
            "kernel f(W: const u8[24, 2, K], q: i8[4, 2, K], d: i32[4, 2]) -> (Y: i32[4, 24]) {\n"
            "  T[i in 4, j in 24, b in 2] = sum(i32(W[j, b, k] & %d) * i32(q[i, b, k]) for k in "
            "K)\n"
            "  Y[i, j] = sum(d[i, b] * T[i, j, b] for b in 2)\n}\n",
            greatest);
        const char *sizes = test_format("K=%d", terms);
        expect_everywhere(.kernel = kernel, .sizes = sizes, .inputs = "W = 255; q = -128; d = 1",
                          .outputs = test_format("Y = %d", 2 * terms * greatest * -128));
        assert_int_equal(strstr(chosen_for(kernel, sizes, "x86-64-v3"), "pmaddubsw") != NULL,
                         greatest < 255);
    }
}

TEST(bf16_is_cast_once_and_a_layout_is_not_packed_again) {
    const char *target = "x86-64-v4+avx512bf16";
    expect_contains(
        chosen_for("kernel f(X: f32[64, 96], W: const f32[96, 96]) -> (Y: f32[64, 96]) relaxed {"
                   "  Y[i, j] = sum(f32(bf16(X[i, k])) * f32(bf16(W[k, j])) for k in 96) }",
                   NULL, target),
        "vdpbf16ps_512");
    const char *steps = chosen_for(
        "kernel f(X: bf16[64, 96], W: bf16[96, 96] layout(NK -> NK48n2k)) -> (Y: f32[64, 96]) "
        "relaxed { Y[i, j] = sum(f32(X[i, k]) * f32(W[j, k]) for k in 96) }",
        NULL, target);
    expect_contains(steps, "vdpbf16ps_512");
    assert_null(strstr(steps, "pack"));
}

TEST(prepared_weights_stay_as_narrow_as_they_came) {
    const char *loops =
        expect_shown(TN_SHOW_LOOPS, .kernel = BLOCKS, .sizes = "?M=1 N=1920 B=64", .target = VNNI);
    expect_contains(loops, test_format("buffer Y_value_part: u8[%d]", 1920 * 64 * 16 / 2));
    expect_contains(loops, test_format("buffer Y_scale_part: u8[%d]", 1920 * 64));
    loops = expect_shown(TN_SHOW_LOOPS, .sizes = "?M=1", .target = VNNI, .threads = 1,
                         .kernel =
                             "kernel f(X: f32[M, 256], W: const f16[960, 256]) -> (Y: f32[M, 960])"
                             "{ Y[i, j] = sum(X[i, k] * f32(W[j, k]) for k in 256) }");
    expect_contains(loops, test_format("buffer Y_W: f16[%d]", 960 * 256));
}

TEST(run_time_sizes_are_not_rounded_up_to_whole_blocks) {
    trial t = {"kernel f(X: f32[M, K], W: const f16[N, K]) -> (Y: f32[M, N]) {"
               "  Y[i, j] = sum(X[i, k] * f32(W[j, k]) for k in K) }",
               .sizes = "?M=7 ?N=70 ?K=1100", .target = "x86-64-v3", .threads = 1};
    expect_trial_at(TEST_PLACE, t);
    expect_contains(expect_shown_at(TEST_PLACE, TN_SHOW_LOOPS, t),
                    "buffer Y_W: f16[16 * ((N + 15) / 16) * ((K + 15) / 16) * min(K, 16)]");
    /* A split of an inner half has a tail that the copy does not stop at. */
    static const char *const splits[] = {"a, b = Y.split(k, 5); c, d = Y.split(a, 3)",
                                         "a, b = Y.split(k, 7); c, d = Y.split(b, 3)",
                                         "a, b = Y.split(k, 5); Y.reorder(j, a, b)"};
    for (int i = 0; i < TN_COUNT(splits); i++)
        expect_trial(.kernel = t.kernel, .sizes = "?M=2 ?N=3 ?K=17",
                     .schedule = test_format("%s; P = Y.pack(W)", splits[i]));
}

/* Neither the image nor the weights are contiguous along the channels of the result. */
TEST(a_planar_convolution_has_its_prepared_weights_in_the_lanes) {
    const char *kernel =
        "kernel f(X: u8[32, 6, 7], W: const i8[32, 32, 3, 3]) -> (Y: i32[32, 6, 7]) {"
        "  Y[n, y, x] = sum(i32(pad(X[c, y + r - 1, x + s - 1], 9)) * i32(W[n, c, r, s])"
        "                   for c in 32, r in 3, s in 3) }";
    expect_contains(chosen_for(kernel, NULL, "x86-64-v3"), "tensorize(ni, pmaddwd_256)");
    expect_everywhere(.kernel = kernel, .inputs = "X = 255 0 3 200 128");
}

#define NIBBLE "W[j, k / 2] >> u8(k % 2 * 4) & 15"

/* A tile with the lanes along the sum would be as fast for one row, but has no pack. */
TEST(weights_of_four_bits_are_squeezed_for_a_single_row_of_floats) {
    trial t = {"kernel f(W: const u8[96, 64], X: f32[1, 128]) -> (Y: f32[1, 96]) {"
               "  Y[i, j] = sum(f32(" NIBBLE ") * X[i, k] for k in 128) }",
               .inputs = BYTES, .target = "x86-64-v3"};
    expect_trial_at(TEST_PLACE, t);
    expect_contains(expect_shown_at(TEST_PLACE, TN_SHOW_LOOPS, t),
                    test_format("buffer Y_Y_part: u8[%d]", 96 * 64));
}

/* The scheduler guesses less for a bounded size, or for one of many, than for any other. */
TEST(weights_are_condensed_whatever_their_sizes_are_guessed_to_be) {
    expect_contains(chosen_for("kernel f(W: const u8[N, K], X: i8[M, 2 * K]) -> (Y: i32[M, N]) {"
                               "  Y[i, j] = sum((i32(" NIBBLE
                               ") - 8) * i32(X[i, k]) for k in 2 * K) }\n"
                               "schedule f when(N <= 24) {}\nschedule f { Y.compute_root() }",
                               "?M=9 ?N=16 ?K=8", VNNI),
                    ".squeeze(");
}

static const char *random_bytes(dice *d, int least) {
    tn_text text = {0};
    for (int i = 0; i < 101; i++)
        tn_append(test_context(), &text, " %d",
                  least +
                      (dice_chance(d, 20) ? 255 * dice_between(d, 0, 1) : dice_between(d, 0, 255)));
    return text.items;
}

/* The weight k of block b in row j, from the bytes after the block's first. */
static const char *random_weight(dice *d, int block) {
    int bits = DICE_INT(d, 1, 2, 2, 3, 4, 4, 4, 5, 8, 8, 8), fields = 8 / bits;
    const char *at =
        dice_chance(d, 50) || block % fields
            ? test_format("k / %d] >> u8(k %% %d * %d)", fields, fields, bits)
            : test_format("k %% %d] >> u8(k / %d * %d)", block / fields, block / fields, bits);
    const char *value = bits < 8 ? test_format("i32(W[j, b, 1 + %s & %d)", at, (1 << bits) - 1)
                                 : DICE_WORD(d, "i32(W[j, b, 1 + k])", "i32(i8(W[j, b, 1 + k]))");
    return DICE_WORD(d, value, value, test_format("(%s - %d)", value, 1 << (bits - 1)),
                     test_format("(%s - i32(z[j, b]))", value), test_format("(2 * %s - 1)", value),
                     test_format("(7 - %s)", value));
}

/* In f32 the rows hold small numbers, so that every order of the sums is exact. */
static trial random_product(dice *d) {
    int block = DICE_INT(d, 5, 8, 12, 16, 32, 32, 32, 64);
    bool is_float = dice_chance(d, 50), is_unsigned = !is_float && dice_chance(d, 50);
    const char *type = is_float ? "f32" : "i32", *constant = dice_chance(d, 80) ? "const " : "";
    const char *weight = random_weight(d, block), *row = "i32(q[i, b, k])", *temporaries = "";
    row = DICE_WORD(d, row, row, "(i32(q[i, b, k]) - 3)", "(i32(q[i, b, k]) + i32(d[i, b]))");
    if (dice_chance(d, 50)) {
        temporaries = test_format("  value[j in N, b in B, k in %d] = %s\n", block, weight);
        weight = "value[j, b, k]";
    }
    const char *scale = test_format(
        DICE_WORD(d, "%s(W[j, b, 0] & 3)", "%s(z[j, b] >> 6)", "%s(z[j, 0] & 1)", "%s(2)"), type);
    const char *product = dice_chance(d, 50) ? test_format("%s * %s", weight, row)
                                             : test_format("%s * %s", row, weight);
    const char *term = test_format("%s * d[i, b] * %s(T[i, j, b])", scale, type);
    term = DICE_WORD(d, term, term, test_format("%s - %s * d[i, b]", term, scale),
                     test_format("max(%s, 0)", term));
    const char *result =
        dice_chance(d, 80) ? test_format("T[i in M, j in N, b in B] = sum(%s for k in %d)\n"
                                         "  Y[i, j] %s sum(%s for b in B)",
                                         product, block, DICE_WORD(d, "=", "=", "+="), term)
                           : test_format("Y[i, j] = sum(%s * %s(%s) * %s(%s) for b in B, k in %d)",
                                         scale, type, weight, type, row, block);
    return (trial){
        test_format("kernel f(W: %su8[N, B, %d], z: %su8[N, B], q: %s[M, B, %d], d: %s[M, B])\n"
                    "    -> (Y: %s[M, N]) {\n%s  %s\n}\n",
                    constant, block + 1, constant, is_unsigned ? "u8" : "i8", block, type, type,
                    temporaries, result),
        .sizes = test_format("%sM=%d %sN=%d %sB=%d", DICE_WORD(d, "", "?"),
                             DICE_INT(d, 1, 1, 2, 5, 9, 17), DICE_WORD(d, "", "", "", "?"),
                             DICE_INT(d, 1, 7, 16, 33, 48, 100), DICE_WORD(d, "", "", "", "?"),
                             DICE_INT(d, 1, 2, 3, 7, 18)),
        .inputs = test_format(
            "W =%s; z =%s%s", random_bytes(d, 0), random_bytes(d, 0),
            is_float ? "" : test_format("; q =%s", random_bytes(d, is_unsigned ? 0 : -128))),
        .threads = DICE_INT(d, 1, 2)};
}

/* Without a byte instruction, a byte that is broadcast would be widened in every step. */
TEST(what_is_broadcast_is_widened_beforehand) {
    static const char *const cases[][2] = {
        {"kernel f(X: u8[128, 64], W: const u8[64, 96], z: const u8[96]) -> (Y: i32[128, 96]) {"
         "  Y[i, j] = sum((i32(X[i, k]) - 9) * (i32(W[k, j]) - i32(z[j])) for k in 64) }",
         "Y_X: i16["},
        {"kernel f(X: u8[12, 32], W: const i8[3, 32, 16]) -> (Y: i32[12, 16]) {"
         "  Y[x, o] = sum(i32(pad(X[x + s - 1, c], 7)) * i32(W[s, c, o]) for s in 3, c in 32) }",
         "Y_X: i16["}};
    for (int i = 0; i < TN_COUNT(cases); i++) {
        trial t = {.kernel = cases[i][0], .target = "x86-64-v3"};
        expect_trial_at(TEST_PLACE, t);
        expect_contains(expect_shown_at(TEST_PLACE, TN_SHOW_LOOPS, t), cases[i][1]);
    }
}

TEST(packs_hold_the_floats_that_are_made_of_narrow_integers) {
    static const char *const cases[][2] = {{"f32(A[i, k])", "Y_A: f32["},
                                           {"f32(A[i, k] >> 1)", "Y_A: i8["}};
    for (int i = 0; i < TN_COUNT(cases); i++) {
        trial t = {.kernel = test_format("kernel f(A: i8[9, 7], B: u16[7, 20]) -> (Y: f32[9, 20]) {"
                                         "  Y[i, j] = sum(%s * f32(B[k, j]) for k in 7) }",
                                         cases[i][0]),
                   .schedule = "Y_A = Y.pack(A); Y_B = Y.pack(B)",
                   .inputs = "A = -128 127 3 -1; B = 9000 0 77"};
        expect_trial_at(TEST_PLACE, t);
        expect_contains(expect_shown_at(TEST_PLACE, TN_SHOW_LOOPS, t), cases[i][1]);
    }
}

TEST(random_formats_under_automatic_schedules) {
    for (int i = 0; i < number_from_environment("TENON_FORMATS", 40); i++) {
        dice d = {(uint64_t)i, 0};
        trial t = random_product(&d);
        t.target = DICE_WORD(&d, "host", "host", "host", "host", "x86-64-v3", "x86-64-v3",
                             "aarch64:neoverse-n1", "aarch64:neoverse-v2");
        expect_trial_at(TEST_PLACE, t);
    }
}

/* Tails at each level, and loops over the results anywhere among them. */
static const char *random_embedding(dice *d) {
    const char *plain[] = {"ii", "ji"}, *order[] = {"bo", "bi", "ko", "ki"};
    tn_text text = {0};
    tn_context *c = test_context();
    tn_append(c, &text, "Y.embed(T)\n");
    for (const char *axis = "ijbk"; *axis; axis++)
        tn_append(c, &text, "%co, %ci = Y.split(%c, %d)\n", *axis, *axis, *axis,
                  *axis == 'k' ? DICE_INT(d, 2, 4, 5) : dice_between(d, 1, *axis == 'j' ? 9 : 3));
    int places[] = {dice_between(d, 0, 3), dice_between(d, 0, 3)}, outside = dice_between(d, 0, 1);
    tn_append(c, &text, "Y.reorder(%sio, jo", outside ? "bo, " : "");
    for (int at = 0; at < TN_COUNT(order); at++) {
        tn_append(c, &text, at < outside ? "" : ", %s", order[at]);
        for (int p = 0; p < TN_COUNT(plain); p++)
            tn_append(c, &text, places[p] == at ? ", %s" : "", plain[p]);
    }
    tn_append(c, &text, ")\nY.unroll(ii)\nY.%s(ji)\n%s\n%s\n%s\n",
              DICE_WORD(d, "vectorize", "vectorize", "unroll"), DICE_WORD(d, "", "Y.unroll(ki)"),
              DICE_WORD(d, "", "Y.unroll(bi)"),
              DICE_WORD(d, "", "P = Y.pack(q)", "P = Y.pack(q, io)", "Y.parallel(jo)"));
    return text.items;
}

TEST(random_formats_under_random_schedules) {
    for (int i = 0; i < number_from_environment("TENON_FORMATS", 30); i++) {
        dice d = {(uint64_t)i, (uint64_t)1 << 32};
        trial t = random_product(&d);
        t.schedule = random_embedding(&d);
        if (strstr(t.kernel, "T["))
            expect_trial_at(TEST_PLACE, t);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(embed),
        cmocka_unit_test(a_sum_that_starts_from_a_read_keeps_that_stage),
        cmocka_unit_test(unbias_and_sign),
        cmocka_unit_test(squeeze),
        cmocka_unit_test(blocks_and_zero_points_reach_each_dot_instruction),
        cmocka_unit_test(sums_in_16_bits_never_overflow),
        cmocka_unit_test(bf16_is_cast_once_and_a_layout_is_not_packed_again),
        cmocka_unit_test(prepared_weights_stay_as_narrow_as_they_came),
        cmocka_unit_test(weights_of_four_bits_are_squeezed_for_a_single_row_of_floats),
        cmocka_unit_test(weights_are_condensed_whatever_their_sizes_are_guessed_to_be),
        cmocka_unit_test(run_time_sizes_are_not_rounded_up_to_whole_blocks),
        cmocka_unit_test(a_planar_convolution_has_its_prepared_weights_in_the_lanes),
        cmocka_unit_test(what_is_broadcast_is_widened_beforehand),
        cmocka_unit_test(packs_hold_the_floats_that_are_made_of_narrow_integers),
        cmocka_unit_test(random_formats_under_automatic_schedules),
        cmocka_unit_test(random_formats_under_random_schedules),
        cmocka_unit_test(test_under_emulation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
