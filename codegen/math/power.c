/* Powers and roots. */
#include "codegen/math/coefficients.h"
#include "codegen/math/functions.h"

#include <math.h>
#include <stdlib.h>

/* 1 / sqrt(x) to 15 bits, for a positive, normal x. Negating and halving the bits of x does the
 * same to its exponent, and gives a y with x y^2 between 3/4 and 27/32. The estimate of AVX2 would
 * be shorter, but its bits differ between makers of CPUs. */
static value rsqrt_from_bits(const tn_math *m, value x) {
    tn_emitter *e = m->e;
    value bits = BITS(m, x), half = tn_llvm_apply_to(e, LLVMLShr, bits, 1);
    value start = tn_llvm_integer(e, bits, (int64_t)(6 * m->bias - 1) << (m->fraction_bits - 2));
    value y = FROM_BITS(m, tn_llvm_apply(e, LLVMSub, start, half));
    return MUL(m, y, tn_math_polynomial(m, MUL(m, MUL(m, x, y), y), rsqrt_series));
}

static value misses_widely(const tn_math *m, value miss) {
    return IS(m, ABS(m, miss), UGT, 0x1p-14);
}

/* The operands are x, the miss and the usual result. */
static value exact_rsqrt(const tn_math *m, const value *operands) {
    return SELECT(m, misses_widely(m, operands[1]), DIV(m, 1, SQRT(m, operands[0])), operands[2]);
}

/* An estimate y with x y^2 = 1 - miss is corrected by the series of (1 - miss)^(-1/2). */
value tn_math_rsqrt(const tn_math *m, value x) {
    static const tn_numbers series[2] = {{1, {0.5}}, {3, {0.5, 0.375, 0.3125}}};
    const tn_backend *backend = m->e->target->backend;
    if (!m->e->target->has_fma)
        return DIV(m, 1, SQRT(m, x));
    value given = backend->emit_rough_rsqrt ? backend->emit_rough_rsqrt(m->e, x) : NULL;
    value y = given ? given : rsqrt_from_bits(m, x);
    value miss = MUL_ADD(m, NEG(m, MUL(m, x, y)), y, 1), step = MUL(m, y, miss);
    value better = MUL_ADD(m, step, tn_math_polynomial(m, miss, series), y);
    if (given)
        return SELECT(m, IS(m, miss, ORD, miss), better, y);
    return tn_math_rarely(m, misses_widely(m, miss), better, "rsqrt", exact_rsqrt,
                          TN_VALUES(x, miss));
}

/* The cube root of mantissa * 2^left, where `left` is -1, 0 or 1. In f64 a polynomial would be too
 * long, so a rough inverse y gives a root, which the series of (1 - miss)^(-2/3) then corrects. */
static value small_cbrt(const tn_math *m, value mantissa, value left) {
    if (!m->is_f64) {
        value above = SUB(m, mantissa, 1), factor = tn_math_polynomial(m, left, cbrt_of_two_series);
        value step = MUL(m, factor, above);
        return MUL_ADD(m, step, tn_math_polynomial(m, above, cbrt_series), factor);
    }
    value y = tn_math_polynomial(m, mantissa, inverse_cbrt_series);
    y = MUL(m, y, tn_math_polynomial(m, NEG(m, left), cbrt_of_two_series));
    value root = MUL(m, mantissa, tn_math_power_of_two(m, left));
    root = MUL(m, root, MUL(m, y, y));
    value miss = MUL_ADD(m, NEG(m, root), y, 1), step = MUL(m, root, miss);
    return MUL_ADD(m, step, MUL_ADD(m, miss, 5.0 / 9, 2.0 / 3), root);
}

value tn_math_cbrt(const tn_math *m, value x) {
    tn_split parts = tn_math_split(m, ABS(m, x));
    tn_whole third = tn_math_nearest(m, parts.exponent, 1.0 / 3);
    value left = MUL_ADD(m, third.n, -3, parts.exponent);
    value root = tn_math_scale(m, small_cbrt(m, parts.mantissa, left), third);
    return COPYSIGN(m, SELECT(m, IS(m, left, ORD, left), root, x), x);
}

