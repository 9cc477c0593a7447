/* Checks that a function is fit for code generation, which does not check again. */
#include "ir/statement.h"

typedef struct verifier {
    tn_context *c;
    int visit;
} verifier;

/* Where a statement stands. */
typedef struct surroundings {
    bool is_nested; /* in a loop or an outline */
    bool is_parallel, holds_memory;
} surroundings;

static void verify_mask(tn_context *c, const tn_node *mask, int lanes) {
    TN_ASSERT(c, mask->type == TN_BOOL && (mask->lanes == 1 || mask->lanes == lanes));
}

static void verify_access(tn_context *c, const tn_buffer *buffer, const tn_index *offset,
                          const tn_node *value) {
    TN_ASSERT(c, value->type == buffer->type);
    if (buffer->storage == TN_STORAGE_REGISTER)
        TN_ASSERT(c, tn_index_is(offset, 0) && value->lanes == buffer->lanes);
}

static void verify_operator(tn_context *c, const tn_node *node) {
    const tn_operator *op = &tn_operators[node->op];
    int first = node->op == TN_OP_SELECT;
    TN_ASSERT(c, node->count == op->arity);
    if (first)
        verify_mask(c, node->operands[0], node->lanes);
    for (int i = first; i < node->count; i++) {
        const tn_node *operand = node->operands[i];
        TN_ASSERT(c, operand->lanes == node->lanes && operand->type == node->operands[first]->type);
        if (!op->gives_test && !tn_conversion_prefix(node->op))
            TN_ASSERT(c, operand->type == node->type);
    }
}

static void verify_node(verifier *v, const tn_node *node) {
    tn_context *c = v->c;
    if (node->visit == v->visit)
        return;
    ((tn_node *)node)->visit = v->visit;
    TN_ASSERT(c, node->lanes > 0 && !(node->lanes & (node->lanes - 1)));
    TN_ASSERT(c, node->op != TN_OP_READ && node->op != TN_OP_SUM && node->op != TN_OP_SPREAD &&
                     node->op != TN_OP_PARTIAL_SUMS);
    if (node->op == TN_OP_LOAD) {
        verify_mask(c, node->operands[0], node->lanes);
        verify_access(c, node->buffer, node->index, node);
    } else if (node->op == TN_OP_SHUFFLE) {
        TN_ASSERT(c, node->operands[0]->lanes == node->operands[1]->lanes);
        for (int i = 0; i < node->lanes; i++)
            TN_ASSERT(c, node->picks[i] < 2 * node->operands[0]->lanes);
    } else if (tn_operators[node->op].arity) {
        verify_operator(c, node);
    }
    for (int i = 0; i < node->count; i++)
        verify_node(v, node->operands[i]);
}

static void verify_statement(verifier *v, const tn_statement *s, surroundings around) {
    tn_context *c = v->c;
    tn_nodes nodes = tn_statement_nodes(c, s);
    TN_EACH (node, nodes)
        verify_node(v, node);
    if (s->kind == TN_BLOCK) {
        TN_EACH (inner, s->block)
            verify_statement(v, inner, around);
    } else if (s->kind == TN_FOR) {
        TN_ASSERT(c, s->loop.kind == TN_LOOP_SERIAL ||
                         (s->loop.kind == TN_LOOP_PARALLEL && !around.is_parallel));
        around.is_parallel |= s->loop.kind == TN_LOOP_PARALLEL;
    } else if (s->kind == TN_STORE) {
        verify_mask(c, s->store.mask, s->store.value->lanes);
        verify_access(c, s->store.buffer, s->store.offset, s->store.value);
    } else if (s->kind == TN_CHECK) {
        TN_ASSERT(c, !around.is_nested && !around.holds_memory);
    } else if (s->kind == TN_ALLOCATE && !s->memory.parent) {
        tn_storage storage = s->memory.buffer->storage;
        bool is_heap = storage == TN_STORAGE_HEAP || storage == TN_STORAGE_STATE;
        TN_ASSERT(c, storage != TN_STORAGE_SCRATCH && !(is_heap && around.is_nested));
        around.holds_memory |= is_heap;
    }
    around.is_nested |= s->kind == TN_FOR || s->kind == TN_OUTLINE;
    if (s->body)
        verify_statement(v, s->body, around);
    if (s->kind == TN_IF && s->branch.otherwise)
        verify_statement(v, s->branch.otherwise, around);
}

static void verify_given(tn_context *c, tn_pool *given, const void *used, const char *name) {
    if (!tn_set_has(c, given, used))
        tn_fail(c, TN_NOWHERE, "internal error: '%s' is used outside its scope", name);
}

void tn_function_verify(tn_context *c, const tn_function *function) {
    verify_statement(&(verifier){c, ++c->last_visit}, function->body, (surroundings){0});
    tn_pool given = {0};
    TN_EACH (parameter, function->parameters) {
        tn_set_add(c, &given, parameter.buffer);
        tn_set_add(c, &given, parameter.buffer ? parameter.buffer->address : parameter.var);
    }
    tn_captures captures = tn_statement_captures(c, function->body);
    TN_EACH (var, captures.vars)
        verify_given(c, &given, var, var->name);
    TN_EACH (buffer, captures.buffers)
        verify_given(c, &given, buffer, buffer->name);
}
