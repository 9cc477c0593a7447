#include "lower/lower.h"

#include "lower/code_size.h"
#include "lower/entry/entry.h"
#include "lower/loops/loops.h"
#include "lower/narrow/integers.h"
#include "lower/print.h"
#include "lower/vector/passes.h"

#include <string.h>

enum { MOST_UNROLLED_OPERATIONS = 100000 };

typedef struct lowering {
    tn_context *c;
    const tn_pipeline *general;
    tn_entry_options options;
    tn_lowered_cases cases;
    tn_root_tasks tasks;
    tn_functions functions;
} lowering;

static void link_stages(lowering *l) {
    TN_EACH (b, l->cases)
        b->graph = tn_plan_link(b->plan);
}

static void shrink_integers(lowering *l) {
    TN_EACH (b, l->cases)
        TN_EACH (stage, b->graph.stages) {
            const tn_node *body =
                tn_stage_runs(&b->graph, stage) && !tn_plan_schedule(b->plan, stage->id)->pattern
                    ? tn_shrink_integers(b->plan, stage)
                    : stage->body;
            if (body == stage->body)
                continue;
            tn_stage *shrunk = tn_plan_redefine(b->plan, stage->id);
            shrunk->wide_body = shrunk->body;
            shrunk->body = body;
        }
}

static void infer_bounds(lowering *l) {
    TN_EACH (b, l->cases) {
        b->bounds = tn_infer_bounds(b->plan, &b->graph);
        if (b->bounds->mismatched)
            tn_refuse_mismatch(l->c, b->bounds->mismatched->schedule, b->bounds->mismatch, "");
    }
}

static void build_loops(lowering *l) {
    tn_context *c = l->c;
    const tn_index *threads = l->options.pool_threads->index;
    if (l->options.threads)
        threads = tn_index_min(c, threads, tn_index_constant(c, l->options.threads));
    TN_EACH (b, l->cases) {
        TN_EACH (stage, b->graph.stages) {
            tn_bounded_stage *bounded =
                tn_stage_runs(&b->graph, stage) ? tn_bounded(b->bounds, stage->id) : NULL;
            if (!bounded || bounded->computed)
                continue;
            const tn_statement *code = tn_build_loops(b->bounds, bounded, threads);
            if (tn_unrolled_size(c, code) > MOST_UNROLLED_OPERATIONS)
                tn_fail(c, tn_stage_tiled_at(bounded),
                        "unrolling and vectorizing %s'%s' would make more than %d operations, the "
                        "limit",
                        stage->kind == TN_STAGE_LOOP ? "all the statements in the 'for' of " : "",
                        stage->name, MOST_UNROLLED_OPERATIONS);
            TN_PUSH(c, b->roots, (tn_root){bounded, code, .loops = code});
        }
    }
}

/* A single stage in a single function needs no call. */
static bool wants_outlines(const lowering *l, const tn_lowered_case *b) {
    int count = b->roots.count + l->cases.count - 1 + l->options.wants_scratch_entries;
    TN_EACH (array, b->plan->pipeline->kernel->arrays)
        count += array->is_const;
    return count > 1;
}

/* Where the stage comes among those of the kernel as it was written. One that a step has made comes
 * with the next of those. */
static int *find_turns(tn_context *c, const tn_lowered_case *b) {
    const tn_pipeline *pipeline = b->plan->pipeline;
    int *written = TN_NEW(c, int, pipeline->stages.count),
        *turns = TN_NEW(c, int, b->graph.stages.count);
    TN_EACH (id, pipeline->order)
        written[id] = id_at;
    for (int at = b->graph.stages.count - 1, turn = pipeline->order.count; at >= 0; at--) {
        const tn_stage *stage = b->graph.stages.items[at];
        if (stage->result < pipeline->stages.count)
            turn = (int)tn_smaller(turn, written[stage->result]);
        turns[stage->id] = turn;
    }
    return turns;
}

