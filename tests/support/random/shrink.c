/* Shrinking edits a trial's text blindly, and keeps each edit after which the fault is still there.
 * Most edits make nonsense, which the parser soon refuses. */
#include "tests/support/random/random.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MOST_SECONDS = 40 };

typedef struct shrinker {
    tn_context *c;
    trial trial;
    trial_runner *run;
    outcome *fault;
    time_t deadline;
    bool has_shrunk;
} shrinker;

/* Tries edits of `*text`, a field of the trial, at one position. True if one was kept. */
typedef bool edit(shrinker *s, const char **text, int at);

static bool is_same_kind(const char *a, const char *b) {
    const char *x = strstr(a, "internal error"), *y = strstr(b, "internal error");
    if (x)
        return y && !strncmp(x, y, strcspn(x, "'0123456789\n"));
    return !strncmp(a, b, strcspn(a, ":"));
}

static bool replace(shrinker *s, const char **text, int from, int to, const char *with) {
    if (time(NULL) > s->deadline)
        return false;
    const char *before = *text;
    *text = tn_format(s->c, "%.*s%s%s", from, before, with, before + to);
    outcome o = s->run(&s->trial);
    if (o.verdict != VERDICT_FAULTY || !is_same_kind(s->fault->message, o.message)) {
        *text = before;
        return false;
    }
    *s->fault = o;
    s->has_shrunk = true;
    return true;
}

static bool is_in_word(char letter) {
    return isalnum((unsigned char)letter) || letter == '_';
}

static int end_of_word(const char *text, int at) {
    while (is_in_word(text[at]))
        at++;
    return at;
}

static bool starts_word(const char *text, int at) {
    return is_in_word(text[at]) && (!at || !is_in_word(text[at - 1]));
}

/* The end of a name, call, read or bracket that starts here; `at` itself if none does. */
static int end_of_phrase(const char *text, int at) {
    if (at && is_in_word(text[at - 1]))
        return at;
    at = end_of_word(text, at);
    for (int depth = 0; text[at] && (depth || strchr("([", text[at])); at++)
        depth += (text[at] == '(' || text[at] == '[') - (text[at] == ')' || text[at] == ']');
    return at;
}

static bool drop_line(shrinker *s, const char **text, int at) {
    if (at && (*text)[at - 1] != '\n')
        return false;
    const char *ending = strncmp(*text + at, "intrinsic", strlen("intrinsic")) ? "\n" : "\n}\n";
    const char *end = strstr(*text + at, ending);
    return end && replace(s, text, at, (int)(end + strlen(ending) - *text), "");
}

/* Takes out a `for` or a function; or else only the braces of a `for`. */
static bool drop_block(shrinker *s, const char **text, int at) {
    const char *old = *text;
    int head = at + (int)strcspn(old + at, "\n"), indent = (int)strspn(old + at, " ");
    if ((at && old[at - 1] != '\n') || head == at || old[head - 1] != '{')
        return false;
    const char *end = strstr(old + head, tn_format(s->c, "\n%*s}\n", indent, ""));
    if (!end)
        return false;
    int body = (int)(end - old) - head, after = (int)(end - old) + indent + 3;
    return replace(s, text, at, after, "") ||
           replace(s, text, at, after, tn_format(s->c, "%.*s", body, old + head + 1));
}

/* Takes out a range, which leaves an axis over all of its dimension. */
static bool drop_range(shrinker *s, const char **text, int at) {
    if (strncmp(*text + at, " in ", strlen(" in ")) != 0)
        return false;
    int end = at;
    while ((*text)[end] && !strchr(",])\n", (*text)[end]))
        end = end_of_phrase(*text, end) > end ? end_of_phrase(*text, end) : end + 1;
    return replace(s, text, at, end, "");
}

static bool drop_qualifier(shrinker *s, const char **text, int at) {
    static const char *const qualifiers[] = {" strides(", " layout(", " align(", " const ",
                                             " relaxed "};
    for (int i = 0; i < TN_COUNT(qualifiers); i++)
        if (!strncmp(*text + at, qualifiers[i], strlen(qualifiers[i])))
            return replace(s, text, at, end_of_phrase(*text, at + 1), "");
    return (*text)[at] == '?' && replace(s, text, at, at + 1, "");
}

