/* Wide integer arithmetic in 16 bits. The low bits of a sum or product follow from the low bits of
 * its operands; other operators need operands whose whole range fits. */
#include "lower/narrow/integers.h"

#include "schedule/value_range.h"

enum { BITS = 16, TALLEST = 256 };

typedef struct shrinker {
    tn_context *c;
    tn_range_finder ranges;
    tn_pool known;
    bool has_failed;
} shrinker;

/* The value of a constant from 1 to `most`, or else 0. */
static int64_t small_constant(const tn_node *node, int64_t most) {
    int64_t value = node->op == TN_OP_CONSTANT ? node->constant.integer : 0;
    return value > 0 && value <= most ? value : 0;
}

static bool is_wide(const tn_node *node) {
    return tn_type_size(node->type) * 8 > BITS;
}

/* The 16-bit type that holds the whole value of each operand. */
static tn_type exact_type(shrinker *s, const tn_node *node) {
    tn_value_range all = {0, 0};
    for (int i = 0; i < node->count; i++)
        all = tn_range_join(all, tn_range_of(&s->ranges, node->operands[i]));
    s->has_failed |= !tn_range_fits(all, TN_U16) && !tn_range_fits(all, TN_I16);
    return tn_range_fits(all, TN_I16) ? TN_I16 : TN_U16;
}

static const tn_node *shrink(shrinker *s, const tn_node *node);

/* The operator on 16-bit operands of `type`, and on narrower ones as they are. */
static const tn_node *apply(shrinker *s, const tn_node *node, tn_type type) {
    const tn_node *operands[3];
    for (int i = 0; i < node->count; i++) {
        operands[i] = shrink(s, node->operands[i]);
        if (is_wide(node->operands[i]))
            operands[i] = tn_node_cast(s->c, type, operands[i]);
    }
    tn_node form = *node;
    form.type = is_wide(node) ? type : node->type;
    return tn_node_make(s->c, form, operands);
}

static const tn_node *shrink_wide(shrinker *s, const tn_node *node) {
    switch (node->op) {
    case TN_OP_CONSTANT: return tn_node_integer(s->c, TN_U16, (uint16_t)node->constant.integer);
    case TN_OP_SHL:
    case TN_OP_SHR:
    case TN_OP_DIV:
        s->has_failed |=
            !small_constant(node->operands[1], node->op == TN_OP_DIV ? INT16_MAX : BITS - 1);
        return apply(s, node, node->op == TN_OP_SHL ? TN_U16 : exact_type(s, node));
    case TN_OP_MIN:
    case TN_OP_MAX:
    case TN_OP_ABS: return apply(s, node, exact_type(s, node));
    case TN_OP_CAST:
    case TN_OP_ADD:
    case TN_OP_SUB:
    case TN_OP_MUL:
    case TN_OP_NEG:
    case TN_OP_BIT_AND:
    case TN_OP_BIT_OR:
    case TN_OP_BIT_XOR:
    case TN_OP_SELECT: return apply(s, node, TN_U16);
    default: s->has_failed = true; return node;
    }
}

/* A table's element or a scalar is one value for all lanes, and can be cut down as it is. */
static bool is_uniform(const tn_node *node) {
    bool is_read = node->op == TN_OP_READ;
    for (int i = 0; is_read && i < node->count; i++)
        is_read = !tn_uses_vary(node->operands[i]->uses);
    return tn_type_is_integer(node->type) && (is_read || node->op == TN_OP_SYMBOL);
}

/* A node with the same value; or, for a wide one, a node of 16 bits with the same low bits. */
static const tn_node *shrink(shrinker *s, const tn_node *node) {
    if (s->has_failed || node->op == TN_OP_HOLDS)
        return node;
    const tn_node *result = *tn_map_slot(s->c, &s->known, node, NULL);
    if (result)
        return result;
    bool has_wide = node->count && is_wide(node->operands[node->count - 1]);
    if (is_wide(node) && is_uniform(node))
        result = tn_node_cast(s->c, TN_U16, node);
    else if (tn_type_is_float(node->type) || (node->op == TN_OP_BITCAST && has_wide))
        s->has_failed = true;
    else if (is_wide(node))
        result = shrink_wide(s, node);
    else if (node->op == TN_OP_READ || !node->count)
        result = node;
    else
        result = apply(s, node, has_wide && node->op != TN_OP_CAST ? exact_type(s, node) : TN_U16);
    *tn_map_slot(s->c, &s->known, node, NULL) = result;
    return result ? result : node;
}

const tn_node *tn_in_16_bits(const tn_plan *plan, const tn_node *node) {
    if (is_wide(node) || node->height > TALLEST)
        return NULL;
    shrinker s = {plan->c, .ranges.plan = plan};
    const tn_node *shrunk = shrink(&s, node);
    return s.has_failed ? NULL : shrunk;
}

const tn_node *tn_shrink_integers(const tn_plan *plan, const tn_stage *stage) {
    const tn_node *shrunk =
        stage->body && !stage->reduction ? tn_in_16_bits(plan, stage->body) : NULL;
    return shrunk ? shrunk : stage->body;
}
