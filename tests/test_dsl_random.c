/* Properties of random expressions, built in C with shared terms. */
#include "tests/fuzz/round_trip.h"
#include "tests/support/dice.h"
#include "tests/support/parsing.h"

#include <inttypes.h>

enum { LENGTH = 5, POOL = 24, ROUNDS = 500 };

static const char *random_number(dice *d, tn_type type) {
    tn_constant bits = {.integer = (int64_t)dice_bits(d)};
    if (tn_type_is_float(type))
        return test_format("%.17g",
                           type == TN_F64 ? bits.real : dice_between(d, -9999, 9999) / 7.0);
    if (type == TN_U64)
        return test_format("%" PRIu64, (uint64_t)bits.integer);
    return test_format("%" PRId64,
                       DICE_PICK(d, int64_t, 1, tn_type_least(type), tn_type_greatest(type)));
}

static const char *random_operator(dice *d, tn_type type, int arity) {
    for (;;) {
        const tn_operator *op = &tn_operators[dice_between(d, TN_OP_ADD, TN_OP_POW)];
        tn_typing own = tn_type_is_float(type) ? TN_TAKES_FLOATS : TN_TAKES_INTEGERS;
        if (op->arity == arity && !op->gives_test &&
            (op->takes == TN_TAKES_NUMBERS || op->takes == own))
            return op->name;
    }
}

static tn_expr random_test(dice *d, tn_expr a, tn_expr b) {
    tn_expr test = tn_apply(DICE_WORD(d, "<", "<=", "==", "!=", ">", ">="), a, b);
    if (dice_chance(d, 30))
        test = tn_apply(DICE_WORD(d, "and", "or"), random_test(d, b, a), test);
    return dice_chance(d, 30) ? tn_not(test) : test;
}

static tn_expr random_term(dice *d, tn_tensor X, tn_type type, tn_axis r, tn_expr a, tn_expr b) {
    tn_expr number = tn_literal(X.kernel, random_number(d, type)),
            either = dice_chance(d, 30) ? number : b;
    switch (dice_between(d, 0, 9)) {
    case 0: return tn_cast(type, tn_mul(tn_cast(TN_F32, a), tn_neg(tn_sqrt(2))));
    case 1: return tn_apply(random_operator(d, type, 1), tn_cast(type, either));
    case 2: return tn_select(random_test(d, a, either), number, tn_cast(type, either));
    case 3: return tn_pad(tn_at(X, tn_saturate(TN_I16, a)), either);
    case 4: return tn_reduce(DICE_WORD(d, "sum", "prod", "min", "max"), tn_add(a, tn_at(X, r)), r);
    case 5:
        return tn_cast(type,
                       tn_cast((tn_type)dice_between(d, TN_F16, TN_U64), random_test(d, b, a)));
    case 6: return tn_apply(random_operator(d, type, 2), tn_cast(type, number), either);
    case 7: return tn_apply(random_operator(d, type, 2), either, a);
    case 8: return tn_cast(type, tn_as(TN_F32, tn_as(TN_U32, tn_cast(TN_F32, a))));
    default: return tn_apply(random_operator(d, type, 2), a, either);
    }
}

TEST(a_printed_kernel_parses_to_the_same_kernel) {
    for (uint64_t seed = 0; seed < ROUNDS; seed++) {
        dice *d = &(dice){seed, 0};
        tn_type type = (tn_type)dice_between(d, TN_F32, TN_U64);
        tn_kernel *k = tn_kernel_new("f");
        tn_tensor X = tn_input(k, "X", type, LENGTH);
        tn_axis i = tn_axis_new(k, "i", LENGTH), r = tn_axis_new(k, "r", 3);
        tn_expr pool[POOL] = {tn_at(X, i), tn_scalar(k, "s", type)};
        for (int n = 2; n < POOL; n++)
            pool[n] = random_term(d, X, type, r, pool[n - 1], pool[dice_between(d, 0, n - 1)]);
        tn_output(k, "Y", TN_AXES(i), pool[POOL - 1]);
        if (!survives_round_trip(k))
            fail_msg("seed %d: %s", (int)seed, outcome_of(k));
        tn_kernel_free(k);
    }
}

/* An expression of the axis i, with its values worked out in plain C. */
typedef struct known {
    tn_expr term;
    uint32_t values[LENGTH];
    bool strays[LENGTH]; /* it reads out of bounds there */
} known;

static const uint32_t input[LENGTH] = {3, 5, 7, 11, 13};

static known window_sum(tn_tensor X, tn_axis i, tn_axis r, int shift) {
    known sum = {.term = tn_sum(tn_at(X, tn_add(tn_add(i, r), shift)), r)};
    for (int at = 0; at < LENGTH; at++) {
        int first = at + shift;
        sum.strays[at] = true;
        if (first >= 0 && first < LENGTH - 1) {
            sum.strays[at] = false;
            sum.values[at] = input[first] + input[first + 1];
        }
    }
    return sum;
}

static known choose(tn_axis i, int bound, const known *a, const known *b) {
    known choice = {.term = tn_select(tn_lt(i, bound), a->term, b->term)};
    for (int at = 0; at < LENGTH; at++) {
        choice.values[at] = (at < bound ? a : b)->values[at];
        choice.strays[at] = (at < bound ? a : b)->strays[at];
    }
    return choice;
}

/* The sum over r of a + r * b, where r is 0 or 1. */
static known nest(tn_axis r, const known *a, const known *b) {
    known sum = {.term = tn_sum(tn_add(a->term, tn_mul(tn_cast(TN_U32, r), b->term)), r)};
    for (int at = 0; at < LENGTH; at++) {
        sum.values[at] = 2 * a->values[at] + b->values[at];
        sum.strays[at] = a->strays[at] || b->strays[at];
    }
    return sum;
}

TEST(reductions_under_selects_keep_their_meaning_as_stages) {
    int checked = 0;
    for (uint64_t seed = 0; seed < ROUNDS; seed++) {
        dice *d = &(dice){seed, 0};
        tn_kernel *k = tn_kernel_new("f");
        tn_tensor X = tn_input(k, "X", TN_U32, LENGTH);
        tn_axis i = tn_axis_new(k, "i", LENGTH), r = tn_axis_new(k, "r", 2);
        known pool[7] = {window_sum(X, i, r, -1), window_sum(X, i, r, 0), window_sum(X, i, r, -2)};
        for (int n = 3; n < TN_COUNT(pool); n++) {
            const known *a = &pool[dice_between(d, 0, n - 1)],
                        *b = &pool[dice_between(d, 0, n - 1)];
            pool[n] = dice_chance(d, 75) ? choose(i, dice_between(d, 1, LENGTH - 1), a, b)
                                         : nest(r, a, b);
        }
        const known *last = &pool[TN_COUNT(pool) - 1];
        tn_output(k, "Y", TN_AXES(i), last->term);
        assert_int_equal(tn_parameter_count(k), 2);
        uint32_t output[LENGTH];
        tn_result result = tn_interpret(test_context(), k, (void *[]){(void *)input, output});
        bool strays = memchr(last->strays, true, LENGTH);
        assert_int_equal(result, strays ? TN_ERROR_BOUNDS : TN_OK);
        if (!strays)
            assert_memory_equal(output, last->values, sizeof output);
        checked += !strays;
        tn_kernel_free(k);
    }
    assert_true(checked > ROUNDS / 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_printed_kernel_parses_to_the_same_kernel),
        cmocka_unit_test(reductions_under_selects_keep_their_meaning_as_stages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
