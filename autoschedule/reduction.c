/* Reductions in which little is reused: sums and extremes along any axis, matrix-vector products,
 * pooling and depthwise convolution. */
#include "autoschedule/scheduler.h"

enum { CHAINS = 8, MOST_TAPS = 25, STREAMS = 8, PARTS = 64, CYCLES_OF_A_PART = 4000 };

static bool is_shared_along(const tn_stage_view *v, const tn_dimension *d) {
    for (int a = 1; a < v->accesses.count; a++)
        if (!d->steps[a])
            return true;
    return false;
}

/* With few results, threads take parts of the reduction instead. A float sum has the same parts
 * for one thread as for many, and so the same bits. */
static const tn_loop *split_into_parts(tn_stage_view *v, tn_loop_list *inner) {
    tn_dimension *d = v->reducing.items[0];
    if (v->plain.count || v->deciding.count || !v->may_use_threads || !d->is_fixed ||
        d->extent < PARTS || !tn_is_worth_threads(v->s, v->stage, v->cycles / 2) ||
        (v->s->threads == 1 && !tn_rounds_by_order(v->stage)))
        return NULL;
    int64_t count = tn_power_of_two(tn_smaller(v->cycles / CYCLES_OF_A_PART, PARTS));
    const tn_loop *part = tn_split_off(v, d, tn_ceil_div(d->extent, tn_larger(count, 2))),
                  *parts = d->loop;
    TN_PUSH(v->s->c, *inner, parts);
    d->loop = part;
    return parts;
}

/* Vectors along the reduction, for several results at once if they share reads. */
static void schedule_dot(tn_stage_view *v, tn_dimension *along) {
    tn_scheduler *s = v->s;
    tn_loop_list rows = {0}, inner = {0};
    int64_t chains = 1, room = tn_scale_by_knob(s, TN_KNOB_TILE, s->target->vector_registers / 2);
    tn_dimensions by_reuse = {0};
    TN_EACH (d, v->plain)
        if (is_shared_along(v, d) && tn_is_contraction(s->c, v->stage))
            TN_PUSH(s->c, by_reuse, d);
    for (int i = by_reuse.count - 1; i >= 0 && i >= by_reuse.count - 2; i--) {
        int64_t width = tn_smaller(by_reuse.items[i]->extent, by_reuse.count > 1 ? 4 : STREAMS);
        width = tn_smaller(width, tn_larger(room / chains, 1));
        tn_add_loop(s, &rows, tn_split_off(v, by_reuse.items[i], width));
        chains *= width;
    }
    int64_t vectors = tn_larger(tn_smaller(CHAINS / 2, CHAINS / chains), 1);
    while (vectors > 1 && along->extent < 2 * vectors * v->lanes)
        vectors /= 2;
    if (!along->is_fixed)
        vectors = tn_smaller(vectors, s->target->has_masks ? 2 : 1);
    const tn_loop *lanes = tn_split_off(v, along, vectors * v->lanes);
    /* A short reduction runs without a loop, and so with its tail known. */
    const tn_loop *unrolled =
        along->is_fixed && along->extent * vectors * chains <= CHAINS ? along->loop : NULL;
    const tn_loop *parts = split_into_parts(v, &inner);
    TN_EACH (d, v->reducing)
        tn_add_loop(s, &inner, d == along ? NULL : d->loop);
    tn_add_loop(s, &inner, along->loop);
    for (int i = rows.count - 1; i >= 0; i--)
        TN_PUSH(s->c, inner, rows.items[i]);
    tn_add_loop(s, &inner, lanes);
    tn_sort_dimensions(v->plain, v->largest);
    tn_arrange(v, v->plain, inner, v->cycles);
    TN_EACH (row, rows)
        tn_write_mark(s, TN_STEP_UNROLL, row);
    tn_write_mark(s, TN_STEP_UNROLL, unrolled);
    tn_write_mark(s, TN_STEP_VECTORIZE, lanes);
    if (parts) {
        const tn_stage *partial = tn_write_rfactor(s, parts);
        tn_block_long_sum(s, partial, NULL);
        tn_write_mark(s, TN_STEP_PARALLEL, partial->axes.items[0]);
    }
}

static int64_t count_taps(const tn_stage_view *v) {
    int64_t taps = 1;
    TN_EACH (d, v->reducing)
        taps = tn_saturating_mul(taps, d->is_fixed ? d->extent : INT32_MAX);
    return taps;
}

static bool windows_overlap(const tn_stage_view *v, const tn_dimension *beside) {
    TN_EACH (d, v->reducing) {
        int64_t tap = d->steps[v->largest], step = beside->steps[v->largest];
        if (tap && step >= tap && step < tn_saturating_mul(tap, d->extent))
            return true;
    }
    return false;
}

