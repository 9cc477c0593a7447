#include "schedule/dependence.h"

#include "ir/index_constraint.h"

enum { SOLVER_STEPS = 20000 }; /* for one question; what it leaves open counts as a dependence */

tn_reference tn_store_reference(tn_context *c, const tn_stage *stage, const tn_stage *target) {
    tn_reference r = {stage, .indices = tn_stage_store_indices(c, stage, target)};
    TN_EACH (limit, stage->limits)
        if (!tn_limit_reduces(limit))
            TN_PUSH(c, r.facts, limit.slack);
    /* A reduction stores its result even if it has no terms. */
    TN_EACH (axis, stage->all_axes)
        if (!axis->reduces)
            TN_PUSH(c, r.axes, axis);
    return r;
}

tn_reference tn_read_reference(tn_context *c, const tn_stage *stage, const tn_node *read) {
    tn_reference r = {stage, read, tn_read_indices(c, read), .axes = stage->all_axes};
    /* A read in a range comes before the limits, and one in an epilogue after those of the
     * reduction. */
    bool is_in_range = false, is_in_term = true;
    TN_EACH_OF (expression, tn_stage_expressions(c, stage)) {
        TN_EACH_OF (other, tn_reads_in(c, expression == stage->body ? NULL : expression)) {
            is_in_term &= other != read;
            is_in_range |= other == read && expression != stage->finish;
        }
    }
    TN_EACH (limit, stage->limits)
        if (is_in_term || (!is_in_range && !tn_limit_reduces(limit)))
            TN_PUSH(c, r.facts, limit.slack);
    tn_nodes tests = {0};
    tn_node_conjuncts(c, tn_read_predicate(read), &tests);
    TN_EACH (test, tests)
        if (test->op == TN_OP_HOLDS)
            TN_PUSH(c, r.facts, test->index);
    return r;
}

/* The axes and facts of `outer`, and then those of `inner` with `values` for some of its axes. */
static tn_reference nest(tn_context *c, tn_reference outer, tn_reference inner,
                         tn_bindings values) {
    tn_reference r = {inner.stage, .read = inner.read};
    TN_EACH (index, inner.indices)
        TN_PUSH(c, r.indices, tn_index_substitute(c, index, values));
    TN_EACH (axis, outer.axes)
        TN_PUSH(c, r.axes, axis);
    TN_EACH (axis, inner.axes)
        if (!axis->packed && tn_index_substitute(c, axis->var->index, values) == axis->var->index &&
            tn_loop_find(r.axes, axis) < 0)
            TN_PUSH(c, r.axes, axis);
    TN_EACH (fact, outer.facts)
        TN_PUSH(c, r.facts, fact);
    TN_EACH (fact, inner.facts)
        TN_PUSH(c, r.facts, tn_index_substitute(c, fact, values));
    return r;
}

tn_reference tn_reference_within(tn_context *c, tn_reference inner, const tn_stage *loop) {
    tn_reference outer = {.axes = loop->for_axes};
    TN_EACH (limit, loop->limits)
        if (limit.axis && limit.axis->is_ordered)
            TN_PUSH(c, outer.facts, limit.slack);
    return nest(c, outer, inner, (tn_bindings){0});
}

tn_reference tn_reference_through(tn_context *c, tn_reference inner, const tn_stage *producer,
                                  tn_reference use) {
    tn_bindings values = {0};
    /* A pack is over its consumer's axes as it is. */
    if (producer && producer->kind != TN_STAGE_PACK)
        values = tn_bind_axes(c, producer->result_axes, use.indices);
    return nest(c, use, inner, values);
}

/* The second reference is made in another iteration, so its axes get other variables. */
typedef struct question {
    tn_context *c;
    tn_reference first, second;
    tn_loop_list axes, fixed;
    tn_distance *distances;
    tn_rewriter later;
} question;

/* A value that is read from a tensor inside a `for` may differ from one iteration to the next. */
static const tn_index *forget_value(tn_rewriter *r, const tn_atom *atom) {
    TN_EACH_OF (read, tn_reads_in(r->c, atom->value))
        if (read->version->is_in_loop)
            return tn_var_new(r->c, "value", NULL, NULL, 1)->index;
    return NULL;
}

/* An axis whose distance is known keeps its variable, plus that distance. */
static void rename_axes(question *q) {
    tn_context *c = q->c;
    tn_bindings renamed = {0};
    bool crosses_iterations = false;
    TN_EACH (axis, q->second.axes) {
        int at = tn_loop_find(q->axes, axis);
        tn_distance distance = at >= 0
                                   ? q->distances[at]
                                   : (tn_distance){.is_known = tn_loop_find(q->fixed, axis) >= 0};
        crosses_iterations |= axis->is_ordered && !tn_distance_is_zero(distance);
        TN_PUSH(c, renamed,
                (tn_binding){axis->var, distance.is_known
                                            ? tn_index_plus(c, axis->var->index, distance.steps)
                                            : tn_var_new(c, axis->name, NULL, NULL, 1)->index});
    }
    q->later = (tn_rewriter){c, renamed, .atom = crosses_iterations ? forget_value : NULL};
}

