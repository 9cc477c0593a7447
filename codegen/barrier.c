/* Optimization barriers: a value passes through an empty piece of inline assembly, which costs no
 * instruction, and LLVM can then no longer combine what made it with what uses it. */
#include "codegen/builder.h"

#include <string.h>

enum { SMALLEST_REGISTER_BYTES = 16 };

/* Gives back the first of one or two values, which have the same type and kind of register. */
static LLVMValueRef call_assembly(tn_emitter *e, LLVMValueRef *values, int count,
                                  const char *constraint, bool keeps_order) {
    const char *constraints =
        tn_format(e->c, "=%s,0%s%s", constraint, count > 1 ? "," : "", count > 1 ? constraint : "");
    LLVMTypeRef own = LLVMTypeOf(values[0]);
    LLVMTypeRef type = LLVMFunctionType(own, (LLVMTypeRef[]){own, own}, (unsigned)count, false);
    LLVMValueRef nothing = LLVMGetInlineAsm(type, "", 0, constraints, strlen(constraints),
                                            keeps_order, false, LLVMInlineAsmDialectATT, false);
    return LLVMBuildCall2(e->b, type, nothing, values, (unsigned)count, "");
}

static int bytes_of(LLVMValueRef value) {
    return tn_llvm_bits(LLVMTypeOf(value)) / 8;
}

LLVMValueRef tn_llvm_hide_word(tn_emitter *e, LLVMValueRef word) {
    return call_assembly(e, &word, 1, "r", false);
}

LLVMValueRef tn_llvm_hide_sum(tn_emitter *e, LLVMValueRef sum, bool keeps_order) {
    /* LLVM regroups no floats, and inline assembly takes only what fills one register. */
    if (LLVMGetTypeKind(tn_llvm_element(LLVMTypeOf(sum))) != LLVMIntegerTypeKind ||
        bytes_of(sum) < SMALLEST_REGISTER_BYTES || bytes_of(sum) > e->target->vector_bytes)
        return sum;
    return call_assembly(e, &sum, 1, e->target->backend->vector_constraint, keeps_order);
}

LLVMValueRef tn_llvm_keep_alive(tn_emitter *e, LLVMValueRef result, LLVMValueRef operand) {
    if (bytes_of(result) != SMALLEST_REGISTER_BYTES && bytes_of(result) != e->target->vector_bytes)
        return result;
    return call_assembly(e, TN_VALUES(result, operand), e->target->backend->vector_constraint,
                         false);
}

LLVMValueRef tn_llvm_hide(tn_emitter *e, LLVMValueRef vector) {
    LLVMTypeRef own = LLVMTypeOf(vector);
    int lanes = tn_llvm_lanes(vector), bytes = bytes_of(vector);
    /* A whole register: LLVM 22 cannot select some shuffles that spread out a part of one. */
    if (bytes < e->target->vector_bytes)
        return tn_llvm_slice(e, tn_llvm_hide(e, tn_llvm_join(e, vector, LLVMGetPoison(own))), 0,
                             lanes);
    if (bytes > e->target->vector_bytes) {
        LLVMValueRef low = tn_llvm_hide(e, tn_llvm_slice(e, vector, 0, lanes / 2));
        return tn_llvm_join(e, low,
                            tn_llvm_hide(e, tn_llvm_slice(e, vector, lanes / 2, lanes / 2)));
    }
    vector = LLVMBuildBitCast(e->b, vector, tn_llvm_type(e, TN_I32, bytes / 4), "");
    vector = call_assembly(e, &vector, 1, e->target->backend->vector_constraint, false);
    return LLVMBuildBitCast(e->b, vector, own, "");
}

static bool is_picked(LLVMValueRef shuffle, int lane) {
    return LLVMGetMaskValue(shuffle, (unsigned)lane) != LLVMGetUndefMaskElem();
}

/* Whether several lanes are picked, and every second one is left open, as in 0, -1, 1, -1. */
static bool only_spreads(LLVMValueRef shuffle) {
    int picked = 0;
    for (int i = 0; i < tn_llvm_lanes(shuffle); i++) {
        if (i % 2 && is_picked(shuffle, i))
            return false;
        picked += is_picked(shuffle, i);
    }
    return picked > 1;
}

static bool lacks_high_half(LLVMValueRef value) {
    int lanes = tn_llvm_lanes(value);
    bool lacks = LLVMIsAShuffleVectorInst(value);
    for (int i = lanes / 2; lacks && i < lanes; i++)
        lacks = !is_picked(value, i);
    return lacks;
}

/* LLVM 22 narrows an extension of which only the low half is used, and then cannot select it. A
 * shuffle that spreads lanes out counts as an extension. */
LLVMValueRef tn_llvm_hide_extension(tn_emitter *e, LLVMValueRef made) {
    if (!e->target->has_masks || bytes_of(made) != e->target->vector_bytes || LLVMIsConstant(made))
        return made;
    bool is_at_risk = LLVMIsAShuffleVectorInst(made) ? only_spreads(made)
                                                     : lacks_high_half(LLVMGetOperand(made, 0));
    return is_at_risk || e->hides_shuffles ? tn_llvm_hide(e, made) : made;
}

/* LLVM 22 may never finish combining arithmetic with a shuffle on a register full of bytes. */
LLVMValueRef tn_llvm_hide_bytes(tn_emitter *e, LLVMValueRef value) {
    bool is_at_risk = e->target->has_masks && tn_llvm_lanes(value) >= e->target->vector_bytes &&
                      LLVMGetElementType(LLVMTypeOf(value)) == e->i8;
    return is_at_risk ? tn_llvm_hide(e, value) : value;
}
