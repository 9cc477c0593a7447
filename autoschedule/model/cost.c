/* What a tile costs: its instructions over the rates at which the core can issue them. */
#include "autoschedule/cost.h"

#include "autoschedule/product.h"
#include "schedule/inner_sum.h"

#include <math.h>

enum {
    VISIT_CYCLES = 10, /* to start a reduction loop and to see it end */
    SPARE_REGISTERS = 4,
    MOST_INSTRUCTIONS = 700,
    /* A tile of this many instructions counts as twice as slow, for its time to compile. */
    DOUBLING_INSTRUCTIONS = 2500,
    SMALL_TILE = 40,
    SHAPE_INSTRUCTIONS = 25, /* to choose among the shapes of a tile, and to start each */
};

double tn_count_instructions(tn_work w) {
    return w.multiplies + w.shuffles + w.operations + w.loads + w.stores + w.scalars;
}

/* The busiest unit sets the pace, and the others get in its way a little. */
double tn_issue_cycles(const tn_rates *r, tn_work w, double least) {
    double bounds[] = {w.multiplies / r->multiplies,
                       w.shuffles / r->shuffles,
                       (w.multiplies + w.shuffles + w.operations) / r->operations,
                       w.loads / r->loads,
                       w.stores / r->stores,
                       tn_count_instructions(w) / r->instructions};
    for (int i = 0; i < TN_COUNT(bounds); i++)
        least = fmax(least, bounds[i]);
    return least + (tn_count_instructions(w) - w.multiplies) / 10;
}

int tn_tile_points(const tn_tiling *t, tn_set dimensions) {
    int points = 1;
    for (dimensions &= t->lanes | t->unrolled; dimensions; dimensions &= dimensions - 1)
        points *= t->widths[__builtin_ctzll(dimensions)];
    return points;
}

/* One shape of a tile: the whole one, or one at an edge. */
typedef struct body {
    const tn_model *m;
    const tn_tiling *t;
    const int *widths;
    tn_set packed;
    double vectors; /* that its lanes fill */
    tn_set moving;  /* the dimension of the innermost loop around it */
    double trips;   /* of that loop */
    bool is_narrow; /* its lanes are those of the model's narrow sum */
} body;

/* How many vectors the tile has of a value that varies along these dimensions. */
static double count(const body *b, tn_set varies, const double *shared) {
    double n = varies & b->t->lanes ? b->vectors : 1;
    for (tn_set rest = varies & b->t->unrolled; rest; rest &= rest - 1) {
        int d = __builtin_ctzll(rest);
        n *= b->widths[d] - (shared ? shared[d] * (b->widths[d] - 1) : 0);
    }
    return n;
}

/* By how many taps of `r` one step of `x` moves the access, if their windows overlap; else 0. */
static int64_t shift_of(const tn_model *m, const int *widths, int access, int r, int x) {
    int64_t tap = m->dimensions.items[r]->steps[access],
            step = m->dimensions.items[x]->steps[access];
    return tap && step != TN_UNEVEN && step % tap == 0 && step / tap < widths[r] ? step / tap : 0;
}

tn_set tn_sliding_taps(const tn_model *m, const tn_tiling *t) {
    tn_set found = 0;
    for (tn_set taps = t->unrolled & m->reducing; taps; taps &= taps - 1)
        for (tn_set rest = t->unrolled & ~m->reducing; rest; rest &= rest - 1)
            for (int a = 1; a < m->v->accesses.count; a++)
                if (shift_of(m, t->widths, a, __builtin_ctzll(taps), __builtin_ctzll(rest)))
                    found |= taps & -taps;
    return found;
}

