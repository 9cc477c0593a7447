#include "lower/tasks.h"

typedef struct builder {
    tn_context *c;
    const tn_pipeline *general;
    tn_entry_options options;
    tn_lowered_cases cases;
    tn_pool temporaries; /* the buffers that the parts of a schedule share, by stage and schedule */
    tn_root_tasks tasks;
} builder;

/* A single stage in a single function needs no call. */
static bool wants_outlines(const builder *b, const tn_lowered_case *one) {
    int count = one->roots.count + b->cases.count - 1 + b->options.wants_scratch_entries;
    TN_EACH (array, one->plan->pipeline->kernel->arrays)
        count += array->is_const;
    return count > 1;
}

/* By id, where each stage comes among those of the kernel as it was written. One that a step has
 * made, such as a pack, shares the rank of the next of those. */
static int *find_ranks(tn_context *c, const tn_lowered_case *one) {
    const tn_pipeline *pipeline = one->plan->pipeline;
    int *written = TN_NEW(c, int, pipeline->stages.count),
        *ranks = TN_NEW(c, int, one->graph.stages.count);
    TN_EACH (id, pipeline->order)
        written[id] = id_at;
    for (int at = one->graph.stages.count - 1, rank = pipeline->order.count; at >= 0; at--) {
        const tn_stage *stage = one->graph.stages.items[at];
        if (stage->result < pipeline->stages.count)
            rank = (int)tn_smaller(rank, written[stage->result]);
        ranks[stage->id] = rank;
    }
    return ranks;
}

/* The memory that other cases have too, by the buffer that stands for it in this one. */
static tn_pool find_common_memory(builder *b, const tn_lowered_case *one) {
    tn_context *c = b->c;
    const tn_pipeline *own = one->plan->pipeline;
    tn_pool common = {0};
    TN_EACH (parameter, own->kernel->parameters)
        if (parameter.array && own != b->general)
            *tn_map_slot(c, &common, own->tensors[parameter.array->id]->argument, NULL) =
                b->general->tensors[parameter.array->id]->argument;
    TN_EACH (stage, own->stages) {
        if (!stage->is_shared || stage->old || stage->tensor->argument)
            continue;
        const tn_stage *whole = own->general->stages.items[stage->id];
        const void **buffer =
            tn_map_slot(c, &b->temporaries, whole, tn_index_constant(c, one->form.schedule));
        const tn_index *size;
        tn_dense_strides(c, whole->tensor->spans, &size);
        *buffer = *buffer ? *buffer : tn_scratch_new(c, whole, whole->name, size);
        *tn_map_slot(c, &common, tn_bounded(one->bounds, stage->id)->memory.buffer, NULL) = *buffer;
    }
    return common;
}

/* Keeps the tasks sorted by rank, and equal ones in the order of their coming. */
static void insert_task(builder *b, tn_root_task task) {
    TN_PUSH(b->c, b->tasks, task);
    int at = b->tasks.count - 1;
    for (; at > 0 && b->tasks.items[at - 1].rank > task.rank; at--)
        b->tasks.items[at] = b->tasks.items[at - 1];
    b->tasks.items[at] = task;
}

/* The parts of one schedule are separate cases, whose stages interleave as they were written. */
static void add_case(builder *b, tn_lowered_case *one) {
    tn_context *c = b->c;
    const tn_pipeline *own = one->plan->pipeline;
    const tn_guard *guard = tn_guard_new(b->general, own, one->form.schedule, one->form.when);
    tn_pool common = find_common_memory(b, one);
    const int *ranks = find_ranks(c, one);
    TN_EACH (r, one->roots) {
        const tn_stage *result = r.stage->result->stage;
        tn_root_task task = tn_root_task_new(c, b->options, r.code, r.stage->result->memory.buffer);
        task.guard = guard;
        task.rank = (int64_t)one->form.schedule * INT32_MAX +
                    (own->premises.parts ? ranks[r.stage->stage->id] : 0);
        task.updates = result->tensor->is_updated || result->kind == TN_STAGE_LOOP ||
                       (result->is_shared && own->premises.part);
        if (wants_outlines(b, one) && task.statement->kind != TN_OUTLINE)
            task.statement = tn_statement_outline(c, result->name, task.statement);
        tn_check_offsets(c, r.stage);
        one->roots.items[r_at].vectors = r.code;
        one->roots.items[r_at].code = task.statement;
        tn_root_task_share(c, &task, &common);
        insert_task(b, task);
    }
}

tn_root_tasks tn_make_tasks(const tn_pipeline *general, tn_entry_options options,
                            tn_lowered_cases cases) {
    builder b = {general->c, general, options, .cases = cases};
    TN_EACH (one, cases)
        add_case(&b, one);
    return b.tasks;
}
