/* The blocks of the current function: its entry, branches and loops. */
#include "codegen/builder.h"

#include <string.h>

static LLVMValueRef current_function(tn_emitter *e) {
    return LLVMGetBasicBlockParent(LLVMGetInsertBlock(e->b));
}

LLVMBasicBlockRef tn_llvm_go_to_start(tn_emitter *e) {
    LLVMBasicBlockRef here = LLVMGetInsertBlock(e->b);
    LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(current_function(e));
    LLVMPositionBuilder(e->b, entry, LLVMGetFirstInstruction(entry));
    return here;
}

LLVMValueRef tn_llvm_local(tn_emitter *e, LLVMTypeRef type, const char *name) {
    LLVMBasicBlockRef here = tn_llvm_go_to_start(e);
    LLVMValueRef local = LLVMBuildAlloca(e->b, type, name);
    LLVMPositionBuilderAtEnd(e->b, here);
    return local;
}

LLVMBasicBlockRef tn_llvm_block(tn_emitter *e, const char *name) {
    return LLVMAppendBasicBlockInContext(e->llvm, current_function(e), name);
}

void tn_llvm_enter(tn_emitter *e, LLVMBasicBlockRef block) {
    LLVMBasicBlockRef last = LLVMGetLastBasicBlock(current_function(e));
    if (last != block)
        LLVMMoveBasicBlockAfter(block, last);
    LLVMPositionBuilderAtEnd(e->b, block);
}

tn_fork tn_llvm_if(tn_emitter *e, LLVMValueRef test) {
    tn_fork fork = {LLVMGetInsertBlock(e->b), tn_llvm_block(e, "else")};
    LLVMBasicBlockRef then = tn_llvm_block(e, "then");
    LLVMBuildCondBr(e->b, test, then, fork.join);
    tn_llvm_enter(e, then);
    return fork;
}

tn_fork tn_llvm_if_rarely(tn_emitter *e, LLVMValueRef test) {
    static const char tag[] = "branch_weights";
    tn_fork fork = tn_llvm_if(e, test);
    LLVMMetadataRef weights[] = {LLVMMDStringInContext2(e->llvm, tag, strlen(tag)),
                                 LLVMValueAsMetadata(tn_llvm_i32(e, 1)),
                                 LLVMValueAsMetadata(tn_llvm_i32(e, 100))};
    tn_llvm_annotate(e, LLVMGetBasicBlockTerminator(fork.other), "prof", weights,
                     TN_COUNT(weights));
    return fork;
}

tn_fork tn_llvm_else(tn_emitter *e, tn_fork fork) {
    tn_fork rest = {LLVMGetInsertBlock(e->b), tn_llvm_block(e, "join")};
    LLVMBuildBr(e->b, rest.join);
    tn_llvm_enter(e, fork.join);
    return rest;
}

void tn_llvm_end_if(tn_emitter *e, tn_fork fork) {
    if (!LLVMGetBasicBlockTerminator(LLVMGetInsertBlock(e->b)))
        LLVMBuildBr(e->b, fork.join);
    tn_llvm_enter(e, fork.join);
}

LLVMValueRef tn_llvm_end_if_with(tn_emitter *e, tn_fork fork, LLVMValueRef value,
                                 LLVMValueRef otherwise) {
    LLVMBasicBlockRef sources[] = {LLVMGetInsertBlock(e->b), fork.other};
    tn_llvm_end_if(e, fork);
    LLVMValueRef phi = LLVMBuildPhi(e->b, LLVMTypeOf(value), "");
    LLVMAddIncoming(phi, (LLVMValueRef[]){value, otherwise}, sources, 2);
    return phi;
}

void tn_llvm_loop(tn_emitter *e, LLVMValueRef *carried, int count) {
    LLVMBasicBlockRef before = LLVMGetInsertBlock(e->b), loop = tn_llvm_block(e, "loop");
    LLVMBuildBr(e->b, loop);
    tn_llvm_enter(e, loop);
    for (int i = 0; i < count; i++) {
        LLVMValueRef first = carried[i];
        carried[i] = LLVMBuildPhi(e->b, LLVMTypeOf(first), "");
        LLVMAddIncoming(carried[i], &first, &before, 1);
    }
}

void tn_llvm_repeat_if(tn_emitter *e, LLVMValueRef test, const LLVMValueRef *carried,
                       LLVMValueRef *next, int count) {
    LLVMBasicBlockRef here = LLVMGetInsertBlock(e->b), after = tn_llvm_block(e, "after");
    for (int i = 0; i < count; i++)
        LLVMAddIncoming(carried[i], &next[i], &here, 1);
    LLVMBuildCondBr(e->b, test, LLVMGetInstructionParent(carried[0]), after);
    tn_llvm_enter(e, after);
}
