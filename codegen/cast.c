/* Conversions. Each rounds once, and none becomes a call of a compiler's support library. */
#include "codegen/emitter.h"

#include <math.h>

/* A shuffle of two halves of a register can put in the zeros that widen its lanes; or null. */
static LLVMValueRef widen_by_shuffle(tn_emitter *e, LLVMValueRef value, tn_type from, tn_type to) {
    enum { AVX2_BYTES = 32 };
    int lanes = tn_llvm_lanes(value), ratio = tn_type_size(to) / tn_type_size(from);
    int bytes = lanes * tn_type_size(to);
    if (tn_type_is_signed(from) || from == TN_BOOL || ratio < 2 ||
        !LLVMIsAShuffleVectorInst(value) || bytes != e->target->vector_bytes ||
        (bytes != AVX2_BYTES && !e->can.permutes_bytes) ||
        2 * tn_llvm_lanes(LLVMGetOperand(value, 0)) != lanes * ratio)
        return NULL;
    int *picks = TN_NEW(e->c, int, lanes *ratio);
    for (int i = 0; i < lanes * ratio; i++)
        picks[i] = i % ratio ? lanes * ratio : LLVMGetMaskValue(value, (unsigned)(i / ratio));
    LLVMValueRef both = tn_llvm_join(e, LLVMGetOperand(value, 0), LLVMGetOperand(value, 1));
    both = tn_llvm_shuffle(e, both, LLVMConstNull(LLVMTypeOf(both)), picks, lanes * ratio);
    return LLVMBuildBitCast(e->b, both, tn_llvm_type(e, to, lanes), "");
}

static LLVMValueRef resize(tn_emitter *e, LLVMValueRef value, tn_type from, tn_type to) {
    LLVMValueRef shuffled = widen_by_shuffle(e, value, from, to);
    if (shuffled)
        return shuffled;
    LLVMValueRef result = LLVMBuildIntCast2(e->b, value, tn_llvm_type(e, to, tn_llvm_lanes(value)),
                                            tn_type_is_signed(from), "");
    return result == value ? value : tn_llvm_hide_extension(e, result);
}

static LLVMValueRef bound(tn_emitter *e, tn_op op, LLVMValueRef value, tn_type type,
                          int64_t limit) {
    return tn_emit_operator(e, op, type, (LLVMValueRef[]){value, tn_llvm_integer(e, value, limit)});
}

LLVMValueRef tn_emit_saturate(tn_emitter *e, LLVMValueRef value, tn_type from, tn_type to) {
    if (!tn_type_is_integer(from) || !tn_type_is_integer(to))
        return tn_emit_cast(e, value, from, to);
    if (tn_type_least(from) < tn_type_least(to))
        value = bound(e, TN_OP_MAX, value, from, tn_type_least(to));
    if ((uint64_t)tn_type_greatest(from) > (uint64_t)tn_type_greatest(to))
        value = bound(e, TN_OP_MIN, value, from, tn_type_greatest(to));
    return resize(e, value, from, to);
}

static LLVMValueRef truncate_natively(tn_emitter *e, LLVMValueRef x, tn_type from, tn_type to) {
    if (tn_type_size(to) > tn_type_size(from))
        return truncate_natively(e, tn_llvm_cast(e, LLVMFPExt, x, TN_F64), TN_F64, to);
    bool is_signed = tn_type_is_signed(to);
    tn_type whole = from == TN_F32 ? (is_signed ? TN_I32 : TN_U32) : (is_signed ? TN_I64 : TN_U64);
    LLVMValueRef result =
        tn_llvm_intrinsic(e, is_signed ? "llvm.fptosi.sat" : "llvm.fptoui.sat",
                          TN_TYPES(tn_llvm_type(e, whole, tn_llvm_lanes(x)), LLVMTypeOf(x)), &x, 1);
    return tn_emit_saturate(e, result, whole, to);
}

