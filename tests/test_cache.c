/* The JIT's disk cache. */
#include "driver/cache.h"
#include "tests/support/modules.h"
#include "tests/support/text_file.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <tenon/dsl.h>
#include <unistd.h>

static int lowerings;

tn_lowered __real_tn_translate(const tn_request *request);
tn_lowered __wrap_tn_translate(const tn_request *request) {
    lowerings++;
    return __real_tn_translate(request);
}

/* A kernel that increments, and differs from those with another number only by that. */
static const char *numbered(int number) {
    return test_format("kernel increment(X: i32[N]) -> (Y: i32[N]) {"
                       "  Y[i] = select(X[i] == %d, 0, X[i] + 1) }\n"
                       "schedule increment { Y.compute_root() }",
                       1000 + number);
}

static bool is_hit(const char *text, const tn_options *options) {
    int before = lowerings;
    tn_module *module = compile_text(text, options);
    bool is_cached = tn_module_is_cached(module);
    assert_int_equal(lowerings - before, !is_cached);
    assert_true(increments(module));
    tn_module_free(module);
    return is_cached;
}

static tn_names entries_of(const char *folder) {
    glob_t found;
    tn_names paths = {0};
    glob(test_format("%s/*.tenon*", folder), 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        TN_PUSH(test_context(), paths, test_format("%s", found.gl_pathv[i]));
    globfree(&found);
    return paths;
}

static off_t size_of(const char *path) {
    struct stat file;
    assert_int_equal(stat(path, &file), 0);
    return file.st_size;
}

TEST(is_keyed_on_what_changes_the_code) {
    tn_options options = {.cache = test_format("%s/made/on/demand", temporary_folder())};
    assert_false(is_hit(numbered(0), &options));
    assert_true(is_hit(numbered(0), &options));
    assert_true(is_hit(test_format("# A comment.\n%s", numbered(0)), &options));
    assert_false(is_hit(numbered(1), &options));
    assert_false(is_hit(INCREMENT "schedule increment { o, v = Y.split(i, 2) }", &options));
    assert_false(is_hit(INCREMENT "schedule increment { o, v = Y.split(i, 3) }", &options));
    assert_false(is_hit(numbered(0), &(tn_options){.cache = options.cache, .threads = 1}));
    assert_false(is_hit(numbered(0), &(tn_options){.cache = options.cache, .target = "portable"}));
    for (int64_t n = 3; n <= 4; n++) {
        options.defines = &(tn_define){"N", n};
        options.define_count = 1;
        tn_module *module = compile_text(numbered(0), &options);
        assert_false(tn_module_is_cached(module));
        tn_module_free(module);
    }
}

TEST(is_keyed_on_tables_ranges_and_loops) {
    static const char *const bodies[] = {
        "G: i32[2] = [1, 5]  Y[i] = X[i] + G[0]",
        "G: i32[2] = [1, 6]  Y[i] = X[i] + G[0]",
        "Y[i] = X[i] + sum(1 for k in i..i + 1)",
        "Y[i] = X[i] + sum(1 for k in i + 1..i + 2)",
        "Y[i in 0..N] = X[i] + 1",
        "for i in N { Y[i] = X[i] + 1 }",
        "for t in 1 { Y[i] = X[i]  Y[i] += 1 }",
        "for t in 2 { Y[i] = X[i]  Y[i] += 1 }",
        "for t in 2 { Y[i] = X[i] }  Y[i] += 1",
        "T[i in N] = X[i]  Y[i] = T[i] + 1",
        "T[i] = X[i]  Y[i] = T[i] + 1",
    };
    tn_options options = {.cache = test_format("%s/programs", temporary_folder())};
    for (int is_again = 0; is_again <= 1; is_again++)
        for (int i = 0; i < TN_COUNT(bodies); i++) {
            const char *text =
                test_format("kernel increment(X: i32[N]) -> (Y: i32[N]) { %s }", bodies[i]);
            assert_int_equal(is_hit(text, &options), is_again);
        }
}

static void look_at_key(tn_compilation *compilation, void *data) {
    (void)data;
    tn_context *c = &compilation->context;
    tn_target target = *tn_target_find(c, "host");
    tn_request request = tn_request_for(compilation, &target);
    const char *key = tn_cache_key(compilation, &request);
    expect_contains(key, tn_llvm_version(c));
    expect_contains(key, target.features);
    expect_lacks(key, " 00000000000000000000000000000000 ");
    target.l2_bytes *= 2;
    assert_string_not_equal(key, tn_cache_key(compilation, &request));
}

TEST(is_keyed_on_the_compiler_and_the_machine) {
    tn_kernel *kernel = tn_kernel_parse(INCREMENT);
    assert_true(tn_compile(&kernel, 1, NULL, look_at_key, NULL));
    tn_kernel_free(kernel);
}

static void add_nothing(const int32_t *x, int32_t *y, int64_t count) {
    memcpy(y, x, (size_t)count * sizeof *x);
}

TEST(links_a_hit_afresh) {
    const char *text = STEP_INTRINSIC INCREMENT "schedule increment { Y.tensorize(i, step) }";
    tn_link link = {"add_one", (tn_function_pointer)add_nothing};
    tn_options options = {.links = &link, .link_count = 1, .cache = temporary_folder()};
    tn_module_free(compile_text(text, &options));
    link.address = (tn_function_pointer)add_one;
    assert_true(is_hit(text, &options));
    options.link_count = 0;
    expect_jit_refusal(text, &options, "'add_one' of intrinsic 'step' is not defined");
}

static void flip_byte(const char *path, off_t at) {
    int file = open(path, O_RDWR);
    char byte;
    assert_int_equal(pread(file, &byte, 1, at), 1);
    byte ^= 1;
    assert_int_equal(pwrite(file, &byte, 1, at), 1);
    close(file);
}

static void expect_rebuilt(const tn_options *options) {
    assert_false(is_hit(numbered(0), options));
    assert_true(is_hit(numbered(0), options));
}

TEST(rebuilds_damaged_and_foreign_entries) {
    tn_options options = {.cache = temporary_folder()}, other = {.cache = temporary_folder()};
    expect_rebuilt(&options);
    const char *entry = entries_of(options.cache).items[0];
    off_t size = size_of(entry), places[] = {0, 20, size / 2, size - 1};
    for (int i = 0; i < TN_COUNT(places); i++) {
        flip_byte(entry, places[i]);
        expect_rebuilt(&options);
        assert_int_equal(truncate(entry, i ? places[i] : size + 1), 0);
        expect_rebuilt(&options);
    }
    tn_module_free(compile_text("kernel increment(X: i32[N]) -> (Y: i32[N]) { Y[i] = 0 }", &other));
    assert_int_equal(rename(entries_of(other.cache).items[0], entry), 0);
    expect_rebuilt(&options);
    assert_int_equal(chmod(entry, 0666), 0);
    expect_rebuilt(&options);
    assert_int_equal(unlink(entry) || mkfifo(entry, 0600), 0);
    expect_rebuilt(&options);
}

TEST(evicts_the_least_recently_used) {
    tn_options options = {.cache = temporary_folder()};
    const char *bystander = test_format("%s/notes.txt", options.cache);
    assert_true(text_file_write(bystander, "mine"));
    assert_false(is_hit(numbered(0), &options));
    options.cache_bytes = size_of(entries_of(options.cache).items[0]) * 5 / 2;
    assert_false(is_hit(numbered(1), &options));
    assert_true(is_hit(numbered(0), &options));
    assert_false(is_hit(numbered(2), &options));
    assert_int_equal(entries_of(options.cache).count, 2);
    assert_true(is_hit(numbered(0), &options));
    assert_false(is_hit(numbered(1), &options));
    options.cache_bytes = 1;
    assert_false(is_hit(numbered(3), &options));
    assert_int_equal(entries_of(options.cache).count, 0);
    assert_string_equal(text_file_read(test_context(), bystander), "mine");
    expect_jit_refusal(INCREMENT, &(tn_options){.cache = bystander},
                       "cannot make the cache folder");
}

TEST(is_shared_by_processes) {
    enum { PROCESSES = 4, ROUNDS = 9, KERNELS = 3 };
    tn_options options = {.cache = temporary_folder()};
    for (int p = 0; p < PROCESSES; p++)
        if (!fork()) {
            bool is_right = true;
            for (int round = 0; round < ROUNDS; round++)
                is_right &=
                    increments(tn_jit(tn_kernel_parse(numbered(round % KERNELS)), &options));
            _exit(!is_right);
        }
    for (int p = 0, status = 1; p < PROCESSES; p++) {
        wait(&status);
        assert_int_equal(status, 0);
    }
    assert_int_equal(entries_of(options.cache).count, KERNELS);
    for (int k = 0; k < KERNELS; k++)
        assert_true(is_hit(numbered(k), &options));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(is_keyed_on_what_changes_the_code),
        cmocka_unit_test(is_keyed_on_tables_ranges_and_loops),
        cmocka_unit_test(is_keyed_on_the_compiler_and_the_machine),
        cmocka_unit_test(links_a_hit_afresh),
        cmocka_unit_test(rebuilds_damaged_and_foreign_entries),
        cmocka_unit_test(evicts_the_least_recently_used),
        cmocka_unit_test(is_shared_by_processes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
