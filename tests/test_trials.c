/* The tests' own instruments: a trial must notice each way in which compiled code can go wrong. */
#include "tests/support/emulation.h"
#include "tests/support/expect.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static enum { RIGHT, WRONG_VALUE, FILLS_GAP, WRITES_BEFORE, READS_AFTER, VARIES } behaviour;

static void copy(const float *x, float *y) {
    static float drift;
    for (int n = 0; n < 4; n++)
        y[n + n] = x[n];
    switch (behaviour) {
    case RIGHT: break;
    case WRONG_VALUE: y[6] += 1; break;
    case FILLS_GAP: y[1] = 0; break;
    case WRITES_BEFORE: y[(uintptr_t)y % 4096 ? -1 : 0] = x[0]; break;
    case READS_AFTER: (void)((const volatile float *)x)[4]; break;
    case VARIES: y[0] += drift += 0x1p-10F; break;
    }
}

static outcome run(void) {
    return trial_run(&(trial){
        .kernel = "intrinsic move(x: f32[4]) -> (y: f32[4] strides(2)) extern(copy) { y[n] = x[n] }"
                  "kernel f(X: f32[4]) -> (Y: f32[4] strides(2)) { Y[i] = X[i] }",
        .schedule = "Y.tensorize(i, move)",
        .inputs = "X = 1 2 3 4",
        .tolerance = 0.1,
        .links = &(tn_link){"copy", (tn_function_pointer)copy},
        .link_count = 1});
}

TEST(wrong_and_stray_stores_are_faults) {
    static const char *const messages[] = {[WRONG_VALUE] = "Y[3] = 5 (#40a00000), not 4",
                                           [FILLS_GAP] = "stray write: between",
                                           [WRITES_BEFORE] = "stray write: beside",
                                           [VARIES] = "unsteady bits"};
    behaviour = RIGHT;
    assert_int_equal(run().verdict, VERDICT_AGREES);
    for (behaviour = RIGHT; behaviour <= VARIES; behaviour++) {
        if (!messages[behaviour])
            continue;
        outcome o = run();
        assert_int_equal(o.verdict, VERDICT_FAULTY);
        expect_contains(o.message, messages[behaviour]);
    }
}

TEST(a_read_past_the_end_meets_a_guard_page) {
    behaviour = READS_AFTER;
    pid_t child = fork();
    if (!child) {
        signal(SIGSEGV, SIG_DFL);
        run();
        _exit(0);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

TEST(listed_outputs_bind_the_interpreter_too) {
    outcome o = trial_run(
        &(trial){.kernel = "kernel f() -> (Y: u8[2]) { Y[i] = u8(i) }", .outputs = "Y = 0 2"});
    assert_int_equal(o.verdict, VERDICT_FAULTY);
    expect_contains(o.message, "the interpreter has Y[1] = 1, not 2");
}

/* The exit status of a program that queues a trial, and then runs `last` as its only test. */
static int status_after_queueing(CMUnitTestFunction last) {
    fflush(NULL);
    pid_t child = fork();
    if (!child) {
        /* Its failure must not read like this program's. */
        if (!freopen("/dev/null", "w", stdout) || !freopen("/dev/null", "w", stderr))
            abort();
        expect_trial(.kernel = "kernel f() -> (Y: u8[2]) { Y[i] = u8(i) }",
                     .target = target_runs_here("aarch64") ? "x86-64" : "aarch64");
        const struct CMUnitTest tests[] = {cmocka_unit_test(last)};
        exit(cmocka_run_group_tests(tests, NULL, NULL));
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static void emulate_without_tools(void **state) {
    setenv("PATH", TENON_SOURCE_DIR "/docs", 1);
    test_under_emulation(state);
}

TEST(a_queued_trial_that_is_not_run_is_a_failure) {
    assert_int_equal(status_after_queueing(test_under_emulation), 0);
    assert_int_equal(status_after_queueing(listed_outputs_bind_the_interpreter_too), 1);
    assert_int_equal(status_after_queueing(emulate_without_tools), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wrong_and_stray_stores_are_faults),
        cmocka_unit_test(a_read_past_the_end_meets_a_guard_page),
        cmocka_unit_test(listed_outputs_bind_the_interpreter_too),
        cmocka_unit_test(a_queued_trial_that_is_not_run_is_a_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
