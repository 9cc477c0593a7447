/* Short reductions as plain expressions, which can be inlined. */
#ifndef TN_SCHEDULE_WRITE_OUT_H
#define TN_SCHEDULE_WRITE_OUT_H

#include "schedule/stage.h"

enum { TN_MOST_WRITTEN_TERMS = 128 };

/* Turns sum(e(k) for k in 3) into 0 + e(0) + e(1) + e(2). Needs spans with constant bounds.
 * Leaves no reduction axes and no limits. */
void tn_write_out_reduction(tn_context *c, tn_stage *stage);

#endif
