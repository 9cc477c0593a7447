/* Prices a load for the scheduler, by vectorizing one of the same shape and counting its parts. */
#include "lower/vector/lanes.h"

tn_load_parts tn_measure_load(tn_context *c, tn_type type, tn_load_shape shape, int width) {
    tn_vars vars = {0};
    const tn_index *zero = tn_index_constant(c, 0), *offset = zero;
    TN_EACH (side, shape) {
        TN_PUSH(c, vars, tn_var_new(c, "lane", zero, tn_index_constant(c, side.extent - 1), 1));
        offset = tn_index_add_scaled(c, offset, side.step, vars.items[side_at]->index);
    }
    const tn_node *load =
        tn_node_load(c, tn_buffer_new(c, "X", type, TN_STORAGE_SCRATCH, zero), offset, 1, NULL);
    tn_vectorizer v = {.c = c};
    const tn_tile *tile = tn_tile_new(&v, vars, width);
    tn_load_parts parts = {0};
    tn_pool seen = {0};
    for (int first = 0; first < tile->points; first += width) {
        tn_lanes *lanes =
            tn_lanes_new(tile, first, (int)tn_smaller(width, tile->points - first), 1);
        tn_nodes nodes = tn_node_parts(c, tn_widen_load(lanes, load));
        TN_EACH (node, nodes) {
            if (!tn_set_add(c, &seen, node))
                continue;
            /* A mask costs about twice as much as the load under it. */
            parts.loads += node->op != TN_OP_LOAD ? 0 : tn_node_is_true(node->operands[0]) ? 1 : 3;
            parts.shuffles += node->op == TN_OP_SHUFFLE ? 1
                              : node->op == TN_OP_LANES ? node->count - 1
                                                        : 0;
        }
    }
    return parts;
}
