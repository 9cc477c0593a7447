/* Bounds inference: what part of each stage is computed and stored where. */
#include "schedule/loops/bind.h"

/* A constant bound above this comes from the limit on sizes, not from a split. */
enum { LARGEST_USEFUL_BOUND = 1 << 24 };

static void check_site(tn_context *c, const tn_stage *stage, tn_site site) {
    const tn_stage *host = site.loop ? site.loop->stage : NULL;
    if (!host)
        return;
    if (tn_stage_is_output(stage) || tn_stage_is_output(stage->result))
        TN_REFUSE(c, site.step, "'%s' is an output, which must be computed whole",
                  tn_stage_is_output(stage) ? stage->name : stage->result->name);
    if (!tn_stage_runs(host) || host->order <= stage->order)
        TN_REFUSE(c, site.step, "'%s' does not read '%s'", host->name, stage->result->name);
    if (site.loop->position >= host->sealed)
        TN_REFUSE(c, site.step,
                  "loop '%s' of '%s' is vectorized or tensorized, or lies in such a loop, so "
                  "nothing can be computed there",
                  site.loop->name, host->name);
}

/* Whether `site` lies at or inside `outer`. */
static bool lies_in(tn_site site, tn_site outer) {
    while (site.loop && site.loop->stage != outer.loop->stage)
        site = site.loop->stage->computed;
    return site.loop && site.loop->position >= outer.loop->position;
}

static void check_readers(tn_context *c, const tn_stage *stage) {
    tn_site site = stage->computed;
    TN_EACH (reader, stage->result->readers)
        if (site.loop && reader != site.loop->stage && !lies_in(reader->computed, site))
            TN_REFUSE(c, site.step, "loop '%s' of '%s' does not enclose '%s', which reads '%s'",
                      site.loop->name, site.loop->stage->name, reader->name, stage->result->name);
}

static void check_storage(tn_context *c, const tn_stage *stage) {
    tn_site stored = stage->stored;
    if (!lies_in(stage->computed, stored))
        TN_REFUSE(c, stored.step, "'%s' is not computed inside loop '%s' of '%s'", stage->name,
                  stored.loop->name, stored.loop->stage->name);
    for (tn_site site = stage->computed;; site = site.loop->stage->computed) {
        const tn_stage *host = site.loop->stage;
        int first = host == stored.loop->stage ? stored.loop->position + 1 : 0;
        for (int p = first; p <= site.loop->position; p++)
            if (host->nest.items[p]->kind == TN_LOOP_PARALLEL)
                TN_REFUSE(c, stored.step,
                          "the threads of parallel loop '%s' would share the storage of '%s'",
                          host->nest.items[p]->name, stage->name);
        if (host == stored.loop->stage)
            return;
    }
}

/* Cuts an interval down to the stage's own extent, which also stands in for unknown bounds. */
static tn_interval confine(tn_context *c, const tn_stage *stage, int dimension, tn_interval range) {
    if (stage->kind == TN_STAGE_WINDOW) {
        if (!range.lower || !range.upper)
            TN_REFUSE(c, stage->computed.step,
                      "what '%s' reads has no bounding box that the sizes alone determine",
                      stage->reader->name);
        return range;
    }
    const tn_index *first = tn_index_constant(c, 0);
    const tn_index *last = tn_index_plus(c, stage->result->extents.items[dimension], -1);
    return (tn_interval){range.lower ? tn_index_max(c, range.lower, first) : first,
                         range.upper ? tn_index_min(c, range.upper, last) : last};
}

static tn_interval footprint(tn_context *c, const tn_stage *stage, int dimension, int depth) {
    tn_interval box = {0};
    bool is_first = true;
    TN_EACH (reader, stage->result->readers) {
        TN_EACH (read, reader->reads) {
            if (read->stage != stage->result)
                continue;
            tn_interval range = tn_index_interval(
                c, tn_index_value(c, read->operands[dimension + 1]), reader->ranges, depth);
            box = is_first ? range : box;
            box.lower = box.lower && range.lower ? tn_index_min(c, box.lower, range.lower) : NULL;
            box.upper = box.upper && range.upper ? tn_index_max(c, box.upper, range.upper) : NULL;
            is_first = false;
        }
    }
    return confine(c, stage, dimension, box);
}

