/* Lists of statements, and the `for`s among them. A `for` around one store becomes that stage's
 * first axes. Any other becomes a TN_STAGE_LOOP, which is the home of the stages inside it. */
#include "schedule/import/importer.h"

static const tn_definition *statement(const tn_importer *im, int at) {
    return im->pipeline->kernel->definitions.items[at];
}

/* Some statements that follow one another, and the `for` variables from `depth` up to `end_depth`,
 * which they all share. */
typedef struct loop {
    int first, end, depth, end_depth;
    const tn_definition *last;
} loop;

static bool is_inside(const tn_definition *definition, const tn_symbol *variable, int depth) {
    return depth < definition->loops.count && definition->loops.items[depth] == variable;
}

static loop find_loop(tn_importer *im, int first, int end, int depth) {
    tn_symbols variables = statement(im, first)->loops;
    loop l = {first, first, depth, .end_depth = depth + 1};
    while (l.end < end && is_inside(statement(im, l.end), variables.items[depth], depth))
        l.last = statement(im, l.end++);
    /* A range that can change is read anew in each iteration around it, by a stage of its own. */
    while (l.end_depth < variables.count && l.end_depth - depth < TN_MAX_RANK &&
           is_inside(l.last, variables.items[l.end_depth], l.end_depth) &&
           !tn_range_reads(im, variables.items[l.end_depth], true))
        l.end_depth++;
    return l;
}

/* Whether the loop is around one store, and perhaps some temporaries for it. */
static bool has_one_store(tn_importer *im, loop l) {
    const tn_definition *last = l.last;
    if (!im->arrays[last->array->id].latest || tn_op_gives_place(last->reduction) ||
        (last->array->stored.count && !last->indices.count))
        return false;
    for (int at = l.first; at < l.end; at++) {
        const tn_definition *definition = statement(im, at);
        if (definition->loops.count != l.end_depth ||
            (definition != last && im->arrays[definition->array->id].is_updated))
            return false;
    }
    /* The store's ranges are known before the loop starts, so they cannot read what it computes. */
    tn_symbols lists[] = {last->axes, last->reduction_axes};
    for (int i = 0; i < TN_COUNT(lists); i++)
        TN_EACH (axis, lists[i])
            if (tn_range_reads(im, axis, l.end == l.first + 1))
                return false;
    return true;
}

/* Whether the statement stores all of its tensor but for a border, and always the same part. */
static bool stores_interior(tn_context *c, const tn_stage *stage) {
    tn_indices indices = tn_stage_store_indices(c, stage, stage), extents = stage->tensor->extents;
    if (stage->axes.count != extents.count || indices.count != extents.count)
        return false;
    TN_EACH (limit, stage->limits)
        if (!tn_limit_reduces(limit))
            return false;
    TN_EACH (axis, stage->axes)
        if (tn_index_sub(c, indices.items[axis_at], axis->var->index)->count ||
            tn_index_sub(c, extents.items[axis_at], axis->var->upper)->count)
            return false;
    return true;
}

/* A time step that reads its own tensor need not take a snapshot in each iteration. The loop keeps
 * the tensor in two planes instead: iteration t reads plane t % 2, and stores to the other. */
static bool is_double_buffered(tn_importer *im, loop l, const tn_definition *definition) {
    const tn_array *array = definition->array;
    const tn_array_history *state = &im->arrays[array->id];
    const tn_finding *finding = tn_finding_of(im, definition);
    if (im->is_survey || !finding->copies_whole || !state->latest || state->ranges ||
        array->stored.count || l.end_depth != l.depth + 1 || definition->loops.count != l.end_depth)
        return false;
    for (int at = l.first; at < l.end; at++)
        if (statement(im, at) != definition && statement(im, at)->array == array)
            return false;
    return stores_interior(im->c, finding->stage);
}

static tn_stage *new_copy(tn_importer *im, const tn_stage *like, const char *suffix) {
    const char *name = tn_import_fresh_name(im, like->tensor->array->name, suffix);
    return tn_import_new_stage(im, name, TN_STAGE_DEFINED, like->type, like->where);
}

/* Copies the tensor to both planes, so that each has the border. */
static void enter_planes(tn_importer *im, tn_stage *before, const tn_loop *steps) {
    tn_context *c = im->c;
    tn_array_history *state = &im->arrays[before->tensor->array->id];
    tn_indices shape = before->tensor->shape;
    tn_stage *planes = new_copy(im, before, "planes");
    tn_stage_add_axis(c, planes, "plane", tn_index_constant(c, 2), false);
    planes->body = tn_read_new(c, before, tn_stage_add_dimensions(c, planes, shape, shape), NULL);
    tn_stage_add_tensor(c, planes)->is_updated = true;
    before->is_read = true;
    state->latest = planes;
    state->plane = tn_index_mod(c, steps->var->index, tn_index_constant(c, 2));
    tn_import_finish(im, planes);
}

