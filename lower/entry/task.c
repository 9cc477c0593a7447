/* Makes a task of a root stage, placing its inner buffers on the stack or in its workspace. */
#include "lower/entry/entry.h"

enum { SMALL_BYTES = 4 << 10, STACK_BYTES_PER_TASK = 16 << 10 };

/* Nested buffers are stacked, and each thread of a parallel loop has a stack of its own. */
typedef struct stack {
    tn_context *c;
    int most_threads;
    const tn_buffer *memory;
    const tn_index *top, **peak;
    int64_t *native_bytes;
} stack;

static const tn_statement *place(void *data, const tn_statement *s);

static const tn_statement *place_parallel(stack outer, const tn_statement *s) {
    tn_context *c = outer.c;
    const tn_index *bytes = tn_index_constant(c, 0);
    tn_buffer *own = tn_buffer_new(c, "workspace.thread", TN_U8, TN_STORAGE_SCRATCH, NULL);
    tn_statement loop = *s;
    loop.loop.most_threads = outer.most_threads;
    loop.body =
        place(&(stack){c, outer.most_threads, own, bytes, &bytes, outer.native_bytes}, s->body);
    own->size = bytes;
    if (tn_index_is(bytes, 0))
        return tn_statement_new(c, loop);
    const tn_index *offset =
        tn_index_add(c, outer.top, tn_index_mul(c, s->loop.worker->index, bytes));
    loop.body = tn_statement_view(c, own, outer.memory, offset, loop.body);
    *outer.peak = tn_index_max(
        c, *outer.peak,
        tn_index_add(c, outer.top, tn_index_mul(c, tn_size_bound(c, s->loop.workers), bytes)));
    return tn_statement_new(c, loop);
}

static const tn_statement *place(void *data, const tn_statement *s) {
    stack inner = *(stack *)data;
    tn_context *c = inner.c;
    if (s->kind == TN_FOR && s->loop.kind == TN_LOOP_PARALLEL)
        return place_parallel(inner, s);
    if (s->kind != TN_ALLOCATE || s->memory.buffer->storage != TN_STORAGE_SCRATCH)
        return tn_statement_map(c, s, place, data);
    const tn_index *bytes = tn_buffer_bytes(c, s->memory.buffer), *offset = inner.top;
    if (!bytes->count && bytes->constant <= SMALL_BYTES &&
        *inner.native_bytes < STACK_BYTES_PER_TASK) {
        *inner.native_bytes += bytes->constant;
        ((tn_buffer *)s->memory.buffer)->storage = TN_STORAGE_STACK;
        return tn_statement_map(c, s, place, data);
    }
    inner.top = tn_index_add(c, offset, bytes);
    *inner.peak = tn_index_max(c, *inner.peak, inner.top);
    return tn_statement_view(c, s->memory.buffer, inner.memory, offset, place(&inner, s->body));
}

static const tn_node *wants_threads(tn_context *c, const tn_var *pool_threads,
                                    const tn_statement *statement) {
    const tn_index *two = tn_index_constant(c, 2);
    const tn_node *test = tn_node_test(c, false);
    tn_statements all = {0};
    tn_statement_collect(c, statement, &all);
    TN_EACH (s, all) {
        if (s->kind != TN_FOR || s->loop.kind != TN_LOOP_PARALLEL)
            continue;
        const tn_index *workers =
            tn_index_substitute(c, tn_size_bound(c, s->loop.workers), TN_BIND(pool_threads, two));
        test = tn_node_or(c, test, tn_node_holds(c, tn_index_sub(c, workers, two)));
    }
    return test;
}

tn_root_task tn_root_task_new(tn_context *c, tn_entry_options options,
                              const tn_statement *statement, const tn_buffer *result) {
    tn_buffer *workspace =
        tn_buffer_new(c, "workspace", TN_U8, TN_STORAGE_SCRATCH, tn_index_constant(c, 0));
    int64_t native_bytes = 0;
    statement = place(
        &(stack){c, options.threads, workspace, workspace->size, &workspace->size, &native_bytes},
        statement);
    return (tn_root_task){statement, result, workspace, tn_statement_captures(c, statement),
                          .wants_threads = wants_threads(c, options.pool_threads, statement)};
}

void tn_root_task_share(tn_context *c, tn_root_task *task, tn_pool *common) {
    TN_EACH (buffer, task->captures.buffers) {
        const tn_buffer *parent = *tn_map_slot(c, common, buffer, NULL);
        if (!parent)
            continue;
        task->statement =
            tn_statement_view(c, buffer, parent, tn_index_constant(c, 0), task->statement);
        task->captures.buffers.items[buffer_at] = parent;
        task->result = task->result == buffer ? parent : task->result;
    }
}
