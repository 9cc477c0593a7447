/* prefetch: touches each cache line that a later iteration of a loop will read. */
#include "schedule/loops/nest.h"

enum { MOST_UNROLLED = 32 };

/* What one iteration prefetches: all that the loops inside it read, or only a share of one of
 * them. */
typedef struct region {
    const tn_buffer *buffer;
    const tn_loop *shared;
    const tn_index *share;
} region;

/* Runs over the loops from `position` inwards, a cache line at a time. */
static const tn_statement *cover(const tn_nest *n, int position, region r, const tn_index *offset,
                                 int64_t copies) {
    const tn_buffer *buffer = r.buffer;
    tn_context *c = n->c;
    if (position == n->stage->nest.count)
        return tn_statement_new(c, (tn_statement){TN_PREFETCH, .store = {buffer, offset}});
    const tn_loop *loop = n->stage->nest.items[position];
    if (!loop->counter || !tn_index_uses(c, offset, loop->counter))
        return cover(n, position + 1, r, offset, copies);
    const tn_index *stride = tn_index_stride(c, offset, loop->counter);
    int64_t per_line = n->plan->target->line_bytes / tn_type_size(buffer->type), step = 1;
    if (stride && !stride->count && stride->constant > 0 && stride->constant < per_line)
        step = per_line / stride->constant;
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

static bool is_running(const tn_nest *n, const tn_loop *loop) {
    return loop->counter && !tn_loop_is_tiled(loop) &&
           !(n->stage->intrinsic && loop->position >= n->stage->sealed);
}

/* A burst of prefetches would stall, so they are spread over the innermost loop that takes a new
 * cache line in each iteration. */
static int spread_position(const tn_nest *n, tn_prefetch prefetch, const tn_index *offset) {
    int position = prefetch.loop->position;
    int64_t per_line = n->plan->target->line_bytes / tn_type_size(prefetch.source->type);
    TN_EACH (loop, n->stage->nest) {
        if (loop_at <= position || !loop->counter)
            continue;
        if (!is_running(n, loop))
            break;
        const tn_index *stride = tn_index_stride(n->c, offset, loop->counter);
        if (stride && (stride->count || stride->constant >= per_line))
            position = loop_at;
    }
    return position;
}

/* The values of the axes that many iterations later. A loop of one iteration has no counter, but
 * goes on all the same where another stage's loop computes this one piece by piece. */
static tn_bindings look_ahead(const tn_nest *n, tn_prefetch prefetch) {
    const tn_loop *leaf = n->stage->nest.items[prefetch.loop->position];
    const tn_index *later =
        tn_index_plus(n->c, tn_loop_value(n->c, leaf, (tn_loop_cuts){0}), prefetch.step->amount);
    return tn_loop_values(n->c, n->stage, (tn_loop_cuts){&(tn_loop_cut){leaf, later}, 1, 1});
}

/* The first loop inside `position` in which the same elements are read again, or null. */
static const tn_loop *repeating_loop(const tn_nest *n, int position, const tn_index *offset) {
    TN_EACH (loop, n->stage->nest)
        if (loop_at > position && is_running(n, loop) && !loop->reduces &&
            !tn_index_uses(n->c, offset, loop->counter))
            return loop;
    return NULL;
}

/* The loop of constant extent inside `position` that moves furthest, or null. */
static const tn_loop *longest_loop(const tn_nest *n, int position, const tn_index *offset) {
    const tn_loop *found = NULL;
    int64_t longest = 0;
    TN_EACH (loop, n->stage->nest) {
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

/* Where the same elements are read many times over, each of the last few times fetches a share of
 * the next ones, just outside the innermost loop. */
static const tn_statement *prefetch_share(const tn_nest *n, const tn_loop *again, region r,
                                          const tn_index *offset, int position) {
    tn_context *c = n->c;
    const tn_index *times = n->ends[again->position];
    r.share = tn_index_div(c, tn_index_plus(c, tn_index_add(c, r.shared->span, times), -1), times);
    const tn_index *first = tn_index_mul(
        c, tn_index_plus(c, tn_index_sub(c, times, again->counter->index), -1), r.share);
    offset = tn_index_substitute(
        c, offset, TN_BIND(r.shared->counter, tn_index_add(c, first, r.shared->counter->index)));
    return tn_statement_if(c, tn_node_less(c, first, r.shared->span),
                           cover(n, position + 1, r, offset, 1), NULL);
}

static const tn_statement *prefetch_ahead(const tn_nest *n, tn_prefetch prefetch,
                                          const tn_buffer *buffer, const tn_index *offset,
                                          int position) {
    /* An index from a tensor would itself have to be read ahead, perhaps beyond its end. */
    if (offset->uses.buffers)
        return NULL;
    const tn_loop *again = repeating_loop(n, prefetch.loop->position, offset);
    int home = again ? again->position : spread_position(n, prefetch, offset), last = home;
    TN_EACH (loop, n->stage->nest) {
        if (again && loop_at > last && is_running(n, loop)) {
            home = last;
            last = loop_at;
        }
    }
    if (home != position)
        return NULL;
    region r = {buffer, again ? longest_loop(n, home, offset) : NULL, NULL};
    return r.shared ? prefetch_share(n, again, r, offset, position)
                    : cover(n, position + 1, r, offset, 1);
}

/* Where the pack's read lies in its source, over the counters of the pack's reader. */
static const tn_index *source_offset(tn_context *c, tn_bindings values, const tn_stage *pack,
                                     const tn_node *read) {
    tn_bindings axes = {0};
    TN_EACH (axis, pack->axes)
        TN_PUSH(c, axes,
                (tn_binding){axis->var, tn_index_substitute(c, axis->spans->var->index, values)});
    return tn_index_substitute(
        c, tn_memory_offset(c, &read->stage->memory, tn_read_indices(c, read)), axes);
}

/* Whether it names a pack that is made anew in each iteration of its loop. */
static bool names_later_pack(const tn_nest *n, tn_prefetch prefetch) {
    const tn_loop *site = prefetch.source->computed.loop;
    return prefetch.source->kind == TN_STAGE_PACK && site && site->stage == n->stage &&
           site->position >= prefetch.loop->position;
}

static void check(const tn_nest *n, tn_prefetch prefetch) {
    int position = prefetch.loop->position;
    if (n->stage->nest.items[position]->kind == TN_LOOP_VECTOR)
        TN_REFUSE(n->c, prefetch.step, "loop '%s' is vectorized", prefetch.loop->name);
    tn_site stored = prefetch.source->writer->stored;
    if (!names_later_pack(n, prefetch) && stored.loop && stored.loop->stage == n->stage &&
        stored.loop->position >= position)
        TN_REFUSE(n->c, prefetch.step, "'%s' does not exist yet at the start of loop '%s'",
                  prefetch.source->name, prefetch.loop->name);
}

const tn_statement *tn_nest_prefetches(const tn_nest *n, int position) {
    tn_context *c = n->c;
    const tn_stage *stage = n->stage;
    tn_statements all = {0};
    TN_EACH (prefetch, stage->prefetches) {
        check(n, prefetch);
        tn_bindings ahead = look_ahead(n, prefetch);
        if (names_later_pack(n, prefetch)) {
            tn_nodes sources = tn_reads_in(c, prefetch.source->body);
            TN_EACH (read, sources)
                if (!read->stage->writer->stored.loop)
                    TN_PUSH(c, all,
                            prefetch_ahead(n, prefetch, read->stage->memory.buffer,
                                           source_offset(c, ahead, prefetch.source, read),
                                           position));
            continue;
        }
        int count = all.count;
        if (prefetch.source == stage->result)
            TN_PUSH(
                c, all,
                prefetch_ahead(n, prefetch, prefetch.source->memory.buffer,
                               tn_offset_at(c, &stage->result->memory,
                                            tn_stage_own_indices(c, stage, stage->result), ahead),
                               position));
        tn_nodes reads = stage->kind == TN_STAGE_PACK ? tn_reads_in(c, stage->body) : stage->reads;
        TN_EACH (read, reads)
            if (read->stage == prefetch.source)
                TN_PUSH(c, all,
                        prefetch_ahead(
                            n, prefetch, prefetch.source->memory.buffer,
                            tn_offset_at(c, &read->stage->memory, tn_read_indices(c, read), ahead),
                            position));
        if (all.count == count && stage->kind != TN_STAGE_PACK)
            TN_REFUSE(
                c, prefetch.step,
                "'%s' does not read '%s'\n  hint: if it reads a pack or window of it, name that",
                stage->name, prefetch.source->name);
    }
    return tn_statement_block(c, all);
}
