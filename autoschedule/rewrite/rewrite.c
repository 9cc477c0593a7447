/* Chooses the steps that bring equal spellings to one form, before anything else is chosen. */
#include "autoschedule/phases.h"
#include "autoschedule/view.h"
#include "schedule/steps/rewrites.h"

#include <math.h>

enum {
    FEW_TERMS = 4,
    WINDOW_TERMS = 9,
    LONG_AXIS = 32,
    MOST_REWRITES = 12, /* of one kind in one stage */
};

bool tn_can_rewrite(tn_scheduler *s, const tn_stage *stage) {
    return tn_stage_runs(&s->graph, stage) && tn_is_free(s, stage) &&
           !tn_rewrite_obstacle(s->c, tn_schedule_of(s, stage)) &&
           tn_length(s->c, stage->body) <= TN_LONG;
}

/* Whether some read has a run of its own along the reduction for each result, as a row sum does. */
static bool reads_rows(tn_context *c, const tn_stage *stage) {
    TN_EACH_OF (read, tn_reads_in(c, stage->body)) {
        const tn_node *last = read->operands[read->count - 1];
        TN_EACH (tap, stage->reduction_axes)
            TN_EACH (axis, stage->axes)
                if (last->index == tap->var->index && tn_node_uses(c, read, axis->var))
                    return true;
    }
    return false;
}

/* A window that is narrow beside its axis becomes a stencil, unless the rows of a product share its
 * terms. A `select` may hide its range. */
void tn_skew_windows(tn_scheduler *s) {
    TN_EACH (stage, s->graph.stages) {
        if (!stage->reduction || !tn_can_rewrite(s, stage) || tn_is_contraction(s->c, stage))
            continue;
        tn_stage ranged = *stage;
        ranged.limits = stage->limits.count ? stage->limits : tn_hidden_limits(s->c, stage);
        TN_EACH (axis, stage->reduction_axes) {
            const tn_index *width = tn_find_sliding_range(s->c, &ranged, axis).width;
            if (!width ||
                (!axis->span->count && 2 * tn_typical_value(s, width) > axis->span->constant))
                continue;
            if (!stage->limits.count && tn_schedule_of(s, stage)->stage == stage)
                tn_write(s, TN_STEP_NARROW, stage, NULL, NULL);
            tn_write(s, TN_STEP_SKEW, stage, NULL, axis);
        }
    }
}

/* A short reduction is the same as its terms written out, and only those can be inlined. */
void tn_write_out_short_reductions(tn_scheduler *s) {
    TN_EACH (stage, s->graph.stages) {
        if (!tn_is_plain_reduction(stage) || (!stage->axes.count && stage->home == TN_NO_STAGE) ||
            !tn_can_rewrite(s, stage))
            continue;
        int64_t terms = tn_count_terms(stage);
        bool contracts = tn_is_contraction(s->c, stage);
        bool is_short =
            terms <= FEW_TERMS
                ? !contracts || !tn_stage_is_output(stage) || stage->body->op != TN_OP_MUL
                : terms <= WINDOW_TERMS && !contracts && !reads_rows(s->c, stage);
        /* A sum over the blocks of a product will take that in. */
        is_short &= terms < 2 || contracts || !tn_feeds_product(s, stage);
        if (is_short && terms * tn_length(s->c, stage->body) <= TN_LONG)
            tn_write(s, TN_STEP_WRITE_OUT, stage, NULL, NULL);
    }
}

/* One pass cannot be cut in parts, so it suits neither a product, nor columns too long for the
 * cache, nor so few results that threads would have to share each. The choice affects how the
 * terms are computed, and so must not depend on the number of threads. */