/* Takes a loop out of a step. */
static bool drop_item(shrinker *s, const char **text, int at) {
    if (strncmp(*text + at, ", ", 2) != 0)
        return false;
    return replace(s, text, at, end_of_phrase(*text, at + 2), "");
}

static bool lower_number(shrinker *s, const char **text, int at) {
    if (!starts_word(*text, at) || !isdigit((unsigned char)(*text)[at]))
        return false;
    char *end;
    long n = strtol(*text + at, &end, 10), tried = 0, smaller[] = {1, 2, n / 2, n - 1};
    for (int i = 0; i < TN_COUNT(smaller); i++) {
        if (smaller[i] <= tried || smaller[i] >= n)
            continue;
        tried = smaller[i];
        if (replace(s, text, at, (int)(end - *text), tn_format(s->c, "%ld", tried)))
            return true;
    }
    return false;
}

/* Puts one of an expression's parts in its place. */
static bool hoist_part(shrinker *s, const char **text, int at) {
    const char *old = *text;
    int end = end_of_phrase(old, at), open = end_of_word(old, at);
    if (end <= open || memchr(old + at, '\n', (size_t)(end - at)))
        return false;
    for (int part = open + 1; old[open] == '(' && part < end; part++) {
        int part_end = end_of_phrase(old, part);
        if (part_end == part)
            continue;
        if (replace(s, text, at, end, tn_format(s->c, "%.*s", part_end - part, old + part)))
            return true;
        part = part_end;
    }
    return replace(s, text, at, end, "1");
}

static void apply_all_over(shrinker *s, const char **text, edit *apply) {
    for (int at = *text ? (int)strlen(*text) - 1 : -1; at >= 0; at--)
        while (at < (int)strlen(*text) && apply(s, text, at))
            continue;
}

/* Outermost first, as that takes the most away. */
static void simplify_expressions(shrinker *s) {
    const char **text = &s->trial.kernel;
    const char *first = strstr(*text, "function ");
    first = first ? first : strstr(*text, "kernel ");
    const char *body = first ? strchr(first, '{') : NULL;
    for (int at = body ? (int)(body - *text) : 0; (*text)[at]; at++)
        while (hoist_part(s, text, at))
            continue;
}

static void drop_unused_sizes(shrinker *s) {
    tn_text kept = {0};
    for (const char *size = s->trial.sizes; *size; size += strspn(size, " ")) {
        int length = (int)strcspn(size, " "), mark = *size == '?';
        if (strstr(s->trial.kernel,
                   tn_format(s->c, "%.*s", (int)strcspn(size + mark, "="), size + mark)))
            tn_append(s->c, &kept, "%.*s ", length, size);
        size += length;
    }
    s->trial.sizes = kept.count ? kept.items : "";
}

trial shrink(tn_context *c, trial t, trial_runner *run, outcome *fault) {
    shrinker s = {c, t, run, fault, time(NULL) + MOST_SECONDS, .has_shrunk = true};
    while (s.has_shrunk) {
        s.has_shrunk = false;
        apply_all_over(&s, &s.trial.schedule, drop_line);
        apply_all_over(&s, &s.trial.kernel, drop_block);
        apply_all_over(&s, &s.trial.kernel, drop_line);
        simplify_expressions(&s);
        apply_all_over(&s, &s.trial.kernel, drop_range);
        apply_all_over(&s, &s.trial.kernel, drop_qualifier);
        apply_all_over(&s, &s.trial.kernel, drop_line);
        drop_unused_sizes(&s);
        apply_all_over(&s, &s.trial.sizes, drop_qualifier);
        apply_all_over(&s, &s.trial.sizes, lower_number);
        apply_all_over(&s, &s.trial.schedule, drop_item);
        apply_all_over(&s, &s.trial.schedule, lower_number);
        apply_all_over(&s, &s.trial.kernel, lower_number);
    }
    return s.trial;
}
