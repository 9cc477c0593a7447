/* Random ranges. Each is provably within its axis's extent, and many are empty at times. */
#include "tests/support/random/draft.h"

const char *axis_text(draft *d, axis a) {
    if (a.range && !*a.range)
        return a.name;
    return TEXT(d, "%s in %s", a.name, a.range ? a.range : a.extent.text);
}

static tn_type integer_type(draft *d) {
    return (tn_type)dice_between(d->dice, TN_I8, TN_U64);
}

const char *element_index(draft *d) {
    value v = d->stages.count && dice_chance(d->dice, 30)
                  ? read_somehow(d, DICE_ITEM(d->dice, d->stages), 10)
                  : read_new_input(d, integer_type(d));
    return value_cast(d, value_around(d, v, 0), TN_I64).text;
}

static const char *margins(draft *d, extent e) {
    int start = DICE_INT(d->dice, 0, 1, 1, 1, 2, 5), margin = DICE_INT(d->dice, 0, 0, 1, 1, 3);
    return dice_chance(d->dice, 10) ? TEXT(d, "%s / 2..%s", e.text, e.text)
                                    : TEXT(d, "%d..%s - %d", start, e.text, margin);
}

static const char *triangle_or_band(draft *d, extent e, axis other) {
    const char *i = other.name, *n = e.text;
    note_feature(d, FEATURE_AXIS_RANGE);
    if (!other.is_wild && dice_chance(d->dice, 70)) {
        bool fits = other.extent.value <= e.value;
        return DICE_WORD(d->dice, fits ? i : TEXT(d, "min(%s, %s)", i, n),
                         fits ? TEXT(d, "%s + 1", i) : TEXT(d, "min(%s + 1, %s)", i, n),
                         TEXT(d, "%s..%s", i, n), TEXT(d, "%s + 1..%s", i, n),
                         TEXT(d, "%s - %s", n, i));
    }
    int step = DICE_INT(d->dice, 1, 1, 1, 2, 4), before = dice_between(d->dice, 0, 3);
    int after = DICE_INT(d->dice, 0, 1, 2, 4, 9);
    return TEXT(d, "max(%d * %s - %d, 0)..min(%d * %s + %d, %s)", step, i, before, step, i, after,
                n);
}

/* A range that starts at the value, ends there, or is a few long from there. */
static const char *at_value(draft *d, extent e, const char *v) {
    int length = DICE_INT(d->dice, 1, 3, 8, 20);
    return DICE_WORD(d->dice, TEXT(d, "clamp(%s, 0, 99)..%s", v, e.text),
                     TEXT(d, "min(%s + %d, %s)", v, length, e.text),
                     TEXT(d, "clamp(%s, 0, 99)..min(%s + %d, %s)", v, v, length, e.text));
}

/* As the rows of a sparse matrix are, though these offsets are in no order. */
static const char *between_offsets(draft *d, extent e, axis row) {
    axis_list rows = {0};
    TN_PUSH(d->c, rows,
            (axis){.extent = {TEXT(d, "(%s + 1)", row.extent.text), row.extent.value + 1}});
    const char *offsets = draft_input(d, integer_type(d), rows)->name;
    return TEXT(d, "max(i64(%s[%s]), 0)..min(i64(%s[%s + 1]), %s)", offsets, row.name, offsets,
                row.name, e.text);
}

void narrow_axis(draft *d, axis *a, axis_list around) {
    int choice = dice_between(d->dice, 0, 99);
    axis other = around.count ? DICE_ITEM(d->dice, around) : (axis){0};
    a->is_affine = choice < 65;
    if (a->is_affine) {
        a->range = choice < 48 && other.name ? triangle_or_band(d, a->extent, other)
                                             : margins(d, a->extent);
    } else if (choice < 77) {
        note_feature(d, FEATURE_SCALAR_RANGE);
        a->range = at_value(d, a->extent, draft_scalar(d, TN_I64).text);
    } else if (choice < 89 && other.name && !other.is_wild && !d->is_in_function) {
        note_feature(d, FEATURE_ELEMENT_RANGE);
        a->range = between_offsets(d, a->extent, other);
    } else {
        note_feature(d, FEATURE_ELEMENT_RANGE);
        axis_list scope = d->scope;
        d->scope = around;
        a->range = at_value(d, a->extent, TEXT(d, "(%s %% 50)", element_index(d)));
        d->scope = scope;
    }
}
