/* Puts some steps of a schedule under `when`s that test the trial's run-time sizes. */
#include "tests/support/listing.h"
#include "tests/support/random/random.h"

#include <stdlib.h>
#include <string.h>

/* More often than not, it holds. */
static const char *draw_test(tn_context *c, dice *d, listing open) {
    listed size = DICE_ITEM(d, open);
    long value = strtol(size.values.items[0], NULL, 10);
    const char *test;
    switch (dice_between(d, 0, 5)) {
    case 0: test = tn_format(c, "%s <= %ld", size.name, value + DICE_INT(d, -1, 0, 0, 3)); break;
    case 1: test = tn_format(c, "%s >= %ld", size.name, value - DICE_INT(d, -1, 0, 0, 3)); break;
    case 2: test = tn_format(c, "%s %% %d == 0", size.name, DICE_INT(d, 2, 2, 3, 4)); break;
    default: test = tn_format(c, "%s == %ld", size.name, value + dice_chance(d, 20));
    }
    return dice_chance(d, 30) ? tn_format(c, "%s and %s", test, draw_test(c, d, open)) : test;
}

/* The steps on one stage, from `line` on, joined on one line. Moves past them. */
static const char *take_stage(tn_context *c, const char **line) {
    tn_text steps = {0};
    const char *first = NULL;
    while (**line) {
        size_t length = strcspn(*line, "\n"), before = strcspn(*line, "=\n");
        const char *stage = before < length ? *line + before + 2 : *line;
        if (first && strncmp(first, stage, strcspn(first, ".") + 1) != 0)
            break;
        first = stage;
        tn_append(c, &steps, "%.*s; ", (int)length, *line);
        *line += length + ((*line)[length] == '\n');
    }
    return steps.items;
}

const char *random_arms(tn_context *c, dice *d, const trial *t) {
    listing open = {0};
    TN_EACH_OF (size, listing_parse(c, t->sizes))
        if (size.is_marked)
            TN_PUSH(c, open, size);
    if (!open.count)
        return NULL;
    if (!t->schedule || !*t->schedule)
        return tn_format(c, "when(%s) { }\n", draw_test(c, d, open));
    tn_text text = {0};
    for (const char *line = t->schedule; *line;) {
        const char *steps = take_stage(c, &line);
        if (dice_chance(d, 60))
            tn_append(c, &text, "%s\n", steps);
        else
            tn_append(c, &text, "when(%s) { %s } else { %s }\n", draw_test(c, d, open),
                      dice_chance(d, 80) ? steps : "", steps);
    }
    return text.items;
}
