/* The footprint of each temporary with free axes, found from consumers to producers: if V[y] reads
 * E[y - 2] to E[y + 2] for y in H, the box of E is -2..H + 2.
 * Needs all the stages of the survey. Leaves a footprint in the finding of each statement. */
#include "schedule/import/importer.h"
#include "schedule/write_out.h"

#include <limits.h>

/* The most entries of a lookup table T[X[i]]. One for every i16, say, would be mostly unread. */
enum { MOST_LOOKED_UP = 4096 };

static bool is_free(const tn_loop *axis) {
    return tn_index_is(axis->origin, -TN_FAR);
}

/* A stage as a consumer: what its axes run over, and what must hold for it to read anything. */
typedef struct consumer {
    tn_ranges ranges;
    tn_indices needs;
} consumer;

/* Bounds over the consumer's axes, but for the first `kept`, which are around the producer too. */
static tn_interval hull(tn_context *c, const tn_index *index, tn_ranges ranges, int kept) {
    tn_interval box = tn_index_hull(c, index, (tn_loop_list){0});
    for (int i = ranges.count - 1; i >= kept; i--)
        box = tn_interval_widen(c, box, (tn_ranges){&ranges.items[i], 1, 1}, INT_MAX);
    return box;
}

static tn_interval shifted(tn_context *c, tn_interval range, int64_t by) {
    return (tn_interval){tn_index_plus(c, range.lower, by), tn_index_plus(c, range.upper, by)};
}

static consumer as_consumer(tn_importer *im, const tn_stage *stage, const tn_read_footprint *own) {
    tn_context *c = im->c;
    const tn_scope *scope = *tn_map_slot(c, &im->scopes, stage, NULL);
    consumer result = {0};
    TN_EACH (axis, scope->axes) {
        tn_interval range = {axis->var->lower, axis->var->upper};
        if (is_free(axis) && own && own->is_unbounded)
            range = (tn_interval){0};
        else if (is_free(axis) && own)
            range = shifted(c, own->box[tn_loop_find(stage->axes, axis)], TN_FAR);
        else
            TN_PUSH(c, result.needs, range.upper);
        TN_PUSH(c, result.ranges, (tn_range){axis->var, range});
    }
    for (int i = 0; own && i < own->needs.count; i++)
        TN_PUSH(c, result.needs, own->needs.items[i]);
    return result;
}

/* Whether its reduction, if it has one, can be written out term by term. */
static bool is_short(tn_context *c, const tn_stage *stage) {
    int64_t terms = 1;
    TN_EACH (axis, stage->reduction_axes)
        terms = tn_saturating_mul(terms, tn_larger(tn_index_greatest(c, axis->span), 1));
    return terms <= TN_MOST_WRITTEN_TERMS;
}

/* How many combinations of values the tensor elements in the index can take, going by their types.
 * For T[X[i]] with X of u8, it is 256. */
static int64_t spread_of(tn_context *c, const tn_index *index) {
    int64_t spread = 1;
    for (int i = 0; i < index->count; i++) {
        const tn_atom *atom = index->summands[i].atom;
        const tn_index *value = tn_index_atom(c, atom);
        if (atom->value && atom->uses.buffers)
            spread =
                tn_saturating_mul(spread, tn_smaller(tn_index_greatest(c, value), INT32_MAX) -
                                              tn_larger(tn_index_least(c, value), INT32_MIN) + 1);
    }
    return spread;
}

/* Widens the producer's footprint to hold one more read. */
static void add_use(tn_context *c, tn_finding *producer, const tn_node *read, consumer user) {
    tn_read_footprint *footprint = &producer->footprint;
    int kept = producer->outer_axes.count;
    int64_t spread = 1;
    TN_EACH (axis, producer->stage->axes) {
        const tn_index *index = tn_index_value(c, read->operands[axis_at + 1]);
        tn_interval range = hull(c, tn_index_plus(c, index, -TN_FAR), user.ranges, kept);
        tn_interval *box = &footprint->box[axis_at];
        if (!is_free(axis))
            continue;
        spread = tn_saturating_mul(spread, spread_of(c, index));
        footprint->is_unbounded |= !range.lower || !range.upper ||
                                   (spread > MOST_LOOKED_UP && is_short(c, producer->stage));
        if (!footprint->is_unbounded)
            *box = footprint->is_read ? (tn_interval){tn_index_min(c, box->lower, range.lower),
                                                      tn_index_max(c, box->upper, range.upper)}
                                      : range;
    }
    /* The producer has nothing to do where an axis that all its consumers have is empty. */
    tn_indices shared = {0};
    TN_EACH (need, user.needs) {
        const tn_index *most = hull(c, need, user.ranges, kept).upper;
        bool is_shared = !footprint->is_read;
        TN_EACH (other, footprint->needs)
            is_shared |= other == most;
        if (most && is_shared)
            TN_PUSH(c, shared, most);
    }
    footprint->needs = shared;
    footprint->is_read = true;
}

/* A box must fit in memory that the sizes bound. A stage with none is computed at each read. */
static void close_box(tn_context *c, tn_finding *finding) {
    const tn_stage *stage = finding->stage;
    tn_read_footprint *footprint = &finding->footprint;
    TN_EACH (axis, stage->axes) {
        tn_interval *box = &footprint->box[axis_at];
        if (!footprint->is_read)
            *box = (tn_interval){tn_index_constant(c, 0), tn_index_constant(c, -1)};
        if (!is_free(axis) || footprint->is_unbounded)
            continue;
        const tn_index *most =
            tn_index_hull(c, tn_index_sub(c, box->upper, box->lower), finding->outer_axes).upper;
        most = most ? tn_size_bound(c, most) : NULL;
        footprint->is_unbounded = !most || tn_index_least(c, most) >= TN_USELESS_BOUND;
    }
    if (footprint->is_unbounded && !is_short(c, stage))
        tn_fail(
            c, stage->where,
            "'%s' has no extents, and the sizes alone do not bound the part of it that is read\n"
            "  hint: clamp the indices at which it is read",
            stage->name);
}

void tn_infer_footprints(tn_importer *survey) {
    tn_context *c = survey->c;
    const tn_pipeline *pipeline = survey->pipeline;
    tn_finding **by_stage = TN_NEW(c, tn_finding *, pipeline->stages.count);
    TN_EACH (definition, pipeline->kernel->definitions) {
        tn_finding *finding = tn_finding_of(survey, definition);
        TN_EACH (axis, finding->stage->axes)
            if (is_free(axis))
                by_stage[finding->stage->id] = finding;
        finding->footprint.box = TN_NEW(c, tn_interval, finding->stage->axes.count);
    }
    /* The stage that finds an argmax's extreme comes just before it, and has the same box. */
    const tn_read_footprint *own = NULL;
    for (int i = pipeline->order.count - 1; i >= 0; i--) {
        const tn_stage *stage = pipeline->stages.items[pipeline->order.items[i]];
        if (by_stage[stage->id]) {
            close_box(c, by_stage[stage->id]);
            own = &by_stage[stage->id]->footprint;
        }
        bool has_box = false;
        TN_EACH (axis, stage->axes)
            has_box |= is_free(axis);
        consumer user = as_consumer(survey, stage, has_box ? own : NULL);
        TN_EACH_OF (expression, tn_stage_expressions(c, stage))
            TN_EACH_OF (read, tn_reads_in(c, expression))
                if (by_stage[read->version->id])
                    add_use(c, by_stage[read->version->id], read, user);
    }
}
