/* Random types, sizes and parameters. */
#include "tests/support/random/draft.h"

#include <ctype.h>
#include <math.h>

enum { MOST_SIZE_NAMES = 24 };

tn_type draft_type(draft *d) {
    return dice_chance(d->dice, 70) ? d->type : (tn_type)dice_between(d->dice, TN_F16, TN_U64);
}

extent draft_size(draft *d, int value) {
    if (dice_chance(d->dice, 25) || d->size_names.count == MOST_SIZE_NAMES || d->is_in_function)
        return (extent){TEXT(d, "%d", value), value};
    const char *name = TEXT(d, "N%c", 'a' + d->size_names.count);
    TN_PUSH(d->c, d->size_names, name);
    tn_append(d->c, &d->sizes, "%s%s=%d ", dice_chance(d->dice, d->open_percent) ? "?" : "", name,
              value);
    return (extent){name, value};
}

extent draft_extent(draft *d, int count) {
    double room = d->points;
    TN_EACH (a, d->scope)
        room /= fmax(a.extent.value, 1);
    int limit = (int)fmax(2, fmin(room, fmin(2 * pow(room, 1.0 / count), 8 * cbrt(d->points))));
    int round = DICE_INT(d->dice, 4, 8, 16, 16, 32, 64, 128) + DICE_INT(d->dice, -1, 0, 0, 0, 1);
    if (dice_chance(d->dice, 8))
        return draft_size(d, dice_chance(d->dice, 85));
    if (dice_chance(d->dice, 30) && round <= limit)
        return draft_size(d, round);
    return draft_size(d, dice_between(d->dice, 2, limit));
}

/* As a trial fills them. */
double draft_input_bound(tn_type type) {
    return tn_type_is_float(type) ? 4 : tn_type_size(type) == 1 ? 255 : 9;
}

tensor *draft_input(draft *d, tn_type type, axis_list axes) {
    tensor *t = TN_MAKE(d->c, tensor, .name = TEXT(d, "X%d", d->inputs.count), .type = type,
                        .bound = draft_input_bound(type), .axes = axes);
    TN_PUSH(d->c, d->inputs, t);
    return t;
}

value draft_scalar(draft *d, tn_type type) {
    if (d->is_in_function)
        return value_cast(d, (value){"factor", TN_I64, draft_input_bound(TN_I64)}, type);
    const char *name = TEXT(d, "v%d", d->scalars.count);
    tn_append(d->c, &d->scalars, "  %s: %s,\n", name, tn_type_name(type));
    return (value){name, type, draft_input_bound(type)};
}

static const char *layout_of(draft *d, int rank) {
    const char *parts[DRAFT_MAX_RANK + 2], *letters = "ABCDE";
    int count = 0, blocks = dice_between(d->dice, rank == 1, 2);
    for (; count < rank; count++)
        parts[count] = TEXT(d, "%c", letters[count]);
    dice_shuffle(d->dice, parts, dice_chance(d->dice, 60) ? count : 0);
    for (; count < rank + blocks; count++)
        parts[count] = TEXT(d, "%d%c", DICE_INT(d->dice, 1, 2, 3, 4, 4, 4, 5, 8, 16),
                            tolower(letters[dice_between(d->dice, 0, rank - 1)]));
    dice_shuffle(d->dice, parts, dice_chance(d->dice, 15) ? count : 0);
    tn_text text = {0};
    for (int i = 0; i < count; i++)
        tn_append(d->c, &text, "%s", parts[i]);
    return TEXT(d, " layout(%.*s -> %s)", rank, letters, text.items);
}

/* The dimensions nest in some order, with gaps, so that no two elements of an output meet. */
static const char *strides_of(draft *d, const tensor *t) {
    int rank = t->axes.count, innermost = rank - 1;
    if (dice_chance(d->dice, 30))
        innermost = dice_between(d->dice, 0, rank - 1);
    const char *strides[DRAFT_MAX_RANK];
    int stride = DICE_INT(d->dice, 1, 1, 1, 1, 1, 2, 3);
    for (int n = 0; n < rank; n++) {
        int at = (innermost + rank - n) % rank;
        int sign = dice_chance(d->dice, 15) ? -1 : t->is_output || dice_chance(d->dice, 92);
        strides[at] = stride == 1 && dice_chance(d->dice, 80) ? TEXT(d, "%d", sign)
                                                              : draft_size(d, sign * stride).text;
        stride *= (int)fmax(t->axes.items[at].extent.value, 1);
        stride += DICE_INT(d->dice, 0, 0, 1, 3, 16);
    }
    return TEXT(d, " strides(%s)", comma_list(d, (tn_names){strides, rank, rank}));
}

const char *type_text(draft *d, const tensor *t) {
    tn_names extents = {0};
    TN_EACH (a, t->axes)
        TN_PUSH(d->c, extents, a.extent.text);
    return TEXT(d, "%s[%s]", tn_type_name(t->type), comma_list(d, extents));
}

const char *draft_declaration(draft *d, const tensor *t) {
    const char *qualifier = !t->is_output && dice_chance(d->dice, 7) ? "const " : "";
    const char *storage = "";
    if (t->axes.count && dice_chance(d->dice, d->odd_percent))
        storage = dice_chance(d->dice, 50) ? layout_of(d, t->axes.count) : strides_of(d, t);
    return TEXT(d, "  %s: %s%s%s%s,\n", t->name, qualifier, type_text(d, t), storage,
                dice_chance(d->dice, 4) ? " align(64)" : "");
}
