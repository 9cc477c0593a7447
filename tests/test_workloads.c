/* What `check`, `bench` and `tune` work out about a kernel: its cost, its inputs, its errors,
 * and the limits of the machine that its speed is compared with. */
#include "driver/workload/inputs.h"
#include "driver/workload/limits.h"
#include "driver/workload/timing.h"
#include "driver/workload/work.h"
#include "tests/support/emulation.h"
#include "tests/support/expect.h"
#include "tests/support/listing.h"
#include "tools/checker/tolerance.h"

#include <math.h>
#include <tenon/dsl.h>

typedef struct job {
    const char *settings;
    void (*look)(tn_workload *w, void *result);
    void *result;
} job;

static void make_workload(tn_compilation *compilation, void *data) {
    const job *j = data;
    tn_context *c = &compilation->context;
    tn_request request = tn_request_for(compilation, tn_jit_target(compilation));
    listing given = listing_parse(c, j->settings);
    tn_settings settings = {0};
    TN_EACH (each, given)
        TN_PUSH(c, settings, (tn_setting){each.name, each.values.items[0]});
    tn_workload w = tn_workload_begin(c, &request, settings);
    tn_workload_prepare_timing(&w);
    j->look(&w, j->result);
}

static void look_at(const char *text, job j) {
    tn_kernel *kernel = tn_kernel_parse(test_format("kernel f%s", text));
    tn_compile(&kernel, 1, NULL, make_workload, &j);
    assert_string_equal(tn_error(kernel) ? tn_error(kernel) : "", "");
    tn_kernel_free(kernel);
}

static void get_work(tn_workload *w, void *result) {
    *(tn_work *)result = tn_workload_work(w);
}

static tn_work work_of(const char *text, const char *settings) {
    tn_work work = {0};
    look_at(text, (job){settings, get_work, &work});
    return work;
}

#define SPARSE                                                                                     \
    "(P: i32[M + 1], J: i32[Z], x: f32[N]) -> (y: f32[M]) { y[i] = "                               \
    "sum(x[clamp(i64(J[p]), 0, N - 1)] for p in max(i64(P[i]), 0)..min(i64(P[i + 1]), Z)) }"

TEST(work_follows_ranges_and_loops) {
    const char *triangle = "(L: f32[N, N]) -> (y: f32[N]) { y[i] = sum(L[i, k] for k in i + 1) }";
    assert_int_equal(work_of(triangle, "N=100").operations, 5050);
    assert_int_equal(work_of(SPARSE, "M=30 Z=1000 N=500").points, 1000);
    assert_int_equal(
        work_of("(n: i64) -> (U: f32[N]) { for t in n { U[i in 1..N] += U[i - 1] } }", "n=7 N=11")
            .operations,
        70);
    assert_int_equal(
        work_of(
            "(X: f32[N]) -> (Y: f32[N]) { E[x] = X[reflect(x, N)]  Y[x] = E[x - 2] + E[x + 1] }",
            "N=10")
            .points,
        23);
    assert_int_equal(work_of("(X: u8[T]) -> (C: u8[S]) { C[t in 0..T] = X[t] }", "T=3 S=900").bytes,
                     6);
    double cube =
        work_of("() -> (Y: i64[]) { for a in 100000, b in a, c in b { Y[] += 1 } }", "").points;
    assert_true(fabs(cube / (1e15 / 6) - 1) < 1e-3);
}

static void expect_valid_positions(tn_workload *w, void *unused) {
    (void)unused;
    const int32_t *offsets = (int32_t *)w->operands[0].origin,
                  *columns = (int32_t *)w->operands[1].origin;
    int32_t greatest = 0;
    for (int i = 0; i < 30; i++)
        assert_in_range(offsets[i + 1] - offsets[i], 0, 70);
    for (int p = 0; p < 1000; p++) {
        assert_in_range(columns[p], 0, 499);
        greatest = columns[p] > greatest ? columns[p] : greatest;
    }
    assert_in_range(greatest, 450, 499);
}

TEST(offsets_rise_and_indices_cover_their_dimension) {
    look_at(SPARSE, (job){"M=30 Z=1000 N=500", expect_valid_positions, NULL});
}

enum { MOST_DRIFT = 40 };

static int calls;

/* Stands for the kernel `Y[] += 1`. */
static void count_call(void *data) {
    const tn_runner *runner = data;
    float *y = (float *)runner->workload->operands[0].origin;
    assert_true(++*y < MOST_DRIFT);
    calls++;
}

static void time_a_counter(tn_workload *w, void *unused) {
    (void)unused;
    tn_stopwatch watch = tn_runner_stopwatch(&(tn_runner){.workload = w});
    watch.job = count_call;
    for (int batch = 0; batch < MOST_DRIFT; batch++)
        tn_time_batch(&watch);
}

TEST(timing_does_not_let_an_output_drift) {
    look_at("() -> (Y: f32[]) { Y[] += 1 }", (job){"", time_a_counter, NULL});
    assert_true(calls >= MOST_DRIFT);
}

typedef struct bounded {
    tn_ball ball;
    const char *sources;
} bounded;

