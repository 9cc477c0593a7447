/* C's fmod: what is left of x, with its sign, after taking off a whole multiple of y. */
#include "codegen/math/functions.h"

#include <math.h>

/* mantissa * 2^(field - bias - fraction_bits), as two integers. */
typedef struct unpacked {
    value mantissa, field;
} unpacked;

static unpacked unpack(const tn_math *scalar, value size) {
    tn_emitter *e = scalar->e;
    value bits = BITS(scalar, size);
    value field = tn_llvm_apply_to(e, LLVMLShr, bits, scalar->fraction_bits);
    field = tn_llvm_operation(e, "llvm.umax", TN_VALUES(field, tn_llvm_i64(e, 1)));
    value above = tn_llvm_apply_to(e, LLVMSub, field, 1);
    above = tn_llvm_apply_to(e, LLVMShl, above, scalar->fraction_bits);
    return (unpacked){tn_llvm_apply(e, LLVMSub, bits, above), field};
}

/* Long division of the mantissas, for sizes with x >= y > 0, by as many bits at a time as fit. */
static void long_division(const tn_math *scalar, const void *unused, const value *operands,
                          value *results) {
    (void)unused;
    enum { SPARE_BITS = 11 };
    tn_emitter *e = scalar->e;
    unpacked x = unpack(scalar, operands[0]), y = unpack(scalar, operands[1]);
    value carried[] = {x.mantissa, tn_llvm_apply(e, LLVMSub, x.field, y.field)};
    tn_llvm_loop(e, carried, TN_COUNT(carried));
    value rest = carried[0], left = carried[1];
    value step = tn_llvm_operation(e, "llvm.umin", TN_VALUES(left, tn_llvm_i64(e, SPARE_BITS)));
    rest = tn_llvm_apply(e, LLVMURem, tn_llvm_apply(e, LLVMShl, rest, step), y.mantissa);
    left = tn_llvm_apply(e, LLVMSub, left, step);
    tn_llvm_repeat_if(e, tn_llvm_compare_to(e, LLVMIntNE, left, 0), carried, TN_VALUES(rest, left));

    value scale = FROM_BITS(scalar, tn_llvm_apply_to(e, LLVMShl, y.field, scalar->fraction_bits));
    value fraction = MUL(scalar, tn_llvm_cast(e, LLVMSIToFP, rest, TN_F64), 0x1p-52);
    results[0] = MUL(scalar, fraction, scale);
}

/* Right for any two sizes. */
static value any_remainder(const tn_math *m, const value *operands) {
    value x = operands[0], y = operands[1];
    value is_defined = BOTH(m, IS(m, x, OLT, INFINITY), IS(m, y, OGT, 0));
    value divides = BOTH(m, is_defined, IS(m, x, OGE, y)), rest = NULL;
    tn_math_each_lane(m, long_division, NULL,
                      (value[]){SELECT(m, divides, x, 1), SELECT(m, divides, y, 1)}, 2, &rest, 1);
    rest = tn_emit_cast(m->e, rest, TN_F64, m->type);
    return SELECT(m, divides, rest, SELECT(m, is_defined, x, NAN));
}

/* A short quotient is right or one too large, and either way leaves an exact rest. Without a fused
 * multiply, it must be so short that its products with the halves of y are exact. */
value tn_math_fmod(const tn_math *m, value x, value y) {
    value size = ABS(m, x), divisor = ABS(m, y), quotient = DIV(m, size, divisor);
    quotient = tn_emit_operator(m->e, TN_OP_FLOOR, m->type, &quotient);
    value rest = EXACT_MUL_ADD(m, NEG(m, quotient), divisor, size);
    int bits = m->e->target->has_fma ? m->fraction_bits : m->fraction_bits / 2 - 1;
    value is_rare =
        EITHER(m, IS(m, quotient, UGT, ldexp(1, bits)), IS(m, ABS(m, rest), UEQ, INFINITY));
    rest = SELECT(m, IS(m, rest, OLT, 0), ADD(m, rest, divisor), rest);
    rest = tn_math_rarely(m, is_rare, rest, "fmod", any_remainder, TN_VALUES(size, divisor));
    return COPYSIGN(m, rest, x);
}
