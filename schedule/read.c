#include "schedule/read.h"

const tn_node *tn_read_new(tn_context *c, const tn_stage *producer, tn_indices indices,
                           const tn_node *predicate) {
    tn_nodes operands = {0};
    TN_PUSH(c, operands, predicate ? predicate : tn_node_test(c, true));
    TN_EACH (index, indices)
        TN_PUSH(c, operands, tn_node_index(c, index));
    tn_node form = {.op = TN_OP_READ, .type = producer->type, .count = operands.count};
    form.version = producer->version;
    return tn_node_make(c, form, operands.items);
}

tn_indices tn_read_indices(tn_context *c, const tn_node *read) {
    tn_indices indices = {0};
    for (int i = 1; i < read->count; i++)
        TN_PUSH(c, indices, tn_index_value(c, read->operands[i]));
    return indices;
}

const tn_node *tn_within(tn_context *c, tn_indices indices, tn_indices extents) {
    const tn_node *test = tn_node_test(c, true);
    TN_EACH (index, indices)
        test = tn_node_and(c, tn_node_and(c, test, tn_node_holds(c, index)),
                           tn_node_less(c, index, extents.items[index_at]));
    return test;
}

bool tn_read_is_safe(tn_context *c, const tn_node *read, const tn_stage *producer) {
    /* A window is made to hold all that is read of it. */
    if (producer->kind == TN_STAGE_WINDOW)
        return true;
    const tn_node *within = tn_within(c, tn_read_indices(c, read), producer->tensor->shape);
    return tn_node_is_true(within) || within == tn_read_predicate(read);
}

bool tn_read_is_padded(tn_context *c, const tn_node *read, const tn_stage *reader) {
    tn_nodes tests = {0};
    tn_node_conjuncts(c, tn_read_predicate(read), &tests);
    TN_EACH (test, tests) {
        bool is_limit = tn_node_is_true(test);
        TN_EACH (limit, reader->limits)
            is_limit |= test == tn_node_holds(c, limit.slack);
        /* With limits, a test that is the same for all terms may stand in for them. */
        bool may_be_pad = !reader->limits.count;
        TN_EACH (axis, reader->reduction_axes)
            may_be_pad |= tn_node_uses(c, test, axis->var);
        if (may_be_pad && !is_limit)
            return true;
    }
    return false;
}

tn_nodes tn_reads_in(tn_context *c, const tn_node *node) {
    tn_nodes reads = {0};
    TN_EACH_OF (part, tn_node_parts(c, node))
        if (part->op == TN_OP_READ)
            TN_PUSH(c, reads, part);
    return reads;
}

bool tn_node_reads(tn_context *c, const tn_node *node, const tn_stage *producer) {
    TN_EACH_OF (read, tn_reads_in(c, node))
        if (tn_reads(read, producer))
            return true;
    return false;
}

static const tn_node *add_predicate(tn_rewriter *r, const tn_node *node) {
    if (node->op != TN_OP_READ)
        return NULL;
    const tn_node *read = tn_rewrite_parts(r, node);
    const tn_node **copy = TN_NEW(r->c, const tn_node *, read->count);
    for (int i = 0; i < read->count; i++)
        copy[i] = i ? read->operands[i] : tn_node_and(r->c, r->data, tn_read_predicate(read));
    return tn_node_make(r->c, *read, copy);
}

const tn_node *tn_predicate_reads(tn_context *c, const tn_node *node, const tn_node *predicate) {
    if (tn_node_is_true(predicate))
        return node;
    return tn_rewrite_node(&(tn_rewriter){.c = c, .node = add_predicate, .data = (void *)predicate},
                           node);
}

static const tn_node *replace(tn_rewriter *r, const tn_node *node) {
    const tn_node **pair = (const tn_node **)r->data;
    return node == pair[0] ? pair[1] : NULL;
}

const tn_node *tn_replace_node(tn_context *c, const tn_node *node, const tn_node *old,
                               const tn_node *replacement) {
    const tn_node *pair[] = {old, replacement};
    return tn_rewrite_node(&(tn_rewriter){.c = c, .node = replace, .data = (void *)pair}, node);
}

bool tn_is_old_value(tn_context *c, const tn_stage *stage, const tn_node *node) {
    return stage->old && tn_reads(node, stage->old) &&
           node == tn_read_new(c, stage->old, tn_stage_store_indices(c, stage, stage),
                               tn_read_predicate(node));
}

const tn_node *tn_accumulated_term(tn_context *c, const tn_stage *stage, const tn_node *old,
                                   tn_op *op) {
    const tn_node *term = NULL, *body = stage->body;
    *op = stage->reduction ? stage->reduction : body->op == TN_OP_SUB ? TN_OP_ADD : body->op;
    if (stage->reduction)
        term = stage->initial == old ? body : NULL;
    else if (body->op == TN_OP_SUB && body->operands[0] == old)
        term = tn_node_make(c, (tn_node){.op = TN_OP_NEG, .type = stage->type, .count = 1},
                            &body->operands[1]);
    else if (*op == body->op &&
             (*op == TN_OP_ADD || *op == TN_OP_MUL || *op == TN_OP_MIN || *op == TN_OP_MAX))
        for (int side = 0; side < 2; side++)
            term = body->operands[side] == old ? body->operands[1 - side] : term;
    return term && !tn_node_reads(c, term, stage->old) ? term : NULL;
}
