/* To eliminate x, each lower bound a * x >= l is paired with each upper bound b * x <= u, which
 * gives b * l <= a * u. An integer x is then sure to exist if a or b is 1. */
#include "ir/index_inequalities.h"

#include "ir/integer.h"

#include <stdlib.h>

enum {
    MOST_RESIDUES = 32,   /* the cases into which one variable may be split */
    PAIRS_PER_STEP = 256, /* comparisons of two inequalities that count as one step of the solver */
};

enum { LOWER, UPPER };

static bool is_variable(const tn_inequalities *system, const tn_atom *atom) {
    return !system->keeps_sizes || tn_uses_vary(atom->uses);
}

static int64_t factor_of(const tn_index *index, const tn_atom *atom) {
    for (int i = 0; i < index->count; i++)
        if (index->summands[i].atom == atom)
            return index->summands[i].factor;
    return 0;
}

/* Divides by the variables' common factor: 2 * i - N >= 0 becomes i + (-N) / 2 >= 0. */
static const tn_index *reduce(tn_context *c, const tn_inequalities *system, const tn_index *index) {
    int64_t common = 0;
    for (int i = 0; i < index->count; i++) {
        c->overflowed |= index->summands[i].factor == INT64_MIN;
        if (is_variable(system, index->summands[i].atom))
            common = tn_gcd(common, index->summands[i].factor);
    }
    return common > 1 && !c->overflowed ? tn_index_floor_div(c, index, common) : index;
}

void tn_inequalities_add(tn_solver *solver, tn_inequalities *system, const tn_index *index) {
    tn_context *c = solver->c;
    solver->steps--;
    index = reduce(c, system, index);
    if (c->overflowed || !index->count) {
        system->is_impossible |= !c->overflowed && index->constant < 0;
        c->overflowed = false;
        return;
    }
    for (int i = 0; i < system->count; i++) {
        int64_t distance;
        if (tn_index_distance(system->items[i], index, &distance)) {
            system->items[i] = distance < 0 ? index : system->items[i];
            return;
        }
    }
    if (system->count < TN_MAX_INEQUALITIES)
        system->items[system->count++] = index;
}

/* What it takes to eliminate one variable. */
typedef struct elimination {
    const tn_atom *atom;
    const tn_index *equation[2]; /* a lower and an upper bound that meet; only they need pairing */
    const tn_index *obstacle;    /* a bound whose factor has to become 1 for an exact result */
    int64_t cost;
} elimination;

static elimination plan_elimination(const tn_inequalities *system, const tn_atom *atom) {
    elimination e = {.atom = atom};
    const tn_index *obstacles[2] = {0};
    int64_t counts[2] = {0}, products[2] = {1, 1}, equation_factor = INT64_MAX;
    for (int i = 0; i < system->count; i++) {
        const tn_index *bound = system->items[i];
        int64_t factor = factor_of(bound, atom);
        if (!factor)
            continue;
        int side = factor > 0 ? LOWER : UPPER;
        counts[side]++;
        products[side] = tn_saturating_mul(products[side], llabs(factor));
        if (llabs(factor) > 1)
            obstacles[side] = bound;
        for (int j = 0; factor > 0 && factor < equation_factor && j < system->count; j++) {
            int64_t sum;
            if (tn_index_mirrors(bound, system->items[j], &sum) && !sum) {
                e.equation[LOWER] = bound;
                e.equation[UPPER] = system->items[j];
                equation_factor = factor;
            }
        }
    }
    /* The result is exact once all the factors on one side are 1. */
    int easier = products[UPPER] < products[LOWER] ? UPPER : LOWER;
    int64_t residues = e.equation[LOWER] ? equation_factor : products[easier];
    if (residues > 1)
        e.obstacle = e.equation[LOWER] ? e.equation[LOWER] : obstacles[easier];
    /* Exactness matters most, and then how many inequalities are made. */
    e.cost = tn_smaller(residues, INT32_MAX) * TN_MAX_INEQUALITIES * TN_MAX_INEQUALITIES +
             (e.equation[LOWER] ? 0 : counts[LOWER] * counts[UPPER]);
    return e;
}

/* Its atom is null if no variable is left. */
static elimination cheapest_elimination(tn_solver *solver, const tn_inequalities *system) {
    elimination best = {.cost = INT64_MAX};
    int visit = ++solver->c->last_visit;
    for (int i = 0; i < system->count; i++) {
        for (int j = 0; j < system->items[i]->count; j++) {
            tn_atom *atom = (tn_atom *)system->items[i]->summands[j].atom;
            if (atom->visit == visit || !is_variable(system, atom))
                continue;
            atom->visit = visit;
            solver->steps -= 1 + system->count * system->count / PAIRS_PER_STEP;
            elimination e = plan_elimination(system, atom);
            best = e.cost < best.cost ? e : best;
        }
    }
    return best;
}

