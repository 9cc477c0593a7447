/* The loops of a contraction around its register tile. A block of `b` stays in L2, packed in
 * panels, while each few rows of `a` stay in L1 and meet all of its panels. */
#include "autoschedule/product.h"

enum {
    DEPTH = 1024,
    FEWEST_ROWS = 512,
    UNPACKED_DEPTH = 16,
    PACKED_ROWS = 96,
    MOST_UNROLLED_DEPTH = 8
};

typedef struct nest {
    tn_product p;
    tn_scheduler *s;
    const tn_loop *lanes, *vectors, *rows, *unit_rows,
        *unit_depth;    /* the tile, and its instruction's */
    tn_loop_list terms; /* the reduction within a tile */
    const tn_loop *unrolled_term;
    tn_loop_list passes; /* the reduction outside it */
    int64_t pass_depth, panel_count;
    const tn_loop *panels;
    tn_dimensions tasks; /* batches, blocks of columns and shares of rows: all independent */
    tn_dimensions row_dimensions;
    tn_loop_list outermost; /* serial loops around the tasks */
    bool passes_go_outside; /* so that all the blocks of one pass meet the same rows */
    bool b_is_constant, packs_a, packs_a_once, prefetches, result_holds_totals;
} nest;

static const tn_loop *split_exactly(nest *n, tn_dimension *d, int64_t factor) {
    tn_halves halves = tn_write_split(n->s, d->loop, factor);
    d->loop = halves.outer;
    d->extent = tn_ceil_div(d->extent, factor);
    return halves.inner;
}

static void split_tile(nest *n) {
    tn_product *p = &n->p;
    tn_stage_view *v = p->v;
    const tn_instruction *instruction = p->instruction;
    if (instruction) {
        n->lanes = split_exactly(n, p->column, instruction->columns);
        n->unit_rows = instruction->rows > 1 ? split_exactly(n, p->row, instruction->rows) : NULL;
        n->unit_depth =
            split_exactly(n, v->reducing.items[v->reducing.count - 1], instruction->depth);
    } else {
        n->lanes = tn_split_off(v, p->column, p->next_column ? p->lanes : p->lanes * p->vectors);
    }
    if (p->next_column || instruction)
        n->vectors = tn_split_off(v, p->next_column ? p->next_column : p->column, p->vectors);
    p->column = p->next_column ? p->next_column : p->column;
    n->rows = tn_split_off(v, p->row, p->rows);
}

static int64_t b_element_bytes(const nest *n) {
    const tn_product *p = &n->p;
    return p->instruction ? tn_type_size(p->instruction->b) * p->instruction->depth
                          : tn_type_size(p->v->stage->type);
}

/* The rows of `a` and the totals pass through L2 as well, and another thread may share it. */
static int64_t block_bytes(const nest *n) {
    return n->s->target->l2_bytes / 4;
}

/* An operand that is read where it lies, in long strides, is walked a few rows at a time. */
static bool streams_b(const nest *n) {
    const tn_product *p = &n->p;
    return !p->packs_b &&
           tn_saturating_mul(p->depth, p->width) >
               n->s->target->l2_bytes / 2 / b_element_bytes(n) &&
           p->width > 2 * p->lanes * p->vectors;
}

/* A vector of `a` serves several steps if multiplies can pick lanes; and a small tile needs two
 * steps to pay for its loop. */
static int64_t steps_to_unroll(const tn_product *p) {
    const tn_target *target = p->v->s->target;
    if (target->has_lane_fma)
        return p->instruction ? 4 : p->v->lanes;
    return target->vector_registers <= 16 &&
                   p->v->reducing.items[p->v->reducing.count - 1]->is_fixed
               ? 2
               : 1;
}