/* For |a| >= |b|, or a = 0. */
static tn_pair exact_sum(const tn_math *m, value a, value b) {
    value sum = ADD(m, a, b);
    return (tn_pair){sum, ADD(m, SUB(m, a, sum), b)};
}

/* pow multiplies the logarithm by up to 745, so that needs ten more bits than a float has. A table
 * gives a short inverse of the mantissa, and log x = n ln 2 - log(inverse) + log(1 + r). */
static tn_pair precise_log(const tn_math *m, value x) {
    const double *ln2 = ln2_parts[m->is_f64].items;
    tn_split parts = tn_math_split(m, x);
    value index = BITS(m, MUL_ADD(m, parts.mantissa, 20, tn_math_rounder(m)));
    value inverse = tn_math_lookup(m, index, "inverses", pow_inverses);
    value head = tn_math_lookup(m, index, "log_heads", pow_log_heads);
    value tail = tn_math_lookup(m, index, "log_tails", pow_log_tails);
    value r = EXACT_MUL_ADD(m, parts.mantissa, inverse, -1), half = MUL(m, r, -0.5);
    value curve = MUL_ADD(m, half, r, r);
    value curve_loss = EXACT_MUL_ADD(m, half, r, SUB(m, r, curve));
    tn_pair sum = exact_sum(m, MUL_ADD(m, parts.exponent, ln2[0], head), curve);
    tail = MUL_ADD(m, parts.exponent, ln2[1], tail);
    tail = ADD(m, ADD(m, tail, curve_loss), sum.tail);
    value cube = MUL(m, MUL(m, r, r), r);
    return exact_sum(m, sum.head, MUL_ADD(m, cube, tn_math_polynomial(m, r, pow_log_series), tail));
}

static value is_whole(const tn_math *m, value x) {
    return IS(m, tn_emit_operator(m->e, TN_OP_ROUND, m->type, &x), OEQ, x);
}

/* The third operand is |x|^y, or NaN where that is far out of range or either is special. */
static value special_pow(const tn_math *m, const value *operands) {
    tn_emitter *e = m->e;
    value x = operands[0], y = operands[1], usual = operands[2], size = ABS(m, x);
    value shrinks = tn_llvm_apply(e, LLVMXor, IS(m, size, OGT, 1), IS(m, y, OGT, 0));
    value result = SELECT(m, IS(m, size, OEQ, 1), 1, SELECT(m, shrinks, 0, INFINITY));
    result = SELECT(m, IS(m, usual, ORD, usual), usual, result);
    value is_fraction = LLVMBuildNot(e->b, is_whole(m, y), "");
    value keeps_sign = LLVMBuildNot(e->b, EITHER(m, is_fraction, is_whole(m, MUL(m, y, 0.5))), "");
    result = SELECT(m, keeps_sign, COPYSIGN(m, result, x), result);
    value is_negative = BOTH(m, IS(m, x, OLT, 0), IS(m, size, OLT, INFINITY));
    result = SELECT(m, EITHER(m, IS(m, x, UNO, y), BOTH(m, is_negative, is_fraction)), NAN, result);
    return SELECT(m, EITHER(m, IS(m, x, OEQ, 1), IS(m, y, OEQ, 0)), 1, result);
}

static value general_pow(const tn_math *m, value x, value y) {
    const double *ln2 = ln2_parts[m->is_f64].items;
    tn_pair log = precise_log(m, ABS(m, x));
    value rough = MUL(m, y, log.head);
    tn_whole whole = tn_math_nearest(m, rough, M_LOG2E);
    value rest = EXACT_MUL_ADD(m, y, log.head, MUL(m, whole.n, -ln2[0]));
    rest = ADD(m, rest, MUL_ADD(m, y, log.tail, MUL(m, whole.n, -ln2[1])));
    value result = tn_math_scale(m, ADD(m, tn_math_small_expm1(m, rest), 1), whole);
    value is_extreme = IS(m, ABS(m, rough), UGT, m->bias + 1);
    return tn_math_rarely(m, EITHER(m, is_extreme, IS(m, x, OLT, 0)),
                          SELECT(m, is_extreme, NAN, result), "pow", special_pow, TN_VALUES(x, y));
}

