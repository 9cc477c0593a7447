/* How the finished loops of a stage move through memory, in the terms of the cost model. */
#include "autoschedule/cost.h"
#include "driver/report/measure.h"

#include <math.h>

typedef struct accesses {
    tn_meter *m;
    tn_bounded_loops loops; /* the stage's and those around it, outermost first */
    tn_stage_view view;
    tn_indices offsets; /* by access */
} accesses;

static void add_loops(accesses *a, const tn_bounded_stage *b, int end) {
    if (b->computed)
        add_loops(a, b->computed->owner, b->computed->position + 1);
    for (int i = 0; i < end; i++)
        if (b->nest.items[i]->counter)
            TN_PUSH(a->m->c, a->loops, b->nest.items[i]);
}

static void add_access(accesses *a, const tn_stage *source, tn_element element) {
    if (a->offsets.count == TN_MOST_ACCESSES)
        return;
    double origin = tn_index_number(&a->m->values, element.offset);
    TN_PUSH(a->m->c, a->offsets, element.offset);
    TN_PUSH(a->m->c, a->view.accesses,
            (tn_access){.source = source,
                        .size = tn_type_size(element.buffer->type),
                        .origin = fabs(origin) < (double)TN_MAX_SIZE ? (int64_t)origin : 0});
}

/* With run-time sizes, a span may be the factor of a split that the sizes in hand do not fill. */
static double extent_of(accesses *a, const tn_bounded_stage *b, const tn_loop *loop) {
    double span = tn_extent_number(&a->m->values, b->spans[loop->id]);
    if (!loop->parent)
        return span;
    double whole = extent_of(a, b, loop->parent);
    return fmin(span, loop->outer ? whole : ceil(whole / (double)loop->factor));
}

static bool is_vector(const tn_bounded_loop *loop) {
    return loop->kind == TN_LOOP_VECTOR || loop->is_spread;
}

/* Loops are measured in their middles, away from clamps; but vectors from their first lanes. */
static double middle_of(accesses *a, const tn_bounded_loop *loop) {
    return is_vector(loop) ? 0 : floor((extent_of(a, loop->owner, loop->loop) - 1) / 2);
}

static double distance(accesses *a, const tn_index *offset, const tn_bounded_loop *loop, double n) {
    tn_values *v = &a->m->values;
    double middle = middle_of(a, loop);
    tn_set_value(v, loop->counter, middle + n);
    double far = tn_index_number(v, offset);
    tn_set_value(v, loop->counter, middle);
    return fabs(far - tn_index_number(v, offset));
}

static int64_t step_of(accesses *a, const tn_index *offset, const tn_bounded_loop *loop) {
    if (!tn_index_uses(a->m->c, offset, loop->counter))
        return 0;
    const tn_index *stride = tn_index_stride(a->m->c, offset, loop->counter);
    double step =
        stride ? fabs(tn_index_number(&a->m->values, stride)) : distance(a, offset, loop, 1);
    double lanes = extent_of(a, loop->owner, loop->loop) - 1;
    bool is_even = stride || !is_vector(loop) || distance(a, offset, loop, lanes) == lanes * step;
    return is_even && step < (double)TN_MAX_SIZE ? (int64_t)step : TN_UNEVEN;
}

/* The vector loop that keeps the lanes of an access from being one run of memory, or -1. */
static int find_gap(const accesses *a, tn_dimensions dimensions, int access) {
    for (int64_t run = 1;;) {
        int next = -1;
        TN_EACH (d, dimensions)
            if (is_vector(a->loops.items[d_at]) && d->extent > 1 && d->steps[access] >= run &&
                (next < 0 || d->steps[access] < dimensions.items[next]->steps[access]))
                next = d_at;
        if (next < 0 || dimensions.items[next]->steps[access] > run)
            return next;
        run = tn_saturating_mul(run, dimensions.items[next]->extent);
        /* Rows of whole vectors may lie anywhere. */
        if (run >= a->view.lanes)
            return -1;
    }
}

static void find_scattered(const accesses *a, tn_dimensions dimensions, tn_stage_cost *cost) {
    TN_EACH (access, a->view.accesses) {
        int gap = find_gap(a, dimensions, access_at);
        bool is_store = access_at == TN_OUTPUT;
        TN_EACH (known, cost->scattered)
            gap = known.tensor == access.source->name && known.is_store == is_store ? -1 : gap;
        if (gap < 0)
            continue;
        int64_t step = dimensions.items[gap]->steps[access_at];
        TN_PUSH(a->m->c, cost->scattered,
                (tn_scattered_access){access.source->name, a->loops.items[gap]->name,
                                      step == TN_UNEVEN ? 0 : step, is_store});
    }
}

