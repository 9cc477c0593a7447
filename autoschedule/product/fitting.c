/* `S.tensorize(tile)` with no loop: finds how the intrinsic's axes can lie on the dimensions of a
 * product, and which operands must be copied for it. The loops around it are those of any other
 * product. Whether a fitting holds is left to the matcher, so each is written and then judged. */
#include "autoschedule/phases.h"
#include "autoschedule/product.h"

#include <math.h>
#include <stdlib.h>

enum {
    OPERANDS = 3, /* the output and the two factors */
    BOTH_FACTORS = 1 << 1 | 1 << 2,
    MOST_LISTED = 1024,
    MOST_VISITS = 100000,
    MOST_TRIED = 12,
    CALL_CYCLES = 20,
    TRANSPOSED_STORE = 8, /* cycles, for one vector */
    /* The tile along an axis whose extent is a size name. */
    OPEN_ROWS = 48,
    OPEN_VECTORS = 4,
};

#define EDGE_SURCHARGE 0.05

typedef struct candidate {
    tn_fitting fitting;
    double cycles;
    int rank; /* in which it was found, to settle ties */
} candidate;

typedef struct search {
    tn_scheduler *s;
    const tn_stage *stage;
    const tn_plan *plan; /* as it was before any trial */
    int step_count, deferred_count;
    tn_stage_view view;
    tn_model model;
    tn_nodes operands;  /* the intrinsic's */
    tn_fitting fitting; /* the one in hand */
    TN_LIST(candidate) candidates;
    bool takes_unit_loops; /* of one iteration, which only edge tiles can serve */
    int visits;
    tn_mismatch mismatch; /* of the last trial */
} search;

/* Takes back all that a trial has written. */
static void start_over(search *f) {
    tn_scheduler *s = f->s;
    s->plan = tn_plan_copy(f->plan);
    s->steps.count = f->step_count;
    s->deferred.count = f->deferred_count;
    f->view = tn_view_stage(s, f->stage);
    tn_merge_dimensions(&f->view, &f->view.reducing);
    tn_merge_dimensions(&f->view, &f->view.plain);
    f->model = tn_model_new(&f->view);
}

/* An instruction is repeated until the totals fill the registers that its operands leave. */
static void repeat_instruction(const tn_model *m, tn_tiling *t) {
    int registers = m->v->s->target->vector_registers, number = t->across->number;
    int vectors = (int)tn_smaller(registers / 8, tn_tiles_along(t, t->across));
    t->widths[number] *= vectors;
    const tn_dimension *row = NULL;
    TN_EACH (d, m->v->plain)
        if (t->roles->rows & tn_set_of(d_at) && (!row || !(t->unrolled & tn_set_of(row->number))))
            row = d;
    if (!row)
        return;
    int rows = (registers - vectors - 2) / vectors;
    t->widths[row->number] *= (int)tn_smaller(tn_smaller(rows, 8), tn_tiles_along(t, row));
    t->unrolled |= tn_set_of(row->number);
}

/* The tile that the fitting makes. It has no roles if the stage is no product along its lanes. */
static tn_tiling tiling_of(const search *f, const tn_fitting *fitting) {
    const tn_model *m = &f->model;
    const tn_pattern *pattern = fitting->pattern;
    tn_loop_list stored = tn_pattern_storage_order(f->s->c, pattern, pattern->output);
    tn_tiling t = tn_unit_tiling();
    t.fitting = fitting;
    TN_EACH (axis, stored) {
        int number = fitting->dimensions[tn_loop_find(pattern->axes, axis)];
        t.across = number < 0 ? t.across : m->dimensions.items[number];
    }
    TN_EACH (axis, pattern->axes) {
        int number = fitting->dimensions[axis_at];
        if (number < 0 || axis->reduces)
            continue;
        const tn_dimension *d = m->dimensions.items[number];
        int64_t open = d == t.across ? OPEN_VECTORS * m->v->lanes : OPEN_ROWS;
        t.widths[number] = (int)tn_smaller(
            axis->extent->count ? tn_smaller(open, d->extent) : axis->extent->constant, 1 << 10);
        *(d == t.across ? &t.lanes : &t.unrolled) |= tn_set_of(number);
    }
    t.roles = t.across ? tn_find_roles(m, t.lanes) : NULL;
    if (t.roles && tn_pattern_is_instruction(pattern))
        repeat_instruction(m, &t);
    if (t.roles)
        tn_price_accesses(m, &t);
    return t;
}

