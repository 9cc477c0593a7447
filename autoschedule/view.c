/* Reads the structure of a stage from its accesses. */
#include "autoschedule/view.h"

#include "lower/narrow/integers.h"

enum { MOST_BLOCKS = 3, BYTES_PER_CYCLE = 12 };

int64_t tn_block_in(const tn_index *index, const tn_var *axis, int64_t limit) {
    int64_t best = 0;
    for (int i = 0; i < index->count; i++) {
        const tn_atom *atom = index->summands[i].atom;
        if ((atom->kind != TN_ATOM_DIV && atom->kind != TN_ATOM_MOD) || atom->right->count)
            continue;
        if (atom->left == axis->index && atom->right->constant < limit)
            best = tn_larger(best, atom->right->constant);
        best = tn_larger(best, tn_block_in(atom->left, axis, limit));
        /* (axis / a) % b has a block at a * b too. */
        const tn_atom *inner = tn_index_as_atom(atom->left);
        if (inner && inner->kind == TN_ATOM_DIV && inner->left == axis->index &&
            !inner->right->count &&
            tn_saturating_mul(inner->right->constant, atom->right->constant) < limit)
            best = tn_larger(best, inner->right->constant * atom->right->constant);
    }
    return best;
}

static tn_indices indices_of(const tn_stage_view *v, tn_access access) {
    tn_context *c = v->s->c;
    return access.read ? tn_read_indices(c, access.read)
                       : tn_stage_store_indices(c, v->stage, v->result);
}

static void split_at_blocks(tn_stage_view *v, const tn_loop *axis) {
    const tn_loop *loop = axis;
    const tn_index *span = tn_measure_loop(v->s, axis).span;
    int64_t limit = tn_index_is_constant(span) ? span->constant : INT32_MAX;
    for (int count = 0; count < MOST_BLOCKS; count++) {
        int64_t block = 0;
        TN_EACH (access, v->accesses) {
            tn_indices indices = indices_of(v, access);
            TN_EACH (index, indices)
                block = tn_larger(block, tn_block_in(index, axis->var, limit));
        }
        if (block < 2 || (count && limit % block))
            return;
        loop = tn_write_split(v->s, loop, block).inner;
        limit = block;
    }
}

static const tn_index *drop_read(tn_rewriter *r, const tn_atom *atom) {
    const tn_node *value = atom->value;
    while (value && value->op == TN_OP_CAST)
        value = value->operands[0];
    return value && value->op == TN_OP_READ ? tn_index_constant(r->c, 0) : NULL;
}

static bool is_looked_up(tn_context *c, const tn_node *read) {
    bool is_so = true;
    TN_EACH_OF (index, tn_read_indices(c, read))
        is_so &= !tn_rewrite_index(&(tn_rewriter){.c = c, .atom = drop_read}, index)->uses.depth;
    return is_so;
}

static void find_accesses(tn_stage_view *v) {
    tn_context *c = v->s->c;
    const tn_stage *stage = v->stage;
    TN_PUSH(c, v->accesses, (tn_access){NULL, v->result, .size = tn_type_size(v->result->type)});
    tn_nodes reads = tn_reads_in(c, stage->body);
    TN_EACH (read, reads)
        if (read_at < TN_MOST_ACCESSES)
            TN_PUSH(c, v->accesses,
                    (tn_access){read, tn_producer(v->s->plan, read),
                                .size = tn_type_size(read->type),
                                .is_looked_up = is_looked_up(c, read)});
}

static int shared_position(const tn_stage_view *v, const tn_loop *loop) {
    for (int i = 0; v->member && i < v->member->group->shared; i++)
        if (tn_loop_descends(loop, v->member->axes[i]))
            return i;
    return -1;
}

