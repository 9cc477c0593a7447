/* Gives the loops of one stage their order, counters and tails. */
#include "lower/bounds/inference.h"

#include <inttypes.h>

enum { LONGEST_TILED_LOOP = 1 << 16 };

/* Derives the span of each loop from those of the axes. The shifted loop has `lead` more
 * iterations, which come before its first. */
static void find_spans(tn_context *c, tn_bounded_stage *b, int64_t lead) {
    tn_loop_list all = b->schedule->all_loops;
    const tn_index *unshifted = b->shifted ? b->spans[b->shifted->id] : NULL;
    b->spans = tn_loop_table(c, all);
    TN_EACH (axis, b->stage->all_axes)
        b->spans[axis->id] = b->loops[axis->id].span;
    if (b->shifted)
        b->spans[b->shifted->id] = tn_index_plus(c, unshifted, lead);
    tn_derive_spans(c, all, b->schedule->tensorized.loop, b->spans);
    if (b->shifted)
        b->spans[b->shifted->id] = unshifted;
    TN_EACH (loop, all)
        b->loops[loop->id].span = b->spans[loop->id];
}

static void add_to_nest(tn_context *c, tn_bounded_stage *b, const tn_loop *loop) {
    if (!loop->is_mixed)
        TN_PUSH(c, b->nest, tn_bounded_loop_of(b, loop));
    else
        TN_EACH (part, loop->parts)
            add_to_nest(c, b, part);
}

static void check_extent(tn_context *c, const tn_bounded_loop *loop) {
    const char *step = loop->kind == TN_LOOP_UNROLLED ? "unroll" : "vectorize";
    if (!tn_index_is_constant(loop->span) && !loop->loop->outer)
        tn_fail(c, loop->marked,
                "%s: loop '%s' has extent %s, which is not constant\n  hint: split it first", step,
                loop->name, tn_index_text(c, loop->span));
    int64_t count = tn_index_greatest(c, loop->span);
    if (count > LONGEST_TILED_LOOP)
        tn_fail(c, loop->marked, "%s: loop '%s' has %" PRId64 " iterations, and the limit is %d",
                step, loop->name, count, LONGEST_TILED_LOOP);
}

/* Vector loops go innermost: other iterations are independent, and a reduction may be reordered. */
static void sink_vector_loops(tn_context *c, tn_bounded_stage *b) {
    tn_bounded_loops written = b->nest;
    b->nest = (tn_bounded_loops){0};
    TN_EACH (loop, written) {
        if (loop->kind != TN_LOOP_VECTOR)
            TN_PUSH(c, b->nest, loop);
        else if (loop_at < b->vector_start)
            b->vector_start = loop_at;
    }
    TN_EACH (loop, written)
        if (loop->kind == TN_LOOP_VECTOR)
            TN_PUSH(c, b->nest, loop);
}

static int position_of(const tn_bounded_stage *b, const tn_loop *loop) {
    int position = loop->is_mixed ? position_of(b, loop->parts.items[loop->parts.count - 1]) : -1;
    TN_EACH (running, b->nest)
        if (tn_loop_descends(running->loop, loop))
            position = running_at;
    return position;
}

static void make_counters(tn_context *c, tn_bounded_stage *b) {
    const tn_index *zero = tn_index_constant(c, 0), *one = tn_index_constant(c, 1);
    TN_EACH (loop, b->nest) {
        if (tn_loop_is_tiled(loop) || loop->is_spread)
            check_extent(c, loop);
        /* A reduction loop runs once even if it is empty, so that the identity is stored. */
        bool runs_once = loop->reduces || tn_index_is_constant(loop->span);
        const tn_index *count = runs_once ? tn_index_max(c, loop->span, one) : loop->span;
        const char *name =
            b->depth ? tn_format(c, "%s.%s", b->stage->name, loop->name) : loop->name;
        bool is_matched = b->schedule->pattern && loop_at >= b->vector_start;
        loop->counter =
            count == one && !is_matched
                ? NULL
                : tn_var_new(c, name, zero, tn_index_plus(c, count, -1), b->depth + loop_at + 1);
    }
    TN_EACH (loop, b->schedule->all_loops)
        b->loops[loop->id].position = position_of(b, loop);
}