void tn_track_extremes(tn_scheduler *s) {
    enum { FEW_RESULTS = 32 };
    TN_EACH (stage, s->graph.stages) {
        if (tn_track_obstacle(s->plan, stage) || !tn_can_rewrite(s, stage))
            continue;
        double points = tn_count_points(s, stage, NULL);
        double terms = (double)tn_typical_value(s, stage->reduction_axes.items[0]->span);
        bool needs_parts =
            points < FEW_RESULTS * terms &&
            tn_is_worth_threads(s, stage, tn_count_cycles(s, stage, (int64_t)fmin(points, 1e18)));
        bool needs_blocks = stage->axes.count && !reads_rows(s->c, stage) &&
                            terms > TN_LONG_COLUMN && points * 4 > (double)s->target->l2_bytes;
        /* Written out, a few terms could be inlined into their reader. */
        bool is_inlinable = terms <= (tn_stage_is_output(stage) ? 1 : FEW_TERMS);
        if (!is_inlinable && !needs_parts && !needs_blocks && !tn_is_contraction(s->c, stage))
            tn_write(s, TN_STEP_TRACK, stage, NULL, NULL);
    }
}

/* The block along which some read repeats, so that it could be reused; or, in a sum, within which
 * one stays the same, so that it could leave the sum. 0 if there is none. */
static int64_t find_hidden_block(tn_context *c, const tn_stage *stage, const tn_loop *axis) {
    if (!tn_index_is_constant(axis->extent))
        return 0;
    TN_EACH_OF (read, tn_reads_in(c, stage->body))
        TN_EACH_OF (index, tn_read_indices(c, read)) {
            int64_t block = tn_block_in(index, axis->var, axis->extent->constant);
            if (block < 2 || axis->extent->constant % block)
                continue;
            const tn_index *zero = tn_index_constant(c, 0);
            const tn_var *outer = tn_var_new(c, "outer", zero,
                                             tn_index_floor_div(c, axis->var->upper, block), 1),
                         *inner = tn_var_new(c, "inner", zero, tn_index_constant(c, block - 1), 1);
            const tn_node *split = tn_node_substitute(
                c, read,
                TN_BIND(axis->var, tn_index_add_scaled(c, inner->index, block, outer->index)));
            if (!tn_node_uses(c, split, outer) || (axis->reduces && !tn_node_uses(c, split, inner)))
                return block;
        }
    return 0;
}

/* Gives the stage that has the terms afterwards. */
static const tn_stage *reshape(tn_scheduler *s, const tn_stage *stage) {
    if (!tn_is_plain_reduction(stage) || tn_count_terms(stage) < LONG_AXIS ||
        tn_larger(stage->axes.count, stage->reduction_axes.count) >= TN_MAX_RANK)
        return stage;
    TN_EACH (axis, stage->all_axes) {
        int64_t block = find_hidden_block(s->c, stage, axis);
        if (block)
            return reshape(
                s, tn_write_rewrite(s, TN_STEP_RESHAPE, stage, (tn_loop_list){&axis, 1, 1}, block));
    }
    return stage;
}

static bool hides_long_range(const tn_scheduler *s, const tn_stage *stage) {
    bool is_long = false;
    TN_EACH_OF (limit, tn_hidden_limits(s->c, stage))
        is_long |= tn_typical_value(s, limit.axis->span) >= LONG_AXIS;
    return is_long;
}

/* Whether a select keeps products from their tiles, and taking it out would add no work: one side
 * is 0, or the test picks by axes that neither side has. */
static bool hides_products(tn_scheduler *s, const tn_stage *stage) {
    tn_context *c = s->c;
    if (!tn_can_unswitch(c, stage) || !tn_is_contraction(c, stage))
        return false;
    const tn_node *const *parts = stage->body->operands, *zero = tn_node_zero(c, stage->type);
    double sides = 0;
    for (int side = 1; side <= 2; side++)
        sides += parts[side] == zero ? 0 : tn_count_points(s, stage, parts[side]);
    return sides <= tn_count_points(s, stage, NULL);
}

