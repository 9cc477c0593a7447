/* Cuts a product into blocks for the caches, and into tasks for threads. */
#include "autoschedule/product/nest.h"

static int64_t panel_bytes(const tn_product *n) {
    return n->pass_depth * n->tile_columns * tn_b_element_bytes(n);
}

/* The work of the busiest thread, in tiles, if tasks have this many panels and rows are cut in
 * shares. */
static double busiest(const tn_product *n, int64_t threads, int64_t panels, int64_t shares) {
    int64_t all = tn_smaller(n->column->extent, INT32_MAX), blocks = tn_ceil_div(all, panels);
    int64_t tasks =
        tn_ceil_div(tn_saturating_mul(tn_fixed_iterations(n->tasks), blocks * shares), threads);
    int64_t row_tiles =
        tn_ceil_div(n->row_dimensions.count ? n->row_dimensions.items[0]->extent : 1, shares);
    double rows = (double)row_tiles * (double)tn_fixed_iterations(n->row_dimensions) /
                  (double)(n->row_dimensions.count && n->row_dimensions.items[0]->is_fixed
                               ? n->row_dimensions.items[0]->extent
                               : 1);
    double columns = threads == 1 ? (double)all * (double)tn_fixed_iterations(n->tasks)
                                  : (double)tasks * (double)panels;
    /* Fetching a panel costs about one tile's work, and fetching a tile's rows a tenth of that. */
    return columns * (rows + 1) + (double)tasks * rows / 10;
}

/* A small panel that has just been packed can stay in L1, while all of `a` comes from L2. */
static bool keeps_panel_in_l1(const tn_product *n) {
    enum { SHALLOWEST = 64 };
    const tn_stage_view *v = n->v;
    bool is_fresh = n->packs_b && !n->roles->b_is_constant;
    const tn_access *a = &v->accesses.items[n->roles->largest_a];
    if (!is_fresh || v->member || n->pass_depth < SHALLOWEST)
        return false;
    /* Windows that overlap are packed from what is in cache, so a larger block saves nothing. */
    if (tn_repeats_elements(&v->accesses.items[n->roles->largest_b], 4))
        return a->tensor_bytes <= n->s->target->l2_bytes / 2;
    return !n->packs_a && v->reducing.count == 1 && a->bytes <= tn_block_bytes(n) &&
           panel_bytes(n) <= n->s->target->l1_bytes / 2;
}

/* A share of the rows stays in cache while it meets all the columns, so it goes outside those. */
static void add_share(tn_product *n, tn_dimension *share) {
    TN_PUSH(n->s->c, n->tasks, share);
    for (tn_dimension **at = &n->tasks.items[n->tasks.count - 1];
         at > n->tasks.items && n->roles->columns & tn_set_of(at[-1]->number); at--) {
        at[0] = at[-1];
        at[-1] = share;
    }
}

/* Cuts the columns into blocks that fit the cache, and the rows into shares if threads need
 * more. */
