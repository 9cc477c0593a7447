/* Solving a constraint case by case. Each atom becomes a variable with a constraint of its own:
 * m = min(a, b) is m <= a, m <= b, and m >= a or m >= b. */
#include "ir/index_inequalities.h"

enum { MOST_ATOMS = 96, MOST_CHOICES = 48 };

const tn_constraint *tn_constraint_order(tn_context *c, const tn_index *a, int64_t gap,
                                         const tn_index *b) {
    bool outer = tn_overflow_begin(c);
    const tn_index *index = tn_index_plus(c, tn_index_sub(c, b, a), -gap);
    bool always_holds = !index->count && index->constant >= 0;
    return tn_overflow_end(c, outer) || always_holds ? NULL
                                                     : TN_MAKE(c, tn_constraint, .index = index);
}

const tn_constraint *tn_constraint_equal(tn_context *c, const tn_index *a, const tn_index *b) {
    const tn_constraint *is_at_most = tn_constraint_order(c, a, 0, b);
    return tn_constraint_and(c, is_at_most, tn_constraint_order(c, b, 0, a));
}

const tn_constraint *tn_constraint_never(tn_context *c) {
    return TN_MAKE(c, tn_constraint, .index = tn_index_constant(c, -1));
}

static bool is_never(const tn_constraint *a) {
    return a && a->index && !a->index->count && a->index->constant < 0;
}

const tn_constraint *tn_constraint_and(tn_context *c, const tn_constraint *a,
                                       const tn_constraint *b) {
    if (!a || is_never(b))
        return b;
    return !b || is_never(a) ? a : TN_MAKE(c, tn_constraint, .left = a, .right = b);
}

const tn_constraint *tn_constraint_or(tn_context *c, const tn_constraint *a,
                                      const tn_constraint *b) {
    if (!a || is_never(b))
        return a;
    return !b || is_never(a) ? b
                             : TN_MAKE(c, tn_constraint, .is_choice = true, .left = a, .right = b);
}

static const tn_constraint *between(tn_context *c, const tn_index *index, tn_interval bounds) {
    const tn_constraint *above =
        bounds.lower ? tn_constraint_order(c, bounds.lower, 0, index) : NULL;
    return tn_constraint_and(c, above,
                             bounds.upper ? tn_constraint_order(c, index, 0, bounds.upper) : NULL);
}

/* Bounds beyond those of 32-bit types prove nothing, and would only overflow. */
static const tn_constraint *between_constants(tn_context *c, const tn_index *index) {
    int64_t least = tn_index_least(c, index), greatest = tn_index_greatest(c, index);
    return between(c, index,
                   (tn_interval){least < INT32_MIN ? NULL : tn_index_constant(c, least),
                                 greatest > UINT32_MAX ? NULL : tn_index_constant(c, greatest)});
}

static const tn_constraint *define_extreme(tn_context *c, const tn_atom *atom) {
    const tn_index *itself = tn_index_atom(c, atom), *operands[] = {atom->left, atom->right};
    const tn_constraint *bounds[2], *reaches[2];
    for (int i = 0; i < 2; i++) {
        const tn_index *lesser = atom->kind == TN_ATOM_MIN ? itself : operands[i];
        const tn_index *greater = atom->kind == TN_ATOM_MIN ? operands[i] : itself;
        bounds[i] = tn_constraint_order(c, lesser, 0, greater);
        reaches[i] = tn_constraint_order(c, greater, 0, lesser);
    }
    return tn_constraint_and(c, tn_constraint_and(c, bounds[0], bounds[1]),
                             tn_constraint_or(c, reaches[0], reaches[1]));
}

static const tn_constraint *define_by_form(tn_solver *solver, const tn_atom *atom) {
    tn_context *c = solver->c;
    const tn_index *itself = tn_index_atom(c, atom), *a = atom->left, *b = atom->right;
    if (atom->kind == TN_ATOM_VAR)
        return between(c, itself, (tn_interval){atom->var->lower, atom->var->upper});
    if (atom->kind == TN_ATOM_MIN || atom->kind == TN_ATOM_MAX)
        return define_extreme(c, atom);
    if (atom->kind == TN_ATOM_DIV && !b->count) {
        const tn_index *multiple = tn_index_times(c, itself, b->constant);
        return between(c, a, (tn_interval){multiple, tn_index_plus(c, multiple, b->constant - 1)});
    }
    if (atom->kind == TN_ATOM_MOD && !b->count)
        return tn_constraint_equal(c, itself,
                                   tn_index_add_scaled(c, a, -b->constant, tn_index_div(c, a, b)));
    const tn_constraint *bounds =
        between(c, itself, tn_index_interval(c, itself, solver->ranges, 0));
    if (atom->kind == TN_ATOM_MOD && tn_index_least(c, b) > 0)
        return tn_constraint_and(c, bounds, tn_constraint_order(c, itself, 1, b));
    return bounds;
}

