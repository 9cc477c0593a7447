/* exp, and the functions that are made from it. All split their argument as n ln 2 + rest, so that
 * a short polynomial of the rest, times 2^n, gives the result. */
#include "codegen/math/coefficients.h"
#include "codegen/math/functions.h"

#include <math.h>

typedef struct reduced {
    tn_whole whole;
    value rest;
} reduced;

static reduced reduce(const tn_math *m, value x) {
    const double *ln2 = ln2_parts[m->is_f64].items;
    tn_whole whole = tn_math_nearest(m, x, M_LOG2E);
    value rest = MUL_ADD(m, whole.n, -ln2[0], x);
    return (reduced){whole, MUL_ADD(m, whole.n, -ln2[1], rest)};
}

static tn_whole one_less(const tn_math *m, tn_whole whole) {
    return (tn_whole){SUB(m, whole.n, 1), tn_llvm_apply_to(m->e, LLVMSub, whole.bits, 1)};
}

/* Powers of two that are past overflow, past underflow, and past where adding 1 has any effect. */
static double too_large(const tn_math *m) {
    return m->bias + 3;
}

static double too_small(const tn_math *m) {
    return -m->bias - m->fraction_bits - 1;
}

static double absorbing(const tn_math *m) {
    return m->fraction_bits + 5;
}

static value between(const tn_math *m, value x, double low, double high) {
    return AT_MOST(m, AT_LEAST(m, x, low), high);
}

static value small_exp(const tn_math *m, value x, const tn_numbers table[2]) {
    return MUL_ADD(m, tn_math_polynomial(m, x, table), x, 1);
}

value tn_math_small_expm1(const tn_math *m, value x) {
    value square = MUL(m, x, x);
    return MUL_ADD(m, square, tn_math_polynomial(m, x, expm1_series), x);
}

value tn_math_exp(const tn_math *m, value x) {
    reduced parts = reduce(m, between(m, x, too_small(m) * M_LN2, too_large(m) * M_LN2));
    return tn_math_scale(m, small_exp(m, parts.rest, exp_series), parts.whole);
}

value tn_math_exp2(const tn_math *m, value x) {
    x = between(m, x, too_small(m), too_large(m));
    tn_whole whole = tn_math_nearest(m, x, 1);
    return tn_math_scale(m, small_exp(m, SUB(m, x, whole.n), exp2_series), whole);
}

/* 2^-n, or for a large n, something else that is too small to matter beside 1. */
static value fading(const tn_math *m, value n) {
    return tn_math_power_of_two(m, NEG(m, AT_MOST(m, n, absorbing(m))));
}

/* 2^n (expm1(rest) + 1 - 2^-n), which overflows only if the result does. */
value tn_math_expm1(const tn_math *m, value x) {
    reduced parts = reduce(m, between(m, x, -absorbing(m) * M_LN2, too_large(m) * M_LN2));
    value offset = SUB(m, 1, fading(m, parts.whole.n));
    value sum = ADD(m, tn_math_small_expm1(m, parts.rest), offset);
    return COPYSIGN(m, tn_math_scale(m, sum, parts.whole), x);
}

/* exp(x) - 1 where 2^n is a normal float. Its callers damp the error that one part of ln 2 leaves
 * at large n. */
static value moderate_expm1(const tn_math *m, value x) {
    double rounder = tn_math_rounder(m) + m->bias;
    value shifted = MUL_ADD(m, x, M_LOG2E, rounder);
    value rest = MUL_ADD(m, SUB(m, shifted, rounder), -M_LN2, x);
    value scale = tn_math_from_exponent(m, BITS(m, shifted));
    value small = tn_math_small_expm1(m, rest);
    return MUL_ADD(m, small, scale, SUB(m, scale, 1));
}

/* 2^(n - 1) ((1 - 4^-n) cosh(rest) + (1 + 4^-n) sinh(rest)) */
value tn_math_sinh(const tn_math *m, value x) {
    reduced parts = reduce(m, AT_MOST(m, ABS(m, x), too_large(m) * M_LN2));
    value square = MUL(m, parts.rest, parts.rest);
    value odd = tn_math_odd_polynomial(m, parts.rest, square, sinh_series);
    value even = MUL(m, square, tn_math_polynomial(m, square, cosh_series));
    value small = fading(m, ADD(m, parts.whole.n, parts.whole.n)), less = SUB(m, 1, small);
    value sum = MUL_ADD(m, less, even, MUL_ADD(m, small, odd, odd));
    return COPYSIGN(m, tn_math_scale(m, ADD(m, less, sum), one_less(m, parts.whole)), x);
}

value tn_math_cosh(const tn_math *m, value x) {
    reduced parts = reduce(m, AT_MOST(m, ABS(m, x), too_large(m) * M_LN2));
    value small = small_exp(m, parts.rest, exp_series);
    value half = tn_math_scale(m, small, one_less(m, parts.whole));
    return ADD(m, half, DIV(m, 0.25, half));
}

value tn_math_tanh(const tn_math *m, value x) {
    value size = AT_MOST(m, ABS(m, x), absorbing(m) * M_LN2 / 2);
    value grown = moderate_expm1(m, ADD(m, size, size));
    return COPYSIGN(m, DIV(m, grown, ADD(m, grown, 2)), x);
}

value tn_math_erf(const tn_math *m, value x) {
    value size = AT_MOST(m, ABS(m, x), m->is_f64 ? 6 : 4), negated = NEG(m, size);
    value exponent = MUL_ADD(m, negated, tn_math_ratio(m, size, erf_series, erf_divisor), negated);
    return COPYSIGN(m, moderate_expm1(m, exponent), x);
}

/* exp(-x^2) (1 + bump) / (1 + 2 x), where the bump stays below 0.3. What x^2 and 1 + 2 x lose in
 * rounding is put back through the exponent. */
value tn_math_erfc(const tn_math *m, value x) {
    value size = AT_MOST(m, ABS(m, x), m->is_f64 ? 27.5 : 10.25);
    value divisor = MUL_ADD(m, size, 2, 1), inverse = DIV(m, 1, divisor);
    value divisor_loss = MUL_ADD(m, size, 2, SUB(m, 1, divisor));
    value exponent = MUL(m, NEG(m, size), size);
    value loss = MUL_ADD(m, divisor_loss, inverse, EXACT_MUL_ADD(m, size, size, exponent));
    reduced parts = reduce(m, exponent);
    value small = tn_math_small_expm1(m, SUB(m, parts.rest, loss));
    value bump = MUL(m, size, tn_math_ratio(m, size, erfc_series, erfc_divisor));
    value both = ADD(m, MUL_ADD(m, small, bump, bump), small);
    value result = tn_math_scale(m, MUL_ADD(m, both, inverse, inverse), parts.whole);
    return SELECT(m, IS(m, x, OLT, 0), SUB(m, 2, result), result);
}
