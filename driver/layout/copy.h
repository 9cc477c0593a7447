/* The one kernel behind every conversion: destination[...] = source[...], each side in a layout of
 * its own. It has no schedule; the automatic scheduler sees through the layouts. */
#ifndef TN_DRIVER_LAYOUT_COPY_H
#define TN_DRIVER_LAYOUT_COPY_H

#include "ir/layout.h"

#include <tenon/convert.h>

typedef struct tn_copy_side {
    tn_layout layout;
    const int64_t *strides; /* one per position of the layout; null if it is dense */
} tn_copy_side;

typedef struct tn_copy {
    tn_type type;
    int64_t extents[TN_MAX_RANK]; /* of the source's capitals; each may be TN_RUN_TIME_EXTENT */
    tn_copy_side source, destination;
} tn_copy;

/* The layouts must be convertible, and within the limits on rank. */
tn_kernel *tn_copy_kernel(const char *name, const tn_copy *copy);

/* Compiles a kernel and frees it. On an error, returns null and writes the reason. */
tn_module *tn_compile_once(tn_kernel *kernel, const tn_options *options, char *error);

/* Refuses what is no type of a tensor. */
bool tn_copy_accepts_type(tn_type type, char *error);

#endif
