/* An argmax is imported as two stages: the max, and the least place at which the term is that. The
 * `track` step makes the second find both. Its body is then the node ARGMAX(term), or ARGMIN(term),
 * and its `initial` is where its one reduction axis starts. */
#ifndef TN_SCHEDULE_TRACKING_H
#define TN_SCHEDULE_TRACKING_H

#include "schedule/stage.h"

static inline bool tn_is_tracking(const tn_stage *stage) {
    return stage->body && tn_op_gives_place(stage->body->op);
}

enum { TN_MOST_NARROW_PLACES = INT32_MAX / 2 };

/* With wider terms, narrow places would fill no more lanes. */
static inline bool tn_has_narrow_terms(const tn_stage *stage) {
    return tn_type_size(stage->body->operands[0]->type) <= 4;
}

/* What holds a place along its axis. A narrow one allows more lanes. */
static inline tn_type tn_place_type(tn_context *c, const tn_stage *stage) {
    const tn_index *span = stage->reduction_axes.items[0]->span;
    int64_t most = span ? tn_index_greatest(c, span) : INT64_MAX;
    if (!tn_has_narrow_terms(stage) || most > TN_MOST_NARROW_PLACES)
        return TN_I64;
    /* Half the range is left for the lanes past the end. */
    tn_type term = stage->body->operands[0]->type;
    return tn_type_is_integer(term) && tn_type_size(term) <= 2 && most <= INT16_MAX / 2 ? TN_I16
                                                                                        : TN_I32;
}

#endif
