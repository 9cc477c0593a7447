/* The tile of a product: its rows and columns, and the terms that it takes in one pass. */
#include "autoschedule/nest.h"
#include "autoschedule/product/nest.h"

enum { DEPTH = 1024, MOST_UNROLLED_DEPTH = 8 };

static const tn_loop *split_exactly(tn_product *n, tn_dimension *d, int64_t factor) {
    tn_halves halves = tn_write_split(n->s, d->loop, factor);
    d->loop = halves.outer;
    d->extent = tn_ceil_div(d->extent, factor);
    return halves.inner;
}

/* Each row of `b` in a pass is a stream to be fetched ahead, and rows whole pages apart evict each
 * other from L1. But a deeper pass loads and stores the totals less often. That counts for more if
 * the pass is a call, or has several tiles of rows to compute while it waits. */
static int64_t streamed_depth(const tn_product *n) {
    const tn_stage_view *v = n->v;
    const tn_roles *roles = n->roles;
    int64_t streams = (int64_t)n->m->rates->streams;
    bool aliases =
        tn_steps_by(v, v->reducing.items[v->reducing.count - 1], roles->largest_b, TN_PAGE_BYTES);
    if (tn_tile_is_call(n))
        return aliases ? streams : 2 * streams;
    bool is_busy = roles->height > n->tile_rows && roles->width >= TN_MANY_PANELS * n->tile_columns;
    if (aliases)
        return is_busy ? streams : streams / 2;
    bool is_near = v->accesses.items[roles->largest_b].bytes <= v->s->target->l3_bytes / 8;
    return is_busy && is_near ? 4 * streams : streams;
}

/* Another pass means another trip of the totals through memory, so a panel is as deep as fits. */
static int64_t most_depth(const tn_product *n) {
    const tn_roles *roles = n->roles;
    const tn_stage_view *v = n->v;
    int64_t fits = tn_block_bytes(n) / (tn_b_element_bytes(n) * n->tile_columns);
    bool is_one_block =
        roles->width <= n->tile_columns || v->reducing.count > 1 || roles->height <= n->tile_rows;
    /* The tile's rows stay in L1 from one panel to the next. */
    int64_t kept = n->s->target->l1_bytes / (n->tile_rows * tn_type_size(v->stage->type));
    int64_t most = tn_streams_b(n) ? streamed_depth(n)
                   : is_one_block  ? tn_larger(fits, DEPTH)
                                  : tn_smaller(tn_larger(tn_smaller(fits, kept), DEPTH / 4), DEPTH);
    most = tn_scale_by_knob(n->s, TN_KNOB_DEPTH, most);
    return tn_rounds_by_order(v->stage) ? tn_smaller(most, TN_BLOCK_TERMS) : most;
}

/* About `room` iterations of a reducing dimension, with no sliver left over. */
static int64_t terms_per_pass(const tn_dimension *d, int64_t room) {
    room = tn_larger(room, 1);
    return !d->is_fixed                   ? room
           : d->extent <= room + room / 4 ? d->extent
                                          : tn_balance(d->extent, room, room >= 64 ? 16 : 1);
}

static const tn_loop *take_whole(tn_dimension *d) {
    const tn_loop *loop = d->loop;
    d->loop = NULL;
    d->extent = 1;
    return loop;
}

/* A size name takes a whole pass of the reduction, or all of it if the intrinsic overwrites. */
static void split_for_intrinsic(tn_product *n, tn_tiling *rest) {
    const tn_fitting *fitting = n->t->fitting;
    TN_EACH (axis, fitting->pattern->axes) {
        if (fitting->dimensions[axis_at] < 0)
            continue;
        TN_EACH (tap, n->v->reducing)
            if (axis->reduces && fitting->fused & tn_set_of(tap->number)) {
                n->pass_depth *= tap->extent;
                TN_PUSH(n->s->c, n->fused, tap->loop);
                TN_PUSH(n->s->c, n->lanes, take_whole(tap));
            }
        tn_dimension *d = n->m->dimensions.items[fitting->dimensions[axis_at]];
        bool is_open = axis->extent->count;
        int64_t taken = !is_open        ? axis->extent->constant
                        : axis->reduces ? terms_per_pass(d, most_depth(n) / n->pass_depth)
                                        : rest->widths[d->number];
        if (is_open && axis->reduces &&
            (tn_pattern_overwrites(fitting->pattern) || fitting->fused ||
             (d->is_fixed && taken == d->extent))) {
            taken = d->extent;
            n->partners[axis_at] = take_whole(d);
        } else {
            n->partners[axis_at] = split_exactly(n, d, taken);
        }
        TN_PUSH(n->s->c, n->lanes, n->partners[axis_at]);
        if (axis->reduces && fitting->fused)
            TN_PUSH(n->s->c, n->fused, n->partners[axis_at]);
        rest->widths[d->number] = (int)(rest->widths[d->number] / taken);
        n->pass_depth *= axis->reduces ? taken : 1;
    }
}

static void split_tile(tn_product *n) {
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
    tn_split_tile(n->m, &rest, rest.unrolled & n->roles->rows, &n->unrolled);
    tn_split_tile(n->m, &rest, rest.unrolled & ~n->roles->rows, &n->unrolled);
    tn_split_tile(n->m, &rest, rest.lanes, instruction || rest.fitting ? &n->unrolled : &n->lanes);
}

/* A vector of `a` serves several steps if multiplies can pick lanes; and a small tile needs two
 * steps to pay for its loop. */
