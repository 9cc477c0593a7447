/* Outputs that overlap other tensors, against a search by brute force. */
#include "tests/support/dice.h"
#include "tests/support/modules.h"

#include <stdlib.h>
#include <string.h>
#include <tenon/call.h>
#include <tenon/tenon.h>

enum { RANK = 3, MOST_TENSORS = 8 };

static _Alignas(8) uint8_t memory[1 << 14];

typedef struct view {
    int64_t width, start; /* in bytes */
    int64_t shape[RANK], strides[RANK];
} view;

/* Sets the view's bytes in `marks`, and says whether one of them was set in `others`. */
static bool mark(const view *v, bool *marks, const bool *others) {
    bool meets = false;
    for (int64_t i = 0; i < v->shape[0] * v->shape[1] * v->shape[2]; i++) {
        int64_t at = v->start, rest = i;
        for (int d = 0; d < RANK; rest /= v->shape[d++])
            at += rest % v->shape[d] * v->strides[d] * v->width;
        for (int64_t byte = at; byte < at + v->width; byte++) {
            meets |= others[byte];
            marks[byte] = true;
        }
    }
    return meets;
}

static bool share_a_byte(const view *a, const view *b) {
    bool first[sizeof memory] = {0}, second[sizeof memory] = {0};
    mark(a, first, second);
    return mark(b, second, first);
}

typedef enum view_kind { DENSE, NESTED, ANY } view_kind;

static view random_view(dice *d, int width, view_kind kind) {
    view v = {.width = width,
              .start = (int64_t)sizeof memory / 2 + (int64_t)dice_between(d, -40, 40) * 8 +
                       (int64_t)dice_between(d, 0, 7) * width};
    int64_t reach = 0;
    for (int i = 0, turn = kind == DENSE ? 0 : dice_between(d, 0, 2); i < RANK; i++) {
        int at = (RANK - 1 - i + turn) % RANK;
        v.shape[at] = dice_chance(d, 2) ? 0 : dice_between(d, 1, 4);
        int64_t stride = kind == ANY ? dice_between(d, 0, 30)
                                     : reach + 1 + (kind == NESTED ? DICE_INT(d, 0, 1, 2, 9) : 0);
        reach += v.shape[at] ? stride * (v.shape[at] - 1) : 0;
        v.strides[at] = kind != DENSE && dice_chance(d, 30) ? -stride : stride;
        if (kind != DENSE && v.shape[at] == 1 && dice_chance(d, 30))
            v.strides[at] = kind == ANY ? INT64_MAX : 0;
    }
    return v;
}

typedef struct signature {
    int inputs, count, widths[MOST_TENSORS];
    bool is_dense[MOST_TENSORS];
} signature;

static tn_module *compile_signature(const signature *s, int threads) {
    tn_context *c = test_context();
    tn_text text = {0}, body = {0};
    for (int t = 0; t < s->count; t++) {
        const char *before = !t ? "kernel f(" : t == s->inputs ? ") -> (" : ", ";
        tn_append(c, &text, "%sT%d: u%d[a%d, b%d, c%d]", before, t, 8 * s->widths[t], t, t, t);
        if (!s->is_dense[t])
            tn_append(c, &text, " strides(p%d, q%d, r%d)", t, t, t);
        if (t >= s->inputs)
            tn_append(c, &body, "T%d[i, j, k] = 1 ", t);
    }
    return compile_text(test_format("%s) { %s }", text.items, body.items),
                        &(tn_options){.threads = threads});
}

/* Calls plainly and with DLPack. The pair at fault is the first by output, and then by partner. */
static bool check_call(const tn_module *m, const signature *s, view *views) {
    const char *fault = NULL;
    void *arguments[MOST_TENSORS * (1 + 2 * RANK)], **size = arguments + s->count;
    DLTensor tensors[MOST_TENSORS];
    const DLTensor *list[MOST_TENSORS];
    for (int t = 0; t < s->count; t++) {
        view *v = &views[t];
        for (int other = 0; t >= s->inputs && other < t && !fault; other++)
            if (share_a_byte(v, &views[other]))
                fault = test_format("f: argument 'T%d' overlaps 'T%d'", t, other);
        arguments[t] = memory + v->start;
        for (int i = 0; i < (s->is_dense[t] ? RANK : 2 * RANK); i++)
            *size++ = i < RANK ? &v->shape[i] : &v->strides[i - RANK];
        DLDataType type = {kDLUInt, (uint8_t)(8 * v->width), 1};
        tensors[t] = (DLTensor){arguments[t], {kDLCPU, 0}, RANK, type, v->shape, v->strides, 0};
        list[t] = &tensors[t];
    }
    memset(memory, 0, sizeof memory);
    tn_call_error error;
    assert_int_equal(tn_module_call(m, arguments), fault ? TN_ERROR_OVERLAP : TN_OK);
    assert_int_equal(tn_call(m, list, s->count, &error), fault ? TN_ERROR_OVERLAP : TN_OK);
    if (fault) {
        assert_string_equal(error.text, fault);
        assert_null(memchr(memory, 1, sizeof memory));
    }
    return fault;
}

