/* Checks that the loops, as the steps have left them, keep the order of each store and each
 * reference that can meet it. In `for j { Y[i, j] += Y[i, j - 1] }` the read is 1 ahead along j and
 * 0 along i, so i may go anywhere and be a vector, while j must run in order. */
#include "lower/bounds/inference.h"

enum { MOST_CASES = 4096 }; /* what is left open after that many counts as broken */

#define FAR INT32_MAX

/* How many iterations of one loop the later of two references may be ahead. */
typedef struct gap {
    int64_t least, most;
} gap;

static const gap any = {-FAR, FAR};

static bool is_zero(gap g) {
    return !g.least && !g.most;
}

static bool excludes_zero(gap g) {
    return g.least > 0 || g.most < 0;
}

typedef struct check {
    tn_bounded_stage *b;
    gap *gaps;       /* by the id of the loop */
    bool is_carried; /* the two lie in different iterations of the `for` */
    int position;    /* otherwise: the loop in which the read is made, before the stores in there */
    int cases;
    const tn_bounded_loop *culprit;
    const tn_stage *store; /* the stage itself, or a statement in its `for` */
} check;

static bool runs_at_once(const tn_bounded_loop *loop) {
    return loop->kind == TN_LOOP_PARALLEL || loop->kind == TN_LOOP_VECTOR ||
           tn_loop_is_replaced(loop);
}

/* Whether the later reference still runs later, given a gap along each loop of the nest. */
static bool keeps_order(check *k) {
    tn_bounded_stage *b = k->b;
    TN_EACH (loop, b->nest)
        if (!loop->counter && excludes_zero(k->gaps[loop->loop->id]))
            return true;
    TN_EACH (loop, b->nest) {
        gap g = k->gaps[loop->loop->id];
        if (!loop->counter || (is_zero(g) && !(loop->reduces && k->is_carried)))
            continue;
        k->culprit = loop;
        if (!k->is_carried)
            return loop_at > k->position;
        /* A reduction finishes an element only at its end. */
        if (loop->reduces || runs_at_once(loop))
            return false;
        b->last_carrier = (int)tn_larger(b->last_carrier, loop_at);
        if (g.least < 0 && !b->stage->accumulation)
            return false;
        if (excludes_zero(g))
            return true;
    }
    return true;
}

static gap fused_gap(const check *k, const tn_loop *fused) {
    TN_EACH (part, fused->parts) {
        gap g = k->gaps[part->id];
        if (!is_zero(g))
            return part_at == fused->parts.count - 1 ? g
                   : g.least > 0                     ? (gap){1, FAR}
                   : g.most < 0                      ? (gap){-FAR, -1}
                                                     : any;
    }
    return (gap){0};
}

static bool derive(check *k, int at);

/* Tries the outer half's gap as zero, positive and negative. If i is split by 8, a gap of 1 along i
 * is 0 along io and 1 along ii; or else positive along io, and anything along ii. */
static bool derive_halves(check *k, int at, const tn_loop *inner) {
    gap whole = k->gaps[inner->parent->id];
    int64_t factor = inner->factor;
    gap rest = whole.least == whole.most && whole.least % factor == 0 ? (gap){0} : any;
    gap within = {tn_larger(whole.least, 1 - factor), tn_smaller(whole.most, factor - 1)};
    const gap cases[][2] = {{{0}, within},
                            {{1, whole.most > 0 ? FAR : 0}, rest},
                            {{whole.least < 0 ? -FAR : 0, -1}, rest}};
    for (int i = 0; i < TN_COUNT(cases); i++) {
        k->gaps[inner->outer->id] = cases[i][0];
        k->gaps[inner->id] = cases[i][1];
        if (cases[i][0].least <= cases[i][0].most && cases[i][1].least <= cases[i][1].most &&
            !derive(k, at + 1))
            return false;
    }
    return true;
}

/* Iterations of a loop that picks a private copy never meet. False if these would have to. */
static bool meet_along(check *k, const tn_loop *loop) {
    const tn_stage *stage = k->store;
    bool is_private = stage == k->b->stage ? stage->accumulation
                                           : !stage->tensor->array &&
                                                 tn_loop_find(k->b->schedule->packed, loop) >= 0;
    TN_EACH (index, stage->indices)
        if (index == loop->var->index && is_private) {
            bool can_meet = !excludes_zero(k->gaps[loop->id]);
            k->gaps[loop->id] = (gap){0};
            return can_meet;
        }
    return true;
}

/* Works out the gaps of the loops from `at` on from those that they were made of, and checks each
 * case. */
static bool derive(check *k, int at) {
    tn_loop_list all = k->b->schedule->all_loops;
    const tn_loop *last = at ? all.items[at - 1] : NULL;
    if (last && (last->outer || !last->parent) &&
        (!meet_along(k, last) || (last->outer && !meet_along(k, last->outer))))
        return true;
    if (at == all.count)
        return keeps_order(k) && ++k->cases < MOST_CASES;
    const tn_loop *loop = all.items[at];
    if (loop->outer)
        return derive_halves(k, at, loop);
    if (loop->parts.count)
        k->gaps[loop->id] = fused_gap(k, loop);
    return derive(k, at + 1);
}

