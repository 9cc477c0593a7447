/* What is known of a kernel's speed without running it: measurements of its lowered code, priced by
 * the automatic scheduler's cost model. */
#ifndef TN_DRIVER_REPORT_H
#define TN_DRIVER_REPORT_H

#include "lower/lower.h"

/* A read or store whose lanes do not lie side by side. */
typedef struct tn_scattered_access {
    const char *tensor, *loop;
    int64_t step; /* in elements; 0 if it is uneven */
    bool is_store;
} tn_scattered_access;

/* Moving `loop` inside `other` would divide a stage's memory traffic by `gain`. */
typedef struct tn_better_order {
    const char *loop, *other;
    double gain;
} tn_better_order;

/* One stage, in one call. Cycles are those of all threads together, but for `elapsed`. */
typedef struct tn_stage_cost {
    tn_bounded_stage *b;
    double computing, moving, elapsed;
    double waiting; /* of `computing`: for the last addition to a total */
    double threads; /* that share it */
    int lanes;      /* in a register */
    double used_lanes;
    int registers;   /* that its busiest loop needs */
    double points;   /* that it computes, if it lies in another stage's loop */
    double elements; /* that it or, for a copy, its source has; 0 if unknown */
    double scratch_bytes;
    bool is_prepared; /* NAME_prepare computes it */
    TN_LIST(tn_scattered_access) scattered;
    tn_better_order better;
} tn_stage_cost;

typedef struct tn_case_cost {
    const tn_lowered_case *lowered;
    const tn_term *when;  /* the tests of its schedule and its arm; may be null */
    tn_steps steps;       /* that may apply to its stages */
    const int64_t *sizes; /* at which it was measured, by the id of the symbol */
    TN_LIST(tn_stage_cost *) stages;
    const double *evaluations; /* by id, of an inlined stage: the most for each of its elements */
    double elapsed;
    bool assumes_ranges; /* some loop's length depends on data or on a scalar */
    /* If it has steps by hand: the cycles of a whole call with them, and with none. Else 0. */
    double by_hand, automatic;
} tn_case_cost;

/* The iterations of a loop whose length is not known. */
enum { TN_ASSUMED_RANGE = 64 };

typedef struct tn_program_cases {
    const tn_pipeline *general;
    tn_lowered_cases cases;
} tn_program_cases;

typedef struct tn_report {
    tn_context *c;
    const tn_pipeline *general;
    tn_schedules schedules; /* with the automatic steps written out */
    int threads;
    TN_LIST(tn_case_cost) cases;
} tn_report;

/* report.c */

/* `automatic` is the same kernel with no schedule. It has no cases if `own` has no written steps.
 */
tn_report tn_report_new(tn_program_cases own, tn_program_cases automatic, tn_schedules schedules,
                        int threads);

/* Whether the kernel's author wrote the step, which may be null. */
bool tn_is_written(const tn_kernel *kernel, const tn_step *step);

/* text.c */

typedef struct tn_remark {
    const char *label, *text;
    bool is_warning;
} tn_remark;

typedef TN_LIST(tn_remark) tn_remarks;

const char *tn_report_title(const tn_report *report);
/* The calls that take the case, and the sizes at which it was measured; or "". */
const char *tn_case_title(const tn_report *report, const tn_case_cost *cost);
const char *tn_stage_place(tn_context *c, const tn_stage_cost *stage);
tn_remarks tn_kernel_remarks(const tn_report *report);
tn_remarks tn_case_remarks(const tn_report *report, const tn_case_cost *cost);
tn_remarks tn_stage_remarks(const tn_report *report, const tn_case_cost *cost,
                            const tn_stage_cost *stage);
const char *tn_report_text(const tn_report *report);

/* page.c */

const char *tn_report_page(const tn_report *report);

#endif
