/* Which stages can be computed a block of rows at a time, along with the one that reads them. */
#include "autoschedule/group/candidate.h"

enum { LOOKBACK = 48 }; /* the stages before the sink in which other outputs are sought */

const tn_member *tn_find_member(const tn_candidate *g, const tn_stage *stage) {
    TN_EACH (member, g->group.members)
        if (member->id == stage->id)
            return &g->members[member_at];
    return NULL;
}

int64_t tn_member_elements(tn_scheduler *s, const tn_stage *stage, const tn_node *node,
                           const tn_member *member, int shared) {
    int64_t count = 1;
    TN_EACH (axis, stage->all_axes) {
        bool is_shared = false;
        for (int i = 0; i < shared; i++)
            is_shared |= member->axes[i] == axis;
        if (!is_shared && (node ? tn_node_uses(s->c, node, axis->var) : !axis->reduces))
            count = tn_saturating_mul(count, tn_larger(tn_typical_value(s, axis->extent), 1));
    }
    return count;
}

/* Whether it reads like a convolution: through padding, or with windows that overlap. */
static bool reads_windows(const tn_scheduler *s, const tn_stage *stage) {
    tn_context *c = s->c;
    TN_EACH (read, tn_flow_of(&s->graph, stage).reads) {
        if (tn_read_is_padded(c, read, stage))
            return true;
        for (int d = 1; d < read->count; d++) {
            const tn_index *index = tn_index_value(c, read->operands[d]);
            TN_EACH (tap, stage->reduction_axes) {
                TN_EACH (axis, stage->axes) {
                    const tn_index *stride = tn_index_stride(c, index, axis->var);
                    if (tn_index_uses(c, index, tap->var) && !tn_index_is(stride, 0) &&
                        !(stride && tn_index_is_natural(c, tn_index_sub(c, stride, tap->extent))))
                        return true;
                }
            }
        }
    }
    return false;
}

/* Whether the run-time extent of the rows is also that of another axis, as in attention. */
static bool grows_quadratically(const tn_stage *stage, const tn_loop *row) {
    TN_EACH (axis, stage->all_axes)
        if (axis != row && axis->extent == row->extent && !tn_index_is_constant(row->extent))
            return true;
    return false;
}

static bool moves_with_reduction(tn_context *c, const tn_stage *stage, const tn_node *read) {
    TN_EACH (axis, stage->reduction_axes)
        if (tn_node_uses(c, read, axis->var))
            return true;
    return false;
}

/* Whether storing the stage whole would take memory out of all proportion, as the distances of all
 * pairs of points would. */
static bool dwarfs_arguments(const tn_scheduler *s, const tn_stage *stage) {
    enum { PROPORTION = 8 };
    double bytes = (double)tn_typical_bytes(s, stage), given = 0;
    if (bytes < (double)s->target->l2_bytes)
        return false;
    /* Run-time sizes are guessed alike, but in their class the arguments are far smaller. */
    if (bytes >= TN_HUGE_BYTES && tn_may_dwarf_arguments(s->c, s->plan->pipeline, stage))
        return true;
    TN_EACH (other, s->graph.stages)
        given += other->tensor && other->tensor->argument && !other->old
                     ? (double)tn_typical_bytes(s, other)
                     : 0;
    return bytes > PROPORTION * given;
}

/* A contraction reads its other operand again for each block of rows. That pays if the operand
 * stays in cache, or if the rows would not. */
static bool suits_contraction(tn_candidate *g, const tn_stage *stage, const tn_member *member) {
    tn_scheduler *s = g->s;
    if (reads_windows(s, stage) || tn_needs_recoding(s, stage))
        return false;
    int best = -1;
    int64_t elements = 0, widest = tn_member_elements(s, stage, NULL, member, g->group.shared);
    tn_nodes reads = tn_flow_of(&s->graph, stage).reads;
    for (int i = g->group.shared - 1; i >= 0; i--) {
        const tn_loop *row = member->axes[i];
        int64_t reused = 0;
        TN_EACH (read, reads)
            if (!tn_node_uses(s->c, read, row->var) && moves_with_reduction(s->c, stage, read))
                reused =
                    tn_larger(reused, tn_member_elements(s, stage, read, member, g->group.shared));
        if (!reused || tn_index_is(row->extent, 1) || (g->reused >= 0 && g->reused != i) ||
            (best >= 0 && tn_typical_value(s, member->axes[best]->extent) >=
                              tn_smaller(tn_typical_value(s, row->extent), TN_TILE_ROWS)))
            continue;
        best = i;
        elements = reused;
    }
    if (best < 0)
        return false;
    /* Along any other shared axis, what it reuses would be read again for every single index. */
    for (int i = 0; i < g->group.shared; i++)
        TN_EACH (read, reads)
            if (i != best && !tn_node_uses(s->c, read, member->axes[i]->var) &&
                tn_typical_value(s, member->axes[i]->extent) >= TN_TILE_ROWS &&
                moves_with_reduction(s->c, stage, read) &&
                tn_member_elements(s, stage, read, member, g->group.shared) > elements)
                return false;
    const tn_loop *row = member->axes[best];
    TN_EACH (read, reads)
        if (tn_node_uses(s->c, read, row->var))
            widest = tn_larger(widest, tn_member_elements(s, stage, read, member, g->group.shared));
    int64_t passing = tn_saturating_mul(widest, tn_typical_value(s, row->extent));
    bool fits = elements <= s->target->l2_bytes / 4 / tn_type_size(stage->type);
    if (!fits && !g->has_bulk && passing / 8 < elements && !grows_quadratically(stage, row))
        return false;
    g->reused = best;
    return true;
}

