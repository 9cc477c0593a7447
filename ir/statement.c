#include "ir/statement.h"

static const tn_statement nothing = {.kind = TN_BLOCK};

const tn_statement *tn_statement_nothing(void) {
    return &nothing;
}

/* What a statement comes to if it need not be built, or null. */
static const tn_statement *simplify(tn_context *c, const tn_statement *s) {
    switch (s->kind) {
    case TN_BLOCK: return s->block.count > 1 ? NULL : s->block.count ? s->block.items[0] : &nothing;
    case TN_FOR:
        if (tn_index_greatest(c, tn_index_sub(c, s->loop.end, s->loop.begin)) <= 0)
            return &nothing;
        return tn_statement_is_nothing(s->body) ? &nothing : NULL;
    case TN_IF:
        if (tn_node_is_true(s->branch.test))
            return s->body;
        if (tn_node_is_false(s->branch.test))
            return s->branch.otherwise ? s->branch.otherwise : &nothing;
        return tn_statement_is_nothing(s->body) && !s->branch.otherwise ? &nothing : NULL;
    case TN_LET:
    case TN_ALLOCATE:
    case TN_OUTLINE: return tn_statement_is_nothing(s->body) ? &nothing : NULL;
    case TN_STORE: return tn_node_is_false(s->store.mask) ? &nothing : NULL;
    case TN_CHECK: return tn_node_is_true(s->check.test) ? &nothing : NULL;
    default: return NULL;
    }
}

const tn_statement *tn_statement_new(tn_context *c, tn_statement form) {
    if (form.kind == TN_IF && tn_statement_is_nothing(form.branch.otherwise))
        form.branch.otherwise = NULL;
    const tn_statement *simpler = simplify(c, &form);
    return simpler ? simpler : tn_duplicate(c, &form, sizeof form);
}

const tn_statement *tn_statement_block(tn_context *c, tn_statements statements) {
    tn_statements flat = {0};
    TN_EACH (statement, statements) {
        if (statement && statement->kind == TN_BLOCK) {
            TN_EACH (inner, statement->block)
                TN_PUSH(c, flat, inner);
        } else if (statement) {
            TN_PUSH(c, flat, statement);
        }
    }
    return tn_statement_new(c, (tn_statement){.kind = TN_BLOCK, .block = flat});
}

const tn_statement *tn_statement_pair(tn_context *c, const tn_statement *first,
                                      const tn_statement *second) {
    return tn_statement_block(c, (tn_statements){(const tn_statement *[]){first, second}, 2, 2});
}

const tn_statement *tn_statement_for(tn_context *c, const tn_var *var, const tn_index *begin,
                                     const tn_index *end, const tn_statement *body) {
    return tn_statement_new(
        c, (tn_statement){TN_FOR, body, .loop = {.var = var, .begin = begin, .end = end}});
}

const tn_statement *tn_statement_if(tn_context *c, const tn_node *test, const tn_statement *body,
                                    const tn_statement *otherwise) {
    return tn_statement_new(c, (tn_statement){TN_IF, body, .branch = {test, otherwise}});
}

const tn_statement *tn_statement_let(tn_context *c, const tn_var *var, const tn_node *value,
                                     const tn_statement *body) {
    return tn_statement_new(c, (tn_statement){TN_LET, body, .let = {var, value, false}});
}

const tn_statement *tn_statement_allocate(tn_context *c, const tn_buffer *buffer,
                                          const tn_statement *body) {
    return tn_statement_view(c, buffer, NULL, NULL, body);
}

const tn_statement *tn_statement_view(tn_context *c, const tn_buffer *buffer,
                                      const tn_buffer *parent, const tn_index *offset,
                                      const tn_statement *body) {
    return tn_statement_new(
        c, (tn_statement){TN_ALLOCATE, body,
                          .memory = {.buffer = buffer, .parent = parent, .offset = offset}});
}

