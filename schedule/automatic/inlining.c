/* Which stages are computed where they are read, and which on the tiles of a reduction. */
#include "schedule/automatic/scheduler.h"

enum {
    CHEAP = 2,
    SMALL_STENCIL = 9,
    MOST_TAPS = 49,
    MOST_INLINED_COST = 200,
    MOST_INLINED_DEPTH = 32,
    MOST_INLINED_READS = 32
};

bool tn_is_contraction(tn_context *c, const tn_stage *stage) {
    const tn_node *body = stage->body;
    if (stage->reduction != TN_OP_ADD || body->op != TN_OP_MUL ||
        !body->operands[0]->uses.buffers || !body->operands[1]->uses.buffers)
        return false;
    bool has_own_axis[2] = {false, false};
    TN_EACH (axis, stage->axes) {
        bool in_first = tn_node_uses(c, body->operands[0], axis->var);
        if (in_first != tn_node_uses(c, body->operands[1], axis->var))
            has_own_axis[!in_first] = true;
    }
    /* A few weights that apply everywhere make a filter, which has nothing to block for. */
    int64_t taps = 1;
    TN_EACH (axis, stage->reduction_axes)
        taps = tn_saturating_mul(taps, tn_index_greatest(c, axis->extent));
    return taps > MOST_TAPS ? has_own_axis[0] || has_own_axis[1]
                            : has_own_axis[0] && has_own_axis[1];
}

/* Whether the read takes each element at most once, as far as its axes tell. */
static bool reads_once(tn_context *c, const tn_stage *reader, const tn_node *read) {
    int axes = 0, indices = 0;
    TN_EACH (axis, reader->all_loops) {
        if (!tn_loop_is_axis(axis) || tn_index_is(axis->extent, 1))
            continue;
        if (!tn_node_uses(c, read, axis->var))
            return false;
        axes++;
    }
    for (int d = 1; d < read->count; d++)
        indices += read->operands[d]->op != TN_OP_CONSTANT;
    return axes <= indices || !reader->reduction;
}

/* Whether the reader is elementwise in the stage, and so could be its epilogue. */
static bool can_finish(tn_context *c, const tn_stage *stage, const tn_stage *reader) {
    if (reader->reduction || reader->kind != TN_STAGE_DEFINED || reader->writer != reader ||
        (stage->array && stage->array->stored.count) || stage->readers.count != 1 ||
        stage->axes.count != reader->axes.count)
        return false;
    int reads = 0, paired = 0;
    TN_EACH (read, reader->reads) {
        reads += read->stage == stage;
        TN_EACH (axis, reader->axes) {
            bool is_paired = false;
            for (int d = 1; read->stage == stage && d < read->count; d++)
                is_paired |= tn_index_value(c, read->operands[d]) == axis->var->index &&
                             stage->axes.items[d - 1]->extent == axis->extent;
            paired += is_paired;
        }
    }
    return reads == 1 && paired == stage->axes.count;
}

/* A stage's expression, with all that is inlined in it. */
typedef struct weight {
    int64_t cost, reads, depth;
    bool finishes; /* it reads a reduction of which it could be the epilogue */
} weight;

static weight weigh(tn_scheduler *s, const weight *weights, const tn_stage *stage) {
    weight w = {tn_cost(s->c, stage->body), 0, 0, false};
    TN_EACH (read, stage->reads) {
        const tn_stage *source = read->stage;
        weight inner = source->inlining ? weights[source->order] : (weight){.reads = 1};
        w.cost += inner.cost;
        w.reads += inner.reads;
        w.depth = tn_larger(w.depth, inner.depth + 1 + stage->body->height / 16);
        w.finishes |= inner.finishes || (source->reduction && tn_is_free(s, source) &&
                                         can_finish(s->c, source, stage));
    }
    return w;
}

