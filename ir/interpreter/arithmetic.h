/* The meaning of each operator, on single values. */
#ifndef TN_IR_INTERPRETER_ARITHMETIC_H
#define TN_IR_INTERPRETER_ARITHMETIC_H

#include "ir/operator.h"

/* An integer or test extended from its type to 64 bits, or a float's own bits, so that a copy
 * keeps all of them. */
typedef uint64_t tn_word;

tn_word tn_word_load(tn_type type, const void *address);
void tn_word_store(tn_type type, void *address, tn_word value);

/* The cast of an f64 to `type`, and back. */
tn_word tn_word_from_real(tn_type type, double value);
double tn_word_to_real(tn_type type, tn_word value);

tn_word tn_word_from_constant(tn_type type, tn_constant constant);

tn_word tn_word_cast(tn_type to, tn_type from, tn_word value);
/* Any of the three conversions: CAST, SATURATE or BITCAST. */
tn_word tn_word_convert(tn_op op, tn_type to, tn_type from, tn_word value);

/* Applies an operator to operands of `type`. A unary one ignores `b`. */
tn_word tn_word_apply(tn_op op, tn_type type, tn_word a, tn_word b);

#endif
