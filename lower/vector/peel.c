/* A loop around `if (whole) fast else slow` becomes a loop of fast tiles, and one for the rest. */
#include "lower/vector/passes.h"

static bool has_running_loop(tn_context *c, const tn_statement *s) {
    TN_EACH_OF (inner, tn_statements_in(c, s))
        if (inner->kind == TN_FOR && !tn_is_tiled_loop(inner))
            return true;
    return false;
}

/* The iterations from `begin` up to `end`, if `is_possible` is 1 rather than 0. */
typedef struct stretch {
    const tn_index *begin, *end, *is_possible;
    bool is_cut;     /* the test depends on the counter */
    bool leaves_one; /* at most one iteration comes after it, and none before */
} stretch;

/* Whether rest - step * i is at least 0 in every iteration but the last, as a tail's test is. */
static bool fails_only_last(tn_context *c, const tn_index *end, const tn_index *rest,
                            int64_t step) {
    if (end == tn_index_plus(c, tn_index_ceil_div(c, rest, step), 1))
        return true;
    const tn_atom *atom = tn_index_as_atom(tn_index_plus(c, end, -end->constant));
    if (!atom || atom->kind != TN_ATOM_DIV || !tn_index_is(atom->right, step))
        return false;
    return tn_index_is_natural(
        c, tn_index_plus(c, tn_index_sub(c, rest, atom->left), (2 - end->constant) * step));
}

/* The iterations in which the test of the loop's body holds. False unless that test is linear. */
static bool find_stretch(tn_context *c, const tn_statement *loop, stretch *steady) {
    tn_nodes tests = {0};
    tn_node_conjuncts(c, loop->body->branch.test, &tests);
    const tn_index *zero = tn_index_constant(c, 0), *one = tn_index_constant(c, 1);
    *steady = (stretch){loop->loop.begin, loop->loop.end, one, false, true};
    TN_EACH (test, tests) {
        int64_t step;
        if (test->uses.buffers || !tn_test_slope(c, test, loop->loop.var, &step))
            return false;
        const tn_index *rest = tn_index_add_scaled(c, test->index, -step, loop->loop.var->index);
        steady->is_cut |= step != 0;
        steady->leaves_one &= step < 0 && fails_only_last(c, loop->loop.end, rest, -step);
        if (step > 0)
            steady->begin = tn_index_max(c, steady->begin, tn_index_crossing(c, rest, step));
        else if (step < 0)
            steady->end = tn_index_min(c, steady->end, tn_index_crossing(c, rest, step));
        else
            steady->is_possible = tn_index_min(c, steady->is_possible,
                                               tn_index_max(c, tn_index_plus(c, rest, 1), zero));
    }
    return true;
}

static const tn_statement *peel_loop(tn_context *c, const tn_statement *s);

static const tn_statement *run(tn_context *c, const tn_var *var, const tn_index *begin,
                               const tn_index *end, const tn_statement *body) {
    if (tn_index_is(tn_index_sub(c, end, begin), 1))
        return tn_statement_substitute(c, body, TN_BIND(var, begin));
    return peel_loop(c, tn_statement_for(c, var, begin, end, body));
}

/* Both ends share one copy of the slow tile: it runs in two passes, with the fast loop between. */
static const tn_statement *run_around(tn_context *c, const tn_statement *loop, stretch steady,
                                      const tn_statement *fast) {
    const tn_var *var = loop->loop.var;
    const tn_index *zero = tn_index_constant(c, 0), *begin = loop->loop.begin,
                   *end = loop->loop.end;
    const tn_statement *slow = loop->body->branch.otherwise;
    const tn_index *before = tn_index_sub(c, steady.begin, begin),
                   *after = tn_index_sub(c, end, steady.end);
    /* With no counter of its own, the tail has masks that the loops around it can keep. */
    if (steady.leaves_one)
        return tn_statement_pair(
            c, fast,
            tn_statement_if(c, tn_node_less(c, steady.end, end),
                            tn_statement_substitute(c, slow, TN_BIND(var, steady.end)), NULL));
    if (tn_index_greatest(c, before) <= 0 || tn_index_greatest(c, after) <= 0 ||
        (tn_index_is(before, 1) && tn_index_is(after, 1)))
        return tn_statement_pair(c,
                                 tn_statement_pair(c, run(c, var, begin, steady.begin, slow), fast),
                                 run(c, var, steady.end, end, slow));
    const tn_var *pass = tn_var_new(c, tn_format(c, "%s.side", var->name), zero,
                                    tn_index_constant(c, 1), var->depth);
    const tn_index *first =
        tn_index_add(c, begin, tn_index_mul(c, pass->index, tn_index_sub(c, steady.end, begin)));
    const tn_index *last = tn_index_add(
        c, steady.begin, tn_index_mul(c, pass->index, tn_index_sub(c, end, steady.begin)));
    const tn_statement *between =
        tn_statement_if(c, tn_node_less(c, zero, pass->index), fast, NULL);
    return tn_statement_for(
        c, pass, zero, tn_index_constant(c, 2),
        tn_statement_pair(c, between, tn_statement_for(c, var, first, last, slow)));
}

static const tn_statement *peel_loop(tn_context *c, const tn_statement *s) {
    stretch steady;
    if (s->kind != TN_FOR || s->loop.kind != TN_LOOP_SERIAL || s->body->kind != TN_IF ||
        !s->body->branch.otherwise || has_running_loop(c, s->body->body) ||
        !find_stretch(c, s, &steady))
        return s;
    const tn_var *var = s->loop.var;
    const tn_index *begin = s->loop.begin, *end = s->loop.end;
    if (!steady.is_cut)
        return tn_statement_if(c, s->body->branch.test, run(c, var, begin, end, s->body->body),
                               run(c, var, begin, end, s->body->branch.otherwise));
    steady.begin = tn_index_max(c, tn_index_min(c, steady.begin, end), begin);
    const tn_index *length =
        tn_index_max(c, tn_index_sub(c, steady.end, steady.begin), tn_index_constant(c, 0));
    steady.end = tn_index_add(c, steady.begin, tn_index_mul(c, length, steady.is_possible));
    return run_around(c, s, steady, run(c, var, steady.begin, steady.end, s->body->body));
}

/* The products of a sum of several each choose their version by the same test. It is asked once. */
static const tn_statement *join_branches(tn_context *c, const tn_statement *s) {
    if (s->kind != TN_BLOCK || !s->block.count)
        return s;
    const tn_statement *first = s->block.items[0];
    tn_statements fast = {0}, slow = {0};
    TN_EACH (inner, s->block) {
        if (inner->kind != TN_IF || inner->branch.test != first->branch.test ||
            inner->branch.test->uses.buffers || !inner->branch.otherwise ||
            has_running_loop(c, inner->body))
            return s;
        TN_PUSH(c, fast, inner->body);
        TN_PUSH(c, slow, inner->branch.otherwise);
    }
    return tn_statement_if(c, first->branch.test, tn_statement_block(c, fast),
                           tn_statement_block(c, slow));
}

static const tn_statement *peel(void *data, const tn_statement *s) {
    return peel_loop(data, join_branches(data, tn_statement_map(data, s, peel, data)));
}

const tn_statement *tn_peel_loops(tn_context *c, const tn_statement *s) {
    return peel(c, s);
}
