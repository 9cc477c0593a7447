/* Making buffers and nodes. A node is simplified first, and then stored once. */
#include "ir/node.h"

#include "ir/kernel.h"

#include <string.h>

/* Walks recurse, so this bounds their stack. One level of a definition can take a few nodes, as a
 * padded read does, and inlining can stack one definition on another. */
enum { MOST_HEIGHT = 16 * TN_MAX_NESTING };

tn_buffer *tn_buffer_new(tn_context *c, const char *name, tn_type type, tn_storage storage,
                         const tn_index *size) {
    return TN_MAKE(c, tn_buffer, .name = name, .id = ++c->last_id, .type = type, .storage = storage,
                   .lanes = 1, .size = size, .alignment = TN_BUFFER_ALIGNMENT, .is_dense = true);
}

const tn_index *tn_buffer_misalignment(tn_context *c, const tn_buffer *buffer,
                                       const tn_index *offset, int64_t bytes) {
    int size = tn_type_size(buffer->type);
    if (buffer->alignment < bytes && !buffer->address)
        return NULL;
    if (buffer->alignment < bytes)
        offset = tn_index_add(c, offset, tn_index_floor_div(c, buffer->address->index, size));
    return tn_index_mod(c, offset, tn_index_constant(c, bytes < size ? 1 : bytes / size));
}

static const void *intern_array(tn_context *c, const void *items, size_t bytes) {
    return bytes ? tn_intern(c, &c->arrays, items, bytes, bytes, NULL) : NULL;
}

static const tn_node *truth(tn_context *c, bool value, int lanes) {
    return tn_node_broadcast(c, tn_node_test(c, value), lanes);
}

/* Conjunctions and disjunctions drop what is constant or repeated. */
static const tn_node *simplify_logic(tn_op op, const tn_node *a, const tn_node *b) {
    bool decides = op == TN_OP_OR;
    if (a->op == TN_OP_CONSTANT)
        return (a->constant.integer != 0) == decides ? a : b;
    if (b->op == TN_OP_CONSTANT)
        return (b->constant.integer != 0) == decides ? b : a;
    bool has_b = a == b || (a->op == op && (a->operands[0] == b || a->operands[1] == b));
    return has_b ? a : NULL;
}

static const tn_node *simplify_not(tn_context *c, const tn_node *a) {
    if (a->op == TN_OP_CONSTANT)
        return truth(c, !a->constant.integer, a->lanes);
    if (a->op == TN_OP_HOLDS)
        return tn_node_less(c, a->index, tn_index_constant(c, 0));
    return a->op == TN_OP_NOT ? a->operands[0] : NULL;
}

static const tn_node *simplify_shuffle(const tn_node *form, const tn_node *const *operands) {
    for (int side = 0; side < 2; side++) {
        bool is_same = form->lanes == operands[side]->lanes;
        for (int i = 0; is_same && i < form->lanes; i++)
            is_same = form->picks[i] < 0 || form->picks[i] == side * form->lanes + i;
        if (is_same)
            return operands[side];
    }
    return NULL;
}

static const tn_node *simplify_lanes(tn_context *c, const tn_node *form,
                                     const tn_node *const *operands) {
    if (form->lanes == 1)
        return operands[0];
    for (int i = 1; i < form->count; i++)
        if (operands[i] != operands[0])
            return NULL;
    if (operands[0]->op != TN_OP_CONSTANT)
        return form->count > 1 ? tn_node_broadcast(c, operands[0], form->lanes) : NULL;
    tn_node constant = *operands[0];
    constant.lanes = form->lanes;
    return tn_node_make(c, constant, NULL);
}

/* A fixed element of a table is a constant, and a load that is all masked off is zero. */
static const tn_node *simplify_load(tn_context *c, const tn_node *form, const tn_node *mask) {
    const tn_buffer *buffer = form->buffer;
    const tn_index *at = form->index;
    bool is_one_element = form->lanes == 1 && at && !at->count && tn_node_is_true(mask);
    if (buffer->values && is_one_element && at->constant >= 0 &&
        at->constant < buffer->size->constant)
        return tn_node_integer(c, form->type, buffer->values[at->constant].integer);
    if (!tn_node_is_false(mask))
        return NULL;
    return tn_node_broadcast(c, tn_node_zero(c, form->type), form->lanes);
}

