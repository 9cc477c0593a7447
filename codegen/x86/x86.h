/* What the files of the x86-64 back end share. */
#ifndef TN_CODEGEN_X86_X86_H
#define TN_CODEGEN_X86_X86_H

#include "codegen/backend.h"

/* The words of tn_cpu_bits: results of cpuid, and the registers that the system preserves. */
enum {
    LEAF_1_ECX,
    LEAF_7_EBX,
    LEAF_7_ECX,
    LEAF_7_EDX,
    LEAF_7_1_EAX,
    LEAF_7_1_EDX,
    EXTENDED_ECX,
    SAVED_STATE,
};

#ifdef __x86_64__
tn_cpu_bits tn_x86_read_cpu(void);
#else
#define tn_x86_read_cpu NULL
#endif
void tn_x86_emit_read_cpu(tn_emitter *e, LLVMValueRef words[TN_CPU_WORDS]);

/* math.c */
LLVMValueRef tn_x86_emit_scale(tn_emitter *e, LLVMValueRef x, LLVMValueRef n);
tn_split tn_x86_emit_split(tn_emitter *e, LLVMValueRef x);
LLVMValueRef tn_x86_emit_rough_rsqrt(tn_emitter *e, LLVMValueRef x);
LLVMValueRef tn_x86_emit_lookup(tn_emitter *e, LLVMValueRef table, LLVMValueRef index);

#endif
