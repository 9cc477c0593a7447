/* Loading objects into this process. */
#include "tests/support/probe.h"
#include "tests/support/text_file.h"

#include <errno.h>
#include <execinfo.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <tenon/runtime.h>
#include <unistd.h>

typedef int probe_function(const void *a, const void *b, void *out, int64_t n);

static tn_bytes for_jit(const batch *b) {
    tn_unit unit = batch_unit(b, "host");
    unit.is_jit = unit.uses_runtime = true;
    return probe_emit(&unit, TN_EMIT_OBJECT);
}

/* Calls `hook(&out[i], i)` for each i < n, in parallel. */
static tn_bytes hooked(void) {
    tn_context *c = test_context();
    batch b = {0};
    probe *p = probe_new(&b, TN_I64, TN_I64);
    const tn_var *i = probe_counter(p->n, 1);
    tn_statement *call = TN_MAKE(c, tn_statement, .kind = TN_CALL, .call.symbol = "hook");
    TN_PUSH(c, call->call.arguments, (tn_call_argument){.buffer = p->out, .offset = i->index});
    TN_PUSH(c, call->call.arguments, (tn_call_argument){.value = tn_node_index(c, i->index)});
    tn_statement *loop = tn_duplicate(c, probe_loop(i, call), sizeof *loop);
    loop->loop.kind = TN_LOOP_PARALLEL;
    loop->loop.workers = tn_index_constant(c, 2);
    loop->loop.worker = probe_counter(loop->loop.workers, 1);
    p->function.body = loop;
    return for_jit(&b);
}

/* Even for i = 0, these two differ from each other and from an untouched output. */
static void square(int64_t *out, int64_t i) {
    *out = (i + 1) * (i + 1);
}

static void negate(int64_t *out, int64_t i) {
    *out = -(i + 1);
}

typedef struct load {
    tn_context c;
    tn_bytes object;
    void (*hook)(int64_t *, int64_t);
    tn_image *image;
    probe_function *function;
} load;

static void load_image(void *data) {
    load *l = data;
    tn_link link = {"hook", (tn_function_pointer)l->hook};
    l->image = tn_image_load(&l->c, l->object, &link, l->hook != NULL);
    l->function = (probe_function *)tn_image_find(&l->c, l->image, "probe0");
}

static load loaded(tn_bytes object, void (*hook)(int64_t *, int64_t)) {
    load l = {.object = object, .hook = hook};
    tn_try(&l.c, load_image, &l);
    return l;
}

/* Gives out[n - 1], and frees the image. */
static int64_t last_of(load l, int64_t n) {
    int64_t out[8] = {0};
    bool ran = l.function && !l.function(NULL, NULL, out, n);
    tn_image_free(l.image);
    tn_context_release(&l.c);
    return ran ? out[n - 1] : INT64_MIN;
}

TEST(images_with_the_same_names_keep_their_own_links) {
    tn_bytes object = hooked();
    load first = loaded(object, square), second = loaded(object, negate);
    int64_t out[3] = {0}, n = 3;
    int (*packed)(void *const *) =
        (int (*)(void *const *))tn_image_find(&first.c, first.image, "probe0.packed");
    assert_int_equal(packed((void *[]){NULL, NULL, out, &n}), TN_OK);
    assert_int_equal(out[2], 9);
    assert_int_equal(last_of(first, 8), 64);
    assert_int_equal(last_of(second, 8), -8);
}

static void expect_load_failure(tn_bytes object, const char *part) {
    load l = loaded(object, NULL);
    assert_null(l.image);
    expect_contains(l.c.error, part);
    tn_context_release(&l.c);
}

TEST(what_cannot_be_loaded_is_an_error) {
    tn_bytes object = hooked();
    expect_load_failure(object, "unresolved symbol 'hook'");
    expect_load_failure((tn_bytes){object.data, object.size / 2}, "not a whole ELF object");
}

static void *outermost_frame(void) {
    void *frames[64];
    return frames[backtrace(frames, TN_COUNT(frames)) - 1];
}

static void note_outermost_frame(int64_t *out, int64_t i) {
    (void)i;
    *out = (int64_t)(uintptr_t)outermost_frame();
}

