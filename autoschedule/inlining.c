/* Which stages are computed where they are read, and which on the tiles of a reduction. */
#include "autoschedule/scheduler.h"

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
    if (stage->reduction != TN_OP_ADD || !tn_is_bounded(c, stage) || body->op != TN_OP_MUL ||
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
static bool reads_once(tn_context *c, const tn_stage *consumer, const tn_node *read) {
    int axes = 0, indices = 0;
    TN_EACH (axis, consumer->all_axes) {
        if (tn_index_is(axis->extent, 1))
            continue;
        if (!tn_node_uses(c, read, axis->var))
            return false;
        axes++;
    }
    for (int d = 1; d < read->count; d++)
        indices += read->operands[d]->op != TN_OP_CONSTANT;
    return axes <= indices || !consumer->reduction;
}

/* Whether the stage reads its own tensor at another element than the one that it stores. */
static bool reads_neighbours(tn_scheduler *s, const tn_stage *stage) {
    tn_indices own = tn_stage_store_indices(s->c, stage, stage);
    TN_EACH (read, tn_flow_of(&s->graph, stage).reads)
        if (stage->old && tn_reads(read, stage->old) &&
            read != tn_read_new(s->c, stage->old, own, tn_read_predicate(read)))
            return true;
    return false;
}

/* Whether the consumer is elementwise in the stage, and so could be its epilogue. */
static bool can_finish(tn_scheduler *s, const tn_stage *stage, const tn_stage *consumer) {
    const tn_array *array = stage->tensor->array;
    return !consumer->reduction && consumer->kind == TN_STAGE_DEFINED &&
           tn_writer_of(s, consumer)->id == consumer->id && !(array && array->stored.count) &&
           tn_flow_of(&s->graph, stage).consumers.count == 1 &&
           tn_can_put_off(s, stage, consumer) && tn_is_bounded(s->c, stage) &&
           !reads_neighbours(s, consumer) &&
           tn_elementwise_read(s->c, &s->graph, stage, consumer, &(tn_loop_list){0});
}

/* A stage's expression, with all that is inlined in it. */
typedef struct weight {
    int64_t cost, reads, depth;
    bool finishes; /* it reads a reduction of which it could be the epilogue */
} weight;

static weight weigh(tn_scheduler *s, const weight *weights, const tn_stage *stage) {
    weight w = {tn_cost(s->c, stage->body), 0, 0, false};
    TN_EACH (read, tn_flow_of(&s->graph, stage).reads) {
        const tn_stage *source = tn_producer(s->plan, read);
        weight inner =
            tn_schedule_of(s, source)->inlining ? weights[source->id] : (weight){.reads = 1};
        w.cost += inner.cost;
        w.reads += inner.reads;
        w.depth = tn_larger(w.depth, inner.depth + 1 + stage->body->height / 16);
        w.finishes |= inner.finishes ||
                      (source->reduction && tn_is_free(s, source) && can_finish(s, source, stage));
    }
    return w;
}

/* Whether all reads of the stage have the same last index. */
static bool shifts_rows_only(const tn_scheduler *s, const tn_stage *stage,
                             const tn_stage *consumer) {
    const tn_node *last = NULL;
    TN_EACH (read, tn_flow_of(&s->graph, consumer).reads) {
        if (!tn_reads(read, stage))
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
    tn_stages consumers = tn_flow_of(&s->graph, stage).consumers;
    int sites = 0;
    bool is_reused = false, is_stencil = false, feeds_product = false, keeps_constant = true;
    TN_EACH (consumer, consumers) {
        if (!tn_is_free(s, consumer) || consumer->kind != TN_STAGE_DEFINED ||
            !tn_can_put_off(s, stage, consumer))
            return false;
        int own_sites = 0;
        TN_EACH (read, tn_flow_of(&s->graph, consumer).reads) {
            own_sites += tn_reads(read, stage);
            is_reused |= tn_reads(read, stage) && !reads_once(c, consumer, read);
        }
        sites += own_sites;
        is_stencil |= own_sites > 1;
        feeds_product |= tn_is_contraction(c, consumer);
        keeps_constant &= tn_is_prepared(s, consumer) == tn_is_prepared(s, stage);
    }
    if (w.depth > MOST_INLINED_DEPTH || w.cost > MOST_INLINED_COST || w.reads > MOST_INLINED_READS)
        return false;
    if (w.finishes)
        return can_finish(s, stage, consumers.items[0]);
    const tn_node *moved = stage->body->op == TN_OP_CAST ? stage->body->operands[0] : stage->body;
    moved = moved->op == TN_OP_SELECT && moved->operands[2]->op == TN_OP_CONSTANT
                ? moved->operands[1]
                : moved;
    if (w.cost <= 1 && w.reads <= 1 && (moved->op == TN_OP_READ || !w.reads))
        return true;
    /* Neighbouring rows of a small stencil share most of what inlining computes again. */
    if (is_stencil && consumers.count == 1 && !consumers.items[0]->reduction && keeps_constant &&
        !is_reused)
        return sites * w.reads <= SMALL_STENCIL && w.cost <= SMALL_STENCIL &&
               shifts_rows_only(s, stage, consumers.items[0]);
    if (feeds_product || !keeps_constant || is_reused || is_stencil)
        return false;
    return sites == 1 || (w.cost <= CHEAP && w.reads <= CHEAP);
}

void tn_choose_inlining(tn_scheduler *s) {
    weight *weights = TN_NEW(s->c, weight, s->graph.stages.count);
    TN_EACH (stage, s->graph.stages) {
        if (!tn_stage_runs(&s->graph, stage) || stage->kind != TN_STAGE_DEFINED ||
            stage->reduction || tn_stage_is_output(stage) || stage->tensor->is_updated ||
            !tn_is_free(s, stage) || tn_schedule_of(s, stage)->is_prefetched)
            continue;
        weights[stage->id] = weigh(s, weights, stage);
        if (should_inline(s, stage, weights[stage->id]))
            tn_write(s, TN_STEP_INLINE, stage, NULL, NULL);
    }
}

void tn_choose_epilogues(tn_scheduler *s) {
    tn_pool taken = {0};
    for (int i = s->graph.stages.count - 1; i >= 0; i--) {
        const tn_stage *stage = s->graph.stages.items[i];
        if (!tn_stage_runs(&s->graph, stage) || !stage->reduction || !tn_is_free(s, stage) ||
            !tn_flow_of(&s->graph, stage).consumers.count)
            continue;
        const tn_stage *consumer = tn_flow_of(&s->graph, stage).consumers.items[0];
        bool keeps_constant = tn_is_prepared(s, consumer) == tn_is_prepared(s, stage);
        if (tn_is_free(s, consumer) && tn_length(s->c, consumer->body) <= TN_LONG / 2 &&
            keeps_constant && can_finish(s, stage, consumer) &&
            tn_set_add(s->c, &taken, consumer->version))
            tn_write(s, TN_STEP_EPILOGUE, stage, consumer->name, NULL);
    }
}
