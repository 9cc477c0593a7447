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

#endif