/* A small window: all of it is unrolled, over a few neighbours whose windows overlap. */
static void schedule_window(tn_stage_view *v, tn_dimension *along) {
    tn_scheduler *s = v->s;
    int64_t taps = count_taps(v), outputs = 1;
    /* A window too large to unroll whole takes a longer row of neighbours instead. */
    int64_t chains = tn_scale_by_knob(
        s, TN_KNOB_TILE, taps > 9 && s->target->vector_registers > 16 ? 2 * CHAINS - 1 : CHAINS);
    tn_loop_list inner = {0}, neighbours = {0};
    for (int i = v->plain.count - 1; i >= 0 && neighbours.count < 2; i--) {
        tn_dimension *d = v->plain.items[i];
        if (d == along || !windows_overlap(v, d))
            continue;
        bool has_room = s->target->vector_registers >= 2 * outputs + taps + 3 && d->is_fixed &&
                        d->extent % 2 == 0;
        int64_t count = neighbours.count ? 1 + has_room
                        : d->is_fixed    ? tn_balance(d->extent, chains - 1, 1)
                                         : chains / 2;
        tn_add_loop(s, &neighbours, tn_split_off(v, d, count));
        outputs *= count;
    }
    int64_t vectors = tn_larger(
        tn_smaller(chains / outputs, tn_cost(s->c, v->stage->body) > 4 || taps > 9 ? 1 : 4), 1);
    const tn_loop *lanes = tn_split_off(v, along, vectors * v->lanes);
    TN_EACH (d, v->reducing)
        TN_PUSH(s->c, inner, d->loop);
    for (int i = neighbours.count - 1; i >= 0; i--)
        TN_PUSH(s->c, inner, neighbours.items[i]);
    tn_add_loop(s, &inner, lanes);
    tn_arrange(v, v->plain, inner, v->cycles);
    TN_EACH (d, v->reducing)
        if (taps * outputs <= (int64_t)16 * CHAINS || d_at)
            tn_write_mark(s, TN_STEP_UNROLL, d->loop);
    TN_EACH (loop, neighbours)
        tn_write_mark(s, TN_STEP_UNROLL, loop);
    tn_write_mark(s, TN_STEP_VECTORIZE, lanes);
}

/* Vectors along the results. A large input is read a few whole rows at a time. */
static void schedule_columns(tn_stage_view *v, tn_dimension *along) {
    tn_scheduler *s = v->s;
    int64_t width =
        tn_scale_by_knob(s, TN_KNOB_TILE, along->is_fixed ? CHAINS : CHAINS / 2) * v->lanes;
    const tn_loop *lanes = tn_split_off(
        v, along, along->is_fixed ? tn_balance(along->extent, width, v->lanes) : width);
    tn_loop_list inner = {0};
    tn_dimension *deepest = v->reducing.count ? v->reducing.items[v->reducing.count - 1] : NULL;
    const tn_loop *rows = NULL, *columns = NULL;
    if (deepest && along->loop && v->accesses.items[v->largest].bytes > s->target->l1_bytes &&
        deepest->steps[v->largest] > along->steps[v->largest]) {
        int64_t tiles = s->target->l1_bytes / 2 / s->target->vector_bytes / CHAINS;
        if (v->plain.count == 1 && v->may_use_threads && tn_wants_threads(s, v->stage, v->cycles))
            tiles = tn_smaller(tiles, tn_ceil_div(along->extent, s->threads));
        columns = tn_split_off(v, along, tn_balance(along->extent, tiles, 1));
        rows = tn_split_off(v, deepest, tn_scale_by_knob(s, TN_KNOB_DEPTH, STREAMS));
    }
    TN_EACH (d, v->reducing)
        tn_add_loop(s, &inner, d->loop);
    tn_add_loop(s, &inner, columns);
    tn_add_loop(s, &inner, rows);
    tn_add_loop(s, &inner, lanes);
    tn_arrange(v, v->plain, inner, v->cycles);
    tn_write_mark(s, TN_STEP_VECTORIZE, lanes);
    if (rows)
        tn_block_long_sum(s, v->stage, rows);
}

void tn_schedule_reduction(tn_stage_view *v) {
    tn_merge_dimensions(v, &v->reducing);
    tn_merge_dimensions(v, &v->plain);
    tn_dimension *dot = tn_contiguous(v->reducing, v->largest);
    tn_dimension *along = tn_contiguous(v->plain, v->largest);
    if (!along && v->plain.count)
        along = v->plain.items[v->plain.count - 1];
    if (!along && !dot && v->reducing.count)
        dot = v->reducing.items[v->reducing.count - 1];
    bool is_dot =
        dot && (!along || (dot->extent >= v->lanes / 2 && dot->extent > 3 &&
                           (along->steps[v->largest] != 1 || along->extent < dot->extent)));
    if (is_dot)
        schedule_dot(v, dot);
    else if (along && count_taps(v) <= (int64_t)2 * MOST_TAPS && v->reducing.count &&
             (count_taps(v) <= MOST_TAPS || v->reducing.count > 1))
        schedule_window(v, along);
    else if (along)
        schedule_columns(v, along);
}
