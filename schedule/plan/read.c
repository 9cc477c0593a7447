/* Reads of one stage by another, and rewriting them. */
#include "schedule/plan/plan.h"

const tn_node *tn_read_new(tn_context *c, tn_stage *source, tn_indices indices,
                           const tn_node *guard) {
    tn_nodes operands = {0};
    TN_PUSH(c, operands, guard ? guard : tn_node_test(c, true));
    TN_EACH (index, indices)
        TN_PUSH(c, operands, tn_node_index(c, index));
    tn_node form = {.op = TN_OP_READ, .type = source->type, .count = operands.count};
    form.stage = source;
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

bool tn_read_is_safe(tn_context *c, const tn_node *read) {
    if (read->stage->kind == TN_STAGE_WINDOW)
        return true;
    const tn_node *within = tn_within(c, tn_read_indices(c, read), read->stage->shape);
    return tn_node_is_true(within) || within == read->operands[0];
}

tn_nodes tn_reads_in(tn_context *c, const tn_node *node) {
    tn_nodes all = {0}, reads = {0};
    if (node)
        tn_node_collect(c, node, &all);
    TN_EACH (part, all)
        if (part->op == TN_OP_READ)
            TN_PUSH(c, reads, part);
    return reads;
}

static const tn_node *add_guard(tn_rewriter *r, const tn_node *node) {
    if (node->op != TN_OP_READ)
        return NULL;
    const tn_node *read = tn_rewrite_parts(r, node);
    return tn_read_new(r->c, read->stage, tn_read_indices(r->c, read),
                       tn_node_and(r->c, r->data, read->operands[0]));
}

const tn_node *tn_guard_reads(tn_context *c, const tn_node *node, const tn_node *guard) {
    if (tn_node_is_true(guard))
        return node;
    return tn_rewrite_node(&(tn_rewriter){.c = c, .node = add_guard, .data = (void *)guard}, node);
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

/* Inlining may multiply an expression's size at each level, so it is watched as it grows. */
enum { MOST_INLINED_NODES = 100000, MOST_INLINED_HEIGHT = TN_MAX_NESTING + 1024 };

typedef struct expansion {
    const tn_stage *kept;
    size_t node_limit;
    int height;
    tn_pool done;
} expansion;

static const tn_node *expand_read(tn_rewriter *r, const tn_node *read) {
    tn_context *c = r->c;
    expansion *e = r->data;
    const tn_stage *source = read->stage;
    e->height += source->body->height;
    if (c->nodes.count > e->node_limit || e->height > MOST_INLINED_HEIGHT)
        tn_fail(c, source->inlining->where,
                "inline: '%s' would pass the limit of %d operations, or of %d levels", source->name,
                MOST_INLINED_NODES, MOST_INLINED_HEIGHT);
    tn_indices indices = tn_read_indices(c, read);
    tn_bindings bindings = {0};
    TN_EACH (index, indices)
        TN_PUSH(c, bindings, (tn_binding){source->axes.items[index_at]->var, index});
    const tn_node *body = tn_guard_reads(c, source->body, read->operands[0]);
    body = tn_rewrite_node(r, tn_node_substitute(c, body, bindings));
    e->height -= source->body->height;
    return body;
}

static const tn_node *expand(tn_rewriter *r, const tn_node *node) {
    expansion *e = r->data;
    if (node->op != TN_OP_READ || !node->stage->inlining || node->stage == e->kept)
        return NULL;
    const void **done = tn_map_slot(r->c, &e->done, node, NULL);
    if (!*done)
        *done = expand_read(r, tn_rewrite_parts(r, node));
    return *done;
}

const tn_node *tn_expand_inlined(tn_context *c, const tn_node *node, const tn_stage *kept) {
    expansion e = {.kept = kept, .node_limit = c->nodes.count + MOST_INLINED_NODES};
    return tn_rewrite_node(&(tn_rewriter){.c = c, .node = expand, .data = &e}, node);
}
