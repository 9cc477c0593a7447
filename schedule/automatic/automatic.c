/* The automatic scheduler: first what is computed where, then the loops of each stage, and last the
 * copies that those loops asked for. */
#include "schedule/automatic/automatic.h"

#include "schedule/automatic/scheduler.h"
#include "schedule/loops/bind.h"

#include <string.h>

enum { TYPICAL_SIZE = 512, LARGE_SIZE = 4096, CYCLES_WORTH_THREADS = 8000 };

int64_t tn_estimate(const tn_scheduler *s, const tn_index *index) {
    bool had_overflowed = s->c->overflowed;
    const tn_index *guess = tn_index_substitute(s->c, index, s->guesses);
    bool is_known = !s->c->overflowed && tn_index_is_constant(guess);
    s->c->overflowed = had_overflowed;
    return is_known ? tn_larger(tn_smaller(guess->constant, TN_MAX_SIZE), -TN_MAX_SIZE)
                    : TYPICAL_SIZE;
}

int64_t tn_turn(const tn_scheduler *s, tn_knob knob, int64_t value) {
    int notches = s->knobs[knob];
    return tn_larger(notches < 0 ? value >> -notches : value << notches, 1);
}

int64_t tn_cost(tn_context *c, const tn_node *node) {
    tn_nodes nodes = {0};
    tn_node_collect(c, node, &nodes);
    int64_t cost = 0;
    TN_EACH (part, nodes) {
        bool is_slow = part->op == TN_OP_DIV || part->op == TN_OP_MOD || part->op == TN_OP_SQRT ||
                       part->op == TN_OP_RSQRT;
        if (part->op >= TN_OP_EXP && part->op <= TN_OP_POW)
            cost += 12;
        else if (part->count && part->op != TN_OP_READ && part->type != TN_BOOL)
            cost += is_slow ? 6 : 1;
    }
    return cost;
}

int tn_length(tn_context *c, const tn_node *node) {
    tn_nodes nodes = {0};
    tn_node_collect(c, node, &nodes);
    return nodes.count;
}

int64_t tn_balance(int64_t extent, int64_t most, int64_t unit) {
    int64_t units = tn_larger(tn_ceil_div(extent, unit), 1);
    return tn_ceil_div(units, tn_ceil_div(units, tn_larger(most / unit, 1))) * unit;
}

static int64_t cycles_worth_threads(const tn_scheduler *s) {
    return tn_turn(s, TN_KNOB_THREADS, tn_turn(s, TN_KNOB_THREADS, CYCLES_WORTH_THREADS));
}

int64_t tn_thread_points(const tn_scheduler *s, const tn_stage *stage, int64_t cycles) {
    double points = (double)cycles_worth_threads(s) / 2 / (double)tn_larger(cycles, 1);
    bool is_fixed = true;
    TN_EACH (axis, stage->all_loops) {
        if (!tn_loop_is_axis(axis))
            continue;
        is_fixed &= tn_index_is_constant(axis->span);
        points *= (double)tn_larger(tn_estimate(s, axis->span), 1);
    }
    return is_fixed ? 0 : tn_power_of_two(points < 1 << 29 ? (int64_t)points : 1 << 29);
}

bool tn_is_worth_threads(const tn_scheduler *s, const tn_stage *stage, int64_t cycles) {
    return cycles >= cycles_worth_threads(s) || tn_thread_points(s, stage, cycles);
}

bool tn_wants_threads(const tn_scheduler *s, const tn_stage *stage, int64_t cycles) {
    return s->threads > 1 && tn_is_worth_threads(s, stage, cycles);
}

bool tn_is_constant(tn_scheduler *s, const tn_node *node) {
    tn_nodes reads = tn_reads_in(s->c, node);
    TN_EACH (read, reads)
        if (!tn_set_has(s->c, &s->constants, read->stage))
            return false;
    return reads.count > 0;
}

static bool has_instruction(const tn_scheduler *s, tn_type a, tn_type b) {
    TN_EACH (instruction, s->target->instructions)
        if (instruction->a == a && instruction->b == b)
            return true;
    return false;
}

static void schedule_stage(tn_scheduler *s, tn_stage *stage);

/* The factor that runs along the output is packed anyway, and takes on its bias there. */
static void unsign_if_needed(tn_scheduler *s, tn_stage *stage) {
    if (!stage->axes.count || tn_member_of(s, stage) || !tn_is_contraction(s->c, stage))
        return;
    const tn_var *last = stage->axes.items[stage->axes.count - 1]->var;
    int side = tn_node_uses(s->c, stage->body->operands[1], last);
    const tn_node *read = tn_signed_factor(stage, side), *other = stage->body->operands[1 - side];
    if (!read || other->op != TN_OP_CAST || tn_node_uses(s->c, other, last) ||
        !tn_stands_alone(s->c, other))
        return;
    const tn_node *narrow = other->operands[0];
    if (has_instruction(s, narrow->type, TN_I8) || !has_instruction(s, narrow->type, TN_U8) ||
        (narrow->op == TN_OP_READ && narrow->stage == read->stage))
        return;
    tn_stage *biased = tn_write_copy(s, TN_STEP_UNSIGN, stage, read->stage, NULL);
    if (tn_set_has(s->c, &s->constants, read->stage))
        tn_set_add(s->c, &s->constants, biased);
    tn_nodes sums = tn_reads_in(s->c, stage->initial);
    schedule_stage(s, sums.items[sums.count - 1]->stage);
}

