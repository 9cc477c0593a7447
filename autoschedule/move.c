/* Moving data: copies, transpositions and changes of layout, which wait on memory alone. */
#include "autoschedule/view.h"

#include <string.h>

enum {
    BLOCK_BYTES = 16,      /* the shortest piece of a source row that a tile should load */
    SOURCE_ROWS = 32,      /* that the hardware's prefetcher can follow at once */
    LONG_ROW_VECTORS = 32, /* from here on, a row's unaligned ends hardly count */
    ROW_VECTORS = 4,       /* in one step along a row */
    MOST_READ_TILES = 8,
    CACHED_ROWS = 128,   /* of the source, in a block of a transposition that streams */
    STAGED_ROWS = 256,   /* likewise, where they are first copied to a buffer */
    STAGED_BYTES = 1024, /* of each of those */
};

enum { NEVER = -1, TYPICAL_L3_BYTES = 32 << 20 };

static int64_t bytes_moved(const tn_stage_view *v) {
    return tn_smaller(v->accesses.items[TN_OUTPUT].bytes, TN_MAX_SIZE);
}

/* An output that will have left the cache before anyone reads it need not pass through it; nor one
 * whose rows would evict each other. Gives the least size at which to stream. */
static int64_t streamed_bytes(const tn_stage_view *v, bool aliases) {
    const tn_scheduler *s = v->s;
    const tn_stage *result = v->result;
    int notch = s->knobs[TN_KNOB_STREAM];
    if (!tn_stage_is_output(result) || result->old->is_read || result->tensor->is_updated ||
        tn_flow_of(&s->graph, result).consumers.count || v->stage->kind != TN_STAGE_DEFINED ||
        notch < 0)
        return NEVER;
    /* Streaming shifts the loop along the rows, which a group's other stages would not follow. */
    if (v->member && v->member->group->shared >= v->stage->axes.count)
        return NEVER;
    int64_t large =
        notch ? 0 : tn_larger(s->target->l3_bytes, TYPICAL_L3_BYTES) / (aliases ? 8 : 2);
    int64_t bytes = tn_type_size(result->type);
    bool is_fixed = true;
    TN_EACH (extent, result->tensor->shape) {
        is_fixed &= tn_index_is_constant(extent);
        bytes = tn_saturating_mul(bytes, tn_typical_value(s, extent));
    }
    /* With run-time sizes it takes a second copy of the code, which only moving data repays. */
    if (is_fixed || s->is_large)
        return bytes >= large || s->is_large ? 0 : NEVER;
    return !tn_cost(s->c, v->stage->body) || notch ? large : NEVER;
}

static void stream_above(const tn_stage_view *v, int64_t bytes) {
    if (bytes != NEVER)
        tn_write_stream(v->s, v->stage, bytes);
}

/* Whether one step along the dimension is a multiple of that many bytes. The rows of a large
 * tensor are taken to alias. */
static bool steps_by(const tn_stage_view *v, const tn_dimension *d, int access, int64_t bytes) {
    const tn_index *stride = d->strides[access];
    if (v->s->is_large && bytes == TN_ALIASING_BYTES && stride && stride->count)
        return true;
    tn_context *c = v->s->c;
    int64_t elements = tn_larger(bytes / v->accesses.items[access].size, 1);
    return stride && tn_index_is(tn_index_mod(c, stride, tn_index_constant(c, elements)), 0);
}

static bool is_line_aligned(const tn_stage_view *v) {
    int64_t line = v->s->target->line_bytes;
    TN_EACH (d, v->plain) {
        const tn_index *stride = d->strides[TN_OUTPUT];
        bool is_within_line = d->steps[TN_OUTPUT] < line / v->accesses.items[TN_OUTPUT].size &&
                              (!stride || tn_index_is_constant(stride));
        if (!is_within_line && !steps_by(v, d, TN_OUTPUT, line))
            return false;
    }
    return true;
}

