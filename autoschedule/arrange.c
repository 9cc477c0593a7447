/* The steps that act on a view's dimensions: fusing, splitting, ordering and threading them. */
#include "autoschedule/view.h"

static bool runs_on(const tn_stage_view *v, const tn_dimension *outer, const tn_dimension *inner) {
    tn_context *c = v->s->c;
    if (!outer->is_plain || !inner->is_plain || outer->loop->is_ordered ||
        inner->loop->is_ordered || outer->level != inner->level ||
        v->accesses.count > TN_MOST_ACCESSES)
        return false;
    /* Once the parts of a split are fused with others, a pack cannot tell which of them it follows.
     */
    if (v->stage->reduction && !outer->loop->reduces &&
        (outer->loop->parent || inner->loop->parent))
        return false;
    const tn_index *span = tn_measure_loop(v->s, inner->loop).span;
    TN_EACH (access, v->accesses) {
        const tn_index *stride = inner->strides[access_at];
        if (stride ? outer->strides[access_at] != tn_index_mul(c, stride, span)
                   : !access.is_looked_up)
            return false;
    }
    /* An epilogue's reads are not in the view. */
    return outer->loop->reduces || !v->stage->finish ||
           (!tn_node_varies_with(c, v->stage->finish, outer->loop) &&
            !tn_node_varies_with(c, v->stage->finish, inner->loop));
}

void tn_merge_dimensions(tn_stage_view *v, tn_dimensions *dimensions) {
    tn_scheduler *s = v->s;
    tn_dimensions merged = {0};
    for (int first = 0, end; first < dimensions->count; first = end) {
        tn_loop_list loops = {0};
        tn_dimension *d = dimensions->items[first];
        TN_PUSH(s->c, loops, d->loop);
        for (end = first + 1; end < dimensions->count && runs_on(v, d, dimensions->items[end]);
             end++) {
            tn_dimension *inner = dimensions->items[end];
            inner->extent = tn_saturating_mul(inner->extent, d->extent);
            inner->is_fixed &= d->is_fixed;
            TN_PUSH(s->c, loops, inner->loop);
            d = inner;
        }
        if (loops.count > 1)
            tn_write_order(s, v->stage, loops);
        d->loop = tn_write_fuse(s, loops);
        TN_PUSH(s->c, merged, d);
    }
    *dimensions = merged;
}

const tn_loop *tn_split_off(tn_stage_view *v, tn_dimension *d, int64_t factor) {
    if (!d || !d->loop || factor <= 1)
        return NULL;
    tn_halves halves = d->is_fixed && d->extent <= factor ? (tn_halves){NULL, d->loop}
                                                          : tn_write_split(v->s, d->loop, factor);
    d->loop = halves.outer;
    d->extent = tn_ceil_div(d->extent, factor);
    return halves.inner;
}

/* The order, with the deciding loops that reduce before the first other one that does. */
static tn_loop_list with_deciding_sums(tn_stage_view *v, tn_loop_list order) {
    tn_loop_list all = {0};
    bool is_placed = false;
    TN_EACH (loop, order) {
        for (int i = 0; loop->reduces && !is_placed && i < v->deciding.count; i++)
            tn_add_loop(v->s, &all,
                        v->deciding.items[i]->loop->reduces ? v->deciding.items[i]->loop : NULL);
        is_placed |= loop->reduces;
        TN_PUSH(v->s->c, all, loop);
    }
    return all;
}

void tn_arrange(tn_stage_view *v, tn_dimensions chosen, tn_loop_list inner, int64_t cycles) {
    enum { SHARES_PER_THREAD = 8 };
    tn_scheduler *s = v->s;
    tn_loop_list order = {0}, parallel = {0};
    bool wants_more = v->may_use_threads && tn_wants_threads(s, v->stage, cycles);
    int64_t shares = 1;
    tn_dimensions outer = {0};
    TN_EACH (d, v->deciding)
        if (!d->loop->reduces)
            TN_PUSH(s->c, outer, d);
    TN_EACH (d, chosen)
        TN_PUSH(s->c, outer, d);
    TN_EACH (d, outer) {
        if (!d->loop)
            continue;
        TN_PUSH(s->c, order, d->loop);
        /* The dependences of a `for` are followed through splits, but not through fusions. */
        wants_more &= !d->loop->reduces &&
                      !(parallel.count && (d->loop->is_ordered || parallel.items[0]->is_ordered));
        if (!wants_more)
            continue;
        TN_PUSH(s->c, parallel, d->loop);
        /* A run-time extent may well be 1, so it is not counted on alone. */
        shares = tn_saturating_mul(shares, d->is_fixed ? d->extent : 1);
        wants_more = shares % s->threads && shares < (int64_t)SHARES_PER_THREAD * s->threads &&
                     (d->is_fixed || d_at + 2 < outer.count ||
                      (v->stage->reduction && outer.items[outer.count - 1]->is_plain));
        /* A range cannot end a loop that has been fused. */
        TN_EACH (limit, v->stage->limits)
            wants_more &= !limit.axis || limit.axis->is_ordered;
    }
    TN_EACH (loop, inner)
        TN_PUSH(s->c, order, loop);
    tn_write_order(s, v->stage, with_deciding_sums(v, order));
    TN_PUSH(s->c, s->deferred, (tn_parallel_loops){parallel, cycles});
}
