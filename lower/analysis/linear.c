#include "lower/analysis/linear.h"

bool tn_index_slope(tn_context *c, const tn_index *index, const tn_var *var, int64_t *slope) {
    const tn_index *stride = tn_index_stride(c, index, var);
    bool is_constant = stride && tn_index_is_constant(stride);
    *slope = is_constant ? stride->constant : 0;
    return is_constant;
}

bool tn_test_slope(tn_context *c, const tn_node *test, const tn_var *var, int64_t *slope) {
    *slope = 0;
    return test->op == TN_OP_HOLDS && tn_index_slope(c, test->index, var, slope);
}

const tn_index *tn_turning_point(tn_context *c, const tn_index *slack, const tn_var *var,
                                 int64_t slope) {
    return tn_index_crossing(c, tn_index_add_scaled(c, slack, -slope, var->index), slope);
}

const tn_index *tn_tail_end(tn_context *c, const tn_index *slack, const tn_var *counter) {
    int64_t slope;
    return tn_index_slope(c, slack, counter, &slope) && slope < 0
               ? tn_turning_point(c, slack, counter, slope)
               : NULL;
}
