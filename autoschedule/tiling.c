/* Lists the tiles that a stage could have, and writes the one that the model finds cheapest: first
 * which dimensions fill the lanes, then how many vectors, and what is unrolled around them. */
#include "autoschedule/nest.h"
#include "autoschedule/product.h"
#include "schedule/inner_sum.h"

#include <math.h>

enum {
    MOST_VECTORS = 8,
    MOST_ROWS = 14,
    MOST_POINTERS = 8,
    FAR_BYTES = 4096,
    FEWEST_GATHERED = 8, /* lanes that a gather instruction is worth */
    MOST_WOVEN = 16,     /* vectors whose lanes take turns in the output */
    MOST_TAPS = 49,      /* of a reduction that is unrolled whole */
    MOST_CARRIED_POINTS = 1024,
    RANKED = 2 * TN_KNOB_REACH + 1,
};

typedef struct candidate {
    tn_tiling tiling;
    tn_levels levels;
    double cycles;
} candidate;

typedef struct ranking {
    candidate items[RANKED];
    int count, wanted;
} ranking;

typedef struct search {
    const tn_model *m;
    tn_tiling t;    /* the one in hand */
    ranking tiles;  /* with the lanes in hand, by their cycles with all data close */
    ranking chosen; /* by their whole price */
    double least_traffic;
    bool is_modest; /* it tries only tiles of one vector */
} search;

static bool would_rank(const ranking *r, double cycles) {
    return r->count < r->wanted || cycles < r->items[r->count - 1].cycles;
}

static void rank(ranking *r, const tn_tiling *t, tn_levels levels, double cycles) {
    if (!would_rank(r, cycles))
        return;
    r->count += r->count < r->wanted;
    int at = r->count - 1;
    for (; at && cycles < r->items[at - 1].cycles; at--)
        r->items[at] = r->items[at - 1];
    r->items[at] = (candidate){*t, levels, cycles};
}

/* Whether the tile reads more rows from afar than prefetchers follow, as no order would mend. */
static bool outruns_prefetchers(const search *s) {
    const tn_model *m = s->m;
    TN_EACH (access, m->v->accesses)
        if (access_at && !s->t.roles && access.bytes > m->v->s->target->l2_bytes &&
            tn_tile_points(&s->t, s->t.unrolled & m->varies[access_at]) > m->rates->streams)
            return true;
    return false;
}

/* Whether no blocks will bring the tile's traffic down to the least: it keeps the output's order,
 * or it is of a batch of products whose elements take turns in memory. */
static bool has_plain_traffic(const tn_model *m, const tn_tiling *t) {
    if (!t->roles || tn_follows_output(t))
        return t->roles;
    return !((t->roles->rows | t->roles->columns) & tn_set_of(m->v->plain.count - 1));
}

static bool try_tile(search *s) {
    if ((tn_inner_levels(s->m->v->stage) && !s->t.roles) || !tn_price_tiling(s->m, &s->t))
        return false;
    double cycles = s->t.cycles;
    if (!s->m->v->stage->reduction)
        cycles = tn_overlap(cycles, s->least_traffic * tn_striding(s->m, &s->t));
    else if ((has_plain_traffic(s->m, &s->t) || outruns_prefetchers(s) ||
              tn_striding(s->m, &s->t) > 1) &&
             would_rank(&s->tiles, cycles))
        cycles = tn_overlap(cycles, tn_traffic_cycles(s->m, &s->t, tn_plain_levels(s->m, &s->t)) *
                                        tn_striding(s->m, &s->t));
    rank(&s->tiles, &s->t, (tn_levels){0}, cycles);
    return true;
}

static void set_width(tn_tiling *t, const tn_dimension *d, int64_t width) {
    t->widths[d->number] = (int)width;
    if (!(t->lanes & tn_set_of(d->number)))
        t->unrolled =
            width > 1 ? t->unrolled | tn_set_of(d->number) : t->unrolled & ~tn_set_of(d->number);
}

static bool is_in_tile(const tn_tiling *t, const tn_dimension *d) {
    return (t->lanes | t->unrolled) & tn_set_of(d->number);
}

/* Long rows that leave L1 are stored fastest one at a time, and meanwhile a plain load from L1
 * costs nothing. */
static bool is_free_to_reload(const search *s, int access) {
    const tn_stage_view *v = s->m->v;
    int64_t l1 = v->s->target->l1_bytes;
    return !v->stage->reduction && tn_stage_is_output(v->result) &&
           s->t.across->extent > (int64_t)MOST_VECTORS * v->lanes &&
           v->accesses.items[TN_OUTPUT].tensor_bytes > l1 &&
           v->accesses.items[access].tensor_bytes <= l1 / 4 &&
           tn_count_instructions(s->t.accesses[access]) <= 2;
}