static void schedule_stage(tn_scheduler *s, tn_stage *stage) {
    int written = s->steps.count;
    unsign_if_needed(s, stage);
    int put_off = s->shared_out.count;
    tn_survey survey = tn_survey_stage(s, stage);
    if (tn_length(s->c, stage->body) > (stage->reduction ? TN_LONG_TERM : TN_LONG))
        tn_schedule_plainly(&survey);
    else if (!stage->reduction)
        tn_schedule_map(&survey);
    else if (!tn_is_contraction(s->c, stage) || !tn_schedule_contraction(&survey))
        tn_schedule_reduction(&survey);
    tn_block_long_sum(s, stage, NULL);
    tn_write_shared_out(s, put_off);
    /* The printed schedule must leave nothing to choose. */
    if (s->steps.count == written && !stage->mention && !stage->computed.step)
        tn_write(s, TN_STEP_COMPUTE_ROOT, stage, NULL, NULL);
}

static bool is_copy(const tn_stage *stage) {
    return stage->kind == TN_STAGE_PACK || stage->kind == TN_STAGE_WINDOW;
}

static void schedule_plan(tn_scheduler *s) {
    tn_plan *plan = s->plan;
    tn_plan_link(plan);
    TN_EACH (stage, plan->stages) {
        if (!stage->mention && stage->kind != TN_STAGE_INPUT)
            tn_set_add(s->c, &s->free, stage);
        if ((stage->array && stage->array->is_const) ||
            (stage->body && !tn_stage_is_output(stage) && tn_is_constant(s, stage->body)))
            tn_set_add(s->c, &s->constants, stage);
    }
    tn_choose_inlining(s);
    tn_plan_link(plan);
    tn_choose_epilogues(s);
    tn_plan_link(plan);
    tn_stages stages = plan->stages;
    stages.items = (tn_stage **)tn_duplicate(s->c, (const void *)stages.items,
                                             (size_t)stages.count * sizeof(tn_stage *));
    for (int i = stages.count - 1; i >= 0; i--) {
        tn_stage *stage = stages.items[i];
        if (!tn_stage_runs(stage) || is_copy(stage) || !tn_is_free(s, stage))
            continue;
        if (!tn_member_of(s, stage))
            tn_form_group(s, stage);
        schedule_stage(s, stage);
    }
    tn_write_shared_out(s, 0);
    bool has_copies = false;
    TN_EACH (stage, plan->stages)
        has_copies |= is_copy(stage);
    if (!has_copies)
        return;
    tn_plan_bind(plan);
    TN_EACH (stage, plan->stages)
        if (tn_stage_runs(stage) && is_copy(stage) && !stage->loop_step)
            schedule_stage(s, stage);
}

/* The plan is made in a context of its own, so that replaying the steps gives the very same
 * code. */
typedef struct job {
    tn_context *outer, own;
    const tn_request *request;
    tn_steps steps;
    bool is_large;
    tn_scheduler scheduler;
} job;

static void run(void *data) {
    job *j = data;
    tn_context *c = &j->own;
    const tn_request *request = j->request;
    tn_scheduler *s = &j->scheduler;
    const tn_signature *signature =
        tn_signature_new(c, request->kernel, request->defines, request->define_count);
    *s = (tn_scheduler){c,
                        tn_plan_new(c, request, signature),
                        request->target,
                        request->knobs,
                        .threads = request->threads,
                        .is_large = j->is_large};
    if (!s->threads)
        s->threads = (int)tn_larger(s->target->cores, TN_TYPICAL_THREADS);
    TN_EACH (size, signature->open_sizes)
        TN_PUSH(c, s->guesses,
                (tn_binding){size, tn_index_constant(c, j->is_large ? LARGE_SIZE : TYPICAL_SIZE)});
    tn_steps_apply(s->plan, j->steps);
    schedule_plan(s);
}

static const char *keep(tn_context *c, const char *text) {
    return text ? tn_format(c, "%s", text) : NULL;
}

static void run_and_keep(void *data) {
    job *j = data;
    tn_context *c = j->outer;
    if (!tn_try(&j->own, run, j))
        tn_fail(c, j->own.error_place, "%s", j->own.error);
    tn_steps steps = {0};
    TN_EACH (step, j->steps)
        TN_PUSH(c, steps, step);
    TN_EACH (written, j->scheduler.steps) {
        tn_step step = {written->kind,
                        written->where,
                        keep(c, written->stage),
                        keep(c, written->other),
                        .amount = written->amount,
                        .results = {keep(c, written->results[0]), keep(c, written->results[1])}};
        TN_EACH (loop, written->loops)
            TN_PUSH(c, step.loops, keep(c, loop));
        TN_PUSH(c, steps, step);
    }
    j->steps = steps;
}

tn_steps tn_complete_schedule(tn_context *c, const tn_request *request, tn_steps steps,
                              bool is_large) {
    job j = {.outer = c, .request = request, .steps = steps, .is_large = is_large};
    bool is_done = tn_try(c, run_and_keep, &j);
    tn_context_release(&j.own);
    if (!is_done)
        tn_rethrow(c);
    return j.steps;
}
