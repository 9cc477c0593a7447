/* Random reads that stay in bounds. */
#include "tests/support/random/draft.h"

#include <math.h>
#include <string.h>

typedef struct reading {
    tn_names indices;
    const char *guard; /* the test of a select that keeps it in bounds */
    bool is_padded, cannot_pad;
} reading;

value read_at(draft *d, tensor *t, tn_names indices, bool is_padded) {
    const char *text = TEXT(d, "%s[%s]", t->name, comma_list(d, indices));
    t->is_read = true;
    if (!is_padded)
        return (value){text, t->type, t->bound};
    return (value){TEXT(d, "pad(%s, %d)", text, DICE_INT(d->dice, 0, 0, 3)), t->type,
                   fmax(t->bound, 3)};
}

value read_plainly(draft *d, tensor *t, axis_list axes) {
    tn_names indices = {0};
    TN_EACH (a, axes)
        TN_PUSH(d->c, indices, a.name);
    return read_at(d, t, indices, false);
}

axis_list shuffled_axes(draft *d, axis_list axes) {
    axis_list shuffled = {0};
    TN_EACH (a, axes) {
        int other = dice_between(d->dice, 0, a_at);
        TN_PUSH(d->c, shuffled, a);
        shuffled.items[a_at] = shuffled.items[other];
        shuffled.items[other] = a;
    }
    return shuffled;
}

/* An index near `a`, of any sign and size. */
static const char *wild_index(draft *d, axis a) {
    int offset = dice_between(d->dice, 1, 3);
    const char *other = DICE_ITEM(d->dice, d->scope).name;
    switch (dice_between(d->dice, 0, 9)) {
    case 0: return TEXT(d, "(%s + %d)", a.name, offset);
    case 1: return TEXT(d, "(%s + %s - %d)", a.name, other, offset - 1);
    case 2: return TEXT(d, "(2 * %s - %d)", a.name, offset);
    case 3: return TEXT(d, "(%s - %s)", a.name, other);
    case 4: return TEXT(d, "((%s - %d) / %d)", a.name, offset, DICE_INT(d->dice, 2, 3, 4, -2));
    case 5: return TEXT(d, "(%s + %s)", a.name, draft_scalar(d, TN_I64).text);
    case 6: {
        if (a.is_wild || d->is_in_function)
            return TEXT(d, "(%s / 2)", a.name);
        axis_list axes = {.items = TN_MAKE(d->c, axis, a.name, .extent = a.extent), .count = 1};
        tensor *table = draft_input(d, (tn_type)dice_between(d->dice, TN_I8, TN_U64), axes);
        return TEXT(d, "i64(%s)", read_plainly(d, table, axes).text);
    }
    default: return TEXT(d, "(%s - %d)", a.name, offset);
    }
}

/* Brings any index within `e`. */
static const char *confined(draft *d, reading *r, const char *index, extent e) {
    if (e.value && program_chance(d, 20)) {
        note_feature(d, FEATURE_REFLECT);
        return TEXT(d, "reflect(%s, %s)", index, e.text);
    }
    switch (dice_between(d->dice, e.value ? 0 : 3, r->cannot_pad ? 3 : 5)) {
    case 0:
    case 1: return TEXT(d, "clamp(%s, 0, %s - 1)", index, e.text);
    case 2: return TEXT(d, "(%s %% (%s))", index, e.text);
    case 3: {
        const char *test = TEXT(d, "%s >= 0 and %s < %s", index, index, e.text);
        r->guard = r->guard ? TEXT(d, "%s and %s", r->guard, test) : test;
        return index;
    }
    default: r->is_padded = true; return index;
    }
}

