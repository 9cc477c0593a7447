/* What a tile unrolls around its lanes: rows that share loads, and the taps of a reduction. */
#include "autoschedule/tiling/search.h"

enum {
    MOST_ROWS = 14,
    MOST_POINTERS = 8,
    MOST_TAPS = 49, /* of a reduction that is unrolled whole */
};

static bool is_in_tile(const tn_tiling *t, const tn_dimension *d) {
    return (t->lanes | t->unrolled) & tn_set_of(d->number);
}

/* Long rows that leave L1 are stored fastest one at a time, and meanwhile a plain load from L1
 * costs nothing. */
static bool is_free_to_reload(const tn_tile_search *s, int access) {
    const tn_stage_view *v = s->m->v;
    int64_t l1 = v->s->target->l1_bytes;
    return !v->stage->reduction && tn_stage_is_output(v->result) &&
           s->t.across->extent > (int64_t)TN_MOST_VECTORS * v->lanes &&
           v->accesses.items[TN_OUTPUT].tensor_bytes > l1 &&
           v->accesses.items[access].tensor_bytes <= l1 / 4 &&
           tn_count_instructions(s->t.accesses[access]) <= 2;
}

/* Whether copies of the tile along the dimension have anything to gain from each other. */
static bool is_worth_unrolling(const tn_tile_search *s, const tn_dimension *d) {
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
static int64_t most_copies(const tn_tile_search *s, const tn_dimension *d) {
    const tn_stage_view *v = s->m->v;
    bool is_near = d->is_fixed;
    for (int a = 1; a < v->accesses.count; a++)
        is_near &= d->strides[a] && tn_index_is_constant(d->strides[a]) &&
                   d->steps[a] < TN_PAGE_BYTES / v->accesses.items[a].size;
    return is_near ? MOST_ROWS : MOST_POINTERS;
}

/* Whether a product's tile may go on along the dimension: only where it has run out of others of
 * the same role. */
static bool can_extend(const tn_tile_search *s, const tn_dimension *d) {
    const tn_roles *roles = s->t.roles;
    bool is_row = roles->rows & tn_set_of(d->number);
    TN_EACH (other, s->m->dimensions)
        if ((is_row ? roles->rows : roles->columns) & tn_set_of(other_at) &&
            is_in_tile(&s->t, other) &&
            (tn_tiles_along(&s->t, other) > 1 || (is_row && s->t.instruction)))
            return false;
    return true;
}

/* A group's block of rows must be whole tiles. Without totals, widths differ little, so only powers
 * of two and those that leave no tail are tried. */
static bool is_likely_width(const tn_stage_view *v, const tn_dimension *d, bool is_row,
                            int64_t width) {
    if (is_row && v->member)
        return v->member->group->rows % width == 0;
    return v->stage->reduction || !(width & (width - 1)) || (d->is_fixed && d->extent % width == 0);
}

/* Tries the tile in hand, and then with up to `more` further dimensions unrolled, from number
 * `last` outwards. False if the tile in hand is too large already. */
static bool try_rows(tn_tile_search *s, int last, int more) {
    const tn_stage_view *v = s->m->v;
    const tn_roles *roles = s->t.roles;
    bool lacks_rows =
        s->t.instruction && s->t.instruction->rows > 1 && !(s->t.unrolled & roles->rows);
    if (!lacks_rows && !tn_try_tile(s))
        return false;
    for (int i = last; more && i >= 0; i--) {
        const tn_dimension *d = v->plain.items[i];
        if (is_in_tile(&s->t, d) || !is_worth_unrolling(s, d) || (roles && !can_extend(s, d)))
            continue;
        bool is_row = roles && roles->rows & tn_set_of(i), fits = true;
        int64_t unit = is_row && s->t.instruction ? s->t.instruction->rows : 1;
        int64_t most = tn_smaller(most_copies(s, d), tn_ceil_div(d->extent, unit)) * unit;
        for (int64_t width = tn_larger(unit, 2); fits && width <= most; width += unit) {
            if (width < d->extent && !is_likely_width(v, d, is_row, width))
                continue;
            tn_set_width(&s->t, d, width);
            fits = try_rows(s, i - 1, more - 1);
        }
        tn_set_width(&s->t, d, 1);
    }
    return true;
}

/* Whether the dimension has the taps of a long filter along the lanes. */
static bool slides_along_lanes(const tn_tile_search *s, const tn_dimension *d) {
    const tn_stage_view *v = s->m->v;
    const tn_dimension *across = s->t.across;
    return s->t.lanes == tn_set_of(across->number) && !across->loop->reduces && d->is_fixed &&
           d->is_plain && !d->loop->is_ordered &&
           4 * tn_round_up(d->extent, 2 * (int64_t)v->lanes) <= 5 * d->extent &&
           d->steps[v->largest] == 1 && across->steps[v->largest] == 1;
}

/* With no loop of the reduction unrolled, then its innermost, and so on outwards. */
bool tn_try_unrolling(tn_tile_search *s) {
    const tn_stage_view *v = s->m->v;
    /* Each row at a run-time distance takes an address register. */
    int more = s->t.roles || s->t.across->is_fixed ? 2 : 1;
    bool fits = try_rows(s, v->plain.count - 1, more);
    int64_t taps = 1;
    tn_tiling before = s->t;
    for (int i = v->reducing.count - 1; fits && !s->t.roles && i >= 0; i--) {
        const tn_dimension *d = v->reducing.items[i];
        if (is_in_tile(&s->t, d))
            continue;
        /* Unrolled whole, a long filter would keep each vector in a register for too long. */
        if (taps == 1 && slides_along_lanes(s, d)) {
            s->t.spaced = d;
            tn_set_width(&s->t, d, 2);
            tn_try_tile(s);
            break;
        }
        taps = tn_saturating_mul(taps, d->extent);
        if (!d->is_fixed || taps > MOST_TAPS)
            break;
        tn_set_width(&s->t, d, d->extent);
        try_rows(s, v->plain.count - 1, more);
    }
    s->t = before;
    return fits;
}
