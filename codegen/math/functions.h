/* The math functions, under the names of their files. Each is within 4 ULP, with or without fused
 * multiplies, and has the special cases of C's function of that name. */
#ifndef TN_CODEGEN_MATH_FUNCTIONS_H
#define TN_CODEGEN_MATH_FUNCTIONS_H

#include "codegen/math/lanes.h"

typedef value tn_math_unary(const tn_math *m, value x);
typedef value tn_math_binary(const tn_math *m, value, value);

/* exponential.c */
tn_math_unary tn_math_exp, tn_math_exp2, tn_math_expm1, tn_math_sinh, tn_math_cosh, tn_math_tanh,
    tn_math_erf, tn_math_erfc;
/* exp(x) - 1 within ln 2 / 2 of zero. */
tn_math_unary tn_math_small_expm1;

/* logarithm.c */
tn_math_unary tn_math_log, tn_math_log2, tn_math_log10, tn_math_log1p;

/* power.c */
tn_math_unary tn_math_rsqrt, tn_math_cbrt;
tn_math_binary tn_math_pow;

/* trigonometric.c */
tn_math_unary tn_math_sin, tn_math_cos, tn_math_tan;

/* inverse_trigonometric.c */
tn_math_unary tn_math_asin, tn_math_acos, tn_math_atan;
tn_math_binary tn_math_atan2;

/* remainder.c: this one is exact. */
tn_math_binary tn_math_fmod;

#endif
