/* The rules under "Bounds" in docs/language.md, by example and against brute force. */
#include "ir/integer.h"
#include "tests/support/dice.h"
#include "tests/support/modules.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/tenon.h>

static const char *reading(const char *read) {
    return test_format("kernel f(X: i32[W], s: i64) -> (Y: i32[M, N]) { Y[i, j] = %s }", read);
}

static void expect_read(const char *read, const char *sizes, int64_t s, const char *outputs) {
    expect_both_ways(.kernel = reading(read), .sizes = sizes,
                     .inputs = test_format("X = 10 11 12 13 14 15 16 17; s = %" PRId64, s),
                     .outputs = outputs ? test_format("Y = %s", outputs) : NULL);
}

TEST(an_absolute_value_is_not_negative) {
    expect_read("X[abs(i - j)]", "W=3 M=3 N=3", 0, "10 11 12 11 10 11 12 11 10");
    expect_read("X[min(abs(i - j), W - 1)]", "W=2 M=2 N=4", 0, "10 11 11 11 11 10 11 11");
    expect_read("X[abs(j - 2)]", "W=3 M=1 N=5", 0, "12 11 10 11 12");
    expect_read("X[abs(s)]", "W=8 M=1 N=1", -7, "17");
    expect_read("X[W - 1 - abs(W - 1 - abs(j - 2))]", "W=4 M=1 N=8", 0, "12 11 10 11 12 13 12 11");
}

TEST(a_clamp_counts_where_it_changes_nothing) {
    expect_read("X[clamp(max(i, j) - j, 0, W - 1)]", "W=2 M=3 N=2", 0, "10 10 11 10 11 11");
    expect_read("X[(max(i, j) - j) % 4 * (W - 5)]", "W=6 M=3 N=2", 0, "10 10 11 10 12 11");
}

TEST(a_product_keeps_the_bounds_of_its_factors) {
    expect_read("X[j * (N - 1)]", "W=5 M=1 N=3", 0, "10 12 14");
    expect_read("X[(N - 1 - j) * (M - 1 - i)]", "W=3 M=2 N=3", 0, "12 11 10 10 10 10");
}

TEST(unsigned_values_wrap_below_zero) {
    static const char *const reads[] = {"select(u64(j + s) < u64(W), X[j + s], 0)",
                                        "select(u32(j + s) < u32(W), X[j + s], 0)",
                                        "select(u8(j + s) < u8(W), X[u8(j + s)], 0)",
                                        "select(u64(j + s) >= u64(W), 0, X[u64(j) + u64(s)])",
                                        "pad(X[u32(j + s)], 0)",
                                        "pad(X[u64(j + s)], 0)",
                                        "pad(X[u32(2 * (j + s)) / 2], 0)",
                                        "pad(X[u64(2 * (j + s)) / 2], 0)"};
    for (int i = 0; i < TN_COUNT(reads); i++)
        expect_read(reads[i], "W=4 M=1 N=8", -3, "0 0 0 10 11 12 13 0");
    expect_read("X[min(u64(j + s), u64(W - 1))]", "W=4 M=1 N=4", -2, "13 13 10 11");
    expect_read("X[u64(j + s) / 2]", "W=4 M=1 N=4", 3, "11 12 12 13");
}

TEST(a_hash_may_overflow) {
    expect_read("X[(u32(j) * 1664525 + 1013904223) >> 29]", "W=8 M=1 N=5000", 0, NULL);
    expect_read("X[(u64(j) * 1664525 + u64(s)) % 8]", "W=8 M=1 N=50", INT64_MAX, NULL);
    expect_read("X[(j * 1664525 + s) % 8]", "W=8 M=1 N=50", INT64_MAX, NULL);
}

