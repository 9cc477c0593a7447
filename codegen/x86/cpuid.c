/* Asking an x86-64 CPU what it can do: in this process, and in generated code. */
#include "codegen/builder.h"
#include "codegen/x86/x86.h"

#include <string.h>

enum { EAX, EBX, ECX, EDX };
enum { OSXSAVE = 1 << 27 };
#define EXTENDED_LEAVES 0x80000000U

/* A leaf that has subleaves gives the number of its last one in eax of subleaf 0. */
static const struct {
    uint32_t leaf, subleaf, result;
} sources[SAVED_STATE] = {
    [LEAF_1_ECX] = {1, 0, ECX},
    [LEAF_7_EBX] = {7, 0, EBX},
    [LEAF_7_ECX] = {7, 0, ECX},
    [LEAF_7_EDX] = {7, 0, EDX},
    [LEAF_7_1_EAX] = {7, 1, EAX},
    [LEAF_7_1_EDX] = {7, 1, EDX},
    [EXTENDED_ECX] = {EXTENDED_LEAVES + 1, 0, ECX},
};

#ifdef __x86_64__
#include <cpuid.h>

/* Gives 0 for a leaf that the CPU lacks. */
static uint32_t ask(uint32_t leaf, uint32_t subleaf, uint32_t result) {
    unsigned results[4] = {0};
    __get_cpuid_count(leaf, subleaf, &results[EAX], &results[EBX], &results[ECX], &results[EDX]);
    return results[result];
}

tn_cpu_bits tn_x86_read_cpu(void) {
    tn_cpu_bits bits = {0};
    for (int i = 0; i < SAVED_STATE; i++)
        if (!sources[i].subleaf || sources[i].subleaf <= ask(sources[i].leaf, 0, EAX))
            bits.words[i] = ask(sources[i].leaf, sources[i].subleaf, sources[i].result);
    if (bits.words[LEAF_1_ECX] & OSXSAVE)
        __asm__ volatile("xgetbv" : "=a"(bits.words[SAVED_STATE]) : "c"(0) : "edx");
    return bits;
}
#endif

/* Runs an instruction that takes eax and ecx, and gives one of the four registers after it. */
static LLVMValueRef query(tn_emitter *e, const char *instruction, uint32_t eax, uint32_t ecx,
                          uint32_t result) {
    static const char constraints[] = "={ax},={bx},={cx},={dx},0,2";
    LLVMTypeRef words[] = {e->i32, e->i32, e->i32, e->i32};
    LLVMTypeRef type = LLVMFunctionType(LLVMStructTypeInContext(e->llvm, words, 4, 0), words, 2, 0);
    LLVMValueRef code =
        LLVMGetInlineAsm(type, instruction, strlen(instruction), constraints, strlen(constraints),
                         true, false, LLVMInlineAsmDialectATT, false);
    LLVMValueRef inputs[] = {tn_llvm_i32(e, eax), tn_llvm_i32(e, ecx)};
    return LLVMBuildExtractValue(e->b, LLVMBuildCall2(e->b, type, code, inputs, 2, ""), result, "");
}

/* Zero in place of a word that comes from beyond the last leaf or subleaf. */
static LLVMValueRef if_within(tn_emitter *e, uint32_t number, LLVMValueRef last,
                              LLVMValueRef word) {
    return tn_llvm_select(e, tn_llvm_compare_to(e, LLVMIntUGE, last, number), word,
                          tn_llvm_i32(e, 0));
}

void tn_x86_emit_read_cpu(tn_emitter *e, LLVMValueRef words[TN_CPU_WORDS]) {
    LLVMValueRef zero = tn_llvm_i32(e, 0), last_leaf = query(e, "cpuid", 0, 0, EAX);
    for (int i = 0; i < SAVED_STATE; i++) {
        uint32_t leaf = sources[i].leaf, subleaf = sources[i].subleaf;
        words[i] = query(e, "cpuid", leaf, subleaf, sources[i].result);
        if (subleaf)
            words[i] = if_within(e, subleaf, query(e, "cpuid", leaf, 0, EAX), words[i]);
        /* Every x86-64 CPU has the first extended leaf. */
        if (leaf < EXTENDED_LEAVES)
            words[i] = if_within(e, leaf, last_leaf, words[i]);
    }
    LLVMValueRef may_ask = tn_llvm_apply_to(e, LLVMAnd, words[LEAF_1_ECX], OSXSAVE);
    tn_fork fork = tn_llvm_if(e, tn_llvm_compare_to(e, LLVMIntNE, may_ask, 0));
    words[SAVED_STATE] = tn_llvm_end_if_with(e, fork, query(e, "xgetbv", 0, 0, EAX), zero);
}
