/* pack and window make stages that copy what another reads; bounds inference gives them their
 * extents. squeeze has a pack store several elements in a byte. */
#include "schedule/steps/action.h"
#include "schedule/value_range.h"

/* Gives the consumer, to be rewritten, and in `reads` its reads of the tensor to be copied. */
static tn_stage *begin_copy(const tn_action *a, tn_nodes *reads) {
    tn_expand_stage(a->plan, a->stage->id, a->other->is_unbounded ? NULL : a->other);
    tn_stage *stage = tn_plan_redefine(a->plan, a->stage->id);
    TN_EACH_OF (read, tn_reads_in(a->c, stage->body))
        if (tn_same_tensor(tn_producer(a->plan, read), a->other))
            TN_PUSH(a->c, *reads, read);
    if (a->other->is_unbounded)
        TN_REFUSE_ACTION(
            a, "the sizes do not bound what is read of '%s', so it is computed at each read",
            a->other->name);
    if (stage->kind == TN_STAGE_PACK || a->other->kind == TN_STAGE_PACK)
        TN_REFUSE_ACTION(a, "'%s' is itself a pack",
                         stage->kind == TN_STAGE_PACK ? stage->name : a->other->name);
    if (!reads->count)
        TN_REFUSE_ACTION(a, "'%s' does not read '%s'%s", stage->name, a->other->name,
                         a->other == a->stage ? ", except for its old value" : "");
    return stage;
}

static tn_stage *new_copy(const tn_action *a, tn_stage_kind kind, const char *suffix) {
    const char *name = tn_action_result_name(a, tn_format(a->c, "%s_%s", suffix, a->other->name));
    tn_stage *copy = tn_action_new_stage(a, name, kind, a->other->type);
    copy->consumer = a->stage->id;
    return copy;
}

/* A copy of what its consumer's own `for` changes is made anew in each iteration. */
static void add_copy(const tn_action *a, tn_stage *copy) {
    TN_EACH_OF (read, tn_reads_in(a->c, copy->body))
        if (tn_producer(a->plan, read)->home == a->stage->id)
            tn_stage_set_home(copy, a->stage->id);
    tn_plan_add(a->plan, copy, a->stage->id)->computed = (tn_site){a->loop, a->step};
}

/* The read with its fill, if it has one. */
static const tn_node *with_fill(tn_context *c, const tn_node *body, const tn_node *read) {
    TN_EACH_OF (node, tn_node_parts(c, body))
        if (tn_is_filled_read(node) && node->operands[1] == read)
            return node;
    return read;
}

/* Of several reads, the first that varies with the innermost loop that any does. */
static const tn_node *choose_read(tn_context *c, tn_loop_list loops, tn_nodes reads) {
    for (int i = loops.count - 1; i >= 0; i--)
        TN_EACH (read, reads)
            if (tn_node_varies_with(c, read, loops.items[i]))
                return read;
    return reads.items[0];
}

/* Gives the pack an axis along one of its consumer's loops, if what it copies varies there. */
static void pack_along(const tn_action *a, tn_stage *pack, const tn_loop *loop,
                       tn_indices *indices) {
    if (loop->is_mixed) {
        TN_EACH (part, loop->parts)
            pack_along(a, pack, part, indices);
    } else if (tn_node_varies_with(a->c, pack->body, loop)) {
        tn_stage_add_axis(a->c, pack, loop->name, NULL, false)->packed = loop;
        TN_PUSH(a->c, a->schedule->packed, loop);
        TN_PUSH(a->c, *indices, loop->var->index);
    }
}

/* The pack's body stays over the axes of its consumer, which reads it at the loops inside the site.
 * With loops jo, k and ji, packing B[k, j] at jo gives P[k, ji]. */
void tn_apply_pack(const tn_action *a) {
    tn_context *c = a->c;
    tn_nodes reads = {0};
    tn_stage *stage = begin_copy(a, &reads);
    tn_loop_list loops = a->schedule->loops;
    const tn_node *read = choose_read(c, loops, reads);
    TN_EACH_OF (inner, tn_reads_in(c, read))
        if (tn_producer(a->plan, inner)->kind == TN_STAGE_PACK)
            TN_REFUSE_ACTION(a, "the index of '%s' comes from the pack '%s'", a->other->name,
                             inner->version->name);
    tn_stage *pack = new_copy(a, TN_STAGE_PACK, "pack");
    pack->body = with_fill(c, stage->body, read);

    tn_indices indices = {0};
    for (int i = tn_loop_find(loops, a->loop) + 1; i < loops.count; i++)
        pack_along(a, pack, loops.items[i], &indices);
    stage->body = tn_replace_node(c, stage->body, pack->body, tn_read_new(c, pack, indices, NULL));
    add_copy(a, pack);
}

