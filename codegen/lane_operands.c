/* A tile repeats one element of an operand for each of its rows. Where a multiply can pick a lane,
 * the elements of adjacent rows are better loaded together, and picked from that register. */
#include "codegen/emitter.h"
#include "ir/rewrite.h"

/* A load that is repeated. */
typedef struct part {
    const tn_node *load;
    const tn_buffer *accumulator; /* the first that it goes into */
    const tn_node *replacement;
} part;

typedef struct search {
    tn_context *c;
    int register_bytes;
    tn_pool by_load;
    TN_LIST(part *) parts;
} search;

static part *part_for(search *s, const tn_node *load) {
    bool is_new = false;
    return tn_intern(s->c, &s->by_load, &(part){.load = load}, sizeof load, sizeof(part), &is_new);
}

static int bytes_of(const tn_node *node) {
    return node->lanes * tn_type_size(node->type);
}

static void note_repeated(search *s, const tn_node *node, const tn_buffer *accumulator) {
    if (node->op != TN_OP_LOAD || node->buffer->storage == TN_STORAGE_REGISTER ||
        !tn_node_is_true(node->operands[0]) || node->index->uses.buffers ||
        bytes_of(node) != (node->type == TN_F64 ? 8 : 4))
        return;
    part *found = part_for(s, node);
    if (!found->accumulator) {
        found->accumulator = accumulator;
        TN_PUSH(s->c, s->parts, found);
    }
}

static void find_repeated(search *s, const tn_statement *update) {
    const tn_node *value = update->store.value;
    for (int i = 0; i < value->count; i++) {
        const tn_node *operand = value->operands[i];
        if (value->op == TN_OP_INSTRUCTION)
            note_repeated(s, operand, update->store.buffer);
        else if (value->op == TN_OP_MUL_ADD && operand->op == TN_OP_LANES && operand->count == 1)
            note_repeated(s, operand->operands[0], update->store.buffer);
    }
}

static const tn_node *load_near(search *s, const tn_node *load, int step, int lanes) {
    return tn_node_load(s->c, load->buffer,
                        tn_index_plus(s->c, load->index, (int64_t)step * load->lanes), lanes,
                        load->operands[0]);
}

/* Tries the register in which `p` has the given position. The block must load all of it anyway.
 * Parts that go into one accumulator are left apart, as they would hold the register for long. */
static void try_register(search *s, const part *p, int position) {
    int count = s->register_bytes / bytes_of(p->load), lanes = p->load->lanes;
    part **group = TN_NEW(s->c, part *, count);
    for (int i = 0; i < count; i++) {
        group[i] = part_for(s, load_near(s, p->load, i - position, lanes));
        if (!group[i]->accumulator || (i && group[i]->accumulator == group[i - 1]->accumulator))
            return;
    }
    const tn_node *whole = load_near(s, p->load, -position, count * lanes);
    int *picks = TN_NEW(s->c, int, count *lanes);
    for (int i = 0; i < count * lanes; i++)
        picks[i] = i;
    for (int i = 0; i < count; i++, picks += lanes)
        if (!group[i]->replacement)
            group[i]->replacement = tn_node_shuffle(s->c, whole, whole, lanes, picks);
}

static const tn_node *replace(tn_rewriter *r, const tn_node *node) {
    return node->op == TN_OP_LOAD ? part_for(r->data, node)->replacement : NULL;
}

const tn_statement *tn_share_lane_loads(tn_context *c, const tn_statement *block,
                                        int register_bytes) {
    search s = {.c = c, .register_bytes = register_bytes};
    TN_EACH (inner, block->block) {
        if (inner->kind == TN_STORE && inner->store.buffer->storage == TN_STORAGE_REGISTER)
            find_repeated(&s, inner);
        else if (inner->kind != TN_PREFETCH)
            return block;
    }
    TN_EACH (p, s.parts)
        for (int at = 0; !p->replacement && at < register_bytes / bytes_of(p->load); at++)
            try_register(&s, p, at);
    return s.parts.count
               ? tn_rewrite_statement(&(tn_rewriter){.c = c, .node = replace, .data = &s}, block)
               : block;
}
