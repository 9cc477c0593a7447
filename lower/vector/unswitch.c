/* A select whose test no loop of a nest changes, as in a concatenation of run-time parts along an
 * outer axis, becomes a test around a nest for each side. */
#include "lower/vector/passes.h"

/* The two nests together may be a quarter larger than the one, and this many operations more. */
enum { SMALL_GROWTH = 24 };
enum { MOST_SELECTS = 32 };

/* The conjuncts of the test that are on indices, and that none of the loops changes. */
static tn_nodes steady_conjuncts(tn_context *c, const tn_node *test, tn_statements loops) {
    tn_nodes all = {0}, steady = {0};
    tn_node_conjuncts(c, test, &all);
    TN_EACH (part, all) {
        bool is_steady = part->op == TN_OP_HOLDS && !part->uses.buffers;
        TN_EACH (loop, loops)
            is_steady &= !tn_node_uses(c, part, loop->loop.var);
        if (is_steady)
            TN_PUSH(c, steady, part);
    }
    return steady;
}

static const tn_statement *given(tn_context *c, const tn_statement *nest, const tn_node *test,
                                 bool holds) {
    return tn_statement_replace(c, nest, (tn_nodes){&test, 1, 1}, tn_node_test(c, holds));
}

static const tn_statement *separate(void *data, const tn_statement *s);

/* Null if no conjunct of the test is steady, or the sides have too much in common. */
static const tn_statement *switch_on(tn_context *c, const tn_statement *nest, const tn_node *test,
                                     tn_statements loops) {
    tn_nodes steady = steady_conjuncts(c, test, loops);
    if (!steady.count)
        return NULL;
    const tn_node *all = tn_node_test(c, true);
    TN_EACH (part, steady)
        all = tn_node_and(c, all, part);
    const tn_statement *first = tn_statement_replace(c, nest, steady, tn_node_test(c, true));
    /* The reads of the other side carry the opposite test as their mask. */
    const tn_statement *second = given(c, given(c, nest, test, false), tn_node_not(c, all), true);
    int64_t size = tn_unrolled_size(c, nest);
    if (tn_unrolled_size(c, first) + tn_unrolled_size(c, second) > size + size / 4 + SMALL_GROWTH)
        return NULL;
    return tn_statement_if(c, all, separate(c, first), separate(c, second));
}

static const tn_statement *separate(void *data, const tn_statement *s) {
    tn_context *c = data;
    tn_statements loops = {0};
    const tn_statement *store = s;
    for (; store->kind == TN_FOR && store->loop.kind != TN_LOOP_PARALLEL; store = store->body)
        TN_PUSH(c, loops, store);
    if (tn_tile_store(s))
        return s;
    /* Operands come before their users, so the last select is the outermost. */
    tn_nodes selects = {0};
    TN_EACH_OF (node, tn_node_parts(c, store->kind == TN_STORE ? store->store.value : NULL))
        if (node->op == TN_OP_SELECT)
            TN_PUSH(c, selects, node);
    const tn_statement *sides =
        selects.count && selects.count <= MOST_SELECTS
            ? switch_on(c, s, selects.items[selects.count - 1]->operands[0], loops)
            : NULL;
    return sides ? sides : tn_statement_map(c, s, separate, c);
}

const tn_statement *tn_unswitch_loops(tn_context *c, const tn_statement *s) {
    return separate(c, s);
}
