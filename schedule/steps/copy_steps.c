/* pack and window: stages that copy what another reads. Binding gives them their extents. */
#include "schedule/steps/steps.h"

static tn_nodes reads_of(tn_context *c, const tn_node *body, const tn_stage *source) {
    tn_nodes all = tn_reads_in(c, body), reads = {0};
    TN_EACH (read, all)
        if (read->stage == source)
            TN_PUSH(c, reads, read);
    return reads;
}

static tn_nodes reads_to_copy(const tn_action *a) {
    a->stage->body = tn_expand_inlined(a->c, a->stage->body, a->other);
    tn_nodes reads = reads_of(a->c, a->stage->body, a->other);
    if (a->stage->kind == TN_STAGE_PACK)
        TN_REFUSE(a->c, a->step, "'%s' is itself a pack", a->stage->name);
    if (a->other->kind == TN_STAGE_PACK)
        TN_REFUSE(a->c, a->step, "'%s' is itself a pack", a->other->name);
    if (!reads.count)
        TN_REFUSE(a->c, a->step, "'%s' does not read '%s'%s", a->stage->name, a->other->name,
                  a->other == a->stage ? ", except for its old value" : "");
    return reads;
}

static tn_stage *add_copy(const tn_action *a, tn_stage_kind kind, const char *suffix) {
    const char *name = tn_action_result_name(a, tn_format(a->c, "%s_%s", suffix, a->other->name));
    tn_stage *copy =
        tn_plan_add_stage(a->plan, name, kind, a->other->type, a->step->where, a->stage);
    copy->reader = a->stage;
    copy->computed = (tn_site){a->loop, a->step};
    return copy;
}

/* The select that gives a read its constant fill, or null. */
static const tn_node *padding_of(tn_context *c, const tn_node *body, const tn_node *read) {
    tn_nodes all = {0};
    tn_node_collect(c, body, &all);
    TN_EACH (node, all)
        if (node->op == TN_OP_SELECT && node->operands[1] == read &&
            node->operands[0] == read->operands[0] && node->operands[2]->op == TN_OP_CONSTANT)
            return node;
    return NULL;
}

/* Of several reads, the first that varies with the innermost loop that any does. */
static const tn_node *choose_read(tn_context *c, const tn_stage *stage, tn_nodes reads) {
    for (int i = stage->loops.count - 1; i >= 0; i--)
        TN_EACH (read, reads)
            if (tn_node_varies_with(c, read, stage->loops.items[i]))
                return read;
    return reads.items[0];
}

static void span_loop(tn_context *c, tn_stage *pack, tn_loop *loop, tn_indices *indices) {
    TN_EACH (part, loop->parts)
        if (loop->is_mixed)
            span_loop(c, pack, part, indices);
    if (!loop->is_mixed && tn_node_varies_with(c, pack->body, loop)) {
        tn_stage_add_axis(c, pack, loop->name, NULL, false)->spans = loop;
        loop->is_spanned = true;
        TN_PUSH(c, *indices, loop->var->index);
    }
}

void tn_apply_pack(const tn_action *a) {
    tn_context *c = a->c;
    tn_stage *stage = a->stage;
    const tn_node *read = choose_read(c, stage, reads_to_copy(a));
    tn_nodes nested = tn_reads_in(c, read);
    TN_EACH (inner, nested)
        if (inner->stage->kind == TN_STAGE_PACK)
            TN_REFUSE(c, a->step, "the index of '%s' comes from the pack '%s'", a->other->name,
                      inner->stage->name);
    const tn_node *padded = padding_of(c, stage->body, read);
    tn_stage *pack = add_copy(a, TN_STAGE_PACK, "pack");
    pack->body = padded ? padded : read;
    tn_indices indices = {0};
    for (int i = tn_loop_find(stage->loops, a->loop) + 1; i < stage->loops.count; i++)
        span_loop(c, pack, stage->loops.items[i], &indices);
    stage->body = tn_replace_node(c, stage->body, pack->body, tn_read_new(c, pack, indices, NULL));
}

typedef struct redirection {
    tn_stage *source, *window;
    const tn_node *fill;
} redirection;

static bool is_padded_read(tn_context *c, const tn_node *node, const tn_stage *source) {
    if (node->op != TN_OP_SELECT || node->operands[2]->op != TN_OP_CONSTANT)
        return false;
    const tn_node *read = node->operands[1];
    return read->op == TN_OP_READ && read->stage == source &&
           node->operands[0] == read->operands[0] &&
           node->operands[0] == tn_within(c, tn_read_indices(c, read), source->shape);
}

static const tn_node *redirect(tn_rewriter *r, const tn_node *node) {
    redirection *to = r->data;
    bool is_padded =
        is_padded_read(r->c, node, to->source) && (!to->fill || to->fill == node->operands[2]);
    if (!is_padded && (node->op != TN_OP_READ || node->stage != to->source))
        return NULL;
    to->fill = is_padded ? node->operands[2] : to->fill;
    const tn_node *read = tn_rewrite_parts(r, is_padded ? node->operands[1] : node);
    return tn_read_new(r->c, to->window, tn_read_indices(r->c, read),
                       is_padded ? NULL : read->operands[0]);
}

void tn_apply_window(const tn_action *a) {
    tn_context *c = a->c;
    tn_nodes reads = reads_to_copy(a);
    if (a->other->kind == TN_STAGE_WINDOW)
        TN_REFUSE(c, a->step, "'%s' is itself a window", a->other->name);
    TN_EACH (read, reads)
        for (int d = 1; d < read->count; d++)
            if (read->operands[d]->uses.buffers)
                TN_REFUSE(c, a->step,
                          "an index of '%s' comes from a tensor, so it has no bounding box\n"
                          "  hint: pack would copy just the elements that are read",
                          a->other->name);
    tn_stage *window = add_copy(a, TN_STAGE_WINDOW, "window");
    redirection to = {a->other, window, NULL};
    a->stage->body =
        tn_rewrite_node(&(tn_rewriter){.c = c, .node = redirect, .data = &to}, a->stage->body);
    tn_indices own = {0};
    for (int d = 0; d < a->other->shape.count; d++)
        TN_PUSH(c, own,
                tn_stage_add_axis(c, window, tn_format(c, "d%d", d), NULL, false)->var->index);
    const tn_node *within = tn_within(c, own, a->other->shape);
    window->body = tn_node_select(c, within, tn_read_new(c, a->other, own, within),
                                  to.fill ? to.fill : tn_node_zero(c, window->type));
}
