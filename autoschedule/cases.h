/* From a kernel's schedules to the cases that are compiled. */
#ifndef TN_AUTOSCHEDULE_CASES_H
#define TN_AUTOSCHEDULE_CASES_H

#include "autoschedule/autoschedule.h"
#include "lower/lower.h"

/* The sizes of the only call that will be made, as a test of each `when`. */
typedef struct tn_probe {
    bool (*holds)(const void *data, const tn_term *when);
    const void *data;
} tn_probe;

typedef struct tn_case_options {
    tn_scheduler_options scheduler;
    tn_probe probe;     /* if it is given, only the cases that hold for it are made */
    bool ignores_tests; /* the written schedules get no knowledge from their `when`s */
} tn_case_options;

/* There is a case for each schedule that can apply, the automatic one last, and one more for each
 * arm inside it. `completed` gets those schedules with the automatic steps written out. */
tn_cases tn_make_cases(const tn_pipeline *general, tn_schedules schedules, tn_case_options options,
                       tn_schedules *completed);

/* Typical sizes among those for which the test holds. */
tn_size_guesses tn_guess_sizes(const tn_pipeline *general, const tn_node *test);

/* The steps that rewrite whole statements, of the tensors that the `written` steps do not name. */
tn_steps tn_choose_statement_steps(const tn_pipeline *general, tn_steps written,
                                   tn_size_guesses sizes);

/* That the last stride of each output, and perhaps of each input, is 1; or null if none is open. */
const tn_term *tn_test_for_dense_rows(const tn_pipeline *general, bool of_inputs_too);

/* Those of the classes, from the first on, that are worth their code. `typical` has the automatic
 * steps for all other sizes. */
tn_size_classes tn_afford_classes(const tn_pipeline *general, tn_schedule typical,
                                  tn_size_classes classes, tn_case_options options);

/* The schedule with an empty arm for each class, and the steps that they replace in an `else`. */
tn_schedule tn_add_class_arms(tn_context *c, tn_schedule typical, tn_size_classes classes);

#endif