/* The terms that one call takes. */
static double call_depth(const tn_model *m, const tn_fitting *fitting) {
    double depth = 1;
    TN_EACH (d, m->dimensions)
        depth *= fitting->fused & tn_set_of(d_at) ? (double)d->extent : 1;
    TN_EACH (axis, fitting->pattern->axes)
        if (axis->reduces && fitting->dimensions[axis_at] >= 0)
            depth *= (double)(axis->extent->count
                                  ? m->dimensions.items[fitting->dimensions[axis_at]]->extent
                                  : axis->extent->constant);
    return depth;
}

/* Tenon's own code for an edge takes just the vectors that it needs. It counts a little more, so
 * that the intrinsic does as much of the work as it can. */
static double price(const tn_model *m, const tn_tiling *t) {
    double vectors = 1, whole = 1, steps = 1;
    TN_EACH (d, m->dimensions) {
        double extent = (double)d->extent, width = t->widths[d_at];
        *(d->loop->reduces ? &steps : &vectors) *=
            d == t->across ? ceil(extent / m->v->lanes) : extent;
        whole *= floor(extent / width) * width / fmax(extent, 1);
    }
    double totals = ceil((double)tn_tile_points(t, ~m->reducing) / m->v->lanes);
    double step = (1 + EDGE_SURCHARGE * (1 - whole)) / m->rates->multiplies +
                  (2 + CALL_CYCLES / totals) / fmax(call_depth(m, t->fitting), 1);
    double store = t->across->steps[TN_OUTPUT] == 1 ? 1 : TRANSPOSED_STORE;
    return vectors * (steps * step + store) + tn_packing_cycles(m, t, tn_packed_reads(m, t));
}

/* Whether the axis and the dimension move the same operands. */
static bool can_lie_on(const search *f, const tn_loop *axis, const tn_dimension *d) {
    bool can = axis->reduces == d->loop->reduces;
    if (d->is_fixed && d->extent == 1)
        return can && f->takes_unit_loops;
    for (int i = 1; i < OPERANDS; i++)
        can &= tn_node_uses(f->s->c, f->operands.items[i], axis->var) ==
               (bool)(f->model.varies[f->fitting.accesses[i]] & tn_set_of(d->number));
    return can;
}

/* Lists the candidate with each choice of copies. One that is not needed costs a little. */
static void add_candidates(search *f) {
    tn_fitting fitting = f->fitting;
    /* A built-in instruction would fit any strides, by gathering its lanes one by one. */
    unsigned needed = fitting.pattern->intrinsic->implementation->is_built_in ? BOTH_FACTORS : 0;
    for (unsigned copies = needed; copies < 1U << OPERANDS; copies++) {
        fitting.copied = 0;
        for (int i = 0; i < OPERANDS; i++)
            fitting.copied |= copies >> i & 1 ? tn_set_of(fitting.accesses[i]) : 0;
        tn_tiling t = tiling_of(f, &fitting);
        if (!t.roles)
            return;
        double cycles = price(&f->model, &t) * (1 + __builtin_popcount(copies) / 100.0);
        TN_PUSH(f->s->c, f->candidates, (candidate){fitting, cycles, f->candidates.count});
    }
}

static bool has_time(search *f) {
    return f->candidates.count < MOST_LISTED && ++f->visits < MOST_VISITS;
}

/* A sum of any length may run along whole further dimensions too, up to a block of terms. */
static void fuse_taps(search *f, tn_set taken) {
    const tn_model *m = &f->model;
    tn_loop_list sums = f->fitting.pattern->stage->reduction_axes;
    tn_set fixed = 0;
    TN_EACH (d, m->dimensions)
        fixed |= d->is_fixed && d->extent > 1 && d->loop->reduces ? tn_set_of(d_at) : 0;
    bool can =
        sums.count == 1 && sums.items[0]->extent->count && fixed & taken && !f->stage->limits.count;
    tn_set taps = can ? fixed & ~taken : 0;
    for (tn_set some = taps; has_time(f); some = (some - 1) & taps) {
        f->fitting.fused = some;
        if (!some || call_depth(m, &f->fitting) <= TN_BLOCK_TERMS * 1.25)
            add_candidates(f);
        if (!some)
            break;
    }
}

