/* Finds the neighbouring stores whose values can all be computed before the first is stored. */
#include "codegen/chains/chains.h"

enum { LONG_CHAIN = 10 };

/* The float operations on the longest path to the node, each by its cost. */
static int chain_length(tn_context *c, tn_pool *known, const tn_node *node) {
    struct chain {
        const tn_node *node;
        int length;
    } blank = {node, 0};
    bool is_new = false;
    struct chain *chain = tn_intern(c, known, &blank, sizeof node, sizeof blank, &is_new);
    if (!is_new || !tn_is_chained(node->op))
        return chain->length;
    for (int i = 0; i < node->count; i++)
        chain->length = (int)tn_larger(chain->length, chain_length(c, known, node->operands[i]));
    chain->length += tn_type_is_float(node->type) ? tn_operation_cost(node) : 0;
    return chain->length;
}

/* A literal exponent decides how a power is computed. */
static const tn_node *literal_exponent(const tn_node *node) {
    return node->op == TN_OP_POW && !node->operands[1]->uses.buffers ? node->operands[1] : NULL;
}

bool tn_are_alike(const tn_node *a, const tn_node *b) {
    return a != b && a->op == b->op && a->type == b->type && a->lanes == b->lanes &&
           a->count == b->count && literal_exponent(a) == literal_exponent(b);
}

/* Whether the load or gather may read what the store writes. */
static bool may_read(const tn_node *read, const tn_statement *store) {
    if ((read->op != TN_OP_LOAD && read->op != TN_OP_GATHER) || read->buffer != store->store.buffer)
        return false;
    int64_t distance;
    return read->op == TN_OP_GATHER || read->buffer->storage == TN_STORAGE_REGISTER ||
           !tn_index_distance(store->store.offset, read->index, &distance) ||
           (distance > -read->lanes && distance < store->store.value->lanes);
}

/* Whether the value of stores[count] can be computed before the stores that precede it. */
static bool can_join(tn_context *c, const tn_statement *const *stores, int count) {
    const tn_statement *next = stores[count];
    if (next->kind != TN_STORE || !tn_are_alike(stores[0]->store.value, next->store.value))
        return false;
    TN_EACH_OF (part, tn_node_parts(c, next->store.value))
        for (int i = 0; i < count; i++)
            if (may_read(part, stores[i]))
                return false;
    return true;
}

int tn_emit_chains(tn_emitter *e, const tn_statement *const *statements, int available) {
    const tn_statement *first = statements[0];
    if (first->kind != TN_STORE || first->store.value->lanes == 1)
        return 0;
    /* Staggering needs many operations, and running in step needs slow ones. */
    bool is_deep = first->store.value->height >= LONG_CHAIN;
    bool is_slow = chain_length(e->c, &(tn_pool){0}, first->store.value) >= LONG_CHAIN;
    if (!is_deep && !is_slow)
        return 0;
    int most =
        (int)tn_smaller(tn_smaller(available, TN_MOST_CHAINS), e->target->vector_registers / 2);
    const tn_node *nodes[TN_MOST_CHAINS] = {first->store.value};
    int count = 1;
    for (; count < most && can_join(e->c, statements, count); count++)
        nodes[count] = statements[count]->store.value;
    if (count == 1)
        return 0;
    bool is_staggered = is_deep && tn_emit_staggered(e, nodes, count);
    if (!is_staggered && !is_slow)
        return 0;
    if (!is_staggered)
        count = tn_emit_in_step(e, nodes, count);

    LLVMValueRef values[TN_MOST_CHAINS];
    for (int i = 0; i < count; i++)
        values[i] = tn_emit_node(e, nodes[i]);
    for (int i = 0; i < count; i++)
        tn_emit_store(e, statements[i], values[i]);
    return count;
}
