// For test_dsl_header.sh: checks what C++ adds to the API, and prints the headers' version.
#include <tenon/tenon.h>

#include <cstdio>
#include <cstring>

static int failures;

static void expect_in(const char *text, const char *part) {
    if (text && std::strstr(text, part))
        return;
    std::fprintf(stderr, "expected '%s' in: %s\n", part, text ? text : "null");
    failures++;
}

static void expect_text(tn_expr (*make)(tn_expr, tn_expr), const char *text) {
    tn_kernel *k = tn_kernel_new("f");
    tn_expr a = tn_scalar(k, "a", TN_I32), b = tn_scalar(k, "b", TN_I32);
    tn_output(k, "Y", TN_AXES(), make(a, b));
    expect_in(tn_error(k) ? tn_error(k) : tn_kernel_text(k), text);
    tn_kernel_free(k);
}

#define EXPECT(e, text)                                                                            \
    expect_text([](tn_expr a, tn_expr b) { return (void)a, (void)b, e; }, "Y[] = " text "\n")
#define EXPECT_TEST(e, text) EXPECT(tn_select(e, a, b), "select(" text ", a, b)")
#define EXPECT_ARITHMETIC(op)                                                                      \
    EXPECT(a op b, "a " #op " b");                                                                 \
    EXPECT(a op 3, "a " #op " 3");                                                                 \
    EXPECT(3 op b, "3 " #op " b");                                                                 \
    EXPECT((a op## = b, a), "a " #op " b")
#define EXPECT_COMPARISON(op)                                                                      \
    EXPECT_TEST(a op 3, "a " #op " 3");                                                            \
    EXPECT_TEST(3 op b, "3 " #op " b")

enum { THREE = 3 };
static_assert(THREE + THREE == 6, "numbers alone keep their own operators");

static void check_operators() {
    EXPECT_ARITHMETIC(+);
    EXPECT_ARITHMETIC(-);
    EXPECT_ARITHMETIC(*);
    EXPECT_ARITHMETIC(/);
    EXPECT_ARITHMETIC(%);
    EXPECT_ARITHMETIC(<<);
    EXPECT_ARITHMETIC(>>);
    EXPECT_ARITHMETIC(&);
    EXPECT_ARITHMETIC(|);
    EXPECT_ARITHMETIC(^);
    EXPECT_COMPARISON(==);
    EXPECT_COMPARISON(!=);
    EXPECT_COMPARISON(<);
    EXPECT_COMPARISON(<=);
    EXPECT_COMPARISON(>);
    EXPECT_COMPARISON(>=);
    EXPECT(-a * THREE + sizeof(char), "-a * 3 + 1");
    EXPECT(0.5 * tn_cast(TN_F32, a), "0.5 * f32(a)");
    EXPECT_TEST((a < 1 && !(b < 2)) || a == b, "a < 1 and not b < 2 or a == b");
}

static void check_place_of_error() {
    tn_kernel *k = tn_kernel_new("f");
    tn_expr a = tn_scalar(k, "a", TN_F32), b = tn_scalar(k, "b", TN_I32);
    char expected[64];
    std::snprintf(expected, sizeof expected, "operators.cpp:%d: '*' mixes", __LINE__ + 1);
    a = a * b;
    expect_in(tn_error(k), expected);
    tn_kernel_free(k);
}

static void check_calls_with_braces() {
    tn_kernel *k = tn_kernel_new("f");
    tn_tensor W = tn_const(tn_input(k, "W", TN_F32, 2));
    tn_axis i = tn_axis_new(k, "i", 1);
    tn_output(k, "Y", TN_AXES(i), 2 * tn_at(W, i + 1) - tn_at(W, i));
    tn_module *m = tn_jit(k, nullptr);
    float w[] = {1, 5}, called = 0, run = 0;
    void *state = nullptr;
    if (tn_module_call(m, {w, &called}) || tn_module_prepare(m, &state, {w}) ||
        tn_module_run(m, state, {&run}) || called != 9 || run != 9) {
        std::fprintf(stderr, "expected 9 twice, but got %g and %g\n", called, run);
        failures++;
    }
    tn_module_release(m, state);
    tn_module_free(m);
    tn_kernel_free(k);
}

int main() {
    check_operators();
    check_place_of_error();
    check_calls_with_braces();
    std::printf("%d.%d.%d\n", TN_VERSION / 10000, TN_VERSION / 100 % 100, TN_VERSION % 100);
    return failures != 0;
}
