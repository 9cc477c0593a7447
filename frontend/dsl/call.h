/* Running one call of the DSL: handles become terms, and a failure becomes the kernel's error. */
#ifndef TN_FRONTEND_DSL_CALL_H
#define TN_FRONTEND_DSL_CALL_H

#include "frontend/builder/builder.h"

#include <tenon/schedule.h>

typedef struct tn_dsl_call tn_dsl_call;
typedef void tn_dsl_job(tn_builder *b, tn_dsl_call *call);

/* The arguments of any call. Each call sets those that it has. */
struct tn_dsl_call {
    tn_place where;
    tn_kernel *kernel; /* if this is null, that of the first handle to have one */
    const char *name, *other_name;
    tn_type type;
    int64_t number;
    tn_tensor tensor, other_tensor;
    tn_expr value;
    tn_exprs list;
    const void *extra;
    tn_change change; /* the definition, unless this is set */
    tn_dsl_job *job;
    const tn_term *result; /* the job sets it last; if it sets none, the call gives `tensor` */
};

/* These give a handle with no term after an error. */
tn_expr tn_dsl_run(tn_dsl_job *job, tn_dsl_call call);
tn_expr tn_dsl_run_on_schedules(tn_dsl_job *job, tn_dsl_call call);
tn_tensor tn_dsl_run_tensor(tn_dsl_job *job, tn_dsl_call call);
tn_kernel *tn_dsl_find_kernel(const tn_dsl_call *call);

/* These refuse a handle that is null, another kernel's, or of the wrong kind. */
typedef const tn_term *tn_dsl_opener(tn_builder *b, tn_place where, tn_expr handle);
tn_dsl_opener tn_open_any, tn_open_value, tn_open_loop;
tn_array *tn_open_tensor(tn_builder *b, tn_place where, tn_tensor handle);
tn_terms tn_open_list(tn_builder *b, const tn_dsl_call *call, tn_dsl_opener *open);

/* A call such as tn_div(1, 3) names no kernel, so there is no arena for its term. tn_record keeps
 * the call in the handle, and tn_replay makes it once the handle meets a kernel. An `op` of
 * TN_OP_NONE is refused then. `type` is that of a cast. */
tn_expr tn_record(tn_op op, tn_type type, tn_exprs operands);
const tn_term *tn_replay(tn_builder *b, tn_place where, const tn_expr *deferred);

#endif
