/* Kernels as text. Each function appends to `text`. */
#ifndef TN_FRONTEND_PRINTER_PRINTER_H
#define TN_FRONTEND_PRINTER_PRINTER_H

#include "ir/kernel.h"

/* A finished kernel, with its schedules and the intrinsics that they use. The text parses to the
 * same kernel, but for the address of an intrinsic. */
void tn_kernel_print(tn_context *c, tn_text *text, const tn_kernel *kernel);
void tn_declaration_print(tn_context *c, tn_text *text, const tn_kernel *kernel);
void tn_schedule_print(tn_context *c, tn_text *text, const tn_kernel *kernel,
                       const tn_schedule *schedule);
/* `implied` is the type that a literal would take here. A constant of another gets a cast. */
void tn_expression_print(tn_context *c, tn_text *text, const tn_term *term, tn_type implied);
/* Likewise, for an extent or an index. */
void tn_term_print(tn_context *c, tn_text *text, const tn_term *term);

#endif
