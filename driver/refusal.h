/* Why a kernel refused a call. The generated code makes the checks and gives only a result code, so
 * the cause is worked out again here, and written to the error of `check`. */
#ifndef TN_DRIVER_REFUSAL_H
#define TN_DRIVER_REFUSAL_H

#include "driver/arguments.h"
#include "driver/module.h"

/* Names the demand that the sizes and scalars among `arguments` break, if there is one. */
void tn_explain_sizes(const tn_module *module, const tn_argument_check *check,
                      void *const *arguments, int result) __attribute__((cold));

/* Names the tensor of `check` that is misaligned or overlaps. If none is, as tn_explain_sizes. */
void tn_explain_tensors(const tn_module *module, const tn_argument_check *check,
                        void *const *arguments, int result) __attribute__((cold));

#endif
