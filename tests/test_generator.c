/* The command line of a generator program. */
#include "ir/context.h"
#include "tests/support/text_file.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <tenon/tenon.h>

#include <cmocka.h>

static const char source[] = "kernel copy(X: f32[M, N]) -> (Y: f32[M, N]) { Y[i, j] = X[i, j] }";

#define ARGUMENTS(...)                                                                             \
    TN_COUNT(((char *[]){"", __VA_ARGS__})), (char *[]) {                                          \
        "generator", __VA_ARGS__, NULL                                                             \
    }

static void expect_refused(int argc, char **argv, const char *reason) {
    tn_kernel *kernel = tn_kernel_parse(source);
    assert_false(tn_generate(&kernel, 1, argc, argv));
    if (!strstr(tn_error(kernel), reason))
        fail_msg("'%s' does not say '%s'", tn_error(kernel), reason);
    tn_kernel_free(kernel);
}

static void refuses_wrong_arguments(void **state) {
    (void)state;
    expect_refused(ARGUMENTS("-DM=1"), "name exactly one output file");
    expect_refused(ARGUMENTS("a.o", "b.o"), "name exactly one output file");
    expect_refused(ARGUMENTS("a.o", "-D", "M"), "-D needs NAME=N, not 'M'");
    expect_refused(ARGUMENTS("a.o", "-D", "M=1x"), "'1x' is not a whole number");
    expect_refused(ARGUMENTS("a.o", "--threads", "4294967297"),
                   "'4294967297' is not a whole number");
    expect_refused(ARGUMENTS("a.o", "-D", "DEPTH=1"), "DEPTH");
    expect_refused(ARGUMENTS("a.o", "--fast"), "an option is unknown or has no value");
    expect_refused(ARGUMENTS("a.o", "--target"), "an option is unknown or has no value");
    expect_refused(ARGUMENTS("a.o", "--target", "z80"), "z80");
    expect_refused(ARGUMENTS("a.o", "--link", "./absent.so"), "absent.so");
}

static void builds_what_the_options_say(void **state) {
    (void)state;
    tn_context context = {0};
    char path[] = TENON_BUILD_DIR "/generated.ll";
    const tn_define sizes[] = {{"M", 4000}, {"N", 3000}};
    const tn_options options = {
        .target = "aarch64", .threads = 1, .defines = sizes, .define_count = 2};
    tn_kernel *kernel = tn_kernel_parse(source);
    assert_true(tn_build(kernel, path, &options));
    const char *expected = text_file_read(&context, path);
    assert_int_equal(remove(path), 0);
    assert_true(tn_generate(&kernel, 1,
                            ARGUMENTS(path, "-DM=4000", "-D", "N=3000", "--target", "aarch64",
                                      "--threads=1", "-DDEPTH=1", "--ignore-unknown-sizes")));
    const char *found = text_file_read(&context, path);
    assert_string_equal(found, expected);
    tn_context_release(&context);
    tn_kernel_free(kernel);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refuses_wrong_arguments),
        cmocka_unit_test(builds_what_the_options_say),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
