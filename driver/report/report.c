/* Measures each case of a kernel at typical sizes, and the automatic schedule at the same ones. */
#include "autoschedule/cases.h"
#include "autoschedule/cost.h"
#include "driver/report/measure.h"
#include "ir/size_terms.h"
#include "lower/owners.h"
#include "schedule/import/pipeline.h"

#include <math.h>
#include <string.h>

bool tn_is_written(const tn_kernel *kernel, const tn_step *step) {
    TN_EACH (schedule, kernel->schedules)
        TN_EACH (own, schedule.steps)
            if (step && own.kind == step->kind && own.where.file == step->where.file &&
                own.where.line == step->where.line && own.where.column == step->where.column &&
                (!own.stage || !strcmp(own.stage, step->stage)))
                return true;
    return false;
}

/* 0 if the stage has no size of its own. */
static double count_elements(tn_meter *m, const tn_stage *stage) {
    if (tn_stage_only_copies(stage)) {
        tn_nodes reads = tn_reads_in(m->c, stage->body);
        return reads.count == 1 ? count_elements(m, tn_producer(m->bounds->plan, reads.items[0]))
                                : 0;
    }
    double elements = stage->home == TN_NO_STAGE && !stage->is_unbounded;
    TN_EACH (span, stage->tensor->spans)
        elements *= span ? tn_index_number(&m->values, span) : 0;
    return elements > 0 ? elements : 0;
}

/* By stage id: how often each element is computed, at most. An inlined stage is evaluated for each
 * of its reads, unless neighbouring reads share the work. */
static const double *count_evaluations(tn_meter *m, const tn_plan *unlinked) {
    double *counts = TN_NEW(m->c, double, unlinked->schedules.count);
    for (int at = unlinked->order.count - 1; at >= 0; at--) {
        const tn_stage *stage = tn_plan_stage(unlinked, unlinked->order.items[at]);
        const tn_stage_cost *cost = &m->stages[stage->id];
        if (!stage->body)
            continue;
        double elements = count_elements(m, stage);
        double times = tn_plan_schedule(unlinked, stage->id)->inlining ? counts[stage->id]
                       : cost->points > 0                              ? cost->points
                                                                       : elements;
        counts[stage->id] = elements > 0 ? times / elements : 0;
        TN_EACH (axis, stage->reduction_axes)
            times *= axis->span ? tn_index_number(&m->values, axis->span) : NAN;
        TN_EACH_OF (read, tn_reads_in(m->c, stage->body))
            counts[read->version->id] += times;
    }
    return counts;
}

static tn_case_cost measure(const tn_report *report, const tn_lowered_case *lowered,
                            const int64_t *sizes) {
    tn_context *c = report->c;
    tn_meter m = {c,
                  report->general->target,
                  lowered->bounds,
                  report->threads,
                  tn_values_new(lowered->plan->pipeline, sizes),
                  .stages = TN_NEW(c, tn_stage_cost, lowered->plan->schedules.count)};
    tn_case_cost all = {lowered, .sizes = sizes};
    TN_EACH (stage, lowered->graph.stages) {
        if (!tn_stage_runs(&lowered->graph, stage))
            continue;
        tn_bounded_stage *b = tn_bounded(m.bounds, stage->id), *root = b;
        while (root->computed)
            root = root->computed->owner;
        m.stages[stage->id] = (tn_stage_cost){
            b, .threads = 1,
            .is_prepared = tn_flow_of(&lowered->graph, root->result->stage).is_constant};
        if (stage->kind == TN_STAGE_LOOP)
            continue;
        m.stages[stage->id].lanes = tn_stage_lanes(c, m.target, b->stage);
        TN_PUSH(c, all.stages, &m.stages[stage->id]);
    }
    TN_EACH (root, lowered->roots) {
        const tn_buffer *result = root.stage->result->memory.buffer;
        m.owners = tn_find_owners(c, root.stage, root.vectors);
        tn_count_runs(&m, root.vectors);
        tn_price_code(&m, root.vectors);
        if (tn_owns_memory(root.stage))
            m.stages[root.stage->stage->id].scratch_bytes +=
                tn_extent_number(&m.values, result->size) * tn_type_size(result->type);
    }
    all.assumes_ranges = m.values.has_assumed;
    m.values = tn_values_new(lowered->plan->pipeline, sizes);
    TN_EACH (cost, all.stages) {
        tn_price_memory(&m, cost);
        cost->elements = count_elements(&m, tn_plan_stage(lowered->plan, cost->b->stage->result));
        cost->elapsed = tn_overlap(cost->computing, cost->moving) / cost->threads;
        all.elapsed += cost->is_prepared ? 0 : cost->elapsed;
    }
    all.evaluations = count_evaluations(&m, lowered->form.plan);
    return all;
}

