/* The index algebra against brute force: random expressions over random nests of loops, with
 * negative values, are evaluated at every point. */
#include "ir/index.h"
#include "tests/support/dice.h"
#include "tests/support/expect.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { SIZES = 2, VARS = 5, WORLDS = 150, FORMULAS = 12 };

typedef struct point {
    int64_t values[VARS];
} point;

/* A natural size, a signed one, and three loops whose bounds may depend on what is outside them. */
typedef struct world {
    tn_context c;
    dice dice;
    const tn_var *vars[VARS];
    TN_LIST(point) points;
} world;

/* An index, with its spelling and its value at each point as worked out without the algebra. */
typedef struct formula {
    const tn_index *index;
    const char *text;
    int64_t *values;
} formula;

static int64_t apply(int64_t kind, int64_t a, int64_t b) {
    int64_t quotient = b ? (int64_t)floor((double)a / (double)b) : 0;
    switch (kind) {
    case TN_ATOM_MUL: return a * b;
    case TN_ATOM_DIV: return quotient;
    case TN_ATOM_MOD: return b ? a - quotient * b : 0;
    case TN_ATOM_MIN: return a < b ? a : b;
    default: return a < b ? b : a;
    }
}

static int64_t value_at(const world *w, const tn_index *index, const point *p) {
    int64_t total = index->constant;
    for (int i = 0; i < index->count; i++) {
        const tn_atom *atom = index->summands[i].atom;
        int var = 0;
        while (atom->var && w->vars[var] != atom->var)
            var++;
        total += index->summands[i].factor *
                 (atom->var
                      ? p->values[var]
                      : apply(atom->kind, value_at(w, atom->left, p), value_at(w, atom->right, p)));
    }
    return total;
}

static const tn_index *constant(world *w, int least, int greatest) {
    return tn_index_constant(&w->c, dice_between(&w->dice, least, greatest));
}

static void add_loop(world *w, int at) {
    tn_context *c = &w->c;
    const tn_index *outer = w->vars[dice_between(&w->dice, 0, at - 1)]->index;
    const tn_index *size = w->vars[0]->index, *zero = tn_index_constant(c, 0);
    const tn_index *lower =
        DICE_PICK(&w->dice, const tn_index *, zero, zero, zero, constant(w, -5, 3), outer);
    const tn_index *rest = tn_index_add_scaled(c, tn_index_plus(c, size, -1), -2, outer);
    const tn_index *length =
        DICE_PICK(&w->dice, const tn_index *, constant(w, 0, 4), constant(w, 3, 3),
                  tn_index_floor_div(c, size, 3), tn_index_min(c, constant(w, 1, 3), rest));
    w->vars[at] = tn_var_new(c, tn_format(c, "%c", 'i' + at - SIZES), lower,
                             tn_index_add(c, lower, length), at - SIZES + 1);
}

static void add_points(world *w, point p, int at) {
    if (at == VARS) {
        TN_PUSH(&w->c, w->points, p);
        return;
    }
    int64_t last = value_at(w, w->vars[at]->upper, &p);
    for (p.values[at] = value_at(w, w->vars[at]->lower, &p); p.values[at] <= last; p.values[at]++)
        add_points(w, p, at + 1);
}

static void make_world(world *w, int seed) {
    *w = (world){.dice.seed = (uint64_t)seed};
    w->vars[0] = tn_var_new(&w->c, "N", tn_index_constant(&w->c, 0), NULL, 0);
    w->vars[1] = tn_var_new(&w->c, "S", NULL, NULL, 0);
    for (int at = SIZES; at < VARS; at++)
        add_loop(w, at);
    for (int n = 0; n < 12; n += dice_between(&w->dice, 1, 5))
        add_points(w, (point){{n, dice_between(&w->dice, -6, 6)}}, SIZES);
}

static formula leaf(world *w, int constant_percent) {
    int var = DICE_INT(&w->dice, 0, 1, 2, 2, 3, 3, 4, 4);
    bool is_constant = dice_chance(&w->dice, constant_percent);
    int number = DICE_INT(&w->dice, -8, -3, -2, -1, 0, 1, 2, 2, 3, 4, 4, 4, 6, 8, 12, 16);
    formula f = {is_constant ? tn_index_constant(&w->c, number) : w->vars[var]->index,
                 is_constant ? tn_format(&w->c, "%d", number) : w->vars[var]->name,
                 TN_NEW(&w->c, int64_t, w->points.count)};
    TN_EACH (p, w->points)
        f.values[p_at] = is_constant ? number : p.values[var];
    return f;
}