static int64_t steps_to_unroll(const tn_product *n) {
    const tn_target *target = n->v->s->target;
    if (target->has_lane_fma)
        return n->t->instruction ? 4 : n->v->lanes;
    return target->vector_registers <= 16 &&
                   n->v->reducing.items[n->v->reducing.count - 1]->is_fixed
               ? 2
               : 1;
}

/* Weights of a few bits are prepared several to a byte, and taken apart in the tile. */
static void split_squeezed(tn_product *n, tn_loop_list *terms) {
    if (n->t->fitting || !n->roles->b_is_constant ||
        !(n->packed & tn_set_of(n->roles->largest_b)) || !n->v->reducing.count)
        return;
    tn_dimension *d = n->v->reducing.items[n->v->reducing.count - 1];
    int count = tn_fields_in_a_byte(n->s, n->v->accesses.items[n->roles->largest_b].read);
    while (count > 1 && d->is_fixed && d->extent % count)
        count /= 2;
    if (count < 2 || !d->steps[n->roles->largest_b])
        return;
    n->squeezed = split_exactly(n, d, count);
    n->pass_depth = count;
    TN_PUSH(n->s->c, n->unrolled_terms, n->squeezed);
    TN_PUSH(n->s->c, *terms, n->squeezed);
}

/* An embedded sum lies in the tile whole, and its first few steps are unrolled. */
static void take_inner_sum(tn_product *n, tn_dimension *d, tn_loop_list *terms) {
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

static void split_depth(tn_product *n) {
    const tn_roles *roles = n->roles;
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
        int64_t taken = terms_per_pass(d, room);
        n->pass_depth *= tn_larger(taken, 1);
        if (tn_tile_is_call(n)) {
            tn_add_loop(n->s, &terms, tn_split_off(v, d, taken));
            continue;
        }
        int64_t unrolled = steps_to_unroll(n);
        /* Unrolled taps that neighbouring rows share would be kept in registers, of which none is
         * left. */
        bool is_shared = n->row &&
                         n->row->steps[roles->largest_a] <
                             tn_saturating_mul(d->steps[roles->largest_a], d->extent) &&
                         d->steps[roles->largest_a] <
                             tn_saturating_mul(n->row->steps[roles->largest_a], n->tile_rows);
        if (!terms.count && !is_shared && d->is_fixed &&
            d->extent <= MOST_UNROLLED_DEPTH / (v->reducing.count > 1 ? 2 : 1)) {
            n->unrolled_term = tn_split_off(v, d, d->extent);
            tn_add_loop(n->s, &terms, n->unrolled_term);
            continue;
        }
        if (!terms.count && unrolled > 1 && d->steps[roles->largest_a] == 1 &&
            (taken >= 16 * unrolled || taken % unrolled == 0)) {
            TN_PUSH(n->s->c, terms, n->unrolled_term = tn_split_off(v, d, unrolled));
            taken = tn_ceil_div(taken, unrolled);
        }
        /* Prefetches go in a loop that takes a cache line at a time. */
        int64_t line =
            n->s->target->line_bytes / tn_b_element_bytes(n) / (n->unrolled_term ? unrolled : 1);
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

void tn_split_product_tile(tn_product *n) {
    split_tile(n);
    /* If the tile has taken all of one dimension of columns, blocks cut the next. */
    TN_EACH (d, n->v->plain)
        if (n->t->unrolled & n->roles->columns & tn_set_of(d_at) && !n->column->loop)
            n->column = d;
    split_depth(n);
}

/* Loops are fused only now, as packs need them apart. */
static const tn_loop *call_intrinsic(tn_product *n, const tn_loop *first) {
    tn_write_order(n->s, n->v->stage, n->lanes);
    const tn_loop *fused = tn_write_fuse(n->s, n->fused), *replaced = n->lanes.items[0];
    bool leads = fused && replaced == n->fused.items[0];
    tn_write_tensorize(n->s, n->t->fitting->step, leads ? fused : replaced);
    return leads && first == replaced ? fused : first;
}

const tn_loop *tn_mark_product_tile(tn_product *n, const tn_loop *first) {
    tn_scheduler *s = n->s;
    const tn_stage *stage = n->v->stage;
    const tn_instruction *instruction = n->t->instruction;
    bool is_function =
        !instruction && !n->t->fitting && n->terms.count && n->lanes.count == 1 &&
        stage->reduction == TN_OP_ADD && !stage->for_axes.count &&
        n->roles->depth * tn_ceil_div(tn_tile_points(n->t, ~(tn_set)0), n->v->lanes) >= 1024;
    tn_write_mark(s, TN_STEP_UNROLL, n->unrolled_term);
    TN_EACH (loop, n->unrolled_terms)
        tn_write_mark(s, TN_STEP_UNROLL, loop);
    for (int i = 0; !is_function && i < n->unrolled.count; i++)
        tn_write_mark(s, TN_STEP_UNROLL, n->unrolled.items[i]);
    if (n->t->fitting)
        return call_intrinsic(n, first);
    for (int i = 0; !is_function && !instruction && i < n->lanes.count; i++)
        tn_write_mark(s, TN_STEP_VECTORIZE, n->lanes.items[i]);
    if (instruction || is_function)
        tn_write(s, TN_STEP_TENSORIZE, stage, instruction ? instruction->name : "multiply_tile",
                 instruction ? n->lanes.items[0] : first);
    return first;
}
