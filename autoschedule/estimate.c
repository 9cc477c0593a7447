/* Rough sizes and times, and other questions that all parts of the scheduler ask of a stage. */
#include "autoschedule/scheduler.h"

/* Twice what it takes to wake a team and wait for it, as two threads save at most half. */
enum { CYCLES_WORTH_THREADS = 16000 };

int64_t tn_typical_value(const tn_scheduler *s, const tn_index *index) {
    bool had_overflowed = s->c->overflowed;
    const tn_index *guess = tn_index_substitute(s->c, index, s->guesses);
    bool is_known =
        !s->c->overflowed && tn_index_is_constant(guess) && !tn_index_is(index, TN_MAX_SIZE);
    s->c->overflowed = had_overflowed;
    return is_known ? tn_larger(tn_smaller(guess->constant, TN_MAX_SIZE), -TN_MAX_SIZE)
                    : TN_TYPICAL_SIZE;
}

int64_t tn_typical_bytes(const tn_scheduler *s, const tn_stage *stage) {
    int64_t bytes = tn_type_size(stage->type);
    TN_EACH (span, stage->tensor->spans)
        bytes = tn_saturating_mul(bytes, tn_typical_value(s, span));
    return bytes;
}

/* Those that are the wanted one, give or take a margin. */
static int count_spans(tn_indices spans, const tn_index *wanted) {
    int count = 0;
    int64_t margin;
    TN_EACH (span, spans)
        count += tn_index_distance(span, wanted, &margin);
    return count;
}

bool tn_may_dwarf_arguments(tn_context *c, const tn_pipeline *pipeline, const tn_stage *stage) {
    tn_indices open = {0};
    TN_EACH (span, stage->tensor->spans)
        if (span->count)
            TN_PUSH(c, open, span);
    TN_EACH (other, pipeline->stages) {
        if (!other->tensor || !other->tensor->argument)
            continue;
        bool has_all = true;
        TN_EACH (span, open)
            has_all &= count_spans(other->tensor->spans, span) >= count_spans(open, span);
        if (has_all)
            return false;
    }
    return open.count > 1;
}

int64_t tn_scale_by_knob(const tn_scheduler *s, tn_knob knob, int64_t value) {
    int notches = s->knobs[knob];
    return tn_larger(notches < 0 ? value >> -notches : value << notches, 1);
}

tn_loop tn_measure_loop(const tn_scheduler *s, const tn_loop *loop) {
    const tn_stage_schedule *schedule = tn_plan_schedule(s->plan, loop->stage);
    const tn_index **spans = tn_loop_table(s->c, schedule->all_loops);
    tn_loop measured = *loop;
    for (int i = 0; s->bounds && i < schedule->stage->all_axes.count; i++) {
        const tn_loop *axis = schedule->stage->all_axes.items[i];
        const tn_bounded_loop *known = tn_bounded_loop_of(tn_bounded(s->bounds, loop->stage), axis);
        spans[axis->id] = known->span;
        if (axis == loop) {
            measured.start = known->start;
            measured.extent = known->extent;
        }
    }
    tn_derive_spans(s->c, schedule->all_loops, schedule->tensorized.loop, spans);
    measured.span = spans[loop->id];
    return measured;
}

int64_t tn_cost(tn_context *c, const tn_node *node) {
    int64_t cost = 0;
    TN_EACH_OF (part, tn_node_parts(c, node))
        cost += tn_uses_vary(part->uses) ? tn_operation_cost(part) : 0;
    return cost;
}

int64_t tn_count_cycles(const tn_scheduler *s, const tn_stage *stage, int64_t points) {
    int64_t vectors = tn_smaller(points, TN_MAX_SIZE) / tn_stage_lanes(s->c, s->target, stage);
    return vectors * (tn_cost(s->c, stage->body) + 2) / 2;
}

int tn_length(tn_context *c, const tn_node *node) {
    return tn_node_parts(c, node).count;
}

int64_t tn_balance(int64_t extent, int64_t most, int64_t unit) {
    int64_t units = tn_larger(tn_ceil_div(extent, unit), 1);
    return tn_ceil_div(units, tn_ceil_div(units, tn_larger(most / unit, 1))) * unit;
}

int64_t tn_cycles_worth_threads(const tn_scheduler *s) {
    return tn_scale_by_knob(s, TN_KNOB_THREADS,
                            tn_scale_by_knob(s, TN_KNOB_THREADS, CYCLES_WORTH_THREADS));
}

int64_t tn_thread_points(const tn_scheduler *s, const tn_stage *stage, int64_t cycles) {
    double points = (double)tn_cycles_worth_threads(s) / 2 / (double)tn_larger(cycles, 1);
    bool is_fixed = true;
    TN_EACH (axis, stage->all_axes) {
        if (axis->is_ordered && !tn_set_has(s->c, (tn_pool *)&s->freed, axis))
            continue;
        const tn_index *span = tn_measure_loop(s, axis).span;
        is_fixed &= tn_index_is_constant(span) && (!axis->extent || axis->extent == axis->span) &&
                    !tn_range_is_read(stage, axis);
        points *= (double)tn_larger(tn_typical_value(s, span), 1);
    }
    return is_fixed ? 0 : tn_power_of_two(points < 1 << 29 ? (int64_t)points : 1 << 29);
}

bool tn_is_worth_threads(const tn_scheduler *s, const tn_stage *stage, int64_t cycles) {
    return cycles >= tn_cycles_worth_threads(s) || tn_thread_points(s, stage, cycles);
}

bool tn_wants_threads(const tn_scheduler *s, const tn_stage *stage, int64_t cycles) {
    return s->threads > 1 && tn_is_worth_threads(s, stage, cycles);
}

bool tn_is_constant(tn_scheduler *s, const tn_node *node) {
    bool reads_any = false;
    TN_EACH_OF (read, tn_reads_in(s->c, node)) {
        const tn_stage *source = tn_producer(s->plan, read);
        if (!tn_is_prepared(s, source) && !tn_stage_is_table(source))
            return false;
        reads_any |= tn_is_prepared(s, source);
    }
    return reads_any;
}

bool tn_can_put_off(tn_scheduler *s, const tn_stage *stage, const tn_stage *consumer) {
    const tn_stage *result = tn_result_of(s, stage);
    TN_EACH (read, tn_flow_of(&s->graph, stage).reads)
        if (tn_set_has(s->c, &s->overwritten, read->version))
            return false;
    return !tn_placement_obstacle(result) &&
           stage->home == (consumer->for_axes.count ? consumer->id : consumer->home);
}

bool tn_carries(tn_scheduler *s, const tn_loop *loop) {
    TN_EACH (part, loop->parts)
        if (tn_carries(s, part))
            return true;
    if (loop->parent)
        return tn_carries(s, loop->parent);
    return loop->is_ordered && !loop->parts.count && !tn_set_has(s->c, &s->freed, loop);
}

double tn_count_points(const tn_scheduler *s, const tn_stage *stage, const tn_node *node) {
    double points = 1;
    TN_EACH (axis, stage->all_axes)
        if (!node || tn_node_uses(s->c, node, axis->var))
            points *= (double)tn_larger(tn_typical_value(s, axis->span), 1);
    return points;
}

bool tn_decides_range(tn_context *c, const tn_stage *stage, const tn_loop *loop) {
    TN_EACH (limit, stage->limits)
        if (limit.axis && !tn_loop_descends(loop, limit.axis) &&
            (limit.slack->uses.buffers || tn_loop_is_endless(limit.axis)) &&
            tn_node_varies_with(c, tn_node_index(c, limit.slack), loop))
            return true;
    return false;
}
