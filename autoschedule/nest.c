/* Orders the loops around a tile, cuts them in blocks where that saves traffic, and shares them
 * among threads. */
#include "autoschedule/nest.h"

#include <math.h>
#include <string.h>

enum {
    ROUNDS = 3,
    FEWEST_TRIPS = 8, /* of the innermost loop, once it is cut */
    LARGEST_BLOCK = 512,
    MOST_PARTS = 64,
    FEWEST_TILES = 32, /* that are enough for many threads */
    STEPS_OF_A_PART = 32,
    CYCLES_OF_A_PART = 4000,
};

/* A total goes through memory once for each iteration of the reduction outside the tile. */
static double count_passes(tn_levels levels) {
    double passes = 1, pending = 1;
    TN_EACH (level, levels) {
        pending *= level.d->loop->reduces ? (double)level.count : 1;
        passes = level.d->loop->reduces ? passes : pending;
    }
    return passes;
}

static double price(const tn_model *m, const tn_tiling *t, tn_levels levels) {
    return tn_overlap(t->cycles + 2 * (count_passes(levels) - 1) * t->visit_cycles,
                      tn_traffic_cycles(m, t, levels) * tn_striding(m, t));
}

/* The levels with all but `kept` iterations of the one at `from` moved out to position `to`. */
static tn_levels move_out(tn_levels levels, int from, int64_t kept, int to, tn_level *room) {
    tn_levels moved = {room, 0, 0};
    tn_level cut = levels.items[from];
    TN_EACH (level, levels) {
        if (level_at == to)
            room[moved.count++] = (tn_level){cut.d, tn_ceil_div(cut.count, kept)};
        if (level_at != from || kept > 1)
            room[moved.count++] = level_at == from ? (tn_level){cut.d, kept} : level;
    }
    return moved;
}

static int count_levels_of(tn_levels levels, const tn_dimension *d) {
    int count = 0;
    TN_EACH (level, levels)
        count += level.d == d;
    return count;
}

static tn_levels keep(tn_context *c, tn_levels levels) {
    levels.items = tn_duplicate(c, levels.items, (size_t)levels.count * sizeof *levels.items);
    TN_UNSHARE(levels);
    return levels;
}

/* Makes the best single move, if one gains enough to be believed. */
static bool improve(const tn_model *m, const tn_tiling *t, tn_levels *best, double *cycles) {
    tn_level room[2 * TN_MOST_DIMENSIONS];
    tn_levels start = *best;
    double to_beat = *cycles * 0.95;
    for (int from = 1; from < start.count; from++) {
        tn_level level = start.items[from];
        if (level.d == m->v->carrier || count_levels_of(start, level.d) > 1)
            continue;
        int64_t kept = from == start.count - 1 ? FEWEST_TRIPS : 1;
        for (; kept <= tn_smaller(level.count / 2, LARGEST_BLOCK); kept *= 2)
            for (int to = 0; to < from; to++) {
                tn_levels moved = move_out(start, from, kept, to, room);
                double moved_cycles = price(m, t, moved);
                /* Of equals, the larger block has the fewer loops to start. */
                if (moved_cycles <= to_beat) {
                    *best = keep(m->v->s->c, moved);
                    to_beat = *cycles = moved_cycles;
                }
            }
    }
    return best->items != start.items;
}

tn_levels tn_plain_levels(const tn_model *m, const tn_tiling *t) {
    const tn_stage_view *v = m->v;
    tn_dimensions order = {0};
    TN_EACH (d, m->dimensions)
        TN_PUSH(v->s->c, order, d);
    tn_sort_dimensions((tn_dimensions){order.items, order.count - v->reducing.count, 0}, TN_OUTPUT);
    tn_levels levels = {0};
    /* A loop that probably runs once must not keep a recurrence out of the registers. */
    TN_EACH (d, order)
        if (v->carrier && d != v->carrier && tn_tiles_along(t, d) <= 1 && !d->is_fixed)
            TN_PUSH(v->s->c, levels, (tn_level){d, tn_tiles_along(t, d)});
    TN_EACH (d, order)
        if (tn_tiles_along(t, d) > 1 || (!d->is_fixed && (!v->carrier || d == v->carrier)))
            TN_PUSH(v->s->c, levels, (tn_level){d, tn_tiles_along(t, d)});
    return levels;
}

