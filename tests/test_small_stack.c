/* Whatever is within the limits of the language works from a thread with 128 KiB of stack. */
#include "tests/support/modules.h"
#include "tests/support/parsing.h"

#include <execinfo.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <tenon/call.h>
#include <unistd.h>

#define START "kernel f(X: i32[N]) -> (Y: i32[N]) {"

enum { STACK_BYTES = 128 << 10, GUARD_BYTES = 1 << 20 };

/* A job gives null, or what went wrong: cmocka cannot fail from another thread. */
static void expect_on_small_stack(void *(*job)(void *), const void *data) {
    pthread_attr_t attributes;
    pthread_t thread;
    void *fault;
    assert_int_equal(pthread_attr_init(&attributes), 0);
    assert_int_equal(pthread_attr_setstacksize(&attributes, STACK_BYTES), 0);
    assert_int_equal(pthread_attr_setguardsize(&attributes, GUARD_BYTES), 0);
    assert_int_equal(pthread_create(&thread, &attributes, job, (void *)data), 0);
    assert_int_equal(pthread_join(thread, &fault), 0);
    pthread_attr_destroy(&attributes);
    if (fault)
        fail_msg("%.300s", (const char *)fault);
}

static void *finish(tn_kernel *k, bool is_right) {
    char *fault = is_right ? NULL : test_format("%s", tn_error(k) ? tn_error(k) : "wrong result");
    tn_kernel_free(k);
    return fault;
}

static bool prints_and_lowers(tn_kernel *k) {
    return tn_kernel_text(k) && tn_parameter_at(k, 0) && tn_show(k, TN_SHOW_LOOPS, NULL);
}

/* The kernel has to compute X + 1. */
static bool runs(tn_kernel *k) {
    tn_module *module = prints_and_lowers(k) ? tn_jit(k, NULL) : NULL;
    bool is_right = module && increments(module);
    tn_module_free(module);
    return is_right;
}

static void *parse_and_run(void *text) {
    tn_kernel *k = tn_kernel_parse(text);
    return finish(k, runs(k));
}

static void *parse_and_lower(void *text) {
    tn_kernel *k = tn_kernel_parse(text);
    return finish(k, prints_and_lowers(k));
}

static const char *nest(const char *open, const char *inside, const char *close, int depth) {
    return test_format("%s%s%s", repeat(open, depth), inside, repeat(close, depth));
}

static const char *defined_as(const char *value) {
    return test_format(START "Y[i] = %s }", value);
}

TEST(the_most_brackets) {
    expect_on_small_stack(parse_and_run, defined_as(nest("(", "X[i] + 1", ")", 254)));
    expect_on_small_stack(parse_and_run,
                          defined_as(nest("(0 | 0 ^ -1 & 0 + 1 * ", "(X[i] + 1)", ")", 253)));
    expect_on_small_stack(parse_and_lower, defined_as(nest("pad(X[", "i", "], 0)", 127)));
}

static const char *chain(const char *link, int length) {
    return defined_as(test_format("($0 = X[i], %s $%d)", repeat(link, length), length));
}

TEST(the_highest_expressions) {
    expect_on_small_stack(parse_and_run,
                          defined_as(test_format("X[i] + 1%s", repeat(" + @ - @", 1022))));
    expect_on_small_stack(parse_and_lower, chain("$@ = select(i > 0, $~, X[i]),", 2044));
    expect_on_small_stack(parse_and_lower, chain("$@ = pad(X[$~], 0),", 800));
}

TEST(the_most_stages_and_steps) {
    expect_on_small_stack(parse_and_lower,
                          test_format(START "T0[i in N] = X[i] %s Y[i] = T4094[i] }",
                                      repeat("T@[i in N] = T~[i] + 1;", 4094)));
    expect_on_small_stack(parse_and_run, test_format(INCREMENT "schedule increment { %s }",
                                                     repeat("Y.reorder(i);", 99999)));
    expect_on_small_stack(
        parse_and_run,
        test_format(INCREMENT "%s", repeat("schedule increment when (N < 0) {}", 20000)));
}

static tn_kernel *tall_kernel(void) {
    tn_kernel *k = tn_kernel_new("f");
    tn_expr n = tn_size(k, "N");
    tn_axis i = tn_axis_new(k, "i", n);
    tn_expr value = tn_add(tn_at(tn_input(k, "X", TN_I32, n), i), 1);
    for (int height = 4; height < TN_MAX_NESTING; height++)
        value = tn_bit_xor(7, value);
    tn_output(k, "Y", TN_AXES(i), value);
    return k;
}

static void *build_in_every_way(void *path) {
    tn_kernel *k = tall_kernel();
    tn_options fixed = {.defines = &(tn_define){"N", 1}, .define_count = 1};
    tn_options foreign = fixed;
    foreign.target = "aarch64:generic";
    return finish(k, runs(k) && tn_show(k, TN_SHOW_ASM, &fixed) && tn_build(k, path, &foreign) &&
                         tn_tune(k, &fixed, &(tn_tuning){.seconds = 1e-6}));
}

TEST(a_kernel_made_in_c_compiles_in_every_way) {
    expect_on_small_stack(build_in_every_way, test_format("%s/f.o", temporary_folder()));
}

