/* What a kernel's statements read. */
#ifndef TN_IR_KERNEL_READS_H
#define TN_IR_KERNEL_READS_H

#include "ir/kernel.h"

/* The variables of the statement's `for`s, its axes and its reduction's axes, outermost first. */
tn_symbols tn_definition_axes(tn_context *c, const tn_definition *definition);

/* Each read in the statement, once: in its value, its indices and the ranges of all those axes. The
 * old value of one that accumulates is not among them. */
tn_terms tn_definition_reads(tn_context *c, const tn_definition *definition);

#endif
