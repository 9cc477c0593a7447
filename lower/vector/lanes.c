#include "lower/vector/lanes.h"

const tn_tile *tn_tile_new(tn_vectorizer *v, tn_vars vars, int width) {
    tn_tile *tile = TN_MAKE(v->c, tn_tile, v, vars, 1, width);
    for (int d = 0; d < vars.count; d++)
        tile->points *= tn_tile_extent(tile, d);
    tile->width = width ? width : tile->points;
    return tile;
}

int tn_tile_extent(const tn_tile *tile, int dimension) {
    return (int)tile->vars.items[dimension]->upper->constant + 1;
}

int tn_tile_step(const tn_tile *tile, int dimension) {
    int step = 1;
    for (int d = dimension + 1; d < tile->vars.count; d++)
        step *= tn_tile_extent(tile, d);
    return step;
}

bool tn_tile_varies(const tn_tile *tile, const tn_node *node) {
    TN_EACH (var, tile->vars)
        if (tn_node_uses(tile->v->c, node, var))
            return true;
    return false;
}

static int coordinate(const tn_tile *tile, int point, int dimension) {
    return point / tn_tile_step(tile, dimension) % tn_tile_extent(tile, dimension);
}

tn_bindings tn_tile_point(const tn_tile *tile, int point) {
    tn_context *c = tile->v->c;
    tn_bindings bindings = {0};
    TN_EACH (var, tile->vars)
        TN_PUSH(c, bindings,
                (tn_binding){var, tn_index_constant(c, coordinate(tile, point, var_at))});
    return bindings;
}

const tn_node *tn_node_at(const tn_tile *tile, const tn_node *node, int point) {
    return node->uses.vars ? tn_node_substitute(tile->v->c, node, tn_tile_point(tile, point))
                           : node;
}

tn_lanes *tn_lanes_new(const tn_tile *tile, int first, int count, int step) {
    tn_context *c = tile->v->c;
    tn_lanes *lanes = TN_MAKE(c, tn_lanes, tile, tn_power_of_two(count), NULL);
    lanes->points = TN_NEW(c, int, lanes->count);
    for (int i = 0; i < lanes->count; i++)
        lanes->points[i] = i < count ? first + i * step : TN_NO_POINT;
    return lanes;
}

int tn_lanes_first(const tn_lanes *lanes) {
    for (int i = 0; i < lanes->count; i++)
        if (lanes->points[i] != TN_NO_POINT)
            return i;
    return -1;
}

bool tn_varies_with_data(const tn_tile *tile, const tn_index *index) {
    tn_nodes parts = {0};
    bool is_linear = true;
    for (int i = 0; i < index->count; i++)
        is_linear &= index->summands[i].atom->var || !tn_uses_vary(index->summands[i].atom->uses);
    if (!is_linear)
        tn_node_collect(tile->v->c, tn_node_index(tile->v->c, index), &parts);
    TN_EACH (part, parts)
        if ((part->op == TN_OP_LOAD || tn_type_is_float(part->type)) && tn_tile_varies(tile, part))
            return true;
    return false;
}

const tn_index **tn_lanes_indices(const tn_lanes *lanes, const tn_index *index) {
    const tn_tile *tile = lanes->tile;
    tn_context *c = tile->v->c;
    if (tn_varies_with_data(tile, index))
        return NULL;
    if (index->uses.buffers)
        index = tn_index_value(c, tn_scalar(tile->v, tn_node_index(c, index)));
    /* Constant strides spare a substitution for each lane. */
    int64_t *strides = TN_NEW(c, int64_t, tile->vars.count);
    bool is_linear = true;
    TN_EACH (var, tile->vars)
        is_linear &= tn_index_slope(c, index, var, &strides[var_at]) &&
                     strides[var_at] < INT32_MAX && strides[var_at] > INT32_MIN;
    const tn_index *origin = tn_index_substitute(c, index, tn_tile_point(tile, 0));
    const tn_index **indices = TN_NEW(c, const tn_index *, lanes->count);
    for (int i = 0; i < lanes->count; i++) {
        int point = lanes->points[i];
        int64_t distance = 0;
        if (point == TN_NO_POINT)
            continue;
        for (int d = 0; is_linear && d < tile->vars.count; d++)
            distance += strides[d] * coordinate(tile, point, d);
        indices[i] = is_linear ? tn_index_plus(c, origin, distance)
                               : tn_index_substitute(c, index, tn_tile_point(tile, point));
    }
    return indices;
}

bool tn_lanes_step(const tn_lanes *lanes, const tn_index *const *indices, int64_t *step) {
    int first = tn_lanes_first(lanes);
    bool is_set = false;
    *step = 0;
    for (int i = first + 1; i < lanes->count; i++) {
        int64_t distance;
        if (!indices[i])
            continue;
        if (!tn_index_distance(indices[first], indices[i], &distance))
            return false;
        *step = is_set ? *step : distance / (i - first);
        is_set = true;
        if (tn_saturating_mul(*step, i - first) != distance)
            return false;
    }
    return true;
}

const tn_lanes *tn_lanes_within(const tn_lanes *lanes, const tn_node *mask) {
    tn_context *c = lanes->tile->v->c;
    tn_nodes tests = {0};
    tn_node_conjuncts(c, mask, &tests);
    tn_lanes *within = NULL;
    TN_EACH (test, tests) {
        const tn_index **slacks =
            test->op == TN_OP_HOLDS ? tn_lanes_indices(lanes, test->index) : NULL;
        for (int i = 0; slacks && i < lanes->count; i++) {
            if (!slacks[i] || tn_index_greatest(c, slacks[i]) >= 0)
                continue;
            if (!within)
                within =
                    TN_MAKE(c, tn_lanes, lanes->tile, lanes->count,
                            tn_duplicate(c, lanes->points, (size_t)lanes->count * sizeof(int)));
            within->points[i] = TN_NO_POINT;
        }
    }
    return within ? within : lanes;
}

tn_lane_home *tn_register_homes(tn_vectorizer *v, const tn_buffer *buffer) {
    return (tn_lane_home *)*tn_map_slot(v->c, &v->known, buffer, NULL);
}

const tn_node *tn_vector_of(tn_context *c, const tn_node *const *scalars, int count) {
    return tn_node_make(
        c, (tn_node){.op = TN_OP_LANES, .type = scalars[0]->type, .lanes = count, .count = count},
        scalars);
}

const tn_node *tn_broadcast_to(tn_context *c, const tn_node *node, int lanes) {
    return node->lanes == lanes ? node : tn_node_broadcast(c, node, lanes);
}

const tn_node *tn_lanes_distances(const tn_lanes *lanes, const tn_index *const *indices,
                                  tn_type type) {
    tn_context *c = lanes->tile->v->c;
    const tn_index *first = indices[tn_lanes_first(lanes)];
    const tn_node **constants = TN_NEW(c, const tn_node *, lanes->count);
    for (int i = 0; i < lanes->count; i++) {
        int64_t distance = 0;
        if (indices[i] && !tn_index_distance(first, indices[i], &distance))
            return NULL;
        if (type == TN_I32 && (distance > INT32_MAX / 4 || distance < INT32_MIN / 4))
            return NULL;
        constants[i] = tn_node_integer(c, type, distance);
    }
    return tn_vector_of(c, constants, lanes->count);
}

const tn_node *tn_lanes_integer(const tn_lanes *lanes, tn_type type, int64_t value) {
    tn_context *c = lanes->tile->v->c;
    return tn_node_broadcast(c, tn_node_integer(c, type, type == TN_I32 ? (int32_t)value : value),
                             lanes->count);
}
