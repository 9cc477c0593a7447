/* share: what two stages both compute becomes a stage of its own.
 *
 *   S[i] = sum(exp(X[i, k]) for k), U[i, j] = exp(X[i, j]) / S[i]    S.share(U)    T = exp(X) */
#include "schedule/steps/action.h"
#include "schedule/steps/rewrites.h"

typedef struct matching {
    tn_bindings there, back; /* from the second's axes to the first's, and the other way */
} matching;

static const tn_loop *axis_at_index(const tn_stage *stage, const tn_node *index) {
    TN_EACH (axis, stage->all_axes)
        if (index->index == axis->var->index)
            return axis;
    return NULL;
}

static void match(tn_context *c, matching *m, const tn_loop *own, const tn_loop *other) {
    bool is_new = own && other && own->extent == other->extent;
    TN_EACH (known, m->there)
        is_new = is_new && known.var != other->var && m->back.items[known_at].var != own->var;
    if (!is_new)
        return;
    TN_PUSH(c, m->there, (tn_binding){other->var, own->var->index});
    TN_PUSH(c, m->back, (tn_binding){own->var, other->var->index});
}

/* Two axes match if each is the same index of a tensor that both stages read. Those that are
 * left match by their positions. */
static matching match_axes(tn_context *c, const tn_stage *first, const tn_stage *second) {
    matching m = {0};
    tn_nodes others = tn_reads_in(c, second->body);
    TN_EACH_OF (read, tn_reads_in(c, first->body))
        TN_EACH (other, others)
            for (int d = 1; read->version == other->version && d < read->count; d++)
                match(c, &m, axis_at_index(first, read->operands[d]),
                      axis_at_index(second, other->operands[d]));
    for (int i = 0; i < first->all_axes.count && i < second->all_axes.count; i++)
        match(c, &m, first->all_axes.items[i], second->all_axes.items[i]);
    return m;
}

static bool uses_all(tn_context *c, const tn_node *node, tn_loop_list axes) {
    TN_EACH (axis, axes)
        if (!tn_node_uses(c, node, axis->var))
            return false;
    return true;
}

const tn_node *tn_common_part(const tn_plan *plan, const tn_stage *first, const tn_stage *second) {
    tn_context *c = plan->c;
    if (tn_rewrite_obstacle(c, tn_plan_schedule(plan, second->id)) || first->home != second->home ||
        first->limits.count || second->limits.count || first->all_axes.count > TN_MAX_RANK ||
        tn_plan_position(plan, first->id) >= tn_plan_position(plan, second->id))
        return NULL;
    tn_pool in_second = {0};
    TN_EACH_OF (part, tn_node_parts(c, tn_node_substitute(c, second->body,
                                                          match_axes(c, first, second).there)))
        tn_set_add(c, &in_second, part);
    const tn_node *best = NULL;
    TN_EACH_OF (part, tn_node_parts(c, first->body))
        if (tn_operation_cost(part) && tn_set_has(c, &in_second, part) &&
            (!best || part->height > best->height) && uses_all(c, part, first->all_axes))
            best = part;
    return best;
}

void tn_apply_share(const tn_action *a) {
    tn_context *c = a->c;
    tn_stage *first = tn_action_begin_rewrite(a);
    const tn_node *part = tn_common_part(a->plan, first, tn_action_expand_other(a));
    if (!part)
        TN_REFUSE_ACTION(
            a,
            "'%s' must be a later, unscheduled stage over a box, and compute something "
            "that '%s' does at each of its points, from elements that no store between them "
            "changes",
            a->other->name, first->name);
    tn_stage *second = tn_plan_redefine(a->plan, a->other->id);
    matching m = match_axes(c, first, second);
    const tn_node *read = tn_action_split_off(a, part, (tn_loop_list){0});
    first->body = tn_replace_node(c, first->body, part, read);
    second->body = tn_replace_node(c, second->body, tn_node_substitute(c, part, m.back),
                                   tn_node_substitute(c, read, m.back));
}
