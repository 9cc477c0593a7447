/* Inlining: a read becomes the producer's expression, at the indices of the read. */
#include "schedule/graph.h"

/* Inlining may multiply an expression's size at each level, so it is watched as it grows. */
enum { MOST_INLINED_NODES = 100000, MOST_INLINED_HEIGHT = TN_MAX_NESTING + 1024 };

typedef struct expansion {
    const tn_plan *plan;
    const tn_stage *kept;
    size_t node_limit;
    int height;
    tn_pool done;
} expansion;

static const tn_node *expand_read(tn_rewriter *r, const tn_node *read) {
    tn_context *c = r->c;
    expansion *e = r->data;
    const tn_stage *producer = tn_producer(e->plan, read);
    e->height += producer->body->height;
    if (c->nodes.count > e->node_limit || e->height > MOST_INLINED_HEIGHT)
        TN_REFUSE(c, tn_plan_schedule(e->plan, producer->id)->inlining,
                  "'%s' would pass the limit of %d operations, or of %d levels", producer->name,
                  MOST_INLINED_NODES, MOST_INLINED_HEIGHT);
    tn_bindings bindings = tn_bind_axes(c, producer->axes, tn_read_indices(c, read));
    const tn_node *body = tn_predicate_reads(c, producer->body, tn_read_predicate(read));
    body = tn_rewrite_node(r, tn_node_substitute(c, body, bindings));
    e->height -= producer->body->height;
    return body;
}

/* Whether reads of an inlined stage stay. `kept` is a stage that a step is about to copy. What
 * `sign` or `unsign` has made stays too, for a later pack of its own, unless it is made of `kept`.
 */
static bool is_kept(const expansion *e, const tn_stage_schedule *producer) {
    if (!e->kept || producer->stage->id == e->kept->id)
        return e->kept != NULL;
    tn_step_kind kind = producer->inlining->kind;
    return (kind == TN_STEP_UNSIGN || kind == TN_STEP_SIGN) &&
           !tn_reads(tn_reads_in(e->plan->c, producer->stage->body).items[0], e->kept);
}

static const tn_node *expand(tn_rewriter *r, const tn_node *node) {
    expansion *e = r->data;
    if (node->op != TN_OP_READ || !tn_plan_schedule(e->plan, node->version->id)->inlining ||
        is_kept(e, tn_plan_schedule(e->plan, node->version->id)))
        return NULL;
    const void **done = tn_map_slot(r->c, &e->done, node, NULL);
    if (!*done)
        *done = expand_read(r, tn_rewrite_parts(r, node));
    return *done;
}

void tn_expand_stage(tn_plan *plan, int id, const tn_stage *kept) {
    tn_context *c = plan->c;
    expansion e = {plan, kept, .node_limit = c->nodes.count + MOST_INLINED_NODES};
    tn_stage expanded = *tn_plan_stage(plan, id);
    tn_stage_rewrite(&(tn_rewriter){.c = c, .node = expand, .data = &e}, &expanded);
    if (e.done.count)
        *tn_plan_redefine(plan, id) = expanded;
}