static void split_depth(nest *n) {
    tn_product *p = &n->p;
    tn_stage_view *v = p->v;
    /* Another pass means another trip of the totals through memory, so a panel is as deep as
     * fits. */
    int64_t fits = block_bytes(n) / (b_element_bytes(n) * p->lanes * p->vectors);
    bool is_one_block =
        p->width <= p->lanes * p->vectors || v->reducing.count > 1 || p->height <= p->rows;
    int64_t most = streams_b(n)   ? UNPACKED_DEPTH
                   : is_one_block ? tn_larger(fits, DEPTH)
                                  : tn_smaller(tn_larger(fits, DEPTH / 4), DEPTH);
    most = tn_scale_by_knob(n->s, TN_KNOB_DEPTH, most);
    if (tn_rounds_by_order(v->stage))
        most = tn_smaller(most, TN_BLOCK_TERMS);
    tn_loop_list terms = {0};
    n->pass_depth = 1;
    for (int i = v->reducing.count - 1; i >= 0; i--) {
        tn_dimension *d = v->reducing.items[i];
        int64_t room = most / n->pass_depth;
        int64_t taken = !d->is_fixed ? room
                        : d->extent <= room + room / 4
                            ? d->extent
                            : tn_balance(d->extent, room, room >= 64 ? 16 : 1);
        n->pass_depth *= tn_larger(taken, 1);
        int64_t unrolled = steps_to_unroll(p);
        /* Unrolled taps that neighbouring rows share would be kept in registers, of which none is
         * left. */
        bool is_shared = p->row &&
                         p->row->steps[p->a] < tn_saturating_mul(d->steps[p->a], d->extent) &&
                         d->steps[p->a] < tn_saturating_mul(p->row->steps[p->a], p->rows);
        if (!terms.count && !is_shared && d->is_fixed &&
            d->extent <= MOST_UNROLLED_DEPTH / (v->reducing.count > 1 ? 2 : 1)) {
            n->unrolled_term = tn_split_off(v, d, d->extent);
            tn_add_loop(n->s, &terms, n->unrolled_term);
            continue;
        }
        if (!terms.count && unrolled > 1 && d->steps[p->a] == 1 &&
            (taken >= 16 * unrolled || taken % unrolled == 0)) {
            TN_PUSH(n->s->c, terms, n->unrolled_term = tn_split_off(v, d, unrolled));
            taken = tn_ceil_div(taken, unrolled);
        }
        /* Prefetches go in a loop that takes a cache line at a time. */
        int64_t line =
            n->s->target->line_bytes / b_element_bytes(n) / (n->unrolled_term ? unrolled : 1);
        if (n->prefetches && terms.count == (n->unrolled_term != NULL) && taken > line &&
            line > 1) {
            tn_add_loop(n->s, &terms, tn_split_off(v, d, line));
            taken = tn_ceil_div(taken, line);
        }
        tn_add_loop(n->s, &terms, tn_split_off(v, d, taken));
    }
    for (int i = terms.count - 1; i >= 0; i--)
        TN_PUSH(n->s->c, n->terms, terms.items[i]);
    TN_EACH (d, v->reducing)
        tn_add_loop(n->s, &n->passes, d->loop);
}

static int64_t iterations(tn_dimensions dimensions) {
    int64_t count = 1;
    TN_EACH (d, dimensions)
        count = tn_saturating_mul(count, d->is_fixed ? d->extent : 1);
    return tn_smaller(count, INT32_MAX);
}

/* The work of the busiest thread, in tiles, if tasks have this many panels and rows are cut in
 * shares. */
