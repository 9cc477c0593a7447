/* Random relatives of triangular solves and factorizations. Most choices are those that let a block
 * of iterations be done together, and the rest test the proof of that. Integers keep them exact. */
#include "tests/support/random/draft.h"

typedef struct triangle {
    draft *d;
    const char *tensor, *other; /* the latter is an input of the same shape */
    const char *size;
    const char *pivot, *done, *left; /* an index, and the ranges before and after it */
} triangle;

/* The usual index, or now and then another that is in range. */
static const char *index_like(const triangle *t, const char *usual, const char *own) {
    if (dice_chance(t->d->dice, 90))
        return usual;
    return DICE_WORD(t->d->dice, t->pivot, own, "0", TEXT(t->d, "%s - 1 - (%s)", t->size, usual));
}

static const char *range_like(const triangle *t, const char *usual) {
    if (dice_chance(t->d->dice, 85))
        return usual;
    return DICE_WORD(t->d->dice, t->done, t->left, TEXT(t->d, "p..%s", t->size), "0..p + 1",
                     "max(p - 3, 0)..p", TEXT(t->d, "0..%s", t->size));
}

static const char *element(const triangle *t, const char *row, const char *column,
                           const char *own) {
    const char *tensor = dice_chance(t->d->dice, 75) ? t->tensor : t->other;
    row = index_like(t, row, own);
    return TEXT(t->d, "%s[%s, %s]", tensor, row, index_like(t, column, own));
}

static const char *product(const triangle *t, const char *row, const char *inner, const char *own) {
    const char *first = element(t, row, inner, own);
    return TEXT(t->d, "%s * %s", first, element(t, inner, "j", own));
}

/* The pivot's row, from the rows that are done. */
static const char *left_looking(const triangle *t) {
    draft *d = t->d;
    const char *columns = range_like(t, DICE_WORD(d->dice, t->left, TEXT(d, "0..%s", t->size)));
    const char *term = product(t, t->pivot, "k", "k"), *terms = range_like(t, t->done);
    const char *how = DICE_WORD(d->dice, "+= sum", "= sum", "= 1 + max", "= 3 * min", "= 1 - sum");
    return TEXT(d, "%s[%s, j in %s] %s(%s for k in %s)", t->tensor, t->pivot, columns, how, term,
                terms);
}

/* The rows that are left, from the pivot's. */
static const char *right_looking(const triangle *t) {
    draft *d = t->d;
    const char *rows = range_like(t, t->left), *columns = range_like(t, t->left),
               *term = product(t, "i", t->pivot, "i"), *old = TEXT(d, "%s[i, j]", t->tensor);
    const char *updated =
        DICE_WORD(d->dice, TEXT(d, "%s - %s", old, term), TEXT(d, "%s + %s", term, old),
                  TEXT(d, "max(%s, %s)", old, term));
    if (dice_chance(d->dice, 30))
        return TEXT(d, "for i in %s, j in %s { %s = %s }", rows, columns, old, updated);
    return TEXT(d, "%s[i in %s, j in %s] = %s", t->tensor, rows, columns, updated);
}

static const char *scaled_column(const triangle *t) {
    const char *rows = range_like(t, t->left), *column = index_like(t, t->pivot, t->pivot);
    return TEXT(t->d, "%s[i in %s, %s] = %s + 1", t->tensor, rows, column,
                element(t, "i", t->pivot, "i"));
}

void add_triangle(draft *d) {
    note_feature(d, FEATURE_TRIANGLE);
    extent n = draft_size(d, DICE_INT(d->dice, 0, 1, 2, 5, 7, 12, 17, 20, 35));
    axis_list square = {0};
    for (int at = 0; at < 2; at++)
        TN_PUSH(d->c, square, (axis){OWN_AXES[at], .extent = n});
    tensor *stored = new_tensor(d);
    stored->type = TN_I32;
    stored->bound = INT32_MAX + 1.0;
    stored->axes = square;
    stored->is_output = true;
    add_tensor(d, stored);

    triangle t = {d,   stored->name, draft_input(d, TN_I32, square)->name, n.text,
                  "p", "0..p",       TEXT(d, "p + 1..%s", n.text)};
    if (dice_chance(d->dice, 30)) {
        t.pivot = TEXT(d, "%s - 1 - p", n.text);
        t.done = TEXT(d, "%s - p..%s", n.text, n.text);
        t.left = TEXT(d, "0..%s", t.pivot);
    }
    add_line(d, TEXT(d, "for p in %s {", DICE_WORD(d->dice, n.text, TEXT(d, "1..%s", n.text))),
             NULL);
    const char *(*update)(const triangle *) =
        dice_chance(d->dice, 50) ? left_looking : right_looking;
    for (int count = DICE_INT(d->dice, 1, 2, 2, 3), at = dice_between(d->dice, 1, count); count;
         count--)
        add_line(d, (count == at || dice_chance(d->dice, 25) ? update : scaled_column)(&t), NULL);
    add_line(d, "}", NULL);
}
