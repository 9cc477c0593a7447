/* How a product's operands reach its tile: where they are packed, and what is prefetched. */
#include "autoschedule/phases.h"
#include "autoschedule/product/nest.h"

/* Whether the next rows of `a` are worth asking for: unlike the windows of an image, they are not
 * in cache yet. */
static bool has_far_rows(const tn_product *n) {
    return n->v->reducing.count == 1 ||
           n->v->accesses.items[n->roles->largest_a].tensor_bytes > n->s->target->l3_bytes / 4;
}

bool tn_should_prefetch(const tn_product *n) {
    enum { SHALLOWEST = 128 };
    const tn_roles *roles = n->roles;
    const tn_stage_view *v = n->v;
    int64_t l2 = n->s->target->l2_bytes, b_bytes = v->accesses.items[roles->largest_b].bytes;
    bool is_matrix = has_far_rows(n) || (roles->height < TN_FEWEST_ROWS / 2 && b_bytes > l2);
    /* Between calls, prefetches would come in bursts, which stall. */
    return !tn_tile_is_call(n) && is_matrix && !v->member && n->row && roles->depth >= SHALLOWEST &&
           !tn_streams_b(n) &&
           tn_larger(v->accesses.items[roles->largest_a].bytes, b_bytes) > l2 / 2;
}

/* Rows that several blocks of columns meet are packed once for all. The fewer the blocks, the
 * nearer a cache must hold them. */
bool tn_should_pack_a_once(const tn_product *n) {
    const tn_roles *roles = n->roles;
    const tn_stage_view *v = n->v;
    const tn_access *a = &v->accesses.items[roles->largest_a];
    int64_t blocks = tn_count_column_tasks(n);
    bool is_small = n->row_dimensions.count && n->row_dimensions.items[0]->is_fixed && blocks > 1 &&
                    (blocks > 16 || a->bytes <= n->s->target->l3_bytes / (blocks > 4 ? 2 : 8));
    TN_EACH (d, v->reducing)
        is_small &= d->is_fixed;
    TN_EACH (d, n->tasks)
        is_small &=
            d->is_fixed && (roles->columns & tn_set_of(d->number) || !d->steps[roles->largest_b]);
    return n->packs_a && !v->member && (is_small || tn_is_constant(n->s, a->read));
}

/* A cheap stage that only a pack reads is computed on the way. */
static void absorb_source(tn_product *n, const tn_access *access) {
    enum { CHEAP = 4 };
    tn_scheduler *s = n->s;
    const tn_stage *source = tn_plan_stage(s->plan, access->source->id);
    int sites = 0;
    TN_EACH (read, tn_flow_of(&s->graph, n->v->stage).reads)
        sites += tn_reads(read, source);
    if (sites == 1 && tn_flow_of(&s->graph, source).consumers.count == 1 &&
        tn_can_inline(s, source) &&
        (tn_is_prepared(s, source) || tn_cost(s->c, source->body) <= CHEAP) &&
        (double)access->bytes <= tn_count_points(s, source, NULL) * (double)access->size)
        tn_write(s, TN_STEP_INLINE, source, NULL, NULL);
}

/* With few rows, there is no time to fetch the next block of weights while this one is in use. */
static bool streams_prepared(const tn_product *n) {
    bool has_few_rows = n->roles->height <= 4 * n->tile_rows || n->m->sum != n->v->stage;
    TN_EACH (d, n->row_dimensions)
        has_few_rows |= !d->is_fixed;
    return has_few_rows && n->terms.count &&
           n->v->accesses.items[n->roles->largest_b].bytes > n->s->target->l1_bytes;
}

/* The tile's own loop asks for what lies a fixed way ahead in the pack. */
static void prefetch_along(tn_product *n, const tn_stage *pack) {
    int64_t bytes = n->tile_columns * tn_b_element_bytes(n);
    int at = n->terms.count - 1;
    for (; at > 0 && (n->terms.items[at] == n->unrolled_term ||
                      tn_loop_find(n->unrolled_terms, n->terms.items[at]) >= 0);
         at--)
        bytes *= tn_typical_value(n->s, tn_measure_loop(n->s, n->terms.items[at]).span);
    if (tn_node_varies_with(n->s->c, pack->body, n->terms.items[at]))
        tn_write_prefetch(n->s, pack, n->terms.items[at],
                          tn_ceil_div(n->s->target->l1_bytes / 4, bytes));
}

