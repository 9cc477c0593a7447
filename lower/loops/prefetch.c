/* prefetch: touches each cache line that a later iteration of a loop will read. */
#include "lower/loops/nest.h"

enum { MOST_UNROLLED = 32 };

/* What one iteration prefetches: all that the loops inside it read, or only a share of one of
 * them. */
typedef struct region {
    const tn_buffer *buffer;
    const tn_bounded_loop *shared;
    const tn_index *share;
} region;

static int64_t elements_per_line(const tn_nest *n, const tn_buffer *buffer) {
    return n->bounds->plan->pipeline->target->line_bytes / tn_type_size(buffer->type);
}

/* Runs over the loops from `position` inwards, a cache line at a time. */
static const tn_statement *cover(const tn_nest *n, int position, region r, const tn_index *offset,
                                 int64_t copies) {
    const tn_buffer *buffer = r.buffer;
    tn_context *c = n->c;
    if (position == n->loops.count)
        return tn_statement_new(c, (tn_statement){TN_PREFETCH, .store = {buffer, offset}});
    const tn_bounded_loop *loop = n->loops.items[position];
    if (!loop->counter || !tn_index_uses(c, offset, loop->counter))
        return cover(n, position + 1, r, offset, copies);
    if (tn_loop_is_endless(loop->loop))
        return NULL;
    int64_t per_line = elements_per_line(n, buffer), stride, step = 1;
    if (tn_index_slope(c, offset, loop->counter, &stride) && stride > 0 && stride < per_line)
        step = per_line / stride;
    const tn_index *zero = tn_index_constant(c, 0),
                   *end = tn_index_ceil_div(c, loop == r.shared ? r.share : loop->span, step);
    const tn_var *line =
        tn_var_new(c, loop->counter->name, zero, tn_index_plus(c, end, -1), loop->counter->depth);
    offset = tn_index_substitute(c, offset,
                                 TN_BIND(loop->counter, tn_index_times(c, line->index, step)));
    bool unrolls = !end->count && end->constant > 0 && end->constant <= MOST_UNROLLED / copies;
    tn_statement s = {TN_FOR,
                      cover(n, position + 1, r, offset, unrolls ? copies * end->constant : copies),
                      .loop = {line, zero, end, unrolls ? TN_LOOP_UNROLLED : TN_LOOP_SERIAL}};
    return tn_statement_new(c, s);
}

/* Whether it is still a loop in the generated code. */
static bool is_running(const tn_bounded_loop *loop) {
    return loop->counter && !tn_loop_is_tiled(loop) && !tn_loop_is_replaced(loop);
}

/* A burst of prefetches would stall, so they are spread over the innermost loop, from `position`
 * on, that takes a new cache line in each iteration. */
static int spread_position(const tn_nest *n, int position, tn_element element) {
    int64_t per_line = elements_per_line(n, element.buffer);
    TN_EACH (loop, n->loops) {
        if (loop_at <= position || !loop->counter)
            continue;
        if (!is_running(loop))
            break;
        const tn_index *stride = tn_index_stride(n->c, element.offset, loop->counter);
        if (stride && (stride->count || stride->constant >= per_line))
            position = loop_at;
    }
    return position;
}

/* The values of the axes that many iterations later. A loop of one iteration has no counter, but
 * goes on all the same where another stage's loop computes this one piece by piece. */
static tn_bindings look_ahead(const tn_nest *n, const tn_bounded_loop *loop, int64_t distance) {
    const tn_index *now = loop->counter ? loop->counter->index : tn_index_constant(n->c, 0);
    return tn_values_if(n->c, n->b, loop->loop, tn_index_plus(n->c, now, distance));
}

/* Likewise along the loop of a `for` around the stage. */
static tn_bindings look_ahead_around(const tn_nest *n, const tn_bounded_loop *loop,
                                     int64_t distance) {
    const tn_var *counter = loop->counter;
    tn_bindings values = {0};
    TN_EACH (value, n->b->values) {
        if (counter)
            value.value = tn_index_substitute(
                n->c, value.value, TN_BIND(counter, tn_index_plus(n->c, counter->index, distance)));
        TN_PUSH(n->c, values, value);
    }
    return values;
}

/* The first loop inside `position` in which the same elements are read again, or null. */
static const tn_bounded_loop *repeating_loop(const tn_nest *n, int position,
                                             const tn_index *offset) {
    TN_EACH (loop, n->loops)
        if (loop_at > position && is_running(loop) && !loop->reduces &&
            !tn_index_uses(n->c, offset, loop->counter))
            return loop;
    return NULL;
}

/* The loop of constant extent inside `position` that moves furthest, or null. */
static const tn_bounded_loop *longest_loop(const tn_nest *n, int position, const tn_index *offset) {
    const tn_bounded_loop *found = NULL;
    int64_t longest = 0;
    TN_EACH (loop, n->loops) {
        const tn_index *stride = loop_at > position && loop->counter
                                     ? tn_index_stride(n->c, offset, loop->counter)
                                     : NULL;
        if (!stride || loop->span->count)
            continue;
        int64_t length =
            tn_saturating_mul(stride->count ? INT32_MAX : stride->constant, loop->span->constant);
        found = length > longest ? loop : found;
        longest = tn_larger(longest, length);
    }
    return found;
}

/* Spreads the prefetch of the next block over the last iterations of `again`, a loop that reuses
 * this one. For 64 lines and 16 row tiles, each tile fetches 4 lines; for 171 row tiles, each of
 * the last 64 fetches one. */
