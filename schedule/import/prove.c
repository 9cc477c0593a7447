/* The proof that each read is in bounds: for all sizes, or for those that pass a check on entry.
 * Intervals come first, as they are cheap and see through products. Where they do not settle it,
 * the solver finds the sizes for which some point of the stage is out of bounds. */
#include "schedule/import/importer.h"

enum {
    MOST_PROOF_STEPS = 200000, /* shared terms under many selects could be visited without end */
    MOST_FACTS = 32,           /* the innermost ones go to the solver */
    SOLVER_STEPS = 200000,     /* for one question */
    KERNEL_SOLVER_STEPS = 2000000,
    FEW_SOLVER_STEPS = 1000, /* for one question, once the kernel has used those up */
    MOST_CORNERS = 256,
};

/* What the enclosing selects say, the innermost first. `a and b` makes two facts. */
typedef struct fact {
    const tn_constraint *constraint;
    const struct fact *next;
} fact;

/* One dimension of one read. */
typedef struct access {
    const tn_term *read, *term;
    int dimension;
    tn_interval allowed; /* up to but not including its upper end */
    const fact *facts;
    tn_ranges ranges;
} access;

static void count_step(tn_importer *im, const tn_term *term) {
    if (++im->proof_steps > MOST_PROOF_STEPS)
        tn_fail(im->c, term->where,
                "too many nested selects to prove the reads in bounds; use pad or clamp");
}

static const fact *add_facts(tn_importer *im, const tn_term *test, const tn_constraint *constraint,
                             const fact *facts) {
    count_step(im, test);
    if (!constraint)
        return facts;
    if (constraint->index || constraint->is_choice)
        return TN_MAKE(im->c, fact, constraint, facts);
    return add_facts(im, test, constraint->right, add_facts(im, test, constraint->left, facts));
}

static const fact *learn(tn_importer *im, const tn_term *test, bool holds, const fact *facts) {
    return add_facts(im, test, tn_import_constraint(im, test, holds), facts);
}

/* The ranges of the axes, cut down by the facts that speak of one axis only. */
static tn_ranges narrow_axes(tn_importer *im, const fact *facts) {
    tn_context *c = im->c;
    tn_ranges ranges = {0};
    TN_EACH (axis, im->scope.axes) {
        tn_interval range = {axis->var->lower, axis->var->upper};
        for (const fact *f = facts; f; f = f->next) {
            const tn_index *index = f->constraint->index;
            const tn_index *stride = index ? tn_index_stride(c, index, axis->var) : NULL;
            if (!stride || stride->count || !stride->constant || stride->constant == INT64_MIN)
                continue;
            int64_t step = stride->constant;
            const tn_index *rest = tn_index_add_scaled(c, index, -step, axis->var->index);
            if (tn_uses_vary(rest->uses))
                continue;
            if (step < 0)
                range.upper = tn_index_min(c, range.upper, tn_index_floor_div(c, rest, -step));
            else
                range.lower = tn_index_max(
                    c, range.lower, tn_index_times(c, tn_index_floor_div(c, rest, step), -1));
        }
        TN_PUSH(c, ranges, (tn_range){axis->var, range});
    }
    ranges.count = c->overflowed ? 0 : ranges.count;
    c->overflowed = false;
    return ranges;
}

static const tn_index *index_of(tn_importer *im, const access *a, tn_reading reading) {
    bool is_ranged = im->arrays[a->read->array->id].ranges;
    return tn_import_index(im, a->term, is_ranged ? NULL : a->allowed.upper, reading);
}

/* How far the index is from leaving its extent at one end; null if that overflows. */
static const tn_index *slack_of(tn_context *c, const access *a, const tn_index *index,
                                bool is_below) {
    const tn_index *slack = is_below ? tn_index_sub(c, index, a->allowed.lower)
                                     : tn_index_slack(c, index, a->allowed.upper);
    bool has_overflowed = c->overflowed;
    c->overflowed = false;
    return has_overflowed ? NULL : slack;
}

static const tn_node *by_intervals(tn_context *c, const access *a, const tn_index *slack) {
    if (!slack || tn_index_is_natural(c, slack))
        return tn_node_test(c, slack != NULL);
    return tn_safely_holds(c, tn_index_interval(c, slack, a->ranges, 0).lower);
}

/* That the read is made: the facts hold, and no axis is empty. */
static const tn_constraint *is_made(tn_importer *im, const access *a) {
    tn_context *c = im->c;
    const tn_constraint *all = NULL;
    int count = 0;
    for (const fact *f = a->facts; f && count < MOST_FACTS; f = f->next, count++)
        all = tn_constraint_and(c, all, f->constraint);
    TN_EACH (axis, im->scope.axes)
        all = tn_constraint_and(c, all,
                                tn_constraint_order(c, axis->var->lower, 0, axis->var->upper));
    return all;
}

