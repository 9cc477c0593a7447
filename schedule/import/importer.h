/* What the files that turn a kernel's statements into stages share. */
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

/* What has been worked out for one term in the present expression. */
typedef struct tn_imported {
    const tn_term *term; /* the key */
    int stamp;
    const tn_node *node;
    const tn_index *congruent[TN_READING_COUNT]; /* equal to the term, but for wrapping */
    const tn_constraint *constraint[2];          /* of a test: that it fails, and that it holds */
    bool has_constraint[2];
    bool is_under_select, is_marked;
    bool is_exact[TN_READING_COUNT]; /* the index cannot differ from the term by wrapping */
    bool has_overflowed;
    bool needs_proof; /* a read in it is not in bounds for every size */
} tn_imported;

/* The axes that a term may use: those of the `for`s around it, and those of its stage so far. */
typedef struct tn_scope {
    tn_loop_list axes;
    tn_range_limits limits;
    int home;
} tn_scope;

/* Where a temporary has values along one dimension. The index i, as written, is stored at
 * i - origin. */
typedef struct tn_dimension_range {
    const tn_var *var; /* the axis of its first statement, on which later dimensions may depend */
    const tn_index *origin, *start, *end; /* the last two are null if it has values everywhere */
} tn_dimension_range;

/* What is known of one array at the present statement. */
typedef struct tn_array_history {
    tn_stage *latest;                      /* the version that a read sees */
    const tn_dimension_range *ranges;      /* null if each dimension runs from 0 to its extent */
    const tn_dimension_range *kept_ranges; /* the same, over copies of what may be overwritten */
    const tn_index *plane; /* while a `for` keeps it in two planes: the one in use */
    bool is_updated;
} tn_array_history;

/* In the survey, a free axis runs from -TN_FAR to TN_FAR: beyond any index that a tensor can have,
 * and far from overflowing. */
#define TN_FAR ((int64_t)1 << 48)

/* What the consumers of a temporary with free axes read of it. */
typedef struct tn_read_footprint {
    tn_interval *box; /* by axis; inclusive */
    tn_indices needs; /* nothing is read unless each is at least 0, as H - 1 is for y in H */
    bool is_read;
    bool is_unbounded; /* it gets no box, and is computed at each read */
} tn_read_footprint;

/* What the survey has found out about one statement. */
typedef struct tn_finding {
    const tn_stage *stage;
    tn_loop_list outer_axes; /* of the `for`s around it */
    bool copies_whole;       /* it needs a snapshot as large as what it stores */
    unsigned reducing_loops; /* a bit for each variable of its `for` that it only sums along */
    tn_read_footprint footprint;
} tn_finding;

/* A kernel with `for`s or with axes that have no extents is imported twice. The first time is a
 * survey, which proves nothing, and finds out what later statements ask of earlier ones. */
typedef struct tn_importer {
    tn_context *c;
    tn_pipeline *pipeline;
    tn_array_history *arrays; /* by id */
    const tn_index **axes;    /* the value of each, by symbol id */
    tn_pool *findings;        /* by definition */
    bool is_survey;
    tn_pool names;        /* those that stages have taken */
    tn_pool required;     /* the tests of the pipeline's conditions */
    tn_pool saved_bounds; /* by bound and home: a read of the temporary that holds it */
    tn_pool scopes;       /* by stage */
    tn_scope scope;
    const tn_stage *stage;
    const tn_term *store;  /* the element that it stores to, written as a read */
    tn_pool terms;         /* a tn_imported for each */
    tn_pool certain_reads; /* those of the present expression that no select protects */
    int stamp;             /* counts the expressions; an entry of `terms` with another is stale */
    tn_pool opaques;       /* by atom and stage */
    int proof_steps;       /* those spent on the present expression */
    int64_t solver_steps;  /* those spent on all stages */
} tn_importer;

/* importer.c */

/* A stage in the present `for`. It runs in its turn once tn_import_finish has been called. */
tn_stage *tn_import_new_stage(tn_importer *im, const char *name, tn_stage_kind kind, tn_type type,
                              tn_place where);
void tn_import_finish(tn_importer *im, const tn_stage *stage);

/* Goes back to a scope that the importer had before. */
void tn_import_set_scope(tn_importer *im, tn_scope scope);

/* `owner.suffix`, with a number after it if that is taken. */
const char *tn_import_fresh_name(tn_importer *im, const char *owner, const char *suffix);

/* Makes the stage the next version of the array. */
void tn_import_overwrite(tn_importer *im, tn_stage *stage, const tn_array *array);

tn_finding *tn_finding_of(tn_importer *im, const tn_definition *definition);

/* conditions.c */

/* A test on sizes and scalars under which the scope has no point. */
const tn_node *tn_scope_is_empty(const tn_importer *im);
/* The test that index >= 0, and that computing it does not overflow; false for a null index. */
const tn_node *tn_safely_holds(tn_context *c, const tn_index *index);
/* Makes the kernel return the condition's result on entry, unless its `demand` or any `is_empty`
 * holds. Fills in its test. */
void tn_import_require(tn_importer *im, tn_condition condition);

/* As tn_import_size, but the kernel also checks it not to be negative. */
const tn_index *tn_import_extent(tn_importer *im, const tn_term *term, const char *owner);

/* Fails, or has the kernel fail on entry, unless every offset in bytes fits with room for tails. */
void tn_require_addressable(tn_importer *im, const tn_array *array, const tn_index *elements);

