/* Which dimensions fill the lanes of a tile, and with how many vectors. */
#include "autoschedule/tiling/search.h"

enum {
    FEWEST_GATHERED = 8, /* lanes that a gather instruction is worth */
    MOST_WOVEN = 16,     /* vectors whose lanes take turns in the output */
};

/* The most vectors along `d`, of which `unit` iterations fill whole ones. */
static int64_t most_vectors(const tn_stage_view *v, const tn_dimension *d, int64_t unit) {
    bool has_masks = v->s->target->has_masks;
    if (d->is_fixed)
        return TN_MOST_VECTORS;
    /* A row with a border must be as long as a tile, and each of its ends has a copy of one. */
    bool has_border = !d->is_plain && v->plain.count > 1;
    int64_t most = !has_border && (v->stage->reduction || has_masks) ? 4 : 1;
    /* The last tile of a sum is masked whole, so it must be a small part of a typical one. */
    if (d->loop->reduces && unit > 1)
        most = tn_smaller(most, tn_larger(d->extent / (4 * unit), 1 + has_masks));
    return most;
}

/* Tries multiples of `unit` iterations of the outermost of the lanes, which fill `vectors`. */
static void try_widths(tn_tile_search *s, int64_t unit, int64_t vectors) {
    const tn_model *m = s->m;
    const tn_dimension *d = s->t.across;
    /* How many totals a tile has matters so much that every count is tried. */
    bool tries_all = m->v->stage->reduction && !d->loop->reduces && d->is_fixed;
    int64_t most = most_vectors(m->v, d, unit);
    tn_set_width(&s->t, d, d->is_fixed ? tn_smaller(unit, d->extent) : unit);
    tn_price_accesses(m, &s->t);
    s->tiles.count = 0;
    for (int64_t n = 1; n == 1 || n * vectors <= most; n++) {
        bool is_whole = d->is_fixed && n * unit >= d->extent;
        if (!is_whole && !tries_all &&
            (n & (n - 1) || (n > 1 && n * vectors > TN_MOST_VECTORS / 2 + 2)))
            continue;
        tn_set_width(&s->t, d, is_whole && !s->t.instruction ? d->extent : n * unit);
        if (s->takes_one_vector && !s->t.roles)
            tn_try_tile(s);
        if (s->takes_one_vector || !tn_try_unrolling(s) || is_whole)
            break;
    }
    tn_choose_tiles(s);
}

/* Unrolls the short dimensions that lie between neighbouring lanes of the output, as the channels
 * of a pixel do. */
static void unroll_between_lanes(tn_tile_search *s) {
    const tn_stage_view *v = s->m->v;
    int64_t covered = 1;
    for (int i = v->plain.count - 1; i >= 0 && !(s->t.lanes & tn_set_of(i)); i--) {
        const tn_dimension *d = v->plain.items[i];
        if (!d->is_fixed || d->steps[TN_OUTPUT] != covered || d->extent > MOST_WOVEN / covered)
            return;
        tn_set_width(&s->t, d, d->extent);
        covered *= d->extent;
    }
}

/* Whether some access goes on along `outer` just where it ends along `inner`. */
static bool runs_on(const tn_tile_search *s, const tn_dimension *outer, const tn_dimension *inner) {
    for (int a = 0; a < s->m->v->accesses.count; a++)
        if (inner->steps[a] && inner->steps[a] != TN_UNEVEN &&
            outer->steps[a] == tn_saturating_mul(inner->steps[a], inner->extent) &&
            tn_index_is_constant(outer->strides[a]))
            return true;
    return false;
}

/* Tries `d` as the outermost of the lanes, around `inner` points of others; and then, if it does
 * not fill its vectors, the dimensions that run on from it too. */
static void try_lanes(tn_tile_search *s, tn_dimension *d, int64_t inner) {
    const tn_model *m = s->m;
    const tn_stage_view *v = m->v;
    tn_tiling before = s->t;
    s->t.lanes |= tn_set_of(d->number);
    s->t.across = d;
    tn_tiling plain = s->t;
    int64_t vectors = inner / tn_gcd(inner, v->lanes), unit = v->lanes * vectors / inner;
    if (vectors > TN_MOST_VECTORS) {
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
            try_widths(s, unit / 2, TN_MOST_VECTORS);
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
void tn_try_folding_rows(tn_tile_search *s) {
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
    try_widths(s, v->lanes, TN_MOST_VECTORS);
}

/* A square tile along the output and along an input that runs across it. */
void tn_try_transposing(tn_tile_search *s, int access) {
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
        tn_choose_tile(s, &s->t, tn_overlap(s->t.cycles, s->least_traffic));
}

/* With many dimensions, only those along which something lies close are tried as lanes. */
static bool is_promising(const tn_model *m, const tn_dimension *d) {
    enum { FEW_DIMENSIONS = 3 };
    bool is_near = m->dimensions.count <= FEW_DIMENSIONS || d->number >= m->v->plain.count - 2;
    is_near &= !d->loop->reduces || m->dimensions.count <= FEW_DIMENSIONS;
    for (int a = 0; a < m->v->accesses.count; a++)
        is_near |= d->steps[a] && d->steps[a] <= MOST_WOVEN;
    /* `prepare` can lay weights out along any dimension of the result. */
    const tn_roles *roles = is_near ? NULL : tn_find_roles(m, tn_set_of(d->number));
    return (is_near || (roles && roles->b_is_constant)) && d != m->v->carrier;
}

void tn_try_dimensions(tn_tile_search *s) {
    const tn_model *m = s->m;
    for (int i = 0; i < m->dimensions.count; i++) {
        /* The output's own rows come first, and so win a tie. */
        int at = i < m->v->plain.count ? m->v->plain.count - 1 - i : i;
        if (is_promising(m, m->dimensions.items[at]))
            try_lanes(s, m->dimensions.items[at], 1);
    }
}
