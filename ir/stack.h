/* Stacks of Tenon's own. Its walks recurse as deeply as an expression is high, and so do LLVM's,
 * while the caller's thread may have only 128 KiB. */
#ifndef TN_IR_STACK_H
#define TN_IR_STACK_H

#include <stdbool.h>

/* Runs `job` on the calling thread, but on a large stack; or just calls it, if the thread is on
 * one already. It makes no system call once a stack exists. False if there is no memory for one. */
bool tn_on_large_stack(void (*job)(void *data), void *data);

#endif
