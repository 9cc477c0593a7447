/* What prepare keeps for run: const inputs, their sizes, and the results made of those alone. */
#include "lower/entry/entry.h"

/* A task is constant if it makes a temporary out of constants alone. */
static void classify(tn_state *state, tn_root_task task) {
    tn_context *c = state->pipeline->c;
    bool is_constant = task.result->storage == TN_STORAGE_SCRATCH && !task.updates,
         reads_constants = false;
    TN_EACH (var, task.captures.vars)
        is_constant &= var == state->pool_threads || tn_set_has(c, &state->constants, var);
    TN_EACH (buffer, task.captures.buffers) {
        reads_constants |= tn_set_has(c, &state->constants, buffer);
        is_constant &= buffer == task.result || buffer == task.workspace ||
                       buffer->storage == TN_STORAGE_TABLE ||
                       tn_set_has(c, &state->constants, buffer);
    }
    if (!is_constant || !reads_constants)
        return;
    tn_set_add(c, &state->constants, task.statement);
    tn_set_add(c, &state->constants, task.result);
}

static void keep(tn_state *state, const tn_buffer *buffer) {
    tn_context *c = state->pipeline->c;
    const void **offset = tn_map_slot(c, &state->layout.offsets, buffer, NULL);
    const tn_tensor_desc *input = *tn_map_slot(c, &state->inputs, buffer, NULL);
    if (*offset || !tn_set_has(c, &state->constants, buffer))
        return;
    const tn_index *need = *tn_map_slot(c, &state->needs, buffer, NULL);
    if (!input) {
        *offset =
            tn_block_reserve(&state->layout, tn_index_mul(c, tn_buffer_bytes(c, buffer), need));
        return;
    }
    /* A copy keeps the input's strides, so that the same code reads both. */
    const tn_index *before = tn_tensor_reach(c, input, -1);
    tn_buffer whole = {
        .type = input->array->type,
        .size = tn_index_plus(c, tn_index_add(c, before, tn_tensor_reach(c, input, 1)), 1)};
    *offset = tn_index_add_scaled(
        c, tn_block_reserve(&state->layout, tn_index_mul(c, tn_buffer_bytes(c, &whole), need)),
        tn_type_size(input->array->type), before);
}

bool tn_state_lay_out(tn_state *state, tn_root_tasks tasks) {
    tn_context *c = state->pipeline->c;
    const tn_pipeline *pipeline = state->pipeline;
    TN_EACH (array, pipeline->kernel->arrays)
        if (array->is_const) {
            const tn_tensor_desc *input = pipeline->tensors[array->id];
            tn_set_add(c, &state->constants, input->argument);
            *tn_map_slot(c, &state->inputs, input->argument, NULL) = input;
        }
    if (!state->constants.count)
        return false;
    state->sizes = tn_const_sizes(pipeline);
    TN_EACH (size, state->sizes)
        tn_set_add(c, &state->constants, size);
    /* One byte more, so that the block is never empty. */
    int64_t header_bytes = (int64_t)state->sizes.count * tn_type_size(TN_I64) + 1;
    tn_block_reserve(&state->layout,
                     tn_index_constant(c, tn_round_up(header_bytes, TN_BUFFER_ALIGNMENT)));
    tn_root_tasks others = {0};
    TN_EACH (task, tasks) {
        if (tn_set_add(c, &state->constants, task.guard))
            TN_EACH_OF (size, tn_const_sizes(task.guard->pipeline))
                tn_set_add(c, &state->constants, size);
        classify(state, task);
        if (!tn_set_has(c, &state->constants, task.statement))
            TN_PUSH(c, others, task);
    }
    state->needs = tn_find_needs(c, others, true);
    /* What prepare computes needs room wherever it may, even if only another case reads it. */
    tn_pool all = tn_find_needs(c, tasks, true);
    TN_EACH (task, tasks)
        if (tn_set_has(c, &state->constants, task.statement))
            *tn_map_slot(c, &state->needs, task.result, NULL) =
                *tn_map_slot(c, &all, task.result, NULL);
    TN_EACH (task, others)
        TN_EACH (buffer, task.captures.buffers)
            keep(state, buffer);
    return true;
}

