/* Statements that join a term to the element that they store, as S[] = S[] + X[i] does. */
#include "schedule/statements/edit.h"

static bool is_stored_element(tn_editor *e, const tn_definition *definition, const tn_term *term) {
    if (term->op != TN_OP_READ || term->array->id != definition->array->id || term->fill)
        return false;
    TN_EACH_OF (index, tn_stored_terms(e->c, definition)) {
        const tn_index *own = tn_editor_index(e, index);
        if (!own || own != tn_editor_index(e, term->operands.items[index_at]))
            return false;
    }
    return true;
}

int tn_update_operand(tn_editor *e, const tn_definition *definition) {
    const tn_term *body = definition->body;
    tn_op op = definition->reduction ? TN_OP_NONE : body->op;
    bool commutes = op == TN_OP_ADD || op == TN_OP_MUL || op == TN_OP_MIN || op == TN_OP_MAX;
    if ((commutes || op == TN_OP_SUB) && is_stored_element(e, definition, body->operands.items[0]))
        return 1;
    return commutes && is_stored_element(e, definition, body->operands.items[1]) ? 0 : -1;
}

static const tn_term *negated(tn_context *c, const tn_term *term) {
    return TN_MAKE(c, tn_term, TN_OP_NEG, term->type, .id = -1, term->where,
                   tn_with_term(c, (tn_terms){0}, 0, term));
}

/* A sum starts from the total. Any other reduction becomes a statement before it. */
void tn_add_reduction(tn_editor *e, int at, const tn_symbol *axis) {
    tn_context *c = e->c;
    tn_definition *total = tn_editor_edit(e, at);
    int side = tn_update_operand(e, total);
    tn_op op = total->accumulates ? TN_OP_ADD : total->body->op;
    if (op == TN_OP_ADD || op == TN_OP_SUB) {
        const tn_term *term = total->accumulates ? total->body : total->body->operands.items[side];
        total->body = op == TN_OP_SUB ? negated(c, term) : term;
        total->reduction = TN_OP_ADD;
        total->accumulates = true;
        total->reduction_axes = tn_with_axis(c, total->reduction_axes, 0, axis);
        return;
    }
    tn_term *joined = tn_duplicate(c, total->body, sizeof *joined);
    tn_definition reduction = {
        tn_editor_add_temporary(e, total, tn_reduction_name(op), total->axes),
        total->axes,
        tn_with_axis(c, (tn_symbols){0}, 0, axis),
        op,
        .body = joined->operands.items[side],
        total->where,
        .loops = total->loops};
    joined->operands =
        tn_with_term(c, (tn_terms){&joined->operands.items[1 - side], 1, 1}, side,
                     tn_element_term(c, reduction.array, tn_stored_terms(c, &reduction)));
    total->body = joined;
    tn_editor_insert(e, at, reduction);
}
