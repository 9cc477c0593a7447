/* Finding the variables and buffers that a statement takes from outside. */
#include "ir/statement.h"

typedef struct search {
    tn_context *c;
    tn_captures found;
    tn_pool seen; /* what has been captured, or is bound inside */
    int visit;    /* marks the nodes and atoms that this search has been through */
} search;

static void use_var(search *s, const tn_var *var) {
    if (tn_set_add(s->c, &s->seen, var))
        TN_PUSH(s->c, s->found.vars, var);
}

static void use_buffer(search *s, const tn_buffer *buffer) {
    if (buffer && tn_set_add(s->c, &s->seen, buffer))
        TN_PUSH(s->c, s->found.buffers, buffer);
}

static void search_node(search *s, const tn_node *node);

static void search_index(search *s, const tn_index *index) {
    for (int i = 0; i < index->count; i++) {
        tn_atom *atom = (tn_atom *)index->summands[i].atom;
        if (atom->visit == s->visit)
            continue;
        atom->visit = s->visit;
        if (atom->var) {
            use_var(s, atom->var);
        } else if (atom->value) {
            search_node(s, atom->value);
        } else {
            search_index(s, atom->left);
            search_index(s, atom->right);
        }
    }
}

static void search_node(search *s, const tn_node *node) {
    if (node->visit == s->visit)
        return;
    ((tn_node *)node)->visit = s->visit;
    if (node->op == TN_OP_SYMBOL)
        use_var(s, node->var);
    if (node->op == TN_OP_LOAD || node->op == TN_OP_GATHER)
        use_buffer(s, node->buffer);
    if (node->index)
        search_index(s, node->index);
    for (int i = 0; i < node->count; i++)
        search_node(s, node->operands[i]);
}

/* Outer statements are searched first, so what one binds is seen before any use of it. */
static void search_statement(search *s, const tn_statement *statement) {
    tn_nodes nodes = tn_statement_nodes(s->c, statement);
    TN_EACH (node, nodes)
        search_node(s, node);
    switch (statement->kind) {
    case TN_FOR:
        tn_set_add(s->c, &s->seen, statement->loop.var);
        tn_set_add(s->c, &s->seen, statement->loop.worker);
        break;
    case TN_LET: tn_set_add(s->c, &s->seen, statement->let.var); break;
    case TN_ALLOCATE:
        use_buffer(s, statement->memory.parent);
        tn_set_add(s->c, &s->seen, statement->memory.buffer);
        break;
    case TN_STORE:
    case TN_PREFETCH: use_buffer(s, statement->store.buffer); break;
    case TN_CALL:
        TN_EACH (argument, statement->call.arguments)
            use_buffer(s, argument.buffer);
        break;
    case TN_KEEP:
    case TN_RELEASE:
        use_buffer(s, statement->memory.buffer);
        use_buffer(s, statement->memory.to);
        break;
    default: break;
    }
}

tn_captures tn_statement_captures(tn_context *c, const tn_statement *statement) {
    search s = {.c = c, .visit = ++c->last_visit};
    tn_statements all = {0};
    tn_statement_collect(c, statement, &all);
    TN_EACH (inner, all)
        search_statement(&s, inner);
    return s.found;
}

tn_vars tn_node_vars(tn_context *c, const tn_node *node) {
    search s = {.c = c, .visit = ++c->last_visit};
    search_node(&s, node);
    return s.found.vars;
}
