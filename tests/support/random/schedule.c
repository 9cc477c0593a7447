/* Where each stage is computed, and what it copies. Readers are scheduled before what they read. */
#include "tests/support/random/plan.h"

#include <math.h>

/* Computing a stage inside another may repeat it; this bounds the points in all. */
static const double MOST_WORK = 2e7;

static bool is_read_by(const nest *n, const nest *reader) {
    TN_EACH (read, reader->reads)
        if (read->array == n->definition->array)
            return true;
    return false;
}

static double iterations(const nest *n, int depth) {
    double count = 1;
    for (int at = 0; at < depth; at++)
        count *= fmax((double)n->loops.items[at].extent, 1);
    return count;
}

static int loops_around(const nest *n, const nest *host) {
    if (n->host)
        return n->host == host ? n->depth : loops_around(n->host, host);
    if (n->home)
        return n->home == host ? host->loops.count : loops_around(n->home, host);
    return 0;
}

/* How many of the host's loops enclose every reader of `n`. */
static int depth_of_readers(const plan *p, const nest *n, const nest *host) {
    int depth = host->hosting;
    TN_EACH (each, host->copies)
        if (each.source == n->definition->array && each.depth < depth)
            depth = each.depth;
    /* The extreme itself is a stage of its own, and a second reader. */
    tn_op reduction = host->is_block ? TN_OP_NONE : host->definition->reduction;
    if (tn_op_gives_place(reduction))
        depth = 0;
    TN_EACH (reader, p->nests) {
        if (reader == host || reader == n || !is_read_by(n, reader))
            continue;
        int enclosing = loops_around(reader, host);
        depth =
            (int)fmin(depth, reader->is_inlined ? depth_of_readers(p, reader, host) : enclosing);
    }
    return depth;
}

static void consider_host(plan *p, nest *n, nest *host) {
    int depth =
        host == n || (host->is_block && loops_around(n, host)) ? 0 : depth_of_readers(p, n, host);
    if (!depth || (n->host && dice_chance(p->dice, 60)))
        return;
    depth = dice_between(p->dice, 1, depth);
    double repeats = host->repeats * iterations(host, depth);
    if (repeats * iterations(n, n->loops.count) <= MOST_WORK) {
        n->host = host;
        n->depth = depth;
        n->repeats = repeats;
    }
}

static void place_inside_reader(plan *p, nest *n) {
    bool is_read = false;
    TN_EACH (reader, p->nests)
        is_read |= reader != n && is_read_by(n, reader);
    TN_EACH (host, p->nests)
        if (is_read)
            consider_host(p, n, host);
    TN_EACH (host, p->blocks)
        if (is_read)
            consider_host(p, n, host);
    if (!n->host)
        return;
    const loop *loops = n->host->loops.items;
    const nest *outer = n->host->home;
    STEP(p, "%s.compute_at(%s, %s)", n->name, n->host->name, loops[n->depth - 1].name);
    if (outer && dice_chance(p->dice, 20))
        STEP(p, "%s.store_at(%s, %s)", n->name, outer->name, DICE_ITEM(p->dice, outer->loops).name);
    else if (dice_chance(p->dice, n->depth > 1 ? 50 : 5))
        STEP(p, "%s.store_at(%s, %s)", n->name, n->host->name,
             loops[dice_between(p->dice, 0, n->depth > 1 ? n->depth - 2 : 0)].name);
}

static bool reads_elementwise(const nest *reader, const nest *n) {
    TN_EACH (read, reader->reads) {
        uint64_t axes = 0;
        TN_EACH (index, read->operands)
            axes |= index->op == TN_OP_SYMBOL ? axes_in(index) : 0;
        if (read->array == n->definition->array &&
            (read->fill || __builtin_popcountll(axes) != reader->loops.count ||
             read->operands.count != reader->loops.count))
            return false;
    }
    return true;
}

static bool become_epilogue(plan *p, nest *reader) {
    TN_EACH (n, p->nests) {
        int readers = 0;
        TN_EACH (other, p->nests)
            readers += is_read_by(n, other);
        if (n->definition->reduction && readers == 1 && n != reader && !n->is_updated &&
            n->home == reader->home && is_read_by(n, reader) && reads_elementwise(reader, n)) {
            n->epilogue = reader;
            return true;
        }
    }
    return false;
}

/* The loops of a pack are those inside `depth` that the read depends on. */
static loop_list loops_of_pack(plan *p, const nest *n, const tn_term *read, int depth) {
    loop_list loops = {0};
    TN_EACH (l, n->loops)
        if (l_at >= depth && l.axes & axes_in(read))
            TN_PUSH(p->c, loops, (loop){l.name, l.extent, l.axes, .is_constant = l.is_constant});
    return loops;
}

static loop_list loops_of_window(plan *p, const tn_term *read) {
    loop_list loops = {0};
    for (int d = 0; d < read->operands.count; d++)
        TN_PUSH(p->c, loops, (loop){.name = tn_format(p->c, "d%d", d), .extent = 8, .axes = 1});
    return loops;
}

