/* Which stages are computed where they are read, and which on the tiles of a reduction. */
#include "autoschedule/phases.h"
#include "autoschedule/view.h"

enum {
    SHORT_AXIS = 4,     /* a tile takes all of it, and computes once what stays the same along it */
    NEIGHBOUR_ROWS = 4, /* of a stencil's tile */
    ROUND_TRIP = 4,     /* what it costs to store a temporary and run its loops, in additions */
    MOST_INLINED_COST = 200,
    MOST_INLINED_DEPTH = 32,
    MOST_INLINED_READS = 32
};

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
           tn_can_put_off(s, stage, consumer) && tn_stage_is_bounded(s->c, stage) &&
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
        w.finishes |=
            inner.finishes ||
            (source->reduction && (tn_is_free(s, source) || tn_has_pending_intrinsic(s, source)) &&
             can_finish(s, source, stage));
    }
    return w;
}

/* Whether all reads of the stage have the same index in the dimension that vectors run along. */
static bool shifts_rows_only(const tn_scheduler *s, const tn_stage *stage,
                             const tn_stage *consumer) {
    const tn_node *last = NULL;
    int along = stage->axes.count;
    while (along > 1 && tn_typical_value(s, stage->axes.items[along - 1]->span) <= SHORT_AXIS)
        along--;
    TN_EACH (read, tn_flow_of(&s->graph, consumer).reads) {
        if (!tn_reads(read, stage))
            continue;
        if ((last && last != read->operands[along]) || !tn_node_is_true(read->operands[0]))
            return false;
        last = read->operands[along];
    }
    return true;
}

/* How many times the consumer would compute the stage's expression, were that inlined. */
static double count_evaluations(tn_scheduler *s, const tn_stage *stage, const tn_stage *consumer) {
    double evaluations = 0, sites = 0;
    TN_EACH (read, tn_flow_of(&s->graph, consumer).reads) {
        if (!tn_reads(read, stage))
            continue;
        double points = 1;
        TN_EACH (axis, consumer->all_axes) {
            int64_t extent = tn_larger(tn_typical_value(s, axis->span), 1);
            bool is_shared = extent <= SHORT_AXIS && !axis->reduces &&
                             tn_index_is_constant(axis->span) &&
                             !tn_node_uses(s->c, read, axis->var);
            points *= is_shared ? 1 : (double)extent;
        }
        evaluations += points;
        sites++;
    }
    /* Neighbouring rows of a stencil share most of what they compute. */
    if (sites > 1 && !consumer->reduction && shifts_rows_only(s, stage, consumer))
        evaluations *= (sites + NEIGHBOUR_ROWS - 1) / NEIGHBOUR_ROWS / sites;
    return evaluations;
}

bool tn_can_inline(tn_scheduler *s, const tn_stage *stage) {
    const tn_stage_schedule *schedule = tn_schedule_of(s, stage);
    bool can = tn_stage_runs(&s->graph, stage) && stage->kind == TN_STAGE_DEFINED &&
               !stage->reduction && !tn_stage_is_output(stage) && !tn_placement_obstacle(stage) &&
               tn_is_free(s, stage) && !schedule->is_prefetched && !schedule->first_step;
    TN_EACH (consumer, tn_flow_of(&s->graph, stage).consumers)
        can = can && tn_is_free(s, consumer) && consumer->kind == TN_STAGE_DEFINED &&
              tn_can_put_off(s, stage, consumer);
    return can;
}

static bool is_padded(tn_context *c, const tn_node *node) {
    tn_nodes reads = tn_reads_in(c, node);
    return !reads.count || !tn_node_is_true(tn_read_predicate(reads.items[reads.count - 1]));
}

/* Whether the stage picks among the elements of its rows, and the consumer reads it by columns. One
 * tile could not both shuffle and transpose. */
static bool is_shuffled_and_turned(tn_scheduler *s, const tn_stage *stage,
                                   const tn_stage *consumer) {
    if (stage->axes.count < 2 || consumer->axes.count < 2 || consumer->reduction)
        return false;
    bool is_shuffled = false, is_turned = false;
    TN_EACH (read, tn_flow_of(&s->graph, stage).reads)
        TN_EACH_OF (index, tn_read_indices(s->c, read))
            is_shuffled |= tn_block_in(index, stage->axes.items[stage->axes.count - 1]->var,
                                       SHORT_AXIS + 1) > 0;
    const tn_loop *last = consumer->axes.items[consumer->axes.count - 1];
    TN_EACH (read, tn_flow_of(&s->graph, consumer).reads)
        is_turned |= tn_reads(read, stage) && tn_node_uses(s->c, read, last->var) &&
                     !tn_node_uses(s->c, read->operands[read->count - 1], last->var);
    return is_shuffled && is_turned && tn_typical_value(s, last->span) > SHORT_AXIS;
}