/* Whether neighbouring rows may read far apart, so that a block of them needs a large box. */
static bool jumps(const tn_index *index) {
    for (int i = 0; index && i < index->count; i++) {
        const tn_atom *atom = index->summands[i].atom;
        if (atom->kind == TN_ATOM_MOD || atom->kind == TN_ATOM_MUL || atom->value ||
            (atom->uses.depth && (jumps(atom->left) || jumps(atom->right))))
            return true;
    }
    return false;
}

bool tn_has_whole_rows(tn_context *c, const tn_stage *stage, const tn_member *member, int shared) {
    TN_EACH (limit, stage->limits) {
        bool is_shared = false;
        for (int i = 0; i < shared; i++)
            is_shared |= member->axes[i] == limit.axis;
        if (limit.axis && (is_shared || limit.slack->uses.buffers))
            return false;
    }
    return !stage->for_axes.count && tn_stage_is_bounded(c, stage);
}

/* Widens the producer's rows by those that the consumer's read at `index`. */
static void add_rows(tn_scheduler *s, const tn_member *from, const tn_var *row,
                     const tn_index *index, tn_member *member) {
    tn_context *c = s->c;
    for (int side = 0; side < 2; side++) {
        const tn_index *at = tn_index_constant(c, side ? from->end - 1 : from->first);
        at = tn_index_substitute(c, tn_index_substitute(c, index, TN_BIND(row, at)), s->guesses);
        int64_t first = tn_larger(tn_index_least(c, at), INT32_MIN),
                end = tn_smaller(tn_index_greatest(c, at), INT32_MAX) + 1;
        bool is_first = member->first == member->end;
        member->first = is_first ? first : tn_smaller(member->first, first);
        member->end = is_first ? end : tn_larger(member->end, end);
    }
}

/* Finds the producer's axis that each shared one runs along in this read. */
static bool follow_read(tn_candidate *g, const tn_stage *consumer, const tn_node *read,
                        tn_member *member, bool *is_stencil) {
    tn_context *c = g->s->c;
    tn_loop_list axes = tn_writer_of(g->s, tn_producer(g->s->plan, read))->result_axes;
    const tn_member *from = tn_find_member(g, consumer);
    for (int i = 0; i < g->group.shared; i++) {
        bool found = false;
        TN_EACH (axis, axes) {
            const tn_index *index = tn_index_value(c, read->operands[axis_at + 1]);
            /* Of a diagonal, one dimension will do. */
            if (!tn_index_uses(c, index, from->axes[i]->var) || found)
                continue;
            TN_EACH (other, consumer->axes)
                if (other != from->axes[i] && tn_index_uses(c, index, other->var))
                    return false;
            found = true;
            if (index->uses.buffers || (member->axes[i] && member->axes[i] != axis))
                return false;
            bool is_shifted = index != from->axes[i]->var->index;
            if (jumps(index) || (is_shifted && i != g->group.shared - 1))
                return false;
            *is_stencil |= is_shifted;
            member->axes[i] = axis;
            if (i == g->group.shared - 1)
                add_rows(g->s, from, from->axes[i]->var, index, member);
        }
        if (!found)
            return false;
    }
    return true;
}

