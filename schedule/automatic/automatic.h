/* The automatic scheduler, which writes ordinary steps. */
#ifndef TN_SCHEDULE_AUTOMATIC_H
#define TN_SCHEDULE_AUTOMATIC_H

#include "schedule/schedule.h"

/* The steps, followed by steps for each stage that they do not mention. */
tn_steps tn_complete_schedule(tn_context *c, const tn_request *request, tn_steps steps);

#endif
