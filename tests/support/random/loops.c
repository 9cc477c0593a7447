/* Random steps on one stage's loops. */
#include "tests/support/random/plan.h"

#include <string.h>

/* These keep the generated code, and so the time to compile it, small. A plan with
 * `has_small_tiles` gets a third of each. */
enum { MOST_UNROLLED = 12, MOST_LANES = 96, MOST_IN_TILE = 400 };

uint64_t axes_in(const tn_term *term) {
    uint64_t axes = 0;
    if (term->op == TN_OP_SYMBOL && term->symbol->kind == TN_SYMBOL_AXIS)
        axes = axis_bit(term->symbol);
    TN_EACH (operand, term->operands)
        axes |= axes_in(operand);
    return axes;
}

const char *plan_name(plan *p, char letter) {
    return tn_format(p->c, "%c%d", letter, ++p->name_count);
}

static void remove_loop(nest *n, int at) {
    loop *loops = n->loops.items;
    memmove(&loops[at], &loops[at + 1], (size_t)(--n->loops.count - at) * sizeof *loops);
}

static void insert_loop(plan *p, nest *n, int at, loop l) {
    TN_PUSH(p->c, n->loops, l);
    loop *loops = n->loops.items;
    memmove(&loops[at + 1], &loops[at], (size_t)(n->loops.count - 1 - at) * sizeof *loops);
    loops[at] = l;
}

static int random_factor(plan *p) {
    return DICE_INT(p->dice, 1, 2, 2, 3, 3, 4, 4, 4, 5, 6, 7, 8, 8, 8, 12, 16, 16, 20, 32, 64);
}

/* Leaves the outer part in the loop's place, and gives the inner. */
static loop split(plan *p, nest *n, int at, int factor) {
    loop *outer = &n->loops.items[at], inner = *outer;
    const char *old = outer->name;
    outer->name = plan_name(p, *old);
    outer->extent = (outer->extent + factor - 1) / factor;
    inner.name = plan_name(p, *old);
    inner.extent = factor;
    inner.is_constant = true;
    STEP(p, "%s, %s = %s.split(%s, %d)", outer->name, inner.name, n->name, old, factor);
    return inner;
}

static void fuse(plan *p, nest *n, int at) {
    loop *a = &n->loops.items[at], b = a[1];
    bool is_mixed = a->is_mixed || b.is_mixed || a->is_reduction != b.is_reduction;
    if (is_mixed && dice_chance(p->dice, 70))
        return;
    loop fused = {plan_name(p, 'f'),
                  a->extent * b.extent,
                  a->axes | b.axes,
                  a->is_constant && b.is_constant,
                  a->is_reduction || b.is_reduction,
                  .is_mixed = is_mixed,
                  .is_ordered = a->is_ordered || b.is_ordered};
    STEP(p, "%s = %s.fuse(%s, %s)", fused.name, n->name, a->name, b.name);
    *a = fused;
    remove_loop(n, at + 1);
}

static void write_reorder(plan *p, const nest *n, uint64_t places) {
    tn_text names = {0};
    TN_EACH (l, n->loops)
        if (places >> l_at & 1)
            tn_append(p->c, &names, "%s%s", names.count ? ", " : "", l.name);
    if (places & (places - 1))
        STEP(p, "%s.reorder(%s)", n->name, names.items);
}

void reorder_loops(plan *p, nest *n) {
    uint64_t places = 0;
    for (int swaps = dice_between(p->dice, 1, 3); swaps; swaps--) {
        int a = dice_between(p->dice, 0, n->loops.count - 1);
        int b = dice_between(p->dice, 0, n->loops.count - 1);
        loop l = n->loops.items[a];
        n->loops.items[a] = n->loops.items[b];
        n->loops.items[b] = l;
        places |= (uint64_t)1 << a | (uint64_t)1 << b;
    }
    write_reorder(p, n, places);
}

void shape_loops(plan *p, nest *n, int count) {
    for (; count && n->loops.count; count--) {
        int choice = dice_between(p->dice, 0, 99),
            at = dice_between(p->dice, 0, n->loops.count - 1);
        if (choice < 50 && !n->loops.items[at].is_mixed)
            insert_loop(p, n, at + 1, split(p, n, at, random_factor(p)));
        else if (choice < 75 && n->loops.count > 1)
            fuse(p, n, at ? at - 1 : 0);
        else
            reorder_loops(p, n);
    }
}