TEST(a_refusal_states_only_what_is_true) {
    static const char *const cases[][3] = {
        {"X[j + 1]", "W=8 M=1 N=8", "index 1 can be 8, and the extent is 8"},
        {"X[abs(i - j) - 1]", "W=8 M=8 N=8", "index 1 can be -1,"},
        {"X[abs(j - 3) - 1]", "W=8 M=1 N=8", "index 1 may be negative,"},
        {"X[u32(j - 1)]", "W=8 M=1 N=8", "index 1 may be too large,"},
        {"select(j < 7, X[j + 3], 0)", "W=8 M=1 N=9", "index 1 can be 9,"},
        {"X[clamp(X[0], 0, 8)]", "W=8 M=1 N=1", "index 1 comes from a tensor and may be too large"},
    };
    for (int i = 0; i < TN_COUNT(cases); i++)
        expect_refusal_of(cases[i][2], .kernel = reading(cases[i][0]), .sizes = cases[i][1]);
}

TEST(a_read_that_no_sizes_make_safe_is_refused) {
    static const char *const cases[][2] = {{"X[i + 1]", "can be N,"},
                                           {"X[abs(i - j) + 1]", "can be "},
                                           {"X[j + N]", "can be N,"},
                                           {"select(i > j, X[i + 1], 0)", "can be N,"}};
    for (int i = 0; i < TN_COUNT(cases); i++)
        expect_refusal(
            test_format("kernel f(X: f32[N]) -> (Y: f32[N, N]) { Y[i, j] = %s }", cases[i][0]),
            NULL, cases[i][1]);
}

TEST(reads_that_cannot_be_proved_are_refused) {
    static const char *const reads[] = {"A[i + 1]",
                                        "A[i - 1]",
                                        "A[I[i]]",
                                        "A[i % 9 + 1]",
                                        "A[min(I[i], 7)]",
                                        "select(i < 7, A[i + 2], 0)",
                                        "select(i < 7, 0, A[i + 1])",
                                        "select(i < 7 or I[i] > 0, A[i + 1], 0)",
                                        "select(I[i] < 8, A[I[i]], 0)",
                                        "pad(A[I[i + 1]], 0)"};
    for (int i = 0; i < TN_COUNT(reads); i++)
        expect_refusal(
            test_format("kernel f(A: f32[8], I: i8[8]) -> (B: f32[8]) { B[i] = %s }", reads[i]),
            NULL, "bounds");
}

TEST(pad_clamp_remainder_and_select_are_proof) {
    static const char *const reads[] = {"pad(A[I[i]], 1)",
                                        "A[clamp(I[i], 0, 7)]",
                                        "A[I[i] % 8]",
                                        "select(I[i] >= 0 and I[i] < 8, A[I[i]], 0)",
                                        "select(I[i] < 0 or I[i] > 7, 0, A[I[i]])",
                                        "select(not i >= 7, A[i + 1], 0)",
                                        "select(i == 0, 0, A[i - 1])",
                                        "select(i > 1, sum(A[i - r] for r in 3), 0)"};
    for (int i = 0; i < TN_COUNT(reads); i++)
        expect_trial(.kernel = test_format(
                         "kernel f(A: f32[8], I: i8[8]) -> (B: f32[8]) { B[i] = %s }", reads[i]),
                     .inputs = "I = -128 127 -1 0 7 8 3 5");
}

/* Far more choices than the solver can take one by one. */
static const char *long_sum(void) {
    tn_text sum = {0};
    for (int n = 1; n <= 40; n++)
        tn_append(test_context(), &sum, "abs(i - j + %d) + ", n);
    return test_format("%s max(i, j) - j", sum.items);
}

TEST(intervals_count_for_an_index_of_any_length) {
    expect_read(test_format("X[clamp(%s, 0, W - 2) + 1]", long_sum()), "W=5 M=3 N=4", 0, "14");
    expect_read(test_format("X[(%s) %% W]", long_sum()), "W=5 M=3 N=4", 0, NULL);
    expect_trial(.kernel = reading(test_format("X[%s]", long_sum())), .sizes = "?W=800 ?M=3 ?N=4",
                 .result = TN_ERROR_BOUNDS);
}