/* Whether a test or a value, as opposed to an address, depends on the axis. */
static bool is_computed_with(const tn_stage_view *v, const tn_loop *loop) {
    tn_context *c = v->s->c;
    tn_nodes nodes = {0};
    tn_node_collect(c, v->stage->body, &nodes);
    TN_EACH (node, nodes) {
        for (int i = 0; i < (node->op == TN_OP_READ ? 1 : node->count); i++) {
            const tn_node *operand = node->operands[i];
            if (operand->index && tn_node_varies_with(c, operand, loop))
                return true;
        }
    }
    TN_EACH (edge, v->edges)
        if (tn_node_varies_with(c, tn_node_index(c, edge), loop))
            return true;
    TN_EACH (limit, v->stage->limits)
        if (tn_node_varies_with(c, tn_node_index(c, limit.slack), loop))
            return true;
    return v->stage->body->index && tn_node_varies_with(c, v->stage->body, loop);
}

static bool has_tail(const tn_scheduler *s, const tn_loop *loop) {
    for (; loop->parent; loop = loop->parent) {
        const tn_index *whole = tn_measure_loop(s, loop->parent).span;
        if (!tn_index_is(tn_index_mod(s->c, whole, tn_index_constant(s->c, loop->factor)), 0))
            return true;
    }
    tn_loop axis = tn_measure_loop(s, loop);
    return axis.extent != axis.span;
}

static tn_dimension *measure(tn_stage_view *v, const tn_loop *loop, tn_indices offsets,
                             const tn_var *counter) {
    tn_context *c = v->s->c;
    int shared = shared_position(v, loop);
    const tn_index *span = tn_measure_loop(v->s, loop).span;
    tn_dimension *d =
        TN_MAKE(c, tn_dimension, loop, tn_typical_value(v->s, span),
                tn_index_is_constant(span) && !tn_loop_is_endless(loop) &&
                    !tn_range_is_read(v->stage, loop),
                shared < 0 && !has_tail(v->s, loop) && !is_computed_with(v, loop),
                TN_NEW(c, int64_t, offsets.count),
                .strides = TN_NEW(c, const tn_index *, offsets.count), .level = loop->level);
    /* The rows of a sparse matrix are mostly far shorter than their bound. */
    if (tn_range_is_read(v->stage, loop) && loop->reduces)
        d->extent = tn_larger(tn_smaller(d->extent, TN_TYPICAL_SPARSE_ROW), 1);
    if (v->member && shared >= 0 && v->member->group->sink->id != v->stage->id) {
        const tn_group *group = v->member->group;
        d->extent = shared == group->row ? group->rows : 1;
        d->is_fixed = !group->has_stencil;
    }
    TN_EACH (offset, offsets) {
        const tn_index *stride = d->strides[offset_at] = tn_index_stride(c, offset, counter);
        int64_t step = stride && !stride->uses.depth ? tn_typical_value(v->s, stride) : TN_UNEVEN;
        d->steps[offset_at] = step == -1 ? 2 : step < 0 ? -(step + 1) + 1 : step;
        if (step)
            v->accesses.items[offset_at].bytes =
                tn_saturating_mul(v->accesses.items[offset_at].bytes, d->extent);
    }
    return d;
}

/* A clamp hides a stride that holds nearly everywhere. */
static const tn_index *unclamp(tn_rewriter *r, const tn_atom *atom) {
    const tn_index *usual = atom->left ? tn_unclamped_operand(r->c, atom, atom->left->uses.depth,
                                                              atom->right->uses.depth)
                                       : NULL;
    return usual ? tn_rewrite_index(r, usual) : NULL;
}

