/* cmocka assertions about kernels. Most take the fields of a trial (trial.h):
 *
 *   expect_trial(.kernel = ROTATE, .inputs = "A = 10 20 30 40", .outputs = "B = 40 10 20 30"); */
#ifndef TESTS_SUPPORT_EXPECT_H
#define TESTS_SUPPORT_EXPECT_H

#include "tests/support/trial.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)
#define TEST_PLACE ((tn_place){__FILE__, __LINE__, 0})

/* The compiled kernel agrees with the interpreter. */
#define expect_trial(...) expect_trial_at(TEST_PLACE, (trial){__VA_ARGS__})
#define expect_matches_interpreter(text, steps, size_list)                                         \
    expect_trial(.kernel = (text), .schedule = (steps), .sizes = (size_list))
#define expect_values(text, input_list, output_list)                                               \
    expect_trial(.kernel = (text), .inputs = (input_list), .outputs = (output_list))

/* Likewise, once with the sizes fixed and once with them passed at run time. */
#define expect_both_ways(...) expect_both_ways_at(TEST_PLACE, (trial){__VA_ARGS__})
#define expect_steps(text, steps, size_list)                                                       \
    expect_both_ways(.kernel = (text), .schedule = (steps), .sizes = (size_list))

/* Likewise for each kind of target. A trial whose target does not run here is put off until
 * test_under_emulation, which the program must list as its last test. One that is never run fails
 * the program. */
#define expect_everywhere(...) expect_everywhere_at(TEST_PLACE, (trial){__VA_ARGS__})
void test_under_emulation(void **state);

/* The kernel is refused, with `part` in the message, which is returned. */
#define expect_refusal_of(part, ...) expect_refusal_at(TEST_PLACE, part, (trial){__VA_ARGS__})
#define expect_refusal(text, steps, part)                                                          \
    expect_refusal_of(part, .kernel = (text), .schedule = (steps))

/* The kernel compiles; gives what tn_show does. */
#define expect_shown(view, ...) expect_shown_at(TEST_PLACE, view, (trial){__VA_ARGS__})

#define expect_contains(text, part) expect_contains_at(TEST_PLACE, text, part)
#define expect_lacks(text, part) expect_lacks_at(TEST_PLACE, text, part)
/* Both parts occur, and `first` does so first. */
#define expect_in_order(text, first, second) expect_in_order_at(TEST_PLACE, text, first, second)

/* The text equals that file of the source tree, or with TENON_UPDATE_GOLDEN=1 replaces it. */
#define expect_golden(name, text) expect_golden_at(TEST_PLACE, name, text)

int count_occurrences(const char *text, const char *part);

/* The environment variable's value if it is set, which is how a longer run is asked for. */
int number_from_environment(const char *name, int usual);

/* Memory that lasts as long as the program. */
tn_context *test_context(void);
#define test_format(...) tn_format(test_context(), __VA_ARGS__)

void expect_trial_at(tn_place where, trial t);
void expect_both_ways_at(tn_place where, trial t);
void expect_everywhere_at(tn_place where, trial t);
const char *expect_refusal_at(tn_place where, const char *part, trial t);
const char *expect_shown_at(tn_place where, tn_view view, trial t);
void expect_contains_at(tn_place where, const char *text, const char *part);
void expect_lacks_at(tn_place where, const char *text, const char *part);
void expect_in_order_at(tn_place where, const char *text, const char *first, const char *second);
void expect_golden_at(tn_place where, const char *name, const char *text);

#endif
