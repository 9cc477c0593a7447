/* The classes of run-time sizes for which an output is too large to pass through the cache. */
#include "autoschedule/sizes/classes.h"
#include "ir/size_terms.h"
#include "schedule/import/pipeline.h"
#include "schedule/premises.h"

/* A row of a multiple of TN_ALIASING_BYTES makes even a result that L3 holds worth streaming. */
enum { FAR_BYTES = 16 << 20 };

static const tn_term *row_test(tn_context *c, const tn_array *array, tn_op op, int64_t bytes) {
    return tn_size_term(c, op, array->extents.items[array->extents.count - 1],
                        tn_size_constant(c, bytes / tn_type_size(array->type)));
}

static bool is_plain(const tn_array *array) {
    return array && array->role != TN_ROLE_TEMPORARY && !array->stored.count &&
           !array->strides.count;
}

static const tn_term *volume_test(tn_context *c, const tn_array *array, int64_t least_bytes) {
    const tn_term *elements = NULL;
    TN_EACH (extent, array->extents)
        elements = tn_size_term(c, TN_OP_MUL, elements, extent);
    return tn_size_term(c, TN_OP_GE, elements,
                        tn_size_constant(c, least_bytes / tn_type_size(array->type)));
}

/* The input that the stage copies, if the columns of that are its rows; or null. */
static const tn_array *transposed_input(const tn_class_search *s, const tn_stage *stage) {
    if (stage->body->op != TN_OP_READ)
        return NULL;
    tn_indices indices = tn_read_indices(s->c, stage->body);
    const tn_array *from = tn_producer(s->plan, stage->body)->tensor->array;
    TN_EACH (axis, stage->axes)
        if (axis_at < stage->axes.count - 1 && indices.count && is_plain(from) &&
            indices.items[indices.count - 1] == axis->var->index)
            return from;
    return NULL;
}

static const tn_term *large_transposition(const tn_class_search *s, const tn_array *to,
                                          const tn_array *from) {
    tn_context *c = s->kept;
    const tn_term *zero = tn_size_constant(c, 0), *test = NULL;
    const tn_term *aliases =
        tn_size_term(c, TN_OP_EQ, row_test(c, to, TN_OP_MOD, TN_ALIASING_BYTES), zero);
    const tn_term *parts[] = {
        row_test(c, to, TN_OP_GE, TN_ALIASING_BYTES),
        row_test(c, from, TN_OP_GE, TN_ALIASING_BYTES),
        tn_size_term(c, TN_OP_EQ, row_test(c, to, TN_OP_MOD, s->own->target->line_bytes), zero),
        tn_size_term(c, TN_OP_OR, volume_test(c, to, FAR_BYTES),
                     tn_size_term(c, TN_OP_AND, volume_test(c, to, TN_CACHED_BYTES), aliases))};
    for (int i = 0; i < TN_COUNT(parts); i++)
        test = tn_size_term(c, TN_OP_AND, test, parts[i]);
    return test;
}

/* Its rows must be long, unless they all run on as one. */
static const tn_term *large_map(const tn_class_search *s, const tn_stage *stage) {
    const tn_array *to = stage->tensor->array;
    const tn_term *test = volume_test(s->kept, to, FAR_BYTES);
    bool has_rows = stage->axes.count > 1;
    TN_EACH (loop, tn_plan_schedule(s->plan, stage->id)->all_loops)
        has_rows &= loop->parts.count < stage->axes.count;
    int64_t bytes = (int64_t)TN_LONG_ROW_VECTORS * tn_stage_lanes(s->c, s->own->target, stage) *
                    tn_type_size(to->type);
    return has_rows ? tn_size_term(s->kept, TN_OP_AND, row_test(s->kept, to, TN_OP_GE, bytes), test)
                    : test;
}

void tn_find_large_output(tn_class_search *s, const tn_stage *stage) {
    const tn_array *to = stage->tensor->array;
    bool is_open = false;
    TN_EACH (axis, stage->axes)
        is_open |= axis->extent->count;
    if (!is_open || s->options->sizes.is_large || !tn_stage_is_output(stage) ||
        stage->tensor->is_updated || stage->reduction || !is_plain(to))
        return;
    const tn_array *from = transposed_input(s, stage);
    if (!from && tn_plan_schedule(s->plan, stage->id)->streams)
        return;
    const tn_term *test = from ? large_transposition(s, to, from) : large_map(s, stage);
    if (!tn_node_is_false(tn_pipeline_test(s->own, test)))
        TN_PUSH(s->c, s->candidates,
                (tn_class_candidate){test, NULL, stage, from ? -1 : 2, TN_WIDE});
}
