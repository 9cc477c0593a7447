#include "lower/lower.h"

#include "lower/entry/entry.h"
#include "lower/integers.h"
#include "lower/loops/loops.h"
#include "lower/print.h"
#include "lower/vector/passes.h"

#include <string.h>

enum { MOST_UNROLLED_OPERATIONS = 100000 };

/* A stage that is computed at the root, and its code so far. */
typedef struct root {
    const tn_bounded_stage *stage;
    const tn_statement *code;
} root;

/* What the passes so far have made of one plan. */
typedef struct branch {
    const tn_node *when;
    tn_plan *plan;
    tn_graph graph;
    tn_bounds *bounds;
    TN_LIST(root) roots;
} branch;

typedef struct lowering {
    tn_context *c;
    tn_entry_options options;
    TN_LIST(branch *) branches;
    tn_task_lists tasks;
    tn_functions functions;
} lowering;

static void link_stages(lowering *l) {
    TN_EACH (b, l->branches)
        b->graph = tn_plan_link(b->plan);
}

static void shrink_integers(lowering *l) {
    TN_EACH (b, l->branches)
        TN_EACH (stage, b->graph.stages) {
            const tn_node *body =
                tn_stage_runs(&b->graph, stage) && !tn_plan_schedule(b->plan, stage->id)->pattern
                    ? tn_shrink_integers(b->plan, stage)
                    : stage->body;
            if (body != stage->body)
                tn_plan_redefine(b->plan, stage->id)->body = body;
        }
}

static void infer_bounds(lowering *l) {
    TN_EACH (b, l->branches) {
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
    TN_EACH (b, l->branches) {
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
            TN_PUSH(c, b->roots, (root){bounded, code});
        }
    }
}

/* A single stage in a single function needs no call. */
static bool wants_outlines(const lowering *l, const branch *b) {
    int count = b->roots.count + l->options.wants_scratch_entries;
    TN_EACH (array, b->plan->pipeline->kernel->arrays)
        count += array->is_const;
    return count > 1;
}

static void place_buffers(lowering *l) {
    tn_context *c = l->c;
    TN_EACH (b, l->branches) {
        tn_task_list list = {.when = b->when};
        bool outlines = wants_outlines(l, b);
        TN_EACH (r, b->roots) {
            const tn_bounded_stage *result = r.stage->result;
            tn_root_task task = tn_root_task_new(c, l->options, r.code, result->memory.buffer);
            task.updates =
                result->stage->tensor->is_updated || result->stage->kind == TN_STAGE_LOOP;
            if (outlines && task.statement->kind != TN_OUTLINE)
                task.statement = tn_statement_outline(c, result->stage->name, task.statement);
            if (c->overflowed)
                tn_fail(c, r.stage->stage->where, "the offsets in '%s' overflow 64 bits",
                        r.stage->stage->name);
            b->roots.items[r_at].code = task.statement;
            TN_PUSH(c, list.tasks, task);
        }
        TN_PUSH(c, l->tasks, list);
    }
}

static void make_entries(lowering *l) {
    l->functions = tn_make_entries(l->branches.items[0]->plan->pipeline, l->options, l->tasks);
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
    {"interiors", NULL, tn_separate_interiors},
    {"edges", NULL, tn_separate_edges},
    {"peel", NULL, tn_peel_loops},
    {"vectorize", NULL, tn_vectorize},
    {"buffers", place_buffers, NULL},
    {"entries", make_entries, NULL},
};

static void rewrite_roots(const lowering *l, const pass *p) {
    TN_EACH (b, l->branches)
        TN_EACH (r, b->roots) {
            b->roots.items[r_at].code = p->rewrite(l->c, r.code);
            if (l->c->overflowed)
                tn_fail(l->c, r.stage->stage->where, "the offsets in '%s' overflow 64 bits",
                        r.stage->stage->name);
        }
}

static lowering run_passes(const tn_lowering_job *job, int count) {
    tn_context *c = job->branches.items[0].plan->c;
    const tn_var *pool_threads =
        tn_var_new(c, "threads", tn_index_constant(c, 1), tn_index_constant(c, INT32_MAX), 0);
    lowering l = {c, .options = {job->threads, job->wants_scratch_entries, pool_threads}};
    TN_EACH (b, job->branches)
        TN_PUSH(c, l.branches, TN_MAKE(c, branch, b.when, .plan = tn_plan_copy(b.plan)));
    for (const pass *p = passes; p < passes + count; p++) {
        if (p->run)
            p->run(&l);
        if (p->rewrite)
            rewrite_roots(&l, p);
    }
    return l;
}

tn_functions tn_lower(const tn_lowering_job *job, tn_intrinsics *intrinsics) {
    lowering l = run_passes(job, TN_COUNT(passes));
    tn_pool seen = {0};
    TN_EACH (b, l.branches)
        TN_EACH (stage, b->graph.stages) {
            const tn_pattern *pattern = tn_plan_schedule(b->plan, stage->id)->pattern;
            bool is_external = tn_pattern_is_extern(pattern) || tn_pattern_is_instruction(pattern);
            if (is_external && tn_stage_runs(&b->graph, stage) &&
                tn_set_add(l.c, &seen, pattern->intrinsic))
                TN_PUSH(l.c, *intrinsics, pattern->intrinsic);
        }
    return l.functions;
}

/* Prints the last thing that the passes have made of the branch. */
static void print_branch(tn_context *c, tn_text *text, const branch *b, int indent) {
    TN_EACH (r, b->roots) {
        const tn_buffer *result = r.stage->result->memory.buffer;
        bool is_temporary = tn_owns_memory(r.stage);
        tn_statement_print(
            c, text, is_temporary ? tn_statement_allocate(c, result, r.code) : r.code, indent);
    }
    for (int i = 0; !b->roots.count && i < b->plan->order.count; i++) {
        const tn_stage_schedule *schedule = tn_plan_schedule(b->plan, b->plan->order.items[i]);
        const tn_stage *stage = schedule->stage;
        if (b->graph.stages.count ? !tn_stage_runs(&b->graph, stage)
                                  : stage->kind == TN_STAGE_INPUT)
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
    for (int i = 0; !l->functions.count && i < l->branches.count; i++) {
        const branch *b = l->branches.items[i];
        if (!tn_node_is_true(b->when))
            tn_append(c, &text, "%sif %s:\n", i ? "else " : "", tn_node_text(c, b->when));
        else if (i)
            tn_append(c, &text, "else:\n");
        print_branch(c, &text, b, l->branches.count > 1 ? 2 : 0);
    }
    return text.items;
}

const char *tn_lower_until(const tn_lowering_job *job, const char *name) {
    tn_context *c = job->branches.items[0].plan->c;
    tn_text names = {0};
    for (int i = 0; i < TN_COUNT(passes); i++) {
        if (!strcmp(passes[i].name, name)) {
            lowering l = run_passes(job, i + 1);
            return print_program(&l);
        }
        tn_append(c, &names, "%s%s", i ? ", " : "", passes[i].name);
    }
    tn_fail(c, TN_NOWHERE, "show: there is no pass '%s'\n  hint: the passes are %s", name,
            names.items);
}
