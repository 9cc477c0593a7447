/* Axes. Each becomes a variable that counts from 0, an origin that is added to it, and perhaps
 * limits.
 *
 *   k in 1..N                 origin 1, extent N - 1
 *   k in i + 1..N, for i in N origin 1, extent N - 1, and the limit k + 1 >= i + 1
 *   p in P[i]..P[i + 1]       origin P[i], any extent, and the limit p < P[i + 1] - P[i]
 *
 * The second form lets the rows of a tile share their k. */
#include "schedule/import/importer.h"

enum { MOST_LIMITS = 32, LONGEST_FIXED_SPAN = 1 << 14 };

static tn_loop_list own_axes(const tn_importer *im, const tn_stage *stage) {
    tn_loop_list own = im->scope.axes;
    for (; own.count && own.items[0]->stage != stage->id; own.count--)
        own.items++;
    return own;
}

static bool uses_any(tn_context *c, const tn_index *index, tn_loop_list axes) {
    TN_EACH (axis, axes)
        if (tn_index_uses(c, index, axis->var))
            return true;
    return false;
}

void tn_import_limit(tn_importer *im, tn_stage *stage, const tn_index *slack, const tn_loop *axis) {
    tn_context *c = im->c;
    bool is_known = tn_index_is_natural(c, slack);
    TN_EACH (limit, stage->limits)
        is_known |= limit.slack == slack;
    if (is_known)
        return;
    /* min(a, b) >= 0 makes two limits, at each of which a loop can end. */
    for (int i = 0; i < slack->count && stage->limits.count < MOST_LIMITS; i++) {
        tn_summand x = slack->summands[i];
        if (x.atom->kind != (x.factor > 0 ? TN_ATOM_MIN : TN_ATOM_MAX) || x.atom->uses.buffers ||
            !x.atom->uses.depth)
            continue;
        const tn_index *rest = tn_index_add_scaled(c, slack, -x.factor, tn_index_atom(c, x.atom));
        tn_import_limit(im, stage, tn_index_add_scaled(c, rest, x.factor, x.atom->left), axis);
        tn_import_limit(im, stage, tn_index_add_scaled(c, rest, x.factor, x.atom->right), axis);
        return;
    }
    TN_PUSH(c, stage->limits, (tn_range_limit){slack, axis});
    TN_PUSH(c, im->scope.limits, (tn_range_limit){slack, axis});
}

/* What a range covers over all values of the stage's own axes. The extent is null if unbounded. */
typedef struct box {
    const tn_index *origin, *extent;
} box;

static box find_box(tn_context *c, tn_interval range, tn_loop_list own, bool is_dimension) {
    const tn_index *origin = range.lower;
    if (uses_any(c, origin, own)) {
        const tn_index *least = tn_index_hull(c, origin, own).lower;
        origin = least && (is_dimension || !origin->uses.buffers) ? least : origin;
    }
    const tn_index *extent = tn_index_sub(c, range.upper, origin);
    if (!uses_any(c, extent, own))
        return (box){origin, extent};
    const tn_index *most = tn_index_hull(c, extent, own).upper;
    return (box){origin, most && tn_index_least(c, most) < TN_USELESS_BOUND ? most : NULL};
}