const tn_index **tn_loop_values(tn_context *c, const tn_bounded_stage *b, const tn_index **given) {
    tn_loop_list all = b->schedule->all_loops;
    const tn_index **values = tn_loop_table(c, all);
    TN_EACH (loop, all) {
        const tn_var *counter = b->loops[loop->id].counter;
        values[loop->id] = given && given[loop->id] ? given[loop->id]
                           : counter                ? counter->index
                                                    : NULL;
    }
    if (b->shift && !values[b->shifted->id]) {
        tn_bounded_stage unshifted = *b;
        unshifted.shift = NULL;
        values[b->shifted->id] =
            tn_index_sub(c, tn_loop_values(c, &unshifted, given)[b->shifted->id], b->shift);
    }
    tn_derive_values(c, all, b->spans, values);
    return values;
}

static tn_bindings bind_variables(tn_context *c, const tn_bounded_stage *b,
                                  const tn_index **values) {
    tn_bindings bindings = {0};
    TN_EACH (binding, b->outer)
        TN_PUSH(c, bindings, binding);
    TN_EACH (loop, b->schedule->all_loops) {
        const tn_index *start = b->loops[loop->id].start, *value = values[loop->id];
        if (start || tn_loop_find(b->schedule->packed, loop) >= 0)
            TN_PUSH(c, bindings,
                    (tn_binding){loop->var, start ? tn_index_add(c, start, value) : value});
    }
    return bindings;
}

tn_bindings tn_values_if(tn_context *c, const tn_bounded_stage *b, const tn_loop *loop,
                         const tn_index *value) {
    const tn_index **given = tn_loop_table(c, b->schedule->all_loops);
    given[loop->id] = value;
    return bind_variables(c, b, tn_loop_values(c, b, given));
}

/* How far into a cache line the output is where `loop` starts, if it runs along the output. */
static const tn_index *misalignment(const tn_bounds *bounds, const tn_bounded_stage *b,
                                    const tn_loop *loop) {
    tn_context *c = bounds->c;
    const tn_var *probe = tn_var_new(c, loop->name, tn_index_constant(c, 0), NULL, 1);
    tn_element element = tn_stored_element(c, b, b->result, tn_values_if(c, b, loop, probe->index));
    if (!tn_index_is(tn_index_stride(c, element.offset, probe), 1))
        return NULL;
    const tn_index *offset = tn_index_sub(c, element.offset, probe->index);
    /* Rows that share a tile must share its shift, which suits them all if a run-time stride is
     * whole lines. */
    TN_EACH (row, b->nest) {
        const tn_index *stride = row->kind == TN_LOOP_VECTOR && row->counter
                                     ? tn_index_stride(c, offset, row->counter)
                                     : NULL;
        offset = stride && stride->count ? tn_index_constant(c, 0) : offset;
    }
    const tn_index *shift = tn_buffer_misalignment(c, element.buffer, offset,
                                                   bounds->plan->pipeline->target->line_bytes);
    TN_EACH (row, b->nest)
        if (shift && row->kind == TN_LOOP_VECTOR && row->counter &&
            tn_index_uses(c, shift, row->counter))
            return NULL;
    return tn_index_is(shift, 0) ? NULL : shift;
}

/* Whether some read divides by the loop, as that of a blocked layout does. */
static bool is_divided(tn_context *c, const tn_stage *stage, const tn_loop *loop) {
    TN_EACH_OF (read, tn_reads_in(c, stage->body))
        TN_EACH_OF (index, tn_read_indices(c, read))
            for (int i = 0; i < index->count; i++) {
                const tn_atom *atom = index->summands[i].atom;
                if ((atom->kind == TN_ATOM_DIV || atom->kind == TN_ATOM_MOD) &&
                    tn_node_varies_with(c, tn_node_index(c, atom->left), loop))
                    return true;
            }
    return false;
}

/* Starts the loop along the output early, so that its tiles begin at cache lines. If the output
 * starts 3 elements into a line, the first tile covers the elements from -3 on, under a mask. */
static void align_stream(const tn_bounds *bounds, tn_bounded_stage *b) {
    tn_context *c = bounds->c;
    const tn_stage_schedule *schedule = b->schedule;
    if (!schedule->streams || b->stage->reduction || schedule->pattern || schedule->packed.count)
        return;
    /* The shift may differ from row to row, which dependences do not allow for. */
    if (b->stage->for_axes.count || b->stage->indices.count ||
        (b->stage->old && b->stage->old->is_read))
        return;
    TN_EACH (read, tn_flow_of(bounds->graph, b->stage).reads)
        if (tn_producer(bounds->plan, read)->kind == TN_STAGE_PACK)
            return;
    TN_EACH (vector, b->nest) {
        const tn_loop *whole = vector->loop;
        while (whole->outer)
            whole = whole->parent;
        if (vector->kind != TN_LOOP_VECTOR || whole == vector->loop || whole->parent ||
            is_divided(c, b->stage, whole) || !misalignment(bounds, b, whole))
            continue;
        b->shifted = whole;
        int per_line =
            bounds->plan->pipeline->target->line_bytes / tn_type_size(b->result->stage->type);
        find_spans(c, b, per_line - 1);
        make_counters(c, b);
        b->shift = misalignment(bounds, b, whole);
        return;
    }
}