static const tn_index *extent_of(tn_context *c, tn_interval range) {
    return tn_index_plus(c, tn_index_sub(c, range.upper, range.lower), 1);
}

/* The size of scratch memory can be asked for with the sizes alone. */
static bool depends_on_sizes_only(tn_context *c, const tn_index *index) {
    tn_vars vars = tn_node_vars(c, tn_node_index(c, index));
    TN_EACH (var, vars)
        if (var->depth || var->is_scalar)
            return false;
    return true;
}

const tn_index *tn_span_of(tn_context *c, const tn_index *extent, const tn_index *whole) {
    int64_t bound = tn_index_greatest(c, extent);
    const tn_index *span = bound <= LARGEST_USEFUL_BOUND      ? tn_index_constant(c, bound)
                           : depends_on_sizes_only(c, extent) ? extent
                                                              : whole;
    return span && depends_on_sizes_only(c, span) ? tn_index_max(c, span, tn_index_constant(c, 0))
                                                  : NULL;
}

static const tn_index *span_of(tn_context *c, const tn_stage *stage, int dimension,
                               tn_interval range) {
    const tn_index *extent = extent_of(c, range);
    if (stage->kind != TN_STAGE_WINDOW)
        return tn_span_of(c, extent, stage->result->extents.items[dimension]);
    range.upper = tn_span_of(c, extent, tn_index_interval(c, extent, (tn_ranges){0}, 0).upper);
    return confine(c, stage, dimension, range).upper;
}

static void bind_region(tn_context *c, tn_stage *stage) {
    int depth = tn_site_depth(stage->computed);
    int storage_depth = stage->stored.loop ? tn_site_depth(stage->stored) : depth;
    tn_stage *result = stage->result;
    tn_indices shape = {0};
    tn_loop_list axes = tn_stage_result_axes(stage);
    TN_EACH (axis, axes) {
        tn_interval needed = footprint(c, stage, axis_at, depth), stored = needed;
        axis->start = needed.lower;
        axis->span = span_of(c, stage, axis_at, needed);
        if (storage_depth < depth) {
            stored.lower = tn_index_interval(c, needed.lower, (tn_ranges){0}, storage_depth).lower;
            stored.upper = tn_index_interval(c, needed.upper, (tn_ranges){0}, storage_depth).upper;
            stored = confine(c, stage, axis_at, stored);
            axis->start = tn_var_new(c, tn_format(c, "%s.%s.start", stage->name, axis->name),
                                     needed.lower, tn_index_plus(c, needed.upper, 1), depth + 1)
                              ->index;
            TN_PUSH(c, stage->needed, needed);
        }
        axis->extent = extent_of(c, (tn_interval){axis->start, needed.upper});
        TN_PUSH(c, result->memory.origins, stored.lower);
        TN_PUSH(c, shape, span_of(c, stage, axis_at, stored));
    }
    if (storage_depth == depth || !axes.count)
        stage->stored = stage->computed;
    tn_stage_allocate(c, result, shape);
}

static void add_guest(tn_context *c, tn_site site, tn_stage *stage) {
    tn_stages *guests = site.loop ? &site.loop->stage->guests : NULL;
    if (guests && (!guests->count || guests->items[guests->count - 1] != stage))
        TN_PUSH(c, *guests, stage);
}

static void bind_stage(tn_plan *plan, tn_stage *stage) {
    tn_context *c = plan->c;
    check_site(c, stage, stage->computed);
    check_site(c, stage, stage->stored);
    if (stage->kind == TN_STAGE_PACK)
        tn_bind_pack(plan, stage);
    check_readers(c, stage);
    if (stage->stored.loop)
        check_storage(c, stage);
    if (stage->kind == TN_STAGE_PACK)
        stage->stored = stage->computed;
    else if (stage->computed.loop || stage->kind == TN_STAGE_WINDOW)
        bind_region(c, stage);
    stage->depth = stage->computed.loop ? tn_site_depth(stage->computed) + 1 : 0;
    add_guest(c, stage->computed, stage);
    add_guest(c, stage->stored, stage);
    tn_bind_loops(plan, stage);
}

void tn_plan_bind(tn_plan *plan) {
    tn_plan_link(plan);
    for (int i = plan->stages.count - 1; i >= 0; i--)
        if (tn_stage_runs(plan->stages.items[i]))
            bind_stage(plan, plan->stages.items[i]);
}
