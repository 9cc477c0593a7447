/* Writes the tile that the model finds cheapest for a stage, and the loops around it. */
#include "autoschedule/tiling/search.h"
#include "schedule/inner_sum.h"

static void try_scalars(tn_tile_search *s) {
    s->t = tn_unit_tiling();
    tn_price_accesses(s->m, &s->t);
    tn_price_tiling(s->m, &s->t);
    tn_choose_tile(s, &s->t, tn_overlap(s->t.cycles, s->least_traffic));
}

/* A short scalar body costs no more than its loop's own count and branch. */
static void unroll_scalars(const tn_model *m, tn_ranked_tile *scalars) {
    enum { COPIES = 8, SHORT_BODY = 12 };
    const tn_stage_view *v = m->v;
    tn_level *level =
        scalars->levels.count ? &scalars->levels.items[scalars->levels.count - 1] : NULL;
    if (!level || level->d->loop->reduces || level->count != level->d->extent ||
        level->count < (int64_t)COPIES * COPIES ||
        tn_length(v->s->c, v->stage->body) > SHORT_BODY || v->stage->limits.count)
        return;
    tn_set_width(&scalars->tiling, level->d, COPIES);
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
    tn_set_width(&t, t.across, lanes);
    tn_set_width(&t, v->carrier, lanes);
    t.cycles = (double)v->cycles;
    tn_levels levels = {0};
    TN_EACH (d, m->dimensions)
        TN_PUSH(v->s->c, levels, (tn_level){d, tn_tiles_along(&t, d)});
    tn_write_nest(m, &t, levels);
    return true;
}

void tn_schedule_tiles(tn_stage_view *v) {
    tn_merge_dimensions(v, &v->reducing);
    tn_merge_dimensions(v, &v->plain);
    tn_model m = tn_model_new(v);
    if (scan_rows(&m))
        return;
    /* The notches -1, 1, -2 and 2 take the second to the fifth cheapest. */
    int notch = v->s->knobs[TN_KNOB_TILE], place = notch < 0 ? -2 * notch - 1 : 2 * notch;
    tn_tile_search *s =
        TN_MAKE(v->s->c, tn_tile_search, &m, tn_unit_tiling(), .tiles.wanted = place + 1,
                .chosen.wanted = place + 1, .least_traffic = tn_least_traffic_cycles(&m),
                .needs_roles = tn_inner_levels(v->stage) || tn_can_squeeze_weights(&m));
    tn_try_dimensions(s);
    for (int a = 1; !v->stage->reduction && !v->carrier && v->plain.count && a < v->accesses.count;
         a++)
        tn_try_transposing(s, a);
    tn_try_folding_rows(s);
    if (!s->needs_roles)
        try_scalars(s);
    /* Large tiles can be so poor for the memory that they lose to scalars, where small ones win. */
    if (s->chosen.count && !s->chosen.items[0].tiling.lanes) {
        s->takes_one_vector = true;
        tn_try_dimensions(s);
    }
    if (!s->chosen.count) {
        tn_schedule_plainly(v);
        return;
    }

    tn_ranked_tile *best = &s->chosen.items[place < s->chosen.count ? place : 0];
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
