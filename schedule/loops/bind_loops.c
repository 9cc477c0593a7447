/* Gives the loops of one stage their order, counters and guards. */
#include "schedule/loops/bind.h"
#include "schedule/tensorize/match.h"

#include <inttypes.h>

enum { LONGEST_TILED_LOOP = 1 << 16 };

static void add_leaf(tn_context *c, tn_loop_list *nest, tn_loop *loop) {
    if (!loop->is_mixed) {
        TN_PUSH(c, *nest, loop);
        return;
    }
    TN_EACH (part, loop->parts)
        add_leaf(c, nest, part);
}

static void check_extent(tn_context *c, const tn_loop *loop) {
    const char *step = loop->kind == TN_LOOP_VECTOR ? "vectorize" : "unroll";
    bool is_split = loop->parent && loop->parent->inner == loop;
    if (!tn_index_is_constant(loop->span) && !is_split)
        tn_fail(c, loop->marked,
                "%s: loop '%s' has extent %s, which is not constant\n  hint: split it first", step,
                loop->name, tn_index_text(c, loop->span));
    int64_t count = tn_index_greatest(c, loop->span);
    if (count > LONGEST_TILED_LOOP)
        tn_fail(c, loop->marked, "%s: loop '%s' has %" PRId64 " iterations, and the limit is %d",
                step, loop->name, count, LONGEST_TILED_LOOP);
}

/* Vector loops go innermost: other iterations are independent, and a reduction may be reordered. */
static void order_nest(tn_plan *plan, tn_stage *stage) {
    tn_context *c = plan->c;
    tn_loop_list leaves = {0};
    TN_EACH (loop, stage->loops)
        add_leaf(c, &leaves, loop);
    stage->sealed = stage->tensorized ? tn_loop_find(leaves, stage->tensorized) : leaves.count;
    if (stage->intrinsic)
        tn_match_loops(plan, stage, &leaves);
    stage->nest = (tn_loop_list){0};
    TN_EACH (loop, leaves) {
        if (tn_loop_is_tiled(loop))
            check_extent(c, loop);
        if (loop->kind != TN_LOOP_VECTOR)
            TN_PUSH(c, stage->nest, loop);
        else if (loop_at < stage->sealed)
            stage->sealed = loop_at;
    }
    TN_EACH (loop, leaves)
        if (loop->kind == TN_LOOP_VECTOR)
            TN_PUSH(c, stage->nest, loop);
}

static int position_of(const tn_stage *stage, const tn_loop *loop) {
    int position = -1;
    TN_EACH (part, loop->parts)
        if (loop->is_mixed)
            position = position_of(stage, part);
    TN_EACH (leaf, stage->nest)
        if (tn_loop_descends(leaf, loop))
            position = leaf_at;
    return position;
}

static void make_counters(tn_context *c, tn_stage *stage) {
    const tn_index *zero = tn_index_constant(c, 0), *one = tn_index_constant(c, 1);
    TN_EACH (loop, stage->nest) {
        /* A reduction loop runs once even if it is empty, so that the identity is stored. */
        bool runs_once = loop->reduces || tn_index_is_constant(loop->span);
        const tn_index *count = runs_once ? tn_index_max(c, loop->span, one) : loop->span;
        const char *name =
            stage->depth ? tn_format(c, "%s.%s", stage->name, loop->name) : loop->name;
        loop->counter = count == one && !(stage->intrinsic && loop_at >= stage->sealed)
                            ? NULL
                            : tn_var_new(c, name, zero, tn_index_plus(c, count, -1),
                                         stage->depth + loop_at + 1);
    }
    TN_EACH (loop, stage->all_loops)
        loop->position = position_of(stage, loop);
}

tn_bindings tn_loop_values(tn_context *c, const tn_stage *stage, tn_loop_cuts cuts) {
    tn_bindings values = {0};
    TN_EACH (loop, stage->all_loops) {
        if (!tn_loop_is_axis(loop) && !loop->is_spanned)
            continue;
        const tn_index *value = tn_loop_value(c, loop, cuts);
        TN_PUSH(c, values,
                (tn_binding){loop->var, loop->start ? tn_index_add(c, loop->start, value) : value});
    }
    return values;
}

const tn_index *tn_offset_at(tn_context *c, const tn_memory *memory, tn_indices indices,
                             tn_bindings values) {
    tn_indices bound = {0};
    TN_EACH (index, indices)
        TN_PUSH(c, bound, tn_index_substitute(c, index, values));
    return tn_memory_offset(c, memory, bound);
}

const tn_index *tn_bound_offset(tn_context *c, const tn_stage *stage, const tn_node *read) {
    return tn_offset_at(c, &read->stage->memory, tn_read_indices(c, read), stage->values);
}

const tn_index *tn_bound_own_offset(tn_context *c, const tn_stage *stage, const tn_stage *target) {
    return tn_offset_at(c, &target->memory, tn_stage_own_indices(c, stage, target), stage->values);
}

