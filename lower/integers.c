/* Wide integer arithmetic in 16 bits. The low bits of a sum or product follow from the low bits of
 * its operands; other operators need operands whose whole range fits. */
#include "lower/integers.h"

enum { BITS = 16, TALLEST = 256 };

typedef struct shrinker {
    tn_context *c;
    const tn_plan *plan;
    tn_pool known;
    bool has_failed;
} shrinker;

/* Doubles hold the bounds that matter exactly, and the others without overflow. */
typedef struct range {
    double least, greatest;
} range;

static range range_of_type(tn_type type) {
    return (range){(double)tn_type_least(type), (double)(uint64_t)tn_type_greatest(type)};
}

static bool fits(range r, tn_type type) {
    return r.least >= range_of_type(type).least && r.greatest <= range_of_type(type).greatest;
}

static range join(range a, range b) {
    return (range){a.least < b.least ? a.least : b.least,
                   a.greatest > b.greatest ? a.greatest : b.greatest};
}

static range scale(range r, double factor) {
    return join((range){r.least * factor, r.least * factor},
                (range){r.greatest * factor, r.greatest * factor});
}

static range range_of_table(const tn_buffer *table, const tn_node *read) {
    bool is_one = read->count == 2 && read->operands[1]->op == TN_OP_CONSTANT;
    range r = {0, 0}; /* what a read gives where its predicate fails */
    for (int64_t i = 0; i < table->size->constant; i++)
        if (!is_one || i == read->operands[1]->constant.integer)
            r = join(r,
                     (range){(double)table->values[i].integer, (double)table->values[i].integer});
    return r;
}

/* The value of a constant from 1 to `most`, or else 0. */
static int64_t small_constant(const tn_node *node, int64_t most) {
    int64_t value = node->op == TN_OP_CONSTANT ? node->constant.integer : 0;
    return value > 0 && value <= most ? value : 0;
}

static range range_of(shrinker *s, const tn_node *node);

static range range_of_operator(shrinker *s, const tn_node *node) {
    const tn_node *last = node->operands[node->count - 1];
    range b = range_of(s, last),
          a = node->count > 1 ? range_of(s, node->operands[node->count - 2]) : b;
    int64_t shift = small_constant(last, BITS), divisor = small_constant(last, INT32_MAX);
    range quotient =
        scale(a, 1 / (double)(node->op == TN_OP_SHR ? 1 << shift : tn_larger(divisor, 1)));
    quotient = (range){quotient.least < 0 ? quotient.least - 1 : 0, quotient.greatest + 1};
    range unknown = range_of_type(node->type);
    switch (node->op) {
    case TN_OP_CAST: return b;
    case TN_OP_ADD: return (range){a.least + b.least, a.greatest + b.greatest};
    case TN_OP_SUB: return (range){a.least - b.greatest, a.greatest - b.least};
    case TN_OP_MUL: return join(scale(a, b.least), scale(a, b.greatest));
    case TN_OP_NEG: return scale(b, -1);
    case TN_OP_ABS: return (range){0, join(b, scale(b, -1)).greatest};
    case TN_OP_SHL: return shift ? scale(a, 1 << shift) : unknown;
    case TN_OP_SHR: return shift ? quotient : unknown;
    case TN_OP_DIV: return divisor ? quotient : unknown;
    case TN_OP_BIT_AND: return b.least >= 0 ? (range){0, b.greatest} : unknown;
    case TN_OP_MIN:
    case TN_OP_MAX:
    case TN_OP_SELECT: return join(a, b);
    default: return unknown;
    }
}

static range range_of(shrinker *s, const tn_node *node) {
    if (!tn_type_is_integer(node->type) && node->type != TN_BOOL)
        return range_of_type(TN_U64); /* a float, which no cast keeps within a narrower type */
    const void **slot = tn_map_slot(s->c, &s->known, node, s);
    if (*slot)
        return *(const range *)*slot;
    const tn_buffer *memory =
        node->op == TN_OP_READ ? tn_producer(s->plan, node)->tensor->argument : NULL;
    range r = range_of_type(node->type);
    if (node->op == TN_OP_CONSTANT)
        r = (range){(double)node->constant.integer, (double)node->constant.integer};
    else if (memory && memory->values && node->type != TN_U64)
        r = range_of_table(memory, node);
    else if (node->op != TN_OP_READ && node->count && node->type != TN_BOOL)
        r = range_of_operator(s, node);
    r = fits(r, node->type) ? r : range_of_type(node->type);
    *tn_map_slot(s->c, &s->known, node, s) = tn_duplicate(s->c, &r, sizeof r);
    return r;
}

static bool is_wide(const tn_node *node) {
    return tn_type_size(node->type) * 8 > BITS;
}

/* The 16-bit type that holds the whole value of each operand. */
static tn_type exact_type(shrinker *s, const tn_node *node) {
    range all = {0, 0};
    for (int i = 0; i < node->count; i++)
        all = join(all, range_of(s, node->operands[i]));
    s->has_failed |= !fits(all, TN_U16) && !fits(all, TN_I16);
    return fits(all, TN_I16) ? TN_I16 : TN_U16;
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

const tn_node *tn_shrink_integers(const tn_plan *plan, const tn_stage *stage) {
    const tn_node *body = stage->body;
    if (!body || stage->reduction || is_wide(body) || body->height > TALLEST)
        return body;
    shrinker s = {plan->c, .plan = plan};
    const tn_node *shrunk = shrink(&s, body);
    return s.has_failed ? body : shrunk;
}