tn_levels tn_choose_levels(const tn_model *m, const tn_tiling *t, double *cycles) {
    const tn_stage_view *v = m->v;
    tn_levels levels = tn_plain_levels(m, t);
    *cycles = price(m, t, levels);
    double floor = tn_overlap(t->cycles, tn_least_traffic_cycles(m));
    bool may_move =
        !v->deciding.count && !tn_is_tracking(v->stage) && tn_stage_is_bounded(v->s->c, v->stage);
    for (int round = 0; may_move && round < ROUNDS && *cycles > 1.1 * floor; round++)
        may_move = improve(m, t, &levels, cycles);
    return levels;
}

/* The first levels, as far as threads can share them. */
static int count_shareable(const tn_model *m, tn_levels levels) {
    TN_EACH (level, levels)
        if (level.d->loop->reduces || level.d == m->v->carrier ||
            count_levels_of((tn_levels){levels.items, level_at, 0}, level.d))
            return level_at;
    return levels.count;
}

/* With few results, threads take parts of the reduction instead. A float sum has the same parts for
 * one thread as for many, and so the same bits. Gives the position of the level to cut, or -1. */
static int find_parts(const tn_model *m, const tn_tiling *t, tn_levels levels) {
    const tn_stage_view *v = m->v;
    int first = -1;
    double tiles = 1;
    TN_EACH (level, levels) {
        first = first < 0 && level.d->loop->reduces ? level_at : first;
        tiles *= level.d->loop->reduces ? 1 : level.d->is_fixed ? (double)level.count : INFINITY;
    }
    bool can = first >= 0 && !t->roles && v->may_use_threads && !v->deciding.count &&
               !v->stage->limits.count && !v->stage->for_axes.count && !tn_is_tracking(v->stage) &&
               levels.items[first].d->is_fixed &&
               levels.items[first].count >= (int64_t)2 * STEPS_OF_A_PART;
    return can && tiles < FEWEST_TILES &&
                   tn_is_worth_threads(v->s, v->stage, (int64_t)t->cycles / 2) &&
                   (v->s->threads > 1 || tn_rounds_by_order(v->stage))
               ? first
               : -1;
}

/* Where the outermost loops cannot be shared, a block of the longest one that can goes outside. It
 * leaves at least two iterations, so that the passes of a sum stay as they are. */
static tn_levels make_shares(const tn_model *m, tn_levels levels) {
    int first = count_shareable(m, levels), longest = -1, threads = m->v->s->threads;
    int64_t shares = 1;
    TN_EACH (level, levels) {
        shares = tn_saturating_mul(shares, level_at < first ? level.count : 1);
        if (level_at >= first && !level.d->loop->reduces && level.d != m->v->carrier &&
            level.count >= 4 && (longest < 0 || level.count > levels.items[longest].count))
            longest = level_at;
    }
    if (shares >= threads || longest < 0)
        return levels;
    tn_level *level = &levels.items[longest];
    int64_t kept = tn_larger(tn_ceil_div(level->count, tn_ceil_div(threads, shares)), 2);
    if (count_levels_of(levels, level->d) == 1)
        return move_out(levels, longest, kept, first,
                        TN_NEW(m->v->s->c, tn_level, levels.count + 1));
    level->count = kept;
    return levels;
}

/* Splits off two iterations that lie a vector apart. */
static const tn_loop *split_spaced(tn_stage_view *v, tn_dimension *d) {
    tn_halves vectors = tn_write_split(v->s, d->loop, v->lanes),
              pairs = tn_write_split(v->s, vectors.outer, 2);
    tn_write_order(
        v->s, v->stage,
        (tn_loop_list){(const tn_loop *[]){pairs.outer, vectors.inner, pairs.inner}, 3, 0});
    d->loop =
        tn_write_fuse(v->s, (tn_loop_list){(const tn_loop *[]){pairs.outer, vectors.inner}, 2, 0});
    d->extent = tn_round_up(d->extent, 2 * (int64_t)v->lanes) / 2;
    return pairs.inner;
}

void tn_split_tile(const tn_model *m, const tn_tiling *t, tn_set dimensions, tn_loop_list *loops) {
    for (int reduces = 1; reduces >= 0; reduces--)
        TN_EACH (d, m->dimensions)
            if (dimensions & tn_set_of(d_at) && (m->reducing >> d_at & 1) == (tn_set)reduces)
                tn_add_loop(m->v->s, loops,
                            d == t->spaced ? split_spaced(m->v, d)
                                           : tn_split_off(m->v, d, t->widths[d_at]));
}