/* Of the last output's first element, with 1, -1, 1, ... times a third in the first input. */
static void bound_first_element(tn_workload *w, void *result) {
    const tn_parameters parameters = w->request.kernel->parameters;
    const tn_array *output = parameters.items[parameters.count - 1].array;
    for (int64_t n = 0; n < w->operands[0].shape.count; n++)
        tn_element_set(TN_F32, tn_operand_element(&w->operands[0], n), (n % 2 ? -1 : 1) / 3.0);
    tn_error_bounds *bounds = tn_bound_errors(w);
    tn_ball ball = tn_ball_of(bounds, output, 0);
    *(bounded *)result = (bounded){ball, test_format("%s", tn_sources_text(bounds, output, 0))};
}

static bounded bounds_of(const char *body) {
    bounded result = {0};
    look_at(test_format("(X: f32[1000]) -> (Y: f32[2]) { %s }", body),
            (job){"", bound_first_element, &result});
    return result;
}

TEST(a_running_total_may_err_as_much_as_a_sum) {
    double radius = bounds_of("Y[0] = sum(X[k] for k in 1000)").ball.radius;
    const char *const totals[] = {
        "Y[0] = 0  for k in 1000 { Y[0] += X[k] }",
        "Y[0] = 0  for k in 1000 { Y[0] = Y[0] - X[k] }",
        "Y[0] = 0  for k in 10 { Y[0] += sum(X[100 * k + j] for j in 100) }",
        "T[k in 1000] = X[k]  for k in 1..1000 { T[k] += T[k - 1] }  Y[0] = T[999]"};
    for (int i = 0; i < TN_COUNT(totals); i++)
        assert_true(fabs(bounds_of(totals[i]).ball.radius / radius - 1) < 0.01);
    assert_true(bounds_of("for t in 500 { Y[i] = (Y[0] + Y[1]) * 0.25 + X[0] }").ball.radius <
                1e-5);
    assert_true(isinf(bounds_of("for k in 9 { Y[clamp(i64(X[0] * 3), 0, 1)] += 1 }").ball.radius));
}

TEST(an_element_is_traced_through_what_was_overwritten) {
    assert_string_equal(bounds_of("T[k in 9] = X[k]  E[k] = pad(T[k + 1], 0)  T[k] = X[k + 100]"
                                  "Y[0] = E[2]  for t in 4..6 { Y[0] = Y[0] * T[t] }")
                            .sources,
                        "\n  X[105] = -0.333333343, X[104] = 0.333333343, X[3] = -0.333333343");
    bounded kept = bounds_of("Y[1] = X[0] * 3");
    assert_true(kept.ball.radius == 0);
    expect_contains(kept.sources, "should keep its value");
}

/* A limit that skipped some of its work would be too high. */
TEST(each_copy_limit_moves_every_byte) {
    enum { ROOM = 1100, TASKS = 3 };
    static const int64_t lengths[] = {5, 100, 1000};
    char from[ROOM];
    for (int i = 0; i < ROOM; i++)
        from[i] = (char)(i % 101 + 1);
    tn_compilation compilation = {0};
    for (int trial_at = 0; trial_at < TN_COPY_WAYS * TN_COUNT(lengths); trial_at++) {
        int64_t bytes = lengths[trial_at / TN_COPY_WAYS];
        _Alignas(64) char to[ROOM] = {0};
        tn_limit copy = tn_copy_limit(&compilation, (tn_copy_way)(trial_at % TN_COPY_WAYS), to + 7,
                                      from, bytes, TASKS);
        for (int task = 0; task < TASKS; task++)
            copy.task(copy.closure, task, task + 1, 0);
        assert_memory_equal(to + 7, from, (size_t)bytes);
        assert_true(!to[6] && !to[7 + bytes] && copy.work == (double)bytes);
    }
    tn_compilation_end(&compilation);
}

TEST(the_peak_takes_the_widest_instruction_for_its_type) {
    if (!target_runs_here("x86-64-v3"))
        skip();
    static const struct {
        tn_type type;
        const char *name;
        int products;
    } peaks[] = {
        {TN_F64, "FMA on 4 x f64", 4}, {TN_BF16, "FMA on 8 x f32", 8}, {TN_U8, "pmaddwd_256", 16}};
    tn_compilation compilation = {.options.target = "x86-64-v3"};
    for (int i = 0; i < TN_COUNT(peaks); i++) {
        tn_limit peak = tn_peak_limit(&compilation, peaks[i].type, 1);
        peak.task(peak.closure, 0, 1, 0);
        assert_string_equal(peak.name, peaks[i].name);
        assert_true(peak.work == 2.0 * 1200000 * peaks[i].products);
    }
    tn_compilation_end(&compilation);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(work_follows_ranges_and_loops),
        cmocka_unit_test(offsets_rise_and_indices_cover_their_dimension),
        cmocka_unit_test(timing_does_not_let_an_output_drift),
        cmocka_unit_test(a_running_total_may_err_as_much_as_a_sum),
        cmocka_unit_test(an_element_is_traced_through_what_was_overwritten),
        cmocka_unit_test(each_copy_limit_moves_every_byte),
        cmocka_unit_test(the_peak_takes_the_widest_instruction_for_its_type),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