static const tn_statement *prefetch_share(const tn_nest *n, const tn_bounded_loop *again, region r,
                                          const tn_index *offset, int position) {
    tn_context *c = n->c;
    const tn_index *times = n->ends[again->position];
    r.share = tn_index_div(c, tn_index_plus(c, tn_index_add(c, r.shared->span, times), -1), times);
    const tn_index *first =
        tn_index_mul(c, tn_index_slack(c, again->counter->index, times), r.share);
    offset = tn_index_substitute(
        c, offset, TN_BIND(r.shared->counter, tn_index_add(c, first, r.shared->counter->index)));
    return tn_statement_if(c, tn_node_less(c, first, r.shared->span),
                           cover(n, position + 1, r, offset, 1), NULL);
}

/* What is fetched at `position` for a step that names the loop at `named`. */
static const tn_statement *fetch(const tn_nest *n, int named, tn_element element, int position) {
    /* An index from a tensor would itself have to be read ahead, perhaps beyond its end. */
    if (element.offset->uses.buffers)
        return NULL;
    const tn_bounded_loop *again = repeating_loop(n, named, element.offset);
    int home = again ? again->position : spread_position(n, named, element), last = home;
    /* Shares are fetched just outside the innermost loop that runs. */
    TN_EACH (loop, n->loops) {
        if (again && loop_at > last && is_running(loop)) {
            home = last;
            last = loop_at;
        }
    }
    if (home != position)
        return NULL;
    region r = {element.buffer, again ? longest_loop(n, home, element.offset) : NULL, NULL};
    return r.shared ? prefetch_share(n, again, r, element.offset, position)
                    : cover(n, position + 1, r, element.offset, 1);
}

static bool is_inside(const tn_nest *n, const tn_bounded_loop *site, int position) {
    return site && site->owner == n->b && site->position >= position;
}

/* The loop in whose iterations a stage's memory is allocated, or null. */
static const tn_bounded_loop *storage_site(const tn_nest *n, const tn_stage *stage) {
    const tn_stage *first =
        stage->old ? tn_plan_stage(n->bounds->plan, stage->tensor->first) : stage;
    return tn_bounded(n->bounds, tn_flow_of(n->bounds->graph, first).writer)->stored;
}

typedef TN_LIST(tn_element) elements;

/* What a pack will copy, given the values of its consumer's axes. It must be the plan's
 * pack: once bounded, one is tied to the present iteration. */
static elements sources_of(const tn_nest *n, const tn_stage *pack, tn_bindings values) {
    tn_context *c = n->c;
    elements all = {0};
    TN_EACH_OF (read, tn_reads_in(c, pack->body)) {
        const tn_bounded_stage *source = tn_bounded(n->bounds, read->version->id);
        if (!storage_site(n, source->stage))
            TN_PUSH(c, all, tn_element_at(c, source, tn_read_indices(c, read), values));
    }
    return all;
}

/* What the step asks for: each element of its tensor that a later iteration will use. */
static elements elements_ahead(const tn_nest *n, tn_prefetch prefetch, int named) {
    tn_context *c = n->c;
    const tn_step *step = prefetch.site.step;
    const tn_bounded_stage *tensor = tn_bounded(n->bounds, prefetch.tensor);
    const tn_bounded_stage *owner = tn_bounded(n->bounds, prefetch.site.loop->stage);
    const tn_bounded_loop *loop =
        owner->nest.items[tn_bounded_loop_of(owner, prefetch.site.loop)->position];
    if (loop->kind == TN_LOOP_VECTOR)
        TN_REFUSE(c, step, "loop '%s' is vectorized", prefetch.site.loop->name);
    tn_bindings ahead =
        named < 0 ? look_ahead_around(n, loop, step->amount) : look_ahead(n, loop, step->amount);
    if (tensor->stage->kind == TN_STAGE_PACK && is_inside(n, tensor->computed, named))
        return sources_of(n, tn_plan_stage(n->bounds->plan, prefetch.tensor), ahead);
    if (is_inside(n, storage_site(n, tensor->stage), named))
        TN_REFUSE(c, step, "'%s' does not exist yet at the start of loop '%s'", tensor->stage->name,
                  prefetch.site.loop->name);

    elements all = {0};
    if (tn_same_tensor(tensor->stage, n->b->result->stage))
        TN_PUSH(c, all, tn_stored_element(c, n->b, n->b->result, ahead));
    bool is_pack = n->stage->kind == TN_STAGE_PACK;
    tn_nodes reads =
        is_pack ? tn_reads_in(c, n->stage->body) : tn_flow_of(n->bounds->graph, n->stage).reads;
    TN_EACH (read, reads)
        if (tn_same_tensor(tn_producer(n->bounds->plan, read), tensor->stage))
            TN_PUSH(c, all, tn_element_at(c, tensor, tn_read_indices(c, read), ahead));
    if (!all.count && !is_pack)
        TN_REFUSE(c, step,
                  "'%s' does not read '%s'\n  hint: if it reads a pack or window of it, name that",
                  n->stage->name, tensor->stage->name);
    return all;
}

const tn_statement *tn_nest_prefetches(const tn_nest *n, int position) {
    tn_statements all = {0};
    TN_EACH (prefetch, n->b->schedule->prefetches) {
        const tn_loop *loop = prefetch.site.loop;
        int named = loop->stage == n->stage->id ? tn_bounded_loop_of(n->b, loop)->position : -1;
        TN_EACH_OF (element, elements_ahead(n, prefetch, named))
            TN_PUSH(n->c, all, fetch(n, named, element, position));
    }
    return tn_statement_block(n->c, all);
}
