/* Writes the schedule of a product, as nest.h draws it. */
#include "autoschedule/nest.h"
#include "autoschedule/product/nest.h"

#include <math.h>

static void add_panels(const tn_product *n, tn_loop_list *order) {
    for (int i = n->panels.count - 1; i >= 0; i--)
        TN_PUSH(n->s->c, *order, n->panels.items[i]);
}

static tn_product_levels write_order(tn_product *n) {
    tn_scheduler *s = n->s;
    const tn_loop *packed_rows = NULL;
    if (n->packs_a && !n->packs_a_once && n->row_dimensions.count == 1)
        packed_rows = tn_split_off(n->v, n->row_dimensions.items[0],
                                   tn_ceil_div(TN_PACKED_ROWS, n->tile_rows));
    if (n->passes_go_outside) {
        TN_PUSH(s->c, n->outermost, n->passes.items[0]);
        n->passes.count = 0;
        tn_write_order(s, n->v->stage, n->outermost);
    }
    tn_loop_list inner = n->passes;
    int block_at = inner.count;
    /* Prefetches cannot be spread through a call, so each panel is fetched once for all rows. */
    bool panels_go_outside = tn_tile_is_call(n) && tn_streams_b(n) && !n->packs_a;
    if (panels_go_outside)
        add_panels(n, &inner);
    TN_EACH (d, n->row_dimensions)
        tn_add_loop(s, &inner, d->loop);
    int rows_at = inner.count;
    tn_add_loop(s, &inner, packed_rows);
    if (!panels_go_outside)
        add_panels(n, &inner);
    int tile_at = inner.count;
    TN_EACH (loop, n->terms)
        TN_PUSH(s->c, inner, loop);
    TN_EACH (loop, n->unrolled)
        TN_PUSH(s->c, inner, loop);
    TN_EACH (loop, n->lanes)
        TN_PUSH(s->c, inner, loop);
    TN_ASSERT(s->c, inner.items && inner.count > tile_at);
    tn_arrange(n->v, n->tasks, inner, n->cycles);
    return (tn_product_levels){inner.items[0], inner.items[block_at], inner.items[rows_at],
                               inner.items[tile_at]};
}

/* Totals that the result cannot hold need a cache: between passes, and for a function to add to. */
static const tn_loop *cache_site(const tn_product *n, tn_product_levels at) {
    if (n->passes.count && !n->result_holds_totals && tn_loop_outside(n, at.passes))
        return tn_loop_outside(n, at.passes);
    bool is_staged = tn_tile_is_call(n) &&
                     (!n->result_holds_totals || n->t->fitting->copied & tn_set_of(TN_OUTPUT));
    return is_staged ? tn_loop_outside(n, at.tile) : NULL;
}

/* Each operand is packed whole, if at all. */
static void follow_output(const tn_model *m, const tn_tiling *t) {
    tn_stage_view *v = m->v;
    tn_set packed = tn_packed_reads(m, t), sides[] = {t->roles->b, t->roles->a};
    tn_write_nest(m, t, tn_plain_levels(m, t));
    for (int side = 0; side < TN_COUNT(sides); side++)
        TN_EACH (access, v->accesses)
            if (sides[side] & packed & tn_set_of(access_at))
                tn_write_copy(v->s, TN_STEP_PACK, v->stage, access.source, NULL);
            else if (side && sides[side] & tn_set_of(access_at) &&
                     tn_is_windowed(m, t->roles, access_at))
                tn_write_copy(v->s, TN_STEP_WINDOW, v->stage, access.source, NULL);
}

static tn_product product_of(const tn_model *m, const tn_tiling *t) {
    tn_stage_view *v = m->v;
    const tn_roles *roles = t->roles;
    tn_product n = {.m = m,
                    .t = t,
                    .roles = roles,
                    .v = v,
                    .s = v->s,
                    .packed = tn_packed_reads(m, t),
                    .cycles = (int64_t)fmin(t->cycles, 1e18),
                    .tile_rows = tn_tile_points(t, roles->rows),
                    .tile_columns = tn_tile_points(t, roles->columns),
                    .pass_depth = 1,
                    .column = m->dimensions.items[t->across->number]};
    if (!t->instruction)
        n.tile_columns = tn_round_up(n.tile_columns, v->lanes);
    TN_EACH (d, v->plain)
        if (roles->rows & tn_set_of(d_at) &&
            (t->unrolled & tn_set_of(d_at) || !(t->unrolled & roles->rows)))
            n.row = d;
    n.packs_a = n.packed & roles->a;
    n.packs_b = n.packed & roles->b;
    n.result_holds_totals =
        v->result->type == v->stage->type && v->plain.items[v->plain.count - 1] != n.row;
    n.prefetches = tn_should_prefetch(&n);
    return n;
}

/* The reduction runs in the order of `a`, but an instruction's terms come last. */
static void order_reduction(const tn_model *m, const tn_tiling *t) {
    tn_dimensions reducing = m->v->reducing;
    tn_sort_dimensions(reducing, t->roles->largest_a);
    for (int i = 0; t->instruction && i < reducing.count - 1; i++)
        if (reducing.items[i] == t->roles->terms) {
            reducing.items[i] = reducing.items[i + 1];
            reducing.items[i + 1] = m->dimensions.items[t->roles->terms->number];
        }
}

void tn_write_product(const tn_model *m, const tn_tiling *t) {
    if (tn_follows_output(t)) {
        follow_output(m, t);
        return;
    }
    tn_product n = product_of(m, t);
    order_reduction(m, t);
    tn_split_product_tile(&n);
    tn_split_product_blocks(&n);
    n.packs_a_once = tn_should_pack_a_once(&n);
    tn_product_levels at = write_order(&n);
    const tn_loop *cached = cache_site(&n, at);
    if (cached)
        tn_write(n.s, TN_STEP_CACHE_WRITE, m->v->stage, NULL, cached);
    tn_fetch_operands(&n, at);
    tn_block_long_sum(n.s, m->v->stage, tn_mark_product_tile(&n, at.tile));
}
