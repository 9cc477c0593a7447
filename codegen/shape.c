/* Writes out all that decides a body's code, with things numbered as they first appear, and hashes
 * that. Equal layers of a model, and equal tiles, are then compiled once. */
#include "codegen/emitter.h"
#include "ir/kernel.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

bool tn_divides_plainly(tn_context *c, const tn_atom *division) {
    return (division->kind == TN_ATOM_DIV || division->kind == TN_ATOM_MOD) &&
           tn_index_least(c, division->left) >= 0 && tn_index_least(c, division->right) >= 0;
}

bool tn_loop_is_entered(tn_context *c, const tn_statement *loop) {
    return tn_index_least(c, tn_index_sub(c, loop->loop.end, loop->loop.begin)) > 0;
}

const tn_index *tn_active_lanes(tn_context *c, const tn_node *first) {
    const tn_index *at_most_all = tn_index_min(c, first->index, tn_index_constant(c, first->lanes));
    return tn_index_max(c, at_most_all, tn_index_constant(c, 0));
}

bool tn_has_active_lane(tn_context *c, const tn_node *first) {
    return tn_index_least(c, first->index) > 0;
}

typedef struct writer {
    tn_context *c;
    TN_LIST(int64_t) words;
    tn_pool numbers;
    bool shuffles_bytes;
} writer;

static void put(writer *w, int64_t word) {
    TN_PUSH(w->c, w->words, word);
}

static void put_text(writer *w, const char *text) {
    for (; *text; text++)
        put(w, *text);
    put(w, 0);
}

/* Writes the thing's number, and says whether it is new and so has yet to be described. */
static bool introduce(writer *w, const void *thing) {
    struct numbered {
        const void *thing;
        int64_t number;
    } fresh = {thing, (int64_t)w->numbers.count};
    bool is_new = false;
    const struct numbered *found =
        tn_intern(w->c, &w->numbers, &fresh, sizeof thing, sizeof fresh, &is_new);
    put(w, thing ? found->number : -1);
    return thing && is_new;
}

static void put_var(writer *w, const tn_var *var) {
    if (introduce(w, var) && var)
        put(w, var->type);
}

static void put_buffer(writer *w, const tn_buffer *buffer) {
    if (introduce(w, buffer))
        put(w, buffer->type);
}

static void put_node(writer *w, const tn_node *node);
static void put_index(writer *w, const tn_index *index);

static void put_atom(writer *w, const tn_atom *atom) {
    if (!introduce(w, atom))
        return;
    put(w, atom->kind);
    put(w, tn_divides_plainly(w->c, atom));
    put_var(w, atom->var);
    put_node(w, atom->value);
    put_index(w, atom->left);
    put_index(w, atom->right);
}

static void put_index(writer *w, const tn_index *index) {
    put(w, index ? index->count : -1);
    if (!index)
        return;
    put(w, index->constant);
    for (int i = 0; i < index->count; i++) {
        put(w, index->summands[i].factor);
        put_atom(w, index->summands[i].atom);
    }
}

static void put_node(writer *w, const tn_node *node) {
    if (!introduce(w, node))
        return;
    put(w, node->op);
    put(w, node->type);
    put(w, node->lanes);
    put(w, node->count);
    put_index(w, node->op == TN_OP_FIRST ? tn_active_lanes(w->c, node) : node->index);
    for (int i = 0; i < node->count; i++)
        put_node(w, node->operands[i]);
    switch (node->op) {
    case TN_OP_CONSTANT: put(w, node->constant.integer); break;
    case TN_OP_FIRST: put(w, tn_has_active_lane(w->c, node)); break;
    case TN_OP_SYMBOL: put_var(w, node->var); break;
    case TN_OP_LOAD: put_buffer(w, node->buffer); break;
    case TN_OP_GATHER:
        put_buffer(w, node->buffer);
        put(w, tn_buffer_readable(node->buffer));
        w->shuffles_bytes = true;
        break;
    case TN_OP_INSTRUCTION: put_text(w, node->intrinsic->implementation->instruction); break;
    case TN_OP_SHUFFLE:
        w->shuffles_bytes |= tn_type_size(node->type) == 1;
        for (int i = 0; i < node->lanes; i++)
            put(w, node->picks[i]);
        break;
    default: break;
    }
}

