/* What the rest of the compiler asks of a kernel: its errors and its completeness. */
#ifndef TN_FRONTEND_BUILDER_KERNEL_H
#define TN_FRONTEND_BUILDER_KERNEL_H

#include "ir/kernel.h"

/* Makes an error stick until the schedules are cleared, unless one already has. The message's first
 * line follows the place; any others follow the source line and its caret. Safe from
 * many threads. */
void tn_kernel_report(tn_kernel *kernel, tn_place where, const char *message);
/* Likewise for an error in the definition, which sticks for good. */
void tn_kernel_invalidate(tn_kernel *kernel, tn_place where, const char *message);

/* Checks that the kernel is complete and has no error, and fills in its parameters and sizes.
 * Safe from many threads, while none of them changes the kernel. */
bool tn_kernel_finish(tn_kernel *kernel);

/* Shares the ownership of a kernel; each owner calls tn_kernel_free. */
tn_kernel *tn_kernel_retain(tn_kernel *kernel);

#endif
