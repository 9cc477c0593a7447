/* What a kernel's statements read. */
#ifndef TN_IR_KERNEL_READS_H
#define TN_IR_KERNEL_READS_H

#include "ir/kernel.h"

/* The terms, which may be null, and all that they are made of: each once. */
tn_terms tn_subterms(tn_context *c, tn_terms terms);

/* The variables of the statement's `for`s, its axes and its reduction's axes, outermost first. */
tn_symbols tn_definition_axes(tn_context *c, const tn_definition *definition);

/* The subterms of the ranges of those axes. */
tn_terms tn_range_terms(tn_context *c, const tn_definition *definition);

/* Each read in the statement, once: in its value, its indices and its ranges. The old value of one
 * that accumulates is not among them. */
tn_terms tn_definition_reads(tn_context *c, const tn_definition *definition);

/* What becomes of the values that an output has when the kernel is called. */
typedef struct tn_old_values {
    bool may_be_read, may_be_kept;
} tn_old_values;

/* By array id. Both are false for all but outputs. */
const tn_old_values *tn_find_old_values(tn_context *c, const tn_kernel *kernel);

#endif
