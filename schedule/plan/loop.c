/* The extents and values of loops, from how they were split and fused. */
#include "schedule/plan/plan.h"

/* A wider split of a run-time extent is cut down to that extent, lest buffers be sized by it. */
enum { WIDEST_PLAIN_SPLIT = 1 << 16 };

static const tn_index *inner_span(tn_context *c, const tn_loop *loop, const tn_index *span) {
    const tn_index *factor = tn_index_constant(c, loop->factor);
    bool keeps_width = loop->stage->tensorized || !tn_index_is_constant(span);
    if (keeps_width && loop->factor <= WIDEST_PLAIN_SPLIT)
        return factor;
    return tn_index_max(c, tn_index_min(c, span, factor), tn_index_constant(c, 1));
}

void tn_stage_measure(tn_context *c, tn_stage *stage) {
    TN_EACH (loop, stage->all_loops) {
        if (loop->parts.count) {
            loop->span = tn_index_constant(c, 1);
            TN_EACH (part, loop->parts)
                loop->span = tn_index_mul(c, loop->span, part->span);
        }
        if (!loop->outer)
            continue;
        const tn_index *span = tn_index_plus(c, loop->span, loop->lead);
        loop->outer->span = tn_index_ceil_div(c, span, loop->factor);
        loop->inner->span = inner_span(c, loop, span);
    }
}

static const tn_index *value_of_part(tn_context *c, const tn_loop *part, tn_loop_cuts cuts) {
    tn_loop_list parts = part->fused->parts;
    const tn_index *value = tn_loop_value(c, part->fused, cuts);
    for (int i = parts.count - 1; i > 0; i--) {
        const tn_index *span = parts.items[i]->span;
        const tn_index *quotient = tn_index_div(c, value, span);
        if (parts.items[i] != part)
            value = quotient;
        else if (tn_index_is_constant(span))
            return tn_index_mod(c, value, span);
        else /* spelled out, so that it cancels wherever the parts are contiguous */
            return tn_index_sub(c, value, tn_index_mul(c, quotient, span));
    }
    return value;
}

const tn_index *tn_loop_value(tn_context *c, const tn_loop *loop, tn_loop_cuts cuts) {
    TN_EACH (cut, cuts)
        if (cut.loop == loop)
            return cut.value;
    if (loop->outer) {
        const tn_index *value = tn_index_collapse(
            c, tn_index_add_scaled(c, tn_loop_value(c, loop->inner, cuts), loop->factor,
                                   tn_loop_value(c, loop->outer, cuts)));
        return loop->shift ? tn_index_sub(c, value, loop->shift) : value;
    }
    if (loop->fused && !loop->fused->is_mixed)
        return value_of_part(c, loop, cuts);
    return loop->counter ? loop->counter->index : tn_index_constant(c, 0);
}

bool tn_loop_descends(const tn_loop *loop, const tn_loop *ancestor) {
    if (loop == ancestor)
        return true;
    TN_EACH (part, loop->parts)
        if (tn_loop_descends(part, ancestor))
            return true;
    return loop->parent && tn_loop_descends(loop->parent, ancestor);
}

int tn_loop_find(tn_loop_list loops, const tn_loop *loop) {
    TN_EACH (candidate, loops)
        if (candidate == loop)
            return candidate_at;
    return -1;
}

bool tn_node_varies_with(tn_context *c, const tn_node *node, const tn_loop *loop) {
    TN_EACH (ancestor, loop->stage->all_loops)
        if (tn_loop_descends(loop, ancestor) && tn_node_uses(c, node, ancestor->var))
            return true;
    return false;
}
