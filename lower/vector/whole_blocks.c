/* In a `for` over blocks, every statement asks whether its block is whole. Asked once for all of
 * them, that leaves whole blocks with no masks at all, and so their temporaries in registers. */
#include "lower/vector/passes.h"

enum { FEWEST_ASKING = 3, GROWTH_PERCENT = 125 };

/* A test that holds for a whole iteration of the loop, and that several versioned tiles have. */
static const tn_node *find_common_test(tn_context *c, const tn_statement *loop) {
    tn_statements all = tn_statements_in(c, loop->body);
    const tn_node *common = NULL;
    int count = 0;
    TN_EACH (s, all) {
        const tn_node *test = s->kind == TN_IF && s->branch.otherwise ? s->branch.test : NULL;
        if (!test || test->uses.buffers || test->uses.depth != loop->loop.var->depth ||
            !tn_node_uses(c, test, loop->loop.var))
            continue;
        common = common ? common : test;
        count += test == common;
    }
    TN_EACH (s, all) {
        const tn_var *bound = s->kind == TN_FOR   ? s->loop.var
                              : s->kind == TN_LET ? s->let.var
                                                  : NULL;
        count = common && bound && tn_node_uses(c, common, bound) ? 0 : count;
    }
    return count >= FEWEST_ASKING ? common : NULL;
}

static const tn_statement *separate(void *data, const tn_statement *s) {
    tn_context *c = data;
    s = tn_statement_map(c, s, separate, c);
    bool has_temporary = s->kind == TN_FOR && !tn_is_tiled_loop(s) &&
                         s->body->kind == TN_ALLOCATE && !tn_is_register(s->body->memory.buffer);
    const tn_node *test = has_temporary ? find_common_test(c, s) : NULL;
    if (!test)
        return s;
    const tn_statement *versions[2];
    for (int holds = 0; holds < 2; holds++)
        versions[holds] =
            tn_statement_replace(c, s->body, (tn_nodes){&test, 1, 1}, tn_node_test(c, holds));
    tn_statement loop = *s;
    loop.body = tn_statement_if(c, test, versions[true], versions[false]);
    return tn_unrolled_size(c, loop.body) * 100 <= tn_unrolled_size(c, s->body) * GROWTH_PERCENT
               ? tn_statement_new(c, loop)
               : s;
}

const tn_statement *tn_separate_whole_blocks(tn_context *c, const tn_statement *s) {
    return separate(c, s);
}