static formula random_formula(world *w, int depth) {
    static const char *const names[] = {[TN_ATOM_MUL] = "*",
                                        [TN_ATOM_DIV] = "/",
                                        [TN_ATOM_MOD] = "%",
                                        [TN_ATOM_MIN] = "min",
                                        [TN_ATOM_MAX] = "max"};
    if (!depth || dice_chance(&w->dice, 10))
        return leaf(w, 20);
    formula a = random_formula(w, depth - 1);
    if (dice_chance(&w->dice, 45)) {
        formula b = random_formula(w, depth - 1);
        int factor = DICE_INT(&w->dice, -4, -1, -1, 1, 1, 1, 2, 3, 4, 4, 8);
        for (int i = 0; i < w->points.count; i++)
            a.values[i] += factor * b.values[i];
        return (formula){tn_index_add_scaled(&w->c, a.index, factor, b.index),
                         tn_format(&w->c, "(%s + %d * %s)", a.text, factor, b.text), a.values};
    }
    int kind = DICE_INT(&w->dice, TN_ATOM_MUL, TN_ATOM_DIV, TN_ATOM_DIV, TN_ATOM_MOD, TN_ATOM_MOD,
                        TN_ATOM_MIN, TN_ATOM_MAX);
    formula b = dice_chance(&w->dice, 65) ? leaf(w, 90) : random_formula(w, depth / 2);
    for (int i = 0; i < w->points.count; i++)
        a.values[i] = apply(kind, a.values[i], b.values[i]);
    return (formula){tn_index_apply(&w->c, (tn_atom_kind)kind, a.index, b.index),
                     tn_format(&w->c, "(%s %s %s)", a.text, names[kind], b.text), a.values};
}

static void require(bool holds, world *w, formula f, int at, const char *what,
                    const tn_index *claim) {
    if (holds)
        return;
    for (int v = 0; v < VARS; v++) {
        const tn_var *var = w->vars[v];
        print_error("%s = %" PRId64 ", from %s to %s\n", var->name, w->points.items[at].values[v],
                    var->lower ? tn_index_text(&w->c, var->lower) : "?",
                    var->upper ? tn_index_text(&w->c, var->upper) : "?");
    }
    fail_msg("%s is %" PRId64 ", but its %s is %s", f.text, f.values[at], what,
             tn_index_text(&w->c, claim));
}

/* Gives how many formulas the algebra had an answer for. TENON_TEST_ROUNDS runs more worlds. */
static int for_all_formulas(bool (*check)(world *w, formula f)) {
    int worlds = WORLDS * number_from_environment("TENON_TEST_ROUNDS", 1), answered = 0;
    for (int seed = 0; seed < worlds; seed++) {
        world w;
        make_world(&w, seed);
        for (int i = 0; i < FORMULAS; i++)
            answered += check(&w, random_formula(&w, 1 + i % 4));
        assert_false(w.c.overflowed);
        tn_context_release(&w.c);
    }
    return answered;
}

static bool check_value(world *w, formula f) {
    const tn_index *collapsed = tn_index_collapse(&w->c, f.index);
    TN_EACH (p, w->points) {
        require(value_at(w, f.index, &p) == f.values[p_at], w, f, p_at, "normal form", f.index);
        require(value_at(w, collapsed, &p) == f.values[p_at], w, f, p_at, "collapse", collapsed);
    }
    return w->points.count > 0;
}

TEST(simplifying_keeps_the_value) {
    assert_true(for_all_formulas(check_value) > WORLDS * FORMULAS / 2);
}

static bool check_bounds(world *w, formula f) {
    int64_t least = tn_index_least(&w->c, f.index), greatest = tn_index_greatest(&w->c, f.index);
    const tn_index *low = tn_index_constant(&w->c, least),
                   *high = tn_index_constant(&w->c, greatest);
    for (int at = 0; at < w->points.count; at++) {
        require(least <= f.values[at], w, f, at, "least", low);
        require(greatest >= f.values[at], w, f, at, "greatest", high);
    }
    return least > INT64_MIN && greatest < INT64_MAX;
}

TEST(constant_bounds_hold) {
    assert_true(for_all_formulas(check_bounds) > WORLDS * FORMULAS / 4);
}

static bool check_stride(world *w, formula f) {
    int var = dice_between(&w->dice, SIZES, VARS - 1);
    const tn_index *stride = tn_index_stride(&w->c, f.index, w->vars[var]);
    for (int at = 0; stride && at < w->points.count; at++) {
        point next = w->points.items[at];
        next.values[var]++;
        for (int other = at; other < w->points.count && other < at + 40; other++)
            if (!memcmp(&next, &w->points.items[other], sizeof next))
                require(f.values[other] - f.values[at] == value_at(w, stride, &next), w, f, at,
                        "stride", stride);
    }
    return stride && !tn_index_is(stride, 0);
}

