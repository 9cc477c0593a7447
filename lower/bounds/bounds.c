/* What part of each stage is computed and stored where. If T is computed in Y's loop xo, and Y
 * reads T[x] and T[x + 1] for x = 16 * xo + xi, the footprint is 16 * xo to 16 * xo + 16: 17
 * elements. */
#include "lower/bounds/inference.h"

/* A constant bound above this comes from the limit on sizes, not from a split. */
enum { LARGEST_USEFUL_BOUND = 1 << 24 };

static tn_bounded_stage *add_stage(tn_bounds *bounds, const tn_stage_schedule *schedule) {
    tn_context *c = bounds->c;
    const tn_stage *stage = schedule->stage;
    const tn_tensor_desc *tensor = stage->tensor;
    tn_bounded_stage *b = TN_MAKE(c, tn_bounded_stage, stage, .schedule = schedule);
    *tn_map_slot(c, &bounds->stages, stage->version, NULL) = b;
    b->result = tn_bounded(bounds, stage->result);
    if (tensor->argument)
        b->memory = (tn_memory){tensor->argument, .strides = tensor->strides, tensor->shape};
    else
        tn_allocate_dense(c, b, tensor->shape);

    tn_loop_list all = schedule->all_loops;
    b->loops = TN_NEW(c, tn_bounded_loop, all.count ? all.items[all.count - 1]->id + 1 : 0);
    TN_EACH (loop, all) {
        tn_mark mark = tn_mark_of(schedule, loop);
        b->loops[loop->id] =
            (tn_bounded_loop){loop,       b,           loop->name,   loop->reduces,     mark.kind,
                              mark.where, loop->start, loop->extent, .span = loop->span};
    }
    return b;
}

tn_bounded_stage *tn_bounded(tn_bounds *bounds, int id) {
    const tn_stage_schedule *schedule = tn_plan_schedule(bounds->plan, id);
    const void *known = *tn_map_slot(bounds->c, &bounds->stages, schedule->stage->version, NULL);
    return known ? (tn_bounded_stage *)known : add_stage(bounds, schedule);
}

void tn_allocate_dense(tn_context *c, tn_bounded_stage *b, tn_indices shape) {
    const tn_index *size;
    b->memory.shape = shape;
    b->memory.strides = tn_dense_strides(c, shape, &size);
    b->memory.buffer = tn_buffer_new(c, b->stage->name, b->stage->type, TN_STORAGE_SCRATCH, size);
}

tn_element tn_element_at(tn_context *c, const tn_bounded_stage *producer, tn_indices indices,
                         tn_bindings values) {
    const tn_memory *memory = &producer->memory;
    tn_indices known = {0};
    TN_EACH (index, indices)
        TN_PUSH(c, known, tn_index_substitute(c, index, values));
    return (tn_element){memory->buffer,
                        tn_element_offset(c, known, memory->origins, memory->strides)};
}

tn_element tn_stored_element(tn_context *c, const tn_bounded_stage *b,
                             const tn_bounded_stage *target, tn_bindings values) {
    return tn_element_at(c, target, tn_stage_store_indices(c, b->stage, target->stage), values);
}

/* The loop that a step has placed the stage in. */
static tn_bounded_loop *find_site(tn_bounds *bounds, const tn_bounded_stage *b, tn_site site) {
    tn_context *c = bounds->c;
    const tn_stage *stage = b->stage, *result = b->result->stage;
    if (!site.loop)
        return NULL;
    const tn_bounded_stage *host = tn_bounded(bounds, site.loop->stage);
    if (tn_stage_is_output(stage) || tn_stage_is_output(result))
        TN_REFUSE(c, site.step, "'%s' is an output, which must be computed whole",
                  tn_stage_is_output(stage) ? stage->name : result->name);
    if (!tn_stage_runs(bounds->graph, host->stage) ||
        tn_flow_of(bounds->graph, host->stage).order <= tn_flow_of(bounds->graph, stage).order)
        TN_REFUSE(c, site.step, "'%s' does not read '%s'", host->stage->name, result->name);
    tn_bounded_loop *loop = tn_bounded_loop_of(host, site.loop);
    if (loop->position >= host->vector_start)
        TN_REFUSE(c, site.step,
                  "loop '%s' of '%s' is vectorized or tensorized, or lies in such a loop, so "
                  "nothing can be computed there",
                  loop->name, host->stage->name);
    return loop;
}

