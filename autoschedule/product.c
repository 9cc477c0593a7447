/* The loops of a contraction around its register tile. A block of `b` stays in L2, packed in
 * panels, while each few rows of `a` stay in L1 and meet all of its panels. */
#include "autoschedule/product.h"

#include "autoschedule/nest.h"

#include <math.h>

enum {
    DEPTH = 1024,
    FEWEST_ROWS = 512,
    UNPACKED_DEPTH = 16,
    PACKED_ROWS = 96,
    MOST_UNROLLED_DEPTH = 8
};

typedef struct nest {
    const tn_model *m;
    const tn_tiling *t;
    const tn_roles *p;
    tn_stage_view *v;
    tn_scheduler *s;
    tn_set packed;
    int64_t cycles;
    int64_t tile_rows, tile_columns;
    tn_dimension *row, *column;   /* the innermost of the tile's rows; the one that blocks cut */
    tn_loop_list unrolled, lanes; /* the tile; an instruction's loops count as its lanes */
    const tn_loop *partners[TN_MAX_RANK]; /* by the axes of a fitted intrinsic */
    tn_loop_list terms;                   /* the reduction within a tile */
    const tn_loop *unrolled_term;
    tn_loop_list unrolled_terms; /* those of an embedded sum, and the squeezed one */
    const tn_loop *squeezed;     /* the steps that share a byte of `b` */
    tn_loop_list passes;         /* the reduction outside it */
    int64_t pass_depth, panel_count, row_shares;
    tn_loop_list panels; /* of a block, innermost first */
    tn_dimensions tasks; /* batches, blocks of columns and shares of rows: all independent */
    tn_dimensions row_dimensions;
    tn_loop_list outermost; /* serial loops around the tasks */
    bool passes_go_outside; /* so that all the blocks of one pass meet the same rows */
    bool packs_a, packs_b, packs_a_once, prefetches, result_holds_totals;
} nest;

static const tn_loop *split_exactly(nest *n, tn_dimension *d, int64_t factor) {
    tn_halves halves = tn_write_split(n->s, d->loop, factor);
    d->loop = halves.outer;
    d->extent = tn_ceil_div(d->extent, factor);
    return halves.inner;
}

/* Whether the tile is one call of a function that the schedule has asked for. */
static bool is_call(const nest *n) {
    return n->t->fitting && !tn_pattern_is_instruction(n->t->fitting->pattern);
}

static int64_t most_depth(const nest *n);

/* A size name takes a whole pass of the reduction, or all of it if the intrinsic overwrites. */
static void split_for_intrinsic(nest *n, tn_tiling *rest) {
    const tn_fitting *fitting = n->t->fitting;
    const tn_stage *definition = fitting->pattern->stage;
    bool overwrites = definition->reduction && definition->initial != fitting->pattern->output;
    TN_EACH (axis, fitting->pattern->axes) {
        if (fitting->dimensions[axis_at] < 0)
            continue;
        tn_dimension *d = n->m->dimensions.items[fitting->dimensions[axis_at]];
        int64_t room = tn_larger(most_depth(n) / n->pass_depth, 1);
        int64_t taken = !axis->extent->count ? axis->extent->constant
                        : !axis->reduces     ? rest->widths[d->number]
                        : !d->is_fixed       ? room
                        : overwrites || d->extent <= room + room / 4
                            ? tn_larger(d->extent, 1)
                            : tn_balance(d->extent, room, room >= 64 ? 16 : 1);
        if (axis->reduces && axis->extent->count &&
            (overwrites || (d->is_fixed && taken == d->extent))) {
            n->partners[axis_at] = d->loop;
            d->loop = NULL;
            d->extent = 1;
        } else {
            n->partners[axis_at] = split_exactly(n, d, taken);
        }
        TN_PUSH(n->s->c, n->lanes, n->partners[axis_at]);
        rest->widths[d->number] = (int)(rest->widths[d->number] / taken);
        n->pass_depth *= axis->reduces ? taken : 1;
    }
}

