/* Masks, kept in parts for as long as possible: a scalar test and a count of leading lanes are
 * cheaper to act on than a vector of tests. */
#include "codegen/emitter.h"

static void restrict_by(tn_emitter *e, LLVMValueRef *part, tn_op op, LLVMValueRef more) {
    *part = *part ? tn_emit_operator(e, op, TN_I64, (LLVMValueRef[]){*part, more}) : more;
}

static void add_test(tn_emitter *e, tn_mask *mask, const tn_node *test) {
    if (tn_node_is_true(test))
        return;
    if (tn_node_is_false(test)) {
        restrict_by(e, &mask->count, TN_OP_MIN, tn_llvm_i64(e, 0));
        mask->may_count_none = true;
    } else if (test->op == TN_OP_FIRST && test->lanes == mask->lanes && test->lanes > 1) {
        restrict_by(e, &mask->count, TN_OP_MIN, tn_emit_index(e, tn_active_lanes(e->c, test)));
        mask->may_count_none |= !tn_has_active_lane(e->c, test);
    } else if (test->lanes == 1) {
        restrict_by(e, &mask->scalar, TN_OP_AND,
                    test->op == TN_OP_FIRST
                        ? tn_llvm_compare_to(e, LLVMIntSGT, tn_emit_index(e, test->index), 0)
                        : tn_emit_node(e, test));
    } else if (test->op == TN_OP_LANES && test->count == 1) {
        add_test(e, mask, test->operands[0]);
    } else {
        restrict_by(e, &mask->vector, TN_OP_AND, tn_emit_node(e, test));
    }
}

int tn_mask_known_count(tn_mask mask) {
    if (mask.vector || (mask.count && !LLVMIsAConstantInt(mask.count)))
        return -1;
    return mask.count ? (int)LLVMConstIntGetSExtValue(mask.count) : mask.lanes;
}

tn_mask tn_emit_mask(tn_emitter *e, const tn_node *test, int lanes) {
    tn_mask mask = {.lanes = lanes};
    tn_nodes conjuncts = {0};
    if (test->lanes > 1)
        tn_node_conjuncts(e->c, test, &conjuncts);
    else
        add_test(e, &mask, test);
    TN_EACH (conjunct, conjuncts)
        add_test(e, &mask, conjunct);
    return mask;
}

/* The count, with the scalar test folded in; null if there is neither. */
static LLVMValueRef leading_lanes(tn_emitter *e, tn_mask mask) {
    if (!mask.scalar)
        return mask.count;
    return tn_llvm_select(e, mask.scalar, mask.count ? mask.count : tn_llvm_i64(e, mask.lanes),
                          tn_llvm_i64(e, 0));
}

static LLVMValueRef leading_bits(tn_emitter *e, tn_mask mask, LLVMValueRef count) {
    int lanes = mask.lanes;
    LLVMValueRef ones = tn_llvm_i64(e, -1);
    /* With a lane that is sure to be on, the shift is by less than 64. */
    if (lanes == 64 && !mask.may_count_none && !mask.scalar)
        return tn_llvm_apply(e, LLVMLShr, ones,
                             tn_llvm_apply(e, LLVMSub, tn_llvm_i64(e, 64), count));
    LLVMValueRef amount = lanes < 64 ? count : tn_llvm_apply_to(e, LLVMAnd, count, 63);
    /* Not ~(-1 << n): where n is at most 1, LLVM compares that to zero wrongly. */
    LLVMValueRef bits =
        tn_llvm_apply(e, LLVMAdd, tn_llvm_apply(e, LLVMShl, tn_llvm_i64(e, 1), amount), ones);
    return lanes < 64 ? bits
                      : tn_llvm_select(e, tn_llvm_compare_to(e, LLVMIntEQ, count, 64), ones, bits);
}

static LLVMTypeRef bit_per_lane(tn_emitter *e, int lanes) {
    return LLVMIntTypeInContext(e->llvm, (unsigned)lanes);
}

