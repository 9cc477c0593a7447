/* Arguments for trying out a kernel: its sizes, and memory for its tensors. */
#ifndef TN_DRIVER_WORKLOAD_WORKLOAD_H
#define TN_DRIVER_WORKLOAD_WORKLOAD_H

#include "driver/module.h"
#include "ir/interpreter.h"

/* NAME=VALUE, for a run-time size or a scalar. */
typedef struct tn_setting {
    const char *name, *value;
} tn_setting;

typedef TN_LIST(tn_setting) tn_settings;

/* The memory of one parameter, with a margin on both sides. A scalar has rank 0. */
typedef struct tn_operand {
    tn_type type;
    const tn_array *array; /* null for a scalar */
    tn_array_shape shape;
    char *storage, *origin; /* the margin's start, and the element whose indices are all 0 */
    size_t bytes;
} tn_operand;

typedef struct tn_workload {
    tn_context *c;
    tn_request request;
    tn_call_signature signature;
    int64_t *values; /* these two are as in a tn_argument_check */
    bool *is_known;
    const char **scalars; /* by parameter: the text of its setting, or null */
    size_t extra_margin;  /* in bytes, to be allocated on both sides of each operand */

    /* Once it is allocated: */
    tn_interpreter *measured; /* has the sizes, the scalars that are set, the extents and shapes */
    tn_operand *operands;
    void **arguments;             /* for the compiled function */
    void **interpreter_arguments; /* these have the fixed sizes too */
    const char **first_content; /* for timing, by parameter: of each output that is read; or null */
} tn_workload;

/* Fails for a setting that is not a value of its type, or that names nothing. */
tn_workload tn_workload_begin(tn_context *c, const tn_request *request, tn_settings settings);

/* Fails unless each size that stands in an extent is known. */
void tn_workload_require_extents(const tn_workload *w);

/* Gives each size that is still unknown the least value that keeps strides `gap` elements apart.
 * With a gap, these sizes also differ from all the others, so that mistaking one shows. */
void tn_workload_choose_strides(tn_workload *w, int64_t gap);

/* Finds `measured`. False if some extent is negative or overflows. */
bool tn_workload_measure(tn_workload *w);

/* Whether the test of a `when` holds for the sizes. A null one does. */
bool tn_workload_passes(const tn_workload *w, const tn_term *when);

/* The position of the first of `schedules` that holds for the sizes, or -1. */
int tn_workload_schedule(const tn_workload *w, tn_schedules schedules);

/* Measures, and makes room for each parameter. Scalars get their settings, and all else is zero. */
void tn_workload_allocate(tn_workload *w);

/* The same sizes, with a copy of the memory. */
tn_workload tn_workload_copy(const tn_workload *w);

/* Copies the content of `from`, which has the same sizes. */
void tn_workload_restore(tn_workload *w, const tn_workload *from);

/* Why the kernel gave that result, as tn_explain_result says. `w` is measured. */
const char *tn_workload_explain(const tn_workload *w, const tn_demands *demands, int result);

/* Fails if the kernel returns an error. */
void tn_workload_call(const tn_workload *w, const tn_module *module);

/* The address of the nth stored element, in row-major order. */
char *tn_operand_element(const tn_operand *operand, int64_t n);

/* "M=17 N=5": the run-time sizes, and the scalars that have settings. */
const char *tn_settings_text(const tn_workload *w);

#endif
