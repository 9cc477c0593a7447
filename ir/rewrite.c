#include "ir/rewrite.h"

/* Whether anything in a part with these uses can change. */
static bool may_change(tn_rewriter *r, tn_uses uses) {
    if (!r->visit) {
        r->visit = ++r->c->last_visit;
        TN_EACH (binding, r->bindings)
            r->bound |= tn_uses_bit(binding.var->id);
    }
    return r->atom || r->node || (uses.vars & r->bound);
}

static const tn_index *rebuild_atom(tn_rewriter *r, const tn_atom *atom) {
    if (atom->kind == TN_ATOM_VAR) {
        TN_EACH (binding, r->bindings)
            if (binding.var == atom->var)
                return binding.value;
        return atom->var->index;
    }
    if (atom->kind == TN_ATOM_VALUE)
        return tn_index_value(r->c, tn_rewrite_node(r, atom->value));
    const tn_index *left = tn_rewrite_index(r, atom->left);
    const tn_index *right = tn_rewrite_index(r, atom->right);
    if (left == atom->left && right == atom->right)
        return tn_index_atom(r->c, atom);
    return tn_index_apply(r->c, (tn_atom_kind)atom->kind, left, right);
}

const tn_index *tn_rewrite_index(tn_rewriter *r, const tn_index *index) {
    if (!index || !may_change(r, index->uses))
        return index;
    const tn_index *result = index;
    for (int i = 0; i < index->count; i++) {
        tn_atom *atom = (tn_atom *)index->summands[i].atom;
        if (!may_change(r, atom->uses))
            continue;
        if (atom->visit != r->visit) {
            const tn_index *replacement = r->atom ? r->atom(r, atom) : NULL;
            atom->visited = replacement ? replacement : rebuild_atom(r, atom);
            atom->visit = r->visit;
        }
        if (tn_index_as_atom(atom->visited) != atom)
            result =
                tn_index_add_scaled(r->c, result, index->summands[i].factor,
                                    tn_index_sub(r->c, atom->visited, tn_index_atom(r->c, atom)));
    }
    return result;
}

const tn_node *tn_rewrite_parts(tn_rewriter *r, const tn_node *node) {
    enum { FEW = 4 };
    const tn_node *few[FEW];
    const tn_node **operands =
        node->count <= FEW ? few : TN_NEW(r->c, const tn_node *, node->count);
    tn_node form = *node;
    form.index = tn_rewrite_index(r, node->index);
    bool has_changed = form.index != node->index;
    for (int i = 0; i < node->count; i++) {
        operands[i] = tn_rewrite_node(r, node->operands[i]);
        has_changed |= operands[i] != node->operands[i];
    }
    return has_changed ? tn_node_make(r->c, form, operands) : node;
}

const tn_node *tn_rewrite_node(tn_rewriter *r, const tn_node *node) {
    if (!node || !may_change(r, node->uses))
        return node;
    if (node->visit != r->visit) {
        const tn_node *replacement = r->node ? r->node(r, node) : NULL;
        ((tn_node *)node)->visited = replacement ? replacement : tn_rewrite_parts(r, node);
        ((tn_node *)node)->visit = r->visit;
    }
    return node->visited;
}

static const tn_statement *rewrite_inner(void *r, const tn_statement *statement) {
    return tn_rewrite_statement(r, statement);
}

static tn_call_arguments rewrite_arguments(tn_rewriter *r, tn_call_arguments arguments) {
    tn_call_arguments result = {0};
    TN_EACH (argument, arguments)
        TN_PUSH(r->c, result,
                (tn_call_argument){argument.buffer, tn_rewrite_index(r, argument.offset),
                                   tn_rewrite_node(r, argument.value)});
    return result;
}

const tn_statement *tn_rewrite_statement(tn_rewriter *r, const tn_statement *statement) {
    tn_statement s = *statement;
    switch (s.kind) {
    case TN_FOR:
        s.loop.begin = tn_rewrite_index(r, s.loop.begin);
        s.loop.end = tn_rewrite_index(r, s.loop.end);
        s.loop.workers = tn_rewrite_index(r, s.loop.workers);
        break;
    case TN_IF: s.branch.test = tn_rewrite_node(r, s.branch.test); break;
    case TN_LET: s.let.value = tn_rewrite_node(r, s.let.value); break;
    case TN_ALLOCATE: s.memory.offset = tn_rewrite_index(r, s.memory.offset); break;
    case TN_STORE:
    case TN_PREFETCH:
        s.store.offset = tn_rewrite_index(r, s.store.offset);
        s.store.value = tn_rewrite_node(r, s.store.value);
        s.store.mask = tn_rewrite_node(r, s.store.mask);
        break;
    case TN_CALL: s.call.arguments = rewrite_arguments(r, s.call.arguments); break;
    case TN_CHECK: s.check.test = tn_rewrite_node(r, s.check.test); break;
    default: break;
    }
    return tn_statement_map(r->c, &s, rewrite_inner, r);
}

const tn_index *tn_index_substitute(tn_context *c, const tn_index *index, tn_bindings bindings) {
    return tn_rewrite_index(&(tn_rewriter){.c = c, .bindings = bindings}, index);
}

const tn_node *tn_node_substitute(tn_context *c, const tn_node *node, tn_bindings bindings) {
    return tn_rewrite_node(&(tn_rewriter){.c = c, .bindings = bindings}, node);
}

const tn_statement *tn_statement_substitute(tn_context *c, const tn_statement *statement,
                                            tn_bindings bindings) {
    return tn_rewrite_statement(&(tn_rewriter){.c = c, .bindings = bindings}, statement);
}

typedef struct replacing {
    tn_nodes old;
    const tn_node *replacement;
} replacing;

static const tn_node *replace_listed(tn_rewriter *r, const tn_node *node) {
    const replacing *to = r->data;
    TN_EACH (old, to->old)
        if (old == node)
            return to->replacement;
    return NULL;
}

const tn_statement *tn_statement_replace(tn_context *c, const tn_statement *statement, tn_nodes old,
                                         const tn_node *replacement) {
    replacing to = {old, replacement};
    return tn_rewrite_statement(&(tn_rewriter){.c = c, .node = replace_listed, .data = &to},
                                statement);
}