/* Random indices. The letters M, N and s stand for sizes and a scalar, or are replaced
 * by numbers. */

typedef struct drawing {
    tn_context c;
    dice dice;
    bool is_exact; /* it keeps to what the manual says is decided exactly */
    int choices;   /* how many operators other than sums and multiples it may still use */
    bool in_dividend;
} drawing;

static const char *draw_index(drawing *d, int depth);

static const char *draw_comparison(drawing *d, int depth) {
    const char *a = draw_index(d, depth), *b = draw_index(d, depth / 2);
    const char *type = d->choices > 0 ? DICE_WORD(&d->dice, "", "", "", "u64", "u32") : "";
    d->choices -= *type != 0;
    return tn_format(&d->c, "%s(%s) %s %s(%s)", type, a,
                     DICE_WORD(&d->dice, "<", "<=", ">", ">=", "==", "!="), type, b);
}

static const char *draw_test(drawing *d, int depth) {
    const char *a = draw_comparison(d, depth);
    if (d->choices <= 0 || dice_chance(&d->dice, 70))
        return a;
    d->choices--;
    const char *b = draw_comparison(d, depth / 2);
    return tn_format(&d->c, "%s(%s %s %s)", DICE_WORD(&d->dice, "", "", "not "), a,
                     DICE_WORD(&d->dice, "and", "or"), b);
}

static const char *draw_choice(drawing *d, int depth) {
    tn_context *c = &d->c;
    int kind = dice_between(&d->dice, 0, d->is_exact ? 7 : 10);
    d->choices--;
    bool was_in_dividend = d->in_dividend;
    d->in_dividend |= kind == 4 && d->is_exact;
    const char *a = draw_index(d, depth);
    d->in_dividend = was_in_dividend;
    if (kind == 0)
        return tn_format(c, "abs(%s)", a);
    if (kind == 3 || kind == 4)
        return tn_format(c, "(%s %s %d)", a, kind == 3 ? "/" : "%",
                         DICE_INT(&d->dice, 2, 3, 4, -2));
    if (kind == 5)
        return tn_format(c, "i64(%s(%s))", DICE_WORD(&d->dice, "i32", "i8", "u8", "sat_u8"), a);
    const char *b = draw_index(d, depth / 2);
    if (kind == 6)
        return tn_format(c, "select(%s, %s, %s)", draw_test(d, depth / 2), a, b);
    if (kind == 7 && d->choices-- > 0)
        return tn_format(c, "clamp(%s, %s, %s)", a, draw_index(d, 0), b);
    if (kind == 8)
        return tn_format(c, "(%s %s %s)", a, DICE_WORD(&d->dice, "*", "*", "/", "%"), b);
    if (kind == 9)
        return tn_format(c, "i64(u64(%s) %s u64(%s) %% 64)", a, DICE_WORD(&d->dice, "/", "+"), b);
    if (kind == 10)
        return tn_format(c, "i64(min(u64(%s), u64(abs(%s))))", a, b);
    return tn_format(c, "%s(%s, %s)", DICE_WORD(&d->dice, "min", "max"), a, b);
}

static const char *draw_index(drawing *d, int depth) {
    if (!depth && dice_chance(&d->dice, 20))
        return tn_format(&d->c, "i64(%d)", dice_between(&d->dice, -3, 6));
    if (!depth)
        return DICE_WORD(&d->dice, "i", "i", "i", "j", "j", "j", "M", "N",
                         d->in_dividend ? "i" : "s");
    if (d->choices > 0 && dice_chance(&d->dice, 60))
        return draw_choice(d, depth - 1);
    const char *a = draw_index(d, depth - 1), *b = draw_index(d, depth / 2);
    return tn_format(&d->c, "(%s %s %s)", a, DICE_WORD(&d->dice, "+", "-", "-", "+ 2 *", "- 3 *"),
                     b);
}

enum { MOST_AXIS = 7, MOST_POINTS = MOST_AXIS * MOST_AXIS, MOST_EXTENT = 1 << 16, NOT_READ = -1 };

