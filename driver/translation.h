/* From a kernel and its schedules to functions of the loop IR: import, schedule, lower. */
#ifndef TN_DRIVER_TRANSLATION_H
#define TN_DRIVER_TRANSLATION_H

#include "autoschedule/cases.h"
#include "driver/compilation.h"

/* What to compile: one kernel for one target, with some of its sizes fixed. */
typedef struct tn_request {
    tn_compilation *compilation;
    const tn_kernel *kernel;
    tn_schedules schedules; /* the kernel's own, or others to try */
    const tn_target *target;
    int threads;              /* as in tn_options */
    const tn_define *defines; /* only of this kernel's sizes, and in their order */
    int define_count;
    bool wants_scratch_entries;
    int knobs[TN_KNOB_COUNT];
    tn_probe probe;
} tn_request;

/* The request for the compilation's kernel with its own schedules. */
tn_request tn_request_for(tn_compilation *compilation, const tn_target *target);

/* The define that fixes this size of the kernel; null if it is open until run time. */
static inline const tn_define *tn_fixed_size(const tn_request *request, const char *name) {
    return tn_define_find(request->defines, request->define_count, name);
}

typedef struct tn_lowered {
    tn_functions functions;   /* in order of tn_entry; the same ones for every target */
    tn_schedules schedules;   /* those that can apply, with the automatic steps written out */
    tn_intrinsics intrinsics; /* the extern and llvm intrinsics in use */
    tn_lowered_cases cases;
    const tn_pipeline *general; /* over whose sizes the cases' tests are */
} tn_lowered;

/* The result lies in the context of the request's compilation. */
tn_lowered tn_translate(const tn_request *request);

/* The program as text, just after one pass of the lowering. */
const char *tn_translate_until(const tn_request *request, const char *pass);

#endif