static void eliminate(tn_solver *solver, tn_inequalities *system, elimination e) {
    tn_context *c = solver->c;
    tn_inequalities rest = {.keeps_sizes = system->keeps_sizes};
    for (int i = 0; i < system->count; i++)
        if (!factor_of(system->items[i], e.atom))
            rest.items[rest.count++] = system->items[i];
    for (int i = 0; i < system->count; i++) {
        const tn_index *lower = system->items[i];
        int64_t a = factor_of(lower, e.atom);
        for (int j = 0; a > 0 && j < system->count && solver->steps > 0; j++) {
            const tn_index *upper = system->items[j];
            int64_t b = -factor_of(upper, e.atom);
            if (b <= 0 ||
                (e.equation[LOWER] && lower != e.equation[LOWER] && upper != e.equation[UPPER]))
                continue;
            int64_t common = tn_gcd(a, b);
            tn_inequalities_add(
                solver, &rest,
                tn_index_add_scaled(c, tn_index_times(c, lower, b / common), a / common, upper));
        }
    }
    *system = rest;
}

static bool implies(tn_indices these, tn_indices those) {
    TN_EACH (that, those) {
        bool is_implied = false;
        int64_t distance;
        TN_EACH (one, these)
            is_implied |= tn_index_distance(one, that, &distance) && distance >= 0;
        if (!is_implied)
            return false;
    }
    return true;
}

/* Adds what the system demands of the sizes as a case. Of two cases, one that implies the other
 * adds no solution, and is dropped. */
static void add_case(tn_solver *solver, const tn_inequalities *system, tn_solutions *cases) {
    tn_context *c = solver->c;
    tn_indices added = {0};
    for (int i = 0; i < system->count; i++) {
        const tn_index *index = system->items[i];
        if (!system->keeps_sizes || tn_uses_vary(index->uses))
            continue;
        if (tn_index_greatest(c, index) < 0)
            return;
        if (!tn_index_is_natural(c, index))
            TN_PUSH(c, added, index);
    }
    solver->steps -= cases->count;
    TN_EACH (old, *cases)
        if (implies(added, old))
            return;
    int kept = 0;
    TN_EACH (old, *cases)
        if (!implies(old, added))
            cases->items[kept++] = old;
    cases->count = kept;
    TN_PUSH(c, *cases, added);
}

/* Eliminates `first`, unless that is null, and then the other variables, the cheapest first. */
static void project(tn_solver *solver, tn_inequalities *system, const tn_atom *first, bool is_exact,
                    tn_solutions *cases);

/* In 3 * x >= y, writing y as 3 * y, 3 * y + 1 and 3 * y + 2 in turn leaves x a factor of 1. */
static bool project_by_residues(tn_solver *solver, const tn_inequalities *system, elimination e,
                                tn_solutions *cases) {
    tn_context *c = solver->c;
    int64_t factor = llabs(factor_of(e.obstacle, e.atom)), modulus = 1;
    const tn_atom *other = NULL;
    for (int i = 0; i < e.obstacle->count && modulus == 1; i++) {
        other = e.obstacle->summands[i].atom;
        if (is_variable(system, other))
            modulus = factor / tn_gcd(factor, e.obstacle->summands[i].factor);
    }
    if (modulus == 1 || modulus > MOST_RESIDUES)
        return false;
    const tn_index *growth = tn_index_times(c, tn_index_atom(c, other), modulus - 1);
    for (int64_t residue = 0; residue < modulus && !tn_solutions_are_total(*cases); residue++) {
        tn_inequalities part = {.keeps_sizes = system->keeps_sizes};
        const tn_index *change = tn_index_plus(c, growth, residue);
        for (int i = 0; i < system->count; i++)
            tn_inequalities_add(solver, &part,
                                tn_index_add_scaled(c, system->items[i],
                                                    factor_of(system->items[i], other), change));
        project(solver, &part, e.atom, true, cases);
    }
    return true;
}

static void project(tn_solver *solver, tn_inequalities *system, const tn_atom *first, bool is_exact,
                    tn_solutions *cases) {
    for (; !system->is_impossible && solver->steps > 0; first = NULL) {
        elimination e =
            first ? plan_elimination(system, first) : cheapest_elimination(solver, system);
        if (!e.atom)
            break;
        if (is_exact && e.obstacle && project_by_residues(solver, system, e, cases))
            return;
        eliminate(solver, system, e);
    }
    if (!system->is_impossible)
        add_case(solver, system, cases);
}

void tn_inequalities_project(tn_solver *solver, const tn_inequalities *system, bool is_exact,
                             tn_solutions *cases) {
    tn_inequalities copy = {system->keeps_sizes, system->is_impossible, .count = 0};
    for (int i = 0; i < system->count; i++)
        tn_inequalities_add(solver, &copy, system->items[i]);
    project(solver, &copy, NULL, is_exact, cases);
}