/* Of X[x + r], four values of x and three of r make only six different reads. */
static double overlap(const body *b, int access) {
    const tn_model *m = b->m;
    tn_set unrolled = m->varies[access] & b->t->unrolled;
    const tn_dimension *spaced = b->t->spaced;
    double share = spaced && spaced->steps[access] == 1 && b->t->across->steps[access] == 1
                       ? (b->vectors + 1) / (2 * b->vectors)
                       : 1;
    /* The channels of a pixel share a gather. */
    for (tn_set rest = b->t->accesses[access].scalars ? unrolled : 0; rest; rest &= rest - 1) {
        int d = __builtin_ctzll(rest);
        if (m->dimensions.items[d]->steps[access] == 1)
            share /= fmin(b->widths[d], fmax(4.0 / (double)m->v->accesses.items[access].size, 1));
    }
    for (tn_set taps = unrolled & m->reducing; taps; taps &= taps - 1)
        for (tn_set rest = unrolled & ~m->reducing; rest; rest &= rest - 1) {
            int r = __builtin_ctzll(taps), x = __builtin_ctzll(rest);
            int64_t shift = shift_of(m, b->widths, access, r, x);
            if (shift)
                share *= (double)((b->widths[x] - 1) * shift + b->widths[r]) /
                         (b->widths[x] * b->widths[r]);
        }
    return share;
}

static double count_totals(const body *b) {
    double rows = b->t->instruction ? b->t->instruction->rows : 1;
    return ceil(count(b, ~b->m->reducing | b->t->lanes, NULL) / rows);
}

/* The vectors that wait in registers for a later copy of an unrolled loop, beside the totals. */
static double count_held(const body *b) {
    const tn_model *m = b->m;
    tn_set taps = b->t->unrolled & m->reducing, free = b->t->unrolled & ~m->reducing;
    tn_set first = b->t->roles && free & b->t->roles->rows ? free & b->t->roles->rows : free;
    first &= -first;
    double held = 0;
    for (int a = 1; first && a < m->v->accesses.count; a++) {
        double part = !(m->varies[a] & first)     ? 1.0 / m->products
                      : taps && overlap(b, a) < 1 ? b->widths[__builtin_ctzll(first)]
                                                  : m->shared_reads[__builtin_ctzll(first)];
        if (m->varies[a] & b->moving)
            held += part * count(b, m->varies[a] & ~first & ~taps, m->shared_reads);
    }
    return held;
}

/* Prepared weights stay narrow. A vector load widens them for free, and a broadcast does not. */
static bool is_widened_alone(const body *b, int access) {
    const tn_tiling *t = b->t;
    const tn_access *a = &b->m->v->accesses.items[access];
    return t->instruction && access == t->roles->largest_a &&
           a->size < tn_type_size(t->instruction->a) && tn_is_constant(b->m->v->s, a->read);
}

/* The work of one iteration of the innermost loop. What stays the same in that loop is done before
 * it, as far as the `free` registers can keep it. */
static tn_work step_work(const body *b, double free) {
    const tn_model *m = b->m;
    const tn_instruction *instruction = b->t->instruction;
    tn_work work = {0};
    double invariant = 0;
    for (int a = 1; a < m->v->accesses.count; a++) {
        double n = count(b, m->varies[a], m->shared_reads) * overlap(b, a);
        n /= instruction && !(m->varies[a] & b->t->lanes) ? instruction->rows : 1;
        bool moves = m->varies[a] & b->moving;
        tn_add_work(&work, moves ? n : n / b->trips,
                    b->packed & tn_set_of(a) ? (tn_work){.loads = 1} : b->t->accesses[a]);
        work.shuffles += is_widened_alone(b, a) ? 2 * n : 0;
        invariant += moves || !(m->operands & tn_set_of(a)) ? 0 : n;
    }
    work.loads += fmax(invariant - fmax(free, 0), 0);
    if (instruction)
        tn_add_work(&work, count_totals(b),
                    (tn_work){.multiplies = 1, .operations = instruction->operands[0] != 'c'});
    if (b->is_narrow)
        tn_add_work(&work, count_totals(b),
                    (tn_work){.multiplies = 1, .operations = 1 + m->narrow_operations});
    for (int i = 0; !instruction && !b->is_narrow && i < m->classes.count; i++) {
        tn_operation_class class = m->classes.items[i];
        tn_add_work(&work,
                    count(b, class.varies, m->shared_operations) /
                        (class.varies & b->moving ? 1 : b->trips),
                    class.work);
    }
    return work;
}