/* Whether all reads of the stage have the same last index. */
static bool shifts_rows_only(const tn_stage *stage) {
    const tn_node *last = NULL;
    TN_EACH (read, stage->readers.items[0]->reads) {
        if (read->stage != stage)
            continue;
        if ((last && last != read->operands[read->count - 1]) ||
            !tn_node_is_true(read->operands[0]))
            return false;
        last = read->operands[read->count - 1];
    }
    return true;
}

static bool should_inline(tn_scheduler *s, const tn_stage *stage, weight w) {
    tn_context *c = s->c;
    int sites = 0;
    bool is_reused = false, is_stencil = false, feeds_product = false, keeps_constant = true;
    TN_EACH (reader, stage->readers) {
        if (!tn_is_free(s, reader) || reader->kind != TN_STAGE_DEFINED)
            return false;
        int own_sites = 0;
        TN_EACH (read, reader->reads) {
            own_sites += read->stage == stage;
            is_reused |= read->stage == stage && !reads_once(c, reader, read);
        }
        sites += own_sites;
        is_stencil |= own_sites > 1;
        feeds_product |= tn_is_contraction(c, reader);
        keeps_constant &=
            tn_set_has(c, &s->constants, reader) == tn_set_has(c, &s->constants, stage);
    }
    if (w.depth > MOST_INLINED_DEPTH || w.cost > MOST_INLINED_COST || w.reads > MOST_INLINED_READS)
        return false;
    if (w.finishes)
        return can_finish(c, stage, stage->readers.items[0]);
    const tn_node *moved = stage->body->op == TN_OP_CAST ? stage->body->operands[0] : stage->body;
    moved = moved->op == TN_OP_SELECT && moved->operands[2]->op == TN_OP_CONSTANT
                ? moved->operands[1]
                : moved;
    if (w.cost <= 1 && w.reads <= 1 && (moved->op == TN_OP_READ || !w.reads))
        return true;
    /* Neighbouring rows of a small stencil share most of what inlining computes again. */
    if (is_stencil && stage->readers.count == 1 && !stage->readers.items[0]->reduction &&
        keeps_constant && !is_reused)
        return sites * w.reads <= SMALL_STENCIL && w.cost <= SMALL_STENCIL &&
               shifts_rows_only(stage);
    if (feeds_product || !keeps_constant || is_reused || is_stencil)
        return false;
    return sites == 1 || (w.cost <= CHEAP && w.reads <= CHEAP);
}

void tn_choose_inlining(tn_scheduler *s) {
    weight *weights = TN_NEW(s->c, weight, s->plan->stages.count);
    TN_EACH (stage, s->plan->stages) {
        if (!tn_stage_runs(stage) || stage->kind != TN_STAGE_DEFINED || stage->reduction ||
            tn_stage_is_output(stage) || !tn_is_free(s, stage) || stage->is_prefetched)
            continue;
        weights[stage->order] = weigh(s, weights, stage);
        if (should_inline(s, stage, weights[stage->order]))
            tn_write(s, TN_STEP_INLINE, stage, NULL, NULL);
    }
}

void tn_choose_epilogues(tn_scheduler *s) {
    tn_pool taken = {0};
    for (int i = s->plan->stages.count - 1; i >= 0; i--) {
        tn_stage *stage = s->plan->stages.items[i];
        if (!tn_stage_runs(stage) || !stage->reduction || !tn_is_free(s, stage) ||
            !stage->readers.count)
            continue;
        tn_stage *reader = stage->readers.items[0];
        bool keeps_constant =
            tn_set_has(s->c, &s->constants, reader) == tn_set_has(s->c, &s->constants, stage);
        if (tn_is_free(s, reader) && tn_length(s->c, reader->body) <= TN_LONG / 2 &&
            keeps_constant && can_finish(s->c, stage, reader) && tn_set_add(s->c, &taken, reader))
            tn_write(s, TN_STEP_EPILOGUE, stage, reader->name, NULL);
    }
}
