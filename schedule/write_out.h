/* Short reductions as plain expressions, which can be inlined. */
#ifndef TN_SCHEDULE_WRITE_OUT_H
#define TN_SCHEDULE_WRITE_OUT_H

#include "schedule/stage.h"

enum { TN_MOST_WRITTEN_TERMS = 128 };

void tn_write_out_reduction(tn_context *c, tn_stage *stage);

#endif