TEST(refuses_just_the_views_that_share_a_byte) {
    enum { CALLS = 2000 };
    static const signature signatures[] = {
        {1, 2, {4, 4}, {0}},
        {1, 2, {1, 8}, {0}},
        {1, 2, {8, 2}, {true, false}},
        {2, 4, {2, 1, 1, 4}, {false, true, true, false}},
        {4, 8, {1, 2, 1, 1, 1, 2, 1, 1}, {true, false, true, true, true, false, true, true}}};
    dice d = {.seed = 1};
    for (int i = 0; i < TN_COUNT(signatures); i++) {
        const signature *s = &signatures[i];
        tn_module *m = compile_signature(s, i % 2);
        int refusals = 0;
        for (int call = 0; call < CALLS; call++) {
            view views[MOST_TENSORS];
            for (int t = 0; t < s->count; t++)
                views[t] = random_view(&d, s->widths[t],
                                       s->is_dense[t]  ? DENSE
                                       : t < s->inputs ? ANY
                                                       : NESTED);
            refusals += check_call(m, s, views);
        }
        assert_in_range(refusals, CALLS / 20, CALLS - CALLS / 20);
        tn_module_free(m);
    }
}

/* A call that passes the checks then finds no memory for its temporary, and touches nothing. So
 * these tensors need no memory behind them. */
static bool is_refused(const tn_module *m, int64_t offset, int64_t rows, int64_t columns,
                       const int64_t strides[4]) {
    int64_t sizes[] = {rows, columns, strides[0], strides[1], strides[2], strides[3], 1LL << 47};
    void *arguments[3 + TN_COUNT(sizes)] = {memory + 8, memory + 8 + 4 * offset, memory};
    for (int i = 0; i < TN_COUNT(sizes); i++)
        arguments[3 + i] = &sizes[i];
    int result = tn_module_call(m, arguments);
    assert_true(result == TN_ERROR_OVERLAP || result == TN_ERROR_MEMORY);
    return result == TN_ERROR_OVERLAP;
}

TEST(is_exact_for_large_views_with_equal_strides) {
    tn_module *m =
        compile_text("kernel f(X: f32[M, N] strides(a, b)) -> (Y: f32[M, N] strides(c, d),"
                     "  Z: f32[L / L]) {"
                     "  Y[i, j] = X[i, j]  T[i in L] = f32(i)  Z[i] = sum(T[r] for r in L) }"
                     "schedule f { T.compute_root() }",
                     NULL);
    enum { LARGE = 1000000 };
    const int64_t blocks[] = {LARGE, 1, LARGE, 1}, evens[] = {2 * LARGE + 1, 2, 2 * LARGE + 1, 2};
    for (int64_t offset = 0; offset < 100; offset++) {
        assert_int_equal(is_refused(m, offset, LARGE, 50, blocks), offset < 50);
        assert_int_equal(is_refused(m, offset, 1, LARGE, evens), offset % 2 == 0);
        assert_int_equal(is_refused(m, offset, LARGE, LARGE, evens), offset != 1);
    }
    /* Even and odd elements at unrelated strides: the search gives up, and accepts them. */
    assert_false(is_refused(m, 1, 1LL << 40, 1, (int64_t[]){4, 1, 6, 1}));
    tn_module_free(m);
}

