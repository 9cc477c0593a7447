/* Recurrences, in which an element depends on earlier ones.
 *
 * A statement reads all that it needs before it stores anything, so its axes have no order. Order
 * comes from `for`, whose iterations run one after another. Write `for` around only what needs the
 * order, and leave the rest to axes, which Tenon is free to vectorize and to spread over threads.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/tenon.h>

/* Compiles a kernel, calls it once and prints its schedule. Ends the program on an error. */
static void run(const char *source, void *const *arguments) {
    tn_kernel *kernel = tn_kernel_parse(source);
    tn_module *module = tn_jit(kernel, NULL);
    int result = module ? tn_module_call(module, arguments) : TN_OK;
    if (!module || result != TN_OK) {
        fprintf(stderr, "%s\n", module ? tn_result_text(result) : tn_error(kernel));
        exit(1);
    }
    printf("\n%s%s", source, tn_show(kernel, TN_SHOW_SCHEDULE, NULL));
    tn_module_free(module);
    tn_kernel_free(kernel);
}

/* The same words mean two things. With `t` as an axis, each element adds its neighbour's old value.
 * With `t` in a `for`, it adds the new one, which makes a running total. */
static bool axis_or_for(void) {
    int32_t pairs[] = {1, 2, 3, 4}, totals[] = {1, 2, 3, 4};
    run("kernel pairs() -> (Y: i32[4]) { Y[t in 1..4] += Y[t - 1] }\n", (void *[]){pairs});
    run("kernel totals() -> (Y: i32[4]) { for t in 1..4 { Y[t] += Y[t - 1] } }\n",
        (void *[]){totals});
    return !memcmp(pairs, (int32_t[]){1, 3, 5, 7}, sizeof pairs) &&
           !memcmp(totals, (int32_t[]){1, 3, 6, 10}, sizeof totals);
}

/* A filter that feeds back, on 19 signals at once. The first statement is the stage `Y`, and the
 * second is `Y.update`. */
#define SMOOTH                                                                                     \
    "kernel smooth(X: i32[19, 50]) -> (Y: i32[19, 50]) {\n"                                        \
    "  Y[s, 0] = X[s, 0]\n"                                                                        \
    "  for t in 1..50 { Y[s, t] = (3 * Y[s, t - 1] + X[s, t]) / 4 }\n"                             \
    "}\n"
enum { SIGNALS = 19, SAMPLES = 50 };

/* Each sample waits for the one before, but the signals are independent. So the automatic schedule
 * gives each signal a vector lane, and keeps the last samples in a register. */
static bool many_signals(void) {
    static int32_t X[SIGNALS][SAMPLES], Y[SIGNALS][SAMPLES];
    for (int s = 0; s < SIGNALS; s++)
        for (int t = 0; t < SAMPLES; t++)
            X[s][t] = rand() % 1000;
    run(SMOOTH, (void *[]){X, Y});

    bool is_right = true;
    for (int s = 0; s < SIGNALS; s++)
        for (int t = 0, level = X[s][0]; t < SAMPLES; t++) {
            level = (3 * level + X[s][t]) / 4;
            is_right &= Y[s][t] == level;
        }
    return is_right;
}

/* A schedule cannot break a recurrence. Threads may share the signals, but not the samples. */
static bool accepts(const char *steps) {
    tn_kernel *kernel = tn_kernel_parse(SMOOTH);
    tn_add_schedule(kernel, steps);
    bool is_accepted = tn_show(kernel, TN_SHOW_SCHEDULE, NULL) != NULL;
    printf("\n%s\n%s\n", steps, is_accepted ? "is accepted" : tn_error(kernel));
    tn_kernel_free(kernel);
    return is_accepted;
}

static bool threads(void) {
    return accepts("Y.update.reorder(s, t); Y.update.parallel(s)") &&
           !accepts("Y.update.parallel(t)");
}

/* Steps in time. Each reads the whole of the step before, for which C would need two arrays and a
 * swap. Here that is Tenon's job. The two ends are never stored to, and keep the caller's values.
 */
static bool time_steps(void) {
    float heat[] = {0, 0, 0, 16, 0, 0, 8};
    const float expected[] = {0, 4, 0, 8, 2, 8, 8}; /* by way of 0, 0, 8, 0, 8, 4, 8 */
    int64_t steps = 2;
    run("kernel diffuse(steps: i64) -> (U: f32[7]) {\n"
        "  for t in steps { U[i in 1..6] = (U[i - 1] + U[i + 1]) / 2 }\n"
        "}\n",
        (void *[]){&steps, heat});

    bool is_right = true;
    for (int i = 0; i < 7; i++)
        is_right &= heat[i] == expected[i];
    return is_right;
}

/* Dynamic programming: the fewest edits that turn one word into another. A temporary's first
 * statement defines all of it, which here gives the first row and column. Both of the other loops
 * need their order, so they stay plain loops. */
static bool edit_distance(void) {
    char from[] = "kitten", to[] = "sitting";
    int64_t edits = 0;
    run("kernel distance(a: u8[6], b: u8[7]) -> (edits: i64[]) {\n"
        "  D[i in 7, j in 8] = i + j\n"
        "  for i in 6, j in 7 {\n"
        "    D[i + 1, j + 1] = min(D[i, j] + i64(a[i] != b[j]),\n"
        "                          min(D[i, j + 1], D[i + 1, j]) + 1)\n"
        "  }\n"
        "  edits[] = D[6, 7]\n"
        "}\n",
        (void *[]){from, to, &edits});
    printf("'%s' is %d edits from '%s'\n", to, (int)edits, from);
    return edits == 3;
}

int main(void) {
    bool is_right = axis_or_for() && many_signals() && threads() && time_steps() && edit_distance();
    printf("\n%s\n", is_right ? "All results are right" : "That result is wrong");
    return is_right ? 0 : 1;
}
