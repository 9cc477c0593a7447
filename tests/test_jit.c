/* Compiling through the public API: modules, their arguments, options and links, and what tn_show
 * gives for a kernel. */
#include "tests/support/modules.h"

#include <string.h>
#include <tenon/tenon.h>

#define AXPY "kernel axpy(a: f32, X: f32[N], unused: u8[3]) -> (Y: f32[N]) { Y[i] += a * X[i] }"

TEST(calls_by_pointer_and_packed) {
    tn_module *module = compile_text(AXPY, NULL);
    float x[] = {1, 2, 3}, y[] = {10, 20, 30};
    uint8_t unused[3] = {0};
    typedef int axpy(float, const float *, const uint8_t *, float *, int64_t);
    assert_int_equal(((axpy *)tn_module_function(module))(2, x, unused, y, 3), TN_OK);
    assert_memory_equal(y, ((float[]){12, 24, 36}), sizeof y);
    assert_int_equal(tn_module_call(module, (void *[]){&(float){-1}, x, unused, y, &(int64_t){2}}),
                     TN_OK);
    assert_memory_equal(y, ((float[]){11, 22, 36}), sizeof y);
    assert_null(tn_module_prepare_function(module));
    assert_int_equal(tn_module_prepare(module, &(void *){NULL}, NULL), TN_ERROR_ARGUMENT);
    tn_module_free(module);
}

TEST(prepares_const_inputs) {
    tn_module *module =
        compile_text("kernel project(X: i32[M, K], W: const i32[K, N]) -> (Y: i32[M, N]) {"
                     "  Y[i, j] = sum(X[i, k] * W[k, j] for k in K) }",
                     NULL);
    int32_t w[] = {1, 2, 3, 4, 5, 6}, x[] = {1, 10}, y[3];
    void *packed = NULL, *typed = NULL;
    assert_int_equal(
        tn_module_prepare(module, &packed, (void *[]){w, &(int64_t){2}, &(int64_t){3}}), TN_OK);
    typedef int prepare(void **, const int32_t *, int64_t, int64_t);
    assert_int_equal(((prepare *)tn_module_prepare_function(module))(&typed, w, 2, 3), TN_OK);
    memset(w, 0, sizeof w);

    assert_int_equal(tn_module_run(module, typed, (void *[]){x, y, &(int64_t){1}}), TN_OK);
    assert_memory_equal(y, ((int32_t[]){41, 52, 63}), sizeof y);
    x[0] = 2;
    typedef int run(const void *, const int32_t *, int32_t *, int64_t);
    assert_int_equal(((run *)tn_module_run_function(module))(packed, x, y, 1), TN_OK);
    assert_memory_equal(y, ((int32_t[]){42, 54, 66}), sizeof y);
    tn_module_release(module, typed);
    ((void (*)(void *))tn_module_release_function(module))(packed);
    tn_module_release(module, NULL);
    tn_module_free(module);
}

TEST(lists_its_arguments) {
    tn_module *module = compile_text(
        "kernel f(s: f64, A: const u8[C, W + 2] layout(CW -> CW4c), B: f32[K] strides(step) "
        "align(32)) -> (Y: f32[K]) { Y[i] = B[i] }",
        &(tn_options){.defines = &(tn_define){"W", 5}, .define_count = 1});
    tn_text text = {0};
    for (int i = 0; i < tn_module_argument_count(module); i++) {
        const tn_argument *a = tn_module_argument(module, i);
        tn_append(test_context(), &text, "%s %d%s: %s\n", a->name, a->kind,
                  a->is_prepared ? " prepared" : "", a->description);
    }
    assert_string_equal(text.items, "s 1: f64\n"
                                    "A 0 prepared: const u8[ceil(C / 4), 7, 4]\n"
                                    "B 0: f32[K] strides(step) align(32)\n"
                                    "Y 2: f32[K]\n"
                                    "C 3 prepared: i64\n"
                                    "K 3: i64\n"
                                    "step 3: i64\n");
    const tn_argument *a = tn_module_argument(module, 1);
    assert_int_equal(a->type, TN_U8);
    assert_int_equal(a->rank, 3);
    assert_memory_equal(a->shape, ((int64_t[]){-1, 7, 4}), 3 * sizeof(int64_t));
    assert_null(tn_module_argument(module, 7));
    assert_null(tn_module_argument(module, -1));
    tn_module_free(module);
}

