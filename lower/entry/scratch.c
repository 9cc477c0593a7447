/* Where temporaries live. A kernel takes one block of memory, and everything is a view of it. */
#include "lower/entry/entry.h"

/* Far more than any machine has, and small enough for thousands to be added up. */
#define MOST_BYTES ((int64_t)1 << 48)

const tn_index *tn_buffer_bytes(tn_context *c, const tn_buffer *buffer) {
    const tn_index *bytes = tn_index_times(c, buffer->size, tn_type_size(buffer->type));
    return tn_index_times(c, tn_index_ceil_div(c, bytes, TN_BUFFER_ALIGNMENT), TN_BUFFER_ALIGNMENT);
}

tn_block_layout tn_block_layout_new(tn_context *c, const char *name, tn_storage storage) {
    const tn_index *zero = tn_index_constant(c, 0);
    return (tn_block_layout){
        .c = c, .block = tn_buffer_new(c, name, TN_U8, storage, zero), .bytes = zero};
}

const tn_index *tn_block_reserve(tn_block_layout *layout, const tn_index *bytes) {
    tn_context *c = layout->c;
    const tn_index *offset = layout->bytes;
    const tn_node *is_possible =
        tn_node_holds(c, tn_index_sub(c, tn_index_constant(c, MOST_BYTES), bytes));
    if (!tn_node_is_true(is_possible))
        TN_PUSH(c, layout->tests, tn_node_and(c, tn_node_fits(c, bytes), is_possible));
    layout->bytes =
        tn_index_add(c, offset, tn_node_is_false(is_possible) ? tn_index_constant(c, 0) : bytes);
    if (bytes->count) {
        const tn_var *end = tn_var_new(c, "end", tn_index_constant(c, 0), NULL, 0);
        TN_PUSH(c, layout->variables, (tn_binding){end, layout->bytes});
        layout->bytes = end->index;
    }
    layout->block->size = layout->bytes;
    layout->has_buffers = true;
    return offset;
}

/* Bytes that buffers take turns in. */
typedef struct slot {
    const tn_index *bytes;
    const tn_root_task *last_user;
    TN_LIST(const tn_buffer *) buffers;
} slot;

typedef TN_LIST(slot *) slots;

/* How badly the slot suits a buffer: growing it is worse than leaving some of it unused. */
static int64_t misfit(const slot *s, const tn_index *bytes) {
    if (s->bytes == bytes)
        return 0;
    if (s->bytes->count || bytes->count)
        return INT64_MAX - 1 - (s->bytes->count && bytes->count);
    int64_t spare = s->bytes->constant - bytes->constant;
    return spare > 0 ? spare : MOST_BYTES - spare;
}

static slot *take_slot(tn_context *c, slots *all, const tn_index *bytes, const tn_root_task *now) {
    slot *best = NULL;
    TN_EACH (s, *all)
        if (s->last_user < now && (!best || misfit(s, bytes) < misfit(best, bytes)))
            best = s;
    if (!best) {
        best = TN_MAKE(c, slot, .bytes = bytes);
        TN_PUSH(c, *all, best);
    }
    best->bytes = tn_index_max(c, best->bytes, bytes);
    return best;
}

void tn_block_share(tn_block_layout *layout, tn_root_tasks tasks, tn_block_layout *other) {
    tn_context *c = layout->c;
    tn_pool last_tasks = {0}, taken = {0}, needs = tn_find_needs(c, tasks, false);
    for (int t = 0; t < tasks.count; t++)
        TN_EACH (buffer, tasks.items[t].captures.buffers)
            *tn_map_slot(c, &last_tasks, buffer, NULL) = &tasks.items[t];
    slots all = {0};
    TN_EACH (task, tasks) {
        TN_EACH (buffer, task.captures.buffers) {
            if (buffer->storage != TN_STORAGE_SCRATCH || !tn_set_add(c, &taken, buffer) ||
                (other && tn_set_has(c, &other->offsets, buffer)))
                continue;
            const tn_index *bytes =
                tn_index_mul(c, tn_buffer_bytes(c, buffer), *tn_map_slot(c, &needs, buffer, NULL));
            slot *s = take_slot(c, &all, bytes, &tasks.items[task_at]);
            s->last_user = *tn_map_slot(c, &last_tasks, buffer, NULL);
            TN_PUSH(c, s->buffers, buffer);
        }
    }
    TN_EACH (s, all) {
        const tn_index *offset = tn_block_reserve(layout, s->bytes);
        TN_EACH (buffer, s->buffers)
            *tn_map_slot(c, &layout->offsets, buffer, NULL) = offset;
    }
}

const tn_statement *tn_block_view(tn_block_layout *layout, const tn_buffer *buffer,
                                  const tn_statement *body) {
    const tn_index *offset = *tn_map_slot(layout->c, &layout->offsets, buffer, NULL);
    return offset ? tn_statement_view(layout->c, buffer, layout->block, offset, body) : body;
}

const tn_statement *tn_block_measure(const tn_block_layout *layout, const tn_statement *body) {
    tn_context *c = layout->c;
    for (int i = layout->variables.count - 1; i >= 0; i--)
        body = tn_statement_let(c, layout->variables.items[i].var,
                                tn_node_index(c, layout->variables.items[i].value), body);
    tn_statements all = {0};
    TN_EACH (test, layout->tests)
        TN_PUSH(c, all, tn_statement_check(c, test, TN_ERROR_MEMORY));
    TN_PUSH(c, all, body);
    return tn_statement_block(c, all);
}
