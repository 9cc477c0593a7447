/* The rows of a stencil take the same vectors at different points of their chains. Each then waits
 * for the others, so that a vector is loaded once and soon done with. */
#include "codegen/chains/chains.h"

/* An operation on the longest path to a value, and the vector that it brings in, if any. */
typedef struct link {
    const tn_node *node;
    struct uses {
        const tn_node *load;
        int waiting; /* the links that are still to take it */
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

/* A vector that the operation loads from beside the longest path; or else the node itself. */
static const tn_node *vector_brought_in(tn_context *c, const tn_node *node) {
    for (int i = node->count - 1; i >= 0; i--) {
        if (node->operands[i] == deepest_operand(node))
            continue;
        TN_EACH_OF (part, tn_node_parts(c, node->operands[i]))
            if (part->op == TN_OP_LOAD && part->lanes > 1)
                return part;
    }
    return node;
}

static chain trace_chain(tn_context *c, tn_pool *loads, const tn_node *node) {
    chain links = {0};
    for (; tn_is_chained(node->op); node = deepest_operand(node)) {
        struct uses blank = {vector_brought_in(c, node), 0};
        link own = {node, tn_intern(c, loads, &blank, sizeof node, sizeof blank, NULL)};
        own.uses->waiting++;
        TN_PUSH(c, links, own);
    }
    return links;
}

/* How many vectors two chains would have to keep for a later step, if they ran in step. */
static int count_kept(chain a, chain b) {
    int kept = 0;
    TN_EACH (own, a)
        TN_EACH (other, b)
            kept += own.uses == other.uses && own_at != other_at;
    return kept;
}

static struct uses *next_uses(const chain *links) {
    return links->count ? links->items[links->count - 1].uses : NULL;
}

/* The vector to take next: that of the chain that is furthest behind, of those whose next vector no
 * chain needs later on. Null once all chains are done. */
static struct uses *choose_vector(const chain *chains, int count) {
    struct uses *best = NULL;
    int most_left = 0;
    bool is_best_ready = false;
    for (int i = 0; i < count; i++) {
        struct uses *uses = next_uses(&chains[i]);
        if (!uses)
            continue;
        int ready = 0;
        for (int other = 0; other < count; other++)
            ready += next_uses(&chains[other]) == uses;
        bool is_ready = ready == uses->waiting;
        if (is_ready == is_best_ready ? chains[i].count > most_left : is_ready) {
            best = uses;
            most_left = chains[i].count;
            is_best_ready = is_ready;
        }
    }
    return best;
}

bool tn_emit_staggered(tn_emitter *e, const tn_node *const *values, int count) {
    enum { CHAIN_REGISTERS = 8 }; /* about as many as one chain keeps busy */
    tn_pool loads = {0};
    chain chains[TN_MOST_CHAINS];
    int kept = 0;
    for (int i = 0; i < count; i++) {
        chains[i] = trace_chain(e->c, &loads, values[i]);
        kept = (int)tn_larger(kept, i ? count_kept(chains[0], chains[i]) : 0);
    }
    if (kept < CHAIN_REGISTERS)
        return false;
    for (struct uses *uses; (uses = choose_vector(chains, count));) {
        for (chain *own = chains; own < chains + count; own++)
            if (next_uses(own) == uses) {
                tn_emit_node(e, own->items[--own->count].node);
                uses->waiting--;
            }
    }
    return true;
}
