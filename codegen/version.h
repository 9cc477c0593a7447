/* All that differs between the supported versions of LLVM. */
#ifndef TN_CODEGEN_VERSION_H
#define TN_CODEGEN_VERSION_H

#include "codegen/builder.h"

/* These promise only an element's alignment, and lanes that are off load as zero. */
LLVMValueRef tn_llvm_masked_load(tn_emitter *e, LLVMTypeRef type, LLVMValueRef address,
                                 LLVMValueRef tests);
LLVMValueRef tn_llvm_masked_gather(tn_emitter *e, LLVMTypeRef type, LLVMValueRef addresses,
                                   LLVMValueRef tests);
void tn_llvm_masked_store(tn_emitter *e, LLVMValueRef value, LLVMValueRef address,
                          LLVMValueRef tests);

/* The elements in which to repeat 32 bits, so that an instruction on `element` takes a lane. */
LLVMTypeRef tn_llvm_lane_operand_element(tn_emitter *e, LLVMTypeRef element);

#endif
