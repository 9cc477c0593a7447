/* sin, cos and tan. Each takes a multiple of its step, pi or pi / 2, off |x|, and has a polynomial
 * of the rest. Near a multiple nearly all bits cancel, so pi comes in three parts; for a huge x, a
 * shared routine takes as many bits of it as x needs. */
#include "codegen/math/coefficients.h"
#include "codegen/math/functions.h"

#include <math.h>

/* |x| + phase = n * step + rest. */
typedef struct period {
    int halvings; /* from a whole turn to the step */
    bool is_cos;  /* the phase is then pi / 2, else 0 */
} period;

static const period of_sin = {1, false}, of_cos = {1, true}, of_tan = {2, false};

typedef struct reduced {
    tn_pair rest; /* the tail is null if it has been added */
    value bits;   /* the lowest is that of n */
} reduced;

/* Up to here, n times a part of pi is exact, and the parts are enough. */
static double largest_usual(const tn_math *m) {
    return m->is_f64 ? 0x1p26 : m->e->target->has_fma ? 0x1p17 : 6000;
}

static reduced reduce(const tn_math *m, value size, period p, bool keeps_tail) {
    double minus_step[3], inverse = ldexp(M_1_PI, p.halvings - 1), rounder = tn_math_rounder(m);
    for (int i = 0; i < 3; i++)
        minus_step[i] = -ldexp(pi_parts[m->is_f64].items[i], 1 - p.halvings);
    value shifted = p.is_cos ? ADD(m, MUL_ADD(m, size, inverse, 0.5), rounder)
                             : MUL_ADD(m, size, inverse, rounder);
    value n = SUB(m, shifted, rounder), bits = BITS(m, shifted);
    n = p.is_cos ? SUB(m, n, 0.5) : n;
    value first = EXACT_MUL_ADD(m, n, minus_step[0], size);
    if (!keeps_tail && m->e->target->has_fma) {
        value second = MUL_ADD(m, n, minus_step[1], first);
        return (reduced){{MUL_ADD(m, n, minus_step[2], second), NULL}, bits};
    }
    value head = ADD(m, first, MUL(m, n, minus_step[1]));
    value tail = EXACT_MUL_ADD(m, n, minus_step[1], SUB(m, first, head));
    return (reduced){{head, MUL_ADD(m, n, minus_step[2], tail)}, bits};
}

static value resized(tn_emitter *e, value x, unsigned bits, bool is_signed) {
    return LLVMBuildIntCast2(e->b, x, LLVMIntTypeInContext(e->llvm, bits), is_signed, "");
}

static value shifted_by(tn_emitter *e, LLVMOpcode op, value x, unsigned count) {
    return tn_llvm_apply(e, op, x, LLVMConstInt(LLVMTypeOf(x), count, false));
}

/* The fraction of |x| / 2 pi, in 128 bits, for |x| >= 1. With x = mantissa * 2^exponent, the bits
 * of 1 / 2 pi above a window of 192 give only whole turns, and those below it too little. */
