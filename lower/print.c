#include "lower/print.h"

#include "lower/owners.h"

#include <inttypes.h>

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

/* The definition, with its loops and place. */
static void print_schedule(tn_text *text, const tn_plan *plan, const tn_stage_schedule *schedule,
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

/* The definition, with its memory, counters and tails. */
static void print_bounds(tn_text *text, const tn_bounds *bounds, const tn_bounded_stage *b,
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

typedef struct explainer {
    tn_bounds *bounds;
    tn_pool owners;
    const tn_buffer *fetched; /* by the statement before, so that this one needs no comment */
} explainer;

/* The statements in `s` that hold no other. */
static tn_statements leaves_of(tn_context *c, const tn_statement *s) {
    tn_statements all = {0}, leaves = {0};
    tn_statement_collect(c, s, &all);
    TN_EACH (inner, all)
        if (!inner->body && inner->kind != TN_BLOCK)
            TN_PUSH(c, leaves, inner);
    return leaves;
}

static const char *range_text(tn_context *c, tn_interval range) {
    return tn_format(c, "%s .. %s", tn_index_text(c, range.lower),
                     tn_index_text(c, tn_index_plus(c, range.upper, 1)));
}

/* `s` only updates the record of what is computed. Its first element stands for all of it. */
static const char *explain_record(tn_context *c, const tn_bounded_stage *b, const tn_statement *s) {
    if (s->kind == TN_STORE && !tn_index_is(s->store.offset, 0))
        return "";
    tn_text box = {0};
    TN_EACH (needed, b->requested)
        tn_append(c, &box, "%s%s", needed_at ? ", " : "", range_text(c, needed));
    return tn_format(c, "%s %s [%s]", b->boxes->name,
                     b->result->memory.is_folded ? "=" : "+=", box.items);
}

static tn_gloss explain_sliding(tn_context *c, const tn_bounded_stage *b, const tn_statement *s) {
    if (s->kind == TN_ALLOCATE && s->memory.buffer == b->boxes)
        return (tn_gloss){.line = tn_format(c, "%s = nothing", b->boxes->name)};
    int dimension = s->kind == TN_LET ? tn_sliding_dimension(b, s->let.var) : -1;
    if (dimension >= 0)
        return (tn_gloss){.line = tn_format(c, "%s = first of %s not in %s", s->let.var->name,
                                            range_text(c, b->requested.items[dimension]),
                                            b->boxes->name)};
    if (s->kind != TN_STORE && s->kind != TN_IF)
        return (tn_gloss){0};
    TN_EACH_OF (leaf, leaves_of(c, s))
        if (leaf->kind != TN_STORE || leaf->store.buffer != b->boxes)
            return (tn_gloss){0};
    const tn_node *value = s->kind == TN_STORE ? s->store.value : NULL;
    bool empties = value && value->op == TN_OP_CONSTANT && value->constant.integer > TN_MAX_SIZE;
    return (tn_gloss){.line = empties ? "" : explain_record(c, b, s), .is_whole = true};
}

/* A pack that is made in the loop has no memory yet, so what it will copy is fetched. */
static bool fetches_from(tn_bounds *bounds, int tensor, const tn_buffer *buffer) {
    const tn_stage *stage = tn_plan_stage(bounds->plan, tensor);
    bool found = tn_bounded(bounds, tensor)->memory.buffer == buffer;
    if (stage->kind == TN_STAGE_PACK)
        TN_EACH_OF (read, tn_reads_in(bounds->c, stage->body))
            found |= tn_bounded(bounds, read->version->id)->memory.buffer == buffer;
    return found;
}

static const char *explain_prefetch(explainer *e, const tn_bounded_stage *b,
                                    const tn_statement *s) {
    tn_context *c = e->bounds->c;
    const tn_buffer *buffer = NULL, *before = e->fetched;
    e->fetched = NULL;
    TN_EACH_OF (leaf, leaves_of(c, s)) {
        if (leaf->kind != TN_PREFETCH || (buffer && leaf->store.buffer != buffer))
            return NULL;
        buffer = leaf->store.buffer;
    }
    e->fetched = buffer;
    if (!buffer || buffer == before)
        return NULL;
    tn_text when = {0};
    TN_EACH (prefetch, b->schedule->prefetches)
        if (fetches_from(e->bounds, prefetch.tensor, buffer))
            tn_append(c, &when, "%s%s + %" PRId64, when.count ? " or " : "",
                      prefetch.site.loop->name, prefetch.site.step->amount);
    return when.count ? tn_format(c, "fetch ahead the cache lines of %s that iteration %s needs",
                                  buffer->name, when.items)
                      : NULL;
}

static tn_gloss explain(void *data, const tn_statement *s) {
    explainer *e = data;
    tn_context *c = e->bounds->c;
    const tn_bounded_stage *b = tn_owner_of(c, &e->owners, s);
    tn_gloss gloss = {0};
    if (b && s->kind == TN_ALLOCATE)
        b = tn_owner_of(c, &e->owners, s->memory.buffer);
    if (b && b->boxes)
        gloss = explain_sliding(c, b, s);
    if (b)
        gloss.comment = explain_prefetch(e, b, s);
    return gloss;
}

tn_lines tn_root_lines(tn_bounds *bounds, tn_bounded_stage *root, const tn_statement *code,
                       bool explains, int indent) {
    tn_context *c = bounds->c;
    explainer e = {bounds, .owners = explains ? tn_find_owners(c, root, code) : (tn_pool){0}};
    if (tn_owns_memory(root))
        code = tn_statement_allocate(c, root->result->memory.buffer, code);
    return tn_statement_lines(c, code, indent, explain, &e);
}

/* Prints the last thing that the passes have made of the case. */
static void print_case(tn_context *c, tn_text *text, const tn_lowered_case *b, int indent) {
    TN_EACH (r, b->roots)
        TN_EACH_OF (line, tn_root_lines(b->bounds, r.stage, r.code, r.code == r.loops, indent))
            tn_append(c, text, "%s\n", line.text);
    for (int i = 0; !b->roots.count && i < b->plan->order.count; i++) {
        const tn_stage_schedule *schedule = tn_plan_schedule(b->plan, b->plan->order.items[i]);
        const tn_stage *stage = schedule->stage;
        if (b->graph.stages.count ? !tn_stage_runs(&b->graph, stage)
                                  : stage->kind == TN_STAGE_INPUT || stage->is_foreign)
            continue;
        if (b->bounds)
            print_bounds(text, b->bounds, tn_bounded(b->bounds, stage->id), indent);
        else
            print_schedule(text, b->plan, schedule, indent);
    }
}

const char *tn_program_text(tn_context *c, tn_lowered_cases cases, tn_functions functions) {
    tn_text text = {0};
    tn_append(c, &text, "%s", "");
    TN_EACH (function, functions) {
        tn_append(c, &text, "%s%s:\n", function_at ? "\n" : "", function->name);
        tn_statement_print(c, &text, function->body, 2);
    }
    for (int i = 0; !functions.count && i < cases.count; i++) {
        const tn_lowered_case *b = cases.items[i];
        const tn_lowered_case *last = i ? cases.items[i - 1] : NULL;
        bool is_else =
            last && (last->form.schedule != b->form.schedule ||
                     last->plan->pipeline->premises.part == b->plan->pipeline->premises.part);
        if (!tn_node_is_true(b->form.known))
            tn_append(c, &text, "%sif %s:\n", is_else ? "else " : "",
                      tn_node_text(c, b->form.known));
        else if (is_else)
            tn_append(c, &text, "else:\n");
        print_case(c, &text, b, is_else || !tn_node_is_true(b->form.known) ? 2 : 0);
    }
    return text.items;
}
