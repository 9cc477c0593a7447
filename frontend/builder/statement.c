/* The rules on statements and `for`s. */
#include "frontend/builder/builder.h"

const tn_open_for *tn_find_for(const tn_builder *b, const tn_term *axis) {
    for (int i = 0; i < b->fors.count; i++)
        if (b->fors.items[i].axis == axis)
            return &b->fors.items[i];
    return NULL;
}

int tn_common_for_count(tn_symbols first, tn_symbols second) {
    int count = 0;
    while (count < first.count && count < second.count && first.items[count] == second.items[count])
        count++;
    return count;
}

/* The first axis that `term` uses, and that is neither among `axes` nor the variable of a `for`. */
static const tn_term *find_stray_axis(const tn_builder *b, const tn_term *term, tn_terms axes) {
    if (term)
        TN_EACH (axis, term->free_axes)
            if (tn_term_position(axes, axis) < 0 && !tn_find_for(b, axis))
                return axis;
    return NULL;
}

void tn_check_closed(tn_builder *b, tn_place where, const tn_term *term) {
    const tn_term *stray = find_stray_axis(b, term, (tn_terms){0});
    if (stray)
        TN_BUILDER_FAIL(b, where, "axis '%s' is not the variable of a 'for' here",
                        stray->symbol->name);
    tn_check_no_feature(b, where, term);
}

static void check_range(tn_builder *b, tn_place where, const tn_symbol *axis, tn_terms before) {
    const tn_term *stray = find_stray_axis(b, axis->start, before);
    if (stray || (stray = find_stray_axis(b, axis->end, before)))
        TN_BUILDER_FAIL(b, where, "the range of '%s' uses axis '%s', which does not come before it",
                        axis->name, stray->symbol->name);
}

void tn_begin_for(tn_builder *b, tn_place where, const tn_term *axis) {
    if (!tn_is_axis(axis) || !tn_is_bounded(axis->symbol))
        TN_BUILDER_FAIL(b, where, "a 'for' needs an axis that has a range");
    if (b->fors.count == TN_MAX_FOR_DEPTH)
        TN_BUILDER_FAIL(b, where, "'for's are nested too deeply; the limit is %d variables",
                        TN_MAX_FOR_DEPTH);
    check_range(b, where, axis->symbol, (tn_terms){0});
    const tn_symbol *symbol = tn_instantiate_loop(b, axis);
    TN_PUSH(&b->context, b->fors, (tn_open_for){axis, symbol, b->kernel.arrays.count, where});
    tn_forget_reductions(b);
}

void tn_finish_for(tn_builder *b, tn_place where) {
    if (!b->fors.count)
        TN_BUILDER_FAIL(b, where, "there is no 'for' to end");
    for (int i = b->fors.items[--b->fors.count].array_count; i < b->kernel.arrays.count; i++) {
        const tn_array *array = b->kernel.arrays.items[i];
        tn_state_of(array)->has_ended = array->role == TN_ROLE_TEMPORARY;
    }
    tn_forget_reductions(b);
}

bool tn_is_unbounded(const tn_array *tensor) {
    const tn_definition *first = tn_state_of(tensor)->first;
    if (first)
        TN_EACH (axis, first->axes)
            if (!tn_is_bounded(axis))
                return true;
    return false;
}

void tn_check_alive(tn_builder *b, tn_place where, const tn_array *tensor) {
    if (tn_state_of(tensor)->has_ended)
        TN_BUILDER_FAIL(b, where,
                        "'%s' was defined in a 'for', on line %d, and lives for one iteration\n"
                        "  hint: define it before the 'for'",
                        tensor->name, tensor->where.line);
}

