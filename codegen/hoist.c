/* Computes before an innermost loop the values that do not change in it. LLVM's code generator
 * would move no load, and so nothing that depends on one, and few float operations. Its licm pass
 * costs compile time, and leaves more in the inner loops of a layernorm or a small integer product.
 */
#include "codegen/emitter.h"
#include "ir/integer.h"

/* Left for the loop's own temporaries. */
enum { SPARE_REGISTERS = 6 };

typedef struct hoister {
    tn_emitter *e;
    const tn_var *var;
    tn_pool facts;
    int free_registers;
} hoister;

/* About a buffer, a node or an atom. */
typedef struct fact {
    const void *thing;
    bool is_known, changes, is_visited;
} fact;

static fact *fact_about(hoister *h, const void *thing) {
    return tn_intern(h->e->c, &h->facts, &(fact){.thing = thing}, sizeof thing, sizeof(fact), NULL);
}

static bool node_changes(hoister *h, const tn_node *node);

static bool index_changes(hoister *h, const tn_index *index) {
    for (int i = 0; index && i < index->count; i++) {
        const tn_atom *atom = index->summands[i].atom;
        fact *f = fact_about(h, atom);
        if (!f->is_known)
            f->changes = atom->var == h->var || (atom->value && node_changes(h, atom->value)) ||
                         index_changes(h, atom->left) || index_changes(h, atom->right);
        f->is_known = true;
        if (f->changes)
            return true;
    }
    return false;
}

static bool reads(const tn_node *node) {
    return node->op == TN_OP_LOAD || node->op == TN_OP_GATHER;
}

static bool node_changes(hoister *h, const tn_node *node) {
    fact *f = fact_about(h, node);
    if (f->is_known)
        return f->changes;
    f->is_known = true;
    f->changes = (node->op == TN_OP_SYMBOL && node->var == h->var) ||
                 (reads(node) && fact_about(h, node->buffer)->changes) ||
                 index_changes(h, node->index);
    for (int i = 0; !f->changes && i < node->count; i++)
        f->changes = node_changes(h, node->operands[i]);
    return f->changes;
}

static int registers_for(const hoister *h, tn_type type, int lanes) {
    return (int)tn_ceil_div((int64_t)lanes * tn_type_size(type), h->e->target->vector_bytes);
}

/* Reading it again costs no more than reading it back from the stack would. */
static bool is_just_loaded(const tn_node *node) {
    return node->op == TN_OP_LOAD ||
           (node->op == TN_OP_LANES && node->count == 1 && node->operands[0]->op == TN_OP_LOAD);
}

static void hoist_node(hoister *h, const tn_node *node);

static void hoist_index(hoister *h, const tn_index *index) {
    for (int i = 0; index && i < index->count; i++) {
        const tn_atom *atom = index->summands[i].atom;
        fact *f = fact_about(h, atom);
        if (f->is_visited)
            continue;
        f->is_visited = true;
        if (atom->value)
            hoist_node(h, atom->value);
        /* The arithmetic on such an index then follows it out of the loop. */
        if (atom->value && !node_changes(h, atom->value))
            tn_frame_pin(h->e, atom, tn_emit_node(h->e, atom->value));
        hoist_index(h, atom->left);
        hoist_index(h, atom->right);
    }
}

/* Whether LLVM would leave it there. It hoists integer work and constants by itself. */
static bool is_left_in_loops(const tn_node *node) {
    const tn_node *operand = node->count ? node->operands[0] : NULL;
    return node->uses.buffers || (operand && tn_type_is_float(operand->type) &&
                                  (node->op != TN_OP_LANES || operand->count));
}

static void hoist_node(hoister *h, const tn_node *node) {
    if (reads(node) && node->buffer->storage == TN_STORAGE_REGISTER)
        return;
    fact *f = fact_about(h, node);
    if (f->is_visited)
        return;
    f->is_visited = true;
    if (node_changes(h, node) || node->type == TN_BOOL || !is_left_in_loops(node)) {
        hoist_index(h, node->index);
        for (int i = 0; i < node->count; i++)
            hoist_node(h, node->operands[i]);
    } else if (h->free_registers > 0 || !is_just_loaded(node)) {
        h->free_registers -= registers_for(h, node->type, node->lanes);
        tn_frame_pin(h->e, node, tn_emit_node(h->e, node));
    }
}

/* Only from what every iteration runs, as a load under a test may be out of bounds without it. */
static void hoist_statement(hoister *h, const tn_statement *s) {
    if (s->kind == TN_BLOCK) {
        TN_EACH (inner, s->block)
            hoist_statement(h, inner);
    } else if (s->kind == TN_ALLOCATE) {
        hoist_statement(h, s->body);
    } else if (s->kind == TN_STORE) {
        hoist_node(h, s->store.value);
        hoist_node(h, s->store.mask);
        hoist_index(h, s->store.offset);
    }
}

/* Marks the buffers that change; false if the statement holds a loop or a call. */
static bool note_writes(hoister *h, const tn_statement *s) {
    if (!s)
        return true;
    switch (s->kind) {
    case TN_BLOCK:
        TN_EACH (inner, s->block)
            if (!note_writes(h, inner))
                return false;
        return true;
    case TN_IF: return note_writes(h, s->body) && note_writes(h, s->branch.otherwise);
    case TN_ALLOCATE:
        fact_about(h, s->memory.buffer)->changes = true;
        return note_writes(h, s->body);
    case TN_LET:
    case TN_PREFETCH: return note_writes(h, s->body);
    case TN_STORE: break;
    default: return false;
    }
    const tn_buffer *buffer = s->store.buffer;
    fact *f = fact_about(h, buffer);
    if (!f->changes && buffer->storage == TN_STORAGE_REGISTER)
        h->free_registers -= registers_for(h, buffer->type, buffer->lanes);
    f->changes = true;
    return true;
}

void tn_hoist_invariants(tn_emitter *e, const tn_statement *loop) {
    hoister h = {e, loop->loop.var,
                 .free_registers = e->target->vector_registers - SPARE_REGISTERS};
    if (note_writes(&h, loop->body))
        hoist_statement(&h, loop->body);
}
