/* Chooses the parts of expressions that repeat along some axis, and are better computed once. */
#include "autoschedule/phases.h"
#include "schedule/steps/rewrites.h"

enum { LONG_AXIS = 32, LEAST_REUSE = 8, MOST_REWRITES = 12 };

/* Whether the part is a read, perhaps padded and cast, which a pack takes as it is. */
static bool is_operand(const tn_node *part) {
    while (part->op == TN_OP_CAST &&
           tn_type_size(part->type) >= tn_type_size(part->operands[0]->type))
        part = part->operands[0];
    return part->op == TN_OP_READ ||
           (part->op == TN_OP_SELECT && !part->operands[0]->uses.buffers &&
            part->operands[1]->op == TN_OP_READ && !part->operands[2]->count);
}

/* Whether the part has far more points than what it reads, as over pairs or windows that overlap.
 */
static bool outgrows_reads(const tn_scheduler *s, const tn_stage *stage, const tn_node *part) {
    double read = 0;
    int axes = 0;
    TN_EACH_OF (operand, tn_reads_in(s->c, part)) {
        double elements = 1;
        TN_EACH (span, tn_producer(s->plan, operand)->tensor->spans)
            elements *= (double)tn_typical_value(s, span);
        read += elements;
    }
    TN_EACH (axis, stage->all_axes)
        axes += tn_node_uses(s->c, part, axis->var);
    return (read || axes > 1) && tn_count_points(s, stage, part) > 2 * read;
}

static bool is_bulky(const tn_scheduler *s, const tn_stage *stage, const tn_node *part) {
    double points = 1;
    TN_EACH (axis, stage->all_axes)
        points *=
            tn_node_uses(s->c, part, axis->var) ? (double)tn_index_greatest(s->c, axis->span) : 1;
    return outgrows_reads(s, stage, part) &&
           points * tn_type_size(part->type) > (double)s->target->l3_bytes / 4;
}

static bool is_worth_hoisting(tn_scheduler *s, const tn_stage *stage, const tn_node *part) {
    enum { CHEAP = 4, DEAR = 12, FEW_POINTS = 8 };
    tn_context *c = s->c;
    double points = tn_count_points(s, stage, part);
    int axes = 0;
    TN_EACH (axis, stage->all_axes)
        axes += tn_node_uses(c, part, axis->var);
    if (tn_reads_field(part) && !tn_is_contraction(c, stage))
        return points >= LONG_AXIS && points * LONG_AXIS <= tn_count_points(s, stage, NULL) &&
               axes <= TN_MAX_RANK &&
               tn_node_uses(c, part, stage->all_axes.items[stage->all_axes.count - 1]->var);
    if (is_operand(part) || tn_is_byte_factor(s, stage, part) ||
        points * LEAST_REUSE > tn_count_points(s, stage, NULL) || axes > TN_MAX_RANK)
        return false;
    /* A part made of indices alone is not prepared, and nor would its reader be. With a few
     * points, unrolling folds it. */
    if (tn_is_prepared(s, stage)
            ? !tn_is_constant(s, part)
            : !part->uses.buffers && points <= FEW_POINTS && tn_is_contraction(c, stage))
        return false;
    /* Constants that are narrow already would only grow. */
    if (tn_is_constant(s, part) && !tn_is_prepared(s, stage) && tn_feeds_product(s, stage) &&
        !tn_narrowest_cut(s->plan, stage, part).parts.count)
        return false;
    /* What stays the same in a long innermost loop is computed before that loop anyway. */
    tn_loop_list inner = stage->reduction ? stage->reduction_axes : stage->axes;
    bool moves = tn_typical_value(s, inner.items[inner.count - 1]->span) < LONG_AXIS;
    TN_EACH (axis, inner)
        moves |=
            (stage->reduction || axis_at == inner.count - 1) && tn_node_uses(c, part, axis->var);
    int64_t least = outgrows_reads(s, stage, part) ? DEAR : tn_is_contraction(c, stage) ? 1 : CHEAP;
    return moves && tn_cost(c, part) >= least && !(s->avoids_bulk && is_bulky(s, stage, part));
}

static bool hoist_one(tn_scheduler *s, const tn_stage *stage) {
    TN_EACH (axis, stage->all_axes) {
        const tn_node *body, *part = tn_invariant_part(s->c, stage, axis, &body);
        if (part && is_worth_hoisting(s, stage, part)) {
            bool is_large = is_bulky(s, stage, part);
            const tn_stage *made =
                tn_write_rewrite(s, TN_STEP_HOIST, stage, (tn_loop_list){&axis, 1, 1}, 0);
            if (is_large)
                tn_set_add(s->c, &s->bulky, made->version);
            for (int i = 0; i < MOST_REWRITES && hoist_one(s, tn_plan_stage(s->plan, made->id));)
                i++;
            return true;
        }
    }
    return false;
}

void tn_hoist_invariant_parts(tn_scheduler *s) {
    TN_EACH (stage, s->graph.stages) {
        bool can = stage->all_axes.count > 1 && tn_can_rewrite(s, stage);
        for (int i = 0; can && i < MOST_REWRITES; i++)
            can = hoist_one(s, tn_plan_stage(s->plan, stage->id));
    }
}