TEST(refuses_wrong_options) {
    expect_jit_refusal(AXPY, &(tn_options){.defines = &(tn_define){"n", 1}, .define_count = 1},
                       "cannot define 'n': no size has that name; did you mean 'N'?");
    expect_jit_refusal(
        AXPY, &(tn_options){.defines = (tn_define[]){{"N", 1}, {"N", 2}}, .define_count = 2},
        "'N' is defined as both 1 and 2");
    expect_jit_refusal(AXPY, &(tn_options){.define_count = 1}, "'defines' is null");
    expect_jit_refusal(AXPY, &(tn_options){.threads = -1}, "'threads' is negative");
    expect_jit_refusal(AXPY, &(tn_options){.target = "z80"}, "unknown target 'z80'");
    expect_jit_refusal(
        AXPY, &(tn_options){.libraries = (const char *[]){"./absent.so"}, .library_count = 1},
        "absent.so: cannot open");
    assert_null(tn_jit(NULL, NULL));
    assert_int_equal(tn_module_call(NULL, NULL), TN_ERROR_ARGUMENT);
    tn_module_free(NULL);
}

TEST(refuses_a_target_that_cannot_run_here) {
    tn_kernel *kernel = tn_kernel_parse(AXPY);
    tn_module *module = tn_jit(kernel, &(tn_options){.target = "aarch64"});
    expect_jit_refusal(AXPY, &(tn_options){.target = module ? "x86-64" : "aarch64"},
                       "cannot run on this CPU");
    tn_module_free(module);
    tn_kernel_free(kernel);
}

TEST(suggests_built_in_intrinsics) {
    expect_jit_refusal(INCREMENT "schedule increment { Y.tensorize(i, vpdpbusd512) }", NULL,
                       "unknown intrinsic 'vpdpbusd512'; did you mean 'vpdpbusd_512'?");
    expect_jit_refusal(INCREMENT "schedule increment { Y.tensorize(i, multiply_tiles) }", NULL,
                       "did you mean 'multiply_tile'?");
}

#define EXTERNAL STEP_INTRINSIC INCREMENT "schedule increment { Y.tensorize(i, step) }"

static int first_calls, second_calls;

static void first(const int32_t *x, int32_t *y, int64_t count) {
    add_one(x, y, count);
    first_calls++;
}

static void second(const int32_t *x, int32_t *y, int64_t count) {
    add_one(x, y, count);
    second_calls++;
}

static const tn_link links[] = {{"add_one", (tn_function_pointer)first},
                                {"add_one", (tn_function_pointer)second}};

TEST(keeps_each_module_with_its_own_address) {
    tn_module *a = compile_text(EXTERNAL, &(tn_options){.links = links, .link_count = 1});
    tn_module *b = compile_text(EXTERNAL, &(tn_options){.links = links + 1, .link_count = 1});
    assert_true(increments(a) && increments(b) && increments(b));
    assert_int_equal(first_calls, 1);
    assert_int_equal(second_calls, 2);
    tn_module_free(a);
    tn_module_free(b);
}

TEST(refuses_a_symbol_with_no_address_or_two) {
    expect_jit_refusal(EXTERNAL, NULL,
                       "the extern symbol 'add_one' of intrinsic 'step' is not defined");
    expect_jit_refusal(EXTERNAL, &(tn_options){.links = links, .link_count = 2},
                       "'add_one' is given two different addresses");
}

