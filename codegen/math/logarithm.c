/* Logarithms: that of the mantissa, plus a multiple of the exponent. The exponent also carries the
 * special cases, as it is infinite or NaN just where the result is. */
#include "codegen/math/coefficients.h"
#include "codegen/math/functions.h"

#include <math.h>

/* log(1 + x) from -1/4 to 1/2. In f64 a division costs less than the terms that it saves:
 * log(1 + x) = 2 atanh s for s = x / (2 + x), and 2 s = x - s x. */
static value small_log1p(const tn_math *m, value x) {
    if (!m->is_f64) {
        value square = MUL(m, x, x);
        return MUL_ADD(m, square, tn_math_polynomial(m, x, log1p_series), x);
    }
    value s = DIV(m, x, ADD(m, x, 2)), square = MUL(m, s, s);
    value curve = tn_math_polynomial(m, square, atanh_series);
    return MUL_ADD(m, s, MUL_ADD(m, square, curve, NEG(m, x)), x);
}

static value log_of_mantissa(const tn_math *m, tn_split parts) {
    return small_log1p(m, SUB(m, parts.mantissa, 1));
}

value tn_math_log(const tn_math *m, value x) {
    tn_split parts = tn_math_split(m, x);
    return MUL_ADD(m, parts.exponent, M_LN2, log_of_mantissa(m, parts));
}

value tn_math_log2(const tn_math *m, value x) {
    tn_split parts = tn_math_split(m, x);
    return MUL_ADD(m, log_of_mantissa(m, parts), M_LOG2E, parts.exponent);
}

value tn_math_log10(const tn_math *m, value x) {
    static const double log10_of_two = 0.30102999566398119521;
    tn_split parts = tn_math_split(m, x);
    value whole = MUL(m, parts.exponent, log10_of_two);
    return MUL_ADD(m, log_of_mantissa(m, parts), M_LOG10E, whole);
}

/* Rounding 1 + x does harm only near 1, where x itself is the mantissa less 1. */
value tn_math_log1p(const tn_math *m, value x) {
    tn_split parts = tn_math_split(m, ADD(m, x, 1));
    value less_one = SUB(m, parts.mantissa, 1);
    value small = small_log1p(m, SELECT(m, IS(m, parts.exponent, OEQ, 0), x, less_one));
    return COPYSIGN(m, MUL_ADD(m, parts.exponent, M_LN2, small), x);
}