/* The ragged ends of rows are not streamed, and must not share many lines with what is. */
bool tn_has_whole_lines(const tn_stage_view *v) {
    const tn_dimension *row = v->plain.items[v->plain.count - 1];
    return v->plain.count == 1 ||
           (row->is_fixed &&
            (is_line_aligned(v) || row->extent >= (int64_t)LONG_ROW_VECTORS * v->lanes));
}

void tn_stream_rows(const tn_stage_view *v, bool has_whole_lines) {
    if (has_whole_lines)
        stream_above(v, streamed_bytes(v, false));
}

/* Threads that each wrote a part of every unaligned row would fight over its cache lines. */
static bool threads_need_whole_rows(const tn_stage_view *v) {
    return v->may_use_threads && v->plain.items[v->plain.count - 1]->is_fixed &&
           !is_line_aligned(v) && tn_wants_threads(v->s, v->stage, v->cycles);
}

bool tn_only_moves(const tn_stage_view *v) {
    bool is_even = v->accesses.count == 2 && !v->stage->reduction && !v->carrier;
    TN_EACH (d, v->plain)
        is_even &= tn_stage_only_copies(v->stage) || d->steps[v->largest] != TN_UNEVEN;
    return is_even && (tn_stage_only_copies(v->stage) || v->stage->body->op == TN_OP_READ);
}

/* Tensorizes the loops inside the parallel ones with the micro-kernel `name`, if the stage fits it.
 * They become a function, which equal copies share. */
static void name_micro_kernel(tn_stage_view *v, const char *name) {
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
        vectors >= (strcmp(name, "transpose_1xw") ? 2 : 1))
        tn_write(v->s, TN_STEP_TENSORIZE, stage, name, loops.items[first]);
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
        name_micro_kernel(v, "transpose_1xw");
}

/* Widens the tile along an access's innermost dimensions until it covers `wanted` elements of
 * it. */