bool split_for_tile(plan *p, nest *n, bool is_reduction, uint64_t axes, int factor,
                    loop_list *tile) {
    int found = -1;
    TN_EACH (l, n->loops)
        if (l.is_reduction == is_reduction && !l.is_mixed && l.axes & axes &&
            (found < 0 || dice_chance(p->dice, 70)))
            found = l_at;
    if (found < 0)
        return false;
    if (factor) {
        TN_PUSH(p->c, *tile, split(p, n, found, factor));
    } else {
        TN_PUSH(p->c, *tile, n->loops.items[found]);
        remove_loop(n, found);
    }
    return true;
}

void put_innermost(plan *p, nest *n, loop_list tile) {
    TN_EACH (l, tile)
        TN_PUSH(p->c, n->loops, l);
    write_reorder(p, n, ((uint64_t)1 << n->loops.count) - 1);
}

void put_inside_shaped_loops(plan *p, nest *n, loop_list tile) {
    put_innermost(p, n, tile);
    n->loops.count -= tile.count;
    shape_loops(p, n, dice_between(p->dice, 0, 2));
    n->hosting = n->loops.count;
    TN_EACH (l, tile)
        TN_PUSH(p->c, n->loops, l);
}

int shape_tile(plan *p, nest *n) {
    loop_list tile = {0};
    uint64_t free_axes = UINT64_MAX;
    if (split_for_tile(p, n, false, free_axes, DICE_INT(p->dice, 3, 4, 8, 8, 16, 16, 24, 32),
                       &tile))
        free_axes &= ~tile.items[0].axes;
    if (dice_chance(p->dice, 75))
        split_for_tile(p, n, false, free_axes, DICE_INT(p->dice, 1, 2, 3, 4, 4, 6, 8), &tile);
    if (dice_chance(p->dice, 85))
        split_for_tile(p, n, true, UINT64_MAX, DICE_INT(p->dice, 0, 0, 0, 2, 4, 5, 16), &tile);
    loop_list reversed = {0};
    for (int at = tile.count - 1; at >= 0; at--)
        TN_PUSH(p->c, reversed, tile.items[at]);
    put_innermost(p, n, dice_chance(p->dice, 80) ? reversed : tile);
    return tile.count;
}

void mark_loops(plan *p, nest *n, int percent) {
    int64_t unrolled = 1, lanes = 1;
    int vectors = 0, shrinking = p->has_small_tiles ? 3 : 1;
    for (int at = n->loops.count - 1; at >= 0; at--, percent = percent * 3 / 4) {
        loop *l = &n->loops.items[at];
        if (!l->is_constant || l->is_mixed ||
            l->extent * unrolled * lanes * shrinking > MOST_IN_TILE ||
            !dice_chance(p->dice, percent))
            continue;
        bool follows_vector = at + 1 < n->loops.count && l[1].is_vector;
        int vector_percent = !vectors ? 75 : vectors == 1 && follows_vector ? 35 : 0;
        if (n->is_block || (l->is_ordered && l->is_reduction))
            vector_percent /= 3;
        if (l->extent * shrinking <= MOST_LANES && dice_chance(p->dice, vector_percent)) {
            STEP(p, "%s.vectorize(%s)", n->name, l->name);
            l->is_marked = l->is_vector = true;
            lanes *= l->extent;
            vectors++;
            n->hosting = at;
        } else if (l->extent * unrolled * shrinking <= MOST_UNROLLED) {
            STEP(p, "%s.unroll(%s)", n->name, l->name);
            l->is_marked = true;
            unrolled *= l->extent;
        }
    }
}

void mark_parallel(plan *p, nest *n) {
    for (int at = 0; at < n->hosting; at++) {
        loop *l = &n->loops.items[at];
        bool is_likely = !l->is_reduction || (l->is_ordered && dice_chance(p->dice, 30));
        if (!l->is_marked && is_likely && dice_chance(p->dice, 60)) {
            STEP(p, "%s.parallel(%s%s)", n->name, l->name,
                 DICE_WORD(p->dice, "", "", ", 10", ", 500"));
            l->is_marked = true;
            return;
        }
    }
}

const char *write_copy(plan *p, nest *n, const char *step, const tn_term *read, int depth) {
    const char *name = plan_name(p, 'P');
    STEP(p, "%s = %s.%s(%s%s%s)", name, n->name, step, read->array->name, depth ? ", " : "",
         depth ? n->loops.items[depth - 1].name : "");
    TN_PUSH(p->c, n->copies, (copy){read->array, depth});
    return name;
}