static bool is_power_of_two(int n) {
    return !(n & (n - 1));
}

int tn_rows_folded_together(const tn_model *m, const tn_tiling *t) {
    const tn_stage_view *v = m->v;
    if (!t->lanes || t->lanes != tn_set_of(t->across->number) || !(t->lanes & m->reducing) ||
        !t->unrolled || t->unrolled & m->reducing || v->carrier || tn_is_tracking(v->stage))
        return 0;
    /* A product would take this for as good as a register tile, which it is not. */
    bool is_rival = !t->across->is_fixed || t->unrolled & (t->unrolled - 1);
    if (is_rival && v->plain.count > 1 && tn_is_contraction(v->s->c, v->stage))
        return 0;
    const tn_dimension *d = v->plain.items[v->plain.count - 1];
    int rows = tn_tile_points(t, tn_set_of(d->number)), width = tn_tile_points(t, t->lanes);
    bool fits = rows > 1 && is_power_of_two(rows) && is_power_of_two(width) && width >= v->lanes;
    return fits && tn_index_is(d->strides[TN_OUTPUT], 1) ? rows : 0;
}

/* Finishing the tile: lanes that share a total are folded, and the results are stored. */
static tn_work finish_work(const body *b, tn_work store) {
    const tn_stage_view *v = b->m->v;
    double totals = count_totals(b), results = totals;
    tn_work work = {0};
    double rows = fmin(tn_rows_folded_together(b->m, b->t), totals / b->vectors);
    if (rows) {
        /* Each fold joins the halves of two vectors, until one is left. */
        double groups = totals / b->vectors / rows, last = fmax(log2(v->lanes / rows), 0);
        results = groups * ceil(rows / v->lanes);
        work = (tn_work){.shuffles = groups * (2 * (rows - 1) + last),
                         .operations = totals + groups * last};
    } else if (b->t->lanes & b->m->reducing) {
        double lanes = fmin(tn_tile_points(b->t, b->t->lanes & b->m->reducing), v->lanes);
        double kept = tn_tile_points(b->t, b->t->lanes & ~b->m->reducing);
        double folds = kept >= v->lanes ? 0 : ceil(log2(lanes)) * (kept > 1 ? 2 : 1);
        results /= b->vectors / ceil(kept / v->lanes);
        /* An extreme's place goes through a fold of its own. */
        tn_add_work(&work, results * (tn_is_tracking(v->stage) ? 3 : 1),
                    (tn_work){.shuffles = folds, .operations = folds + totals / results});
    }
    tn_add_work(&work, results, store);
    /* Each row of the tile ends in a cache line that the next tile must fetch again. */
    if (!v->stage->reduction && b->t->lanes)
        work.stores += 2 * tn_straddling(b->m, b->t, TN_OUTPUT) * results / b->vectors;
    work.operations += results * b->m->epilogue;
    return work;
}

/* The cycles for which each step must wait on the one before. Short chains overlap. */
static double chain_cycles(const body *b, double steps, double size) {
    const tn_model *m = b->m;
    const tn_stage *stage = m->v->stage;
    bool is_slow = tn_type_is_float(stage->type) || b->t->instruction;
    double links = tn_tile_points(b->t, b->t->unrolled & m->reducing) * m->products;
    if (m->v->carrier && b->moving == tn_set_of(m->v->carrier->number)) {
        /* A row of several tiles goes through memory, where a load waits some eight latencies for
         * the masked store of the row before. The tiles of the row share that wait. */
        const tn_dimension *row = b->t->across;
        double tiles = row && !row->is_fixed ? (double)tn_tiles_along(b->t, row) : 1;
        return m->rates->latency * (tiles > 1 ? fmax(8 / tiles, 2) : 2);
    }
    /* Two tests and a choice. */
    if (tn_is_tracking(stage))
        return 2.5 * m->rates->latency * links;
    double exposed = b->t->roles ? 1 : fmin(1, steps * size / m->rates->window);
    return stage->reduction ? (is_slow ? m->rates->latency + 1 : 1) * links * exposed : 0;
}