/* The sizes for which the constraint may hold, or else only whether there are any. */
static tn_solutions solve(tn_importer *im, const access *a, const tn_constraint *constraint,
                          bool keeps_sizes) {
    int steps = im->solver_steps < KERNEL_SOLVER_STEPS ? SOLVER_STEPS : FEW_SOLVER_STEPS;
    tn_solver solver = {im->c, a->ranges, tn_import_definition, im, steps};
    tn_solutions cases = tn_constraint_solve(&solver, constraint, keeps_sizes);
    im->solver_steps += steps - solver.steps;
    return cases;
}

static const tn_node *by_cases(tn_importer *im, const access *a, const tn_index *slack) {
    tn_context *c = im->c;
    const tn_index *minus_one = tn_index_constant(c, -1);
    const tn_constraint *strays = tn_constraint_order(c, slack, 0, minus_one);
    tn_solutions cases = solve(im, a, tn_constraint_and(c, strays, is_made(im, a)), true);
    const tn_node *test = tn_node_test(c, true);
    TN_EACH (inequalities, cases) {
        const tn_node *is_excluded = tn_node_test(c, false);
        TN_EACH (index, inequalities) {
            const tn_constraint *fails = tn_constraint_order(c, index, 0, minus_one);
            is_excluded =
                tn_node_or(c, is_excluded, tn_safely_holds(c, fails ? fails->index : NULL));
        }
        test = tn_node_and(c, test, is_excluded);
    }
    return test;
}

/* Intervals are exact for a sum of multiples of axes, over a box. */
static bool is_linear(const tn_importer *im, const tn_index *index) {
    TN_EACH (axis, im->scope.axes)
        if (tn_uses_vary(axis->var->upper->uses))
            return false;
    for (int i = 0; i < index->count; i++)
        if (!index->summands[i].atom->var && tn_uses_vary(index->summands[i].atom->uses))
            return false;
    return true;
}

/* A test on sizes under which the index does not leave its extent at one end. */
static const tn_node *prove(tn_importer *im, const access *a, bool is_below) {
    tn_context *c = im->c;
    const tn_index *slack = slack_of(c, a, index_of(im, a, TN_READING_CHECKED), is_below);
    const tn_node *test = by_intervals(c, a, slack);
    if (!slack || tn_node_is_true(test) || (!a->facts && is_linear(im, slack)))
        return test;
    const tn_index *verbatim = slack_of(c, a, index_of(im, a, TN_READING_VERBATIM), is_below);
    test = tn_node_or(c, test, by_intervals(c, a, verbatim));
    /* A limit that reads a tensor may take that out of the slack, which spares the solver its
     * value. */
    TN_EACH (limit, im->scope.limits) {
        const tn_index *rest = slack->uses.buffers ? tn_index_sub(c, slack, limit.slack) : NULL;
        if (rest && !c->overflowed && !rest->uses.buffers)
            test = tn_node_or(c, test, by_intervals(c, a, rest));
        c->overflowed = false;
    }
    return tn_node_is_true(test) ? test : tn_node_or(c, test, by_cases(im, a, slack));
}

static const tn_constraint *constraint_of(tn_context *c, const tn_node *test) {
    if (test->op != TN_OP_AND && test->op != TN_OP_OR)
        return test->op == TN_OP_HOLDS ? TN_MAKE(c, tn_constraint, .index = test->index) : NULL;
    const tn_constraint *left = constraint_of(c, test->operands[0]);
    const tn_constraint *right = constraint_of(c, test->operands[1]);
    return test->op == TN_OP_AND ? tn_constraint_and(c, left, right)
                                 : tn_constraint_or(c, left, right);
}

/* Whether the test fails whenever the read is made, so that no call could get past it. */
static bool is_hopeless(tn_importer *im, const access *a, const tn_node *test) {
    if (test->op == TN_OP_CONSTANT)
        return tn_node_is_false(test);
    const tn_constraint *made = is_made(im, a);
    return !solve(im, a, tn_constraint_and(im->c, made, constraint_of(im->c, test)), false).count &&
           solve(im, a, made, false).count;
}

/* The index at a point, or null if that holds a value which the algebra cannot work out. */
static const tn_index *value_at(tn_context *c, const tn_index *index, tn_bindings point) {
    index = tn_index_substitute(c, index, point);
    tn_nodes parts = tn_node_parts(c, tn_node_index(c, index));
    bool is_plain = !c->overflowed && parts.count == 1 && !index->uses.depth;
    c->overflowed = false;
    return is_plain ? index : NULL;
}

/* A corner of the axes where the index is out of bounds for any sizes, and the facts may hold. */
static const tn_index *find_stray_value(tn_importer *im, const access *a, bool is_below) {
    tn_context *c = im->c;
    const tn_index *index = index_of(im, a, TN_READING_CHECKED), *found = NULL;
    int64_t least_slack = 0;
    for (int corner = 0; corner < MOST_CORNERS; corner++) {
        tn_bindings point = {0};
        int sides = corner;
        TN_EACH (range, a->ranges) {
            TN_PUSH(
                c, point,
                (tn_binding){range.var, sides % 2 ? range.interval.upper : range.interval.lower});
            sides /= 2;
        }
        if (sides)
            break;
        const tn_index *value = value_at(c, index, point);
        const tn_index *slack = value ? slack_of(c, a, value, is_below) : NULL;
        bool strays = slack && tn_index_greatest(c, slack) < least_slack;
        for (const fact *f = a->facts; strays && f; f = f->next) {
            const tn_index *known = f->constraint->index;
            known = known ? value_at(c, known, point) : NULL;
            strays = known && tn_index_greatest(c, known) >= 0;
        }
        if (strays) {
            found = value;
            least_slack = tn_index_greatest(c, slack);
        }
    }
    return found;
}

