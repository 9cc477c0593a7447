/* Failed allocations are errors that leak nothing, and compiling over and over leaves memory flat.
 * TENON_ROUNDS sets the length of the second test. */
#include "driver/compilation.h"
#include "tests/support/modules.h"

#include <fcntl.h>
#include <glob.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/tenon.h>
#include <unistd.h>

/* These see Tenon's own calls, and not those inside LLVM or libc. */
static long countdown = -1, live;
static bool keeps_failing, has_failed;

static bool is_due(void) {
    bool fails = countdown == 0;
    countdown -= countdown > 0 || (fails && !keeps_failing);
    has_failed |= fails;
    return fails;
}

static void *counted(void *memory) {
    live += memory != NULL;
    return memory;
}

void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t bytes);
void *__real_realloc(void *memory, size_t bytes);
void __real_free(void *memory);

void *__wrap_malloc(size_t bytes) {
    return is_due() ? NULL : counted(__real_malloc(bytes));
}

void *__wrap_calloc(size_t count, size_t bytes) {
    return is_due() ? NULL : counted(__real_calloc(count, bytes));
}

void *__wrap_realloc(void *memory, size_t bytes) {
    return !memory ? __wrap_malloc(bytes) : is_due() ? NULL : __real_realloc(memory, bytes);
}

void __wrap_free(void *memory) {
    live -= memory != NULL;
    __real_free(memory);
}

void **__real_tn_hold(tn_compilation *compilation, void (*release)(void *));

/* An arena calls malloc only now and then. This makes it do so for each hold, which must therefore
 * come before the thing that it guards. */
void **__wrap_tn_hold(tn_compilation *compilation, void (*release)(void *)) {
    compilation->context.free = NULL;
    return __real_tn_hold(compilation, release);
}

static const char *folder;
static char path[4096];

/* Fails each allocation of `use` in turn: first that one alone, and then all from it on. */
static void expect_to_survive(const char *text, bool (*use)(tn_kernel *kernel)) {
    for (int mode = -1; mode < 2; mode++) {
        keeps_failing = mode == 1;
        has_failed = true;
        for (long n = 0; has_failed; n++) {
            long before = live;
            has_failed = false;
            countdown = mode < 0 ? -1 : n; /* the first run makes what lasts for the process */
            tn_kernel *kernel = tn_kernel_parse(text);
            bool is_done = use(kernel);
            countdown = -1;
            if (!is_done && (!has_failed || !strstr(tn_error(kernel), "out of memory")))
                fail_msg("allocation %ld: %s", n, tn_error(kernel));
            tn_kernel_free(kernel);
            if (mode >= 0 && live != before)
                fail_msg("allocation %ld: %ld blocks leaked", n, live - before);
            assert_true(has_failed || mode < 0 || n > 2);
        }
    }
}

static bool jit_with(tn_kernel *kernel, const tn_options *options) {
    tn_module *module = tn_jit(kernel, options);
    assert_true(!module || increments(module));
    tn_module_free(module);
    return module;
}

static bool jit(tn_kernel *kernel) {
    return jit_with(kernel, NULL);
}

static bool jit_cached(tn_kernel *kernel) {
    return jit_with(kernel, &(tn_options){.cache = folder});
}

static bool jit_and_evict(tn_kernel *kernel) {
    return jit_with(kernel, &(tn_options){.cache = folder, .cache_bytes = 1});
}

static bool jit_to_specialize(tn_kernel *kernel) {
    return jit_with(kernel, &(tn_options){.specializations = 1});
}

static bool show(tn_kernel *kernel) {
    return tn_show(kernel, TN_SHOW_LOOPS, &(tn_options){.target = "x86-64:znver4"});
}

static bool build(tn_kernel *kernel) {
    unlink(path);
    bool is_built = tn_build(kernel, path, &(tn_options){.target = "aarch64"});
    assert_int_equal(!access(path, F_OK), is_built);
    return is_built;
}

static bool tune(tn_kernel *kernel) {
    return tn_tune(kernel, NULL,
                   &(tn_tuning){1e-6, .values = &(tn_define){"N", 8}, .value_count = 1});
}

TEST(survives_each_failed_allocation) {
    folder = temporary_folder();
    snprintf(path, sizeof path, "%s/kernel.o", folder);
    expect_to_survive(INCREMENT, jit);
    expect_to_survive(INCREMENT, jit_cached);
    expect_to_survive(INCREMENT, jit_and_evict);
    expect_to_survive(INCREMENT, jit_to_specialize);
    expect_to_survive(INCREMENT, build);
    expect_to_survive(INCREMENT, tune);
    expect_to_survive("kernel f(A: u8[4], B: i8[16, 4]) -> (C: i32[16]) {"
                      "  C[n] = sum(i32(A[k]) * i32(B[n, k]) for k in 4) }"
                      "schedule f { C.tensorize(n, vpdpbusd_512) }",
                      show);
    expect_to_survive("kernel f(A: f32[M, K], B: const f32[K, N]) -> (C: f32[M, N]) {"
                      "  C[i, j] = max(sum(A[i, k] * B[k, j] for k in K), 0) }",
                      show);
    glob_t drafts;
    assert_int_equal(glob(test_format("%s/.tenon-*", folder), 0, NULL, &drafts), GLOB_NOMATCH);
}

static long mapped_bytes(void) {
    char text[64] = "";
    int file = open("/proc/self/statm", O_RDONLY);
    assert_true(file >= 0 && read(file, text, sizeof text - 1) > 0 && !close(file));
    return strtol(text, NULL, 10) * sysconf(_SC_PAGESIZE) - (long)mallinfo2().arena;
}

static void compile_rounds(long first, long count) {
    for (long round = first; round < first + count; round++) {
        char text[400]; /* long names show whether symbols are given back */
        snprintf(text, sizeof text,
                 "kernel k%0120ld(X: i32[N]) -> (Y: i32[N]) { Y[i] = X[i] + 1 }"
                 "schedule k%0120ld { Y.compute_root() }",
                 round, round);
        tn_module *module = compile_text(text, NULL);
        assert_true(increments(module));
        tn_module_free(module);
    }
}

/* A sanitizer holds on to freed memory, and looks for leaks itself. */
TEST(stays_flat) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    skip();
#endif
    enum { WARM_UP = 40, SLACK_BYTES = 16 << 10, MAPPED_SLACK_BYTES = 256 << 10 };
    long rounds = number_from_environment("TENON_ROUNDS", 200);
    compile_rounds(0, WARM_UP);
    long heap = (long)mallinfo2().uordblks, mapped = mapped_bytes(), blocks = live;
    compile_rounds(WARM_UP, rounds);
    heap = (long)mallinfo2().uordblks - heap;
    mapped = mapped_bytes() - mapped;
    print_message("%ld rounds grew the heap by %ld bytes, and mappings by %ld\n", rounds, heap,
                  mapped);
    assert_int_equal(live, blocks);
    assert_true(heap < SLACK_BYTES && mapped < MAPPED_SLACK_BYTES);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(survives_each_failed_allocation),
        cmocka_unit_test(stays_flat),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