/* The memory that other cases have too, by the buffer that stands for it in this one. */
static tn_pool find_common_memory(lowering *l, const tn_lowered_case *b, tn_pool *temporaries) {
    tn_context *c = l->c;
    const tn_pipeline *own = b->plan->pipeline;
    tn_pool common = {0};
    TN_EACH (parameter, own->kernel->parameters)
        if (parameter.array && own != l->general)
            *tn_map_slot(c, &common, own->tensors[parameter.array->id]->argument, NULL) =
                l->general->tensors[parameter.array->id]->argument;
    TN_EACH (stage, own->stages) {
        if (!stage->is_shared || stage->old || stage->tensor->argument)
            continue;
        const tn_stage *whole = own->general->stages.items[stage->id];
        const void **buffer =
            tn_map_slot(c, temporaries, whole, tn_index_constant(c, b->form.schedule));
        const tn_index *size;
        tn_dense_strides(c, whole->tensor->spans, &size);
        *buffer = *buffer ? *buffer : tn_scratch_new(c, whole, whole->name, size);
        *tn_map_slot(c, &common, tn_bounded(b->bounds, stage->id)->memory.buffer, NULL) = *buffer;
    }
    return common;
}

static void place_buffers(lowering *l) {
    tn_context *c = l->c;
    tn_pool temporaries = {0};
    TN_EACH (b, l->cases) {
        const tn_guard *guard =
            tn_guard_new(l->general, b->plan->pipeline, b->form.schedule, b->form.when);
        tn_pool common = find_common_memory(l, b, &temporaries);
        const int *turns = find_turns(c, b);
        TN_EACH (r, b->roots) {
            const tn_stage *result = r.stage->result->stage;
            tn_root_task task =
                tn_root_task_new(c, l->options, r.code, r.stage->result->memory.buffer);
            task.guard = guard;
            task.turn = (int64_t)b->form.schedule * INT32_MAX +
                        (b->plan->pipeline->premises.parts ? turns[r.stage->stage->id] : 0);
            task.updates = result->tensor->is_updated || result->kind == TN_STAGE_LOOP ||
                           (result->is_shared && b->plan->pipeline->premises.part);
            if (wants_outlines(l, b) && task.statement->kind != TN_OUTLINE)
                task.statement = tn_statement_outline(c, result->name, task.statement);
            if (c->overflowed)
                tn_fail(c, r.stage->stage->where, "the offsets in '%s' overflow 64 bits",
                        r.stage->stage->name);
            b->roots.items[r_at].vectors = r.code;
            b->roots.items[r_at].code = task.statement;
            tn_root_task_share(c, &task, &common);
            TN_PUSH(c, l->tasks, task);
            for (tn_root_task *at = &l->tasks.items[l->tasks.count - 1];
                 at > l->tasks.items && at[-1].turn > task.turn; at--) {
                at[0] = at[-1];
                at[-1] = task;
            }
        }
    }
}

static void make_entries(lowering *l) {
    l->functions = tn_make_entries(l->general, l->options, l->tasks);
    TN_EACH (function, l->functions)
        tn_function_verify(l->c, function);
}

typedef struct pass {
    const char *name;
    void (*run)(lowering *l);
    const tn_statement *(*rewrite)(tn_context *c,
                                   const tn_statement *code); /* or this, on each root */
} pass;

static const pass passes[] = {
    {"steps", NULL, NULL},
    {"link", link_stages, NULL},
    {"integers", shrink_integers, NULL},
    {"bounds", infer_bounds, NULL},
    {"loops", build_loops, NULL},
    {"cut", NULL, tn_cut_loops},
    {"unswitch", NULL, tn_unswitch_loops},
    {"remainder", NULL, tn_separate_remainders},
    {"borders", NULL, tn_separate_borders},
    {"interiors", NULL, tn_separate_interiors},
    {"shift", NULL, tn_shift_last_tiles},
    {"edges", NULL, tn_separate_edges},
    {"peel", NULL, tn_peel_loops},
    {"blocks", NULL, tn_separate_whole_blocks},
    {"vectorize", NULL, tn_vectorize},
    {"promote", NULL, tn_promote_to_registers},
    {"buffers", place_buffers, NULL},
    {"entries", make_entries, NULL},
};

static void rewrite_roots(const lowering *l, const pass *p) {
    TN_EACH (b, l->cases)
        TN_EACH (r, b->roots) {
            b->roots.items[r_at].code = p->rewrite(l->c, r.code);
            if (l->c->overflowed)
                tn_fail(l->c, r.stage->stage->where, "the offsets in '%s' overflow 64 bits",
                        r.stage->stage->name);
        }
}

static lowering run_passes(const tn_lowering_job *job, int count) {
    tn_context *c = job->general->c;
    const tn_var *pool_threads =
        tn_var_new(c, "threads", tn_index_constant(c, 1), tn_index_constant(c, INT32_MAX), 0);
    lowering l = {c, job->general,
                  .options = {job->threads, job->wants_scratch_entries, pool_threads}};
    TN_EACH (b, job->cases)
        TN_PUSH(c, l.cases, TN_MAKE(c, tn_lowered_case, b, .plan = tn_plan_copy(b.plan)));
    for (const pass *p = passes; p < passes + count; p++) {
        if (p->run)
            p->run(&l);
        if (p->rewrite)
            rewrite_roots(&l, p);
    }
    return l;
}

