/* absorb, embed and pair: two reductions become one.
 *
 *   S[i] = sum(w[j] * T[i, j] for j), T = sum(e for k)    S.absorb(T)   sum(w[j] * e for j, k)
 *   S[i] = sum(f(T[i, j]) for j), likewise                S.embed(T)    see schedule/inner_sum.h
 *   S[i] = sum(a for k), T[i] = sum(b for k)              S.pair(T)     P[t, i], with S = P[0] */
#include "schedule/dependence.h"
#include "schedule/inner_sum.h"
#include "schedule/steps/action.h"
#include "schedule/steps/rewrites.h"

/* Whether the stage might read other values if it were computed elsewhere. */
static bool reads_changing_values(const tn_plan *plan, const tn_stage *stage) {
    TN_EACH_OF (read, tn_reads_in(plan->c, stage->body)) {
        const tn_stage *source = tn_producer(plan, read);
        if (source->tensor->is_updated || tn_stage_only_copies(source) ||
            (source->kind == TN_STAGE_INPUT && source->tensor->array &&
             source->tensor->array->role == TN_ROLE_OUTPUT))
            return true;
    }
    return false;
}

/* Refuses by name the commonest such read: one of a tensor that another statement stores to. */
static void check_reads_can_move(const tn_action *a, const tn_stage *stage) {
    if (!reads_changing_values(a->plan, stage))
        return;
    TN_EACH_OF (read, tn_reads_in(a->c, stage->body)) {
        const tn_stage *source = tn_producer(a->plan, read);
        TN_EACH (schedule, a->plan->schedules)
            if (source->tensor->array && schedule->stage->id != source->id &&
                schedule->stage->kind == TN_STAGE_DEFINED &&
                schedule->stage->tensor->array == source->tensor->array)
                TN_REFUSE_ACTION(
                    a, "it would move %s, and '%s' stores to that tensor",
                    tn_reference_text(a->c, tn_read_reference(a->c, stage, read), source),
                    schedule->stage->name);
    }
}

/* Whether `inner` is a temporary that is defined once, and the stage has room for its axes. */
static bool can_take_axes(const tn_stage *stage, const tn_stage *inner) {
    return !inner->tensor->is_updated && !inner->indices.count && !inner->tensor->argument &&
           stage->reduction_axes.count + inner->reduction_axes.count <= TN_MAX_RANK;
}

static bool can_merge(const tn_plan *plan, const tn_stage *stage, const tn_stage *other) {
    return other->id != stage->id &&
           !tn_rewrite_obstacle(plan->c, tn_plan_schedule(plan, other->id)) &&
           tn_is_plain_reduction(other) && other->home == stage->home &&
           other->type == stage->type &&
           other->initial == tn_reduction_identity(plan->c, other->reduction, other->type) &&
           !reads_changing_values(plan, other);
}

const tn_node *tn_absorbable_read(const tn_plan *plan, const tn_stage *stage,
                                  const tn_stage *inner) {
    const tn_node *found = NULL;
    int count = 0;
    if (inner->reduction != stage->reduction || !can_merge(plan, stage, inner) ||
        !can_take_axes(stage, inner))
        return NULL;
    TN_EACH_OF (read, tn_reads_in(plan->c, stage->body))
        count += tn_reads(read, inner);
    if (stage->reduction != TN_OP_ADD)
        found = tn_reads(stage->body, inner) ? stage->body : NULL;
    else
        TN_EACH_OF (factor, tn_factors_of(plan->c, stage)) {
            bool is_it = tn_reads(factor.value, inner) && !factor.divides;
            /* Its square, or a function of it, is no sum of its terms. */
            if (tn_node_reads(plan->c, factor.value, inner) && (found || !is_it))
                return NULL;
            found = is_it ? factor.value : found;
        }
    return found && count == 1 && tn_node_is_true(tn_read_predicate(found)) ? found : NULL;
}

/* Gives the stage the reduction axes of `inner`, and the values of all of that stage's axes at the
 * read. Each axis goes `deeper` levels down. */
