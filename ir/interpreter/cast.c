/* Conversions: between types, and between values and memory. */
#include "ir/interpreter.h"
#include "ir/interpreter/arithmetic.h"

#include <math.h>
#include <string.h>

typedef union element {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float f32;
    double f64;
} element;

enum { HALF_SIGN = 0x8000 };

/* f16 and bf16 differ only in how they share out the 15 bits below the sign. */
typedef struct half_format {
    int fraction_bits, least_exponent;
    tn_word infinity;
} half_format;

static half_format format_of(tn_type type) {
    return type == TN_F16 ? (half_format){10, -14, 0x7c00} : (half_format){7, -126, 0x7f80};
}

static tn_word half_from_magnitude(half_format format, double magnitude) {
    if (isnan(magnitude))
        return format.infinity | (tn_word)1 << (format.fraction_bits - 1);
    if (isinf(magnitude))
        return format.infinity;
    int exponent = (int)fmax(logb(magnitude), format.least_exponent);
    /* The count of last places includes the leading 1, which carries into the exponent field. */
    tn_word places = (tn_word)nearbyint(ldexp(magnitude, format.fraction_bits - exponent));
    tn_word bits = ((tn_word)(exponent - format.least_exponent) << format.fraction_bits) + places;
    return bits < format.infinity ? bits : format.infinity;
}

static double half_to_magnitude(half_format format, tn_word bits) {
    if (bits >= format.infinity)
        return bits == format.infinity ? INFINITY : NAN;
    tn_word field = bits >> format.fraction_bits;
    tn_word steps = field ? field - 1 : 0;
    return ldexp((double)(bits - (steps << format.fraction_bits)),
                 format.least_exponent + (int)steps - format.fraction_bits);
}

/* The word of this type that has the low bits of `value`. */
static tn_word wrap(tn_type type, tn_word value) {
    int unused = 64 - 8 * tn_type_size(type);
    value <<= unused;
    return tn_type_is_signed(type) ? (tn_word)((int64_t)value >> unused) : value >> unused;
}

static tn_word integer_from_real(tn_type type, double value) {
    tn_word greatest = (tn_word)tn_type_greatest(type);
    if (isnan(value))
        return 0;
    if (value <= (double)tn_type_least(type))
        return (tn_word)tn_type_least(type);
    if (value >= (double)greatest)
        return greatest;
    return value < 0 ? (tn_word)(int64_t)value : (tn_word)value;
}

tn_word tn_word_from_real(tn_type type, double value) {
    if (type == TN_F32)
        return (element){.f32 = (float)value}.u32;
    if (type == TN_F64)
        return (element){.f64 = value}.u64;
    if (tn_type_is_storage(type))
        return (signbit(value) ? HALF_SIGN : 0) | half_from_magnitude(format_of(type), fabs(value));
    return integer_from_real(type, value);
}

double tn_word_to_real(tn_type type, tn_word value) {
    if (type == TN_F32)
        return (element){.u32 = (uint32_t)value}.f32;
    if (type == TN_F64)
        return (element){.u64 = value}.f64;
    if (tn_type_is_storage(type))
        return copysign(half_to_magnitude(format_of(type), value % HALF_SIGN),
                        value & HALF_SIGN ? -1 : 1);
    return tn_type_is_signed(type) ? (double)(int64_t)value : (double)value;
}

tn_word tn_word_from_constant(tn_type type, tn_constant constant) {
    return tn_type_is_float(type) ? tn_word_from_real(type, constant.real)
                                  : (tn_word)constant.integer;
}

static bool is_negative(tn_type type, tn_word value) {
    return tn_type_is_signed(type) && (int64_t)value < 0;
}

/* An f64 that rounds to any narrower float as the integer itself would. The 11 low bits, which its
 * 53 may not hold, are gathered into a sticky bit, so that only one rounding counts. */
static double real_for_narrowing(tn_type type, tn_word value) {
    const tn_word surplus = 0x7ff;
    tn_word magnitude = is_negative(type, value) ? -value : value;
    if (magnitude >> 53 && magnitude & surplus)
        magnitude = (magnitude & ~surplus) | (surplus + 1);
    return is_negative(type, value) ? -(double)magnitude : (double)magnitude;
}

tn_word tn_word_cast(tn_type to, tn_type from, tn_word value) {
    if (tn_type_is_float(from) && to == from)
        return value;
    if (tn_type_is_float(from) || to == TN_F64)
        return tn_word_from_real(to, tn_word_to_real(from, value));
    if (tn_type_is_float(to))
        return tn_word_from_real(to, real_for_narrowing(from, value));
    return wrap(to, value);
}

static tn_word saturate(tn_type to, tn_type from, tn_word value) {
    if (tn_type_is_float(from) || tn_type_is_float(to))
        return tn_word_cast(to, from, value);
    if (is_negative(from, value))
        return (int64_t)value < tn_type_least(to) ? (tn_word)tn_type_least(to) : value;
    return value > (tn_word)tn_type_greatest(to) ? (tn_word)tn_type_greatest(to) : value;
}

tn_word tn_word_load(tn_type type, const void *address) {
    element e;
    switch (tn_type_size(type)) {
    case 1: memcpy(&e, address, 1); return wrap(type, e.u8);
    case 2: memcpy(&e, address, 2); return wrap(type, e.u16);
    case 4: memcpy(&e, address, 4); return wrap(type, e.u32);
    default: memcpy(&e, address, 8); return e.u64;
    }
}

void tn_word_store(tn_type type, void *address, tn_word value) {
    switch (tn_type_size(type)) {
    case 1: memcpy(address, &(uint8_t){(uint8_t)value}, 1); break;
    case 2: memcpy(address, &(uint16_t){(uint16_t)value}, 2); break;
    case 4: memcpy(address, &(uint32_t){(uint32_t)value}, 4); break;
    default: memcpy(address, &value, 8); break;
    }
}

double tn_element_get(tn_type type, const void *address) {
    return tn_word_to_real(type, tn_word_load(type, address));
}

void tn_element_set(tn_type type, void *address, double value) {
    tn_word_store(type, address, tn_word_from_real(type, value));
}

tn_word tn_word_convert(tn_op op, tn_type to, tn_type from, tn_word value) {
    if (op == TN_OP_BITCAST)
        return wrap(to, value);
    return op == TN_OP_CAST ? tn_word_cast(to, from, value) : saturate(to, from, value);
}