/* Whether `site` lies at or inside `outer`. */
static bool lies_in(const tn_bounded_loop *site, const tn_bounded_loop *outer) {
    while (site && site->owner != outer->owner)
        site = site->owner->computed;
    return site && site->position >= outer->position;
}

static void check_consumers(tn_bounds *bounds, const tn_bounded_stage *b) {
    const tn_bounded_loop *site = b->computed;
    tn_stages consumers = tn_flow_of(bounds->graph, b->result->stage).consumers;
    TN_EACH (stage, consumers) {
        const tn_bounded_stage *consumer = tn_bounded(bounds, stage->id);
        if (consumer != site->owner && !lies_in(consumer->computed, site))
            TN_REFUSE(bounds->c, b->schedule->computed.step,
                      "loop '%s' of '%s' does not enclose '%s', which reads '%s'", site->name,
                      site->owner->stage->name, stage->name, b->result->stage->name);
    }
}

static void check_storage(tn_context *c, const tn_bounded_stage *b) {
    const tn_bounded_loop *stored = b->stored;
    const tn_step *step = b->schedule->stored.step;
    if (!lies_in(b->computed, stored))
        TN_REFUSE(c, step, "'%s' is not computed inside loop '%s' of '%s'", b->stage->name,
                  stored->name, stored->owner->stage->name);
    for (const tn_bounded_loop *site = b->computed;; site = site->owner->computed) {
        const tn_bounded_stage *host = site->owner;
        for (int p = host == stored->owner ? stored->position + 1 : 0; p <= site->position; p++)
            if (host->nest.items[p]->kind == TN_LOOP_PARALLEL)
                TN_REFUSE(c, step,
                          "the threads of parallel loop '%s' would share the storage of '%s'",
                          host->nest.items[p]->name, b->stage->name);
        if (host == stored->owner)
            return;
    }
}

/* Cuts an interval down to the tensor's own extent, which also stands in for unknown bounds. A
 * window has no extent, and so must have known bounds. */
static tn_interval confine(tn_bounds *bounds, const tn_bounded_stage *b, int dimension,
                           tn_interval range) {
    tn_context *c = bounds->c;
    if (b->stage->kind == TN_STAGE_WINDOW) {
        if (!range.lower || !range.upper)
            TN_REFUSE(c, b->schedule->computed.step,
                      "what '%s' reads has no bounding box that the sizes alone determine",
                      tn_plan_stage(bounds->plan, b->stage->consumer)->name);
        return range;
    }
    const tn_index *first = tn_index_constant(c, 0);
    const tn_index *last = tn_index_plus(c, b->result->stage->tensor->extents.items[dimension], -1);
    return (tn_interval){range.lower ? tn_index_max(c, range.lower, first) : first,
                         range.upper ? tn_index_min(c, range.upper, last) : last};
}