static value fraction_of_turn(const tn_math *scalar, value x) {
    enum { TABLE_BITS = 1168, WINDOW = 192 };
    tn_emitter *e = scalar->e;
    value words[TN_COUNT(turn_bits)];
    for (int i = 0; i < TN_COUNT(turn_bits); i++)
        words[i] = LLVMConstInt(e->i64, turn_bits[i], false);
    value size = ABS(scalar, x),
          bits = BITS(scalar, SELECT(scalar, IS(scalar, size, OGT, 1), size, 1));
    int64_t unit = (int64_t)1 << scalar->fraction_bits;
    value mantissa =
        tn_llvm_apply_to(e, LLVMOr, tn_llvm_apply_to(e, LLVMAnd, bits, unit - 1), unit);
    value start = tn_llvm_apply(
        e, LLVMSub, tn_llvm_i64(e, TABLE_BITS - WINDOW + scalar->bias + scalar->fraction_bits),
        tn_llvm_apply_to(e, LLVMLShr, bits, scalar->fraction_bits));
    /* The window starts at a whole byte, and the mantissa moves to make up for that. */
    value slack = tn_llvm_apply_to(e, LLVMAnd, LLVMBuildNeg(e->b, start, ""), 7);
    value byte = tn_llvm_apply_to(e, LLVMLShr, tn_llvm_apply(e, LLVMAdd, start, slack), 3);
    value table = tn_math_array(e, "turn", words, TN_COUNT(words));
    value window = tn_llvm_load(e, LLVMIntTypeInContext(e->llvm, WINDOW),
                                LLVMBuildGEP2(e->b, e->i8, table, &byte, 1, ""), 1);
    mantissa = resized(e, tn_llvm_apply(e, LLVMShl, mantissa, slack), WINDOW, false);
    value product = tn_llvm_apply(e, LLVMMul, window, mantissa);
    return resized(e, shifted_by(e, LLVMLShr, product, WINDOW - 128), 128, false);
}

/* A signed number of 128 bits, times 2^exponent, by way of three pieces that are exact in f64. */
static tn_pair fixed_to_pair(const tn_math *scalar, value fixed, int exponent) {
    enum { PIECE = 43 };
    tn_emitter *e = scalar->e;
    value pieces[3];
    for (int i = 0; i < 3; i++) {
        value piece = resized(e, shifted_by(e, LLVMAShr, fixed, PIECE * (unsigned)i), 64, true);
        piece = i < 2 ? tn_llvm_apply_to(e, LLVMAnd, piece, ((int64_t)1 << PIECE) - 1) : piece;
        pieces[i] =
            MUL(scalar, tn_llvm_cast(e, LLVMSIToFP, piece, TN_F64), ldexp(1, PIECE * i + exponent));
    }
    value head = ADD(scalar, pieces[2], pieces[1]);
    value tail = ADD(scalar, SUB(scalar, pieces[2], head), pieces[1]);
    return (tn_pair){head, ADD(scalar, tail, pieces[0])};
}

/* Gives the head and tail of the rest, and the bits of n % 2. */
static void reduce_exactly(const tn_math *scalar, const void *data, const value *operands,
                           value *results) {
    tn_emitter *e = scalar->e;
    period p = *(const period *)data;
    value turns = fraction_of_turn(scalar, operands[0]);
    if (p.is_cos)
        turns =
            tn_llvm_apply(e, LLVMAdd, turns,
                          shifted_by(e, LLVMShl, LLVMConstInt(LLVMTypeOf(turns), 1, false), 126));
    /* Read as signed, the bits below the step are the distance from the nearest multiple. */
    value steps = shifted_by(e, LLVMShl, turns, (unsigned)p.halvings);
    value odd =
        tn_llvm_apply(e, LLVMXor, steps, shifted_by(e, LLVMShl, turns, (unsigned)p.halvings - 1));
    value pi = LLVMConstIntOfArbitraryPrecision(LLVMIntTypeInContext(e->llvm, 256), 2, pi_bits);
    value angle = tn_llvm_apply(e, LLVMMul, resized(e, steps, 256, true), pi);
    angle = resized(e, shifted_by(e, LLVMLShr, angle, 128), 128, false);
    tn_pair rest = fixed_to_pair(scalar, angle, 1 - p.halvings - 124);
    results[0] = rest.head;
    results[1] = rest.tail;
    results[2] = FROM_BITS(scalar, resized(e, shifted_by(e, LLVMLShr, odd, 127), 64, false));
}

static reduced reduce_huge(const tn_math *m, value x, period p) {
    tn_emitter *e = m->e;
    tn_math wide = tn_math_for(e, TN_F64, m->lanes);
    value found[3];
    tn_math_each_lane(m, reduce_exactly, &p, &x, 1, found, 3);
    value head = tn_emit_cast(e, found[0], TN_F64, m->type);
    value tail = ADD(&wide, SUB(&wide, found[0], tn_emit_cast(e, head, m->type, TN_F64)), found[1]);
    return (reduced){{head, tn_emit_cast(e, tail, TN_F64, m->type)},
                     tn_emit_cast(e, BITS(&wide, found[2]), TN_I64, m->bits_type)};
}

