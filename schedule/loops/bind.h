/* Binding: gives each stage its region, its memory and a counter for each loop. */
#ifndef TN_SCHEDULE_BIND_H
#define TN_SCHEDULE_BIND_H

#include "schedule/plan/plan.h"

/* Links and binds the plan, readers first. Fails if its steps do not fit together. */
void tn_plan_bind(tn_plan *plan);

/* Needs the start, extent and span of each axis. Leaves the nest, values, ranges and guards. */
void tn_bind_loops(tn_plan *plan, tn_stage *stage);

/* Needs the pack's reader bound. Leaves the pack with axes, memory and a body over its own axes. */
void tn_bind_pack(tn_plan *plan, tn_stage *pack);

/* The values of the stage's axes, and of the loops that packs span. */
tn_bindings tn_loop_values(tn_context *c, const tn_stage *stage, tn_loop_cuts cuts);

const tn_index *tn_offset_at(tn_context *c, const tn_memory *memory, tn_indices indices,
                             tn_bindings values);

/* The offset of an element that a bound stage reads, or writes to `target`, over its counters. */
const tn_index *tn_bound_offset(tn_context *c, const tn_stage *stage, const tn_node *read);
const tn_index *tn_bound_own_offset(tn_context *c, const tn_stage *stage, const tn_stage *target);

/* A bound on an extent that depends on sizes only: a constant if there is one, else perhaps
 * `whole`. */
const tn_index *tn_span_of(tn_context *c, const tn_index *extent, const tn_index *whole);

/* The depth of the innermost variable that is fixed at a site. */
static inline int tn_site_depth(tn_site site) {
    return site.loop ? site.loop->stage->depth + site.loop->position + 1 : 0;
}

#endif
