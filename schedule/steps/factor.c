/* factor and hoist: a part of a stage's expression becomes a stage of its own.
 *
 *   S[i] = sum(w[j] * X[i, j, k] for j, k)    S.factor(k)    T[i, j] = sum(X[i, j, k] for k)
 *   S[i, j] = X[i, j] * exp(s[j])             S.hoist(i)     T[j] = exp(s[j]) */
#include "schedule/steps/action.h"
#include "schedule/steps/rewrites.h"

/* Shared operands can make a product exponentially long. */
enum { MOST_FACTORS = 32 };

#define FIELD_COST 0.1 /* in additions; see tn_reads_field */

static const tn_node *number(tn_context *c, tn_type type, int value) {
    return tn_type_is_float(type) ? tn_node_real(c, type, value) : tn_node_integer(c, type, value);
}

static bool scales(const tn_node *node) {
    return node->op == TN_OP_MUL || node->op == TN_OP_DIV ||
           (node->op == TN_OP_NEG && scales(node->operands[0]));
}

/* In (x / s) * (y / t) and x / s * x, the scales may be what keeps the term from overflowing. */
static bool keeps_its_brackets(const tn_node *product) {
    for (int side = 0; side < 2 && tn_type_is_float(product->type); side++) {
        const tn_node *scaled = product->operands[side], *other = product->operands[!side];
        if (scales(scaled) && (scales(other) || scaled->operands[0] == other ||
                               scaled->operands[scaled->count - 1] == other))
            return true;
    }
    return false;
}

/* select(t, a * b, 0) is select(t, a, 0) * select(t, b, 0), even if `a` or `b` is infinite. */
static bool is_masked_product(tn_context *c, const tn_node *node) {
    return node->op == TN_OP_SELECT && node->operands[0]->uses.buffers &&
           node->operands[1]->op == TN_OP_MUL && !keeps_its_brackets(node->operands[1]) &&
           node->operands[2] == tn_node_zero(c, node->type);
}

/* A divisor that cannot leave the sum stays with its dividend: x * (1 / s) is not x / s. */
static void add_factors(tn_context *c, const tn_stage *stage, const tn_node *node, int room,
                        tn_factors *factors) {
    bool has_room = factors->count + 2 <= room;
    if (has_room && node->op == TN_OP_MUL && keeps_its_brackets(node)) {
        for (int side = 0; side < 2; side++)
            TN_PUSH(c, *factors, (tn_factor){node->operands[side], false});
    } else if (has_room && node->op == TN_OP_MUL) {
        add_factors(c, stage, node->operands[0], room - 1, factors);
        add_factors(c, stage, node->operands[1], room, factors);
    } else if (has_room && node->op == TN_OP_DIV && tn_type_is_float(node->type) &&
               !tn_uses_any(c, node->operands[1], stage->reduction_axes)) {
        add_factors(c, stage, node->operands[0], room - 1, factors);
        TN_PUSH(c, *factors, (tn_factor){node->operands[1], true});
    } else if (has_room && is_masked_product(c, node)) {
        for (int side = 0; side < 2; side++)
            add_factors(c, stage,
                        tn_node_select(c, node->operands[0], node->operands[1]->operands[side],
                                       node->operands[2]),
                        room - !side, factors);
    } else {
        TN_PUSH(c, *factors, (tn_factor){node, false});
    }
}

tn_factors tn_factors_of(tn_context *c, const tn_stage *stage) {
    tn_factors factors = {0};
    add_factors(c, stage, stage->body, MOST_FACTORS, &factors);
    return factors;
}

/* The product of `start`, if that is not null, and of those factors of the stage's body that use
 * one of the axes, or that use none. */
static const tn_node *multiply(tn_context *c, const tn_stage *stage, tn_loop_list axes, bool using,
                               const tn_node *start) {
    tn_factors factors = tn_factors_of(c, stage);
    for (int divides = 0; divides < 2; divides++)
        TN_EACH (factor, factors) {
            if (factor.divides != divides || tn_uses_any(c, factor.value, axes) != using)
                continue;
            start = !start
                        ? factor.value
                        : tn_node_binary(c, divides ? TN_OP_DIV : TN_OP_MUL, start, factor.value);
        }
    return start;
}

/* Takes away the limits that an earlier `factor` left, and gives their tests. */
static tn_indices take_conditions(tn_context *c, tn_stage *stage) {
    tn_indices conditions = {0};
    tn_range_limits rest = {0};
    TN_EACH (limit, stage->limits)
        if (tn_limit_is_on_sizes(limit))
            TN_PUSH(c, conditions, limit.slack);
        else
            TN_PUSH(c, rest, limit);
    stage->limits = rest;
    return conditions;
}

/* Gives the stage the factors that stay outside `sum`. Unless all the conditions hold it has no
 * terms, and is 0: not 0 / 0, or 0 times infinity. Nor is a sum ever -0. */