static void mark_all(tn_scheduler *s, tn_step_kind kind, tn_loop_list loops) {
    TN_EACH (loop, loops)
        tn_write_mark(s, kind, loop);
}

/* In a streamed row each tile must test for the borders, which less than a line does not repay. */
static bool suits_streaming(const tn_model *m, const tn_tiling *t) {
    const tn_stage_view *v = m->v;
    if ((v->stage->reduction && !t->roles) || !v->plain.count || v->carrier ||
        !(t->lanes & tn_set_of(v->plain.count - 1)) || !tn_rows_can_stream(v))
        return false;
    int64_t bytes = (int64_t)tn_tile_points(t, t->lanes) * v->accesses.items[TN_OUTPUT].size;
    return t->across->is_plain || bytes >= v->s->target->line_bytes;
}

void tn_write_nest(const tn_model *m, const tn_tiling *t, tn_levels levels) {
    tn_stage_view *v = m->v;
    tn_scheduler *s = v->s;
    int64_t cycles = (int64_t)fmin(tn_overlap(t->cycles, tn_least_traffic_cycles(m)), 1e18);
    /* The model has each tile of a recurrence wait in turn, but the tiles of a row overlap. */
    cycles = v->carrier ? tn_smaller(cycles, v->cycles) : cycles;
    cycles = tn_larger(cycles, v->cycles);
    int parted = find_parts(m, t, levels);
    if (parted < 0 && v->may_use_threads && tn_wants_threads(s, v->stage, cycles))
        levels = make_shares(m, levels);
    int shareable = parted < 0 ? count_shareable(m, levels) : 0;
    bool streams = suits_streaming(m, t);

    tn_loop_list unrolled = {0}, lanes = {0}, inner = {0};
    tn_set rows = t->roles ? t->roles->rows : 0;
    tn_split_tile(m, t, t->unrolled & rows, &unrolled);
    /* What the copies share stays in registers only for as long as those taps run. */
    tn_set outer_taps = t->unrolled & m->reducing & ~tn_sliding_taps(m, t);
    tn_split_tile(m, t, outer_taps, &unrolled);
    tn_split_tile(m, t, t->unrolled & ~rows & ~outer_taps, &unrolled);
    tn_split_tile(m, t, t->lanes, &lanes);
    const tn_loop **loops = TN_NEW(s->c, const tn_loop *, levels.count), *parts = NULL;
    for (int p = levels.count - 1; p >= shareable; p--) {
        tn_level level = levels.items[p];
        int64_t count = level.count;
        if (p == parted) {
            int64_t wanted = tn_smaller(cycles / CYCLES_OF_A_PART, count / STEPS_OF_A_PART);
            count =
                tn_ceil_div(count, tn_larger(tn_power_of_two(tn_smaller(wanted, MOST_PARTS)), 2));
        }
        bool is_cut = p == parted || count_levels_of((tn_levels){levels.items, p, 0}, level.d);
        loops[p] = is_cut ? tn_split_off(v, level.d, count) : level.d->loop;
        parts = p == parted ? level.d->loop : parts;
    }
    tn_dimensions outer = {0};
    tn_add_loop(s, &inner, parts);
    TN_EACH (level, levels) {
        if (level_at < shareable)
            TN_PUSH(s->c, outer, level.d);
        tn_add_loop(s, &inner, loops[level_at]);
    }
    TN_EACH (loop, unrolled)
        TN_PUSH(s->c, inner, loop);
    TN_EACH (loop, lanes)
        TN_PUSH(s->c, inner, loop);
    tn_arrange(v, outer, inner, cycles);
    int folded = tn_rows_folded_together(m, t) ? unrolled.count - 1 : -1;
    TN_EACH (loop, unrolled)
        tn_write_mark(s, loop_at == folded ? TN_STEP_VECTORIZE : TN_STEP_UNROLL, loop);
    mark_all(s, TN_STEP_VECTORIZE, lanes);
    tn_stream_rows(v, streams);
    if (parts) {
        const tn_stage *partial = tn_write_rfactor(s, parts);
        tn_block_long_sum(s, partial, NULL);
        tn_write_mark(s, TN_STEP_PARALLEL, partial->axes.items[0]);
    }
}
