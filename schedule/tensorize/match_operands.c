/* Finds an intrinsic's operands in a stage's definition. */
#include "schedule/tensorize/match.h"

/* Operands may be swapped at this many operators, and this many operators are compared. */
enum { MOST_SWAPS = 10, MOST_COMPARISONS = 2000 };

typedef struct comparison {
    const tn_nest *n;
    tn_match *match;
    unsigned swaps; /* which operators, in the order met, have their operands swapped */
    int commuting, steps;
} comparison;

static bool bind_operand(comparison *m, const tn_node *wanted, const tn_node *found) {
    TN_EACH (operand, m->match->operands)
        if (operand.wanted == wanted)
            return operand.found == found;
    TN_PUSH(m->n->c, m->match->operands, (tn_operand_pair){wanted, found});
    return true;
}

static bool is_invariant(const comparison *m, const tn_node *found) {
    const tn_stage *stage = m->n->stage;
    const tn_node *lowered = tn_nest_lower(m->n, found);
    for (int p = stage->sealed; p < stage->nest.count; p++)
        if (tn_node_uses(m->n->c, lowered, stage->nest.items[p]->counter))
            return false;
    return true;
}

static bool compare_read(comparison *m, const tn_node *wanted, const tn_node *found) {
    const tn_stage *stage = m->n->stage;
    if (wanted->stage == m->match->pattern->old)
        return !stage->reduction && found->op == TN_OP_READ && found->stage == stage->old;
    return bind_operand(m, wanted, found);
}

static bool is_widened(tn_type narrow, tn_type wide) {
    return tn_type_is_integer(narrow) && tn_type_is_integer(wide) &&
           tn_type_size(narrow) < tn_type_size(wide) &&
           tn_type_least(narrow) >= tn_type_least(wide);
}

static bool compare(comparison *m, const tn_node *wanted, const tn_node *found) {
    if (wanted->type != found->type || ++m->steps > MOST_COMPARISONS)
        return false;
    if (wanted->op == TN_OP_READ)
        return compare_read(m, wanted, found);
    const tn_atom *atom = wanted->op == TN_OP_INDEX ? tn_index_as_atom(wanted->index) : NULL;
    if (wanted->op == TN_OP_SYMBOL || (atom && atom->var && !atom->var->depth && !atom->var->lower))
        return is_invariant(m, found) && bind_operand(m, wanted, found);
    if (wanted->op != found->op || !wanted->count)
        return wanted == found;
    if (wanted->op == TN_OP_CAST && tn_stage_is_lenient(m->n->stage) &&
        is_widened(found->operands[0]->type, wanted->operands[0]->type))
        return compare(m, wanted->operands[0],
                       tn_node_cast(m->n->c, wanted->operands[0]->type, found->operands[0]));
    bool may_swap = tn_operators[wanted->op].commutes && m->commuting < MOST_SWAPS;
    int swap = may_swap && (m->swaps >> m->commuting & 1);
    m->commuting += may_swap;
    for (int i = 0; i < wanted->count; i++)
        if (!compare(m, wanted->operands[i], found->operands[i ^ swap]))
            return false;
    return true;
}

const tn_node *tn_match_output(tn_context *c, const tn_match *match) {
    const tn_stage *pattern = match->pattern;
    return tn_read_new(c, pattern->old, tn_stage_own_indices(c, pattern, pattern), NULL);
}

static const char *reduction_name(tn_op op) {
    return op == TN_OP_ADD   ? "sum"
           : op == TN_OP_MUL ? "prod"
           : op              ? tn_operators[op].name
                             : "no reduction";
}

/* Finds what the intrinsic adds to the stage's running total, or computes outright. */
static void find_term(const tn_nest *n, tn_match *match) {
    tn_context *c = n->c;
    const tn_stage *stage = n->stage, *pattern = match->pattern;
    const tn_node *body = pattern->body, *old = tn_match_output(c, match);
    tn_op reduction = pattern->reduction;
    match->term = body;
    match->accumulates = reduction && pattern->initial == old;
    for (int side = 0; side < 2 && !pattern->reduction; side++) {
        if (stage->reduction && body->op == stage->reduction && body->operands[side] == old) {
            reduction = body->op;
            match->term = body->operands[1 - side];
            match->accumulates = true;
        }
    }
    if (reduction != stage->reduction)
        TN_REFUSE(c, stage->tensorization, "'%s' has %s, but '%s' has %s", stage->intrinsic->name,
                  reduction_name(reduction), stage->name, reduction_name(stage->reduction));
    if (!reduction || match->accumulates || stage->intrinsic->implementation->is_added)
        return;
    for (int p = 0; p < stage->sealed; p++)
        if (stage->nest.items[p]->reduces && stage->nest.items[p]->counter)
            tn_match_refuse(
                n->plan, stage,
                tn_format(c,
                          "overwrites its output, so it must cover the whole reduction, but "
                          "loop '%s' is outside it",
                          stage->nest.items[p]->name));
    if (stage->initial != pattern->initial)
        TN_REFUSE(c, stage->tensorization,
                  "'%s' overwrites its output, but '%s' starts from another value",
                  stage->intrinsic->name, stage->name);
}

bool tn_match_operands(const tn_nest *n, const tn_index *const *extents) {
    const tn_stage *stage = n->stage;
    tn_match *match = stage->match;
    find_term(n, match);
    const char *best = NULL;
    int fewest = INT32_MAX, commuting = 0;
    for (unsigned swaps = 0; swaps < 1U << commuting; swaps++) {
        comparison m = {n, match, swaps, 0, 0};
        match->operands.count = 0;
        bool is_alike = compare(&m, match->term, stage->body);
        commuting = (int)tn_larger(commuting, m.commuting);
        const char *cause = NULL;
        int faults = is_alike ? tn_match_count_faults(n, extents, &cause) : INT32_MAX;
        if (!faults)
            return true;
        best = faults < fewest ? cause : best;
        fewest = faults < fewest ? faults : fewest;
    }
    if (extents)
        return false;
    tn_match_refuse(
        n->plan, stage,
        best ? best
             : tn_format(n->c, "does not compute the same expression, in the same types, as '%s'",
                         stage->name));
}

bool tn_match_ignores_zeros(tn_context *c, const tn_match *match) {
    const tn_node *term = match->term;
    if (match->pattern->reduction != TN_OP_ADD || term->op != TN_OP_MUL)
        return false;
    for (int side = 0; side < 2; side++) {
        const tn_node *factor = term->operands[side];
        factor = factor->op == TN_OP_CAST ? factor->operands[0] : factor;
        TN_EACH (axis, match->pattern->reduction_axes)
            if (factor->op != TN_OP_READ || !tn_node_uses(c, factor, axis->var))
                return false;
    }
    return true;
}