/* Gives the axes from `at` on each a dimension that is not `taken`, in every way. */
static void lay_axes(search *f, int at, tn_set taken) {
    tn_loop_list axes = f->fitting.pattern->axes;
    if (at == axes.count) {
        fuse_taps(f, taken);
        return;
    }
    f->fitting.dimensions[at] = -1;
    if (tn_index_is(axes.items[at]->extent, 1)) {
        lay_axes(f, at + 1, taken);
        return;
    }
    for (int i = f->model.dimensions.count - 1; i >= 0 && has_time(f); i--) {
        f->fitting.dimensions[at] = i;
        if (!(taken & tn_set_of(i)) && can_lie_on(f, axes.items[at], f->model.dimensions.items[i]))
            lay_axes(f, at + 1, taken | tn_set_of(i));
    }
}

static int by_cycles(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    return a->cycles != b->cycles ? (a->cycles < b->cycles ? -1 : 1) : a->rank - b->rank;
}

static void run_trial(void *data) {
    search *f = data;
    start_over(f);
    tn_tiling t = tiling_of(f, &f->fitting);
    t.cycles = price(&f->model, &t);
    tn_write_product(&f->model, &t);
    f->mismatch = tn_find_misfit(f->s->plan);
}

static _Noreturn void refuse(const search *f, const char *cause) {
    TN_REFUSE(f->s->c, f->fitting.step, "'%s' %s", f->fitting.step->other, cause);
}

static void list_candidates(search *f) {
    tn_context *c = f->s->c;
    const tn_model *m = &f->model;
    if (f->operands.count != OPERANDS || f->fitting.pattern->axes.count > TN_MAX_RANK ||
        __builtin_popcountll(m->operands) != OPERANDS - 1)
        refuse(f, tn_format(c,
                            "gets its loops from the scheduler only if both it and '%s' reduce a "
                            "term of two tensors, as a product does\n  hint: name the loop that it "
                            "replaces",
                            f->stage->name));
    int first = __builtin_ctzll(m->operands), second = 63 - __builtin_clzll(m->operands);
    for (int round = 0; round < 2 && !f->candidates.count; round++)
        for (int side = 0; side < 2; side++) {
            f->takes_unit_loops = round;
            f->fitting.accesses[1] = side ? second : first;
            f->fitting.accesses[2] = side ? first : second;
            lay_axes(f, 0, 0);
        }
    if (!f->candidates.count)
        refuse(f, tn_format(c,
                            "does not fit '%s': each of its axes needs an axis there along which "
                            "the same operands move, and along its lanes only one may move",
                            f->stage->name));
    qsort(f->candidates.items, (size_t)f->candidates.count, sizeof(candidate), by_cycles);
}

void tn_schedule_around_intrinsic(tn_scheduler *s, const tn_stage *stage) {
    tn_context *c = s->c;
    const tn_stage_schedule *schedule = tn_schedule_of(s, stage);
    search *f = TN_MAKE(c, search, s, stage, s->plan, s->steps.count, s->deferred.count,
                        .operands = tn_pattern_operands(c, schedule->pending.pattern),
                        .fitting = {schedule->pending.step, schedule->pending.pattern});
    f->view = tn_view_stage(s, stage);
    if (!tn_can_model(&f->view))
        refuse(f, tn_format(c, "does not fit '%s', which is too large a stage", stage->name));
    start_over(f);
    list_candidates(f);
    /* What stands in the way with every operand copied is the true cause. */
    const char *cause = NULL;
    for (int i = 0; i < tn_smaller(f->candidates.count, MOST_TRIED << OPERANDS); i++) {
        f->fitting = f->candidates.items[i].fitting;
        if (!tn_try(c, run_trial, f)) {
            if (tn_ran_out_of_memory(c))
                tn_rethrow(c);
            f->mismatch = (tn_mismatch){
                .cause = tn_format(c, "does not fit '%s': %s", stage->name, c->error)};
        }
        if (!f->mismatch.cause)
            return;
        if (f->mismatch.is_final)
            refuse(f, f->mismatch.cause);
        bool is_all_copied = __builtin_popcountll(f->fitting.copied) == OPERANDS;
        cause = !cause && is_all_copied ? f->mismatch.cause : cause;
    }
    refuse(f, cause ? cause : f->mismatch.cause);
}
