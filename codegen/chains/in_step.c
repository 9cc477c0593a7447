/* A long chain of dependent operations, such as a math function, leaves most of the core idle: each
 * waits for the last, and the next vector's chain lies too far ahead for the core to start on it.
 * So the values of neighbouring stores are computed in step, an operation of each at a time. */
#include "codegen/chains/chains.h"

/* One operand of the nodes from `first` to `last`, filled up to `width` with that of the last. */
static LLVMValueRef join_operands(tn_emitter *e, const tn_node *const *first,
                                  const tn_node *const *last, int width, int at) {
    if (width == 1)
        return tn_emit_node(e, (*first)->operands[at]);
    LLVMValueRef low = join_operands(e, first, last, width / 2, at);
    return tn_llvm_join(
        e, low, join_operands(e, first + tn_smaller(width / 2, last - first), last, width / 2, at));
}

/* One call on a long vector, which LLVM cuts into registers an instruction at a time. */
static void emit_math_together(tn_emitter *e, const tn_node *const *nodes, int count) {
    const tn_node *first = nodes[0];
    LLVMValueRef operands[2] = {0};
    for (int i = 0; i < first->count; i++)
        operands[i] = join_operands(e, nodes, nodes + count - 1, tn_power_of_two(count), i);
    LLVMValueRef all = tn_emit_math(e, first->op, first->type, operands);
    for (int i = 0; i < count; i++)
        tn_frame_bind(e, nodes[i], tn_llvm_slice(e, all, i * first->lanes, first->lanes));
}

/* Whatever this leaves out, such as a load, is computed where it is first needed. */
static void emit_level(tn_emitter *e, tn_pool *visited, const tn_node *const *nodes, int count) {
    const tn_node *first = nodes[0];
    bool is_due = tn_is_chained(first->op) && tn_set_add(e->c, visited, first) &&
                  !tn_frame_holds(e, tn_frame_entry(e, first, NULL, NULL), first->uses.buffers);
    for (int i = 1; i < count; i++)
        is_due &= tn_are_alike(first, nodes[i]);
    if (!is_due)
        return;
    for (int at = 0; at < first->count; at++) {
        const tn_node *operands[TN_MOST_CHAINS];
        for (int i = 0; i < count; i++)
            operands[i] = nodes[i]->operands[at];
        emit_level(e, visited, operands, count);
    }
    if (tn_operators[first->op].is_approximate && first->lanes > 1)
        emit_math_together(e, nodes, count);
    for (int i = 0; first->type != TN_BOOL && i < count; i++)
        tn_emit_node(e, nodes[i]);
}

int tn_emit_in_step(tn_emitter *e, const tn_node *const *values, int count) {
    /* Even with 16 registers, the spills of four cost less than the waits of two. */
    enum { MOST_IN_STEP = 4 };
    count = (int)tn_smaller(count, MOST_IN_STEP);
    emit_level(e, &(tn_pool){0}, values, count);
    return count;
}
