/* What the steps that rewrite statements share. */
#ifndef TN_SCHEDULE_EDIT_H
#define TN_SCHEDULE_EDIT_H

#include "ir/index_constraint.h"
#include "ir/size_terms.h"
#include "schedule/statements/statements.h"

/* terms.c */

static inline bool tn_is_axis_term(const tn_term *term, const tn_symbol *axis) {
    return term->op == TN_OP_SYMBOL && term->symbol->id == axis->id;
}

/* A read that needs no proof, as the kernel that was written made it too. */
const tn_term *tn_element_term(tn_context *c, const tn_array *array, tn_terms indices);

/* New lists, with one more item at that position. */
tn_terms tn_with_term(tn_context *c, tn_terms terms, int position, const tn_term *term);
tn_symbols tn_with_axis(tn_context *c, tn_symbols axes, int position, const tn_symbol *axis);

/* The start and the end of each, which are null where it has none. */
tn_terms tn_bounds_of(tn_context *c, tn_symbols axes);
/* The same axis, with another range. */
const tn_symbol *tn_axis_between(tn_context *c, const tn_symbol *axis, const tn_term *start,
                                 const tn_term *end);
/* A new list, in which `axis` has that range. */
tn_symbols tn_with_range(tn_context *c, tn_symbols axes, const tn_symbol *axis,
                         const tn_term *start, const tn_term *end);
/* The term where the axis has that value. */
const tn_term *tn_term_at(tn_context *c, const tn_term *term, const tn_symbol *axis,
                          const tn_term *value);

/* `a op b`, in the type of `a`. */
const tn_term *tn_joined_term(tn_context *c, tn_op op, const tn_term *a, const tn_term *b);

/* Gives what stands for a read, whose indices have been replaced already. */
typedef const tn_term *tn_read_change(void *data, const tn_term *read);

/* Replaces the reads in the run's statements, and in the ranges of the `for`s inside it. */
void tn_change_reads(tn_editor *e, tn_statement_run run, tn_read_change *change, void *data);

/* editor.c */

/* Replaces the statement by a duplicate, for the caller to rewrite at once. */
tn_definition *tn_editor_edit(tn_editor *e, int at);

/* Adds a statement before the one at `at`. */
void tn_editor_insert(tn_editor *e, int at, tn_definition definition);

/* Takes the name `owner.suffix`, or one like it. */
const char *tn_editor_add_name(tn_editor *e, const tn_definition *owner, const char *suffix);

/* A temporary of such a name, with a dimension for each of the axes. */
const tn_array *tn_editor_add_temporary(tn_editor *e, const tn_definition *owner,
                                        const char *suffix, tn_symbols axes);

const tn_symbol *tn_editor_add_axis(tn_editor *e, tn_symbol form);

static inline const tn_var *tn_editor_variable(const tn_editor *e, const tn_symbol *axis) {
    return tn_index_as_atom(e->axes.items[axis->id])->var;
}

/* Of a statement that is in a `for`. */
static inline tn_statement_run tn_innermost_loop(const tn_editor *e, int at) {
    return tn_editor_for_at(e, at, tn_editor_statement(e, at)->loops.count - 1);
}

/* The next statement that stores to the same tensor, if it has the same `for`s; or -1. */
int tn_next_store(const tn_editor *e, int at);

/* Has the statement define a new temporary over its axes, in place of its store. */
const tn_definition *tn_divert(tn_editor *e, int at, const char *suffix);

/* Turns `A[i] += sum(e for k)` into two statements, of which the first has the sum. Gives the
 * number of statements that it adds. */
int tn_separate_sum(tn_editor *e, int at);

/* Turns Y[i in N, j in M] = e into the plain Y[i, j] = e, if the store covers all of Y. */
void tn_notice_whole_store(tn_editor *e, tn_definition *definition);

/* The first value of an axis that has a range, and the one after its last. */
const tn_term *tn_start_of(tn_context *c, const tn_symbol *axis);

static inline const tn_term *tn_end_of(const tn_symbol *axis) {
    return axis->extent ? axis->extent : axis->end;
}

/* Whether the two have the same range, which reads no tensor. */
bool tn_have_one_range(tn_editor *e, const tn_symbol *a, const tn_symbol *b);

/* slices.c */

/* One read or store. */
typedef struct tn_element_use {
    const tn_definition *statement;
    tn_terms indices;
} tn_element_use;