static double busiest(const nest *n, int64_t threads, int64_t panels, int64_t shares) {
    const tn_product *p = &n->p;
    int64_t all = tn_smaller(p->column->extent, INT32_MAX), blocks = tn_ceil_div(all, panels);
    int64_t tasks = tn_ceil_div(tn_saturating_mul(iterations(n->tasks), blocks * shares), threads);
    int64_t row_tiles =
        tn_ceil_div(n->row_dimensions.count ? n->row_dimensions.items[0]->extent : 1, shares);
    double rows = (double)row_tiles * (double)iterations(n->row_dimensions) /
                  (double)(n->row_dimensions.count && n->row_dimensions.items[0]->is_fixed
                               ? n->row_dimensions.items[0]->extent
                               : 1);
    double columns =
        threads == 1 ? (double)all * (double)iterations(n->tasks) : (double)tasks * (double)panels;
    /* Fetching a panel costs about one tile's work, and fetching a tile's rows a tenth of that. */
    return columns * (rows + 1) + (double)tasks * rows / 10;
}

/* Cuts the columns into blocks that fit the cache, and the rows into shares if threads need
 * more. */
static void split_blocks(nest *n) {
    tn_product *p = &n->p;
    tn_stage_view *v = p->v;
    tn_scheduler *s = n->s;
    int64_t panel_bytes = n->pass_depth * p->lanes * p->vectors * b_element_bytes(n);
    int64_t room = streams_b(n) ? block_bytes(n) * n->pass_depth / tn_larger(p->height, 8)
                                : block_bytes(n) + block_bytes(n) / 8;
    int64_t most = tn_larger(tn_scale_by_knob(s, TN_KNOB_BLOCK, room) / panel_bytes, 1);
    /* A small panel stays in L1 instead, while the rows come from L2. */
    if (panel_bytes <= s->target->l1_bytes / 2 && p->packs_b && !n->b_is_constant && !n->packs_a &&
        !v->member && v->accesses.items[p->a].bytes <= block_bytes(n) && n->pass_depth >= 64 &&
        v->reducing.count == 1)
        most = 1;
    int64_t threads =
        v->may_use_threads && tn_wants_threads(s, v->stage, p->cycles) ? s->threads : 1;
    int64_t panels = p->column->is_fixed ? tn_balance(p->column->extent, most, 1) : most;
    tn_dimension *first = n->row_dimensions.count ? n->row_dimensions.items[0] : NULL;
    /* The rows that meet each block in turn must stay in L3. */
    int64_t room_in_l3 = s->target->l3_bytes / 8 / v->accesses.items[p->a].size;
    bool has_enough =
        p->column->is_fixed ? tn_ceil_div(p->column->extent, panels) >= 8 * threads : threads == 1;
    n->passes_go_outside = n->passes.count == 1 && !n->tasks.count && first && has_enough &&
                           n->result_holds_totals &&
                           (!first->is_fixed || p->height * p->depth > room_in_l3);
    int64_t kept_rows =
        tn_larger(room_in_l3 / (n->passes_go_outside ? n->pass_depth : p->depth), FEWEST_ROWS);
    int64_t fewest =
        first && p->column->extent > panels
            ? tn_smaller(tn_ceil_div(p->height, kept_rows + kept_rows / 8), first->extent)
            : 1;
    int64_t shares = fewest;
    for (int64_t narrower = panels;
         p->column->is_fixed && threads > 1 && narrower >= tn_larger(panels / 64, 1); narrower--)
        for (int64_t more = fewest; more <= (first && first->is_fixed && !n->passes_go_outside
                                                 ? tn_smaller(fewest + threads - 1, first->extent)
                                                 : fewest);
             more++)
            if (busiest(n, threads, narrower, more) < busiest(n, threads, panels, shares) * 0.995) {
                panels = narrower;
                shares = more;
            }
    n->panel_count = panels;
    n->panels = tn_split_off(v, p->column, panels);
    /* With a run-time number of rows and too few blocks, each thread takes some of the rows. */
    bool is_open = first && !first->is_fixed && n->row_dimensions.count == 1 && !v->member;
    bool lacks_tasks =
        is_open && p->column->is_fixed && iterations(n->tasks) * p->column->extent < threads;
    if (shares > 1 || lacks_tasks || (is_open && p->column->extent > 1)) {
        tn_dimension *share = tn_duplicate(s->c, first, sizeof *first);
        int64_t taken = !is_open
                            ? tn_ceil_div(first->extent, shares)
                            : tn_ceil_div(lacks_tasks ? PACKED_ROWS : 2 * FEWEST_ROWS, p->rows);
        first->loop = tn_split_off(v, share, taken);
        first->extent = taken;
        if (n->passes_go_outside)
            tn_add_loop(s, &n->outermost, share->loop);
        else
            TN_PUSH(s->c, n->tasks, share);
    }
    TN_PUSH(s->c, n->tasks, p->column);
}

