/* Operators, with the meaning that the language gives them where LLVM leaves it open. No step is
 * poison or traps for any operand, and none has a fast-math flag. */
#include "codegen/emitter.h"

#include <math.h>

static int lane_bits(LLVMValueRef value) {
    return tn_llvm_lane_bits(LLVMTypeOf(value));
}

static LLVMValueRef zero_like(LLVMValueRef value) {
    return LLVMConstNull(LLVMTypeOf(value));
}

/* Flooring commutes with complement, so a negative dividend is complemented before and after. */
static LLVMValueRef divide_by_positive(tn_emitter *e, tn_op op, bool is_signed, LLVMValueRef a,
                                       int64_t divisor) {
    if (!(divisor & (divisor - 1)))
        return op == TN_OP_MOD ? tn_llvm_apply_to(e, LLVMAnd, a, divisor - 1)
                               : tn_llvm_apply_to(e, is_signed ? LLVMAShr : LLVMLShr, a,
                                                  __builtin_ctzll((uint64_t)divisor));
    if (!is_signed)
        return tn_llvm_apply_to(e, op == TN_OP_DIV ? LLVMUDiv : LLVMURem, a, divisor);
    LLVMValueRef sign = tn_llvm_apply_to(e, LLVMAShr, a, lane_bits(a) - 1);
    LLVMValueRef quotient =
        tn_llvm_apply_to(e, LLVMUDiv, tn_llvm_apply(e, LLVMXor, a, sign), divisor);
    quotient = tn_llvm_apply(e, LLVMXor, quotient, sign);
    return op == TN_OP_DIV
               ? quotient
               : tn_llvm_apply(e, LLVMSub, a, tn_llvm_apply_to(e, LLVMMul, quotient, divisor));
}

static LLVMValueRef divide_signed(tn_emitter *e, tn_op op, LLVMValueRef a, LLVMValueRef b) {
    /* For a divisor of 0 or -1, the quotient is a * b and the remainder is that by 1. */
    LLVMValueRef is_special =
        tn_llvm_compare_to(e, LLVMIntULT, tn_llvm_apply_to(e, LLVMAdd, b, 1), 2);
    LLVMValueRef divisor = tn_llvm_select(e, is_special, tn_llvm_integer(e, b, 1), b);
    LLVMValueRef quotient = tn_llvm_apply(e, LLVMSDiv, a, divisor);
    LLVMValueRef rest = tn_llvm_apply(e, LLVMSub, a, tn_llvm_apply(e, LLVMMul, quotient, divisor));
    LLVMValueRef went_up =
        tn_llvm_apply(e, LLVMAnd, tn_llvm_compare_to(e, LLVMIntNE, rest, 0),
                      tn_llvm_compare_to(e, LLVMIntSLT, tn_llvm_apply(e, LLVMXor, rest, b), 0));
    if (op == TN_OP_MOD)
        return tn_llvm_select(e, went_up, tn_llvm_apply(e, LLVMAdd, rest, b), rest);
    quotient = tn_llvm_apply(e, LLVMSub, quotient, LLVMBuildZExt(e->b, went_up, LLVMTypeOf(a), ""));
    return tn_llvm_select(e, is_special, tn_llvm_apply(e, LLVMMul, a, b), quotient);
}

static LLVMValueRef divide(tn_emitter *e, tn_op op, bool is_signed, LLVMValueRef a,
                           LLVMValueRef b) {
    LLVMValueRef constant = tn_llvm_uniform_constant(b);
    if (constant && LLVMConstIntGetSExtValue(constant) > 0)
        return divide_by_positive(e, op, is_signed, a, LLVMConstIntGetSExtValue(constant));
    if (is_signed)
        return divide_signed(e, op, a, b);
    LLVMValueRef is_zero = tn_llvm_compare_to(e, LLVMIntEQ, b, 0);
    LLVMValueRef divisor = tn_llvm_select(e, is_zero, tn_llvm_integer(e, b, 1), b);
    if (op == TN_OP_MOD)
        return tn_llvm_apply(e, LLVMURem, a, divisor);
    return tn_llvm_select(e, is_zero, b, tn_llvm_apply(e, LLVMUDiv, a, divisor));
}

