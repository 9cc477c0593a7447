/* TN_OP_FITS: repeats an index's arithmetic with LLVM's checked operations, and tests that none of
 * them overflows. */
#include "codegen/emitter.h"

static void note_overflow(tn_emitter *e, LLVMValueRef *overflows, LLVMValueRef test) {
    if (test)
        *overflows = *overflows ? tn_llvm_apply(e, LLVMOr, *overflows, test) : test;
}

static LLVMValueRef checked(tn_emitter *e, const char *intrinsic, LLVMValueRef a, LLVMValueRef b,
                            LLVMValueRef *overflows) {
    LLVMValueRef pair = tn_llvm_operation(e, intrinsic, TN_VALUES(a, b));
    note_overflow(e, overflows, LLVMBuildExtractValue(e->b, pair, 1, ""));
    return LLVMBuildExtractValue(e->b, pair, 0, "");
}

static LLVMValueRef index_overflows(tn_emitter *e, const tn_index *index);

/* This and the next give null if nothing can overflow. */
static LLVMValueRef atom_overflows(tn_emitter *e, const tn_atom *atom) {
    if (atom->kind == TN_ATOM_VAR || atom->kind == TN_ATOM_VALUE)
        return NULL;
    tn_known *known = tn_frame_entry(e, atom, atom, NULL);
    if (tn_frame_holds(e, known, atom->uses.buffers))
        return known->placed.value;
    LLVMValueRef overflows = index_overflows(e, atom->left);
    note_overflow(e, &overflows, index_overflows(e, atom->right));
    LLVMValueRef left = tn_emit_index(e, atom->left), right = tn_emit_index(e, atom->right);
    if (atom->kind == TN_ATOM_MUL)
        checked(e, "llvm.smul.with.overflow", left, right, &overflows);
    if (atom->kind == TN_ATOM_DIV && !tn_divides_plainly(e->c, atom)) {
        LLVMValueRef is_least = tn_llvm_compare_to(e, LLVMIntEQ, left, INT64_MIN);
        note_overflow(
            e, &overflows,
            tn_llvm_apply(e, LLVMAnd, is_least, tn_llvm_compare_to(e, LLVMIntEQ, right, -1)));
    }
    tn_frame_record(e, known, (tn_placed){overflows, 0}, e->frame->scope);
    return overflows;
}

static LLVMValueRef index_overflows(tn_emitter *e, const tn_index *index) {
    LLVMValueRef overflows = NULL, sum = NULL;
    for (int i = 0; i < index->count; i++) {
        tn_summand summand = index->summands[i];
        note_overflow(e, &overflows, atom_overflows(e, summand.atom));
        LLVMValueRef term = tn_emit_atom(e, summand.atom).value;
        if (summand.factor != 1)
            term = checked(e, "llvm.smul.with.overflow", term, tn_llvm_i64(e, summand.factor),
                           &overflows);
        sum = sum ? checked(e, "llvm.sadd.with.overflow", sum, term, &overflows) : term;
    }
    if (sum && index->constant)
        checked(e, "llvm.sadd.with.overflow", sum, tn_llvm_i64(e, index->constant), &overflows);
    return overflows;
}

LLVMValueRef tn_emit_fits(tn_emitter *e, const tn_index *index) {
    LLVMValueRef overflows = index_overflows(e, index);
    return overflows ? LLVMBuildNot(e->b, overflows, "")
                     : LLVMConstAllOnes(tn_llvm_type(e, TN_BOOL, 1));
}