/* Run-time sizes end anywhere in a pass or a block. So that the state is not rounded up to those,
 * each panel lies in one piece: for this step, the passes stand just outside the tile. */
static const tn_stage *write_prepared_pack(tn_product *n, const tn_access *b) {
    tn_scheduler *s = n->s;
    const tn_stage *stage = n->v->stage;
    tn_loop_list loops = tn_schedule_of(s, stage)->loops, running = {0}, stored = {0};
    bool is_open = false;
    TN_EACH (span, b->source->tensor->spans)
        is_open |= !tn_index_is_constant(span);
    if (!is_open || n->v->member || n->v->stage->for_axes.count)
        return tn_write_copy(s, TN_STEP_PACK, stage, b->source, NULL);
    int tile = loops.count - n->terms.count - n->unrolled.count - n->lanes.count;
    TN_EACH (loop, loops) {
        TN_PUSH(s->c, running, loop);
        if (loop->reduces || loop_at >= tile)
            TN_PUSH(s->c, stored, loop);
    }
    tn_write_order(s, stage, stored);
    const tn_stage *pack = tn_write_copy(s, TN_STEP_PACK, stage, b->source, NULL);
    tn_write_order(s, stage, running);
    return pack;
}

static void pack_b(tn_product *n, const tn_access *b, const tn_loop *site) {
    tn_stage_view *v = n->v;
    const tn_group *group = v->member ? v->member->group : NULL;
    bool is_prepared = n->roles->b_is_constant && tn_is_constant(n->s, b->read);
    if (is_prepared || !group) {
        /* Where several threads would each pack the same block, all of them pack the whole first.
         */
        bool is_shared = n->row_shares > 2 && b->bytes <= n->s->target->l3_bytes / 2 &&
                         !tn_repeats_elements(b, 2) && n->column->is_fixed;
        const tn_stage *pack = is_prepared ? write_prepared_pack(n, b)
                                           : tn_write_copy(n->s, TN_STEP_PACK, v->stage, b->source,
                                                           is_shared ? NULL : site);
        TN_EACH (axis, pack->axes)
            if (axis->packed == n->squeezed && b == &v->accesses.items[n->roles->largest_b])
                tn_write_mark(n->s, TN_STEP_SQUEEZE, axis);
        bool is_streamed = is_prepared && streams_prepared(n);
        if (is_streamed)
            prefetch_along(n, pack);
        if (!is_streamed && n->prefetches && !is_shared && b->bytes > n->s->target->l2_bytes / 2)
            tn_write_prefetch(n->s, pack, site, 1);
        else
            absorb_source(n, b);
        return;
    }
    /* An operand that does not move with the rows is packed once for all of them. */
    const tn_member *own = tn_member_of(n->s, tn_writer_of(n->s, b->source));
    bool moves = (own && own->group == group) ||
                 tn_node_varies_with(n->s->c, b->read, v->member->axes[group->row]);
    if (moves || group->sink->id == v->stage->id) {
        tn_write_copy(n->s, TN_STEP_PACK, v->stage, b->source, moves ? site : group->batch_site);
        return;
    }
    const tn_stage *pack = tn_write_copy(n->s, TN_STEP_PACK, v->stage, b->source, NULL);
    if (group->batch_site)
        tn_write(n->s, TN_STEP_COMPUTE_AT, pack, group->sink->name, group->batch_site);
}

/* A pack follows the order that the loops have at its step, so for that step those of a fitted
 * intrinsic stand as the operand must lie. */
static void order_for_pack(tn_product *n, int access) {
    const tn_fitting *fitting = n->t->fitting;
    if (!fitting || !(n->packed & tn_set_of(access)))
        return;
    tn_context *c = n->s->c;
    const tn_pattern *pattern = fitting->pattern;
    tn_loop_list stored = {0}, order = {0};
    TN_EACH_OF (read, tn_pattern_operands(c, pattern))
        if (fitting->accesses[read_at] == access)
            TN_EACH_OF (axis, tn_pattern_storage_order(c, pattern, read)) {
                for (int i = 0; axis->reduces && i < n->fused.count - 1; i++)
                    TN_PUSH(c, stored, n->fused.items[i]);
                tn_add_loop(n->s, &stored, n->partners[tn_loop_find(pattern->axes, axis)]);
            }
    int next = 0;
    TN_EACH (loop, n->lanes) {
        bool is_stored = next < stored.count && tn_loop_find(stored, loop) >= 0;
        TN_PUSH(c, order, is_stored ? stored.items[next++] : loop);
    }
    tn_write_order(n->s, n->v->stage, order);
}

