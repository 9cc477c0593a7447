/* Infers the bounds of each stage in turn, consumers first, and finds elements in its memory. */
#include "lower/bounds/inference.h"

static bool holds_stages(const tn_graph *graph, const tn_stage *host) {
    TN_EACH (stage, graph->stages)
        if (stage->home == host->id && tn_stage_runs(graph, stage))
            return true;
    return false;
}

static tn_bounded_stage *add_stage(tn_bounds *bounds, const tn_stage_schedule *schedule) {
    tn_context *c = bounds->c;
    const tn_stage *stage = schedule->stage;
    const tn_tensor_desc *tensor = stage->tensor;
    tn_bounded_stage *b =
        TN_MAKE(c, tn_bounded_stage, stage, .schedule = schedule, .last_carrier = -1);
    *tn_map_slot(c, &bounds->stages, stage->version, NULL) = b;
    b->result = tn_bounded(bounds, stage->result);
    if (tensor->argument)
        b->memory = (tn_memory){tensor->argument, .strides = tensor->strides, tensor->shape};
    else if (stage->old)
        b->memory = tn_bounded(bounds, tensor->first)->memory;
    else
        tn_allocate_dense(c, b, tensor->spans);

    tn_loop_list all = schedule->all_loops;
    b->loops = TN_NEW(c, tn_bounded_loop, tn_loop_id_limit(all));
    TN_EACH (loop, all) {
        tn_mark mark = tn_mark_of(schedule, loop);
        bool is_spread = mark.kind == TN_LOOP_VECTOR && loop->is_ordered &&
                         !schedule->tensorized.loop &&
                         (stage->kind == TN_STAGE_LOOP || holds_stages(bounds->graph, stage));
        b->loops[loop->id] = (tn_bounded_loop){.loop = loop,
                                               .owner = b,
                                               .name = loop->name,
                                               .reduces = loop->reduces,
                                               .kind = is_spread ? TN_LOOP_PARALLEL : mark.kind,
                                               .marked = mark.where,
                                               .start = loop->start,
                                               .extent = loop->extent,
                                               .span = loop->span,
                                               .is_spread = is_spread};
    }
    return b;
}

tn_bounded_stage *tn_bounded(tn_bounds *bounds, int id) {
    const tn_stage_schedule *schedule = tn_plan_schedule(bounds->plan, id);
    const void *known = *tn_map_slot(bounds->c, &bounds->stages, schedule->stage->version, NULL);
    return known ? (tn_bounded_stage *)known : add_stage(bounds, schedule);
}

void tn_refuse_unbounded(tn_context *c, const tn_stage *stage, const char *name) {
    tn_fail(
        c, stage->where,
        "the sizes alone do not bound the memory of '%s'\n"
        "  hint: split the loop whose range is not known, and put the step inside the outer half",
        name);
}

void tn_check_offsets(tn_context *c, const tn_bounded_stage *b) {
    if (c->overflowed)
        tn_fail(c, b->stage->where, "the offsets in '%s' overflow 64 bits", b->stage->name);
}

const tn_buffer *tn_scratch_new(tn_context *c, const tn_stage *stage, const char *name,
                                const tn_index *size) {
    const tn_index *bound = tn_size_bound(c, size);
    if (!bound)
        tn_refuse_unbounded(c, stage, name);
    return tn_buffer_new(c, name, stage->type, TN_STORAGE_SCRATCH, bound);
}

void tn_allocate_dense(tn_context *c, tn_bounded_stage *b, tn_indices shape) {
    const tn_index *size;
    b->memory.shape = shape;
    b->memory.strides = tn_dense_strides(c, shape, &size);
    b->memory.buffer = tn_scratch_new(c, b->stage, b->stage->name, size);
}

