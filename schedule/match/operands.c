/* An intrinsic's operands: what form they have, and where they are in a stage's expression. */
#include "schedule/inner_sum.h"
#include "schedule/match/match.h"

/* Operands may be swapped at this many operators, and this many operators are compared. */
enum { MOST_SWAPS = 10, MOST_COMPARISONS = 2000 };

typedef struct comparison {
    tn_match *match;
    unsigned swaps; /* which operators, in the order met, have their operands swapped */
    int commuting, steps;
} comparison;

tn_load tn_subject_load(const tn_subject *subject, const tn_node *read) {
    TN_EACH (load, subject->loads)
        if (load.read == read)
            return load;
    return (tn_load){0};
}

bool tn_subject_varies(tn_context *c, const tn_subject *subject, const tn_node *node,
                       const tn_var *counter) {
    TN_EACH_OF (read, tn_reads_in(c, node))
        if (tn_node_uses(c, tn_subject_load(subject, read).mask, counter))
            return true;
    return tn_node_uses(c, tn_node_substitute(c, node, subject->values), counter);
}

static bool pair_operand(tn_match *match, const tn_node *wanted, const tn_node *found) {
    TN_EACH (operand, match->operands)
        if (operand.wanted == wanted)
            return operand.found == found;
    TN_PUSH(match->c, match->operands, (tn_operand_pair){wanted, found});
    return true;
}

static bool pair_scalar(tn_match *match, const tn_node *wanted, const tn_node *found) {
    TN_EACH (counter, match->subject->counters)
        if (tn_subject_varies(match->c, match->subject, found, counter))
            return false;
    return pair_operand(match, wanted, found);
}

static bool is_scalar_parameter(const tn_node *node) {
    const tn_atom *atom = node->op == TN_OP_INDEX ? tn_index_as_atom(node->index) : NULL;
    return node->op == TN_OP_SYMBOL ||
           (atom && atom->var && !atom->var->depth && !atom->var->lower);
}

static bool is_widened(tn_type narrow, tn_type wide) {
    return tn_type_is_integer(narrow) && tn_type_is_integer(wide) &&
           tn_type_size(narrow) < tn_type_size(wide) &&
           tn_type_least(narrow) >= tn_type_least(wide);
}

static bool compare(comparison *m, const tn_node *wanted, const tn_node *found) {
    tn_match *match = m->match;
    const tn_stage *stage = match->subject->stage;
    if (wanted->type != found->type || ++m->steps > MOST_COMPARISONS)
        return false;
    if (tn_reads(wanted, match->pattern->stage->old))
        return !stage->reduction && tn_is_old_value(match->c, stage, found);
    if (wanted->op == TN_OP_READ)
        return pair_operand(match, wanted, found);
    if (is_scalar_parameter(wanted))
        return pair_scalar(match, wanted, found);
    if (wanted->op != found->op || !wanted->count)
        return wanted == found;

    /* A built-in instruction on i16 takes bytes too, which are widened on the way. */
    if (wanted->op == TN_OP_CAST && match->pattern->intrinsic->implementation->is_built_in &&
        is_widened(found->operands[0]->type, wanted->operands[0]->type))
        return compare(m, wanted->operands[0],
                       tn_node_cast(match->c, wanted->operands[0]->type, found->operands[0]));
    bool may_swap = tn_operators[wanted->op].commutes && m->commuting < MOST_SWAPS;
    int swap = may_swap && (m->swaps >> m->commuting & 1);
    m->commuting += may_swap;
    for (int i = 0; i < wanted->count; i++)
        if (!compare(m, wanted->operands[i], found->operands[i ^ swap]))
            return false;
    return true;
}

static const char *reduction_name(tn_op op) {
    return op ? tn_reduction_name(op) : "no reduction";
}

