/* The input runs along other dimensions than the output: tiles are transposed in registers, and
 * grouped in blocks that hold whole cache lines of both. */
#include "autoschedule/move/move.h"

enum {
    BLOCK_BYTES = 16, /* the shortest piece of a source row that a tile should load */
    MOST_READ_TILES = 8,
    CACHED_ROWS = 128,   /* of the source, in a block of a transposition that streams */
    STAGED_ROWS = 256,   /* likewise, where they are first copied to a buffer */
    STAGED_BYTES = 1024, /* of each of those */
};

static int64_t bytes_moved(const tn_stage_view *v) {
    return tn_smaller(v->accesses.items[TN_OUTPUT].bytes, TN_MAX_SIZE);
}

static const tn_dimension *output_row(const tn_stage_view *v) {
    return v->plain.items[v->plain.count - 1];
}

static int64_t line_elements(const tn_stage_view *v) {
    return v->s->target->line_bytes / v->accesses.items[TN_OUTPUT].size;
}

/* Threads that each wrote a part of every unaligned row would fight over its cache lines. */
static bool threads_need_whole_rows(const tn_stage_view *v) {
    return v->may_use_threads && output_row(v)->is_fixed && !tn_is_line_aligned(v) &&
           tn_wants_threads(v->s, v->stage, v->cycles);
}

/* A tile that holds whole vectors of the output, and of the input as far as registers allow. */
static int64_t *choose_tile(const tn_stage_view *v, int64_t along, int64_t across) {
    for (;;) {
        int64_t *widths = tn_unit_widths(v);
        tn_cover(v, TN_OUTPUT, along, widths, true);
        tn_cover(v, v->largest, across, widths, true);
        int64_t points = tn_count_tile(v, widths);
        /* Each read has a tile of its own, and what the registers cannot hold takes stack. */
        bool is_modest = points * (v->accesses.count - 1) <= MOST_READ_TILES * tn_tile_room(v);
        if ((points <= tn_larger(tn_tile_room(v), along * 16) && is_modest) || along <= 2)
            return widths;
        if (across * v->accesses.items[v->largest].size > BLOCK_BYTES || across > along)
            across /= 2;
        else
            along /= 2;
    }
}

typedef struct blocking {
    int64_t *tile, *block; /* widths, by dimension */
    int64_t streamed;      /* as from tn_streamed_bytes: 0 if the output always streams */
    bool is_far;           /* the source comes from memory */
    bool is_staged;        /* each block of it is first copied as it lies */
} blocking;

/* Whether the tile has several rows of the access that fall into few sets of the cache. */
static bool has_aliasing_rows(const tn_stage_view *v, const int64_t *tile, int access) {
    TN_EACH (d, v->plain)
        if (tile[d_at] > 1 && d->steps[access] > 1 && tn_steps_by(v, d, access, TN_ALIASING_BYTES))
            return true;
    return false;
}

/* A window is a bounding box, which is tight only along whole axes. */
static bool can_stage(const tn_stage_view *v) {
    bool can = tn_only_moves(v) && !v->member && v->stage->kind == TN_STAGE_DEFINED &&
               tn_stage_is_bounded(v->s->c, v->stage) && !v->stage->limits.count &&
               v->accesses.items[v->largest].source != v->stage->old;
    TN_EACH (d, v->plain)
        can &= tn_loop_is_axis(d->loop);
    return can && output_row(v)->extent > STAGED_ROWS;
}

/* Stores that straddle cache lines do best in few streams, where L2 can supply the source twice. */
static bool wants_few_streams(const tn_stage_view *v) {
    return !tn_is_line_aligned(v) && output_row(v)->is_fixed &&
           bytes_moved(v) <= v->s->target->l2_bytes / 2;
}

/* Each row with a run-time stride takes an address register. */
static bool has_open_rows(const tn_stage_view *v) {
    return !output_row(v)->is_fixed && !v->s->is_large && v->stage->kind == TN_STAGE_DEFINED;
}

static bool comes_from_memory(const tn_stage_view *v) {
    TN_EACH (d, v->plain)
        if (!d->is_fixed && !v->s->is_large)
            return false;
    return bytes_moved(v) >= tn_larger(v->s->target->l3_bytes, TN_TYPICAL_L3_BYTES) / 2;
}

/* How many rows of the source a block takes. The hardware follows few of them from memory, unless
 * each is copied a long run at a time. */