static void keep_outer_factors(const tn_action *a, tn_stage *stage, const tn_node *sum,
                               tn_indices conditions) {
    tn_context *c = a->c;
    const tn_node *zero = tn_node_zero(c, stage->type),
                  *body = multiply(c, stage, a->loops, false, sum);
    tn_loop_list rest = tn_loops_without(c, stage->reduction_axes, a->loops);
    bool is_exact = body == sum || !tn_type_is_float(stage->type);
    body = tn_action_keep_in_bounds(a, body, a->loops);
    TN_EACH (axis, a->loops)
        if (!is_exact && !tn_index_is_natural(c, axis->var->upper))
            TN_PUSH(c, conditions, axis->var->upper);
    stage->body = is_exact || rest.count ? body : tn_node_binary(c, TN_OP_ADD, body, zero);
    TN_EACH (condition, conditions)
        if (rest.count)
            TN_PUSH(c, stage->limits, (tn_range_limit){condition, rest.items[0]});
        else
            stage->body = tn_node_select(c, tn_node_holds(c, condition), stage->body, zero);
}

void tn_apply_factor(const tn_action *a) {
    tn_context *c = a->c;
    tn_stage *stage = tn_action_begin_rewrite(a);
    if (stage->reduction != TN_OP_ADD)
        TN_REFUSE_ACTION(a, "'%s' is not a sum", stage->name);
    tn_indices conditions = take_conditions(c, stage);
    TN_EACH (axis, a->loops) {
        if (!axis->reduces)
            TN_REFUSE_ACTION(a, "'%s' is not a reduction axis", axis->name);
        TN_EACH (limit, stage->limits)
            if (tn_index_uses(c, limit.slack, axis->var) || limit.axis == axis)
                TN_REFUSE_ACTION(a, "'%s' has a range, or decides one", axis->name);
    }
    bool takes_all = a->loops.count == stage->reduction_axes.count;
    if (takes_all && !tn_is_plain_reduction(stage))
        TN_REFUSE_ACTION(a, "'%s' has ranges or adds to old values, so it must keep an axis",
                         stage->name);
    const tn_node *inner = multiply(c, stage, a->loops, true, NULL);
    const tn_node *sum =
        tn_action_split_off(a, inner ? inner : number(c, stage->type, 1), a->loops);
    keep_outer_factors(a, stage, sum, conditions);
    stage->all_axes = tn_loops_without(c, stage->all_axes, a->loops);
    stage->reduction_axes = tn_loops_without(c, stage->reduction_axes, a->loops);
    if (takes_all) {
        stage->reduction = TN_OP_NONE;
        stage->initial = NULL;
    }
    tn_action_end_rewrite(a, stage);
}

bool tn_reads_field(const tn_node *node) {
    return node->op == TN_OP_READ && node->count > 2 &&
           !node->operands[node->count - 1]->uses.depth;
}

/* A cast of a computed integer to 64 bits, which is cheaper to repeat than to store. */
static bool widens_result(const tn_node *node) {
    return node->op == TN_OP_CAST && tn_type_size(node->type) == 8 &&
           tn_type_is_integer(node->type) && tn_type_is_integer(node->operands[0]->type) &&
           tn_operation_cost(node->operands[0]);
}

const tn_node *tn_invariant_part(tn_context *c, const tn_stage *stage, const tn_loop *axis,
                                 const tn_node **body) {
    tn_loop_list along = {&axis, 1, 1};
    bool regroups = stage->reduction == TN_OP_ADD;
    TN_EACH_OF (factor, tn_factors_of(c, stage))
        regroups &= !factor.divides;
    const tn_node *same = regroups ? multiply(c, stage, along, false, NULL) : NULL;
    const tn_node *moving = same ? multiply(c, stage, along, true, NULL) : NULL;
    *body = moving ? tn_node_binary(c, TN_OP_MUL, same, moving) : stage->body;

    /* A part weighs more than those in it, so the heaviest is not part of a larger one. */
    tn_nodes parts = tn_node_parts(c, *body);
    double *weights = TN_NEW(c, double, parts.count), most = 0;
    tn_pool weighed = {0};
    const tn_node *best = NULL;
    TN_EACH (part, parts) {
        double *weight = &weights[part_at];
        *tn_map_slot(c, &weighed, part, NULL) = weight;
        *weight = tn_operation_cost(part) + FIELD_COST * tn_reads_field(part);
        for (int i = 0; i < part->count; i++)
            *weight += *(const double *)*tn_map_slot(c, &weighed, part->operands[i], NULL);
        if (*weight > most && part->type != TN_BOOL && !tn_node_uses(c, part, axis->var) &&
            tn_uses_any(c, part, stage->all_axes)) {
            best = part;
            most = *weight;
        }
    }
    while (best && widens_result(best))
        best = best->operands[0];
    return best;
}

void tn_apply_hoist(const tn_action *a) {
    tn_stage *stage = tn_action_begin_rewrite(a);
    const tn_node *body, *part = tn_invariant_part(a->c, stage, a->loop, &body);
    if (!part)
        TN_REFUSE_ACTION(a, "'%s' computes nothing that stays the same along '%s'", stage->name,
                         a->loop->name);
    stage->body =
        tn_replace_node(a->c, body, part, tn_action_split_off(a, part, (tn_loop_list){0}));
}
