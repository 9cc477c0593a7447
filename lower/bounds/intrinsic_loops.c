/* The kinds and order of the loops that an intrinsic replaces. They still have to run: they spell
 * out an instruction's lanes, and compute the edge tiles that an extern function cannot. */
#include "lower/bounds/inference.h"

/* The most elements that a generated intrinsic keeps in registers, in vectors. */
enum { MOST_GENERATED_VECTORS = 64 };

/* Code from the definition: a vector along the last ordinary loop, and the others unrolled. That
 * serves for the edge tiles of an extern function too. */
static void mark_generated(const tn_target *target, const tn_bounded_stage *b) {
    const tn_pattern *pattern = b->schedule->pattern;
    bool is_extern = tn_pattern_is_extern(pattern);
    int64_t room =
        (int64_t)MOST_GENERATED_VECTORS * target->vector_bytes / tn_type_size(b->stage->type);
    tn_loop_kind kind = TN_LOOP_VECTOR;
    for (int i = pattern->axes.count - 1; i >= 0; i--) {
        tn_bounded_loop *loop = tn_bounded_loop_of(b, b->partners[i]);
        if (!loop || loop->reduces || tn_index_is(loop->span, 1))
            continue;
        bool is_fixed =
            tn_index_is_constant(is_extern ? pattern->axes.items[i]->extent : loop->span);
        if (!is_fixed || loop->span->constant > room || loop->span->constant < 1)
            return;
        loop->kind = kind;
        room = tn_smaller(room / loop->span->constant, MOST_GENERATED_VECTORS);
        kind = TN_LOOP_UNROLLED;
    }
}

/* An instruction's lanes are in the order of its output, whatever the order of its axes. */
static void mark_instruction(tn_context *c, tn_bounded_stage *b) {
    const tn_pattern *pattern = b->schedule->pattern;
    tn_loop_list partners = {b->partners, pattern->axes.count, 0};
    tn_bounded_loops ordered = {0};
    TN_EACH (loop, b->nest)
        if (tn_loop_find(partners, loop->loop) < 0)
            TN_PUSH(c, ordered, loop);
    TN_EACH (axis, pattern->stage->all_axes) {
        tn_bounded_loop *loop =
            tn_bounded_loop_of(b, b->partners[tn_loop_find(pattern->axes, axis)]);
        if (!loop)
            continue;
        loop->kind = TN_LOOP_VECTOR;
        TN_PUSH(c, ordered, loop);
    }
    b->nest = ordered;
}

tn_mismatch tn_fit_loops_to_intrinsic(const tn_bounds *bounds, tn_bounded_stage *b) {
    tn_context *c = bounds->c;
    const tn_pattern *pattern = b->schedule->pattern;
    tn_site tensorized = b->schedule->tensorized;
    bool is_instruction = tn_pattern_is_instruction(pattern);
    tn_loop_list replaced = {0};
    TN_EACH (loop, b->nest) {
        if (loop_at < b->vector_start && loop->kind == TN_LOOP_VECTOR)
            TN_REFUSE(c, tensorized.step, "loop '%s', outside '%s', is vectorized", loop->name,
                      tensorized.loop->name);
        if (loop_at < b->vector_start)
            continue;
        TN_EACH (prefetch, b->schedule->prefetches)
            if (tn_loop_descends(loop->loop, prefetch.site.loop))
                TN_REFUSE(c, prefetch.site.step, "loop '%s' has been replaced by '%s'", loop->name,
                          pattern->intrinsic->name);
        /* A loop of one iteration that an instruction passes over must not break up its tile. */
        loop->kind = is_instruction ? TN_LOOP_UNROLLED : TN_LOOP_SERIAL;
        loop->marked = tensorized.step->where;
        TN_PUSH(c, replaced, loop->loop);
    }

    b->partners = TN_NEW(c, const tn_loop *, pattern->axes.count);
    tn_mismatch mismatch = tn_pair_loops(c, pattern, replaced, b->spans, b->partners);
    if (!mismatch.cause && is_instruction)
        mismatch = tn_check_vector_operands(c, pattern);
    if (!mismatch.cause && is_instruction)
        mark_instruction(c, b);
    else if (!mismatch.cause)
        mark_generated(bounds->plan->pipeline->target, b);
    return mismatch;
}
