#include "schedule/loop.h"

#include <limits.h>

bool tn_loop_is_endless(const tn_loop *loop) {
    TN_EACH (part, loop->parts)
        if (tn_loop_is_endless(part))
            return true;
    return loop->parent ? !loop->outer && tn_loop_is_endless(loop->parent)
                        : tn_index_is(loop->span, TN_MAX_SIZE);
}

bool tn_loop_descends(const tn_loop *loop, const tn_loop *ancestor) {
    if (loop == ancestor)
        return true;
    TN_EACH (part, loop->parts)
        if (tn_loop_descends(part, ancestor))
            return true;
    return loop->parent && tn_loop_descends(loop->parent, ancestor);
}

/* Splitting and fusing in turn makes many paths to one ancestor, so each is visited once. */
static bool uses_ancestor(tn_context *c, const tn_node *node, const tn_loop *loop,
                          tn_loop_list *seen) {
    if (tn_loop_find(*seen, loop) >= 0)
        return false;
    TN_PUSH(c, *seen, loop);
    TN_EACH (part, loop->parts)
        if (uses_ancestor(c, node, part, seen))
            return true;
    return tn_node_uses(c, node, loop->var) ||
           (loop->parent && uses_ancestor(c, node, loop->parent, seen));
}

bool tn_node_varies_with(tn_context *c, const tn_node *node, const tn_loop *loop) {
    const tn_loop *few[8];
    return uses_ancestor(c, node, loop, &(tn_loop_list){few, 0, TN_COUNT(few)});
}

int tn_loop_find(tn_loop_list loops, const tn_loop *loop) {
    TN_EACH (candidate, loops)
        if (candidate == loop)
            return candidate_at;
    return -1;
}

tn_loop_list tn_loops_without(tn_context *c, tn_loop_list loops, tn_loop_list gone) {
    tn_loop_list rest = {0};
    TN_EACH (loop, loops)
        if (tn_loop_find(gone, loop) < 0)
            TN_PUSH(c, rest, loop);
    return rest;
}

tn_loop *tn_loop_new(tn_context *c, tn_loop_list *all, tn_loop form) {
    bool is_unbounded = form.start && !form.extent;
    form.id = tn_loop_id_limit(*all);
    form.var = tn_var_new(c, form.name, is_unbounded ? NULL : tn_index_constant(c, 0),
                          form.extent ? tn_index_plus(c, form.extent, -1) : NULL, 1);
    tn_loop *loop = tn_duplicate(c, &form, sizeof form);
    TN_PUSH(c, *all, loop);
    return loop;
}

const tn_index **tn_loop_table(tn_context *c, tn_loop_list all) {
    return TN_NEW(c, const tn_index *, tn_loop_id_limit(all));
}

tn_loop_list tn_twins_of(tn_context *c, const tn_loop *const *twins, tn_loop_list loops) {
    tn_loop_list list = {0};
    TN_EACH (loop, loops)
        TN_PUSH(c, list, twins[loop->id]);
    return list;
}

tn_loop tn_twin_form(tn_context *c, const tn_loop *const *twins, tn_loop loop, int stage) {
    loop.stage = stage;
    loop.parent = loop.parent ? twins[loop.parent->id] : NULL;
    loop.outer = loop.outer ? twins[loop.outer->id] : NULL;
    loop.parts = tn_twins_of(c, twins, loop.parts);
    return loop;
}

static const tn_index *inner_span(tn_context *c, const tn_index *whole, int64_t factor,
                                  bool keeps_factor) {
    /* A wider split is cut down even to a run-time extent, lest buffers be sized by it. */
    enum { WIDEST_KEPT_FACTOR = 1 << 16 };
    const tn_index *width = tn_index_constant(c, factor);
    if ((keeps_factor || !tn_index_is_constant(whole)) && factor <= WIDEST_KEPT_FACTOR)
        return width;
    return tn_index_max(c, tn_index_min(c, whole, width), tn_index_constant(c, 1));
}

void tn_derive_spans(tn_context *c, tn_loop_list all, bool keeps_factors, const tn_index **spans) {
    TN_EACH (loop, all) {
        const tn_index **span = &spans[loop->id];
        if (*span)
            continue;
        if (loop->outer)
            *span = inner_span(c, spans[loop->parent->id], loop->factor, keeps_factors);
        else if (loop->parent)
            *span = tn_index_ceil_div(c, spans[loop->parent->id], loop->factor);
        else
            *span = loop->parts.count ? tn_index_constant(c, 1) : loop->span;
        TN_EACH (part, loop->parts)
            *span = tn_index_mul(c, *span, spans[part->id]);
    }
}

static void divide_among_parts(tn_context *c, const tn_loop *fused, const tn_index *const *spans,
                               const tn_index **values) {
    const tn_index *rest = values[fused->id];
    for (int i = fused->parts.count - 1; i >= 0; i--) {
        const tn_index **value = &values[fused->parts.items[i]->id];
        const tn_index *span = spans[fused->parts.items[i]->id], *own = rest;
        if (i) {
            rest = tn_index_div(c, own, span);
            /* A run-time remainder is spelled out, so that it cancels in contiguous offsets. */
            own = tn_index_is_constant(span) ? tn_index_mod(c, own, span)
                                             : tn_index_sub(c, own, tn_index_mul(c, rest, span));
        }
        *value = *value ? *value : own;
    }
}

void tn_derive_values(tn_context *c, tn_loop_list all, const tn_index *const *spans,
                      const tn_index **values) {
    for (int i = all.count - 1; i >= 0; i--) {
        const tn_loop *loop = all.items[i];
        if (!values[loop->id])
            values[loop->id] = tn_index_constant(c, 0);
        if (loop->parts.count && !loop->is_mixed)
            divide_among_parts(c, loop, spans, values);
        if (loop->outer && !values[loop->parent->id]) {
            const tn_index *outer = values[loop->outer->id];
            values[loop->parent->id] = tn_index_collapse(
                c, outer ? tn_index_add_scaled(c, values[loop->id], loop->factor, outer)
                         : values[loop->id]);
        }
    }
}

tn_interval tn_index_hull(tn_context *c, const tn_index *index, tn_loop_list axes) {
    tn_interval hull = tn_index_interval(c, index, (tn_ranges){0}, INT_MAX);
    /* One at a time, so that i + k stays below N where i runs up to N - k. */
    for (int i = axes.count - 1; i >= 0; i--) {
        const tn_var *var = axes.items[i]->var;
        tn_ranges range = {&(tn_range){var, {var->lower, var->upper}}, 1, 1};
        hull = tn_interval_widen(c, hull, range, INT_MAX);
    }
    return hull;
}

/* An unknown range for each scalar in the index, which may be null. */
static tn_ranges scalars_in(tn_context *c, const tn_index *index) {
    tn_ranges scalars = {0};
    if (index && index->count)
        TN_EACH_OF (var, tn_node_vars(c, tn_node_index(c, index)))
            if (var->is_scalar)
                TN_PUSH(c, scalars, (tn_range){.var = var});
    return scalars;
}

bool tn_depends_on_sizes_only(tn_context *c, const tn_index *index) {
    return !tn_uses_vary(index->uses) && !scalars_in(c, index).count;
}

const tn_index *tn_size_bound(tn_context *c, const tn_index *index) {
    if (tn_depends_on_sizes_only(c, index))
        return index;
    const tn_index *bound = tn_index_interval(c, index, (tn_ranges){0}, 0).upper;
    bound = tn_index_interval(c, bound, scalars_in(c, bound), 0).upper;
    return bound && tn_index_least(c, bound) < TN_USELESS_BOUND ? bound : NULL;
}
