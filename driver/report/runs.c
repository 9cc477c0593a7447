/* How often each statement runs. A loop is followed through its first and last iterations, where
 * tails and borders lie, and through one in the middle, which stands for all the others. */
#include "driver/report/measure.h"
#include "lower/owners.h"

#include <math.h>

/* A statement is visited about this often at most. Loops further in get only their middles. */
enum { MOST_VISITS = 729 };

static double *counter_of(tn_meter *m, const void *s, bool of_iterations) {
    const void **slot = tn_map_slot(m->c, &m->runs, s, of_iterations ? s : NULL);
    *slot = *slot ? *slot : TN_NEW(m->c, double, 1);
    return (double *)*slot;
}

double tn_runs_of(tn_meter *m, const tn_statement *s) {
    return *counter_of(m, s, false);
}

double tn_iterations_of(tn_meter *m, const void *loop) {
    return *counter_of(m, loop, true);
}

/* A sliding stage starts past what the iteration before has asked for. */
static double sliding_start(tn_meter *m, const tn_bounded_stage *b, tn_interval needed) {
    tn_values *v = &m->values;
    double lower = tn_index_number(v, needed.lower), upper = tn_index_number(v, needed.upper);
    const tn_bounded_loop *loop = b->computed;
    while (!loop->counter && loop->position)
        loop = loop->owner->nest.items[loop->position - 1];
    double now = loop->counter ? tn_index_number(v, loop->counter->index) : 0;
    if (!(now > 0))
        return lower;
    tn_set_value(v, loop->counter, now - 1);
    double done = tn_index_number(v, needed.upper);
    tn_set_value(v, loop->counter, now);
    return done < upper ? fmax(lower, done + 1) : lower;
}

/* A pack's last block ends where its source does. */
static double within_edges(tn_meter *m, const tn_bounded_stage *b, const tn_loop *axis,
                           double extent) {
    TN_EACH (slack, b->edges) {
        const tn_index *stride = tn_index_stride(m->c, slack, axis->var);
        if (stride && !stride->count && stride->constant < 0)
            extent = fmin(
                extent, floor(tn_index_number(&m->values, slack) / -(double)stride->constant) + 1);
    }
    return fmax(extent, 0);
}

/* The points that are computed for one allocation of the stage's buffer. */
static double count_points(tn_meter *m, const tn_bounded_stage *b) {
    double points = 1;
    TN_EACH (axis, b->stage->result_axes) {
        const tn_index *extent = tn_bounded_loop_of(b, axis)->extent;
        if (b->requested.count) {
            tn_interval all = tn_interval_widen(m->c, b->requested.items[axis_at], (tn_ranges){0},
                                                tn_site_depth(b->stored));
            extent = all.lower && all.upper
                         ? tn_index_plus(m->c, tn_index_sub(m->c, all.upper, all.lower), 1)
                         : NULL;
        }
        points *= within_edges(m, b, axis, tn_extent_number(&m->values, extent));
    }
    return points;
}

static void count(tn_meter *m, const tn_statement *s, double runs, int visits);

static void count_loop(tn_meter *m, const tn_statement *s, double runs, int visits) {
    tn_values *v = &m->values;
    double begin = tn_index_number(v, s->loop.begin);
    double trips = tn_extent_number(v, tn_index_sub(m->c, s->loop.end, s->loop.begin));
    *counter_of(m, s, true) += runs * trips;
    *counter_of(m, s->loop.var, true) += runs * trips;
    double ends = trips > 1 && visits < MOST_VISITS; /* 1 if they are followed, and else 0 */
    const double at[] = {0, floor(trips / 2), trips - 1}, shares[] = {ends, trips - 2 * ends, ends};
    for (int i = 0; i < TN_COUNT(at); i++) {
        tn_set_value(v, s->loop.var, begin + at[i]);
        count(m, s->body, runs * shares[i], ends > 0 ? visits * TN_COUNT(at) : visits);
    }
}

static void count(tn_meter *m, const tn_statement *s, double runs, int visits) {
    if (!s || runs <= 0)
        return;
    *counter_of(m, s, false) += runs;
    if (s->kind == TN_BLOCK) {
        TN_EACH (inner, s->block)
            count(m, inner, runs, visits);
    } else if (s->kind == TN_FOR) {
        count_loop(m, s, runs, visits);
    } else if (s->kind == TN_IF) {
        double share = tn_node_number(&m->values, s->branch.test);
        if (isnan(share)) /* the test depends on data */
            share = s->branch.otherwise ? 0.5 : 1;
        count(m, s->body, runs * share, visits);
        count(m, s->branch.otherwise, runs * (1 - share), visits);
    } else {
        const tn_buffer *buffer = s->kind == TN_ALLOCATE ? s->memory.buffer : NULL;
        const tn_bounded_stage *b =
            tn_owner_of(m->c, &m->owners, buffer ? (const void *)buffer : s);
        if (buffer && b && buffer == b->result->memory.buffer)
            m->stages[b->stage->id].points += runs * count_points(m, b);
        if (s->kind == TN_LET) {
            int d = tn_sliding_dimension(b, s->let.var);
            tn_set_value(&m->values, s->let.var,
                         d < 0 ? tn_node_number(&m->values, s->let.value)
                               : sliding_start(m, b, b->requested.items[d]));
        }
        count(m, s->body, runs, visits);
    }
}

void tn_count_runs(tn_meter *m, const tn_statement *code) {
    count(m, code, 1, 1);
}
