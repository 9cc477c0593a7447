/* Finding a call's run-time sizes and the shapes of its outputs, so that a caller can allocate
 * them. Both calls return a tn_result. */
#ifndef TENON_INFER_H
#define TENON_INFER_H

#include <tenon/call.h>

#define TN_UNKNOWN_SIZE INT64_MIN

/* Takes what tn_call takes, but any tensor may be null, and checks the others. Writes each run-time
 * size in order, or TN_UNKNOWN_SIZE. A size that is only a stride, and that no tensor settles, is
 * chosen so as to leave no gaps. */
TN_API int tn_infer_sizes(const tn_module *module, const DLTensor *const *tensors, int count,
                          int64_t *sizes, tn_call_error *error);

enum { TN_SHAPE_MAX_RANK = 24 };

/* A tensor as it is stored. Its tn_argument has the rank and the type. */
typedef struct tn_shape {
    int64_t extents[TN_SHAPE_MAX_RANK];
    int64_t strides[TN_SHAPE_MAX_RANK]; /* in elements */
    int64_t alignment;                  /* in bytes */
} tn_shape;

/* The shape that the argument at `position` must have for these sizes, which must all be known. */
TN_API int tn_infer_shape(const tn_module *module, const int64_t *sizes, int position,
                          tn_shape *shape, tn_call_error *error);

#endif