void tn_check_writable(tn_builder *b, tn_place where, const tn_array *tensor) {
    const char *name = tensor->name;
    const char *kind = !tensor->type                       ? "no tensor of the kernel"
                       : tensor->role == TN_ROLE_INPUT     ? "an input"
                       : tensor->role == TN_ROLE_TABLE     ? "a table"
                       : tn_state_of(tensor)->is_reduction ? "the stage of a reduction"
                                                           : NULL;
    if (kind)
        TN_BUILDER_FAIL(b, where, "'%s' is %s, and cannot be written", name, kind);
    tn_check_alive(b, where, tensor);
    if (tn_is_unbounded(tensor))
        TN_BUILDER_FAIL(b, where,
                        "'%s' has no extents, so it cannot be stored to again\n"
                        "  hint: give each axis on line %d a range, as in 'i in N'",
                        name, tensor->where.line);
}

/* Whether a statement could change the range of this axis. */
static bool may_change(tn_context *c, const tn_symbol *axis) {
    TN_EACH_OF (read, tn_term_reads(c, TN_TERMS(axis->start, axis->end)))
        if (read->array->role == TN_ROLE_OUTPUT || read->array->role == TN_ROLE_TEMPORARY)
            return true;
    return false;
}

typedef struct range {
    const tn_term *start, *end;
} range;

/* The range of a tensor's dimension at the indices `before`: after T[i in N, j in i..N], that of
 * T[k + 1, j] is k + 1..N. It has no bounds if they may have changed since. */
static range range_after(tn_builder *b, const tn_array *tensor, tn_terms before) {
    if (tensor->extents.items[before.count])
        return (range){NULL, tensor->extents.items[before.count]};
    tn_symbols axes = tn_state_of(tensor)->first->axes;
    const tn_symbol *axis = axes.items[before.count];
    if (may_change(&b->context, axis))
        return (range){0};
    tn_substitution s = {.b = b};
    TN_EACH (loop, b->fors)
        tn_substitution_add(&s, loop.symbol, loop.axis);
    TN_EACH (index, before)
        tn_substitution_add(&s, axes.items[index_at],
                            tn_term_cast(b, index->where, TN_OP_CAST, TN_I64, index));
    return (range){tn_substitute(&s, axis->start), tn_substitute(&s, axis->end)};
}

const tn_term *tn_declare_whole_axis(tn_builder *b, tn_place where, const char *name,
                                     const tn_array *tensor, tn_terms before) {
    range whole = range_after(b, tensor, before);
    if (!whole.end)
        TN_BUILDER_FAIL(b, where,
                        "the range of '%s' reads a tensor that may have changed since\n"
                        "  hint: give the range again, as in '%s in lo..hi'",
                        tensor->name, name);
    return tn_declare_axis(b, where, name, whole.start, whole.end);
}

static bool is_zero(const tn_term *start) {
    return !start || (start->op == TN_OP_CONSTANT && !start->literal->magnitude);
}

bool tn_covers_dimension(tn_builder *b, const tn_array *tensor, tn_terms indices, int dimension) {
    if (!tn_is_new_axis(b, indices.items[dimension]))
        return false;
    if (tensor->role == TN_ROLE_TEMPORARY && !tensor->is_defined)
        return true;
    const tn_symbol *axis = indices.items[dimension]->symbol;
    range whole = range_after(b, tensor, (tn_terms){indices.items, dimension, 0});
    if (!whole.end || !tn_equal_sizes(b, axis->extent ? axis->extent : axis->end, whole.end))
        return false;
    if (is_zero(axis->start) || is_zero(whole.start))
        return is_zero(axis->start) && is_zero(whole.start);
    return tn_equal_sizes(b, axis->start, whole.start);
}

static void check_new_axis(tn_builder *b, tn_place where, const tn_array *tensor,
                           tn_terms indices) {
    int dimension = indices.count - 1;
    const tn_symbol *axis = indices.items[dimension]->symbol;
    check_range(b, where, axis, (tn_terms){indices.items, dimension, 0});
    if (!tensor)
        return;
    if (!tn_is_bounded(axis))
        TN_BUILDER_FAIL(b, where, "axis '%s' needs a range, to store to '%s'", axis->name,
                        tensor->name);
    if (tensor->extents.items[dimension] && !axis->start &&
        !tn_covers_dimension(b, tensor, indices, dimension))
        TN_BUILDER_FAIL(b, where,
                        "axis '%s' must have the extent that '%s' declares for dimension %d\n"
                        "  hint: to store a part of it, give both bounds, as in '%s in 0..n'",
                        axis->name, tensor->name, dimension + 1, axis->name);
}

