/* What part of each stage is computed and stored where. If T is computed in Y's loop xo, and Y
 * reads T[x] and T[x + 1] for x = 16 * xo + xi, the footprint is 16 * xo to 16 * xo + 16: 17
 * elements. */
#include "lower/bounds/inference.h"

/* A constant bound above this comes from the limit on sizes, not from a split. */
enum { LARGEST_USEFUL_BOUND = 1 << 24 };
enum { DEEPEST_BOUND = 3 };
enum { SLIDING_BOXES = 2 }; /* see lower/loops/slide.c */

static bool nests_deeper(const tn_index *index, int levels) {
    for (int i = 0; index && i < index->count; i++) {
        const tn_atom *atom = index->summands[i].atom;
        if (atom->left && (!levels || nests_deeper(atom->left, levels - 1) ||
                           nests_deeper(atom->right, levels - 1)))
            return true;
    }
    return false;
}

/* A deeply nested min or max, as `reflect` gives, is passed over for the tensor's extent, so that
 * the lengths of rows stay simple. */
static bool is_useful_bound(tn_context *c, const tn_bounded_stage *b, const tn_index *bound) {
    return bound && !(b->stage->kind == TN_STAGE_DEFINED && tn_depends_on_sizes_only(c, bound) &&
                      nests_deeper(bound, DEEPEST_BOUND));
}

/* Cuts an interval down to the tensor's own extent, which also stands in for unknown bounds. A
 * window has no extent, and so must have known bounds. */
static tn_interval confine(tn_bounds *bounds, const tn_bounded_stage *b, int dimension,
                           tn_interval range) {
    tn_context *c = bounds->c;
    if (b->stage->kind == TN_STAGE_WINDOW) {
        if (!range.lower || !range.upper)
            TN_REFUSE(c, b->schedule->computed.step,
                      "what '%s' reads has no bounding box that the sizes alone determine",
                      tn_plan_stage(bounds->plan, b->stage->consumer)->name);
        return range;
    }
    const tn_index *first = tn_index_constant(c, 0);
    const tn_index *last = tn_index_plus(
        c, tn_outer_index(bounds, b, b->result->stage->tensor->extents.items[dimension]), -1);
    return (tn_interval){
        is_useful_bound(c, b, range.lower) ? tn_index_max(c, range.lower, first) : first,
        is_useful_bound(c, b, range.upper) ? tn_index_min(c, range.upper, last) : last};
}

/* The ranges of the consumer's variables while the loops down to `depth` stand still. A fused axis
 * that none of those moves is taken whole, which its quotient and remainder would not show. */
static tn_ranges ranges_within(tn_context *c, const tn_bounded_stage *consumer, int depth) {
    tn_ranges ranges = {0};
    TN_EACH (range, consumer->ranges) {
        TN_EACH (loop, consumer->stage->all_axes) {
            if (loop->var != range.var || consumer->stage->kind == TN_STAGE_PACK)
                continue;
            const tn_bounded_loop *axis = tn_bounded_loop_of(consumer, loop);
            const tn_index *own = tn_index_sub(
                c, tn_index_substitute(c, loop->var->index, consumer->values), axis->start);
            bool is_whole = true, is_fused = false;
            TN_EACH (running, consumer->nest)
                is_whole &= !running->counter || running->counter->depth > depth ||
                            !tn_index_uses(c, own, running->counter);
            for (int i = 0; i < own->count; i++)
                is_fused |= !own->summands[i].atom->var;
            if (is_whole && is_fused)
                range = (tn_range){loop->var, {axis->start, tn_axis_last(c, axis)}};
        }
        TN_PUSH(c, ranges, range);
    }
    return ranges;
}

/* What all consumers read along one dimension, while the variables up to `depth` stay fixed. */
static tn_interval footprint(tn_bounds *bounds, const tn_bounded_stage *b, int dimension,
                             int depth) {
    tn_context *c = bounds->c;
    tn_interval box = {0};
    bool is_first = true;
    TN_EACH (consumer, tn_flow_of(bounds->graph, b->result->stage).consumers) {
        tn_ranges ranges = ranges_within(c, tn_bounded(bounds, consumer->id), depth);
        TN_EACH (read, tn_flow_of(bounds->graph, consumer).reads) {
            if (!tn_reads(read, b->result->stage))
                continue;
            tn_interval range = tn_index_interval(
                c, tn_index_value(c, read->operands[dimension + 1]), ranges, depth);
            box = is_first ? range : box;
            box.lower = box.lower && range.lower ? tn_index_min(c, box.lower, range.lower) : NULL;
            box.upper = box.upper && range.upper ? tn_index_max(c, box.upper, range.upper) : NULL;
            is_first = false;
        }
    }
    return confine(bounds, b, dimension, box);
}

const tn_index *tn_span_of(tn_context *c, const tn_index *extent, const tn_index *whole) {
    int64_t bound = tn_index_greatest(c, extent);
    const tn_index *span = bound <= LARGEST_USEFUL_BOUND         ? tn_index_constant(c, bound)
                           : tn_depends_on_sizes_only(c, extent) ? extent
                                                                 : whole;
    return span && tn_depends_on_sizes_only(c, span)
               ? tn_index_max(c, span, tn_index_constant(c, 0))
               : NULL;
}