static void shape_and_mark(plan *p, nest *n) {
    shape_loops(p, n, dice_between(p->dice, 0, 2));
    n->hosting = n->loops.count;
    mark_loops(p, n, 60);
    if (dice_chance(p->dice, 15))
        mark_parallel(p, n);
}

static void copy_operand(plan *p, nest *n, const tn_term *read) {
    TN_EACH (each, n->copies)
        if (each.source == read->array && dice_chance(p->dice, 85))
            return;
    bool is_window = dice_chance(p->dice, read->fill ? 70 : 35);
    int depth = dice_between(p->dice, 0, n->hosting);
    nest made = {.name = write_copy(p, n, is_window ? "window" : "pack", read, depth)};
    made.loops = is_window ? loops_of_window(p, read) : loops_of_pack(p, n, read, depth);
    if (!depth && !is_window && n->host && dice_chance(p->dice, 60))
        STEP(p, "%s.compute_at(%s, %s)", made.name, n->host->name,
             n->host->loops.items[dice_between(p->dice, 0, n->depth - 1)].name);
    if (dice_chance(p->dice, 25))
        shape_and_mark(p, &made);
}

static const char *hosting_loop(plan *p, const nest *n) {
    return n->loops.items[dice_between(p->dice, 0, n->hosting - 1)].name;
}

static void take_subtotals(plan *p, const nest *n) {
    for (int at = dice_between(p->dice, 0, n->hosting); at < n->hosting; at++)
        if (n->loops.items[at].is_reduction && !n->loops.items[at].is_mixed) {
            STEP(p, "%s.subtotal(%s)", n->name, n->loops.items[at].name);
            return;
        }
}

static void move_data(plan *p, nest *n) {
    if (dice_chance(p->dice, 25))
        take_subtotals(p, n);
    int percent = dice_chance(p->dice, 45) ? 120 / (n->reads.count + 1) : 0;
    TN_EACH (read, n->reads)
        if (read->operands.count && dice_chance(p->dice, percent))
            copy_operand(p, n, read);
    if (n->hosting && dice_chance(p->dice, n->definition->reduction ? 25 : 6))
        STEP(p, "%s = %s.cache_write(%s)", plan_name(p, 'L'), n->name, hosting_loop(p, n));
    if (n->hosting && n->reads.count && dice_chance(p->dice, 8))
        STEP(p, "%s.prefetch(%s, %s, %d)", n->name,
             dice_chance(p->dice, 20) ? n->name : DICE_ITEM(p->dice, n->reads)->array->name,
             hosting_loop(p, n), DICE_INT(p->dice, 1, 2, 8));
    if (n->definition->array->role == TN_ROLE_OUTPUT && dice_chance(p->dice, 12))
        STEP(p, "%s.stream(%s)", n->name, DICE_WORD(p->dice, "", "", "64", "2000"));
}

/* The stage that rfactor makes takes over the reads and the body, and is all that `n`
 * then reads. */
static nest *partial_nest(plan *p, nest *n) {
    tn_array *array = TN_MAKE(p->c, tn_array, plan_name(p, 'R'), TN_ROLE_TEMPORARY,
                              .type = n->definition->array->type);
    tn_definition *taken = tn_duplicate(p->c, n->definition, sizeof *taken);
    taken->array = array;
    taken->accumulates = false;
    nest *partial =
        TN_MAKE(p->c, nest, array->name, taken, n->reads, .home = n->home, .repeats = 1);
    n->reads = (tn_terms){0};
    TN_PUSH(p->c, n->reads, TN_MAKE(p->c, tn_term, TN_OP_READ, .array = array));
    TN_PUSH(p->c, p->nests, partial);
    return partial;
}

/* rfactor on the loop of a `for`: the private totals take over the loops. */
static void privatize(plan *p, nest *n, int at) {
    loop *l = &n->loops.items[n->loops.items[at].is_ordered ? at : n->loops.count - 1];
    const char *name = plan_name(p, 'R');
    STEP(p, "%s = %s.rfactor(%s)", name, n->name, l->name);
    l->is_reduction = false;
    n->name = name;
}

/* The partial stage has all the loops; the stage itself keeps its own and the factored one. */
static nest *factor_reduction(plan *p, nest *n) {
    loop_list factored = {0}, kept = {0};
    if (!split_for_tile(p, n, true, UINT64_MAX, DICE_INT(p->dice, 0, 0, 2, 3, 4, 8, 16), &factored))
        return NULL;
    const char *name = factored.items[0].name;
    if (factored.items[0].is_ordered) {
        put_innermost(p, n, factored);
        privatize(p, n, dice_chance(p->dice, 50) ? n->loops.count - 1 : 0);
        return NULL;
    }
    put_innermost(p, n, factored);
    if (dice_chance(p->dice, 50))
        reorder_loops(p, n);
    nest *partial = partial_nest(p, n);
    STEP(p, "%s = %s.rfactor(%s)", partial->name, n->name, name);
    TN_EACH (l, n->loops) {
        bool is_kept = !l.is_reduction || l.is_ordered || l.name == name;
        if (is_kept)
            TN_PUSH(p->c, kept, l);
        l.is_reduction = !is_kept;
        if (!l.is_ordered)
            TN_PUSH(p->c, partial->loops, l);
    }
    n->loops = kept;
    return partial;
}

