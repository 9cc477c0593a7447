/* Each update in a tile multiplies a vector by one element of its row, repeated. Where a multiply
 * can pick a lane, adjacent elements are better loaded together and picked from that register. */
#include "codegen/emitter.h"
#include "ir/rewrite.h"

#include <stdlib.h>

/* Besides the accumulators and the rows: one in use, and the next on its way. */
enum { VECTORS_HELD = 2 };

/* About a repeated load, the vector that it multiplies, or an accumulator. */
typedef struct note {
    const void *thing;
    const tn_buffer *row;       /* of a load: the first accumulator that it goes into */
    const tn_node *replacement; /* of a load */
    int turn;                   /* of a vector; of an accumulator, that of its latest vector */
    bool leads_a_row;           /* of an accumulator */
} note;

typedef struct update {
    const tn_statement *statement;
    int turn, position;
} update;

typedef struct tile {
    tn_context *c;
    const tn_target *target;
    tn_pool notes;
    tn_nodes repeated;
    TN_LIST(update) updates;
    int vectors, accumulators, rows;
    bool keeps_order; /* the updates cannot be sorted by their vectors */
    bool holds_rows;  /* a register for each row can stay live through several updates of it */
} tile;

static note *note_on(tile *t, const void *thing) {
    return tn_intern(t->c, &t->notes, &(note){.thing = thing}, sizeof thing, sizeof(note), NULL);
}

static int bytes_of(const tn_node *node) {
    return node->lanes * tn_type_size(node->type);
}

/* The load that an operand of `product` repeats, or null. */
static const tn_node *repeated_load(const tn_node *product, const tn_node *operand) {
    if (product->op == TN_OP_MUL_ADD && operand->op == TN_OP_LANES && operand->count == 1)
        operand = operand->operands[0];
    else if (product->op != TN_OP_INSTRUCTION)
        return NULL;
    bool qualifies = operand->op == TN_OP_LOAD && operand->buffer->storage != TN_STORAGE_REGISTER &&
                     tn_node_is_true(operand->operands[0]) && !operand->index->uses.buffers &&
                     bytes_of(operand) == (operand->type == TN_F64 ? 8 : 4);
    return qualifies ? operand : NULL;
}

static void note_repeated(tile *t, const tn_node *load, const tn_buffer *accumulator) {
    note *n = note_on(t, load);
    if (n->row)
        return;
    n->row = accumulator;
    TN_PUSH(t->c, t->repeated, load);
    t->rows += !note_on(t, accumulator)->leads_a_row;
    note_on(t, accumulator)->leads_a_row = true;
}

/* Whether the store reads another accumulator, or has a mask, which might. */
static bool may_depend_on_others(tn_context *c, const tn_statement *store) {
    tn_nodes nodes = {0};
    tn_node_collect(c, store->store.value, &nodes);
    TN_EACH (node, nodes)
        if (node->op == TN_OP_LOAD && node->buffer->storage == TN_STORAGE_REGISTER &&
            node->buffer != store->store.buffer)
            return true;
    return !tn_node_is_true(store->store.mask);
}

/* Gives the turn of the update's vector: they are numbered from 1 as they first appear. */
static int note_update(tile *t, const tn_statement *store) {
    const tn_node *product = store->store.value, *vector = product;
    for (int i = 0; i < product->count; i++) {
        const tn_node *operand = product->operands[i], *load = repeated_load(product, operand);
        if (load)
            note_repeated(t, load, store->store.buffer);
        else if (operand->op != TN_OP_LOAD || operand->buffer != store->store.buffer)
            vector = operand;
    }
    note *of_vector = note_on(t, vector), *of_accumulator = note_on(t, store->store.buffer);
    if (!of_vector->turn)
        of_vector->turn = ++t->vectors;
    t->accumulators += !of_accumulator->turn;
    t->keeps_order |= of_accumulator->turn > of_vector->turn || may_depend_on_others(t->c, store);
    return of_accumulator->turn = of_vector->turn;
}

static const tn_node *load_near(tile *t, const tn_node *load, int step, int lanes) {
    const tn_index *start = tn_index_plus(t->c, load->index, (int64_t)step * load->lanes);
    return tn_node_load(t->c, load->buffer, start, lanes, load->operands[0]);
}

/* Tries the register in which `load` has the given position: the tile must load all of it anyway.
 * Gives whether it holds several elements of one row. */
static bool try_register(tile *t, const tn_node *load, int position) {
    int count = t->target->vector_bytes / bytes_of(load), lanes = load->lanes;
    note **group = TN_NEW(t->c, note *, count);
    bool is_along_a_row = false;
    for (int i = 0; i < count; i++) {
        group[i] = note_on(t, load_near(t, load, i - position, lanes));
        is_along_a_row |= i && group[i]->row == group[i - 1]->row;
        if (!group[i]->row || (is_along_a_row && !t->holds_rows))
            return false;
    }
    const tn_node *whole = load_near(t, load, -position, count * lanes);
    int *picks = TN_NEW(t->c, int, count *lanes);
    for (int i = 0; i < count * lanes; i++)
        picks[i] = i;
    for (int i = 0; i < count; i++, picks += lanes)
        if (!group[i]->replacement)
            group[i]->replacement = tn_node_shuffle(t->c, whole, whole, lanes, picks);
    return is_along_a_row;
}

static const tn_node *replace(tn_rewriter *r, const tn_node *node) {
    return node->op == TN_OP_LOAD ? note_on(r->data, node)->replacement : NULL;
}

static int compare_turns(const void *first, const void *second) {
    const update *a = first, *b = second;
    return a->turn != b->turn ? a->turn - b->turn : a->position - b->position;
}

/* Finishes with each vector before the next is loaded, which leaves registers for the rows. */
static const tn_statement *vector_by_vector(tile *t) {
    qsort(t->updates.items, (size_t)t->updates.count, sizeof(update), compare_turns);
    tn_statements sorted = {0};
    TN_EACH (u, t->updates)
        TN_PUSH(t->c, sorted, u.statement);
    return tn_statement_block(t->c, sorted);
}

const tn_statement *tn_share_lane_loads(tn_context *c, const tn_target *target,
                                        const tn_statement *block) {
    TN_EACH (s, block->block)
        if (s->kind != TN_PREFETCH &&
            (s->kind != TN_STORE || s->store.buffer->storage != TN_STORAGE_REGISTER))
            return block;
    tile t = {.c = c, .target = target};
    TN_EACH (s, block->block)
        TN_PUSH(c, t.updates, (update){s, s->kind == TN_STORE ? note_update(&t, s) : 0, s_at});
    if (!t.repeated.count)
        return block;
    int held = t.accumulators > t.rows ? VECTORS_HELD : 1;
    t.holds_rows = !t.keeps_order && t.accumulators + t.rows + held <= target->vector_registers;
    bool loads_along_rows = false;
    TN_EACH (load, t.repeated)
        for (int at = 0;
             !note_on(&t, load)->replacement && at < target->vector_bytes / bytes_of(load); at++)
            loads_along_rows |= try_register(&t, load, at);
    return tn_rewrite_statement(&(tn_rewriter){.c = c, .node = replace, .data = &t},
                                loads_along_rows ? vector_by_vector(&t) : block);
}