static void split_tile(nest *n) {
    tn_tiling rest = *n->t;
    const tn_instruction *instruction = rest.instruction;
    if (rest.fitting) {
        split_for_intrinsic(n, &rest);
    } else if (instruction) {
        if (instruction->rows > 1) {
            TN_PUSH(n->s->c, n->lanes, split_exactly(n, n->row, instruction->rows));
            rest.widths[n->row->number] /= instruction->rows;
        }
        TN_PUSH(n->s->c, n->lanes, split_exactly(n, n->column, instruction->columns));
        rest.widths[n->column->number] /= instruction->columns;
        TN_PUSH(
            n->s->c, n->lanes,
            split_exactly(n, n->v->reducing.items[n->v->reducing.count - 1], instruction->depth));
    }
    tn_split_tile(n->m, &rest, rest.unrolled & n->p->rows, &n->unrolled);
    tn_split_tile(n->m, &rest, rest.unrolled & ~n->p->rows, &n->unrolled);
    tn_split_tile(n->m, &rest, rest.lanes, instruction || rest.fitting ? &n->unrolled : &n->lanes);
}

/* For one column and one step of the reduction. */
static int64_t b_element_bytes(const nest *n) {
    const tn_instruction *instruction = n->t->instruction;
    if (n->t->fitting)
        return n->v->accesses.items[n->p->largest_b].size;
    return instruction
               ? tn_type_size(instruction->b) * instruction->depth
               : tn_type_size(n->v->stage->type) * __builtin_popcountll(n->p->b & n->m->operands);
}

/* The rows of `a` and the totals pass through L2 as well, and another thread may share it. */
static int64_t block_bytes(const nest *n) {
    return n->s->target->l2_bytes / 4;
}

static int64_t panel_bytes(const nest *n) {
    return n->pass_depth * n->tile_columns * b_element_bytes(n);
}

/* An operand that is read where it lies, in long strides, is walked a few rows at a time. */
static bool streams_b(const nest *n) {
    const tn_roles *p = n->p;
    const tn_access *b = &n->v->accesses.items[p->largest_b];
    return !n->packs_b && p->height < 4 * n->tile_rows && b->bytes / 2 <= b->tensor_bytes &&
           tn_saturating_mul(p->depth, p->width) >
               n->s->target->l2_bytes / 2 / b_element_bytes(n) &&
           p->width > 2 * n->tile_columns;
}

/* A vector of `a` serves several steps if multiplies can pick lanes; and a small tile needs two
 * steps to pay for its loop. */
static int64_t steps_to_unroll(const nest *n) {
    const tn_target *target = n->v->s->target;
    if (target->has_lane_fma)
        return n->t->instruction ? 4 : n->v->lanes;
    return target->vector_registers <= 16 &&
                   n->v->reducing.items[n->v->reducing.count - 1]->is_fixed
               ? 2
               : 1;
}

/* Weights of a few bits are prepared several to a byte, and taken apart in the tile. */
static void split_squeezed(nest *n, tn_loop_list *terms) {
    if (n->t->fitting || !n->p->b_is_constant || !(n->packed & tn_set_of(n->p->largest_b)) ||
        !n->v->reducing.count)
        return;
    tn_dimension *d = n->v->reducing.items[n->v->reducing.count - 1];
    int count = tn_fields_in_a_byte(n->s, n->v->accesses.items[n->p->largest_b].read);
    while (count > 1 && d->is_fixed && d->extent % count)
        count /= 2;
    if (count < 2 || !d->steps[n->p->largest_b])
        return;
    n->squeezed = split_exactly(n, d, count);
    n->pass_depth = count;
    TN_PUSH(n->s->c, n->unrolled_terms, n->squeezed);
    TN_PUSH(n->s->c, *terms, n->squeezed);
}

/* An embedded sum lies in the tile whole, and its first few steps are unrolled. */
static void take_inner_sum(nest *n, tn_dimension *d, tn_loop_list *terms) {
    int64_t room = MOST_UNROLLED_DEPTH / n->pass_depth;
    n->pass_depth *= d->extent;
    while (room > 1 && room < d->extent && d->extent % room)
        room--;
    const tn_loop *steps = tn_split_off(n->v, d, room);
    tn_add_loop(n->s, &n->unrolled_terms, steps);
    tn_add_loop(n->s, terms, steps);
    tn_add_loop(n->s, terms, d->loop);
    d->loop = NULL;
}

