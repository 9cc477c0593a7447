/* An intrinsic's definition, as a stage that other stages can be compared with. */
#ifndef TN_SCHEDULE_PATTERN_H
#define TN_SCHEDULE_PATTERN_H

#include "schedule/pipeline.h"

typedef struct tn_pattern {
    const tn_kernel *intrinsic;
    const tn_pipeline *pipeline; /* of the intrinsic, with all its sizes open */
    const tn_stage *stage;
    tn_loop_list axes;     /* in the intrinsic's order */
    const tn_node *output; /* the old value of the element that it computes */
} tn_pattern;

/* These two take a null pattern, too. With neither, Tenon generates the intrinsic's code. */
static inline bool tn_pattern_is_extern(const tn_pattern *pattern) {
    return pattern && pattern->intrinsic->implementation->symbol;
}

static inline bool tn_pattern_is_instruction(const tn_pattern *pattern) {
    return pattern && pattern->intrinsic->implementation->instruction;
}

/* The operand that one of the pattern's reads is of. */
static inline const tn_stage *tn_pattern_operand(const tn_pattern *pattern, const tn_node *read) {
    return pattern->pipeline->stages.items[read->version->id];
}

/* Its output, and then the reads of its term. */
tn_nodes tn_pattern_operands(tn_context *c, const tn_pattern *pattern);

/* Where one of those lies in its tensor, over the pattern's axes and size names. */
const tn_index *tn_pattern_offset(tn_context *c, const tn_pattern *pattern, const tn_node *read);

/* The axes along which it moves, from the longest stride to the shortest. */
tn_loop_list tn_pattern_storage_order(tn_context *c, const tn_pattern *pattern,
                                      const tn_node *read);

/* Whether it reduces from its own first value, and so must take the whole reduction at once. */
static inline bool tn_pattern_overwrites(const tn_pattern *pattern) {
    return pattern->stage->reduction && pattern->stage->initial != pattern->output &&
           !pattern->intrinsic->implementation->is_added;
}

/* Whether a size name gives the length of its one reduction axis, and none of its strides. It then
 * stops where the reduction ends, and needs no zeros beyond. The pattern may be null. */
bool tn_pattern_takes_any_depth(tn_context *c, const tn_pattern *pattern);

#endif
