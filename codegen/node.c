/* Expressions. Nodes form a DAG, and each is computed once while its value stays good. */
#include "codegen/emitter.h"
#include "ir/integer.h"
#include "ir/kernel.h"

static LLVMValueRef emit_constant(tn_emitter *e, const tn_node *node) {
    LLVMTypeRef type = tn_llvm_type(e, node->type, 1);
    if (!tn_type_is_float(node->type))
        return tn_llvm_splat(e, tn_llvm_integer(e, LLVMConstNull(type), node->constant.integer),
                             node->lanes);
    LLVMValueRef real = LLVMConstReal(tn_llvm_number_type(e, node->type, 1), node->constant.real);
    return tn_llvm_splat(e, LLVMConstBitCast(real, type), node->lanes);
}

/* An x86 multiply-add overwrites any one of its operands. LLVM likes to take a broadcast that is
 * not needed again, and the totals of a tile then wander through the registers. Of 16, they soon
 * spill. */
static LLVMValueRef emit_mul_add(tn_emitter *e, const tn_node *node, LLVMValueRef *operands) {
    LLVMValueRef result = tn_emit_operator(e, TN_OP_MUL_ADD, node->type, operands);
    const tn_node *total = node->operands[2];
    if (!e->target->has_fma || e->target->vector_registers > 16 || !tn_type_is_float(node->type) ||
        total->op != TN_OP_LOAD || total->buffer->storage != TN_STORAGE_REGISTER)
        return result;
    for (int i = 0; i < 2; i++)
        if (node->operands[i]->op == TN_OP_LANES && node->operands[i]->count == 1)
            return tn_llvm_keep_alive(e, result, operands[i]);
    return result;
}

static LLVMValueRef emit_on_operands(tn_emitter *e, const tn_node *node, LLVMValueRef *operands) {
    const tn_node *last = node->operands[node->count - 1];
    tn_type given = last->type;
    if (node->op == TN_OP_ADD && last->op == TN_OP_INSTRUCTION &&
        last->intrinsic->implementation->is_added)
        return tn_llvm_hide_sum(e, tn_emit_operator(e, TN_OP_ADD, given, operands), false);
    switch (node->op) {
    case TN_OP_CAST: return tn_emit_cast(e, operands[0], given, node->type);
    case TN_OP_SATURATE: return tn_emit_saturate(e, operands[0], given, node->type);
    case TN_OP_BITCAST:
        return LLVMBuildBitCast(e->b, operands[0], tn_llvm_type(e, node->type, node->lanes), "");
    case TN_OP_LANES:
        return node->count == 1 ? tn_llvm_splat(e, operands[0], node->lanes)
                                : tn_llvm_from_lanes(e, operands, node->lanes);
    case TN_OP_SHUFFLE:
        return tn_llvm_shuffle(e, operands[0], operands[node->count - 1], node->picks, node->lanes);
    case TN_OP_MUL_ADD: return emit_mul_add(e, node, operands);
    case TN_OP_INSTRUCTION: return tn_emit_instruction(e, node, operands);
    default: return tn_emit_operator(e, node->op, given, operands);
    }
}

/* The tests are taken to be for lanes that fill one register. */
static LLVMValueRef emit_first(tn_emitter *e, const tn_node *node) {
    int64_t lane_bytes = tn_larger(tn_smaller(e->target->vector_bytes / node->lanes, 4), 1);
    return tn_mask_tests(e, tn_emit_mask(e, node, node->lanes), (int)lane_bytes);
}

static LLVMValueRef compute(tn_emitter *e, const tn_node *node) {
    switch (node->op) {
    case TN_OP_CONSTANT: return emit_constant(e, node);
    case TN_OP_SYMBOL: return tn_frame_lookup(e, node->var, node->var->name).value;
    case TN_OP_INDEX: return tn_emit_index(e, node->index);
    case TN_OP_HOLDS: return tn_llvm_compare_to(e, LLVMIntSGE, tn_emit_index(e, node->index), 0);
    case TN_OP_FITS: return tn_emit_fits(e, node->index);
    case TN_OP_FIRST: return emit_first(e, node);
    case TN_OP_LOAD: return tn_emit_load(e, node);
    case TN_OP_GATHER: return tn_emit_gather(e, node);
    default: break;
    }
    TN_ASSERT(e->c, node->count > 0);
    LLVMValueRef *operands = TN_NEW(e->c, LLVMValueRef, node->count);
    for (int i = 0; i < node->count; i++)
        operands[i] = tn_emit_node(e, node->operands[i]);
    return emit_on_operands(e, node, operands);
}

/* Without mask registers, LLVM packs and unpacks a vector of tests that crosses blocks. */
static bool is_dear_to_carry(tn_emitter *e, const tn_node *node, LLVMValueRef value) {
    return node->type == TN_BOOL && node->lanes > 1 && !e->target->has_masks &&
           LLVMIsAInstruction(value) && LLVMGetInstructionParent(value) != LLVMGetInsertBlock(e->b);
}

LLVMValueRef tn_emit_node(tn_emitter *e, const tn_node *node) {
    tn_known *known = tn_frame_entry(e, node, NULL, NULL);
    if (!tn_frame_holds(e, known, node->uses.buffers) ||
        is_dear_to_carry(e, node, known->placed.value))
        tn_frame_record(e, known, (tn_placed){compute(e, node), 0}, e->frame->scope);
    return known->placed.value;
}