/* Whether copies of the tile along the dimension have anything to gain from each other. */
static bool is_worth_unrolling(const search *s, const tn_dimension *d) {
    const tn_model *m = s->m;
    tn_set own = tn_set_of(d->number);
    if (s->t.roles)
        return own & (s->t.roles->rows | s->t.roles->columns);
    bool shares = m->shared_reads[d->number] > 0;
    /* Short rows leave too few totals to hide the wait for each. */
    shares |= m->v->stage->reduction &&
              (s->t.unrolled & m->reducing || tn_is_tracking(m->v->stage) ||
               tn_tiles_along(&s->t, s->t.across) <= (s->t.across->is_fixed ? 2 : 8));
    for (int a = 1; a < m->v->accesses.count; a++)
        shares |= m->varies[a] && !(m->varies[a] & own) && !is_free_to_reload(s, a);
    TN_EACH (class, m->classes)
        shares |= class.varies & s->t.lanes && !(class.varies & own) &&
                  tn_count_instructions(class.work) > 1;
    return shares;
}

/* Distant rows each take an address register, or a way of the cache. */
static int64_t most_copies(const search *s, const tn_dimension *d) {
    const tn_stage_view *v = s->m->v;
    bool is_near = d->is_fixed;
    for (int a = 1; a < v->accesses.count; a++)
        is_near &= d->strides[a] && tn_index_is_constant(d->strides[a]) &&
                   d->steps[a] < FAR_BYTES / v->accesses.items[a].size;
    return is_near ? MOST_ROWS : MOST_POINTERS;
}

/* Whether a product's tile may go on along the dimension: only where it has run out of others of
 * the same role. */
static bool can_extend(const search *s, const tn_dimension *d) {
    const tn_roles *roles = s->t.roles;
    bool is_row = roles->rows & tn_set_of(d->number);
    TN_EACH (other, s->m->dimensions)
        if ((is_row ? roles->rows : roles->columns) & tn_set_of(other_at) &&
            is_in_tile(&s->t, other) &&
            (tn_tiles_along(&s->t, other) > 1 || (is_row && s->t.instruction)))
            return false;
    return true;
}

/* Tries the tile in hand, and then with up to `more` further dimensions unrolled, from number
 * `last` outwards. False if the tile in hand is too large already. */
static bool try_unrolling(search *s, int last, int more) {
    const tn_stage_view *v = s->m->v;
    const tn_roles *roles = s->t.roles;
    bool lacks_rows =
        s->t.instruction && s->t.instruction->rows > 1 && !(s->t.unrolled & roles->rows);
    if (!lacks_rows && !try_tile(s))
        return false;
    for (int i = last; more && i >= 0; i--) {
        const tn_dimension *d = v->plain.items[i];
        if (is_in_tile(&s->t, d) || !is_worth_unrolling(s, d) || (roles && !can_extend(s, d)))
            continue;
        bool is_row = roles && roles->rows & tn_set_of(i), fits = true;
        int64_t unit = is_row && s->t.instruction ? s->t.instruction->rows : 1;
        int64_t most = tn_smaller(most_copies(s, d), tn_ceil_div(d->extent, unit)) * unit;
        for (int64_t width = tn_larger(unit, 2); fits && width <= most; width += unit) {
            bool is_whole = width >= d->extent;
            /* A group's block of rows is whole tiles; and without totals, few widths differ much.
             */
            if (!is_whole && (is_row && v->member ? v->member->group->rows % width
                                                  : !v->stage->reduction && width & (width - 1) &&
                                                        (!d->is_fixed || d->extent % width)))
                continue;
            set_width(&s->t, d, width);
            fits = try_unrolling(s, i - 1, more - 1);
        }
        set_width(&s->t, d, 1);
    }
    return true;
}

/* Whether the dimension has the taps of a long filter along the lanes. */
static bool slides_along_lanes(const search *s, const tn_dimension *d) {
    const tn_stage_view *v = s->m->v;
    const tn_dimension *across = s->t.across;
    return s->t.lanes == tn_set_of(across->number) && !across->loop->reduces && d->is_fixed &&
           d->is_plain && !d->loop->is_ordered &&
           4 * tn_round_up(d->extent, 2 * (int64_t)v->lanes) <= 5 * d->extent &&
           d->steps[v->largest] == 1 && across->steps[v->largest] == 1;
}

