/* Comparing and printing the elements of tensors, for `check`, the tuner and the tests. */
#ifndef TN_DRIVER_WORKLOAD_ELEMENTS_H
#define TN_DRIVER_WORKLOAD_ELEMENTS_H

#include "ir/interpreter.h"
#include "ir/interpreter/arithmetic.h"

/* |a - b|. It is 0 for two NaNs or equal infinities, and else infinite if either is not finite. */
double tn_distance(tn_type type, tn_word a, tn_word b);

/* With enough digits to tell it from its neighbours. */
const char *tn_word_text(tn_context *c, tn_type type, tn_word value);

/* "2, 0, 5": the indices of the nth element of an array with these extents, in row-major order. */
const char *tn_indices_text(tn_context *c, const int64_t *extents, int rank, int64_t n);

#endif
