#include "driver/demands.h"

#include "driver/predicate.h"
#include "ir/rewrite.h"
#include "lower/entry/entry.h"
#include "schedule/import/pipeline.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Shared operands can make a test's text exponentially long. */
enum { LONGEST_TEST = 400 };

struct tn_demand {
    tn_predicate test;
    const char *text, *overflow_text;
    TN_LIST(int) mentioned; /* the positions of the arguments that the text speaks of */
};

/* index >= 0 as one would write it: K <= N, i < N or N >= 2. */
static const char *inequality_text(tn_context *c, const tn_index *index) {
    if (index->constant == INT64_MIN)
        return tn_format(c, "%s >= 0", tn_index_text(c, index));
    const tn_index *small = tn_index_constant(c, 0), *large = small;
    for (int i = 0; i < index->count; i++) {
        tn_summand summand = index->summands[i];
        const tn_index *atom = tn_index_atom(c, summand.atom);
        if (summand.factor < 0 && summand.factor > INT64_MIN)
            small = tn_index_add_scaled(c, small, -summand.factor, atom);
        else
            large = tn_index_add_scaled(c, large, summand.factor, atom);
    }
    int64_t constant = index->constant;
    if (!small->count)
        return tn_format(c, "%s >= %" PRId64, tn_index_text(c, large), -constant);
    bool is_strict = constant == -1 && large->count;
    if (constant >= 0 || !large->count)
        large = tn_index_plus(c, large, constant);
    else if (!is_strict)
        small = tn_index_plus(c, small, -constant);
    return tn_format(c, "%s %s %s", tn_index_text(c, small),
                     is_strict ? "<" : "<=", tn_index_text(c, large));
}

/* Whether it is u64(N) <= MOST, which tests both ends of a range at once. */
static bool is_range_test(const tn_node *test) {
    return test->op == TN_OP_LE && test->operands[0]->op == TN_OP_CAST &&
           test->operands[0]->type == TN_U64;
}

static void print_test(tn_context *c, tn_text *text, const tn_node *test, tn_op outer) {
    if (text->count > LONGEST_TEST) {
        tn_append(c, text, "...");
    } else if (test->op == TN_OP_AND || test->op == TN_OP_OR) {
        bool needs_brackets = outer != TN_OP_NONE && outer != test->op;
        tn_append(c, text, "%s", needs_brackets ? "(" : "");
        print_test(c, text, test->operands[0], test->op);
        tn_append(c, text, " %s ", tn_operators[test->op].name);
        print_test(c, text, test->operands[1], test->op);
        tn_append(c, text, "%s", needs_brackets ? ")" : "");
    } else if (is_range_test(test)) {
        tn_append(c, text, "0 <= %s <= %s", tn_node_text(c, test->operands[0]->operands[0]),
                  tn_node_text(c, test->operands[1]));
    } else {
        tn_append(c, text, "%s",
                  test->op == TN_OP_HOLDS ? inequality_text(c, test->index)
                                          : tn_node_text(c, test));
    }
}

/* The test without those of its alternatives that are in `seen`, which gets all of them. */
static const tn_node *new_alternatives(tn_context *c, const tn_node *test, tn_pool *seen) {
    if (!tn_set_add(c, seen, test))
        return tn_node_test(c, false);
    if (test->op != TN_OP_OR)
        return test;
    const tn_node *left = new_alternatives(c, test->operands[0], seen);
    return tn_node_or(c, left, new_alternatives(c, test->operands[1], seen));
}

/* Takes each FITS as true, and drops the alternatives that repeat or that say the statement is
 * empty. */
static const tn_node *simplify(tn_rewriter *r, const tn_node *node) {
    if (node->op != TN_OP_OR)
        return node->op == TN_OP_FITS ? tn_node_test(r->c, true) : NULL;
    const tn_condition *condition = r->data;
    tn_pool seen = {0};
    if (condition->is_empty)
        new_alternatives(r->c, condition->is_empty, &seen);
    const tn_node *rest = new_alternatives(r->c, tn_rewrite_parts(r, node), &seen);
    return tn_node_is_false(rest) ? NULL : rest;
}

/* What a reader needs to see of a condition: what it comes to if nothing overflows, and the
 * statement is not empty. */
static const tn_node *gist_of(tn_context *c, const tn_condition *condition) {
    return tn_rewrite_node(&(tn_rewriter){c, .node = simplify, .data = (void *)condition},
                           condition->demand);
}

/* The slot for the strongest of the conditions that differ from this one by a constant alone: of a
 * stencil's N >= 1, N >= 2 and N >= 3, only the last is shown. Null if it is no plain inequality.
 */
static const void **strongest_like(tn_context *c, tn_pool *strongest,
                                   const tn_condition *condition) {
    const tn_node *gist = gist_of(c, condition);
    if (gist->op != TN_OP_HOLDS || condition->is_size_check || gist->index->constant == INT64_MIN)
        return NULL;
    return tn_map_slot(c, strongest, tn_index_plus(c, gist->index, -gist->index->constant),
                       condition->is_empty);
}

static tn_pool find_strongest(tn_context *c, tn_conditions conditions) {
    tn_pool strongest = {0};
    for (int i = 0; i < conditions.count; i++) {
        const tn_condition *condition = &conditions.items[i];
        const void **best = condition->demand ? strongest_like(c, &strongest, condition) : NULL;
        if (best &&
            (!*best || gist_of(c, condition)->index->constant < gist_of(c, *best)->index->constant))
            *best = condition;
    }
    return strongest;
}