/* `x` if it passes the test against `limit`, which NaN does not, and otherwise `limit`. */
static LLVMValueRef keep_if(tn_emitter *e, LLVMRealPredicate test, LLVMValueRef x, double limit) {
    return tn_llvm_select(e, tn_llvm_compare_to_real(e, test, x, limit), x,
                          tn_llvm_real(e, x, limit));
}

static LLVMValueRef float_to_integer(tn_emitter *e, LLVMValueRef x, tn_type from, tn_type to) {
    if (e->can.saturates_casts)
        return truncate_natively(e, x, from, to);
    bool is_signed = tn_type_is_signed(to);
    double beyond = ldexp(1, 8 * tn_type_size(to) - is_signed);
    double below = from == TN_F32 ? nextafterf((float)beyond, 0) : nextafter(beyond, 0);
    LLVMValueRef inside = is_signed ? keep_if(e, LLVMRealORD, x, 0) : x;
    inside = keep_if(e, LLVMRealOGT, inside, (double)tn_type_least(to));
    inside = keep_if(e, LLVMRealOLT, inside, floor(below));
    if (tn_type_size(to) < 4)
        return tn_llvm_cast(e, LLVMTrunc, tn_llvm_cast(e, LLVMFPToSI, inside, TN_I32), to);
    LLVMValueRef result = tn_llvm_cast(e, is_signed ? LLVMFPToSI : LLVMFPToUI, inside, to);
    if (beyond - below <= 1)
        return result;
    return tn_llvm_select(e, tn_llvm_compare_to_real(e, LLVMRealOGE, x, beyond),
                          tn_llvm_integer(e, result, tn_type_greatest(to)), result);
}

static LLVMValueRef integer_to_float(tn_emitter *e, LLVMValueRef value, tn_type from, tn_type to) {
    if (tn_type_size(from) < 4)
        return tn_llvm_cast(e, LLVMSIToFP, resize(e, value, from, TN_I32), to);
    return tn_llvm_cast(e, tn_type_is_signed(from) ? LLVMSIToFP : LLVMUIToFP, value, to);
}

/* Rounding to odd keeps enough for a later, coarser rounding to come out as if it were the only
 * one: it drops bits, and sets the last one that is left if any of them was set. */
static LLVMValueRef integer_to_odd_f64(tn_emitter *e, LLVMValueRef value, tn_type from) {
    enum { DROPPED = 0x7ff };
    if (tn_type_size(from) == 8) {
        LLVMValueRef size = tn_emit_operator(e, TN_OP_ABS, from, &value);
        LLVMValueRef carry =
            tn_llvm_apply_to(e, LLVMAdd, tn_llvm_apply_to(e, LLVMAnd, value, DROPPED), DROPPED);
        LLVMValueRef odd =
            tn_llvm_apply_to(e, LLVMAnd, tn_llvm_apply(e, LLVMOr, value, carry), ~DROPPED);
        value = tn_llvm_select(e, tn_llvm_compare_to(e, LLVMIntULT, size, 1LL << 53), value, odd);
    }
    return integer_to_float(e, value, from, TN_F64);
}

static LLVMValueRef f64_to_odd_f32(tn_emitter *e, LLVMValueRef x) {
    LLVMValueRef nearest = tn_llvm_cast(e, LLVMFPTrunc, x, TN_F32);
    LLVMValueRef back = tn_llvm_cast(e, LLVMFPExt, nearest, TN_F64);
    LLVMValueRef grew =
        LLVMBuildFCmp(e->b, LLVMRealOGT, tn_llvm_operation(e, "llvm.fabs", &back, 1),
                      tn_llvm_operation(e, "llvm.fabs", &x, 1), "");
    LLVMValueRef is_inexact = LLVMBuildFCmp(e->b, LLVMRealUNE, back, x, "");
    LLVMValueRef bits = tn_llvm_apply(e, LLVMSub, tn_llvm_cast(e, LLVMBitCast, nearest, TN_I32),
                                      tn_llvm_cast(e, LLVMZExt, grew, TN_I32));
    bits = tn_llvm_apply(e, LLVMOr, bits, tn_llvm_cast(e, LLVMZExt, is_inexact, TN_I32));
    return tn_llvm_cast(e, LLVMBitCast, bits, TN_F32);
}

