/* What it costs to load or store one vector of a tile, given the dimensions that fill its lanes. */
#include "autoschedule/cost.h"
#include "lower/vector/passes.h"

#include <math.h>

enum { FAR_STEP = 1 << 20 };

/* A small table is permuted in registers. Computed offsets mostly lie close enough for that too,
 * and those that the caller passes do not. */
static tn_work price_gather(const tn_model *m, const tn_access *access, int lanes) {
    const tn_scheduler *s = m->v->s;
    if (access->tensor_bytes <= (int64_t)4 * s->target->vector_bytes)
        return (tn_work){.shuffles = 2, .operations = 2};
    bool is_given = false;
    TN_EACH_OF (read, tn_reads_in(s->c, access->read))
        is_given |= read != access->read && tn_producer(s->plan, read)->kind == TN_STAGE_INPUT &&
                    tn_type_is_integer(read->type);
    return (tn_work){.operations = 4,
                     .loads = lanes / 2.0,
                     .scalars = m->rates->gathering * lanes * (is_given ? 1 : 0.5)};
}

/* The loads and shuffles that the vectorizer needs for one vector of a load of this shape. */
static tn_work measure(const tn_model *m, const tn_access *access, tn_load_shape shape, int lanes) {
    int64_t points = 1;
    bool runs_on = true, stays = true;
    for (int i = shape.count - 1; i >= 0; i--) {
        if (shape.items[i].step == TN_UNEVEN)
            return price_gather(m, access,
                                shape.count == 1 ? (int)tn_smaller(lanes, shape.items[0].extent)
                                                 : lanes);
        /* Any stride past a few vectors is as bad as any other. */
        shape.items[i].step = tn_smaller(shape.items[i].step, FAR_STEP);
        runs_on &= shape.items[i].step == points;
        stays &= !shape.items[i].step;
        points *= shape.items[i].extent;
    }
    if (runs_on || stays)
        return (tn_work){.loads = 1};
    if (shape.count == 1 && shape.items[0].step >= m->v->s->target->vector_bytes)
        return (tn_work){.loads = (double)points,
                         .shuffles = (double)points - 1,
                         .scalars = shape.items[0].step == FAR_STEP ? (double)points : 0};
    tn_load_parts parts = tn_measure_load(m->v->s->c, access->source->type, shape, lanes);
    double vectors = (double)tn_ceil_div(points, lanes);
    return (tn_work){.loads = parts.loads / vectors, .shuffles = parts.shuffles / vectors};
}

double tn_straddling(const tn_model *m, const tn_tiling *t, int access) {
    const tn_stage_view *v = m->v;
    const tn_access *a = &v->accesses.items[access];
    bool is_aligned = a->origin % v->lanes == 0;
    TN_EACH (d, m->dimensions)
        is_aligned &= t->lanes & tn_set_of(d_at) || d->steps[access] % v->lanes == 0;
    return is_aligned ? 0 : (double)(v->lanes * a->size) / v->s->target->line_bytes;
}

/* The lanes of an access, outermost first, in `room`. Those that reduce lie outside the others. */
static tn_load_shape shape_of(const tn_model *m, const tn_tiling *t, int access,
                              tn_load_side *room) {
    tn_load_shape shape = {room, 0, TN_MOST_DIMENSIONS};
    tn_set groups[] = {access == TN_OUTPUT ? 0 : t->lanes & m->reducing, t->lanes & ~m->reducing};
    for (int i = 0; i < TN_COUNT(groups); i++)
        for (tn_set rest = groups[i]; rest; rest &= rest - 1) {
            int d = __builtin_ctzll(rest);
            const tn_dimension *side = m->dimensions.items[d];
            /* No shuffle can follow a run-time stride, however short it is taken to be. */
            bool is_open = side->steps[access] != TN_UNEVEN && side->strides[access]->count;
            room[shape.count++] =
                (tn_load_side){t->widths[d], is_open ? FAR_STEP : side->steps[access]};
        }
    return shape;
}

/* What storing `elements` of a vector costs, in whole stores. At a run-time stride each piece needs
 * its own address and mask. In a large output, the rest of its cache line must be fetched. */
static double piece_cost(const tn_model *m, tn_load_shape lanes, int64_t elements) {
    const tn_access *output = &m->v->accesses.items[TN_OUTPUT];
    const tn_target *target = m->v->s->target;
    int64_t step = lanes.count ? lanes.items[lanes.count - 1].step : 0;
    bool is_far = output->bytes > target->l2_bytes && elements < m->v->lanes &&
                  step >= target->line_bytes / output->size;
    return step == FAR_STEP || is_far ? 4 : 1;
}

/* Stores lane by lane, unless unrolled loops fill the gaps: then the vectors are woven together. */
tn_work tn_price_store(const tn_model *m, const tn_tiling *t) {
    tn_load_side room[TN_MOST_DIMENSIONS];
    tn_load_shape lanes = shape_of(m, t, TN_OUTPUT, room);
    const tn_stage_view *v = m->v;
    int64_t run = 1, points = 1, woven = 1;
    for (int i = lanes.count - 1; i >= 0; i--) {
        run *= lanes.items[i].step == points && run == points ? lanes.items[i].extent : 1;
        points *= lanes.items[i].extent;
    }
    for (int i = v->plain.count - 1; run == 1 && points > 1 && i >= 0; i--) {
        const tn_dimension *d = v->plain.items[i];
        woven *= t->unrolled & tn_set_of(i) && d->steps[TN_OUTPUT] == woven ? t->widths[i] : 1;
    }
    if (woven > 1) {
        /* Weaving rows costs what it costs to load their columns. */
        bool is_dense = lanes.items[lanes.count - 1].step == woven;
        double shuffles = woven < 4 ? (double)woven - 1 : log2((double)woven) * (is_dense ? 2 : 3);
        double stores = is_dense ? 1 : fmax(1, (double)v->lanes / (double)woven);
        return (tn_work){.shuffles = shuffles + stores - 1,
                         .stores = piece_cost(m, lanes, is_dense ? v->lanes : woven) * stores};
    }
    double stores = run == points ? 1 : fmax(1, (double)v->lanes / (double)run);
    return (tn_work){.shuffles = 2 * (stores - 1),
                     .stores = piece_cost(m, lanes, run == points ? v->lanes : run) * stores};
}

void tn_price_accesses(const tn_model *m, tn_tiling *t) {
    const tn_stage_view *v = m->v;
    tn_context *c = v->s->c;
    tn_work *works = TN_NEW(c, tn_work, v->accesses.count);
    TN_EACH (access, v->accesses) {
        tn_load_shape shape = shape_of(m, t, access_at, (tn_load_side[TN_MOST_DIMENSIONS]){0});
        int twin = 1;
        for (; twin < access_at; twin++) {
            bool is_same = v->accesses.items[twin].size == access.size;
            TN_EACH (d, m->dimensions)
                is_same &= d->steps[twin] == d->steps[access_at];
            if (is_same && works[twin].shuffles)
                break;
        }
        if (t->instruction && m->varies[access_at] & t->lanes)
            TN_PUSH(c, shape,
                    (tn_load_side){t->instruction->depth, t->roles->terms->steps[access_at]});
        int lanes = t->instruction ? t->instruction->columns * t->instruction->depth : v->lanes;
        works[access_at] = !access_at         ? (tn_work){0}
                           : twin < access_at ? works[twin]
                                              : measure(m, &access, shape, lanes);
        if (works[access_at].loads == 1 && m->varies[access_at] & t->lanes)
            works[access_at].loads += tn_straddling(m, t, access_at);
    }
    t->accesses = works;
}