static bool is_taken(const tn_pipeline *general, const tn_lowered_case *lowered,
                     const int64_t *sizes) {
    tn_values values = tn_values_new(general, sizes);
    return tn_node_number(&values, lowered->form.when) != 0;
}

/* A call takes a case for each part of the kernel. */
static double cycles_of_call(const tn_report *report, tn_program_cases program,
                             const int64_t *sizes) {
    double cycles = 0;
    TN_EACH (lowered, program.cases)
        cycles +=
            is_taken(program.general, lowered, sizes) ? measure(report, lowered, sizes).elapsed : 0;
    return cycles;
}

/* Sizes at which a call takes this case. Those that the scheduler planned for come first, but an
 * earlier case may take them. Next come those that its exact test suggests, times 1, 1/2, 2, 1/4, 4
 * and so on. */
static const int64_t *choose_sizes(const tn_pipeline *general, const tn_lowered_case *lowered) {
    enum { MOST_DOUBLINGS = 12 };
    const int64_t *planned = tn_guess_sizes(general, lowered->form.known).typical;
    if (is_taken(general, lowered, planned))
        return planned;
    const int64_t *exact = tn_guess_sizes(general, lowered->form.when).typical;
    int64_t *sizes = TN_NEW(general->c, int64_t, general->kernel->symbols.count);
    for (int i = 0; i <= 2 * MOST_DOUBLINGS; i++) {
        int factor = 1 << ((i + 1) / 2);
        TN_EACH (size, general->kernel->sizes)
            sizes[size->id] = i % 2 ? tn_ceil_div(exact[size->id], factor)
                                    : tn_saturating_mul(exact[size->id], factor);
        if (is_taken(general, lowered, sizes))
            return sizes;
    }
    return planned;
}

static const tn_node *test_of(const tn_pipeline *general, const tn_term *when) {
    return when ? tn_pipeline_test(general, when) : tn_node_test(general->c, true);
}

/* The case has the steps outside all arms, and those of each arm whose test is its own. */
static void find_steps(const tn_pipeline *general, tn_schedule schedule, tn_case_cost *cost) {
    tn_context *c = general->c;
    const tn_node *outer = test_of(general, schedule.when), *known = cost->lowered->form.known;
    bool *is_own = TN_NEW(c, bool, schedule.arms.count + 1);
    const tn_term *when = NULL;
    TN_EACH (arm, schedule.arms) {
        const tn_node *test = test_of(general, arm.when);
        is_own[arm_at + 1] = known == test || known == tn_node_and(c, outer, test);
        when = is_own[arm_at + 1] && !when ? arm.when : when;
    }
    cost->when = when ? tn_size_term(c, TN_OP_AND, schedule.when, when) : schedule.when;
    TN_EACH (step, schedule.steps)
        if (!step.arm || is_own[step.arm])
            TN_PUSH(c, cost->steps, step);
}

/* A loop of unknown length is assumed to run TN_ASSUMED_RANGE times, and so may each half of its
 * split be. Two schedules of it would thus not be measured on the same work. */
static bool has_range_from_data(const tn_pipeline *pipeline) {
    TN_EACH (stage, pipeline->stages)
        TN_EACH (axis, stage->all_axes)
            if (tn_range_is_read(stage, axis))
                return true;
    return false;
}

tn_report tn_report_new(tn_program_cases own, tn_program_cases automatic, tn_schedules schedules,
                        int threads) {
    const tn_pipeline *general = own.general;
    int cores = general->target->cores ? general->target->cores : TN_TYPICAL_THREADS;
    tn_report report = {general->c, general, schedules, .threads = threads ? threads : cores};
    int schedule_at = 0; /* those that cannot apply are left out of `schedules` */
    TN_EACH (lowered, own.cases) {
        tn_case_cost cost = measure(&report, lowered, choose_sizes(general, lowered));
        schedule_at +=
            lowered_at && own.cases.items[lowered_at - 1]->form.schedule != lowered->form.schedule;
        find_steps(general, schedules.items[schedule_at], &cost);
        bool is_by_hand = false;
        TN_EACH (own_schedule, lowered->plan->schedules)
            is_by_hand |= tn_is_written(general->kernel, own_schedule->first_step);
        if (is_by_hand && !has_range_from_data(general) && is_taken(general, lowered, cost.sizes)) {
            cost.by_hand = cycles_of_call(&report, own, cost.sizes);
            cost.automatic = cycles_of_call(&report, automatic, cost.sizes);
        }
        TN_PUSH(report.c, report.cases, cost);
    }
    return report;
}
