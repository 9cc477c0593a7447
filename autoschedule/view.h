/* A stage as the scheduler sees it: the loops that are left to schedule, and how each moves through
 * each tensor. What matters of a read is along which of them it is constant, contiguous or neither,
 * and not how it is spelled. */
#ifndef TN_AUTOSCHEDULE_VIEW_H
#define TN_AUTOSCHEDULE_VIEW_H

#include "autoschedule/write.h"

enum { TN_OUTPUT }; /* the first access */
enum { TN_MOST_ACCESSES = 64 };
#define TN_UNEVEN INT64_MAX

typedef struct tn_access {
    const tn_node *read;
    const tn_stage *source;
    int64_t size;  /* of an element */
    int64_t bytes; /* that it touches, each as often as loops move it there */
    int64_t tensor_bytes;
    bool is_looked_up; /* only other reads decide its indices */
    int64_t origin;    /* the offset of its first element */
} tn_access;

/* Whether it takes each element more than that many times, as windows that overlap do. */
static inline bool tn_repeats_elements(const tn_access *access, int times) {
    return access->bytes / times > access->tensor_bytes;
}

typedef struct tn_dimension {
    const tn_loop *loop;
    int64_t extent;
    bool is_fixed;  /* `extent` is not a guess */
    bool is_plain;  /* it moves addresses evenly and nothing else, and has no tail */
    int64_t *steps; /* by access: how many elements one iteration moves */
    const tn_index **strides;
    int level;          /* as in tn_loop */
    int number;         /* its position in the cost model's tables */
    bool clamps_narrow; /* a read of 8 or 16 bits is clamped, reflected or wrapped along it */
} tn_dimension;

typedef TN_LIST(tn_dimension *) tn_dimensions;

typedef struct tn_stage_view {
    tn_scheduler *s;
    const tn_stage *stage;
    const tn_stage *result;
    tn_indices edges; /* of a pack */
    const tn_member *member;
    TN_LIST(tn_access) accesses;
    /* By their steps in the output or the largest input, longest first. */
    tn_dimensions plain, reducing;
    tn_dimensions deciding; /* those that tn_decides_range keeps out of both */
    /* The loop of a `for` that carries values, if the others may go outside it. Any other such loop
     * is left out of the view, and stays outermost. */
    tn_dimension *carrier;
    int largest; /* the input that touches the most bytes; 0 if there is none */
    int lanes;
    int64_t points, cycles;
    bool is_nested; /* it is computed in another stage's loop */
    bool may_use_threads;
} tn_stage_view;

/* Splits axes at the blocks of layouts and reshapes, and then measures the loops. */
tn_stage_view tn_view_stage(tn_scheduler *s, const tn_stage *stage);

/* The greatest constant below `limit` by which the index divides the axis alone, or 0. */
int64_t tn_block_in(const tn_index *index, const tn_var *axis, int64_t limit);

/* Whether the dimension is an axis that no sizes make longer than that. */
static inline bool tn_is_at_most(const tn_stage_view *v, const tn_dimension *d, int64_t extent) {
    return d->loop->span && tn_index_greatest(v->s->c, d->loop->span) <= extent;
}

/* Whether one step along the dimension is a multiple of that many bytes. The rows of a large
 * tensor are taken to alias. */
bool tn_steps_by(const tn_stage_view *v, const tn_dimension *d, int access, int64_t bytes);

void tn_sort_dimensions(tn_dimensions dimensions, int access);
/* The dimension along which the access is contiguous, or null. */
tn_dimension *tn_contiguous(tn_dimensions dimensions, int access);

/* carrying.c */

/* Frees the loops of a `for` that carry nothing from one iteration to the next. Gives the one that
 * is left, if all others may go outside it. */
const tn_loop *tn_free_loops(const tn_stage_view *v);

/* arrange.c */

/* Fuses neighbours along which every access runs on. */
void tn_merge_dimensions(tn_stage_view *v, tn_dimensions *dimensions);
/* Splits off an inner loop of at most `factor`, and leaves the outer part in `d`, perhaps null. */
const tn_loop *tn_split_off(tn_stage_view *v, tn_dimension *d, int64_t factor);
/* Orders the deciding loops, those of `chosen` and then `inner`, and runs as many of the former in
 * parallel as give even shares, if the work is worth it. */
void tn_arrange(tn_stage_view *v, tn_dimensions chosen, tn_loop_list inner, int64_t cycles);

/* autoschedule.c: one vector at a time, and no more, as a long expression needs. */
void tn_schedule_plainly(tn_stage_view *v);

/* tiling/: searches for the cheapest tile, for a stage that does more than move data. */
void tn_schedule_tiles(tn_stage_view *v);

/* group/lookahead.c: has a member of a group, whose loops are in place, prefetch for the next
 * block. */
void tn_fetch_next_block(const tn_stage_view *v);

/* move/ */

/* Whether the stage only copies, or pads, one tensor. */
bool tn_only_moves(const tn_stage_view *v);
void tn_schedule_move(tn_stage_view *v);
/* For any stage without a reduction whose `largest` input runs across its output. */
void tn_schedule_transposition(tn_stage_view *v);
/* Has the stage store past the cache, if its output is large and its rows suit that. */
void tn_stream_rows(const tn_stage_view *v, bool can_stream);
bool tn_rows_can_stream(const tn_stage_view *v);

#endif
