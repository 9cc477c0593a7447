/* What an order of loops costs: the bytes that cross each cache. Going outwards from the tile, the
 * loops touch more and more. A cache keeps what one iteration of a loop touches, if that fits, for
 * the next; anything further out is fetched again. */
#include "autoschedule/cost.h"

#include <math.h>
#include <stdlib.h>

enum { WIDEST_HALO = 32 };

/* What an access touches, together with those that differ from it by a few iterations. */
typedef struct tn_footprint {
    int access;
    int order[TN_MOST_DIMENSIONS], count; /* the dimensions that move it, by rising step */
    int64_t before[TN_MOST_DIMENSIONS], after[TN_MOST_DIMENSIONS]; /* its halo, in iterations */
    int64_t row; /* if a test picks the read, the most iterations of order[0] that it can last */
} footprint;

static int64_t step_of(const tn_model *m, int dimension, int access) {
    return m->dimensions.items[dimension]->steps[access];
}

static bool absorb(const tn_model *m, footprint *f, int access) {
    const tn_access *own = &m->v->accesses.items[f->access], *other = &m->v->accesses.items[access];
    bool is_alike = tn_same_tensor(own->source, other->source);
    TN_EACH (d, m->dimensions)
        is_alike &= d->steps[access] == d->steps[f->access];
    footprint wider = *f;
    int64_t distance = other->origin - own->origin;
    for (int i = f->count - 1; is_alike && i >= 0; i--) {
        int d = f->order[i];
        int64_t step = step_of(m, d, access);
        int64_t iterations = step == TN_UNEVEN ? 0 : tn_floor_div(distance + step / 2, step);
        distance -= iterations ? iterations * step : 0;
        /* A row that lies between two of the footprint's is not its neighbour, half a row back. */
        is_alike =
            llabs(iterations) <= tn_smaller(WIDEST_HALO, m->dimensions.items[d]->extent / 4 + 1);
        wider.before[d] = tn_smaller(wider.before[d], iterations);
        wider.after[d] = tn_larger(wider.after[d], iterations);
    }
    is_alike &= llabs(distance) < m->v->s->target->line_bytes / own->size;
    *f = is_alike ? wider : *f;
    return is_alike;
}

/* One part of a concatenation has shorter rows than the loop along them, and those do not overlap.
 */
static int64_t measure_row(const tn_model *m, const footprint *f) {
    const tn_access *access = &m->v->accesses.items[f->access];
    tn_indices spans = access->source->tensor->spans;
    if (f->count < 2 || !access->read || tn_node_is_true(tn_read_predicate(access->read)) ||
        m->dimensions.items[f->order[0]]->is_plain || !spans.count)
        return INT64_MAX;
    int64_t row = tn_typical_value(m->v->s, spans.items[spans.count - 1]);
    return step_of(m, f->order[0], f->access) == 1 && step_of(m, f->order[1], f->access) >= row
               ? tn_larger(row, 1)
               : INT64_MAX;
}

void tn_find_footprints(tn_model *m) {
    footprint *all = TN_NEW(m->v->s->c, footprint, m->v->accesses.count);
    for (int a = 0; a < m->v->accesses.count; a++) {
        bool is_absorbed = false;
        for (int i = 0; i < m->footprint_count && !is_absorbed; i++)
            is_absorbed = absorb(m, &all[i], a);
        if (is_absorbed)
            continue;
        footprint *f = &all[m->footprint_count++];
        f->access = a;
        TN_EACH (d, m->dimensions) {
            int at = d->steps[a] ? f->count++ : -1;
            for (; at > 0 && step_of(m, f->order[at - 1], a) > d->steps[a]; at--)
                f->order[at] = f->order[at - 1];
            if (at >= 0)
                f->order[at] = d_at;
        }
        f->row = measure_row(m, f);
    }
    m->footprints = all;
}

/* Stretches of memory, each of whole cache lines. */
typedef struct runs {
    double count, bytes;
} runs;

static runs touched(const tn_model *m, const footprint *f, const double *covered) {
    double size = (double)m->v->accesses.items[f->access].size, line = m->v->s->target->line_bytes;
    runs r = {1, size};
    double reach = size;
    for (int i = 0; i < f->count; i++) {
        int d = f->order[i];
        double n = covered[d] + (double)(f->after[d] - f->before[d]);
        n = i ? n : fmin(n, (double)f->row);
        /* Where an index leads is not known, so it is taken to go on to the next element. */
        double step =
            step_of(m, d, f->access) == TN_UNEVEN ? reach : (double)step_of(m, d, f->access) * size;
        double more = (n - 1) * step;
        if (r.count == 1 && step <= fmax(r.bytes, line))
            r.bytes += more;
        else
            r.count *= step < reach ? (reach + more) / reach : n;
        reach += more;
    }
    r.bytes = ceil(r.bytes / line) * line;
    return r;
}