TEST(backtraces_pass_through_loaded_code) {
    tn_set_thread_count(1);
    int64_t found = last_of(loaded(hooked(), note_outermost_frame), 1);
    tn_set_thread_count(2);
    assert_int_equal(found, (uintptr_t)outermost_frame());
}

static int mapping_count(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    int count = 0;
    for (int byte; maps && (byte = fgetc(maps)) != EOF;)
        count += byte == '\n';
    assert_true(maps && !fclose(maps));
    return count;
}

TEST(an_image_takes_one_mapping_at_most) {
    enum { IMAGES = 300, FOR_THE_HEAP = 100 };
    static load images[IMAGES];
    tn_bytes object = hooked();
    int before = mapping_count();
    for (int i = 0; i < IMAGES; i++)
        images[i] = loaded(object, square);
    assert_in_range(mapping_count(), 0, before + IMAGES + FOR_THE_HEAP);
    for (int i = 0; i < IMAGES; i++)
        assert_int_equal(last_of(images[i], 4), 16);
}

static int mprotect_error;
int __real_mprotect(void *address, size_t bytes, int protection);

int __wrap_mprotect(void *address, size_t bytes, int protection) {
    if (!mprotect_error)
        return __real_mprotect(address, bytes, protection);
    errno = mprotect_error;
    return -1;
}

static const char *failure_under(int error) {
    mprotect_error = error;
    load l = loaded(hooked(), square);
    mprotect_error = 0;
    const char *message = test_format("%s", l.image ? "no error" : l.c.error);
    last_of(l, 1);
    return message;
}

TEST(a_refusal_by_the_system_names_its_cause) {
    void *outermost = outermost_frame();
    expect_contains(failure_under(ENOMEM), "too many memory mappings");
    expect_contains(failure_under(EACCES), "does not let this process make memory executable");
    assert_ptr_equal(outermost_frame(), outermost); /* no unmapped table is left to the unwinder */
}

static void *load_and_free(void *object) {
    for (int round = 0; round < 500; round++)
        if (last_of(loaded(*(tn_bytes *)object, round % 2 ? square : negate), 1) !=
            (round % 2 ? 1 : -1))
            return NULL;
    return object;
}

TEST(threads_load_and_free_in_flat_memory) {
    tn_bytes object = hooked();
    pthread_t threads[3];
    for (int i = 0; i < TN_COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, load_and_free, &object), 0);
    pid_t child = fork();
    if (!child) {
#ifdef __SANITIZE_ADDRESS__
        _exit(0); /* another thread may have held a lock of the sanitizer's allocator */
#endif
        alarm(20);
        _exit(last_of(loaded(hooked(), square), 6) == 36 ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    for (int i = 0; i < TN_COUNT(threads); i++) {
        void *result = NULL;
        pthread_join(threads[i], &result);
        assert_non_null(result);
    }
    assert_int_equal(status, 0);
    size_t before = mallinfo2().uordblks;
    assert_non_null(load_and_free(&object));
    assert_in_range(mallinfo2().uordblks, 0, before + 4096);
}

TEST(perf_is_told_only_on_request) {
    const char *path = test_format("/tmp/perf-%d.map", getpid());
    tn_bytes object = hooked();
    unlink(path);
    last_of(loaded(object, square), 1);
    assert_int_equal(access(path, F_OK), -1);
    setenv("TENON_PERF_MAP", "1", 1);
    load l = loaded(object, square);
    unsetenv("TENON_PERF_MAP");
    const char *map = text_file_read(test_context(), path);
    unlink(path);
    expect_contains(map, test_format("%zx ", (size_t)l.function));
    expect_contains(map, " probe0\n");
    last_of(l, 1);
}

int main(void) {
    tn_set_thread_count(2);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(images_with_the_same_names_keep_their_own_links),
        cmocka_unit_test(what_cannot_be_loaded_is_an_error),
        cmocka_unit_test(backtraces_pass_through_loaded_code),
        cmocka_unit_test(an_image_takes_one_mapping_at_most),
        cmocka_unit_test(a_refusal_by_the_system_names_its_cause),
        cmocka_unit_test(threads_load_and_free_in_flat_memory),
        cmocka_unit_test(perf_is_told_only_on_request),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