static void cover(const tn_stage_view *v, int access, int64_t wanted, int64_t *widths,
                  bool is_tile) {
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

static int64_t product(const int64_t *widths, int count) {
    int64_t all = 1;
    for (int i = 0; i < count; i++)
        all = tn_saturating_mul(all, widths[i]);
    return all;
}

static int64_t *unit_tile(const tn_stage_view *v) {
    int64_t *widths = TN_NEW(v->s->c, int64_t, v->plain.count);
    for (int i = 0; i < v->plain.count; i++)
        widths[i] = 1;
    return widths;
}

/* The elements that half of the registers hold. */
static int64_t tile_room(const tn_stage_view *v) {
    return (int64_t)v->lanes * v->s->target->vector_registers / 2;
}

/* A tile that holds whole vectors of the output, and of the input as far as registers allow. */
static int64_t *choose_tile(const tn_stage_view *v, int64_t along, int64_t across) {
    for (;;) {
        int64_t *widths = unit_tile(v);
        cover(v, TN_OUTPUT, along, widths, true);
        cover(v, v->largest, across, widths, true);
        int64_t points = product(widths, v->plain.count);
        /* Each read has a tile of its own, and what the registers cannot hold takes stack. */
        bool is_modest = points * (v->accesses.count - 1) <= MOST_READ_TILES * tile_room(v);
        if ((points <= tn_larger(tile_room(v), along * 16) && is_modest) || along <= 2)
            return widths;
        if (across * v->accesses.items[v->largest].size > BLOCK_BYTES || across > along)
            across /= 2;
        else
            along /= 2;
    }
}

typedef struct blocking {
    int64_t *tile, *block; /* widths, by dimension */
    int64_t streamed;
    bool is_far;    /* the source comes from memory */
    bool is_staged; /* each block of it is first copied as it lies */
} blocking;

/* Whether the tile has more than `rows` rows of the access that fall into few sets of the cache. */
static bool has_aliasing_rows(const tn_stage_view *v, const int64_t *tile, int access,
                              int64_t rows) {
    TN_EACH (d, v->plain)
        if (tile[d_at] > rows && d->steps[access] > 1 && steps_by(v, d, access, TN_ALIASING_BYTES))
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
    return can && v->plain.items[v->plain.count - 1]->extent > STAGED_ROWS;
}

static blocking choose_blocking(const tn_stage_view *v) {
    const tn_target *target = v->s->target;
    const tn_dimension *innermost = v->plain.items[v->plain.count - 1];
    int64_t line = target->line_bytes / v->accesses.items[TN_OUTPUT].size;
    /* Stores that straddle cache lines do best in few streams, where L2 can supply the source
     * twice. */
    bool is_aligned = is_line_aligned(v);
    bool is_narrow = !is_aligned && innermost->is_fixed && bytes_moved(v) <= target->l2_bytes / 2;
    /* Each row with a run-time stride takes an address register. */
    bool is_open = !innermost->is_fixed && !v->s->is_large && v->stage->kind == TN_STAGE_DEFINED;
    bool is_guessed = false;
    TN_EACH (d, v->plain)
        is_guessed |= !d->is_fixed && !v->s->is_large;
    /* A row that is shorter than its tile needs masks, so one of less than a vector takes several.
     */
    bool is_short = is_open && v->lanes >= 16 && tn_is_at_most(v, innermost, v->lanes - 1);
    blocking b = {choose_tile(v, is_short ? v->lanes / 4 : v->lanes,
                              is_narrow ? tn_larger(v->lanes / 2, 4) : v->lanes),
                  .is_far = !is_guessed &&
                            bytes_moved(v) >= tn_larger(target->l3_bytes, TYPICAL_L3_BYTES) / 2};
    bool aliases = has_aliasing_rows(v, b.tile, TN_OUTPUT, 1);
    /* Lines are streamed only whole. */
    b.streamed = is_aligned ? streamed_bytes(v, aliases) : NEVER;
    if (b.streamed != NEVER && v->lanes < line)
        b.tile = choose_tile(v, line, v->lanes);
    b.is_staged = !b.streamed && has_aliasing_rows(v, b.tile, v->largest, 1) && can_stage(v);
    /* The hardware follows few source rows from memory, unless each is copied a long run at a
     * time. */
    bool is_long = aliases || is_narrow || innermost->extent <= (int64_t)2 * CACHED_ROWS;
    int64_t rows = b.is_staged  ? STAGED_ROWS
                   : b.streamed ? (is_long ? 2 * CACHED_ROWS : CACHED_ROWS)
                   : b.is_far   ? line
                                : 2 * line;
    int64_t source_bytes = b.is_staged                                ? STAGED_BYTES
                           : is_narrow || (is_open && v->lanes <= 16) ? 0
                                                                      : target->line_bytes;
    b.block = tn_duplicate(v->s->c, b.tile, (size_t)v->plain.count * sizeof *b.tile);
    cover(v, TN_OUTPUT, tn_larger(tn_scale_by_knob(v->s, TN_KNOB_BLOCK, rows), line), b.block,
          false);
    cover(v, v->largest, source_bytes / v->accesses.items[v->largest].size, b.block, false);
    return b;
}

/* The input runs along other dimensions than the output: tiles are transposed in registers, and
 * grouped in blocks that hold whole cache lines of both. */
void tn_schedule_transposition(tn_stage_view *v) {
    tn_scheduler *s = v->s;
    int count = v->plain.count;
    blocking b = choose_blocking(v);
    bool follows_source = b.is_far || !threads_need_whole_rows(v);
    const tn_dimension *innermost = v->plain.items[count - 1];
    const char *name = innermost->steps[v->largest] == 1 ? "transpose_1xw"
                       : innermost->extent < v->lanes    ? "interleave"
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
        name_micro_kernel(v, name);
    stream_above(v, b.streamed);
}

/* Short rows that follow on in the output share vectors. */
static void schedule_short_rows(tn_stage_view *v) {
    int64_t *widths = unit_tile(v);
    cover(v, TN_OUTPUT, v->lanes, widths, true);
    if (product(widths, v->plain.count) > tile_room(v)) {
        widths = unit_tile(v);
        cover(v, TN_OUTPUT, v->lanes, widths, false);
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
    bool has_whole_lines = tn_has_whole_lines(v);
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
    tn_stream_rows(v, has_whole_lines);
}
