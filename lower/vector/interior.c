/* Pads, clamps and tests on indices are resolved once per tile, for the tiles well inside. */
#include "lower/vector/passes.h"

#include <limits.h>

enum { MOST_ASSUMPTIONS = 256 };

typedef struct surroundings {
    tn_context *c;
    const tn_var *row; /* the nearest serial loop */
    bool is_in_reduction;
} surroundings;

typedef struct interior {
    tn_context *c;
    const tn_var *row;
    tn_ranges tile;
    tn_vars lanes;    /* those of the tile's loops that are vectors */
    tn_nodes edges;   /* tests that say whether an element exists */
    tn_pool paddings; /* the indices that are at least 0 where a padded read is inside */
    bool keeps_edges;
    tn_indices demands;      /* each is at least 0 in the interior */
    bool is_more_than_edges; /* the interior gains something that `edges` would not give it */
} interior;

static bool varies(const interior *in, const tn_index *index) {
    TN_EACH (range, in->tile)
        if (tn_index_uses(in->c, index, range.var))
            return true;
    return in->row && tn_index_uses(in->c, index, in->row);
}

/* Makes index >= 0 part of what being in the interior means, if it can hold for a whole tile. */
static bool assume(interior *in, const tn_index *index) {
    tn_context *c = in->c;
    if (index->uses.buffers || in->demands.count >= MOST_ASSUMPTIONS ||
        !(varies(in, index) || tn_set_has(c, &in->paddings, index)))
        return false;
    const tn_index *least = tn_index_interval(c, index, in->tile, INT_MAX).lower;
    if (!least || tn_index_greatest(c, least) < 0)
        return false;
    for (int i = 0; i < in->demands.count; i++) {
        int64_t distance;
        if (tn_index_distance(in->demands.items[i], least, &distance)) {
            in->demands.items[i] = distance < 0 ? least : in->demands.items[i];
            return true;
        }
    }
    TN_PUSH(c, in->demands, least);
    return true;
}

static const tn_node *assume_test(tn_rewriter *r, const tn_node *node) {
    interior *in = r->data;
    if (node->op != TN_OP_HOLDS)
        return NULL;
    bool is_edge = false;
    TN_EACH (edge, in->edges)
        is_edge |= edge == node;
    if ((is_edge && in->keeps_edges) || !assume(in, node->index))
        return node;
    in->is_more_than_edges |= !is_edge;
    return tn_node_test(r->c, true);
}

/* A clamp that only unrolled loops move is a few scalars, worked out once for the whole row. */
static bool is_worth_unclamping(const interior *in, const tn_atom *atom) {
    const tn_index *index = tn_index_atom(in->c, atom);
    TN_EACH (var, in->lanes)
        if (tn_index_uses(in->c, index, var))
            return true;
    return in->row && tn_index_uses(in->c, index, in->row);
}

/* A clamp gives way to the side that moves, and a reflection to the index as it is. */
static const tn_index *assume_unclamped(tn_rewriter *r, const tn_atom *atom) {
    tn_context *c = r->c;
    interior *in = r->data;
    const tn_index *usual =
        atom->left && !atom->uses.buffers && is_worth_unclamping(in, atom)
            ? tn_unclamped_operand(c, atom, varies(in, atom->left), varies(in, atom->right))
            : NULL;
    if (!usual)
        return NULL;
    const tn_index *moving = tn_rewrite_index(r, usual);
    const tn_index *bound = tn_rewrite_index(r, usual == atom->right ? atom->left : atom->right);
    const tn_index *excess = tn_index_sub(c, moving, bound);
    bool holds = tn_has_headroom(c, moving, 4) &&
                 (atom->kind == TN_ATOM_MAX ? assume(in, excess)
                  : atom->kind == TN_ATOM_MIN
                      ? assume(in, tn_index_times(c, excess, -1))
                      : assume(in, moving) &&
                            assume(in, tn_index_plus(c, tn_index_times(c, excess, -1), -1)));
    in->is_more_than_edges |= holds;
    return holds ? moving : NULL;
}

/* Even a test that stays the same along the row, as that of the row above does, costs each padded
 * load a choice of address and one of value. */
static void find_paddings(interior *in, const tn_node *value) {
    TN_EACH_OF (node, tn_node_parts(in->c, value)) {
        tn_nodes tests = {0};
        if (node->op == TN_OP_SELECT && node->operands[1]->uses.buffers &&
            !node->operands[2]->uses.buffers)
            tn_node_conjuncts(in->c, node->operands[0], &tests);
        TN_EACH (test, tests)
            if (test->op == TN_OP_HOLDS && test->index->uses.depth)
                tn_set_add(in->c, &in->paddings, test->index);
    }
}

static const tn_statement *separate_tile(const surroundings *around, const tn_statement *s) {
    tn_context *c = around->c;
    /* The edges of a reduction are separated around its whole tile, and so not here. */
    interior in = {.c = c, .row = around->row, .keeps_edges = around->is_in_reduction};
    for (const tn_statement *loop = s; loop->kind == TN_FOR; loop = loop->body) {
        TN_PUSH(c, in.tile,
                (tn_range){loop->loop.var, {loop->loop.var->lower, loop->loop.var->upper}});
        if (loop->loop.kind == TN_LOOP_VECTOR)
            TN_PUSH(c, in.lanes, loop->loop.var);
    }
    tn_node_conjuncts(c, tn_tile_store(s)->store.mask, &in.edges);
    if (in.row)
        find_paddings(&in, tn_tile_store(s)->store.value);
    const tn_statement *inside = tn_rewrite_statement(
        &(tn_rewriter){.c = c, .node = assume_test, .atom = assume_unclamped, .data = &in}, s);
    TN_EACH (edge, in.edges)
        TN_EACH (range, in.tile) {
            const tn_index *stride =
                edge->op == TN_OP_HOLDS ? tn_index_stride(c, edge->index, range.var) : NULL;
            in.is_more_than_edges |=
                in.demands.count && (!stride || tn_index_greatest(c, stride) > 0);
        }
    if (!in.is_more_than_edges)
        return s;
    const tn_node *test = tn_node_test(c, true);
    TN_EACH (demand, in.demands)
        test = tn_node_and(c, test, tn_node_holds(c, demand));
    return tn_statement_new(
        c, (tn_statement){TN_IF, inside, .branch = {test, s, .is_interior = true}});
}

static const tn_statement *separate(void *data, const tn_statement *s) {
    surroundings around = *(surroundings *)data;
    if (s->is_rare)
        return s;
    if (tn_tile_store(s))
        return separate_tile(&around, s);
    if (s->kind == TN_FOR && !tn_is_tiled_loop(s))
        around.row = s->loop.var;
    if (tn_is_register_tile(s))
        around = (surroundings){around.c, NULL, true};
    return tn_statement_map(around.c, s, separate, &around);
}

const tn_statement *tn_separate_interiors(tn_context *c, const tn_statement *s) {
    return separate(&(surroundings){.c = c}, s);
}
