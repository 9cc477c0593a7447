/* Finds an operator's math function. */
#include "codegen/math/functions.h"

static tn_math_unary *const unary[TN_OP_COUNT] = {
    [TN_OP_RSQRT] = tn_math_rsqrt, [TN_OP_CBRT] = tn_math_cbrt,   [TN_OP_EXP] = tn_math_exp,
    [TN_OP_EXP2] = tn_math_exp2,   [TN_OP_EXPM1] = tn_math_expm1, [TN_OP_LOG] = tn_math_log,
    [TN_OP_LOG2] = tn_math_log2,   [TN_OP_LOG10] = tn_math_log10, [TN_OP_LOG1P] = tn_math_log1p,
    [TN_OP_SIN] = tn_math_sin,     [TN_OP_COS] = tn_math_cos,     [TN_OP_TAN] = tn_math_tan,
    [TN_OP_ASIN] = tn_math_asin,   [TN_OP_ACOS] = tn_math_acos,   [TN_OP_ATAN] = tn_math_atan,
    [TN_OP_SINH] = tn_math_sinh,   [TN_OP_COSH] = tn_math_cosh,   [TN_OP_TANH] = tn_math_tanh,
    [TN_OP_ERF] = tn_math_erf,     [TN_OP_ERFC] = tn_math_erfc,
};

static tn_math_binary *const binary[TN_OP_COUNT] = {
    [TN_OP_MOD] = tn_math_fmod,
    [TN_OP_ATAN2] = tn_math_atan2,
    [TN_OP_POW] = tn_math_pow,
};

LLVMValueRef tn_emit_math(tn_emitter *e, tn_op op, tn_type type, LLVMValueRef *operands) {
    TN_ASSERT(e->c, unary[op] || binary[op]);
    tn_math m = tn_math_for(e, type, tn_llvm_lanes(operands[0]));
    return unary[op] ? unary[op](&m, operands[0]) : binary[op](&m, operands[0], operands[1]);
}
