/* The JIT among threads, and across a fork. */
#include "tests/support/modules.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>
#include <tenon/runtime.h>
#include <tenon/tenon.h>
#include <unistd.h>

enum { THREADS = 4, ROUNDS = 6 };

typedef struct shared {
    tn_kernel *kernel, *broken;
    tn_module *module;
    const char *cache;
    atomic_int faults, started;
    atomic_bool is_over;
} shared;

static const char *no_intrinsics(void) {
    return "";
}

static tn_function_pointer no_symbol(const char *symbol) {
    (void)symbol;
    return NULL;
}

static const tn_provider providers[THREADS] = {{"a", no_intrinsics, no_symbol},
                                               {"b", no_intrinsics, no_symbol},
                                               {"c", no_intrinsics, no_symbol},
                                               {"c", no_intrinsics, no_symbol}};
static atomic_int registered;

static void *work(void *data) {
    shared *s = data;
    registered += !tn_provider_register(&providers[s->started++]);
    for (int round = 0; round < ROUNDS; round++) {
        tn_kernel *own = tn_kernel_parse(INCREMENT);
        tn_module *module = tn_jit(round % 2 ? own : s->kernel,
                                   &(tn_options){.cache = round % 3 ? NULL : s->cache});
        tn_kernel_free(own);
        s->faults += !increments(module) + !increments(s->module);
        tn_module_free(module);
        s->faults += !strstr(tn_show(s->kernel, TN_SHOW_SCHEDULE, NULL), "schedule increment");
        s->faults += tn_jit(s->broken, NULL) || !strstr(tn_error(s->broken), "nowhere");
    }
    return NULL;
}

TEST(threads_compile_call_and_free_at_once) {
    shared s = {tn_kernel_parse(INCREMENT),
                tn_kernel_parse(INCREMENT "schedule increment { partition(nowhere) }"),
                compile_text(INCREMENT, NULL), .cache = temporary_folder()};
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, &s), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(s.faults, 0);
    assert_int_equal(registered, 3);
    tn_module_free(s.module);
    tn_kernel_free(s.kernel);
    tn_kernel_free(s.broken);
}

static bool child_works(const tn_module *inherited, const char *text) {
    pid_t child = fork();
    if (!child) {
        alarm(60); /* a hang is a failure */
        tn_module *fresh = tn_jit(tn_kernel_parse(text), NULL);
        bool is_right = increments(inherited) && increments(fresh);
        tn_module_free(fresh);
        _exit(!is_right);
    }
    int status = 1;
    waitpid(child, &status, 0);
    return !status;
}

static void *keep_compiling(void *data) {
    shared *s = data;
    while (!s->is_over)
        tn_module_free(tn_jit(s->kernel, NULL));
    return NULL;
}

/* A sanitizer's own allocator does not survive such a fork. */
TEST(a_child_compiles_though_its_parent_was_compiling) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    skip();
#endif
    shared s = {tn_kernel_parse(INCREMENT), .module = compile_text(INCREMENT, NULL)};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, keep_compiling, &s), 0);
    for (int round = 0; round < 4 * ROUNDS; round++)
        s.faults += !child_works(s.module, INCREMENT);
    s.is_over = true;
    pthread_join(thread, NULL);
    assert_int_equal(s.faults, 0);
    tn_module_free(s.module);
    tn_kernel_free(s.kernel);
}

/* ThreadSanitizer cannot see OpenMP's synchronisation. */
TEST(parallel_kernels_work_in_a_child) {
#ifdef __SANITIZE_THREAD__
    skip();
#endif
    const char *text = INCREMENT "schedule increment { Y.parallel(i) }";
    tn_set_thread_count(2);
    tn_module *module = compile_text(text, NULL);
    assert_true(increments(module));
    assert_true(child_works(module, text));
    assert_true(increments(module));
    tn_module_free(module);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_compile_call_and_free_at_once),
        cmocka_unit_test(a_child_compiles_though_its_parent_was_compiling),
        cmocka_unit_test(parallel_kernels_work_in_a_child),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
