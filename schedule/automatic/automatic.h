/* The automatic scheduler, which writes ordinary steps. */
#ifndef TN_SCHEDULE_AUTOMATIC_H
#define TN_SCHEDULE_AUTOMATIC_H

#include "schedule/plan/plan.h"

/* The steps, followed by steps for each stage that they do not mention; perhaps for the large case
 * alone. */
tn_steps tn_complete_schedule(tn_context *c, const tn_request *request, tn_steps steps,
                              bool is_large);

/* The test for run-time sizes that deserve a schedule of their own, or null. */
const tn_term *tn_large_case(tn_context *c, const tn_request *request,
                             const tn_signature *signature);

#endif