/* 2 * x + n < 2 * W, for n below 2, is x < W. Lanes that read one element then share its mask. */
static const tn_index *divide_out(tn_context *c, const tn_index *slack) {
    for (int i = 0; i < slack->count; i++) {
        tn_summand x = slack->summands[i];
        const tn_index *coarse =
            !x.atom->uses.depth && x.factor > 1 ? tn_index_floor_div(c, slack, x.factor) : slack;
        bool is_plain = coarse->count < slack->count;
        for (int j = 0; j < coarse->count; j++)
            is_plain &= coarse->summands[j].atom->var || !coarse->summands[j].atom->uses.depth;
        if (is_plain)
            return coarse;
    }
    return slack;
}

static void add_tail(tn_context *c, tn_bounded_stage *b, const tn_index *slack,
                     const tn_loop *loop) {
    slack = b->schedule->pattern || b->stage->reduction ? slack : divide_out(c, slack);
    if (!tn_index_is_natural(c, slack))
        TN_PUSH(c, b->tails, (tn_tail){slack, .loop = loop});
}

static void find_tails(tn_context *c, tn_bounded_stage *b, const tn_index **values) {
    tn_loop_list all = b->schedule->all_loops, fused_parts = {0};
    TN_EACH (loop, all)
        for (int i = 0; !loop->is_mixed && i < loop->parts.count; i++)
            TN_PUSH(c, fused_parts, loop->parts.items[i]);
    TN_EACH (loop, all) {
        const tn_bounded_loop *own = tn_bounded_loop_of(b, loop);
        const tn_index *extent = own->extent ? own->extent : own->span;
        /* The outer half of a split is in range whenever its parent is, and a part of a fused loop
         * always stays below its span. */
        bool is_implied =
            loop->parent && !loop->outer && tn_loop_find(b->schedule->packed, loop) < 0;
        bool is_exact = tn_loop_find(fused_parts, loop) >= 0 && extent == own->span;
        if (is_implied || is_exact || loop->is_mixed)
            continue;
        add_tail(c, b, tn_index_slack(c, values[loop->id], extent), loop);
        if (loop == b->shifted && b->shift)
            add_tail(c, b, values[loop->id], loop);
    }
    TN_EACH (edge, b->edges)
        add_tail(c, b, tn_index_substitute(c, edge, b->values), NULL);
}

void tn_bound_loops(tn_bounds *bounds, tn_bounded_stage *b) {
    tn_context *c = bounds->c;
    const tn_stage_schedule *schedule = b->schedule;
    find_spans(c, b, 0);
    TN_EACH (loop, schedule->loops) {
        b->vector_start = loop == schedule->tensorized.loop ? b->nest.count : b->vector_start;
        add_to_nest(c, b, loop);
    }
    b->vector_start = schedule->tensorized.loop ? b->vector_start : b->nest.count;
    if (schedule->pattern) {
        bounds->mismatch = tn_fit_loops_to_intrinsic(bounds, b);
        bounds->mismatched = bounds->mismatch.cause ? b : NULL;
        if (bounds->mismatched)
            return;
    }
    sink_vector_loops(c, b);
    make_counters(c, b);
    align_stream(bounds, b);

    const tn_index **values = tn_loop_values(c, b, NULL);
    b->values = bind_variables(c, b, values);
    find_tails(c, b, values);
    TN_EACH (binding, b->outer)
        TN_PUSH(c, b->ranges, (tn_range){binding.var, {binding.value, binding.value}});
    TN_EACH (loop, b->stage->all_axes) {
        const tn_bounded_loop *axis = tn_bounded_loop_of(b, loop);
        const tn_index *value = tn_index_add(c, axis->start, values[loop->id]);
        TN_PUSH(c, b->ranges,
                (tn_range){loop->var,
                           {tn_index_max(c, value, axis->start),
                            tn_index_min(c, value, tn_axis_last(c, axis))}});
    }
    if (c->overflowed)
        tn_fail(c, schedule->first_step ? schedule->first_step->where : b->stage->where,
                "the loops of '%s' have so many iterations that counting them overflows",
                b->stage->name);
}