static LLVMValueRef leading_tests(tn_emitter *e, tn_mask mask, LLVMValueRef count, int lane_bytes) {
    int lanes = mask.lanes;
    if (lanes == 1 || (e->target->has_masks && lanes <= 64 && !LLVMIsConstant(count))) {
        LLVMValueRef bits = leading_bits(e, mask, count);
        return LLVMBuildBitCast(e->b,
                                LLVMBuildTruncOrBitCast(e->b, bits, bit_per_lane(e, lanes), ""),
                                tn_llvm_type(e, TN_BOOL, lanes), "");
    }
    /* Tests as wide as their lanes need no packing. */
    int bits = 8 * (lanes > INT8_MAX ? 4 : lane_bytes);
    count = LLVMBuildTruncOrBitCast(e->b, count, LLVMIntTypeInContext(e->llvm, (unsigned)bits), "");
    LLVMValueRef *numbers = TN_NEW(e->c, LLVMValueRef, lanes);
    for (int i = 0; i < lanes; i++)
        numbers[i] = tn_llvm_integer(e, count, i);
    return LLVMBuildICmp(e->b, LLVMIntSGT, tn_llvm_splat(e, count, lanes),
                         LLVMConstVector(numbers, (unsigned)lanes), "");
}

LLVMValueRef tn_mask_tests(tn_emitter *e, tn_mask mask, int lane_bytes) {
    LLVMValueRef count = leading_lanes(e, mask), tests = mask.vector;
    if (count)
        restrict_by(e, &tests, TN_OP_AND, leading_tests(e, mask, count, lane_bytes));
    return tests ? tests : LLVMConstAllOnes(tn_llvm_type(e, TN_BOOL, mask.lanes));
}

LLVMValueRef tn_mask_bits(tn_emitter *e, tn_mask mask) {
    LLVMValueRef count = leading_lanes(e, mask);
    LLVMValueRef bits = count ? leading_bits(e, mask, count) : NULL;
    if (mask.vector) {
        LLVMValueRef packed = LLVMBuildBitCast(e->b, mask.vector, bit_per_lane(e, mask.lanes), "");
        restrict_by(e, &bits, TN_OP_BIT_AND, LLVMBuildZExtOrBitCast(e->b, packed, e->i64, ""));
    }
    return bits;
}

LLVMValueRef tn_mask_is_any_on(tn_emitter *e, tn_mask mask, LLVMValueRef tests) {
    if (LLVMIsConstant(tests)) /* LLVM drops an access whose mask is a constant zero */
        return NULL;
    if (mask.vector)
        return tn_llvm_compare_to(
            e, LLVMIntNE, LLVMBuildBitCast(e->b, tests, bit_per_lane(e, mask.lanes), ""), 0);
    return mask.may_count_none ? tn_llvm_compare_to(e, LLVMIntSGT, leading_lanes(e, mask), 0)
                               : mask.scalar;
}

LLVMValueRef tn_mask_is_partial(tn_emitter *e, tn_mask mask) {
    if (!mask.vector)
        return tn_llvm_compare_to(e, LLVMIntNE, leading_lanes(e, mask), mask.lanes);
    return tn_llvm_compare_to(e, LLVMIntNE, tn_mask_bits(e, mask),
                              (int64_t)(UINT64_MAX >> (64 - mask.lanes)));
}

tn_mask tn_mask_half(tn_emitter *e, tn_mask mask, bool is_high) {
    mask.lanes /= 2;
    if (mask.vector)
        mask.vector = tn_llvm_slice(e, mask.vector, is_high ? mask.lanes : 0, mask.lanes);
    if (mask.count) {
        LLVMValueRef low =
            tn_llvm_select(e, tn_llvm_compare_to(e, LLVMIntSLT, mask.count, mask.lanes), mask.count,
                           tn_llvm_i64(e, mask.lanes));
        mask.count = is_high ? tn_llvm_apply(e, LLVMSub, mask.count, low) : low;
        mask.may_count_none |= is_high;
    }
    return mask;
}

tn_mask tn_mask_lane(tn_emitter *e, tn_mask mask, int lane) {
    int count = tn_mask_known_count(mask);
    if (count >= 0)
        return (tn_mask){1, mask.scalar, tn_llvm_i64(e, lane < count), NULL, lane >= count};
    if (mask.count)
        restrict_by(e, &mask.scalar, TN_OP_AND,
                    tn_llvm_compare_to(e, LLVMIntSGT, mask.count, lane));
    if (mask.vector)
        restrict_by(e, &mask.scalar, TN_OP_AND, tn_llvm_lane(e, mask.vector, lane));
    return (tn_mask){.lanes = 1, .scalar = mask.scalar};
}