/* A simpler node with the same value, or null. */
static const tn_node *simplify(tn_context *c, const tn_node *form, const tn_node *const *operands) {
    const tn_index *index = form->index;
    switch (form->op) {
    case TN_OP_AND:
    case TN_OP_OR: return simplify_logic(form->op, operands[0], operands[1]);
    case TN_OP_NOT: return simplify_not(c, operands[0]);
    case TN_OP_SELECT:
        if (operands[0]->op == TN_OP_CONSTANT)
            return operands[operands[0]->constant.integer ? 1 : 2];
        return operands[1] == operands[2] ? operands[1] : NULL;
    case TN_OP_CAST:
    case TN_OP_SATURATE:
    case TN_OP_BITCAST: return operands[0]->type == form->type ? operands[0] : NULL;
    case TN_OP_INDEX:
        if (!index->count)
            return tn_node_integer(c, TN_I64, index->constant);
        return tn_index_as_atom(index) ? tn_index_as_atom(index)->value : NULL;
    case TN_OP_HOLDS:
        if (tn_index_is_natural(c, index))
            return tn_node_test(c, true);
        return tn_index_greatest(c, index) < 0 ? tn_node_test(c, false) : NULL;
    case TN_OP_FITS: {
        const tn_atom *atom = tn_index_as_atom(index);
        return !index->count || (atom && !atom->left) ? tn_node_test(c, true) : NULL;
    }
    case TN_OP_FIRST:
        if (tn_index_least(c, index) >= form->lanes)
            return truth(c, true, form->lanes);
        return tn_index_greatest(c, index) <= 0 ? truth(c, false, form->lanes) : NULL;
    case TN_OP_LOAD:
    case TN_OP_GATHER: return simplify_load(c, form, operands[0]);
    case TN_OP_LANES: return simplify_lanes(c, form, operands);
    case TN_OP_SHUFFLE: return simplify_shuffle(form, operands);
    default: return NULL;
    }
}

/* Fills in what follows the key of a new node. */
static void complete(tn_context *c, tn_node *node) {
    node->id = ++c->last_id;
    if (node->index)
        node->uses = node->index->uses;
    if (node->op == TN_OP_SYMBOL)
        node->uses = (tn_uses){.vars = tn_uses_bit(node->var->id), .depth = node->var->depth};
    else if (node->op == TN_OP_LOAD || node->op == TN_OP_GATHER)
        node->uses.buffers |= tn_uses_bit(node->buffer->id);
    else if (node->op == TN_OP_READ)
        node->uses.buffers |= 1; /* it reads memory, but has no buffer yet */
    for (int i = 0; i < node->count; i++) {
        node->uses = tn_uses_join(node->uses, node->operands[i]->uses);
        if (node->height <= node->operands[i]->height)
            node->height = node->operands[i]->height + 1;
    }
    if (node->height > MOST_HEIGHT)
        tn_fail(c, TN_NOWHERE, "inlining makes an expression more than %d levels deep",
                MOST_HEIGHT);
}

const tn_node *tn_node_make(tn_context *c, tn_node form, const tn_node *const *operands) {
    form.lanes = form.lanes ? form.lanes : 1;
    const tn_node *simpler = simplify(c, &form, operands);
    if (simpler)
        return simpler;
    if (form.op == TN_OP_SHUFFLE)
        form.picks = intern_array(c, form.picks, (size_t)form.lanes * sizeof *form.picks);
    form.operands = (const tn_node *const *)intern_array(
        c, (const void *)operands, (size_t)form.count * sizeof(const tn_node *));
    memset(&form.id, 0, sizeof form - offsetof(tn_node, id));
    bool is_new;
    tn_node *node = tn_intern(c, &c->nodes, &form, offsetof(tn_node, id), sizeof form, &is_new);
    if (is_new)
        complete(c, node);
    return node;
}

const tn_node *tn_node_integer(tn_context *c, tn_type type, int64_t value) {
    return tn_node_make(c, (tn_node){.op = TN_OP_CONSTANT, .type = type, .constant.integer = value},
                        NULL);
}

const tn_node *tn_node_real(tn_context *c, tn_type type, double value) {
    return tn_node_make(c, (tn_node){.op = TN_OP_CONSTANT, .type = type, .constant.real = value},
                        NULL);
}