/* Finds what the intrinsic adds to the stage's running total, or computes outright. */
static tn_mismatch find_term(tn_match *match) {
    tn_context *c = match->c;
    const tn_stage *stage = match->subject->stage, *pattern = match->pattern->stage;
    const tn_node *body = pattern->body, *old = match->pattern->output;
    tn_op reduction = pattern->reduction;
    if (tn_inner_sum_in(c, stage->body))
        return (tn_mismatch){
            tn_format(c, "is not an instruction, which the embedded sum of '%s' needs",
                      stage->name),
            .is_final = true};
    match->term = body;
    match->accumulates = reduction && pattern->initial == old;
    /* c[i] = c[i] + a[i] is one step of a sum. */
    for (int side = 0; side < 2 && !pattern->reduction; side++) {
        if (stage->reduction && body->op == stage->reduction && body->operands[side] == old) {
            reduction = body->op;
            match->term = body->operands[1 - side];
            match->accumulates = true;
        }
    }
    if (reduction != stage->reduction)
        return (tn_mismatch){tn_format(c, "has %s, but '%s' has %s", reduction_name(reduction),
                                       stage->name, reduction_name(stage->reduction)),
                             .is_final = true};
    if (!tn_pattern_overwrites(match->pattern))
        return (tn_mismatch){0};
    if (match->subject->outer_reduction)
        return (tn_mismatch){
            .cause = tn_format(c,
                               "overwrites its output, so it must cover the whole reduction, but "
                               "loop '%s' is outside it",
                               match->subject->outer_reduction)};
    if (stage->initial != pattern->initial)
        return (tn_mismatch){
            tn_format(c, "overwrites its output, but '%s' starts from another value", stage->name),
            .is_final = true};
    return (tn_mismatch){0};
}

tn_match tn_match_pattern(tn_context *c, const tn_pattern *pattern, const tn_subject *subject) {
    tn_match start = {c, pattern, .subject = subject};
    start.mismatch = find_term(&start);
    if (start.mismatch.cause)
        return start;

    tn_match best = start;
    best.mismatch.cause =
        tn_format(c, "does not compute the same expression, in the same types, as '%s'",
                  subject->stage->name);
    int fewest = INT32_MAX, commuting = 0;
    for (unsigned swaps = 0; swaps < 1U << commuting && fewest; swaps++) {
        tn_match match = start;
        comparison m = {&match, swaps, 0, 0};
        int faults =
            compare(&m, match.term, subject->stage->body) ? tn_match_strides(&match) : INT32_MAX;
        commuting = (int)tn_larger(commuting, m.commuting);
        best = faults < fewest ? match : best;
        fewest = faults < fewest ? faults : fewest;
    }
    return best;
}

bool tn_match_ignores_zeros(const tn_match *match) {
    const tn_node *term = match->term;
    const tn_stage *pattern = match->pattern->stage;
    if (pattern->reduction != TN_OP_ADD || term->op != TN_OP_MUL)
        return false;
    for (int side = 0; side < 2; side++) {
        const tn_node *factor = term->operands[side];
        factor = factor->op == TN_OP_CAST ? factor->operands[0] : factor;
        TN_EACH (axis, pattern->reduction_axes)
            if (factor->op != TN_OP_READ || !tn_node_uses(match->c, factor, axis->var))
                return false;
    }
    return true;
}

static bool is_vector(tn_context *c, const tn_node *read, tn_indices shape) {
    enum { MOST_LANES = 1024 };
    const tn_index *size;
    tn_dense_strides(c, shape, &size);
    bool is_plain = !size->count && size->constant > 0 && size->constant <= MOST_LANES &&
                    tn_power_of_two(size->constant) == size->constant;
    tn_indices indices = tn_read_indices(c, read);
    TN_EACH (index, indices) {
        const tn_atom *atom = tn_index_as_atom(index);
        const tn_index *last = tn_index_plus(c, shape.items[index_at], -1);
        is_plain &= (atom && atom->var && atom->var->upper == last) || tn_index_is(last, 0);
        for (int d = 0; d < index_at; d++)
            is_plain &= indices.items[d] != index || !atom;
    }
    return is_plain;
}

tn_mismatch tn_check_vector_operands(tn_context *c, const tn_pattern *pattern) {
    TN_EACH_OF (read, tn_pattern_operands(c, pattern))
        if (!is_vector(c, read, tn_pattern_operand(pattern, read)->tensor->shape))
            return (tn_mismatch){
                tn_format(
                    c,
                    "has an operand '%s' that is not a vector: it must have a fixed power of "
                    "two of elements, and be indexed by a different axis along each dimension",
                    read->version->name),
                .is_final = true};
    return (tn_mismatch){0};
}