/* Another pass means another trip of the totals through memory, so a panel is as deep as fits. */
static int64_t most_depth(const nest *n) {
    const tn_roles *p = n->p;
    const tn_stage_view *v = n->v;
    int64_t fits = block_bytes(n) / (b_element_bytes(n) * n->tile_columns);
    bool is_one_block =
        p->width <= n->tile_columns || v->reducing.count > 1 || p->height <= n->tile_rows;
    int64_t most = streams_b(n)   ? UNPACKED_DEPTH
                   : is_one_block ? tn_larger(fits, DEPTH)
                                  : tn_smaller(tn_larger(fits, DEPTH / 4), DEPTH);
    most = tn_scale_by_knob(n->s, TN_KNOB_DEPTH, most);
    return tn_rounds_by_order(v->stage) ? tn_smaller(most, TN_BLOCK_TERMS) : most;
}

static void split_depth(nest *n) {
    const tn_roles *p = n->p;
    tn_stage_view *v = n->v;
    int64_t most = most_depth(n);
    tn_loop_list terms = {0};
    split_squeezed(n, &terms);
    for (int i = v->reducing.count - 1; i >= 0; i--) {
        tn_dimension *d = v->reducing.items[i];
        if (d->level) {
            take_inner_sum(n, d, &terms);
            continue;
        }
        int64_t room = tn_larger(most / n->pass_depth, 1);
        int64_t longest = d->loop && !tn_loop_is_endless(d->loop)
                              ? tn_index_greatest(n->s->c, tn_measure_loop(n->s, d->loop).span)
                              : INT64_MAX;
        if (!d->is_fixed && longest <= room && !n->prefetches && steps_to_unroll(n) == 1) {
            n->pass_depth *= tn_larger(longest, 1);
            tn_add_loop(n->s, &terms, d->loop);
            d->loop = NULL;
            continue;
        }
        int64_t taken = !d->is_fixed ? room
                        : d->extent <= room + room / 4
                            ? d->extent
                            : tn_balance(d->extent, room, room >= 64 ? 16 : 1);
        n->pass_depth *= tn_larger(taken, 1);
        if (is_call(n)) {
            tn_add_loop(n->s, &terms, tn_split_off(v, d, taken));
            continue;
        }
        int64_t unrolled = steps_to_unroll(n);
        /* Unrolled taps that neighbouring rows share would be kept in registers, of which none is
         * left. */
        bool is_shared =
            n->row &&
            n->row->steps[p->largest_a] < tn_saturating_mul(d->steps[p->largest_a], d->extent) &&
            d->steps[p->largest_a] < tn_saturating_mul(n->row->steps[p->largest_a], n->tile_rows);
        if (!terms.count && !is_shared && d->is_fixed &&
            d->extent <= MOST_UNROLLED_DEPTH / (v->reducing.count > 1 ? 2 : 1)) {
            n->unrolled_term = tn_split_off(v, d, d->extent);
            tn_add_loop(n->s, &terms, n->unrolled_term);
            continue;
        }
        if (!terms.count && unrolled > 1 && d->steps[p->largest_a] == 1 &&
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
    int64_t all = tn_smaller(n->column->extent, INT32_MAX), blocks = tn_ceil_div(all, panels);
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
    const tn_roles *p = n->p;
    tn_stage_view *v = n->v;
    tn_scheduler *s = n->s;
    int64_t room = streams_b(n) ? block_bytes(n) * n->pass_depth / tn_larger(p->height, 8)
                                : block_bytes(n) + block_bytes(n) / 8;
    int64_t most = tn_larger(tn_scale_by_knob(s, TN_KNOB_BLOCK, room) / panel_bytes(n), 1);
    /* A small panel stays in L1 instead, while the rows come from L2. */
    if (panel_bytes(n) <= s->target->l1_bytes / 2 && n->packs_b && !n->p->b_is_constant &&
        !n->packs_a && !v->member && v->accesses.items[p->largest_a].bytes <= block_bytes(n) &&
        n->pass_depth >= 64 && v->reducing.count == 1)
        most = 1;
    int64_t threads =
        v->may_use_threads && tn_wants_threads(s, v->stage, n->cycles) ? s->threads : 1;
    int64_t panels = n->column->is_fixed ? tn_balance(n->column->extent, most, 1) : most;
    tn_dimension *first = n->row_dimensions.count ? n->row_dimensions.items[0] : NULL;
    /* The rows that meet each block in turn must stay in L3. */
    int64_t room_in_l3 = s->target->l3_bytes / 8 / v->accesses.items[p->largest_a].size;
    bool has_enough =
        n->column->is_fixed ? tn_ceil_div(n->column->extent, panels) >= 8 * threads : threads == 1;
    n->passes_go_outside = n->passes.count == 1 && !n->tasks.count && first && has_enough &&
                           n->result_holds_totals &&
                           (!first->is_fixed || p->height * p->depth > room_in_l3);
    int64_t kept_rows =
        tn_larger(room_in_l3 / (n->passes_go_outside ? n->pass_depth : p->depth), FEWEST_ROWS);
    int64_t fewest =
        first && n->column->extent > panels
            ? tn_smaller(tn_ceil_div(p->height, kept_rows + kept_rows / 8), first->extent)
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
    bool lacks_tasks =
        is_open && n->column->is_fixed && iterations(n->tasks) * n->column->extent < threads;
    if (shares > 1 || lacks_tasks || (is_open && n->column->extent > 1)) {
        tn_dimension *share = tn_duplicate(s->c, first, sizeof *first);
        int64_t taken =
            !is_open ? tn_ceil_div(first->extent, shares)
                     : tn_ceil_div(lacks_tasks ? PACKED_ROWS : 2 * FEWEST_ROWS, n->tile_rows);
        first->loop = tn_split_off(v, share, taken);
        first->extent = taken;
        if (n->passes_go_outside)
            tn_add_loop(s, &n->outermost, share->loop);
        else
            TN_PUSH(s->c, n->tasks, share);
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

/* A block takes whole dimensions of columns as long as they leave room, and cuts the next. */
static void sort_out(nest *n) {
    tn_dimensions columns = {0};
    TN_EACH (d, n->v->plain) {
        tn_set own = tn_set_of(d->number);
        if (d->loop && d != n->column)
            TN_PUSH(n->s->c,
                    *(n->p->rows & own      ? &n->row_dimensions
                      : n->p->columns & own ? &columns
                                            : &n->tasks),
                    d);
    }
    sort_by_nearness(n->row_dimensions, n->p->largest_a);
    sort_by_nearness(columns, n->p->largest_b);
    while (columns.count && n->column->is_fixed && !streams_b(n) &&
           n->column->extent <= block_bytes(n) / 2 / panel_bytes(n)) {
        tn_add_loop(n->s, &n->panels, n->column->loop);
        n->tile_columns *= n->column->extent;
        n->column = columns.items[--columns.count];
    }
    TN_EACH (d, columns)
        TN_PUSH(n->s->c, n->tasks, d);
}

/* The loop just outside `loop`, if the stage's schedule may put something there. */
static const tn_loop *outside(const nest *n, const tn_loop *loop) {
    tn_loop_list loops = tn_schedule_of(n->v->s, n->v->stage)->loops;
    int at = tn_loop_find(loops, loop);
    return at > 0 ? loops.items[at - 1] : NULL;
}

/* A cheap stage that only a pack reads is computed on the way. */
static void absorb_source(nest *n, const tn_access *access) {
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
static bool streams_prepared(const nest *n) {
    bool has_few_rows = n->p->height <= 4 * n->tile_rows || n->m->sum != n->v->stage;
    TN_EACH (d, n->row_dimensions)
        has_few_rows |= !d->is_fixed;
    return has_few_rows && n->terms.count &&
           n->v->accesses.items[n->p->largest_b].bytes > n->s->target->l1_bytes;
}

/* The tile's own loop asks for what lies a fixed way ahead in the pack. */
static void prefetch_along(nest *n, const tn_stage *pack) {
    int64_t bytes = n->tile_columns * b_element_bytes(n);
    int at = n->terms.count - 1;
    for (; at > 0 && (n->terms.items[at] == n->unrolled_term ||
                      tn_loop_find(n->unrolled_terms, n->terms.items[at]) >= 0);
         at--)
        bytes *= tn_typical_value(n->s, tn_measure_loop(n->s, n->terms.items[at]).span);
    if (tn_node_varies_with(n->s->c, pack->body, n->terms.items[at]))
        tn_write_prefetch(n->s, pack, n->terms.items[at],
                          tn_ceil_div(n->s->target->l1_bytes / 4, bytes));
}

static void pack_b(nest *n, const tn_access *b, const tn_loop *site) {
    tn_stage_view *v = n->v;
    const tn_group *group = v->member ? v->member->group : NULL;
    bool is_prepared = n->p->b_is_constant && tn_is_constant(n->s, b->read);
    if (is_prepared || !group) {
        /* Where several threads would each pack the same block, all of them pack the whole first.
         */
        bool is_shared = n->row_shares > 2 && b->bytes <= n->s->target->l3_bytes / 2 &&
                         b->bytes / 2 <= b->tensor_bytes && n->column->is_fixed;
        const tn_stage *pack = tn_write_copy(n->s, TN_STEP_PACK, v->stage, b->source,
                                             is_prepared || is_shared ? NULL : site);
        TN_EACH (axis, pack->axes)
            if (axis->packed == n->squeezed && b == &v->accesses.items[n->p->largest_b])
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

static void mark_tile(nest *n, const tn_loop *first) {
    tn_scheduler *s = n->s;
    const tn_stage *stage = n->v->stage;
    const tn_instruction *instruction = n->t->instruction;
    bool is_function =
        !instruction && !n->t->fitting && n->terms.count && n->lanes.count == 1 &&
        stage->reduction == TN_OP_ADD && !stage->for_axes.count &&
        n->p->depth * tn_ceil_div(tn_tile_points(n->t, ~(tn_set)0), n->v->lanes) >= 1024;
    tn_write_mark(s, TN_STEP_UNROLL, n->unrolled_term);
    TN_EACH (loop, n->unrolled_terms)
        tn_write_mark(s, TN_STEP_UNROLL, loop);
    for (int i = 0; !is_function && i < n->unrolled.count; i++)
        tn_write_mark(s, TN_STEP_UNROLL, n->unrolled.items[i]);
    if (n->t->fitting) {
        tn_write_order(s, stage, n->lanes);
        tn_write_tensorize(s, n->t->fitting->step, n->lanes.items[0]);
        return;
    }
    for (int i = 0; !is_function && !instruction && i < n->lanes.count; i++)
        tn_write_mark(s, TN_STEP_VECTORIZE, n->lanes.items[i]);
    if (instruction || is_function)
        tn_write(s, TN_STEP_TENSORIZE, stage, instruction ? instruction->name : "multiply_tile",
                 instruction ? n->lanes.items[0] : first);
}

/* Rows that several blocks of columns meet are packed once for all, if L3 holds them. */
static bool should_pack_a_once(const nest *n) {
    const tn_roles *p = n->p;
    const tn_stage_view *v = n->v;
    const tn_access *a = &v->accesses.items[p->largest_a];
    bool is_small = n->row_dimensions.count && n->row_dimensions.items[0]->is_fixed &&
                    a->bytes <= n->s->target->l3_bytes / (n->column->extent > 4 ? 2 : 8);
    TN_EACH (d, v->reducing)
        is_small &= d->is_fixed;
    TN_EACH (d, n->tasks)
        is_small &= d->is_fixed && (d == n->column || !d->steps[p->largest_b]);
    return n->packs_a && !v->member &&
           ((is_small && n->column->loop) || tn_is_constant(n->s, a->read));
}

/* The first loop of each level of the nest. */
typedef struct levels {
    const tn_loop *passes, *block, *rows, *tile;
} levels;

static levels write_order(nest *n) {
    tn_scheduler *s = n->s;
    const tn_loop *packed_rows = NULL;
    if (n->packs_a && !n->packs_a_once && n->row_dimensions.count == 1)
        packed_rows =
            tn_split_off(n->v, n->row_dimensions.items[0], tn_ceil_div(PACKED_ROWS, n->tile_rows));
    if (n->passes_go_outside) {
        TN_PUSH(s->c, n->outermost, n->passes.items[0]);
        n->passes.count = 0;
        tn_write_order(s, n->v->stage, n->outermost);
    }
    tn_loop_list inner = n->passes;
    int block_at = inner.count;
    TN_EACH (d, n->row_dimensions)
        tn_add_loop(s, &inner, d->loop);
    int rows_at = inner.count;
    tn_add_loop(s, &inner, packed_rows);
    for (int i = n->panels.count - 1; i >= 0; i--)
        TN_PUSH(s->c, inner, n->panels.items[i]);
    int tile_at = inner.count;
    TN_EACH (loop, n->terms)
        TN_PUSH(s->c, inner, loop);
    TN_EACH (loop, n->unrolled)
        TN_PUSH(s->c, inner, loop);
    TN_EACH (loop, n->lanes)
        TN_PUSH(s->c, inner, loop);
    TN_ASSERT(s->c, inner.items && inner.count > tile_at);
    tn_arrange(n->v, n->tasks, inner, n->cycles);
    return (levels){inner.items[0], inner.items[block_at], inner.items[rows_at],
                    inner.items[tile_at]};
}

/* Whether the next rows of `a` are worth asking for: unlike the windows of an image, they are not
 * in cache yet. */
static bool has_far_rows(const nest *n) {
    return n->v->reducing.count == 1 ||
           n->v->accesses.items[n->p->largest_a].tensor_bytes > n->s->target->l3_bytes / 4;
}

/* A pack follows the order that the loops have at its step, so for that step those of a fitted
 * intrinsic stand as the operand must lie. */
static void order_for_pack(nest *n, int access) {
    const tn_fitting *fitting = n->t->fitting;
    if (!fitting || !(n->packed & tn_set_of(access)))
        return;
    tn_context *c = n->s->c;
    const tn_pattern *pattern = fitting->pattern;
    tn_loop_list stored = {0}, order = {0};
    TN_EACH_OF (read, tn_pattern_operands(c, pattern))
        if (fitting->accesses[read_at] == access)
            TN_EACH_OF (axis, tn_pattern_storage_order(c, pattern, read))
                tn_add_loop(n->s, &stored, n->partners[tn_loop_find(pattern->axes, axis)]);
    int next = 0;
    TN_EACH (loop, n->lanes)
        TN_PUSH(c, order, tn_loop_find(stored, loop) < 0 ? loop : stored.items[next++]);
    tn_write_order(n->s, n->v->stage, order);
}

static void fetch_a(nest *n, int access, levels at) {
    tn_scheduler *s = n->s;
    const tn_stage_view *v = n->v;
    const tn_stage *a = v->accesses.items[access].source;
    bool is_packed = n->packed & tn_set_of(access);
    order_for_pack(n, access);
    if (!is_packed && tn_is_windowed(n->m, n->p, access)) {
        /* Each block of columns would make its own window, so many share one. */
        bool is_local =
            v->member || (n->row_dimensions.count > 1 && iterations(n->tasks) <= s->threads);
        tn_write_copy(s, TN_STEP_WINDOW, v->stage, a, is_local ? outside(n, at.block) : NULL);
        return;
    }
    if (is_packed)
        a = tn_write_copy(s, TN_STEP_PACK, v->stage, a,
                          n->packs_a_once ? NULL : outside(n, at.rows));
    bool is_far = v->accesses.items[access].bytes > s->target->l2_bytes / 2 &&
                  (n->packs_a_once || !is_packed);
    if (n->prefetches && is_far && has_far_rows(n) && n->row_dimensions.count &&
        (n->p->a & n->m->operands) == tn_set_of(access))
        tn_write_prefetch(s, a, n->row_dimensions.items[n->row_dimensions.count - 1]->loop, 1);
}

static void fetch_b(nest *n, int access, levels at) {
    enum { MANY_PANELS = 16 };
    const tn_access *b = &n->v->accesses.items[access];
    bool is_packed = n->packed & tn_set_of(access);
    order_for_pack(n, access);
    /* Windows that overlap would each weave the padding in again. */
    if (is_packed && n->t->instruction && !n->v->member && b->bytes / 4 > b->tensor_bytes &&
        !n->p->b_is_constant && tn_can_window(n->m, n->p, access)) {
        const tn_stage *box = tn_write_copy(n->s, TN_STEP_WINDOW, n->v->stage, b->source, NULL);
        tn_write_copy(n->s, TN_STEP_PACK, n->v->stage, box, outside(n, at.block));
        return;
    }
    if (is_packed)
        pack_b(n, b, outside(n, at.block));
    if (is_packed || !streams_b(n) || access != n->p->largest_b || !n->passes.count)
        return;
    /* Along a long row, a little ahead; else the rows of the next pass. */
    if (n->panel_count >= MANY_PANELS)
        tn_write_prefetch(n->s, b->source, n->panels.items[0], 2);
    else
        tn_write_prefetch(n->s, b->source, n->passes.items[n->passes.count - 1], 1);
}

static bool should_prefetch(const nest *n) {
    enum { SHALLOWEST = 128 };
    const tn_roles *p = n->p;
    const tn_stage_view *v = n->v;
    int64_t l2 = n->s->target->l2_bytes, b_bytes = v->accesses.items[p->largest_b].bytes;
    bool is_matrix = has_far_rows(n) || (p->height < FEWEST_ROWS / 2 && b_bytes > l2);
    return is_matrix && !v->member && n->row && p->depth >= SHALLOWEST && !streams_b(n) &&
           tn_larger(v->accesses.items[p->largest_a].bytes, b_bytes) > l2 / 2;
}

/* Totals that the result cannot hold need a cache: between passes, and for a function to add to. */
static const tn_loop *cache_site(const nest *n, levels at) {
    if (n->passes.count && !n->result_holds_totals && outside(n, at.passes))
        return outside(n, at.passes);
    bool is_staged =
        is_call(n) && (!n->result_holds_totals || n->t->fitting->copied & tn_set_of(TN_OUTPUT));
    return is_staged ? outside(n, at.tile) : NULL;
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

void tn_write_product(const tn_model *m, const tn_tiling *t) {
    if (tn_follows_output(t)) {
        follow_output(m, t);
        return;
    }
    tn_stage_view *v = m->v;
    const tn_roles *p = t->roles;
    nest n = {m,
              t,
              p,
              v,
              v->s,
              tn_packed_reads(m, t),
              (int64_t)fmin(t->cycles, 1e18),
              tn_tile_points(t, p->rows),
              .tile_columns = tn_tile_points(t, p->columns),
              .pass_depth = 1,
              .column = m->dimensions.items[t->across->number]};
    if (!t->instruction)
        n.tile_columns = tn_round_up(n.tile_columns, v->lanes);
    TN_EACH (d, v->plain)
        if (p->rows & tn_set_of(d_at) &&
            (t->unrolled & tn_set_of(d_at) || !(t->unrolled & p->rows)))
            n.row = d;
    tn_sort_dimensions(v->reducing, p->largest_a);
    for (int i = 0; t->instruction && i < v->reducing.count - 1; i++)
        if (v->reducing.items[i] == p->terms) {
            v->reducing.items[i] = v->reducing.items[i + 1];
            v->reducing.items[i + 1] = m->dimensions.items[p->terms->number];
        }
    n.packs_a = n.packed & p->a;
    n.packs_b = n.packed & p->b;
    n.result_holds_totals =
        v->result->type == v->stage->type && v->plain.items[v->plain.count - 1] != n.row;
    n.prefetches = should_prefetch(&n);
    split_tile(&n);
    TN_EACH (d, v->plain)
        n.column = t->unrolled & p->columns & tn_set_of(d_at) && !n.column->loop ? d : n.column;
    split_depth(&n);
    sort_out(&n);
    split_blocks(&n);
    n.packs_a_once = should_pack_a_once(&n);
    levels at = write_order(&n);
    const tn_loop *cached = cache_site(&n, at);
    if (cached)
        tn_write(n.s, TN_STEP_CACHE_WRITE, v->stage, NULL, cached);
    for (int a = 1; a < v->accesses.count; a++)
        if (p->b & tn_set_of(a))
            fetch_b(&n, a, at);
    for (int a = 1; a < v->accesses.count; a++)
        if (p->a & tn_set_of(a))
            fetch_a(&n, a, at);
    mark_tile(&n, at.tile);
    tn_block_long_sum(n.s, v->stage, at.tile);
}