const tn_node *tn_node_zero(tn_context *c, tn_type type) {
    return tn_node_integer(c, type, 0);
}

const tn_node *tn_node_test(tn_context *c, bool value) {
    return tn_node_integer(c, TN_BOOL, value);
}

const tn_node *tn_node_symbol(tn_context *c, const tn_var *var) {
    return tn_node_make(c, (tn_node){.op = TN_OP_SYMBOL, .type = var->type, .var = var}, NULL);
}

const tn_node *tn_node_index(tn_context *c, const tn_index *index) {
    return tn_node_make(c, (tn_node){.op = TN_OP_INDEX, .type = TN_I64, .index = index}, NULL);
}

const tn_node *tn_node_holds(tn_context *c, const tn_index *index) {
    return tn_node_make(c, (tn_node){.op = TN_OP_HOLDS, .type = TN_BOOL, .index = index}, NULL);
}

const tn_node *tn_node_fits(tn_context *c, const tn_index *index) {
    return tn_node_make(c, (tn_node){.op = TN_OP_FITS, .type = TN_BOOL, .index = index}, NULL);
}

const tn_node *tn_node_less(tn_context *c, const tn_index *a, const tn_index *b) {
    return tn_node_holds(c, tn_index_slack(c, a, b));
}

const tn_node *tn_node_equal(tn_context *c, const tn_index *a, const tn_index *b) {
    return tn_node_and(c, tn_node_holds(c, tn_index_sub(c, a, b)),
                       tn_node_holds(c, tn_index_sub(c, b, a)));
}

const tn_node *tn_node_binary(tn_context *c, tn_op op, const tn_node *a, const tn_node *b) {
    tn_type type = tn_operators[op].gives_test ? TN_BOOL : a->type;
    return tn_node_make(c, (tn_node){.op = op, .type = type, .lanes = a->lanes, .count = 2},
                        (const tn_node *[]){a, b});
}

const tn_node *tn_node_and(tn_context *c, const tn_node *a, const tn_node *b) {
    return tn_node_binary(c, TN_OP_AND, a, b);
}

const tn_node *tn_node_or(tn_context *c, const tn_node *a, const tn_node *b) {
    return tn_node_binary(c, TN_OP_OR, a, b);
}

const tn_node *tn_node_not(tn_context *c, const tn_node *a) {
    return tn_node_make(
        c, (tn_node){.op = TN_OP_NOT, .type = TN_BOOL, .lanes = a->lanes, .count = 1}, &a);
}

const tn_node *tn_node_select(tn_context *c, const tn_node *test, const tn_node *a,
                              const tn_node *b) {
    return tn_node_make(
        c, (tn_node){.op = TN_OP_SELECT, .type = a->type, .lanes = a->lanes, .count = 3},
        (const tn_node *[]){test, a, b});
}

const tn_node *tn_node_cast(tn_context *c, tn_type type, const tn_node *a) {
    return tn_node_make(c, (tn_node){.op = TN_OP_CAST, .type = type, .lanes = a->lanes, .count = 1},
                        &a);
}

const tn_node *tn_node_load(tn_context *c, const tn_buffer *buffer, const tn_index *offset,
                            int lanes, const tn_node *mask) {
    tn_node form = {.op = TN_OP_LOAD, .type = buffer->type, .lanes = lanes, .count = 1};
    form.index = offset;
    form.buffer = buffer;
    mask = mask && !tn_node_is_true(mask) ? mask : tn_node_test(c, true);
    return tn_node_make(c, form, &mask);
}

const tn_node *tn_node_broadcast(tn_context *c, const tn_node *scalar, int lanes) {
    return tn_node_make(
        c, (tn_node){.op = TN_OP_LANES, .type = scalar->type, .lanes = lanes, .count = 1}, &scalar);
}

const tn_node *tn_node_shuffle(tn_context *c, const tn_node *a, const tn_node *b, int lanes,
                               const int *picks) {
    tn_node form = {.op = TN_OP_SHUFFLE, .type = a->type, .lanes = lanes, .count = 2};
    form.picks = picks;
    return tn_node_make(c, form, (const tn_node *[]){a, b});
}
