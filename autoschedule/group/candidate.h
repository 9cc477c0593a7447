/* A group that is being considered: members.c finds its stages, rows.c sizes its blocks, and
 * group.c takes the candidate that keeps the most in cache. */
#ifndef TN_AUTOSCHEDULE_GROUP_CANDIDATE_H
#define TN_AUTOSCHEDULE_GROUP_CANDIDATE_H

#include "autoschedule/phases.h"

enum {
    TN_MOST_MEMBERS = 24,
    TN_SHORT_ROW_BYTES = 256,
    TN_STENCIL_ROWS = 32, /* the most in a block of a stencil, unless its halo needs more */
    TN_TILE_ROWS = 12,    /* a multiple of the usual heights of a product's tile */
};

typedef struct tn_candidate {
    tn_scheduler *s;
    tn_group group;
    tn_member members[TN_MOST_MEMBERS]; /* of group.members, the sink first */
    int reused;          /* the shared axis along which contractions reuse an operand */
    bool has_bulk;       /* the sink reads a stage that must not be computed whole */
    int64_t halo;        /* the most rows that a member computes beyond those of its block */
    bool has_short_rows; /* so little lies inside the shared axes that vectors must cross them */
} tn_candidate;

/* members.c */

/* The sink and the stages that can join it, if `shared` of its axes from `first` on run outside. */
tn_candidate *tn_gather_members(tn_scheduler *s, const tn_stage *sink, int first, int shared,
                                bool takes_outputs);
const tn_member *tn_find_member(const tn_candidate *g, const tn_stage *stage);
/* Whether its rows can be cut in blocks. Its other axes may have ranges, as in causal attention. */
bool tn_has_whole_rows(tn_context *c, const tn_stage *stage, const tn_member *member, int shared);
/* How many elements the node covers inside the shared axes; for a null node, the stage's result. */
int64_t tn_member_elements(tn_scheduler *s, const tn_stage *stage, const tn_node *node,
                           const tn_member *member, int shared);

/* rows.c */

/* The bytes that the members find in cache: what one of them has just stored, or just read. Adds to
 * `input_bytes` what one row has of the latter. */
double tn_count_kept_bytes(const tn_candidate *g, int64_t *input_bytes);
/* Chooses the rows of a block, and puts the sink's shared loops outermost. */
void tn_write_shared_loops(tn_candidate *g);

#endif
