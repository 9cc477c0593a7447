/* What to change in a case that the compiler has good reason to refuse. */
#include "tests/support/random/random.h"

#include <stdlib.h>
#include <string.h>

int count_lines(const char *text) {
    int count = 1;
    for (; *text; text++)
        count += *text == '\n';
    return count;
}

/* The line in "test.tn:7:3: error: ...", or 0. */
static long line_of(const char *message) {
    const char *place = strstr(message, ".tn:");
    return place ? strtol(place + strlen(".tn:"), NULL, 10) : 0;
}

void drop_refused_step(tn_context *c, trial *t, const char *message) {
    long line = line_of(message) - count_lines(t->kernel) - 1;
    if (line < 1 || line >= count_lines(t->schedule))
        line = count_lines(t->schedule) - 1;
    const char *step = t->schedule;
    while (--line)
        step = strchr(step, '\n') + 1;
    t->schedule =
        tn_format(c, "%.*s%s", (int)(step - t->schedule), t->schedule, strchr(step, '\n') + 1);
}

bool fix_sizes_if_refused(tn_context *c, trial *t, const char *message) {
    if (!strchr(t->sizes, '?') || !strstr(message, "may be out of bounds"))
        return false;
    char *sizes = tn_format(c, "%s", t->sizes);
    for (char *mark = sizes; (mark = strchr(mark, '?'));)
        *mark = ' ';
    t->sizes = sizes;
    return true;
}
