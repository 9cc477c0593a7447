/* Pairs the axes of an intrinsic with the loops that it replaces. */
#include "schedule/tensorize/match.h"

#include <string.h>

/* The most elements that a generated intrinsic keeps in registers, in vectors. */
enum { MOST_GENERATED_VECTORS = 64 };

void tn_match_refuse(tn_plan *plan, const tn_stage *stage, const char *cause) {
    plan->mismatched = stage;
    tn_fail(plan->c, stage->tensorization->where, "tensorize: '%s' %s", stage->intrinsic->name,
            cause);
}

static tn_match *import_pattern(tn_plan *plan, const tn_stage *stage) {
    tn_context *c = plan->c;
    const tn_kernel *intrinsic = stage->intrinsic;
    tn_match *match = TN_NEW(c, tn_match, 1);
    match->plan = tn_plan_new(c, plan->request, tn_signature_new(c, intrinsic, NULL, 0));
    const tn_stage *pattern = match->plan->by_array[intrinsic->definitions.items[0]->array->id];
    TN_EACH (symbol, intrinsic->implementation->order)
        TN_EACH (axis, pattern->loops)
            if (!strcmp(axis->name, symbol->name))
                TN_PUSH(c, match->axes, axis);
    match->pattern = pattern;
    match->loops = (tn_loop_list){TN_NEW(c, tn_loop *, match->axes.count), match->axes.count, 0};
    return match;
}

static bool can_pair(const tn_loop *axis, const tn_loop *loop) {
    return (axis->extent->count || axis->extent == loop->span) &&
           (axis->reduces == loop->reduces || tn_index_is(loop->span, 1));
}

/* Loops and axes of extent 1 may go without a partner. */
static bool pair(tn_match *match, tn_loop_list loops, int axis_at, int loop_at, int *steps) {
    tn_loop *axis = axis_at < match->axes.count ? match->axes.items[axis_at] : NULL;
    tn_loop *loop = loop_at < loops.count ? loops.items[loop_at] : NULL;
    if ((!axis && !loop) || --*steps < 0)
        return *steps >= 0;
    if (axis && loop && can_pair(axis, loop) &&
        pair(match, loops, axis_at + 1, loop_at + 1, steps)) {
        match->loops.items[axis_at] = loop;
        return true;
    }
    return (loop && tn_index_is(loop->span, 1) &&
            pair(match, loops, axis_at, loop_at + 1, steps)) ||
           (axis && tn_index_is(axis->extent, 1) &&
            pair(match, loops, axis_at + 1, loop_at, steps));
}

static const char *describe(tn_context *c, tn_loop_list loops) {
    tn_text text = {0};
    TN_EACH (loop, loops)
        tn_append(c, &text, "%s%s: %s%s", loop_at ? ", " : "", loop->name,
                  tn_index_text(c, loop->span), loop->reduces ? " (reducing)" : "");
    return text.items ? text.items : "none";
}

static _Noreturn void refuse_loops(tn_plan *plan, const tn_stage *stage, tn_loop_list loops) {
    tn_context *c = plan->c;
    tn_loop_list axes = stage->match->axes;
    const char *cause =
        tn_format(c, "has %d ax%s, but there %s %d loop%s from '%s' inwards", axes.count,
                  axes.count == 1 ? "is" : "es", loops.count == 1 ? "is" : "are", loops.count,
                  loops.count == 1 ? "" : "s", loops.items[0]->name);
    for (int i = axes.count - 1; axes.count == loops.count && i >= 0; i--) {
        const tn_loop *axis = axes.items[i], *loop = loops.items[i];
        if (axis->reduces != loop->reduces && !tn_index_is(loop->span, 1))
            cause = tn_format(c, "needs %s loop for '%s', but '%s' is %s",
                              axis->reduces ? "a reduction" : "an ordinary", axis->name, loop->name,
                              axis->reduces ? "not one" : "a reduction loop");
        else if (!can_pair(axis, loop))
            cause = tn_format(c, "needs extent %s along '%s', but loop '%s' has extent %s",
                              tn_index_text(c, axis->extent), axis->name, loop->name,
                              tn_index_text(c, loop->span));
    }
    tn_match_refuse(plan, stage,
                    tn_format(c, "%s\n  wanted: %s\n  found:  %s", cause, describe(c, axes),
                              describe(c, loops)));
}

