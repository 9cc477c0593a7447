/* The way from a kernel and its schedules to the functions that codegen takes. */
#include "schedule/automatic/automatic.h"
#include "schedule/entry/entry.h"
#include "schedule/steps/steps.h"
#include "schedule/tensorize/match.h"
#include "schedule/vector/passes.h"

enum { MOST_UNROLLED_OPERATIONS = 100000 };

static const tn_statement *(*const passes[])(tn_context *, const tn_statement *) = {
    tn_separate_interiors,
    tn_separate_edges,
    tn_peel_loops,
    tn_vectorize,
};

typedef struct lowering {
    tn_context *c;
    const tn_request *request;
    const tn_signature *signature;
    tn_lowered result;
    tn_pipelines pipelines;
    tn_pool intrinsics;
} lowering;

static bool is_root(const tn_stage *stage) {
    return tn_stage_runs(stage) && !stage->computed.loop;
}

/* A single stage in a single function needs no call. */
static bool wants_outlines(const tn_plan *plan) {
    int count = plan->request->wants_scratch_entries;
    TN_EACH (stage, plan->stages)
        count += is_root(stage) + (stage->array && stage->array->is_const);
    return count > 1;
}

static void check_size(tn_context *c, const tn_stage *stage, const tn_statement *loops) {
    if (tn_unrolled_size(c, loops) <= MOST_UNROLLED_OPERATIONS)
        return;
    tn_fail(c, tn_stage_tiled_at(stage),
            "unrolling and vectorizing '%s' would make more than %d operations, the limit",
            stage->name, MOST_UNROLLED_OPERATIONS);
}

/* Returns the loops as scheduled, and leaves the tasks in the pipeline. */
static const tn_statement *lower_stages(lowering *l, tn_plan *plan, tn_pipeline *pipeline) {
    tn_context *c = l->c;
    bool outlines = wants_outlines(plan);
    tn_statements all = {0};
    TN_EACH (stage, plan->stages) {
        bool is_external = tn_stage_calls(stage) || tn_stage_uses_instruction(stage);
        if (is_external && tn_stage_runs(stage) && tn_set_add(c, &l->intrinsics, stage->intrinsic))
            TN_PUSH(c, l->result.intrinsics, stage->intrinsic);
        if (!is_root(stage))
            continue;
        const tn_statement *s = tn_stage_statement(plan, stage, false);
        const tn_buffer *result = stage->result->memory.buffer;
        TN_PUSH(c, all,
                result->storage == TN_STORAGE_SCRATCH ? tn_statement_allocate(c, result, s) : s);
        check_size(c, stage, s);
        for (int i = 0; i < TN_COUNT(passes); i++)
            s = passes[i](c, s);
        tn_root_task task = tn_root_task_new(plan, s, result);
        if (outlines && task.statement->kind != TN_OUTLINE)
            task.statement = tn_statement_outline(c, stage->result->name, task.statement);
        if (c->overflowed)
            tn_fail(c, stage->where, "the offsets in '%s' overflow 64 bits", stage->name);
        TN_PUSH(c, pipeline->tasks, task);
    }
    return tn_statement_block(c, all);
}

/* Lowers the first schedule that can apply from `next` on, and those after it. */
static const tn_statement *lower_schedules(lowering *l, tn_plan *plan, int next) {
    tn_context *c = l->c;
    const tn_request *request = l->request;
    tn_schedule schedule = next < request->schedules.count
                               ? request->schedules.items[next]
                               : (tn_schedule){.where = request->kernel->where};
    if (next == request->schedules.count)
        schedule.when = tn_large_case(c, request, l->signature);
    bool is_large = next == request->schedules.count && schedule.when;
    tn_pipeline pipeline = {.when = schedule.when ? tn_plan_import_test(plan, schedule.when)
                                                  : tn_node_test(c, true)};
    if (tn_node_is_false(pipeline.when))
        return lower_schedules(l, plan, next + 1);
    tn_check_tensorization(c, request, schedule.steps);
    schedule.steps = tn_complete_schedule(c, request, schedule.steps, is_large);
    TN_PUSH(c, l->result.schedules, schedule);
    tn_steps_apply(plan, schedule.steps);
    tn_plan_bind(plan);
    const tn_statement *loops = lower_stages(l, plan, &pipeline);
    TN_PUSH(c, l->pipelines, pipeline);
    if (tn_node_is_true(pipeline.when))
        return loops;
    return tn_statement_if(c, pipeline.when, loops,
                           lower_schedules(l, tn_plan_new(c, request, l->signature), next + 1));
}

tn_lowered tn_lower(tn_context *c, const tn_request *request) {
    lowering l = {.c = c, .request = request};
    l.signature = tn_signature_new(c, request->kernel, request->defines, request->define_count);
    tn_plan *plan = tn_plan_new(c, request, l.signature);
    l.result.loops = lower_schedules(&l, plan, 0);
    l.result.functions = tn_make_entries(plan, l.pipelines);
    TN_EACH (function, l.result.functions)
        tn_function_verify(c, function);
    return l.result;
}