typedef struct example {
    const char *index, *test;
    int64_t m, n, s;
    int64_t values[MOST_POINTS], is_read[MOST_POINTS];
    int64_t least, greatest; /* of the values that are read */
} example;

/* Draws sizes, and finds the index at each point. False if nothing is read, or too widely. */
static bool evaluate(drawing *d, example *e) {
    e->m = dice_between(&d->dice, 1, MOST_AXIS);
    e->n = dice_between(&d->dice, 1, MOST_AXIS);
    e->s = dice_between(&d->dice, -6, 6);
    tn_kernel *k = tn_kernel_parse(tn_format(&d->c,
                                             "kernel f(s: i64) -> (V: i64[M, N], R: i64[M, N]) {"
                                             "V[i, j] = %s; R[i, j] = i64(%s) }",
                                             e->index, e->test));
    if (tn_error(k))
        fail_msg("%s", tn_error(k));
    assert_int_equal(tn_interpret(&d->c, k, (void *[]){&e->s, e->values, e->is_read, &e->m, &e->n}),
                     TN_OK);
    tn_kernel_free(k);
    e->least = INT64_MAX;
    e->greatest = INT64_MIN;
    for (int at = 0; at < e->m * e->n; at++) {
        e->least = e->is_read[at] && e->values[at] < e->least ? e->values[at] : e->least;
        e->greatest = e->is_read[at] && e->values[at] > e->greatest ? e->values[at] : e->greatest;
    }
    return e->least <= e->greatest && e->least > -MOST_EXTENT / 4 && e->greatest < MOST_EXTENT / 4;
}

/* Where a tensor lies that just holds what is read, or lacks its first or its last element. */
typedef struct window {
    int64_t start, extent;
} window;

static window window_of(const example *e, int lack) {
    return (window){e->least + (lack == 1), e->greatest - e->least + (lack == 0)};
}

static void require(bool holds, const example *e, window w, const char *what) {
    if (!holds)
        fail_msg("select(%s, X[%s - (%" PRId64 ")], -1) with W=%" PRId64 " M=%" PRId64 " N=%" PRId64
                 " s=%" PRId64 ": %s",
                 e->test, e->index, w.start, w.extent, e->m, e->n, e->s, what);
}

/* Each element of the input is its own index. */
static void check_call(const drawing *d, const tn_module *module, example *e, int lack) {
    static int32_t x[MOST_EXTENT];
    int32_t y[MOST_POINTS];
    window w = window_of(e, lack);
    for (int32_t at = 0; at < w.extent; at++)
        x[at] = at;
    int result = tn_module_call(module, (void *[]){x, &e->s, &w.start, y, &w.extent, &e->m, &e->n});
    require(result != TN_OK || !lack, e, w, "it ran out of bounds");
    require(result == TN_OK || lack || !d->is_exact, e, w, "the call fails");
    for (int at = 0; result == TN_OK && at < e->m * e->n; at++)
        require(y[at] == (e->is_read[at] ? e->values[at] - w.start : NOT_READ), e, w,
                "wrong value");
}

static tn_kernel *kernel_of(drawing *d, const example *e, const char *start) {
    return tn_kernel_parse(tn_format(&d->c,
                                     "kernel f(X: i32[W], s: i64, start: i64) -> (Y: i32[M, N]) {"
                                     "Y[i, j] = select(%s, X[%s - (%s)], %d) }",
                                     e->test, e->index, start, NOT_READ));
}

static int check_at_run_time(drawing *d, example *e) {
    tn_kernel *k = kernel_of(d, e, "start");
    tn_module *module = tn_jit(k, NULL);
    int checked = 0;
    for (int n = 0; n < 12; n++) {
        if (!evaluate(d, e))
            continue;
        require(module || !d->is_exact, e, window_of(e, 0), tn_error(k));
        for (int lack = 0; module && lack < 3; lack++)
            check_call(d, module, e, lack);
        checked = module != NULL;
    }
    tn_module_free(module);
    tn_kernel_free(k);
    return checked;
}