static bool is_plain_product(const tn_node *term) {
    return term->op == TN_OP_MUL && term->operands[0] != term->operands[1];
}

/* What a product's tile needs beside its totals and one row of `b`: first of all, the broadcast. */
static int count_spare_registers(const body *b) {
    const tn_target *target = b->m->v->s->target;
    const tn_tiling *t = b->t;
    bool adds_apart = !target->has_fma || (t->instruction && t->instruction->operands[0] != 'c');
    /* LLVM can fill all of 16 registers only with plain multiply-adds, and no edge. */
    bool is_plain = !t->instruction && tn_type_is_float(b->m->v->stage->type) &&
                    b->m->sum == b->m->v->stage && is_plain_product(b->m->sum->body) &&
                    b->vectors == 3 && t->across->is_fixed &&
                    t->across->extent % t->widths[t->across->number] == 0;
    /* A term that joins its operands first, as a distance does, takes one more. */
    bool joins = !t->instruction && b->m->products == 1 && !is_plain_product(b->m->sum->body);
    return 1 + (adds_apart || (target->vector_registers <= 16 && !is_plain)) + joins;
}

static bool fits_registers(const body *b, double totals) {
    const tn_target *target = b->m->v->s->target;
    const tn_tiling *t = b->t;
    if (!t->roles)
        return totals * (tn_is_tracking(b->m->v->stage) ? 3 : 1) <=
               target->vector_registers - SPARE_REGISTERS;
    double rows = ceil(tn_tile_points(t, t->roles->rows) /
                       (double)(t->instruction ? t->instruction->rows : 1));
    int spare = count_spare_registers(b);
    double held = target->has_lane_fma ? rows + fmin(totals / rows, 2)
                                       : fmax(count_held(b), totals / rows) + spare;
    /* With several products, LLVM broadcasts for all the rows at once. */
    held += b->m->products > 1 && !target->has_lane_fma ? rows : 0;
    return totals * (1 + tn_inner_levels(b->m->v->stage)) + held <= target->vector_registers;
}

typedef struct price {
    double cycles, visit_cycles, size;
} price;

static price price_body(body *b, tn_work store) {
    const tn_model *m = b->m;
    const tn_tiling *t = b->t;
    const tn_target *target = m->v->s->target;
    double lanes = 1, steps = 1;
    int narrow = tn_narrow_sum_lanes(m->narrow, tn_tile_points(t, t->lanes), m->v->lanes);
    b->is_narrow = narrow && !(t->lanes & ~m->reducing);
    for (int a = 1; b->is_narrow && a < m->v->accesses.count; a++)
        b->is_narrow = !t->accesses[a].shuffles && !t->accesses[a].scalars;
    int width = b->is_narrow ? narrow : m->v->lanes;
    TN_EACH (d, m->dimensions) {
        lanes *= t->lanes & tn_set_of(d_at) ? b->widths[d_at] : 1;
        /* The last step of a reduction's lanes takes only the vectors that it needs. */
        if (d->loop->reduces)
            steps *= t->lanes & tn_set_of(d_at) && b->widths[d_at] > width
                         ? ceil((double)d->extent / width) * width / b->widths[d_at]
                         : (double)tn_tiles_along(t, d);
    }
    steps = t->instruction ? ceil(steps / t->instruction->depth) : fmax(steps, 1);
    b->vectors = ceil(lanes / (t->instruction ? t->instruction->columns : width));
    double totals = m->v->stage->reduction ? count_totals(b) : 0;
    if (!fits_registers(b, totals))
        return (price){.cycles = INFINITY};
    double free =
        target->vector_registers - totals - count_held(b) - (t->roles ? 0 : SPARE_REGISTERS / 2);
    tn_work work = step_work(b, free), finish = finish_work(b, store);
    double size = tn_count_instructions(work), spills = t->roles ? 0 : fmax(-free, 0) / 2;
    if (!(b->moving & m->reducing)) {
        tn_add_work(&work, 1, finish);
        return (price){tn_issue_cycles(m->rates, work, chain_cycles(b, 1, size)) + spills + 0.5, 0,
                       size};
    }
    double streamed = t->roles ? tn_panel_cycles(m, t, totals) : 0;
    double step = tn_issue_cycles(m->rates, work, fmax(chain_cycles(b, steps, size), streamed));
    /* A vector is more to load than the element that is broadcast against it. */
    step += t->roles ? totals / count(b, t->roles->rows, NULL) / 24 : 0;
    /* The two folds of a tracking tile are one long chain. */
    double folding = tn_is_tracking(m->v->stage) && t->lanes & m->reducing
                         ? 3 * m->rates->latency * log2(m->v->lanes)
                         : 0;
    double visit =
        tn_issue_cycles(m->rates, finish, folding) + (t->roles ? VISIT_CYCLES : VISIT_CYCLES / 3.0);
    double visits = t->roles ? fmax(steps / TN_TYPICAL_PASS, 1) : 1;
    return (price){steps * (step + spills + 0.1) + visits * visit, visit, size};
}

