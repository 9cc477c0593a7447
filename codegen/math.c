/* Math functions. exp, log, tanh and erf on f32 are inline, without branches, and within 4 ULP with
 * or without fused multiplies; their coefficients are minimax fits, lowest power first. The rest
 * call libm for each lane. */
#include "codegen/emitter.h"

#include <math.h>

enum { MANTISSA_BITS = 23, BIAS = 127 };

/* Adding this to a small float rounds it, and leaves the whole number in the low bits. */
static const double rounder = 0x1.8p23;
/* ln 2 in two parts, the first so short that its multiples are exact. */
static const double ln2_head = 0x1.62ep-1, ln2_tail = M_LN2 - 0x1.62ep-1;

static LLVMValueRef times_plus(tn_emitter *e, LLVMValueRef x, double factor, LLVMValueRef addend) {
    return tn_emit_mul_add(e, x, tn_llvm_real(e, x, factor), addend);
}

static LLVMValueRef polynomial(tn_emitter *e, LLVMValueRef x, const double *coefficients,
                               int count) {
    LLVMValueRef sum = tn_llvm_real(e, x, coefficients[count - 1]);
    for (int i = count - 2; i >= 0; i--)
        sum = tn_emit_mul_add(e, sum, x, tn_llvm_real(e, x, coefficients[i]));
    return sum;
}

/* x + x^2 * polynomial(x), which stays accurate as x goes to 0. */
static LLVMValueRef nearly_linear(tn_emitter *e, LLVMValueRef x, const double *coefficients,
                                  int count) {
    LLVMValueRef curve = polynomial(e, x, coefficients, count);
    return tn_emit_mul_add(e, tn_llvm_apply(e, LLVMFMul, x, x), curve, x);
}

static LLVMValueRef bits_of(tn_emitter *e, LLVMValueRef x) {
    return tn_llvm_cast(e, LLVMBitCast, x, TN_I32);
}

/* The power of two whose biased exponent is in the low bits. */
static LLVMValueRef power_of_two(tn_emitter *e, LLVMValueRef bits) {
    return tn_llvm_cast(e, LLVMBitCast, tn_llvm_apply_to(e, LLVMShl, bits, MANTISSA_BITS), TN_F32);
}

/* x = n ln 2 + rest, with n whole. */
typedef struct reduced {
    LLVMValueRef n, rest;
    LLVMValueRef bits; /* the low ones are n + bias */
} reduced;

static reduced reduce(tn_emitter *e, LLVMValueRef x, int bias, double ln2) {
    LLVMValueRef shifted = times_plus(e, x, M_LOG2E, tn_llvm_real(e, x, rounder + bias));
    LLVMValueRef n = tn_llvm_apply_to_real(e, LLVMFSub, shifted, rounder + bias);
    return (reduced){n, times_plus(e, n, -ln2, x), bits_of(e, shifted)};
}

static LLVMValueRef emit_exp(tn_emitter *e, LLVMValueRef x) {
    static const double series[] = {1,           0.999999702,  0.499991477,
                                    0.166676566, 0.0418981872, 0.0082888063};
    x = tn_emit_limit(e, TN_OP_MIN, tn_emit_limit(e, TN_OP_MAX, x, -104), 89);
    reduced parts = reduce(e, x, 2 * BIAS, ln2_head);
    LLVMValueRef rest = times_plus(e, parts.n, -ln2_tail, parts.rest);
    LLVMValueRef result = polynomial(e, rest, series, TN_COUNT(series));
    const tn_backend *backend = e->target->backend;
    LLVMValueRef scaled = backend->emit_scale ? backend->emit_scale(e, result, parts.n) : NULL;
    if (scaled)
        return scaled;
    /* 2^n may be out of range where the result is not, so it comes as two factors. */
    LLVMValueRef half = tn_llvm_apply_to(e, LLVMLShr, parts.bits, 1);
    result = tn_llvm_apply(e, LLVMFMul, result, power_of_two(e, half));
    return tn_llvm_apply(e, LLVMFMul, result,
                         power_of_two(e, tn_llvm_apply(e, LLVMSub, parts.bits, half)));
}

/* exp(x) - 1 for |x| <= 20. Its callers damp the error that one part of ln 2 leaves at large n. */
static LLVMValueRef exp_minus_one(tn_emitter *e, LLVMValueRef x) {
    static const double series[] = {0.49999997, 0.166665465, 0.0416674353, 0.00836625975,
                                    0.00138706504};
    reduced parts = reduce(e, x, BIAS, M_LN2);
    LLVMValueRef scale = power_of_two(e, parts.bits);
    return tn_emit_mul_add(e, nearly_linear(e, parts.rest, series, TN_COUNT(series)), scale,
                           tn_llvm_apply_to_real(e, LLVMFSub, scale, 1));
}

static LLVMValueRef size_up_to(tn_emitter *e, LLVMValueRef x, double limit) {
    return tn_emit_limit(e, TN_OP_MIN, tn_llvm_operation(e, "llvm.fabs", &x, 1), limit);
}

static LLVMValueRef emit_tanh(tn_emitter *e, LLVMValueRef x) {
    LLVMValueRef size = size_up_to(e, x, 10);
    LLVMValueRef grown = exp_minus_one(e, tn_llvm_apply(e, LLVMFAdd, size, size));
    LLVMValueRef result =
        tn_llvm_apply(e, LLVMFDiv, grown, tn_llvm_apply_to_real(e, LLVMFAdd, grown, 2));
    return tn_llvm_operation(e, "llvm.copysign", TN_VALUES(result, x));
}