/* term.c */

tn_imported *tn_imported_of(tn_importer *im, const tn_term *term);
const tn_node *tn_import_node(tn_importer *im, const tn_term *term);

/* The term as a node, with its reads proved. With `stands_alone`, they are safe even where an axis
 * in scope is empty. */
const tn_node *tn_import_expression(tn_importer *im, const tn_term *term, bool stands_alone);

/* Where an index of the read must lie, from `lower` up to but not including `upper`; null if
 * anywhere. With `is_kept`, the bounds read snapshots, and so hold after later stores too. */
tn_interval tn_import_dimension(tn_importer *im, const tn_term *read, int dimension, bool is_kept);

/* index.c */

/* The value of an integer term, or null for a u64 that may be too large for an index. */
const tn_index *tn_import_exact(tn_importer *im, const tn_term *term, tn_reading reading);
/* Likewise, but a large u64 comes out negative. If an extent is given, so may a u32 that has
 * wrapped: u32(i - 1) is then i - 1, which is out of bounds for the same i. */
const tn_index *tn_import_index(tn_importer *im, const tn_term *term, const tn_index *extent,
                                tn_reading reading);
/* A polynomial in sizes, which the kernel checks for overflow on entry. */
const tn_index *tn_import_size(tn_importer *im, const tn_term *term);
/* Whether the index is within TN_ROOMY of 0, or the kernel now checks on entry that it is. */
bool tn_import_has_room(tn_importer *im, const tn_index *index, tn_reading reading);

/* wrapping.c */

/* The remainder of the sum, once that has wrapped to an i64. Null unless the sum is a modest index
 * and a shift that no loop changes, and the divisor is like a size. */
const tn_index *tn_wrapped_remainder(tn_context *c, const tn_index *sum, const tn_index *divisor);

/* constraint.c */

/* What follows if a test holds, or if it fails. */
const tn_constraint *tn_import_constraint(tn_importer *im, const tn_term *test, bool holds);
/* The `define` of a tn_solver: what is known of an atom from the term that it stands for. */
const tn_constraint *tn_import_definition(void *importer, const tn_atom *atom);

/* symbols.c */

/* Gives the pipeline its sizes and scalars. */
void tn_import_symbols(tn_pipeline *pipeline);

/* prove.c */

/* Fails unless each read in the term is in bounds, or can be checked on entry. */
void tn_prove_reads(tn_importer *im, const tn_term *term);

/* range.c */

/* An axis that has been added to a stage. `last` is its last value, or its start if it is empty. */
typedef struct tn_imported_axis {
    tn_loop *loop;
    tn_dimension_range range;
    const tn_index *last;
} tn_imported_axis;

/* Adds the axis to the stage and to the scope. `form` has its kind, and perhaps its extent. One
 * that `is_dimension` of a temporary gets an origin that does not depend on the stage's
 * other axes. */
tn_imported_axis tn_import_axis(tn_importer *im, tn_stage *stage, const tn_symbol *symbol,
                                tn_loop form, bool is_dimension);

/* Likewise for an axis that runs from `start` up to `end`, as indices. */
tn_imported_axis tn_import_range(tn_importer *im, tn_stage *stage, const tn_symbol *symbol,
                                 tn_loop form, tn_interval range, bool is_dimension);

/* Adds to the stage and to the scope that the slack is at least 0. */
void tn_import_limit(tn_importer *im, tn_stage *stage, const tn_index *slack, const tn_loop *axis);
/* A limit of the stage as a whole. What it reads must be whole before the stage's loops start. */
void tn_import_stage_limit(tn_importer *im, tn_stage *stage, const tn_index *slack);

/* Whether the axis's range reads a tensor; or one that some statement stores to again. */
bool tn_range_reads(tn_importer *im, const tn_symbol *symbol, bool only_changing);

/* statement.c */

/* The stage of a statement, with no axes yet. */
tn_stage *tn_import_begin_statement(tn_importer *im, const tn_definition *definition);

/* Fills that in. It may have been given the axes of the `for` around it. */
void tn_import_statement(tn_importer *im, tn_stage *stage, const tn_definition *definition);

/* accumulation.c */

/* Makes a reduction of a store in a `for`, where it can. `old` reads the element that it stores. */
void tn_import_accumulation(tn_importer *im, tn_stage *stage, const tn_definition *definition,
                            const tn_node *old);

/* snapshot.c */

/* Has the stage read copies of what would be overwritten too early, and says whether one is
 * read along all its axes, and so is as large as what it stores. */
bool tn_add_snapshots(tn_importer *im, tn_stage *stage);

/* The ranges of the stage's dimensions, as `pad` can still test them after later stores. */
const tn_dimension_range *tn_keep_ranges(tn_importer *im, const tn_stage *stage,
                                         const tn_dimension_range *ranges, int count);

/* block.c */

/* The statements from `first` up to `end`, which share `depth` variables of `for`s. */
void tn_import_block(tn_importer *im, int first, int end, int depth);

/* footprint.c */

void tn_infer_footprints(tn_importer *survey);

/* free_axes.c */

/* Adds an axis with no extent, as the statement's axis number `at`. */
tn_imported_axis tn_import_free_axis(tn_importer *im, tn_stage *stage,
                                     const tn_definition *definition, int at);

/* Limits such a stage, once it has its axes, to the sizes for which anything reads it. */
void tn_import_needs(tn_importer *im, tn_stage *stage, const tn_definition *definition);

#endif
