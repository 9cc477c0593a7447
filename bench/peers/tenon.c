/* Tenon as a contender, and the loop that times every contender. */
#include "clock.h"
#include "peer.h"

#include <tenon/runtime.h>
#include <tenon/tenon.h>

#include <dlfcn.h>

enum { MAX_ARGUMENTS = 32 };

typedef struct call {
    tn_module *module;
    void *prepared; /* null unless the kernel has const inputs */
    void *arguments[MAX_ARGUMENTS];
} call;

typedef struct bench_compilation {
    const char *text, *target;
    bool specializes;
    double seconds;        /* from text to callable */
    int64_t scratch_bytes; /* of one call */
    char error[2048];      /* or empty */
} bench_compilation;

static _Thread_local size_t scratch_taken;

/* Stands in front of the runtime's function, to count what kernels ask for. */
void *tn_scratch_acquire(size_t bytes) {
    static _Thread_local union {
        void *object;
        void *(*function)(size_t);
    } runtime;
    if (!runtime.object)
        runtime.object = dlsym(RTLD_NEXT, "tn_scratch_acquire");
    scratch_taken += bytes;
    return runtime.function(bytes);
}

static void run_plain(void *state) {
    const call *c = state;
    tn_module_call(c->module, c->arguments);
}

static void run_prepared(void *state) {
    const call *c = state;
    tn_module_run(c->module, c->prepared, c->arguments);
}

static void release(void *state) {
    call *c = state;
    if (c->prepared)
        tn_module_release(c->module, c->prepared);
    tn_module_free(c->module);
}

static tn_module *compile(bench_compilation *job, int threads) {
    double start = bench_now();
    tn_kernel *kernel = tn_kernel_parse(job->text);
    tn_module *module = tn_jit(kernel, &(tn_options){.target = job->target,
                                                     .threads = threads,
                                                     .specializations = job->specializes});
    job->seconds = bench_now() - start;
    if (!module)
        snprintf(job->error, sizeof job->error, "%s", tn_error(kernel));
    tn_kernel_free(kernel);
    return module;
}

/* Shares the arguments between prepare and run, and makes the first call. */
static int start(call *c, const bench_problem *problem) {
    int count = tn_module_argument_count(c->module);
    int tensor_count = count - problem->size_count, constant_count = 0, other_count = 0;
    void *constants[MAX_ARGUMENTS];
    for (int i = 0; i < count; i++) {
        void *value =
            i < tensor_count ? problem->tensors[i] : (void *)&problem->sizes[i - tensor_count];
        if (tn_module_argument(c->module, i)->is_prepared)
            constants[constant_count++] = value;
        else
            c->arguments[other_count++] = value;
    }
    int result = constant_count ? tn_module_prepare(c->module, &c->prepared, constants) : TN_OK;
    if (result != TN_OK)
        return result;
    scratch_taken = 0;
    return constant_count ? tn_module_run(c->module, c->prepared, c->arguments)
                          : tn_module_call(c->module, c->arguments);
}

/* The JIT makes a version for sizes that keep coming. Gives up after a second. */
static void run_until_specialized(call *c) {
    double deadline = bench_now() + 1;
    while (!tn_module_specializations(c->module) && bench_now() < deadline)
        run_plain(c);
}

/* Only compiles. */
TN_API bool bench_compile(bench_compilation *job, int threads) {
    tn_module *module = compile(job, threads);
    tn_module_free(module);
    return module != NULL;
}

/* The problem gives the kernel's tensors and its open sizes, each in order. */
TN_API bool bench_create_kernel(const bench_problem *problem, bench_compilation *job,
                                bench_contender *contender) {
    call c = {.module = compile(job, problem->threads)};
    if (!c.module)
        return false;
    int result = start(&c, problem);
    if (result != TN_OK) {
        snprintf(job->error, sizeof job->error, "%s", tn_result_text(result));
        release(&c);
        return false;
    }
    job->scratch_bytes = (int64_t)scratch_taken;
    if (job->specializes)
        run_until_specialized(&c);
    *contender = (bench_contender){.run = c.prepared ? run_prepared : run_plain,
                                   .release = release,
                                   .state = bench_keep(&c, sizeof c)};
    return true;
}

/* The seconds that `count` runs take. */
TN_API double bench_time(void (*run)(void *), void *state, int64_t count) {
    double begin = bench_now();
    for (int64_t i = 0; i < count; i++)
        run(state);
    return bench_now() - begin;
}
