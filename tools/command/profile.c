/* Where a kernel's time goes. */
#include "driver/tuner/timing.h"
#include "tools/command/command.h"

#include <stdio.h>

#define CLOCK_SYMBOL "tn_stage_clock"

/* Times are kept small, to keep their precision. */
static double clock_origin;

/* Called with -1 before a stage and +1 after it. The code passes the address as an i64. */
static void stage_clock(double *account, int64_t sign) {
    *account += (double)sign * (tn_now() - clock_origin);
}

typedef struct stage_time {
    const char *stage;
    double seconds;
} stage_time;

typedef struct profile {
    tn_context *c;
    TN_LIST(stage_time *) accounts;
} profile;

static const tn_statement *clock_call(tn_context *c, double *account, int64_t sign) {
    tn_statement *call = TN_MAKE(c, tn_statement, TN_CALL, .call = {.symbol = CLOCK_SYMBOL});
    TN_PUSH(c, call->call.arguments,
            (tn_call_argument){.value = tn_node_integer(c, TN_I64, (intptr_t)account)});
    TN_PUSH(c, call->call.arguments, (tn_call_argument){.value = tn_node_integer(c, TN_I64, sign)});
    return call;
}

static const tn_statement *add_clocks(void *data, const tn_statement *statement) {
    profile *p = data;
    tn_context *c = p->c;
    if (statement->kind == TN_FOR)
        return statement;
    if (statement->kind != TN_OUTLINE)
        return tn_statement_map(c, statement, add_clocks, p);
    stage_time *account = TN_MAKE(c, stage_time, .stage = statement->outline);
    TN_PUSH(c, p->accounts, account);
    return tn_statement_pair(c,
                             tn_statement_pair(c, clock_call(c, &account->seconds, -1), statement),
                             clock_call(c, &account->seconds, 1));
}

static void print_shares(const profile *p, double time) {
    double total = 0;
    int count = 0;
    TN_EACH (account, p->accounts) {
        total += account->seconds;
        count += account->seconds > 0; /* those of other schedules have not run */
    }
    if (count < 2)
        return;
    printf("  stages\n");
    TN_EACH (account, p->accounts)
        if (account->seconds > 0)
            printf("    %5.1f%% %10s  %s\n", 100 * account->seconds / total,
                   tn_seconds_text(p->c, account->seconds / total * time), account->stage);
}

void tn_print_profile(tn_compilation *compilation, const tn_lowered *lowered, const tn_workload *w,
                      double seconds, double time) {
    tn_context *c = &compilation->context;
    profile p = {.c = c};
    tn_lowered clocked = {.intrinsics = lowered->intrinsics};
    TN_EACH (function, lowered->functions) {
        tn_function *copy = tn_duplicate(c, function, sizeof *function);
        if (copy->entry == (w->signature.prepared_count ? TN_ENTRY_RUN : TN_ENTRY_MAIN))
            copy->body = add_clocks(&p, copy->body);
        TN_PUSH(c, clocked.functions, copy);
    }
    if (p.accounts.count < 2)
        return;

    compilation->options.links =
        TN_MAKE(c, tn_link, CLOCK_SYMBOL, (tn_function_pointer)stage_clock);
    compilation->options.link_count = 1;
    tn_module **module = tn_hold_module(compilation);
    *module = tn_module_make(compilation, &w->request, &clocked);
    tn_runner *runner = tn_runner_make(compilation, *module, w);
    clock_origin = tn_now();
    tn_runner_call(runner);
    TN_EACH (account, p.accounts)
        account->seconds = 0;
    tn_time_best(tn_runner_stopwatch(runner), seconds);
    print_shares(&p, time);
}
