/* The arguments of a compiled function, and how their shapes follow from its run-time sizes. */
#ifndef TN_DRIVER_SIGNATURE_H
#define TN_DRIVER_SIGNATURE_H

#include "driver/formula.h"

#include <dlpack/dlpack.h>

/* An extent or a stride. */
typedef struct tn_measure {
    int id; /* of its term among the formulas; -1 for a constant */
    int64_t constant;
    const char *text;
} tn_measure;

/* Where a size can be read off: it is an extent or a stride of a parameter, less an offset. */
typedef struct tn_source_of_size {
    int parameter, dimension;
    bool is_stride;
    int64_t offset;
} tn_source_of_size;

typedef struct tn_slot {
    tn_argument argument;
    tn_measure *extents, *strides; /* one per stored dimension; no strides if it is dense */
    int64_t alignment;             /* that align() promises, or 0 */
    int element_bytes;
    DLDataType dtype;
    bool is_in_extent; /* of a size: whether some extent depends on it */
} tn_slot;

/* It lives wholly in the context that made it. */
typedef struct tn_call_signature {
    const char *name;
    TN_LIST(tn_slot) slots; /* the parameters, and then the open sizes */
    int parameter_count, prepared_count;
    tn_formulas formulas;
    bool has_compound_measures;       /* some are neither a constant nor a size, such as 2 * N */
    const tn_source_of_size *sources; /* one per size; null unless each has one */
} tn_call_signature;

tn_call_signature tn_signature_make(tn_context *c, const tn_request *request);

static inline bool tn_argument_is_tensor(const tn_argument *argument) {
    return argument->kind == TN_ARGUMENT_INPUT || argument->kind == TN_ARGUMENT_OUTPUT;
}

static inline int64_t tn_measure_value(tn_measure measure, const int64_t *values) {
    return measure.id < 0 ? measure.constant : values[measure.id];
}

#endif
