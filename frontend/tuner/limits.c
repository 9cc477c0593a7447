#include "frontend/tuner/limits.h"

#include "frontend/tuner/timing.h"

#include <math.h>
#include <string.h>
#include <tenon/dsl.h>
#include <tenon/runtime.h>
#include <tenon/text.h>

enum { PEAK_ROUNDS = 1 << 15, SPARE_REGISTERS = 4, MOST_VECTOR_BYTES = 256, MOST_REGISTERS = 32 };

/* for each round: for each r: sum[r] = sum[r] * data[0] + data[0], with the sums loaded from `data`
 * and stored there, so that nothing can be folded away. */
static const tn_function *peak_function(tn_context *c, tn_type type, int lanes, int sum_count) {
    const tn_index *zero = tn_index_constant(c, 0), *width = tn_index_constant(c, lanes);
    const tn_node *always = tn_node_test(c, true);
    const tn_buffer *data = tn_buffer_new(c, "data", type, TN_STORAGE_ARGUMENT,
                                          tn_index_constant(c, (int64_t)lanes * (sum_count + 1)));
    tn_buffer **registers = TN_NEW(c, tn_buffer *, sum_count + 1);
    tn_statements before = {0}, round = {0}, after = {0};
    for (int r = 0; r <= sum_count; r++) {
        registers[r] = tn_buffer_new(c, "sum", type, TN_STORAGE_REGISTER, width);
        registers[r]->lanes = lanes;
        const tn_index *offset = tn_index_times(c, width, r);
        const tn_node *sum = tn_node_load(c, registers[r], zero, lanes, always);
        const tn_node *factor = tn_node_load(c, registers[0], zero, lanes, always);
        const tn_node *next = tn_node_make(c, (tn_node){TN_OP_MUL_ADD, type, lanes, .count = 3},
                                           (const tn_node *[]){sum, factor, factor});
        TN_PUSH(c, before,
                tn_statement_store(c, registers[r], zero,
                                   tn_node_load(c, data, offset, lanes, always), always));
        if (r)
            TN_PUSH(c, round, tn_statement_store(c, registers[r], zero, next, always));
        TN_PUSH(c, after, tn_statement_store(c, data, offset, sum, always));
    }
    const tn_index *end = tn_index_constant(c, PEAK_ROUNDS);
    const tn_var *counter = tn_var_new(c, "round", zero, tn_index_plus(c, end, -1), 1);
    TN_PUSH(c, before, tn_statement_for(c, counter, zero, end, tn_statement_block(c, round)));
    TN_PUSH(c, before, tn_statement_block(c, after));
    tn_function *function =
        TN_MAKE(c, tn_function, "tn_peak", .body = tn_statement_block(c, before));
    for (int r = 0; r <= sum_count; r++)
        function->body = tn_statement_allocate(c, registers[r], function->body);
    TN_PUSH(c, function->parameters, (tn_function_parameter){.buffer = data});
    return function;
}

/* Equal tasks, shared among threads. */
typedef struct crew {
    tn_task *task;
    void *closure;
    int tasks, threads;
} crew;

static void run_crew(void *data) {
    const crew *team = data;
    if (team->threads == 1)
        team->task(team->closure, 0, team->tasks, 0);
    else
        tn_parallel_for(team->task, team->closure, 0, team->tasks, team->threads, team->threads);
}

/* Tasks a second. On a busy machine, or for a short task, one thread alone does more. */
static double rate_of(tn_task *task, void *closure, int threads, double seconds) {
    crew team = {task, closure, threads, threads}, alone = {task, closure, threads, 1};
    return threads / fmin(tn_time_best(&(tn_stopwatch){run_crew, &team, 0}, seconds / 2),
                          tn_time_best(&(tn_stopwatch){run_crew, &alone, 0}, seconds / 2));
}

static void run_peak(void *closure, int64_t begin, int64_t end, int64_t worker) {
    (void)worker;
    double data[MOST_VECTOR_BYTES / sizeof(double) * MOST_REGISTERS] = {0};
    for (int64_t i = begin; i < end; i++)
        (*(int (**)(void *))closure)(data);
}

static void free_image(void *image) {
    tn_image_free(image);
}

double tn_measure_peak(tn_compilation *compilation, tn_type type, int threads, double seconds) {
    tn_context *c = &compilation->context;
    const tn_target *target = tn_jit_target(compilation);
    TN_ASSERT(c, target->vector_registers <= MOST_REGISTERS &&
                     target->vector_bytes <= MOST_VECTOR_BYTES);
    int lanes = target->vector_bytes / tn_type_size(type);
    int sum_count = target->vector_registers - SPARE_REGISTERS;
    tn_variant variant = {.target = target};
    TN_PUSH(c, variant.functions, peak_function(c, type, lanes, sum_count));
    tn_unit unit = {"tn_peak", .is_jit = true};
    TN_PUSH(c, unit.variants, variant);
    void **image = tn_hold(compilation, free_image);
    *image = tn_image_load(c, tn_emit(c, &unit, TN_EMIT_OBJECT), NULL, 0);
    int (*function)(void *) = (int (*)(void *))tn_image_find(c, *image, "tn_peak");
    return 2.0 * PEAK_ROUNDS * sum_count * lanes *
           rate_of(run_peak, (void *)&function, threads, seconds);
}

typedef struct copy {
    char *from, *to;
    int64_t share; /* the bytes for each thread */
    const tn_module *module;
} copy;

static void copy_with_libc(void *closure, int64_t begin, int64_t end, int64_t worker) {
    (void)worker;
    const copy *job = closure;
    memcpy(job->to + begin * job->share, job->from + begin * job->share,
           (size_t)((end - begin) * job->share));
}

static void copy_with_tenon(void *data) {
    const copy *job = data;
    tn_module_call(job->module, (void *[]){job->from, job->to});
}

static void free_kernel(void *kernel) {
    tn_kernel_free(kernel);
}

static char *aligned_bytes(tn_context *c, int64_t bytes) {
    char *start = tn_allocate(c, (size_t)bytes + TN_BUFFER_ALIGNMENT);
    return start + -(uintptr_t)start % TN_BUFFER_ALIGNMENT;
}

double tn_measure_copy(tn_compilation *compilation, int64_t bytes, int threads, double seconds) {
    tn_context *c = &compilation->context;
    copy job = {.share = bytes / threads + 1};
    bytes = job.share * threads;
    job.from = aligned_bytes(c, bytes);
    job.to = aligned_bytes(c, bytes);

    void **kernel = tn_hold(compilation, free_kernel);
    *kernel = tn_kernel_parse("kernel plain_copy(A: u8[N]) -> (B: u8[N]) { B[i] = A[i] }");
    tn_options options = {compilation->options.target, threads, &(tn_define){"N", bytes},
                          .define_count = 1};
    tn_module **module = tn_hold_module(compilation);
    job.module = *module = tn_jit(*kernel, &options);
    if (!job.module)
        tn_fail(c, TN_NOWHERE, "cannot measure a copy: %s", tn_error(*kernel));
    return fmax((double)job.share * rate_of(copy_with_libc, &job, threads, seconds / 2),
                (double)bytes /
                    tn_time_best(&(tn_stopwatch){copy_with_tenon, &job, 0}, seconds / 2));
}
