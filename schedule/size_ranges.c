/* What a test tells of each size. `C == 3 and N >= 64 and N % 16 == 0` fixes C, and makes N 16
 * times a variable that is at least 4. Each case so has variables of its own, and this also
 * translates between those of two pipelines. */
#include "schedule/premises.h"

/* The variable of an open size, or null. */
static const tn_var *variable_of(const tn_pipeline *pipeline, const tn_symbol *size) {
    const tn_node *value = pipeline->symbols[size->id];
    return value->op == TN_OP_INDEX ? value->index->summands[0].atom->var : NULL;
}

static bool is_moderate(int64_t value) {
    return value > -TN_MAX_SIZE && value < TN_MAX_SIZE;
}

/* An index that is at least 0 wherever the test holds, or null. A stride may be any i64, so import
 * leaves a comparison of one as it is. a == b gives a - b or b - a, as `sign` is 1 or -1. */
static const tn_index *slack_of(tn_context *c, const tn_node *test, int sign) {
    if (test->op == TN_OP_HOLDS)
        return test->index;
    if (test->op < TN_OP_EQ || test->op > TN_OP_GE || test->op == TN_OP_NE ||
        test->operands[0]->type != TN_I64)
        return NULL;
    const tn_index *sides[2];
    for (int i = 0; i < 2; i++) {
        sides[i] = tn_index_value(c, test->operands[i]);
        if (sides[i]->count ? !tn_index_as_atom(sides[i]) : !is_moderate(sides[i]->constant))
            return NULL;
    }
    sign = test->op == TN_OP_EQ ? sign : test->op == TN_OP_GE || test->op == TN_OP_GT ? 1 : -1;
    return tn_index_plus(c, tn_index_times(c, tn_index_sub(c, sides[0], sides[1]), sign),
                         -(test->op == TN_OP_LT || test->op == TN_OP_GT));
}

static void narrow(tn_size_range *range, const tn_var *size, const tn_index *slack) {
    if (!slack || slack->count != 1 || !is_moderate(slack->constant) ||
        !is_moderate(slack->summands[0].factor))
        return;
    tn_summand x = slack->summands[0];
    if (x.atom->var == size && x.factor > 0)
        range->least = tn_larger(range->least, tn_ceil_div(-slack->constant, x.factor));
    else if (x.atom->var == size)
        range->most = tn_smaller(range->most, tn_floor_div(slack->constant, -x.factor));
    else if (x.atom->kind == TN_ATOM_MOD && x.atom->left == size->index && !x.atom->right->count &&
             x.factor < 0 && !slack->constant && size->upper && x.atom->right->constant < INT32_MAX)
        range->multiple = tn_larger(range->multiple, x.atom->right->constant);
}

tn_size_range *tn_find_size_ranges(const tn_pipeline *general, const tn_node *test) {
    tn_context *c = general->c;
    tn_size_range *ranges = TN_NEW(c, tn_size_range, general->kernel->symbols.count);
    tn_nodes parts = {0};
    tn_node_conjuncts(c, test, &parts);
    TN_EACH (size, general->kernel->sizes) {
        const tn_var *var = variable_of(general, size);
        if (!var)
            continue;
        tn_size_range whole = {tn_index_least(c, var->index), tn_index_greatest(c, var->index), 1};
        tn_size_range range = whole;
        TN_EACH (part, parts)
            for (int sign = -1; sign <= 1; sign += 2)
                narrow(&range, var, slack_of(c, part, sign));
        if (range.multiple > 1) {
            range.least = tn_round_up(range.least, range.multiple);
            range.most -= tn_floor_mod(range.most, range.multiple);
        }
        /* A test that can never hold needs no good code. */
        ranges[size->id] = range.least <= range.most ? range : whole;
    }
    return ranges;
}

static int64_t multiple_of(const tn_pipeline *pipeline, const tn_symbol *size) {
    return pipeline->symbols[size->id]->index->summands[0].factor;
}

tn_bindings tn_bind_sizes(const tn_pipeline *pipeline, const int64_t *values) {
    tn_context *c = pipeline->c;
    tn_bindings bindings = {0};
    TN_EACH (size, pipeline->kernel->sizes)
        if (variable_of(pipeline, size))
            TN_PUSH(
                c, bindings,
                (tn_binding){variable_of(pipeline, size),
                             tn_index_constant(c, values[size->id] / multiple_of(pipeline, size))});
    return bindings;
}

tn_bindings tn_translate_sizes(const tn_pipeline *from, const tn_pipeline *to) {
    tn_context *c = from->c;
    tn_bindings bindings = {0};
    TN_EACH (size, from->kernel->sizes) {
        const tn_var *var = variable_of(from, size);
        if (var)
            TN_PUSH(
                c, bindings,
                (tn_binding){var, tn_index_floor_div(c, tn_index_value(c, to->symbols[size->id]),
                                                     multiple_of(from, size))});
    }
    return bindings;
}

const tn_node *tn_own_conditions(const tn_pipeline *general, const tn_pipeline *narrow) {
    tn_context *c = general->c;
    const tn_node *all = tn_node_test(c, true);
    if (narrow == general)
        return all;
    tn_pool checked = {0};
    tn_bindings narrowed = tn_translate_sizes(general, narrow),
                widened = tn_translate_sizes(narrow, general);
    bool had_overflowed = c->overflowed;
    /* Part by part, as a narrower range may spare a condition its test for overflow. */
    tn_nodes known = {0}, wanted = {0};
    TN_EACH (condition, general->conditions)
        tn_node_conjuncts(c, tn_node_substitute(c, condition.test, narrowed), &known);
    c->overflowed = had_overflowed;
    TN_EACH (test, known)
        tn_set_add(c, &checked, test);
    TN_EACH (condition, narrow->conditions)
        tn_node_conjuncts(c, condition.test, &wanted);
    TN_EACH (test, wanted)
        if (!tn_set_has(c, &checked, test))
            all = tn_node_and(c, all, tn_node_substitute(c, test, widened));
    return all;
}