static bool is_ordered(const nest *n) {
    TN_EACH (l, n->loops)
        if (l.is_ordered)
            return true;
    return false;
}

static bool tensorize(plan *p, nest *n) {
    if ((is_ordered(n) || n->is_updated) && dice_chance(p->dice, 70))
        return false;
    return (dice_chance(p->dice, 50) && tensorize_with_instruction(p, n)) ||
           (dice_chance(p->dice, 25) && tensorize_with_micro_kernel(p, n)) ||
           (dice_chance(p->dice, 25) && tensorize_with_own_intrinsic(p, n));
}

static void schedule_stage(plan *p, nest *n);

static void schedule_loops(plan *p, nest *n) {
    nest *partial = NULL;
    if (dice_chance(p->dice, 70))
        unsign_factor(p, n);
    if (!tensorize(p, n)) {
        shape_loops(p, n, DICE_INT(p->dice, 0, 0, 1, 1, 2, 3, 4, 6));
        if (dice_chance(p->dice, is_ordered(n) ? 30 : 15))
            partial = factor_reduction(p, n);
        bool is_tiled = dice_chance(p->dice, 45) && shape_tile(p, n);
        n->hosting = n->loops.count;
        mark_loops(p, n, is_tiled ? 95 : 55);
    }
    if (dice_chance(p->dice, 20))
        mark_parallel(p, n);
    move_data(p, n);
    if (partial)
        schedule_stage(p, partial);
}

static void schedule_stage(plan *p, nest *n) {
    bool is_temporary = n->definition->array->role == TN_ROLE_TEMPORARY &&
                        (!n->is_updated || dice_chance(p->dice, 5));
    bool is_reduction = n->definition->reduction != TN_OP_NONE;
    if (!n->epilogue && dice_chance(p->dice, 12))
        return;
    if (!is_reduction && dice_chance(p->dice, 45) && become_epilogue(p, n))
        return;
    if (is_temporary && !is_reduction && dice_chance(p->dice, 25)) {
        STEP(p, "%s.inline()", n->name);
        n->is_inlined = true;
        return;
    }
    if (is_temporary && !n->epilogue && dice_chance(p->dice, 75))
        place_inside_reader(p, n);
    if (!n->host && !n->home && dice_chance(p->dice, 15))
        STEP(p, "%s.compute_root()", n->name);
    schedule_loops(p, n);
    if (n->epilogue)
        STEP(p, "%s.epilogue(%s)", n->name, n->epilogue->name);
}

static void schedule_block(plan *p, nest *block) {
    if (dice_chance(p->dice, 50))
        shape_and_mark(p, block);
    block->hosting = block->loops.count;
}

/* The steps that one statement takes at a loop of the `for` that it shares with others. */
static void share_block(plan *p, const nest *block) {
    const loop *l = &DICE_ITEM(p->dice, block->loops);
    const char *copies = NULL;
    bool privatizes = dice_chance(p->dice, 60);
    TN_EACH (n, p->nests) {
        if (n->home != block || n->is_inlined || !n->definition)
            continue;
        if (privatizes && n->definition->accumulates)
            STEP(p, "%s = %s.rfactor(%s)", copies = plan_name(p, 'R'), n->name, l->name);
        else if (n->reads.count && dice_chance(p->dice, 15))
            STEP(p, "%s.prefetch(%s, %s, 2)", n->name, DICE_ITEM(p->dice, n->reads)->array->name,
                 l->name);
        else if (n->definition->reduction && dice_chance(p->dice, 25))
            STEP(p, "%s = %s.cache_write(%s)", plan_name(p, 'L'), n->name, l->name);
    }
    if (copies && !l->is_marked)
        STEP(p, "%s.parallel(%s)", copies, l->name);
}

static void parse(void *data) {
    sample_parse(data);
}

void random_schedule(tn_context *c, dice *d, const tn_target *target, trial *t) {
    sample s = {.trial = *t};
    plan p = {
        .c = c, .dice = d, .target = target, .sample = &s, .has_small_tiles = dice_chance(d, 70)};
    if (sample_attempt(&s, parse).verdict == VERDICT_AGREES) {
        find_nests(&p);
        TN_EACH (block, p.blocks)
            schedule_block(&p, block);
        for (int at = p.nests.count - 1; at >= 0; at--)
            schedule_stage(&p, p.nests.items[at]);
        TN_EACH (block, p.blocks)
            share_block(&p, block);
        t->schedule = p.steps.items;
        if (p.intrinsics.count)
            t->kernel = tn_format(c, "%s%s", p.intrinsics.items, t->kernel);
    }
    sample_release(&s);
}
