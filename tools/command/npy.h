/* NumPy's .npy format. */
#ifndef TN_TOOLS_NPY_H
#define TN_TOOLS_NPY_H

#include "ir/kernel.h"

#define TN_NPY_MAGIC "\x93NUMPY"

typedef struct tn_npy {
    tn_type type; /* a bool is read as u8, and bf16 is written as u16 */
    int rank;
    int64_t shape[TN_MAX_STORED_RANK];
    int64_t count;
    char *data; /* row-major, in this machine's byte order */
} tn_npy;

/* Reads versions 1 to 3, in either order of dimensions and of bytes. Errors name `path`. */
tn_npy tn_npy_decode(tn_context *c, const char *path, const char *bytes, size_t size);

/* The bytes of a file, and their number. */
char *tn_npy_encode(tn_context *c, const tn_npy *array, size_t *size);

#endif
