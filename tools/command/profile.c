/* Where a kernel's time goes. A fused stage may run for less time than it takes to read a clock, so
 * the code only notes which stage it is in, and another thread samples that. */
#include "driver/workload/timing.h"
#include "lower/owners.h"
#include "tools/command/command.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

#define ENTER_SYMBOL "tn_enter_stage"

enum { SAMPLE_NANOSECONDS = 20000, FEWEST_SAMPLES = 200, MOST_ROUNDS = 20 };

typedef struct account {
    const tn_bounded_stage *stage;
    atomic_bool has_run;
    atomic_long samples;
} account;

/* Of the stage that this thread is in, or null. */
static _Thread_local _Atomic(account *) current;

/* The code passes the address as an i64. */
static void enter_stage(account *own) {
    atomic_store_explicit(&current, own, memory_order_relaxed);
    if (own && !atomic_load_explicit(&own->has_run, memory_order_relaxed))
        own->has_run = true;
}

typedef struct profile {
    tn_context *c;
    tn_pool roots;    /* maps the code of each stage at the root to that stage */
    tn_pool owners;   /* of the statements of the root that is being marked */
    tn_pool by_stage; /* maps each stage to its account */
    TN_LIST(account *) accounts;
    /* The calling thread's `current`. That thread has a share of each parallel loop. */
    _Atomic(account *) *watched;
    atomic_long samples;
    atomic_bool is_done;
} profile;

static const tn_statement *enter_call(tn_context *c, const account *own) {
    tn_statement *call = TN_MAKE(c, tn_statement, TN_CALL, .call = {.symbol = ENTER_SYMBOL});
    TN_PUSH(c, call->call.arguments,
            (tn_call_argument){.value = tn_node_integer(c, TN_I64, (intptr_t)own)});
    return call;
}

static bool is_parallel(const tn_statement *s) {
    return s->kind == TN_FOR && s->loop.kind == TN_LOOP_PARALLEL;
}

/* The account of the one stage that all of the statement works for on one thread, or null. */
static account *sole_account(profile *p, const tn_statement *s) {
    const tn_bounded_stage *b = tn_owner_of(p->c, &p->owners, s);
    tn_statements all = {0};
    tn_statement_collect(p->c, s, &all);
    TN_EACH (inner, all)
        if (tn_owner_of(p->c, &p->owners, inner) != b || is_parallel(inner))
            return NULL;
    return (account *)*tn_map_slot(p->c, &p->by_stage, b, NULL);
}

static const tn_statement *mark_stages(void *data, const tn_statement *s);

/* Waiting for other threads, which the sampler itself may hold up, is no stage's time. */
static const tn_statement *mark_parts(profile *p, const tn_statement *s) {
    tn_statement marked = *tn_statement_map(p->c, s, mark_stages, p);
    if (!is_parallel(&marked))
        return tn_statement_new(p->c, marked);
    marked.body = tn_statement_pair(p->c, marked.body, enter_call(p->c, NULL));
    return tn_statement_pair(p->c, enter_call(p->c, NULL), tn_statement_new(p->c, marked));
}

static const tn_statement *mark_stages(void *data, const tn_statement *s) {
    profile *p = data;
    tn_statements marked = {0};
    tn_statements parts = s->kind == TN_BLOCK ? s->block : (tn_statements){&s, 1, 1};
    const account *last = NULL;
    TN_EACH (part, parts) {
        const account *own = sole_account(p, part);
        if (own && own != last)
            TN_PUSH(p->c, marked, enter_call(p->c, own));
        TN_PUSH(p->c, marked, own ? part : mark_parts(p, part));
        last = own;
    }
    return tn_statement_block(p->c, marked);
}

