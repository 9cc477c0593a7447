#include "schedule/automatic/automatic.h"

tn_steps tn_complete_schedule(tn_context *c, const tn_request *request, tn_steps steps) {
    (void)c;
    (void)request;
    return steps;
}
