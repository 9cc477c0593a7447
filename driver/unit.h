/* Kernels lowered for each variant of a target that is worth having. */
#ifndef TN_DRIVER_UNIT_H
#define TN_DRIVER_UNIT_H

#include "driver/translation.h"

/* The target called `name`, or the variants of "portable" or "ARCHITECTURE:portable". */
tn_targets tn_targets_named(tn_context *c, const char *name);

/* A unit, and what it needs of the program that links it. */
typedef struct tn_linkable {
    tn_unit unit;
    tn_intrinsics externs; /* those that it calls, with repeats */
} tn_linkable;

/* Lowers the kernels for an object that other programs link. Leaves each of them in turn as the
 * compilation's kernel, and then the first. */
tn_linkable tn_linkable_make(tn_compilation *compilation, tn_kernel *const *kernels, int count,
                             tn_targets targets, bool wants_scratch_entries);

/* The targets for which the unit has code of the kernel, the best first. */
tn_targets tn_unit_targets(tn_context *c, const tn_unit *unit, const tn_kernel *kernel);

/* What a CPU must be to run code for one of `targets`, such as "x86-64-v4 or x86-64-v3+avxvnni".
 * Null if every CPU of their architecture does. */
const char *tn_cpus_needed(tn_context *c, tn_targets targets);

#endif
