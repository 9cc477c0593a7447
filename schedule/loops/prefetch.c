/* prefetch: touches each cache line that a later iteration of a loop will read. */
#include "schedule/loops/nest.h"
#include "schedule/steps/steps.h"

enum { MOST_UNROLLED = 32 };

/* Runs over the loops from `position` inwards, a cache line at a time. */
static const tn_statement *cover(const tn_nest *n, int position, const tn_buffer *buffer,
                                 const tn_index *offset, int64_t copies) {
    tn_context *c = n->c;
    if (position == n->stage->nest.count)
        return tn_statement_new(c, (tn_statement){TN_PREFETCH, .store = {buffer, offset}});
    const tn_loop *loop = n->stage->nest.items[position];
    if (!loop->counter || !tn_index_uses(c, offset, loop->counter))
        return cover(n, position + 1, buffer, offset, copies);
    const tn_index *stride = tn_index_stride(c, offset, loop->counter);
    int64_t per_line = n->plan->target->line_bytes / tn_type_size(buffer->type), step = 1;
    if (stride && !stride->count && stride->constant > 0 && stride->constant < per_line)
        step = per_line / stride->constant;
    const tn_index *zero = tn_index_constant(c, 0), *end = tn_index_ceil_div(c, loop->span, step);
    const tn_var *line =
        tn_var_new(c, loop->counter->name, zero, tn_index_plus(c, end, -1), loop->counter->depth);
    offset = tn_index_substitute(c, offset,
                                 TN_BIND(loop->counter, tn_index_times(c, line->index, step)));
    bool unrolls = !end->count && end->constant > 0 && end->constant <= MOST_UNROLLED / copies;
    tn_statement s = {
        TN_FOR, cover(n, position + 1, buffer, offset, unrolls ? copies * end->constant : copies),
        .loop = {line, zero, end, unrolls ? TN_LOOP_UNROLLED : TN_LOOP_SERIAL}};
    return tn_statement_new(c, s);
}

/* A burst of prefetches would stall, so they are spread over the innermost loop that takes a new
 * cache line in each iteration. */
static int spread_position(const tn_nest *n, tn_prefetch prefetch, const tn_index *offset) {
    int position = prefetch.loop->position;
    int64_t per_line = n->plan->target->line_bytes / tn_type_size(prefetch.source->type);
    TN_EACH (loop, n->stage->nest) {
        if (loop_at <= position || !loop->counter)
            continue;
        if (tn_loop_is_tiled(loop) || (n->stage->intrinsic && loop_at >= n->stage->sealed))
            break;
        const tn_index *stride = tn_index_stride(n->c, offset, loop->counter);
        if (stride && (stride->count || stride->constant >= per_line))
            position = loop_at;
    }
    return position;
}

static const tn_statement *prefetch_ahead(const tn_nest *n, tn_prefetch prefetch,
                                          const tn_index *offset, int position) {
    tn_context *c = n->c;
    const tn_var *counter = n->stage->nest.items[prefetch.loop->position]->counter;
    /* An index from a tensor would itself have to be read ahead, perhaps beyond its end. */
    if (offset->uses.buffers || spread_position(n, prefetch, offset) != position)
        return NULL;
    if (counter)
        offset = tn_index_substitute(
            c, offset, TN_BIND(counter, tn_index_plus(c, counter->index, prefetch.step->amount)));
    return cover(n, position + 1, prefetch.source->memory.buffer, offset, 1);
}

static void check(const tn_nest *n, tn_prefetch prefetch) {
    int position = prefetch.loop->position;
    if (n->stage->nest.items[position]->kind == TN_LOOP_VECTOR)
        TN_REFUSE(n->c, prefetch.step, "loop '%s' is vectorized", prefetch.loop->name);
    tn_site stored = prefetch.source->writer->stored;
    if (stored.loop && stored.loop->stage == n->stage && stored.loop->position >= position)
        TN_REFUSE(n->c, prefetch.step, "'%s' does not exist yet at the start of loop '%s'",
                  prefetch.source->name, prefetch.loop->name);
}

const tn_statement *tn_nest_prefetches(const tn_nest *n, int position) {
    tn_context *c = n->c;
    const tn_stage *stage = n->stage;
    tn_statements all = {0};
    TN_EACH (prefetch, stage->prefetches) {
        check(n, prefetch);
        int count = all.count;
        if (prefetch.source == stage->result)
            TN_PUSH(c, all,
                    prefetch_ahead(n, prefetch, tn_bound_own_offset(c, stage, stage->result),
                                   position));
        tn_nodes reads = stage->kind == TN_STAGE_PACK ? tn_reads_in(c, stage->body) : stage->reads;
        TN_EACH (read, reads)
            if (read->stage == prefetch.source)
                TN_PUSH(c, all,
                        prefetch_ahead(n, prefetch, tn_bound_offset(c, stage, read), position));
        if (all.count == count && stage->kind != TN_STAGE_PACK)
            TN_REFUSE(c, prefetch.step, "'%s' does not read '%s'", stage->name,
                      prefetch.source->name);
    }
    return tn_statement_block(c, all);
}