static _Noreturn void refuse(tn_importer *im, const access *a, bool is_below) {
    tn_context *c = im->c;
    /* An unsigned index that the proof sees below 0 is in truth a large one. */
    bool is_large = !is_below || !tn_type_is_signed(a->term->type);
    const tn_index *value = is_below && is_large ? NULL : find_stray_value(im, a, is_below);
    const char *cause =
        value
            ? tn_format(c, "can be %s", tn_index_text(c, value))
            : tn_format(c, "%smay be %s",
                        tn_import_node(im, a->term)->uses.buffers ? "comes from a tensor and " : "",
                        is_large ? "too large" : "negative");
    const char *upper = tn_index_text(c, a->allowed.upper);
    const char *allowed =
        tn_index_is(a->allowed.lower, 0) && !a->allowed.upper->uses.depth
            ? tn_format(c, "the extent is %s", upper)
        : a->allowed.lower->uses.depth || a->allowed.upper->uses.depth
            ? "the tensor has values only within the ranges of its first statement"
            : tn_format(c, "the range is %s..%s", tn_index_text(c, a->allowed.lower), upper);
    bool is_store = a->read == im->store;
    tn_fail(
        c, a->read->where,
        "the %s '%s' may be out of bounds: index %d %s, and %s\n  hint: %s would keep it in bounds",
        is_store ? "store to" : "read of", a->read->array->name, a->dimension + 1, cause, allowed,
        is_store ? "clamp, % or a narrower range" : "pad, clamp, % or a select around it");
}

/* As `prove`, but an index that is a select is proved one branch at a time, so that the solver has
 * fewer cases to try. */
static const tn_node *prove_branches(tn_importer *im, const access *a, bool is_below) {
    count_step(im, a->term);
    if (a->term->op != TN_OP_SELECT)
        return prove(im, a, is_below);
    const tn_node *test = tn_node_test(im->c, true);
    for (int side = 1; side <= 2; side++) {
        access branch = *a;
        branch.term = a->term->operands.items[side];
        branch.facts = learn(im, a->term->operands.items[0], side == 1, a->facts);
        branch.ranges = narrow_axes(im, branch.facts);
        test = tn_node_and(im->c, test, prove_branches(im, &branch, is_below));
    }
    return test;
}

static void prove_access(tn_importer *im, access a) {
    const tn_node *is_empty = tn_scope_is_empty(im);
    a.ranges = narrow_axes(im, a.facts);
    for (int is_below = 0; is_below < 2 && !tn_node_is_true(is_empty); is_below++) {
        const tn_node *test = prove_branches(im, &a, is_below);
        if (is_hopeless(im, &a, test))
            refuse(im, &a, is_below);
        const char *use = a.read == im->store ? "the store to" : "the read of";
        tn_import_require(
            im,
            (tn_condition){.result = TN_ERROR_BOUNDS, use, a.read->array->name, test, is_empty});
    }
}

/* `always` are the facts that hold for the whole expression. */
static void prove_under(tn_importer *im, const tn_term *term, const fact *facts,
                        const fact *always) {
    tn_imported *known = tn_imported_of(im, term);
    if (!known->needs_proof)
        return;
    count_step(im, term);
    TN_EACH (operand, term->operands) {
        bool is_branch =
            term->op == TN_OP_SELECT && operand_at > 0 && tn_imported_of(im, operand)->needs_proof;
        prove_under(im, operand,
                    is_branch ? learn(im, term->operands.items[0], operand_at == 1, facts) : facts,
                    always);
    }
    if (term->op == TN_OP_READ && term->fill) {
        prove_under(im, term->fill, facts, always);
    } else if (term->op == TN_OP_READ && !term->is_in_range) {
        TN_EACH (index, term->operands) {
            tn_interval allowed = tn_import_dimension(im, term, index_at, false);
            if (allowed.lower)
                prove_access(im, (access){term, index, index_at, allowed, .facts = facts});
        }
    }
    /* A term that was proved under a select must be proved again at its other uses. */
    known->needs_proof = facts != always;
}

void tn_prove_reads(tn_importer *im, const tn_term *term) {
    im->proof_steps = 0;
    const fact *facts = NULL;
    TN_EACH (limit, im->scope.limits)
        facts = TN_MAKE(im->c, fact, TN_MAKE(im->c, tn_constraint, .index = limit.slack), facts);
    prove_under(im, term, facts, facts);
}
