/* The intrinsics that a kernel does not declare itself: instructions, and those of providers. */
#ifndef TN_FRONTEND_DRIVER_INTRINSICS_H
#define TN_FRONTEND_DRIVER_INTRINSICS_H

#include "frontend/driver/compilation.h"

/* What a compilation has parsed, under the name of an instruction or provider. */
struct tn_named_intrinsics {
    const void *owner; /* the tn_instruction or tn_provider */
    tn_intrinsics intrinsics;
};

/* The built-in intrinsics that are generated for every target. */
typedef struct tn_micro_kernel {
    const char *name, *summary;
} tn_micro_kernel;

enum { TN_MICRO_KERNEL_COUNT = 4 };
extern const tn_micro_kernel tn_micro_kernels[TN_MICRO_KERNEL_COUNT];

/* The declaration of an instruction, in the text form. */
const char *tn_instruction_text(tn_context *c, const tn_instruction *instruction);

/* The two callbacks of a tn_request, whose data is the compilation. */
const tn_kernel *tn_find_instruction(void *data, const char *name, tn_place where);
tn_intrinsics tn_find_provider_intrinsics(void *data, const char *name, tn_place where);

/* A provider that is registered, or that one of the compilation's libraries offers. */
const tn_provider *tn_find_provider(tn_compilation *compilation, const char *name, tn_place where);

/* The first feature that `step` needs for its instruction and `target` lacks, or null. */
const char *tn_step_missing_feature(tn_context *c, const tn_step *step, const tn_target *target);

#endif