/* The offset of each access. `values` is a table with a counter for each loop that runs. */
static tn_indices offsets_over(const tn_stage_view *v, const tn_index **values, bool unclamps) {
    tn_scheduler *s = v->s;
    tn_context *c = s->c;
    tn_loop_list all = tn_schedule_of(s, v->stage)->all_loops;
    const tn_index **spans = tn_loop_table(c, all);
    TN_EACH (axis, v->stage->all_axes)
        spans[axis->id] = tn_measure_loop(s, axis).span;
    tn_derive_spans(c, all, false, spans);
    tn_derive_values(c, all, spans, values);
    tn_bindings axes = {0};
    TN_EACH (axis, v->stage->all_axes)
        TN_PUSH(c, axes,
                (tn_binding){axis->var,
                             tn_index_add(c, tn_measure_loop(s, axis).start, values[axis->id])});

    tn_indices offsets = {0};
    TN_EACH (access, v->accesses) {
        tn_indices indices = indices_of(v, access), known = {0};
        TN_EACH (index, indices) {
            const tn_index *plain =
                unclamps ? tn_rewrite_index(&(tn_rewriter){.c = c, .atom = unclamp}, index) : index;
            TN_PUSH(c, known, tn_index_substitute(c, plain, axes));
        }
        tn_memory memory = s->bounds ? tn_bounded(s->bounds, access.source->id)->memory
                                     : (tn_memory){.strides = access.source->tensor->strides};
        /* A pack or window has no strides until its bounds are known. */
        TN_PUSH(c, offsets,
                memory.strides.count == known.count
                    ? tn_element_offset(c, known, memory.origins, memory.strides)
                    : tn_index_constant(c, 0));
    }
    return offsets;
}

static bool goes_inside(const tn_dimension *a, const tn_dimension *b, int access) {
    return a->level != b->level ? a->level > b->level : a->steps[access] < b->steps[access];
}

void tn_sort_dimensions(tn_dimensions dimensions, int access) {
    for (int i = 1; i < dimensions.count; i++) {
        tn_dimension *d = dimensions.items[i];
        int at = i;
        for (; at && goes_inside(dimensions.items[at - 1], d, access); at--)
            dimensions.items[at] = dimensions.items[at - 1];
        dimensions.items[at] = d;
    }
}

static int64_t origin_of(const tn_stage_view *v, const tn_index *offset, const tn_var **counters,
                         int count) {
    tn_context *c = v->s->c;
    tn_bindings first = {0};
    for (int i = 0; i < count; i++)
        TN_PUSH(c, first, (tn_binding){counters[i], tn_index_constant(c, 0)});
    bool had_overflowed = c->overflowed;
    offset = tn_index_substitute(c, tn_index_substitute(c, offset, first), v->s->guesses);
    c->overflowed = had_overflowed;
    return tn_larger(tn_smaller(offset->constant, TN_MAX_SIZE), -TN_MAX_SIZE);
}

static void find_dimensions(tn_stage_view *v) {
    tn_context *c = v->s->c;
    const tn_stage *stage = v->stage;
    tn_loop_list loops = tn_schedule_of(v->s, stage)->loops;
    const tn_index **values = tn_loop_table(c, tn_schedule_of(v->s, stage)->all_loops);
    const tn_var **vars = TN_NEW(c, const tn_var *, loops.count);
    TN_EACH (loop, loops) {
        const tn_index *last = tn_index_plus(c, tn_measure_loop(v->s, loop).span, -1);
        vars[loop_at] = tn_var_new(c, loop->name, tn_index_constant(c, 0), last, 1);
        values[loop->id] = vars[loop_at]->index;
    }
    tn_indices offsets = offsets_over(v, values, true), exact = offsets_over(v, values, false);
    const tn_group *group = v->member ? v->member->group : NULL;
    int first = group && group->sink->id == stage->id ? tn_loop_find(loops, group->site) + 1 : 0;
    for (int i = 0; i < v->accesses.count; i++) {
        v->accesses.items[i].bytes = v->accesses.items[i].size;
        v->accesses.items[i].tensor_bytes = tn_typical_bytes(v->s, v->accesses.items[i].source);
        v->accesses.items[i].origin = origin_of(v, offsets.items[i], vars, loops.count);
    }
    const tn_loop *carrier = tn_free_loops(v);
    for (int i = first; i < loops.count; i++) {
        if (loops.items[i] != carrier && tn_carries(v->s, loops.items[i]))
            continue;
        tn_dimension *d = measure(v, loops.items[i], offsets, vars[i]);
        TN_EACH (access, v->accesses) {
            if (access.is_looked_up || tn_index_stride(c, exact.items[access_at], vars[i]))
                continue;
            d->is_plain = false;
            d->clamps_narrow |= d->strides[access_at] && access.size <= 2;
        }
        v->points = tn_saturating_mul(v->points, d->extent);
        /* An intrinsic needs a loop for each of its axes, however short. */
        if (d->extent <= 1 && !tn_has_pending_intrinsic(v->s, stage) &&
            (d->is_fixed || shared_position(v, d->loop) >= 0))
            continue;
        d->extent = tn_larger(d->extent, 1);
        if (d->loop == carrier)
            v->carrier = d;
        else if (tn_decides_range(c, stage, d->loop))
            TN_PUSH(c, v->deciding, d);
        else if (d->loop->reduces)
            TN_PUSH(c, v->reducing, d);
        else
            TN_PUSH(c, v->plain, d);
    }
}

