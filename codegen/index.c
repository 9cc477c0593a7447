/* Index arithmetic. None of it can trap, so each step moves out to the preheader of the outermost
 * loop that does not change its operands. Sums are taken from the outside in, and so an address is
 * an invariant pointer, plus what the innermost loop adds, plus a constant. */
#include "codegen/emitter.h"

/* An operation on two values. The result is remembered under its address and those values. */
typedef struct step {
    tn_op op;
    tn_type type; /* of the operands; or of the elements, for a LOAD, which gives their address */
} step;

static const step add = {TN_OP_ADD, TN_I64}, multiply = {TN_OP_MUL, TN_I64};
static const step atom_steps[] = {
    [TN_ATOM_MUL] = {TN_OP_MUL, TN_I64}, [TN_ATOM_DIV] = {TN_OP_DIV, TN_I64},
    [TN_ATOM_MOD] = {TN_OP_MOD, TN_I64}, [TN_ATOM_MIN] = {TN_OP_MIN, TN_I64},
    [TN_ATOM_MAX] = {TN_OP_MAX, TN_I64},
};
static const step plain_div = {TN_OP_DIV, TN_U64}, plain_mod = {TN_OP_MOD, TN_U64};
/* For a divisor d, its inverse is (2^64 - 1) / d. The high half of a natural i64 times that is the
 * quotient, or one less. */
static const step multiply_high = {TN_OP_MUL, TN_U64}, subtract = {TN_OP_SUB, TN_I64};
static const step is_at_least = {TN_OP_GE, TN_U64}; /* gives 0 or 1 */
static const step shift_right = {TN_OP_SHR, TN_I64}, flip = {TN_OP_BIT_XOR, TN_I64},
                  mask = {TN_OP_BIT_AND, TN_I64};
/* The same value, which LLVM cannot trace back to its parts. */
static const step freeze = {TN_OP_NONE, TN_NO_TYPE};
/* A pointer plus an offset, by the bytes of an element. */
static const step advances[] = {
    [1] = {TN_OP_LOAD, TN_I8},
    [2] = {TN_OP_LOAD, TN_I16},
    [4] = {TN_OP_LOAD, TN_I32},
    [8] = {TN_OP_LOAD, TN_I64},
};

static LLVMValueRef compute(tn_emitter *e, const step *how, LLVMValueRef a, LLVMValueRef b) {
    if (how == &freeze)
        return LLVMBuildFreeze(e->b, a, "");
    if (how == &is_at_least)
        return LLVMBuildZExt(e->b, LLVMBuildICmp(e->b, LLVMIntUGE, a, b, ""), e->i64, "");
    if (how == &multiply_high) {
        LLVMTypeRef wide = LLVMInt128TypeInContext(e->llvm);
        LLVMValueRef product = tn_llvm_apply(e, LLVMMul, LLVMBuildZExt(e->b, a, wide, ""),
                                             LLVMBuildZExt(e->b, b, wide, ""));
        product = tn_llvm_apply(e, LLVMLShr, product, LLVMConstInt(wide, 64, false));
        return LLVMBuildTrunc(e->b, product, e->i64, "");
    }
    if (how->op == TN_OP_LOAD)
        return LLVMBuildGEP2(e->b, tn_llvm_type(e, how->type, 1), a, &b, 1, "");
    return tn_emit_operator(e, how->op, how->type, (LLVMValueRef[]){a, b});
}

/* Computes the step at the level of its deeper operand, unless the result is already at hand. */
static tn_placed take_step(tn_emitter *e, const step *how, tn_placed a, tn_placed b) {
    tn_known *known = tn_frame_entry(e, how, a.value, b.value);
    if (tn_frame_holds(e, known, 0))
        return known->placed;
    int level = a.level > b.level ? a.level : b.level;
    const tn_scope *scope = e->frame->scope;
    LLVMBasicBlockRef here = LLVMGetInsertBlock(e->b);
    if (level < e->frame->loops.count) {
        scope = e->frame->loops.items[level].scope;
        LLVMPositionBuilderBefore(e->b, e->frame->loops.items[level].branch);
    }
    tn_frame_record(e, known, (tn_placed){compute(e, how, a.value, b.value), level}, scope);
    LLVMPositionBuilderAtEnd(e->b, here);
    return known->placed;
}

static tn_placed constant(tn_emitter *e, int64_t value) {
    return (tn_placed){tn_llvm_i64(e, value), 0};
}

