#include "lower/print.h"

static const char *const kinds[] = {"", "parallel ", "unrolled ", "vector "};

static const char *names_of(tn_context *c, tn_loop_list loops) {
    tn_text text = {0};
    TN_EACH (loop, loops)
        tn_append(c, &text, "%s%s", loop_at ? ", " : "", loop->name);
    return text.items ? text.items : "";
}

static void print_definition(tn_text *text, const tn_plan *plan, const tn_stage *stage,
                             int indent) {
    tn_context *c = plan->c;
    const char *result = tn_plan_stage(plan, stage->result)->name;
    tn_append(c, text, "%*s", indent, "");
    if (stage->for_axes.count)
        tn_append(c, text, "for %s: ", names_of(c, stage->for_axes));
    if (stage->kind == TN_STAGE_LOOP) {
        tn_append(c, text, "the stages from %s on\n", stage->name);
        return;
    }
    tn_append(c, text, "%s[%s", stage->finish ? stage->name : result,
              stage->indices.count ? "" : names_of(c, stage->axes));
    TN_EACH (index, stage->indices)
        tn_append(c, text, "%s%s", index_at ? ", " : "", tn_index_text(c, index));
    tn_append(c, text, "] = ");
    if (stage->reduction)
        tn_append(c, text, "reduce(%s, %s, %s for %s)\n", tn_operators[stage->reduction].name,
                  tn_node_text(c, stage->initial), tn_node_text(c, stage->body),
                  names_of(c, stage->reduction_axes));
    else
        tn_append(c, text, "%s\n", tn_node_text(c, stage->body));
    if (stage->finish)
        tn_append(c, text, "%*s  then %s[%s] = %s\n", indent, "", result,
                  names_of(c, stage->result_axes), tn_node_text(c, stage->finish));
    TN_EACH (limit, stage->limits)
        tn_append(c, text, "%*s  where %s\n", indent, "",
                  tn_node_text(c, tn_node_holds(c, limit.slack)));
}

void tn_print_schedule(tn_text *text, const tn_plan *plan, const tn_stage_schedule *schedule,
                       int indent) {
    tn_context *c = plan->c;
    print_definition(text, plan, schedule->stage, indent);
    tn_append(c, text, "%*s  %s", indent, "", schedule->inlining ? "inlined" : "loops:");
    for (int i = 0; !schedule->inlining && i < schedule->loops.count; i++) {
        const tn_loop *loop = schedule->loops.items[i];
        tn_append(c, text, "%s %s%s", i ? "," : "", kinds[tn_mark_of(schedule, loop).kind],
                  loop->name);
    }
    const tn_loop *site = schedule->computed.loop;
    if (site)
        tn_append(c, text, "; computed at %s of %s", site->name,
                  tn_plan_stage(plan, site->stage)->name);
    tn_append(c, text, "\n");
}

void tn_print_bounds(tn_text *text, const tn_bounds *bounds, const tn_bounded_stage *b,
                     int indent) {
    tn_context *c = bounds->c;
    print_definition(text, bounds->plan, b->stage, indent);
    const tn_buffer *buffer = b->result->memory.buffer;
    if (tn_owns_memory(b))
        tn_append(c, text, "%*s  buffer: %s[%s]\n", indent, "", tn_type_name(buffer->type),
                  tn_index_text(c, buffer->size));
    TN_EACH (loop, b->nest)
        tn_append(c, text, "%*s  loop: %s%s in %s\n", indent, "", kinds[loop->kind],
                  loop->counter ? loop->counter->name : loop->name, tn_index_text(c, loop->span));
    TN_EACH (axis, b->stage->all_axes)
        tn_append(c, text, "%*s  axis: %s = %s\n", indent, "", axis->name,
                  tn_index_text(c, tn_index_substitute(c, axis->var->index, b->values)));
    TN_EACH (tail, b->tails)
        tn_append(c, text, "%*s  tail: %s\n", indent, "",
                  tn_node_text(c, tn_node_holds(c, tail.slack)));
}
