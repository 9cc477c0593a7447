/* Pairs the axes of an intrinsic with the loops that it replaces. */
#include "schedule/match/match.h"

typedef struct pairing {
    tn_context *c;
    tn_loop_list axes, loops;
    const tn_index *const *spans;
    const tn_loop **partners;
    int steps_left;
} pairing;

static bool is_single(const pairing *p, const tn_loop *loop) {
    return tn_index_is(p->spans[loop->id], 1);
}

static bool can_pair(const pairing *p, const tn_loop *axis, const tn_loop *loop) {
    return (axis->extent->count || axis->extent == p->spans[loop->id]) &&
           (axis->reduces == loop->reduces || is_single(p, loop));
}

/* Pairs the rest of both lists, by backtracking over which of extent 1 go without. */
static bool pair(pairing *p, int axis_at, int loop_at) {
    const tn_loop *axis = axis_at < p->axes.count ? p->axes.items[axis_at] : NULL;
    const tn_loop *loop = loop_at < p->loops.count ? p->loops.items[loop_at] : NULL;
    if ((!axis && !loop) || --p->steps_left < 0)
        return p->steps_left >= 0;
    if (axis && loop && can_pair(p, axis, loop) && pair(p, axis_at + 1, loop_at + 1)) {
        p->partners[axis_at] = loop;
        return true;
    }
    return (loop && is_single(p, loop) && pair(p, axis_at, loop_at + 1)) ||
           (axis && tn_index_is(axis->extent, 1) && pair(p, axis_at + 1, loop_at));
}

/* With no `spans`, the loops are axes and have their own. */
static const char *describe(tn_context *c, tn_loop_list loops, const tn_index *const *spans) {
    tn_text text = {0};
    TN_EACH (loop, loops)
        tn_append(c, &text, "%s%s: %s%s", loop_at ? ", " : "", loop->name,
                  tn_index_text(c, spans ? spans[loop->id] : loop->span),
                  loop->reduces ? " (reducing)" : "");
    return text.items ? text.items : "none";
}

static const char *explain(const pairing *p) {
    tn_context *c = p->c;
    tn_loop_list axes = p->axes, loops = p->loops;
    for (int i = 0; axes.count == loops.count && i < axes.count; i++) {
        const tn_loop *axis = axes.items[i], *loop = loops.items[i];
        if (axis->reduces != loop->reduces && !is_single(p, loop))
            return tn_format(c, "needs %s loop for '%s', but '%s' is %s",
                             axis->reduces ? "a reduction" : "an ordinary", axis->name, loop->name,
                             axis->reduces ? "not one" : "a reduction loop");
        if (!can_pair(p, axis, loop))
            return tn_format(c, "needs extent %s along '%s', but loop '%s' has extent %s",
                             tn_index_text(c, axis->extent), axis->name, loop->name,
                             tn_index_text(c, p->spans[loop->id]));
    }
    return tn_format(c, "has %d ax%s, but there %s %d loop%s from '%s' inwards", axes.count,
                     axes.count == 1 ? "is" : "es", loops.count == 1 ? "is" : "are", loops.count,
                     loops.count == 1 ? "" : "s", loops.items[0]->name);
}

tn_mismatch tn_pair_loops(tn_context *c, const tn_pattern *pattern, tn_loop_list loops,
                          const tn_index *const *spans, const tn_loop **partners) {
    enum { MOST_STEPS = 10000 };
    pairing p = {c, pattern->axes, loops, spans, partners, MOST_STEPS};
    if (pair(&p, 0, 0))
        return (tn_mismatch){0};
    return (tn_mismatch){.cause = tn_format(c, "%s\n  wanted: %s\n  found:  %s", explain(&p),
                                            describe(c, p.axes, NULL), describe(c, loops, spans))};
}