static void sort_out(nest *n) {
    tn_product *p = &n->p;
    TN_EACH (d, p->v->plain) {
        if (d == p->column || !d->loop)
            continue;
        if (d->steps[p->a] && !d->steps[p->b])
            TN_PUSH(n->s->c, n->row_dimensions, d);
        else
            TN_PUSH(n->s->c, n->tasks, d);
    }
}

static bool can_copy(const tn_product *p, int access) {
    return p->v->accesses.items[access].source->kind != TN_STAGE_PACK;
}

static bool is_windowed(const tn_product *p) {
    const tn_access *a = &p->v->accesses.items[p->a];
    /* Its bounding box must follow from the sizes. */
    tn_vars vars = tn_node_vars(p->v->s->c, a->read);
    TN_EACH (var, vars)
        if (var->is_scalar)
            return false;
    for (int d = 1; d < a->read->count; d++)
        if (a->read->operands[d]->uses.buffers)
            return false;
    const tn_stage *stage = p->v->stage;
    return !tn_node_is_true(a->read->operands[0]) && can_copy(p, p->a) && !stage->limits.count &&
           !stage->for_axes.count && stage->home == TN_NO_STAGE &&
           !tn_same_tensor(a->source, p->v->accesses.items[p->b].source);
}

bool tn_product_packs_a(const tn_product *p) {
    const tn_stage_view *v = p->v;
    const tn_access *a = &v->accesses.items[p->a];
    int64_t step = TN_UNEVEN;
    TN_EACH (d, v->reducing)
        step = tn_smaller(step, d->steps[p->a]);
    if (!v->reducing.count || !can_copy(p, p->a) || is_windowed(p) || !p->row ||
        tn_same_tensor(a->source, v->accesses.items[p->b].source))
        return false;
    if (p->instruction)
        return step != 1 || p->instruction->rows > 1 || tn_type_size(p->instruction->a) != a->size;
    bool is_far = step >= (int64_t)4 * v->s->target->line_bytes / a->size &&
                  a->bytes > v->s->target->l1_bytes;
    return (is_far && p->width > p->lanes * p->vectors) || tn_type_is_storage(a->source->type);
}

/* The loop just outside `loop`, if the stage's schedule may put something there. */
static const tn_loop *outside(const nest *n, const tn_loop *loop) {
    tn_loop_list loops = tn_schedule_of(n->p.v->s, n->p.v->stage)->loops;
    int at = tn_loop_find(loops, loop);
    return at > 0 ? loops.items[at - 1] : NULL;
}

static void pack_b(nest *n, const tn_loop *site) {
    tn_stage_view *v = n->p.v;
    const tn_stage *source = v->accesses.items[n->p.b].source;
    const tn_group *group = v->member ? v->member->group : NULL;
    if (!n->p.packs_b || !can_copy(&n->p, n->p.b))
        return;
    if (n->b_is_constant || !group) {
        const tn_stage *pack =
            tn_write_copy(n->s, TN_STEP_PACK, v->stage, source, n->b_is_constant ? NULL : site);
        if (n->prefetches && v->accesses.items[n->p.b].bytes > n->s->target->l2_bytes / 2)
            tn_write_prefetch(n->s, pack, site, 1);
        return;
    }
    /* An operand that does not move with the rows is packed once for all of them. */
    const tn_member *own = tn_member_of(n->s, tn_writer_of(n->s, source));
    bool moves = (own && own->group == group) ||
                 tn_node_varies_with(n->s->c, n->p.b_value, v->member->axes[group->row]);
    if (moves || group->sink->id == v->stage->id) {
        tn_write_copy(n->s, TN_STEP_PACK, v->stage, source, moves ? site : group->batch_site);
        return;
    }
    const tn_stage *pack = tn_write_copy(n->s, TN_STEP_PACK, v->stage, source, NULL);
    if (group->batch_site)
        tn_write(n->s, TN_STEP_COMPUTE_AT, pack, group->sink->name, group->batch_site);
}

