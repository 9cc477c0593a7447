/* skew: a reduction over a window that slides along another axis counts from the window's start.
 *
 *   sum(X[j] for j in max(i - 2, 0)..i + 1)    becomes    sum(pad(X[i - 2 + j], 0) for j in 3) */
#include "schedule/steps/action.h"
#include "schedule/steps/rewrites.h"

tn_sliding_range tn_find_sliding_range(tn_context *c, const tn_stage *stage, const tn_loop *axis) {
    TN_EACH (limit, stage->limits)
        if (limit.axis == axis ? limit.slack->uses.buffers
                               : tn_index_uses(c, limit.slack, axis->var))
            return (tn_sliding_range){0};
    TN_EACH (first, stage->limits)
        TN_EACH (last, stage->limits) {
            if (!axis->reduces || first.axis != axis || last.axis != axis ||
                !tn_index_is(tn_index_stride(c, first.slack, axis->var), 1))
                continue;
            const tn_index *width = tn_index_plus(c, tn_index_add(c, first.slack, last.slack), 1);
            if (tn_depends_on_sizes_only(c, width) &&
                tn_index_greatest(c, width) <= TN_MAX_SIZE * 2)
                return (tn_sliding_range){tn_index_sub(c, axis->var->index, first.slack),
                                          tn_index_max(c, width, tn_index_constant(c, 0))};
        }
    return (tn_sliding_range){0};
}

void tn_apply_skew(const tn_action *a) {
    tn_context *c = a->c;
    tn_stage *stage = tn_action_begin_rewrite(a);
    const tn_loop *axis = a->loop;
    tn_sliding_range window = tn_find_sliding_range(c, stage, axis);
    if (!window.width)
        TN_REFUSE_ACTION(a, "'%s' is no reduction axis whose range has a width that the sizes give",
                         axis->name);
    const tn_node *is_inside = tn_node_test(c, true);
    tn_range_limits kept = {0};
    TN_EACH (limit, stage->limits)
        if (limit.axis == axis)
            is_inside = tn_node_and(c, is_inside, tn_node_holds(c, limit.slack));
        else
            TN_PUSH(c, kept, limit);
    stage->limits = kept;
    stage->all_axes = tn_loops_without(c, stage->all_axes, a->loops);
    stage->reduction_axes = tn_loops_without(c, stage->reduction_axes, a->loops);
    const tn_loop *tap = tn_stage_add_axis(c, stage, axis->name, window.width, true);
    const tn_index *value = tn_index_add(c, window.start, tap->var->index);
    is_inside =
        tn_node_and(c, tn_node_substitute(c, is_inside, TN_BIND(axis->var, value)),
                    tn_node_and(c, tn_node_holds(c, value), tn_node_less(c, value, axis->extent)));
    const tn_node *identity = tn_reduction_identity(c, stage->reduction, stage->type);
    const tn_node *term = tn_predicate_reads(
        c, tn_node_substitute(c, stage->body, TN_BIND(axis->var, value)), is_inside);
    /* The axes of one window share a select. */
    if (term->op == TN_OP_SELECT && term->operands[2] == identity) {
        is_inside = tn_node_and(c, is_inside, term->operands[0]);
        term = term->operands[1];
    }
    stage->body = tn_node_select(c, is_inside, term, identity);
    tn_action_end_rewrite(a, stage);
}