static LLVMValueRef to_odd_f32(tn_emitter *e, LLVMValueRef value, tn_type from) {
    if (from == TN_F32 || tn_type_size(from) < 4)
        return tn_emit_cast(e, value, from, TN_F32);
    return f64_to_odd_f32(e, from == TN_F64 ? value : integer_to_odd_f64(e, value, from));
}

/* Shifts right, rounding to the nearest and ties to even. */
static LLVMValueRef round_off(tn_emitter *e, LLVMValueRef bits, int count) {
    LLVMValueRef is_odd =
        tn_llvm_apply_to(e, LLVMAnd, tn_llvm_apply_to(e, LLVMLShr, bits, count), 1);
    LLVMValueRef raised = tn_llvm_apply_to(e, LLVMAdd, bits, (1 << (count - 1)) - 1);
    return tn_llvm_apply_to(e, LLVMLShr, tn_llvm_apply(e, LLVMAdd, raised, is_odd), count);
}

static LLVMValueRef f32_to_bf16(tn_emitter *e, LLVMValueRef x) {
    enum { QUIET = 0x40 };
    LLVMValueRef bits = tn_llvm_cast(e, LLVMBitCast, x, TN_I32);
    LLVMValueRef nan = tn_llvm_apply_to(e, LLVMOr, tn_llvm_apply_to(e, LLVMLShr, bits, 16), QUIET);
    LLVMValueRef is_nan = LLVMBuildFCmp(e->b, LLVMRealUNO, x, x, "");
    return tn_llvm_cast(e, LLVMTrunc, tn_llvm_select(e, is_nan, nan, round_off(e, bits, 16)),
                        TN_BF16);
}

enum {
    F16_SIGN = 0x8000,
    F16_INFINITY = 0x7c00,
    F16_QUIET_NAN = 0x7e00,
    F16_LEAST_NORMAL = 0x400,
    F16_LOST_BITS = 13,
    F16_REBIAS = (127 - 15) << 23,
    F32_INFINITY = 0x7f800000,
};

static LLVMTypeRef half_like(tn_emitter *e, LLVMValueRef value) {
    return tn_llvm_number_type(e, TN_F16, tn_llvm_lanes(value));
}

static LLVMValueRef f32_to_f16(tn_emitter *e, LLVMValueRef x) {
    if (e->can.converts_f16)
        return tn_llvm_cast(e, LLVMBitCast, LLVMBuildFPTrunc(e->b, x, half_like(e, x), ""), TN_F16);
    LLVMValueRef size = tn_llvm_operation(e, "llvm.fabs", &x, 1);
    LLVMValueRef bits = tn_llvm_cast(e, LLVMBitCast, size, TN_I32);
    LLVMValueRef normal =
        round_off(e, tn_llvm_apply_to(e, LLVMSub, bits, F16_REBIAS), F16_LOST_BITS);
    /* The last place of 0.5 is that of a subnormal f16. */
    LLVMValueRef subnormal =
        tn_llvm_cast(e, LLVMBitCast, tn_llvm_apply_to_real(e, LLVMFAdd, size, 0.5), TN_I32);
    LLVMValueRef nan = tn_llvm_apply_to(e, LLVMLShr, bits, F16_LOST_BITS);
    nan =
        tn_llvm_apply_to(e, LLVMOr, tn_llvm_apply_to(e, LLVMAnd, nan, F16_SIGN - 1), F16_QUIET_NAN);
    LLVMValueRef result = tn_llvm_select(e, tn_llvm_compare_to_real(e, LLVMRealOLT, size, 0x1p-14),
                                         tn_llvm_apply_to(e, LLVMAnd, subnormal, F16_SIGN - 1),
                                         bound(e, TN_OP_MIN, normal, TN_I32, F16_INFINITY));
    result = tn_llvm_select(e, tn_llvm_compare_to(e, LLVMIntSGT, bits, F32_INFINITY), nan, result);
    LLVMValueRef sign = tn_llvm_apply_to(e, LLVMLShr, tn_llvm_cast(e, LLVMBitCast, x, TN_I32), 16);
    result = tn_llvm_apply(e, LLVMOr, result, tn_llvm_apply_to(e, LLVMAnd, sign, F16_SIGN));
    return tn_llvm_cast(e, LLVMTrunc, result, TN_F16);
}

