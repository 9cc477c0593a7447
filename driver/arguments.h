/* Checking tensors against a signature, and finding the run-time sizes that they imply. */
#ifndef TN_DRIVER_ARGUMENTS_H
#define TN_DRIVER_ARGUMENTS_H

#include "driver/signature.h"

#include <tenon/call.h>

typedef struct tn_argument_check {
    const tn_call_signature *signature;
    const DLTensor *const *tensors; /* one per slot; null where none is given */
    int64_t *values;                /* these two have one per formula, and begin with the sizes */
    bool *is_known;                 /* the caller clears it, and marks any sizes that it sets */
    bool ignores_strides;
    tn_call_error *error; /* may be null */
} tn_argument_check;

/* Checks each tensor that is given, and works out all the sizes that it can. False, with the
 * error written, if a tensor does not fit. */
bool tn_check_arguments(const tn_argument_check *check);

/* The usual case of that, with one tensor for each parameter, in a fraction of the time. False only
 * means that tn_check_arguments has to decide. */
bool tn_check_arguments_quickly(const tn_call_signature *s, const DLTensor *const *tensors,
                                int64_t *values);

/* Writes the error, for the argument at `position` unless that is -1, and gives false. */
bool tn_refuse_argument(const tn_argument_check *check, int position, const char *format, ...)
    TN_PRINTF(3) __attribute__((cold));

static inline char *tn_dlpack_address(const DLTensor *tensor) {
    return tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
}

static inline bool tn_dlpack_is_empty(const DLTensor *tensor) {
    for (int d = 0; d < tensor->ndim; d++)
        if (!tensor->shape[d])
            return true;
    return false;
}

/* The stride of dimension `d`, also where the tensor leaves its strides out. */
static inline int64_t tn_dlpack_stride(const DLTensor *tensor, int d) {
    if (tensor->strides)
        return tensor->strides[d];
    uint64_t stride = 1;
    while (++d < tensor->ndim)
        stride *= (uint64_t)tensor->shape[d];
    return (int64_t)stride;
}

static inline uint64_t tn_stride_magnitude(int64_t stride) {
    return stride < 0 ? -(uint64_t)stride : (uint64_t)stride;
}

#endif