TEST(run_checks_the_tensors_that_it_is_given) {
    tn_module *m = compile_text("kernel f(W: const i32[1], X: i32[4] strides(s)) -> "
                                "(Y: i32[4] strides(s)) { Y[i] = W[0] * X[i] }",
                                NULL);
    int32_t data[16] = {3, 0, 5};
    int64_t stride = 2;
    void *prepared = NULL;
    assert_int_equal(tn_module_prepare(m, &prepared, (void *[]){data}), TN_OK);
    assert_int_equal(tn_module_run(m, prepared, (void *[]){data, data + 6, &stride}),
                     TN_ERROR_OVERLAP);
    assert_int_equal(tn_module_run(m, prepared, (void *[]){data, data + 1, &stride}), TN_OK);
    assert_int_equal(data[3], 15);
    tn_module_release(m, prepared);
    tn_module_free(m);
}

TEST(many_const_inputs_are_prepared) {
    enum { INPUTS = 40 };
    tn_text text = {0}, body = {0};
    int32_t data[INPUTS], total = 0;
    int64_t sizes[INPUTS];
    void *arguments[2 * INPUTS], *prepared = NULL;
    for (int i = 0; i < INPUTS; i++) {
        tn_append(test_context(), &text, "%sW%d: const i32[N%d]", i ? ", " : "", i, i);
        tn_append(test_context(), &body, " + W%d[N%d - 1]", i, i);
        sizes[i] = data[i] = i + 1;
        arguments[i] = data;
        arguments[INPUTS + i] = &sizes[i];
    }
    tn_module *m = compile_text(
        test_format("kernel f(%s) -> (Y: i32[]) { Y[] = 0%s }", text.items, body.items), NULL);
    assert_int_equal(tn_module_prepare(m, &prepared, arguments), TN_OK);
    memset(data, 0, sizeof data);
    assert_int_equal(tn_module_run(m, prepared, (void *[]){&total}), TN_OK);
    assert_int_equal(total, INPUTS * (INPUTS + 1) / 2);
    tn_module_release(m, prepared);
    tn_module_free(m);
}

static size_t code_length(int outputs) {
    tn_text text = {0}, body = {0};
    for (int i = 0; i < outputs; i++) {
        tn_append(test_context(), &text, "%sY%d: f32[N]", i ? ", " : "", i);
        tn_append(test_context(), &body, "Y%d[i] = X[i] + %d ", i, i);
    }
    const char *kernel = test_format("kernel f(X: f32[N]) -> (%s) { %s }", text.items, body.items);
    return strlen(expect_shown(TN_SHOW_LLVM, .kernel = kernel, .sizes = "N=64"));
}

/* Its entry keeps the parameters in memory, and leaves its only stage to a function. */
TEST(a_kernel_with_many_parameters_is_checked_and_runs) {
    enum { INPUTS = 100 };
    tn_text text = {0};
    int32_t data[2 * INPUTS + 2];
    int64_t size = 2;
    void *arguments[INPUTS + 3] = {&(int8_t){-3}, [INPUTS + 2] = &size};
    for (int i = 0; i < INPUTS; i++) {
        tn_append(test_context(), &text, ", X%d: i32[N]", i);
        arguments[1 + i] = data + 2 * (size_t)i;
    }
    for (int i = 0; i < TN_COUNT(data); i++)
        data[i] = i;
    tn_module *m = compile_text(
        test_format("kernel f(s: i8%s) -> (Y: i32[N]) { Y[i] = i32(s) * X1[i] + X99[i] }",
                    text.items),
        NULL);
    for (int at = 0; at < TN_COUNT(data) - 1; at++) {
        arguments[1 + INPUTS] = data + at;
        assert_int_equal(tn_module_call(m, arguments), at < 2 * INPUTS ? TN_ERROR_OVERLAP : TN_OK);
    }
    assert_int_equal(data[TN_COUNT(data) - 1], -3 * 3 + 199);
    tn_module_free(m);
}

TEST(code_grows_in_step_with_the_number_of_outputs) {
    assert_in_range(code_length(120), 0, 5 * code_length(30));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refuses_just_the_views_that_share_a_byte),
        cmocka_unit_test(is_exact_for_large_views_with_equal_strides),
        cmocka_unit_test(run_checks_the_tensors_that_it_is_given),
        cmocka_unit_test(a_kernel_with_many_parameters_is_checked_and_runs),
        cmocka_unit_test(many_const_inputs_are_prepared),
        cmocka_unit_test(code_grows_in_step_with_the_number_of_outputs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