/* Each loop is a dimension of its own, around a tile of one point. */
static double traffic_cycles(accesses *a, tn_dimensions dimensions, tn_dimensions order) {
    tn_model model = {&a->view, &a->m->target->rates, .dimensions = dimensions};
    tn_tiling point = {0};
    tn_levels levels = {0};
    TN_EACH (d, order) {
        point.widths[d->number] = 1;
        TN_PUSH(a->m->c, levels, (tn_level){d, d->extent});
    }
    tn_find_footprints(&model);
    return tn_traffic_cycles(&model, &point, levels);
}

/* Tries each of the stage's serial loops just outside its tile. */
static void find_better_order(accesses *a, tn_dimensions dimensions, tn_stage_cost *cost) {
    int last = a->loops.count - 1;
    while (last >= 0 && tn_loop_is_tiled(a->loops.items[last]))
        last--;
    double present = traffic_cycles(a, dimensions, dimensions);
    for (int from = last - 1; from >= 0 && a->loops.items[from]->owner == cost->b; from--) {
        const tn_bounded_loop *loop = a->loops.items[from];
        if (tn_loop_is_threaded(loop) || loop->loop->is_ordered)
            continue;
        tn_dimensions order = {0};
        TN_EACH (d, dimensions) {
            if (d_at != from)
                TN_PUSH(a->m->c, order, d);
            if (d_at == last)
                TN_PUSH(a->m->c, order, dimensions.items[from]);
        }
        double gain = present / fmax(traffic_cycles(a, dimensions, order), 1);
        if (gain > cost->better.gain)
            cost->better = (tn_better_order){loop->name, a->loops.items[last]->name, gain};
    }
}

/* The model takes loops to fill their box. A triangle, or a sliding window, runs only a share of
 * it. */
static double share_of_box(const accesses *a, tn_dimensions dimensions) {
    double box = 1, share = 1;
    TN_EACH (loop, a->loops) {
        double iterations = tn_iterations_of(a->m, loop->counter);
        box *= (double)dimensions.items[loop_at]->extent;
        share = iterations > 0 && !tn_loop_is_tiled(loop) ? fmin(iterations / box, 1) : share;
    }
    return share;
}

void tn_price_memory(tn_meter *m, tn_stage_cost *cost) {
    tn_context *c = m->c;
    const tn_bounded_stage *b = cost->b;
    accesses a = {
        m, .view = {&(tn_scheduler){c, .target = m->target}, b->stage, .lanes = cost->lanes}};
    add_loops(&a, b, b->nest.count);
    TN_EACH (loop, a.loops)
        tn_set_value(&m->values, loop->counter, middle_of(&a, loop));
    add_access(&a, b->result->stage, tn_stored_element(c, b, b->result, b->values));
    TN_EACH_OF (read, tn_reads_in(c, b->stage->body)) {
        const tn_bounded_stage *source = tn_bounded(m->bounds, read->version->id);
        add_access(&a, source->stage,
                   tn_element_at(c, source, tn_read_indices(c, read), b->values));
    }
    tn_dimensions dimensions = {0};
    double lanes = 1;
    TN_EACH (loop, a.loops) {
        double extent = extent_of(&a, loop->owner, loop->loop);
        tn_dimension *d = TN_MAKE(c, tn_dimension, loop->loop, (int64_t)fmax(extent, 1),
                                  .steps = TN_NEW(c, int64_t, a.offsets.count), .number = loop_at);
        TN_EACH (offset, a.offsets)
            d->steps[offset_at] = step_of(&a, offset, loop);
        lanes *= is_vector(loop) ? (double)d->extent : 1;
        TN_PUSH(c, dimensions, d);
    }
    cost->used_lanes = lanes / ceil(lanes / cost->lanes);
    /* An intrinsic takes its operands as it has declared them. */
    if (!b->schedule->pattern)
        find_scattered(&a, dimensions, cost);
    if (dimensions.count > TN_MOST_DIMENSIONS || tn_pattern_is_extern(b->schedule->pattern))
        return;
    cost->moving = traffic_cycles(&a, dimensions, dimensions) * share_of_box(&a, dimensions);
    if (!b->stage->limits.count && !b->schedule->tensorized.step)
        find_better_order(&a, dimensions, cost);
}