/* A sum with one result cannot share rows with the stages that it reads, but its rows' sums can. */
static tn_loop_list inner_axes_of_total(tn_scheduler *s, const tn_stage *stage) {
    tn_loop_list axes = stage->reduction_axes;
    bool reads_temporary = false;
    TN_EACH_OF (read, tn_reads_in(s->c, stage->body))
        reads_temporary |= !tn_producer(s->plan, read)->tensor->argument && read->count > 2;
    if (stage->axes.count || axes.count < 2 || stage->limits.count || !reads_temporary)
        return (tn_loop_list){0};
    return (tn_loop_list){axes.items + 1, axes.count - 1, 0};
}

void tn_simplify_sums(tn_scheduler *s) {
    TN_EACH (stage, s->graph.stages) {
        if (!stage->reduction || !tn_can_rewrite(s, stage))
            continue;
        if (hides_long_range(s, stage))
            tn_write(s, TN_STEP_NARROW, stage, NULL, NULL);
        if (hides_products(s, tn_schedule_of(s, stage)->stage)) {
            tn_write(s, TN_STEP_UNSWITCH, stage, NULL, NULL);
            continue;
        }
        int id = reshape(s, tn_schedule_of(s, stage)->stage)->id;
        for (int i = 0; i < MOST_REWRITES && tn_plan_stage(s->plan, id)->reduction == TN_OP_ADD;
             i++) {
            const tn_stage *sum = tn_plan_stage(s->plan, id);
            tn_loop_list axes = tn_choose_first_sum(s, sum);
            axes = axes.count ? axes : inner_axes_of_total(s, sum);
            if (!axes.count)
                break;
            tn_write_rewrite(s, TN_STEP_FACTOR, sum, axes, 0);
        }
    }
}

/* Into how many equal parts to cut the first axis of the sum; 0 if its results keep threads busy.
 */
static int64_t count_parts(tn_scheduler *s, const tn_stage *stage) {
    enum {
        FEW_RESULTS = 8192,
        FEWEST_RESULTS = 64,
        PART_TERMS = 512,
        FEWEST_PARTS = 8,
        MOST_PARTS = 32
    };
    int64_t terms = tn_count_terms(stage), results = 1;
    int sides = 0;
    TN_EACH (axis, stage->axes) {
        results = tn_saturating_mul(results, tn_index_greatest(s->c, axis->extent));
        sides += tn_index_greatest(s->c, axis->extent) > 1;
    }
    if (terms == INT64_MAX || sides < 2 || results > FEW_RESULTS || results < FEWEST_RESULTS ||
        stage->all_axes.count >= TN_MAX_RANK)
        return 0;
    for (int64_t parts = tn_smaller(terms / PART_TERMS, MOST_PARTS); parts >= FEWEST_PARTS; parts--)
        if (stage->reduction_axes.items[0]->extent->constant % parts == 0)
            return parts;
    return 0;
}

/* The parts are the same for any number of threads, and so are the bits of the result. */
void tn_divide_deep_products(tn_scheduler *s) {
    TN_EACH (stage, s->graph.stages) {
        int64_t parts = stage->reduction == TN_OP_ADD && tn_is_plain_reduction(stage) &&
                                tn_can_rewrite(s, stage) && !tn_is_prepared(s, stage) &&
                                tn_is_contraction(s->c, stage)
                            ? count_parts(s, stage)
                            : 0;
        if (!parts)
            continue;
        tn_loop_list axes = stage->reduction_axes;
        const tn_stage *sum = stage;
        if (axes.items[0]->extent->constant > parts)
            sum = tn_write_rewrite(s, TN_STEP_RESHAPE, stage, (tn_loop_list){axes.items, 1, 0},
                                   axes.items[0]->extent->constant / parts);
        axes = sum->reduction_axes;
        sum = tn_write_rewrite(s, TN_STEP_FACTOR, sum,
                               (tn_loop_list){axes.items + 1, axes.count - 1, 0}, 0);
        tn_set_add(s->c, &s->parts, sum->version);
    }
}