static LLVMValueRef shift(tn_emitter *e, LLVMOpcode op, LLVMValueRef a, LLVMValueRef amount) {
    int most = lane_bits(a) - 1;
    LLVMValueRef is_in_range = tn_llvm_compare_to(e, LLVMIntULE, amount, most);
    LLVMValueRef shifted = tn_llvm_apply(
        e, op, a, tn_llvm_select(e, is_in_range, amount, tn_llvm_integer(e, a, most)));
    return op == LLVMAShr || is_in_range == LLVMConstAllOnes(LLVMTypeOf(is_in_range))
               ? shifted
               : tn_llvm_select(e, is_in_range, shifted, zero_like(a));
}

static LLVMValueRef on_integers(tn_emitter *e, tn_op op, bool is_signed, LLVMValueRef *operands) {
    static const LLVMOpcode plain[TN_OP_COUNT] = {
        [TN_OP_ADD] = LLVMAdd,     [TN_OP_SUB] = LLVMSub,   [TN_OP_MUL] = LLVMMul,
        [TN_OP_BIT_AND] = LLVMAnd, [TN_OP_BIT_OR] = LLVMOr, [TN_OP_BIT_XOR] = LLVMXor,
        [TN_OP_AND] = LLVMAnd,     [TN_OP_OR] = LLVMOr,
    };
    for (int i = 0; i < tn_operators[op].arity; i++)
        if (LLVMIsAShuffleVectorInst(operands[i]))
            operands[i] = tn_llvm_hide_bytes(e, operands[i]);
    LLVMValueRef a = operands[0];
    switch (op) {
    case TN_OP_DIV:
    case TN_OP_MOD: return divide(e, op, is_signed, a, operands[1]);
    case TN_OP_NEG: return LLVMBuildNeg(e->b, a, "");
    case TN_OP_NOT: return LLVMBuildNot(e->b, a, "");
    case TN_OP_SHL: return shift(e, LLVMShl, a, operands[1]);
    case TN_OP_SHR: return shift(e, is_signed ? LLVMAShr : LLVMLShr, a, operands[1]);
    case TN_OP_MIN: return tn_llvm_operation(e, is_signed ? "llvm.smin" : "llvm.umin", operands, 2);
    case TN_OP_MAX: return tn_llvm_operation(e, is_signed ? "llvm.smax" : "llvm.umax", operands, 2);
    case TN_OP_ABS:
        return is_signed
                   ? tn_llvm_operation(e, "llvm.abs",
                                       TN_VALUES(a, LLVMConstNull(tn_llvm_type(e, TN_BOOL, 1))))
                   : a;
    case TN_OP_POPCOUNT: return tn_llvm_operation(e, "llvm.ctpop", &a, 1);
    case TN_OP_LEADING_ZEROS:
        return tn_llvm_operation(e, "llvm.ctlz",
                                 TN_VALUES(a, LLVMConstNull(tn_llvm_type(e, TN_BOOL, 1))));
    case TN_OP_MUL_ADD:
        return tn_llvm_apply(e, LLVMAdd, tn_llvm_apply(e, LLVMMul, a, operands[1]), operands[2]);
    default: TN_ASSERT(e->c, plain[op]); return tn_llvm_apply(e, plain[op], a, operands[1]);
    }
}

LLVMValueRef tn_emit_mul_add(tn_emitter *e, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c) {
    return e->target->has_fma ? tn_llvm_operation(e, "llvm.fma", TN_VALUES(a, b, c))
                              : tn_llvm_apply(e, LLVMFAdd, tn_llvm_apply(e, LLVMFMul, a, b), c);
}

/* min or max that gives `b` if either is NaN. */
static LLVMValueRef prefer(tn_emitter *e, tn_op op, LLVMValueRef a, LLVMValueRef b) {
    LLVMRealPredicate wins = op == TN_OP_MIN ? LLVMRealOLT : LLVMRealOGT;
    return tn_llvm_select(e, LLVMBuildFCmp(e->b, wins, a, b, ""), a, b);
}

