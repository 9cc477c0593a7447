/* What the steps that rewrite statements share. */
#ifndef TN_SCHEDULE_EDIT_H
#define TN_SCHEDULE_EDIT_H

#include "ir/size_terms.h"
#include "schedule/statements/statements.h"

/* terms.c */

static inline bool tn_is_axis_term(const tn_term *term, const tn_symbol *axis) {
    return term->op == TN_OP_SYMBOL && term->symbol->id == axis->id;
}

/* A read that needs no proof, as the kernel that was written made it too. */
const tn_term *tn_element_term(tn_context *c, const tn_array *array, tn_terms indices);

/* Gives what stands for a read, whose indices have been replaced already. */
typedef const tn_term *tn_read_change(void *data, const tn_term *read);

/* Replaces the reads in the run's statements, and in the ranges of the `for`s inside it. */
void tn_change_reads(tn_editor *e, tn_statement_run run, tn_read_change *change, void *data);

/* editor.c */

/* Replaces the statement by a duplicate, for the caller to rewrite at once. */
tn_definition *tn_editor_edit(tn_editor *e, int at);

/* Adds a statement before the one at `at`. */
void tn_editor_insert(tn_editor *e, int at, tn_definition definition);

/* A temporary with a dimension for each of the axes, whose name is `owner.suffix` or like it. */
const tn_array *tn_editor_add_temporary(tn_editor *e, const tn_definition *owner,
                                        const char *suffix, tn_symbols axes);

const tn_symbol *tn_editor_add_axis(tn_editor *e, tn_symbol form);

/* Turns `A[i] += sum(e for k)` into two statements, of which the first has the sum. Gives the
 * number of statements that it adds. */
int tn_separate_sum(tn_editor *e, int at);

/* Orders the axes as the dimensions are, and drops the indices, if that is all that those say. */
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
} tn_stored_array;

typedef struct tn_stored_arrays {
    TN_LIST(tn_stored_array *) all;
    tn_stored_array **by_id;
} tn_stored_arrays;

tn_stored_arrays tn_find_stored_arrays(tn_editor *e, tn_statement_run run);

/* Whether each value of the axis has elements of the tensor to itself. The axis is the variable of
 * a `for` at `depth`, or else each statement's own one of that name. */
bool tn_has_own_slices(tn_editor *e, const tn_stored_array *stored, const char *axis, int depth);

/* A `for` variable that counts blocks of the axis, and the axis's range within one of those. */
typedef struct tn_axis_blocks {
    const tn_symbol *counter;
    const tn_term *start, *end;
} tn_axis_blocks;

tn_axis_blocks tn_cut_in_blocks(tn_editor *e, const tn_symbol *axis, int64_t size);
const tn_symbol *tn_axis_in_block(tn_context *c, const tn_symbol *axis, tn_axis_blocks blocks);

/* The steps, once nothing stands in their way. */

void tn_distribute_loop(tn_editor *e, tn_statement_run loop, int64_t block);
void tn_rename_version(tn_editor *e, int at, int next);
void tn_weave_fields(tn_editor *e, int at, int end);
void tn_enclose_run(tn_editor *e, tn_statement_run run, const char *axis, int64_t block);

#endif
