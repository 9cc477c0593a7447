/* What is set up once in a process and shared between its threads. */
#ifndef TN_CODEGEN_MACHINE_H
#define TN_CODEGEN_MACHINE_H

#include "codegen/backend.h"

#include <llvm-c/Error.h>

/* Verifies the module, runs the passes and writes it out. */
tn_bytes tn_machine_compile(tn_context *c, const tn_backend *backend, LLVMModuleRef module,
                            tn_format_kind format);

/* As tn_try, with LLVM ready. A fork waits for such jobs, so that no child is born with one of
 * LLVM's locks held. Jobs must not nest. */
bool tn_machine_try(tn_context *c, void (*job)(void *data), void *data);

/* If there is an error, consumes it and fails. */
void tn_machine_check(tn_context *c, const char *doing, LLVMErrorRef error);

#endif