static const tn_node *body_at(tn_context *c, const tn_stage *stage, tn_indices place) {
    return tn_node_substitute(c, stage->body, tn_bind_axes(c, stage->axes, place));
}

/* The operations and reads of the expression that are not yet among those `seen`. */
static double count_new_work(tn_context *c, const tn_node *body, tn_pool *seen) {
    int64_t work = 0;
    TN_EACH_OF (part, tn_node_parts(c, body))
        work += tn_set_add(c, seen, part) ? tn_operation_cost(part) + (part->op == TN_OP_READ) : 0;
    return (double)work;
}

static bool have_common_read(tn_context *c, const tn_node *a, const tn_node *b) {
    TN_EACH_OF (own, tn_reads_in(c, a))
        TN_EACH_OF (other, tn_reads_in(c, b))
            if (own == other)
                return true;
    return false;
}

/* Stages that the consumer reads at one place may have reads and operations in common, which are
 * done once if all are inlined. Gives an even share of their joint work, as a fraction of what this
 * stage does alone. */
static double share_of_work(tn_scheduler *s, const tn_stage *stage, const tn_stage *consumer) {
    tn_context *c = s->c;
    tn_nodes reads = tn_flow_of(&s->graph, consumer).reads;
    const tn_node *own = NULL;
    TN_EACH (read, reads)
        own = tn_reads(read, stage) ? read : own;
    if (!own || reads.count > MOST_INLINED_READS || own->count - 1 != stage->axes.count)
        return 1;
    tn_indices place = tn_read_indices(c, own);
    const tn_node *body = body_at(c, stage, place);
    tn_pool seen = {0};
    double alone = count_new_work(c, body, &seen), together = alone, stages = 1;
    TN_EACH (read, reads) {
        const tn_stage *other = tn_producer(s->plan, read);
        if (read == own || !(tn_schedule_of(s, other)->inlining || tn_can_inline(s, other)) ||
            other->axes.count != stage->axes.count ||
            read != tn_read_new(c, other, place, tn_read_predicate(own)) ||
            !have_common_read(c, body, body_at(c, other, place)))
            continue;
        together += count_new_work(c, body_at(c, other, place), &seen);
        stages++;
    }
    return alone > 0 ? together / stages / alone : 1;
}

static bool should_inline(tn_scheduler *s, const tn_stage *stage, weight w) {
    tn_stages consumers = tn_flow_of(&s->graph, stage).consumers;
    if (w.depth > MOST_INLINED_DEPTH || w.cost > MOST_INLINED_COST || w.reads > MOST_INLINED_READS)
        return false;
    if (w.finishes)
        return can_finish(s, stage, consumers.items[0]);
    const tn_node *moved = stage->body->op == TN_OP_CAST ? stage->body->operands[0] : stage->body;
    moved = moved->op == TN_OP_SELECT && moved->operands[2]->op == TN_OP_CONSTANT &&
                    is_padded(s->c, moved->operands[1])
                ? moved->operands[1]
                : moved;
    if (w.cost <= 1 && w.reads <= 1 && (moved->op == TN_OP_READ || !w.reads))
        return true;
    double repeats = 0;
    TN_EACH (consumer, consumers) {
        repeats += count_evaluations(s, stage, consumer) / tn_count_points(s, stage, NULL);
        bool is_unpacked_byte = repeats <= 1 && tn_type_size(stage->type) == 1 && w.reads == 1;
        if (tn_is_prepared(s, consumer) != tn_is_prepared(s, stage) ||
            (tn_is_contraction(s->c, consumer) && !is_unpacked_byte) ||
            is_shuffled_and_turned(s, stage, consumer))
            return false;
    }
    double work = (double)(w.cost + w.reads);
    if (consumers.count == 1 && repeats > 1)
        work *= share_of_work(s, stage, consumers.items[0]);
    return (repeats - 1) * work <= repeats + ROUND_TRIP;
}

void tn_choose_inlining(tn_scheduler *s) {
    weight *weights = TN_NEW(s->c, weight, s->graph.stages.count);
    TN_EACH (stage, s->graph.stages) {
        if (!tn_can_inline(s, stage))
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
        if (!tn_stage_runs(&s->graph, stage) || !stage->reduction ||
            !(tn_is_free(s, stage) || tn_has_pending_intrinsic(s, stage)) ||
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
