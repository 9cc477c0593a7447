/* Chooses what is merged: a reduction of a reduction, a part that two stages compute, and
 * reductions that read the same elements. */
#include "autoschedule/phases.h"
#include "schedule/inner_sum.h"
#include "schedule/steps/rewrites.h"

enum { LOOKBACK = 16, MOST_SIBLINGS = 6, LEAST_TERMS = 16 };

/* The multiplications of the stage in its best order, once a step has put `inner` into it. */
static double count_if_merged(tn_scheduler *s, const tn_stage *stage, const tn_stage *inner) {
    tn_scheduler trial = *s;
    trial.plan = tn_plan_copy(s->plan);
    trial.steps.capacity = trial.steps.count = 0;
    if (inner->reduction)
        tn_write(&trial, TN_STEP_ABSORB, stage, inner->name, NULL);
    else
        tn_write(&trial, TN_STEP_INLINE, inner, NULL, NULL);
    tn_expand_stage(trial.plan, stage->id, NULL);
    return tn_least_multiplications(s, tn_plan_stage(trial.plan, stage->id));
}

/* Whether the read has a lone axis in each dimension, and so takes each element once at most. */
static bool reads_plainly(const tn_node *read) {
    for (int d = 1; d < read->count; d++)
        if (!read->operands[d]->index || !tn_index_as_atom(read->operands[d]->index))
            return false;
    return true;
}

/* A product that a sum reads as a factor is just more factors of that sum. */
static bool should_inline_product(tn_scheduler *s, const tn_stage *stage, const tn_stage *inner) {
    if (stage->reduction != TN_OP_ADD || !tn_can_inline(s, inner) ||
        tn_schedule_of(s, inner)->inlining || tn_flow_of(&s->graph, inner).consumers.count > 1 ||
        tn_is_prepared(s, inner) != tn_is_prepared(s, stage) ||
        tn_factors_of(s->c, inner).count < 2 ||
        tn_length(s->c, inner->body) + tn_length(s->c, stage->body) > TN_LONG)
        return false;
    int uses = 0;
    TN_EACH_OF (factor, tn_factors_of(s->c, stage))
        if (tn_node_reads(s->c, factor.value, inner))
            uses += tn_reads(factor.value, inner) && !factor.divides && reads_plainly(factor.value)
                        ? 1
                        : 2;
    return uses == 1 && count_if_merged(s, stage, inner) <= tn_least_multiplications(s, stage);
}

static bool should_absorb(tn_scheduler *s, const tn_stage *stage, const tn_stage *inner) {
    const tn_node *read = tn_is_free(s, inner) && !inner->is_shared &&
                                  tn_flow_of(&s->graph, inner).consumers.count == 1 &&
                                  tn_is_prepared(s, inner) == tn_is_prepared(s, stage)
                              ? tn_absorbable_read(s->plan, stage, inner)
                              : NULL;
    if (!read || tn_length(s->c, inner->body) + tn_length(s->c, stage->body) > TN_LONG)
        return false;
    /* Windows that overlap would repeat the inner terms. */
    double elements = 1;
    TN_EACH (axis, inner->axes)
        elements *= (double)tn_typical_value(s, axis->span);
    if (read == stage->body)
        return tn_count_points(s, stage, NULL) <= elements;
    return reads_plainly(read) &&
           count_if_merged(s, stage, inner) <
               0.8 * (tn_least_multiplications(s, stage) + tn_least_multiplications(s, inner));
}

void tn_absorb_reductions(tn_scheduler *s) {
    TN_EACH (stage, s->graph.stages)
        TN_EACH (read, tn_flow_of(&s->graph, stage).reads) {
            const tn_stage *outer = tn_plan_stage(s->plan, stage->id),
                           *inner = tn_producer(s->plan, read);
            if (!outer->reduction || !inner->body || !tn_can_rewrite(s, outer))
                continue;
            if (inner->reduction && should_absorb(s, outer, inner))
                tn_write(s, TN_STEP_ABSORB, outer, inner->name, NULL);
            else if (!inner->reduction && should_inline_product(s, outer, inner))
                tn_write(s, TN_STEP_INLINE, inner, NULL, NULL);
        }
}

/* Whether the sum's operands will lie as a tile wants them: packed, or by their own layout. */
static bool will_be_tiled(tn_scheduler *s, const tn_stage *sum) {
    int long_axes = 0;
    bool is_arranged = false;
    TN_EACH_OF (read, tn_reads_in(s->c, sum->body)) {
        const tn_array *array = tn_producer(s->plan, read)->tensor->array;
        is_arranged |= tn_is_constant(s, read) || (array && array->stored.count);
    }
    TN_EACH (axis, sum->axes) {
        bool is_shared = true;
        TN_EACH_OF (read, tn_reads_in(s->c, tn_innermost_sum(s->c, sum)->body))
            is_shared &= tn_node_uses(s->c, read, axis->var);
        long_axes += !is_shared && tn_typical_value(s, axis->span) > 1;
    }
    return long_axes + is_arranged > 1;
}

