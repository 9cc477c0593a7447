/* What is set up once in a process and shared between its threads. */
#ifndef TN_CODEGEN_MACHINE_H
#define TN_CODEGEN_MACHINE_H

#include "codegen/backend.h"

#include <llvm-c/Error.h>
#include <llvm-c/TargetMachine.h>

/* As tn_try, with LLVM ready. A fork waits for such jobs, so that no child is born with one of
 * LLVM's locks held. Jobs must not nest. */
bool tn_machine_try(tn_context *c, void (*job)(void *data), void *data);

/* A target machine that no other thread is using. Null may be put back too. */
LLVMTargetMachineRef tn_machine_take(tn_context *c, const tn_backend *backend);
void tn_machine_put_back(const tn_backend *backend, LLVMTargetMachineRef machine);

/* Runs the code generator, in a job of tn_machine_try. An error at which LLVM would exit fails the
 * job instead, and leaves `is_broken` set: the machine, the module and its context were then left
 * in the middle of a change, and must not be used or freed. */
LLVMMemoryBufferRef tn_machine_emit(tn_context *c, LLVMTargetMachineRef machine,
                                    LLVMModuleRef module, LLVMCodeGenFileType type,
                                    bool *is_broken);

/* Fails with a message of LLVM's, which `dispose` frees. */
_Noreturn void tn_machine_fail(tn_context *c, const char *doing, char *message,
                               void (*dispose)(char *));
/* If there is an error, consumes it and fails. */
void tn_machine_check(tn_context *c, const char *doing, LLVMErrorRef error);

#endif
