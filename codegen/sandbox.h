/* Trying what might make LLVM end the process. */
#ifndef TN_CODEGEN_SANDBOX_H
#define TN_CODEGEN_SANDBOX_H

#include "ir/context.h"

/* Runs `job` in a child process, so that it has no effect here. Gives null if it returned, else the
 * first line of the reason why not. */
const char *tn_sandbox_run(tn_context *c, void (*job)(void *data), void *data);

#endif
