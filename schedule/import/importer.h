/* From the terms of a definition to nodes and indices, with the proof that reads are in bounds. */
#ifndef TN_SCHEDULE_IMPORTER_H
#define TN_SCHEDULE_IMPORTER_H

#include "ir/index_constraint.h"
#include "schedule/import/pipeline.h"

/* An index within this of 0 leaves room to add an extent to it, or to take it from another. */
#define TN_ROOMY ((int64_t)1 << 61)

/* The ways to read an integer term as an index. */
typedef enum tn_reading {
    TN_READING_UNCHECKED, /* whatever could wrap is left opaque */
    TN_READING_CHECKED,   /* the kernel may check on entry that it does not overflow */
    TN_READING_VERBATIM,  /* likewise, and with tn_index_apply_verbatim; only for proofs */
    TN_READING_COUNT,
} tn_reading;

/* The term that an atom stands for. */
typedef struct tn_opaque {
    const tn_term *term;
    tn_reading reading;
    const tn_index *unwrapped; /* its value but for wrapping, if the algebra has that */
} tn_opaque;

/* What has been worked out for one term in the present stage. */
typedef struct tn_imported {
    const tn_term *term; /* the key */
    int stamp;
    const tn_node *node;
    const tn_index *ring[TN_READING_COUNT];
    const tn_constraint *constraint[2]; /* of a test: that it fails, and that it holds */
    bool has_constraint[2];
    bool is_under_select, is_marked;
    bool is_exact[TN_READING_COUNT]; /* the index cannot differ from the term by wrapping */
    bool has_overflowed;
    bool needs_proof; /* a read in it is not in bounds for every size */
} tn_imported;

typedef struct tn_importer {
    tn_context *c;
    tn_pipeline *pipeline;
    tn_stage **latest; /* by the id of the array: the version of it that a read sees */
    tn_pool names, required;
    const tn_stage *stage;
    const tn_var **axes; /* by symbol id */
    tn_pool terms;
    int stamp;
    tn_pool opaques; /* by atom and stage */
    int proof_steps;
    int64_t solver_steps; /* those spent on all stages */
} tn_importer;

tn_imported *tn_imported_of(tn_importer *im, const tn_term *term);
const tn_node *tn_import_node(tn_importer *im, const tn_term *term);

/* The value of an integer term, or null for a u64 that may be too large for an index. */
const tn_index *tn_import_exact(tn_importer *im, const tn_term *term, tn_reading reading);
/* Likewise, but a large u64 comes out negative. If an extent is given, so may a u32 beyond it. */
const tn_index *tn_import_index(tn_importer *im, const tn_term *term, const tn_index *extent,
                                tn_reading reading);
/* A polynomial in sizes, which the kernel checks for overflow on entry. */
const tn_index *tn_import_size(tn_importer *im, const tn_term *term);
/* The extents of an array as declared. */
tn_indices tn_import_extents(tn_importer *im, const tn_array *array);

/* What follows if a test holds, or if it fails. */
const tn_constraint *tn_import_constraint(tn_importer *im, const tn_term *test, bool holds);
/* The `define` of a tn_solver: what is known of an atom from the term that it stands for. */
const tn_constraint *tn_import_definition(void *importer, const tn_atom *atom);

/* The test that some axis of the stage is empty. */
const tn_node *tn_stage_is_empty(tn_context *c, const tn_stage *stage);
/* The test that index >= 0, and that computing it does not overflow; false for a null index. */
const tn_node *tn_safely_holds(tn_context *c, const tn_index *index);
/* Makes the kernel return `result` on entry unless the test holds. */
void tn_import_require(tn_importer *im, const tn_node *test, tn_result result);

/* Gives the pipeline its sizes and scalars. */
void tn_import_symbols(tn_pipeline *pipeline);

/* Fails unless each read in the term is in bounds, or can be checked on entry. */
void tn_prove_reads(tn_importer *im, const tn_term *term);

#endif
