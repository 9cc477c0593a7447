/* Random tables, and functions of terms and of tensors. */
#include "tests/support/random/draft.h"

#include <math.h>

static const char *table_values(draft *d, const tensor *t, int dimension) {
    if (dimension == t->axes.count)
        return TEXT(d, "%d", dice_between(d->dice, tn_type_is_signed(t->type) ? -4 : 0, 4));
    tn_names items = {0};
    for (int i = 0; i < t->axes.items[dimension].extent.value; i++)
        TN_PUSH(d->c, items, table_values(d, t, dimension + 1));
    return TEXT(d, "[%s]", comma_list(d, items));
}

static const char *shape_text(draft *d, const tensor *t) {
    return TEXT(d, "%s: %s", t->name, type_text(d, t));
}

value read_table(draft *d, tn_type type) {
    note_feature(d, FEATURE_TABLE);
    tensor *t = TN_MAKE(d->c, tensor, TEXT(d, "G%s", new_tensor(d)->name), type, .bound = 4);
    for (int rank = DICE_INT(d->dice, 1, 1, 1, 2); rank; rank--) {
        int n = d->scope.count ? DICE_ITEM(d->dice, d->scope).extent.value : 0;
        n = n >= 1 && n <= 9 ? n : dice_between(d->dice, 1, 6);
        TN_PUSH(d->c, t->axes, (axis){.extent = {TEXT(d, "%d", n), n}});
    }
    const char *text = TEXT(d, "%s = %s", shape_text(d, t), table_values(d, t, 0));
    if (dice_chance(d->dice, 70) || d->blocks)
        tn_append(d->c, &d->preamble, "%s\n", text);
    else
        add_line(d, text, NULL);
    return read_somehow(d, t, 10);
}

/* `b` may be a bare literal. */
value call_term_function(draft *d, value a, value b) {
    note_feature(d, FEATURE_TERM_FUNCTION);
    const char *name = TEXT(d, "term_%s", new_tensor(d)->name);
    value x = {"first", a.type, a.bound}, y = {"second", b.type, b.bound};
    value v = value_binary(d, x, (char)DICE_INT(d->dice, '+', '-'), y);
    if (dice_chance(d->dice, 50))
        v = value_binary(d, v, (char)DICE_INT(d->dice, '+', '*'), x);
    if (dice_chance(d->dice, 30))
        v = (value){TEXT(d, "max(%s, 2)", v.text), v.type, fmax(v.bound, 2)};
    tn_append(d->c, &d->preamble, "function %s(first, second) = %s\n", name, v.text);
    v.text = TEXT(d, "%s(%s, %s)", name, a.text, b.text);
    return v;
}

/* Writes a function whose result has its argument's type and shape, and gives the
 * result's bound. */
static double write_function(draft *d, const char *name, const tensor *argument) {
    draft inner = {.c = d->c,
                   .dice = d->dice,
                   .points = d->points,
                   .type = d->type,
                   .computes = true,
                   .is_program = true,
                   .is_in_function = true,
                   .name_count = d->name_count,
                   .preamble = d->preamble};
    tensor *source = TN_MAKE(d->c, tensor, "Source", argument->type, .bound = argument->bound);
    TN_EACH (a, argument->axes)
        TN_PUSH(d->c, source->axes,
                (axis){OWN_AXES[a_at], .extent = {TEXT(d, "Size%c", 'A' + a_at), a.extent.value}});
    add_tensor(&inner, source);
    tensor *last = dice_chance(d->dice, 60) ? add_stage(&inner) : source;

    tensor *result =
        TN_MAKE(d->c, tensor, "Result", source->type, .axes = source->axes, .is_output = true);
    inner.scope = joined_axes(d, source->axes, (axis_list){0});
    value v =
        value_cast(&inner, value_around(&inner, read_somehow(&inner, last, 25), 1), source->type);
    result->bound = v.bound;
    result->assignment = TEXT(d, "= %s", v.text);
    add_line(&inner, NULL, result);
    add_tensor(&inner, result);
    if (!tn_type_is_storage(result->type) && dice_chance(d->dice, 30))
        add_update_of(&inner, result);

    d->name_count = inner.name_count;
    d->features |= inner.features;
    d->preamble = inner.preamble;
    tn_append(d->c, &d->preamble, "function %s(%s, factor: i64) -> (%s) {\n%s}\n", name,
              shape_text(d, source), shape_text(d, result), body_text(&inner));
    return result->bound;
}

void add_call(draft *d, tensor *argument) {
    note_feature(d, FEATURE_TENSOR_FUNCTION);
    const char *name = TEXT(d, "tensors_%s", new_tensor(d)->name);
    double bound = write_function(d, name, argument);
    tensor *result = argument;
    if (argument->is_output && !d->loops.count && dice_chance(d->dice, 40)) {
        result->is_read = false;
    } else {
        argument->is_read = true;
        result = new_tensor(d);
        result->type = argument->type;
        result->axes = argument->axes;
        add_tensor(d, result);
    }
    result->bound = bound;
    const char *factor = dice_chance(d->dice, 50) ? "3" : draft_scalar(d, TN_I64).text;
    add_line(d, TEXT(d, "%s = %s(%s, %s)", result->name, name, argument->name, factor), NULL);
}
