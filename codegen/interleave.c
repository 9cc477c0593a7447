/* A long chain of dependent operations, such as a math function, leaves most of the core idle: each
 * waits for the last, and the next vector's chain lies too far ahead for the core to start on it.
 * So the values of neighbouring stores are computed in step, an operation of each at a time. */
#include "codegen/emitter.h"
#include "ir/integer.h"

enum {
    LONG_CHAIN = 10,
    CHAIN_REGISTERS = 8,
    MOST_CHAINS = 32 / CHAIN_REGISTERS,
    MOST_STAGGERED = 16
};

static bool is_arithmetic(tn_op op) {
    return (op >= TN_OP_ADD && op <= TN_OP_BITCAST) || op == TN_OP_MUL_ADD;
}

/* The float operations on the longest path to the node, each by its cost. */
static int chain_length(tn_context *c, tn_pool *known, const tn_node *node) {
    struct chain {
        const tn_node *node;
        int length;
    } blank = {node, 0};
    bool is_new = false;
    struct chain *chain = tn_intern(c, known, &blank, sizeof node, sizeof blank, &is_new);
    if (!is_new || !is_arithmetic(node->op))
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

static bool are_alike(const tn_node *a, const tn_node *b) {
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
    if (next->kind != TN_STORE || !are_alike(stores[0]->store.value, next->store.value))
        return false;
    TN_EACH_OF (part, tn_node_parts(c, next->store.value))
        for (int i = 0; i < count; i++)
            if (may_read(part, stores[i]))
                return false;
    return true;
}

static int count_chains(tn_emitter *e, const tn_statement *const *stores, int available) {
    int most = (int)tn_smaller(available, e->target->vector_registers / CHAIN_REGISTERS), count = 1;
    if (stores[0]->kind != TN_STORE || stores[0]->store.value->lanes == 1 || most < 2 ||
        chain_length(e->c, &(tn_pool){0}, stores[0]->store.value) < LONG_CHAIN)
        return 1;
    while (count < most && can_join(e->c, stores, count))
        count++;
    return tn_power_of_two(count + 1) / 2;
}

static LLVMValueRef join_operands(tn_emitter *e, const tn_node *const *nodes, int count, int at) {
    if (count == 1)
        return tn_emit_node(e, nodes[0]->operands[at]);
    LLVMValueRef low = join_operands(e, nodes, count / 2, at);
    return tn_llvm_join(e, low, join_operands(e, nodes + count / 2, count / 2, at));
}

/* One call on a long vector, which LLVM cuts into registers an instruction at a time. */
static void emit_math_together(tn_emitter *e, const tn_node *const *nodes, int count) {
    const tn_node *first = nodes[0];
    LLVMValueRef operands[2] = {0};
    for (int i = 0; i < first->count; i++)
        operands[i] = join_operands(e, nodes, count, i);
    LLVMValueRef all = tn_emit_math(e, first->op, first->type, operands);
    for (int i = 0; i < count; i++)
        tn_frame_bind(e, nodes[i], tn_llvm_slice(e, all, i * first->lanes, first->lanes));
}

/* Whatever this leaves out, such as a load, is computed where it is first needed. */
static void emit_in_step(tn_emitter *e, tn_pool *visited, const tn_node *const *nodes, int count) {
    const tn_node *first = nodes[0];
    bool is_due = is_arithmetic(first->op) && tn_set_add(e->c, visited, first) &&
                  !tn_frame_holds(e, tn_frame_entry(e, first, NULL, NULL), first->uses.buffers);
    for (int i = 1; i < count; i++)
        is_due &= are_alike(first, nodes[i]);
    if (!is_due)
        return;
    for (int at = 0; at < first->count; at++) {
        const tn_node *operands[MOST_CHAINS];
        for (int i = 0; i < count; i++)
            operands[i] = nodes[i]->operands[at];
        emit_in_step(e, visited, operands, count);
    }
    if (tn_operators[first->op].is_approximate && first->lanes > 1)
        emit_math_together(e, nodes, count);
    for (int i = 0; first->type != TN_BOOL && i < count; i++)
        tn_emit_node(e, nodes[i]);
}

/* An operation on the longest path to a value, and the vector that it brings in, if any. */
typedef struct link {
    const tn_node *node;
    struct uses {
        const tn_node *load;
        int waiting, ready; /* the links that are still to take it, and those that could now */
    } *uses;
} link;

/* Its last operation comes first. */
typedef TN_LIST(link) chain;

static const tn_node *deepest_operand(const tn_node *node) {
    const tn_node *deepest = node->operands[0];
    for (int i = 1; i < node->count; i++)
        deepest = node->operands[i]->height > deepest->height ? node->operands[i] : deepest;
    return deepest;
}

static const tn_node *vector_brought_in(tn_context *c, const tn_node *node) {
    for (int i = node->count - 1; i >= 0; i--)
        TN_EACH_OF (
            part,
            tn_node_parts(c, node->operands[i] == deepest_operand(node) ? NULL : node->operands[i]))
            if (part->op == TN_OP_LOAD && part->lanes > 1)
                return part;
    return node;
}

static chain trace_chain(tn_context *c, tn_pool *loads, const tn_node *node) {
    chain links = {0};
    for (; is_arithmetic(node->op); node = deepest_operand(node)) {
        struct uses blank = {vector_brought_in(c, node), 0, 0};
        link own = {node, tn_intern(c, loads, &blank, sizeof node, sizeof blank, NULL)};
        own.uses->waiting++;
        TN_PUSH(c, links, own);
    }
    return links;
}

/* The vectors that would have to be kept from one step to a later one, if two chains ran in step.
 */
static int count_kept(chain a, chain b) {
    int kept = 0;
    TN_EACH (own, a)
        TN_EACH (other, b)
            kept += own.uses == other.uses && own_at != other_at;
    return kept;
}

/* The chain that is furthest behind, of those whose next vector no chain needs later on. */
static chain *choose_chain(chain *chains, int count) {
    chain *best = NULL;
    bool is_best_ready = false;
    for (chain *own = chains; own < chains + count; own++)
        if (own->count)
            own->items[own->count - 1].uses->ready++;
    for (chain *own = chains; own < chains + count; own++) {
        const struct uses *uses = own->count ? own->items[own->count - 1].uses : NULL;
        bool is_ready = uses && uses->ready == uses->waiting;
        if (uses && (!best || (is_ready == is_best_ready ? own->count > best->count : is_ready))) {
            best = own;
            is_best_ready = is_ready;
        }
    }
    for (chain *own = chains; own < chains + count; own++)
        if (own->count)
            own->items[own->count - 1].uses->ready = 0;
    return best;
}

/* The rows of a stencil take the same vectors at different points of their chains. Each then waits
 * for the others, so that a vector is loaded once and soon done with. Gives the number of chains.
 */
static int emit_staggered(tn_emitter *e, const tn_statement *const *stores, int available) {
    int count = 1, most = (int)tn_smaller(available, e->target->vector_registers / 2);
    if (stores[0]->kind != TN_STORE || stores[0]->store.value->lanes == 1 ||
        stores[0]->store.value->height < LONG_CHAIN)
        return 0;
    while (count < most && can_join(e->c, stores, count))
        count++;
    tn_pool loads = {0};
    chain chains[MOST_STAGGERED];
    int kept = 0;
    for (int i = 0; count > 1 && i < count; i++) {
        chains[i] = trace_chain(e->c, &loads, stores[i]->store.value);
        kept = (int)tn_larger(kept, i ? count_kept(chains[0], chains[i]) : 0);
    }
    if (kept < CHAIN_REGISTERS)
        return 0;
    for (const chain *next; (next = choose_chain(chains, count));) {
        struct uses *uses = next->items[next->count - 1].uses;
        for (chain *own = chains; own < chains + count; own++)
            if (own->count && own->items[own->count - 1].uses == uses) {
                tn_emit_node(e, own->items[--own->count].node);
                uses->waiting--;
            }
    }
    return count;
}

int tn_emit_interleaved(tn_emitter *e, const tn_statement *const *statements, int available) {
    int staggered = emit_staggered(e, statements, available);
    int count = staggered ? staggered : count_chains(e, statements, available);
    if (count < 2)
        return 0;
    const tn_node *nodes[MOST_STAGGERED];
    LLVMValueRef values[MOST_STAGGERED];
    for (int i = 0; i < count; i++)
        nodes[i] = statements[i]->store.value;
    if (!staggered)
        emit_in_step(e, &(tn_pool){0}, nodes, count);
    for (int i = 0; i < count; i++)
        values[i] = tn_emit_node(e, nodes[i]);
    for (int i = 0; i < count; i++)
        tn_emit_store(e, statements[i], values[i]);
    return count;
}