static const tn_index *gap_along(question *q, int dimension) {
    return tn_index_sub(q->c, q->first.indices.items[dimension],
                        tn_rewrite_index(&q->later, q->second.indices.items[dimension]));
}

/* Looks for a dimension whose gap is factor * (axis - its twin) + constant. */
static bool find_distance(question *q, int at) {
    tn_context *c = q->c;
    const tn_var *var = q->axes.items[at]->var;
    const tn_index *ahead = tn_index_sub(c, tn_rewrite_index(&q->later, var->index), var->index);
    for (int d = 0; d < q->first.indices.count && ahead->count; d++) {
        const tn_index *gap = gap_along(q, d), *factor = tn_index_stride(c, gap, var);
        if (!factor || factor->count || !factor->constant || factor->constant == INT64_MIN)
            continue;
        const tn_index *rest = tn_index_add_scaled(c, gap, factor->constant, ahead);
        if (!rest->count && !c->overflowed && rest->constant != INT64_MIN) {
            q->distances[at] = (tn_distance){true, rest->constant / factor->constant};
            return true;
        }
    }
    return false;
}

static const tn_constraint *require(tn_context *c, const tn_constraint *all,
                                    const tn_index *slack) {
    return tn_constraint_and(c, all, tn_constraint_order(c, tn_index_constant(c, 0), 0, slack));
}

/* That the reference is made, with `r` applied to all that it depends on. */
static const tn_constraint *is_made(tn_rewriter *r, tn_reference reference) {
    tn_context *c = r->c;
    const tn_constraint *all = NULL;
    TN_EACH (axis, reference.axes) {
        const tn_var *var = axis->var;
        /* An axis that the indices do not use may be empty, and the reference made all the same. */
        bool is_used = false;
        TN_EACH (index, reference.indices)
            is_used |= tn_index_uses(c, index, var);
        TN_EACH (fact, reference.facts)
            is_used |= tn_index_uses(c, fact, var);
        if (!var->upper || (!is_used && !axis->is_ordered))
            continue;
        all = require(c, all, tn_rewrite_index(r, var->index));
        all = require(c, all, tn_rewrite_index(r, tn_index_sub(c, var->upper, var->index)));
    }
    TN_EACH (fact, reference.facts)
        all = require(c, all, tn_rewrite_index(r, fact));
    return all;
}

/* Whether the two can be at one element while `extra` holds. */
static bool can_meet(question *q, const tn_constraint *extra) {
    tn_context *c = q->c;
    const tn_constraint *all = extra;
    for (int d = 0; d < q->first.indices.count; d++) {
        const tn_index *gap = gap_along(q, d);
        if (!c->overflowed && !gap->count && gap->constant)
            return false;
        all = require(c, require(c, all, gap), tn_index_times(c, gap, -1));
    }
    all = tn_constraint_and(c, all, is_made(&(tn_rewriter){.c = c}, q->first));
    all = tn_constraint_and(c, all, is_made(&q->later, q->second));
    return c->overflowed ||
           tn_constraint_solve(&(tn_solver){c, .steps = SOLVER_STEPS}, all, false).count;
}

static bool can_differ(question *q, const tn_loop *axis) {
    tn_context *c = q->c;
    const tn_index *own = axis->var->index, *twin = tn_rewrite_index(&q->later, own);
    return own == twin || can_meet(q, tn_constraint_or(c, tn_constraint_order(c, own, 1, twin),
                                                       tn_constraint_order(c, twin, 1, own)));
}

const tn_distance *tn_dependence(tn_context *c, tn_reference first, tn_reference second,
                                 tn_loop_list axes, tn_loop_list fixed) {
    bool had_overflowed = c->overflowed;
    c->overflowed = false;
    question q = {c,    first, second,
                  axes, fixed, .distances = TN_NEW(c, tn_distance, axes.count + 1)};
    /* One distance may uncover another: P[i] + j matches P[i] + j once i is known to be
     * the same. */
    for (bool has_learnt = true; has_learnt;) {
        rename_axes(&q);
        has_learnt = false;
        for (int i = 0; i < axes.count && !has_learnt; i++)
            has_learnt = !q.distances[i].is_known && find_distance(&q, i);
    }
    bool meets = can_meet(&q, NULL);
    for (int i = 0; meets && i < axes.count; i++)
        if (!q.distances[i].is_known && !axes.items[i]->reduces && !can_differ(&q, axes.items[i]))
            q.distances[i].is_known = true;
    c->overflowed = had_overflowed;
    return meets ? q.distances : NULL;
}

const char *tn_reference_text(tn_context *c, tn_reference reference, const tn_stage *tensor) {
    tn_bindings written = {0};
    TN_EACH (axis, reference.axes)
        if (axis->origin)
            TN_PUSH(c, written,
                    (tn_binding){axis->var, tn_index_sub(c, axis->var->index, axis->origin)});
    tn_text text = {0};
    tn_append(c, &text, "the %s %s[", reference.read ? "read of" : "store to",
              tensor->tensor->array ? tensor->tensor->array->name : tensor->name);
    TN_EACH (index, reference.indices)
        tn_append(c, &text, "%s%s", index_at ? ", " : "",
                  tn_index_text(c, tn_index_substitute(c, index, written)));
    tn_append(c, &text, "] in '%s'", reference.stage->name);
    return text.items;
}
