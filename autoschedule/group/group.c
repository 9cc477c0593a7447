/* Row-wise fusion: softmax, layernorm, attention and stencil chains run a block of rows at a
 * time. */
#include "autoschedule/group/candidate.h"
#include "schedule/steps/rewrites.h"

/* Whether what is left inside the shared loops still runs along memory for a good way. */
static bool keeps_rows(const tn_candidate *g, int first) {
    tn_scheduler *s = g->s;
    const tn_stage *sink = g->group.sink;
    int end = first + g->group.shared;
    int64_t run = tn_type_size(sink->type);
    for (int i = end; i < sink->result_axes.count; i++)
        run = tn_saturating_mul(run, tn_typical_value(s, sink->result_axes.items[i]->extent));
    /* A block that lies in pieces cannot count on one run-time extent to make them long. */
    if (first && end > 2 && end == sink->result_axes.count - 1)
        run = tn_saturating_mul(tn_type_size(sink->type),
                                tn_index_least(s->c, sink->result_axes.items[end]->extent));
    const tn_var *row = g->members[0].axes[g->group.shared - 1]->var;
    bool reduces_rows = sink->reduction;
    bool runs_along_sum = false;
    TN_EACH (read, tn_flow_of(&s->graph, sink).reads) {
        const tn_node *last = read->operands[read->count - 1];
        reduces_rows &= read->count <= 2 || !tn_node_uses(s->c, last, row);
        runs_along_sum |= tn_uses_any(s->c, last, sink->reduction_axes);
    }
    /* If the first axis is not shared, a block is a few columns of all the rows. That suits only a
     * reduction which itself runs along memory. */
    reduces_rows &= !first || runs_along_sum;
    if (end == 1)
        return reduces_rows || !sink->reduction || g->group.has_contraction;
    return !g->has_short_rows && (reduces_rows || run >= TN_SHORT_ROW_BYTES / 2);
}

void tn_form_group(tn_scheduler *s, const tn_stage *sink) {
    if (sink->kind != TN_STAGE_DEFINED || !tn_has_whole_rows(s->c, sink, NULL, 0) ||
        (tn_result_of(s, sink)->tensor->array &&
         tn_result_of(s, sink)->tensor->array->stored.count))
        return;
    tn_candidate *best = NULL;
    double most = 0;
    int end = (int)tn_smaller(sink->axes.count, TN_MAX_RANK);
    bool is_output = tn_stage_is_output(tn_result_of(s, sink));
    for (int takes_outputs = 0; takes_outputs <= is_output; takes_outputs++)
        for (int first = 0; first < tn_smaller(end, 2); first++)
            for (int shared = end - first; shared > 0; shared--) {
                tn_candidate *g = tn_gather_members(s, sink, first, shared, takes_outputs);
                double kept = tn_count_kept_bytes(g, &(int64_t){0});
                /* To change the order of the sink's loops, or to take on another output, it must
                 * save more than a cache holds. */
                kept -= (first || g->has_short_rows || takes_outputs) && !g->has_bulk
                            ? (double)s->target->l2_bytes / 2
                            : 0;
                if (g->group.members.count > 1 && kept > most &&
                    (g->has_bulk || keeps_rows(g, first))) {
                    best = g;
                    most = kept;
                }
            }
    if (!best)
        return;
    tn_group *group = &best->group;
    group->row = best->reused >= 0 ? best->reused : group->shared - 1;
    tn_write_shared_loops(best);
    TN_EACH (member, group->members) {
        best->members[member_at].group = group;
        *tn_map_slot(s->c, &s->members, member->version, NULL) = &best->members[member_at];
        if (member->id != sink->id)
            tn_write(s,
                     tn_stage_is_output(tn_result_of(s, member)) ? TN_STEP_COMPUTE_WITH
                                                                 : TN_STEP_COMPUTE_AT,
                     member, sink->name, group->site);
    }
}