void tn_check_index(tn_builder *b, tn_place where, const char *name, const tn_array *tensor,
                    tn_terms indices) {
    const tn_term *index = indices.items[indices.count - 1];
    tn_terms before = {indices.items, indices.count - 1, 0};
    if (tn_is_new_axis(b, index) && tn_term_position(before, index) < 0) {
        check_new_axis(b, where, tensor, indices);
        return;
    }
    if (!tensor)
        TN_BUILDER_FAIL(b, where,
                        "the first statement of '%s' must define all of it, with new axes only\n"
                        "  hint: start with %s[i in N, ...] = 0, and then store the part",
                        name, name);
    const tn_term *stray = find_stray_axis(b, index, (tn_terms){0});
    if (stray)
        TN_BUILDER_FAIL(b, where, TN_SCATTER_ERROR, stray->symbol->name, stray->symbol->name);
    tn_check_index_type(b, where, name, before.count, index);
    tn_check_closed(b, where, index);
}

static void check_statement(tn_builder *b, tn_place where, const char *name, const tn_array *tensor,
                            tn_terms indices, const tn_term *value) {
    tn_terms axes = {0};
    TN_EACH (index, indices)
        if (!tensor || tn_is_new_axis(b, index))
            TN_PUSH(&b->context, axes, index);
    tn_check_axes(b, where, axes);
    for (int count = 1; count <= indices.count; count++)
        tn_check_index(b, where, name, tensor, (tn_terms){indices.items, count, 0});
    tn_check_no_feature(b, where, value);
    if (value->type == TN_BOOL)
        TN_BUILDER_FAIL(b, where,
                        "a test cannot be stored in '%s'\n  hint: cast it to u8, or select on it",
                        name);
    const tn_term *stray = find_stray_axis(b, value, axes);
    if (stray)
        TN_BUILDER_FAIL(
            b, where,
            "axis '%s' is not in scope: it is no axis of '%s', and no reduction runs over it",
            stray->symbol->name, name);
}

void tn_store(tn_builder *b, tn_place where, tn_array *tensor, tn_terms indices,
              const tn_term *value) {
    const char *name = tensor->name;
    tn_check_writable(b, where, tensor);
    if (indices.count != tensor->extents.count)
        TN_BUILDER_FAIL(b, where, "'%s' has rank %d, but is defined with %d %s", name,
                        tensor->extents.count, indices.count, indices.count == 1 ? "axis" : "axes");
    check_statement(b, where, name, tensor, indices, value);
    if (!tn_can_take(value, tensor->type))
        TN_BUILDER_FAIL(
            b, where,
            "'%s' holds %s, but is given %s\n  hint: types never mix silently; cast the value",
            name, tn_type_name(tensor->type), tn_describe_type(value));
    tn_add_stage(b, where, tensor, indices, value);
}

tn_array *tn_define_tensor(tn_builder *b, tn_place where, const char *name, tn_role role,
                           tn_terms axes, const tn_term *value) {
    tn_check_name(&b->context, where, name, TN_NAME_DOTTED, "a tensor");
    check_statement(b, where, name, NULL, axes, value);
    TN_EACH (axis, axes)
        if (role == TN_ROLE_OUTPUT && !axis->symbol->extent)
            TN_BUILDER_FAIL(b, where,
                            "axis '%s' has no extent to give output '%s'\n"
                            "  hint: declare the output with tn_declare_output()",
                            axis->symbol->name, name);
    tn_array *tensor =
        tn_declare_tensor(b, where, name, role, tn_default_type(value), tn_extents_of(b, axes));
    tn_add_stage(b, where, tensor, axes, value);
    return tensor;
}
