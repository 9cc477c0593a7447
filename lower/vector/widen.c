/* Turns scalar expressions into vector ones. Loads are left to load.c, and tests to mask.c. */
#include "ir/kernel.h"
#include "lower/vector/lanes.h"

static const tn_node *find_register(tn_rewriter *r, const tn_node *node) {
    if (node->op != TN_OP_LOAD || !tn_is_register(node->buffer) ||
        !tn_register_homes(r->data, node->buffer))
        return NULL;
    const tn_tile *nothing = tn_tile_new(r->data, (tn_vars){0}, 1);
    return tn_widen_load(tn_lanes_new(nothing, 0, 1, 0), node);
}

const tn_node *tn_scalar(tn_vectorizer *v, const tn_node *node) {
    if (!node->uses.buffers)
        return node;
    return tn_rewrite_node(&(tn_rewriter){.c = v->c, .node = find_register, .data = v}, node);
}

static const tn_node *widen_atom(const tn_lanes *lanes, const tn_atom *atom, tn_type type) {
    tn_context *c = lanes->tile->v->c;
    const tn_node *value = atom->value;
    if (value && value->op == TN_OP_CAST && tn_type_is_integer(value->operands[0]->type))
        value = value->operands[0];
    if (value)
        return tn_node_cast(c, type, tn_widen(lanes, value));
    const tn_node *divided = tn_widen_division(lanes, atom, type);
    if (divided)
        return divided;
    bool is_narrow = tn_index_fits_i32(c, atom->left) && tn_index_fits_i32(c, atom->right) &&
                     (atom->kind >= TN_ATOM_MIN || tn_index_is_natural(c, atom->right));
    tn_type own = atom->kind == TN_ATOM_MUL ? type : is_narrow ? TN_I32 : TN_I64;
    const tn_node *left = tn_widen_index(lanes, atom->left, own);
    return tn_node_cast(
        c, type,
        tn_node_binary(c, tn_atom_op(atom), left, tn_widen_index(lanes, atom->right, own)));
}

/* For an i32 x, x + 1 may not fit an i32. But max(x + 1, 0) is max(x, -1) + 1. */
static const tn_index *take_out_constant(tn_rewriter *r, const tn_atom *atom) {
    tn_context *c = r->c;
    if (atom->kind < TN_ATOM_MIN || !tn_index_fits_i32(c, atom->right))
        return tn_index_atom(c, atom);
    const tn_index *left = tn_rewrite_index(r, atom->left);
    int64_t shift = (int16_t)left->constant;
    if (tn_index_fits_i32(c, left) || shift != left->constant ||
        !tn_index_fits_i32(c, tn_index_plus(c, left, -shift)))
        return tn_index_atom(c, atom);
    return tn_index_plus(c,
                         tn_index_apply(c, (tn_atom_kind)atom->kind, tn_index_plus(c, left, -shift),
                                        tn_index_plus(c, atom->right, -shift)),
                         shift);
}

static const tn_node *widen_index(const tn_lanes *lanes, const tn_index *index, tn_type type) {
    tn_vectorizer *v = lanes->tile->v;
    tn_context *c = v->c;
    const tn_index **indices = tn_lanes_indices(lanes, index);
    const tn_node *sum = indices ? tn_lanes_distances(lanes, indices, type) : NULL;
    if (!indices && type == TN_I32)
        index = tn_rewrite_index(&(tn_rewriter){.c = c, .atom = take_out_constant}, index);
    const tn_index *same = sum ? indices[tn_lanes_first(lanes)] : index;
    bool is_ramp = sum;
    for (int i = 0; !is_ramp && i < index->count; i++) {
        tn_summand x = index->summands[i];
        const tn_index *atom = tn_index_atom(c, x.atom);
        if (!tn_tile_varies(lanes->tile, tn_node_index(c, atom)))
            continue;
        same = tn_index_add_scaled(c, same, -x.factor, atom);
        const tn_node *term =
            x.atom->var ? tn_widen_index(lanes, atom, type) : widen_atom(lanes, x.atom, type);
        if (x.factor != 1)
            term = tn_node_binary(c, TN_OP_MUL, term, tn_lanes_integer(lanes, type, x.factor));
        sum = sum ? tn_node_binary(c, TN_OP_ADD, sum, term) : term;
    }
    const tn_node *first = tn_node_broadcast(
        c, tn_node_cast(c, type, tn_scalar(v, tn_node_index(c, same))), lanes->count);
    return !sum ? first : tn_index_is(same, 0) ? sum : tn_node_binary(c, TN_OP_ADD, first, sum);
}

const tn_node *tn_widen_index(const tn_lanes *lanes, const tn_index *index, tn_type type) {
    tn_vectorizer *v = lanes->tile->v;
    /* The cache needs a key for the lanes in each type, so it uses two pointers of theirs. */
    const void **slot =
        tn_map_slot(v->c, &v->known, index, type == TN_I32 ? (const void *)lanes->points : lanes);
    if (!*slot)
        *slot = widen_index(lanes, index, type);
    return *slot;
}