static tn_placed emit_index(tn_emitter *e, const tn_index *index);

/* Only the inverse takes a division, outside the loops that change the dividend alone. */
static tn_placed divide_by_inverse(tn_emitter *e, const tn_atom *atom, tn_placed a, tn_placed d) {
    tn_placed low = take_step(e, &multiply_high, a, take_step(e, &plain_div, constant(e, -1), d));
    tn_placed rest = take_step(e, &subtract, a, take_step(e, &multiply, low, d));
    tn_placed lack = take_step(e, &is_at_least, rest, d);
    return atom->kind == TN_ATOM_DIV
               ? take_step(e, &add, low, lack)
               : take_step(e, &subtract, rest, take_step(e, &multiply, lack, d));
}

/* For a negative a, a / d is ~(~a / d), and a % d is d + ~(~a % d). */
static tn_placed divide_by_size(tn_emitter *e, const tn_atom *atom, tn_placed a, tn_placed d) {
    /* A divisor of 0 gives 0, as if 0 were divided by 1. */
    a = take_step(e, &multiply, a, take_step(e, &is_at_least, d, constant(e, 1)));
    d = take_step(e, &atom_steps[TN_ATOM_MAX], d, constant(e, 1));
    if (tn_index_is_natural(e->c, atom->left))
        return divide_by_inverse(e, atom, a, d);
    tn_placed sign = take_step(e, &shift_right, a, constant(e, 63));
    tn_placed result =
        take_step(e, &flip, divide_by_inverse(e, atom, take_step(e, &flip, a, sign), d), sign);
    return atom->kind == TN_ATOM_DIV ? result
                                     : take_step(e, &add, result, take_step(e, &mask, d, sign));
}

static tn_placed compute_atom(tn_emitter *e, const tn_atom *atom) {
    if (atom->kind == TN_ATOM_VALUE)
        return (tn_placed){tn_emit_node(e, atom->value), e->frame->loops.count};
    tn_placed left = emit_index(e, atom->left), right = emit_index(e, atom->right);
    if ((atom->kind == TN_ATOM_DIV || atom->kind == TN_ATOM_MOD) && atom->right->count &&
        right.level < left.level && tn_index_is_natural(e->c, atom->right))
        return divide_by_size(e, atom, left, right);
    if (!tn_divides_plainly(e->c, atom))
        return take_step(e, &atom_steps[atom->kind], left, right);
    return take_step(e, atom->kind == TN_ATOM_DIV ? &plain_div : &plain_mod, left, right);
}

tn_placed tn_emit_atom(tn_emitter *e, const tn_atom *atom) {
    if (atom->kind == TN_ATOM_VAR)
        return tn_frame_lookup(e, atom->var, atom->var->name);
    tn_known *known = tn_frame_entry(e, atom, NULL, NULL);
    if (!tn_frame_holds(e, known, atom->uses.buffers))
        tn_frame_record(e, known, compute_atom(e, atom), e->frame->scope);
    return known->placed;
}

/* Either may be empty. */
static tn_placed plus(tn_emitter *e, tn_placed a, tn_placed b) {
    if (!a.value || !b.value)
        return a.value ? a : b;
    return take_step(e, &add, a, b);
}

/* For each level up to the current one, the sum of the index's terms that change there, if any. */
static tn_placed *sums_by_level(tn_emitter *e, const tn_index *index) {
    tn_placed *sums = TN_NEW(e->c, tn_placed, e->frame->loops.count + 1);
    for (int i = 0; i < index->count; i++) {
        tn_placed term = tn_emit_atom(e, index->summands[i].atom);
        if (index->summands[i].factor != 1)
            term = take_step(e, &multiply, term, constant(e, index->summands[i].factor));
        sums[term.level] = plus(e, sums[term.level], term);
    }
    return sums;
}

static tn_placed emit_index(tn_emitter *e, const tn_index *index) {
    const tn_placed *sums = sums_by_level(e, index);
    tn_placed total = {0};
    for (int level = 0; level <= e->frame->loops.count; level++)
        total = plus(e, total, sums[level]);
    return index->constant || !total.value ? plus(e, total, constant(e, index->constant)) : total;
}

LLVMValueRef tn_emit_index(tn_emitter *e, const tn_index *index) {
    return emit_index(e, index).value;
}

/* Whether the loop already moves through the buffer by `sum` from another start. Rows should share
 * one offset, where LLVM would step a pointer for each. */
