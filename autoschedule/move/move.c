/* Moving data: copies, transpositions and changes of layout, which wait on memory alone. */
#include "autoschedule/move/move.h"

enum {
    SOURCE_ROWS = 32, /* that the hardware's prefetcher can follow at once */
    ROW_VECTORS = 4,  /* in one step along a row */
};

bool tn_only_moves(const tn_stage_view *v) {
    bool is_even = v->accesses.count == 2 && !v->stage->reduction && !v->carrier;
    TN_EACH (d, v->plain)
        is_even &= tn_stage_only_copies(v->stage) || d->steps[v->largest] != TN_UNEVEN;
    return is_even && (tn_stage_only_copies(v->stage) || v->stage->body->op == TN_OP_READ);
}

/* Rows that the output and the largest input both hold whole: vectors along them. */
static void schedule_rows(tn_stage_view *v, bool is_reordered) {
    tn_scheduler *s = v->s;
    tn_dimension *row = v->plain.items[v->plain.count - 1];
    int64_t vectors = tn_scale_by_knob(s, TN_KNOB_TILE, ROW_VECTORS);
    bool is_short = row->is_fixed && row->extent <= 2 * vectors * v->lanes;
    /* A row with a border must be as long as a tile. */
    if (!row->is_fixed)
        vectors = s->target->has_masks && (row->is_plain || v->plain.count == 1)
                      ? tn_smaller(vectors, tn_ceil_div(row->extent, v->lanes))
                      : 1;
    tn_loop_list inner = {0};
    bool is_one_step = !row->is_fixed && tn_is_at_most(v, row, vectors * v->lanes);
    const tn_loop *lanes = tn_split_off(v, row, is_short ? row->extent : vectors * v->lanes);
    /* A copy into a small buffer follows its source. Elsewhere a few rows of the source at a time
     * keep both sides in long runs. */
    tn_dimensions outer = v->plain;
    if (is_reordered && v->stage->kind == TN_STAGE_PACK && v->is_nested) {
        tn_sort_dimensions(outer, v->largest);
    } else if (is_reordered && outer.count > 2) {
        tn_dimension *next = outer.items[outer.count - 2];
        tn_add_loop(s, &inner,
                    tn_split_off(v, next, tn_scale_by_knob(s, TN_KNOB_BLOCK, SOURCE_ROWS / 2)));
        outer.count--;
        tn_sort_dimensions(outer, v->largest);
        tn_add_loop(s, &inner, is_one_step ? NULL : row->loop);
    }
    /* A loop that runs at most once goes outermost, and so the mask is made only once. */
    if (is_one_step) {
        tn_dimensions rotated = {0};
        TN_PUSH(s->c, rotated, row);
        TN_EACH (d, outer)
            if (d != row)
                TN_PUSH(s->c, rotated, d);
        outer = rotated;
    }
    tn_add_loop(s, &inner, lanes);
    tn_arrange(v, outer, inner, v->cycles);
    /* Short rows of a far source end before the hardware has learnt to follow them. */
    if (v->stage->kind == TN_STAGE_WINDOW &&
        tn_plan_schedule(s->plan, v->stage->consumer)->streams && outer.count > 1)
        tn_write_prefetch(s, v->accesses.items[v->largest].source,
                          outer.items[outer.count - 2]->loop, 4);
    tn_write_mark(s, TN_STEP_VECTORIZE, lanes);
    if (is_reordered || v->stage->kind == TN_STAGE_PACK)
        tn_name_micro_kernel(v, "transpose_1xw", 1);
}

/* Short rows that follow on in the output share vectors. */
static void schedule_short_rows(tn_stage_view *v) {
    int64_t *widths = tn_unit_widths(v);
    tn_cover(v, TN_OUTPUT, v->lanes, widths, true);
    if (tn_count_tile(v, widths) > tn_tile_room(v)) {
        widths = tn_unit_widths(v);
        tn_cover(v, TN_OUTPUT, v->lanes, widths, false);
    }
    tn_loop_list vectors = {0};
    TN_EACH (d, v->plain)
        tn_add_loop(v->s, &vectors, tn_split_off(v, d, widths[d_at]));
    tn_arrange(v, v->plain, vectors, v->cycles);
    TN_EACH (loop, vectors)
        tn_write_mark(v->s, TN_STEP_VECTORIZE, loop);
}

void tn_schedule_move(tn_stage_view *v) {
    if (!v->plain.count)
        return;
    tn_merge_dimensions(v, &v->plain);
    bool is_reordered = false;
    const tn_dimension *row = v->plain.items[v->plain.count - 1],
                       *source_row = tn_contiguous(v->plain, v->largest);
    for (int i = 1; i < v->plain.count; i++) {
        int64_t outer = v->plain.items[i - 1]->steps[v->largest],
                inner = v->plain.items[i]->steps[v->largest];
        is_reordered |= outer && inner != TN_UNEVEN && outer < inner;
    }
    bool can_stream = tn_rows_can_stream(v);
    bool is_short = row->is_fixed && row->extent < v->lanes && v->plain.count > 1;
    bool is_across = source_row && source_row != row && row->steps[v->largest] &&
                     row->steps[v->largest] != TN_UNEVEN;
    if (tn_index_is(row->strides[TN_OUTPUT], 1) && is_reordered &&
        (is_across || (is_short && source_row))) {
        tn_schedule_transposition(v);
        return;
    }
    if (is_short && 2 * row->extent <= v->lanes && tn_index_is(row->strides[TN_OUTPUT], 1))
        schedule_short_rows(v);
    else
        schedule_rows(v, is_reordered);
    tn_stream_rows(v, can_stream);
}