static const tn_index *span_of(tn_bounds *bounds, const tn_bounded_stage *b, int dimension,
                               tn_interval range) {
    tn_context *c = bounds->c;
    const tn_index *extent = tn_interval_extent(c, range);
    if (b->stage->kind != TN_STAGE_WINDOW) {
        const tn_index *whole = b->result->stage->tensor->spans.items[dimension],
                       *span = tn_span_of(c, extent, whole);
        /* A large constant may be just the limit of an index's type, and far more than the tensor
         * has. */
        return b->stage->kind == TN_STAGE_SNAPSHOT && tn_index_least(c, span) > INT8_MAX
                   ? tn_index_min(c, span, whole)
                   : span;
    }
    range.upper = tn_span_of(c, extent, tn_size_bound(c, extent));
    return confine(bounds, b, dimension, range).upper;
}

static bool has_intrinsic(tn_bounds *bounds, const tn_bounded_stage *b) {
    bool found = b->schedule->pattern;
    TN_EACH (consumer, tn_flow_of(bounds->graph, b->result->stage).consumers)
        found |= tn_plan_schedule(bounds->plan, consumer->id)->pattern != NULL;
    return found;
}

/* Whether each loop between the stage's storage and its site moves the index, so that none of them
 * comes back for rows that have been overwritten. */
static bool always_moves(tn_context *c, const tn_bounded_stage *b, const tn_index *index) {
    TN_EACH_OF (loop, tn_sliding_loops(c, b))
        if (loop->counter && !tn_index_uses(c, index, loop->counter))
            return false;
    return true;
}

/* A stage that slides along one dimension keeps only the rows of one request, in a ring. Its last
 * dimension and the operands of intrinsics must keep their strides. */
static void fold(tn_bounds *bounds, tn_bounded_stage *b, tn_indices shape) {
    tn_context *c = bounds->c;
    int depth = tn_site_depth(b->stored), moving = 0, at = 0;
    TN_EACH (needed, b->requested)
        if (needed.lower->uses.depth > depth || needed.upper->uses.depth > depth) {
            moving++;
            at = needed_at;
        }
    const tn_index *rows = tn_bounded_loop_of(b, b->stage->result_axes.items[at])->span;
    if (moving != 1 || at == shape.count - 1 || !tn_index_is_constant(rows) ||
        rows->constant > LARGEST_USEFUL_BOUND || has_intrinsic(bounds, b) ||
        !always_moves(c, b, b->requested.items[at].lower))
        return;
    const tn_index *ring = tn_index_constant(c, tn_power_of_two(rows->constant));
    if (tn_index_is_natural(c, tn_index_sub(c, ring, shape.items[at])))
        return;
    tn_memory *memory = &b->result->memory;
    shape.items[at] = ring;
    memory->origins.items[at] = tn_index_constant(c, 0);
    memory->folded = at;
    memory->is_folded = true;
}

/* A stage that is stored further out than it is computed slides: each iteration starts where the
 * last one ended, which is known only at run time, and so is a variable here. */
void tn_bound_region(tn_bounds *bounds, tn_bounded_stage *b) {
    tn_context *c = bounds->c;
    int depth = tn_site_depth(b->computed);
    int storage_depth = b->stored ? tn_site_depth(b->stored) : depth;
    tn_indices shape = {0};
    TN_EACH (loop, b->stage->result_axes) {
        tn_bounded_loop *axis = tn_bounded_loop_of(b, loop);
        tn_interval needed = footprint(bounds, b, loop_at, depth), stored = needed;
        axis->start = needed.lower;
        axis->span = span_of(bounds, b, loop_at, needed);
        if (storage_depth < depth) {
            stored = tn_interval_widen(c, needed, (tn_ranges){0}, storage_depth);
            stored = confine(bounds, b, loop_at, stored);
            axis->start = tn_var_new(c, tn_format(c, "%s.%s.start", b->stage->name, axis->name),
                                     needed.lower, tn_index_plus(c, needed.upper, 1), depth + 1)
                              ->index;
            TN_PUSH(c, b->requested, needed);
        }
        axis->extent = tn_interval_extent(c, (tn_interval){axis->start, needed.upper});
        TN_PUSH(c, b->result->memory.origins, stored.lower);
        TN_PUSH(c, shape, span_of(bounds, b, loop_at, stored));
    }
    if (b->requested.count) {
        fold(bounds, b, shape);
        const tn_index *ends =
            tn_index_constant(c, (int64_t)b->requested.count * 2 * SLIDING_BOXES);
        b->boxes = tn_buffer_new(c, tn_format(c, "%s.computed", b->stage->name), TN_I64,
                                 TN_STORAGE_STACK, ends);
    } else {
        b->stored = b->computed;
    }
    tn_allocate_dense(c, b->result, shape);
}
