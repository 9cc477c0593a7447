/* Which loops of a `for` carry values, and which can be scheduled like any other. */
#include "autoschedule/view.h"

/* Whether each iteration of the axis has elements of the stage's tensor to itself: the store and
 * all reads of that tensor have the same index in some dimension, which follows this axis alone. */
static bool is_independent(const tn_stage_view *v, const tn_loop *axis) {
    tn_context *c = v->s->c;
    TN_EACH_OF (index, tn_stage_store_indices(c, v->stage, v->result)) {
        const tn_index *stride = tn_index_stride(c, index, axis->var);
        bool is_own = stride && !stride->count && stride->constant && !index->uses.buffers;
        TN_EACH (other, v->stage->all_axes)
            is_own &= other == axis || !tn_index_uses(c, index, other->var);
        TN_EACH_OF (expression, tn_stage_expressions(c, v->stage))
            TN_EACH_OF (read, tn_reads_in(c, expression))
                is_own &= !tn_same_tensor(tn_producer(v->s->plan, read), v->result) ||
                          tn_read_indices(c, read).items[index_at] == index;
        if (is_own)
            return true;
    }
    return false;
}

/* Whether the loops of the stage's `for` hold nothing but its store, and run over a box. */
static bool is_simple_for(const tn_stage_view *v) {
    tn_context *c = v->s->c;
    const tn_stage *stage = v->stage;
    bool is_simple = true;
    TN_EACH (read, tn_flow_of(&v->s->graph, stage).reads) {
        const tn_stage *source = tn_producer(v->s->plan, read);
        is_simple &= source->home != stage->id || source->kind == TN_STAGE_INPUT;
    }
    TN_EACH (limit, stage->limits)
        is_simple &= !limit.slack->uses.buffers;
    TN_EACH (axis, stage->all_axes) {
        is_simple &= tn_depends_on_sizes_only(c, axis->span) && !tn_loop_is_endless(axis);
        TN_EACH (other, stage->all_axes)
            is_simple &= !tn_index_uses(c, axis->extent, other->var);
    }
    return is_simple;
}

const tn_loop *tn_free_loops(const tn_stage_view *v) {
    const tn_loop *carrier = NULL;
    int dependent = 0;
    if (!v->stage->for_axes.count || !is_simple_for(v))
        return NULL;
    TN_EACH (axis, v->stage->all_axes) {
        bool is_free =
            axis->reduces ? !v->stage->old->is_read || !axis->is_ordered : is_independent(v, axis);
        if (is_free && axis->is_ordered)
            tn_set_add(v->s->c, &v->s->freed, axis);
        carrier = is_free ? carrier : axis;
        dependent += !is_free;
    }
    bool can_move = dependent == 1 && carrier->is_ordered && !v->stage->reduction &&
                    !v->stage->accumulation && !v->stage->limits.count;
    return can_move ? carrier : NULL;
}
