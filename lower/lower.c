#include "lower/lower.h"

#include "lower/analysis/code_size.h"
#include "lower/loops/loops.h"
#include "lower/narrow/integers.h"
#include "lower/print.h"
#include "lower/tasks.h"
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

static void vectorize_roots(lowering *l) {
    TN_EACH (b, l->cases)
        TN_EACH (r, b->roots) {
            b->roots.items[r_at].code = tn_vectorize_loops(l->c, l->general->target, r.code);
            tn_check_offsets(l->c, r.stage);
        }
}

static void place_buffers(lowering *l) {
    l->tasks = tn_make_tasks(l->general, l->options, l->cases);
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
    {"vectorize", vectorize_roots, NULL},
    {"promote", NULL, tn_promote_to_registers},
    {"buffers", place_buffers, NULL},
    {"entries", make_entries, NULL},
};

static void rewrite_roots(const lowering *l, const pass *p) {
    TN_EACH (b, l->cases)
        TN_EACH (r, b->roots) {
            b->roots.items[r_at].code = p->rewrite(l->c, r.code);
            tn_check_offsets(l->c, r.stage);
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

const char *tn_lower_until(const tn_lowering_job *job, const char *name) {
    tn_context *c = job->general->c;
    if (count_passes_through(name)) {
        lowering l = run_passes(job, count_passes_through(name));
        return tn_program_text(c, l.cases, l.functions);
    }
    tn_text names = {0};
    for (int i = 0; i < TN_COUNT(passes); i++)
        tn_append(c, &names, "%s%s", i ? ", " : "", passes[i].name);
    tn_fail(c, TN_NOWHERE, "show: there is no pass '%s'\n  hint: the passes are %s", name,
            names.items);
}