static tn_bindings take_axes(const tn_action *a, tn_stage *stage, const tn_stage *inner,
                             const tn_node *read, int deeper) {
    tn_context *c = a->c;
    tn_bindings values = tn_bind_axes(c, inner->axes, tn_read_indices(c, read));
    TN_UNSHARE(stage->all_axes);
    TN_UNSHARE(stage->reduction_axes);
    TN_EACH (axis, inner->reduction_axes) {
        tn_loop form = *axis;
        form.name = tn_fresh_axis_name(c, stage, axis->name);
        tn_loop *own = tn_stage_add_axis_like(c, stage, form);
        own->level = axis->level + deeper;
        TN_PUSH(c, values, (tn_binding){axis->var, own->var->index});
    }
    tn_action_end_rewrite(a, stage);
    return values;
}

void tn_apply_absorb(const tn_action *a) {
    tn_context *c = a->c;
    tn_stage *stage = tn_action_begin_rewrite(a);
    const tn_stage *inner = tn_action_expand_other(a);
    check_reads_can_move(a, inner);
    const tn_node *read = tn_absorbable_read(a->plan, stage, inner);
    if (!read)
        TN_REFUSE_ACTION(a,
                         "'%s' must be an unscheduled temporary that reduces as '%s' does, over a "
                         "box, and be its term or one factor of that",
                         inner->name, stage->name);
    tn_bindings values = take_axes(a, stage, inner, read, 0);
    stage->body = tn_replace_node(c, stage->body, read, tn_node_substitute(c, inner->body, values));
}

const tn_node *tn_embeddable_read(const tn_plan *plan, const tn_stage *stage,
                                  const tn_stage *inner) {
    tn_context *c = plan->c;
    if (!stage->reduction || inner->reduction != TN_OP_ADD || inner->kind != TN_STAGE_DEFINED ||
        tn_plan_schedule(plan, inner->id)->first_step || !tn_is_plain_reduction(inner) ||
        inner->for_axes.count || inner->home != stage->home || !can_take_axes(stage, inner) ||
        reads_changing_values(plan, inner))
        return NULL;
    TN_EACH (axis, inner->reduction_axes)
        if (!tn_index_is_constant(axis->extent) || axis->extent->constant < 1)
            return NULL;
    const tn_node *found = NULL;
    TN_EACH_OF (node, tn_node_parts(c, stage->body)) {
        bool is_it = tn_reads(node, inner);
        if (is_it ? found || !tn_node_is_true(tn_read_predicate(node))
                  : (node->index || node->op == TN_OP_READ) && tn_node_reads(c, node, inner))
            return NULL;
        found = is_it ? node : found;
    }
    return found;
}

void tn_apply_embed(const tn_action *a) {
    tn_context *c = a->c;
    tn_stage *stage = tn_action_begin_rewrite(a);
    const tn_stage *inner = tn_action_expand_other(a);
    check_reads_can_move(a, inner);
    const tn_node *read = tn_embeddable_read(a->plan, stage, inner);
    if (!read)
        TN_REFUSE_ACTION(a,
                         "'%s' must be an unscheduled temporary that sums a fixed number of terms, "
                         "and that the reduction '%s' reads at one place, outside any index",
                         inner->name, stage->name);
    const tn_node *sum = tn_node_substitute(c, tn_inner_sum_new(c, inner->initial, inner->body),
                                            take_axes(a, stage, inner, read, 1));
    stage->body = tn_replace_node(c, stage->body, read, sum);
}

/* The greatest of some values is the opposite of the least of their opposites. */
static const tn_node *opposite(tn_context *c, const tn_node *value) {
    if (tn_type_is_float(value->type))
        return tn_node_make(c, (tn_node){.op = TN_OP_NEG, .type = value->type, .count = 1}, &value);
    int64_t ones = tn_type_is_signed(value->type) ? -1 : tn_type_greatest(value->type);
    return tn_node_binary(c, TN_OP_BIT_XOR, value, tn_node_integer(c, value->type, ones));
}

static bool is_extreme(tn_op op) {
    return op == TN_OP_MIN || op == TN_OP_MAX;
}

