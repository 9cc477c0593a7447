/* The proof that each read is in bounds: for all sizes, or for those that pass a check on entry. */
#include "schedule/plan/import.h"

/* Shared terms under many selects could be visited exponentially often. */
enum { MOST_PROOF_STEPS = 200000 };

/* What the enclosing selects say: each index is at least 0. */
typedef struct fact {
    const tn_index *index;
    const struct fact *next;
} fact;

static const fact *add_fact(tn_context *c, const tn_index *index, const fact *facts) {
    return TN_MAKE(c, fact, index, facts);
}

static void count_step(tn_importer *im, const tn_term *term) {
    if (++im->proof_steps > MOST_PROOF_STEPS)
        tn_fail(im->c, term->where,
                "too many nested selects to prove the reads in bounds; use pad or clamp");
}

/* a + gap <= b. A u64 that is below an index is itself one. */
static const fact *learn_order(tn_importer *im, const tn_term *a, const tn_term *b, int64_t gap,
                               const fact *facts) {
    tn_context *c = im->c;
    const tn_index *greater = tn_import_exact(im, b, true);
    if (!greater)
        return facts;
    const tn_index *lesser = tn_import_index(im, a);
    if (a->type == TN_U64)
        facts = add_fact(c, lesser, facts);
    const tn_index *index = tn_index_plus(c, tn_index_sub(c, greater, lesser), -gap);
    bool has_overflowed = c->overflowed;
    c->overflowed = false;
    return has_overflowed ? facts : add_fact(c, index, facts);
}

static const fact *learn_difference(tn_importer *im, const tn_term *a, const tn_term *b,
                                    const fact *facts) {
    const tn_index *x = tn_import_exact(im, a, true), *y = tn_import_exact(im, b, true);
    if (x && y && tn_index_is_natural(im->c, tn_index_sub(im->c, y, x)))
        return learn_order(im, a, b, 1, facts);
    if (x && y && tn_index_is_natural(im->c, tn_index_sub(im->c, x, y)))
        return learn_order(im, b, a, 1, facts);
    im->c->overflowed = false;
    return facts;
}

static const fact *learn(tn_importer *im, const tn_term *test, bool holds, const fact *facts) {
    count_step(im, test);
    if (test->op == TN_OP_NOT)
        return learn(im, test->operands.items[0], !holds, facts);
    if (test->operands.count != 2)
        return facts;
    const tn_term *a = test->operands.items[0], *b = test->operands.items[1];
    if (test->op == (holds ? TN_OP_AND : TN_OP_OR))
        return learn(im, b, holds, learn(im, a, holds, facts));
    if (!tn_type_is_integer(a->type))
        return facts;
    if (test->op == (holds ? TN_OP_EQ : TN_OP_NE))
        return learn_order(im, a, b, 0, learn_order(im, b, a, 0, facts));
    if (test->op == TN_OP_EQ || test->op == TN_OP_NE)
        return learn_difference(im, a, b, facts);
    bool is_strict = (test->op == TN_OP_LT || test->op == TN_OP_GT) == holds;
    bool a_is_less = (test->op == TN_OP_LT || test->op == TN_OP_LE) == holds;
    return learn_order(im, a_is_less ? a : b, a_is_less ? b : a, is_strict, facts);
}

/* The ranges of the axes, cut down by the facts that speak of one axis only. */
static tn_ranges narrow_axes(tn_importer *im, const fact *facts) {
    tn_context *c = im->c;
    tn_ranges ranges = {0};
    TN_EACH (axis, im->stage->all_loops) {
        tn_interval range = {axis->var->lower, axis->var->upper};
        for (const fact *f = facts; f; f = f->next) {
            const tn_index *stride = tn_index_stride(c, f->index, axis->var);
            if (!stride || stride->count || !stride->constant || stride->constant == INT64_MIN)
                continue;
            int64_t step = stride->constant;
            const tn_index *rest = tn_index_add_scaled(c, f->index, -step, axis->var->index);
            if (rest->uses.depth || rest->uses.buffers)
                continue;
            if (step < 0)
                range.upper = tn_index_min(c, range.upper, tn_index_floor_div(c, rest, -step));
            else
                range.lower = tn_index_max(
                    c, range.lower, tn_index_times(c, tn_index_floor_div(c, rest, step), -1));
        }
        TN_PUSH(c, ranges, (tn_range){axis->var, range});
    }
    return ranges;
}

/* A test on sizes under which index >= 0 throughout the ranges. */
static const tn_node *holds_throughout(tn_context *c, const tn_index *index, tn_ranges ranges) {
    bool is_usable = !c->overflowed;
    c->overflowed = false;
    if (!is_usable || tn_index_is_natural(c, index))
        return tn_node_test(c, is_usable);
    return tn_safely_holds(c, tn_index_interval(c, index, ranges, 0).lower);
}

