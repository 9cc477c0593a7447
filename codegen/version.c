#include "codegen/version.h"

#include <llvm/Config/llvm-config.h>

const char *tn_llvm_version(tn_context *c) {
    unsigned major = 0, minor = 0, patch = 0;
    LLVMGetVersion(&major, &minor, &patch);
    return tn_format(c, "%u.%u.%u", major, minor, patch);
}

/* The alignment was the argument after the address until LLVM 22, and is now its attribute. */
static LLVMValueRef call_masked(tn_emitter *e, const char *name, LLVMTypeRef type,
                                LLVMValueRef operands[3], int address_at) {
    bool gathers = tn_llvm_lanes(operands[address_at]) > 1;
    int alignment = gathers ? 1 : tn_llvm_lane_bits(type) / 8, count = 0;
    LLVMValueRef arguments[4];
    for (int i = 0; i < 3; i++) {
        arguments[count++] = operands[i];
        if (i == address_at && LLVM_VERSION_MAJOR < 22)
            arguments[count++] = tn_llvm_i32(e, alignment);
    }
    LLVMValueRef call = tn_llvm_intrinsic(e, name, TN_TYPES(type, LLVMTypeOf(operands[address_at])),
                                          arguments, count);
    if (LLVM_VERSION_MAJOR >= 22)
        LLVMAddCallSiteAttribute(call, (LLVMAttributeIndex)address_at + 1,
                                 tn_llvm_attribute(e, "align", (uint64_t)alignment));
    return call;
}

LLVMValueRef tn_llvm_masked_load(tn_emitter *e, LLVMTypeRef type, LLVMValueRef address,
                                 LLVMValueRef tests) {
    return call_masked(e, "llvm.masked.load", type,
                       (LLVMValueRef[]){address, tests, LLVMConstNull(type)}, 0);
}

LLVMValueRef tn_llvm_masked_gather(tn_emitter *e, LLVMTypeRef type, LLVMValueRef addresses,
                                   LLVMValueRef tests) {
    return call_masked(e, "llvm.masked.gather", type,
                       (LLVMValueRef[]){addresses, tests, LLVMConstNull(type)}, 0);
}

void tn_llvm_masked_store(tn_emitter *e, LLVMValueRef value, LLVMValueRef address,
                          LLVMValueRef tests) {
    call_masked(e, "llvm.masked.store", LLVMTypeOf(value), (LLVMValueRef[]){value, address, tests},
                1);
}

LLVMTypeRef tn_llvm_lane_operand_element(tn_emitter *e, LLVMTypeRef element) {
    if (LLVMGetTypeKind(element) == LLVMIntegerTypeKind)
        return e->i32;
    bool is_bf16 = LLVMGetTypeKind(element) == LLVMBFloatTypeKind;
    return is_bf16 && LLVM_VERSION_MAJOR >= 22 ? element : tn_llvm_type(e, TN_F32, 1);
}
