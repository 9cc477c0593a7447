/* Terms over sizes and axes that the compiler writes itself, as for a schedule's `when`. */
#ifndef TN_IR_SIZE_TERMS_H
#define TN_IR_SIZE_TERMS_H

#include "ir/kernel.h"

/* An operator on i64s or tests. For one of two operands, a null one is left out, and so is the
 * operator. */
const tn_term *tn_size_term(tn_context *c, tn_op op, const tn_term *a, const tn_term *b);

const tn_term *tn_size_constant(tn_context *c, int64_t value);
const tn_term *tn_symbol_term(tn_context *c, const tn_symbol *symbol);

/* `size op value`, such as C == 3. */
const tn_term *tn_size_test(tn_context *c, const tn_symbol *size, tn_op op, int64_t value);

/* Whether the compiler wrote the term, and not a kernel's author. */
static inline bool tn_term_is_automatic(const tn_term *term) {
    return term && term->id < 0;
}

#endif