static const tn_node *widen_select(const tn_lanes *lanes, const tn_node *node) {
    tn_context *c = lanes->tile->v->c;
    const tn_node *test = tn_widen_test(lanes, node->operands[0]);
    if (test->op == TN_OP_CONSTANT)
        return tn_widen(lanes, node->operands[test->constant.integer ? 1 : 2]);
    const tn_node *chosen = tn_widen(lanes, node->operands[1]);
    bool is_masked_load = chosen->op == TN_OP_LOAD && chosen->operands[0] == test;
    if (is_masked_load && node->operands[2] == tn_node_zero(c, node->type))
        return chosen;
    return tn_node_select(c, test, chosen, tn_widen(lanes, node->operands[2]));
}

static const tn_node *widen_spread(const tn_lanes *lanes, const tn_node *spread) {
    tn_vectorizer *v = lanes->tile->v;
    tn_vars vars = {0};
    for (int i = 1; i < spread->count; i++)
        TN_PUSH(v->c, vars, tn_index_as_atom(spread->operands[i]->index)->var);
    /* The tile's other loops can appear in it only if they have a single iteration. */
    const tn_node *value = spread->operands[0];
    for (const tn_statement *loop = v->nest; loop->kind == TN_FOR; loop = loop->body)
        if (tn_index_is(loop->loop.end, 1))
            value = tn_node_substitute(v->c, value, TN_BIND(loop->loop.var, loop->loop.begin));
    const tn_tile *tile = tn_tile_new(v, vars, 0);
    return tn_widen(tn_lanes_new(tile, 0, tile->points, 1), value);
}

static const tn_node *widen_operator(const tn_lanes *lanes, const tn_node *node) {
    tn_context *c = lanes->tile->v->c;
    const tn_node **operands = TN_NEW(c, const tn_node *, node->count);
    for (int i = 0; i < node->count; i++) {
        bool is_immediate = node->op == TN_OP_INSTRUCTION &&
                            i < node->intrinsic->implementation->operands.count &&
                            !node->intrinsic->implementation->operands.items[i].array;
        operands[i] = is_immediate ? node->operands[i] : tn_widen(lanes, node->operands[i]);
    }
    tn_node form = *node;
    form.lanes = lanes->count;
    return tn_node_make(c, form, operands);
}

static bool is_padded_gather(const tn_lanes *lanes, const tn_node *node) {
    return node->op == TN_OP_SELECT && node->operands[1]->op == TN_OP_LOAD &&
           tn_varies_with_data(lanes->tile, node->operands[1]->index);
}

/* The node's value as an index, or null. A quotient of natural indices is one: it cannot wrap. */
static const tn_index *index_of(tn_context *c, const tn_node *node) {
    if (node->op == TN_OP_INDEX)
        return node->index;
    if (node->type != TN_I64)
        return NULL;
    if (node->op == TN_OP_CONSTANT)
        return tn_index_constant(c, node->constant.integer);
    if (node->op != TN_OP_DIV && node->op != TN_OP_MOD)
        return NULL;
    const tn_index *a = index_of(c, node->operands[0]),
                   *b = a ? index_of(c, node->operands[1]) : NULL;
    return b && tn_index_is_natural(c, a) && tn_index_is_natural(c, b)
               ? tn_index_apply(c, node->op == TN_OP_DIV ? TN_ATOM_DIV : TN_ATOM_MOD, a, b)
               : NULL;
}

static const tn_node *widen(const tn_lanes *lanes, const tn_node *node) {
    tn_vectorizer *v = lanes->tile->v;
    if (node->op == TN_OP_SPREAD)
        return widen_spread(lanes, node);
    if (node->op == TN_OP_PARTIAL_SUMS)
        return tn_widen_partial_sums(lanes, node);
    bool is_instruction = node->op == TN_OP_INSTRUCTION ||
                          (node->count == 2 && node->operands[1]->op == TN_OP_INSTRUCTION);
    if (!is_instruction && !tn_tile_varies(lanes->tile, node))
        return tn_node_broadcast(v->c, tn_scalar(v, node), lanes->count);
    const tn_index *own = index_of(v->c, node);
    if (own)
        return tn_widen_index(lanes, own, TN_I64);
    const tn_index *cast = node->op == TN_OP_CAST ? index_of(v->c, node->operands[0]) : NULL;
    if (cast && tn_index_fits_i32(v->c, cast))
        return tn_node_cast(v->c, node->type, tn_widen_index(lanes, cast, TN_I32));
    if (node->op == TN_OP_CAST && is_padded_gather(lanes, node->operands[0])) {
        /* Its mask has wide lanes, so it is cheaper to use on the wide values. */
        const tn_node *const *parts = node->operands[0]->operands;
        return tn_widen(lanes,
                        tn_node_select(v->c, parts[0], tn_node_cast(v->c, node->type, parts[1]),
                                       tn_node_cast(v->c, node->type, parts[2])));
    }
    switch (node->op) {
    case TN_OP_HOLDS:
        return tn_broadcast_to(v->c, tn_widen_holds(lanes, node->index), lanes->count);
    case TN_OP_LOAD: return tn_widen_load(lanes, node);
    case TN_OP_SELECT: return widen_select(lanes, node);
    default: return widen_operator(lanes, node);
    }
}

const tn_node *tn_widen(const tn_lanes *lanes, const tn_node *node) {
    tn_vectorizer *v = lanes->tile->v;
    const void **slot = tn_map_slot(v->c, &v->known, node, lanes);
    if (!*slot)
        *slot = widen(lanes, node);
    return *slot;
}
