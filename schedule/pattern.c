#include "schedule/pattern.h"

tn_nodes tn_pattern_operands(tn_context *c, const tn_pattern *pattern) {
    tn_nodes operands = {0};
    TN_PUSH(c, operands, pattern->output);
    TN_EACH_OF (read, tn_reads_in(c, pattern->stage->body))
        if (read != pattern->output)
            TN_PUSH(c, operands, read);
    return operands;
}

const tn_index *tn_pattern_offset(tn_context *c, const tn_pattern *pattern, const tn_node *read) {
    return tn_element_offset(c, tn_read_indices(c, read), (tn_indices){0},
                             tn_pattern_operand(pattern, read)->tensor->strides);
}

/* A stride that a size name gives is taken for the longest. */
static int64_t stride_along(tn_context *c, const tn_index *offset, const tn_loop *axis) {
    const tn_index *stride = tn_index_stride(c, offset, axis->var);
    return stride && !stride->count ? stride->constant : INT64_MAX;
}

tn_loop_list tn_pattern_storage_order(tn_context *c, const tn_pattern *pattern,
                                      const tn_node *read) {
    const tn_index *offset = tn_pattern_offset(c, pattern, read);
    tn_loop_list order = {0};
    TN_EACH (axis, pattern->axes) {
        if (!tn_node_uses(c, read, axis->var))
            continue;
        int at = order.count;
        TN_PUSH(c, order, axis);
        for (; at && stride_along(c, offset, order.items[at - 1]) < stride_along(c, offset, axis);
             at--)
            order.items[at] = order.items[at - 1];
        order.items[at] = axis;
    }
    return order;
}

bool tn_pattern_takes_any_depth(tn_context *c, const tn_pattern *pattern) {
    if (!pattern || pattern->stage->reduction_axes.count != 1)
        return false;
    const tn_atom *depth = tn_index_as_atom(pattern->stage->reduction_axes.items[0]->extent);
    bool is_free = depth && depth->var;
    TN_EACH_OF (read, tn_pattern_operands(c, pattern))
        is_free = is_free && !tn_index_uses(c, tn_pattern_offset(c, pattern, read), depth->var);
    return is_free;
}