/* One question to the solver. */
typedef struct search {
    tn_solver *solver;
    bool keeps_sizes;
    tn_pool definitions;
    tn_solutions cases;
} search;

static const tn_constraint *define(search *s, const tn_atom *atom) {
    tn_context *c = s->solver->c;
    const void **known = tn_map_slot(c, &s->definitions, atom, NULL);
    if (*known)
        return *known;
    const tn_constraint *definition = NULL;
    if (!s->keeps_sizes || tn_uses_vary(atom->uses)) {
        definition = s->solver->define ? s->solver->define(s->solver->data, atom) : NULL;
        definition = definition ? definition : define_by_form(s->solver, atom);
        definition = c->overflowed ? NULL : definition;
        c->overflowed = false;
    }
    return *known = tn_constraint_and(c, between_constants(c, tn_index_atom(c, atom)), definition);
}

/* What holds in one case, and the choices that would divide it further. */
typedef struct branch {
    tn_inequalities system;
    const tn_atom *atoms[MOST_ATOMS];
    const tn_constraint *choices[MOST_CHOICES];
    int atom_count, defined_count, choice_count, chosen_count;
} branch;

static void note_atom(branch *b, const tn_atom *atom) {
    for (int i = 0; i < b->atom_count; i++)
        if (b->atoms[i] == atom)
            return;
    if (b->atom_count < MOST_ATOMS)
        b->atoms[b->atom_count++] = atom;
}

static void add_constraint(search *s, branch *b, const tn_constraint *constraint) {
    if (!constraint || --s->solver->steps < 0)
        return;
    if (constraint->index) {
        tn_inequalities_add(s->solver, &b->system, constraint->index);
        for (int i = 0; i < constraint->index->count; i++)
            note_atom(b, constraint->index->summands[i].atom);
    } else if (!constraint->is_choice) {
        add_constraint(s, b, constraint->left);
        add_constraint(s, b, constraint->right);
    } else if (b->choice_count < MOST_CHOICES) {
        b->choices[b->choice_count++] = constraint;
    }
}

/* Adds the cases of a branch in which the constraint holds too. */
static void explore(search *s, branch b, const tn_constraint *constraint, bool is_exact) {
    add_constraint(s, &b, constraint);
    while (b.defined_count < b.atom_count)
        add_constraint(s, &b, define(s, b.atoms[b.defined_count++]));
    tn_solutions for_any_sizes = {0};
    tn_inequalities_project(s->solver, &b.system, false, &for_any_sizes);
    if (!for_any_sizes.count)
        return;
    if (is_exact && b.chosen_count < b.choice_count && s->solver->steps > 0) {
        const tn_constraint *choice = b.choices[b.chosen_count++];
        explore(s, b, choice->left, true);
        if (!tn_solutions_are_total(s->cases))
            explore(s, b, choice->right, true);
    } else {
        b.system.keeps_sizes = s->keeps_sizes;
        tn_inequalities_project(s->solver, &b.system, is_exact, &s->cases);
    }
}

tn_solutions tn_constraint_solve(tn_solver *solver, const tn_constraint *constraint,
                                 bool keeps_sizes) {
    tn_context *c = solver->c;
    bool outer = tn_overflow_begin(c);
    search s = {solver, .keeps_sizes = keeps_sizes};
    /* The answer without choices is cheap, and stands if the steps do not last for the full one. */
    explore(&s, (branch){0}, constraint, false);
    tn_solutions rough = s.cases;
    s.cases = (tn_solutions){0};
    if (rough.count)
        explore(&s, (branch){0}, constraint, true);
    tn_overflow_end(c, outer);
    return solver->steps > 0 ? s.cases : rough;
}
