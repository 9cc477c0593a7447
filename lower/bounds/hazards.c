/* Finds the pairs of references whose order the steps may have changed. All versions of a tensor
 * share its memory, so a read that inlining or compute_at has put off may come after a store that
 * it was written before; and loops that have been reordered or run at once may break a `for`. */
#include "lower/bounds/inference.h"

/* Beyond this many, the reads of a chain of stages are no longer followed to their elements. */
enum { MOST_FOLLOWED = 64 };

typedef TN_LIST(tn_use) uses;

typedef struct search {
    tn_context *c;
    tn_bounds *bounds;
    const tn_stage **next; /* by id: the version that overwrites it */
} search;

static const tn_stage *stage_of(const search *s, int id) {
    return tn_plan_stage(s->bounds->plan, id);
}

static tn_flow flow_of(const search *s, const tn_stage *stage) {
    return tn_flow_of(s->bounds->graph, stage);
}

static const tn_bounded_stage *writer_of(const search *s, const tn_stage *stage) {
    return tn_bounded(s->bounds, flow_of(s, stage).writer);
}

/* The step that has put off the stage's read of the version, or null. */
static const tn_step *find_mover(const search *s, const tn_bounded_stage *b,
                                 const tn_stage *version) {
    TN_EACH (schedule, s->bounds->plan->schedules)
        if (schedule->inlining && tn_node_reads(s->c, schedule->stage->body, version))
            return schedule->inlining;
    for (; b; b = b->computed ? b->computed->owner : NULL)
        if (b->schedule->epilogue || b->schedule->computed.loop ||
            (tn_stage_is_pack_or_window(b->stage) && b->computed))
            return b->schedule->epilogue ? b->schedule->epilogue : b->schedule->computed.step;
    return NULL;
}

static tn_use read_by(const search *s, const tn_stage *stage, const tn_node *read) {
    const tn_stage *over = stage->kind == TN_STAGE_PACK ? stage_of(s, stage->consumer) : stage;
    return (tn_use){tn_read_reference(s->c, over, read), .tensor = stage_of(s, read->version->id)};
}

static tn_use store_by(const search *s, const tn_stage *stage, const tn_stage *target) {
    return (tn_use){tn_store_reference(s->c, stage, target), .tensor = target};
}

/* The use at each iteration of the `for`s around the stage, up to but not including `level`. */
static tn_use up_to(const search *s, tn_use use, const tn_stage *stage, int level) {
    for (int home = stage->home; stage->id != level && home != level && home != TN_NO_STAGE;
         home = stage_of(s, home)->home)
        use.reference = tn_reference_within(s->c, use.reference, stage_of(s, home));
    return use;
}

/* The reads of overwritten versions that the stage makes, itself or through the stages that are
 * computed for it in the loops of `host`. In a `for` of several statements, those are
 * the copies. */
static uses reads_for(search *s, tn_pool *known, const tn_bounded_stage *host,
                      const tn_stage *stage) {
    tn_context *c = s->c;
    const void **slot = tn_map_slot(c, known, stage, NULL);
    if (*slot)
        return *(const uses *)*slot;
    uses found = {0};
    const tn_bounded_stage *b = tn_bounded(s->bounds, stage->id);
    const tn_bounded_loop *site = tn_site_in(b->computed, host->stage->id);
    tn_pool taken = {0};
    TN_EACH (read, flow_of(s, stage).reads) {
        tn_use use = read_by(s, stage, read);
        use.position = site ? site->position : host->nest.count;
        if (use.tensor->tensor->is_updated || s->next[use.tensor->id])
            TN_PUSH(c, found, use);
        const tn_bounded_stage *writer = writer_of(s, use.tensor);
        if (!tn_site_in(writer->computed, host->stage->id) ||
            (host->stage->kind == TN_STAGE_LOOP && !tn_stage_only_copies(use.tensor)))
            continue;
        const tn_stage *producer = stage_of(s, writer->stage->id);
        uses inner = reads_for(s, known, host, producer);
        bool is_followed = found.count + inner.count <= MOST_FOLLOWED;
        for (int i = 0; i < inner.count && (is_followed || !tn_set_has(c, &taken, producer)); i++) {
            tn_use through = inner.items[i];
            through.reference = tn_reference_through(c, through.reference,
                                                     is_followed ? producer : NULL, use.reference);
            TN_PUSH(c, found, through);
        }
        if (!is_followed)
            tn_set_add(c, &taken, producer);
    }
    *slot = tn_duplicate(c, &found, sizeof found);
    return found;
}

/* A stage that overwrites a tensor, against all that is read of that while its loops run. */
static void check_statement(search *s, tn_bounded_stage *b, const tn_stage *target) {
    tn_use store = store_by(s, b->stage, target);
    uses reads = target->old->is_read ? reads_for(s, &(tn_pool){0}, b, b->stage) : (uses){0};
    TN_EACH (read, reads) {
        if (read.tensor->id != target->old->id)
            continue;
        read.moved = find_mover(s, tn_bounded(s->bounds, read.reference.stage->id), read.tensor);
        if (read.moved || tn_has_changed_order(b))
            tn_check_order(s->c, b, store, read);
    }
    if (tn_has_changed_order(b))
        tn_check_order(s->c, b, store, store);
}

/* Whether the index is a variable of the `for`, plus a constant. */
static bool follows_loop(tn_context *c, const tn_stage *loop, const tn_index *index) {
    int64_t offset;
    TN_EACH (axis, loop->for_axes) {
        const tn_index *count = axis->var->index;
        if (tn_index_distance(axis->origin ? tn_index_add(c, count, axis->origin) : count, index,
                              &offset))
            return true;
    }
    return false;
}

