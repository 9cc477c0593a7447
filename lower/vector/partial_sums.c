/* Calls the instruction of a narrow sum (lower/narrow/sum.h) on one vector of terms. Its sums go to
 * the first lanes. Those have registers even in a vector that is not full, as the sums are fewer
 * than the terms. */
#include "ir/kernel.h"
#include "lower/vector/lanes.h"

/* The first `lanes` of the vector, with zeros for any that it lacks. */
static const tn_node *resized(tn_context *c, const tn_node *vector, int lanes) {
    int *picks = TN_NEW(c, int, lanes);
    for (int i = 0; i < lanes; i++)
        picks[i] = i < vector->lanes ? i : vector->lanes;
    const tn_node *zeros = tn_node_broadcast(c, tn_node_zero(c, vector->type), vector->lanes);
    return tn_node_shuffle(c, vector, zeros, lanes, picks);
}

const tn_node *tn_widen_partial_sums(const tn_lanes *lanes, const tn_node *node) {
    tn_context *c = lanes->tile->v->c;
    const tn_instruction *in = node->instruction;
    const tn_node *exists = tn_widen_mask(lanes, tn_node_test(c, true), false), *operands[3];
    /* Sums of 64 bits are small and not negative, so each may as well be two lanes of 32. */
    tn_node form = {TN_OP_INSTRUCTION, TN_I32, in->columns * tn_type_size(in->c) / 4,
                    .intrinsic = tn_instruction_intrinsic(c, in)};
    if (tn_type_size(in->c) == tn_type_size(node->type)) {
        form.type = node->type;
        form.lanes = in->columns;
    }
    for (const char *name = in->operands; *name; name++) {
        if (*name == 'c') {
            operands[form.count++] = tn_node_broadcast(c, tn_node_zero(c, in->c), in->columns);
            continue;
        }
        const tn_node *terms = tn_widen(lanes, node->operands[*name - 'a']);
        const tn_node *zeros = tn_node_broadcast(c, tn_node_zero(c, terms->type), terms->lanes);
        operands[form.count++] =
            resized(c, tn_node_select(c, exists, terms, zeros), in->columns * in->depth);
    }
    return resized(c, tn_node_cast(c, node->type, tn_node_make(c, form, operands)), lanes->count);
}
