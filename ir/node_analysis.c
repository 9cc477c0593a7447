/* What can be read off a node: its parts, its cost and its bounds. */
#include "ir/node.h"

void tn_node_conjuncts(tn_context *c, const tn_node *test, tn_nodes *conjuncts) {
    /* Shared operands can make a conjunction exponentially long; a tall one stays whole. */
    enum { MOST_CONJUNCTS = 256 };
    if (test->op == TN_OP_AND && conjuncts->count < MOST_CONJUNCTS) {
        tn_node_conjuncts(c, test->operands[0], conjuncts);
        tn_node_conjuncts(c, test->operands[1], conjuncts);
    } else if (!tn_node_is_true(test)) {
        TN_PUSH(c, *conjuncts, test);
    }
}

static void collect_node(tn_context *c, const tn_node *node, int visit, tn_nodes *nodes);

static void collect_index(tn_context *c, const tn_index *index, int visit, tn_nodes *nodes) {
    for (int i = 0; i < index->count; i++) {
        tn_atom *atom = (tn_atom *)index->summands[i].atom;
        if (atom->visit == visit)
            continue;
        atom->visit = visit;
        if (atom->value)
            collect_node(c, atom->value, visit, nodes);
        if (atom->left) {
            collect_index(c, atom->left, visit, nodes);
            collect_index(c, atom->right, visit, nodes);
        }
    }
}

static void collect_node(tn_context *c, const tn_node *node, int visit, tn_nodes *nodes) {
    if (node->visit == visit)
        return;
    ((tn_node *)node)->visit = visit;
    if (node->index)
        collect_index(c, node->index, visit, nodes);
    for (int i = 0; i < node->count; i++)
        collect_node(c, node->operands[i], visit, nodes);
    TN_PUSH(c, *nodes, node);
}

void tn_node_collect(tn_context *c, const tn_node *root, tn_nodes *nodes) {
    collect_node(c, root, ++c->last_visit, nodes);
}

tn_nodes tn_node_parts(tn_context *c, const tn_node *root) {
    tn_nodes nodes = {0};
    if (root)
        tn_node_collect(c, root, &nodes);
    return nodes;
}

/* Whether it changes at few places in a loop, as a quotient by a vast number does. */
static bool changes_seldom(const tn_atom *atom) {
    if (!atom || !tn_uses_vary(atom->uses))
        return atom != NULL;
    if (atom->kind == TN_ATOM_MUL)
        return changes_seldom(tn_index_as_atom(atom->left)) &&
               changes_seldom(tn_index_as_atom(atom->right));
    return atom->kind == TN_ATOM_DIV && !atom->right->count && atom->right->constant > INT32_MAX;
}

/* (2 * i) / N takes a division. (i + 3) / N does not, since the lowering cuts the loop over i where
 * the quotient changes. */
static bool takes_division(const tn_atom *atom) {
    for (int i = 0; tn_divides_by_size(atom) && i < atom->left->count; i++) {
        tn_summand x = atom->left->summands[i];
        if (!changes_seldom(x.atom) && (!x.atom->var || x.factor != 1))
            return true;
    }
    return false;
}

int tn_operation_cost(const tn_node *node) {
    enum { DIVISION = 4 };
    int divisions = 0;
    for (int i = 0; node->op == TN_OP_INDEX && i < node->index->count; i++)
        divisions += takes_division(node->index->summands[i].atom);
    bool computes = node->count && node->op != TN_OP_READ && node->type != TN_BOOL;
    return computes ? 1 + tn_operators[node->op].extra_cost : DIVISION * divisions;
}

/* The type whose range bounds a node: that of a cast's operand, if the cast keeps every value. */
static tn_type bounding_type(const tn_node *node) {
    if (node->op != TN_OP_CAST)
        return node->type;
    tn_type from = node->operands[0]->type;
    bool keeps = from == TN_BOOL ||
                 (tn_type_is_integer(from) && tn_type_size(from) < tn_type_size(node->type) &&
                  tn_type_least(from) >= tn_type_least(node->type));
    return keeps ? bounding_type(node->operands[0]) : node->type;
}

int64_t tn_node_least(const tn_node *node) {
    return tn_type_least(bounding_type(node));
}

int64_t tn_node_greatest(const tn_node *node) {
    tn_type type = bounding_type(node);
    return type == TN_U64 ? INT64_MAX : tn_type_greatest(type);
}