/* A store to all that one iteration may touch of the tensor: for Y[t, 0] and Y[t, j], the row Y[t].
 * If that keeps its order, so does each pair of references, and none need be checked. */
static tn_use covering_store(tn_context *c, const tn_stage *loop, tn_use store, uses all) {
    tn_reference slice = {.stage = store.reference.stage};
    TN_EACH (index, store.reference.indices) {
        bool is_shared = follows_loop(c, loop, index);
        TN_EACH (other, all)
            is_shared &= !tn_same_tensor(store.tensor, other.tensor) ||
                         other.reference.indices.items[index_at] == index;
        if (is_shared)
            TN_PUSH(c, slice.indices, index);
    }
    store.reference = tn_reference_within(c, slice, loop);
    return store;
}

/* Each store in a `for` of several statements, against each reference to its tensor in there. */
static void check_loop(search *s, tn_bounded_stage *host) {
    tn_context *c = s->c;
    int id = host->stage->id;
    uses stores = {0}, all = {0};
    tn_pool known = {0};
    TN_EACH (stage, s->bounds->graph->stages) {
        if (stage->kind == TN_STAGE_INPUT || tn_stage_only_copies(stage) ||
            !tn_stage_runs(s->bounds->graph, stage) ||
            !tn_site_in(tn_bounded(s->bounds, stage->id)->computed, id))
            continue;
        TN_EACH_OF (use, reads_for(s, &known, host, stage))
            TN_PUSH(c, all, up_to(s, use, stage, id));
        const tn_stage *target = stage_of(s, stage->result);
        if (!target->old ||
            tn_site_in(writer_of(s, stage_of(s, target->tensor->first))->computed, id))
            continue;
        tn_use store = up_to(s, store_by(s, stage, target), stage, id);
        TN_PUSH(c, stores, store);
        TN_PUSH(c, all, store);
    }
    tn_pool ordered = {0};
    TN_EACH (store, stores) {
        if (tn_set_has(c, &ordered, store.tensor->tensor))
            continue;
        if (tn_keeps_stores_in_order(c, host, covering_store(c, host->stage, store, all))) {
            tn_set_add(c, &ordered, store.tensor->tensor);
            continue;
        }
        store.reference = tn_reference_within(c, store.reference, host->stage);
        TN_EACH (other, all) {
            if (!tn_same_tensor(store.tensor, other.tensor))
                continue;
            other.reference = tn_reference_within(c, other.reference, host->stage);
            tn_check_order(c, host, store, other);
        }
    }
}

/* The innermost `for` that both the version and the running stage are in. */
static int shared_loop(const search *s, const tn_bounded_stage *b, const tn_stage *version) {
    int level = version->home;
    while (level != TN_NO_STAGE && level != b->stage->id && !tn_site_in(b->computed, level))
        level = stage_of(s, level)->home;
    return level;
}

/* A read must not meet a store that was written after it, and now runs before it. */
static void check_read(search *s, const tn_bounded_stage *b, const tn_node *read) {
    tn_context *c = s->c;
    const tn_stage *stage = stage_of(s, b->stage->id), *version = stage_of(s, read->version->id);
    int level = shared_loop(s, b, version);
    const tn_bounded_stage *outermost = b;
    while (outermost->stage->id != level && outermost->computed &&
           outermost->computed->owner->stage->id != level)
        outermost = outermost->computed->owner;
    for (const tn_stage *later = s->next[version->id]; later; later = s->next[later->id]) {
        const tn_bounded_stage *writer = writer_of(s, later);
        if (flow_of(s, writer->stage).order > flow_of(s, outermost->stage).order)
            return;
        bool is_around = writer == b || tn_site_in(b->computed, writer->stage->id);
        if (later->kind == TN_STAGE_INPUT || later->is_foreign ||
            (is_around && later->old->id == version->id))
            continue;
        tn_use store = up_to(s, store_by(s, writer->stage, later), writer->stage, level);
        tn_use use = up_to(s, read_by(s, stage, read), stage, level);
        if (!tn_dependence(c, store.reference, use.reference, (tn_loop_list){0}, (tn_loop_list){0}))
            continue;
        const tn_step *step = find_mover(s, b, version);
        TN_ASSERT(c, step != NULL);
        TN_REFUSE(c, step, "%s would come after %s, which overwrites what it is meant to see",
                  tn_reference_text(c, use.reference, version),
                  tn_reference_text(c, store.reference, version));
    }
}

void tn_check_dependences(tn_bounds *bounds) {
    search s = {bounds->c, bounds,
                TN_NEW(bounds->c, const tn_stage *, bounds->graph->stages.count)};
    TN_EACH (stage, bounds->graph->stages)
        if (stage->old)
            s.next[stage->old->id] = stage;
    TN_EACH (stage, bounds->graph->stages) {
        if (!tn_stage_runs(bounds->graph, stage))
            continue;
        tn_bounded_stage *b = tn_bounded(bounds, stage->id);
        TN_EACH (read, flow_of(&s, stage).reads)
            if (s.next[read->version->id])
                check_read(&s, b, read);
        TN_EACH (loop, b->nest)
            if (loop->loop->is_ordered && !tn_has_changed_order(b))
                b->last_carrier = loop_at;
        if (stage->kind == TN_STAGE_LOOP && tn_has_changed_order(b))
            check_loop(&s, b);
        if (stage->old)
            check_statement(&s, b, stage);
        if (stage->finish && b->result->stage->old)
            check_statement(&s, b, b->result->stage);
    }
}