/* Likewise with no loop of the reduction unrolled, its innermost, or all. */
static bool try_taps(search *s) {
    const tn_stage_view *v = s->m->v;
    /* Each row at a run-time distance takes an address register. */
    int more = s->t.roles || s->t.across->is_fixed ? 2 : 1;
    bool fits = try_unrolling(s, v->plain.count - 1, more);
    int64_t taps = 1;
    tn_tiling before = s->t;
    for (int i = v->reducing.count - 1; fits && !s->t.roles && i >= 0; i--) {
        const tn_dimension *d = v->reducing.items[i];
        if (is_in_tile(&s->t, d))
            continue;
        /* Unrolled whole, it would keep each vector in a register for as many taps as it has lanes.
         */
        if (taps == 1 && slides_along_lanes(s, d)) {
            s->t.spaced = d;
            set_width(&s->t, d, 2);
            try_tile(s);
            break;
        }
        taps = tn_saturating_mul(taps, d->extent);
        if (!d->is_fixed || taps > MOST_TAPS)
            break;
        set_width(&s->t, d, d->extent);
        try_unrolling(s, v->plain.count - 1, more);
    }
    s->t = before;
    return fits;
}

/* Ranks the tile with its best order of loops, unless even `cycles` is too many. */
static void rank_whole(search *s, const tn_tiling *t, double cycles) {
    tn_levels levels = {0};
    if (!t->roles && !t->transposed && would_rank(&s->chosen, cycles))
        levels = tn_choose_levels(s->m, t, &cycles);
    rank(&s->chosen, t, levels, cycles);
}

/* Tries multiples of `unit` iterations of the outermost of the lanes, which fill `vectors`. */
static void try_widths(search *s, int64_t unit, int64_t vectors) {
    const tn_model *m = s->m;
    const tn_stage_view *v = m->v;
    const tn_dimension *d = s->t.across;
    bool is_dense = v->stage->reduction && !d->loop->reduces && d->is_fixed;
    int64_t most = d->is_fixed                                      ? MOST_VECTORS
                   : v->stage->reduction || v->s->target->has_masks ? 4
                                                                    : 1;
    /* A row with a border must be as long as a tile, and each of its ends has a copy of one. */
    most = !d->is_fixed && !d->is_plain && v->plain.count > 1 ? 1 : most;
    /* The last tile of a sum is masked whole, so it must be a small part of a typical one. */
    if (d->loop->reduces && !d->is_fixed && unit > 1)
        most = tn_smaller(most, tn_larger(d->extent / (4 * unit), 1 + v->s->target->has_masks));
    set_width(&s->t, d, d->is_fixed ? tn_smaller(unit, d->extent) : unit);
    tn_price_accesses(m, &s->t);
    s->tiles.count = 0;
    for (int64_t n = 1; n == 1 || n * vectors <= most; n++) {
        bool is_whole = d->is_fixed && n * unit >= d->extent;
        if (!is_whole && !is_dense &&
            (n & (n - 1) || (n > 1 && n * vectors > MOST_VECTORS / 2 + 2)))
            continue;
        set_width(&s->t, d, is_whole && !s->t.instruction ? d->extent : n * unit);
        if (s->is_modest && !s->t.roles)
            try_tile(s);
        if (s->is_modest || !try_taps(s) || is_whole)
            break;
    }
    for (int i = 0; i < s->tiles.count; i++) {
        const tn_tiling *t = &s->tiles.items[i].tiling;
        rank_whole(s, t,
                   has_plain_traffic(m, t) ? s->tiles.items[i].cycles
                                           : tn_overlap(t->cycles, s->least_traffic));
    }
}

/* Unrolls the short dimensions that lie between neighbouring lanes of the output, as the channels
 * of a pixel do. */
static void unroll_between_lanes(search *s) {
    const tn_stage_view *v = s->m->v;
    int64_t covered = 1;
    for (int i = v->plain.count - 1; i >= 0 && !(s->t.lanes & tn_set_of(i)); i--) {
        const tn_dimension *d = v->plain.items[i];
        if (!d->is_fixed || d->steps[TN_OUTPUT] != covered || d->extent > MOST_WOVEN / covered)
            return;
        set_width(&s->t, d, d->extent);
        covered *= d->extent;
    }
}

static bool runs_on(const search *s, const tn_dimension *outer, const tn_dimension *inner) {
    for (int a = 0; a < s->m->v->accesses.count; a++)
        if (inner->steps[a] && inner->steps[a] != TN_UNEVEN &&
            outer->steps[a] == tn_saturating_mul(inner->steps[a], inner->extent) &&
            tn_index_is_constant(outer->strides[a]))
            return true;
    return false;
}

/* Tries `d` as the outermost of the lanes, around `inner` points of others; and then, if it does
 * not fill its vectors, the dimensions that run on from it too. */
