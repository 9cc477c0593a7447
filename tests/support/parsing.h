/* Assertions on the text form, which need no compiler behind it. */
#ifndef TESTS_SUPPORT_PARSING_H
#define TESTS_SUPPORT_PARSING_H

#include "tests/fuzz/round_trip.h"
#include "tests/support/expect.h"

#include <string.h>
#include <tenon/tenon.h>

/* The text that the kernel prints as, or else its whole error. Frees the kernel. */
static inline const char *outcome_of(tn_kernel *kernel) {
    const char *text = tn_kernel_text(kernel);
    text = test_format("%s", text ? text : tn_error(kernel));
    tn_kernel_free(kernel);
    return text;
}

/* The kernel prints as `text`, which parses to the same kernel. Frees the kernel. */
static inline void expect_printed(tn_kernel *kernel, const char *text) {
    bool survives = survives_round_trip(kernel);
    assert_string_equal(outcome_of(kernel), text);
    assert_true(survives);
}

/* Likewise for any text that means the same. */
static inline void expect_same(tn_kernel *kernel, const char *text) {
    expect_printed(kernel, outcome_of(tn_kernel_parse(text)));
}

/* The first line of an error in text, without its place. */
static inline const char *cause_of(const char *error) {
    const char *cause = error ? strstr(error, ": error: ") : NULL;
    if (!cause)
        return test_format("no error in text, but: %s", error ? error : "");
    cause += strlen(": error: ");
    return test_format("%.*s", (int)strcspn(cause, "\n"), cause);
}

/* `count` copies of a pattern, in which @ is the number of the copy and ~ that of the
 * one before. */
static inline const char *repeat(const char *pattern, int count) {
    tn_text text = {0};
    for (int i = 1; i <= count; i++) {
        for (const char *at = pattern; *at; at++) {
            if (*at == '@' || *at == '~')
                tn_append(test_context(), &text, "%d", i - (*at == '~'));
            else
                TN_PUSH(test_context(), text, *at);
        }
    }
    TN_PUSH(test_context(), text, '\0');
    return text.items;
}

#define expect_cause(text, cause)                                                                  \
    assert_string_equal(cause_of(outcome_of(tn_kernel_parse(text))), cause)

typedef struct text_refusal {
    const char *text, *cause;
} text_refusal;

static inline void expect_causes(const char *before, const text_refusal *cases, int count,
                                 const char *after) {
    for (int i = 0; i < count; i++)
        expect_cause(test_format("%s%s%s", before, cases[i].text, after), cases[i].cause);
}

#endif
