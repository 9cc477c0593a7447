/* Copies the lanes of a mask from memory to memory, for targets with no instruction to do so. */
#include "codegen/emitter.h"

enum { WORD_BYTES = 8 };

typedef struct span {
    LLVMValueRef to, from, bytes;
} span;

static LLVMValueRef byte_at(tn_emitter *e, LLVMValueRef address, LLVMValueRef offset) {
    return LLVMBuildGEP2(e->b, e->i8, address, &offset, 1, "");
}

static void move(tn_emitter *e, span s, LLVMValueRef offset, int bytes) {
    LLVMTypeRef type = bytes > WORD_BYTES ? tn_llvm_type(e, TN_U8, bytes)
                                          : LLVMIntTypeInContext(e->llvm, 8 * (unsigned)bytes);
    tn_llvm_store(e, tn_llvm_load(e, type, byte_at(e, s.from, offset), 1), byte_at(e, s.to, offset),
                  1);
}

/* A span of under twice `piece` bytes is two moves of the largest piece that fits. They overlap. */
static void copy_short_span(tn_emitter *e, span s, int piece, int lane_bytes) {
    tn_fork fork = tn_llvm_if(e, tn_llvm_compare_to(e, LLVMIntUGE, s.bytes, piece));
    move(e, s, tn_llvm_i64(e, 0), piece);
    if (piece > lane_bytes) {
        move(e, s, tn_llvm_apply_to(e, LLVMSub, s.bytes, piece), piece);
        fork = tn_llvm_else(e, fork);
        copy_short_span(e, s, piece / 2, lane_bytes);
    }
    tn_llvm_end_if(e, fork);
}

static void copy_span(tn_emitter *e, span s, int lane_bytes) {
    tn_fork fork = tn_llvm_if(e, tn_llvm_compare_to(e, LLVMIntUGE, s.bytes, WORD_BYTES));
    LLVMValueRef last = tn_llvm_apply_to(e, LLVMSub, s.bytes, WORD_BYTES), at = tn_llvm_i64(e, 0);
    tn_llvm_loop(e, &at, 1);
    move(e, s, at, WORD_BYTES);
    LLVMValueRef next = tn_llvm_apply_to(e, LLVMAdd, at, WORD_BYTES);
    tn_llvm_repeat_if(e, LLVMBuildICmp(e->b, LLVMIntULT, next, last, ""), &at, &next, 1);
    move(e, s, last, WORD_BYTES);
    if (lane_bytes < WORD_BYTES) {
        fork = tn_llvm_else(e, fork);
        copy_short_span(e, s, WORD_BYTES / 2, lane_bytes);
    }
    tn_llvm_end_if(e, fork);
}

static LLVMValueRef count_zeros(tn_emitter *e, const char *intrinsic, LLVMValueRef bits) {
    return tn_llvm_operation(e, intrinsic,
                             TN_VALUES(bits, LLVMConstAllOnes(tn_llvm_type(e, TN_BOOL, 1))));
}

/* void copy(to, from, bits) moves each run of lanes whose bits are set. It keeps every register, so
 * a loop that might call it spills nothing. */
static LLVMValueRef define_copier(tn_emitter *e, int lane_bytes) {
    const char *name = tn_format(e->c, "copy_lanes_%d", lane_bytes);
    LLVMValueRef copier = tn_llvm_define(
        e, name, LLVMFunctionType(e->nothing, TN_TYPES(e->pointer, e->pointer, e->i64), 0));
    LLVMSetFunctionCallConv(copier, LLVMPreserveAllCallConv);
    tn_fork any = tn_llvm_if(e, tn_llvm_compare_to(e, LLVMIntNE, LLVMGetParam(copier, 2), 0));
    LLVMValueRef bits = LLVMGetParam(copier, 2);
    tn_llvm_loop(e, &bits, 1);
    /* With the zeros below it filled, adding 1 carries through the lowest run. */
    LLVMValueRef filled = tn_llvm_apply(e, LLVMOr, bits, tn_llvm_apply_to(e, LLVMSub, bits, 1));
    LLVMValueRef rest = tn_llvm_apply(e, LLVMAnd, bits, tn_llvm_apply_to(e, LLVMAdd, filled, 1));
    LLVMValueRef first = count_zeros(e, "llvm.cttz", bits);
    LLVMValueRef after = count_zeros(e, "llvm.ctlz", tn_llvm_apply(e, LLVMXor, bits, rest));
    LLVMValueRef lanes =
        tn_llvm_apply(e, LLVMSub, tn_llvm_i64(e, 64), tn_llvm_apply(e, LLVMAdd, first, after));
    LLVMValueRef offset = tn_llvm_apply_to(e, LLVMMul, first, lane_bytes);
    span run = {byte_at(e, LLVMGetParam(copier, 0), offset),
                byte_at(e, LLVMGetParam(copier, 1), offset),
                tn_llvm_apply_to(e, LLVMMul, lanes, lane_bytes)};
    copy_span(e, run, lane_bytes);
    tn_llvm_repeat_if(e, tn_llvm_compare_to(e, LLVMIntNE, rest, 0), &bits, &rest, 1);
    tn_llvm_end_if(e, any);
    LLVMBuildRetVoid(e->b);
    return copier;
}

void tn_emit_lane_copy(tn_emitter *e, LLVMValueRef to, LLVMValueRef from, int lane_bytes,
                       tn_mask mask) {
    const void **copier = tn_map_slot(e->c, &e->copiers, e->target, tn_llvm_i64(e, lane_bytes));
    if (!*copier) {
        LLVMBasicBlockRef here = LLVMGetInsertBlock(e->b);
        *copier = define_copier(e, lane_bytes);
        LLVMPositionBuilderAtEnd(e->b, here);
    }
    LLVMValueRef call =
        tn_llvm_call(e, (LLVMValueRef)*copier, TN_VALUES(to, from, tn_mask_bits(e, mask)));
    LLVMSetInstructionCallConv(call, LLVMPreserveAllCallConv);
}

void tn_emit_leading_copy(tn_emitter *e, LLVMValueRef to, LLVMValueRef from, int lane_bytes,
                          tn_mask mask) {
    span s = {to, from, tn_llvm_apply_to(e, LLVMMul, mask.count, lane_bytes)};
    copy_short_span(e, s, mask.lanes / 2 * lane_bytes, lane_bytes);
}
