/* With fixed sizes, the iterations at which a test or a clamp changes its case are known. A loop is
 * cut there, and each piece gets a counter with the narrower range, from which the index algebra
 * decides the case. For X[max(16 * o + n - 1, 0)], that leaves the tile o = 0 with constant offsets
 * and the others with no clamp; for select(j < 64, A[j], B[j - 64]), a loop for each tensor. */
#include "lower/vector/passes.h"

#include <limits.h>
#include <stdlib.h>

/* How many times its size a loop may become, in tenths. Cases that change within a vector cost far
 * more than those that a scalar test picks. */
enum { GROWTH_FOR_LANES = 60, GROWTH = 13 };
/* A remainder is cut where it wraps, if it has at most this many periods. */
enum { MOST_PERIODS = 3 };
/* A loop of many iterations may gain this many operations in any case. */
enum { MANY_ITERATIONS = 64, SMALL_GROWTH = 400 };

typedef struct search {
    tn_context *c;
    const tn_var *counter;
    tn_ranges inner; /* the counters of the loops inside */
    tn_vars lanes;   /* those of them that are vectors */
    tn_pool passed;  /* atoms that have been seen, and tails, which are for `edges` */
    TN_LIST(int64_t) cuts;
    bool moves_lanes;
    /* `edges` assumes that a tile's first element passes each tail that is linear in the tile.
     * Nothing has ensured that of another tail, so no cut may make it linear. */
    bool has_nonlinear_tail;
} search;

/* Adds the first iteration at which `bound` >= 0 no longer gives what it gave at the start. */
static void cut_at_sign(search *s, const tn_index *bound) {
    if (!bound || bound->count != 1 || bound->summands[0].atom->var != s->counter ||
        llabs(bound->constant / 2) > INT64_MAX / 4 || bound->summands[0].factor == INT64_MIN)
        return;
    int64_t step = bound->summands[0].factor;
    int64_t at =
        step > 0 ? tn_ceil_div(-bound->constant, step) : tn_floor_div(bound->constant, -step) + 1;
    if (at > s->counter->lower->constant && at <= s->counter->upper->constant)
        TN_PUSH(s->c, s->cuts, at);
}

/* Cuts where `slack` starts or stops being at least 0 in all of an iteration, and in any of it. */
static void add_cuts(search *s, const tn_index *slack) {
    if (slack->uses.buffers || !tn_index_uses(s->c, slack, s->counter))
        return;
    int before = s->cuts.count;
    tn_interval range = tn_index_interval(s->c, slack, s->inner, INT_MAX);
    cut_at_sign(s, range.lower);
    cut_at_sign(s, range.upper);
    TN_EACH (var, s->lanes)
        s->moves_lanes |= s->cuts.count > before && tn_index_uses(s->c, slack, var);
}

static void cut_at_atoms(search *s, const tn_index *index) {
    tn_context *c = s->c;
    for (int i = 0; index && i < index->count; i++) {
        const tn_atom *atom = index->summands[i].atom;
        if (!atom->left || !tn_set_add(c, &s->passed, atom))
            continue;
        cut_at_atoms(s, atom->left);
        cut_at_atoms(s, atom->right);
        if (atom->kind == TN_ATOM_MIN || atom->kind == TN_ATOM_MAX) {
            /* Where the two are equal, either will do: that goes with the usual case. */
            bool left_is_usual = tn_index_uses(c, atom->left, s->counter);
            const tn_index *excess = tn_index_sub(c, atom->left, atom->right);
            add_cuts(s, tn_index_times(c, excess,
                                       left_is_usual == (atom->kind == TN_ATOM_MAX) ? 1 : -1));
        }
        if (atom->kind == TN_ATOM_MOD && !atom->right->count &&
            tn_index_greatest(c, atom->left) / MOST_PERIODS < atom->right->constant)
            for (int period = 0; period < MOST_PERIODS; period++)
                add_cuts(s, tn_index_add_scaled(c, atom->left, -period, atom->right));
    }
}

static bool is_nonlinear(tn_context *c, const tn_node *tail, tn_statements around) {
    int64_t slope;
    TN_EACH (loop, around)
        if (tn_is_tiled_loop(loop) && tn_node_uses(c, tail, loop->loop.var) &&
            !tn_test_slope(c, tail, loop->loop.var, &slope))
            return true;
    return false;
}

