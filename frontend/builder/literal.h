/* Numbers as written, before they take a type. Nothing here depends on the locale. */
#ifndef TN_FRONTEND_BUILDER_LITERAL_H
#define TN_FRONTEND_BUILDER_LITERAL_H

#include "ir/context.h"
#include "ir/operator.h"

typedef struct tn_literal {
    uint64_t magnitude; /* of an integer, unless it is huge */
    /* The magnitude rounded to nearest, and rounded to odd: to the neighbour whose last bit is 1,
     * unless it is exact. Rounding the latter to a narrower type gives the same as rounding the
     * exact number. */
    double nearest, odd;
    bool is_negative, is_real;
    bool is_huge; /* an integer of more than 64 bits */
} tn_literal;

tn_literal tn_literal_integer(uint64_t magnitude, bool is_negative);
tn_literal tn_literal_signed(int64_t value);
tn_literal tn_literal_real(double value);
/* Reads a decimal or hexadecimal integer, a decimal float, inf or nan, with an optional minus. */
bool tn_literal_parse(const char *text, tn_literal *literal);

/* False if the literal is outside the type's range. */
bool tn_literal_convert(const tn_literal *literal, tn_type type, tn_constant *constant);

/* Short text that converts back to the constant. */
void tn_constant_print(tn_context *c, tn_text *text, tn_type type, tn_constant constant);
const char *tn_literal_text(tn_context *c, const tn_literal *literal);

#endif
