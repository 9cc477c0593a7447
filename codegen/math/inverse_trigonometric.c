/* asin, acos, atan and atan2: a polynomial for small angles, and an identity for the others. */
#include "codegen/math/coefficients.h"
#include "codegen/math/functions.h"

#include <math.h>

/* asin |x| up to 1/2, and beyond that acos |x| / 2, which is asin sqrt((1 - |x|) / 2). */
static value small_angle(const tn_math *m, value size, value is_large) {
    value square = MUL(m, size, size);
    square = SELECT(m, is_large, MUL_ADD(m, size, -0.5, 0.5), square);
    value sine = SELECT(m, is_large, SQRT(m, square), size);
    return tn_math_odd_polynomial(m, sine, square, asin_series);
}

value tn_math_asin(const tn_math *m, value x) {
    value size = ABS(m, x), is_large = IS(m, size, OGT, 0.5);
    value angle = small_angle(m, size, is_large);
    return COPYSIGN(m, SELECT(m, is_large, MUL_ADD(m, angle, -2, M_PI_2), angle), x);
}

value tn_math_acos(const tn_math *m, value x) {
    value size = ABS(m, x), is_large = IS(m, size, OGT, 0.5);
    value angle = COPYSIGN(m, small_angle(m, size, is_large), x);
    value if_large = MUL_ADD(m, angle, 2, SELECT(m, IS(m, x, OLT, 0), M_PI, 0));
    return SELECT(m, is_large, if_large, SUB(m, M_PI_2, angle));
}

/* atan of a slope up to 1, or where it is steep, of its inverse. */
static value angle_of(const tn_math *m, value slope, value is_steep) {
    value square = MUL(m, slope, slope), cube = MUL(m, slope, square);
    value angle = MUL_ADD(m, cube, tn_math_ratio(m, square, atan_series, atan_divisor), slope);
    return SELECT(m, is_steep, SUB(m, M_PI_2, angle), angle);
}

value tn_math_atan(const tn_math *m, value x) {
    value size = ABS(m, x), is_steep = IS(m, size, OGT, 1);
    return COPYSIGN(m, angle_of(m, SELECT(m, is_steep, DIV(m, 1, size), size), is_steep), x);
}

value tn_math_atan2(const tn_math *m, value y, value x) {
    value rise = ABS(m, y), run = ABS(m, x), is_steep = IS(m, rise, OGT, run);
    value smaller = SELECT(m, is_steep, run, rise);
    value slope = DIV(m, smaller, SELECT(m, is_steep, rise, run));
    /* Two zeros have the slope 0, and two infinities 1. */
    slope = SELECT(m, IS(m, rise, OEQ, run), SELECT(m, IS(m, run, OEQ, 0), 0, 1), slope);
    value angle = angle_of(m, slope, is_steep);
    value is_leftward = tn_llvm_compare_to(m->e, LLVMIntSLT, BITS(m, x), 0);
    return COPYSIGN(m, SELECT(m, is_leftward, SUB(m, M_PI, angle), angle), y);
}
