#include "lower/analysis/code_size.h"

#include "ir/integer.h"

enum { PER_LOOP = 8, PER_BRANCH = 3, PER_MASK = 5, PER_DIVISION = 10, PER_LANE = 4 };

typedef struct counter {
    tn_context *c;
    tn_pool seen;
    int64_t size;
} counter;

static void count_index(counter *k, const tn_index *index) {
    if (!index || !index->count)
        return;
    /* Offsets that differ by a constant share all but their last step. */
    k->size += tn_set_add(k->c, &k->seen, tn_index_plus(k->c, index, -index->constant))
                   ? index->count + 1
                   : 1;
    for (int i = 0; i < index->count; i++) {
        const tn_atom *atom = index->summands[i].atom;
        if (!atom->left || !tn_set_add(k->c, &k->seen, atom))
            continue;
        k->size += atom->kind >= TN_ATOM_DIV && atom->kind <= TN_ATOM_MOD && atom->right->count
                       ? PER_DIVISION
                       : 1;
        count_index(k, atom->left);
        count_index(k, atom->right);
    }
}

static void count_node(counter *k, const tn_node *node) {
    if (node->op == TN_OP_CONSTANT || !tn_set_add(k->c, &k->seen, node))
        return;
    bool is_load = node->op == TN_OP_LOAD || node->op == TN_OP_GATHER;
    if (is_load && node->buffer->storage == TN_STORAGE_REGISTER)
        return;
    k->size += node->op == TN_OP_GATHER  ? PER_LANE * node->lanes
               : node->op == TN_OP_LANES ? node->count + 1
                                         : 1 + tn_operators[node->op].extra_cost;
    k->size += is_load && !tn_node_is_true(node->operands[0]) ? PER_MASK : 0;
    count_index(k, node->index);
    for (int i = 0; i < node->count; i++)
        count_node(k, node->operands[i]);
}

static void count(counter *k, const tn_statement *s) {
    /* What a loop or a branch computes is not there for the code after it. */
    counter inner = {.c = k->c};
    counter *own = s->kind == TN_FOR || (s->kind == TN_IF && s->branch.otherwise) ? &inner : k;
    TN_EACH_OF (node, tn_statement_nodes(k->c, s))
        count_node(k, node);
    k->size += s->kind == TN_FOR                                        ? PER_LOOP
               : s->kind == TN_IF                                       ? PER_BRANCH
               : s->kind == TN_STORE && !tn_node_is_true(s->store.mask) ? PER_MASK
                                                                        : s->kind == TN_STORE;
    if (s->kind == TN_BLOCK)
        TN_EACH (part, s->block)
            count(k, part);
    if (s->body)
        count(own, s->body);
    if (s->kind == TN_IF && s->branch.otherwise) {
        inner.seen = (tn_pool){0};
        count(&inner, s->branch.otherwise);
    }
    k->size += inner.size;
}

int64_t tn_code_size(tn_context *c, const tn_statement *s) {
    counter k = {.c = c};
    count(&k, s);
    return k.size;
}

/* A lane counts for a quarter of an operation, whatever the target, so the limit is the same. */
static int64_t quarters(tn_context *c, const tn_statement *s, bool is_vector) {
    int64_t size = 0;
    if (s->kind == TN_BLOCK) {
        TN_EACH (inner, s->block)
            size += quarters(c, inner, is_vector);
    } else if (s->kind == TN_STORE) {
        tn_nodes nodes = {0};
        tn_node_collect(c, s->store.value, &nodes);
        size = (int64_t)nodes.count * (is_vector ? 1 : 4);
    } else if (s->body) {
        size = 1 + quarters(c, s->body,
                            is_vector || (s->kind == TN_FOR && s->loop.kind == TN_LOOP_VECTOR));
    }
    if (s->kind == TN_IF && s->branch.otherwise)
        size += quarters(c, s->branch.otherwise, is_vector);
    if (s->kind == TN_FOR && (s->loop.kind == TN_LOOP_UNROLLED || s->loop.kind == TN_LOOP_VECTOR))
        size = tn_saturating_mul(size - 1, s->loop.end->constant);
    return tn_smaller(size, INT32_MAX);
}

int64_t tn_unrolled_size(tn_context *c, const tn_statement *s) {
    return quarters(c, s, false) / 4;
}