static void mark_tile(nest *n, const tn_loop *first) {
    tn_scheduler *s = n->s;
    const tn_stage *stage = n->p.v->stage;
    tn_write_mark(s, TN_STEP_UNROLL, n->unrolled_term);
    if (!n->p.instruction && n->terms.count && n->lanes &&
        n->p.depth * n->p.rows * n->p.vectors >= 1024) {
        tn_write(s, TN_STEP_TENSORIZE, stage, "multiply_tile", first);
        return;
    }
    tn_write_mark(s, TN_STEP_UNROLL, n->rows);
    tn_write_mark(s, TN_STEP_UNROLL, n->vectors);
    if (n->p.instruction)
        tn_write(s, TN_STEP_TENSORIZE, stage, n->p.instruction->name,
                 n->unit_rows ? n->unit_rows : n->lanes);
    else
        tn_write_mark(s, TN_STEP_VECTORIZE, n->lanes);
}

/* Rows that several blocks of columns meet are packed once for all, if L3 holds them. */
static bool should_pack_a_once(const nest *n) {
    const tn_product *p = &n->p;
    const tn_stage_view *v = p->v;
    const tn_access *a = &v->accesses.items[p->a];
    bool is_small = n->row_dimensions.count && n->row_dimensions.items[0]->is_fixed &&
                    a->bytes <= n->s->target->l3_bytes / 8;
    TN_EACH (d, v->reducing)
        is_small &= d->is_fixed;
    TN_EACH (d, n->tasks)
        is_small &= d->is_fixed && (d == p->column || !d->steps[p->b]);
    return n->packs_a && !v->member &&
           ((is_small && p->column->loop) || tn_is_constant(n->s, p->a_value));
}

/* The first loop of each level of the nest. */
typedef struct levels {
    const tn_loop *passes, *block, *rows, *tile;
} levels;

static levels write_order(nest *n) {
    tn_scheduler *s = n->s;
    tn_product *p = &n->p;
    const tn_loop *packed_rows = NULL;
    if (n->packs_a && !n->packs_a_once && n->row_dimensions.count == 1)
        packed_rows = tn_split_off(
            p->v, n->row_dimensions.items[0],
            tn_ceil_div(PACKED_ROWS, p->rows * (p->instruction ? p->instruction->rows : 1)));
    if (n->passes_go_outside) {
        TN_PUSH(s->c, n->outermost, n->passes.items[0]);
        n->passes.count = 0;
        tn_write_order(s, p->v->stage, n->outermost);
    }
    tn_loop_list inner = n->passes;
    int block_at = inner.count;
    TN_EACH (d, n->row_dimensions)
        tn_add_loop(s, &inner, d->loop);
    int rows_at = inner.count;
    tn_add_loop(s, &inner, packed_rows);
    tn_add_loop(s, &inner, n->panels);
    int tile_at = inner.count;
    TN_EACH (loop, n->terms)
        TN_PUSH(s->c, inner, loop);
    const tn_loop *tile[] = {n->rows, n->vectors, n->unit_rows, n->lanes, n->unit_depth};
    for (int i = 0; i < TN_COUNT(tile); i++)
        tn_add_loop(s, &inner, tile[i]);
    TN_ASSERT(s->c, inner.items && inner.count > tile_at);
    tn_arrange(p->v, n->tasks, inner, p->cycles);
    return (levels){inner.items[0], inner.items[block_at], inner.items[rows_at],
                    inner.items[tile_at]};
}

