/* What the compiler needs of layouts, beyond their public calls. */
#ifndef TN_IR_LAYOUT_H
#define TN_IR_LAYOUT_H

#include "ir/kernel.h"

#include <tenon/layout.h>

/* Writes a reason to `error`, which is null or has TN_MESSAGE_BYTES, and returns false. */
bool tn_explain(char *error, const char *format, ...) TN_PRINTF(2);

/* An undefined layout that carries this error. */
tn_layout tn_layout_refusal(const char *format, ...) TN_PRINTF(1);

/* The layout without its blocks. */
tn_layout tn_layout_dimensions(const tn_layout *layout);

/* How `layout(from -> to)` stores a tensor of `rank` declared dimensions. Gives the stored rank, or
 * fails. */
int tn_layout_storage(tn_context *c, tn_place where, const char *from, const char *to, int rank,
                      tn_stored_dimension stored[TN_MAX_STORED_RANK]);

#endif
