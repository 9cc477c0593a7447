/* The reference interpreter: what a kernel means. It runs the definitions as written, and shares
 * nothing with lowering or code generation. */
#ifndef TN_IR_INTERPRETER_H
#define TN_IR_INTERPRETER_H

#include "ir/kernel.h"

/* Runs a finished kernel. `arguments` has one pointer for each parameter (a tensor's own, or one to
 * a scalar), and then one to each of the kernel's sizes, fixed or not.
 *
 * Gives TN_ERROR_SIZE or TN_ERROR_MEMORY with no output touched, or TN_ERROR_BOUNDS at the first
 * read that is out of bounds. Overlap and alignment are not checked. */
tn_result tn_interpret(tn_context *c, const tn_kernel *kernel, void *const *arguments);

/* Evaluates an expression over literals and size names, such as an extent. `values` is indexed by
 * the symbols' ids. False if it overflows, or is any other kind of expression. */
bool tn_evaluate_size(const tn_term *term, const int64_t *values, int64_t *result);

/* How an array lies in memory. Strides and offsets are in elements. */
typedef struct tn_shape {
    int64_t declared[TN_MAX_RANK]; /* the extents that it is indexed with */
    int rank;                      /* the rest describes it as stored, padding included */
    int64_t extents[TN_MAX_STORED_RANK], strides[TN_MAX_STORED_RANK];
    int64_t count;      /* the product of the extents */
    int64_t start, end; /* every offset is in [start, end); both are 0 if there is no element */
} tn_shape;

/* False if an extent is negative, or a size in bytes overflows. `values` is as above. */
bool tn_shape_find(const tn_array *array, const int64_t *values, tn_shape *shape);

/* The offset of the element with these declared indices. */
int64_t tn_shape_offset(const tn_array *array, const tn_shape *shape, const int64_t *indices);

/* The offset of the nth stored element, counting in row-major order from 0 to `count`. */
int64_t tn_shape_nth_offset(const tn_shape *shape, int64_t n);

/* Whether the nth stored element only fills up a block. */
bool tn_shape_nth_is_padding(const tn_array *array, const tn_shape *shape, int64_t n);

/* An element cast to f64, and an f64 cast to an element. The address need not be aligned. */
double tn_element_get(tn_type type, const void *address);
void tn_element_set(tn_type type, void *address, double value);

#endif
