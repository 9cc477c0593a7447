/* A stage's expressions in terms of memory: reads become loads, masked where a tail could be. */
#include "lower/loops/nest.h"

const tn_node *tn_combine(tn_context *c, tn_op op, const tn_node *a, const tn_node *b) {
    const tn_node *product = b->op == TN_OP_MUL ? b : a->op == TN_OP_MUL ? a : NULL;
    if ((op != TN_OP_ADD && op != TN_OP_SUB) || !product || !tn_type_is_float(a->type))
        return tn_node_binary(c, op, a, b);
    const tn_node *operands[] = {product->operands[0], product->operands[1], product == b ? a : b};
    if (op == TN_OP_SUB) {
        const tn_node **negated = &operands[product == b ? 0 : 2];
        *negated =
            tn_node_make(c, (tn_node){.op = TN_OP_NEG, .type = a->type, .count = 1}, negated);
    }
    return tn_node_make(c, (tn_node){.op = TN_OP_MUL_ADD, .type = a->type, .count = 3}, operands);
}

static bool add_products(tn_context *c, tn_summed term, int room, tn_summed_terms *terms) {
    const tn_node *node = term.value;
    if (room < 2 || (node->op != TN_OP_ADD && node->op != TN_OP_SUB)) {
        TN_PUSH(c, *terms, term);
        return node->op == TN_OP_MUL;
    }
    return add_products(c, (tn_summed){node->operands[0], term.is_negated}, room - 1, terms) &&
           add_products(c,
                        (tn_summed){node->operands[1], term.is_negated != (node->op == TN_OP_SUB)},
                        room - 1, terms);
}

tn_summed_terms tn_stage_products(tn_context *c, const tn_stage *stage) {
    enum { DEEPEST = 4 };
    tn_summed_terms terms = {0};
    tn_summed whole = {stage->body, false};
    if (stage->reduction != TN_OP_ADD || !add_products(c, whole, DEEPEST, &terms)) {
        terms.count = 0;
        TN_PUSH(c, terms, whole);
    }
    return terms;
}

static tn_load lower_read(tn_rewriter *r, const tn_node *read) {
    const tn_nest *n = r->data;
    tn_context *c = r->c;
    const tn_node *known = tn_rewrite_parts(r, read), *mask = tn_read_predicate(known);
    TN_EACH (tail, n->masked_tails)
        if (!tail.is_limit && (!tail.loop || tn_node_varies_with(c, read, tail.loop)))
            mask = tn_node_and(c, mask, tn_node_holds(c, tail.slack));
    const tn_bounded_stage *producer = tn_bounded(n->bounds, read->version->id);
    return (tn_load){read, tn_element_at(c, producer, tn_read_indices(c, known), (tn_bindings){0}),
                     mask};
}

/* In a sum of f32(x >> 4 & 15), the byte is widened first: its load does that for free, and once
 * for all its fields. Null unless the value is such a field. */
static const tn_node *widen_field(tn_context *c, const tn_node *value) {
    const tn_node *shifted = value->op == TN_OP_BIT_AND ? value->operands[0] : NULL;
    if (value->type != TN_U8 || !shifted || shifted->op != TN_OP_SHR ||
        shifted->operands[0]->op != TN_OP_READ || value->operands[1]->op != TN_OP_CONSTANT)
        return NULL;
    const tn_node *wide =
        tn_node_binary(c, TN_OP_SHR, tn_node_cast(c, TN_I32, shifted->operands[0]),
                       tn_node_cast(c, TN_I32, shifted->operands[1]));
    return tn_node_binary(c, TN_OP_BIT_AND, wide,
                          tn_node_integer(c, TN_I32, value->operands[1]->constant.integer));
}

static const tn_node *lower_part(tn_rewriter *r, const tn_node *node) {
    if (node->op == TN_OP_READ) {
        tn_load load = lower_read(r, node);
        return tn_element_load(r->c, load.element, load.mask);
    }
    const tn_nest *n = r->data;
    if (node->op == TN_OP_SUM)
        return n->inner_sum;
    TN_EACH (test, n->met_limits)
        if (node == test)
            return tn_node_test(r->c, true);
    const tn_node *field =
        n->stage->reduction && node->op == TN_OP_CAST && tn_type_size(node->type) == 4
            ? widen_field(r->c, node->operands[0])
            : NULL;
    if (field)
        return tn_node_cast(r->c, node->type, tn_rewrite_node(r, field));
    if (node->op != TN_OP_ADD && node->op != TN_OP_SUB)
        return NULL;
    const tn_node *a = tn_rewrite_node(r, node->operands[0]),
                  *b = tn_rewrite_node(r, node->operands[1]);
    /* Of two products, the one that the next iteration of a `for` waits for is fused. */
    const tn_stage *old = n->stage->old;
    bool is_carried = node->op == TN_OP_ADD && a->op == TN_OP_MUL && b->op == TN_OP_MUL && old &&
                      old->home != TN_NO_STAGE && tn_node_reads(r->c, node->operands[0], old);
    return is_carried ? tn_combine(r->c, node->op, b, a) : tn_combine(r->c, node->op, a, b);
}

static tn_rewriter lowering(const tn_nest *n) {
    return (tn_rewriter){
        .c = n->c, .bindings = n->b->values, .node = lower_part, .data = (void *)n};
}

const tn_node *tn_nest_lower(const tn_nest *n, const tn_node *node) {
    tn_rewriter r = lowering(n);
    return tn_rewrite_node(&r, node);
}

tn_load tn_nest_load(const tn_nest *n, const tn_node *read) {
    tn_rewriter r = lowering(n);
    return lower_read(&r, read);
}

tn_indices tn_nest_store_indices(const tn_nest *n, const tn_bounded_stage *target) {
    tn_rewriter r = lowering(n);
    tn_indices written = tn_stage_store_indices(n->c, n->stage, target->stage), indices = {0};
    TN_EACH (index, written)
        TN_PUSH(n->c, indices, tn_rewrite_index(&r, index));
    return indices;
}

tn_element tn_nest_own_element(const tn_nest *n, const tn_bounded_stage *target) {
    return tn_element_at(n->c, target, tn_nest_store_indices(n, target), (tn_bindings){0});
}