/* For n >= 1. */
static value by_squaring(const tn_math *m, value x, int n) {
    if (n == 1)
        return x;
    value root = by_squaring(m, x, n / 2), square = MUL(m, root, root);
    return n % 2 ? MUL(m, square, x) : square;
}

/* pow(x, 0.5) by correcting an estimate, which in f32 is faster than an exact root; or null. */
static value estimated_root(const tn_math *m, value x) {
    const tn_backend *backend = m->e->target->backend;
    value y = !m->is_f64 && backend->emit_rough_rsqrt ? backend->emit_rough_rsqrt(m->e, x) : NULL;
    if (!y)
        return NULL;
    value root = MUL(m, x, y), miss = MUL_ADD(m, NEG(m, root), y, 1);
    value better = MUL_ADD(m, MUL(m, root, 0.5), miss, root);
    /* Only zeros and infinities are their own doubles, and their roots are their sizes. */
    return SELECT(m, IS(m, ADD(m, x, x), OEQ, x), ABS(m, x), better);
}

/* x^(quarters / 4), as the product of a whole power and square roots. */
static value by_products(const tn_math *m, value x, int quarters) {
    int size = abs(quarters);
    value root = quarters == 2 ? estimated_root(m, x) : NULL;
    if (root)
        return root;
    if (size % 4) /* pow, unlike sqrt, takes -0 and -inf for their sizes */
        x = SELECT(m, IS(m, x, OEQ, -INFINITY), INFINITY, ADD(m, x, 0));
    if (quarters == -2)
        return tn_math_rsqrt(m, x);
    value result = size < 4 ? NULL : by_squaring(m, quarters < 0 ? DIV(m, 1, x) : x, size / 4);
    for (int part = 2; part && size % (2 * part); part /= 2) {
        x = SQRT(m, x);
        if (size & part)
            result = quarters < 0 ? DIV(m, result ? result : VALUE(m, 1), x)
                     : result     ? MUL(m, result, x)
                                  : x;
    }
    return result;
}

/* A bound on the error of by_products, in roundings, each of which is below 1 ULP. */
static double roundings(int quarters) {
    int size = abs(quarters), whole = size / 4, roots = (size >> 1 & 1) + (size & 1);
    double count = whole + roots - 1 + (size & 2 ? 1 : 0) + (size & 1 ? 1.5 : 0);
    return quarters < 0 ? count + (whole ? whole : 1) : count;
}

value tn_math_pow(const tn_math *m, value x, value y) {
    enum { MOST_ROUNDINGS = 4, MOST_QUARTERS = 256 };
    value constant = tn_llvm_uniform_constant(y);
    LLVMBool loses = false;
    double quarters = constant ? 4 * LLVMConstRealGetDouble(constant, &loses) : NAN;
    if (quarters != floor(quarters) || fabs(quarters) > MOST_QUARTERS)
        return general_pow(m, x, y);
    if (quarters == 0)
        return VALUE(m, 1);
    if (roundings((int)quarters) <= MOST_ROUNDINGS)
        return by_products(m, x, (int)quarters);
    if (m->is_f64 || fmod(quarters, 4) != 0)
        return general_pow(m, x, y);
    tn_math wide = tn_math_for(m->e, TN_F64, m->lanes);
    value result = by_products(&wide, tn_emit_cast(m->e, x, TN_F32, TN_F64), (int)quarters);
    return tn_emit_cast(m->e, result, TN_F64, TN_F32);
}
