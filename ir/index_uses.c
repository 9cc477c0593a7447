/* How an index or a node depends on one variable: whether at all, and with what stride. */
#include "ir/node.h"

/* A search for one variable marks what it has found to be free of it. */
static bool node_uses(const tn_node *node, const tn_var *var, int visit);

static bool index_uses(const tn_index *index, const tn_var *var, int visit) {
    for (int i = 0; i < index->count; i++) {
        tn_atom *atom = (tn_atom *)index->summands[i].atom;
        if (!(atom->uses.vars & tn_uses_bit(var->id)) || atom->visit == visit)
            continue;
        if (atom->var == var || (atom->value && node_uses(atom->value, var, visit)) ||
            (atom->left &&
             (index_uses(atom->left, var, visit) || index_uses(atom->right, var, visit))))
            return true;
        atom->visit = visit;
    }
    return false;
}

static bool node_uses(const tn_node *node, const tn_var *var, int visit) {
    if (!(node->uses.vars & tn_uses_bit(var->id)) || node->visit == visit)
        return false;
    if ((node->op == TN_OP_SYMBOL && node->var == var) ||
        (node->index && index_uses(node->index, var, visit)))
        return true;
    for (int i = 0; i < node->count; i++)
        if (node_uses(node->operands[i], var, visit))
            return true;
    ((tn_node *)node)->visit = visit;
    return false;
}

bool tn_index_uses(tn_context *c, const tn_index *index, const tn_var *var) {
    return index_uses(index, var, ++c->last_visit);
}

bool tn_node_uses(tn_context *c, const tn_node *node, const tn_var *var) {
    return node_uses(node, var, ++c->last_visit);
}

static const tn_index *atom_stride(tn_context *c, const tn_atom *atom, const tn_var *var) {
    if (atom->var == var)
        return tn_index_constant(c, 1);
    if (atom->kind != TN_ATOM_MUL)
        return NULL;
    bool in_left = tn_index_uses(c, atom->left, var);
    if (in_left && tn_index_uses(c, atom->right, var))
        return NULL;
    const tn_index *stride = tn_index_stride(c, in_left ? atom->left : atom->right, var);
    return stride ? tn_index_mul(c, stride, in_left ? atom->right : atom->left) : NULL;
}

const tn_index *tn_index_stride(tn_context *c, const tn_index *index, const tn_var *var) {
    const tn_index *total = tn_index_constant(c, 0);
    for (int i = 0; i < index->count; i++) {
        tn_summand x = index->summands[i];
        if (!tn_index_uses(c, &(tn_index){.count = 1, .summands = &x}, var))
            continue;
        const tn_index *stride = atom_stride(c, x.atom, var);
        if (!stride)
            return NULL;
        total = tn_index_add_scaled(c, total, x.factor, stride);
    }
    return total;
}