/* The variable of each of the kernel's arguments; null for a tensor. */
static tn_vars argument_vars(const tn_pipeline *pipeline) {
    tn_context *c = pipeline->c;
    tn_vars vars = {0};
    TN_EACH (parameter, pipeline->kernel->parameters)
        TN_PUSH(c, vars,
                parameter.scalar ? tn_node_vars(c, pipeline->symbols[parameter.scalar->id]).items[0]
                                 : NULL);
    TN_EACH (size, pipeline->open_sizes)
        TN_PUSH(c, vars, size);
    return vars;
}

static const char *use_text(tn_context *c, const tn_condition *condition) {
    return condition->name ? tn_format(c, "%s %s", condition->use, condition->name)
                           : condition->use;
}

/* Tests `condition`, and speaks of `shown`, which is the same or stronger. */
static const tn_demand *make_demand(tn_context *c, tn_vars vars, const tn_condition *condition,
                                    const tn_condition *shown) {
    tn_demand *demand = TN_MAKE(c, tn_demand, .test = tn_predicate_make(c, condition->test, vars));
    tn_text test = {0};
    print_test(c, &test, gist_of(c, shown), TN_OP_NONE);
    demand->text = tn_format(c, "%s, for %s", test.items, use_text(c, shown));
    demand->overflow_text = tn_format(c, "no overflow, for %s", use_text(c, condition));
    tn_pool used = {0};
    TN_EACH_OF (var, tn_node_vars(c, shown->demand))
        tn_set_add(c, &used, var);
    TN_EACH (var, vars)
        if (var && tn_set_has(c, &used, var))
            TN_PUSH(c, demand->mentioned, var_at);
    return demand;
}

static bool has_open_values(const tn_request *request) {
    bool has_scalar = false;
    TN_EACH (parameter, request->kernel->parameters)
        has_scalar |= parameter.scalar != NULL;
    return has_scalar || request->define_count < request->kernel->sizes.count;
}

tn_demands tn_demands_find(tn_context *c, const tn_request *request) {
    tn_demands demands = {0};
    if (!has_open_values(request))
        return demands;
    bool had_overflowed = c->overflowed;
    c->overflowed = false;
    const tn_pipeline *pipeline = tn_pipeline_new(c, request->kernel, request->target,
                                                  request->defines, request->define_count);
    tn_conditions conditions = tn_entry_conditions(pipeline);
    tn_vars vars = argument_vars(pipeline);
    tn_pool strongest = find_strongest(c, conditions), stated = {0};
    TN_EACH (condition, conditions) {
        if (!condition.demand)
            continue;
        const void **best = strongest_like(c, &strongest, &condition);
        const tn_condition *shown = best ? *best : &condition;
        const tn_demand *demand = make_demand(c, vars, &condition, shown);
        TN_PUSH(c, demands.all, demand);
        const tn_node *gist = gist_of(c, shown);
        if (!condition.is_size_check && !tn_node_is_true(gist) && tn_set_add(c, &stated, gist))
            TN_PUSH(c, demands.stated, demand->text);
    }
    c->overflowed = had_overflowed;
    return demands;
}

tn_demands tn_demands_copy(tn_context *c, const tn_demands *demands) {
    tn_demands copy = {0};
    TN_EACH (demand, demands->all) {
        tn_demand *own = TN_MAKE(c, tn_demand, tn_predicate_copy(c, demand->test),
                                 tn_format(c, "%s", demand->text),
                                 .overflow_text = tn_format(c, "%s", demand->overflow_text));
        TN_EACH (position, demand->mentioned)
            TN_PUSH(c, own->mentioned, position);
        TN_PUSH(c, copy.all, own);
    }
    TN_EACH (text, demands->stated)
        TN_PUSH(c, copy.stated, tn_format(c, "%s", text));
    return copy;
}

tn_breach tn_demands_test(const tn_demands *demands, void *const *arguments) {
    TN_EACH (demand, demands->all) {
        tn_verdict verdict = tn_predicate_test(demand->test, arguments);
        if (verdict != TN_VERDICT_HOLDS)
            return (tn_breach){demand, verdict == TN_VERDICT_OVERFLOWS ? demand->overflow_text
                                                                       : demand->text};
    }
    return (tn_breach){0};
}

static void print_value(char *text, size_t capacity, tn_type type, const void *address) {
    tn_word word = tn_word_load(type, address);
    if (tn_type_is_float(type))
        snprintf(text, capacity, "%g", tn_word_to_real(type, word));
    else if (tn_type_is_signed(type))
        snprintf(text, capacity, "%" PRId64, (int64_t)word);
    else
        snprintf(text, capacity, "%" PRIu64, word);
}

void tn_explain_result(const tn_demands *demands, const tn_call_signature *signature,
                       void *const *arguments, int result, char *text, size_t capacity) {
    tn_breach breach = {0};
    if (result == TN_ERROR_SIZE || result == TN_ERROR_BOUNDS)
        breach = tn_demands_test(demands, arguments);
    if (!breach.demand) {
        snprintf(text, capacity, "%s", tn_result_text(result));
        return;
    }
    snprintf(text, capacity, "requires %s", breach.text);
    TN_EACH (position, breach.demand->mentioned) {
        const tn_argument *argument = &signature->slots.items[position].argument;
        char value[32];
        print_value(value, sizeof value, argument->type, arguments[position]);
        size_t length = strlen(text);
        snprintf(text + length, capacity - length, "%s %s = %s", position_at ? "," : "; here",
                 argument->name, value);
    }
}
