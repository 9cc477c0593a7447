/* Kernels lowered for each variant of a target that is worth having. */
#ifndef TN_DRIVER_UNIT_H
#define TN_DRIVER_UNIT_H

#include "driver/translation.h"

/* The target called `name`, or the variants of "portable" or "ARCHITECTURE:portable". */
tn_targets tn_targets_named(tn_context *c, const char *name);

/* Lowers the kernels for an object that other programs link. Leaves each of them in turn as the
 * compilation's kernel, and then the first. */
tn_unit tn_unit_make(tn_compilation *compilation, tn_kernel *const *kernels, int count,
                     tn_targets targets, bool wants_scratch_entries);

#endif