static bool is_constant_number(LLVMValueRef value) {
    LLVMValueRef constant = tn_llvm_uniform_constant(value);
    LLVMBool loses = false;
    return constant && !isnan(LLVMConstRealGetDouble(constant, &loses));
}

static LLVMValueRef extremum(tn_emitter *e, tn_op op, LLVMValueRef a, LLVMValueRef b) {
    if (e->can.propagates_nan)
        return tn_llvm_operation(e, op == TN_OP_MIN ? "llvm.minimum" : "llvm.maximum",
                                 TN_VALUES(a, b));
    if (is_constant_number(a))
        return prefer(e, op, a, b);
    if (is_constant_number(b))
        return prefer(e, op, b, a);
    /* In m = max(m, x), test x for NaN and not m, which would lengthen the loop's dependency
     * chain. A select, or a load of a local, is taken to be such an m. */
    bool is_running = LLVMIsASelectInst(a) || LLVMIsAPHINode(a) ||
                      (LLVMIsALoadInst(a) && LLVMIsAAllocaInst(LLVMGetOperand(a, 0)));
    LLVMValueRef tested = is_running ? b : a;
    LLVMValueRef is_nan = LLVMBuildFCmp(e->b, LLVMRealUNO, tested, tested, "");
    LLVMValueRef usual = prefer(e, op, tested, is_running ? a : b);
    if (!is_running || tn_llvm_lanes(a) > 1)
        return tn_llvm_select(e, is_nan, tested, usual);
    /* For a lone chain even a select is too long. */
    tn_fork fork = tn_llvm_if_rarely(e, is_nan);
    return tn_llvm_end_if_with(e, fork, tn_llvm_apply(e, LLVMFAdd, tested, tested), usual);
}

LLVMValueRef tn_emit_limit(tn_emitter *e, tn_op op, LLVMValueRef x, double limit) {
    return extremum(e, op, x, tn_llvm_real(e, x, limit));
}

static LLVMValueRef with_sign_of(tn_emitter *e, LLVMValueRef magnitude, LLVMValueRef sign) {
    return tn_llvm_operation(e, "llvm.copysign", TN_VALUES(magnitude, sign));
}

/* A float as large as `whole` has no bits left for a fraction, so adding that much rounds. */
static LLVMValueRef round_by_adding(tn_emitter *e, tn_op op, LLVMValueRef x) {
    double whole = lane_bits(x) == 32 ? 0x1p23 : 0x1p52;
    LLVMValueRef size = tn_llvm_operation(e, "llvm.fabs", &x, 1);
    if (op == TN_OP_TRUNC)
        return with_sign_of(e, round_by_adding(e, TN_OP_FLOOR, size), x);
    LLVMValueRef rounded =
        tn_llvm_apply_to_real(e, LLVMFSub, tn_llvm_apply_to_real(e, LLVMFAdd, size, whole), whole);
    rounded = tn_llvm_select(e, tn_llvm_compare_to_real(e, LLVMRealOLT, size, whole),
                             with_sign_of(e, rounded, x), x);
    if (op == TN_OP_ROUND)
        return rounded;
    bool is_floor = op == TN_OP_FLOOR;
    LLVMValueRef overshot =
        LLVMBuildFCmp(e->b, is_floor ? LLVMRealOGT : LLVMRealOLT, rounded, x, "");
    LLVMValueRef step = tn_llvm_select(e, overshot, tn_llvm_real(e, x, 1), zero_like(x));
    return is_floor ? tn_llvm_apply(e, LLVMFSub, rounded, step)
                    : with_sign_of(e, tn_llvm_apply(e, LLVMFAdd, rounded, step), x);
}

static LLVMValueRef round_to_whole(tn_emitter *e, tn_op op, LLVMValueRef x) {
    static const char *const intrinsics[] = {[TN_OP_FLOOR] = "llvm.floor",
                                             [TN_OP_CEIL] = "llvm.ceil",
                                             [TN_OP_ROUND] = "llvm.roundeven",
                                             [TN_OP_TRUNC] = "llvm.trunc"};
    return e->can.rounds ? tn_llvm_operation(e, intrinsics[op], &x, 1) : round_by_adding(e, op, x);
}

