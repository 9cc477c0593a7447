/* What a kernel's statements read. */
#ifndef TN_IR_KERNEL_READS_H
#define TN_IR_KERNEL_READS_H

#include "ir/kernel.h"

/* The terms, which may be null, and all that they are made of, operands first. It leaves out those
 * in the set `seen` and the bounds of reductions, and adds the rest to `seen`. */
tn_terms tn_subterms(tn_context *c, tn_pool *seen, tn_terms terms);
/* The reads among those, each once. */
tn_terms tn_term_reads(tn_context *c, tn_terms terms);

/* The variables of the statement's `for`s, its axes and its reduction's axes, outermost first. */
tn_symbols tn_definition_axes(tn_context *c, const tn_definition *definition);

/* The subterms of the ranges of those axes. */
tn_terms tn_range_terms(tn_context *c, const tn_definition *definition);

/* The statement's ranges, value and indices; some may be null. */
tn_terms tn_definition_terms(tn_context *c, const tn_definition *definition);
/* Each read in those, once. The old value of a statement that accumulates is not among them. */
tn_terms tn_definition_reads(tn_context *c, const tn_definition *definition);

/* Whether the term is a read of the very element that the statement stores to. */
bool tn_reads_own_element(const tn_definition *definition, const tn_term *term);

/* What becomes of the values that an output has when the kernel is called. */
typedef struct tn_old_values {
    bool may_be_read, may_be_kept;
} tn_old_values;

/* By array id. Both are false for all but outputs. */
const tn_old_values *tn_find_old_values(tn_context *c, const tn_kernel *kernel);

#endif