static const tn_statement *copy_input(tn_context *c, const tn_tensor_desc *input,
                                      const tn_buffer *copy) {
    const tn_index *zero = tn_index_constant(c, 0), *size;
    if (!input->array->strides.count) {
        tn_dense_strides(c, input->shape, &size);
        tn_call_argument arguments[] = {
            {copy, zero, NULL},
            {input->argument, zero, NULL},
            {.value = tn_node_index(c, tn_index_times(c, size, tn_type_size(input->array->type)))}};
        tn_call_arguments list = {tn_duplicate(c, arguments, sizeof arguments), TN_COUNT(arguments),
                                  0};
        return tn_statement_if(
            c, tn_node_less(c, zero, size),
            tn_statement_new(c, (tn_statement){TN_CALL, .call = {"memcpy", .arguments = list}}),
            NULL);
    }
    tn_indices indices = {0};
    for (int d = 0; d < input->shape.count; d++)
        TN_PUSH(c, indices, tn_var_new(c, "d", zero, NULL, d + 1)->index);
    const tn_index *offset = tn_element_offset(c, indices, (tn_indices){0}, input->strides);
    const tn_statement *s = tn_statement_store(
        c, copy, offset, tn_node_load(c, input->argument, offset, 1, NULL), NULL);
    for (int d = indices.count - 1; d >= 0; d--)
        s = tn_statement_for(c, tn_index_as_atom(indices.items[d])->var, zero,
                             input->shape.items[d], s);
    return s;
}

static const tn_buffer *new_header(tn_context *c) {
    return tn_buffer_new(c, "sizes", TN_I64, TN_STORAGE_SCRATCH, tn_index_constant(c, 1));
}

const tn_statement *tn_state_fill(tn_state *state, const tn_statement *tasks,
                                  const tn_buffer *out) {
    tn_context *c = state->pipeline->c;
    const tn_buffer *block = state->layout.block, *header = new_header(c);
    tn_statements all = {0};
    TN_EACH (size, state->sizes)
        TN_PUSH(c, all,
                tn_statement_view(c, header, block, tn_index_constant(c, 0),
                                  tn_statement_store(c, header, tn_index_constant(c, size_at),
                                                     tn_node_index(c, size->index), NULL)));
    TN_EACH (array, state->pipeline->kernel->arrays) {
        const tn_tensor_desc *input = state->pipeline->tensors[array->id];
        const tn_index *offset =
            array->is_const ? *tn_map_slot(c, &state->layout.offsets, input->argument, NULL) : NULL;
        const tn_buffer *copy =
            tn_buffer_new(c, array->name, array->type, TN_STORAGE_SCRATCH, offset);
        if (!offset)
            continue;
        const tn_index *need = *tn_map_slot(c, &state->needs, input->argument, NULL);
        TN_PUSH(c, all,
                tn_statement_if(
                    c, tn_node_holds(c, tn_index_plus(c, need, -1)),
                    tn_statement_view(c, copy, block, offset, copy_input(c, input, copy)), NULL));
    }
    TN_PUSH(c, all, tasks);
    TN_PUSH(c, all,
            tn_statement_new(c, (tn_statement){TN_KEEP, .memory = {.buffer = block, .to = out}}));
    return tn_statement_allocate(c, block, tn_statement_block(c, all));
}

const tn_statement *tn_state_open(const tn_state *state, const tn_buffer *given,
                                  const tn_statement *body) {
    tn_context *c = state->pipeline->c;
    const tn_index *zero = tn_index_constant(c, 0);
    const tn_buffer *header = new_header(c);
    TN_EACH (size, state->sizes)
        body = tn_statement_let(
            c, size, tn_node_load(c, header, tn_index_constant(c, size_at), 1, NULL), body);
    return tn_statement_view(c, state->layout.block, given, zero,
                             tn_statement_view(c, header, given, zero, body));
}