/* Copies back the plane that was stored last. */
static void leave_planes(tn_importer *im, tn_stage *before, const tn_loop *steps) {
    tn_context *c = im->c;
    tn_array_history *state = &im->arrays[before->tensor->array->id];
    tn_indices element = {0};
    TN_PUSH(c, element,
            tn_index_mod(c, tn_index_max(c, steps->extent, tn_index_constant(c, 0)),
                         tn_index_constant(c, 2)));
    tn_stage *result = new_copy(im, before, "result");
    tn_stage_add_dimensions(c, result, before->tensor->shape, before->tensor->shape);
    TN_EACH (axis, result->axes)
        TN_PUSH(c, element, axis->var->index);
    result->body = tn_read_new(c, state->latest, element, NULL);
    state->latest->is_read = true;
    state->plane = NULL;
    state->latest = before;
    tn_import_overwrite(im, result, before->tensor->array);
    tn_import_finish(im, result);
}

/* A variable that the statement only sums along is a reduction axis. With no terms, nothing is
 * stored. */
static void import_variables(tn_importer *im, loop l, tn_stage *owner) {
    tn_context *c = im->c;
    unsigned reducing =
        owner->kind == TN_STAGE_LOOP ? 0 : tn_finding_of(im, l.last)->reducing_loops;
    for (int i = 0; i < l.end_depth - l.depth; i++) {
        bool reduces = reducing >> i & 1;
        tn_imported_axis axis =
            tn_import_axis(im, owner, l.last->loops.items[l.depth + i],
                           (tn_loop){.reduces = reduces, .is_ordered = !reduces}, false);
        TN_PUSH(c, owner->for_axes, axis.loop);
        const tn_index *slack = tn_index_slack(c, axis.range.start, axis.range.end);
        TN_EACH (outer, owner->reduction_axes)
            reduces &= !tn_index_uses(c, slack, outer->var);
        if (reduces)
            tn_import_limit(im, owner, slack, NULL);
    }
}

/* Gives each tensor that the loop updates a version for what an iteration starts with, like a phi
 * node. That is not what the loop started with. */
static void add_carried_versions(tn_importer *im, loop l, const tn_stage *owner) {
    for (int at = l.first; at < l.end; at++) {
        const tn_array *array = statement(im, at)->array;
        const tn_stage *latest = im->arrays[array->id].latest;
        if (!latest || (latest->kind == TN_STAGE_INPUT && latest->home == owner->id))
            continue;
        const char *name = im->pipeline->stages.items[latest->tensor->first]->name;
        tn_stage *carried =
            tn_import_new_stage(im, name, TN_STAGE_INPUT, array->type, owner->where);
        tn_import_overwrite(im, carried, array);
        tn_import_finish(im, carried);
    }
}

static void import_loop(tn_importer *im, loop l) {
    tn_context *c = im->c;
    tn_scope outer = im->scope;
    TN_LIST(tn_stage *) in_planes = {0}; /* the versions before the loop */
    bool is_single = has_one_store(im, l);
    const tn_definition *first = statement(im, l.first);
    for (int at = l.first; at < l.end; at++)
        if (is_double_buffered(im, l, statement(im, at)))
            TN_PUSH(c, in_planes, im->arrays[statement(im, at)->array->id].latest);

    tn_stage *owner =
        is_single ? tn_import_begin_statement(im, l.last)
                  : tn_import_new_stage(im, first->name ? first->name : first->array->name,
                                        TN_STAGE_LOOP, TN_U8, l.last->loops.items[l.depth]->where);
    import_variables(im, l, owner);
    tn_scope inner = im->scope;
    tn_import_set_scope(im, outer);
    TN_EACH (before, in_planes)
        enter_planes(im, before, owner->for_axes.items[0]);
    inner.home = owner->id;
    tn_import_set_scope(im, inner);

    add_carried_versions(im, l, owner);
    tn_import_block(im, l.first, l.end - is_single, l.end_depth);
    if (is_single)
        tn_import_statement(im, owner, l.last);
    else
        tn_import_finish(im, owner);

    tn_import_set_scope(im, outer);
    TN_EACH (before, in_planes)
        leave_planes(im, before, owner->for_axes.items[0]);
}

void tn_import_block(tn_importer *im, int first, int end, int depth) {
    while (first < end) {
        const tn_definition *definition = statement(im, first);
        if (definition->loops.count == depth) {
            tn_import_statement(im, tn_import_begin_statement(im, definition), definition);
            first++;
        } else {
            loop l = find_loop(im, first, end, depth);
            import_loop(im, l);
            first = l.end;
        }
    }
}
