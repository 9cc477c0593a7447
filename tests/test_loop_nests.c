/* The loop nests in the manual are golden: each is what its schedule really gives.
 * TENON_UPDATE_GOLDEN=1 writes them anew. */
#include "tests/support/expect.h"
#include "tests/support/modules.h"
#include "tests/support/text_file.h"

#include <stdio.h>
#include <string.h>
#include <tenon/tenon.h>

static const char FENCE_END[] = "\n```\n";

typedef struct block {
    const char *start, *end, *text;
    bool is_kernel;
} block;

static bool next_block(const char *from, block *b) {
    const char *fence = strstr(from, "\n```");
    if (!fence)
        return false;
    b->is_kernel = !strncmp(fence, "\n```tn\n", strlen("\n```tn\n"));
    b->start = strchr(fence + 1, '\n') + 1;
    b->end = strstr(b->start - 1, FENCE_END) + 1;
    b->text = test_format("%.*s", (int)(b->end - b->start), b->start);
    return true;
}

/* The loops, or the refusal. What is accepted must be right too. */
static const char *result_of(const char *kernel, const char *schedule) {
    trial t = {.kernel = test_format("%s%s", kernel, schedule), .target = "x86-64-v3"};
    const char *loops;
    outcome o = trial_show(test_context(), &t, TN_SHOW_LOOPS, &loops);
    if (o.verdict == VERDICT_REFUSED)
        return test_format("%s\n", strstr(o.message, "error: "));
    t.target = NULL;
    expect_trial_at(TEST_PLACE, t);
    return loops;
}

/* A block that is a schedule belongs to the kernel before it, and the next block is its result. */
static void expect_page(const char *name, int least_count) {
    const char *page = text_file_read(test_context(), test_format("%s/%s", TENON_SOURCE_DIR, name));
    assert_non_null(page);
    const char *kernel = "", *schedule = NULL, *copied = page;
    tn_text fresh = {0};
    int count = 0;
    for (block b = {.end = page}; next_block(b.end + 1, &b);) {
        if (schedule) {
            tn_append(test_context(), &fresh, "%.*s%s", (int)(b.start - copied), copied,
                      result_of(kernel, schedule));
            copied = b.end;
            count++;
        }
        kernel = b.is_kernel ? b.text : kernel;
        schedule = strncmp(b.text, "schedule ", strlen("schedule ")) ? NULL : b.text;
    }
    tn_append(test_context(), &fresh, "%s", copied);
    expect_golden(name, fresh.items);
    assert_true(count >= least_count);
}

TEST(of_each_step) {
    expect_page("docs/schedules.md", 15);
}

TEST(of_intrinsics) {
    expect_page("docs/intrinsics.md", 2);
}

/* A block that starts with "# after PASS" is a part of what that pass makes of the
 * page's kernel. */
TEST(of_each_pass) {
    const char *page = text_file_read(test_context(), TENON_SOURCE_DIR "/docs/architecture.md");
    assert_non_null(page);
    tn_kernel *kernel = NULL;
    int count = 0;
    for (block b = {.end = page}; next_block(b.end + 1, &b);) {
        char pass[32];
        kernel = b.is_kernel && !kernel ? tn_kernel_parse(b.text) : kernel;
        if (sscanf(b.text, "# after %31s", pass) != 1)
            continue;
        expect_contains(tn_show_after(kernel, pass, &(tn_options){.target = "x86-64-v3"}),
                        strchr(b.text, '\n') + 1);
        count++;
    }
    assert_true(count >= 10);
    tn_kernel_free(kernel);
}

/* A case of its own sees an argument as a view, which has no size. */
TEST(of_a_run_time_stride) {
    expect_contains(show_after("entries",
                               "kernel f(X: f32[N] strides(s)) -> (Y: f32[N]) { Y[i] = X[i] + 1 }",
                               NULL),
                    "buffer X: f32[]");
}

TEST(of_a_gather) {
    expect_contains(show_after("vectorize",
                               "kernel f(X: f32[4, 1000], I: i32[4, 8]) -> (Y: f32[4, 8]) {"
                               "  Y[r, i] = X[r, clamp(I[r, i], 0, 999)] }",
                               "Y.vectorize(i)"),
                    "gather(X + 1000 * r, 1, ");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(of_a_run_time_stride), cmocka_unit_test(of_a_gather),
        cmocka_unit_test(of_each_step),         cmocka_unit_test(of_intrinsics),
        cmocka_unit_test(of_each_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