tn_element tn_element_at(tn_context *c, const tn_bounded_stage *producer, tn_indices indices,
                         tn_bindings values) {
    const tn_memory *memory = &producer->memory;
    tn_indices known = {0};
    TN_EACH (index, indices) {
        index = tn_index_substitute(c, index, values);
        bool wraps = memory->is_folded && index_at == memory->folded;
        TN_PUSH(c, known, wraps ? tn_index_mod(c, index, memory->shape.items[index_at]) : index);
    }
    return (tn_element){memory->buffer,
                        tn_element_offset(c, known, memory->origins, memory->strides)};
}

tn_element tn_stored_element(tn_context *c, const tn_bounded_stage *b,
                             const tn_bounded_stage *target, tn_bindings values) {
    return tn_element_at(c, target, tn_stage_store_indices(c, b->stage, target->stage), values);
}

static const tn_node *load_whole(tn_rewriter *r, const tn_node *node) {
    if (node->op != TN_OP_READ)
        return NULL;
    const tn_node *read = tn_rewrite_parts(r, node);
    tn_element element = tn_element_at(r->c, tn_bounded(r->data, node->version->id),
                                       tn_read_indices(r->c, read), (tn_bindings){0});
    return tn_node_load(r->c, element.buffer, element.offset, 1, tn_read_predicate(read));
}

/* What a range reads is pinned, so its memory is known before its own bounds are. */
const tn_index *tn_outer_index(tn_bounds *bounds, const tn_bounded_stage *b,
                               const tn_index *index) {
    if (!index || !tn_uses_vary(index->uses))
        return index;
    return tn_rewrite_index(&(tn_rewriter){bounds->c, b->outer, .node = load_whole, .data = bounds},
                            index);
}

static void add_to_site(tn_context *c, const tn_bounded_loop *site, tn_bounded_stage *b) {
    tn_bounded_stage *host = site ? site->owner : NULL;
    if (host &&
        (!host->inner_stages.count || host->inner_stages.items[host->inner_stages.count - 1] != b))
        TN_PUSH(c, host->inner_stages, b);
}

/* Whether only the part that is read is computed. A temporary in a `for` is computed whole, unless
 * its reader has a loop of its own outside, and so takes only a part each time. */
static bool follows_consumers(const tn_bounded_stage *b) {
    const tn_stage *stage = b->stage;
    if (b->schedule->computed.loop && b->schedule->computed.step->kind == TN_STEP_COMPUTE_WITH)
        return false;
    if (b->schedule->computed.loop || stage->kind == TN_STAGE_WINDOW ||
        stage->kind == TN_STAGE_SNAPSHOT)
        return true;
    bool is_partial = false;
    for (int p = 0; b->computed && p <= b->computed->position; p++) {
        const tn_loop *loop = b->computed->owner->nest.items[p]->loop;
        TN_EACH (axis, b->computed->owner->stage->axes)
            is_partial |= tn_loop_descends(loop, axis);
    }
    return is_partial && !b->result->stage->is_pinned;
}

static void bound_stage(tn_bounds *bounds, tn_bounded_stage *b) {
    tn_context *c = bounds->c;
    tn_place_stage(bounds, b);
    TN_EACH (loop, b->stage->all_axes) {
        tn_bounded_loop *axis = tn_bounded_loop_of(b, loop);
        axis->extent = tn_outer_index(bounds, b, axis->extent);
        axis->span = tn_outer_index(bounds, b, axis->span);
    }
    if (b->stage->kind == TN_STAGE_PACK)
        tn_bound_pack(bounds, b);
    tn_check_sites(bounds, b);
    if (b->stage->kind != TN_STAGE_PACK && follows_consumers(b))
        tn_bound_region(bounds, b);
    else
        b->stored = b->computed;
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
    if (!bounds->mismatched)
        tn_check_dependences(bounds);
    return bounds;
}

tn_bounds *tn_infer_bounds_alone(const tn_plan *plan, const tn_graph *graph,
                                 const tn_stage_schedule *schedule) {
    tn_bounds *bounds = TN_MAKE(plan->c, tn_bounds, plan->c, plan, .graph = graph);
    tn_bound_loops(bounds, add_stage(bounds, schedule));
    return bounds;
}