static int64_t count_source_rows(const tn_stage_view *v, const blocking *b, bool aliases) {
    if (b->is_staged)
        return STAGED_ROWS;
    if (!b->streamed)
        return b->is_far ? line_elements(v) : 2 * line_elements(v);
    bool is_long =
        aliases || wants_few_streams(v) || output_row(v)->extent <= (int64_t)2 * CACHED_ROWS;
    return is_long ? 2 * CACHED_ROWS : CACHED_ROWS;
}

/* How much of each of those rows it takes, if that is more than a tile does. */
static int64_t count_source_bytes(const tn_stage_view *v, const blocking *b) {
    if (b->is_staged)
        return STAGED_BYTES;
    return wants_few_streams(v) || (has_open_rows(v) && v->lanes <= 16) ? 0
                                                                        : v->s->target->line_bytes;
}

static blocking choose_blocking(const tn_stage_view *v) {
    int64_t line = line_elements(v);
    /* A row shorter than its tile needs masks, so one of less than a vector gets a small tile. */
    bool is_short =
        has_open_rows(v) && v->lanes >= 16 && tn_is_at_most(v, output_row(v), v->lanes - 1);
    blocking b = {choose_tile(v, is_short ? v->lanes / 4 : v->lanes,
                              wants_few_streams(v) ? tn_larger(v->lanes / 2, 4) : v->lanes),
                  .is_far = comes_from_memory(v)};
    bool aliases = has_aliasing_rows(v, b.tile, TN_OUTPUT);
    /* Lines are streamed only whole. */
    b.streamed = tn_is_line_aligned(v) ? tn_streamed_bytes(v, aliases) : TN_NEVER;
    if (b.streamed != TN_NEVER && v->lanes < line)
        b.tile = choose_tile(v, line, v->lanes);
    b.is_staged = !b.streamed && has_aliasing_rows(v, b.tile, v->largest) && can_stage(v);

    int64_t rows = tn_scale_by_knob(v->s, TN_KNOB_BLOCK, count_source_rows(v, &b, aliases));
    b.block = tn_duplicate(v->s->c, b.tile, (size_t)v->plain.count * sizeof *b.tile);
    tn_cover(v, TN_OUTPUT, tn_larger(rows, line), b.block, false);
    tn_cover(v, v->largest, count_source_bytes(v, &b) / v->accesses.items[v->largest].size, b.block,
             false);
    return b;
}

void tn_schedule_transposition(tn_stage_view *v) {
    tn_scheduler *s = v->s;
    int count = v->plain.count;
    blocking b = choose_blocking(v);
    bool follows_source = b.is_far || !threads_need_whole_rows(v);
    const tn_dimension *innermost = output_row(v);
    bool moves_rows = innermost->steps[v->largest] == 1;
    const char *name = moves_rows                     ? "transpose_1xw"
                       : innermost->extent < v->lanes ? "interleave"
                                                      : "transpose_tile";
    tn_loop_list vectors = {0}, inner = {0};
    TN_EACH (d, v->plain)
        tn_add_loop(s, &vectors, tn_split_off(v, d, b.tile[d_at]));
    /* In a block, each source line is used up at once; but a staged block is written row by row. */
    for (int i = 0; i < count; i++) {
        int at = b.is_staged ? i : count - 1 - i;
        tn_add_loop(s, &inner,
                    tn_split_off(v, v->plain.items[at], tn_ceil_div(b.block[at], b.tile[at])));
    }
    TN_EACH (loop, vectors)
        TN_PUSH(s->c, inner, loop);
    if (follows_source)
        tn_sort_dimensions(v->plain, v->largest);
    tn_arrange(v, v->plain, inner, v->cycles);
    TN_EACH (loop, vectors)
        tn_write_mark(s, TN_STEP_VECTORIZE, loop);
    int first =
        inner.count ? tn_loop_find(tn_schedule_of(v->s, v->stage)->loops, inner.items[0]) : 0;
    const tn_loop *blocks = first ? tn_schedule_of(v->s, v->stage)->loops.items[first - 1] : NULL;
    const tn_stage *source = v->accesses.items[v->largest].source;
    if (b.is_staged && blocks)
        tn_write_copy(s, TN_STEP_WINDOW, v->stage, source, blocks);
    else if (b.is_far && source != v->stage->old && !v->member)
        tn_write_prefetch(s, source, blocks, 2);
    if (!b.is_staged)
        tn_name_micro_kernel(v, name, moves_rows ? 1 : 2);
    tn_stream_above(v, b.streamed);
}
