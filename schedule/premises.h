/* What the code for one `when` may take for granted: the ranges of its sizes, and that other code
 * computes the stages that it does not name. */
#ifndef TN_SCHEDULE_PREMISES_H
#define TN_SCHEDULE_PREMISES_H

#include "schedule/pipeline.h"

/* The range of each size wherever the test holds, by the id of its symbol. `general` knows nothing
 * of its open sizes, and the test is over those. */
tn_size_range *tn_find_size_ranges(const tn_pipeline *general, const tn_node *test);

/* The values of the pipeline's variables, given those of its sizes by the ids of their symbols. */
tn_bindings tn_bind_sizes(const tn_pipeline *pipeline, const int64_t *values);

/* What `narrow` demands of the arguments, beyond what `general` does, over the latter's sizes. */
const tn_node *tn_own_conditions(const tn_pipeline *general, const tn_pipeline *narrow);

/* Each variable of `from` as an index over those of `to`, if the premises of both hold. */
tn_bindings tn_translate_sizes(const tn_pipeline *from, const tn_pipeline *to);

/* Which `when` block of a schedule each stage and each step belongs to, counted from 1; or 0. */
typedef struct tn_parts {
    int *of_stage, *of_step;
} tn_parts;

/* Stages that steps tie together belong to one block, and a temporary that no step names goes with
 * its readers if they agree. A block with no steps takes all that no step names. Fails if two
 * blocks would have one stage. */
tn_parts tn_find_parts(const tn_pipeline *general, const tn_schedule *schedule);

/* Groups the stages that must be compiled together, as an inlined one and its reader must. Gives
 * the least id in the group of each stage, and of each step's stage or else TN_NO_STAGE. */
tn_parts tn_find_ties(const tn_pipeline *general, tn_steps steps);

/* Marks the stages of other parts than the premises', and those that pass between parts. */
void tn_mark_parts(tn_pipeline *pipeline);

/* Whether the two have the same stages, and store each shared temporary in the same way. */
bool tn_can_share_stages(const tn_pipeline *general, const tn_pipeline *narrow);

#endif