/* The consumer's P[ko, h, ki] becomes P[ko, 0, ki] >> 4 * h & 15, if h has two iterations. Bounds
 * inference makes the pack store that. */
void tn_apply_squeeze(const tn_action *a) {
    tn_context *c = a->c;
    const tn_stage *pack = a->stage;
    if (pack->kind != TN_STAGE_PACK || a->schedule->first_loop_step || a->schedule->squeezed)
        TN_REFUSE_ACTION(a, "'%s' must be a pack whose loops no step has changed", pack->name);
    const tn_loop *along = a->loop->packed;
    int64_t count = along->outer ? along->factor : 0;
    if (count != 2 && count != 4 && count != 8)
        TN_REFUSE_ACTION(a, "'%s' must be the inner loop of a split by 2, 4 or 8", along->name);
    int64_t bits = 8 / count;
    tn_value_range range = tn_range_in(a->plan, pack->body);
    if (!tn_type_is_integer(pack->type) || tn_type_size(pack->type) != 1 || range.least < 0 ||
        tn_bits_for(range.greatest) > bits)
        TN_REFUSE_ACTION(a, "'%s' is not known to hold bytes from 0 to %d", pack->name,
                         (1 << bits) - 1);
    a->schedule->squeezed = a->loop;
    tn_stage *consumer = tn_plan_redefine(a->plan, pack->consumer);
    TN_EACH_OF (read, tn_reads_in(c, consumer->body)) {
        if (!tn_reads(read, pack))
            continue;
        const tn_node *byte = tn_node_cast(
            c, TN_U8, tn_node_substitute(c, read, TN_BIND(along->var, tn_index_constant(c, 0))));
        const tn_node *shift =
            tn_node_cast(c, TN_U8, tn_node_index(c, tn_index_times(c, along->var->index, bits)));
        const tn_node *field =
            tn_node_binary(c, TN_OP_BIT_AND, tn_node_binary(c, TN_OP_SHR, byte, shift),
                           tn_node_integer(c, TN_U8, (1 << bits) - 1));
        consumer->body =
            tn_replace_node(c, consumer->body, read, tn_node_cast(c, pack->type, field));
    }
}

typedef struct redirection {
    const tn_stage *source, *window;
    const tn_node *fill; /* that of the first pad(); others keep their selects */
} redirection;

static const tn_node *redirect(tn_rewriter *r, const tn_node *node) {
    tn_context *c = r->c;
    redirection *to = r->data;
    const tn_node *read = tn_is_filled_read(node) ? node->operands[1] : node;
    if (!tn_reads(read, to->source))
        return NULL;
    bool is_padded = read != node;
    if (is_padded) {
        const tn_node *within = tn_within(c, tn_read_indices(c, read), to->source->tensor->shape);
        if (tn_read_predicate(read) != within || (to->fill && to->fill != node->operands[2]))
            return NULL;
        to->fill = node->operands[2];
    }
    read = tn_rewrite_parts(r, read);
    return tn_read_new(c, to->window, tn_read_indices(c, read),
                       is_padded ? NULL : tn_read_predicate(read));
}

/* The window has a value at every index, which outside its source is the fill. */
void tn_apply_window(const tn_action *a) {
    tn_context *c = a->c;
    tn_nodes reads = {0};
    tn_stage *stage = begin_copy(a, &reads);
    if (a->other->kind == TN_STAGE_WINDOW)
        TN_REFUSE_ACTION(a, "'%s' is itself a window", a->other->name);
    TN_EACH (read, reads)
        for (int d = 1; d < read->count; d++)
            if (read->operands[d]->uses.buffers)
                TN_REFUSE_ACTION(a,
                                 "an index of '%s' comes from a tensor, so it has no bounding box\n"
                                 "  hint: pack would copy just the elements that are read",
                                 a->other->name);

    tn_stage *window = new_copy(a, TN_STAGE_WINDOW, "window");
    const tn_stage *source = tn_producer(a->plan, reads.items[0]);
    redirection to = {source, window, NULL};
    stage->body =
        tn_rewrite_node(&(tn_rewriter){.c = c, .node = redirect, .data = &to}, stage->body);

    tn_indices shape = a->other->tensor->shape;
    for (int d = 0; d < shape.count; d++)
        tn_stage_add_axis(c, window, tn_format(c, "d%d", d), NULL, false);
    tn_indices own = tn_axis_indices(c, window->axes);
    const tn_node *within = tn_within(c, own, shape);
    window->body = tn_node_select(c, within, tn_read_new(c, source, own, within),
                                  to.fill ? to.fill : tn_node_zero(c, window->type));
    add_copy(a, window);
}