/* Negates `result` where `sign` has its top bit set. */
static value flipped(const tn_math *m, value result, value sign) {
    return FROM_BITS(m, tn_llvm_apply(m->e, LLVMXor, BITS(m, result), sign));
}

static value sign_of(const tn_math *m, value x) {
    return tn_llvm_apply(m->e, LLVMAnd, BITS(m, x), BITS(m, -0.0));
}

static value sign_if_odd(const tn_math *m, value bits) {
    return tn_llvm_apply_to(m->e, LLVMShl, bits, 8 * tn_type_size(m->type) - 1);
}

/* The polynomial alone may end just beyond 1, which would make NaN of sqrt(1 - cos(x)^2). */
static value cos_from(const tn_math *m, reduced parts) {
    value r = parts.rest.tail ? ADD(m, parts.rest.head, parts.rest.tail) : parts.rest.head;
    value result = tn_math_odd_polynomial(m, r, MUL(m, r, r), sin_series);
    return flipped(m, AT_LEAST(m, AT_MOST(m, result, 1), -1), sign_if_odd(m, parts.bits));
}

static value sin_from(const tn_math *m, reduced parts, value x) {
    return flipped(m, cos_from(m, parts), sign_of(m, x));
}

static value tan_from(const tn_math *m, reduced parts, value x) {
    value r = parts.rest.head, square = MUL(m, r, r), cube = MUL(m, r, square);
    value result =
        MUL_ADD(m, cube, tn_math_ratio(m, square, tan_series, tan_divisor), parts.rest.tail);
    result = ADD(m, r, result);
    value is_odd = tn_llvm_compare_to(m->e, LLVMIntSLT, sign_if_odd(m, parts.bits), 0);
    return flipped(m, SELECT(m, is_odd, DIV(m, -1, result), result), sign_of(m, x));
}

static value is_huge(const tn_math *m, value x) {
    return IS(m, ABS(m, x), OGT, largest_usual(m));
}

/* The operands are x and the usual result, which is rightly NaN for an infinity. */
static value where_huge(const tn_math *m, const value *operands, value result) {
    value is_finite = IS(m, ABS(m, operands[0]), OLT, INFINITY);
    return SELECT(m, BOTH(m, is_huge(m, operands[0]), is_finite), result, operands[1]);
}

static value huge_sin(const tn_math *m, const value *operands) {
    return where_huge(m, operands, sin_from(m, reduce_huge(m, operands[0], of_sin), operands[0]));
}

static value huge_cos(const tn_math *m, const value *operands) {
    return where_huge(m, operands, cos_from(m, reduce_huge(m, operands[0], of_cos)));
}

static value huge_tan(const tn_math *m, const value *operands) {
    return where_huge(m, operands, tan_from(m, reduce_huge(m, operands[0], of_tan), operands[0]));
}

value tn_math_sin(const tn_math *m, value x) {
    value usual = sin_from(m, reduce(m, ABS(m, x), of_sin, false), x);
    return tn_math_rarely(m, is_huge(m, x), usual, "sin", huge_sin, &x, 1);
}

value tn_math_cos(const tn_math *m, value x) {
    value usual = cos_from(m, reduce(m, ABS(m, x), of_cos, false));
    return tn_math_rarely(m, is_huge(m, x), usual, "cos", huge_cos, &x, 1);
}

value tn_math_tan(const tn_math *m, value x) {
    value usual = tan_from(m, reduce(m, ABS(m, x), of_tan, true), x);
    return tn_math_rarely(m, is_huge(m, x), usual, "tan", huge_tan, &x, 1);
}