/* erf x = 1 - exp(-x - x * polynomial(x)), on the whole of 0 <= x <= 4. */
static LLVMValueRef emit_erf(tn_emitter *e, LLVMValueRef x) {
    static const double series[] = {0.128379211,    0.63661623,    0.102817386,     -0.0193335395,
                                    0.000227033903, 0.00123286271, -0.000373030547, 3.9433864e-05};
    LLVMValueRef size = size_up_to(e, x, 4), negated = LLVMBuildFNeg(e->b, size, "");
    LLVMValueRef exponent =
        tn_emit_mul_add(e, negated, polynomial(e, size, series, TN_COUNT(series)), negated);
    return tn_llvm_operation(e, "llvm.copysign", TN_VALUES(exp_minus_one(e, exponent), x));
}

/* x = 2^n (1 + f), with 1 + f between the square roots of 1/2 and 2. */
static LLVMValueRef log_of_positive(tn_emitter *e, LLVMValueRef x) {
    static const double series[] = {-0.499999911, 0.333339453, -0.250017732, 0.199622348,
                                    -0.165703982, 0.149165079, -0.143071398, 0.0873759389};
    enum { ROOT_OF_HALF = 0x3f3504f3 };
    LLVMValueRef is_subnormal = tn_llvm_compare_to_real(e, LLVMRealOLT, x, 0x1p-126);
    LLVMValueRef bits = bits_of(
        e, tn_llvm_select(e, is_subnormal, tn_llvm_apply_to_real(e, LLVMFMul, x, 0x1p23), x));
    bits = tn_llvm_apply_to(e, LLVMSub, bits, ROOT_OF_HALF);
    LLVMValueRef n =
        tn_llvm_cast(e, LLVMSIToFP, tn_llvm_apply_to(e, LLVMAShr, bits, MANTISSA_BITS), TN_F32);
    n = tn_llvm_select(e, is_subnormal, tn_llvm_apply_to_real(e, LLVMFSub, n, 23), n);
    bits = tn_llvm_apply_to(e, LLVMAnd, bits, (1 << MANTISSA_BITS) - 1);
    bits = tn_llvm_apply_to(e, LLVMAdd, bits, ROOT_OF_HALF);
    LLVMValueRef f =
        tn_llvm_apply_to_real(e, LLVMFSub, tn_llvm_cast(e, LLVMBitCast, bits, TN_F32), 1);
    return times_plus(e, n, M_LN2, nearly_linear(e, f, series, TN_COUNT(series)));
}

static LLVMValueRef emit_log(tn_emitter *e, LLVMValueRef x) {
    LLVMValueRef otherwise = tn_llvm_select(e, tn_llvm_compare_to_real(e, LLVMRealOEQ, x, 0),
                                            tn_llvm_real(e, x, -INFINITY), tn_llvm_real(e, x, NAN));
    LLVMValueRef positive = tn_llvm_select(e, tn_llvm_compare_to_real(e, LLVMRealOEQ, x, INFINITY),
                                           x, log_of_positive(e, x));
    return tn_llvm_select(e, tn_llvm_compare_to_real(e, LLVMRealOGT, x, 0), positive, otherwise);
}

static LLVMValueRef call_libm(tn_emitter *e, tn_op op, tn_type type, LLVMValueRef *operands) {
    const char *name = tn_format(e->c, "%s%s", op == TN_OP_MOD ? "fmod" : tn_operators[op].name,
                                 type == TN_F32 ? "f" : "");
    int lanes = tn_llvm_lanes(operands[0]), arity = tn_operators[op].arity;
    LLVMValueRef *results = TN_NEW(e->c, LLVMValueRef, lanes);
    for (int lane = 0; lane < lanes; lane++) {
        LLVMValueRef arguments[2] = {tn_llvm_lane(e, operands[0], lane)};
        if (arity == 2)
            arguments[1] = tn_llvm_lane(e, operands[1], lane);
        results[lane] = tn_llvm_library(e, name, tn_llvm_type(e, type, 1), arguments, arity);
    }
    return tn_llvm_from_lanes(e, results, lanes);
}

LLVMValueRef tn_emit_math(tn_emitter *e, tn_op op, tn_type type, LLVMValueRef *operands) {
    static LLVMValueRef (*const inline_f32[TN_OP_COUNT])(tn_emitter *, LLVMValueRef) = {
        [TN_OP_EXP] = emit_exp,
        [TN_OP_LOG] = emit_log,
        [TN_OP_TANH] = emit_tanh,
        [TN_OP_ERF] = emit_erf,
    };
    TN_ASSERT(e->c, op == TN_OP_MOD || (op >= TN_OP_EXP && op <= TN_OP_POW));
    if (type != TN_F32 || !inline_f32[op])
        return call_libm(e, op, type, operands);
    /* A register at a time, which is what a back end's own instructions take. */
    LLVMValueRef x = operands[0];
    int half = tn_llvm_lanes(x) / 2;
    if (half * tn_type_size(type) < e->target->vector_bytes)
        return inline_f32[op](e, x);
    LLVMValueRef low = tn_llvm_slice(e, x, 0, half), high = tn_llvm_slice(e, x, half, half);
    low = tn_emit_math(e, op, type, &low);
    return tn_llvm_join(e, low, tn_emit_math(e, op, type, &high));
}
