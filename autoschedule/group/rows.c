/* How many rows a group computes at a time, and the loops around each block of them. */
#include "autoschedule/group/candidate.h"

double tn_count_kept_bytes(const tn_candidate *g, int64_t *input_bytes) {
    tn_scheduler *s = g->s;
    tn_pool first_readers = {0}, counted = {0};
    double bytes = 0;
    TN_EACH (member, g->group.members)
        TN_EACH (read, tn_flow_of(&s->graph, member).reads) {
            const tn_stage *source = tn_producer(s->plan, read);
            const void **first = tn_map_slot(s->c, &first_readers, source->version, NULL),
                       **is_counted = tn_map_slot(s->c, &counted, source->version, member);
            if (*is_counted ||
                !tn_node_uses(s->c, read, g->members[member_at].axes[g->group.shared - 1]->var))
                continue;
            double size = (double)tn_typical_bytes(s, source);
            bool is_member = tn_find_member(g, tn_writer_of(s, source));
            bytes += *first || is_member ? size : 0;
            int64_t row =
                tn_member_elements(s, member, read, &g->members[member_at], g->group.shared);
            if (*first && !is_member && tn_set_add(s->c, &counted, source->version))
                *input_bytes += tn_smaller(row, INT32_MAX) * tn_type_size(source->type);
            *first = *is_counted = member;
        }
    return bytes;
}

/* Whether some member reads the same for every row, and so gains from having several at once. */
static bool reuses_along_rows(const tn_candidate *g) {
    tn_scheduler *s = g->s;
    TN_EACH (member, g->group.members)
        TN_EACH (read, tn_flow_of(&s->graph, member).reads)
            if (tn_count_points(s, member, read) * TN_TILE_ROWS >= (double)s->target->l1_bytes &&
                !tn_node_uses(s->c, read, g->members[member_at].axes[g->group.row]->var))
                return true;
    return false;
}

/* What one row of every member stores, and of the inputs that several of them read. */
static int64_t count_row_bytes(const tn_candidate *g) {
    const tn_group *group = &g->group;
    int64_t bytes = 1;
    if (!group->has_contraction)
        tn_count_kept_bytes(g, &bytes);
    TN_EACH (member, group->members) {
        int64_t row = tn_member_elements(g->s, member, NULL, &g->members[member_at], group->shared);
        bytes += tn_smaller(row, INT32_MAX) * tn_type_size(tn_result_of(g->s, member)->type);
    }
    return bytes;
}

/* Whole tiles, in a quarter of L2: the rest is for the other operands. */
static int64_t rows_for_products(const tn_candidate *g, int64_t row_bytes) {
    int64_t in_l2 = g->s->target->l2_bytes / 4 / row_bytes;
    return tn_larger(tn_smaller(in_l2, (int64_t)4 * TN_TILE_ROWS), TN_TILE_ROWS);
}

/* As many as L2 holds, or L1 if the halo, which each block computes again, is thin. */
static int64_t rows_for_stencils(const tn_candidate *g, int64_t row_bytes) {
    enum { UNIT = TN_STENCIL_ROWS / 4, THIN_HALO = 2 };
    const tn_target *target = g->s->target;
    int64_t fewest = tn_larger(UNIT, 4 * g->halo),
            in_l1 = target->l1_bytes / row_bytes / UNIT * UNIT;
    int64_t rows =
        in_l1 >= fewest && g->halo <= THIN_HALO ? in_l1 : target->l2_bytes / 2 / row_bytes;
    return tn_larger(tn_smaller(rows, TN_STENCIL_ROWS), fewest);
}

/* As many as half of L1 holds; but rows that reuse an operand would rather spill to L2. */
static int64_t rows_for_maps(const tn_candidate *g, int64_t row_bytes) {
    enum { MOST_ROWS = 256, REUSED_ROWS = 16 };
    const tn_target *target = g->s->target;
    int64_t rows = tn_smaller(target->l1_bytes / 2 / row_bytes, MOST_ROWS);
    if (rows < REUSED_ROWS && reuses_along_rows(g))
        rows = tn_smaller(target->l2_bytes / 2 / row_bytes, REUSED_ROWS);
    return tn_power_of_two(rows + 1) / 2;
}