const tn_statement *tn_statement_store(tn_context *c, const tn_buffer *buffer,
                                       const tn_index *offset, const tn_node *value,
                                       const tn_node *mask) {
    mask = mask && !tn_node_is_true(mask) ? mask : tn_node_test(c, true);
    return tn_statement_new(
        c, (tn_statement){TN_STORE, .store = {buffer, offset, value, mask, TN_CACHED}});
}

const tn_statement *tn_statement_outline(tn_context *c, const char *name,
                                         const tn_statement *body) {
    return tn_statement_new(c, (tn_statement){TN_OUTLINE, body, .outline = name});
}

const tn_statement *tn_statement_check(tn_context *c, const tn_node *test, tn_result result) {
    return tn_statement_new(c, (tn_statement){TN_CHECK, .check = {test, result}});
}

const tn_statement *tn_statement_map(tn_context *c, const tn_statement *statement,
                                     tn_statement_change *change, void *data) {
    if (statement->kind == TN_BLOCK) {
        tn_statements changed = {0};
        TN_EACH (inner, statement->block)
            TN_PUSH(c, changed, change(data, inner));
        return tn_statement_block(c, changed);
    }
    tn_statement s = *statement;
    if (s.body && !(s.kind == TN_IF && tn_node_is_false(s.branch.test)))
        s.body = change(data, s.body);
    if (s.kind == TN_IF && s.branch.otherwise && !tn_node_is_true(s.branch.test))
        s.branch.otherwise = change(data, s.branch.otherwise);
    return tn_statement_new(c, s);
}

void tn_statement_collect(tn_context *c, const tn_statement *statement, tn_statements *all) {
    TN_PUSH(c, *all, statement);
    if (statement->kind == TN_BLOCK)
        TN_EACH (inner, statement->block)
            tn_statement_collect(c, inner, all);
    if (statement->body)
        tn_statement_collect(c, statement->body, all);
    if (statement->kind == TN_IF && statement->branch.otherwise)
        tn_statement_collect(c, statement->branch.otherwise, all);
}

static void add_part(tn_context *c, tn_nodes *nodes, const tn_index *index, const tn_node *node) {
    if (index && index->count)
        TN_PUSH(c, *nodes, tn_node_index(c, index));
    if (node)
        TN_PUSH(c, *nodes, node);
}

tn_nodes tn_statement_nodes(tn_context *c, const tn_statement *s) {
    tn_nodes nodes = {0};
    switch (s->kind) {
    case TN_FOR:
        add_part(c, &nodes, s->loop.begin, NULL);
        add_part(c, &nodes, s->loop.end, NULL);
        add_part(c, &nodes, s->loop.workers, NULL);
        break;
    case TN_IF: add_part(c, &nodes, NULL, s->branch.test); break;
    case TN_LET: add_part(c, &nodes, NULL, s->let.value); break;
    case TN_ALLOCATE:
        add_part(c, &nodes, s->memory.parent ? s->memory.offset : s->memory.buffer->size, NULL);
        break;
    case TN_STORE:
    case TN_PREFETCH:
        add_part(c, &nodes, s->store.offset, s->store.value);
        add_part(c, &nodes, NULL, s->store.mask);
        break;
    case TN_CALL:
        TN_EACH (argument, s->call.arguments)
            add_part(c, &nodes, argument.offset, argument.value);
        break;
    case TN_CHECK: add_part(c, &nodes, NULL, s->check.test); break;
    default: break;
    }
    return nodes;
}

const char *tn_entry_name(tn_context *c, const char *kernel, tn_entry entry) {
    static const char *const suffixes[TN_ENTRY_COUNT] = {
        [TN_ENTRY_MAIN] = "",
        [TN_ENTRY_SCRATCH_SIZE] = "_scratch_size",
        [TN_ENTRY_WITH_SCRATCH] = "_with_scratch",
        [TN_ENTRY_PREPARE] = "_prepare",
        [TN_ENTRY_RUN] = "_run",
        [TN_ENTRY_RELEASE] = "_release",
    };
    return tn_format(c, "%s%s", kernel, suffixes[entry]);
}
