/* The instructions of AVX-512 and AVX2 that shorten math functions. */
#include "codegen/builder.h"
#include "codegen/x86/x86.h"

enum { CURRENT_ROUNDING = 4 };

static int lane_bits(LLVMValueRef x) {
    return tn_llvm_lane_bits(LLVMTypeOf(x));
}

/* Repeats the lanes until they fill `bits`, as no instruction takes less than a register. */
static LLVMValueRef filled(tn_emitter *e, LLVMValueRef x, int bits) {
    while (tn_llvm_bits(LLVMTypeOf(x)) < bits)
        x = tn_llvm_join(e, x, x);
    return x;
}

static bool spans_registers(tn_emitter *e, LLVMValueRef x) {
    return tn_llvm_bits(LLVMTypeOf(x)) > 8 * e->target->vector_bytes;
}

/* Of a vector. An immediate, or null, stays as it is. */
static LLVMValueRef half_of(tn_emitter *e, LLVMValueRef x, int side) {
    int half = x ? tn_llvm_lanes(x) / 2 : 0;
    return half ? tn_llvm_slice(e, x, side * half, half) : x;
}

/* Calls an instruction of AVX-512 on all lanes of x, and of `second` if there is one: a vector, or
 * else an immediate. */
static LLVMValueRef unmasked(tn_emitter *e, const char *name, bool takes_rounding, LLVMValueRef x,
                             LLVMValueRef second) {
    if (spans_registers(e, x)) {
        LLVMValueRef halves[2];
        for (int side = 0; side < 2; side++)
            halves[side] =
                unmasked(e, name, takes_rounding, half_of(e, x, side), half_of(e, second, side));
        return tn_llvm_join(e, halves[0], halves[1]);
    }
    LLVMValueRef whole = filled(e, x, 128), arguments[5] = {whole};
    int count = 1, bits = tn_llvm_bits(LLVMTypeOf(whole));
    if (second)
        arguments[count++] = LLVMTypeOf(second) == e->i32 ? second : filled(e, second, 128);
    arguments[count++] = whole;
    arguments[count++] =
        LLVMConstAllOnes(tn_llvm_type(e, tn_llvm_lanes(whole) > 8 ? TN_U16 : TN_U8, 1));
    if (takes_rounding && bits == 512)
        arguments[count++] = tn_llvm_i32(e, CURRENT_ROUNDING);
    name = tn_format(e->c, "llvm.x86.avx512.%s.p%c.%d", name, lane_bits(x) == 32 ? 's' : 'd', bits);
    return tn_llvm_slice(e, tn_llvm_intrinsic(e, name, TN_NO_TYPES, arguments, count), 0,
                         tn_llvm_lanes(x));
}

LLVMValueRef tn_x86_emit_scale(tn_emitter *e, LLVMValueRef x, LLVMValueRef n) {
    return e->target->has_masks ? unmasked(e, "mask.scalef", true, x, n) : NULL;
}

tn_split tn_x86_emit_split(tn_emitter *e, LLVMValueRef x) {
    enum { FROM_THREE_QUARTERS = 3, POSITIVE = 4, NAN_IF_NEGATIVE = 8 };
    if (!e->target->has_masks)
        return (tn_split){0};
    LLVMValueRef mantissa =
        unmasked(e, "mask.getmant", true, x,
                 tn_llvm_i32(e, FROM_THREE_QUARTERS | POSITIVE | NAN_IF_NEGATIVE));
    LLVMValueRef exponent = unmasked(e, "mask.getexp", true, x, NULL);
    LLVMValueRef excess = unmasked(e, "mask.getexp", true, mantissa, NULL);
    return (tn_split){mantissa, tn_llvm_apply(e, LLVMFSub, exponent, excess)};
}

LLVMValueRef tn_x86_emit_rough_rsqrt(tn_emitter *e, LLVMValueRef x) {
    return e->target->has_masks ? unmasked(e, "rsqrt14", false, x, NULL) : NULL;
}

LLVMValueRef tn_x86_emit_lookup(tn_emitter *e, LLVMValueRef table, LLVMValueRef index) {
    bool is_f32 = lane_bits(table) == 32;
    if (!e->target->has_masks && !(is_f32 && tn_target_has(e->target, "avx2")))
        return NULL;
    if (spans_registers(e, index)) {
        LLVMValueRef low = tn_x86_emit_lookup(e, table, half_of(e, index, 0));
        return tn_llvm_join(e, low, tn_x86_emit_lookup(e, table, half_of(e, index, 1)));
    }
    LLVMValueRef picks = filled(e, index, 8 * e->target->vector_bytes), found = NULL;
    LLVMValueRef low = tn_llvm_slice(e, table, 0, 8), high = tn_llvm_slice(e, table, 8, 8);
    if (!e->target->has_masks) {
        low = tn_llvm_intrinsic(e, "llvm.x86.avx2.permps", TN_NO_TYPES, TN_VALUES(low, picks));
        high = tn_llvm_intrinsic(e, "llvm.x86.avx2.permps", TN_NO_TYPES, TN_VALUES(high, picks));
        LLVMValueRef fourth_bit = tn_llvm_apply_to(e, LLVMShl, picks, 28);
        found = tn_llvm_select(e, tn_llvm_compare_to(e, LLVMIntSLT, fourth_bit, 0), high, low);
    } else if (is_f32) {
        found = tn_llvm_intrinsic(e, "llvm.x86.avx512.permvar.sf.512", TN_NO_TYPES,
                                  TN_VALUES(table, picks));
    } else {
        found = tn_llvm_intrinsic(e, "llvm.x86.avx512.vpermi2var.pd.512", TN_NO_TYPES,
                                  TN_VALUES(low, picks, high));
    }
    return tn_llvm_slice(e, found, 0, tn_llvm_lanes(index));
}