static void check_claim(const example *e, window w, const char *error) {
    require(strstr(error, "may be out of bounds") != NULL, e, w, error);
    const char *claim = strstr(error, "can be ");
    int64_t value = claim ? strtoll(claim + strlen("can be "), NULL, 10) : 0;
    bool is_true = !claim;
    for (int at = 0; at < e->m * e->n; at++)
        is_true |= e->is_read[at] && e->values[at] - w.start == value;
    require(is_true, e, w, error);
}

static const char *with_scalar(drawing *d, const char *text, int64_t s) {
    tn_text fixed = {0};
    for (const char *at = text; *at; at++) {
        if (*at == 's' && (at == text || strchr(" (", at[-1])) && strchr(" ,)", at[1]))
            tn_append(&d->c, &fixed, "i64(%" PRId64 ")", s);
        else
            tn_append(&d->c, &fixed, "%c", *at);
    }
    return fixed.items;
}

/* Whatever is accepted although it lacks an element is run, and so is a share of the rest. */
static int check_when_fixed(drawing *d, example *e) {
    if (!evaluate(d, e))
        return 0;
    e->index = with_scalar(d, e->index, e->s);
    e->test = with_scalar(d, e->test, e->s);
    int checked = 0;
    for (int lack = 0; lack < 3; lack++) {
        window w = window_of(e, lack);
        tn_define sizes[] = {{"W", w.extent}, {"M", e->m}, {"N", e->n}};
        tn_options options = {.defines = sizes, .define_count = TN_COUNT(sizes)};
        tn_kernel *k = kernel_of(d, e, tn_format(&d->c, "%" PRId64, w.start));
        if (!tn_show(k, TN_SHOW_SCHEDULE, &options)) {
            require(lack || !d->is_exact, e, w, tn_error(k));
            check_claim(e, w, tn_error(k));
        } else if (checked++ || lack || dice_chance(&d->dice, 10)) {
            tn_module *module = tn_jit(k, &options);
            require(module != NULL, e, w, tn_error(k));
            check_call(d, module, e, lack);
            tn_module_free(module);
        }
        tn_kernel_free(k);
    }
    return checked > 0;
}

typedef struct span {
    int64_t least, greatest;
} span;

static span hull(span a, span b) {
    return (span){tn_smaller(a.least, b.least), tn_larger(a.greatest, b.greatest)};
}

static span scaled(span a, int64_t factor) {
    int64_t x = a.least * factor, y = a.greatest * factor;
    return (span){tn_smaller(x, y), tn_larger(x, y)};
}

/* Draws an index of any operators that have plain intervals, and gives its interval. */
static span draw_with_interval(drawing *d, const example *e, int depth, tn_text *text) {
    static const char *const forms[][3] = {
        {"(", " + ", ")"},   {"(", " - ", ")"},   {"(", " * ", ")"},
        {"min(", ", ", ")"}, {"max(", ", ", ")"}, {"select(i < j, ", ", ", ")"},
        {"abs(", "", ")"},   {"(", "", " / 5)"},  {"(", "", " % 11)"}};
    if (!depth) {
        int leaf = dice_between(&d->dice, 0, 3);
        tn_append(&d->c, text, "%c", "ijN2"[leaf]);
        return (span[]){{0, e->m - 1}, {0, e->n - 1}, {e->n, e->n}, {2, 2}}[leaf];
    }
    int form = dice_between(&d->dice, 0, TN_COUNT(forms) - 1);
    tn_append(&d->c, text, "%s", forms[form][0]);
    span a = draw_with_interval(d, e, depth - 1, text), b = a;
    tn_append(&d->c, text, "%s", forms[form][1]);
    if (*forms[form][1])
        b = draw_with_interval(d, e, form == 2 ? 1 : depth - 1, text);
    tn_append(&d->c, text, "%s", forms[form][2]);
    switch (form) {
    case 0: return (span){a.least + b.least, a.greatest + b.greatest};
    case 1: return (span){a.least - b.greatest, a.greatest - b.least};
    case 2: return hull(scaled(a, b.least), scaled(a, b.greatest));
    case 3: return (span){tn_smaller(a.least, b.least), tn_smaller(a.greatest, b.greatest)};
    case 4: return (span){tn_larger(a.least, b.least), tn_larger(a.greatest, b.greatest)};
    case 5: return hull(a, b);
    case 6:
        return (span){tn_larger(0, tn_larger(a.least, -a.greatest)),
                      tn_larger(a.greatest, -a.least)};
    case 7: return (span){tn_floor_div(a.least, 5), tn_floor_div(a.greatest, 5)};
    default: return (span){0, 10};
    }
}

