/* Stores past the cache. An output that will have left the cache before anyone reads it need not
 * pass through it. */
#include "autoschedule/move/move.h"

int64_t tn_streamed_bytes(const tn_stage_view *v, bool aliases) {
    const tn_scheduler *s = v->s;
    const tn_stage *result = v->result;
    int notch = s->knobs[TN_KNOB_STREAM];
    if (!tn_stage_is_output(result) || result->old->is_read || result->tensor->is_updated ||
        tn_flow_of(&s->graph, result).consumers.count || v->stage->kind != TN_STAGE_DEFINED ||
        notch < 0)
        return TN_NEVER;
    /* Streaming shifts the loop along the rows, which a group's other stages would not follow. */
    if (v->member && v->member->group->shared >= v->stage->axes.count)
        return TN_NEVER;
    int64_t large =
        notch ? 0 : tn_larger(s->target->l3_bytes, TN_TYPICAL_L3_BYTES) / (aliases ? 8 : 2);
    int64_t bytes = tn_type_size(result->type);
    bool is_fixed = true;
    TN_EACH (extent, result->tensor->shape) {
        is_fixed &= tn_index_is_constant(extent);
        bytes = tn_saturating_mul(bytes, tn_typical_value(s, extent));
    }
    if (is_fixed || s->is_large)
        return bytes >= large || !is_fixed ? 0 : TN_NEVER;
    /* With run-time sizes it takes a second copy of the code, which only moving data repays. */
    return !tn_cost(s->c, v->stage->body) || notch ? large : TN_NEVER;
}

void tn_stream_above(const tn_stage_view *v, int64_t bytes) {
    if (bytes != TN_NEVER)
        tn_write_stream(v->s, v->stage, bytes);
}

bool tn_is_line_aligned(const tn_stage_view *v) {
    int64_t line = v->s->target->line_bytes;
    TN_EACH (d, v->plain) {
        const tn_index *stride = d->strides[TN_OUTPUT];
        bool is_within_line = d->steps[TN_OUTPUT] < line / v->accesses.items[TN_OUTPUT].size &&
                              (!stride || tn_index_is_constant(stride));
        if (!is_within_line && !tn_steps_by(v, d, TN_OUTPUT, line))
            return false;
    }
    return true;
}

/* Whether the row is made of parts, as a concatenation is. A pad's other side reads nothing. */
static bool has_parts(const tn_stage_view *v, const tn_dimension *row) {
    tn_context *c = v->s->c;
    TN_EACH_OF (node, tn_node_parts(c, v->stage->body))
        if (node->op == TN_OP_SELECT && !tn_reads_in(c, node->operands[0]).count &&
            tn_node_varies_with(c, node->operands[0], row->loop) &&
            tn_reads_in(c, node->operands[1]).count && tn_reads_in(c, node->operands[2]).count)
            return true;
    return false;
}

bool tn_rows_can_stream(const tn_stage_view *v) {
    const tn_dimension *row = v->plain.items[v->plain.count - 1];
    /* A streamed row starts at a cache line, so nothing in it has a fixed lane. It cannot be cut
     * between its parts, and its borders are gathered, which for narrow elements is slow. */
    if (has_parts(v, row) || (row->clamps_narrow && v->plain.count > 1))
        return false;
    /* The ragged ends of rows are not streamed, and must not share many lines with what is. */
    int64_t least = row->is_fixed ? row->extent
                    : v->s->is_large
                        ? tn_index_least(v->s->c, tn_measure_loop(v->s, row->loop).span)
                        : 0;
    return v->plain.count == 1 || (row->is_fixed && tn_is_line_aligned(v)) ||
           least >= (int64_t)TN_LONG_ROW_VECTORS * v->lanes;
}

void tn_stream_rows(const tn_stage_view *v, bool can_stream) {
    if (can_stream)
        tn_stream_above(v, tn_streamed_bytes(v, false));
}