tn_imported_axis tn_import_range(tn_importer *im, tn_stage *stage, const tn_symbol *symbol,
                                 tn_loop form, tn_interval range, bool is_dimension) {
    tn_context *c = im->c;
    const tn_index *zero = tn_index_constant(c, 0);
    tn_loop_list own = own_axes(im, stage);
    box covered = find_box(c, range, own, is_dimension);
    const tn_index *extent = covered.extent ? covered.extent : tn_index_constant(c, TN_MAX_SIZE);
    const tn_index *most = tn_depends_on_sizes_only(c, extent)
                               ? extent
                               : tn_index_hull(c, extent, im->scope.axes).upper;
    const tn_index *span = most ? tn_size_bound(c, most) : NULL;
    /* A block of a `for` counts as whole, as a split's inner loop does. */
    if (span && span != extent && tn_index_greatest(c, extent) <= LONGEST_FIXED_SPAN)
        span = tn_index_constant(
            c, tn_smaller(tn_index_greatest(c, extent), tn_index_greatest(c, span)));
    if (is_dimension && (!span || !covered.extent || uses_any(c, covered.origin, own)))
        tn_fail(
            c, symbol->where,
            "the sizes alone do not bound the range of '%s', so '%s' has no box to be stored in\n"
            "  hint: clamp both ends of the range, as in min(end, N)",
            symbol->name, stage->name);
    if (c->overflowed)
        tn_fail(c, symbol->where, "the range of '%s' overflows 64 bits", symbol->name);

    form.name = symbol->name;
    form.origin = tn_index_is(covered.origin, 0) ? NULL : covered.origin;
    form.extent = extent;
    form.span = tn_index_max(c, span ? span : extent, zero);
    /* A long sum stays in one piece, lest its products with other spans be multiplied out. */
    if (form.span->count > 2)
        form.span = tn_index_apply_verbatim(c, TN_ATOM_MAX, form.span, zero);
    tn_loop *axis = tn_stage_add_axis_like(c, stage, form);
    axis->extent = !span || span == extent ? axis->span : extent;
    TN_PUSH(c, im->scope.axes, axis);
    const tn_index *value = im->axes[symbol->id] =
        tn_index_add(c, covered.origin, axis->var->index);
    tn_import_limit(im, stage, tn_index_sub(c, value, range.lower), axis);
    tn_import_limit(im, stage, tn_index_slack(c, value, range.upper), axis);
    return (tn_imported_axis){axis,
                              {axis->var, covered.origin, range.lower, range.upper},
                              tn_index_max(c, tn_index_plus(c, range.upper, -1), range.lower)};
}

/* Whether the term reads a tensor; or with `only_changing`, one that some statement stores to
 * again. */
static bool reads(tn_importer *im, const tn_term *term, bool only_changing, tn_pool *seen) {
    if (!term || !tn_set_add(im->c, seen, term))
        return false;
    bool found = term->op == TN_OP_READ &&
                 (!only_changing || term->array->role == TN_ROLE_OUTPUT ||
                  im->arrays[term->array->id].is_updated || reads(im, term->fill, true, seen));
    TN_EACH (operand, term->operands)
        found = found || reads(im, operand, only_changing, seen);
    return found;
}

bool tn_range_reads(tn_importer *im, const tn_symbol *symbol, bool only_changing) {
    tn_pool seen = {0};
    return reads(im, symbol->start, only_changing, &seen) ||
           reads(im, symbol->end, only_changing, &seen);
}

/* A range is evaluated once, so a bound that a store could change is first saved in a temporary. */
static const tn_index *save_bound(tn_importer *im, const tn_stage *stage, const tn_index *bound,
                                  tn_place where) {
    tn_context *c = im->c;
    const tn_stage *home =
        stage->home == TN_NO_STAGE ? NULL : im->pipeline->stages.items[stage->home];
    const void **saved = tn_map_slot(c, &im->saved_bounds, bound, home);
    if (*saved)
        return *saved;
    tn_stage *copy = tn_import_new_stage(im, tn_import_fresh_name(im, stage->name, "bound"),
                                         TN_STAGE_DEFINED, TN_I64, where);
    tn_stage_set_home(copy, stage->home);
    tn_stage_add_tensor(c, copy);
    copy->body = tn_node_index(c, bound);
    tn_import_finish(im, copy);

    const tn_index *value = tn_index_value(c, tn_read_new(c, copy, (tn_indices){0}, NULL));
    tn_interval known = tn_index_hull(c, bound, (tn_loop_list){0});
    value = known.upper ? tn_index_min(c, value, known.upper) : value;
    return *saved = known.lower ? tn_index_max(c, value, known.lower) : value;
}

/* Sets `is_pinned` in the stages that the node reads, and in those that it reads through unbounded
 * stages, which will be inlined. Says whether it reads an unbounded one. */
static bool pin(tn_importer *im, const tn_node *node) {
    bool has_inlined = false;
    TN_EACH_OF (read, tn_reads_in(im->c, node)) {
        tn_stage *source = (tn_stage *)im->pipeline->stages.items[read->version->id];
        has_inlined |= source->is_unbounded;
        if (source->is_unbounded && !source->is_pinned)
            pin(im, source->body);
        source->is_pinned = true;
    }
    return has_inlined;
}

void tn_import_stage_limit(tn_importer *im, tn_stage *stage, const tn_index *slack) {
    if (!tn_index_is_natural(im->c, slack))
        pin(im, tn_node_index(im->c, slack));
    tn_import_limit(im, stage, slack, NULL);
}