/* Code from the definition: a vector along the last ordinary loop, and the others unrolled. */
static void mark_generated(const tn_plan *plan, const tn_stage *stage) {
    const tn_match *match = stage->match;
    int64_t room =
        (int64_t)MOST_GENERATED_VECTORS * plan->target->vector_bytes / tn_type_size(stage->type);
    tn_loop_kind kind = TN_LOOP_VECTOR;
    for (int i = match->axes.count - 1; i >= 0; i--) {
        tn_loop *loop = match->loops.items[i];
        if (!loop || loop->reduces || tn_index_is(loop->span, 1))
            continue;
        bool is_fixed =
            tn_index_is_constant(tn_stage_calls(stage) ? match->axes.items[i]->extent : loop->span);
        if (!is_fixed || loop->span->constant > room || loop->span->constant < 1)
            return;
        loop->kind = kind;
        if (tn_stage_calls(stage))
            return;
        room = tn_smaller(room / loop->span->constant, MOST_GENERATED_VECTORS);
        kind = TN_LOOP_UNROLLED;
    }
}

static bool is_power_of_two(const tn_index *count) {
    return !count->count && count->constant > 0 && !(count->constant & (count->constant - 1));
}

/* An instruction's operands are whole vectors, each dimension along one axis. */
static void check_instruction(tn_context *c, const tn_stage *stage) {
    const tn_stage *pattern = stage->match->pattern;
    tn_nodes reads = tn_reads_in(c, pattern->body);
    TN_PUSH(c, reads, tn_match_output(c, stage->match));
    TN_EACH (read, reads) {
        const tn_index *size;
        tn_dense_strides(c, read->stage->shape, &size);
        tn_indices indices = tn_read_indices(c, read);
        bool is_plain = is_power_of_two(size) && size->constant <= 1024;
        TN_EACH (index, indices) {
            const tn_atom *atom = tn_index_as_atom(index);
            const tn_index *last = tn_index_plus(c, read->stage->shape.items[index_at], -1);
            is_plain &= (atom && atom->var && atom->var->upper == last) || tn_index_is(last, 0);
            for (int d = 0; d < index_at; d++)
                is_plain &= indices.items[d] != index || !atom;
        }
        if (!is_plain)
            TN_REFUSE(c, stage->tensorization,
                      "operand '%s' of '%s' is not a vector: it must have a fixed power of two of "
                      "elements, and be indexed by a different axis along each dimension",
                      read->stage->name, stage->intrinsic->name);
    }
}

/* An instruction's lanes are in the order of its output, whatever the order of its axes. */
static void mark_instruction(tn_context *c, const tn_stage *stage, tn_loop_list *leaves) {
    const tn_match *match = stage->match;
    check_instruction(c, stage);
    tn_loop_list ordered = {0};
    TN_EACH (leaf, *leaves)
        if (tn_loop_find(match->loops, leaf) < 0)
            TN_PUSH(c, ordered, leaf);
    TN_EACH (axis, match->pattern->all_loops) {
        tn_loop *loop = match->loops.items[tn_loop_find(match->axes, axis)];
        if (!loop)
            continue;
        loop->kind = TN_LOOP_VECTOR;
        TN_PUSH(c, ordered, loop);
    }
    *leaves = ordered;
}

void tn_match_loops(tn_plan *plan, tn_stage *stage, tn_loop_list *leaves) {
    tn_context *c = plan->c;
    tn_loop_list loops = {leaves->items + stage->sealed, leaves->count - stage->sealed, 0};
    for (int i = 0; i < stage->sealed; i++)
        if (leaves->items[i]->kind == TN_LOOP_VECTOR)
            TN_REFUSE(c, stage->tensorization, "loop '%s', outside '%s', is vectorized",
                      leaves->items[i]->name, stage->tensorized->name);
    TN_EACH (prefetch, stage->prefetches)
        TN_EACH (loop, loops)
            if (tn_loop_descends(loop, prefetch.loop))
                TN_REFUSE(c, prefetch.step, "loop '%s' has been replaced by '%s'", loop->name,
                          stage->intrinsic->name);
    stage->match = import_pattern(plan, stage);
    int steps = 10000;
    if (!pair(stage->match, loops, 0, 0, &steps))
        refuse_loops(plan, stage, loops);
    TN_EACH (loop, loops) {
        /* A loop of one iteration that an instruction passes over must not break up its tile. */
        loop->kind = tn_stage_uses_instruction(stage) ? TN_LOOP_UNROLLED : TN_LOOP_SERIAL;
        loop->marked = stage->tensorization->where;
    }
    if (tn_stage_uses_instruction(stage))
        mark_instruction(c, stage, leaves);
    else
        mark_generated(plan, stage);
    if (!tn_stage_uses_instruction(stage) && !tn_stage_calls(stage))
        stage->outline = stage->intrinsic->name;
}