static void try_lanes(search *s, tn_dimension *d, int64_t inner) {
    const tn_model *m = s->m;
    const tn_stage_view *v = m->v;
    tn_tiling before = s->t;
    s->t.lanes |= tn_set_of(d->number);
    s->t.across = d;
    tn_tiling plain = s->t;
    int64_t vectors = inner / tn_gcd(inner, v->lanes), unit = v->lanes * vectors / inner;
    if (vectors > MOST_VECTORS) {
        unit = tn_larger(v->lanes / inner, 1);
        vectors = tn_ceil_div(inner, v->lanes);
    }
    s->t.roles = tn_find_roles(m, s->t.lanes);
    const tn_instruction *instruction =
        s->t.roles && inner == 1 ? tn_find_instruction(m, s->t.roles) : NULL;
    if (instruction) {
        s->t.instruction = instruction;
        try_widths(s, instruction->columns, 1);
    } else {
        s->t.roles = s->t.roles && tn_is_worth_blocks(s->t.roles) ? s->t.roles : NULL;
        if (!s->t.roles && !d->loop->reduces)
            unroll_between_lanes(s);
        try_widths(s, unit, vectors);
        int narrow = tn_narrow_sum_lanes(m->narrow, d->extent, v->lanes);
        if (inner == 1 && d->loop->reduces && narrow > unit)
            try_widths(s, narrow, 1);
        /* A gather pays for the lanes past the end of a sparse row too. */
        if (unit > FEWEST_GATHERED && d->loop->reduces && tn_range_is_read(v->stage, d->loop))
            try_widths(s, unit / 2, MOST_VECTORS);
    }
    int64_t points = tn_saturating_mul(inner, d->extent);
    bool is_short = d->is_fixed && points % v->lanes &&
                    points < (int64_t)(v->stage->reduction ? 1 : 3) * v->lanes;
    for (int i = 0; is_short && i < m->dimensions.count; i++) {
        tn_dimension *outer = m->dimensions.items[i];
        bool is_ordered =
            outer->loop->reduces == d->loop->reduces ? i < d->number : outer->loop->reduces;
        if (!is_ordered || outer == v->carrier || !runs_on(s, outer, d))
            continue;
        s->t = plain;
        s->t.widths[d->number] = (int)d->extent;
        try_lanes(s, outer, points);
    }
    /* One vector of totals would wait on itself, so several take turns at the terms. */
    if (inner == 1 && v->reducing.count && !d->loop->reduces && !d->is_fixed &&
        tn_is_at_most(v, d, v->lanes)) {
        s->t = plain;
        s->t.widths[d->number] = v->lanes;
        try_lanes(s, v->reducing.items[v->reducing.count - 1], v->lanes);
    }
    s->t = before;
}

/* Short rows that are each reduced: a lane takes a row, after a transposition in registers. */
static void try_folding_rows(search *s) {
    const tn_stage_view *v = s->m->v;
    tn_dimension *row = tn_contiguous(v->reducing, v->largest), *across = NULL;
    TN_EACH (d, v->plain)
        across = row && runs_on(s, d, row) ? d : across;
    if (!across || !row->is_fixed || row->extent > MOST_WOVEN || across->extent < v->lanes)
        return;
    s->t = tn_unit_tiling();
    s->t.lanes = tn_set_of(row->number) | tn_set_of(across->number);
    s->t.across = across;
    s->t.widths[row->number] = (int)row->extent;
    try_widths(s, v->lanes, MOST_VECTORS);
}

/* A square tile along the output and along an input that runs across it. */
static void try_transposing(search *s, int access) {
    const tn_stage_view *v = s->m->v;
    tn_dimension *row = v->plain.items[v->plain.count - 1],
                 *column = tn_contiguous(v->plain, access);
    if (!column || column == row || !row->steps[access] || row->steps[access] == TN_UNEVEN ||
        !tn_index_is(row->strides[TN_OUTPUT], 1) || column->extent < 4 || row->extent < 4)
        return;
    s->t = tn_unit_tiling();
    s->t.lanes = tn_set_of(row->number) | tn_set_of(column->number);
    s->t.across = column;
    s->t.transposed = access;
    s->t.widths[row->number] = (int)tn_smaller(row->extent, v->lanes);
    s->t.widths[column->number] = (int)tn_smaller(tn_smaller(column->extent, v->lanes), 16);
    tn_price_accesses(s->m, &s->t);
    if (tn_price_tiling(s->m, &s->t))
        rank(&s->chosen, &s->t, (tn_levels){0}, tn_overlap(s->t.cycles, s->least_traffic));
}