static const tn_index *import_bound(tn_importer *im, tn_stage *stage, const tn_term *term) {
    tn_context *c = im->c;
    tn_import_expression(im, term, true);
    const tn_index *bound = tn_import_exact(im, term, TN_READING_CHECKED);
    bool has_inlined = pin(im, tn_node_index(c, bound));
    if (uses_any(c, bound, own_axes(im, stage)) ||
        !(has_inlined || reads(im, term, true, &(tn_pool){0})))
        return bound;
    bound = save_bound(im, stage, bound, term->where);
    pin(im, tn_node_index(c, bound));
    return bound;
}

/* Bounds that come from a tensor of i64 may be anything, so their difference may overflow. An end
 * that is below every start makes an empty range either way, and likewise a start above
 * every end. A temporary's box also needs a start that the sizes bound. */
static tn_interval clamp_ends(tn_context *c, tn_interval range, bool is_dimension) {
    const tn_index *least = tn_index_hull(c, range.lower, (tn_loop_list){0}).lower;
    const tn_index *most = tn_index_hull(c, range.upper, (tn_loop_list){0}).upper;
    if (most && range.lower->uses.buffers &&
        tn_index_greatest(c, range.lower) > (is_dimension ? TN_USELESS_BOUND : TN_ROOMY))
        range.lower = tn_index_min(c, range.lower, most);
    if (least && range.upper->uses.buffers && tn_index_least(c, range.upper) < -TN_ROOMY)
        range.upper = tn_index_max(c, range.upper, least);
    return range;
}

/* The number of iterations of any range at all, but no more than could ever be run. */
static const tn_index *count_iterations(tn_context *c, tn_interval range) {
    const tn_node *start = tn_node_index(c, range.lower), *end = tn_node_index(c, range.upper);
    const tn_node *count =
        tn_node_binary(c, TN_OP_SUB, tn_node_cast(c, TN_U64, end), tn_node_cast(c, TN_U64, start));
    count = tn_node_cast(
        c, TN_I64, tn_node_binary(c, TN_OP_MIN, count, tn_node_integer(c, TN_U64, TN_MAX_SIZE)));
    count =
        tn_node_select(c, tn_node_binary(c, TN_OP_LT, start, end), count, tn_node_zero(c, TN_I64));
    return tn_index_max(
        c, tn_index_min(c, tn_index_value(c, count), tn_index_constant(c, TN_MAX_SIZE)),
        tn_index_constant(c, 0));
}

static const tn_index *wrapping_sum(tn_context *c, const tn_index *a, const tn_index *b) {
    return tn_index_value(c,
                          tn_node_binary(c, TN_OP_ADD, tn_node_index(c, a), tn_node_index(c, b)));
}

tn_imported_axis tn_import_axis(tn_importer *im, tn_stage *stage, const tn_symbol *symbol,
                                tn_loop form, bool is_dimension) {
    tn_context *c = im->c;
    const tn_index *zero = tn_index_constant(c, 0);
    im->stage = stage;
    if (form.extent || symbol->extent) {
        const tn_index *extent =
            form.extent ? form.extent : tn_import_extent(im, symbol->extent, symbol->name);
        form.name = symbol->name;
        form.span = form.extent = extent;
        tn_loop *axis = tn_stage_add_axis_like(c, stage, form);
        TN_PUSH(c, im->scope.axes, axis);
        im->axes[symbol->id] = axis->var->index;
        return (tn_imported_axis){
            axis, {axis->var, zero, zero, extent}, tn_index_max(c, axis->var->upper, zero)};
    }
    const tn_index *start = import_bound(im, stage, symbol->start);
    tn_interval range =
        clamp_ends(c, (tn_interval){start, import_bound(im, stage, symbol->end)}, is_dimension);
    bool has_room = tn_import_has_room(im, range.lower, TN_READING_CHECKED) &&
                    tn_import_has_room(im, range.upper, TN_READING_CHECKED);
    if (is_dimension && !has_room)
        tn_fail(c, symbol->where,
                "the ends of the range of '%s' may be anything\n  hint: clamp them", symbol->name);
    /* Without room, the algebra knows how many values the axis takes, and nothing about them. */
    tn_imported_axis axis = tn_import_range(
        im, stage, symbol, form, has_room ? range : (tn_interval){zero, count_iterations(c, range)},
        is_dimension);
    if (!has_room) {
        im->axes[symbol->id] = wrapping_sum(c, range.lower, im->axes[symbol->id]);
        axis.last = wrapping_sum(c, range.lower, axis.last);
    }
    if (range.lower != start)
        axis.last = tn_index_value(
            c, tn_node_binary(c, TN_OP_MAX, tn_node_index(c, axis.last), tn_node_index(c, start)));
    return axis;
}
