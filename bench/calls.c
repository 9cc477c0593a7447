/* What a call costs, apart from its work.
 *
 *     bench-calls FOLDER TARGET
 *
 * Prints lines of a name and nanoseconds. FOLDER takes the libraries and the cache. */
#include "clock.h"

#include <tenon/call.h>
#include <tenon/tenon.h>

#include <dlfcn.h>
#include <err.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { LENGTH = 16, CALLS = 100000, ROUNDS = 100, CACHE_HITS = 50 };

static const char ADD[] = "kernel add(A: f32[N], B: f32[N]) -> (C: f32[N]) { C[i] = A[i] + B[i] }";
static const char GEMM[] = "kernel gemm(A: f32[N, N], B: f32[N, N]) -> (C: f32[N, N]) {"
                           "  C[i, j] = sum(A[i, k] * B[k, j] for k in N) }";
static const tn_define FIXED = {"N", LENGTH};

static _Alignas(64) float a[LENGTH], b[LENGTH], c[LENGTH];

typedef int fixed_function(const float *, const float *, float *);
typedef int open_function(const float *, const float *, float *, int64_t);

typedef struct way {
    const char *name;
    int (*loop)(const struct way *);
    tn_function_pointer function;
    const tn_module *module;
    double best;
} way;

static int empty(const float *x, const float *y, float *z) {
    (void)x, (void)y, (void)z;
    return TN_OK;
}

static int call_fixed(const way *w) {
    fixed_function *volatile function = (fixed_function *)w->function;
    int result = TN_OK;
    for (int i = 0; i < CALLS; i++)
        result |= function(a, b, c);
    return result;
}

static int call_open(const way *w) {
    open_function *volatile function = (open_function *)w->function;
    int result = TN_OK;
    for (int i = 0; i < CALLS; i++)
        result |= function(a, b, c, LENGTH);
    return result;
}

static int64_t shape[] = {LENGTH};
#define VECTOR(values)                                                                             \
    {.data = (values), .device = {kDLCPU, 0}, .ndim = 1, .dtype = {kDLFloat, 32, 1}, .shape = shape}
static const DLTensor tensors[] = {VECTOR(a), VECTOR(b), VECTOR(c)};

static int call_by_position(const way *w) {
    const DLTensor *const arguments[] = {&tensors[0], &tensors[1], &tensors[2]};
    int result = TN_OK;
    for (int i = 0; i < CALLS; i++)
        result |= tn_call(w->module, arguments, 3, NULL);
    return result;
}

static int call_by_name(const way *w) {
    const tn_named_tensor arguments[] = {
        {"C", &tensors[2]}, {"A", &tensors[0]}, {"B", &tensors[1]}};
    int result = TN_OK;
    for (int i = 0; i < CALLS; i++)
        result |= tn_call_named(w->module, arguments, 3, NULL);
    return result;
}

static tn_module *jit(const char *text, const tn_options *options) {
    tn_kernel *kernel = tn_kernel_parse(text);
    tn_module *module = tn_jit(kernel, options);
    if (!module)
        errx(1, "%s", tn_error(kernel));
    tn_kernel_free(kernel);
    return module;
}

static tn_function_pointer build(const char *folder, const char *name, const tn_options *options) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s.so", folder, name);
    tn_kernel *kernel = tn_kernel_parse(ADD);
    if (!tn_build(kernel, path, options))
        errx(1, "%s", tn_error(kernel));
    tn_kernel_free(kernel);
    void *library = dlopen(path, RTLD_NOW);
    union {
        void *object;
        tn_function_pointer function;
    } symbol = {library ? dlsym(library, "add") : NULL};
    if (!symbol.object)
        errx(1, "%s", dlerror());
    return symbol.function;
}

static void check(const way *w) {
    for (int i = 0; i < LENGTH; i++) {
        a[i] = (float)i;
        b[i] = 100;
        c[i] = 0;
    }
    int result = w->loop(w);
    if (result != TN_OK)
        errx(1, "%s: %s", w->name, tn_result_text(result));
    for (int i = 0; i < LENGTH && w->function != (tn_function_pointer)empty; i++)
        if (c[i] != (float)(100 + i))
            errx(1, "%s gives %g at %d", w->name, c[i], i);
}

static void time_calls(const char *folder, const char *target) {
    tn_options fixed = {.target = target, .threads = 1, .defines = &FIXED, .define_count = 1};
    tn_options portable = fixed;
    portable.target = NULL;
    tn_module *small = jit(ADD, &fixed), *sized = jit(ADD, &(tn_options){.target = target});
    tn_module *specialized = jit(ADD, &(tn_options){.target = target, .specializations = 1});
    way ways[] = {
        {"empty", call_fixed, (tn_function_pointer)empty, NULL, INFINITY},
        {"fixed", call_fixed, tn_module_function(small), NULL, INFINITY},
        {"open", call_open, tn_module_function(sized), NULL, INFINITY},
        {"specialized", call_open, tn_module_function(specialized), NULL, INFINITY},
        {"one-target", call_fixed, build(folder, "one", &fixed), NULL, INFINITY},
        {"portable", call_fixed, build(folder, "portable", &portable), NULL, INFINITY},
        {"dlpack", call_by_position, NULL, small, INFINITY},
        {"dlpack-open", call_by_position, NULL, sized, INFINITY},
        {"dlpack-specialized", call_by_position, NULL, specialized, INFINITY},
        {"dlpack-named", call_by_name, NULL, sized, INFINITY},
    };
    way *end = ways + sizeof ways / sizeof *ways;
    for (way *w = ways; w < end; w++)
        check(w);
    for (int round = 0; round < ROUNDS; round++) {
        for (way *w = ways; w < end; w++) {
            double start = bench_now();
            w->loop(w);
            w->best = fmin(w->best, bench_now() - start);
        }
    }
    for (way *w = ways; w < end; w++)
        printf("%s %g\n", w->name, 1e9 * w->best / CALLS);
    tn_module_free(small);
    tn_module_free(sized);
    tn_module_free(specialized);
}

static void time_cache_hit(const char *folder, const char *target) {
    tn_options options = {.target = target, .cache = folder};
    tn_module_free(jit(GEMM, &options));
    double best = INFINITY;
    for (int i = 0; i < CACHE_HITS; i++) {
        double start = bench_now();
        tn_module *module = jit(GEMM, &options);
        best = fmin(best, bench_now() - start);
        if (!tn_module_is_cached(module))
            errx(1, "the cache missed");
        tn_module_free(module);
    }
    printf("cache-hit %g\n", 1e9 * best);
}

int main(int argc, char **argv) {
    if (argc != 3)
        errx(2, "usage: bench-calls FOLDER TARGET");
    time_calls(argv[1], argv[2]);
    time_cache_hit(argv[1], argv[2]);
    return 0;
}
