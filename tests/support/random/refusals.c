/* What to change in a case that the compiler has good reason to refuse. */
#include "ir/interpreter/program.h"
#include "ir/kernel_reads.h"
#include "tests/support/random/random.h"

#include <stdlib.h>
#include <string.h>

int count_lines(const char *text) {
    int count = 1;
    for (; *text; text++)
        count += *text == '\n';
    return count;
}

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

typedef struct search {
    sample sample;
    long line;
    bool is_empty;
} search;

static void look_for_empty_statement(void *data) {
    search *job = data;
    sample *s = &job->sample;
    sample_parse(s);
    tn_find_extents(s->sizes);
    TN_EACH (statement, s->kernel->definitions) {
        tn_symbols axes = tn_definition_axes(&s->context, statement);
        tn_cursor at;
        if (statement->where.line != job->line || axes.count > TN_MAX_RANK)
            continue;
        tn_first_point(s->sizes, &at, axes);
        job->is_empty |= !at.is_valid;
    }
}

bool fix_sizes_if_refused(tn_context *c, trial *t, const char *message) {
    if (!strchr(t->sizes, '?') || !strstr(message, "may be out of bounds"))
        return false;
    search job = {.sample.trial = *t, .line = line_of(message)};
    sample_attempt(&job.sample, look_for_empty_statement);
    sample_release(&job.sample);
    if (!job.is_empty && !strstr(message, " can be "))
        return false;
    char *sizes = tn_format(c, "%s", t->sizes);
    for (char *mark = sizes; (mark = strchr(mark, '?'));)
        *mark = ' ';
    t->sizes = sizes;
    return true;
}
