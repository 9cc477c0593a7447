/* From the terms of a definition to nodes and indices, with the proof that reads are in bounds. */
#ifndef TN_SCHEDULE_IMPORT_H
#define TN_SCHEDULE_IMPORT_H

#include "schedule/plan/plan.h"

/* What has been worked out for one term in the present stage. */
typedef struct tn_imported {
    int stamp;
    const tn_node *node;
    const tn_index *ring[2]; /* without and with conditions on entry */
    bool is_under_select, is_marked;
    bool is_exact[2]; /* likewise: the index cannot differ from the term by wrapping */
    bool has_overflowed;
    bool needs_proof; /* a read in it is not in bounds for every size */
} tn_imported;

typedef struct tn_importer {
    tn_plan *plan;
    tn_context *c;
    tn_stage *stage;
    const tn_var **axes; /* by symbol id */
    tn_imported *terms;
    int stamp;
    int proof_steps;
} tn_importer;

tn_imported *tn_imported_of(tn_importer *im, const tn_term *term);
const tn_node *tn_import_node(tn_importer *im, const tn_term *term);

/* The value of an integer term, or null for a u64 that may be too large for an index. Where the
 * term could wrap, it is either left opaque, or the kernel checks on entry that it does not. */
const tn_index *tn_import_exact(tn_importer *im, const tn_term *term, bool may_check);
/* Likewise, but a large u64 comes out negative. */
const tn_index *tn_import_index(tn_importer *im, const tn_term *term);
/* A polynomial in sizes, which the kernel checks for overflow on entry. */
const tn_index *tn_import_size(tn_importer *im, const tn_term *term);
/* The extents of an array as declared. */
tn_indices tn_import_extents(tn_importer *im, const tn_array *array);

/* The test that some axis of the stage is empty. */
const tn_node *tn_stage_is_empty(tn_context *c, const tn_stage *stage);
/* The test that index >= 0, and that computing it does not overflow; false for a null index. */
const tn_node *tn_safely_holds(tn_context *c, const tn_index *index);
void tn_plan_require(tn_plan *plan, const tn_node *test, tn_result result);

/* Fails unless each read in the term is in bounds, or can be checked on entry. */
void tn_prove_reads(tn_importer *im, const tn_term *term);

#endif
