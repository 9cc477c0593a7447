/* `tenon bench` */
#include "driver/workload/limits.h"
#include "driver/workload/timing.h"
#include "driver/workload/work.h"
#include "tools/command/command.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* The kernel gets `seconds`, and each of the other measurements this share of that. */
static const double default_seconds = 1, side_share = 0.2;

typedef struct team {
    tn_limit limit;
    int tasks, threads;
} team;

static void run_team(void *data) {
    const team *all = data;
    if (all->threads == 1)
        all->limit.task(all->limit.closure, 0, all->tasks, 0);
    else
        tn_parallel_for(all->limit.task, all->limit.closure, 0, all->tasks, all->threads,
                        all->threads);
}

/* Work a second. On a busy machine, or for a short task, one thread alone does more. */
static double rate_of(tn_limit limit, int threads, double seconds) {
    team all = {limit, threads, threads}, alone = {limit, threads, 1};
    return limit.work / fmin(tn_time_best((tn_stopwatch){run_team, .data = &all}, seconds / 2),
                             tn_time_best((tn_stopwatch){run_team, .data = &alone}, seconds / 2));
}

static double best_copy_rate(tn_compilation *compilation, size_t bytes, int threads,
                             double seconds) {
    size_t apart = (bytes / TN_BUFFER_ALIGNMENT + 1) * TN_BUFFER_ALIGNMENT;
    char *from = memset(tn_allocate(&compilation->context, apart + bytes), 1, bytes);
    double rate = 0;
    for (tn_copy_way way = 0; way < TN_COPY_WAYS; way++) {
        tn_limit copy =
            tn_copy_limit(compilation, way, from + apart, from, (int64_t)bytes, threads);
        rate = fmax(rate, rate_of(copy, threads, seconds / TN_COPY_WAYS));
    }
    return rate;
}

static void print_rate(const char *label, double rate, const char *unit, double limit,
                       const char *limit_name) {
    printf("  %-10s %8.4g %-8s %3.0f%% of %s, %.4g\n", label, rate / 1e9, unit, 100 * rate / limit,
           limit_name, limit / 1e9);
}

static void print_rates(tn_compilation *compilation, tn_work work, double time, int threads,
                        double seconds) {
    tn_type type = work.type == TN_F64 ? TN_F64 : TN_F32;
    print_rate("compute", work.operations / time, tn_type_is_float(work.type) ? "GFLOP/s" : "GOP/s",
               rate_of(tn_peak_limit(compilation, type, threads), threads, seconds),
               tn_format(&compilation->context, "the %s FMA peak", tn_type_name(type)));
    /* A copy of half the bytes touches as much memory as the kernel. */
    print_rate("memory", work.bytes / time, "GB/s",
               2 * best_copy_rate(compilation, (size_t)(work.bytes / 2) + 1, threads, seconds),
               "a copy's reads and writes");
}

static void bench(tn_compilation *compilation, void *data) {
    tn_command *command = data;
    tn_context *c = &compilation->context;
    double seconds = command->seconds > 0 ? command->seconds : default_seconds;
    tn_request request = tn_request_for(compilation, tn_jit_target(compilation));
    tn_workload w = tn_workload_begin(c, &request, tn_command_settings(command, request.kernel));
    tn_workload_require_extents(&w);
    double start = tn_now();
    tn_lowered lowered = tn_translate(&request);
    tn_module **module = tn_hold_module(compilation);
    *module = tn_module_make(compilation, &request, &lowered);
    double compile_time = tn_now() - start;

    tn_workload_prepare_timing(&w);
    tn_workload_call(&w, *module);
    tn_runner *runner = tn_runner_make(compilation, *module, &w);
    double time = tn_time_best(tn_runner_stopwatch(runner), seconds);
    if (runner->result)
        tn_fail(c, request.kernel->where, "%s", tn_result_text(runner->result));

    int threads = tn_thread_count();
    threads = request.threads && request.threads < threads ? request.threads : threads;
    const char *settings = tn_settings_text(&w);
    printf("%s%s%s on %s, with up to %d thread%s\n", request.kernel->name, *settings ? " " : "",
           settings, request.target->name, threads, threads == 1 ? "" : "s");
    printf("  compile    %11s\n", tn_seconds_text(c, compile_time));
    printf("  time       %11s%s\n", tn_seconds_text(c, time),
           runner->state ? ", with the const inputs prepared" : "");
    print_rates(compilation, tn_workload_work(&w), time, threads, side_share * seconds);
    tn_print_profile(compilation, &lowered, &w, side_share * seconds, time);
}

void tn_command_bench(tn_command *command) {
    TN_EACH (kernel, command->kernels)
        tn_command_compile(command, kernel, bench);
}
