/* Trying, in another process, what might make LLVM end this one.
 *
 * That process runs program.c, which the library carries inside it. It is spawned and not forked:
 * a fork would run the application's fork handlers, and OpenBLAS's can deadlock. */
#ifndef TN_CODEGEN_SANDBOX_SANDBOX_H
#define TN_CODEGEN_SANDBOX_SANDBOX_H

#include "ir/context.h"

#include <llvm-c/Types.h>

/* The program's last line, unless LLVM has ended it first. */
#define TN_SANDBOX_PASSED "passed\n"

/* Compiles the module for its triple; or, given an `intrinsic`, declares that, overloaded on the
 * parameter types of the module's first function. Null if LLVM can do it, else the first line of
 * the reason why not. */
const char *tn_sandbox_try(tn_context *c, LLVMModuleRef module, const char *intrinsic);

#endif