/* An index that is within `e` by its own range, or null. */
static const char *fitting_index(draft *d, axis a, extent e) {
    axis b = DICE_ITEM(d->dice, d->scope);
    int slack = e.value - a.extent.value, divisor = DICE_INT(d->dice, 2, 2, 3, 4, 8);
    if (slack >= 0 && !b.is_wild && b.extent.value && slack >= b.extent.value - 1)
        return TEXT(d, "(%s + %s)", a.name, b.name);
    if (slack >= a.extent.value && dice_chance(d->dice, 70))
        return TEXT(d, "(2 * %s + %d)", a.name, dice_between(d->dice, 0, 1));
    if (slack > 0)
        return TEXT(d, "(%s + %d)", a.name, dice_between(d->dice, 0, slack < 3 ? slack : 3));
    if (e.value * divisor >= a.extent.value && dice_chance(d->dice, 50))
        return TEXT(d, "(%s / %d)", a.name, divisor);
    if (e.value >= divisor && dice_chance(d->dice, 30))
        return TEXT(d, "(%s %% %d)", a.name, divisor);
    return slack ? NULL : TEXT(d, "(%s - 1 - %s)", e.text, a.name);
}

static const char *odd_index(draft *d, reading *r, axis a, extent e) {
    const char *index = dice_chance(d->dice, 40) && !a.is_wild ? fitting_index(d, a, e) : NULL;
    return index ? index : confined(d, r, wild_index(d, a), e);
}

static value finish_reading(draft *d, tensor *t, const reading *r) {
    value v = read_at(d, t, r->indices, r->is_padded);
    if (r->guard)
        v = (value){TEXT(d, "select(%s, %s, 2)", r->guard, v.text), v.type, fmax(v.bound, 2)};
    return v;
}

/* An axis with this extent, or else one that was derived from it; -1 if there is none. */
static int suitable_axis(const draft *d, extent e, unsigned taken) {
    int found = -1;
    TN_EACH (a, d->scope) {
        if (taken >> a_at & 1)
            continue;
        if (!strcmp(a.extent.text, e.text))
            return a_at;
        if (found < 0 && strstr(a.extent.text, e.text))
            found = a_at;
    }
    return found;
}

value read_somehow(draft *d, tensor *t, int odd_percent) {
    reading r = {.is_padded = t->is_ragged, .cannot_pad = t->has_no_extents};
    unsigned taken = 0;
    TN_EACH (dimension, t->axes) {
        extent e = dimension.extent;
        if (!d->scope.count) {
            TN_PUSH(d->c, r.indices, e.value || dimension.is_wild ? "0" : confined(d, &r, "0", e));
            continue;
        }
        int at = suitable_axis(d, e, taken);
        axis a = at < 0 ? DICE_ITEM(d->dice, d->scope) : d->scope.items[at];
        taken |= at < 0 ? 0 : 1U << at;
        const char *index = a.name;
        if (t->has_no_extents && dimension.is_wild)
            index = dice_chance(d->dice, 25 + odd_percent) ? wild_index(d, a) : a.name;
        else if (dice_chance(d->dice, odd_percent))
            index = odd_index(d, &r, a, e);
        else if (a.extent.value > e.value || a.is_wild)
            index = confined(d, &r, a.name, e);
        else if (a.extent.value < e.value)
            index = fitting_index(d, a, e);
        TN_PUSH(d->c, r.indices, index);
    }
    return finish_reading(d, t, &r);
}

value read_new_input(draft *d, tn_type type) {
    if (d->is_in_function)
        return read_somehow(d, DICE_ITEM(d->dice, d->stages), 15);
    axis_list order = dice_chance(d->dice, 30) ? shuffled_axes(d, d->scope) : d->scope, axes = {0};
    reading r = {0};
    TN_EACH (a, order) {
        if (dice_chance(d->dice, 20) || axes.count == DRAFT_MAX_RANK)
            continue;
        extent e = a.extent;
        const char *index = a.name;
        if (dice_chance(d->dice, 15) || a.is_wild) {
            if (dice_chance(d->dice, 50))
                e = DICE_PICK(d->dice, extent, {TEXT(d, "(%s + 2)", e.text), e.value + 2},
                              {TEXT(d, "(2 * %s)", e.text), 2 * e.value},
                              {TEXT(d, "((%s + 1) / 2)", e.text), (e.value + 1) / 2});
            index = odd_index(d, &r, a, e);
        }
        TN_PUSH(d->c, axes, (axis){.extent = e});
        TN_PUSH(d->c, r.indices, index);
    }
    return finish_reading(d, draft_input(d, type, axes), &r);
}