const tn_node *tn_paired_term(const tn_plan *plan, const tn_stage *first, const tn_stage *second) {
    tn_context *c = plan->c;
    if (!can_merge(plan, first, second) || !can_merge(plan, second, first))
        return NULL;
    int extra = first->axes.count - second->axes.count;
    bool fits = (extra == 0 ? first->axes.count < TN_MAX_RANK
                            : extra == 1 && tn_index_is_constant(first->axes.items[0]->extent)) &&
                first->reduction_axes.count == second->reduction_axes.count &&
                (first->reduction == second->reduction ||
                 (is_extreme(first->reduction) && is_extreme(second->reduction)));
    tn_indices axes = {0};
    for (int i = 0; fits && i < second->all_axes.count; i++) {
        const tn_loop *own = first->all_axes.items[extra + i], *other = second->all_axes.items[i];
        fits = own->extent == other->extent && own->span == other->span;
        TN_PUSH(c, axes, own->var->index);
    }
    if (!fits)
        return NULL;
    int position = tn_plan_position(plan, first->id);
    TN_EACH_OF (read, tn_reads_in(c, second->body))
        fits &= tn_plan_position(plan, read->version->id) < position;
    const tn_node *term =
        tn_node_substitute(c, second->body, tn_bind_axes(c, second->all_axes, axes));
    if (!fits || position > tn_plan_position(plan, second->id))
        return NULL;
    return first->reduction == second->reduction ? term : opposite(c, term);
}

static const tn_node *read_of(tn_context *c, const tn_stage *pair, const tn_index *which,
                              const tn_stage *reader) {
    tn_indices indices = {0};
    if (pair->axes.count > reader->axes.count)
        TN_PUSH(c, indices, which);
    TN_EACH (axis, reader->axes)
        TN_PUSH(c, indices, axis->var->index);
    return tn_read_new(c, pair, indices, NULL);
}

/* The pair's first axis picks the term. If the first stage is a pair already, the second becomes
 * one more value of that axis. Two equal terms need no such axis. */
void tn_apply_pair(const tn_action *a) {
    tn_context *c = a->c;
    const tn_stage *first = tn_action_begin_rewrite(a);
    const tn_stage *second = tn_action_expand_other(a);
    check_reads_can_move(a, first);
    check_reads_can_move(a, second);
    const tn_node *term = tn_paired_term(a->plan, first, second);
    if (!term)
        TN_REFUSE_ACTION(a,
                         "'%s' and '%s' must be unscheduled reductions of one kind, type and box, "
                         "and the second must read nothing that comes after the first",
                         first->name, second->name);
    int extra = first->axes.count - second->axes.count;
    int64_t count = extra ? first->axes.items[0]->extent->constant : 1;
    tn_stage *pair =
        tn_action_new_stage(a, tn_action_result_name(a, "pair"), TN_STAGE_DEFINED, first->type);
    tn_indices axes = {0};
    const tn_index *last = tn_index_constant(c, count), *which = tn_index_constant(c, 0);
    if (extra || term != first->body)
        which = tn_stage_add_axis(c, pair,
                                  extra ? first->axes.items[0]->name
                                        : tn_fresh_axis_name(c, first, "which"),
                                  tn_index_plus(c, last, 1), false)
                    ->var->index;
    TN_EACH (axis, first->all_axes)
        TN_PUSH(c, axes,
                axis_at < extra ? which : tn_stage_add_axis_like(c, pair, *axis)->var->index);
    const tn_node *is_first = tn_node_less(c, which, last);
    tn_bindings own = tn_bind_axes(c, first->all_axes, axes);
    const tn_node *body = tn_node_substitute(c, first->body, own);
    TN_EACH_OF (read, tn_reads_in(c, first->body))
        if (extra && tn_node_uses(c, read, first->axes.items[0]->var))
            TN_REFUSE_ACTION(a, "'%s' has an axis more than '%s', and is no pair", first->name,
                             second->name);
    pair->body = tn_node_select(c, is_first, body, tn_node_substitute(c, term, own));
    pair->reduction = first->reduction;
    pair->initial = first->initial;
    tn_stage_add_tensor(c, pair);
    tn_plan_add(a->plan, pair, first->id);

    const tn_node *value = read_of(c, pair, last, second);
    tn_action_take_from(a, second->id,
                        first->reduction == second->reduction ? value : opposite(c, value));
    tn_action_take_from(a, first->id, read_of(c, pair, tn_index_constant(c, 0), first));
}
