/* A kernel with several cases picks among them at each call. Each has variables and buffers of its
 * own, which know what its test says, and this joins those to the function's arguments. */
#include "lower/entry/entry.h"
#include "schedule/import/pipeline.h"
#include "schedule/premises.h"

static const tn_var *new_flag(tn_context *c, const char *name) {
    return tn_var_new(c, name, tn_index_constant(c, 0), tn_index_constant(c, 1), 0);
}

const tn_node *tn_flag_is_set(tn_context *c, const tn_var *flag) {
    return flag ? tn_node_holds(c, tn_index_plus(c, flag->index, -1)) : tn_node_test(c, true);
}

static bool uses_only(tn_context *c, const tn_node *test, tn_pool *vars) {
    TN_EACH_OF (var, tn_node_vars(c, test))
        if (!tn_set_has(c, vars, var))
            return false;
    return true;
}

/* The test, with each part that needs more than `known` taken to give `outcome`. */
static const tn_node *assume_unknown(tn_context *c, const tn_node *test, tn_pool *known,
                                     bool outcome) {
    if (uses_only(c, test, known))
        return test;
    if (test->op == TN_OP_NOT)
        return tn_node_not(c, assume_unknown(c, test->operands[0], known, !outcome));
    if (test->op != TN_OP_AND && test->op != TN_OP_OR)
        return tn_node_test(c, outcome);
    const tn_node *a = assume_unknown(c, test->operands[0], known, outcome),
                  *b = assume_unknown(c, test->operands[1], known, outcome);
    return test->op == TN_OP_AND ? tn_node_and(c, a, b) : tn_node_or(c, a, b);
}

const tn_node *tn_sizes_allow(const tn_pipeline *general, const tn_node *test) {
    tn_pool sizes = {0};
    TN_EACH (size, general->open_sizes)
        tn_set_add(general->c, &sizes, size);
    return assume_unknown(general->c, test, &sizes, true);
}

tn_vars tn_const_sizes(const tn_pipeline *pipeline) {
    const bool *is_const = tn_sizes_in(pipeline->c, pipeline->kernel, true, true);
    tn_vars sizes = {0};
    TN_EACH (size, pipeline->kernel->sizes) {
        const tn_node *value = pipeline->symbols[size->id];
        if (is_const[size->id] && value->op == TN_OP_INDEX)
            TN_PUSH(pipeline->c, sizes, value->index->summands[0].atom->var);
    }
    return sizes;
}

const tn_guard *tn_guard_new(const tn_pipeline *general, const tn_pipeline *own, int schedule,
                             const tn_node *when) {
    tn_context *c = general->c;
    tn_guard *guard = TN_MAKE(c, tn_guard, own, schedule, when, tn_sizes_allow(general, when),
                              .may_hold = tn_node_test(c, true));
    if (own == general)
        return guard;
    guard->sizes = tn_translate_sizes(own, general);
    if (tn_node_is_true(when))
        return guard;
    guard->is_chosen = new_flag(c, "is_chosen");
    guard->is_possible = new_flag(c, "is_possible");
    tn_pool prepared = {0};
    tn_nodes tests = {0};
    tn_node_conjuncts(c, when, &tests);
    /* With a size fixed, a stage may seem constant that is in bounds only for some const inputs. */
    TN_EACH (condition, own->conditions)
        TN_PUSH(c, tests, tn_node_substitute(c, condition.test, guard->sizes));
    TN_EACH_OF (size, tn_const_sizes(general))
        tn_set_add(c, &prepared, size);
    TN_EACH (test, tests)
        if (uses_only(c, test, &prepared))
            guard->may_hold = tn_node_and(c, guard->may_hold, test);
    return guard;
}

const tn_statement *tn_guard_bind(const tn_guard *guard, tn_entry entry, const tn_statement *body) {
    tn_context *c = guard->pipeline->c;
    bool is_prepare = entry == TN_ENTRY_PREPARE;
    tn_pool prepared = {0};
    TN_EACH_OF (size, tn_const_sizes(guard->pipeline))
        tn_set_add(c, &prepared, size);
    /* In another case a size is as small as it can be, so that all that is known of it holds. */
    TN_EACH (size, guard->sizes) {
        bool is_prepared = tn_set_has(c, &prepared, size.var);
        const tn_index *least = size.var->lower   ? size.var->lower
                                : size.var->upper ? size.var->upper
                                                  : tn_index_constant(c, 0);
        const tn_node *value = tn_node_select(
            c, tn_flag_is_set(c, is_prepared ? guard->is_possible : guard->is_chosen),
            tn_node_index(c, size.value), tn_node_index(c, least));
        if (is_prepared || !is_prepare)
            body = tn_statement_let(c, size.var, value, body);
    }
    if (!guard->is_chosen)
        return body;
    const tn_node *one = tn_node_integer(c, TN_I64, 1), *zero = tn_node_zero(c, TN_I64);
    const tn_node *test = is_prepare                       ? guard->may_hold
                          : entry == TN_ENTRY_SCRATCH_SIZE ? guard->sizes_allow
                                                           : guard->when;
    body = tn_statement_let(c, guard->is_chosen, tn_node_select(c, test, one, zero), body);
    return tn_statement_let(c, guard->is_possible, tn_node_select(c, guard->may_hold, one, zero),
                            body);
}

tn_pool tn_find_needs(tn_context *c, tn_root_tasks tasks, bool is_kept) {
    tn_pool needs = {0};
    TN_EACH (task, tasks) {
        const tn_var *flag = is_kept ? task.guard->is_possible : task.guard->is_chosen;
        TN_EACH (buffer, task.captures.buffers) {
            const void **need = tn_map_slot(c, &needs, buffer, NULL);
            if (!flag)
                *need = tn_index_constant(c, 1);
            else if (!*need || !tn_index_uses(c, *need, flag))
                *need = *need ? tn_index_max(c, *need, flag->index) : flag->index;
        }
    }
    return needs;
}