/* The result has the divisor's sign, as in Python. */
static LLVMValueRef floored_remainder(tn_emitter *e, tn_type type, LLVMValueRef *operands) {
    LLVMValueRef rest = tn_emit_math(e, TN_OP_MOD, type, operands), b = operands[1];
    LLVMValueRef signed_as_b = with_sign_of(e, rest, b);
    return tn_llvm_select(e, LLVMBuildFCmp(e->b, LLVMRealOEQ, rest, signed_as_b, ""), signed_as_b,
                          tn_llvm_apply(e, LLVMFAdd, rest, b));
}

static LLVMValueRef on_floats(tn_emitter *e, tn_op op, tn_type type, LLVMValueRef *operands) {
    LLVMValueRef a = operands[0];
    switch (op) {
    case TN_OP_ADD: return tn_llvm_apply(e, LLVMFAdd, a, operands[1]);
    case TN_OP_SUB: return tn_llvm_apply(e, LLVMFSub, a, operands[1]);
    case TN_OP_MUL: return tn_llvm_apply(e, LLVMFMul, a, operands[1]);
    case TN_OP_DIV: return tn_llvm_apply(e, LLVMFDiv, a, operands[1]);
    case TN_OP_MOD: return floored_remainder(e, type, operands);
    case TN_OP_MUL_ADD: return tn_emit_mul_add(e, a, operands[1], operands[2]);
    case TN_OP_NEG: return LLVMBuildFNeg(e->b, a, "");
    case TN_OP_ABS: return tn_llvm_operation(e, "llvm.fabs", &a, 1);
    case TN_OP_MIN:
    case TN_OP_MAX: return extremum(e, op, a, operands[1]);
    case TN_OP_SQRT: return tn_llvm_operation(e, "llvm.sqrt", &a, 1);
    case TN_OP_COPYSIGN: return with_sign_of(e, a, operands[1]);
    case TN_OP_ISNAN: return LLVMBuildFCmp(e->b, LLVMRealUNO, a, a, "");
    case TN_OP_TRUNC:
    case TN_OP_FLOOR:
    case TN_OP_CEIL:
    case TN_OP_ROUND: return round_to_whole(e, op, a);
    default: return tn_emit_math(e, op, type, operands);
    }
}

static LLVMValueRef compare(tn_emitter *e, tn_op op, tn_type type, LLVMValueRef a, LLVMValueRef b) {
    static const struct {
        LLVMIntPredicate on_signed, on_unsigned;
        LLVMRealPredicate on_floats;
    } tests[] = {
        [TN_OP_EQ] = {LLVMIntEQ, LLVMIntEQ, LLVMRealOEQ},
        [TN_OP_NE] = {LLVMIntNE, LLVMIntNE, LLVMRealUNE},
        [TN_OP_LT] = {LLVMIntSLT, LLVMIntULT, LLVMRealOLT},
        [TN_OP_LE] = {LLVMIntSLE, LLVMIntULE, LLVMRealOLE},
        [TN_OP_GT] = {LLVMIntSGT, LLVMIntUGT, LLVMRealOGT},
        [TN_OP_GE] = {LLVMIntSGE, LLVMIntUGE, LLVMRealOGE},
    };
    if (tn_type_is_float(type))
        return LLVMBuildFCmp(e->b, tests[op].on_floats, a, b, "");
    return LLVMBuildICmp(
        e->b, tn_type_is_signed(type) ? tests[op].on_signed : tests[op].on_unsigned, a, b, "");
}

LLVMValueRef tn_emit_operator(tn_emitter *e, tn_op op, tn_type type, LLVMValueRef *operands) {
    if (op == TN_OP_SELECT)
        return tn_llvm_select(e, operands[0], operands[1], operands[2]);
    TN_ASSERT(e->c, !tn_type_is_storage(type));
    if (op >= TN_OP_EQ && op <= TN_OP_GE)
        return compare(e, op, type, operands[0], operands[1]);
    return tn_type_is_float(type) ? on_floats(e, op, type, operands)
                                  : on_integers(e, op, tn_type_is_signed(type), operands);
}