static void add_stage(tn_kernel *kernel, tn_tensor input, const char *name,
                      void (*function)(const int32_t *, int32_t *, int64_t)) {
    tn_kernel *step = tn_intrinsic_new(test_format("step_%s", name));
    tn_tensor x = tn_input(step, "x", TN_I32, tn_size(step, "L"));
    tn_axis e = tn_axis_new(step, "e", tn_extent(x, 0));
    tn_output(step, "y", TN_AXES(e), tn_add(tn_at(x, e), 1));
    tn_extern(step, function);
    tn_axis i = tn_axis_new(kernel, test_format("i_%s", name), 8);
    tn_tensorize(tn_output(kernel, name, TN_AXES(i), tn_add(tn_at(input, i), 1)), i, step);
    tn_kernel_free(step);
}

TEST(refuses_two_functions_under_one_variable) {
    tn_kernel *kernel = tn_kernel_new("twice");
    tn_tensor input = tn_input(kernel, "X", TN_I32, 8);
    add_stage(kernel, input, "A", first);
    add_stage(kernel, input, "B", second);
    assert_null(tn_jit(kernel, NULL));
    expect_contains(tn_error(kernel), "'function' is given two different addresses");
    tn_kernel_free(kernel);
}

TEST(shows_each_view) {
    tn_kernel *kernel = tn_kernel_parse(INCREMENT "schedule increment { o, v = Y.split(i, 4) }");
    assert_string_equal(tn_show(kernel, TN_SHOW_SCHEDULE, NULL),
                        "schedule increment {\n  o, v = Y.split(i, 4)\n}\n");
    expect_contains(tn_show(kernel, TN_SHOW_LOOPS, NULL), "for o");
    expect_contains(tn_show(kernel, TN_SHOW_LLVM, NULL), "@increment(");
    expect_contains(tn_show(kernel, TN_SHOW_ASM, &(tn_options){.target = "aarch64"}), "increment:");
    assert_null(tn_show(kernel, TN_SHOW_LOOPS, &(tn_options){.target = "portable"}));
    expect_contains(tn_error(kernel), "name one target");
    tn_kernel_free(kernel);
}

TEST(the_program_can_be_shown_after_each_pass) {
    tn_kernel *k = tn_kernel_parse(
        "kernel f(X: f32[N]) -> (Y: f32[N]) { T[i in N] = pad(X[i - 1], 0)  Y[i] = 2 * T[i] }"
        "schedule f { T.inline(); o, n = Y.split(i, 8); Y.vectorize(n) }");
    static const char *const shown[][2] = {
        {"steps", "Y[i] = 2 * T[i]\n  loops: o, vector n"},
        {"link", "Y[i] = 2 * select(0 <= i - 1, X[i - 1 if 0 <= i - 1], 0)"},
        {"bounds", "axis: i = 8 * o + n\n  tail: 8 * o + n < N"},
        {"loops", "for o in (N + 7) / 8:\n  vector n in 8:"},
        {"borders", "if 0 <= N - 9:"},
        {"vectorize", "Y[0 : 8] = "},
        {"entries", "f:\n  check "},
    };
    const tn_options options = {.target = "x86-64-v3"};
    for (int i = 0; i < TN_COUNT(shown); i++) {
        expect_contains(tn_show_after(k, shown[i][0], &options), shown[i][1]);
        assert_true(!i || !strstr(tn_show_after(k, shown[i - 1][0], &options), shown[i][1]));
    }
    assert_null(tn_show_after(k, "vectorise", &options));
    expect_contains(tn_error(k), "there is no pass 'vectorise'");
    tn_kernel_free(k);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_by_pointer_and_packed),
        cmocka_unit_test(prepares_const_inputs),
        cmocka_unit_test(lists_its_arguments),
        cmocka_unit_test(refuses_wrong_options),
        cmocka_unit_test(refuses_a_target_that_cannot_run_here),
        cmocka_unit_test(suggests_built_in_intrinsics),
        cmocka_unit_test(keeps_each_module_with_its_own_address),
        cmocka_unit_test(refuses_a_symbol_with_no_address_or_two),
        cmocka_unit_test(refuses_two_functions_under_one_variable),
        cmocka_unit_test(shows_each_view),
        cmocka_unit_test(the_program_can_be_shown_after_each_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
