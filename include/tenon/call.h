/* Calling a compiled kernel with DLPack tensors, each checked against its declaration, or with
 * named sizes. */
#ifndef TENON_CALL_H
#define TENON_CALL_H

#include <dlpack/dlpack.h>
#include <tenon/compile.h>

/* Why a call was refused. It is written only then, and may be null. */
typedef struct tn_call_error {
    int argument; /* the position in the signature of the one at fault, or -1 */
    char text[252];
} tn_call_error;

/* Calls the kernel with its inputs and then its outputs, each in its stored shape; a scalar is a
 * tensor of rank 0. Run-time sizes come from the shapes and strides. Where those leave one open,
 * the sizes follow the outputs, in order, each an i64 of rank 0 or null.
 * Returns a tn_result, and allocates nothing. */
TN_API int tn_call(const tn_module *module, const DLTensor *const *tensors, int count,
                   tn_call_error *error);

typedef struct tn_named_tensor {
    const char *name;
    const DLTensor *tensor;
} tn_named_tensor;

/* Likewise, in any order. If a tensor shares its name with a scalar or size, the name's first use
 * is the one that comes first in the signature. */
TN_API int tn_call_named(const tn_module *module, const tn_named_tensor *tensors, int count,
                         tn_call_error *error);

/* tn_module_call with the run-time sizes by name, in any order. `parameters` has the inputs and
 * outputs, as plain pointers, so no shape is checked. */
TN_API int tn_call_with_sizes(const tn_module *module, void *const *parameters,
                              const tn_define *sizes, int size_count, tn_call_error *error);

/* DLPack declares this from version 1.0 on. With an older header, a pointer that a producer gave
 * can still be passed. */
struct DLManagedTensorVersioned;

typedef struct tn_named_versioned_tensor {
    const char *name;
    const struct DLManagedTensorVersioned *tensor;
} tn_named_versioned_tensor;

/* The same two calls, which also refuse a read-only output and any major version but 1. The
 * tensors stay the caller's: no deleter is called. */
TN_API int tn_call_versioned(const tn_module *module,
                             const struct DLManagedTensorVersioned *const *tensors, int count,
                             tn_call_error *error);
TN_API int tn_call_versioned_named(const tn_module *module,
                                   const tn_named_versioned_tensor *tensors, int count,
                                   tn_call_error *error);

#endif
