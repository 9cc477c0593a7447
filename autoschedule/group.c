/* Row-wise fusion: softmax, layernorm, attention and stencil chains run a block of rows at a
 * time. */
#include "autoschedule/scheduler.h"

enum {
    MOST_MEMBERS = 24,
    LOOKBACK = 48,
    MOST_ROWS = 256,
    REUSED_ROWS = 16,
    SHORT_ROW_BYTES = 256,
    STENCIL_ROWS = 32,
    TILE_ROWS = 12
};

typedef struct candidate {
    tn_scheduler *s;
    tn_group group;
    tn_member members[MOST_MEMBERS]; /* of group.members, the sink first */
    int reused;                      /* the shared axis along which contractions reuse an operand */
    bool has_bulk;                   /* the sink reads a stage that must not be computed whole */
    int64_t halo;        /* the most rows that a member computes beyond those of its block */
    bool has_short_rows; /* so little lies inside the shared axes that vectors must cross them */
} candidate;

static const tn_member *find_member(const candidate *d, const tn_stage *stage) {
    TN_EACH (member, d->group.members)
        if (member->id == stage->id)
            return &d->members[member_at];
    return NULL;
}

static int64_t elements_over(tn_scheduler *s, const tn_stage *stage, const tn_node *node,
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

/* A contraction reads its other operand again for each block of rows. That pays if the operand
 * stays in cache, or if the rows would not. */
static bool suits_contraction(candidate *d, const tn_stage *stage, const tn_member *member) {
    tn_scheduler *s = d->s;
    if (reads_windows(s, stage) || tn_needs_recoding(s, stage))
        return false;
    int best = -1;
    int64_t elements = 0, widest = elements_over(s, stage, NULL, member, d->group.shared);
    tn_nodes reads = tn_flow_of(&s->graph, stage).reads;
    for (int i = d->group.shared - 1; i >= 0; i--) {
        const tn_loop *row = member->axes[i];
        int64_t reused = 0;
        TN_EACH (read, reads)
            if (!tn_node_uses(s->c, read, row->var) && moves_with_reduction(s->c, stage, read))
                reused = tn_larger(reused, elements_over(s, stage, read, member, d->group.shared));
        if (!reused || tn_index_is(row->extent, 1) || (d->reused >= 0 && d->reused != i) ||
            (best >= 0 && tn_typical_value(s, member->axes[best]->extent) >=
                              tn_smaller(tn_typical_value(s, row->extent), TILE_ROWS)))
            continue;
        best = i;
        elements = reused;
    }
    if (best < 0)
        return false;
    /* Along any other shared axis, what it reuses would be read again for every single index. */
    for (int i = 0; i < d->group.shared; i++)
        TN_EACH (read, reads)
            if (i != best && !tn_node_uses(s->c, read, member->axes[i]->var) &&
                tn_typical_value(s, member->axes[i]->extent) >= TILE_ROWS &&
                moves_with_reduction(s->c, stage, read) &&
                elements_over(s, stage, read, member, d->group.shared) > elements)
                return false;
    const tn_loop *row = member->axes[best];
    TN_EACH (read, reads)
        if (tn_node_uses(s->c, read, row->var))
            widest = tn_larger(widest, elements_over(s, stage, read, member, d->group.shared));
    int64_t passing = tn_saturating_mul(widest, tn_typical_value(s, row->extent));
    bool fits = elements <= s->target->l2_bytes / 4 / tn_type_size(stage->type);
    if (!fits && !d->has_bulk && passing / 8 < elements && !grows_quadratically(stage, row))
        return false;
    d->reused = best;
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

/* Whether its rows can be cut in blocks. Its other axes may have ranges, as in causal attention. */
static bool has_whole_rows(tn_context *c, const tn_stage *stage, const tn_member *member,
                           int shared) {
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
static bool follow_read(candidate *d, const tn_stage *consumer, const tn_node *read,
                        tn_member *member, bool *is_stencil) {
    tn_context *c = d->s->c;
    tn_loop_list axes = tn_writer_of(d->s, tn_producer(d->s->plan, read))->result_axes;
    const tn_member *from = find_member(d, consumer);
    for (int i = 0; i < d->group.shared; i++) {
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
            if (jumps(index) || (is_shifted && i != d->group.shared - 1))
                return false;
            *is_stencil |= is_shifted;
            member->axes[i] = axis;
            if (i == d->group.shared - 1)
                add_rows(d->s, from, from->axes[i]->var, index, member);
        }
        if (!found)
            return false;
    }
    return true;
}

/* Another output joins by its first axes, and any other stage by what the members read of it. */
static bool find_axes(candidate *d, const tn_stage *stage, tn_member *member, bool *is_stencil) {
    tn_scheduler *s = d->s;
    const tn_stage *result = tn_result_of(s, stage), *sink = d->group.sink;
    if (tn_stage_is_output(stage) || tn_stage_is_output(result)) {
        for (int i = 0; i < d->group.shared && i < stage->result_axes.count; i++)
            member->axes[i] = stage->result_axes.items[i];
        member->first = d->members[0].first;
        member->end = d->members[0].end;
        return d->members[0].axes[0] == sink->result_axes.items[0] &&
               (sink->reduction || stage->reduction || !d->has_short_rows) &&
               !tn_following_obstacle(s->plan, &s->graph, stage, sink, d->group.shared);
    }
    TN_EACH (consumer, tn_flow_of(&s->graph, result).consumers) {
        if (!find_member(d, consumer))
            return false;
        TN_EACH (read, tn_flow_of(&s->graph, consumer).reads)
            if (tn_reads(read, result) && !follow_read(d, consumer, read, member, is_stencil))
                return false;
    }
    return true;
}

static void try_joining(candidate *d, const tn_stage *stage) {
    tn_scheduler *s = d->s;
    const tn_stage *result = tn_result_of(s, stage);
    if (stage->kind != TN_STAGE_DEFINED || !tn_stage_runs(&s->graph, stage) ||
        !tn_is_free(s, stage) || tn_set_has(s->c, &s->parts, stage->version) ||
        tn_member_of(s, stage) || find_member(d, stage) || stage->for_axes.count ||
        !tn_can_put_off(s, stage, d->group.sink) || d->group.members.count == MOST_MEMBERS ||
        tn_schedule_of(s, result)->is_prefetched || tn_schedule_of(s, stage)->inlining ||
        tn_length(s->c, stage->body) > TN_LONG ||
        tn_is_prepared(s, result) != tn_is_prepared(s, tn_result_of(s, d->group.sink)))
        return;
    tn_member member = {0};
    bool is_stencil = false, contracts = tn_is_contraction(s->c, stage);
    if (!find_axes(d, stage, &member, &is_stencil) ||
        !has_whole_rows(s->c, stage, &member, d->group.shared) ||
        (is_stencil && d->group.has_contraction))
        return;
    if (contracts && (is_stencil || d->group.has_stencil || !suits_contraction(d, stage, &member)))
        return;
    /* Each block computes its halo again. */
    int64_t halo = member.end - member.first - 1;
    if (halo > STENCIL_ROWS / 2)
        return;
    d->halo = tn_larger(d->halo, halo);
    d->group.has_stencil |= is_stencil;
    d->group.has_contraction |= contracts;
    d->members[d->group.members.count] = member;
    TN_PUSH(s->c, d->group.members, stage);
}

static double count_bytes(const tn_scheduler *s, const tn_stage *stage) {
    double bytes = tn_type_size(stage->type);
    TN_EACH (span, stage->tensor->spans)
        bytes *= (double)tn_typical_value(s, span);
    return bytes;
}

/* Whether storing the stage whole would take memory out of all proportion, as the distances of all
 * pairs of points would. */
static bool dwarfs_arguments(const tn_scheduler *s, const tn_stage *stage) {
    enum { PROPORTION = 8 };
    double bytes = count_bytes(s, stage), given = 0;
    if (bytes < (double)s->target->l2_bytes)
        return false;
    TN_EACH (other, s->graph.stages)
        given +=
            other->tensor && other->tensor->argument && !other->old ? count_bytes(s, other) : 0;
    return bytes > PROPORTION * given;
}

static candidate *make_candidate(tn_scheduler *s, const tn_stage *sink, int first, int shared,
                                 bool takes_outputs) {
    candidate *d = TN_MAKE(s->c, candidate, s, {.sink = sink, .shared = shared}, .reused = -1);
    tn_loop_list axes = sink->result_axes;
    for (int i = 0; i < shared; i++)
        d->members[0].axes[i] = axes.items[first + i];
    d->members[0].first = tn_typical_value(s, axes.items[first + shared - 1]->extent) / 2;
    d->members[0].end = d->members[0].first + 1;
    TN_PUSH(s->c, d->group.members, sink);
    d->group.has_contraction = tn_is_contraction(s->c, sink);
    TN_EACH (read, tn_flow_of(&s->graph, sink).reads)
        d->has_bulk |= tn_set_has(s->c, &s->bulky, read->version) ||
                       dwarfs_arguments(s, tn_producer(s->plan, read));
    const tn_node *all =
        sink->reduction && !d->group.has_contraction && !reads_windows(s, sink) ? sink->body : NULL;
    d->has_short_rows = elements_over(s, sink, all, &d->members[0], shared) <
                        SHORT_ROW_BYTES / (all ? 8 : 2) / tn_type_size(sink->type);
    if (!has_whole_rows(s->c, sink, &d->members[0], shared) ||
        (d->group.has_contraction && !suits_contraction(d, sink, &d->members[0])))
        return d;
    int order = tn_flow_of(&s->graph, sink).order;
    for (int i = order - 1; takes_outputs && i >= 0 && i >= order - LOOKBACK; i--)
        if (tn_stage_is_output(tn_result_of(s, s->graph.stages.items[i])))
            try_joining(d, s->graph.stages.items[i]);
    for (int i = 0; i < d->group.members.count; i++)
        TN_EACH (read, tn_flow_of(&s->graph, d->group.members.items[i]).reads) {
            const tn_stage *writer = tn_writer_of(s, tn_producer(s->plan, read));
            if (!tn_stage_is_output(tn_result_of(s, writer)))
                try_joining(d, writer);
        }
    return d;
}

/* The bytes that the members find in cache: what one of them has just stored, or just read. Adds to
 * `input_bytes` what one row has of the latter. */
static double count_kept_bytes(const candidate *d, int64_t *input_bytes) {
    tn_scheduler *s = d->s;
    tn_pool first_readers = {0}, counted = {0};
    double bytes = 0;
    TN_EACH (member, d->group.members)
        TN_EACH (read, tn_flow_of(&s->graph, member).reads) {
            const tn_stage *source = tn_producer(s->plan, read);
            const void **first = tn_map_slot(s->c, &first_readers, source->version, NULL),
                       **is_counted = tn_map_slot(s->c, &counted, source->version, member);
            if (*is_counted ||
                !tn_node_uses(s->c, read, d->members[member_at].axes[d->group.shared - 1]->var))
                continue;
            double size = count_bytes(s, source);
            bool is_member = find_member(d, tn_writer_of(s, source));
            bytes += *first || is_member ? size : 0;
            int64_t row = elements_over(s, member, read, &d->members[member_at], d->group.shared);
            if (*first && !is_member && tn_set_add(s->c, &counted, source->version))
                *input_bytes += tn_smaller(row, INT32_MAX) * tn_type_size(source->type);
            *first = *is_counted = member;
        }
    return bytes;
}

/* Whether some member reads the same for every row, and so gains from having several at once. */
static bool reuses_along_rows(const candidate *d) {
    tn_scheduler *s = d->s;
    TN_EACH (member, d->group.members)
        TN_EACH (read, tn_flow_of(&s->graph, member).reads)
            if (tn_count_points(s, member, read) * TILE_ROWS >= (double)s->target->l1_bytes &&
                !tn_node_uses(s->c, read, d->members[member_at].axes[d->group.row]->var))
                return true;
    return false;
}

/* As many as L2 holds, or L1 if the halo, which each block computes again, is thin. */
static int64_t choose_stencil_rows(const candidate *d, int64_t row_bytes) {
    enum { UNIT = STENCIL_ROWS / 4, THIN_HALO = 2 };
    const tn_target *target = d->s->target;
    int64_t fewest = tn_larger(UNIT, 4 * d->halo),
            in_l1 = target->l1_bytes / row_bytes / UNIT * UNIT;
    int64_t rows =
        in_l1 >= fewest && d->halo <= THIN_HALO ? in_l1 : target->l2_bytes / 2 / row_bytes;
    return tn_larger(tn_smaller(rows, STENCIL_ROWS), fewest);
}

/* The rows of a block, such that the extent makes at least `blocks` of them. */
static int64_t choose_rows(const candidate *d, int64_t extent, int64_t blocks) {
    tn_scheduler *s = d->s;
    const tn_group *group = &d->group;
    int64_t bytes = 1;
    if (!group->has_contraction)
        count_kept_bytes(d, &bytes);
    TN_EACH (member, group->members)
        bytes += tn_smaller(elements_over(s, member, NULL, &d->members[member_at], group->shared),
                            INT32_MAX) *
                 tn_type_size(tn_result_of(s, member)->type);
    int64_t unit = group->has_contraction ? TILE_ROWS : 1, rows;
    if (d->has_short_rows && !group->has_contraction && bytes < SHORT_ROW_BYTES)
        return tn_scale_by_knob(s, TN_KNOB_BLOCK,
                                tn_round_up(tn_larger(s->target->l1_bytes / 2 / bytes, 1),
                                            (int64_t)4 * s->target->vector_bytes));
    if (group->has_contraction)
        rows = tn_larger(tn_smaller(s->target->l2_bytes / 4 / bytes, (int64_t)4 * TILE_ROWS),
                         TILE_ROWS);
    else if (group->has_stencil)
        rows = choose_stencil_rows(d, bytes);
    else if (reuses_along_rows(d) && bytes * REUSED_ROWS > s->target->l1_bytes / 2)
        rows = tn_power_of_two(tn_smaller(s->target->l2_bytes / 2 / bytes, REUSED_ROWS) + 1) / 2;
    else
        rows = tn_power_of_two(tn_smaller(s->target->l1_bytes / 2 / bytes, MOST_ROWS) + 1) / 2;
    rows = tn_smaller(tn_scale_by_knob(s, TN_KNOB_BLOCK, rows), tn_ceil_div(extent, blocks));
    return group->has_contraction || group->has_stencil ? tn_balance(extent, rows, unit)
                                                        : tn_larger(rows, 1);
}

static void write_shared_loops(candidate *d) {
    tn_scheduler *s = d->s;
    tn_group *group = &d->group;
    const tn_stage *sink = group->sink;
    const tn_loop *row = d->members[0].axes[group->row];
    int64_t cycles = 0, batches = 1;
    TN_EACH (member, group->members) {
        int64_t points = 1;
        TN_EACH (axis, member->all_axes)
            points = tn_saturating_mul(points, tn_larger(tn_typical_value(s, axis->extent), 0));
        /* A product's multiply and add are one instruction, and its reads are reused. */
        cycles += tn_count_cycles(s, member, points) / (tn_is_contraction(s->c, member) ? 3 : 1);
    }
    tn_loop_list outer = {0};
    for (int i = 0; i < group->shared; i++) {
        const tn_loop *axis = d->members[0].axes[i];
        if (axis == row)
            continue;
        TN_PUSH(s->c, outer, axis);
        batches = tn_saturating_mul(
            batches, tn_index_is_constant(axis->extent) ? tn_larger(axis->extent->constant, 1) : 1);
    }
    /* The rows decide the members' tiles, and those the order of their sums. */
    int threads = s->threads;
    TN_EACH (member, group->members)
        threads = tn_rounds_by_order(member) ? TN_TYPICAL_THREADS : threads;
    group->rows =
        choose_rows(d, tn_larger(tn_typical_value(s, row->extent), 1),
                    tn_is_worth_threads(s, sink, cycles) ? tn_ceil_div(threads, batches) : 1);
    if (!tn_index_is_constant(row->extent) && group->has_contraction)
        group->rows = tn_round_up(group->rows, TILE_ROWS);
    if (tn_index_is_constant(row->extent))
        group->rows = tn_larger(tn_smaller(group->rows, row->extent->constant), 1);
    const tn_loop *blocks = tn_write_split(s, row, group->rows).outer;
    tn_loop_list order = {0};
    TN_EACH (loop, outer)
        TN_PUSH(s->c, order, loop);
    TN_PUSH(s->c, order, blocks);
    TN_EACH (loop, tn_schedule_of(s, sink)->loops)
        tn_add_loop(s, &order, tn_loop_find(order, loop) < 0 ? loop : NULL);
    tn_write_order(s, sink, order);
    group->site = blocks;
    group->batch_site = outer.count ? outer.items[outer.count - 1] : NULL;
    if (!tn_wants_threads(s, sink, cycles))
        return;
    if (batches % s->threads && batches < (int64_t)4 * s->threads) {
        TN_PUSH(s->c, outer, blocks);
        group->batch_site = NULL;
    }
    TN_PUSH(s->c, s->deferred, (tn_parallel_loops){outer, cycles});
}

/* Whether what is left inside the shared loops still runs along memory for a good way. */
static bool keeps_rows(const candidate *d, int first) {
    tn_scheduler *s = d->s;
    const tn_stage *sink = d->group.sink;
    int end = first + d->group.shared;
    int64_t run = tn_type_size(sink->type);
    for (int i = end; i < sink->result_axes.count; i++)
        run = tn_saturating_mul(run, tn_typical_value(s, sink->result_axes.items[i]->extent));
    const tn_var *row = d->members[0].axes[d->group.shared - 1]->var;
    bool reduces_rows = sink->reduction;
    TN_EACH (read, tn_flow_of(&s->graph, sink).reads)
        reduces_rows &=
            read->count <= 2 || !tn_node_uses(s->c, read->operands[read->count - 1], row);
    if (end == 1)
        return reduces_rows || !sink->reduction || d->group.has_contraction;
    return !d->has_short_rows && (reduces_rows || run >= SHORT_ROW_BYTES / 2);
}

void tn_form_group(tn_scheduler *s, const tn_stage *sink) {
    if (sink->kind != TN_STAGE_DEFINED || !has_whole_rows(s->c, sink, NULL, 0) ||
        (tn_result_of(s, sink)->tensor->array &&
         tn_result_of(s, sink)->tensor->array->stored.count))
        return;
    candidate *best = NULL;
    double most = 0;
    int end = (int)tn_smaller(sink->axes.count, TN_MAX_RANK);
    bool is_output = tn_stage_is_output(tn_result_of(s, sink));
    for (int takes_outputs = 0; takes_outputs <= is_output; takes_outputs++)
        for (int first = 0; first < tn_smaller(end, 2); first++)
            for (int shared = end - first; shared > 0; shared--) {
                candidate *d = make_candidate(s, sink, first, shared, takes_outputs);
                double kept = count_kept_bytes(d, &(int64_t){0});
                /* To change the order of the sink's loops, or to take on another output, it must
                 * save more than a cache holds. */
                kept -= (first || d->has_short_rows || takes_outputs) && !d->has_bulk
                            ? (double)s->target->l2_bytes / 2
                            : 0;
                if (d->group.members.count > 1 && kept > most &&
                    (d->has_bulk || keeps_rows(d, first))) {
                    best = d;
                    most = kept;
                }
            }
    if (!best)
        return;
    tn_group *group = &best->group;
    group->row = best->reused >= 0 ? best->reused : group->shared - 1;
    write_shared_loops(best);
    TN_EACH (member, group->members) {
        best->members[member_at].group = group;
        *tn_map_slot(s->c, &s->members, member->version, NULL) = &best->members[member_at];
        if (member->id != sink->id)
            tn_write(s,
                     tn_stage_is_output(tn_result_of(s, member)) ? TN_STEP_COMPUTE_WITH
                                                                 : TN_STEP_COMPUTE_AT,
                     member, sink->name, group->site);
    }
}