/* What a run of statements does with a tensor that it stores to. */
typedef struct tn_stored_array {
    const tn_array *array;
    const tn_definition *declaration; /* if that is in the run */
    TN_LIST(tn_element_use) uses;
    int stores; /* that many of the uses, which come first */
} tn_stored_array;

typedef struct tn_stored_arrays {
    TN_LIST(tn_stored_array *) all;
    tn_stored_array **by_id;
} tn_stored_arrays;

tn_stored_arrays tn_find_stored_arrays(tn_editor *e, tn_statement_run run);

/* As in "the store to Y[i] in 'Y.update' and the read of Y[i - 1] in 'S'". */
const char *tn_uses_text(tn_editor *e, const tn_array *array, tn_element_use store,
                         tn_element_use other, bool is_read);

/* Likewise for two uses that keep the values of the axis from having their own elements. */
const char *tn_meeting_text(tn_editor *e, const tn_stored_array *stored, const char *axis,
                            int depth);

/* Whether each value of the axis has elements of the tensor to itself. The axis is the variable of
 * a `for` at `depth`, or else each statement's own one of that name. */
bool tn_has_own_slices(tn_editor *e, const tn_stored_array *stored, const char *axis, int depth);

/* Likewise for a `for`, whose iterations may also read what none of the others stores. */
bool tn_iterations_stay_apart(tn_editor *e, const tn_stored_array *stored, const char *variable,
                              int depth);

/* blocks.c */

/* A `for` variable that counts blocks of the axis, and the axis's range within one of those. */
typedef struct tn_axis_blocks {
    const tn_symbol *counter;
    const tn_term *start, *end;
} tn_axis_blocks;

/* The counter's name differs from those of the variables `around` it. */
tn_axis_blocks tn_cut_in_blocks(tn_editor *e, const tn_symbol *axis, int64_t size,
                                tn_symbols around);
/* Makes the `for` two: one over the blocks, and one within a block. */
tn_axis_blocks tn_split_for(tn_editor *e, tn_statement_run loop, int64_t size);

/* totals.c */

/* For `S[...] = S[...] + e`, or the like with -, *, min or max, the side of e; else -1. */
int tn_update_operand(tn_editor *e, const tn_definition *definition);
/* Has such a statement, or one with +=, join the terms of all values of the axis at once. */
void tn_add_reduction(tn_editor *e, int at, const tn_symbol *axis);

/* executions.c */

/* One execution of a statement. The variable of a `for` around it, and all inside that, are
 * unknowns of its own. */
typedef struct tn_execution {
    tn_editor *e;
    const tn_definition *definition;
    tn_bindings variables;
    const tn_index *iteration;             /* the first of those */
    TN_LIST(const tn_constraint *) scopes; /* by variable: it and those before it are in range */
    const tn_constraint *holds;            /* whatever else the caller knows */
} tn_execution;

tn_execution tn_execution_of(tn_editor *e, const tn_definition *definition, int depth);
/* As tn_editor_index. */
const tn_index *tn_execution_index(const tn_execution *x, const tn_term *term);
/* Adds low + gap <= high to what holds, unless one of them is null. */
void tn_execution_require(tn_execution *x, const tn_index *low, int64_t gap, const tn_index *high);
/* Whether the two lists of indices can be equal. */
bool tn_may_meet(const tn_execution *a, tn_terms in_a, const tn_execution *b, tn_terms in_b);

typedef enum tn_store_order { TN_BEFORE, TN_AFTER } tn_store_order;

/* Describes a store of the innermost `for` that may change one of the `reads` of statement `at`; or
 * gives null. TN_BEFORE looks from iteration `bound` up to the read, and TN_AFTER from the read up
 * to iteration `bound`. */
const char *tn_find_overwrite(const tn_execution *reader, int at, tn_terms reads,
                              tn_store_order when, const tn_index *bound);

/* 1 if the term rises evenly with the variable, -1 if it falls so, and 0 if it stays. */
enum { TN_NOT_LINEAR = 2 };
int tn_direction_of(tn_editor *e, const tn_term *term, const tn_symbol *variable);

/* The steps, once nothing stands in their way. */

void tn_distribute_loop(tn_editor *e, tn_statement_run loop, int64_t block);
void tn_rename_version(tn_editor *e, int at, int next);
void tn_weave_fields(tn_editor *e, int at, int end);
void tn_enclose_run(tn_editor *e, tn_statement_run run, const char *axis, int64_t block);
void tn_expand_statement(tn_editor *e, int at);
void tn_advance_terms(tn_editor *e, int at, int64_t block);
void tn_defer_update(tn_editor *e, int at, int64_t block);

#endif
