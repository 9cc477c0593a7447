/* Matching the loops of a stage with an intrinsic, and using the match. */
#ifndef TN_SCHEDULE_MATCH_H
#define TN_SCHEDULE_MATCH_H

#include "schedule/loops/nest.h"

/* One read in the intrinsic, and what the stage has in its place. */
typedef struct tn_operand_pair {
    const tn_node *wanted, *found;
} tn_operand_pair;

typedef struct tn_match {
    const tn_plan *plan;      /* of the intrinsic */
    const tn_stage *pattern;  /* its one stage */
    tn_loop_list axes, loops; /* its axes in order, and the loop that each pairs with, or null */
    const tn_node *term;      /* what it computes, or adds to the running total */
    bool accumulates;
    TN_LIST(tn_operand_pair) operands; /* scalars too */
    tn_bindings sizes;
} tn_match;

static inline bool tn_stage_calls(const tn_stage *stage) {
    return stage->intrinsic && stage->intrinsic->implementation->symbol;
}
static inline bool tn_stage_uses_instruction(const tn_stage *stage) {
    return stage->intrinsic && stage->intrinsic->implementation->instruction;
}
/* Built-in instructions gather their operands from any strides and expressions. */
static inline bool tn_stage_is_lenient(const tn_stage *stage) {
    return stage->tensorization->kind == TN_STEP_TENSORIZE && !stage->tensorization->intrinsic;
}

/* Whether a tensorize step names a generated micro-kernel, which fits any strides. */
bool tn_is_micro_kernel(const tn_step *step);

/* Pairs the intrinsic's axes with the tensorized leaves, and gives those their kinds and order. */
void tn_match_loops(tn_plan *plan, tn_stage *stage, tn_loop_list *leaves);

/* Finds the operands and solves for the size names. `extents`, by axis, may give the true extents
 * of the loops; if it does and they do not suit the intrinsic, the result is false. */
bool tn_match_operands(const tn_nest *n, const tn_index *const *extents);
/* Solves for the size names with the operands found so far, and weighs the demands that they fail.
 * Gives 0 if they fit; otherwise the first fault goes in `*cause`, which starts as null. */
int tn_match_count_faults(const tn_nest *n, const tn_index *const *extents, const char **cause);

/* The output's element that the intrinsic works on. */
tn_element tn_match_home(const tn_nest *n);
/* The offset to pass for an operand: where all the intrinsic's indices are 0. */
const tn_index *tn_match_pointer(const tn_nest *n, const tn_node *wanted, const tn_index *offset);
/* The intrinsic's output element, as a read. */
const tn_node *tn_match_output(tn_context *c, const tn_match *match);

/* Fails, noting that other steps might mend the mismatch. */
_Noreturn void tn_match_refuse(tn_plan *plan, const tn_stage *stage, const char *cause);

/* Whether the intrinsic sums products that zeros in its operands leave unchanged. */
bool tn_match_ignores_zeros(tn_context *c, const tn_match *match);

/* Calls the extern function on whole tiles, and runs `otherwise` on the rest. */
const tn_statement *tn_nest_call(const tn_nest *n, const tn_statement *otherwise);
/* What the instruction makes of the tile's `old` value, where it `applies`. */
const tn_node *tn_nest_instruction(const tn_nest *n, const tn_node *old, const tn_node **applies);

/* Fails if the steps tensorize onto an intrinsic that does not fit, naming steps that would mend
 * it. */
void tn_check_tensorization(tn_context *c, const tn_request *request, tn_steps steps);

#endif