tn_stage_view tn_view_stage(tn_scheduler *s, const tn_stage *stage) {
    const tn_stage_schedule *schedule = tn_schedule_of(s, stage);
    const tn_bounded_stage *bounded = s->bounds ? tn_bounded(s->bounds, stage->id) : NULL;
    stage = bounded ? bounded->stage : schedule->stage;
    tn_stage shrunk = *stage;
    shrunk.body = tn_shrink_integers(s->plan, stage);
    tn_stage_view v = {s,
                       stage,
                       tn_result_of(s, stage),
                       .member = tn_member_of(s, stage),
                       .lanes = tn_stage_lanes(s->c, s->target, &shrunk),
                       .points = 1,
                       .is_nested =
                           bounded ? bounded->computed != NULL : schedule->computed.loop != NULL};
    v.edges = bounded ? bounded->edges : v.edges;
    v.may_use_threads = !v.member && !v.is_nested;
    find_accesses(&v);
    tn_loop_list loops = schedule->loops;
    TN_EACH (axis, loops)
        if (!axis->is_ordered && !stage->limits.count &&
            tn_index_is(tn_measure_loop(s, axis).start, 0) && shared_position(&v, axis) < 0)
            split_at_blocks(&v, axis);
    find_dimensions(&v);
    TN_EACH (access, v.accesses)
        if (access_at && (!v.largest || access.bytes > v.accesses.items[v.largest].bytes))
            v.largest = access_at;
    /* Without a reduction, storing the result is much of the work. */
    int64_t stored =
        stage->reduction ? 0 : tn_smaller(v.accesses.items[TN_OUTPUT].bytes, TN_MAX_SIZE);
    v.cycles = tn_count_cycles(s, stage, v.points) + stored / BYTES_PER_CYCLE;
    tn_sort_dimensions(v.plain, TN_OUTPUT);
    tn_sort_dimensions(v.reducing, v.largest);
    return v;
}

bool tn_steps_by(const tn_stage_view *v, const tn_dimension *d, int access, int64_t bytes) {
    const tn_index *stride = d->strides[access];
    if (v->s->is_large && bytes == TN_ALIASING_BYTES && stride && stride->count)
        return true;
    tn_context *c = v->s->c;
    int64_t elements = tn_larger(bytes / v->accesses.items[access].size, 1);
    return stride && tn_index_is(tn_index_mod(c, stride, tn_index_constant(c, elements)), 0);
}

tn_dimension *tn_contiguous(tn_dimensions dimensions, int access) {
    tn_dimension *found = NULL;
    TN_EACH (d, dimensions)
        if (d->steps[access] == 1 && (!found || d->extent > found->extent))
            found = d;
    return found;
}