/* Rows that lie whole pages apart share a set of L1, which has about a way for each page that it
 * holds. The next tile's rows would then push this one's out. */
static bool crowds_l1(const tn_product *n, int access) {
    return tn_steps_by(n->v, n->row, access, TN_PAGE_BYTES) &&
           2 * n->tile_rows > n->s->target->l1_bytes / TN_PAGE_BYTES;
}

/* A pack of windows that overlap would weave the padding in again for each of them. */
static bool should_window_first(const tn_product *n, int access) {
    return !n->v->member && tn_repeats_elements(&n->v->accesses.items[access], 4) &&
           tn_can_window(n->m, n->roles, access);
}

static void fetch_a(tn_product *n, int access, tn_product_levels at) {
    tn_scheduler *s = n->s;
    const tn_stage_view *v = n->v;
    const tn_stage *a = v->accesses.items[access].source;
    bool is_packed = n->packed & tn_set_of(access);
    order_for_pack(n, access);
    if (!is_packed && tn_is_windowed(n->m, n->roles, access)) {
        /* Each block of columns would make its own window, so many share one. */
        bool is_local = v->member || (n->row_dimensions.count > 1 &&
                                      tn_fixed_iterations(n->tasks) <= s->threads);
        tn_write_copy(s, TN_STEP_WINDOW, v->stage, a,
                      is_local ? tn_loop_outside(n, at.block) : NULL);
        return;
    }
    if (is_packed && n->t->instruction && should_window_first(n, access))
        a = tn_write_copy(s, TN_STEP_WINDOW, v->stage, a, NULL);
    if (is_packed)
        a = tn_write_copy(s, TN_STEP_PACK, v->stage, a,
                          n->packs_a_once ? NULL : tn_loop_outside(n, at.rows));
    bool is_far = v->accesses.items[access].bytes > s->target->l2_bytes / 2 &&
                  (n->packs_a_once || !is_packed);
    if (n->prefetches && is_far && has_far_rows(n) && n->row_dimensions.count &&
        (n->roles->a & n->m->operands) == tn_set_of(access) && (is_packed || !crowds_l1(n, access)))
        tn_write_prefetch(s, a, n->row_dimensions.items[n->row_dimensions.count - 1]->loop, 1);
}

static void fetch_b(tn_product *n, int access, tn_product_levels at) {
    const tn_access *b = &n->v->accesses.items[access];
    bool is_packed = n->packed & tn_set_of(access);
    order_for_pack(n, access);
    if (is_packed && !n->roles->b_is_constant && should_window_first(n, access)) {
        const tn_stage *box = tn_write_copy(n->s, TN_STEP_WINDOW, n->v->stage, b->source, NULL);
        tn_write_copy(n->s, TN_STEP_PACK, n->v->stage, box, tn_loop_outside(n, at.block));
        return;
    }
    if (is_packed)
        pack_b(n, b, tn_loop_outside(n, at.block));
    if (is_packed || !tn_streams_b(n) || access != n->roles->largest_b || !n->passes.count)
        return;
    /* Along a long row, a little ahead; else the rows of the next pass. */
    if (n->panel_count >= TN_MANY_PANELS)
        tn_write_prefetch(n->s, b->source, n->panels.items[0], 2);
    else
        tn_write_prefetch(n->s, b->source, n->passes.items[n->passes.count - 1], 1);
}

void tn_fetch_operands(tn_product *n, tn_product_levels at) {
    for (int access = 1; access < n->v->accesses.count; access++)
        if (n->roles->b & tn_set_of(access))
            fetch_b(n, access, at);
    for (int access = 1; access < n->v->accesses.count; access++)
        if (n->roles->a & tn_set_of(access))
            fetch_a(n, access, at);
}