bool tn_price_tiling(const tn_model *m, tn_tiling *t) {
    int widths[TN_MOST_DIMENSIONS];
    body b = {m, t, widths, t->roles ? tn_packed_reads(m, t) : 0, .trips = 1};
    const tn_dimension *ragged[TN_MOST_DIMENSIONS];
    int edges = 0;
    double tiles = 1;
    TN_EACH (d, m->dimensions) {
        int64_t count = tn_tiles_along(t, d);
        widths[d_at] = t->widths[d_at];
        if (count > 1 || !d->is_fixed) {
            b.moving = tn_set_of(d_at);
            b.trips = (double)count;
        }
        /* Run-time extents are taken to have no edge. */
        if (!d->loop->reduces && d->is_fixed && d->extent % widths[d_at] && count > 1)
            ragged[edges++] = d;
        else if (!d->loop->reduces)
            tiles *= d->is_fixed ? (double)count : fmax((double)d->extent / widths[d_at], 1);
    }
    b.moving = b.moving ? b.moving : ~m->reducing;
    tn_work store = t->transposed ? (tn_work){.stores = 1} : tn_price_store(m, t);
    double size = 0;
    t->cycles = t->visit_cycles = 0;
    for (unsigned edge = 0; edge < 1U << edges; edge++) {
        double count = tiles;
        for (int i = 0; i < edges; i++) {
            int whole = t->widths[ragged[i]->number];
            widths[ragged[i]->number] = edge >> i & 1 ? (int)(ragged[i]->extent % whole) : whole;
            count *= edge >> i & 1 ? 1 : floor((double)ragged[i]->extent / whole);
        }
        price p = price_body(&b, store);
        if (isinf(p.cycles))
            return false;
        t->cycles += count * p.cycles;
        t->visit_cycles += count * p.visit_cycles;
        size += fmax(p.size - SMALL_TILE, 0);
    }
    /* A reduction of unknown length may be far too short for its lanes. */
    t->cycles *= t->across && t->across->loop->reduces && !t->across->is_fixed &&
                         t->widths[t->across->number] > 4
                     ? 1.4
                     : 1;
    /* Of equal tiles, the one whose rows fall in different sets of L1 is the better. */
    const double tie_break = 1.005;
    TN_EACH (d, m->v->plain)
        if (t->roles && t->roles->rows & t->unrolled & tn_set_of(d->number) &&
            tn_steps_by(m->v, d, t->roles->largest_a, TN_PAGE_BYTES))
            t->cycles *= tie_break;
    t->cycles += t->roles ? tn_packing_cycles(m, t, b.packed) : 0;
    t->cycles *= 1 + (size + SHAPE_INSTRUCTIONS * ((1 << edges) - 1)) / DOUBLING_INSTRUCTIONS;
    return size <= MOST_INSTRUCTIONS || (!t->unrolled && b.vectors <= 1);
}