/* What all consumers read along one dimension, while the variables up to `depth` stay fixed. */
static tn_interval footprint(tn_bounds *bounds, const tn_bounded_stage *b, int dimension,
                             int depth) {
    tn_context *c = bounds->c;
    tn_interval box = {0};
    bool is_first = true;
    tn_stages consumers = tn_flow_of(bounds->graph, b->result->stage).consumers;
    TN_EACH (consumer, consumers) {
        tn_nodes reads = tn_flow_of(bounds->graph, consumer).reads;
        TN_EACH (read, reads) {
            if (!tn_reads(read, b->result->stage))
                continue;
            tn_interval range =
                tn_index_interval(c, tn_index_value(c, read->operands[dimension + 1]),
                                  tn_bounded(bounds, consumer->id)->ranges, depth);
            box = is_first ? range : box;
            box.lower = box.lower && range.lower ? tn_index_min(c, box.lower, range.lower) : NULL;
            box.upper = box.upper && range.upper ? tn_index_max(c, box.upper, range.upper) : NULL;
            is_first = false;
        }
    }
    return confine(bounds, b, dimension, box);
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

static const tn_index *span_of(tn_bounds *bounds, const tn_bounded_stage *b, int dimension,
                               tn_interval range) {
    tn_context *c = bounds->c;
    const tn_index *extent = extent_of(c, range);
    if (b->stage->kind != TN_STAGE_WINDOW)
        return tn_span_of(c, extent, b->result->stage->tensor->extents.items[dimension]);
    range.upper = tn_span_of(c, extent, tn_index_interval(c, extent, (tn_ranges){0}, 0).upper);
    return confine(bounds, b, dimension, range).upper;
}

/* A stage that is stored further out than it is computed slides: each iteration starts where the
 * last one ended, which is known only at run time, and so is a variable here. */
static void bound_region(tn_bounds *bounds, tn_bounded_stage *b) {
    tn_context *c = bounds->c;
    int depth = tn_site_depth(b->computed);
    int storage_depth = b->stored ? tn_site_depth(b->stored) : depth;
    tn_indices shape = {0};
    TN_EACH (loop, b->stage->result_axes) {
        tn_bounded_loop *axis = tn_bounded_loop_of(b, loop);
        tn_interval needed = footprint(bounds, b, loop_at, depth), stored = needed;
        axis->start = needed.lower;
        axis->span = span_of(bounds, b, loop_at, needed);
        if (storage_depth < depth) {
            stored.lower = tn_index_interval(c, needed.lower, (tn_ranges){0}, storage_depth).lower;
            stored.upper = tn_index_interval(c, needed.upper, (tn_ranges){0}, storage_depth).upper;
            stored = confine(bounds, b, loop_at, stored);
            axis->start = tn_var_new(c, tn_format(c, "%s.%s.start", b->stage->name, axis->name),
                                     needed.lower, tn_index_plus(c, needed.upper, 1), depth + 1)
                              ->index;
            TN_PUSH(c, b->requested, needed);
        }
        axis->extent = extent_of(c, (tn_interval){axis->start, needed.upper});
        TN_PUSH(c, b->result->memory.origins, stored.lower);
        TN_PUSH(c, shape, span_of(bounds, b, loop_at, stored));
    }
    if (b->requested.count)
        b->boxes =
            tn_buffer_new(c, tn_format(c, "%s.computed", b->stage->name), TN_I64, TN_STORAGE_STACK,
                          tn_index_constant(c, (int64_t)b->requested.count * 2 * 2));
    else
        b->stored = b->computed;
    tn_allocate_dense(c, b->result, shape);
}

static void add_to_site(tn_context *c, const tn_bounded_loop *site, tn_bounded_stage *b) {
    tn_bounded_stage *host = site ? site->owner : NULL;
    if (host &&
        (!host->inner_stages.count || host->inner_stages.items[host->inner_stages.count - 1] != b))
        TN_PUSH(c, host->inner_stages, b);
}

static void bound_stage(tn_bounds *bounds, tn_bounded_stage *b) {
    tn_context *c = bounds->c;
    b->computed = find_site(bounds, b, b->schedule->computed);
    b->stored = find_site(bounds, b, b->schedule->stored);
    if (b->stage->kind == TN_STAGE_PACK)
        tn_bound_pack(bounds, b);
    if (b->computed)
        check_consumers(bounds, b);
    if (b->stored)
        check_storage(c, b);
    if (b->stage->kind == TN_STAGE_PACK)
        b->stored = b->computed;
    else if (b->computed || b->stage->kind == TN_STAGE_WINDOW)
        bound_region(bounds, b);
    b->depth = b->computed ? tn_site_depth(b->computed) + 1 : 0;
    add_to_site(c, b->computed, b);
    add_to_site(c, b->stored, b);
    tn_bound_loops(bounds, b);
}

tn_bounds *tn_infer_bounds(const tn_plan *plan, const tn_graph *graph) {
    tn_bounds *bounds = TN_MAKE(plan->c, tn_bounds, plan->c, plan, .graph = graph);
    for (int i = graph->stages.count - 1; i >= 0 && !bounds->mismatched; i--)
        if (tn_stage_runs(graph, graph->stages.items[i]))
            bound_stage(bounds, tn_bounded(bounds, graph->stages.items[i]->id));
    return bounds;
}

tn_bounds *tn_infer_bounds_alone(const tn_plan *plan, const tn_graph *graph,
                                 const tn_stage_schedule *schedule) {
    tn_bounds *bounds = TN_MAKE(plan->c, tn_bounds, plan->c, plan, .graph = graph);
    tn_bound_loops(bounds, add_stage(bounds, schedule));
    return bounds;
}
