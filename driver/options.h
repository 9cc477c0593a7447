/* Checks of the options that a caller gives, and the look-up of a define among them. */
#ifndef TN_DRIVER_OPTIONS_H
#define TN_DRIVER_OPTIONS_H

#include "ir/kernel.h"

/* Fails for a malformed list, a number out of range, or a library that cannot be found. */
void tn_options_check(tn_context *c, const tn_options *options);

/* The definition of `name` among `defines`, or null. */
const tn_define *tn_define_find(const tn_define *defines, int count, const char *name);

/* Fails unless each define names a size of one of the kernels, and none has two values. */
void tn_defines_check(tn_context *c, const tn_options *options, tn_kernel *const *kernels,
                      int kernel_count);

#endif
