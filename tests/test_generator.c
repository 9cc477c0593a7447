/* The command line of a generator program. */
#include "tests/support/modules.h"
#include "tests/support/text_file.h"

#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>
#include <tenon/tenon.h>
#include <unistd.h>

static const char source[] = "kernel copy(X: f32[M, N]) -> (Y: f32[M, N]) { Y[i, j] = X[i, j] }";

#define ARGUMENTS(...)                                                                             \
    TN_COUNT(((char *[]){"", __VA_ARGS__})), (char *[]) {                                          \
        "generator", __VA_ARGS__, NULL                                                             \
    }

static void expect_refused(int argc, char **argv, const char *reason) {
    tn_kernel *kernel = tn_kernel_parse(source);
    assert_false(tn_generate(&kernel, 1, argc, argv));
    expect_contains(tn_error(kernel), reason);
    tn_kernel_free(kernel);
}

TEST(refuses_wrong_arguments) {
    expect_refused(ARGUMENTS("-DM=1"), "name exactly one output file");
    expect_refused(ARGUMENTS("a.o", "b.o"), "name exactly one output file");
    expect_refused(ARGUMENTS("a.o", "-D", "M"), "expected NAME=VALUE, not 'M'");
    expect_refused(ARGUMENTS("a.o", "-D", "M=1x"), "-D takes a whole number");
    expect_refused(ARGUMENTS("a.o", "--threads", "4294967297"), "--threads takes a number from 0");
    expect_refused(ARGUMENTS("a.o", "-D", "DEPTH=1"), "DEPTH");
    expect_refused(ARGUMENTS("a.o", "--fast"), "unknown option '--fast'\nusage: GENERATOR");
    expect_refused(ARGUMENTS("a.o", "--target"), "--target needs a value");
    expect_refused(ARGUMENTS("a.o", "--target", "z80"), "z80");
    expect_refused(ARGUMENTS("a.o", "--link", "./absent.so"), "absent.so");
}

TEST(builds_what_the_options_say) {
    char path[] = TENON_BUILD_DIR "/generated.ll";
    const tn_define sizes[] = {{"M", 4000}, {"N", 3000}};
    const tn_options options = {
        .target = "aarch64", .threads = 1, .defines = sizes, .define_count = 2};
    tn_kernel *kernel = tn_kernel_parse(source);
    assert_true(tn_build(kernel, path, &options));
    const char *expected = text_file_read(test_context(), path);
    assert_int_equal(remove(path), 0);
    assert_true(tn_generate(&kernel, 1,
                            ARGUMENTS(path, "-DM=4000", "-D", "N=3000", "--target", "aarch64",
                                      "--threads=1", "-DDEPTH=1", "--ignore-unknown-sizes")));
    const char *found = text_file_read(test_context(), path);
    assert_string_equal(found, expected);
    tn_kernel_free(kernel);
}

TEST(spares_files_as_the_command_does) {
    assert_int_equal(chdir(temporary_folder()), 0);
    assert_true(text_file_write("copy.h", "int mine(void);"));
    expect_refused(ARGUMENTS("copy.o"), "a file that Tenon did not write");
    assert_string_equal(text_file_read(test_context(), "copy.h"), "int mine(void);");

    /* The source of any of the kernels is safe. */
    assert_true(text_file_write("second.s", "kernel one() -> (Y: u8[]) { Y[] = 1 }"));
    const char *text = text_file_read(test_context(), "second.s");
    tn_program *program = tn_parse(text, strlen(text), "second.s");
    tn_kernel *kernels[] = {tn_kernel_parse(source), tn_program_kernel_at(program, 0)};
    assert_false(tn_generate(kernels, 2, ARGUMENTS("./second.s")));
    assert_string_equal(text_file_read(test_context(), "second.s"), text);
    tn_kernel_free(kernels[0]);
    tn_program_free(program);
}

TEST(keeps_an_access_control_list) {
    /* A version; then the owner, user 12, the group, the mask and others, with their rights. */
    const uint32_t acl[] = {2, 0x60001, ~0U, 0x40002, 12, 0x00004, ~0U, 0x40010, ~0U, 0x00020, ~0U};
    uint32_t found[TN_COUNT(acl)];
    assert_int_equal(chdir(temporary_folder()), 0);
    assert_true(text_file_write("copy.ll", ""));
    if (setxattr("copy.ll", "system.posix_acl_access", acl, sizeof acl, 0))
        skip();
    tn_kernel *kernel = tn_kernel_parse(source);
    assert_true(tn_generate(&kernel, 1, ARGUMENTS("copy.ll", "--target", "aarch64")));
    assert_int_equal(getxattr("copy.ll", "system.posix_acl_access", found, sizeof acl), sizeof acl);
    assert_memory_equal(found, acl, sizeof acl);
    tn_kernel_free(kernel);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refuses_wrong_arguments),
        cmocka_unit_test(builds_what_the_options_say),
        cmocka_unit_test(spares_files_as_the_command_does),
        cmocka_unit_test(keeps_an_access_control_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
