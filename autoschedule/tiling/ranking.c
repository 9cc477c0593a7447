/* Keeps the cheapest tiles. Finding the best order of loops is slow, so tiles are first ranked
 * without it, and only the best of each choice of lanes get one. */
#include "autoschedule/tiling/search.h"

static bool would_rank(const tn_ranking *r, double cycles) {
    return r->count < r->wanted || cycles < r->items[r->count - 1].cycles;
}

static void rank(tn_ranking *r, const tn_tiling *t, tn_levels levels, double cycles) {
    if (!would_rank(r, cycles))
        return;
    r->count += r->count < r->wanted;
    int at = r->count - 1;
    for (; at && cycles < r->items[at - 1].cycles; at--)
        r->items[at] = r->items[at - 1];
    r->items[at] = (tn_ranked_tile){*t, levels, cycles};
}

/* Whether the tile reads more rows from afar than prefetchers follow, as no order would mend. */
static bool outruns_prefetchers(const tn_tile_search *s) {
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

bool tn_try_tile(tn_tile_search *s) {
    if ((s->needs_roles && !s->t.roles) || !tn_price_tiling(s->m, &s->t))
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

void tn_choose_tile(tn_tile_search *s, const tn_tiling *t, double cycles) {
    tn_levels levels = {0};
    if (!t->roles && !t->transposed && would_rank(&s->chosen, cycles))
        levels = tn_choose_levels(s->m, t, &cycles);
    rank(&s->chosen, t, levels, cycles);
}

void tn_choose_tiles(tn_tile_search *s) {
    for (int i = 0; i < s->tiles.count; i++) {
        const tn_tiling *t = &s->tiles.items[i].tiling;
        tn_choose_tile(s, t,
                       has_plain_traffic(s->m, t) ? s->tiles.items[i].cycles
                                                  : tn_overlap(t->cycles, s->least_traffic));
    }
}
