/* track: an argmax or argmin finds the extreme and its place in one pass. */
#include "schedule/steps/action.h"
#include "schedule/steps/rewrites.h"

typedef struct comparison {
    const tn_node *term, *extreme;
} comparison;

/* Import has made the body select(term == extreme or term != term, place, last). All null if a step
 * has changed that. */
static comparison find_comparison(tn_context *c, const tn_stage *stage) {
    if (stage->reduction_axes.count != 1 || stage->body->op != TN_OP_SELECT)
        return (comparison){0};
    const tn_var *axis = stage->reduction_axes.items[0]->var;
    const tn_node *test = stage->body->operands[0], *place = stage->body->operands[1];
    if (test->op == TN_OP_OR)
        test = test->operands[test->operands[0]->op != TN_OP_EQ];
    if (test->op != TN_OP_EQ || place->op != TN_OP_INDEX ||
        !tn_index_is(tn_index_stride(c, place->index, axis), 1))
        return (comparison){0};
    for (int side = 0; side < 2; side++)
        if (tn_node_uses(c, test->operands[side], axis) && test->operands[!side]->op == TN_OP_READ)
            return (comparison){test->operands[side], test->operands[!side]};
    return (comparison){0};
}

static bool is_scheduled(const tn_plan *plan, const tn_stage *stage) {
    const tn_stage_schedule *own = tn_plan_schedule(plan, stage->id);
    bool is_so = own->first_step || own->computed.step;
    TN_EACH (other, plan->schedules)
        is_so |= other->computed.loop && other->computed.loop->stage == stage->id;
    return is_so;
}

const char *tn_track_obstacle(const tn_plan *plan, const tn_stage *stage) {
    if (!stage->arg_reduction)
        return "is not an argmax or argmin";
    if (stage->limits.count)
        return "has a range that depends on more than sizes";
    comparison found = find_comparison(plan->c, stage);
    if (!found.term)
        return "has been rewritten, or its term does not change along its axis";
    const tn_stage *extreme = tn_producer(plan, found.extreme);
    return is_scheduled(plan, extreme)
               ? tn_format(plan->c, "would do without '%s', which has been scheduled",
                           extreme->name)
               : NULL;
}

void tn_apply_track(const tn_action *a) {
    tn_context *c = a->c;
    const char *obstacle = tn_track_obstacle(a->plan, a->stage);
    if (obstacle)
        TN_REFUSE_ACTION(a, "'%s' %s", a->stage->name, obstacle);
    const tn_node *term = find_comparison(c, a->stage).term;
    tn_stage *stage = tn_action_begin_rewrite(a);
    stage->initial =
        tn_node_substitute(c, stage->body->operands[1],
                           TN_BIND(stage->reduction_axes.items[0]->var, tn_index_constant(c, 0)));
    stage->body =
        tn_node_make(c, (tn_node){.op = stage->arg_reduction, .type = TN_I64, .count = 1}, &term);
}