/* How far into a cache line the output is where `loop` starts, if it runs along the output. */
static const tn_index *misalignment(const tn_plan *plan, const tn_stage *stage,
                                    const tn_loop *loop) {
    tn_context *c = plan->c;
    const tn_stage *result = stage->result;
    const tn_var *probe = tn_var_new(c, loop->name, tn_index_constant(c, 0), NULL, 1);
    tn_bindings values =
        tn_loop_values(c, stage, (tn_loop_cuts){&(tn_loop_cut){loop, probe->index}, 1, 1});
    const tn_index *offset =
        tn_offset_at(c, &result->memory, tn_stage_own_indices(c, stage, result), values);
    if (!tn_index_is(tn_index_stride(c, offset, probe), 1))
        return NULL;
    offset = tn_index_sub(c, offset, probe->index);
    /* Rows that share a tile must share its shift, which suits them all if a run-time stride is
     * whole lines. */
    TN_EACH (leaf, stage->nest) {
        const tn_index *stride = leaf->kind == TN_LOOP_VECTOR && leaf->counter
                                     ? tn_index_stride(c, offset, leaf->counter)
                                     : NULL;
        offset = stride && stride->count ? tn_index_constant(c, 0) : offset;
    }
    const tn_index *shift =
        tn_buffer_misalignment(c, result->memory.buffer, offset, plan->target->line_bytes);
    TN_EACH (leaf, stage->nest)
        if (shift && leaf->kind == TN_LOOP_VECTOR && leaf->counter &&
            tn_index_uses(c, shift, leaf->counter))
            return NULL;
    return tn_index_is(shift, 0) ? NULL : shift;
}

/* Whether no read divides by the loop, as that of a blocked layout does: a shift would scatter it.
 */
static bool reads_evenly(tn_context *c, const tn_stage *stage, const tn_loop *loop) {
    tn_nodes reads = tn_reads_in(c, stage->body);
    TN_EACH (read, reads)
        for (int d = 1; d < read->count; d++) {
            const tn_index *index = tn_index_value(c, read->operands[d]);
            for (int i = 0; i < index->count; i++) {
                const tn_atom *atom = index->summands[i].atom;
                if ((atom->kind == TN_ATOM_DIV || atom->kind == TN_ATOM_MOD) &&
                    tn_node_varies_with(c, tn_node_index(c, atom->left), loop))
                    return false;
            }
        }
    return true;
}

/* Starts the loop along the output early, so that its tiles begin at cache lines. */
static void align_stream(tn_plan *plan, tn_stage *stage) {
    tn_context *c = plan->c;
    bool is_free = stage->streams && !stage->reduction && !stage->intrinsic;
    TN_EACH (loop, stage->all_loops)
        is_free &= !loop->is_spanned;
    TN_EACH (read, stage->reads)
        is_free &= read->stage->kind != TN_STAGE_PACK;
    TN_EACH (leaf, stage->nest) {
        tn_loop *whole = leaf;
        while (whole->parent && whole->parent->inner == whole)
            whole = whole->parent;
        if (!is_free || leaf->kind != TN_LOOP_VECTOR || whole == leaf || whole->parent)
            continue;
        if (!reads_evenly(c, stage, whole) || !misalignment(plan, stage, whole))
            continue;
        whole->lead = plan->target->line_bytes / tn_type_size(stage->result->type) - 1;
        tn_stage_measure(c, stage);
        TN_EACH (loop, stage->nest)
            if (tn_loop_is_tiled(loop))
                check_extent(c, loop);
        make_counters(c, stage);
        whole->shift = misalignment(plan, stage, whole);
        return;
    }
}

static void add_guard(tn_context *c, tn_stage *stage, const tn_index *slack, const tn_loop *loop) {
    if (!tn_index_is_natural(c, slack))
        TN_PUSH(c, stage->guards, (tn_guard){slack, loop});
}

static void find_guards(tn_context *c, tn_stage *stage) {
    stage->guards.count = 0;
    TN_EACH (loop, stage->all_loops) {
        const tn_index *extent = loop->extent ? loop->extent : loop->span;
        bool is_implied = loop->parent && loop->parent->outer == loop && !loop->is_spanned;
        bool is_exact = loop->fused && !loop->fused->is_mixed && extent == loop->span;
        if (is_implied || is_exact || loop->is_mixed)
            continue;
        const tn_index *value = tn_loop_value(c, loop, (tn_loop_cuts){0});
        add_guard(c, stage, tn_index_plus(c, tn_index_sub(c, extent, value), -1), loop);
        if (loop->shift)
            add_guard(c, stage, value, loop);
    }
    TN_EACH (edge, stage->edges)
        add_guard(c, stage, tn_index_substitute(c, edge, stage->values), NULL);
}

void tn_bind_loops(tn_plan *plan, tn_stage *stage) {
    tn_context *c = plan->c;
    tn_stage_measure(c, stage);
    order_nest(plan, stage);
    make_counters(c, stage);
    align_stream(plan, stage);
    stage->values = tn_loop_values(c, stage, (tn_loop_cuts){0});
    find_guards(c, stage);
    TN_EACH (loop, stage->all_loops) {
        if (!tn_loop_is_axis(loop))
            continue;
        const tn_index *value = tn_index_substitute(c, loop->var->index, stage->values);
        const tn_index *last = tn_index_plus(c, tn_index_add(c, loop->start, loop->extent), -1);
        TN_PUSH(c, stage->ranges,
                (tn_range){loop->var,
                           {tn_index_max(c, value, loop->start), tn_index_min(c, value, last)}});
    }
    if (c->overflowed)
        tn_fail(c, stage->mention ? stage->mention->where : stage->where,
                "the loops of '%s' have so many iterations that counting them overflows",
                stage->name);
}