/* Checks the pairs of iterations that first differ along the axis at `level`, in the direction of
 * `sign`; or, with a level of -1, all. */
static bool check_level(check *k, tn_loop_list axes, const tn_distance *distances, int level,
                        int sign) {
    TN_EACH (axis, axes) {
        int64_t steps = tn_larger(tn_smaller(sign * distances[axis_at].steps, FAR), -FAR);
        gap g = distances[axis_at].is_known ? (gap){steps, steps} : any;
        if ((axis_at < level && excludes_zero(g)) || (axis_at == level && g.most <= 0))
            return true;
        k->gaps[axis->id] = axis_at < level    ? (gap){0}
                            : axis_at == level ? (gap){tn_larger(g.least, 1), g.most}
                                               : g;
    }
    return derive(k, 0);
}

static _Noreturn void refuse(tn_context *c, const check *k, tn_use store, tn_use other) {
    const tn_stage_schedule *schedule = k->b->schedule;
    const tn_bounded_loop *loop = k->culprit;
    const char *references =
        tn_format(c, "%s and %s", tn_reference_text(c, store.reference, store.tensor),
                  other.reference.read || other.reference.stage != store.reference.stage
                      ? tn_reference_text(c, other.reference, other.tensor)
                      : "the same store in another iteration");
    if (k->is_carried && runs_at_once(loop) && !loop->reduces) {
        bool is_tensorized = schedule->tensorized.step && loop->position >= k->b->vector_start;
        tn_fail(c, loop->marked, "%s: iterations of '%s' meet at one element, in %s%s",
                is_tensorized               ? "tensorize"
                : tn_loop_is_threaded(loop) ? "parallel"
                                            : "vectorize",
                loop->name, references,
                k->b->stage->accumulation ? "\n  hint: rfactor gives each a copy of the totals"
                                          : "");
    }
    TN_EACH (vector, k->b->nest)
        if (k->is_carried && !schedule->reordering && vector->kind == TN_LOOP_VECTOR &&
            vector->loop->is_ordered)
            tn_fail(c, vector->marked,
                    "vectorize: '%s' would run inside loop '%s', and so change the order of %s",
                    vector->name, loop->name, references);
    const tn_step *step = !k->is_carried && other.moved ? other.moved
                          : schedule->reordering        ? schedule->reordering
                                                        : schedule->first_step;
    TN_ASSERT(c, step != NULL);
    TN_REFUSE(c, step, "loop '%s' would change the order of %s", loop->name, references);
}

bool tn_has_changed_order(const tn_bounded_stage *b) {
    int position = 0;
    TN_EACH (axis, b->stage->for_axes) {
        const tn_bounded_loop *loop = axis->is_ordered ? b->nest.items[position++] : NULL;
        if (loop && (loop->loop != axis || runs_at_once(loop)))
            return true;
    }
    return false;
}

/* Checks the pairs that lie in different iterations of the `for`, or else those in the same one. */
static bool check_pairs(tn_context *c, check *k, tn_use store, tn_use other) {
    const tn_stage *stage = k->b->stage;
    tn_loop_list axes = {0};
    k->store = stage->kind == TN_STAGE_LOOP ? store.reference.stage : stage;
    TN_EACH (axis, stage->all_axes) {
        k->gaps[axis->id] = (gap){0};
        if (!axis->reduces && (k->is_carried || !axis->is_ordered))
            TN_PUSH(c, axes, axis);
    }
    const tn_distance *distances =
        axes.count ? tn_dependence(c, store.reference, other.reference, axes,
                                   k->is_carried ? (tn_loop_list){0} : stage->for_axes)
                   : NULL;
    if (distances && !k->is_carried)
        return check_level(k, axes, distances, -1, 1);
    TN_EACH (axis, axes)
        if (distances && axis->is_ordered &&
            !(check_level(k, axes, distances, axis_at, 1) &&
              check_level(k, axes, distances, axis_at, -1)))
            return false;
    return true;
}

static gap *new_gaps(tn_context *c, const tn_bounded_stage *b) {
    return TN_NEW(c, gap, tn_loop_id_limit(b->schedule->all_loops));
}

bool tn_keeps_stores_in_order(tn_context *c, tn_bounded_stage *b, tn_use store) {
    int last_carrier = b->last_carrier;
    if (check_pairs(c, &(check){b, new_gaps(c, b), .is_carried = true}, store, store))
        return true;
    b->last_carrier = last_carrier;
    return false;
}

void tn_check_order(tn_context *c, tn_bounded_stage *b, tn_use store, tn_use other) {
    check k = {b, new_gaps(c, b), .position = other.position};
    if (other.reference.read && !check_pairs(c, &k, store, other))
        refuse(c, &k, store, other);
    k.is_carried = true;
    if (tn_has_changed_order(b) && !check_pairs(c, &k, store, other))
        refuse(c, &k, store, other);
}