static void split_blocks(tn_product *n) {
    const tn_roles *roles = n->roles;
    tn_stage_view *v = n->v;
    tn_scheduler *s = n->s;
    int64_t room = tn_streams_b(n) ? tn_block_bytes(n) * n->pass_depth / tn_larger(roles->height, 8)
                                   : tn_block_bytes(n) + tn_block_bytes(n) / 8;
    int64_t most = tn_larger(tn_scale_by_knob(s, TN_KNOB_BLOCK, room) / panel_bytes(n), 1);
    most = keeps_panel_in_l1(n) ? 1 : most;
    /* A `when` may bound the columns, and a small pack then fits on the stack. */
    if (!n->column->is_fixed)
        most = tn_smaller(
            most, tn_larger(tn_index_greatest(s->c, tn_measure_loop(s, n->column->loop).span), 1));
    int64_t threads =
        v->may_use_threads && tn_wants_threads(s, v->stage, n->cycles) ? s->threads : 1;
    int64_t panels = n->column->is_fixed ? tn_balance(n->column->extent, most, 1) : most;
    tn_dimension *first = n->row_dimensions.count ? n->row_dimensions.items[0] : NULL;
    /* The rows that meet each block in turn must stay in L3. */
    int64_t room_in_l3 = s->target->l3_bytes / 8 / v->accesses.items[roles->largest_a].size;
    bool has_enough =
        n->column->is_fixed ? tn_ceil_div(n->column->extent, panels) >= 8 * threads : threads == 1;
    n->passes_go_outside = n->passes.count == 1 && !n->tasks.count && first && has_enough &&
                           n->result_holds_totals &&
                           (!first->is_fixed || roles->height * roles->depth > room_in_l3);
    int64_t kept_rows = tn_larger(
        room_in_l3 / (n->passes_go_outside ? n->pass_depth : roles->depth), TN_FEWEST_ROWS);
    int64_t fewest =
        first && (n->column->extent > panels || (n->packs_a && tn_count_column_tasks(n) > 1))
            ? tn_smaller(tn_ceil_div(roles->height, kept_rows + kept_rows / 8), first->extent)
            : 1;
    int64_t shares = fewest;
    for (int64_t narrower = panels;
         n->column->is_fixed && threads > 1 && narrower >= tn_larger(panels / 64, 1); narrower--)
        for (int64_t more = fewest; more <= (first && first->is_fixed && !n->passes_go_outside
                                                 ? tn_smaller(fewest + threads - 1, first->extent)
                                                 : fewest);
             more++)
            if (busiest(n, threads, narrower, more) < busiest(n, threads, panels, shares) * 0.995) {
                panels = narrower;
                shares = more;
            }
    /* Loops with ranges cannot be fused, so the rows alone must make enough tasks. */
    if (threads > 2 && v->stage->limits.count && first && first->is_fixed && !n->passes_go_outside)
        shares = tn_larger(shares, tn_smaller(2 * threads, first->extent));
    n->panel_count = panels;
    n->row_shares = shares;
    tn_add_loop(s, &n->panels, tn_split_off(v, n->column, panels));
    /* With a run-time number of rows and too few blocks, each thread takes some of the rows. */
    bool is_open = first && !first->is_fixed && n->row_dimensions.count == 1 && !v->member;
    bool lacks_tasks = is_open && n->column->is_fixed &&
                       tn_fixed_iterations(n->tasks) * n->column->extent < threads;
    if (shares > 1 || lacks_tasks || (is_open && n->column->extent > 1)) {
        tn_dimension *share = tn_duplicate(s->c, first, sizeof *first);
        int64_t taken =
            !is_open ? tn_ceil_div(first->extent, shares)
                     : tn_ceil_div(lacks_tasks ? TN_PACKED_ROWS : 2 * TN_FEWEST_ROWS, n->tile_rows);
        first->loop = tn_split_off(v, share, taken);
        first->extent = taken;
        if (n->passes_go_outside)
            tn_add_loop(s, &n->outermost, share->loop);
        else
            add_share(n, share);
    }
    TN_PUSH(s->c, n->tasks, n->column);
}

/* The nearer a dimension's elements lie in the operand or the output, the further in it goes. */
static void sort_by_nearness(tn_dimensions dimensions, int access) {
    for (int i = 1; i < dimensions.count; i++)
        for (tn_dimension **at = &dimensions.items[i]; at > dimensions.items; at--) {
            tn_dimension *d = at[0], *before = at[-1];
            if (tn_smaller(before->steps[access], before->steps[TN_OUTPUT]) >=
                tn_smaller(d->steps[access], d->steps[TN_OUTPUT]))
                break;
            at[0] = before;
            at[-1] = d;
        }
}

/* Makes each dimension one of the rows, the panels or the tasks. A block takes whole dimensions of
 * columns as long as they leave room, and cuts the next. */
static void assign_dimensions(tn_product *n) {
    tn_dimensions columns = {0};
    TN_EACH (d, n->v->plain) {
        tn_set own = tn_set_of(d->number);
        if (d->loop && d != n->column)
            TN_PUSH(n->s->c,
                    *(n->roles->rows & own      ? &n->row_dimensions
                      : n->roles->columns & own ? &columns
                                                : &n->tasks),
                    d);
    }
    sort_by_nearness(n->row_dimensions, n->roles->largest_a);
    sort_by_nearness(columns, n->roles->largest_b);
    while (columns.count && n->column->is_fixed && !tn_streams_b(n) &&
           n->column->extent <= tn_block_bytes(n) / 2 / panel_bytes(n)) {
        tn_add_loop(n->s, &n->panels, n->column->loop);
        n->tile_columns *= n->column->extent;
        n->column = columns.items[--columns.count];
    }
    TN_EACH (d, columns)
        TN_PUSH(n->s->c, n->tasks, d);
}

void tn_split_product_blocks(tn_product *n) {
    assign_dimensions(n);
    split_blocks(n);
}