static void fetch_a(nest *n, levels at) {
    tn_scheduler *s = n->s;
    const tn_product *p = &n->p;
    const tn_stage_view *v = p->v;
    const tn_stage *a = v->accesses.items[p->a].source;
    if (is_windowed(p)) {
        /* Each block of columns would make its own window, so many share one. */
        bool is_local =
            v->member || (n->row_dimensions.count > 1 && iterations(n->tasks) <= s->threads);
        tn_write_copy(s, TN_STEP_WINDOW, v->stage, a, is_local ? outside(n, at.block) : NULL);
        return;
    }
    if (n->packs_a)
        a = tn_write_copy(s, TN_STEP_PACK, v->stage, a,
                          n->packs_a_once ? NULL : outside(n, at.rows));
    bool is_far =
        v->accesses.items[p->a].bytes > s->target->l2_bytes / 2 && (n->packs_a_once || !n->packs_a);
    if (n->prefetches && is_far && v->reducing.count == 1 && can_copy(p, p->a) &&
        n->row_dimensions.count)
        tn_write_prefetch(s, a, n->row_dimensions.items[n->row_dimensions.count - 1]->loop, 1);
}

static void fetch_b(nest *n, levels at) {
    enum { MANY_PANELS = 16 };
    pack_b(n, outside(n, at.block));
    if (!streams_b(n) || !can_copy(&n->p, n->p.b) || !n->passes.count)
        return;
    /* Along a long row, a little ahead; else the rows of the next pass. */
    const tn_stage *b = n->p.v->accesses.items[n->p.b].source;
    if (n->panel_count >= MANY_PANELS)
        tn_write_prefetch(n->s, b, n->panels, 2);
    else
        tn_write_prefetch(n->s, b, n->passes.items[n->passes.count - 1], 1);
}

static bool should_prefetch(const nest *n) {
    enum { SHALLOWEST = 128 };
    const tn_product *p = &n->p;
    const tn_stage_view *v = p->v;
    int64_t l2 = n->s->target->l2_bytes, b_bytes = v->accesses.items[p->b].bytes;
    bool is_matrix = v->reducing.count == 1 || (p->height < FEWEST_ROWS / 2 && b_bytes > l2);
    return is_matrix && !v->member && p->row && p->depth >= SHALLOWEST && !streams_b(n) &&
           tn_larger(v->accesses.items[p->a].bytes, b_bytes) > l2 / 2;
}

bool tn_schedule_contraction(tn_stage_view *v) {
    nest n = {.s = v->s};
    tn_merge_dimensions(v, &v->plain);
    if (!tn_product_choose(v, &n.p))
        return false;
    tn_sort_dimensions(v->reducing, n.p.a);
    n.b_is_constant = tn_is_constant(v->s, n.p.b_value) && !tn_is_prepared(v->s, v->stage);
    n.packs_a = tn_product_packs_a(&n.p);
    n.result_holds_totals =
        v->result->type == v->stage->type && v->plain.items[v->plain.count - 1] != n.p.row;
    n.prefetches = should_prefetch(&n);
    split_tile(&n);
    split_depth(&n);
    sort_out(&n);
    split_blocks(&n);
    n.packs_a_once = should_pack_a_once(&n);
    levels at = write_order(&n);
    if (n.passes.count && !n.result_holds_totals && outside(&n, at.passes))
        tn_write(n.s, TN_STEP_CACHE_WRITE, v->stage, NULL, outside(&n, at.passes));
    fetch_b(&n, at);
    fetch_a(&n, at);
    mark_tile(&n, at.tile);
    tn_block_long_sum(n.s, v->stage, at.tile);
    return true;
}
