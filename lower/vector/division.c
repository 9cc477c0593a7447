/* Quotients and remainders by a run-time size. Few targets divide vectors, but the lanes of a
 * dividend usually lie at distances that no loop changes. Those are divided once, and each vector
 * then takes one scalar division and a carry. */
#include "lower/vector/lanes.h"

/* How far each lane's dividend is from the first one's; null if a loop changes that. */
static const tn_index **find_distances(const tn_lanes *lanes, const tn_atom *atom,
                                       const tn_index **first) {
    tn_context *c = lanes->tile->v->c;
    const tn_index **dividends = tn_divides_by_size(atom) && tn_index_is_natural(c, atom->right)
                                     ? tn_lanes_indices(lanes, atom->left)
                                     : NULL;
    if (!dividends)
        return NULL;
    *first = dividends[tn_lanes_first(lanes)];
    const tn_index **distances = TN_NEW(c, const tn_index *, lanes->count);
    for (int i = 0; i < lanes->count; i++) {
        distances[i] = tn_index_sub(c, dividends[i] ? dividends[i] : *first, *first);
        if (tn_uses_vary(distances[i]->uses))
            return NULL;
    }
    return distances;
}

bool tn_has_lane_division(const tn_lanes *lanes, const tn_index *index) {
    tn_context *c = lanes->tile->v->c;
    for (int i = 0; index && i < index->count; i++) {
        const tn_atom *atom = index->summands[i].atom;
        const tn_index *first;
        if (atom->left && tn_tile_varies(lanes->tile, tn_node_index(c, tn_index_atom(c, atom))) &&
            (find_distances(lanes, atom, &first) || tn_has_lane_division(lanes, atom->left) ||
             tn_has_lane_division(lanes, atom->right)))
            return true;
    }
    return false;
}

static const tn_node *in_all_lanes(const tn_lanes *lanes, const tn_index *index, tn_type type) {
    tn_vectorizer *v = lanes->tile->v;
    return tn_node_broadcast(
        v->c, tn_node_cast(v->c, type, tn_scalar(v, tn_node_index(v->c, index))), lanes->count);
}

static const tn_node *divide_each(const tn_lanes *lanes, tn_atom_kind kind,
                                  const tn_index *const *dividends, const tn_index *divisor,
                                  tn_type type) {
    tn_context *c = lanes->tile->v->c;
    const tn_node **each = TN_NEW(c, const tn_node *, lanes->count);
    for (int i = 0; i < lanes->count; i++)
        each[i] =
            tn_node_cast(c, type, tn_node_index(c, tn_index_apply(c, kind, dividends[i], divisor)));
    return tn_vector_of(c, each, lanes->count);
}

const tn_node *tn_widen_division(const tn_lanes *lanes, const tn_atom *atom, tn_type type) {
    tn_context *c = lanes->tile->v->c;
    const tn_index *first, *divisor = atom->right, *one = tn_index_constant(c, 1);
    const tn_index **distances = lanes->count > 1 ? find_distances(lanes, atom, &first) : NULL;
    if (!distances)
        return NULL;
    /* A divisor of 0 gives 0, and so must never carry. */
    const tn_index *room = tn_index_max(
        c, tn_index_sub(c, divisor, tn_index_apply(c, TN_ATOM_MOD, first, divisor)), one);
    tn_type compared = tn_index_fits_i32(c, divisor) ? TN_I32 : TN_I64;
    const tn_node *carries =
        tn_node_binary(c, TN_OP_GE, divide_each(lanes, TN_ATOM_MOD, distances, divisor, compared),
                       in_all_lanes(lanes, room, compared));
    tn_atom_kind kind = (tn_atom_kind)atom->kind;
    const tn_node *sum =
        tn_node_binary(c, TN_OP_ADD, divide_each(lanes, kind, distances, divisor, type),
                       in_all_lanes(lanes, tn_index_apply(c, kind, first, divisor), type));
    const tn_node *carried =
        kind == TN_ATOM_DIV ? tn_node_binary(c, TN_OP_ADD, sum, in_all_lanes(lanes, one, type))
                            : tn_node_binary(c, TN_OP_SUB, sum, in_all_lanes(lanes, divisor, type));
    return tn_node_select(c, carries, carried, sum);
}