/* How much of a cache can be counted on. */
static double capacity(const tn_model *m, int cache) {
    const tn_target *target = m->v->s->target;
    const int64_t bytes[] = {target->l1_bytes, target->l2_bytes, target->l3_bytes};
    return 0.6 * (double)bytes[cache];
}

/* A line that is stored to comes in, and later goes out. */
static double weight_of(const footprint *f) {
    return f->access == TN_OUTPUT ? 1.5 : 1;
}

double tn_traffic_cycles(const tn_model *m, const tn_tiling *t, tn_levels levels) {
    double covered[TN_MOST_DIMENSIONS], cycles[TN_FAR_LEVELS] = {0}, repeats = 1, slowest = 0;
    double followed[sizeof(tn_set) * 8] = {0}; /* by footprint: the run that a prefetcher sees */
    tn_set is_lost = 0; /* those with more runs than prefetchers can follow */
    for (int d = 0; d < m->dimensions.count; d++)
        covered[d] = t->widths[d];
    TN_EACH (level, levels)
        repeats *= (double)level.count;
    for (int p = levels.count, cache = 0; p >= 0 && cache < TN_FAR_LEVELS; p--) {
        if (p < levels.count) {
            const tn_dimension *d = levels.items[p].d;
            double grown = covered[d->number] * (double)levels.items[p].count;
            covered[d->number] = fmin(grown, (double)d->extent);
            repeats /= (double)levels.items[p].count;
        }
        double bytes = 0, moved = 0, starts = 0;
        for (int i = 0; i < m->footprint_count; i++) {
            runs r = touched(m, &m->footprints[i], covered);
            is_lost |= r.count > m->rates->streams ? tn_set_of(i) : 0;
            followed[i] = followed[i] && is_lost & tn_set_of(i) ? followed[i] : r.bytes;
            bytes += r.count * r.bytes;
            moved += r.count * r.bytes * weight_of(&m->footprints[i]);
            starts += r.count * r.bytes / followed[i];
        }
        for (; cache < TN_FAR_LEVELS && bytes > capacity(m, cache); cache++) {
            cycles[cache] =
                repeats * (moved / m->rates->bytes[cache] + starts * m->rates->startup[cache]);
            slowest = fmax(slowest, cycles[cache]);
        }
    }
    /* The levels work side by side, but not perfectly. */
    return slowest + (cycles[TN_L2] + cycles[TN_L3] + cycles[TN_MEMORY] - slowest) / 4;
}

double tn_least_traffic_cycles(const tn_model *m) {
    tn_tiling whole = {0};
    TN_EACH (d, m->dimensions)
        whole.widths[d_at] = (int)tn_smaller(d->extent, INT32_MAX);
    return tn_traffic_cycles(m, &whole, (tn_levels){0});
}

/* A prefetcher follows one run in each page, so it loses short rows that a tile takes together. */
static bool shares_pages(const tn_model *m, const tn_tiling *t) {
    const tn_target *target = m->v->s->target;
    TN_EACH (access, m->v->accesses)
        TN_EACH (d, m->v->plain)
            if (access.tensor_bytes > target->l3_bytes / 2 && t->unrolled & tn_set_of(d->number) &&
                d->steps[access_at] >= (int64_t)4 * target->line_bytes / access.size &&
                d->steps[access_at] < TN_PAGE_BYTES / access.size)
                return true;
    return false;
}

/* Prefetchers follow an instruction best if it goes from line to line, which it does not in a map
 * with a wide tile. Many unaligned rows are slow too in a `for`, which has just stored them. */
double tn_striding(const tn_model *m, const tn_tiling *t) {
    double bytes =
        (double)tn_tile_points(t, t->lanes) * (double)m->v->accesses.items[m->v->largest].size;
    double lines = bytes / m->v->s->target->line_bytes;
    bool is_repeated = m->v->stage->for_axes.count || m->v->stage->home != TN_NO_STAGE;
    double rows = is_repeated ? tn_tile_points(t, t->unrolled) * tn_straddling(m, t, TN_OUTPUT) : 1;
    double factor =
        m->v->stage->reduction || lines < 1 ? 1 : 1 + (lines - 1) / 25 + fmax(rows - 1, 0) / 25;
    const double unfetched = 1.5;
    return !t->roles && shares_pages(m, t) ? unfetched * factor : factor;
}