static void try_scalars(search *s) {
    s->t = tn_unit_tiling();
    tn_price_accesses(s->m, &s->t);
    tn_price_tiling(s->m, &s->t);
    rank_whole(s, &s->t, tn_overlap(s->t.cycles, s->least_traffic));
}

/* A short scalar body costs no more than its loop's own count and branch. */
static void unroll_scalars(const tn_model *m, candidate *scalars) {
    enum { COPIES = 8, SHORT_BODY = 12 };
    const tn_stage_view *v = m->v;
    tn_level *level =
        scalars->levels.count ? &scalars->levels.items[scalars->levels.count - 1] : NULL;
    if (!level || level->d->loop->reduces || level->count != level->d->extent ||
        level->count < (int64_t)COPIES * COPIES ||
        tn_length(v->s->c, v->stage->body) > SHORT_BODY || v->stage->limits.count)
        return;
    set_width(&scalars->tiling, level->d, COPIES);
    level->count = tn_tiles_along(&scalars->tiling, level->d);
}

/* A recurrence along the rows: each lane takes a row, and a square tile is transposed. */
static bool scan_rows(const tn_model *m) {
    const tn_stage_view *v = m->v;
    if (!v->carrier || v->carrier->steps[TN_OUTPUT] > 2 || !v->plain.count || v->stage->reduction ||
        v->plain.items[v->plain.count - 1]->steps[TN_OUTPUT] <= 2)
        return false;
    tn_tiling t = tn_unit_tiling();
    int lanes = (int)tn_smaller(v->lanes, 16);
    t.across = v->plain.items[v->plain.count - 1];
    t.lanes = tn_set_of(t.across->number);
    set_width(&t, t.across, lanes);
    set_width(&t, v->carrier, lanes);
    t.cycles = (double)v->cycles;
    tn_levels levels = {0};
    TN_EACH (d, m->dimensions)
        TN_PUSH(v->s->c, levels, (tn_level){d, tn_tiles_along(&t, d)});
    tn_write_nest(m, &t, levels);
    return true;
}

static bool is_promising(const tn_model *m, const tn_dimension *d) {
    enum { FEW_DIMENSIONS = 3 };
    bool is_near = m->dimensions.count <= FEW_DIMENSIONS || d->number >= m->v->plain.count - 2;
    is_near &= !d->loop->reduces || m->dimensions.count <= FEW_DIMENSIONS;
    for (int a = 0; a < m->v->accesses.count; a++)
        is_near |= d->steps[a] && d->steps[a] <= MOST_WOVEN;
    return is_near && d != m->v->carrier;
}

static void try_dimensions(search *s) {
    const tn_model *m = s->m;
    for (int i = 0; i < m->dimensions.count; i++) {
        /* The output's own rows come first, and so win a tie. */
        int at = i < m->v->plain.count ? m->v->plain.count - 1 - i : i;
        if (is_promising(m, m->dimensions.items[at]))
            try_lanes(s, m->dimensions.items[at], 1);
    }
}

void tn_schedule_tiles(tn_stage_view *v) {
    tn_merge_dimensions(v, &v->reducing);
    tn_merge_dimensions(v, &v->plain);
    tn_model m = tn_model_new(v);
    if (scan_rows(&m))
        return;
    int notch = v->s->knobs[TN_KNOB_TILE], place = notch < 0 ? -2 * notch - 1 : 2 * notch;
    search *s = TN_MAKE(v->s->c, search, &m, tn_unit_tiling(), .tiles.wanted = place + 1,
                        .chosen.wanted = place + 1, .least_traffic = tn_least_traffic_cycles(&m));
    try_dimensions(s);
    for (int a = 1; !v->stage->reduction && !v->carrier && v->plain.count && a < v->accesses.count;
         a++)
        try_transposing(s, a);
    try_folding_rows(s);
    if (!tn_inner_levels(v->stage))
        try_scalars(s);
    /* The tiles that are best for the core may be so poor for the memory that they lose to that. */
    if (s->chosen.count && !s->chosen.items[0].tiling.lanes) {
        s->is_modest = true;
        try_dimensions(s);
    }
    if (!s->chosen.count) {
        tn_schedule_plainly(v);
        return;
    }

    candidate *best = &s->chosen.items[place < s->chosen.count ? place : 0];
    if (best->tiling.roles) {
        tn_write_product(&m, &best->tiling);
    } else if (best->tiling.transposed) {
        v->largest = best->tiling.transposed;
        tn_schedule_transposition(v);
    } else {
        if (!best->tiling.lanes)
            unroll_scalars(&m, best);
        tn_write_nest(&m, &best->tiling, best->levels);
    }
}