static void put_allocation(writer *w, const tn_statement *allocation) {
    const tn_buffer *buffer = allocation->memory.buffer;
    put_buffer(w, buffer);
    put_buffer(w, allocation->memory.parent);
    if (allocation->memory.parent) {
        put_index(w, allocation->memory.offset);
        return;
    }
    put(w, buffer->storage);
    if (buffer->storage == TN_STORAGE_REGISTER)
        put(w, buffer->lanes);
    else if (buffer->storage == TN_STORAGE_TABLE)
        put(w, buffer->id);
    else if (buffer->storage == TN_STORAGE_STACK)
        put(w, tn_index_greatest(w->c, buffer->size));
    else
        put_index(w, buffer->size);
}

static void put_loop(writer *w, const tn_statement *loop) {
    put(w, loop->loop.kind);
    put(w, tn_loop_is_entered(w->c, loop));
    put_var(w, loop->loop.var);
    put_index(w, loop->loop.begin);
    put_index(w, loop->loop.end);
    put_var(w, loop->loop.worker);
    put_index(w, loop->loop.workers);
}

static void put_call(writer *w, const tn_statement *call) {
    put_text(w, call->call.symbol);
    put(w, call->call.arguments.count);
    TN_EACH (argument, call->call.arguments) {
        put_buffer(w, argument.buffer);
        put_index(w, argument.offset);
        put_node(w, argument.value);
    }
}

static void put_statement(writer *w, const tn_statement *s) {
    put(w, s ? (int64_t)s->kind : -1);
    if (!s)
        return;
    switch (s->kind) {
    case TN_BLOCK:
        put(w, s->block.count);
        TN_EACH (inner, s->block)
            put_statement(w, inner);
        break;
    case TN_FOR: put_loop(w, s); break;
    case TN_IF:
        put_node(w, s->branch.test);
        put_statement(w, s->branch.otherwise);
        break;
    case TN_LET:
        /* `asks_pool` needs no word: only such a let gives an i64 variable a bool as its value. */
        put_var(w, s->let.var);
        put_node(w, s->let.value);
        break;
    case TN_ALLOCATE: put_allocation(w, s); break;
    case TN_STORE:
    case TN_PREFETCH:
        put_buffer(w, s->store.buffer);
        put_index(w, s->store.offset);
        put_node(w, s->store.value);
        put_node(w, s->store.mask);
        put(w, s->store.streaming);
        break;
    case TN_CALL: put_call(w, s); break;
    case TN_OUTLINE: break;
    case TN_CHECK:
        put_node(w, s->check.test);
        put(w, s->check.result);
        break;
    case TN_KEEP:
    case TN_RELEASE:
        put_buffer(w, s->memory.buffer);
        put_buffer(w, s->memory.to);
        break;
    }
    put_statement(w, s->body);
}

tn_code_shape tn_code_shape_of(tn_context *c, tn_formals formals, const tn_statement *body) {
    writer w = {.c = c};
    put(&w, formals.count);
    TN_EACH (formal, formals) {
        put_var(&w, formal.var);
        put_buffer(&w, formal.buffer);
        put(&w, formal.is_unaliased);
    }
    TN_EACH (formal, formals)
        put_var(&w, formal.buffer ? formal.buffer->address : NULL);
    put_statement(&w, body);
    XXH128_hash_t hash = XXH3_128bits(w.words.items, sizeof(int64_t) * (size_t)w.words.count);
    return (tn_code_shape){{hash.low64, hash.high64}, w.shuffles_bytes};
}