static bool is_another_row(tn_emitter *e, const tn_buffer *buffer, tn_placed start, tn_placed sum) {
    tn_known *first = tn_frame_entry(e, buffer, sum.value, NULL);
    if (!tn_frame_holds(e, first, 0))
        tn_frame_record(e, first, start, e->frame->scope);
    return first->placed.value != start.value;
}

/* Adds what the innermost loop changes. If LLVM could see how the rows of a tile are related, it
 * would derive each from the last, inside the loop, to save registers. */
static tn_placed advance_in_loop(tn_emitter *e, const tn_buffer *buffer, tn_placed start,
                                 tn_placed sum) {
    int bytes = tn_type_size(buffer->type);
    if (start.level < sum.level && LLVMIsAGetElementPtrInst(start.value))
        start = take_step(e, &freeze, start, start);
    if (!e->can.steps_pointers || !is_another_row(e, buffer, start, sum))
        return take_step(e, &advances[bytes], start, sum);
    sum = take_step(e, &multiply, sum, constant(e, bytes));
    return take_step(e, &advances[1], start, take_step(e, &freeze, sum, sum));
}

/* Whether the offset holds a multiple of a run-time size, as that of an unrolled row does. */
static bool has_size_alone(const tn_index *offset) {
    for (int i = 0; i < offset->count; i++)
        if (!offset->summands[i].atom->uses.depth && offset->summands[i].atom->kind != TN_ATOM_MOD)
            return true;
    return false;
}

/* The address of that row, where rows lie `pitch` bytes apart. Registers cannot hold the offsets of
 * many rows, so they hold those of the powers of two: row 13 is row 8, plus 4, plus 1. */
static tn_placed reach_row(tn_emitter *e, tn_placed first, tn_placed pitch, int64_t row) {
    int64_t last = row > 0 ? row & -row : row;
    if (row != last) {
        first = reach_row(e, first, pitch, row - last);
        first = take_step(e, &freeze, first, first);
    }
    tn_placed offset = take_step(e, &multiply, pitch, constant(e, last));
    return take_step(e, &advances[1], first, take_step(e, &freeze, offset, offset));
}

/* In nested loops, a pointer for each row of a tile would be set up anew at each level. So the rows
 * share one pointer that moves, and each adds an offset that never changes. */
static tn_placed advance_rows(tn_emitter *e, const tn_buffer *buffer, tn_placed address,
                              const tn_index *offset, const tn_placed *sums) {
    int bytes = tn_type_size(buffer->type);
    for (int level = 1; level <= e->frame->loops.count; level++)
        if (sums[level].value)
            address = take_step(e, &advances[bytes], address, sums[level]);
    /* A lone invariant term, such as 3 * N, is row 3 at a pitch of N. Several are row 1. */
    tn_placed pitch = sums[0];
    int64_t row = 1;
    int invariants = 0;
    for (int i = 0; i < offset->count; i++) {
        tn_placed term = tn_emit_atom(e, offset->summands[i].atom);
        if (term.level)
            continue;
        invariants++;
        pitch = invariants == 1 ? term : sums[0];
        row = invariants == 1 ? offset->summands[i].factor : 1;
    }
    return reach_row(e, take_step(e, &freeze, address, address),
                     take_step(e, &multiply, pitch, constant(e, bytes)), row);
}

LLVMValueRef tn_emit_address(tn_emitter *e, const tn_buffer *buffer, const tn_index *offset,
                             bool is_vector) {
    tn_placed address = tn_frame_lookup(e, buffer, buffer->name);
    if (!offset)
        return address.value;
    const step *advance = &advances[tn_type_size(buffer->type)];
    const tn_placed *sums = sums_by_level(e, offset);
    int depth = e->frame->loops.count;
    bool is_row =
        is_vector && depth > 1 && sums[0].value && sums[depth].value && has_size_alone(offset);
    if (is_row) {
        address = advance_rows(e, buffer, address, offset, sums);
    } else {
        for (int level = 0; level <= depth; level++)
            if (sums[level].value)
                address = level && level == depth ? advance_in_loop(e, buffer, address, sums[level])
                                                  : take_step(e, advance, address, sums[level]);
    }
    /* The constant belongs in the instruction that uses the address, not in a register. */
    return offset->constant ? compute(e, advance, address.value, tn_llvm_i64(e, offset->constant))
                            : address.value;
}