static search find_cuts(tn_context *c, const tn_var *counter, const tn_statement *body) {
    search s = {c, .counter = counter};
    tn_statements all = tn_statements_in(c, body);
    TN_EACH (inner, all) {
        tn_nodes tails = {0};
        if (inner->kind == TN_STORE)
            tn_node_conjuncts(c, inner->store.mask, &tails);
        TN_EACH (tail, tails) {
            tn_set_add(c, &s.passed, tail);
            s.has_nonlinear_tail |= is_nonlinear(c, tail, all);
        }
        if (inner->kind != TN_FOR)
            continue;
        const tn_var *var = inner->loop.var;
        TN_PUSH(c, s.inner, (tn_range){var, {var->lower, var->upper}});
        if (inner->loop.kind == TN_LOOP_VECTOR)
            TN_PUSH(c, s.lanes, var);
    }
    bool had_overflowed = c->overflowed;
    TN_EACH (inner, all) {
        tn_nodes parts = tn_node_parts(c, inner->kind == TN_STORE ? inner->store.value : NULL);
        TN_EACH (part, parts) {
            if (tn_set_has(c, &s.passed, part))
                continue;
            cut_at_atoms(&s, part->index);
            if (part->op == TN_OP_HOLDS)
                add_cuts(&s, part->index);
        }
    }
    c->overflowed = had_overflowed;
    return s;
}

typedef struct cutting {
    tn_context *c;
    const tn_statement *loop;
    int64_t room; /* for more operations; below 0 once the pieces have outgrown it */
} cutting;

static int compare_iterations(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* The iterations of `body` from `begin` up to `end`. Deciding one case may show the next. A
 * parallel loop stays one, and its body chooses among the pieces. */
static const tn_statement *cut_piece(cutting *k, const tn_var *outer, const tn_statement *body,
                                     int64_t begin, int64_t end) {
    tn_context *c = k->c;
    const tn_index *first = tn_index_constant(c, begin), *whole = k->loop->loop.var->index;
    const tn_var *var =
        tn_var_new(c, outer->name, first, tn_index_constant(c, end - 1), outer->depth);
    bool is_single = end - begin == 1, is_parallel = k->loop->loop.kind == TN_LOOP_PARALLEL;
    body = tn_statement_substitute(c, body, TN_BIND(outer, is_single ? first : var->index));
    search s = find_cuts(c, var, body);
    if (!s.cuts.count || k->room < 0) {
        k->room -= tn_unrolled_size(c, body) + 1;
        return is_single     ? body
               : is_parallel ? tn_statement_let(c, var, tn_node_index(c, whole), body)
                             : tn_statement_for(c, var, first, tn_index_constant(c, end), body);
    }
    qsort(s.cuts.items, (size_t)s.cuts.count, sizeof *s.cuts.items, compare_iterations);
    int64_t at = s.cuts.items[s.cuts.count / 2];
    const tn_statement *low = cut_piece(k, var, body, begin, at);
    const tn_statement *high = cut_piece(k, var, body, at, end);
    return is_parallel
               ? tn_statement_if(c, tn_node_less(c, whole, tn_index_constant(c, at)), low, high)
               : tn_statement_pair(c, low, high);
}

static const tn_statement *cut_loop(tn_context *c, const tn_statement *s) {
    const tn_var *var = s->loop.var;
    if (tn_is_tiled_loop(s) || s->loop.begin->count || s->loop.end->count || !var->lower ||
        !var->upper || var->lower->count || var->upper->count)
        return s;
    search whole = find_cuts(c, var, s->body);
    if (!whole.cuts.count || whole.has_nonlinear_tail)
        return s;
    int growth = whole.moves_lanes && tn_is_tile(s->body) ? GROWTH_FOR_LANES : GROWTH;
    int64_t size = tn_unrolled_size(c, s->body) + 1;
    bool is_long = s->loop.end->constant - s->loop.begin->constant >= MANY_ITERATIONS;
    cutting k = {c, s, tn_larger(size * growth / 10, is_long ? size + SMALL_GROWTH : 0)};
    const tn_statement *pieces =
        cut_piece(&k, var, s->body, s->loop.begin->constant, s->loop.end->constant);
    if (k.room < 0)
        return s;
    tn_statement parallel = *s;
    parallel.body = pieces;
    return s->loop.kind == TN_LOOP_PARALLEL ? tn_statement_new(c, parallel) : pieces;
}

static const tn_statement *cut(void *data, const tn_statement *s) {
    s = tn_statement_map(data, s, cut, data);
    return s->kind == TN_FOR ? cut_loop(data, s) : s;
}

const tn_statement *tn_cut_loops(tn_context *c, const tn_statement *s) {
    return cut(c, s);
}
