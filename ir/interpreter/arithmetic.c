#include "ir/interpreter/arithmetic.h"

#include <math.h>

/* The result has the divisor's sign. */
static double real_remainder(double a, double b) {
    double remainder = fmod(a, b);
    if (remainder == 0)
        return copysign(0, b);
    return (remainder < 0) == (b < 0) ? remainder : remainder + b;
}

/* An f32 is computed as an f64 too, which has enough bits that rounding twice does no harm. */
static double apply_to_reals(tn_op op, double a, double b) {
    switch (op) {
    case TN_OP_ADD: return a + b;
    case TN_OP_SUB: return a - b;
    case TN_OP_MUL: return a * b;
    case TN_OP_DIV: return a / b;
    case TN_OP_MOD: return real_remainder(a, b);
    case TN_OP_NEG: return -a;
    case TN_OP_MIN: return isnan(a) || a < b ? a : b;
    case TN_OP_MAX: return isnan(a) || a > b ? a : b;
    case TN_OP_ABS: return fabs(a);
    case TN_OP_SQRT: return sqrt(a);
    case TN_OP_RSQRT: return 1 / sqrt(a);
    case TN_OP_FLOOR: return floor(a);
    case TN_OP_CEIL: return ceil(a);
    case TN_OP_ROUND: return nearbyint(a);
    case TN_OP_TRUNC: return trunc(a);
    case TN_OP_COPYSIGN: return copysign(a, b);
    case TN_OP_CBRT: return cbrt(a);
    case TN_OP_EXP: return exp(a);
    case TN_OP_EXP2: return exp2(a);
    case TN_OP_EXPM1: return expm1(a);
    case TN_OP_LOG: return log(a);
    case TN_OP_LOG2: return log2(a);
    case TN_OP_LOG10: return log10(a);
    case TN_OP_LOG1P: return log1p(a);
    case TN_OP_SIN: return sin(a);
    case TN_OP_COS: return cos(a);
    case TN_OP_TAN: return tan(a);
    case TN_OP_ASIN: return asin(a);
    case TN_OP_ACOS: return acos(a);
    case TN_OP_ATAN: return atan(a);
    case TN_OP_SINH: return sinh(a);
    case TN_OP_COSH: return cosh(a);
    case TN_OP_TANH: return tanh(a);
    case TN_OP_ERF: return erf(a);
    case TN_OP_ERFC: return erfc(a);
    case TN_OP_ATAN2: return atan2(a, b);
    case TN_OP_POW: return pow(a, b);
    default: return NAN;
    }
}

static bool is_less(tn_type type, tn_word a, tn_word b) {
    if (tn_type_is_float(type))
        return tn_word_to_real(type, a) < tn_word_to_real(type, b);
    return tn_type_is_signed(type) ? (int64_t)a < (int64_t)b : a < b;
}

static bool is_equal(tn_type type, tn_word a, tn_word b) {
    return tn_type_is_float(type) ? tn_word_to_real(type, a) == tn_word_to_real(type, b) : a == b;
}

static tn_word quotient(tn_type type, tn_word a, tn_word b) {
    if (!b)
        return 0;
    if (!tn_type_is_signed(type))
        return a / b;
    int64_t x = (int64_t)a, y = (int64_t)b;
    if (y == -1) /* C traps on the least i64 */
        return -a;
    return (tn_word)(x / y - (x % y && (x < 0) != (y < 0)));
}

static tn_word shift_right(tn_type type, tn_word a, tn_word count) {
    tn_word sign = is_less(type, a, 0) ? ~(tn_word)0 : 0;
    return count < 64 ? ((a ^ sign) >> count) ^ sign : sign;
}

/* In 64 bits. The caller wraps the result to its type. */
static tn_word apply_to_integers(tn_op op, tn_type type, tn_word a, tn_word b) {
    int unused = 64 - 8 * tn_type_size(type);
    switch (op) {
    case TN_OP_ADD: return a + b;
    case TN_OP_SUB: return a - b;
    case TN_OP_MUL: return a * b;
    case TN_OP_DIV: return quotient(type, a, b);
    case TN_OP_MOD: return b ? a - quotient(type, a, b) * b : 0;
    case TN_OP_NEG: return -a;
    case TN_OP_SHL: return b < 64 ? a << b : 0;
    case TN_OP_SHR: return shift_right(type, a, b);
    case TN_OP_BIT_AND: return a & b;
    case TN_OP_BIT_OR: return a | b;
    case TN_OP_BIT_XOR: return a ^ b;
    case TN_OP_MIN: return is_less(type, a, b) ? a : b;
    case TN_OP_MAX: return is_less(type, a, b) ? b : a;
    case TN_OP_ABS: return is_less(type, a, 0) ? -a : a;
    case TN_OP_POPCOUNT: return (tn_word)__builtin_popcountll(a << unused);
    case TN_OP_LEADING_ZEROS: return (tn_word)(a ? __builtin_clzll(a << unused) : 64 - unused);
    default: return 0;
    }
}

tn_word tn_word_apply(tn_op op, tn_type type, tn_word a, tn_word b) {
    switch (op) {
    case TN_OP_EQ: return is_equal(type, a, b);
    case TN_OP_NE: return !is_equal(type, a, b);
    case TN_OP_LT: return is_less(type, a, b);
    case TN_OP_LE: return is_less(type, a, b) || is_equal(type, a, b);
    case TN_OP_GT: return is_less(type, b, a);
    case TN_OP_GE: return is_less(type, b, a) || is_equal(type, a, b);
    case TN_OP_AND: return a && b;
    case TN_OP_OR: return a || b;
    case TN_OP_NOT: return !a;
    case TN_OP_ISNAN: return !is_equal(type, a, a);
    default: break;
    }
    if (!tn_type_is_float(type))
        return tn_word_cast(type, TN_U64, apply_to_integers(op, type, a, b));
    return tn_word_from_real(
        type, apply_to_reals(op, tn_word_to_real(type, a), tn_word_to_real(type, b)));
}