static const tn_statement *mark_roots(void *data, const tn_statement *s) {
    profile *p = data;
    tn_bounded_stage *root = (tn_bounded_stage *)*tn_map_slot(p->c, &p->roots, s, NULL);
    if (!root)
        return tn_statement_map(p->c, s, mark_roots, p);
    p->owners = tn_find_owners(p->c, root, s);
    return tn_statement_pair(p->c, mark_stages(p, s), enter_call(p->c, NULL));
}

static void open_accounts(profile *p, const tn_lowered_case *lowered) {
    TN_EACH (stage, lowered->graph.stages) {
        if (!tn_stage_runs(&lowered->graph, stage) || stage->kind == TN_STAGE_LOOP)
            continue;
        account *own = TN_MAKE(p->c, account, .stage = tn_bounded(lowered->bounds, stage->id));
        *tn_map_slot(p->c, &p->by_stage, own->stage, NULL) = own;
        TN_PUSH(p->c, p->accounts, own);
    }
    TN_EACH (root, lowered->roots) {
        /* A block loses its identity in the block around it, but its statements keep theirs. */
        for (int i = 0; root.code->kind == TN_BLOCK && i < root.code->block.count; i++)
            *tn_map_slot(p->c, &p->roots, root.code->block.items[i], NULL) = root.stage;
        *tn_map_slot(p->c, &p->roots, root.code, NULL) = root.stage;
    }
}

static void *sample(void *data) {
    profile *p = data;
    while (!p->is_done) {
        nanosleep(&(struct timespec){.tv_nsec = SAMPLE_NANOSECONDS}, NULL);
        account *own = *p->watched;
        if (own) {
            own->samples++;
            p->samples++;
        }
    }
    return NULL;
}

static void print_shares(profile *p, double time) {
    int count = 0;
    TN_EACH (own, p->accounts)
        count += own->has_run; /* those of other schedules have not */
    if (count < 2 || !p->samples)
        return;
    printf("  stages\n");
    TN_EACH (own, p->accounts) {
        if (!own->has_run)
            continue;
        const tn_bounded_stage *b = own->stage;
        double share = (double)own->samples / (double)p->samples;
        printf("    %5.1f%% %10s  %s", 100 * share, tn_seconds_text(p->c, share * time),
               b->result->stage->name);
        if (b->computed)
            printf(", in loop %s of %s", b->computed->name,
                   b->computed->owner->result->stage->name);
        putchar('\n');
    }
}

void tn_print_profile(tn_compilation *compilation, const tn_lowered *lowered, const tn_workload *w,
                      double seconds, double time) {
    tn_context *c = &compilation->context;
    profile p = {c, .watched = &current};
    TN_EACH (one, lowered->cases)
        open_accounts(&p, one);
    if (p.accounts.count < 2)
        return;
    tn_lowered marked = *lowered;
    marked.functions = (tn_functions){0};
    TN_EACH (function, lowered->functions) {
        tn_function *copy = tn_duplicate(c, function, sizeof *function);
        if (copy->entry == (w->signature.prepared_count ? TN_ENTRY_RUN : TN_ENTRY_MAIN))
            copy->body = mark_roots(&p, copy->body);
        TN_PUSH(c, marked.functions, copy);
    }

    compilation->options.links =
        TN_MAKE(c, tn_link, ENTER_SYMBOL, (tn_function_pointer)enter_stage);
    compilation->options.link_count = 1;
    tn_module **module = tn_hold_module(compilation);
    *module = tn_module_make(compilation, &w->request, &marked);
    tn_runner *runner = tn_runner_make(compilation, *module, w);
    tn_runner_call(runner);
    pthread_t sampler;
    if (pthread_create(&sampler, NULL, sample, &p))
        tn_fail(c, TN_NOWHERE, "cannot start a thread to sample the stages");
    for (int round = 0; round < MOST_ROUNDS && p.samples < FEWEST_SAMPLES; round++)
        tn_time_best(tn_runner_stopwatch(runner), seconds);
    p.is_done = true;
    pthread_join(sampler, NULL);
    print_shares(&p, time);
}