/* Another output joins by its first axes, and any other stage by what the members read of it. */
static bool find_axes(tn_candidate *g, const tn_stage *stage, tn_member *member, bool *is_stencil) {
    tn_scheduler *s = g->s;
    const tn_stage *result = tn_result_of(s, stage), *sink = g->group.sink;
    if (tn_stage_is_output(stage) || tn_stage_is_output(result)) {
        for (int i = 0; i < g->group.shared && i < stage->result_axes.count; i++)
            member->axes[i] = stage->result_axes.items[i];
        member->first = g->members[0].first;
        member->end = g->members[0].end;
        return g->members[0].axes[0] == sink->result_axes.items[0] &&
               (sink->reduction || stage->reduction || !g->has_short_rows) &&
               !tn_following_obstacle(s->plan, &s->graph, stage, sink, g->group.shared);
    }
    TN_EACH (consumer, tn_flow_of(&s->graph, result).consumers) {
        if (!tn_find_member(g, consumer))
            return false;
        TN_EACH (read, tn_flow_of(&s->graph, consumer).reads)
            if (tn_reads(read, result) && !follow_read(g, consumer, read, member, is_stencil))
                return false;
    }
    return true;
}

static void try_joining(tn_candidate *g, const tn_stage *stage) {
    tn_scheduler *s = g->s;
    const tn_stage *result = tn_result_of(s, stage);
    if (stage->kind != TN_STAGE_DEFINED || !tn_stage_runs(&s->graph, stage) ||
        !tn_is_free(s, stage) || tn_set_has(s->c, &s->parts, stage->version) ||
        tn_member_of(s, stage) || tn_find_member(g, stage) || stage->for_axes.count ||
        !tn_can_put_off(s, stage, g->group.sink) || g->group.members.count == TN_MOST_MEMBERS ||
        tn_schedule_of(s, result)->is_prefetched || tn_schedule_of(s, stage)->inlining ||
        tn_length(s->c, stage->body) > TN_LONG ||
        tn_is_prepared(s, result) != tn_is_prepared(s, tn_result_of(s, g->group.sink)))
        return;
    tn_member member = {0};
    bool is_stencil = false, contracts = tn_is_contraction(s->c, stage);
    if (!find_axes(g, stage, &member, &is_stencil) ||
        !tn_has_whole_rows(s->c, stage, &member, g->group.shared) ||
        (is_stencil && g->group.has_contraction))
        return;
    g->has_bulk |= dwarfs_arguments(s, result);
    if (contracts && (is_stencil || g->group.has_stencil || !suits_contraction(g, stage, &member)))
        return;
    /* Each block computes its halo again. */
    int64_t halo = member.end - member.first - 1;
    if (halo > TN_STENCIL_ROWS / 2)
        return;
    g->halo = tn_larger(g->halo, halo);
    g->group.has_stencil |= is_stencil;
    g->group.has_contraction |= contracts;
    g->members[g->group.members.count] = member;
    TN_PUSH(s->c, g->group.members, stage);
}

tn_candidate *tn_gather_members(tn_scheduler *s, const tn_stage *sink, int first, int shared,
                                bool takes_outputs) {
    tn_candidate *g =
        TN_MAKE(s->c, tn_candidate, s, {.sink = sink, .shared = shared}, .reused = -1);
    tn_loop_list axes = sink->result_axes;
    for (int i = 0; i < shared; i++)
        g->members[0].axes[i] = axes.items[first + i];
    g->members[0].first = tn_typical_value(s, axes.items[first + shared - 1]->extent) / 2;
    g->members[0].end = g->members[0].first + 1;
    TN_PUSH(s->c, g->group.members, sink);
    g->group.has_contraction = tn_is_contraction(s->c, sink);
    TN_EACH (read, tn_flow_of(&s->graph, sink).reads)
        g->has_bulk |= tn_set_has(s->c, &s->bulky, read->version) ||
                       dwarfs_arguments(s, tn_producer(s->plan, read));
    const tn_node *all =
        sink->reduction && !g->group.has_contraction && !reads_windows(s, sink) ? sink->body : NULL;
    g->has_short_rows = tn_member_elements(s, sink, all, &g->members[0], shared) <
                        TN_SHORT_ROW_BYTES / (all ? 8 : 2) / tn_type_size(sink->type);
    if (!tn_has_whole_rows(s->c, sink, &g->members[0], shared) ||
        (g->group.has_contraction && !suits_contraction(g, sink, &g->members[0])))
        return g;
    int order = tn_flow_of(&s->graph, sink).order;
    for (int i = order - 1; takes_outputs && i >= 0 && i >= order - LOOKBACK; i--)
        if (tn_stage_is_output(tn_result_of(s, s->graph.stages.items[i])))
            try_joining(g, s->graph.stages.items[i]);
    for (int i = 0; i < g->group.members.count; i++)
        TN_EACH (read, tn_flow_of(&s->graph, g->group.members.items[i]).reads) {
            const tn_stage *writer = tn_writer_of(s, tn_producer(s->plan, read));
            if (!tn_stage_is_output(tn_result_of(s, writer)))
                try_joining(g, writer);
        }
    return g;
}