TEST(strides_are_differences) {
    assert_true(for_all_formulas(check_stride) > WORLDS * FORMULAS / 20);
}

/* Over the loops deeper than some depth, and at times over a part of the innermost one's range. */
static bool check_interval(world *w, formula f) {
    int depth = dice_between(&w->dice, 0, VARS - SIZES - 1);
    tn_range part = {w->vars[VARS - 1], {constant(w, -2, 1), constant(w, 1, 3)}};
    tn_ranges ranges = {.items = &part, .count = dice_chance(&w->dice, 30)};
    tn_interval bounds = tn_index_interval(&w->c, f.index, ranges, depth);
    TN_EACH (p, w->points) {
        int64_t last = p.values[VARS - 1];
        if (ranges.count &&
            (last < part.interval.lower->constant || last > part.interval.upper->constant))
            continue;
        for (int var = SIZES + depth; var < VARS; var++)
            p.values[var] = 1000;
        require(!bounds.lower || value_at(w, bounds.lower, &p) <= f.values[p_at], w, f, p_at,
                "lower bound", bounds.lower);
        require(!bounds.upper || value_at(w, bounds.upper, &p) >= f.values[p_at], w, f, p_at,
                "upper bound", bounds.upper);
    }
    return bounds.lower && bounds.upper;
}

TEST(intervals_hold_and_are_free_of_inner_loops) {
    assert_true(for_all_formulas(check_interval) > WORLDS * FORMULAS / 2);
}

static const tn_index *loop_of(tn_context *c, const char *name, int64_t extent) {
    return tn_var_new(c, name, tn_index_constant(c, 0), tn_index_constant(c, extent - 1), 1)->index;
}

TEST(a_split_cancels_against_a_layout) {
    tn_context *c = test_context();
    const tn_index *outer = loop_of(c, "o", 100), *inner = loop_of(c, "i", 4);
    const tn_index *x = tn_index_add_scaled(c, inner, 4, outer);
    assert_ptr_equal(tn_index_floor_div(c, x, 4), outer);
    assert_ptr_equal(tn_index_mod(c, x, tn_index_constant(c, 4)), inner);
    assert_ptr_equal(tn_index_floor_div(c, x, 16), tn_index_floor_div(c, outer, 4));
    assert_ptr_equal(tn_index_floor_div(c, tn_index_plus(c, x, -4), 4),
                     tn_index_plus(c, outer, -1));
}

TEST(a_fused_loop_collapses_where_it_is_contiguous) {
    tn_context *c = test_context();
    const tn_index *f = loop_of(c, "f", 35), *seven = tn_index_constant(c, 7);
    const tn_index *row = tn_index_div(c, f, seven), *column = tn_index_mod(c, f, seven);
    assert_ptr_equal(tn_index_collapse(c, tn_index_add_scaled(c, column, 7, row)), f);
    const tn_index *gapped = tn_index_collapse(c, tn_index_add_scaled(c, column, 8, row));
    assert_null(tn_index_stride(c, gapped, tn_index_as_atom(f)->var));
}

TEST(equal_polynomials_are_one_index) {
    tn_context *c = test_context();
    const tn_index *m = tn_var_new(c, "M", NULL, NULL, 0)->index;
    const tn_index *n = tn_var_new(c, "N", NULL, NULL, 0)->index;
    assert_ptr_equal(tn_index_mul(c, tn_index_add(c, m, n), tn_index_sub(c, m, n)),
                     tn_index_sub(c, tn_index_mul(c, m, m), tn_index_mul(c, n, n)));
}

TEST(overflow_is_noticed) {
    tn_context c = {0};
    const tn_index *large = tn_index_times(&c, loop_of(&c, "i", 4), (int64_t)1 << 62);
    assert_false(c.overflowed);
    assert_int_equal(tn_index_greatest(&c, large), INT64_MAX);
    tn_index_times(&c, large, 2);
    assert_true(c.overflowed);
    tn_context_release(&c);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(simplifying_keeps_the_value),
        cmocka_unit_test(constant_bounds_hold),
        cmocka_unit_test(strides_are_differences),
        cmocka_unit_test(intervals_hold_and_are_free_of_inner_loops),
        cmocka_unit_test(a_split_cancels_against_a_layout),
        cmocka_unit_test(a_fused_loop_collapses_where_it_is_contiguous),
        cmocka_unit_test(equal_polynomials_are_one_index),
        cmocka_unit_test(overflow_is_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