static LLVMValueRef f16_to_f32(tn_emitter *e, LLVMValueRef half) {
    if (e->can.converts_f16)
        return tn_llvm_cast(e, LLVMFPExt, LLVMBuildBitCast(e->b, half, half_like(e, half), ""),
                            TN_F32);
    LLVMValueRef bits = tn_llvm_cast(e, LLVMZExt, half, TN_I32);
    LLVMValueRef size = tn_llvm_apply_to(e, LLVMAnd, bits, F16_SIGN - 1);
    LLVMValueRef rebias = tn_llvm_select(e, tn_llvm_compare_to(e, LLVMIntSLT, size, F16_INFINITY),
                                         tn_llvm_integer(e, size, F16_REBIAS),
                                         tn_llvm_integer(e, size, 2LL * F16_REBIAS));
    LLVMValueRef normal =
        tn_llvm_apply(e, LLVMAdd, tn_llvm_apply_to(e, LLVMShl, size, F16_LOST_BITS), rebias);
    LLVMValueRef subnormal =
        tn_llvm_apply_to_real(e, LLVMFMul, tn_llvm_cast(e, LLVMSIToFP, size, TN_F32), 0x1p-24);
    LLVMValueRef result =
        tn_llvm_select(e, tn_llvm_compare_to(e, LLVMIntSLT, size, F16_LEAST_NORMAL),
                       tn_llvm_cast(e, LLVMBitCast, subnormal, TN_I32), normal);
    LLVMValueRef sign = tn_llvm_apply_to(e, LLVMShl, tn_llvm_apply(e, LLVMXor, bits, size), 16);
    return tn_llvm_cast(e, LLVMBitCast, tn_llvm_apply(e, LLVMOr, result, sign), TN_F32);
}

static LLVMValueRef bf16_to_f32(tn_emitter *e, LLVMValueRef value) {
    LLVMValueRef bits = tn_llvm_apply_to(e, LLVMShl, tn_llvm_cast(e, LLVMZExt, value, TN_I32), 16);
    return tn_llvm_cast(e, LLVMBitCast, bits, TN_F32);
}

LLVMValueRef tn_emit_cast(tn_emitter *e, LLVMValueRef value, tn_type from, tn_type to) {
    TN_ASSERT(e->c, to != TN_BOOL || from == to);
    if (from == to)
        return value;
    if (tn_type_is_storage(from))
        return tn_emit_cast(e, from == TN_F16 ? f16_to_f32(e, value) : bf16_to_f32(e, value),
                            TN_F32, to);
    if (tn_type_is_storage(to))
        return (to == TN_F16 ? f32_to_f16 : f32_to_bf16)(e, to_odd_f32(e, value, from));
    /* Some CPUs convert these only by way of f64, and LLVM may then round twice. */
    if (tn_type_is_integer(from) && tn_type_size(from) == 8 && to == TN_F32 &&
        tn_llvm_lanes(value) > 1 && !e->target->has_masks)
        return tn_llvm_cast(e, LLVMFPTrunc, integer_to_odd_f64(e, value, from), to);
    if (!tn_type_is_float(from))
        return tn_type_is_float(to) ? integer_to_float(e, value, from, to)
                                    : resize(e, value, from, to);
    if (!tn_type_is_float(to))
        return float_to_integer(e, value, from, to);
    return tn_llvm_cast(e, to == TN_F64 ? LLVMFPExt : LLVMFPTrunc, value, to);
}