/* The tensor just holds the interval. */
static int check_by_intervals(drawing *d, example *e) {
    example sizes = *e;
    evaluate(d, &sizes);
    tn_text text = {0};
    span interval = draw_with_interval(d, &sizes, 5, &text);
    if (interval.greatest - interval.least >= MOST_EXTENT)
        return 0;
    const char *kernel =
        reading(tn_format(&d->c, "X[%s - (%" PRId64 ")]", text.items, interval.least));
    const char *values = tn_format(&d->c, "W=%" PRId64 " M=%" PRId64 " N=%" PRId64,
                                   interval.greatest - interval.least + 1, sizes.m, sizes.n);
    expect_both_ways(.kernel = kernel, .sizes = values);
    return 1;
}

/* At least a third must get past the proof. TENON_TEST_ROUNDS draws more. */
static void for_many_indices(int count, bool is_exact, int (*check)(drawing *d, example *e)) {
    count *= number_from_environment("TENON_TEST_ROUNDS", 1);
    int checked = 0;
    for (int seed = 0; seed < count; seed++) {
        drawing d = {
            .dice.seed = (uint64_t)seed, .is_exact = is_exact, .choices = is_exact ? 4 : 8};
        example e = {.index = draw_index(&d, 2 + seed % 3), .test = "i >= 0"};
        if (dice_chance(&d.dice, 40))
            e.test = draw_test(&d, 1 + seed % 2);
        checked += check(&d, &e);
        tn_context_release(&d.c);
    }
    assert_true(checked > count / 3);
}

TEST(short_indices_are_decided_exactly_for_fixed_sizes) {
    for_many_indices(300, true, check_when_fixed);
}

TEST(short_indices_are_decided_exactly_on_entry) {
    for_many_indices(40, true, check_at_run_time);
}

TEST(long_indices_are_accepted_within_their_intervals) {
    for_many_indices(10, false, check_by_intervals);
}

TEST(no_index_is_run_out_of_bounds) {
    for_many_indices(150, false, check_when_fixed);
    for_many_indices(20, false, check_at_run_time);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_absolute_value_is_not_negative),
        cmocka_unit_test(a_clamp_counts_where_it_changes_nothing),
        cmocka_unit_test(a_product_keeps_the_bounds_of_its_factors),
        cmocka_unit_test(unsigned_values_wrap_below_zero),
        cmocka_unit_test(a_hash_may_overflow),
        cmocka_unit_test(a_refusal_states_only_what_is_true),
        cmocka_unit_test(a_read_that_no_sizes_make_safe_is_refused),
        cmocka_unit_test(reads_that_cannot_be_proved_are_refused),
        cmocka_unit_test(pad_clamp_remainder_and_select_are_proof),
        cmocka_unit_test(intervals_count_for_an_index_of_any_length),
        cmocka_unit_test(short_indices_are_decided_exactly_for_fixed_sizes),
        cmocka_unit_test(short_indices_are_decided_exactly_on_entry),
        cmocka_unit_test(long_indices_are_accepted_within_their_intervals),
        cmocka_unit_test(no_index_is_run_out_of_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
