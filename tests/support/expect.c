#include "tests/support/expect.h"

#include "tests/support/emulation.h"
#include "tests/support/text_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct queue {
    const char *target;
    TN_LIST(trial) trials;
    TN_LIST(tn_place) places;
} queue;

static TN_LIST(queue) queues;

tn_context *test_context(void) {
    static tn_context context;
    return &context;
}

int count_occurrences(const char *text, const char *part) {
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

int number_from_environment(const char *name, int usual) {
    const char *value = getenv(name);
    return value ? (int)strtol(value, NULL, 10) : usual;
}

static void describe(tn_place where, const trial *t, const char *problem) {
    fprintf(stderr, "%s:%d: %s\n# target: %s\n# sizes%s: %s\n%.4000s\n", where.file, where.line,
            problem, t->target ? t->target : "host", t->at_run_time ? ", at run time" : "",
            t->sizes ? t->sizes : "", trial_text(test_context(), t));
}

static void require(bool condition, tn_place where, const trial *t, const char *problem) {
    if (!condition) {
        describe(where, t, problem);
        _fail(where.file, where.line);
    }
}

static void report_unrun(const queue *q, const char *cause) {
    fprintf(stderr, "%s:%d: %d trials for %s were not run, as %s\n", q->places.items[0].file,
            q->places.items[0].line, q->trials.count, q->target, cause);
}

static void fail_if_any_is_queued(void) {
    TN_EACH (q, queues)
        report_unrun(&q, "test_under_emulation is not the last test");
    if (queues.count) {
        fflush(NULL);
        _exit(EXIT_FAILURE);
    }
}

static void put_off(tn_place where, trial t) {
    static bool is_watched;
    if (!is_watched)
        assert_int_equal(atexit(fail_if_any_is_queued), 0);
    is_watched = true;
    int at = 0;
    while (at < queues.count && strcmp(queues.items[at].target, t.target) != 0)
        at++;
    if (at == queues.count)
        TN_PUSH(test_context(), queues, (queue){.target = t.target});
    TN_PUSH(test_context(), queues.items[at].trials, t);
    TN_PUSH(test_context(), queues.items[at].places, where);
}

void expect_trial_at(tn_place where, trial t) {
    if (t.target && !target_runs_here(t.target)) {
        put_off(where, t);
        return;
    }
    outcome o = trial_run(&t);
    require(o.verdict == VERDICT_AGREES, where, &t, o.message);
}

void expect_both_ways_at(tn_place where, trial t) {
    expect_trial_at(where, t);
    t.at_run_time = true;
    expect_trial_at(where, t);
}

void expect_everywhere_at(tn_place where, trial t) {
    static const char *const targets[] = {"host", "x86-64", "x86-64-v3", "aarch64",
                                          "aarch64:neoverse-v2"};
    for (int i = 0; i < TN_COUNT(targets); i++) {
        t.target = targets[i];
        expect_trial_at(where, t);
    }
}

static int count_failures(const queue *q) {
    if (!emulation_is_possible(q->target)) {
        report_unrun(q, "qemu-user, its model of that CPU or a C compiler for it is missing");
        return q->trials.count;
    }
    outcome *outcomes = TN_NEW(test_context(), outcome, q->trials.count);
    emulation_run(q->trials.items, q->trials.count, outcomes);
    int failures = 0;
    TN_EACH (t, q->trials)
        if (outcomes[t_at].verdict != VERDICT_AGREES) {
            describe(q->places.items[t_at], &t, outcomes[t_at].message);
            failures++;
        }
    return failures;
}

void test_under_emulation(void **state) {
    (void)state;
    int failures = 0;
    TN_EACH (q, queues)
        failures += count_failures(&q);
    queues.count = 0;
    assert_int_equal(failures, 0);
}

const char *expect_refusal_at(tn_place where, const char *part, trial t) {
    const char *shown;
    outcome o = trial_show(test_context(), &t, TN_SHOW_LLVM, &shown);
    require(o.verdict == VERDICT_REFUSED && strstr(o.message, part), where, &t,
            test_format("expected a refusal with \"%s\", but got: %s", part,
                        o.verdict == VERDICT_AGREES ? "none" : o.message));
    return test_format("%s", o.message);
}

const char *expect_shown_at(tn_place where, tn_view view, trial t) {
    const char *shown;
    outcome o = trial_show(test_context(), &t, view, &shown);
    require(o.verdict == VERDICT_AGREES, where, &t, o.message);
    return shown;
}

void expect_contains_at(tn_place where, const char *text, const char *part) {
    if (!text || !strstr(text, part)) {
        fprintf(stderr, "expected \"%s\" in:\n%.4000s\n", part, text ? text : "(null)");
        _fail(where.file, where.line);
    }
}

void expect_lacks_at(tn_place where, const char *text, const char *part) {
    if (!text || strstr(text, part)) {
        fprintf(stderr, "expected no \"%s\" in:\n%.4000s\n", part, text ? text : "(null)");
        _fail(where.file, where.line);
    }
}

void expect_in_order_at(tn_place where, const char *text, const char *first, const char *second) {
    const char *end = strstr(text, second);
    expect_contains_at(where, text, second);
    expect_contains_at(where, test_format("%.*s", end ? (int)(end - text) : 0, text), first);
}

void expect_golden_at(tn_place where, const char *name, const char *text) {
    const char *path = test_format("%s/%s", TENON_SOURCE_DIR, name);
    if (getenv("TENON_UPDATE_GOLDEN"))
        assert_true(text_file_write(path, text));
    const char *golden = text_file_read(test_context(), path);
    if (!golden || strcmp(golden, text) != 0) {
        size_t same = 0;
        while (golden && golden[same] == text[same])
            same++;
        fprintf(
            stderr,
            "%s should go on as follows from byte %zu; TENON_UPDATE_GOLDEN=1 updates it\n%.600s\n",
            path, same, text + same);
        _fail(where.file, where.line);
    }
}
