/* The steps that rewrite whole statements and their `for`s. They act on a copy of the kernel, which
 * is then imported as if it had been written that way. */
#ifndef TN_SCHEDULE_STATEMENTS_H
#define TN_SCHEDULE_STATEMENTS_H

#include "ir/kernel_reads.h"
#include "schedule/pipeline.h"

/* A kernel that is being rewritten. Symbols and arrays keep their ids when they are replaced, so
 * the editor compares those. Import goes by pointers: the statements of one `for` must share its
 * symbol. */
typedef struct tn_editor {
    tn_context *c;
    const tn_pipeline *general; /* of the kernel as it was written */
    tn_kernel kernel;
    TN_LIST(const tn_index *) axes; /* a variable for each, by the id of the symbol */
    tn_pool names;
} tn_editor;

/* Statements that follow one another, inside `depth` variables of `for`s. */
typedef struct tn_statement_run {
    int first, end, depth;
} tn_statement_run;

tn_editor *tn_editor_new(const tn_pipeline *general);

/* Applies the step, or refuses it. */
void tn_editor_apply(tn_editor *e, const tn_step *step);

static inline const tn_definition *tn_editor_statement(const tn_editor *e, int at) {
    return e->kernel.definitions.items[at];
}

static inline const char *tn_definition_name(const tn_definition *definition) {
    return definition->name ? definition->name : definition->array->name;
}

/* The statements in the `for` around statement `at` that lies inside `depth` others. If there is
 * none that deep, the statement alone. */
tn_statement_run tn_editor_for_at(const tn_editor *e, int at, int depth);

/* The term as an index. Null if it reads a tensor, or names an axis to no effect, as min(i + 1, 1)
 * does: a step might move it to where that axis does not exist. */
const tn_index *tn_editor_index(tn_editor *e, const tn_term *term);

/* How many values the axis takes; null if it has no range, or one that reads a tensor. */
const tn_index *tn_editor_count(tn_editor *e, const tn_symbol *axis);

/* The indices of the statement's store, also if it covers the whole tensor. */
tn_terms tn_stored_terms(tn_context *c, const tn_definition *definition);

bool tn_uses_axis(tn_context *c, tn_terms terms, const tn_symbol *axis);

/* Whether the statement is the first of a temporary. */
bool tn_declares(const tn_editor *e, int at);

/* Each of these says why its step cannot be taken, or gives null. */

/* For the `for` that tn_editor_for_at has found, in blocks or else whole. */
const char *tn_distribute_obstacle(tn_editor *e, tn_statement_run loop, bool has_blocks);
/* Gives `next` the statement that overwrites this one. */
const char *tn_rename_obstacle(tn_editor *e, int at, int *next);
/* Gives `end` the statement after the last field. */
const char *tn_weave_obstacle(tn_editor *e, int at, int *end);
/* Only statements `at + 1` to `reader` may read it. The caller expands those between first. */
const char *tn_expand_obstacle(tn_editor *e, int at, int reader);
const char *tn_enclose_obstacle(tn_editor *e, tn_statement_run run, const char *axis);
/* These are for the innermost `for` of a statement that is in one. */
const char *tn_advance_obstacle(tn_editor *e, int at);
const char *tn_defer_obstacle(tn_editor *e, int at);

/* What those two look for first: a reduction axis whose range grows with each iteration, or null;
 * and an update of ranges that shrink. */
const tn_symbol *tn_growing_axis(tn_editor *e, int at);
bool tn_has_shrinking_update(tn_editor *e, int at);

/* The statement's own axis of that name, or null. */
const tn_symbol *tn_axis_named(const tn_definition *definition, const char *name);

#endif