tn_functions tn_lower(const tn_lowering_job *job, tn_intrinsics *intrinsics,
                      tn_lowered_cases *cases) {
    lowering l = run_passes(job, TN_COUNT(passes));
    *cases = l.cases;
    tn_pool seen = {0};
    TN_EACH (b, l.cases)
        TN_EACH (stage, b->graph.stages) {
            const tn_pattern *pattern = tn_plan_schedule(b->plan, stage->id)->pattern;
            bool is_external = tn_pattern_is_extern(pattern) || tn_pattern_is_instruction(pattern);
            if (is_external && tn_stage_runs(&b->graph, stage) &&
                tn_set_add(l.c, &seen, pattern->intrinsic))
                TN_PUSH(l.c, *intrinsics, pattern->intrinsic);
        }
    return l.functions;
}

/* 0 if there is no such pass. */
static int count_passes_through(const char *name) {
    for (int i = 0; i < TN_COUNT(passes); i++)
        if (!strcmp(passes[i].name, name))
            return i + 1;
    return 0;
}

int64_t tn_measure_case(const tn_pipeline *general, tn_case one, int threads) {
    lowering l = run_passes(&(tn_lowering_job){general, {&one, 1, 1}, .threads = threads},
                            count_passes_through("vectorize"));
    int64_t size = 0;
    TN_EACH (r, l.cases.items[0]->roots)
        size += tn_code_size(l.c, r.code);
    return size;
}

/* Prints the last thing that the passes have made of the case. */
static void print_case(tn_context *c, tn_text *text, const tn_lowered_case *b, int indent) {
    TN_EACH (r, b->roots)
        TN_EACH_OF (line, tn_root_lines(b->bounds, r.stage, r.code, r.code == r.loops, indent))
            tn_append(c, text, "%s\n", line.text);
    for (int i = 0; !b->roots.count && i < b->plan->order.count; i++) {
        const tn_stage_schedule *schedule = tn_plan_schedule(b->plan, b->plan->order.items[i]);
        const tn_stage *stage = schedule->stage;
        if (b->graph.stages.count ? !tn_stage_runs(&b->graph, stage)
                                  : stage->kind == TN_STAGE_INPUT || stage->is_foreign)
            continue;
        if (b->bounds)
            tn_print_bounds(text, b->bounds, tn_bounded(b->bounds, stage->id), indent);
        else
            tn_print_schedule(text, b->plan, schedule, indent);
    }
}

static const char *print_program(const lowering *l) {
    tn_context *c = l->c;
    tn_text text = {0};
    tn_append(c, &text, "%s", "");
    TN_EACH (function, l->functions) {
        tn_append(c, &text, "%s%s:\n", function_at ? "\n" : "", function->name);
        tn_statement_print(c, &text, function->body, 2);
    }
    for (int i = 0; !l->functions.count && i < l->cases.count; i++) {
        const tn_lowered_case *b = l->cases.items[i];
        const tn_lowered_case *last = i ? l->cases.items[i - 1] : NULL;
        bool is_next =
            last && (last->form.schedule != b->form.schedule ||
                     last->plan->pipeline->premises.part == b->plan->pipeline->premises.part);
        if (!tn_node_is_true(b->form.known))
            tn_append(c, &text, "%sif %s:\n", is_next ? "else " : "",
                      tn_node_text(c, b->form.known));
        else if (is_next)
            tn_append(c, &text, "else:\n");
        print_case(c, &text, b, is_next || !tn_node_is_true(b->form.known) ? 2 : 0);
    }
    return text.items;
}

const char *tn_lower_until(const tn_lowering_job *job, const char *name) {
    tn_context *c = job->general->c;
    if (count_passes_through(name)) {
        lowering l = run_passes(job, count_passes_through(name));
        return print_program(&l);
    }
    tn_text names = {0};
    for (int i = 0; i < TN_COUNT(passes); i++)
        tn_append(c, &names, "%s%s", i ? ", " : "", passes[i].name);
    tn_fail(c, TN_NOWHERE, "show: there is no pass '%s'\n  hint: the passes are %s", name,
            names.items);
}