static void *convert_and_pack(void *unused) {
    (void)unused;
    static char error[TN_MESSAGE_BYTES];
    tn_module *module =
        tn_convert_compile(TN_F32, 12, (int64_t[]){2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 3},
                           "ABCDEFGHIJKL", "LKJIHGFEDCBA2l", NULL, error);
    tn_tensor_info source = {TN_U8, 2, {5, 40}}, destination = {0};
    tn_packer *packer = module ? tn_transpose1xw_new(&source, &destination, 0, NULL, error) : NULL;
    char *fault = packer ? NULL : error;
    tn_module_free(module);
    tn_packer_free(packer);
    return fault;
}

TEST(layouts_convert) {
    expect_on_small_stack(convert_and_pack, NULL);
}

/* Sums the first and the last of many scalars, by way of a temporary of nearly 32 KiB. */
static tn_kernel *wide_kernel(int scalars, const char *more) {
    return tn_kernel_parse(test_format(
        "kernel f(%s %s) -> (Y: i64[]) { T[i in 4000] = s1 + s%d; Y[] = T[0] + T[3999] }"
        "schedule f { T.compute_root() }",
        repeat("s@: i64,", scalars), more, scalars));
}

enum { MOST_CHECKED_ARGUMENTS = 2048, MOST_PARAMETERS = 4096 };

static void *call_with_checks(void *unused) {
    (void)unused;
    static tn_named_tensor named[MOST_CHECKED_ARGUMENTS];
    int64_t three = 3, y = 0;
    DLTensor input = {&three, {kDLCPU, 0}, .dtype = {kDLInt, 64, 1}}, output = input;
    output.data = &y;
    tn_kernel *k = wide_kernel(MOST_CHECKED_ARGUMENTS - 1, "");
    tn_module *module = tn_jit(k, NULL);
    for (int p = 0; module && p < MOST_CHECKED_ARGUMENTS; p++)
        named[p] = (tn_named_tensor){tn_module_argument(module, p)->name,
                                     p == MOST_CHECKED_ARGUMENTS - 1 ? &output : &input};
    int result = tn_call_named(module, named, MOST_CHECKED_ARGUMENTS, NULL);
    tn_module_free(module);
    return finish(k, result == TN_OK && y == 12);
}

static void *call_in_two_parts(void *unused) {
    (void)unused;
    static void *arguments[MOST_PARAMETERS];
    int64_t three = 3, y = 0;
    for (int p = 0; p < MOST_PARAMETERS; p++)
        arguments[p] = p == MOST_PARAMETERS - 1 ? &y : &three;
    tn_kernel *k = wide_kernel(MOST_PARAMETERS - 2, "C: const i64[]");
    tn_module *module = tn_jit(k, NULL);
    void *state = NULL;
    bool is_right = tn_module_call(module, arguments) == TN_OK && y == 12;
    three = 4;
    is_right = is_right && tn_module_prepare(module, &state, arguments) == TN_OK &&
               tn_module_run(module, state, arguments + 1) == TN_OK && y == 16;
    tn_module_release(module, state);
    tn_module_free(module);
    return finish(k, is_right);
}

TEST(the_largest_signatures_can_be_called) {
    expect_on_small_stack(call_with_checks, NULL);
    expect_on_small_stack(call_in_two_parts, NULL);
}

typedef struct tuning {
    pthread_t caller;
    void *return_address;
    bool is_right;
} tuning;

static bool look_around(void *data, const tn_tune_status *status) {
    (void)status;
    tuning *t = data;
    void *frames[256];
    bool reaches_caller = false;
    for (int i = backtrace(frames, TN_COUNT(frames)); i--;)
        reaches_caller |= frames[i] == t->return_address;
    tn_kernel *broken = tn_kernel_parse("kernel f(");
    t->is_right = reaches_caller && pthread_equal(pthread_self(), t->caller) && tn_error(broken) &&
                  !parse_and_run(INCREMENT);
    tn_kernel_free(broken);
    return false;
}

static void *tune_with_callback(void *unused) {
    (void)unused;
    tuning t = {pthread_self(), __builtin_return_address(0), false};
    tn_kernel *k = tn_kernel_parse(INCREMENT);
    tn_tuning settings = {1e-6, &(tn_define){"N", 8}, 1, look_around, &t};
    return finish(k, tn_tune(k, NULL, &settings) && t.is_right);
}

TEST(a_callback_is_on_the_callers_thread_and_may_use_tenon) {
    expect_on_small_stack(tune_with_callback, NULL);
}

static void *parse_in_child(void *text) {
    pid_t child = fork();
    if (!child)
        _exit(parse_and_lower(text) != NULL);
    int status = -1;
    waitpid(child, &status, 0);
    return status ? "the child failed" : NULL;
}

TEST(a_forked_child_has_a_stack_too) {
    expect_on_small_stack(parse_in_child, defined_as(nest("(", "X[i]", ")", 254)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_most_brackets),
        cmocka_unit_test(the_highest_expressions),
        cmocka_unit_test(the_most_stages_and_steps),
        cmocka_unit_test(a_kernel_made_in_c_compiles_in_every_way),
        cmocka_unit_test(layouts_convert),
        cmocka_unit_test(the_largest_signatures_can_be_called),
        cmocka_unit_test(a_callback_is_on_the_callers_thread_and_may_use_tenon),
        cmocka_unit_test(a_forked_child_has_a_stack_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