/* Takes as much of the fact from the goal as cancels one of their atoms. */
static const tn_node *holds_given(tn_context *c, const tn_index *goal, const tn_index *known,
                                  tn_ranges ranges) {
    const tn_node *test = tn_node_test(c, false);
    for (int i = 0; i < goal->count; i++) {
        for (int j = 0; j < known->count; j++) {
            tn_summand g = goal->summands[i], k = known->summands[j];
            if (g.atom != k.atom || (g.factor > 0) != (k.factor > 0) || k.factor == INT64_MIN ||
                g.factor == INT64_MIN)
                continue;
            int64_t sign = g.factor > 0 ? 1 : -1;
            const tn_index *rest = tn_index_add_scaled(c, tn_index_times(c, goal, sign * k.factor),
                                                       -sign * g.factor, known);
            rest = tn_index_plus(c, rest, sign * k.factor - 1);
            test = tn_node_or(c, test, holds_throughout(c, rest, ranges));
        }
    }
    return test;
}

static const tn_node *prove(tn_importer *im, const tn_index *goal, const fact *facts) {
    enum { MOST_FACTS = 32 };
    tn_context *c = im->c;
    bool is_usable = !c->overflowed;
    tn_ranges ranges = narrow_axes(im, facts);
    if (c->overflowed)
        ranges.count = 0;
    c->overflowed = !is_usable;
    const tn_node *test = holds_throughout(c, goal, ranges);
    int count = 0;
    for (const fact *f = facts; is_usable && f && count < MOST_FACTS; f = f->next, count++) {
        if (tn_node_is_true(test))
            break;
        const tn_index *denial = tn_index_plus(c, tn_index_times(c, f->index, -1), -1);
        const tn_node *never = holds_throughout(c, denial, (tn_ranges){0});
        /* A read that is wrong whenever it is made is refused, unless it is never made. */
        if (tn_node_is_true(never) || !tn_node_is_false(test))
            test = tn_node_or(c, test, never);
        test = tn_node_or(c, test, holds_given(c, goal, f->index, ranges));
        for (const fact *g = f->next; g && count < 4; g = g->next)
            test = tn_node_or(c, test,
                              holds_given(c, tn_index_sub(c, goal, f->index), g->index, ranges));
    }
    c->overflowed = false;
    return test;
}

static _Noreturn void refuse(tn_importer *im, const tn_term *read, int dimension,
                             const tn_index *index, const tn_index *extent, bool is_below) {
    tn_context *c = im->c;
    tn_interval range = tn_index_interval(c, index, (tn_ranges){0}, 0);
    const tn_index *reach = is_below ? range.lower : range.upper;
    const char *cause = index->uses.buffers ? "comes from a tensor, and may be anything"
                        : reach             ? tn_format(c, "can be %s", tn_index_text(c, reach))
                                            : "has no known bound";
    tn_fail(c, read->where,
            "the read of '%s' may be out of bounds: index %d %s, and the extent is %s\n"
            "  hint: pad, clamp, %% or a select around it would keep it in bounds",
            read->array->name, dimension + 1, cause, tn_index_text(c, extent));
}

static void prove_index(tn_importer *im, const tn_term *read, int dimension, const tn_term *term,
                        const tn_index *extent, const fact *facts) {
    tn_context *c = im->c;
    count_step(im, term);
    if (term->op == TN_OP_SELECT) {
        for (int side = 1; side <= 2; side++)
            prove_index(im, read, dimension, term->operands.items[side], extent,
                        learn(im, term->operands.items[0], side == 1, facts));
        return;
    }
    const tn_index *index = tn_import_index(im, term);
    const tn_node *is_empty = tn_stage_is_empty(c, im->stage);
    for (int is_below = 0; is_below < 2 && !tn_node_is_true(is_empty); is_below++) {
        const tn_node *test = prove(
            im, is_below ? index : tn_index_plus(c, tn_index_sub(c, extent, index), -1), facts);
        if (tn_node_is_false(test))
            refuse(im, read, dimension, index, extent, is_below);
        tn_plan_require(im->plan, tn_node_or(c, is_empty, test), TN_ERROR_BOUNDS);
    }
}

static void prove_under(tn_importer *im, const tn_term *term, const fact *facts) {
    tn_imported *known = tn_imported_of(im, term);
    if (!known->needs_proof)
        return;
    count_step(im, term);
    TN_EACH (operand, term->operands) {
        bool is_branch =
            term->op == TN_OP_SELECT && operand_at > 0 && tn_imported_of(im, operand)->needs_proof;
        prove_under(im, operand,
                    is_branch ? learn(im, term->operands.items[0], operand_at == 1, facts) : facts);
    }
    if (term->op == TN_OP_READ && term->fill) {
        prove_under(im, term->fill, facts);
    } else if (term->op == TN_OP_READ) {
        tn_indices extents = tn_import_extents(im, term->array);
        TN_EACH (index, term->operands)
            prove_index(im, term, index_at, index, extents.items[index_at], facts);
    }
    known->needs_proof = facts != NULL;
}

void tn_prove_reads(tn_importer *im, const tn_term *term) {
    im->proof_steps = 0;
    prove_under(im, term, NULL);
}
