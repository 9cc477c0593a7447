/* Writing a step adds it to the schedule, and applies it to the plan. A null loop is passed over.
 */
#ifndef TN_AUTOSCHEDULE_WRITE_H
#define TN_AUTOSCHEDULE_WRITE_H

#include "autoschedule/scheduler.h"

typedef struct tn_halves {
    const tn_loop *outer, *inner;
} tn_halves;

void tn_write(tn_scheduler *s, tn_step_kind kind, const tn_stage *stage, const char *other,
              const tn_loop *loop);
tn_halves tn_write_split(tn_scheduler *s, const tn_loop *loop, int64_t factor);
void tn_write_mark(tn_scheduler *s, tn_step_kind kind, const tn_loop *loop);

/* Repeats a tensorize that has no loop, with one. */
void tn_write_tensorize(tn_scheduler *s, const tn_step *pending, const tn_loop *loop);

void tn_write_stream(tn_scheduler *s, const tn_stage *stage, int64_t bytes);
/* Writes the parallel loops that have been put off, from the `first` on. */
void tn_write_deferred(tn_scheduler *s, int first);
const tn_loop *tn_write_fuse(tn_scheduler *s, tn_loop_list loops);
/* Makes these the innermost loops, in this order. */
void tn_write_order(tn_scheduler *s, const tn_stage *stage, tn_loop_list loops);
const tn_stage *tn_write_copy(tn_scheduler *s, tn_step_kind kind, const tn_stage *stage,
                              const tn_stage *source, const tn_loop *loop);
/* A step that makes a stage of a part of another, which is then the scheduler's too. */
const tn_stage *tn_write_rewrite(tn_scheduler *s, tn_step_kind kind, const tn_stage *stage,
                                 tn_loop_list axes, int64_t amount);
/* Likewise of two stages. */
const tn_stage *tn_write_merge(tn_scheduler *s, tn_step_kind kind, const tn_stage *first,
                               const tn_stage *second);
const tn_stage *tn_write_rfactor(tn_scheduler *s, const tn_loop *loop);
void tn_write_prefetch(tn_scheduler *s, const tn_stage *source, const tn_loop *loop,
                       int64_t distance);
void tn_add_loop(tn_scheduler *s, tn_loop_list *loops, const tn_loop *loop);

#endif
