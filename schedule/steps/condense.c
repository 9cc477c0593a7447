/* condense: stores what an expression is made of, where that takes fewer bits than its value.
 *
 *   W[j, k] = f32(i32(Q[j, k / 2] >> u8(k % 2 * 4) & 15) - 8) * f32(D[j])
 *
 * has 32 bits for each j and k. W.condense() leaves f32(i32(W.part[j, k]) - 8) * f32(D[j]), where
 * W.part is a u8 from 0 to 15. */
#include "schedule/steps/action.h"
#include "schedule/steps/rewrites.h"
#include "schedule/value_range.h"

#include <math.h>

/* The sums and products that a reader may have to do again. */
enum { MOST_LEFT_OPERATIONS = 3 };

typedef struct cutter {
    tn_context *c;
    const tn_stage *stage;
    tn_range_finder ranges;
} cutter;

/* An integer is stored as its distance from `origin`. */
typedef struct storage {
    tn_type type;
    int bits;
    int64_t origin;
} storage;

static storage narrowest_storage(cutter *k, const tn_node *node) {
    storage whole = {node->type, 8 * tn_type_size(node->type), 0};
    tn_value_range r = tn_range_of(&k->ranges, node);
    int bits = tn_bits_for(r.greatest - r.least);
    if (!tn_type_is_integer(node->type) || bits > 16 || bits >= whole.bits ||
        !tn_range_fits(r, TN_I32))
        return whole;
    tn_type plain = bits > 8 ? TN_U16 : TN_U8, with_sign = bits > 8 ? TN_I16 : TN_I8;
    if (r.least >= 0 && tn_bits_for(r.greatest) == bits)
        return (storage){plain, bits, 0};
    return bits >= 8 && tn_range_fits(r, with_sign) ? (storage){with_sign, bits, 0}
                                                    : (storage){plain, bits, (int64_t)r.least};
}

static double typical(const tn_index *span) {
    return span->count ? TN_TYPICAL_SIZE : fmax((double)span->constant, 1);
}

static double count_elements(const tn_stage *stage) {
    double elements = 1;
    TN_EACH (span, stage->tensor->spans)
        elements *= typical(span);
    return elements;
}

double tn_stored_bits(const tn_stage *stage) {
    return 8 * tn_type_size(stage->type) * count_elements(stage);
}

/* A read such as D[j, k / 32] has no more values than its tensor. */
static double count_points(const cutter *k, const tn_node *node) {
    double points = 1;
    TN_EACH (axis, k->stage->all_axes)
        points *= tn_node_uses(k->c, node, axis->var) ? typical(axis->span) : 1;
    return node->op == TN_OP_READ ? fmin(points, count_elements(tn_producer(k->ranges.plan, node)))
                                  : points;
}

static bool is_read(const tn_node *node) {
    return node->op == TN_OP_READ || tn_is_filled_read(node);
}

static tn_cut cut_node(cutter *k, const tn_node *node, int spare_operations) {
    if (!node->count && !node->uses.depth)
        return (tn_cut){0};
    tn_cut whole = {.bits = count_points(k, node) * narrowest_storage(k, node).bits};
    if (!is_read(node))
        TN_PUSH(k->c, whole.parts, node);
    bool is_cast =
        (node->op == TN_OP_CAST || node->op == TN_OP_BITCAST) && node->operands[0]->type != TN_BOOL;
    bool is_arithmetic = node->op == TN_OP_ADD || node->op == TN_OP_SUB || node->op == TN_OP_MUL;
    if (!is_cast && !(is_arithmetic && spare_operations))
        return whole;
    tn_cut below = {0};
    for (int i = 0; i < node->count; i++) {
        tn_cut operand = cut_node(k, node->operands[i], spare_operations - !is_cast);
        below.bits += operand.bits;
        TN_EACH (part, operand.parts)
            TN_PUSH(k->c, below.parts, part);
    }
    /* Plain reads need no stage, so they win a tie. Arithmetic that the reader must do again has
     * to save a quarter of the bits. */
    bool is_better = below.parts.count ? below.bits < whole.bits * (is_cast ? 1 : 0.75)
                                       : below.bits <= whole.bits;
    return is_better ? below : whole;
}

tn_cut tn_narrowest_cut(const tn_plan *plan, const tn_stage *stage, const tn_node *node) {
    return cut_node(&(cutter){plan->c, stage, {.plan = plan}}, node, MOST_LEFT_OPERATIONS);
}

typedef struct search {
    tn_context *c;
    const tn_plan *plan;
    const bool *is_constant;
    tn_pool seen;
    tn_nodes found;
} search;

static void find_constant_parts(search *s, const tn_node *node) {
    if (!node->uses.buffers || !tn_set_add(s->c, &s->seen, node))
        return;
    bool is_constant = false, reads_others = false;
    TN_EACH_OF (read, tn_reads_in(s->c, node)) {
        is_constant |= s->is_constant[read->version->id];
        reads_others |=
            !s->is_constant[read->version->id] && !tn_stage_is_table(tn_producer(s->plan, read));
    }
    is_constant &= !reads_others && node->type != TN_BOOL;
    TN_EACH_OF (var, tn_node_vars(s->c, node))
        is_constant &= !var->is_scalar;
    if (is_constant)
        TN_PUSH(s->c, s->found, node);
    for (int i = 0; !is_constant && !is_read(node) && i < node->count; i++)
        find_constant_parts(s, node->operands[i]);
}

tn_nodes tn_condensed_roots(const tn_plan *plan, const tn_stage *stage) {
    search s = {plan->c, plan, .is_constant = tn_find_constants(plan)};
    if (stage->reduction)
        find_constant_parts(&s, stage->body);
    else
        TN_PUSH(s.c, s.found, stage->body);
    return s.found;
}

static const tn_node *store_part(const tn_action *a, cutter *k, const tn_node *part) {
    tn_context *c = a->c;
    storage as = narrowest_storage(k, part);
    const tn_node *origin = as.origin ? tn_node_integer(c, part->type, as.origin) : NULL;
    const tn_node *stored = origin ? tn_node_binary(c, TN_OP_SUB, part, origin) : part;
    const tn_node *read = tn_node_cast(
        c, part->type, tn_action_split_off(a, tn_node_cast(c, as.type, stored), (tn_loop_list){0}));
    return origin ? tn_node_binary(c, TN_OP_ADD, read, origin) : read;
}

static const tn_node *replace_part(tn_rewriter *r, const tn_node *node) {
    return *tn_map_slot(r->c, r->data, node, NULL);
}

void tn_apply_condense(const tn_action *a) {
    tn_context *c = a->c;
    tn_stage *stage = tn_action_begin_rewrite(a);
    if (stage->limits.count)
        TN_REFUSE_ACTION(a, "'%s' has a range", stage->name);
    cutter k = {c, stage, {.plan = a->plan}};
    tn_pool stored = {0};
    TN_EACH_OF (root, tn_condensed_roots(a->plan, stage))
        TN_EACH_OF (part, cut_node(&k, root, MOST_LEFT_OPERATIONS).parts)
            if (!*tn_map_slot(c, &stored, part, NULL)) {
                const tn_node *value = store_part(a, &k, part);
                *tn_map_slot(c, &stored, part, NULL) = value;
            }
    stage->body =
        tn_rewrite_node(&(tn_rewriter){.c = c, .node = replace_part, .data = &stored}, stage->body);
}
