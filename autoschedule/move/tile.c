/* The tile of a copy: how much of each dimension it takes, and the function that it becomes. */
#include "autoschedule/move/move.h"

void tn_cover(const tn_stage_view *v, int access, int64_t wanted, int64_t *widths, bool is_tile) {
    for (int64_t covered = 1; covered < wanted;) {
        int at = -1;
        TN_EACH (d, v->plain)
            if (d->steps[access] == covered &&
                (!is_tile || tn_index_is(d->strides[access], covered)))
                at = d_at;
        if (at < 0)
            return;
        const tn_dimension *d = v->plain.items[at];
        /* A tile of odd rows takes as many as make whole vectors. */
        int64_t width = is_tile && covered & (covered - 1) ? wanted : tn_ceil_div(wanted, covered);
        bool is_whole = d->is_fixed && d->extent <= width;
        widths[at] = tn_larger(widths[at], is_whole ? d->extent : width);
        /* A block goes by a guessed extent, since a wrong guess costs it little. */
        if (!is_whole && (is_tile || d->extent > width || d->extent < 2))
            return;
        covered *= d->extent;
    }
}

int64_t tn_count_tile(const tn_stage_view *v, const int64_t *widths) {
    int64_t all = 1;
    for (int i = 0; i < v->plain.count; i++)
        all = tn_saturating_mul(all, widths[i]);
    return all;
}

int64_t *tn_unit_widths(const tn_stage_view *v) {
    int64_t *widths = TN_NEW(v->s->c, int64_t, v->plain.count);
    for (int i = 0; i < v->plain.count; i++)
        widths[i] = 1;
    return widths;
}

int64_t tn_tile_room(const tn_stage_view *v) {
    return (int64_t)v->lanes * v->s->target->vector_registers / 2;
}

void tn_name_micro_kernel(tn_stage_view *v, const char *name, int vector_loops) {
    const tn_stage *stage = v->stage;
    int first = 0, vectors = 0;
    tn_write_deferred(v->s, v->s->deferred.count - 1);
    tn_loop_list loops = tn_schedule_of(v->s, stage)->loops;
    TN_EACH (loop, loops) {
        first =
            tn_kind_of(v->s, loop) == TN_LOOP_PARALLEL || loop->is_ordered ? loop_at + 1 : first;
        vectors = tn_kind_of(v->s, loop) == TN_LOOP_VECTOR ? vectors + 1 : 0;
    }
    if (tn_only_moves(v) && v->stage->kind != TN_STAGE_WINDOW &&
        v->stage->kind != TN_STAGE_SNAPSHOT && !v->stage->for_axes.count && !v->member &&
        vectors >= vector_loops)
        tn_write(v->s, TN_STEP_TENSORIZE, stage, name, loops.items[first]);
}