/* A product for each block of a sum is finished in registers, and never stored. */
static bool should_embed(tn_scheduler *s, const tn_stage *stage, const tn_stage *inner) {
    bool is_blocks = inner->reduction && inner->axes.count > stage->axes.count &&
                     tn_is_free(s, inner) && !inner->is_shared && tn_is_product(s, inner) &&
                     tn_flow_of(&s->graph, inner).consumers.count == 1 &&
                     tn_is_prepared(s, inner) == tn_is_prepared(s, stage) &&
                     tn_count_terms(inner) <= TN_BLOCK_TERMS &&
                     tn_type_size(inner->type) == tn_type_size(stage->type);
    const tn_node *read = is_blocks ? tn_embeddable_read(s->plan, stage, inner) : NULL;
    if (!read || !reads_plainly(read) || stage->limits.count ||
        tn_length(s->c, inner->body) + tn_length(s->c, stage->body) > TN_LONG / 2)
        return false;
    /* Each axis of the blocks must run through both operands, or it would be reused itself. */
    TN_EACH (axis, stage->all_axes) {
        if (!tn_node_uses(s->c, read, axis->var) && !tn_index_is(axis->extent, 1))
            return false;
        for (int d = 0; axis->reduces && d < inner->axes.count; d++)
            TN_EACH_OF (operand, tn_reads_in(s->c, tn_innermost_sum(s->c, inner)->body))
                if (read->operands[d + 1]->index == axis->var->index &&
                    !tn_node_uses(s->c, operand, inner->axes.items[d]->var))
                    return false;
    }
    return will_be_tiled(s, inner);
}

void tn_embed_block_sums(tn_scheduler *s) {
    TN_EACH (stage, s->graph.stages) {
        TN_EACH (read, tn_flow_of(&s->graph, stage).reads) {
            const tn_stage *outer = tn_plan_stage(s->plan, stage->id),
                           *inner = tn_producer(s->plan, read);
            if (outer->reduction && tn_can_rewrite(s, outer) && should_embed(s, outer, inner))
                tn_write(s, TN_STEP_EMBED, outer, inner->name, NULL);
        }
    }
}

/* One of the two must store as many points anyway, so that scratch memory stays in proportion. */
static bool should_share(tn_scheduler *s, const tn_stage *first, const tn_stage *second) {
    enum { CHEAP = 4, DEAR = 10, DEARER_THAN_MEMORY = 25 };
    tn_context *c = s->c;
    if (!tn_can_rewrite(s, first))
        return false;
    double points = tn_count_points(s, first, NULL);
    if ((first->reduction && second->reduction) ||
        tn_is_prepared(s, first) != tn_is_prepared(s, second) ||
        points != tn_count_points(s, second, NULL) || tn_cost(c, first->body) < CHEAP)
        return false;
    const tn_node *part = tn_common_part(s->plan, first, second);
    if (!part || !part->uses.buffers)
        return false;
    if (part == first->body && !first->reduction)
        return !tn_stage_is_output(first);
    /* Only stages that share an axis across their rows can go a few rows at a time. */
    const tn_node *read = tn_reads_in(c, part).items[0];
    bool stays_close = points * tn_type_size(part->type) <= (double)s->target->l2_bytes;
    TN_EACH (axis, first->axes)
        for (int d = 1; d < read->count - (read->count > 2); d++)
            stays_close |= read->operands[d]->index == axis->var->index;
    return tn_cost(c, part) >= (stays_close ? DEAR : DEARER_THAN_MEMORY);
}

void tn_share_common_parts(tn_scheduler *s) {
    TN_EACH (stage, s->graph.stages) {
        bool can = tn_can_rewrite(s, stage);
        for (int i = stage_at - 1, seen = 0; can && i >= 0 && seen < LOOKBACK; i--) {
            const tn_stage *first = tn_plan_stage(s->plan, s->graph.stages.items[i]->id);
            seen += tn_stage_runs(&s->graph, first);
            can = !should_share(s, first, stage);
            if (!can)
                tn_write_merge(s, TN_STEP_SHARE, first, stage);
        }
    }
}

/* Products have registers for one tile only, so they are merged only if they are the same. */
static bool should_pair(tn_scheduler *s, const tn_stage *first, const tn_stage *second,
                        bool is_pair) {
    tn_context *c = s->c;
    if (!first->reduction || first->axes.count != second->axes.count + is_pair ||
        (is_pair && first->axes.items[0]->extent->constant >= MOST_SIBLINGS) ||
        tn_is_prepared(s, first) != tn_is_prepared(s, second))
        return false;
    const tn_node *term = tn_paired_term(s->plan, first, second);
    if (!term || term == first->body)
        return term != NULL;
    bool shares = false;
    double points = tn_count_points(s, second, NULL);
    TN_EACH_OF (read, tn_reads_in(c, term))
        shares |= tn_count_points(s, first, read) >= points &&
                  tn_replace_node(c, first->body, read, tn_node_zero(c, read->type)) != first->body;
    return shares && tn_count_terms(second) >= LEAST_TERMS && !tn_is_contraction(c, first) &&
           !tn_is_contraction(c, second) &&
           tn_length(c, first->body) + tn_length(c, term) < TN_LONG / 2;
}

void tn_pair_siblings(tn_scheduler *s) {
    tn_stages recent = {.items = TN_NEW(s->c, const tn_stage *, s->graph.stages.count)};
    tn_pool pairs = {0};
    TN_EACH (stage, s->graph.stages) {
        if (!stage->reduction || !tn_can_rewrite(s, stage))
            continue;
        int at = recent.count - 1, last = (int)tn_larger(recent.count - LOOKBACK, 0);
        while (at >= last &&
               !should_pair(s, recent.items[at], stage, tn_set_has(s->c, &pairs, recent.items[at])))
            at--;
        if (at < last) {
            recent.items[recent.count++] = stage;
            continue;
        }
        recent.items[at] = tn_write_merge(s, TN_STEP_PAIR, recent.items[at], stage);
        if (recent.items[at]->axes.count > stage->axes.count)
            tn_set_add(s->c, &pairs, recent.items[at]);
    }
}
