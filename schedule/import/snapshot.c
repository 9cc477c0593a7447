/* Snapshots. A statement reads before it stores, so what it would overwrite too early is copied
 * first: `Y[i] = Y[N - 1 - i]` reads a copy of Y, and `Y[i] = Y[i] + 1` does not. */
#include "schedule/dependence.h"
#include "schedule/import/importer.h"

/* Whether, in one run of the statement, the read can meet an element that another point stores. */
static bool is_overwritten(tn_context *c, const tn_stage *stage, const tn_node *read) {
    tn_reference store = tn_store_reference(c, stage, stage),
                 use = tn_read_reference(c, stage, read);
    bool is_own_element = true;
    TN_EACH (index, store.indices)
        is_own_element &= index == use.indices.items[index_at];
    const tn_distance *distances =
        is_own_element ? NULL : tn_dependence(c, store, use, stage->axes, stage->for_axes);
    for (int i = 0; distances && i < stage->axes.count; i++)
        if (!tn_distance_is_zero(distances[i]))
            return true;
    return false;
}

typedef struct snapshots {
    tn_importer *im;
    const tn_stage *stage;
    bool is_lasting; /* the reads are made after the statement, and must see what it saw */
    tn_nodes reads;  /* the first that each one serves */
    tn_stages copies;
} snapshots;

/* Reads that lie a constant apart, as those of a stencil do, share a snapshot. Others get their
 * own, so that a row and a column do not make it copy the box around both. */
static const tn_stage *snapshot_for(snapshots *s, const tn_node *read, const tn_stage *old) {
    tn_importer *im = s->im;
    tn_context *c = im->c;
    TN_EACH (other, s->reads) {
        bool is_near = tn_reads(other, old);
        int64_t distance;
        for (int d = 1; is_near && d < read->count; d++)
            is_near &= tn_index_distance(tn_index_value(c, read->operands[d]),
                                         tn_index_value(c, other->operands[d]), &distance);
        if (is_near)
            return s->copies.items[other_at];
    }
    tn_stage *copy = tn_import_new_stage(im, tn_import_fresh_name(im, s->stage->name, "old"),
                                         TN_STAGE_SNAPSHOT, old->type, s->stage->where);
    tn_indices element = tn_stage_add_dimensions(c, copy, old->tensor->shape, old->tensor->spans);
    tn_stage_add_tensor(c, copy);
    copy->body = tn_read_new(c, old, element, NULL);
    tn_import_finish(im, copy);
    TN_PUSH(c, s->reads, read);
    TN_PUSH(c, s->copies, copy);
    return copy;
}

static bool needs_snapshot(const snapshots *s, const tn_node *read, const tn_stage *source) {
    if (s->is_lasting)
        return source->tensor->is_updated ||
               (source->tensor->array && source->tensor->array->role == TN_ROLE_OUTPUT);
    return source == s->stage->old && is_overwritten(s->im->c, s->stage, read);
}

static const tn_node *read_snapshot(tn_rewriter *r, const tn_node *node) {
    snapshots *s = r->data;
    const tn_stage *source =
        node->op == TN_OP_READ ? s->im->pipeline->stages.items[node->version->id] : NULL;
    if (!source || !needs_snapshot(s, node, source))
        return NULL;
    const tn_node *read = tn_rewrite_parts(r, node);
    return tn_read_new(r->c, snapshot_for(s, node, source), tn_read_indices(r->c, read),
                       tn_read_predicate(read));
}

bool tn_add_snapshots(tn_importer *im, tn_stage *stage) {
    snapshots s = {im, tn_duplicate(im->c, stage, sizeof *stage),
                   .is_lasting = stage->is_unbounded};
    tn_stage_rewrite(&(tn_rewriter){.c = im->c, .node = read_snapshot, .data = &s}, stage);
    TN_EACH (read, s.reads) {
        bool is_whole = true;
        TN_EACH (axis, stage->axes)
            is_whole &= tn_node_uses(im->c, read, axis->var) || tn_index_is(axis->span, 1);
        if (is_whole)
            return true;
    }
    return false;
}

/* A snapshot that no `pad` comes to read is never computed. */
const tn_dimension_range *tn_keep_ranges(tn_importer *im, const tn_stage *stage,
                                         const tn_dimension_range *ranges, int count) {
    snapshots s = {im, stage, .is_lasting = true};
    tn_dimension_range *kept = TN_NEW(im->c, tn_dimension_range, count);
    for (int d = 0; d < count; d++) {
        tn_rewriter r = {.c = im->c, .node = read_snapshot, .data = &s};
        kept[d] = ranges[d];
        kept[d].start = tn_rewrite_index(&r, ranges[d].start);
        kept[d].end = tn_rewrite_index(&r, ranges[d].end);
    }
    return kept;
}