/* The rows of a block, such that the extent makes at least `blocks` of them. */
static int64_t choose_rows(const tn_candidate *g, int64_t extent, int64_t blocks) {
    tn_scheduler *s = g->s;
    const tn_group *group = &g->group;
    int64_t bytes = count_row_bytes(g);
    /* The lanes run across short rows, so a block is whole vectors of them. */
    if (g->has_short_rows && !group->has_contraction && bytes < TN_SHORT_ROW_BYTES)
        return tn_scale_by_knob(s, TN_KNOB_BLOCK,
                                tn_round_up(tn_larger(s->target->l1_bytes / 2 / bytes, 1),
                                            (int64_t)4 * s->target->vector_bytes));
    int64_t rows = group->has_contraction ? rows_for_products(g, bytes)
                   : group->has_stencil   ? rows_for_stencils(g, bytes)
                                          : rows_for_maps(g, bytes);
    rows = tn_smaller(tn_scale_by_knob(s, TN_KNOB_BLOCK, rows), tn_ceil_div(extent, blocks));
    if (group->has_contraction || group->has_stencil)
        return tn_balance(extent, rows, group->has_contraction ? TN_TILE_ROWS : 1);
    return tn_larger(rows, 1);
}

void tn_write_shared_loops(tn_candidate *g) {
    tn_scheduler *s = g->s;
    tn_group *group = &g->group;
    const tn_stage *sink = group->sink;
    const tn_loop *row = g->members[0].axes[group->row];
    int64_t cycles = 0, batches = 1;
    TN_EACH (member, group->members) {
        int64_t points = 1;
        TN_EACH (axis, member->all_axes)
            points = tn_saturating_mul(points, tn_larger(tn_typical_value(s, axis->extent), 0));
        /* A product's multiply and add are one instruction, and its reads are reused. */
        cycles += tn_count_cycles(s, member, points) / (tn_is_contraction(s->c, member) ? 3 : 1);
    }
    tn_loop_list outer = {0};
    for (int i = 0; i < group->shared; i++) {
        const tn_loop *axis = g->members[0].axes[i];
        if (axis == row)
            continue;
        TN_PUSH(s->c, outer, axis);
        batches = tn_saturating_mul(
            batches, tn_index_is_constant(axis->extent) ? tn_larger(axis->extent->constant, 1) : 1);
    }
    /* The rows decide the members' tiles, and those the order of their sums. */
    int threads = s->threads;
    TN_EACH (member, group->members)
        threads = tn_rounds_by_order(member) ? TN_TYPICAL_THREADS : threads;
    group->rows =
        choose_rows(g, tn_larger(tn_typical_value(s, row->extent), 1),
                    tn_is_worth_threads(s, sink, cycles) ? tn_ceil_div(threads, batches) : 1);
    if (!tn_index_is_constant(row->extent) && group->has_contraction)
        group->rows = tn_round_up(group->rows, TN_TILE_ROWS);
    if (tn_index_is_constant(row->extent))
        group->rows = tn_larger(tn_smaller(group->rows, row->extent->constant), 1);
    const tn_loop *blocks = tn_write_split(s, row, group->rows).outer;
    tn_loop_list order = {0};
    TN_EACH (loop, outer)
        TN_PUSH(s->c, order, loop);
    TN_PUSH(s->c, order, blocks);
    TN_EACH (loop, tn_schedule_of(s, sink)->loops)
        tn_add_loop(s, &order, tn_loop_find(order, loop) < 0 ? loop : NULL);
    tn_write_order(s, sink, order);
    group->site = blocks;
    group->batch_site = outer.count ? outer.items[outer.count - 1] : NULL;
    if (!tn_wants_threads(s, sink, cycles))
        return;
    if (batches % s->threads && batches < (int64_t)4 * s->threads) {
        TN_PUSH(s->c, outer, blocks);
        group->batch_site = NULL;
    }
    TN_PUSH(s->c, s->deferred, (tn_parallel_loops){outer, cycles});
}
