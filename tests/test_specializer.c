/* Modules that compile themselves again for the shapes that keep coming back. */
#include "tests/support/modules.h"

#include <dirent.h>
#include <pthread.h>
#include <stdatomic.h>
#include <tenon/call.h>
#include <tenon/tenon.h>

enum { MOST = 4096, PATIENCE = 50 * 1000 * 1000 };

#define SCALE                                                                                      \
    "kernel scale(a: i16, X: i32[N], B: i32[K]) -> (Y: i32[N]) { Y[i] = i32(a) * X[i] + B[K - 1] " \
    "}"

typedef int scale_function(int16_t, const int32_t *, const int32_t *, int32_t *, int64_t, int64_t);

static int32_t ramp[MOST];

static int fill_ramp(__attribute__((unused)) void **state) {
    for (int i = 0; i < MOST; i++)
        ramp[i] = i;
    return 0;
}

static bool scales(const tn_module *module, int64_t n) {
    int32_t y[MOST + 1];
    y[n] = -7;
    return !((scale_function *)tn_module_function(module))(-3, ramp, ramp, y, n, 6) &&
           y[n - 1] == 5 - 3 * (n - 1) && y[0] == 5 && y[n] == -7;
}

static void call_until(const tn_module *module, int64_t n, int versions) {
    for (int i = 0; i < PATIENCE && tn_module_specializations(module) < versions; i++)
        assert_true(scales(module, n));
    assert_int_equal(tn_module_specializations(module), versions);
    assert_true(scales(module, n));
}

TEST(it_is_off_by_default) {
    tn_module *module = compile_text(SCALE, NULL);
    for (int i = 0; i < 100000; i++)
        assert_true(scales(module, MOST));
    assert_int_equal(tn_module_specializations(module), 0);
    tn_module_free(module);
    expect_jit_refusal(SCALE, &(tn_options){.specializations = -1}, "must be from 0 to 1024");
}

TEST(it_keeps_a_bounded_number_of_shapes) {
    tn_module *module = compile_text(SCALE, &(tn_options){.specializations = 2});
    for (int n = 1; n < 100; n++)
        assert_true(scales(module, n));
    assert_int_equal(tn_module_specializations(module), 0);
    call_until(module, 1000, 1);
    call_until(module, 1001, 2);
    for (int i = 0; i < 300000; i++)
        assert_true(scales(module, 999 + i % 4));
    assert_int_equal(tn_module_specializations(module), 2);
    /* A version makes the same checks. */
    assert_int_equal(((scale_function *)tn_module_function(module))(1, ramp, ramp, ramp, 1000, 6),
                     TN_ERROR_OVERLAP);
    tn_module_free(module);
}

TEST(checked_calls_count_too) {
    tn_module *module = compile_text(INCREMENT, &(tn_options){.specializations = 1});
    static int32_t y[MOST];
    int64_t length = MOST;
    DLTensor tensors[2];
    for (int i = 0; i < 2; i++)
        tensors[i] = (DLTensor){i ? y : ramp, {kDLCPU, 0}, 1, {kDLInt, 32, 1}, .shape = &length};
    for (int i = 0; i < PATIENCE && !tn_module_specializations(module); i++)
        assert_int_equal(tn_call(module, (const DLTensor *[]){&tensors[0], &tensors[1]}, 2, NULL),
                         TN_OK);
    assert_int_equal(tn_module_specializations(module), 1);
    y[MOST - 1] = 0;
    assert_int_equal(tn_module_call(module, (void *[]){ramp, y, &length}), TN_OK);
    assert_int_equal(y[MOST - 1], MOST);
    tn_module_free(module);
}

static int count_files(const char *path) {
    int count = 0;
    DIR *folder = opendir(path);
    assert_non_null(folder);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    if (folder)
        closedir(folder);
    return count;
}

TEST(its_versions_go_to_the_disk_cache) {
    tn_options options = {.cache = temporary_folder(), .specializations = 1};
    tn_module *module = compile_text(SCALE, &options);
    int before = count_files(options.cache);
    call_until(module, 1000, 1);
    assert_int_equal(count_files(options.cache), before + 1);
    tn_module_free(module);
    options.defines = (tn_define[]){{"N", 1000}, {"K", 6}};
    options.define_count = 2;
    module = compile_text(SCALE, &options);
    assert_true(tn_module_is_cached(module));
    tn_module_free(module);
}

typedef struct crowd {
    tn_module *module;
    atomic_int wrong;
} crowd;

static void *call_with_several_shapes(void *data) {
    crowd *all = data;
    for (int i = 0; i < PATIENCE && tn_module_specializations(all->module) < 3; i++)
        all->wrong += !scales(all->module, 2000 + i % 5);
    return NULL;
}

TEST(threads_may_share_it) {
    crowd all = {.module = compile_text(SCALE, &(tn_options){.threads = 1, .specializations = 3})};
    pthread_t threads[4];
    for (int i = 0; i < TN_COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, call_with_several_shapes, &all), 0);
    for (int i = 0; i < TN_COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(all.wrong, 0);
    assert_int_equal(tn_module_specializations(all.module), 3);
    tn_module_free(all.module);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_is_off_by_default),
        cmocka_unit_test(it_keeps_a_bounded_number_of_shapes),
        cmocka_unit_test(checked_calls_count_too),
        cmocka_unit_test(its_versions_go_to_the_disk_cache),
        cmocka_unit_test(threads_may_share_it),
    };
    return cmocka_run_group_tests(tests, fill_ramp, NULL);
}
